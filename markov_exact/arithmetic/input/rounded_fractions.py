"""Notice a short fraction that has passed through a float, as in Fraction(1/3) or Fraction(0.1)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from itertools import islice
from typing import Any

from markov_exact.errors import InputError

# Of all doubles, about 3 in a billion are the nearest to a fraction this short.
_LONGEST_DENOMINATOR = 10**4
_ROUNDING = 1e-13  # 1 - 0.999 is off by many units
_LONG_BITS, _MOST_CHECKED = 40, 2000

_is_refusing: ContextVar[bool] = ContextVar("is_refusing", default=False)


def is_long_binary(number: Any) -> bool:
    """Return whether a number is a fraction over a power of two, as long as a float's."""
    bottom = int(getattr(number, "denominator", 1))
    return bottom.bit_length() > _LONG_BITS and bottom.bit_count() == 1


def before_rounding(number: Any) -> Fraction | None:
    """Return the short fraction whose nearest double is this number, if they differ."""
    if not is_long_binary(number) or int(number.numerator).bit_length() > 53:
        return None
    exact = Fraction(int(number.numerator), int(number.denominator))
    short = exact.limit_denominator(_LONGEST_DENOMINATOR)
    return short if float(short) == exact else None


def as_meant(number: float) -> Fraction:
    """Return the short fraction or decimal that a finite float was most likely written for.

    >>> print(*map(as_meant, (1 - 0.999, 1 / 3, 1e-9, 2.0**-30)))
    1/1000 1/3 1/1000000000 1/1073741824
    """
    exact = Fraction(number)
    # Rounding seldom leaves so few bits, or 1 less a power of two.
    if exact.numerator.bit_length() <= _LONG_BITS or (1 - exact).numerator == 1:
        return exact
    short = exact.limit_denominator(_LONGEST_DENOMINATOR)
    # A number such as 1 - 1e-14 is meant to be no integer.
    is_near = abs(short - exact) <= _ROUNDING * abs(exact) and short.denominator > 1
    return short if is_near else Fraction(repr(float(number)))


def unrounded(values: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return values by name, with each float `as_meant`, also where it has been read already."""
    plain = {key: x.args[0] if getattr(x, "op", "") == "float" else x for key, x in values.items()}
    return {
        key: as_meant(x) if isinstance(x, float) and math.isfinite(x) else x
        for key, x in plain.items()
    }


@contextmanager
def refusing_rounded(is_refusing: bool) -> Iterator[None]:
    """Switch `require_unrounded` on or off for the work inside."""
    token = _is_refusing.set(is_refusing)
    try:
        yield
    finally:
        _is_refusing.reset(token)


def require_unrounded(numbers: Iterable[Any]) -> None:
    """Raise for a rounded fraction among the first numbers, if a caller is `refusing_rounded`."""
    for number in islice(numbers, _MOST_CHECKED * _is_refusing.get()):
        if (short := before_rounding(number)) is not None:
            raise InputError(
                f"{number} is {short} rounded to a float, which could decide the claim; write "
                "Fraction(1, n) for Fraction(1/n), and Fraction('0.1') for Fraction(0.1)."
            )
