"""Stationary masses, mean times and chances of arriving, on a cell."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, FUNCTIONS, Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Reduction
from markov_exact.chains.structure import graph
from markov_exact.chains.structure.reachability import possible_and_sure, reached_before
from markov_exact.limits import magnitude
from markov_exact.methods import FREE, Basis, Cost, Method, MethodTable
from markov_exact.parametric import taylor_elimination
from markov_exact.parametric.chain import ParametricChain
from markov_exact.parametric.convexity import ConvexSums
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.forest_sums import ForestSums
from markov_exact.parametric.formulas import enclose_formula
from markov_exact.parametric.on_cell import PRECISE_ORDER, OnCell
from markov_exact.parametric.posynomials import Posynomials
from markov_exact.parametric.reach import STEP_SECONDS, NotEnclosed, OutOfReach
from markov_exact.parametric.reductions import for_mass, for_passage
from markov_exact.parametric.request import Request

_SUMS_KEPT = 16
_SMALL_LOG = -7.0


class Question(NamedTuple):
    """A `request` about the mask `goal` of the chain `small`.

    For a passage, `start` holds the exact mass of each state, or is None for the worst start.
    """

    request: Request
    small: TransitionOperator
    goal: Array
    start: Array | None = None

    def __str__(self) -> str:
        return f"Enclosing a quantity of {magnitude(self.small.size)} states on a box"

    def constant(self, value: Expression | int) -> Enclosure:
        """Return a formula on the cell, which needs no chain."""
        cell, order = self.request.cell, self.request.order
        if isinstance(value, int):
            return Enclosure.constant(cell, value, order)
        return enclose_formula(value, cell, order)

    @property
    def arithmetic(self) -> OnCell:
        """Taylor arithmetic on the cell."""
        return OnCell(self.request.cell, self.request.order)

    def weights(self) -> Posynomials:
        """Return the weights on the cell, which shows that the chain has its usual graph there."""
        return ParametricChain.of(self.small).posynomials(self.request.cell)

    def moving(self) -> Array:
        """Return whether the chain may be in each state before the goal, which must be sure."""
        moving: Array = reached_before(self.small, self.first, self.goal) & ~self.goal
        if not possible_and_sure(self.small, self.goal, ~self.goal)[1][moving].all():
            raise OutOfReach("a quantity is infinite")
        return moving

    def from_start(self, states: Array, values: Array, arithmetic: OnCell) -> Enclosure:
        """Return the mean of some states' values under the start, or their greatest."""
        if self.start is None:
            first, *others = map(arithmetic.enclosure, values)
            return first.apply("max", *others)
        return arithmetic.enclosure(arithmetic.array(self.start[states]) @ values)

    @property
    def first(self) -> Array:
        """Whether each state may be the start."""
        return np.ones_like(self.goal) if self.start is None else self.start.astype(bool)


def stationary_mass(name: str, request: Request) -> Enclosure:
    """Enclose one of the `MASSES`."""
    subject = request.subject
    found, goal = subject.chain.operator.cached((name, subject), lambda: for_mass(name, subject))
    return STATIONARY_ON_CELL.solve(Question(request, found.small, goal))


def mean_time(request: Request, is_worst: bool = False) -> Enclosure:
    """Enclose the mean time to the target, from the chain's start or from the worst one."""
    question = passage(request, is_worst)
    steps, subject = PASSAGE_ON_CELL.solve(question), request.subject
    return (
        steps / question.constant(subject.chain.operator.rate) if subject.is_continuous else steps
    )


def arrival(request: Request, is_worst: bool = False) -> Enclosure:
    """Enclose the chance of reaching the target, from the chain's start or from the worst one."""
    question = passage(request, is_worst)
    weights = question.weights()
    possible, sure = possible_and_sure(question.small, question.goal, ~question.goal)
    moving, start = possible & ~sure, question.start
    if start is None and not possible.all():
        return question.constant(0)
    won, lost = (
        question.constant(int(mask.all()) if start is None else _total(start[mask]))
        for mask in (sure, ~possible)
    )
    if start is None or not (question.first & moving).any():
        return won  # from every start, a target that can always be reached surely is
    if _elimination_cost(question) is not None:
        arithmetic, states = question.arithmetic, np.flatnonzero(moving)
        with suppress(NotEnclosed):
            chances = taylor_elimination.exit_chances(question.small, states, sure, arithmetic)
            return won + question.from_start(states, chances, arithmetic)
    sums = _sums(
        question, weights, "arrival sums", lambda: _from_start(question, moving, sure, ~possible)
    )
    whole, winning, losing = sums.bands(request.cell)
    # The smaller chance is the one to enclose, since its error is relative.
    if sums.seems_negative(winning - losing, request.cell):
        return won + sums.exponential(winning - whole, request.cell, request.order)
    return 1 - lost - sums.exponential(losing - whole, request.cell, request.order)


def _total(masses: Array) -> Expression:
    return FUNCTIONS.number(masses.sum()).to_expression()


