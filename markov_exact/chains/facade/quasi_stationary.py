"""Methods for the chain given that it has not yet been absorbed."""

from __future__ import annotations

from functools import partial

import numpy as np

from markov_exact.arithmetic.expression import ONE, Expression
from markov_exact.arithmetic.values import Number
from markov_exact.chains.facade.base import ChainBase, Target
from markov_exact.chains.results import Distribution
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.stationary.quasi_stationary import QuasiStationary
from markov_exact.chains.structure.classes import transient_states


class QuasiStationaryMethods(ChainBase):
    """The law that stays as it is, given that a target has not been reached."""

    @property
    def _rate(self) -> Expression:
        """The steps in a unit of time."""
        return ONE

    def _end(self, target: Target | None) -> StateSet:
        if target is not None:
            return self._target(target)
        transient = transient_states(self.operator, self.states)
        others = np.delete(np.arange(transient.partition.n_blocks), transient.blocks)
        return StateSet(self.states, others, transient.partition)

    def quasi_stationary_distribution(
        self, target: Target | None = None, *, digits: int | None = None
    ) -> Distribution:
        """Return the law that a step leaves as it is, given that it does not end in `target`.

        Parameters
        ----------
        target : optional
            A label, a collection of states or a predicate; by default the recurrent states.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        Distribution
            Zero on the target. It is an eigenvector, so a rational chain gives intervals, and
            symbols need values.

        Raises
        ------
        NoUniqueAnswerError
            If there are several such laws, or none. Each class outside the target whose Perron root
            is above those of all that it leads to gives one.
        UndecidedError
            If irrational entries leave open whether two such roots are equal.

        Notes
        -----
        Noda's iteration guesses the vector, and one more solve bounds its error.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> chain = MarkovChain([[1, 0, 0], ["1/3", "1/3", "1/3"], [0, "1/3", "2/3"]])
        >>> chain.quasi_stationary_distribution(digits=6)[2]
        Interval(0.618034)
        """
        end = self._end(target)
        found = QuasiStationary(self.operator, end).law(digits)
        return self._distribution(*found, again=partial(self.quasi_stationary_distribution, end))

    def quasi_stationary_decay_rate(
        self, target: Target | None = None, *, digits: int | None = None
    ) -> Number:
        """Return the chance that a step from `quasi_stationary_distribution` ends in `target`.

        Parameters
        ----------
        target, digits : optional
            As for `quasi_stationary_distribution`.

        Returns
        -------
        number
            A rate r with all its digits, however small it is. From that law, the chance to last n
            steps is ``(1 - r)**n``, and the mean time is ``1 / r``. In continuous time, the chance
            to last until t is ``exp(-r * t)``.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> chain = MarkovChain([[1, 0, 0], ["1/3", "1/3", "1/3"], [0, "1/3", "2/3"]])
        >>> chain.quasi_stationary_decay_rate(digits=6)
        Interval(0.127322)
        """
        return QuasiStationary(self.operator, self._end(target)).decay_rate(self._rate, digits)
