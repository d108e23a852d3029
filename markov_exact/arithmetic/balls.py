"""Enclose constant expressions in flint balls. Call these inside `working_precision`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from flint import arb

from markov_exact.arithmetic.expression import OPERATORS, Expression
from markov_exact.errors import InputError

_MAX_OVERLAP_BITS = 10**5  # flint's series may grow with them


def enclose(expression: Expression, values: Mapping[str, arb] | None = None) -> arb:
    """Return a ball around `expression`, with `values` for its symbols.

    The ball is not finite if the expression may be undefined there.
    """

    def leaf(node: Expression) -> arb:
        (content,) = node.args
        if node.op != "symbol":
            return arb(content)
        if values is None or str(content) not in values:
            raise InputError(f"This needs a number, but {content} is a symbol; give it a value.")
        return values[str(content)]

    return expression.fold(leaf, on_balls)


def on_balls(op: str, *args: arb) -> arb:
    """Return a ball around ``op(*args)``, for an operation of `Expression`."""
    # Flint gives 0 * nan and nan**0 a value; an undefined part must stay undefined.
    return _CALLS[op](*args) if all(x.is_finite() for x in args) else arb.nan()


def shown_sign(ball: arb) -> int | None:
    """Return the sign that every number in a ball has, if they share one."""
    return 1 if ball > 0 else -1 if ball < 0 else 0 if ball.is_zero() else None


def power(base: arb, exponent: Any) -> arb:
    """Return ``base**exponent``. Flint's own is NaN for every ball around zero."""
    exponent = arb(exponent)
    if base.contains(0) and not base.is_zero():
        if exponent.is_zero():
            return arb(1)
        reach = base.abs_upper() ** exponent
        if exponent > 0 and base >= 0:
            return reach.union(arb(0))
        if exponent > 0 and exponent.is_integer():
            return reach.union(-reach if exponent.unique_fmpz() % 2 else arb(0))
    return base**exponent


def _factorial(value: arb) -> arb:
    return (value + 1).gamma()


def _digamma(value: arb) -> arb:
    return value.digamma() if value > 0 else arb.nan()


def _overlap(bits: arb, mu: arb) -> arb:
    """A binomial tail is an incomplete beta function. Only whole numbers of bits have one."""
    count = bits.unique_fmpz() if bits.is_exact() else None
    if count is None or not 1 <= count <= _MAX_OVERLAP_BITS:
        return arb.nan()
    order = (count + 1) // 2
    return 2 * mu.beta_lower(order, order, regularized=True)


_CALLS: dict[str, Callable[..., arb]] = {
    **OPERATORS,
    **{name: getattr(arb, name) for name in ("ceil", "cos", "exp", "floor", "log", "pi", "sin")},
    "abs": abs,
    "binomial": lambda n, k: _factorial(n) * (k + 1).rgamma() * (n - k + 1).rgamma(),
    "digamma": _digamma,
    "factorial": _factorial,
    "harmonic": lambda x: _digamma(x + 1) + arb.const_euler(),
    "max": lambda *args: reduce(arb.max, args),
    "min": lambda *args: reduce(arb.min, args),
    "overlap": _overlap,
    "pow": power,
}
