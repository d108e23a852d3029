"""`Sequent`: what is left to prove where there are integer variables or hypotheses."""

from __future__ import annotations

from collections.abc import Mapping, Set
from contextlib import suppress
from typing import NamedTuple

from flint import fmpq

from markov_exact.arithmetic.expression import (
    LEAVES,
    OPERATORS,
    Expression,
    apply,
    linear_terms,
    rational,
)
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import ExpressionError, TooLargeError
from markov_exact.proof.kernel.goals import SIGNS_ALLOWED, Fact, Goal
from markov_exact.proof.kernel.polynomials import expanded
from markov_exact.proof.kernel.ranges import Box, Range

_MAX_EXPANDED_POWER = 8


class Sequent(NamedTuple):
    """A `Fact` at each point of `box` where `integers` are integers and the `given` facts hold.

    Unlike a `Goal`, it takes nothing to be defined, and says nothing between the integers.
    At a point, an integer power of any number but 0 is defined, and 0**0 is 1.
    """

    formula: Expression
    relation: str
    box: Box
    integers: frozenset[str] = frozenset()
    given: tuple[Fact, ...] = ()

    @classmethod
    def of(cls, goal: Goal | Sequent) -> Sequent:
        """Return a sequent that implies a goal: it says also that the formula is defined."""
        return goal if isinstance(goal, Sequent) else cls(*goal)

    def asking(self, formula: Expression, relation: str) -> list[Sequent]:
        """Return the sequent for another fact at the same points."""
        return self._replace(formula=formula, relation=relation).tidied()

    def tidied(self, images: Mapping[str, Expression] = {}) -> list[Sequent]:
        """Put `images` for variables. Return the simplest form, or none if it covers no point."""
        box = {
            name: integers_in(span) if name in self.integers else span
            for name, span in self.box.items()
        }
        if any(map(_is_empty, box.values())):
            return []
        fixed = {name: rational(span.low) for name, span in box.items() if span.is_point}

        def moved(formula: Expression) -> Expression:
            return _simplified(formula.substitute(images).substitute(fixed), self.integers)

        given = []
        for fact in self.given:
            with suppress(ExpressionError):  # to drop a hypothesis is always sound
                formula = moved(fact.formula)
                if formula.value is None:
                    given.append(_sharpened(Fact(formula, fact.relation), self.integers))
                elif sign(formula) not in SIGNS_ALLOWED[fact.relation]:
                    return []
        formula = moved(self.formula)
        names = formula.symbols.union(*(fact.formula.symbols for fact in given))
        box = {name: box[name] for name in sorted(names)}
        facts = tuple(dict.fromkeys(given))
        return [Sequent(formula, self.relation, box, self.integers & names, facts)]


def is_integer(formula: Expression, integers: Set[str]) -> bool:
    """Return True if a formula is an integer wherever it is defined; False shows nothing."""
    if formula.op in LEAVES:
        return formula.symbols <= integers and (formula.value is None or formula.is_whole)
    if formula.op == "pow":
        return _is_natural(formula.args[1]) and is_integer(formula.args[0], integers)
    is_closed = formula.op in ("add", "sub", "mul", "neg", "abs", "min", "max")
    return formula.op in ("floor", "ceil") or (
        is_closed and all(is_integer(part, integers) for part in formula.args)
    )


def _is_natural(formula: Expression) -> bool:
    return formula.is_whole and bool(formula.args[0] >= 0)


def integers_in(span: Range) -> Range:
    """Return the least range that holds the same integers."""
    low, high = span.low, span.high
    if low is not None:
        low = fmpq(low.ceil() if span.has_low else low.floor() + 1)
    if high is not None:
        high = fmpq(high.floor() if span.has_high else high.ceil() - 1)
    return Range(low, high, low is not None, high is not None)


def _is_empty(span: Range) -> bool:
    if span.is_point:
        return not (span.has_low and span.has_high)
    return span.is_bounded and bool(span.low > span.high)


def _sharpened(fact: Fact, integers: Set[str]) -> Fact:
    """Clear the denominators of a polynomial. A positive integer is at least 1."""
    formula = fact.formula
    if _is_polynomial(formula):
        with suppress(TooLargeError):
            function = expanded(formula)
            formula = (function * abs(function.bottom.leading_coefficient())).to_expression()
    if fact.relation == ">" and is_integer(formula, integers):
        return Fact(formula - 1, ">=")
    return Fact(formula, fact.relation)


def _is_polynomial(formula: Expression) -> bool:
    """Return whether it is one as written. It is then defined everywhere, so terms may cancel."""
    for node in formula.walk():
        if node.op == "pow":
            if not _is_natural(node.args[1]) or node.args[1].value > _MAX_EXPANDED_POWER:
                return False
        elif node.op not in (*LEAVES, *OPERATORS) or (node.op == "div" and not node.args[1].value):
            return False
    return True


def _simplified(formula: Expression, integers: Set[str]) -> Expression:
    """Collect linear arguments of functions, and take the integers out of floors and ceilings."""

    def call(op: str, *args: Expression) -> Expression:
        if op in OPERATORS:
            return apply(op, *args)
        if op not in ("floor", "ceil"):
            return apply(op, *(_collected(x) if _is_linear(x) else x for x in args))
        whole = rest = rational(0)
        for factor, term in linear_terms(_collected(args[0])):
            if factor.q == 1 and is_integer(term, integers):
                whole += factor * term
            else:
                rest += factor * term
        return whole + apply(op, rest)

    return formula.fold(lambda leaf: leaf, call)


def _is_linear(formula: Expression) -> bool:
    return _is_polynomial(formula) and expanded(formula).top.total_degree() <= 1


def _collected(formula: Expression) -> Expression:
    """Return a polynomial as a sum of monomials, and anything else as it is."""
    if not _is_polynomial(formula):
        return formula
    total = rational(0)
    for factor, term in linear_terms(expanded(formula).to_expression()):
        total += rational(factor) * term
    return total
