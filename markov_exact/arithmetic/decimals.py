"""Exact conversion between rationals and decimal text."""

from __future__ import annotations

import math
import re

from flint import fmpq, fmpz

from markov_exact.errors import ExpressionError, excerpt

MAX_EXPONENT = 100_000

UNSIGNED_DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_RATIONAL = re.compile(rf"\s*([-+]?)({UNSIGNED_DECIMAL})(?:\s*/\s*({UNSIGNED_DECIMAL}))?\s*")


def read_rational(text: str) -> fmpq | None:
    """Return the value of a decimal or a fraction of any length, or None for other text.

    >>> read_rational("-2.5e-1"), read_rational("2/6"), read_rational("mu")
    (-1/4, 1/3, None)
    """
    match = _RATIONAL.fullmatch(text)
    if match is None:
        return None
    sign, top, bottom = match.groups()
    value = _read_decimal(top)
    if bottom is not None:
        divisor = _read_decimal(bottom)
        if divisor == 0:
            raise ExpressionError(f"{excerpt(text)} divides by zero.")
        value /= divisor
    return -value if sign == "-" else value


def _read_decimal(text: str) -> fmpq:
    mantissa, _, exponent_text = text.lower().partition("e")
    exponent = fmpz(exponent_text.lstrip("+") or "0")
    if abs(exponent) > MAX_EXPONENT:
        raise ExpressionError(
            f"The exponent of {excerpt(text)} is past the limit of {MAX_EXPONENT:,}."
        )
    whole, _, fraction = mantissa.partition(".")
    return fmpz(whole + fraction) * fmpq(10) ** (int(exponent) - len(fraction))


def decimal_exponent(value: fmpq) -> int:
    """Return the integer e with 10**e <= |value| < 10**(e + 1), for a nonzero `value`."""
    size = abs(value)
    exponent = math.floor(int(size.p.bit_length() - size.q.bit_length() - 1) * math.log10(2)) - 1
    while size >= fmpq(10) ** (exponent + 1):
        exponent += 1
    return exponent


def decimal_text(value: fmpq, digits: int) -> str:
    """Return `value` rounded to `digits` significant digits, at any magnitude.

    >>> decimal_text(fmpq(2, 3), 4), decimal_text(fmpq(1, 10**400), 3)
    ('0.6667', '1.00e-400')
    """
    if value == 0:
        return "0"
    exponent = decimal_exponent(value)
    figures = str((abs(value) * fmpq(10) ** (digits - 1 - exponent)).round())
    if len(figures) > digits:  # 9.99 rounded up to 10.0
        figures, exponent = figures[:digits], exponent + 1
    if -5 < exponent < 0:
        body = "0." + "0" * (-exponent - 1) + figures
    elif 0 <= exponent < digits:
        body = f"{figures[: exponent + 1]}.{figures[exponent + 1 :]}".rstrip(".")
    else:
        body = f"{figures[0]}.{figures[1:]}".rstrip(".") + f"e{exponent:+d}"
    return f"-{body}" if value < 0 else body


def brief_text(value: fmpq, width: int = 30, digits: int = 15) -> str:
    """Return a fraction whole if it fits in `width` characters, or else as ``~decimal``."""
    if value.height_bits() <= 4 * width and len(text := str(value)) <= width:
        return text
    return "~" + decimal_text(value, digits)
