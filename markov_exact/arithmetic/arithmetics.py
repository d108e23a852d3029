"""One object per way of computing, so that each formula is written once.

Numbers live in numpy arrays: float64 for `Floats`; objects (`fmpq`, `arb`, `RationalFunction`)
for `Rationals`, `Balls` and `Functions`. Python's operators work on all of them.
"""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cmp_to_key, reduce
from typing import Any, ClassVar, TypeAlias

import numpy as np
from flint import arb, arb_mat, arb_poly, fmpq, fmpq_mat, fmpq_poly, fmpz
from numpy.typing import NDArray

from markov_exact.arithmetic.balls import enclose, power
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.interval import Interval, nearest_float
from markov_exact.arithmetic.precision import PrecisionTooLow, is_narrow, refine, working_precision
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import is_zero, sign
from markov_exact.errors import FloatRangeError, InputError
from markov_exact.limits import checkpoint, watched

Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = Any

SMALLEST_FLOAT = sys.float_info.min
UNIT_ROUNDOFF = 2.0**-53


class FloatsExhausted(FloatRangeError):
    """Doubles cannot deliver nine digits here. `evaluate` answers by moving to balls."""

    def __init__(self, cause: str = "an intermediate value is out of range") -> None:
        super().__init__(f"Floats are not enough: {cause}; pass digits= or give exact input.")


class Arithmetic(ABC):
    """The operations whose form depends on the type of number."""

    dtype: ClassVar[Any] = object
    is_exact: ClassVar[bool] = False
    # Rough costs of one number and one multiply-add in an array, for `require_affordable`.
    entry_bytes: ClassVar[int] = 120
    entry_seconds: ClassVar[float] = 5e-7
    way_out: ClassVar[str] = "use to_float() or a smaller model"

    @abstractmethod
    def number(self, value: Any) -> Scalar:
        """Convert an `Expression`, an integer, an `fmpq` or the binary value of a float."""

    def array(self, values: Any) -> Array:
        """Convert each entry of an array or a list with `number`."""
        entries = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
        converted = np.fromiter(map(self.number, watched(entries.ravel().tolist())), self.dtype)
        return converted.reshape(entries.shape)

    def ratios(self, counts: Array, total: int) -> Array:
        """Return integers of any length over `total`."""
        return self.array(counts / fmpq(total))

    def full(self, shape: int | tuple[int, ...], value: Any) -> Array:
        """Return an array that holds `value` everywhere."""
        return np.full(shape, self.number(value), dtype=self.dtype)

    def zeros(self, shape: int | tuple[int, ...]) -> Array:
        """Return an array of zeros."""
        return self.full(shape, 0)

    def identity(self, size: int) -> Array:
        """Return the identity matrix."""
        matrix = self.zeros((size, size))
        np.fill_diagonal(matrix, self.number(1))
        return matrix

    def matmul(self, left: Array, right: Array) -> Array:
        """Return the product of two matrices, or of a matrix and a vector."""
        product: Array = left @ right
        return product

    def convolve(self, left: Array, right: Array) -> Array:
        """Return the coefficients of the product of two polynomials."""
        return np.convolve(left, right)

    @contextmanager
    def with_spare_bits(self, bits: int) -> Iterator[Arithmetic]:
        """Yield the arithmetic for a formula that is known to cost balls so many `bits`."""
        yield self

    def power(self, base: Scalar, exponent: int) -> Scalar:
        """Return ``base**exponent`` for a whole exponent."""
        return base**exponent

    def largest(self, values: Array) -> Scalar:
        """Return the largest entry."""
        return values.max()

    def smallest(self, values: Array) -> Scalar:
        """Return the smallest entry."""
        return -self.largest(-values)

    def minimum(self, left: Array, right: Array) -> Array:
        """Return the smaller of each pair of entries."""
        result: Array = np.minimum(left, right)
        return result

    def absolute(self, values: Array) -> Array:
        """Return the modulus of each entry."""
        return -self.minimum(values, -values)


def _holds_only(values: Any, cls: type) -> bool:
    is_boxed = getattr(values, "dtype", None) == np.dtype(object)
    return is_boxed and set(map(type, values.flat)) == {cls}


def _flint_product(matrix_type: Any, left: Array, right: Array) -> Array:
    checkpoint()
    if left.ndim == 1 or right.ndim == 1:  # converting would cost as much as multiplying
        product: Array = left @ right
        return product
    factors = (matrix_type(*side.shape, side.ravel().tolist()) for side in (left, right))
    entries = (next(factors) * next(factors)).entries()
    return np.fromiter(entries, object).reshape(len(left), right.shape[1])


def _flint_convolution(polynomial: Any, zero: Scalar, left: Array, right: Array) -> Array:
    size = len(left) + len(right) - 1
    found = (polynomial(left.tolist()) * polynomial(right.tolist())).coeffs()
    return np.fromiter(found + [zero] * (size - len(found)), object, size)


