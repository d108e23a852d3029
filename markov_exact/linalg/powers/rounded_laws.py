"""Laws in floats, with a proved relative error in every entry.

Nothing is subtracted, so the relative errors of factors add up. Floats are held lifted, that is
multiplied by 2**500, so that what underflow takes lies far below the range of floats. Work on
them belongs inside ``np.errstate(under="ignore")``.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Array, FloatsExhausted
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    stored_values,
    to_dense,
    with_values,
)
from markov_exact.linalg.powers.fixed_point import sparing_product
from markov_exact.linalg.powers.squaring import Laws
from markov_exact.linalg.rounding.float_step import (
    ENTRY_UNDERFLOW,
    ERROR_ALLOWED,
    MatrixStep,
    compounded,
)
from markov_exact.linalg.rounding.short_sums import dense_roundings, sharp_row_sums, vector_times

LIFT = 2.0**500
# Lifted entries below this are dropped, since subnormal numbers are slow. It also covers all
# that one entry of a product loses to underflow.
DROPPED = 2.0**-950
# Lifted. A million of these still sum to less than the least subnormal number.
NEGLIGIBLE = 2.0**-640
LEAST_FLOAT = 2.0**-574  # lifted
_SAME_FLOATS = 2.0**-42
_IN_RANGE = ENTRY_UNDERFLOW * 2.0**60  # from here on, underflow is less than a rounding
_RUN = 2**13  # terms of a mean that are added in one call


@dataclass(frozen=True, eq=False)
class RoundedLaws(Laws):
    """Lifted `values`, each within ``error * x + e`` of its true x; a row's e sum to `lost`.

    A row that `is_limit` also stands for the law after any more steps.
    """

    values: Matrix
    error: float
    lost: float
    is_limit: bool = False

    setup_rows = 2

    @classmethod
    def of_matrix(cls, floats: MatrixStep, n_positive: int) -> RoundedLaws:
        """Return a matrix that truly has so many positive entries."""
        values = stored_values(floats.matrix)
        in_range = np.count_nonzero(values > _IN_RANGE) == n_positive
        lost = 0.0 if in_range else floats.size * ENTRY_UNDERFLOW * LIFT
        error = compounded(floats.entry_error, roundings=1)
        return cls(with_values(floats.matrix, values * LIFT), error, lost)

    @classmethod
    def of_weights(cls, weights: Matrix) -> RoundedLaws:
        """Return the laws that are in proportion to rows of floats, however small an entry."""
        weights = lifted_weights(weights)
        totals, roundings = sharp_row_sums(weights)
        values = stored_values(weights) / by_row(weights, totals / LIFT)
        lost = len(totals) * DROPPED
        return cls(with_values(weights, values), compounded(roundings=roundings + 1), lost)

    @property
    def size(self) -> int:
        """The number of states."""
        return int(self.values.shape[1])

    @property
    def rows(self) -> Array:
        """The values as a full array."""
        return to_dense(self.values, FLOATS)

    def full(self) -> RoundedLaws:
        """Return the same laws, ready to be squared."""
        return RoundedLaws(self.rows, self.error, self.lost)

    def times(self, matrix: RoundedLaws) -> RoundedLaws:
        terms = min(np.count_nonzero(self.rows, axis=1).max(), dense_roundings(self.size))
        error = compounded(self.error, matrix.error, roundings=int(terms))
        if error > ERROR_ALLOWED:
            raise FloatsExhausted("rounding adds up over so many steps")
        # A stochastic factor, on either side, enlarges no row's sum of errors.
        lost = (self.lost + matrix.lost) * (1 + 2.0**-20)
        if matrix is self:  # for a few laws, looking for zeros would cost more than the product
            product = sparing_product(self.rows, self.rows, vector_times)
        else:
            product = vector_times(self.rows, matrix.rows)
        product /= LIFT
        return flushed_rows(product, error, lost)

    def common_row(self) -> RoundedLaws | None:
        first, spread = self.rows[0], _SAME_FLOATS + self.error / 8
        margin = first * spread + NEGLIGIBLE
        if not all((np.abs(rows - first) <= margin).all() for rows in (self.rows[-1], self.rows)):
            return None
        error = compounded(self.error, spread, roundings=1)
        return RoundedLaws(first[None], error, 2 * (self.lost + self.size * NEGLIGIBLE), True)

    def take(self, rows: Array) -> RoundedLaws:
        return RoundedLaws(self.rows[rows], self.error, self.lost)

    def put(self, rows: Array, new: RoundedLaws) -> RoundedLaws:
        (values := self.rows)[rows] = new.rows
        error, lost = max(self.error, new.error), max(self.lost, new.lost)
        return RoundedLaws(values, error, lost, new.is_limit and len(rows) == len(values))

    def rescaled(self) -> RoundedLaws:
        """Restore the sums of the laws, since rounded rows miss 1 alike at every step."""
        factors = LIFT / self.rows.sum(axis=1, keepdims=True)
        error = compounded(self.error, float(np.abs(factors - 1).max()), roundings=1)
        return RoundedLaws(self.rows * factors, error, self.lost * (1 + error))

    def means(self, values: Array | None) -> RoundedLaws:
        """Return the column of the means of `values`, from 0 to 1; without them, the laws."""
        if values is None:
            return self
        runs = [slice(x, min(x + _RUN, self.size)) for x in range(0, self.size, _RUN)]
        error = compounded(self.error, roundings=min(self.size, _RUN) + len(runs))
        means = np.sum([self.rows[:, run] @ values[run] for run in runs], axis=0)
        return RoundedLaws(means[:, None], error, 2 * self.lost + self.size * DROPPED)

    def settled(self, reserve: float = 0.0) -> Array:
        """Return plain floats, or raise unless each is right to nine digits or to 2**-1074."""
        room = ERROR_ALLOWED - reserve - self.error
        if not (room >= 0 and self.lost <= room * self.rows.min() + LEAST_FLOAT / 2):
            raise FloatsExhausted("rounding or underflow adds up over so many steps")
        return np.asarray(self.rows / LIFT)


def flushed_rows(values: Array, error: float, lost: float) -> RoundedLaws:
    """Return laws without the entries that are too small to keep. `values` is changed."""
    values[values < DROPPED] = 0
    return RoundedLaws(values, error, lost + 2 * values.shape[1] * DROPPED)


def lifted_weights(weights: Matrix) -> Matrix:
    """Scale each row by a power of two, so that its largest entry is near `LIFT`."""
    values = stored_values(weights)
    if isinstance(weights, SparseMatrix):
        largest = np.maximum.reduceat(values, weights.indptr[:-1])
    else:
        largest = values.max(axis=1)
    return with_values(weights, np.ldexp(values, by_row(weights, 500 - np.frexp(largest)[1])))
