"""`Goal`: what is left to prove, and the goals that make a formula defined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from markov_exact.arithmetic.balls import enclose, shown_sign
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.input.parser import Relation
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import ExpressionError, UndecidedError
from markov_exact.proof.kernel.ranges import Box, bounds, precision_for

SIGNS_ALLOWED = {">": {1}, ">=": {0, 1}, "==": {0}, "!=": {-1, 1}}
ORDER = (">", ">=")
_MAX_REWRITTEN_BITS = 100  # to rewrite a logarithm or a root, sympy factors the number in it
_MAX_BITS = 2**16


class Fact(NamedTuple):
    """`formula` is defined, and ``formula <relation> 0``, the relation being in `SIGNS_ALLOWED`."""

    formula: Expression
    relation: str

    @classmethod
    def of(cls, comparison: Relation) -> Fact:
        """Bring a comparison to one side."""
        left, relation, right = comparison
        if relation in ("<", "<="):
            return cls(right - left, relation.replace("<", ">"))
        return cls(left - right, relation)

    def opposite(self) -> Fact:
        """Return what holds instead, at each point where the formula is defined."""
        return Fact(-self.formula, {">": ">=", ">=": ">", "==": "!=", "!=": "=="}[self.relation])


def between(value: Expression, ends: Sequence[Any]) -> list[Fact]:
    """Return the facts that keep a value in a range, given as the fields of a `Range`."""
    sides = zip((1, -1), ends[:2], ends[2:4], strict=True)
    return [
        Fact(direction * (value - end), ">=" if is_closed else ">")
        for direction, end, is_closed in sides
        if end is not None
    ]


class Goal(NamedTuple):
    """``formula <relation> 0`` everywhere in `box`, the relation being in `SIGNS_ALLOWED`."""

    formula: Expression
    relation: str
    box: Box


def holds_for_constant(formula: Expression, relation: str) -> bool:
    """Decide ``formula <relation> 0`` for a formula without variables."""
    values = (node.value for node in formula.walk())
    height = max((int(value.height_bits()) for value in values if value is not None), default=0)
    if formula.value is None and height > _MAX_REWRITTEN_BITS:
        for bits in (2 * _MAX_REWRITTEN_BITS, min(8 * height, _MAX_BITS)):
            with working_precision(bits):
                if shown := shown_sign(enclose(formula)):
                    return shown in SIGNS_ALLOWED[relation]
        raise UndecidedError("A constant with long numbers in it is zero or very near it.")
    return sign(formula) in SIGNS_ALLOWED[relation]


def goals_of(comparison: Relation, box: Box) -> list[Goal]:
    """Return the goals of a comparison: first that it is defined, and last that it holds."""
    return claim(*Fact.of(comparison), box)


def claim(formula: Expression, relation: str, box: Box) -> list[Goal]:
    """Return the goals that show a new formula to be defined, then the goal itself."""
    fixed = {name: rational(span.low) for name, span in box.items() if span.is_point}
    formula = formula.substitute(fixed) if fixed else formula
    box = {name: box[name] for name in sorted(formula.symbols)}
    return [*conditions(formula, box), Goal(formula, relation, box)]


def conditions(formula: Expression, box: Box) -> list[Goal]:
    """Return goals, inner ones first, that make `formula` a real number throughout `box`."""
    needed = []
    for node in reversed(list(formula.walk())):
        if node.op == "div":
            needed.append((node.args[1], "!="))
        elif node.op in ("log", "digamma"):
            needed.append((node.args[0], ">"))
        elif node.op in ("factorial", "binomial", "harmonic"):
            needed.append((node.args[0] + 1, ">"))
        elif node.op == "overlap" and node.args[0].value is None:
            raise ExpressionError("overlap takes a whole number of bits, as in {'d': '1..inf'}.")
        elif node.op == "pow":
            base, exponent = node.args
            if not exponent.is_whole:
                with working_precision(precision_for(box)):
                    needed.append((base, ">=" if bounds(exponent, box)[0] > 0 else ">"))
            elif exponent.value < 0:
                needed.append((base, "!="))
    return [
        Goal(part, relation, box)
        for part, relation in dict.fromkeys(needed)
        if part.value is None or sign(part) not in SIGNS_ALLOWED[relation]
    ]
