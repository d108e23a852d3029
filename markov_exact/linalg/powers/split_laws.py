"""Laws in double-doubles, with a radius for every entry, for more steps than floats can take.

They are lifted as in `rounded_laws`, and work on them belongs inside
``np.errstate(under="ignore")``. `DROPPED` covers what an entry loses to underflow in a product.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    UNIT_ROUNDOFF,
    Array,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.limits import checkpoint
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    stored_values,
    to_dense,
    with_values,
)
from markov_exact.linalg.powers.fixed_point import sparing_product
from markov_exact.linalg.powers.rounded_laws import (
    DROPPED,
    LIFT,
    NEGLIGIBLE,
    RoundedLaws,
    lifted_weights,
)
from markov_exact.linalg.powers.squaring import Laws
from markov_exact.linalg.rounding.bounded import ROUNDING, Bounded, Slices
from markov_exact.linalg.rounding.error_free import two_product, two_sum
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED, UPWARD, compounded
from markov_exact.linalg.rounding.norms import SLACK
from markov_exact.linalg.rounding.short_sums import split_row_sums

SPLIT_BALLS = Balls(128)
_NOTABLE = LIFT * 2.0**-54  # a sum of errors in a row, below which they are left to double
_SPENT = LIFT * 2.0**-24  # a sum of errors in a row with which no power has nine digits


class SplitMatrix(NamedTuple):
    """Lifted laws, dense or sparse like `pattern`. An entry may be off by `DROPPED` more."""

    pattern: Matrix
    entries: Bounded

    @classmethod
    def of_balls(cls, matrix: Matrix) -> SplitMatrix:
        """Return enclosed probabilities, inside the `working_precision` that made them."""
        balls = stored_values(matrix)
        held = ~np.frompyfunc(arb.is_zero, 1, 1)(balls).astype(bool)
        high, low, radius = np.zeros((3, *balls.shape))
        with np.errstate(all="ignore"):
            lifted = balls[held] * arb(LIFT)
            high[held] = lifted.astype(float)
            rests = lifted - high[held].astype(object)
            low[held], radius[held] = rests.astype(float), np.frompyfunc(arb.rad, 1, 1)(rests)
            # A midpoint or a radius becomes a float to within two roundings.
            radius = 2 * radius + 2 * UNIT_ROUNDOFF * np.abs(low)
        if not radius.sum() < LIFT:
            raise PrecisionTooLow
        return cls(with_values(matrix, high), Bounded(high, low, radius))

    @classmethod
    def of_weights(cls, matrix: Matrix) -> SplitMatrix:
        """Return the laws that are in proportion to rows of floats."""
        weights = stored_values(matrix := lifted_weights(matrix))
        sums = bounded_row_sums(matrix)
        upper, lower = (by_row(matrix, part / LIFT) for part in (sums.high, sums.low))
        high = weights / upper
        product, lost = two_product(high, upper)
        low = ((weights - product) - lost - high * lower) / upper
        # The remainder is under 3 u of its weight, and has five roundings.
        error = compounded((sums.radius / sums.high).max(), 2.0**-101)
        return cls(matrix, Bounded(*two_sum(high, low), error * high))

    @classmethod
    def of_row_sums(cls, matrix: Matrix) -> SplitMatrix:
        """Return the one law that is in proportion to the sums of rows of floats in mid-range."""
        sums = bounded_row_sums(matrix)
        lift = 500 - np.frexp(sums.high.max())[1]
        sums = sums.moved(lambda part: np.ldexp(part, lift)[None])
        law = sums / _lowered(sums.sum(axis=1))
        return cls(law.high, law)

    def rounded(self) -> RoundedLaws:
        """Return the laws in floats, rounded once."""
        size = self.pattern.shape[1]
        return _rounded(self.pattern, self.entries, size * DROPPED)

    def lowered(self) -> Bounded:
        """Return the entries without their lift. Each may be off by `ENTRY_UNDERFLOW` more."""
        return _lowered(self.entries)

    def transposed(self) -> tuple[Matrix, Matrix, Matrix]:
        """Return the high parts, low parts and radii of `lowered`, with a column for each law."""
        found = self.lowered()
        high, low, radius = (
            with_values(self.pattern, part).T for part in (found.high, found.low, found.radius)
        )
        return high, low, radius

    def full(self) -> SplitLaws:
        """Return the same laws, ready to be multiplied."""
        values = self.entries.moved(lambda x: to_dense(with_values(self.pattern, x), FLOATS))
        return SplitLaws(values, self.pattern.shape[1] * DROPPED)


def bounded_row_sums(matrix: Matrix) -> Bounded:
    """Return the sums of nonnegative rows, to the error that `split_row_sums` states."""
    terms = np.diff(matrix.indptr) if isinstance(matrix, SparseMatrix) else matrix.shape[1]
    high, low = two_sum(*split_row_sums(matrix))
    return Bounded(high, low, np.square(terms, dtype=float) * 2.0**-103 * high * UPWARD)


def _rounded(pattern: Matrix, entries: Bounded, lost: float) -> RoundedLaws:
    """Return floats. The radius of an entry that lacks nine digits counts as lost."""
    high, radius = np.maximum(entries.high, 0), entries.radius
    is_sharp = (radius < high * ERROR_ALLOWED / 2) & (high > NEGLIGIBLE)
    error = np.divide(radius, high, out=np.zeros_like(high), where=is_sharp).max()
    lost += 2 * float((radius + UNIT_ROUNDOFF * high).sum(where=~is_sharp))
    return RoundedLaws(with_values(pattern, high), compounded(error, roundings=2), lost * SLACK)


@dataclass(frozen=True, eq=False)
class SplitLaws(Laws):
    """Lifted `values`, each within its radius and e of the truth; a row's e sum to `lost`."""

    values: Bounded
    lost: float

    setup_rows = 64  # each product slices the matrix again

    @classmethod
    def stacked(cls, laws: list[SplitLaws]) -> SplitLaws:
        """Return all the rows of `laws`."""
        parts = zip(*((x.values.high, x.values.low, x.values.radius) for x in laws), strict=True)
        values = Bounded(*map(np.vstack, parts))
        return cls(values, max(x.lost for x in laws))

    def identity(self) -> SplitLaws:
        """Return the power 0 of this matrix."""
        return replace(self, values=Bounded.of(LIFT * np.identity(len(self.values))))

    def scaled(self, chance: Bounded) -> SplitLaws:
        """Return the part of a mixture that has this lifted `chance`."""
        return replace(self, values=_lowered(self.values * chance), lost=2 * self.lost)

    def plus(self, other: SplitLaws) -> SplitLaws:
        """Return the sum of two parts of a mixture."""
        return replace(self, values=self.values + other.values, lost=self.lost + other.lost)

    def rounded(self) -> RoundedLaws:
        """Return the laws in floats."""
        return _rounded(self.values.high, self.values, self.lost)

    def times(self, matrix: SplitLaws) -> SplitLaws:
        left, right = self.values, matrix.values
        if not all(x.values.radius.sum(axis=1).max() + x.lost < _SPENT for x in (self, matrix)):
            raise FloatsExhausted("rounding adds up over so many steps")
        # For a few laws, looking for zeros would cost more than the product.
        product = _product(left, right, sparing_product if matrix is self else np.matmul)
        values = _with_sums_restored(_lowered(product))
        values[np.abs(values.high) + values.radius < DROPPED] = 0.0
        # What `self` has lost counts twice, since `_carried` relies on the sums of its rows.
        lost = (2 * self.lost + matrix.lost + 4 * values.high.shape[1] * DROPPED) * (1 + 2.0**-18)
        return SplitLaws(values, lost)

    def common_row(self) -> SplitLaws | None:
        if (row := self.rounded().common_row()) is None:
            return None
        values = Bounded.of(row.rows).widened(compounded(row.error) * row.rows)
        return SplitLaws(values, 2 * row.lost)

    def take(self, rows: Array) -> SplitLaws:
        return replace(self, values=self.values[rows])

    def put(self, rows: Array, new: SplitLaws) -> SplitLaws:
        self.values[rows] = new.values
        return replace(self, lost=max(self.lost, new.lost))


