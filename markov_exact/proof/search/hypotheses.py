"""Steps that use a hypothesis: to cut a range, to change a variable, or as a term of a sum."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from markov_exact.arithmetic.expression import ONE, Expression, rational, symbol
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel.goals import SIGNS_ALLOWED, Fact
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.polynomials import as_function
from markov_exact.proof.kernel.rewriting import shortest, slope_of
from markov_exact.proof.kernel.sequents import Sequent, is_integer
from markov_exact.proof.kernel.written import written
from markov_exact.proof.search.touching import roots_in
from markov_exact.proof.search.witnesses import admissible_points, seen_signs

_MOST_CHANGES = 2


class _End(NamedTuple):
    at: Expression
    is_open: bool


def hypothesis_steps(goal: Sequent) -> Iterator[Step]:
    """Yield steps for the hypotheses that seem to leave out some of the box, or else none."""
    binding = {place: fact for place, fact in enumerate(goal.given) if _binds(goal, fact)}
    if binding and next(admissible_points(goal), None) is None:
        yield from (["absurd", place] for place in binding)
    for fact in binding.values():
        yield from _cuts(goal, fact)
    uses = [step for place, fact in binding.items() for step in _uses(goal, place, fact)]
    yield from (step for step, is_last in uses if is_last)
    shaping = [fact for fact in binding.values() if not _cuts_a_corner(goal, fact)]
    changes = [change for name in goal.box for change in _changes(goal, name, shaping)]
    yield from (step for _, step in sorted(changes, key=lambda pair: pair[0])[:_MOST_CHANGES])
    yield from (step for step, is_last in uses if not is_last)


def _binds(goal: Sequent, fact: Fact) -> bool:
    if fact.relation == "!=":
        return True
    whole_box = goal._replace(formula=fact.formula, given=())
    return not seen_signs(whole_box) <= SIGNS_ALLOWED[fact.relation]


def _cuts_a_corner(goal: Sequent, fact: Fact) -> bool:
    """Return whether a hypothesis leaves out just a few small integers, as j + k >= 1 does."""
    names = fact.formula.symbols
    if fact.relation == "==" or not all(x in goal.integers and goal.box[x].has_low for x in names):
        return False
    slopes = (shortest(slope_of(fact.formula, name)).value for name in names)
    with suppress(MarkovError):
        return all(slope is not None and slope > 0 for slope in slopes)
    return False


def _cuts(goal: Sequent, fact: Fact) -> Iterator[Step]:
    """Cut the range of a variable where a hypothesis on it alone starts to hold."""
    for name in fact.formula.symbols if len(fact.formula.symbols) == 1 else ():
        span = goal.box[name]
        for root in roots_in(fact.formula, name):
            if root.value is not None and root.value in span:
                is_rising = 1 in seen_signs(Sequent(slope_of(fact.formula, name), ">", goal.box))
                is_below = is_rising == (fact.relation == ">")
                is_end = root.value in span.closed_ends
                yield [
                    "divide",
                    name,
                    str(root.value),
                    root.value == span.low if is_end else is_below,
                ]


def _uses(goal: Sequent, place: int, fact: Fact) -> Iterator[tuple[Step, bool]]:
    """Yield multiples of a hypothesis to take away, and whether that seems to end the work."""
    weights = [ONE]
    with suppress(MarkovError):
        weights += [shortest(goal.formula / fact.formula)] * _divides(fact.formula, goal.formula)
        for atom in as_function(fact.formula).atoms:  # a multiple that cancels one part
            parts = (x.replace(atom, atom + 1) - x for x in (goal.formula, fact.formula))
            with suppress(MarkovError):
                ratio = as_function(next(parts) / next(parts))
                weights += [ratio.to_expression()] * (bool(ratio) and atom not in ratio.atoms)
    for weight in dict.fromkeys(weights):
        with suppress(MarkovError):
            rest = as_function(goal.formula - weight * fact.formula)
            is_strict = goal.relation == fact.relation == ">"
            yield ["use", place, written(weight), is_strict], rest.value is not None


def _divides(divisor: Expression, formula: Expression) -> bool:
    quotient = as_function(formula / divisor)
    return bool(quotient.bottom.total_degree() <= as_function(formula).bottom.total_degree())


def _changes(goal: Sequent, name: str, facts: list[Fact]) -> Iterator[tuple[int, Step]]:
    """Yield changes of one variable that build hypotheses in, each with a rank: 0 is best."""
    lows: list[_End | None] = []
    highs: list[_End | None] = []
    for fact in facts:
        for root in roots_in(fact.formula, name) if fact.relation != "!=" else ():
            if fact.relation == "==":
                yield 0, ["between", name, written(root), written(root), [False, False]]
            elif root.value is None:
                for side in _sides(goal, name, root):
                    (lows if side > 0 else highs).append(_End(root, fact.relation == ">"))
    span = goal.box[name]
    own_low = None if span.low is None else _End(rational(span.low), not span.has_low)
    own_high = None if span.high is None else _End(rational(span.high), not span.has_high)
    pairs = [*product(lows, highs or [own_high]), *product([] if lows else [own_low], highs)]
    for low, high in pairs:
        ends = [end for end in (low, high) if end is not None]
        keeps_integer = len(ends) == 1 and is_integer(ends[0].at, goal.integers)
        rank = 1 if name not in goal.integers or keeps_integer else 3
        texts = (None if end is None else written(end.at) for end in (low, high))
        is_open = [end is not None and end.is_open for end in (low, high)]
        yield rank + len(ends), ["between", name, *texts, is_open]


def _sides(goal: Sequent, name: str, root: Expression) -> set[int]:
    """Return the side of a root on which a variable seems to lie, if it keeps to one."""
    signs = seen_signs(goal._replace(formula=symbol(name) - root)) - {0}
    return signs if len(signs) == 1 else set()
