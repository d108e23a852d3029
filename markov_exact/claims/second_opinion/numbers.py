"""Numbers and formulas as mpmath values, at mpmath's working precision."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import mpmath
from flint import fmpq

from markov_exact.arithmetic.expression import OPERATORS, Expression
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.errors import MarkovError

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **OPERATORS,
    "pow": operator.pow,
    "abs": abs,
    "min": min,
    "max": max,
    "overlap": lambda d, mu: 2 * mpmath.betainc(*[mpmath.ceil(d / 2)] * 2, 0, mu, regularized=True),
    "pi": lambda: +mpmath.pi,
}


class NoSecondOpinion(MarkovError):
    """The literal route cannot give this value; the message says why, as a clause."""


def literal(value: Any, name: Callable[[str], Any] | None = None) -> Any:
    """Return a number, or a formula whose symbols `name` gives values to."""
    if isinstance(value, mpmath.mpf):
        return value
    if is_infinity(value) or (isinstance(value, float) and is_infinity(-value)):
        return mpmath.mpf(value if isinstance(value, float) else "inf")
    if getattr(value, "is_algebraic", False):
        return mpmath.mpf(value.evalf(mpmath.mp.dps))

    def leaf(node: Expression) -> Any:
        (held,) = node.args
        if node.op == "symbol" and name is not None:
            return name(held)
        return mpmath.mpf(int(held.p)) / int(held.q) if isinstance(held, fmpq) else mpmath.mpf(held)

    def call(op: str, *args: Any) -> Any:
        return (_FUNCTIONS.get(op) or getattr(mpmath, op))(*args)

    return read_number(value).fold(leaf, call)
