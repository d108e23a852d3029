"""Decide a statement with integer variables, hypotheses or ranges that depend on variables."""

from __future__ import annotations

from markov_exact.arithmetic.expression import ZERO
from markov_exact.errors import ExpressionError
from markov_exact.proof.kernel.domains import sequent_of
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.sequents import Sequent
from markov_exact.proof.search.outcomes import certified, left_open, public, refutation
from markov_exact.proof.search.points import Point, fails_at
from markov_exact.proof.search.reading import Conjecture
from markov_exact.proof.search.reduction import SequentSearch
from markov_exact.proof.search.witnesses import admissible_points, covers, undefined_at
from markov_exact.proof.verdict import Status, Verdict, point_text


def decide_sequents(conjecture: Conjecture, budget: int) -> Verdict:
    """Return the verdict. One that rests on no point at all is undecided."""
    comparisons, hypotheses, spans, _ = conjecture
    steps: list[Step] = []
    doubts = []
    for comparison in comparisons:
        goal, search = sequent_of(comparison, spans, hypotheses), SequentSearch(budget)
        if (fault := undefined_at(goal)) is not None:
            doubts.append(f"the statement is undefined at {point_text(public(fault))}")
            search.budget = 0
        try:
            outcomes = list(map(search.settle, goal.tidied()))
        except ExpressionError as error:
            doubts.append(f"the statement has a pole or is undefined on the domain: {error}")
            continue
        for outcome in outcomes:
            if outcome.point is not None and (point := _confirmed(goal, outcome.point)) is not None:
                return refutation(comparison, point)
            if outcome.steps is None and fault is None:
                doubts.append(left_open(outcome, search.budget))
            steps += outcome.steps or []
    if doubts:
        return Verdict(Status.UNDECIDED, reason="; ".join(dict.fromkeys(doubts)))
    if next(admissible_points(goal._replace(formula=ZERO), is_thorough=True), None) is None:
        reason = "no point was found that meets the hypotheses, so the statement may say nothing"
        return Verdict(Status.UNDECIDED, reason=reason)
    return certified(comparisons, spans, steps, hypotheses)


def _confirmed(goal: Sequent, found: Point) -> Point | None:
    """Give values to the variables that the search dropped, and evaluate the statement itself."""
    for filling in admissible_points(goal._replace(given=())):
        point = {**filling, **found}
        if covers(goal, point):
            return point if fails_at(goal, point) else None
    return None
