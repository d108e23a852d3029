"""Other forms of a formula that may be easier to settle. The kernel checks each that is used."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

from markov_exact.arithmetic.expression import (
    ONE,
    ZERO,
    Expression,
    apply,
    linear_terms,
    rational,
)
from markov_exact.errors import ExpressionError
from markov_exact.proof.kernel.goals import Goal
from markov_exact.proof.kernel.identities import Expansion
from markov_exact.proof.kernel.inference import is_evident
from markov_exact.proof.kernel.polynomials import as_function
from markov_exact.proof.kernel.reductions import calls_of
from markov_exact.proof.search.points import grid, signs_at

_SHORT_BINOMIAL = 12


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

    plain: Expression = formula.fold(lambda leaf: leaf, call)
    return plain


def as_one_logarithm(formula: Expression) -> Expression | None:
    """Return a sum of multiples of logarithms as the logarithm of a quotient."""
    function = as_function(formula)
    logarithms = [atom for atom in function.atoms if atom.op == "log"]
    rest, sides = formula, [ONE, ONE]
    for logarithm in logarithms:
        without = rest.replace(logarithm, ZERO)
        multiple = as_function((rest - without) / logarithm).to_expression()
        if calls_of(multiple, "log"):
            return None
        is_negative = linear_terms(multiple)[0][0] < 0
        sides[is_negative] *= (
            logarithm.args[0] ** as_function(-multiple if is_negative else multiple).to_expression()
        )
        rest = without
    return None if len(logarithms) < 2 or as_function(rest) else apply("log", sides[0] / sides[1])


def with_logarithms_bounded(goal: Goal) -> Iterator[Expression]:
    """Yield the formula with one logarithm replaced by its value at an end of the range."""
    for logarithm in calls_of(goal.formula, "log"):
        (inner,) = logarithm.args
        for name in inner.symbols if len(inner.symbols) == 1 else ():
            for end in (x for x in goal.box[name][:2] if x is not None):
                with suppress(ExpressionError):
                    yield goal.formula.replace(
                        logarithm, logarithm.substitute({name: rational(end)})
                    )


def with_short_binomials_expanded(formula: Expression) -> Expression:
    """Write each binomial coefficient with a small number below as a polynomial."""
    for node in calls_of(formula, "binomial"):
        top, count = node.args[0], node.args[1].value
        if count is not None and count.q == 1 and 0 <= count <= _SHORT_BINOMIAL:
            factors = ((top - k) / (k + 1) for k in range(int(count.p)))
            formula = formula.replace(node, math.prod(factors, start=ONE))
    return formula


def denominator_inside(formula: Expression, name: str) -> int:
    """Return a modulus of an integer on whose residues floors, ceilings and overlaps resolve."""
    inside = [node.args[0] for op in ("floor", "ceil") for node in calls_of(formula, op)]
    inside += [node.args[0] / 2 for node in calls_of(formula, "overlap")]
    # The sign of a power of a negative number alternates.
    powers = calls_of(formula, "pow")
    inside += [x.args[1] / 2 for x in powers if x.args[0].value is not None and x.args[0].value < 0]
    terms = (term for part in inside for term in linear_terms(part))
    return math.lcm(*(int(factor.q) for factor, term in terms if name in term.symbols))
