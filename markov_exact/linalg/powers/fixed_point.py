"""Lower bounds on powers of a stochastic matrix, in three formats of rising precision.

Every operation rounds down. True rows sum to 1, so what a computed row lacks of 1 is exactly
its total error, and no separate bound has to be carried along.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from flint import arb, fmpz_mat

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.linalg.rounding.float_step import compounded

_MOST_LIMBS = 40
_MOSTLY_HELD = 0.65  # a share of entries past which picking them out gains nothing
_BLOCK = 128  # rows, with which BLAS is at nearly its full speed


def units_below(value: arb, bits: int) -> int:
    """Return a whole number of units of 2**-bits, at most the nonnegative number in a ball."""
    if not value.is_finite():
        raise PrecisionTooLow
    mantissa, exponent = map(int, value.lower().man_exp())
    shift = exponent + bits
    return max(0, mantissa << shift if shift >= 0 else mantissa >> min(-shift, 2**62))


def sparing_product(
    left: Array, right: Array, multiply: Callable[[Array, Array], Array] = np.matmul
) -> Array:
    """Return ``multiply(left, right)``, passing over the zeros of bands, triangles and traps.

    The first axis has the rows, and the last the columns.
    """
    if len(right) < 2 * _BLOCK:
        return multiply(left, right)
    blocks = [slice(first, first + _BLOCK) for first in range(0, len(left), _BLOCK)]
    inners = [_held_columns(left[rows]) for rows in blocks]
    if sum(map(len, inners)) > _MOSTLY_HELD * len(blocks) * len(right):
        return multiply(left, right)
    product = np.zeros((len(left), *right.shape[1:]), left.dtype)
    for rows, inner in zip(blocks, inners, strict=True):
        if len(outer := _held_columns(part := right[inner])):
            factors = left[rows].take(inner, axis=-1), part.take(outer, axis=-1)
            product[rows, ..., outer] = multiply(*factors)
    return product


def _held_columns(matrix: Array) -> Array:
    return np.flatnonzero((matrix != 0).reshape(-1, matrix.shape[-1]).any(axis=0))


class Floors(ABC):
    """A format for matrices with `size` columns, whose `integers` count units of 2**-bits."""

    bits: int
    loss: int  # about the units that one product takes from a row
    entry_bytes: int
    product_seconds: float
    setup_rows = 16  # a product of few rows costs as if it had this many more

    @abstractmethod
    def from_integers(self, units: Array) -> Array:
        """Return a matrix in this format; indexing it selects rows."""

    @abstractmethod
    def integers(self, matrix: Array) -> Array:
        """Return the entries as whole units."""

    @abstractmethod
    def _product(self, left: Array, right: Array) -> Array:
        """Return a lower bound on the product, of any shape, with a look at every entry."""

    def product(self, left: Array, right: Array) -> Array:
        """Return a lower bound on the product."""
        return sparing_product(left, right, self._product)


class FloatFloors(Floors):
    """Doubles, multiplied by BLAS."""

    bits, entry_bytes = 62, 8

    def __init__(self, size: int) -> None:
        # A sum of `size` nonnegative products, in any order, is within `size` roundings of the
        # truth; the rest covers three more, and the making of this factor and the product by it.
        self._shrink = 1 - compounded(roundings=size + 6)
        self.loss = (size + 8) << 10
        self.product_seconds = size**3 * 5e-11

    def from_rounded(self, values: Array, error: float = 0.0) -> Array:
        """Return lower bounds for floats within ``size + 3`` roundings and a relative `error`."""
        # Dropping tiny entries keeps a lower bound, and keeps products clear of underflow. Beside
        # the others, an absolute error of 1e-290 is far less than a rounding.
        floors = np.where(values < 2.0**-200, 0.0, values)
        floors *= self._shrink - error
        return floors

    def from_integers(self, units: Array) -> Array:
        return self.from_rounded(units.astype(np.float64) * 2.0**-self.bits)

    def integers(self, matrix: Array) -> Array:
        return (matrix * 2.0**self.bits).astype(np.int64)

    def _product(self, left: Array, right: Array) -> Array:
        return self.from_rounded(left @ right)


class LimbFloors(Floors):
    """Digits so short that BLAS multiplies them exactly. The axes are row, digit and column."""

    def __init__(self, size: int, bits: int) -> None:
        self._width = (53 - size.bit_length()) // 2  # size * 4**width < 2**53
        self.count = -(-bits // self._width)
        self.bits, self.loss = self.count * self._width, self.count * size**2
        self.entry_bytes = 4 * self.count
        self.product_seconds = self.count**2 * size**3 * 3e-11

    def from_integers(self, units: Array) -> Array:
        limbs = np.empty((len(units), self.count, units.shape[1]), dtype=np.int32)
        for place in range(self.count - 1, 0, -1):
            limbs[:, place], units = units & (2**self._width - 1), units >> self._width
        limbs[:, 0] = units
        return limbs

    def integers(self, matrix: Array) -> Array:
        digits = np.moveaxis(matrix, -2, 0).astype(np.int64)
        units: Array = digits[0].astype(object) * (self.count % 2)
        for place in range(self.count % 2, self.count, 2):
            units = (units << 2 * self._width) + (
                (digits[place] << self._width) + digits[place + 1]
            )
        return units

    def _product(self, left: Array, right: Array) -> Array:
        limbs = np.empty((len(left), *right.shape[1:]), dtype=np.int32)
        lefts, rights = (
            side.swapaxes(0, 1).astype(np.float64, order="C") for side in (left, right)
        )
        carry = np.zeros((len(left), right.shape[2]), dtype=np.int64)
        # Digits i and j meet at place i + j + 1; places past the last but one are dropped.
        for place in range(self.count, 0, -1):
            for i in range(place):
                carry += (lefts[i] @ rights[place - 1 - i]).astype(np.int64)
            if place < self.count:
                limbs[:, place] = carry & (2**self._width - 1)
            carry >>= self._width
        limbs[:, 0] = carry
        return limbs


class IntegerFloors(Floors):
    """Integers of any length, multiplied by flint."""

    def __init__(self, size: int, bits: int) -> None:
        self.bits, self.loss, self.setup_rows = bits, size, size
        self.entry_bytes = 60 + bits // 7
        self.product_seconds = size**2 * (2e-6 + size * bits * 4e-11 + bits**1.5 * 2e-10)

    def from_integers(self, units: Array) -> Array:
        return units

    def integers(self, matrix: Array) -> Array:
        return matrix

    def _product(self, left: Array, right: Array) -> Array:
        entries = (fmpz_mat(left.tolist()) * fmpz_mat(right.tolist())).entries()
        units = np.fromiter((entry >> self.bits for entry in entries), object)
        return units.reshape(len(left), -1)


def floors_for(size: int, bits: int) -> Floors:
    """Return the quickest format that holds at least `bits` bits."""
    limbs = LimbFloors(size, bits)
    return limbs if limbs.count <= min(_MOST_LIMBS, size // 2) else IntegerFloors(size, bits)