def _product(left: Bounded, right: Bounded, multiply: Callable[[Array, Array], Array]) -> Bounded:
    """Return the product of lifted laws and a lifted matrix, which is lifted twice."""
    rows, columns = Slices(left.high, left.low, 1, 1), Slices(right.high, right.low, 0, 1)
    (head,), (rest,), (right_rest,) = rows.runs, rows.rests, columns.rests
    small = multiply(head, right_rest) + multiply(rest, right.high)
    # The heads multiply exactly. A sum in `small` is rounded only for the entries that its row
    # holds; besides, the two are added, a rest is rounded, and `right.high` lacks its low part.
    # Counting all the columns would spend the digits of an entry that many rare moves lead to.
    held = np.count_nonzero((head != 0) | (rest != 0), axis=1).max()
    rounding = compounded(roundings=int(held) + 5)
    radius = rounding * multiply(np.abs(rest), np.abs(right.high))
    # With A, B true and a, b held, a b - A B = (a - A) b + A (b - B).
    radius += _carried(left, right.high, multiply)
    upper = np.maximum(np.abs(left.high) + left.radius, np.abs(head))  # bounds both A and the head
    radius += multiply(upper, right.radius + rounding * np.abs(right_rest))
    return Bounded(*two_sum(multiply(head, columns.runs[0]), small), radius * UPWARD)


