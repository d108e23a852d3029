"""Methods for a symbolic chain's behaviour as a symbol falls to 0."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.exact import exact
from markov_exact.arithmetic.expression import ONE, Expression
from markov_exact.arithmetic.series.leading_terms import Terms
from markov_exact.arithmetic.series.scales import Scale
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.facade.base import ChainBase, Target
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.orders.rare_rates import scale_of
from markov_exact.chains.orders.results import StateOrders, StationaryOrders, members_of
from markov_exact.chains.orders.solutions import HittingTimes, StationaryMasses, cycles_of
from markov_exact.chains.partitions import Partition
from markov_exact.chains.passage.passage_system import marks_of
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.results import Distribution
from markov_exact.chains.state_sets import StateSet


class OrderMethods(ChainBase):
    """Limits and leading orders, which need no formula for the result."""

    @property
    def _rate(self) -> Expression:
        """The number of steps in a unit of time."""
        return ONE

    def stationary_orders(
        self, symbol: Any = None, along: Mapping[Any, Any] | None = None
    ) -> StationaryOrders:
        """Return the `LeadingOrder` of each stationary probability, as `symbol` falls to 0.

        The exponents come from the hierarchy of cycles of Freidlin and Wentzell, in about one
        pass over the transitions. Coefficients are exact, and are found when first read.

        Parameters
        ----------
        symbol : optional
            A name or a sympy `Symbol`; by default the only one there is, or else mu. If a symbol
            T occurs only in the form ``exp(-c/T)``, orders are powers of ``exp(-1/T)``.
        along : optional
            What other symbols do meanwhile, such as ``{"w": "mu**2"}``. Those not listed stay
            fixed, at values where no entry's leading coefficient vanishes.

        Returns
        -------
        StationaryOrders
            A mapping, which also has ``probability(target)`` and ``probability_outside(target)``.

        Raises
        ------
        InputError
            If an entry is negative near 0, or is no rational function of a rational power.
        NoUniqueAnswerError
            If there are several recurrent classes.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> chain = MarkovChain([["1 - mu**2", "mu**2"], ["1 - (1 - mu)**3", "(1 - mu)**3"]])
        >>> chain.stationary_orders().probability_outside([0])
        LeadingOrder(coefficient=1/3, exponent=Exact(1, 1))
        """
        return StationaryOrders(self.states, *self._masses(symbol, along), self.labels)

    def stationary_limit(
        self, symbol: Any = None, along: Mapping[Any, Any] | None = None
    ) -> Distribution:
        """Return the limit of the stationary law as `symbol` falls to 0; see `stationary_orders`.

        Parameters
        ----------
        symbol, along : optional
            As for `stationary_orders`.

        Returns
        -------
        Distribution
            Exact, and 0 outside the stochastically stable states.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1 - mu", "mu"], ["2*mu", "1 - 2*mu"]]).stationary_limit()
        Distribution({0: 2/3, 1: 1/3})
        """
        masses, partition = self._masses(symbol, along)
        law, stable = FUNCTIONS.zeros(partition.n_blocks), np.flatnonzero(masses.counts == 0)
        law[stable] = FUNCTIONS.array(masses.coefficients(stable) if len(stable) > 1 else [1])
        return Distribution(self.states, Quotient(law), partition, self.labels)

    def stochastically_stable_states(
        self, symbol: Any = None, along: Mapping[Any, Any] | None = None
    ) -> StateSet:
        """Return the states that keep a positive probability in `stationary_limit`.

        Parameters
        ----------
        symbol, along : optional
            As for `stationary_orders`.

        Returns
        -------
        StateSet
            Those whose stationary probability has the exponent 0.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1 - mu", "mu"], ["mu**2", "1 - mu**2"]]).stochastically_stable_states()
        [1]
        """
        masses, partition = self._masses(symbol, along)
        return StateSet(self.states, np.flatnonzero(masses.counts == 0), partition)

    def hitting_time_orders(
        self, target: Target, symbol: Any = None, along: Mapping[Any, Any] | None = None
    ) -> StateOrders:
        """Return the `LeadingOrder` of each start's mean time to `target`, as `symbol` falls to 0.

        The other parameters, the errors and the cost are those of `stationary_orders`.

        Returns
        -------
        StateOrders
            A mapping, with `math.inf` where the target may be missed. Its ``mean()`` is the order
            from the chain's start, and ``largest()`` that from the worst.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1 - 2*mu", "2*mu"], [0, 1]]).hitting_time_orders([1])[0]
        LeadingOrder(coefficient=1/2, exponent=Exact(-1, 1))
        """
        goal = self._target(target)
        reduction = reduced(self.operator, Preserves.PASSAGE, [goal])
        scale = self._scale(reduction.small, symbol, along)
        marks = marks_of([goal], reduction) > 0
        times = HittingTimes(reduction.small, marks, scale, 1 / self._rate)
        return StateOrders(self.states, times, reduction.partition, self.start)

    def _scale(self, small: TransitionOperator, symbol: Any, along: Any) -> Scale:
        """Return the scale of a limit, on which a simulator's draws must be chances too."""
        scale = scale_of(small, symbol, along)
        for chance in self.operator.hidden_chances:
            Terms(scale).number(chance)  # which refuses one that ends up negative
        return scale

    def critical_height(
        self,
        symbol: Any = None,
        along: Mapping[Any, Any] | None = None,
        *,
        target: Target | None = None,
    ) -> Any:
        """Return H, where the longest mean time to a stochastically stable state is ~ symbol**-H.

        For an annealer it is Hajek's depth: that of the deepest local minimum that is not global.
        If the symbol falls steadily to 0 during a run, the law concentrates on the stable states
        from every start exactly if the sum of ``symbol**H`` over the steps diverges (Trouvé's
        theorem, for an irreducible chain).

        Parameters
        ----------
        symbol, along : optional
            As for `stationary_orders`.
        target : optional
            Count only the wells with a heaviest state outside this set. A well whose bottom lies
            within it does no harm, stable or not.

        Returns
        -------
        Exact
            0 if there is no well to leave; `math.inf` if a stable state lies outside `target`.

        Examples
        --------
        >>> from markov_exact import SimulatedAnnealing
        >>> SimulatedAnnealing([1, 3, 4, 0], beta="1/T").chain().critical_height()
        Exact(2, 1)
        """
        reduction = reduced(self.operator, Preserves.STATIONARY | Preserves.PASSAGE)
        scale, partition = self._scale(reduction.small, symbol, along), reduction.partition
        rates, cycles = cycles_of(reduction.small, scale)
        if target is None:
            depths = cycles.depth[cycles.depth < math.inf]
        else:
            depths = cycles.depth[members_of(self._target(target), partition) != partition.sizes]
        if (deepest := depths.max(initial=-math.inf)) == math.inf:
            return math.inf
        shift = Terms(scale).number(self._rate).exponent
        return exact(max(int(deepest) * rates.unit + shift, 0) if len(depths) else 0)

    def _masses(self, symbol: Any, along: Any) -> tuple[StationaryMasses, Partition]:
        reduction = reduced(self.operator, Preserves.STATIONARY)
        scale = self._scale(reduction.small, symbol, along)
        return StationaryMasses(reduction.small, scale), reduction.partition
