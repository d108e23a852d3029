"""Formal derivatives of expressions."""

from __future__ import annotations

from markov_exact.arithmetic.expression import ONE, ZERO, Expression, apply
from markov_exact.errors import ExpressionError


def derivative(expression: Expression, name: str) -> Expression:
    """Return the derivative with respect to the symbol `name`.

    Nothing is cancelled, so `expression` is differentiable wherever both formulas are defined.

    >>> from markov_exact.arithmetic.input.reading import read_number
    >>> derivative(read_number("x**3 + log(x)"), "x")
    Expression('3*x**2 + 1/x')
    """
    op, args = expression.op, expression.args
    if name not in expression.symbols:
        return ZERO
    if op == "symbol":
        return ONE
    total = ZERO
    for place, part in enumerate(args):
        if name in part.symbols:
            total += _partial(expression, place) * derivative(part, name)
    return total


def _partial(node: Expression, place: int) -> Expression:
    """Return the derivative of an operation with respect to one of its arguments."""
    first, last = node.args[0], node.args[-1]
    inner: Expression
    match node.op, place:
        case ("add", _) | ("sub", 0):
            inner = ONE
        case ("neg", _) | ("sub", 1):
            inner = -ONE
        case "mul", _:
            inner = node.args[1 - place]
        case "div", _:
            inner = -first / last**2 if place else 1 / last
        case "pow", _:
            inner = node * apply("log", first) if place else last * first ** (last - 1)
        case "exp", _:
            inner = node
        case "log", _:
            inner = 1 / first
        case "sin", _:
            inner = apply("cos", first)
        case "cos", _:
            inner = -apply("sin", first)
        case "abs", _:
            inner = first / node
        case _:
            raise ExpressionError(f"Cannot differentiate {node.op}; write the formula without it.")
    return inner
