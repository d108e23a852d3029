"""Float matrices with a proved error in one norm: the largest sum of the moduli in a column.

Laws stand in columns here, so the transpose of a stochastic matrix has norm 1. A matrix is plain
floats, or is split into a head of 26 bits, whose products are exact, and a small tail. That
gains five to seven digits for the cost of three products.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, UNIT_ROUNDOFF, Array
from markov_exact.caching import cached_property
from markov_exact.linalg.matrices import Matrix, SparseMatrix, stored_values, to_dense, with_values
from markov_exact.linalg.powers.squaring import repeated_squares
from markov_exact.linalg.rounding.error_free import nearest_multiple, two_sum
from markov_exact.linalg.rounding.norms import SLACK, gamma

_HEAD_BITS = 26
_LEAST_EXPONENT = -500  # keeps the products of heads clear of underflow
_UNDERFLOW = 2.0**-900  # in norm, over all the operations of one product


def column_norm(matrix: Matrix) -> float:
    """Return an upper bound on the largest sum of the moduli in a column."""
    sizes = np.abs(stored_values(matrix))
    sums = np.bincount(matrix.indices, sizes) if isinstance(matrix, SparseMatrix) else sizes.sum(0)
    return float(sums.max()) * SLACK


def _for_scipy(matrix: Matrix | None) -> Any:
    return matrix.to_scipy() if isinstance(matrix, SparseMatrix) else matrix


@dataclass(frozen=True, eq=False)
class Columns:
    """``head + tail``, of norm at most `size`, within `error` of an exact matrix.

    Plain floats are all tail. Work on them belongs inside ``np.errstate(under="ignore")``.
    """

    head: Matrix | None
    tail: Matrix
    size: float
    tail_size: float
    error: float

    @classmethod
    def plain(cls, values: Matrix, error: float) -> Columns:
        """Return floats that are within `error` of the truth."""
        size = column_norm(values)
        return cls(None, values, size, size, error)

    @classmethod
    def split(cls, high: Matrix, low: Matrix, error: float) -> Columns:
        """Return ``high + low``, which is within `error` of the truth, with a new head."""
        upper, lower = stored_values(high), stored_values(low)
        whole = upper + lower
        size = column_norm(with_values(high, whole))
        head = nearest_multiple(whole, max(math.frexp(size)[1], _LEAST_EXPONENT) - _HEAD_BITS)
        tail = with_values(high, (upper - head) + lower)
        tail_size = column_norm(tail)
        # The tail is rounded twice, and the first result is the tail less `low`.
        lost = 3 * UNIT_ROUNDOFF * (tail_size + column_norm(low))
        return cls(with_values(high, head), tail, size + lost, tail_size, (error + lost) * SLACK)

    @classmethod
    def of(cls, high: Matrix, low: Matrix, radius: Matrix) -> Columns:
        """Return ``high + low``, which is within `radius` of the truth but for underflow."""
        return Columns.split(high, low, column_norm(radius) + _UNDERFLOW)

    @classmethod
    def identity(cls, size: int, is_split: bool) -> Columns:
        """Return the laws that are certain of each state."""
        ones = np.identity(size)
        return cls.split(ones, np.zeros_like(ones), 0.0) if is_split else cls.plain(ones, 0.0)

    @property
    def bound(self) -> float:
        """An upper bound on the norm of the exact matrix."""
        return (self.size + self.error) * SLACK

    @cached_property
    def values(self) -> Array:
        """The nearest floats, as `stored_values`."""
        tail = stored_values(self.tail)
        return tail if self.head is None else stored_values(self.head) + tail

    @cached_property
    def _factors(self) -> tuple[Any, Any, Any, float]:
        """Return the head, the tail and their sum, ready to multiply, and a sum's rounding."""
        parts = (self.head, self.tail, with_values(self.tail, self.values))
        head, tail, whole = map(_for_scipy, parts)
        if isinstance(self.tail, SparseMatrix):
            terms = int(np.diff(self.tail.indptr).max())
        else:
            terms = self.tail.shape[1]
        return head, tail, whole, gamma(terms)

    def rounded(self) -> Columns:
        """Return full columns as plain floats."""
        return Columns.plain(self.values, (self.error + UNIT_ROUNDOFF * self.size) * SLACK)

    def full(self) -> Self:
        """Return the same matrix as full arrays."""
        head = None if self.head is None else to_dense(self.head, FLOATS)
        return replace(self, head=head, tail=to_dense(self.tail, FLOATS))

    def moving(self, other: Columns) -> Columns:
        """Return ``self @ other`` for the transpose of a stochastic matrix, whose norm is 1."""
        return self.times(other, other.error)

    def squares(self) -> Iterator[Columns]:
        """Yield a stochastic matrix, its square, and so on. Each doubles the error."""
        return repeated_squares(self, type(self).moving)

    def times(self, other: Columns, earlier: float) -> Columns:
        """Return ``self @ other``, where the error of `other` becomes at most `earlier`."""
        head, tail, whole, rounding = self._factors
        error = earlier + self.error * other.size + _UNDERFLOW
        if head is None or other.head is None:
            error += rounding * self.size * other.size
            return Columns.plain(whole @ other.values, error * SLACK)
        # A head's entries are at most 2**26 of its unit, and rounding to that unit at most
        # doubles a column's norm. So no partial sum in the product of two passes 2**53 units.
        # The other terms have two more roundings than a product, which `gamma` allows for.
        head_size = other.size + other.tail_size
        error += rounding * (self.tail_size * head_size + self.size * other.tail_size)
        other_head, other_tail = (_for_scipy(part) for part in (other.head, other.tail))
        high, low = head @ other_head, tail @ other_head + whole @ other_tail
        if isinstance(other.tail, SparseMatrix):
            both = high + 1j * low  # puts the two on one pattern
            pattern = SparseMatrix(both.data, both.indices, both.indptr, both.shape[1])
            high, low = pattern.with_data(both.data.real), pattern.with_data(both.data.imag)
        return Columns.split(high, low, error)

    def less(self, other: Columns, scale: float = 1.0) -> Columns:
        """Return ``(self - other) * scale`` for a power of two. One column stands for all."""
        error = (self.error + other.error) * scale
        if self.head is None or other.head is None:
            # Each side may be rounded to floats, and so is the difference.
            error += 2 * UNIT_ROUNDOFF * (self.size + other.size) * scale
            return Columns.plain((self.values - other.values) * scale, error * SLACK)
        high, lost = two_sum(stored_values(self.head), -stored_values(other.head))
        low = lost + (stored_values(self.tail) - stored_values(other.tail))
        tails = self.tail_size + other.tail_size + UNIT_ROUNDOFF * (self.size + other.size)
        return Columns.split(high * scale, low * scale, error + 3 * UNIT_ROUNDOFF * tails * scale)


