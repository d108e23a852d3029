"""Turn whatever a user gives as a number into an `Expression`."""

from __future__ import annotations

import math
from datetime import timedelta
from decimal import Decimal
from numbers import Rational
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from markov_exact.arithmetic.exact import infinite_sign, to_fmpq
from markov_exact.arithmetic.expression import Expression, binary_number, rational
from markov_exact.arithmetic.input.parser import parse_expression
from markov_exact.errors import ExpressionError, excerpt


def read_number(value: Any, name: str | None = None) -> Expression:
    """Return `value` exactly. `name` is the place that an error message gives.

    >>> read_number("0.1").kind.value, read_number(0.1).kind.value, read_number("log(2)").kind.value
    ('rational', 'float', 'irrational')
    """
    try:
        return _read(value)
    except ExpressionError as error:
        if name is None:
            raise
        raise ExpressionError(f"{name}: {error}") from None


def _read(value: Any) -> Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, str | Decimal):
        return parse_expression(str(value))
    if isinstance(value, float | np.floating):
        if not -math.inf < value < math.inf:
            raise ExpressionError(f"{value} is not a finite number.")
        if isinstance(value, np.longdouble):
            return binary_number(to_fmpq(value))
        return Expression("float", (float(value),))
    if isinstance(value, timedelta | np.timedelta64):  # numpy counts its own as an integer
        raise ExpressionError(
            f"{excerpt(value)} is a duration, not a number; divide it by your unit of time, "
            "such as numpy.timedelta64(1, 'h')."
        )
    if isinstance(value, np.integer | np.bool_):
        return rational(int(value))
    if isinstance(value, Rational | fmpq | fmpz):
        return rational(value)
    if isinstance(wrapped := getattr(value, "expression", None), Expression):
        return wrapped
    if hasattr(value, "is_Symbol"):
        from markov_exact.arithmetic.sympy_bridge import from_sympy

        return from_sympy(value)
    if hasattr(value, "_mpf_"):
        try:
            return binary_number(to_fmpq(value))
        except ValueError:
            raise ExpressionError(f"{value} is not a finite number.") from None
    raise ExpressionError(
        f"{excerpt(value)} is not an exact real number or a float; give an int, a Fraction, "
        "a float, a sympy expression or text such as '1/3'."
    )


def scalars(values: np.ndarray) -> list[Any]:
    """Return a vector's entries. Its `tolist` would turn times in nanoseconds into integers."""
    listed: list[Any] = list(values) if values.dtype.kind in "mM" else values.tolist()
    return listed


def is_infinity(value: Any) -> bool:
    """Return whether `value` spells plus infinity, which `read_number` refuses."""
    if isinstance(value, str):
        return value.strip().lower().removeprefix("+") in ("inf", "infinity", "oo")
    return infinite_sign(value) > 0
