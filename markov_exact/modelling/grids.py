"""The values that one parameter takes in a sweep."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.decimals import decimal_text, read_rational
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import apply, rational
from markov_exact.arithmetic.input.parameters import listed
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import whole_number

MAX_POINTS = 1_000_000
_LOG_DIGITS = 6
_RANGE = re.compile(r"(?P<first>[^:]+?)\.\.(?P<last>[^:]+)(:(?P<count>[0-9]{1,9})(?P<log>:log)?)?")
_BRACKETED = re.compile(r"\s*[(\[](.*)[)\]]\s*")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


def read_axis(name: str, values: Any) -> list[Any]:
    """Return the values of one parameter, given as a collection or as text.

    Text is a list (split at semicolons if it has any, or else at commas), a run of whole numbers,
    or a count of evenly or logarithmically spaced values.

    >>> read_axis("M", "2..4"), read_axis("mu", "0..1/2:3"), read_axis("mu", "1e-3..1e-1:3:log")
    ([2, 3, 4], [0, '1/4', '1/2'], ['0.001', '0.01', '0.1'])
    """
    if isinstance(values, str):
        if is_interval(values) and name != "landscape":
            return [values]
        values = map(whole_or_text, _from_text(name, values))
    if isinstance(values, Mapping | set | frozenset) or not np.iterable(values):
        raise InputError(
            f"The grid of {name} must list its values in order, not {excerpt(values)}."
        )
    plain = values.tolist() if hasattr(values, "tolist") else values
    if not (found := listed(f"The grid of {name}", plain, MAX_POINTS)):
        raise InputError(f"The grid of {name} has no values.")
    return found


def is_interval(value: Any) -> bool:
    """Return whether a value is text such as "(0, 1/2]", rather than a formula in brackets."""
    match = _BRACKETED.fullmatch(value) if isinstance(value, str) else None
    if match is None:
        return False
    depths = accumulate((letter == "(") - (letter == ")") for letter in match[1])
    levels = list(zip(match[1], depths, strict=True))
    return (",", 0) in levels and all(depth >= 0 for _, depth in levels)


def whole_or_text(text: str) -> int | str:
    """Return typed text as an `int` if it is a small whole number, which counts need."""
    return int(text) if re.fullmatch(r"\s*-?[0-9]{1,18}\s*", text) else text.strip()


def _from_text(name: str, text: str) -> list[str]:
    match = _RANGE.fullmatch(text.strip())
    first, last = (match and read_rational(match[end]) for end in ("first", "last"))
    if (first is None) != (last is None):
        raise InputError(
            f'The range of {name} needs a number at each end, as in "1..8", not {excerpt(text)}. '
            f"A claim can then leave values of {name} out with a hypothesis."
        )
    if match is None or first is None or last is None:
        parts = text.split(";") if ";" in text else _COMMA_OUTSIDE_BRACKETS.split(text)
        return [part for part in parts if part.strip()]
    if match["count"] is None and (first.q != 1 or last.q != 1 or "." in match["last"]):
        raise InputError(f"The range of {name} needs a count of values, as in {text}:10.")
    count = abs(int(last - first)) + 1 if match["count"] is None else int(match["count"])
    count = whole_number(f"The number of values of {name}", count, 1, MAX_POINTS)
    shares = [fmpq(k, max(count - 1, 1)) for k in range(count)]
    if not match["log"]:
        return [str(first + share * (last - first)) for share in shares]
    if first <= 0 or last <= 0:
        raise InputError(f"A logarithmic range of {name} needs positive ends, not {excerpt(text)}.")
    return [_geometric_point(first, last, share) for share in shares]


def _geometric_point(first: fmpq, last: fmpq, share: fmpq) -> str:
    """Short decimals, rather than irrational roots, keep the models rational."""
    point = evaluate_expression(first * apply("pow", rational(last / first), rational(share)))
    text = decimal_text(to_fmpq(getattr(point, "midpoint", point)), _LOG_DIGITS)
    return re.sub(r"(\.[0-9]*?)0+(?=e|$)", r"\1", text).replace(".e", "e").rstrip(".")