def passage(request: Request, is_worst: bool) -> Question:
    """Return the question about the target, from the chain's start or from the worst one."""

    def build() -> tuple[Reduction, Array, Array | None]:
        if not is_worst and read_start(chain.start, chain.states).kind is Kind.SYMBOLIC:
            raise OutOfReach("the start depends on a variable")
        return for_passage(request.subject, is_worst)

    chain = request.subject.chain
    found, goal, start = chain.operator.cached(("passage", is_worst, request.subject), build)
    return Question(request, found.small, goal, start)


def _sums(
    question: Question, weights: Posynomials, kind: str, layout: Callable[[], tuple[Array, ...]]
) -> ConvexSums:
    """Return a question's forest sums, with the values that other cells have needed."""
    key = (kind, question.goal.tobytes(), question.request.subject, question.start is None)

    def for_weights() -> Callable[[Posynomials], ConvexSums]:
        parts = layout()
        return lru_cache(_SUMS_KEPT)(lambda own: ConvexSums(ForestSums(own, *parts)))

    return question.small.cached(key, for_weights)(weights)


def _from_start(question: Question, moving: Array, *into: Array) -> tuple[Array, ...]:
    states = np.flatnonzero(moving)
    if question.start is None:
        starts = np.eye(len(states))
    else:
        starts = FLOATS.array([x.to_expression() for x in question.start[states]])[None]
    return states, starts, np.ones((len(into), len(moving)), dtype=bool), np.array(into)


def _mass_by_forests(question: Question) -> Enclosure:
    """The masses are in the ratio of the mean times spent in and out of the goal in one cycle."""
    weights, request, goal = question.weights(), question.request, question.goal
    closed, *others = graph.classes(question.small).recurrent()
    if others:
        raise OutOfReach("the chain has several stationary laws")
    if goal[closed].all() or not goal[closed].any():
        return question.constant(int(goal[closed].all()))

    def layout() -> tuple[Array, ...]:
        # Any anchor gives the same sums. One that is slow to leave keeps the pivots in range.
        matrix = weights.at(np.full(len(weights.charts), _SMALL_LOG))[0]
        anchor = closed[(matrix.diagonal() / matrix.sum(axis=1))[closed].argmax()]
        owners = np.array([goal, ~goal])
        return closed[closed != anchor], anchor.item(), owners, np.ones_like(owners)

    sums = _sums(question, weights, "mass sums", layout)
    _, inside, outside = sums.bands(request.cell)
    if sums.seems_negative(inside - outside, request.cell):
        odds = sums.exponential(inside - outside, request.cell, request.order)
        return odds / (1 + odds) if odds.model.is_finite() else 1 - 1 / (1 + odds)
    return 1 / (1 + sums.exponential(outside - inside, request.cell, request.order))


def _time_by_forests(question: Question) -> Enclosure:
    """A step costs its row's total weight, since the weights are not divided by it."""
    weights, request, goal = question.weights(), question.request, question.goal
    if goal[question.first].all():
        return question.constant(0)

    def layout() -> tuple[Array, ...]:
        return _from_start(question, question.moving(), np.ones_like(goal))

    sums = _sums(question, weights, "time sums", layout)
    whole, time = sums.bands(request.cell)
    return sums.exponential(time - whole, request.cell, request.order)


def _forest_cost(question: Question) -> Cost:
    size = question.small.size
    return Cost(2e-3 + 2e-10 * size**3, 40 * size**2)


def _mass_by_elimination(question: Question) -> Enclosure | None:
    question.weights()
    (closed, *others), goal = graph.classes(question.small).recurrent(), question.goal
    arithmetic = question.arithmetic
    with suppress(NotEnclosed):
        if not others and goal[closed].any() and not goal[closed].all():
            return arithmetic.enclosure(
                taylor_elimination.mass(question.small, closed, goal, arithmetic)
            )
    return None


def _time_by_elimination(question: Question) -> Enclosure | None:
    question.weights()
    arithmetic = question.arithmetic
    with suppress(NotEnclosed):
        if len(states := np.flatnonzero(question.moving())):
            times = taylor_elimination.step_sums(question.small, states, 1, arithmetic)
            return question.from_start(states, times, arithmetic)
    return None


def _elimination_cost(question: Question) -> Cost | None:
    """It is for more digits than floats have, and so it comes first where it applies."""
    if question.request.order < PRECISE_ORDER:
        return None
    is_quick = taylor_elimination.seconds(question.small, question.arithmetic) < STEP_SECONDS
    return FREE if is_quick else None


STATIONARY_ON_CELL: MethodTable[Question, Enclosure] = MethodTable(
    "stationary_on_cell",
    str,
    Method("Taylor elimination", Basis.ENCLOSED, _elimination_cost, _mass_by_elimination),
    Method("convex forest sums", Basis.ENCLOSED, _forest_cost, _mass_by_forests),
)
PASSAGE_ON_CELL: MethodTable[Question, Enclosure] = MethodTable(
    "passage_on_cell",
    str,
    Method("Taylor elimination", Basis.ENCLOSED, _elimination_cost, _time_by_elimination),
    Method("convex forest sums", Basis.ENCLOSED, _forest_cost, _time_by_forests),
)
