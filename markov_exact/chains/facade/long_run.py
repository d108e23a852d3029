"""Methods for where a chain ends up, and for time run backwards."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.evaluation import Inputs, evaluate_expression
from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.values import Number
from markov_exact.chains.facade.passage import PassageMethods
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.passage import (
    absorption,
    fundamental,
    kemeny,
    recurrence,
    sensitivity,
)
from markov_exact.chains.results import Distribution, StateValues
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.structure import classes as structure
from markov_exact.chains.structure import reversibility
from markov_exact.chains.structure.rounded_input import read_rtol


class LongRunMethods(PassageMethods):
    """Absorption, recurrence, limits and reversibility."""

    def absorption_probabilities(self, *, digits: int | None = None) -> list[StateValues]:
        """Return, for each of the `recurrent_classes`, each start's probability of ending in it.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        list of StateValues
            In the order of the classes.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([[1, 0, 0], ["1/3", 0, "2/3"], [0, 0, 1]]).absorption_probabilities()[0]
        StateValues({0: 1, 1: 1/3, 2: 0})
        """
        classes = structure.recurrent_classes(self.operator, self.states)
        columns, partition = absorption.absorption_probabilities(self.operator, classes, digits)
        return [StateValues(self.states, column, partition) for column in columns]

    def absorption_times(self, *, digits: int | None = None) -> StateValues:
        """Return, for each start, the expected number of steps until a recurrent state.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        StateValues
            Always finite.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["2/3", "1/3"], [0, 1]]).absorption_times()
        StateValues({0: 3, 1: 0})
        """
        transient = structure.transient_states(self.operator, self.states)
        others = np.delete(np.arange(transient.partition.n_blocks), transient.blocks)
        return self.hitting_times(StateSet(self.states, others, transient.partition), digits=digits)

    def absorbing_fundamental_matrix(self, *, digits: int | None = None) -> Array:
        """Return ``(I - Q)**-1``: the expected visits from and to each of `transient_states`.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        ndarray
            A full matrix, even for a sparse chain. `to_pandas` gives it its names.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["2/3", "1/3"], [0, 1]]).absorbing_fundamental_matrix().tolist()
        [[Exact(3, 1)]]
        """
        transient = structure.transient_states(self.operator, self.states)
        return fundamental.absorbing_fundamental_matrix(self.operator, transient, digits)

    def ergodic_fundamental_matrix(self, *, digits: int | None = None) -> Array:
        """Return Kemeny and Snell's fundamental matrix, ``(I - P + 1 pi)**-1``.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        ndarray
            A full matrix in state order, even for a sparse chain.

        Raises
        ------
        NoUniqueAnswerError
            If there are several recurrent classes.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> print(*MarkovChain([[0, 1], [1, 0]]).ergodic_fundamental_matrix().flat)
        3/4 1/4 1/4 3/4
        """
        return fundamental.ergodic_fundamental_matrix(self.operator, digits)

    def kemeny_constant(self, *, digits: int | None = None) -> Number:
        """Return the expected steps to a state drawn from the stationary law, from any start.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        number
            Drawing the start itself takes 0 steps; authors who count a return get 1 more.

        Raises
        ------
        NoUniqueAnswerError
            Unless the chain is irreducible.

        Notes
        -----
        It works on a full matrix, even for a sparse chain.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).kemeny_constant()
        Exact(6, 5)
        """
        return kemeny.kemeny_constant(self.operator, digits)

    def mean_return_times(self, *, digits: int | None = None) -> StateValues:
        """Return the expected steps from each state back to it.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        StateValues
            By Kac's formula, 1 over the state's stationary probability within its class; `math.inf`
            if it is transient.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).mean_return_times()
        StateValues({0: 5/2, 1: 5/3})
        """
        return StateValues(self.states, *recurrence.mean_return_times(self.operator, digits))

    def limit_distribution(
        self, start: Any, *, time_average: bool = False, digits: int | None = None
    ) -> Distribution:
        """Return the limit of the law after n steps from `start`.

        Parameters
        ----------
        start
            A state, a mapping from states to probabilities, a `Distribution` or `UNIFORM`.
        time_average : bool
            Return the limit of the average of the first n laws (Cesaro's), which always exists.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        Distribution
            A mixture of the `stationary_distributions`.

        Raises
        ------
        NoUniqueAnswerError
            If the law keeps cycling, since the start does not feed the phases of a periodic class
            equally. That is decided exactly.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]]).limit_distribution(0, time_average=True)
        Distribution({0: 1/2, 1: 1/2})
        """
        law = read_start(start, self.states)
        found = absorption.limit_distribution(self.operator, law, time_average, digits)
        again = partial(self.limit_distribution, law, time_average=time_average)
        return self._distribution(*found, again=again, start=law)

    def stationary_derivative(self, direction: Any, *, digits: int | None = None) -> StateValues:
        """Return the derivative at t = 0 of the stationary law of ``P + t * direction``.

        Parameters
        ----------
        direction
            A matrix whose rows sum to 0, or ``{state: {next state: change}}``. In floats its
            diagonal is checked, and then taken as minus the rest of the row.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        StateValues
            They sum to 0. All states of a model are listed.

        Raises
        ------
        NoUniqueAnswerError
            If there are several recurrent classes.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]]).stationary_derivative({0: {0: 1, 1: -1}})
        StateValues({0: 1/4, 1: -1/4})
        """
        change = sensitivity.Direction(direction, self.states)
        found = sensitivity.stationary_derivative(self.operator, change, digits)
        # Every law sums to 1, so the derivatives sum to 0.
        mean = partial(evaluate_expression, ZERO, digits, Inputs.of(self.operator, change.inputs))
        return StateValues(self.states, found, mean=mean)

    def is_reversible(self, rtol: float | None = None) -> bool:
        """Return whether a law that is positive on every state satisfies detailed balance.

        Parameters
        ----------
        rtol : float, optional
            For floats, the share by which, for each step, the two ways round any cycle may
            differ. With 0 the floats count exactly as they are.

        Returns
        -------
        bool
            By Kolmogorov's criterion. It is false for a chain with transient states.

        Raises
        ------
        UndecidedError
            If floats are reversible except for a relative 2**-40 (2**-20 in single precision), and
            `rtol` is not given.
        NoUniqueAnswerError
            If the answer may depend on the values of symbols.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).is_reversible()
        False
        """
        return reversibility.is_reversible(self.operator, read_rtol(rtol, self.operator))

    def time_reversal(self) -> Self:
        """Return the stationary chain run backwards, with entries ``pi[y] P[y, x] / pi[x]``.

        Returns
        -------
        MarkovChain
            Each recurrent class is reversed by itself.

        Raises
        ------
        NoUniqueAnswerError
            If the chain has transient states.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).time_reversal().propagate(0, 1)
        Distribution({0: 0, 1: 0, 2: 1})
        """
        backwards = reversibility.time_reversal(self.operator)
        return self.from_operator(backwards, self.states, self.labels, self.rewards, self.start)