def _lowered(values: Bounded) -> Bounded:
    return values.moved(lambda part: part / LIFT)


def _excess(laws: Bounded) -> Bounded:
    """Return by how much the midpoints in each row exceed `LIFT`."""
    return replace(laws, radius=np.zeros_like(laws.high)).sum(axis=1) - LIFT


def _with_sums_restored(laws: Bounded) -> Bounded:
    """Move the midpoints so that rows sum to `LIFT`; an excess would double with each square."""
    shift = laws.high * (_excess(laws).high / LIFT)[:, None]
    moved = Bounded(*two_sum(laws.high, laws.low - shift), laws.radius)
    return moved.widened(np.abs(shift) + ROUNDING * np.abs(laws.high))


def _carried(laws: Bounded, matrix: Array, multiply: Callable[[Array, Array], Array]) -> Array:
    """Bound the errors of `laws` times `matrix`, so that they do not double with each square.

    A row's errors d sum to its excess. So for any row c, ``d @ matrix`` is ``d @ (matrix - c)``
    plus the excess times c. Take the row of the likeliest state, the anchor: then errors cancel
    on all the states that have mixed with it, however seldom the chain leaves them.
    """
    found = _excess(laws)
    excess = np.abs(found.high) + found.radius
    rows, anchors = np.arange(len(laws)), laws.high.argmax(axis=1)
    # On the anchor itself, which is all that a state that is seldom left needs.
    radius = laws.radius.copy()
    radius[rows, anchors] = 0
    radius[rows, anchors] = np.minimum(laws.radius[rows, anchors], radius.sum(axis=1) + excess)
    sizes = np.abs(matrix)  # the midpoint of a tiny entry may be negative
    carried = multiply(radius, sizes)
    for anchor in np.unique(anchors[laws.radius.sum(axis=1) > _NOTABLE]):
        if np.count_nonzero(shared := anchors == anchor) > 1:
            checkpoint()
            held = laws.radius[shared].any(axis=0)
            gaps = np.abs(matrix[held] - matrix[anchor]) + 2 * UNIT_ROUNDOFF * (
                sizes[held] + sizes[anchor]
            )
            bound = laws.radius[np.ix_(shared, held)] @ gaps + excess[shared, None] * sizes[anchor]
            carried[shared] = np.minimum(carried[shared], bound)
    return carried
