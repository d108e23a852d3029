"""Check that formulas in symbols can be taken as positive.

A symbolic answer holds wherever all the chances that are not always zero are positive. So there
must be such a point, and no chance may be zero on a whole range, where the graph is another one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from flint import fmpq

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import (
    BRANCHES,
    Expression,
    options_of,
    rational,
)
from markov_exact.arithmetic.input.positive_point import never_positive
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.arithmetic.near_ties import ROUGH_BITS
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import is_zero, trial_points
from markov_exact.errors import (
    ExpressionError,
    InputError,
    NotStochasticError,
    UndecidedError,
    excerpt,
)

_MOST_CORNERS = 10  # each doubles the branches of a formula
_TRIAL_VALUES = [
    way * fmpq(k, 13) ** power for way in (1, -1) for k in range(1, 13) for power in (1, -1)
]


def require_positive(formulas: Mapping[Expression, Callable[[], str]]) -> None:
    """Raise unless formulas, each with a function that names its place, pass both checks."""
    for formula, place in formulas.items():
        assume(formula, ">=")
        if may_vanish_on_a_range(formula):
            raise InputError(
                f"{place()}, {excerpt(str(formula))}, may be zero on a whole range of its symbols, "
                "where the answer would be another one. Take each range by itself, with the "
                "formula that holds there (for min(1, exp(-d/T)), exp(-max(d, 0)/T)), or give the "
                "symbols numbers."
            )
    if (left_out := never_positive(list(formulas))) is not None:
        is_alone = never_positive([left_out]) is not None
        raise NotStochasticError(
            f"{formulas[left_out]()}, {excerpt(str(left_out))}, was positive at no values of the "
            f"symbols that were tried{'' if is_alone else ' while the others were'}. Correct its "
            "sign, write 0 if it is zero, or give the symbols numbers."
        )


def may_vanish_on_a_range(formula: Expression) -> bool:
    """Return False if a formula that is not always zero is zero on no open set.

    Between its corners it is analytic, so it is zero on an open set only if a whole branch is.
    """
    parts = {node for node in formula.walk() if _is_corner(node) or _is_root(node)}
    if not parts:
        return False
    if sum(map(_is_corner, parts)) > _MOST_CORNERS or any(map(_has_unlisted_branches, parts)):
        return True
    try:
        return any(is_zero(x) or _vanishes_at_a_point(x) for x in _branches(formula))
    except UndecidedError:
        return True


def _is_corner(node: Expression) -> bool:
    return node.op in BRANCHES and bool(node.symbols)


def _is_root(node: Expression) -> bool:
    return node.op == "pow" and not node.args[1].is_whole and bool(node.args[0].symbols)


def _has_unlisted_branches(node: Expression) -> bool:
    """Return whether it is a floor or a ceiling, or the root of a square, which hides an abs."""
    if node.op != "pow":
        return node.op in ("ceil", "floor")
    base = RationalFunction.from_expression(node.args[0])
    parts = (part for part in (base.top, base.bottom) if not part.is_zero())
    return any(power > 1 for part in parts for _, power in part.factor_squarefree()[1])


def _branches(formula: Expression) -> Iterator[Expression]:
    """Yield the formula with each abs, max and min settled in every way that has a value."""
    corner = next(filter(_is_corner, formula.walk()), None)
    if corner is None:
        yield formula
        return
    for side in options_of(corner):
        with suppress(ExpressionError):
            yield from _branches(formula.replace(corner, side))


def _vanishes_at_a_point(formula: Expression) -> bool:
    """Try each part of a domain that roots cut up, at points that are no formula's zeros."""
    if not any(map(_is_root, formula.walk())):
        return False
    for values in trial_points([formula], _TRIAL_VALUES):
        point = {name: rational(x) for name, x in values.items()}
        with working_precision(ROUGH_BITS):
            ball = enclose(formula, {name: enclose(x) for name, x in point.items()})
        if ball.is_finite() and ball.contains(0) and is_zero(formula.substitute(point)):
            return True
    return False
