"""Decide a statement with integer variables, hypotheses or ranges that depend on variables."""

from __future__ import annotations

from markov_exact.arithmetic.expression import ZERO
from markov_exact.errors import ExpressionError
from markov_exact.proof.kernel.domains import sequent_of
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.sequents import Sequent
from markov_exact.proof.search.outcomes import (
    POLE,
    UNDEFINED,
    certified,
    concluded,
    left_open,
    public,
)
from markov_exact.proof.search.points import Point, fails_at
from markov_exact.proof.search.reading import Conjecture
from markov_exact.proof.search.reduction import SequentSearch
from markov_exact.proof.search.strategy import SearchResult
from markov_exact.proof.search.witnesses import admissible_points, covers, undefined_at
from markov_exact.proof.verdict import Status, Verdict, point_text


def decide_sequents(conjecture: Conjecture, budget: int) -> Verdict:
    """Return the verdict. One that rests on no point at all is undecided."""
    comparisons, hypotheses, spans, _ = conjecture
    goals = [sequent_of(comparison, spans, hypotheses) for comparison in comparisons]

    def certify(steps: list[Step]) -> Verdict:
        if next(admissible_points(goals[0]._replace(formula=ZERO), is_thorough=True), None) is None:
            reason = (
                "no point was found that meets the hypotheses, so the statement may say nothing"
            )
            return Verdict(Status.UNDECIDED, reason=reason)
        return certified(comparisons, spans, steps, hypotheses)

    attempts = ((x, *_attempt(goal, budget)) for x, goal in zip(comparisons, goals, strict=True))
    return concluded(attempts, certify)


def _attempt(goal: Sequent, budget: int) -> tuple[SearchResult, str]:
    """Return the outcome for one comparison, and what stands in the way of a proof."""
    fault = undefined_at(goal)
    search = SequentSearch(budget if fault is None else 0)
    try:
        outcome = next(map(search.settle, goal.tidied()), SearchResult(steps=[]))
    except ExpressionError as error:
        outcome, doubt = SearchResult(), f"{POLE} or is undefined on the domain: {error}"
    else:
        doubt = left_open(outcome, search.budget)
    if outcome.point is not None and (point := _confirmed(goal, outcome.point)) is not None:
        return SearchResult(point=point), ""
    if fault is not None:
        return SearchResult(), f"{UNDEFINED} at {point_text(public(fault))}"
    return SearchResult(outcome.steps), doubt


def _confirmed(goal: Sequent, found: Point) -> Point | None:
    """Give values to the variables that the search dropped, and evaluate the statement itself."""
    for filling in admissible_points(goal._replace(given=())):
        point = {**filling, **found}
        if covers(goal, point):
            return point if fails_at(goal, point) else None
    return None
