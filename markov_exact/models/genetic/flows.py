"""The probabilities of gaining and of losing the optimum in one generation."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.evaluation import evaluate_number
from markov_exact.arithmetic.values import Number
from markov_exact.errors import InputError
from markov_exact.limits import magnitude, require_affordable
from markov_exact.models.genetic.law import Generation

# From one child's chances of being optimal and of not being so, and M, the chance of an event.
Event = Callable[[Array, Array, int], Array]


def some_optimal(optimal: Array, other: Array, M: int) -> Array:
    """Return 1 - other**M as a geometric sum, which has no subtraction."""
    total = optimal
    for _ in range(M - 1):
        total = optimal + other * total
    return total


def none_optimal(optimal: Array, other: Array, M: int) -> Array:
    """Return the chance that no child is optimal."""
    return other**M


def not_all_optimal(optimal: Array, other: Array, M: int) -> Array:
    """Return the chance that some child is not optimal."""
    return some_optimal(other, optimal, M)


def worst_chance(law: Generation, event: Event, from_optimum: bool, digits: int | None) -> Number:
    """Return the largest chance of `event` from parents with an optimum, or the least without."""
    is_optimal = law.landscape.ranks == 0
    if is_optimal.all() and not from_optimum:
        raise InputError("Every genome of a constant landscape is optimal, so nothing enters.")
    parents = law.distinct_parents()
    parents = parents[is_optimal[parents].any(axis=1) == from_optimum]
    width = len(is_optimal) * law.multisets.L + law.multisets.M

    def compute(arithmetic: Arithmetic) -> Number:
        require_affordable(
            f"Examining {magnitude(len(parents))} populations",
            seconds=4 * len(parents) * law.rule.most_lists * width * arithmetic.entry_seconds,
        )
        chances = []
        for _, lists in law.rule.chunks(parents, len(is_optimal)):
            ring, laws, sums = law.child_laws(lists.counts, arithmetic)
            sides = ((laws * side.astype(int)).sum(axis=1) for side in (is_optimal, ~is_optimal))
            totals = arithmetic.array(ring.finished(sums))
            optimal, other = (ring.finished(side) / totals for side in sides)
            weights = arithmetic.array(lists.weights)
            terms = event(optimal, other, law.multisets.M)[lists.choices] * weights
            chances.append(np.divide(*(np.add.reduceat(x, lists.starts) for x in (terms, weights))))
        extreme = arithmetic.largest if from_optimum else arithmetic.smallest
        return extreme(np.concatenate(chances))

    return evaluate_number(compute, law, digits, what="The probability")
