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

# The chance of an event, from one child's chances of being optimal and of not being so, the
# number of children, and which members of the elite are optimal.
Event = Callable[[Array, Array, int, Array], Array]


def some_optimal(optimal: Array, other: Array, count: int, elite: Array) -> Array:
    """Return 1 if the elite has an optimum, or else 1 - other**count as a geometric sum."""
    total: Array = other**0 * elite.any(axis=1).astype(int)
    for _ in range(count):
        total = optimal + other * total
    return total


def none_optimal(optimal: Array, other: Array, count: int, elite: Array) -> Array:
    """Return the chance that no member is optimal."""
    return np.asarray(other**count * (~elite.any(axis=1)).astype(int))


def not_all_optimal(optimal: Array, other: Array, count: int, elite: Array) -> Array:
    """Return the chance that some member is not optimal."""
    return some_optimal(other, optimal, count, ~elite)


def worst_chance(law: Generation, event: Event, from_optimum: bool, digits: int | None) -> Number:
    """Return the largest chance of `event` from parents with an optimum, or the least without."""
    law.multisets.require_enumerable()
    is_optimal = law.landscape.ranks == 0
    if is_optimal.all() and not from_optimum:
        raise InputError("Every genome of a constant landscape is optimal, so nothing enters.")
    parents = law.distinct_parents()
    parents = parents[is_optimal[parents].any(axis=1) == from_optimum]
    elites = np.sort(law.landscape.ranks[parents], axis=1)[:, : law.elites] == 0
    count = law.multisets.M - law.elites
    width = len(is_optimal) * law.multisets.L + law.multisets.M

    def compute(arithmetic: Arithmetic) -> Number:
        require_affordable(
            f"Examining {magnitude(len(parents))} populations",
            seconds=4 * len(parents) * law.rule.most_lists * width * arithmetic.entry_seconds,
        )
        chances = []
        for part, lists in law.rule.chunks(parents, len(is_optimal)):
            ring, laws, sums = law.child_laws(lists.counts, arithmetic)
            sides = ((laws * side.astype(int)).sum(axis=1) for side in (is_optimal, ~is_optimal))
            totals = arithmetic.array(ring.finished(sums))
            optimal, other = (ring.finished(side) / totals for side in sides)
            weights = arithmetic.array(lists.weights)
            elite = elites[part][lists.owners]
            terms = event(optimal[lists.choices], other[lists.choices], count, elite) * weights
            chances.append(np.divide(*(np.add.reduceat(x, lists.starts) for x in (terms, weights))))
        extreme = arithmetic.largest if from_optimum else arithmetic.smallest
        return extreme(np.concatenate(chances))

    return evaluate_number(compute, law, digits, what="The probability")
