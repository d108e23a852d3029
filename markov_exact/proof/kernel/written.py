"""Formulas as JSON data: text, or a list of an operation and its arguments."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from markov_exact.arithmetic.expression import OPERATORS, PI, Expression, apply, symbol
from markov_exact.arithmetic.input.parser import FUNCTIONS, RELATIONS, Relation, parse_expression
from markov_exact.errors import ExpressionError

_NODES_AS_TEXT = 150
_ARGUMENTS = {**dict.fromkeys([*OPERATORS, "pow"], 2), "neg": 1, **FUNCTIONS}


def written(formula: Expression) -> Any:
    """Return text where that reads back as the same formula, or else a list of the parts."""
    if next(islice(formula.walk(), _NODES_AS_TEXT, None), None) is None:
        with suppress(ExpressionError):  # a sympy symbol may have any name
            if parse_expression(text := str(formula)) == formula:
                return text
    return [formula.op, *(x if isinstance(x, str) else written(x) for x in formula.args)]


def read_formula(data: Any) -> Expression:
    """Return the formula that `written` gave `data` for."""
    if isinstance(data, str):
        return parse_expression(data)
    op, *parts = data
    if op == "symbol":
        return symbol(str(*parts))
    if op == "pi" and not parts:
        return PI
    if op == "sqrt" or len(parts) != (_ARGUMENTS[op] or max(2, len(parts))):
        raise ValueError(op)
    return apply(op, *map(read_formula, parts))


def written_comparisons(comparisons: Iterable[Relation]) -> list[list[Any]]:
    """Return ``[left, relation, right]`` for each comparison."""
    return [[written(left), relation, written(right)] for left, relation, right in comparisons]


def read_comparisons(data: Any) -> list[Relation]:
    """Return the comparisons that `written_comparisons` gave `data` for."""
    found = [Relation(read_formula(a), relation, read_formula(b)) for a, relation, b in data]
    if not isinstance(data, list | tuple) or any(x.relation not in RELATIONS for x in found):
        raise ValueError(data)
    return found
