"""Pass between enclosures and arrays of float Taylor models, on a cell of one variable."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
from flint import arb, fmpq

from markov_exact.arithmetic.series.taylor import Exponents, TaylorModel
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.linalg.rounding.taylor_arrays import (
    ABSENT,
    DEGREE,
    UNDERFLOW,
    Graded,
    Powers,
    TaylorArray,
)
from markov_exact.parametric.cells import Cell
from markov_exact.parametric.chain import ParametricChain
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.formulas import enclose_formula
from markov_exact.parametric.posynomials import Posynomials
from markov_exact.parametric.reach import NotEnclosed, OutOfReach

_SECONDS_PER_ENTRY, _BYTES_PER_ENTRY = 5e-6, 1000


class GradedChain:
    """The `chances` of a chain on a cell, graded by x, a root of the distance to the cell's end."""

    def __init__(self, chain: ParametricChain, cell: Cell) -> None:
        if len(cell.sides) > 1:
            raise OutOfReach("the gap and the extremes of a step are enclosed in one variable only")
        size = chain.small.size
        require_affordable(
            f"Enclosing the transitions of {magnitude(size)} states on a range",
            seconds=_SECONDS_PER_ENTRY * size**2,
            memory=_BYTES_PER_ENTRY * size**2,
        )
        weights = chain.posynomials(cell)
        odds = [enclose_formula(chart.odds, cell, DEGREE) for chart in weights.charts]
        self.cell, self._root = cell, math.lcm(*(int(x.powers[0].q) for x in odds))
        self.powers = Powers(_in_floats(self.power(1).plain()))
        matrix = reduce(Graded.__add__, self._layers(weights, list(map(self._graded, odds))))
        self.chances = matrix * matrix.row_sums().reciprocal()[:, None]

    def _layers(self, weights: Posynomials, odds: list[Graded]) -> Iterator[Graded]:
        """Yield the weights' terms, one monomial in the odds at a time."""
        tables = [Powers(x.factors[0]) for x in odds]
        for place, exponents in enumerate(watched(weights.exponents.astype(int))):
            if (layer := weights.coefficients[:, place]).any():
                # Twice the error allows for its being relative to the true coefficient.
                coefficients = TaylorArray.of([layer], 2 * weights.error * layer)
                term = Graded(np.where(layer > 0, 0, ABSENT), coefficients, self.powers)
                for x, table, k in zip(odds, tables, exponents[:, None, None], strict=True):
                    term *= Graded(k * x.exponents, table(k), self.powers)
                yield term

    def power(self, exponent: int) -> Enclosure:
        """Return a power of x."""
        one = TaylorModel.constant(1, 1, DEGREE)
        return Enclosure(self.cell, one, (fmpq(exponent, self._root),))

    def _graded(self, function: Enclosure) -> Graded:
        power = min(function.powers[0], 0) if function.offset else function.powers[0]
        exponent = int(power * self._root)
        factor = _in_floats((function * self.power(-exponent)).plain())
        return Graded(np.array([exponent]), factor[None], self.powers)

    def enclosure(self, function: Graded, excess: float = 0.0) -> Enclosure:
        """Return the function with one entry, after adding from 0 to `excess` to its factor."""
        exponent, factor = int(function.exponents[0]), function.factors[0]
        if exponent == ABSENT:
            return Enclosure.constant(self.cell, 0, DEGREE)
        if not np.isfinite(factor.magnitude + excess):
            raise NotEnclosed("a value is out of the range of floats")
        terms: dict[Exponents, arb] = {
            (k,): arb(term) for k, term in enumerate(factor.terms.tolist())
        }
        terms[0,] += arb(0, float(factor.radius)) + arb(excess / 2, abs(excess) / 2)
        return Enclosure(self.cell, TaylorModel(terms, DEGREE), self.power(exponent).powers)


def _in_floats(model: TaylorModel) -> TaylorArray:
    balls = [model.terms.get((k,), arb(0)) for k in range(model.order + 1)]
    terms = list(map(float, balls))
    radius = sum((abs(ball - term) for ball, term in zip(balls, terms, strict=True)), arb(0))
    return TaylorArray.of(terms, float(radius.upper()) + UNDERFLOW)