@dataclass(frozen=True, eq=False)
class EntrywiseColumns(Columns):
    """Split columns whose errors are also within `radius`, entry by entry, and `lost` more in norm.

    A radius is a full array or SciPy's sparse one. It moves with the mass, so that it comes to be
    small where the stationary law is.
    """

    radius: Any
    lost: float

    @classmethod
    def of(cls, high: Matrix, low: Matrix, radius: Matrix) -> EntrywiseColumns:
        columns = super().of(high, low, radius)
        return cls._around(columns, _for_scipy(radius) + 3 * UNIT_ROUNDOFF * _sizes(low), 0.0)

    @classmethod
    def _around(cls, new: Columns, radius: Any, lost: float) -> EntrywiseColumns:
        """Add what `split` has lost in rounding the tail, other than 3 u of the low part."""
        radius = (radius + 3 * UNIT_ROUNDOFF * _sizes(new.tail)) * SLACK
        parts = new.head, new.tail, new.size, new.tail_size, new.error
        return cls(*parts, radius, (lost + _UNDERFLOW) * SLACK)

    @cached_property
    def _spreading(self) -> tuple[Any, Any, float]:
        """Return a bound on the true matrix, the error per unit multiplied, and that of a sum."""
        rounding = self._factors[-1] + 4 * UNIT_ROUNDOFF  # the low part is then split again
        upper = _sizes(with_values(self.tail, self.values)) + self.radius
        return upper, rounding * _sizes(self.tail) + self.radius, rounding

    def full(self) -> Self:
        radius = self.radius if isinstance(self.radius, np.ndarray) else self.radius.toarray()
        return replace(super().full(), radius=radius)

    def moving(self, other: Columns) -> EntrywiseColumns:
        assert isinstance(other, EntrywiseColumns)
        # With A, B true and a, b held, a b - A B = A (b - B) + (a - A) b. Of a b, only the
        # products with a tail are rounded.
        (upper, inexact, rounding), tails = self._spreading, _sizes(other.tail)
        radius = upper @ (other.radius + rounding * tails) + inexact @ (_sizes(other.head) + tails)
        lost = other.lost + self.lost * (other.size + other.error + 2 * other.tail_size)
        return self._around(super().moving(other), radius, lost)


def _sizes(matrix: Any) -> Any:
    # SciPy's own abs would sort in place the indices that a head and its tail share.
    return _for_scipy(with_values(matrix, np.abs(stored_values(matrix))))
