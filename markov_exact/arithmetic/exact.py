"""`Exact`, the `Fraction` that results come in, and conversions to and from flint's rationals."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, cast

from flint import fmpq, fmpz

from markov_exact.arithmetic.decimals import formatted, is_float_format


class Exact(Fraction):
    """A `Fraction` that prints at any length, and stays one under arithmetic.

    >>> 1 - Exact(1, 3)
    Exact(2, 3)
    >>> len(str(Exact(1, 10**5000)))
    5003
    """

    __slots__ = ()

    def __str__(self) -> str:
        return str(to_fmpq(self))

    def __repr__(self) -> str:
        return f"Exact({fmpz(self.numerator)}, {fmpz(self.denominator)})"

    def __format__(self, spec: str) -> str:
        # Before Python 3.12 a Fraction takes no format at all.
        if is_float_format(spec):
            return str(formatted(to_fmpq(self), spec))
        return format(str(self), spec)

    def _mpmath_(self, precision: int, rounding: str) -> Any:
        import mpmath

        return mpmath.fdiv(self.numerator, self.denominator, prec=precision, rounding=rounding)


def exact(value: fmpq | fmpz | int) -> Exact:
    """Return a flint rational or an integer as an `Exact`."""
    # The value is in lowest terms already; Fraction's constructor would run a quadratic gcd.
    result: Any = object.__new__(Exact)
    result._numerator, result._denominator = int(value.numerator), int(value.denominator)
    return cast(Exact, result)


def to_fmpq(value: Any) -> fmpq:
    """Return a rational of any library, or the binary value of a finite float, as an `fmpq`."""
    if isinstance(value, fmpq):
        return value
    if isinstance(value, int | fmpz):
        return fmpq(value)
    if hasattr(value, "as_integer_ratio"):
        return fmpq(*map(int, value.as_integer_ratio()))
    if hasattr(value, "_mpf_") and not hasattr(value, "numerator"):  # mpmath before 1.4, and sympy
        from mpmath.libmp import to_rational

        return fmpq(*map(int, to_rational(value._mpf_)))
    return fmpq(int(value.numerator), int(value.denominator))


def _install_binary(name: str, apply: Callable[[Any, Any], Any]) -> None:
    def method(reflected: bool) -> Callable[[Exact, Any], Any]:
        inherited = getattr(Fraction, f"__{'r' * reflected}{name}__")

        def call(self: Exact, other: Any) -> Any:
            if not isinstance(other, int | Fraction):
                return inherited(self, other)
            left, right = (other, self) if reflected else (self, other)
            return exact(apply(to_fmpq(left), to_fmpq(right)))

        return call

    setattr(Exact, f"__{name}__", method(reflected=False))
    setattr(Exact, f"__r{name}__", method(reflected=True))


def _install_closed(name: str) -> None:
    inherited = getattr(Fraction, f"__{name}__")

    def call(self: Exact, *others: Any) -> Any:
        result = inherited(self, *others)
        return exact(result) if isinstance(result, Fraction) else result

    setattr(Exact, f"__{name}__", call)


for _name in ("add", "sub", "mul", "truediv"):
    _install_binary(_name, getattr(operator, _name))
for _name in ("neg", "pos", "abs", "pow", "mod"):
    _install_closed(_name)
