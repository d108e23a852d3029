"""`StateOrders` and `StationaryOrders`: results with a `LeadingOrder` for each state."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS, RATIONALS, Array
from markov_exact.arithmetic.exact import exact
from markov_exact.arithmetic.values import Number, Quotient, publish
from markov_exact.chains.input.starts import UNIFORM, read_start
from markov_exact.chains.orders.solutions import Solution
from markov_exact.chains.partitions import Partition
from markov_exact.chains.results import StateValues
from markov_exact.chains.state_sets import StateSet, read_target
from markov_exact.chains.states import States
from markov_exact.chains.stationary.asymptotics import LeadingOrder
from markov_exact.errors import InputError


class StateOrders(StateValues):
    """A read-only mapping from each state to a `LeadingOrder`, or to `math.inf`.

    `scale` is the small quantity, as text: a symbol, or ``exp(-1/T)``.
    """

    scale: str
    _solution: Solution
    _start: Any

    def __init__(
        self, states: States, solution: Solution, partition: Partition, start: Any = UNIFORM
    ) -> None:
        super().__init__(states, Quotient(np.empty(0, object)), partition)
        vars(self).update(_solution=solution, _start=start, scale=str(solution.rates.scale))
        orders = (
            self._leading(count, partial(_of_block, solution, block, self._share(block)))
            for block, count in enumerate(solution.counts.tolist())
        )
        vars(self)["entries"] = Quotient(np.fromiter(orders, object))

    def of_block(self, block: int) -> Any:
        """Return the order of each state in one block."""
        return self.entries.numerators[block]

    def mean(self) -> Any:
        """Return the order of the average over the states; for times, under the chain's start."""
        start = read_start(self._start, self.states)
        if not start.is_rational:
            raise InputError("The start has no rational chances; take the order of each state.")
        masses = start.masses(self.partition, RATIONALS)
        divisor = math.lcm(*(int(mass.denominator) for mass in masses))
        return self._total(np.fromiter((int(x * divisor) for x in masses), object), divisor)

    def largest(self) -> Any:
        """Return the order of the largest number of any state.

        Examples
        --------
        >>> import markov_exact as mx
        >>> chain = mx.MarkovChain([[0, 1], ["3*p**2", mx.REST]])
        >>> chain.hitting_time_orders([0]).largest()
        LeadingOrder(coefficient=1/3, exponent=Exact(-2, 1))
        """
        return self._extreme(self._solution.counts.min(), FUNCTIONS.largest)

    def smallest(self) -> Any:
        """Return the order of the smallest number of any state."""
        return self._extreme(self._solution.counts.max(), FUNCTIONS.smallest)

    def _leading(self, count: float, coefficient: partial[Number]) -> Any:
        if math.isinf(count):
            return math.inf if count < 0 else LeadingOrder(_published(0), math.inf)
        return LeadingOrder(coefficient, exact(self._solution.exponent(count)))

    def _total(self, multiples: Array, divisor: int = 1) -> Any:
        """Return the order of a sum with so many of each block's states, over `divisor`."""
        counts = np.where(multiples != 0, self._solution.counts, np.inf)
        blocks = np.flatnonzero(counts == counts.min())
        shares = [fmpq(int(multiples[x]), divisor * self._share(x)) for x in blocks.tolist()]
        return self._leading(counts.min(), partial(self._combined, np.sum, blocks, shares))

    def _extreme(self, count: float, pick: Callable[[Array], Any]) -> Any:
        blocks = np.flatnonzero(self._solution.counts == count)
        shares = [fmpq(1, self._share(x)) for x in blocks.tolist()]
        return self._leading(count, partial(self._combined, pick, blocks, shares))

    def _combined(self, how: Callable[[Array], Any], blocks: Array, shares: list[fmpq]) -> Number:
        terms = self._solution.coefficients(blocks) * np.fromiter(shares, object)
        return publish(how(FUNCTIONS.array(terms)))


def _published(coefficient: Any) -> Number:
    return publish(FUNCTIONS.number(coefficient))


def _of_block(solution: Solution, block: int, share: int) -> Number:
    return _published(solution.all_coefficients[block] / share)


class StationaryOrders(StateOrders):
    """The `LeadingOrder` of each stationary probability, and of the probability of any set."""

    def __init__(
        self,
        states: States,
        solution: Solution,
        partition: Partition,
        labels: Mapping[str, StateSet],
    ) -> None:
        super().__init__(states, solution, partition)
        self.labels = dict(labels)

    def _share(self, block: int) -> int:
        return int(self.partition.sizes[block])

    def probability(self, target: str | Collection[Any]) -> LeadingOrder:
        """Return the order of the probability of a label or of a collection of states.

        Examples
        --------
        >>> import markov_exact as mx
        >>> chain = mx.MarkovChain([[0, 1], ["3*p**2", mx.REST]])
        >>> chain.stationary_orders().probability([0])
        LeadingOrder(coefficient=3, exponent=Exact(2, 1))
        """
        order: LeadingOrder = self._total(self._members(target))
        return order

    def probability_outside(self, target: str | Collection[Any]) -> LeadingOrder:
        """Return the order of ``1 - probability(target)``.

        Examples
        --------
        >>> import markov_exact as mx
        >>> chain = mx.MarkovChain([[0, 1], ["3*p**2", mx.REST]])
        >>> chain.stationary_orders().probability_outside([1])
        LeadingOrder(coefficient=3, exponent=Exact(2, 1))
        """
        order: LeadingOrder = self._total(self.partition.sizes - self._members(target))
        return order

    def _members(self, target: str | Collection[Any]) -> Array:
        return members_of(read_target(target, self.states, self.labels), self.partition)


def members_of(target: StateSet, partition: Partition) -> Array:
    """Return how many states of each block lie in `target`."""
    if (blocks := target.whole_blocks(partition)) is None:
        return target.counts(partition).astype(object)
    return np.where(np.isin(np.arange(partition.n_blocks), blocks), partition.sizes, 0)
