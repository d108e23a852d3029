"""Leading terms of the stationary law and of hitting times, from the hierarchy of cycles."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import RATIONALS, Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.series.leading_terms import Terms
from markov_exact.arithmetic.series.scales import Scale
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.orders.cycles import Hierarchy, field_of, groups
from markov_exact.chains.orders.rare_rates import RareRates
from markov_exact.chains.stationary.balance import only_recurrent_class
from markov_exact.chains.structure.reachability import possible_and_sure
from markov_exact.limits import checkpoint, watched
from markov_exact.linalg.matrices import SparseMatrix
from markov_exact.linalg.solve.systems import solve_leaky


class Solution(ABC):
    """A nonnegative number for each state of an operator, as a symbol falls to 0.

    `counts` holds the exponents in units of ``rates.unit``: inf for 0, and -inf for infinity.
    """

    rates: RareRates
    counts: Array

    def exponent(self, count: float) -> Any:
        """Return the exponent that a count stands for."""
        return Fraction(int(count)) * self.rates.unit if math.isfinite(count) else float(count)

    @abstractmethod
    def coefficients(self, states: Array) -> Array:
        """Return the exact coefficients of some states, whose exponents are finite."""

    @cached_property
    def all_coefficients(self) -> Array:
        """The coefficient of each state, and 0 where its exponent is infinite."""
        values, finite = RATIONALS.zeros(len(self.counts)), np.flatnonzero(np.isfinite(self.counts))
        values[finite] = self.coefficients(finite)
        return values


def cycles_of(operator: TransitionOperator, scale: Scale) -> tuple[RareRates, Hierarchy]:
    """Return the whole hierarchy, in which each recurrent class ends as one node."""

    def build() -> tuple[RareRates, Hierarchy]:
        rates = RareRates(operator, np.arange(operator.size), scale)
        return rates, Hierarchy(rates.exponents, rates.totals, np.zeros(operator.size, bool))

    return operator.cached(("cycles", scale), build)


class StationaryMasses(Solution):
    """The one stationary law: the weights in the last node, times the totals of their rows."""

    def __init__(self, operator: TransitionOperator, scale: Scale) -> None:
        closed = only_recurrent_class(operator)
        self.rates, self._cycles = cycles_of(operator, scale)
        masses = (self._cycles.weight + self.rates.totals)[closed]
        self.counts = np.full(operator.size, np.inf)
        self.counts[closed] = masses - masses.min()

    def coefficients(self, states: Array) -> Array:
        stable = np.flatnonzero(self.counts == 0)
        of_rates, totals = self.rates.coefficients()
        masses = self._cycles.weights(of_rates, np.append(states, stable)) * totals
        shares: Array = masses[states] / masses[stable].sum(keepdims=True)
        return shares


class HittingTimes(Solution):
    """The mean times to the mask `goal`, if a step takes `duration`.

    Merging a cycle keeps their leading terms. Send the chain back from the goal to one start: the
    time from there is a ratio of stationary masses, and the cycles outside the goal are the same
    for every start.

    Once none is left, the fastest exits alone lead from every node to the goal. So a node's time
    has the order of the longest stay that it can come to, discounted by the least likely steps on
    the best path there.
    """

    def __init__(
        self, operator: TransitionOperator, goal: Array, scale: Scale, duration: Expression
    ) -> None:
        _, sure = possible_and_sure(operator, goal, ~goal)
        self.counts = np.where(goal, np.inf, -np.inf)
        rates = self.rates = RareRates(operator, np.flatnonzero(sure), scale)
        self._stops, self._duration = goal[rates.states], Terms(scale).number(duration)
        if self._stops.all():
            return
        cycles = self._cycles = Hierarchy(rates.exponents, rates.totals, self._stops)
        # What each state adds to the mean stay in its node.
        self._stays = np.full(len(self._stops), np.inf)
        moving = ~self._stops
        self._stays[moving] = (cycles.weight + rates.totals - cycles.pace[cycles.node])[moving]
        self._times = self._least_exponents()
        self.counts[rates.states] = self._times[cycles.node]

    def exponent(self, count: float) -> Any:
        return super().exponent(count) + self._duration.exponent

    def _steps(self) -> tuple[Any, Array, Array, Array]:
        """Return the exits, the nodes at their ends, and the exponents of their chances."""
        exits = self._cycles.exits()
        sources, targets = self._cycles.ends(exits)
        return exits, sources, targets, self._cycles.rates(exits) - self._cycles.pace[sources]

    def _least_exponents(self) -> Array:
        """Return the exponent of each node's time, by the shortest paths of Bellman and Ford."""
        times = np.full(len(self._stays), np.inf)
        np.minimum.at(times, self._cycles.node, self._stays)
        _, sources, targets, costs = self._steps()
        is_new = times < np.inf
        while is_new.any():
            checkpoint()
            before, used = times.copy(), np.flatnonzero(is_new[targets])
            np.minimum.at(times, sources[used], costs[used] + times[targets[used]])
            is_new = times < before
        return times

    def coefficients(self, states: Array) -> Array:
        nodes = self._cycles.node[np.searchsorted(self.rates.states, states)]
        values: Array = self._of_nodes[nodes] * np.fromiter([self._duration.coefficient], object)
        return values

    @cached_property
    def _of_nodes(self) -> Array:
        """The coefficient of each node's time. Nodes of one order are solved together.

        A node's equation keeps the terms of its own order. A rare exit gives one only if it leads
        to a longer time, which is known by then. A fastest exit to a shorter one is a leak.
        """
        cycles, times, size = self._cycles, self._times, len(self._times)
        of_rates, totals = self.rates.coefficients()
        weights = cycles.weights(of_rates)
        found, known = RATIONALS.zeros(size), RATIONALS.zeros(size)
        staying = np.flatnonzero((self._stays == times[cycles.node]) & ~self._stops)
        np.add.at(known, cycles.node[staying], weights[staying] * totals[staying])

        exits, sources, targets, costs = self._steps()
        kept = np.flatnonzero((costs == 0) | (costs + times[targets] == times[sources]))
        flows = weights[exits.states[kept]] * of_rates(exits.places[kept])
        sources, targets, is_fastest = sources[kept], targets[kept], costs[kept] == 0
        for level in watched(groups(times[sources])):
            nodes, rows = np.unique(sources[level], return_inverse=True)
            ends, rates, is_rare = targets[level], flows[level], ~is_fastest[level]
            inner = times[ends] == times[nodes[0]]
            rhs, leak = known[nodes], RATIONALS.zeros(len(nodes))
            np.add.at(rhs, rows[is_rare], rates[is_rare] * found[ends[is_rare]])
            np.add.at(leak, rows[~is_rare & ~inner], rates[~is_rare & ~inner])
            field, columns = field_of(rates, rhs), np.searchsorted(nodes, ends[inner])
            shape = len(nodes), len(nodes)
            among = SparseMatrix.from_entries(
                rows[inner], columns, field.array(rates[inner]), shape
            )
            solution = solve_leaky(among, field.array(leak), field.array(rhs), field)
            found[nodes] = field.array(solution.divided())
        return found
