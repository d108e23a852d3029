"""Expand formulas that mention one another, within limits."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parser import MAX_DEPTH, MAX_LENGTH
from markov_exact.errors import InputError, TooLargeError


def expanded(formulas: Mapping[str, Expression]) -> dict[str, Expression]:
    """Return the formulas with each one's name replaced by it in the others.

    >>> from markov_exact.arithmetic.input.reading import read_number
    >>> expanded({"w": read_number("mu**b"), "b": read_number(2)})["w"]
    Expression('mu**2')
    """
    needs = {name: formula.symbols & formulas.keys() for name, formula in formulas.items()}
    done: dict[str, Expression] = {}
    try:
        for name in TopologicalSorter(needs).static_order():
            done[name] = replaced(formulas[name], {other: done[other] for other in needs[name]})
    except CycleError as error:
        raise InputError(
            f"{error.args[1][0]} is defined in terms of itself; give it a number, a list of "
            'numbers, or an interval such as "(0, 1/2]".'
        ) from None
    return done


def replaced(formula: Expression, values: Mapping[str, Expression]) -> Expression:
    """Substitute, unless the result would be larger than a formula may be written."""
    if not values.keys() & formula.symbols:
        return formula
    size, depth = _measure(
        formula, {x: _measure(values[x], {}) for x in values.keys() & formula.symbols}
    )
    if size > MAX_LENGTH or depth > MAX_DEPTH:
        raise TooLargeError("Written out in full, a formula is too long; use fewer abbreviations.")
    return formula.substitute(values)


def _measure(formula: Expression, known: Mapping[str, tuple[int, int]]) -> tuple[int, int]:
    """Return the number of parts and the depth."""
    return formula.fold(
        lambda node: known.get(node.args[0], (1, 0)) if node.op == "symbol" else (1, 0),
        lambda _, *parts: (1 + sum(x[0] for x in parts), 1 + max((x[1] for x in parts), default=0)),
    )
