"""From a statement and its domain to a verdict."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from markov_exact.arithmetic.input.parser import Relation, declaring
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.values import publish
from markov_exact.errors import ExpressionError
from markov_exact.limits import checkpoint, whole_number
from markov_exact.proof.kernel.domains import Span, over_rational_ends
from markov_exact.proof.kernel.goals import Goal, goals_of
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.ranges import Box
from markov_exact.proof.kernel.reductions import RULES
from markov_exact.proof.search.outcomes import (
    POLE,
    UNDEFINED,
    brief,
    certified,
    concluded,
    is_rational_point,
    left_open,
    public,
)
from markov_exact.proof.search.points import Point, is_plainly_defined, middle
from markov_exact.proof.search.reading import Conjecture, read_conjecture
from markov_exact.proof.search.sequent_verdicts import decide_sequents
from markov_exact.proof.search.strategy import Search, SearchResult, refute
from markov_exact.proof.verdict import Status, Verdict, point_text

DEFAULT_BUDGET = 20_000
_BRIEF_BUDGET = 2000


def prove(
    statement: Any,
    domain: Mapping[Any, Any] | None = None,
    *,
    hypotheses: Any = None,
    budget: int = DEFAULT_BUDGET,
) -> Verdict:
    """Prove or refute a statement. `markov_exact.prove` adds the report's closed forms to this."""
    conjecture = read_conjecture(statement, domain, hypotheses)
    budget = whole_number("budget", budget, 1)
    with declaring(conjecture.spans):
        is_plain = all(span.is_plain for span in conjecture.spans.values())
        if is_plain and not conjecture.hypotheses:
            verdict = _decide_real(conjecture, budget)
        else:
            verdict = decide_sequents(conjecture, budget)
    checkpoint()  # a search that ran out of time is no verdict
    if verdict.counterexample is not None:
        conjecture.require_admissible(verdict.counterexample)
    comparisons = conjecture.comparisons
    text = statement if isinstance(statement, str) else " and ".join(map(str, comparisons))
    return replace(verdict, statement=text)


def replay(
    statement: Any, domain: Mapping[Any, Any], hypotheses: Any, steps: list[Step]
) -> Verdict:
    """Return the verdict of the checker on the steps of a proof that was found earlier."""
    comparisons, given, spans, _ = read_conjecture(statement, domain, hypotheses)
    with declaring(spans):
        starts_from_sequents = bool(steps) and steps[0][0] in RULES
        return certified(comparisons, spans, steps, given if starts_from_sequents else None)


def _decide_real(conjecture: Conjecture, budget: int) -> Verdict:
    """Try the plain search briefly, then the rules for sequents, and the plain search at length."""
    comparisons, spans = conjecture.comparisons, conjecture.spans
    verdict = _decide(comparisons, spans, min(budget, _BRIEF_BUDGET))
    if verdict.status is not Status.UNDECIDED or budget <= _BRIEF_BUDGET:
        return verdict
    # Only a sequent can show that 0**y is defined where y nears 0; no search removes a pole.
    nodes = (node for x in comparisons for node in (x.left - x.right).walk())
    has_powers = any(node.op == "pow" and node.args[1].symbols for node in nodes)
    if has_powers or not any(fault in verdict.reason for fault in (POLE, UNDEFINED)):
        verdict = decide_sequents(conjecture, budget // 2)
    return _decide(comparisons, spans, budget) if verdict.status is Status.UNDECIDED else verdict


def _decide(comparisons: Sequence[Relation], spans: Mapping[str, Span], budget: int) -> Verdict:
    """Try irrational ends rounded, which keeps a rational statement rational, and then exactly."""
    outer, inner = ({x: span.rounded(way) for x, span in spans.items()} for way in (True, False))
    irrational = [name for name, span in spans.items() if not span.is_rational]
    if not irrational:
        return _decide_on(comparisons, comparisons, outer, outer, budget)
    if all(not inner[x].is_bounded or inner[x].low < inner[x].high for x in irrational):
        for rounded, status in ((outer, Status.PROVED), (inner, Status.REFUTED)):
            verdict = _decide_on(comparisons, comparisons, rounded, rounded, budget)
            if verdict.status is status:
                return verdict
    moved, box = over_rational_ends(comparisons, spans)
    verdict = _decide_on(comparisons, moved, spans, box, budget)
    if verdict.status is Status.UNDECIDED:
        reason = f"with {', '.join(irrational)} rescaled to rational ends, {verdict.reason}"
        return replace(verdict, reason=reason)
    if verdict.counterexample is None:
        return verdict
    point = {name: _original(name, spans[name], x) for name, x in verdict.counterexample.items()}
    return replace(verdict, counterexample=point)


def _original(name: str, span: Span, value: Any) -> Any:
    """Return the point of an interval that stands for `value` of the rescaled variable."""
    if span.is_rational:
        return value
    return publish(span.rescaled(name)[0].substitute({name: read_number(value)}).exact())


def _decide_on(
    shown: Sequence[Relation],
    comparisons: Sequence[Relation],
    domain: Mapping[str, Any],
    box: Box,
    budget: int,
) -> Verdict:
    """Decide `comparisons` on `box`, which is the same as deciding `shown` on `domain`."""
    search = Search(budget)

    def attempts() -> Iterator[tuple[Relation, SearchResult, str]]:
        for original, comparison in zip(shown, comparisons, strict=True):
            outcome, doubt = _attempt(comparison, box, search)
            point = None if outcome.point is None else _completed(outcome.point, box)
            yield original, outcome._replace(point=point), doubt

    return concluded(attempts(), partial(certified, shown, domain))


def _attempt(comparison: Relation, box: Box, search: Search) -> tuple[SearchResult, str]:
    """Return the outcome for one comparison, and what stands in the way of a proof."""
    try:
        *needed, goal = goals_of(comparison, box)
    except ExpressionError as error:
        return SearchResult(), f"{POLE} or is undefined on the domain: {error}"
    steps: list[Step] = []
    for condition in needed:
        outcome = search.settle(condition)
        if outcome.steps is None:
            if outcome.point is not None and _has_value(goal, _completed(outcome.point, box)):
                # The condition was only sufficient, as a positive base is for a power.
                doubt = _undefined(condition, SearchResult())
                return SearchResult(point=(point := refute(goal))), doubt if point is None else ""
            return SearchResult(point=refute(goal)), _undefined(condition, outcome)
        steps += outcome.steps
    outcome = search.settle(goal)
    if outcome.steps is not None:
        return SearchResult(steps + outcome.steps), ""
    return outcome, "" if outcome.point is not None else left_open(outcome, search.budget)


def _completed(point: Point, box: Box) -> Point:
    """Give a value to the variables that play no part."""
    return {
        name: point[name] if name in point else span.low if span.is_point else middle(span)
        for name, span in box.items()
    }


def _has_value(goal: Goal, point: Point) -> bool:
    return is_rational_point(point) and is_plainly_defined(goal.formula, point)


def _undefined(condition: Goal, outcome: SearchResult) -> str:
    part, is_divisor = brief(condition.formula), condition.relation == "!="
    if outcome.point is None:
        fault = "may have a pole" if is_divisor else "may be undefined"
        return f"the statement {fault}: {part} {condition.relation} 0 could not be proved"
    place = f" at {point_text(public(outcome.point))}" if outcome.point else ""
    if is_divisor:
        return f"{POLE}{place}, where it divides by {part}"
    return f"{UNDEFINED}{place}, where it needs {part} {condition.relation} 0"
