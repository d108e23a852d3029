"""`ParametricChain`: a reduced chain whose entries are functions of the variables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Protocol, runtime_checkable

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator
from markov_exact.parametric.cells import Cell
from markov_exact.parametric.formulas import enclose_formula
from markov_exact.parametric.posynomials import Chart, ExactRows, Posynomials
from markov_exact.parametric.reach import NotEnclosed
from markov_exact.proof.kernel.ranges import Range

_ZERO, _ONE = fmpq(0), fmpq(1)
_CHARTS_KEPT, _ORDER = 8, 2
_NARROWINGS = 24  # by a factor of 4, down to what floats tell apart


@runtime_checkable
class InOdds(Protocol):
    """An operator that may know its weights as posynomials in the odds x/(1 - x) of one formula."""

    def odds_coefficients(self) -> tuple[Expression, Array, float] | None:
        """Return x, the coefficients as `Posynomials` holds them, and their relative error."""


class ParametricChain:
    """The chain `small`, in which the variables are symbols. Use it inside `working_precision`."""

    def __init__(self, small: TransitionOperator) -> None:
        self.small = small
        self._on = lru_cache(_CHARTS_KEPT)(lambda charts: self._rows.on(charts))
        self._too_wide: set[tuple[Chart, ...]] = set()

    @classmethod
    def of(cls, small: TransitionOperator) -> ParametricChain:
        """Return the one for an operator, with all that it has worked out."""
        return small.cached("parametric", lambda: cls(small))

    def posynomials(self, cell: Cell) -> Posynomials:
        """Return the weights in odds that are positive and finite on a cell.

        So it raises `NotEnclosed` unless each weight that is not always 0 is positive there.
        """
        if self._own is not None and _covers(self._own.charts[0], cell):
            return self._own
        if self._own is None:
            for charts in _together([list(_charts(x, cell)) for x in self._rows.variables]):
                if charts not in self._too_wide and (found := self._on(charts)) is not None:
                    return found
                self._too_wide.add(charts)
        raise NotEnclosed("a transition may vanish, or be beyond the range of floats")

    @cached_property
    def _rows(self) -> ExactRows:
        return ExactRows(self.small)

    @cached_property
    def _own(self) -> Posynomials | None:
        found = self.small.odds_coefficients() if isinstance(self.small, InOdds) else None
        if found is None:
            return None
        x, coefficients, error = found
        exponents = np.arange(coefficients.shape[1], dtype=float)[:, None]
        return Posynomials((Chart(x, _ZERO, _ONE),), exponents, coefficients, error)


def _covers(chart: Chart, cell: Cell) -> bool:
    if chart.x.op == "symbol":
        span, inside = cell.sides[str(chart.x.args[0])].span, Range(chart.low, chart.high)
        is_above = span.low is not None and span.low >= chart.low
        is_below = chart.high is None or (span.high is not None and span.high <= chart.high)
        return is_above and is_below and all(end in inside for end in span.closed_ends)
    with suppress(NotEnclosed):
        return enclose_formula(chart.odds, cell, _ORDER).signs() == {1}
    return False


def _together(choices: list[list[Chart]]) -> Iterator[tuple[Chart, ...]]:
    """Yield a chart for each variable, narrowing them all in step."""
    for k in range(max(map(len, choices), default=1) if all(choices) else 0):
        yield tuple(charts[min(k, len(charts) - 1)] for charts in choices)


def _charts(x: Expression, cell: Cell) -> Iterator[Chart]:
    """Yield charts that cover a cell, widest first.

    An enclosure is tight only if its cell is a small part of the chart, so the chart must not
    shrink with the cell.
    """
    usual = (Chart(x, *ends) for ends in ((_ZERO, _ONE), (_ONE, None), (_ZERO, None)))
    yield from [chart for chart in usual if _covers(chart, cell)][:1]
    if x.op == "symbol" and (side := cell.sides[str(x.args[0])]).end is not None:
        # A polynomial that is positive has positive coefficients on any chart narrow enough.
        own = side.far - side.near
        shared = (side.reach / 4**k for k in range(_NARROWINGS))
        for width in [x for x in shared if x > own] + [own] * bool(own):
            near = max(((side.near / width).ceil() - 2) * width, _ZERO)
            far = ((side.far / width).ceil() + 1) * width
            yield Chart(x, *sorted([side.at(near), side.at(far)]))
