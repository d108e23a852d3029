"""The rules that reduce a `Sequent` to others, and at last to goals on a box of real numbers.

A rule returns premises that together imply its sequent, with the formula being defined there.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.expression import (
    ZERO,
    Expression,
    apply,
    linear_terms,
    options_of,
    symbol,
)
from markov_exact.arithmetic.input.parser import (
    MAX_DEPTH,
    declaring,
    parse_comparisons,
    parse_expression,
)
from markov_exact.proof.kernel import inference
from markov_exact.proof.kernel.goals import ORDER, Fact, Goal, between, claim
from markov_exact.proof.kernel.inference import Step, require
from markov_exact.proof.kernel.lemmas import LEMMAS
from markov_exact.proof.kernel.ranges import Range
from markov_exact.proof.kernel.rewriting import choices_in
from markov_exact.proof.kernel.sequents import Sequent, is_integer
from markov_exact.proof.kernel.written import read_formula

_MAX_MODULUS = 60


def premises(goal: Goal | Sequent, step: Step) -> list[Goal] | list[Sequent]:
    """Return what remains after a step, which may use a rule for real boxes on a `Goal` alone."""
    name, *arguments = step
    if isinstance(goal, Goal) and name not in RULES:
        return inference.premises(goal, step)
    found: list[Sequent] = RULES[name](Sequent.of(goal), *arguments)
    return found


def calls_of(formula: Expression, op: str) -> list[Expression]:
    """Return the distinct parts of a formula that apply one function, outer ones first."""
    return list(dict.fromkeys(node for node in formula.walk() if node.op == op))


def _relax(goal: Sequent) -> list[Goal]:
    """It holds on the whole box: between the integers too, and without the hypotheses."""
    return claim(goal.formula, goal.relation, goal.box)


def _divide(goal: Sequent, name: str, at: str, is_below: bool) -> list[Sequent]:
    """A range is the union of two. The cut itself goes to the one below, or to the one above."""
    span, cut = goal.box[name], fmpq(at)
    require(cut in span)
    below = span._replace(high=cut, has_high=bool(is_below))
    above = span._replace(low=cut, has_low=not is_below)
    halves = (goal._replace(box={**goal.box, name: half}) for half in (below, above))
    return [part for half in halves for part in half.tidied()]


def _residues(goal: Sequent, name: str, modulus: int) -> list[Sequent]:
    """An integer is a multiple of the modulus plus one of the remainders."""
    require(name in goal.integers and modulus in range(2, _MAX_MODULUS))
    span, parts = goal.box[name], []
    for rest in range(modulus):
        low, high = (None if end is None else (end - rest) / modulus for end in span[:2])
        box = {**goal.box, name: span._replace(low=low, high=high)}
        parts += goal._replace(box=box).tidied({name: modulus * symbol(name) + rest})
    return parts


def _induction(goal: Sequent, name: str) -> list[Sequent]:
    """It holds at the least value of an integer, and the formula never falls from one to the next.

    For an equation the formula never changes. Hypotheses on that integer are dropped.
    """
    span = goal.box[name]
    require(name in goal.integers and span.has_low and goal.relation != "!=")
    goal = goal._replace(given=tuple(x for x in goal.given if name not in x.formula.symbols))
    first = goal._replace(box={**goal.box, name: Range(span.low, span.low, True, True)})
    others = goal._replace(box={**goal.box, name: span._replace(has_high=False)})
    rise = goal.formula.substitute({name: symbol(name) + 1}) - goal.formula
    return [*first.tidied(), *others.asking(rise, "==" if goal.relation == "==" else ">=")]


def _between(goal: Sequent, name: str, low: Any, high: Any, is_open: list[bool]) -> list[Sequent]:
    """A variable lies between ends that depend on the others, and is measured from them instead.

    It becomes its distance from a single end, or its share of the way between two. Its former
    range is kept as hypotheses.
    """
    x, span = symbol(name), goal.box[name]
    ends = [None if end is None else read_formula(end) for end in (low, high)]
    has_low, has_high = (
        not x for x in is_open
    )  # read once, so that premises and range cannot differ
    stated = [end for end in ends if end is not None]
    require(stated and all(end.symbols <= goal.box.keys() - {name} for end in stated))
    parts = [part for fact in between(x, (*ends, has_low, has_high)) for part in goal.asking(*fact)]
    if len(stated) == 1:
        image = stated[0] - x if low is None else stated[0] + x
        new = Range(fmpq(0), None, has_low=has_high if low is None else has_low)
    else:  # where the ends meet, both are closed, and the share 0 will do
        image = stated[0] if ends[0] == ends[1] else stated[0] + (stated[1] - stated[0]) * x
        new = Range(fmpq(0), fmpq(1), has_low, has_high)
    stays_integer = len(stated) == 1 and is_integer(stated[0], goal.integers)
    integers = goal.integers if stays_integer else goal.integers - {name}
    given = (*goal.given, *between(x, span))
    moved = goal._replace(box={**goal.box, name: new}, integers=integers, given=given)
    return [*parts, *moved.tidied({name: image})]


def _use(goal: Sequent, place: int, weight: Any, is_strict: bool) -> list[Sequent]:
    """The formula is a multiple of a hypothesis, which is not negative, plus a rest.

    If that multiple is positive, the rest may be 0.
    """
    fact, factor = goal.given[place], read_formula(weight)
    rest = goal.formula - factor * fact.formula
    if fact.relation == "==":
        return goal.asking(rest, goal.relation)
    require(goal.relation in ORDER and fact.relation in ((">",) if is_strict else ORDER))
    if is_strict:
        return [*goal.asking(factor, ">"), *goal.asking(rest, ">=")]
    return [*goal.asking(factor, ">="), *goal.asking(rest, goal.relation)]


def _absurd(goal: Sequent, place: int) -> list[Sequent]:
    """There is no point to cover, since a hypothesis fails wherever the others hold."""
    others = tuple(fact for fact in goal.given if fact != goal.given[place])
    return goal._replace(given=others).asking(*goal.given[place].opposite())


def _choose(goal: Sequent, place: int) -> list[Sequent]:
    """An abs, min or max has one of its values, where that leads the others.

    The last premises show that all of those values are defined.
    """
    node = choices_in(goal.formula)[place]
    values, direction = options_of(node), -1 if node.op == "min" else 1
    parts = []
    for value in values:
        leads = (Fact(direction * (value - other), ">=") for other in values if other != value)
        case = goal._replace(given=(*goal.given, *leads))
        parts += case.asking(goal.formula.replace(node, value), goal.relation)
    return parts + [part for value in node.args for part in goal.asking(0 * value, ">=")]


def _lemma(goal: Sequent, title: str, place: int) -> list[Sequent]:
    """A function has the value that a lemma gives it, for some value of a new variable."""
    lemma = LEMMAS[title]
    name = next(name for k in count(1) if (name := f"t{k}") not in goal.box)
    node = calls_of(goal.formula, lemma.op)[place]
    images = dict(zip("ab", node.args, strict=False)) | {"t": symbol(name)}
    with declaring([]):
        value = parse_expression(lemma.value).substitute(images)
        facts = list(map(Fact.of, parse_comparisons(lemma.conditions)))
        wholes = [apply("floor", x := parse_expression(text)) - x for text in lemma.integers]
    parts = []
    for formula, relation in (*facts, *(Fact(whole, "==") for whole in wholes)):
        parts += goal.asking(formula.substitute(images), relation)
    wider = goal._replace(box={**goal.box, name: lemma.t})
    return [*parts, *wider.asking(goal.formula.replace(node, value), goal.relation)]


def _via(goal: Sequent, lower: Any) -> list[Sequent]:
    """The formula is at least another, which has the goal's relation."""
    require(goal.relation in ORDER)
    other = read_formula(lower)
    return [*goal.asking(goal.formula - other, ">="), *goal.asking(other, goal.relation)]


def _squeeze(goal: Sequent) -> list[Sequent]:
    """A number that is neither negative nor positive is zero."""
    require(goal.relation == "==")
    return [*goal.asking(goal.formula, ">="), *goal.asking(-goal.formula, ">=")]


def _ratio(goal: Sequent) -> list[Sequent]:
    """The terms that are added and those that are taken away compare as their logarithms do."""
    sides, terms = [ZERO, ZERO], linear_terms(goal.formula)
    require(len(terms) <= MAX_DEPTH)  # their sum is nested as deeply as it is long
    for factor, term in terms:
        sides[factor < 0] += abs(factor) * term
    return goal.asking(apply("log", sides[0]) - apply("log", sides[1]), goal.relation)


RULES: dict[str, Callable[..., Any]] = {
    "relax": _relax,
    "divide": _divide,
    "residues": _residues,
    "induction": _induction,
    "between": _between,
    "use": _use,
    "absurd": _absurd,
    "choose": _choose,
    "lemma": _lemma,
    "via": _via,
    "squeeze": _squeeze,
    "ratio": _ratio,
}
