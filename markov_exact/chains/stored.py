"""The operator of a matrix that the user gave entry by entry."""

from __future__ import annotations

from typing import Literal, TypeVar

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, LOOSE_FLOATS, RATIONALS, Arithmetic, Floats
from markov_exact.arithmetic.expression import ONE, ZERO, Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.rounded_entries import ROUNDED_ONCE
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    converted,
    row_sums,
    stored_values,
    with_values,
)
from markov_exact.linalg.powers.rounded_laws import RoundedLaws
from markov_exact.linalg.powers.split_laws import SplitMatrix
from markov_exact.linalg.rounding.float_step import MatrixStep, compounded
from markov_exact.linalg.rounding.short_sums import sharp_row_sums, sums_agree

T = TypeVar("T", bound=TransitionOperator)

DENSE_FROM = 0.25  # the share of entries that are not zero


def whole_weight(value: Literal[0, 1], operator: TransitionOperator) -> int | Expression:
    """Return 0 or 1 as the `entries` of that operator hold it."""
    return value if operator.is_rational else (ZERO, ONE)[value]


class StoredOperator(TransitionOperator):
    """Nonnegative weights, each row standing for itself divided by its exact sum.

    The weights are float64, int64, Python integers, or (unless `is_rational`) `Expression`s in
    which every zero is `ZERO`.
    """

    entries: Matrix

    def __init__(self, entries: Matrix, kind: Kind, is_rational: bool) -> None:
        super().__init__(len(entries), kind, is_rational)
        self.entries = entries
        self.is_rounded = kind is Kind.FLOAT

    @staticmethod
    def like(source: TransitionOperator, entries: Matrix) -> StoredOperator:
        """Return the operator of `entries` that were taken from those of `source`."""
        operator = StoredOperator(entries, source.kind, source.is_rational)
        operator.is_rounded = source.is_rounded
        return operator

    @property
    def n_entries(self) -> int:
        return int(stored_values(self.entries).size)

    @cached_property
    def is_positive(self) -> bool:  # type: ignore[override]
        values = stored_values(self.entries if self.is_rational else self.support())
        return values.size == self.size**2 and int(np.count_nonzero(values)) == values.size

    @cached_property
    def has_short_weights(self) -> bool:  # type: ignore[override]
        """Whether floats hold the weights exactly."""
        values = stored_values(self.entries)
        return values.dtype == np.float64 or bool(values.dtype != object and values.max() < 2**53)

    def _support(self) -> Matrix:
        if isinstance(self.entries, SparseMatrix):
            return self.entries.with_data(np.ones(self.n_entries, dtype=bool))
        zero = np.array(whole_weight(0, self), self.entries.dtype)
        return np.asarray(np.not_equal(self.entries, zero))

    def _float_matrix(self) -> MatrixStep:
        if self.entries.dtype == object:
            return super()._float_matrix()
        weights = converted(self.entries, FLOATS)
        with np.errstate(all="ignore"):
            totals, roundings = sharp_row_sums(weights)
            if not np.isfinite(totals).all():
                return MatrixStep(self._rounded_once(LOOSE_FLOATS), ROUNDED_ONCE)
            values = stored_values(weights) / by_row(weights, totals)
        # The quotient is rounded, and so is an integer, both alone and in its sum.
        roundings += 1 if self.entries.dtype == np.float64 else 3
        return MatrixStep(with_values(weights, values), compounded(roundings=roundings))

    def lifted_matrix(self) -> RoundedLaws:
        if not self.has_short_weights:
            return super().lifted_matrix()
        return RoundedLaws.of_weights(converted(self.entries, FLOATS))

    def split_matrix(self) -> SplitMatrix:
        if not self.has_short_weights:
            return super().split_matrix()
        return SplitMatrix.of_weights(converted(self.entries, FLOATS))

    def balanced_law(self) -> SplitMatrix | None:
        # If as much weight enters each state as leaves it, the law is in proportion to that.
        if not (self.has_short_weights and sums_agree(weights := converted(self.entries, FLOATS))):
            return None
        return SplitMatrix.of_row_sums(weights)

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        matrix = self.entries
        is_ready = isinstance(arithmetic, Floats) and matrix.dtype == np.float64
        if not is_ready and (arithmetic != RATIONALS or matrix.dtype == np.float64):
            require_affordable(
                f"Converting {magnitude(self.n_entries)} entries",
                memory=self.n_entries * arithmetic.entry_bytes,
            )
            if isinstance(arithmetic, Floats) and self.is_rational and matrix.dtype == object:
                matrix = self.probabilities(RATIONALS)  # the integers may overflow a float
            matrix = converted(matrix, arithmetic)
        return Weights(matrix, row_sums(matrix, arithmetic))


def dense_if_full(operator: T) -> T | StoredOperator:
    """Return the operator as a full array, if few of its entries are zero."""
    sparse = operator.entries
    if not isinstance(sparse, SparseMatrix) or operator.n_entries < DENSE_FROM * operator.size**2:
        return operator
    dense = np.full(sparse.shape, whole_weight(0, operator), dtype=sparse.dtype)
    dense[sparse.rows(), sparse.indices] = sparse.data
    return StoredOperator(dense, operator.kind, operator.is_rational)
