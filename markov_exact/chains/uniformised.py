"""The rates of a chain in continuous time, held without rounding as ``P = I + Q / rate``.

The chain is P with its steps at the events of a Poisson process of that rate. Rows are held as
exact weights, and solvers ignore the diagonal, so a rate far below the others keeps its digits.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FLOATS, RATIONALS, Arithmetic, Array, Floats
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.kinds import Kind
from markov_exact.caching import cached_property
from markov_exact.chains.input.entries import Entries
from markov_exact.chains.input.remainders import balanced_sum, without_rounding
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.rounded_entries import rounded_rationals
from markov_exact.chains.stored import DENSE_FROM, StoredOperator, whole_weight
from markov_exact.chains.structure.rounded_input import on_support
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    segment_sums,
    stored_values,
    to_dense,
    with_values,
)
from markov_exact.linalg.powers.rounded_laws import LIFT, RoundedLaws
from markov_exact.linalg.powers.split_laws import SplitMatrix, bounded_row_sums
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.rounding.short_sums import split_row_sums

# A rate of so many bits is at most 3% too high, which costs as many more steps.
_RATE_BITS = 7
_INT64_ROOM = 2**61
_FLOAT_BITS = 1000
_MANY_RATES = 10_000


class Uniformised(TransitionOperator):
    """The steps of a chain in continuous time. Every state may stay put."""

    rate: Expression  # of the steps

    @property
    @abstractmethod
    def exact(self) -> ExactRates:
        """The same chain, with its rates and scales."""

    @abstractmethod
    def lazy(self) -> TransitionOperator:
        """Return ``(I + P) / 2``, the steps at twice the rate. No eigenvalue is negative."""


class ExactRates(Uniformised, StoredOperator):
    """Rates that are integers, each row over its entry in `scales`, or else `Expression`s."""

    def __init__(
        self, rates: SparseMatrix, scales: Array | None, kind: Kind, rate: fmpq | None = None
    ) -> None:
        self.rates, self.scales = rates, scales
        if scales is None:
            self.rate, moves, stays = _of_formulas(rates)
        else:
            self.rate, moves, stays = _of_integers(rates, scales, rate)
        super().__init__(_steps(rates.with_data(moves), stays), kind, scales is not None)
        if self._has_long_weights:
            self.float_error = compounded(roundings=5)

    @property
    def exact(self) -> ExactRates:
        return self

    @cached_property
    def _has_long_weights(self) -> bool:
        return self.is_rational and self.entries.dtype == object

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        if not (isinstance(arithmetic, Floats) and self._has_long_weights):
            return super()._weights(arithmetic)
        assert self.scales is not None
        entries, top = self.entries, int(RATIONALS.number(self.rate).p)
        if (int(self.scales.max()) * top).bit_length() > _FLOAT_BITS:
            return Weights(rounded_rationals(entries, arithmetic), np.ones(self.size))
        # A row sums to its scale times `top`. Within the range of floats, that is rounded three
        # times, and the weight and a probability once each. Powers of two round nothing.
        totals, powers = np.frexp(self.scales.astype(float) * float(top))
        values = np.ldexp(stored_values(entries).astype(float), by_row(entries, -powers))
        return Weights(with_values(entries, values), totals)

    def with_end_loops(self) -> SparseMatrix:
        """Return the `rates`, with a loop of weight 1 on each state that has no way out."""
        ends = np.flatnonzero(np.diff(self.rates.indptr) == 0)
        loops = np.full(len(ends), whole_weight(1, self), self.rates.dtype)
        return _with_loops(self.rates, ends, loops)

    def jumps(self) -> StoredOperator:
        """Return the chain of the states visited."""
        return self.like(self, self.with_end_loops())

    def lazy(self) -> StoredOperator:
        entries = on_support(self, self.entries)
        if self.is_rational:
            totals = segment_sums(entries.data, entries.indptr)
        else:
            totals = np.full(self.size, self.rate, object)
        return self.like(self, _with_loops(entries, np.arange(self.size), totals))


class FloatRates(Uniformised):
    """Float rates, which are their own weights. Their long integers are made on demand."""

    # A chance to stay is at least 2**-11. It has two roundings, one more for the sum of the rates,
    # and that of a quotient.
    float_error = compounded(roundings=5)
    weight_error = 0.0  # no solve reads the diagonal

    def __init__(self, rates: SparseMatrix, rate: fmpq | None = None) -> None:
        super().__init__(len(rates), Kind.FLOAT, True)
        with np.errstate(under="ignore"):
            heads, rests = split_row_sums(rates)
        self._rate = rate or _rate_above(to_fmpq(float(heads.max()) * (1 + 2.0**-10)))
        self.rate, self.is_rounded, self._given = rational(self._rate), True, rates
        self._floats = _steps(rates, float(self._rate) - heads - rests)

    @staticmethod
    def suits(rates: SparseMatrix) -> bool:
        """Return whether they are many floats, of which no sum leaves the range or is too long."""
        if rates.dtype != np.float64 or len(rates.data) < _MANY_RATES:
            return False
        is_in_range = 2.0**-100 < rates.data.max() < 2.0**100
        return bool(is_in_range and np.diff(rates.indptr).max() <= 2**19)

    @cached_property
    def exact(self) -> ExactRates:
        given = self._given
        exact = without_rounding(Entries(given.data, Kind.FLOAT), given.indptr)
        return ExactRates(given.with_data(exact.values), exact.scales, Kind.FLOAT, self._rate)

    def lazy(self) -> FloatRates:
        return FloatRates(self._given, 2 * self._rate)

    @property
    def n_entries(self) -> int:
        return int(stored_values(self._floats).size)

    @property
    def is_positive(self) -> bool:  # type: ignore[override]
        return len(self._given.data) == self.size * (self.size - 1)

    def _support(self) -> Matrix:
        return with_values(self._floats, stored_values(self._floats) > 0)

    def lifted_matrix(self) -> RoundedLaws:
        laws = RoundedLaws.of_weights(self._floats)
        # The rounding of a chance to stay moves it, and its row's total.
        return replace(laws, error=compounded(laws.error, roundings=8))

    def split_matrix(self) -> SplitMatrix:
        moves, rate = self._given.with_data(self._given.data * LIFT), float(self._rate)
        stays = -bounded_row_sums(moves) + rate * LIFT
        nothing = moves.with_data(np.zeros(len(moves.data)))
        parts = (moves, stays.high), (nothing, stays.low), (nothing, stays.radius)
        weights = Bounded(*(stored_values(_steps(*part)) for part in parts))
        return SplitMatrix(self._floats, weights / rate)

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        if isinstance(arithmetic, Floats):
            return Weights(self._floats, np.full(self.size, float(self._rate)))
        return self.exact._weights(arithmetic)


def _steps(moves: SparseMatrix, stays: Array) -> Matrix:
    """Return the weights of moving and of staying, as a full array if few are missing."""
    size = len(moves)
    if moves.dtype == np.float64 and len(moves.data) >= DENSE_FROM * size**2:
        full = to_dense(moves, FLOATS)
        np.fill_diagonal(full, stays)
        return full
    if len(moves.data) < size * (size - 1):
        return _with_loops(moves, np.arange(size), stays)
    full = np.empty(size**2, np.result_type(moves.dtype, stays.dtype))
    full[:: size + 1] = stays
    full[1:].reshape(size - 1, size + 1)[:, :-1] = moves.data.reshape(size - 1, size)
    return full.reshape(size, size)


def _with_loops(matrix: SparseMatrix, states: Array, loops: Array) -> SparseMatrix:
    parts = (matrix.rows(), states), (matrix.indices, states), (matrix.data, loops)
    rows, columns, data = map(np.concatenate, parts)
    return SparseMatrix.from_entries(rows, columns, data, matrix.shape)


def _rate_above(exit_rate: fmpq) -> fmpq:
    """Return a short binary number above `exit_rate`."""
    bits = int(exit_rate.p.bit_length()) - int(exit_rate.q.bit_length())
    unit = fmpq(2) ** (bits - _RATE_BITS) if exit_rate else fmpq(1)
    return ((exit_rate / unit).floor() + 1) * unit


def _of_integers(
    rates: SparseMatrix, scales: Array, rate: fmpq | None
) -> tuple[Expression, Array, Array]:
    """Return the rate of the steps, and the integer weights of moving and of staying."""
    exits = segment_sums(rates.data, rates.indptr)
    if rate is None:
        distinct = set(zip(exits.tolist(), scales.tolist(), strict=True))
        rate = _rate_above(max(fmpq(top, bottom) for top, bottom in distinct))
    top, bottom = int(rate.p), int(rate.q)
    dtype: Any = np.int64 if max(top, bottom) * int(scales.max()) < _INT64_ROOM else object
    stays = scales.astype(dtype) * top - exits.astype(dtype) * bottom
    return rational(rate), rates.data.astype(dtype) * bottom, stays


def _of_formulas(rates: SparseMatrix) -> tuple[Expression, Array, Array]:
    """Return the rate of the steps, and the weights of moving and of staying."""
    exits = list(map(balanced_sum, np.split(rates.data, rates.indptr[1:-1])))
    constants = [evaluate_expression(x, 3) for x in set(exits) if not x.symbols]
    highest = max((to_fmpq(getattr(x, "upper", x)) for x in constants), default=fmpq(0))
    # No one of the exit rates with symbols need be the largest, but their sum exceeds each.
    symbolic = [x for x in dict.fromkeys(exits) if x.symbols]
    rate = rational(_rate_above(highest)) + balanced_sum(symbolic)
    return rate, rates.data, np.fromiter((rate - x for x in exits), object)