@dataclass(frozen=True)
class Rationals(Arithmetic):
    """Exact arithmetic on `fmpq`."""

    is_exact = True

    def number(self, value: Any) -> fmpq:
        if not isinstance(value, Expression):
            return to_fmpq(value)
        folded = value.args[0] if value.op == "rational" else value.exact().value
        if folded is None:
            raise InputError(f"This needs rational numbers, and {value} is not one.")
        return folded

    def array(self, values: Any) -> Array:
        return np.array(values) if _holds_only(values, fmpq) else super().array(values)

    def matmul(self, left: Array, right: Array) -> Array:
        return _flint_product(fmpq_mat, left, right)

    def convolve(self, left: Array, right: Array) -> Array:
        return _flint_convolution(fmpq_poly, fmpq(0), left, right)


@dataclass(frozen=True)
class Floats(Arithmetic):
    """Doubles. A nonzero number below their range raises `FloatsExhausted`, if `strict`."""

    strict: bool = True

    dtype = np.float64
    entry_bytes = 8
    entry_seconds = 2e-9
    way_out = "use a smaller model"

    def number(self, value: Any) -> np.float64:
        if isinstance(value, float):
            return np.float64(value)
        if isinstance(value, Expression) and value.value is None:
            if is_zero(value):
                return np.float64(0)
            rounded, nonzero = _round_constant(value), True
        else:
            exact = value.midpoint if isinstance(value, Interval) else value
            exact = RATIONALS.number(exact)
            rounded, nonzero = _round_rational(exact), exact != 0
        if math.isinf(rounded) or (self.strict and nonzero and abs(rounded) < SMALLEST_FLOAT):
            raise FloatsExhausted("a number lies outside their range")
        return np.float64(rounded)

    def array(self, values: Any) -> Array:
        if isinstance(values, np.ndarray) and values.dtype != object:
            return values.astype(np.float64, copy=False)
        return super().array(values)

    def absolute(self, values: Array) -> Array:
        result: Array = np.abs(values)
        return result


def _round_rational(value: fmpq) -> float:
    try:
        return nearest_float(value)
    except FloatRangeError:
        return math.inf


def _round_constant(value: Expression) -> float:
    def attempt(_bits: int) -> float:
        ball = enclose(value)
        if not is_narrow(ball, 20):
            raise PrecisionTooLow
        return float(ball)

    return refine(attempt, 20, f"The value of {value}")


@dataclass(frozen=True)
class Balls(Arithmetic):
    """Rigorous enclosures on `arb`, to be used inside ``working_precision(bits)``."""

    bits: int

    way_out = "use a smaller model; if the chain is exact or digits= is given, try plain floats"

    def number(self, value: Any) -> arb:
        if isinstance(value, Expression):
            return enclose(value)
        if isinstance(value, Interval | RationalFunction):
            return value.to_ball()
        return arb(value if isinstance(value, int | float | arb | fmpz) else to_fmpq(value))

    def array(self, values: Any) -> Array:
        if not isinstance(values, np.ndarray) or values.dtype not in (np.float64, np.int64):
            return np.array(values) if _holds_only(values, arb) else super().array(values)
        balls, places = self.zeros(values.shape), np.flatnonzero(values)
        balls.flat[places] = np.fromiter(map(arb, watched(values.flat[places].tolist())), object)
        return balls

    def ratios(self, counts: Array, total: int) -> Array:
        ratios: Array = counts / arb(total)
        return ratios

    def matmul(self, left: Array, right: Array) -> Array:
        return _flint_product(arb_mat, left, right)

    def convolve(self, left: Array, right: Array) -> Array:
        return _flint_convolution(arb_poly, arb(0), left, right)

    @contextmanager
    def with_spare_bits(self, bits: int) -> Iterator[Arithmetic]:
        with working_precision(self.bits + bits):
            yield replace(self, bits=self.bits + bits)

    def power(self, base: arb, exponent: int) -> arb:
        return power(base, exponent)

    def largest(self, values: Array) -> arb:
        return reduce(arb.max, values.flat)

    def minimum(self, left: Array, right: Array) -> Array:
        result: Array = np.frompyfunc(arb.min, 2, 1)(left, right)
        return result


@dataclass(frozen=True)
class Functions(Arithmetic):
    """Exact arithmetic on `RationalFunction`, for symbols and for irrational constants."""

    is_exact = True
    entry_bytes = 2000
    entry_seconds = 3e-5

    def number(self, value: Any) -> RationalFunction:
        if isinstance(value, RationalFunction):
            return value
        if isinstance(value, Expression):
            return RationalFunction.from_expression(value)
        return RationalFunction.constant(to_fmpq(value))

    def largest(self, values: Array) -> Any:
        return max(values.flat, key=cmp_to_key(_order))

    def minimum(self, left: Array, right: Array) -> Array:
        smaller = np.frompyfunc(lambda a, b: a if _order(a, b) <= 0 else b, 2, 1)
        result: Array = smaller(left, right)
        return result


def _order(left: RationalFunction, right: RationalFunction) -> int:
    difference = left - right
    if difference.value is None and any(atom.symbols for atom in difference.atoms):
        raise InputError(
            "This quantity takes a maximum or minimum, which depends on the values of the "
            "symbols; give them numbers, or state an inequality with a claim."
        )
    return sign(difference)


RATIONALS, FLOATS, FUNCTIONS = Rationals(), Floats(), Functions()
# For guesses, and for results with an absolute error bound: tiny numbers round to zero.
LOOSE_FLOATS = Floats(strict=False)
