"""Methods for propagation and mixing."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

from markov_exact.arithmetic.answer_form import spares_fractions
from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.values import Number
from markov_exact.chains.contraction.conductance import conductance
from markov_exact.chains.facade.base import ChainBase
from markov_exact.chains.input.matrix_input import is_by_columns
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.results import Distribution
from markov_exact.chains.transient import continuous
from markov_exact.chains.transient.mixing_distance import SEPARATION, distances_to_stationarity
from markov_exact.chains.transient.mixing_time import mixing_time
from markov_exact.chains.transient.propagation import propagate
from markov_exact.limits import one_or_several, whole_number


class MixingMethods(ChainBase):
    """Laws over time, and how fast they approach the stationary one."""

    def propagate(
        self, start: Any, steps: int | Iterable[int], *, digits: int | None = None
    ) -> Any:
        """Return the law after `steps` steps.

        Parameters
        ----------
        start
            A state, a mapping from states to probabilities, a `Distribution` or `UNIFORM`.
        steps : int or iterable of int
            Several numbers of steps share the work.
        digits : int, optional
            Proved digits. If given, and any of `steps` is over 100, a rational chain gives
            intervals.

        Returns
        -------
        Distribution or list of Distribution
            Floats are good to nine digits in every entry.

        Raises
        ------
        UndecidedError
            If `start` is made of intervals with fewer digits than are asked for.

        Notes
        -----
        Exact laws gain digits with every step, so their cost grows with the square of `steps`.
        Floats and intervals reach any number of steps by repeated squaring, given a full matrix.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> chain = MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]])
        >>> chain.propagate(0, 2)
        Distribution({0: 5/12, 1: 7/12})
        >>> [law[1] for law in chain.propagate(0, range(3))]
        [Exact(0, 1), Exact(1, 2), Exact(7, 12)]
        """
        law, (counts, is_many) = read_start(start, self.states), _read_steps(steps)
        operator = self._operator_for(max(counts, default=0), digits)
        found = propagate(operator, law, counts, digits)
        laws = [
            self._distribution(masses, blocks, partial(self.propagate, law, count), law, error)
            for count in counts
            for masses, blocks, error in [found[count]]
        ]
        return laws if is_many else laws[0]

    def _operator_for(self, steps: int, digits: int | None) -> TransitionOperator:
        """Return the operator in the kind of number that the answer has after so many steps."""
        is_spared = spares_fractions(self.operator.kind, digits, steps)
        return self.operator.as_float() if is_spared else self.operator

    def distance_to_stationarity(
        self, steps: int | Iterable[int], start: Any = None, *, digits: int | None = None
    ) -> Number:
        """Return the total variation between the law after `steps` steps and the stationary one.

        Parameters
        ----------
        steps : int or iterable of int
            Several numbers of steps share the work.
        start : optional
            A state, a law or `UNIFORM`. By default the worst state, for each number of steps.
        digits : int, optional
            As for `propagate`.

        Returns
        -------
        number or list
            With all its digits, however small it is.

        Raises
        ------
        NoUniqueAnswerError
            If there are several recurrent classes.

        Notes
        -----
        The worst start needs a full matrix. From one start, a sparse chain is stepped as it is.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).distance_to_stationarity(range(3))
        [Exact(3, 5), Exact(1, 10), Exact(1, 60)]
        """
        counts, is_many = _read_steps(steps)
        law = None if start is None else read_start(start, self.states)
        operator = self._operator_for(max(counts, default=0), digits)
        distances = distances_to_stationarity(operator, counts, law, digits)
        return distances if is_many else distances[0]

    def separation_distance(
        self, steps: int | Iterable[int], start: Any = None, *, digits: int | None = None
    ) -> Number:
        """Return the largest ``1 - law[y] / pi[y]`` over recurrent y, after `steps` steps.

        Parameters
        ----------
        steps, start, digits
            As for `distance_to_stationarity`.

        Returns
        -------
        number or list
            Never below the total variation.

        Raises
        ------
        NoUniqueAnswerError
            If there are several recurrent classes.

        Notes
        -----
        Floats below about 1e-9 are computed in intervals, at the cost of `digits`.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).separation_distance(range(3))
        [Exact(1, 1), Exact(1, 6), Exact(1, 36)]
        """
        counts, is_many = _read_steps(steps)
        law = None if start is None else read_start(start, self.states)
        operator = self._operator_for(max(counts, default=0), digits)
        distances = distances_to_stationarity(operator, counts, law, digits, SEPARATION)
        return distances if is_many else distances[0]

    def mixing_time(self, epsilon: Any = "1/4", start: Any = None) -> int:
        """Return the least n at which every start is within `epsilon` of the stationary law.

        Parameters
        ----------
        epsilon
            A total variation, above 0 and below 1.
        start : optional
            A state, a law or `UNIFORM`, if only that start counts.

        Returns
        -------
        int
            Exact for every kind of number, however large it is, and also where the distance equals
            `epsilon`.

        Raises
        ------
        NoUniqueAnswerError
            If the chain is periodic or has several recurrent classes.
        UndecidedError
            On such a tie at a million steps or more, which only an exact power would settle.

        Notes
        -----
        Bounds on a full matrix are squared until they decide: some thousands of states, or some
        hundreds where mixing takes 1e12 steps. From one start, a large chain is stepped instead.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1 - 1e-20", "1e-20"], ["1e-20", "1 - 1e-20"]]).mixing_time()
        34657359027997265471
        """
        law = None if start is None else read_start(start, self.states)
        return mixing_time(self.operator, epsilon, law)

    def conductance(self, *, digits: int | None = None) -> Number:
        """Return the least chance of leaving a set in one step, started from pi within it.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        number
            The bottleneck ratio, over sets with ``0 < pi(S) <= 1/2``; `math.inf` if there is none.

        Notes
        -----
        Every set is tried, which suits about 25 recurrent states.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], ["1/10", "9/10"]]).conductance()
        Exact(1, 2)
        """
        return conductance(self.operator, digits)

    def generator(
        self, rate: Any = 1, convention: str = "rows", *, digits: int | None = None
    ) -> Array:
        """Return ``rate * (P - I)``, which generates steps at the events of a Poisson process.

        Parameters
        ----------
        rate
            The events in a unit of time.
        convention : "rows" or "columns"
            Which of the two hold the moves out of a state.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        ndarray
            The full matrix, in state order.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> print(*MarkovChain([["1/2", "1/2"], ["1/10", "9/10"]]).generator(10).flat)
        -5 5 1 -1
        """
        by_columns, nu = is_by_columns(convention), continuous.read_duration(rate, "rate")
        matrix = continuous.generator(self.operator, nu, digits)
        return matrix.T if by_columns else matrix

    def hamiltonian(
        self, rate: Any = 1, convention: str = "rows", *, digits: int | None = None
    ) -> Array:
        """Return ``rate * D**(1/2) (I - P) D**(-1/2)``, with ``D = diag(pi)``.

        Parameters
        ----------
        rate
            The events in a unit of time.
        convention : "rows" or "columns"
            By columns it is the report's H_K.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        ndarray
            Symmetric exactly when the chain is reversible. A rational chain gives intervals.

        Raises
        ------
        NoUniqueAnswerError
            Unless the chain is irreducible.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> print(*MarkovChain([["1/2", "1/2"], ["1/10", "9/10"]]).hamiltonian(digits=4).flat)
        0.5000 -0.2236 -0.2236 0.1000
        """
        by_columns, nu = is_by_columns(convention), continuous.read_duration(rate, "rate")
        matrix = continuous.hamiltonian(self.operator, nu, digits)
        return matrix.T if by_columns else matrix

    def evolve(
        self, start: Any, time: Any, rate: Any = 1, *, digits: int | None = None
    ) -> Distribution:
        """Return the law at `time`, when steps come at the events of a Poisson process of `rate`.

        Parameters
        ----------
        start
            A state, a mapping from states to probabilities, a `Distribution` or `UNIFORM`.
        time, rate
            Numbers that are not negative, and no symbols.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        Distribution
            Intervals, or floats, accurate in every entry.

        Notes
        -----
        This is uniformisation: about ``time * rate`` sparse products, or a few dense ones for each
        doubling of the time.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> print(MarkovChain([[0, 1], [0, 1]]).evolve(0, time=1000)[0])
        5.07595889754946e-435
        """
        law = read_start(start, self.states)
        span, nu = continuous.read_duration(time, "time"), continuous.read_duration(rate, "rate")
        ((masses, blocks, error),) = continuous.evolve(self.operator, law, [span], nu, digits)
        return self._distribution(
            masses, blocks, again=partial(self.evolve, law, span, nu), error=error
        )


def _read_steps(steps: Any) -> tuple[list[int], bool]:
    """Return the numbers of steps asked for, and whether they came as a collection."""
    given, is_many = one_or_several("steps", steps)
    return [whole_number("steps", count) for count in given], is_many
