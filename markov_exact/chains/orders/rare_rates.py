"""A symbolic chain's weights as leading terms: exponents at once, and coefficients on demand."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Arithmetic, Array, FloatsExhausted
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.series.leading_terms import Cancellation, Exponents, Terms
from markov_exact.arithmetic.series.scales import Scale, symbols_in
from markov_exact.chains.operators import TransitionOperator, Weights, is_built_in
from markov_exact.errors import InputError, TooLargeError, unknown_name
from markov_exact.limits import watched
from markov_exact.linalg.matrices import SparseMatrix, converted, submatrix

# An exponent that is formed is a sum of fewer than this many entries for each state.
_ENTRIES_PER_STATE = 16


def scale_of(operator: TransitionOperator, symbol: Any, along: Any) -> Scale:
    """Return the scale on which a chain's limits are taken."""
    if operator.kind is not Kind.SYMBOLIC:
        raise InputError("A limit needs a chain with a symbol in it, such as mu='mu'.")
    numbers = operator.cached("numbers", lambda: _numbers_of(operator))
    scale = Scale.of(numbers, symbol, along)
    names = symbols_in(numbers).union(*(formula.symbols for _, formula in scale.path))
    if symbol is not None and names and scale.name not in names:
        raise unknown_name("symbol", scale.name, sorted(names))
    return scale


class _Blank:
    """A number of which nothing is kept."""

    def __add__(self, other: Any = None) -> Any:
        return NotImplemented if type(other) is np.ndarray else self

    __radd__ = __sub__ = __rsub__ = __neg__ = __mul__ = __rmul__ = __add__
    __truediv__ = __rtruediv__ = __pow__ = __add__


@dataclass(frozen=True, eq=False)
class _Survey(Arithmetic):
    """Notes the formulas that an operator is made of, so that one scale can be chosen for all."""

    formulas: set[Expression] = field(default_factory=set)

    entry_bytes, entry_seconds, way_out = Exponents.entry_bytes, 1e-7, Exponents.way_out

    def number(self, value: Any) -> _Blank:
        if isinstance(value, Expression | RationalFunction) and value.value is None:
            self.formulas.add(value if isinstance(value, Expression) else value.to_expression())
        return _Blank()


def _numbers_of(operator: TransitionOperator) -> list[RationalFunction]:
    _weights(operator, survey := _Survey())
    return list(map(FUNCTIONS.number, watched(survey.formulas)))


def _weights(operator: TransitionOperator, arithmetic: Arithmetic) -> Weights:
    """Return the weights, through their formulas if building them subtracts or solves."""

    def build() -> Weights:
        if is_built_in(type(operator)):
            with suppress(Cancellation, FloatsExhausted):  # the second: no solver has a method
                return operator.weights(arithmetic)
        # Such weights may share a negative factor, which their probabilities have lost.
        matrix = converted(operator.probabilities(FUNCTIONS), arithmetic)
        return Weights(matrix, arithmetic.full(operator.size, 1))

    return operator.cached(("leading terms", arithmetic), build)


class RareRates:
    """The weights among some `states` of an operator, as a symbol falls to 0 on `scale`.

    `exponents`, and `totals` for the row sums, count in units of `unit`. So they are integers,
    small enough that floats add them exactly.
    """

    def __init__(self, operator: TransitionOperator, states: Array, scale: Scale) -> None:
        self.operator, self.states, self.scale = operator, states, scale
        matrix, totals = self._restricted(Exponents(scale))
        distinct = {*matrix.data.tolist(), *totals}
        finite = [x.exponent for x in distinct if x]
        self.unit = Fraction(1, math.lcm(*(x.denominator for x in finite)))
        if max(map(abs, finite), default=0) / self.unit * _ENTRIES_PER_STATE * len(states) >= 2**53:
            raise TooLargeError(
                f"The exponents of {scale} have too long a common denominator; round them."
            )
        counts = {x: float(x.exponent / self.unit) if x else math.inf for x in distinct}
        self.exponents = matrix.with_data(_each(counts.__getitem__, matrix.data, float))
        self.totals = _each(counts.__getitem__, totals, float)

    def coefficients(self) -> tuple[Callable[[Array], Array], Array]:
        """Return what gives the coefficients at places of `exponents`, and those of `totals`."""
        matrix, totals = self._restricted(Terms(self.scale))

        def of(terms: Array) -> Array:
            return _each(lambda term: term.coefficient, watched(terms), object)

        return lambda places: of(matrix.data[places]), of(totals)

    def _restricted(self, arithmetic: Terms) -> tuple[SparseMatrix, Array]:
        matrix, totals = _weights(self.operator, arithmetic)
        size = len(self.states)
        if size < self.operator.size:
            matrix = submatrix(matrix, self.states, self.states)
        if not isinstance(matrix, SparseMatrix):
            columns = np.tile(np.arange(size, dtype=np.int32), size)
            matrix = SparseMatrix(matrix.ravel(), columns, np.arange(size + 1) * size, size)
        return matrix, totals[self.states]


def _each(function: Callable[[Any], Any], values: Any, dtype: Any) -> Array:
    return np.fromiter(map(function, values), dtype)
