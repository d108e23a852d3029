"""Other forms of a formula that may be easier to settle. The kernel checks each that is used."""

from __future__ import annotations

import math

from markov_exact.arithmetic.expression import (
    Expression,
    apply,
    linear_terms,
)
from markov_exact.proof.kernel.goals import Goal
from markov_exact.proof.kernel.identities import Expansion
from markov_exact.proof.kernel.inference import is_evident
from markov_exact.proof.kernel.reductions import calls_of
from markov_exact.proof.search.points import grid, signs_at


def normal_form(goal: Goal) -> Expression:
    """Expand every function by its addition law, so that what can cancel does."""
    expansion = Expansion(goal.box, is_evident)
    formula = expansion.settled(goal.formula).to_expression()
    for argument, unknown in reversed(expansion.unknowns.items()):
        factorial = apply("factorial", argument)
        formula = formula.replace(apply("log", apply("abs", unknown)), -apply("log", factorial))
        formula = formula.replace(unknown, 1 / factorial)

    def call(op: str, *args: Expression) -> Expression:
        if op == "abs":
            signs = signs_at(args[0], grid(goal.box, (1,))) - {0}
            if len(signs) == 1:
                return args[0] if signs == {1} else -args[0]
        return apply(op, *args)

    return formula.fold(lambda leaf: leaf, call)


def denominator_inside(formula: Expression, name: str) -> int:
    """Return a modulus of an integer on whose residues floors, ceilings and overlaps resolve."""
    inside = [node.args[0] for op in ("floor", "ceil") for node in calls_of(formula, op)]
    inside += [node.args[0] / 2 for node in calls_of(formula, "overlap")]
    # The sign of a power of a negative number alternates.
    powers = calls_of(formula, "pow")
    inside += [x.args[1] / 2 for x in powers if x.args[0].value is not None and x.args[0].value < 0]
    terms = (term for part in inside for term in linear_terms(part))
    return math.lcm(*(int(factor.q) for factor, term in terms if name in term.symbols))
