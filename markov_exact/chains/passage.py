"""Hitting probabilities and times, and the rewards earned on the way."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    RATIONALS,
    Arithmetic,
    Array,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.reading import read_number
from markov_exact.arithmetic.values import Number, Quotient, at_most_one, publish_array
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition, index_array
from markov_exact.chains.passage_graph import possible_and_sure, reaching, with_random_time
from markov_exact.chains.passage_system import System, marks_of
from markov_exact.chains.propagation import MOST_FLOAT_STEPS, stepping_scope
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.reversibility import invariant_masses, require_past
from markov_exact.chains.starts import Start
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import States
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg import powers

# One value for each block of a partition.
BlockValues: TypeAlias = tuple[Quotient, Partition]

_MISSES = -1  # the mark of a state from which the target may be missed


def hitting_probabilities(
    operator: TransitionOperator,
    target: StateSet,
    digits: int | None,
    avoid: StateSet | None = None,
) -> BlockValues:
    """Return the probability of reaching `target`, before `avoid` if that is given."""
    reduction = reduced(operator, Preserves.PASSAGE, [target, *([avoid] if avoid else [])])
    goal = marks_of([target], reduction) > 0
    through = marks_of([avoid], reduction) == 0 if avoid else ~goal
    possible, sure = possible_and_sure(reduction.small, goal, through)
    system = System.of(reduction, possible & ~sure, sure.astype(np.int64))

    def compute(arithmetic: Arithmetic) -> Quotient:
        won = system.marks == 1
        solution = system.solve(system.step_into(won, arithmetic), arithmetic)
        return system.spread(solution, arithmetic, won, 1)

    values = evaluate(compute, operator, digits, what="A hitting probability")
    return at_most_one(values), system.partition


def backward_committor(
    operator: TransitionOperator, source: StateSet, target: StateSet, digits: int | None
) -> BlockValues:
    """Return the probability that the stationary chain was in `source` later than in `target`."""
    require_past(operator)
    reduction = reduced(operator, Preserves.ENTRIES, [source, target])
    small = reduction.small
    came, left = (marks_of([part], reduction) > 0 for part in (source, target))
    between = np.flatnonzero(reaching(small, came, np.ones_like(came)) & ~came & ~left)

    # The mass that last came from the source balances like any other flow. This spares an exact
    # solve the reversed chain, whose entries are as long as the stationary law's.
    def compute(arithmetic: Arithmetic) -> Array:
        shares = arithmetic.array(came.astype(np.int64))
        if len(between):
            masses = arithmetic.array(invariant_masses(small, arithmetic))
            arriving = small.push(masses * shares, arithmetic)[between]
            held = small.solve(between, arriving, arithmetic, transposed=True).divided()
            shares[between] = held / masses[between]
        return shares

    values = evaluate(compute, operator, digits, what="A committor")
    return at_most_one(values), reduction.partition


def _until(reduction: Reduction, target: StateSet, marks: Array | int = 0) -> System:
    """Return the system of the states that are sure to reach `target`; the rest are `_MISSES`."""
    goal = marks_of([target], reduction) > 0
    _, sure = possible_and_sure(reduction.small, goal, ~goal)
    return System.of(reduction, sure & ~goal, np.where(sure, np.where(goal, 0, marks), _MISSES))


def hitting_times(
    operator: TransitionOperator, target: StateSet, digits: int | None
) -> BlockValues:
    """Return the expected number of steps to `target`."""
    reduction = reduced(operator, Preserves.PASSAGE, [target])
    if own := reduction.small.unstored_times(marks_of([target], reduction) > 0):
        return evaluate(own, operator, digits, what="A hitting time"), reduction.partition
    system = _until(reduction, target)

    def compute(arithmetic: Arithmetic) -> Quotient:
        times = system.solve(arithmetic.full(len(system.moving), 1), arithmetic)
        return system.spread(times, arithmetic, system.marks == _MISSES, math.inf)

    return evaluate(compute, operator, digits, what="A hitting time"), system.partition


def hitting_time_variances(
    operator: TransitionOperator, target: StateSet, digits: int | None
) -> BlockValues:
    """Return the variance of the number of steps to `target`."""
    system = _until(reduced(operator, Preserves.PASSAGE, [target]), target)
    moving = np.isin(np.arange(system.operator.size), system.moving)
    goal = ~moving & (system.marks != _MISSES)
    varies = with_random_time(system.operator, goal, moving)[system.moving]

    def formula(arithmetic: Arithmetic) -> Any:
        means, scale = system.solve(arithmetic.full(len(varies), 1), arithmetic)
        # Summing the mean time left over the steps gives E[T (T + 1) / 2].
        sums = system.solve(means, arithmetic).divided()[varies]
        sums, means = (Quotient(part, scale).divided() for part in (sums, means[varies]))
        means = arithmetic.array(means)
        return 2 * sums - means * (means + 1)

    def compute(arithmetic: Arithmetic) -> Quotient:
        variances = arithmetic.zeros(len(varies))
        if varies.any():
            variances[varies] = system.subtracting(formula, arithmetic)
        return system.spread(Quotient(variances), arithmetic, system.marks == _MISSES, math.inf)

    return evaluate(compute, operator, digits, what="A variance"), system.partition


def expected_rewards(
    operator: TransitionOperator, reward: Mapping[Any, Number], target: StateSet, digits: int | None
) -> BlockValues:
    """Return the expected sum of `reward` over the states left before `target` is reached."""
    levels = level_sets(reward, target.states)
    reduction = reduced(operator, Preserves.PASSAGE, [target, *levels.values()])
    system = _until(reduction, target, marks_of(levels.values(), reduction))

    def solution(arithmetic: Arithmetic) -> Quotient:
        earned = arithmetic.array([ZERO, *levels])[system.marks[system.moving]]
        return system.solve(earned, arithmetic)

    def compute(arithmetic: Arithmetic) -> Quotient:
        if isinstance(arithmetic, Floats) and np.any(arithmetic.array(list(levels)) < 0):
            signed = system.subtracting(lambda bounds: solution(bounds).divided(), arithmetic)
            totals = Quotient(signed)
        else:
            totals = solution(arithmetic)
        return system.spread(totals, arithmetic, system.marks == _MISSES, math.inf)

    inputs = Inputs.of(operator, *levels)
    return evaluate(compute, inputs, digits, what="An expected reward"), system.partition


def level_sets(reward: Mapping[Any, Number], states: States) -> dict[Expression, StateSet]:
    """Return the states that earn each amount other than an exact zero."""
    groups: dict[Expression, list[int]] = {}
    by_identity: dict[int, list[int]] = {}  # a file's rewards are a few objects, often repeated
    for state, amount in list(reward.items()):
        if id(amount) not in by_identity:
            by_identity[id(amount)] = groups.setdefault(read_number(amount), [])
        by_identity[id(amount)].append(states.index(state))
    groups.pop(ZERO, None)
    return {
        amount: StateSet(states, index_array(sorted(members), states.size))
        for amount, members in groups.items()
    }


def hitting_time_distribution(
    operator: TransitionOperator, target: StateSet, start: Start, steps: int, digits: int | None
) -> list[Number]:
    """Return the probability that `target` is first reached at step 0, 1, ..., `steps`."""
    reduction = reduced(operator, Preserves.PASSAGE, [target])
    small, goal = reduction.small, marks_of([target], reduction) > 0

    def compute(arithmetic: Arithmetic) -> Array:
        # Exact numbers gain about a word with each step.
        words = 1 + steps // 50 if arithmetic.is_exact else 1
        require_affordable(
            f"Following {magnitude(steps)} steps",
            memory=steps * words * (arithmetic.entry_bytes + 32),
            seconds=min(steps * words, 10**200)
            * (1e-5 + min(small.n_entries, 10**100) * arithmetic.entry_seconds / 4),
            way_out=f"take fewer steps, or {arithmetic.way_out}",
        )
        if isinstance(arithmetic, Floats) and steps > MOST_FLOAT_STEPS:
            raise FloatsExhausted("rounding adds up over so many steps")
        masses = powers.lifted(start.masses(reduction.partition, arithmetic))
        arrivals, zero = arithmetic.zeros(steps + 1), arithmetic.number(0)
        with stepping_scope(small, 1, arithmetic):
            for step in range(steps + 1 if goal.any() else 0):
                masses = _one_step(small, masses, arithmetic) if step else masses
                arrivals[step] = masses[goal].sum()
                masses[goal] = zero
        return powers.lowered(arrivals)

    law = evaluate(compute, Inputs.of(operator, start), digits, what="A passage probability")
    return list(publish_array(at_most_one(law)).tolist())


def _one_step(operator: TransitionOperator, masses: Array, arithmetic: Arithmetic) -> Array:
    if arithmetic == RATIONALS and operator.n_entries >= operator.size**2:
        # In integers there is one gcd for each state, not one for each entry.
        return powers.step_exactly(masses[None], operator.probabilities(RATIONALS), 1).ravel()
    return operator.push(masses, arithmetic)
