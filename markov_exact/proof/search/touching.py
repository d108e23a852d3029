"""Guess where a formula touches zero. Nothing here is trusted: the rules check each guess."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from markov_exact.arithmetic.expression import ZERO, Expression, apply, rational, symbol
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel.goals import Goal
from markov_exact.proof.kernel.polynomials import as_function
from markov_exact.proof.kernel.rewriting import (
    shortest,
    slope_of,
    substituted,
)
from markov_exact.proof.search.expansions import quick_factors
from markov_exact.proof.search.points import grid, middle, rough_sign

_MAX_DIAGONALS = 4


@lru_cache(maxsize=256)
def roots_in(formula: Expression, name: str) -> list[Expression]:
    """Return values of a variable, in the others, at which undoing functions finds a factor zero.

    >>> from markov_exact.arithmetic.input.parser import parse_expression
    >>> roots_in(parse_expression("y*(log(x) - 1)"), "x")
    [Expression('exp(1)')]
    """
    roots: list[Expression] = []
    with suppress(MarkovError):
        for factor, multiplicity in quick_factors(formula):
            function = as_function(factor)
            degrees = zip(function.atoms, function.top.degrees(), strict=False)
            unknowns = [(atom, degree) for atom, degree in degrees if name in atom.symbols]
            if multiplicity > 0 and len(unknowns) == 1 and unknowns[0][1] == 1:
                atom = unknowns[0][0]
                rest = factor.replace(atom, ZERO)
                value = -rest / as_function((factor - rest) / atom).to_expression()
                roots += _undone(atom, shortest(value), name)
    return [root for root in roots if name not in root.symbols]


def _undone(atom: Expression, value: Expression, name: str) -> Iterator[Expression]:
    if atom.op == "symbol":
        yield value
    elif atom.op in ("exp", "log") and (atom.op == "log" or value != ZERO):
        inverse = apply("log" if atom.op == "exp" else "exp", value)
        yield from roots_in(atom.args[0] - inverse, name)
    elif atom.op == "pow" and name not in atom.args[1].symbols:
        yield from roots_in(atom.args[0] - value ** (1 / atom.args[1]), name)


def touching_points(goal: Goal, name: str) -> Iterator[Expression]:
    """Yield values of one variable at which the formula seems zero, whatever the others are."""
    others = {other: span for other, span in goal.box.items() if other != name}
    diagonals = map(symbol, others) if len(others) <= _MAX_DIAGONALS else ()
    guesses = [*diagonals, rational(middle(goal.box[name]))]
    with suppress(MarkovError):
        guesses += roots_in(slope_of(goal.formula, name), name)
    for guess in dict.fromkeys(guesses):
        if guess.value is not None and guess.value not in goal.box[name].interior:
            continue
        with suppress(MarkovError):
            face = substituted(goal.formula, name, guess)
            if not any(rough_sign(face, point) for point in grid(others, (1,))):
                yield guess
