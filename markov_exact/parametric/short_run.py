"""The variance of a passage time, and chances after some steps, in Taylor arithmetic."""

from __future__ import annotations

import numpy as np

from markov_exact.limits import magnitude, require_affordable, watched, whole_number
from markov_exact.parametric import taylor_elimination
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.long_run import Question, passage
from markov_exact.parametric.reach import OutOfReach
from markov_exact.parametric.request import Request


def _in_steps(request: Request) -> Question:
    if request.subject.is_continuous:
        raise OutOfReach("the chain runs in continuous time")
    question = passage(request, is_worst=False)
    question.weights()  # raises unless the chain has its usual graph
    return question


def time_variance(request: Request) -> Enclosure:
    """Enclose the variance. Summing the mean times left over all steps gives E T (T + 1) / 2."""
    question = _in_steps(request)
    small, arithmetic = question.small, question.arithmetic
    if not len(states := np.flatnonzero(question.moving())):
        return question.constant(0)
    require_affordable(str(question), seconds=2 * taylor_elimination.seconds(small, arithmetic))
    times = taylor_elimination.step_sums(small, states, 1, arithmetic)
    sums = taylor_elimination.step_sums(small, states, times, arithmetic)
    mean, half = (question.from_start(states, x, arithmetic) for x in (times, sums))
    return half * 2 - mean * (mean + 1)


def mass_after_steps(request: Request, inside: bool, stops: bool = False) -> Enclosure:
    """Enclose the chance of being in the target after `steps`, or outside it.

    If the chain `stops` in the target, the chance of being outside is the tail of the passage.
    """
    question = _in_steps(request)
    small, arithmetic = question.small, question.arithmetic
    steps = whole_number("steps", request.subject.asked("steps"), 0)
    require_affordable(
        f"Enclosing {magnitude(steps)} steps on a box",
        seconds=min(steps, 10**30) * small.n_entries * arithmetic.operation_seconds,
    )
    chances = arithmetic.array((question.goal == inside).astype(np.int64))
    for _ in watched(range(steps)):
        chances = np.where(question.goal & stops, chances, small.pull(chances, arithmetic))
    return question.from_start(np.arange(small.size), chances, arithmetic)
