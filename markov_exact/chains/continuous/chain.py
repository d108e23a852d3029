"""`ContinuousChain`: the public face of a finite chain in continuous time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.evaluation import evaluate
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.values import Number, publish_array
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.continuous.decay import decay_rate
from markov_exact.chains.continuous.passage import ContinuousPassage
from markov_exact.chains.facade.base import Target
from markov_exact.chains.facade.building import require_function
from markov_exact.chains.facade.orders import OrderMethods
from markov_exact.chains.facade.quasi_stationary import QuasiStationaryMethods
from markov_exact.chains.facade.structure import StructureMethods
from markov_exact.chains.facade.substitution import SubstitutionMethods
from markov_exact.chains.input.matrix_input import read_matrix, read_transitions
from markov_exact.chains.input.rates import about_rates
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.rewards import read_reward
from markov_exact.chains.input.starts import UNIFORM, checked_start, read_start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.passage import hitting
from markov_exact.chains.results import Distribution, StateValues
from markov_exact.chains.rules.exploration import (
    MAX_STATES,
    TransitionRule,
    explore_rates,
    read_marks,
    roots_of,
)
from markov_exact.chains.structure.rounded_input import on_support
from markov_exact.chains.symbol_values import SymbolValues
from markov_exact.chains.transient.continuous import evolve, read_times
from markov_exact.chains.uniformised import Uniformised
from markov_exact.errors import unknown_name
from markov_exact.limits import magnitude
from markov_exact.linalg.matrices import SparseMatrix


class ContinuousChain(StructureMethods, QuasiStationaryMethods, OrderMethods, SubstitutionMethods):
    """A finite Markov chain in continuous time, with the guarantees of `MarkovChain`.

    Parameters
    ----------
    rates
        A generator, or just the rates off its diagonal, in any form that `MarkovChain` takes.
        A state with no rate out of it stays put.
    states, labels, start : optional
        As for `MarkovChain`.
    rewards : optional
        For each name, what each state earns in one unit of time.
    convention : "rows" or "columns"
        Which of the two hold the rates out of a state; rows by default.

    Raises
    ------
    NotStochasticError
        If a rate is negative, or a diagonal entry is neither 0 nor minus the rest of its row.

    Examples
    --------
    >>> pump = ContinuousChain({"up": {"down": "0.1"}, "down": {"up": "1.9"}})
    >>> pump.stationary_distribution()
    Distribution({'up': 19/20, 'down': 1/20})
    >>> pump.hitting_times(["down"])["up"]
    Exact(10, 1)
    """

    operator: Uniformised

    def __init__(
        self,
        rates: Any,
        states: Iterable[Hashable] | None = None,
        labels: Mapping[str, Iterable[Any]] | None = None,
        rewards: Mapping[str, Any] | None = None,
        *,
        convention: str | None = None,
        start: Any = UNIFORM,
    ) -> None:
        with about_rates():
            operator, self.states = read_matrix(rates, states, Reading.of_rates(convention))
        assert isinstance(operator, Uniformised)
        self.operator = operator
        self.labels, self.rewards, self.start = labels, rewards, start

    @classmethod
    def from_rule(
        cls,
        rule: TransitionRule,
        start: Any,
        labels: Mapping[str, Any] | None = None,
        rewards: Mapping[str, Any] | None = None,
        *,
        max_states: int = MAX_STATES,
    ) -> Self:
        """Return the chain on the states that a rule leads to from `start`.

        Parameters
        ----------
        rule
            ``rule(state)`` yields pairs of a next state and its rate, or returns a mapping.
            Repeated states add up, and a move from a state to itself changes nothing.
        start, labels, rewards, max_states
            As for `MarkovChain.from_rule`.

        Examples
        --------
        >>> def queue(n):
        ...     yield min(n + 1, 2), 1
        ...     yield max(n - 1, 0), 2
        >>> ContinuousChain.from_rule(queue, 0).stationary_distribution()
        Distribution({0: 4/7, 1: 2/7, 2: 1/7})
        """
        require_function(rule, "rule(state)")
        operator, states = explore_rates(rule, roots_of(start), max_states)
        named = read_marks(labels, rewards, states)
        return cls.from_operator(operator, states, *named, checked_start(start, states))

    @property
    def _rate(self) -> Expression:
        return self.operator.rate

    @property
    def _steps(self) -> MarkovChain:
        """The uniformised chain, which has the same answer wherever time plays no part."""
        return self._discrete(self.operator)

    def _discrete(self, operator: Any) -> MarkovChain:
        named = self.states, self.labels, self.rewards, self.start
        return MarkovChain.from_operator(operator, *named)

    def _formulas(self) -> SparseMatrix:
        return self.operator.exact.rates

    def _operator_at(self, chosen: SymbolValues, formulas: SparseMatrix) -> TransitionOperator:
        rates, reading = list(map(chosen.of, formulas.data)), Reading.of_rates("rows")
        with about_rates():
            return read_transitions(formulas.rows(), formulas.indices, rates, self.states, reading)

    def to_float(self) -> Self:
        """Return the same chain, answering in floats good to 9 digits.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pump = mx.ContinuousChain({"up": {"down": 1}, "down": {"up": 9}})
        >>> round(pump.to_float().stationary_distribution()['up'], 9)
        0.9
        """
        floats = self.operator.as_float()
        return self.from_operator(floats, self.states, self.labels, self.rewards, self.start)

    def generator(self, convention: str = "rows", *, digits: int | None = None) -> Array:
        """Return the full matrix of rates, with minus each state's total on the diagonal.

        Parameters
        ----------
        convention : "rows" or "columns"
            Which of the two hold the rates out of a state.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pump = mx.ContinuousChain({"up": {"down": 1}, "down": {"up": 9}})
        >>> print(pump.generator())
        [[Exact(-1, 1) Exact(1, 1)]
         [Exact(9, 1) Exact(-9, 1)]]
        """
        return self._steps.generator(self._rate, convention, digits=digits)

    def to_pandas(self) -> Any:
        """Return the `generator` as a DataFrame, with the names of the states."""
        return self._steps.to_pandas(self.generator())

    def transitions(self, *, digits: int | None = None) -> list[tuple[Any, Any, Number]]:
        """Return (state, next state, rate) for each jump that can happen.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pump = mx.ContinuousChain({"up": {"down": 1}, "down": {"up": 9}})
        >>> pump.transitions()
        [('up', 'down', Exact(1, 1)), ('down', 'up', Exact(9, 1))]
        """
        operator, jumps = self.operator, self.operator.exact.rates

        def rates(arithmetic: Arithmetic) -> Array:
            steps = on_support(operator, operator.probabilities(arithmetic))
            moves = steps.data[steps.rows() != steps.indices]
            return np.asarray(moves * arithmetic.full(1, self._rate))

        values = publish_array(evaluate(rates, operator, digits, what="A rate")).tolist()
        ends = (map(self.states.name, side.tolist()) for side in (jumps.rows(), jumps.indices))
        return list(zip(*ends, values, strict=True))

    def jump_chain(self) -> MarkovChain:
        """Return the chain of the states visited. One with no rate out of it stays put.

        It has no rewards, since those are earned by the unit of time.

        Notes
        -----
        This is the embedded chain.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pump = mx.ContinuousChain({"up": {"down": 1}, "down": {"up": 9}})
        >>> pump.jump_chain().stationary_distribution()
        Distribution({'up': 1/2, 'down': 1/2})
        """
        chain = self._discrete(self.operator.exact.jumps())
        chain.rewards = {}
        return chain

    def is_reversible(self, rtol: float | None = None) -> bool:
        """Return whether a positive law satisfies detailed balance, as for `MarkovChain`."""
        return self._steps.is_reversible(rtol)

    def limit_distribution(self, start: Any, *, digits: int | None = None) -> Distribution:
        """Return the limit of the law from a state, a mapping or `UNIFORM`.

        Examples
        --------
        >>> import markov_exact as mx
        >>> fork = mx.ContinuousChain({"new": {"won": 1, "lost": 3}, "won": {}, "lost": {}})
        >>> fork.limit_distribution("new")
        Distribution({'new': 0, 'won': 1/4, 'lost': 3/4})
        """
        return self._steps.limit_distribution(start, digits=digits)

    def evolve(self, start: Any, time: Any, *, digits: int | None = None) -> Any:
        """Return the law at `time`, with the digits of every entry however small it is.

        Parameters
        ----------
        start
            A state, a mapping from states to probabilities, or `UNIFORM`.
        time
            A number, or several, which share the work.
        digits : int, optional
            The digits of the intervals that an exact chain gives (15 by default). On a float
            chain it asks for intervals too.

        Returns
        -------
        Distribution, or a list with one for each time

        Examples
        --------
        >>> [law[0] for law in ContinuousChain([[0, 1], [0, 0]]).evolve(0, [1, 1000], digits=5)]
        [Interval(0.36788), Interval(5.0760e-435)]
        """
        law = read_start(start, self.states)
        times, is_many = read_times(time)
        found = evolve(self.operator, law, times, self._rate, digits)
        laws = [
            self._distribution(masses, blocks, partial(self.evolve, law, each), error=error)
            for (masses, blocks, error), each in zip(found, times, strict=True)
        ]
        return laws if is_many else laws[0]

    def first_passage(self, target: Target, start: Any = None) -> ContinuousPassage:
        """Return the law of the first time at which the chain is in `target`.

        Parameters
        ----------
        target, start
            As for `MarkovChain.first_passage`.

        Returns
        -------
        ContinuousPassage
            With `mean`, `variance`, `tail`, `quantile`, `given_arrival`, and `probability`, ever
            or within a time.

        Examples
        --------
        >>> ContinuousChain([[0, 1], [0, 0]]).first_passage([1], 0).probability(within="1e-30")
        Interval(1.00000000000000e-30)
        """
        law = read_start(self.start if start is None else start, self.states)
        return ContinuousPassage(self.operator, self._target(target), law, self._rate)

    def hitting_probabilities(self, target: Target, *, digits: int | None = None) -> StateValues:
        """Return, for each start, the probability of ever being in `target`.

        Parameters
        ----------
        target
            A label, a collection of states, a mask of booleans, or a test of the state.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Examples
        --------
        >>> import markov_exact as mx
        >>> fork = mx.ContinuousChain({"new": {"won": 1, "lost": 3}, "won": {}, "lost": {}})
        >>> fork.hitting_probabilities(["won"])
        StateValues({'new': 1/4, 'won': 1, 'lost': 0})
        """
        return self._steps.hitting_probabilities(target, digits=digits)

    def forward_committor(
        self, source: Target, target: Target, *, digits: int | None = None
    ) -> StateValues:
        """Return, for each start, the probability of reaching `target` before `source`.

        Examples
        --------
        >>> import markov_exact as mx
        >>> fork = mx.ContinuousChain({"new": {"won": 1, "lost": 3}, "won": {}, "lost": {}})
        >>> fork.forward_committor(["lost"], ["won"])["new"]
        Exact(1, 4)
        """
        return self._steps.forward_committor(source, target, digits=digits)

    def absorption_probabilities(self, *, digits: int | None = None) -> list[StateValues]:
        """Return, for each of the `recurrent_classes`, each start's probability of ending in it.

        Examples
        --------
        >>> import markov_exact as mx
        >>> fork = mx.ContinuousChain({"new": {"won": 1, "lost": 3}, "won": {}, "lost": {}})
        >>> [chances["new"] for chances in fork.absorption_probabilities()]
        [Exact(1, 4), Exact(3, 4)]
        """
        return self._steps.absorption_probabilities(digits=digits)

    def hitting_times(self, target: Target, *, digits: int | None = None) -> StateValues:
        """Return, for each start, the mean time to `target`; `math.inf` if it may be missed.

        Parameters
        ----------
        target
            A label, a collection of states, a mask of booleans, or a test of the state.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Notes
        -----
        These are the mean first passage times, from one linear solve.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pump = mx.ContinuousChain({"up": {"down": 1}, "down": {"up": 9}})
        >>> pump.hitting_times(["up"])
        StateValues({'up': 0, 'down': 1/9})
        """
        found = hitting.hitting_times(self.operator, self._target(target), digits, 1 / self._rate)
        return StateValues(self.states, *found)

    def expected_rewards(
        self, reward: Any, target: Target, *, digits: int | None = None
    ) -> StateValues:
        """Return, for each start, the expected reward earned before the chain is in `target`.

        `reward` is what each state earns in one unit of time, given as for `MarkovChain`.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pump = mx.ContinuousChain({"up": {"down": 1}, "down": {"up": 9}})
        >>> pump.expected_rewards({"up": 0, "down": 18}, ["up"])["down"]
        Exact(2, 1)
        """
        if isinstance(reward, str) and reward not in self.rewards:
            raise unknown_name("reward", reward, self.rewards)
        is_named = isinstance(reward, str)
        earned = self.rewards[reward] if is_named else read_reward(reward, self.states)
        goal, duration = self._target(target), 1 / self._rate
        found = hitting.expected_rewards(self.operator, earned, goal, digits, duration)
        return StateValues(self.states, *found)

    def spectral_gap(self, digits: int | None = None) -> Number:
        """Return the least decay rate: minus the largest real part of the other eigenvalues.

        One eigenvalue 0 is left out, so the gap is 0 with several recurrent classes, and
        `math.inf` for one state.

        >>> ContinuousChain([[0, 2, 0], [0, 0, 2], [2, 0, 0]]).spectral_gap(digits=5)
        Interval(3.0000)
        """
        return decay_rate(self.operator, digits)

    def relaxation_time(self, digits: int | None = None) -> Number:
        """Return ``1 / spectral_gap()``, or `math.inf` if the gap is 0.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pump = mx.ContinuousChain({"up": {"down": 1}, "down": {"up": 9}})
        >>> pump.relaxation_time()
        Interval(0.100000000000000)
        """
        return decay_rate(self.operator, digits, inverted=True)

    def __repr__(self) -> str:
        labels = f", labels {', '.join(map(repr, self.labels))}" if self.labels else ""
        count = f"{magnitude(self.n_states)} state{'s' * (self.n_states != 1)}"
        return f"<ContinuousChain: {count}, {self.kind}{labels}>"


AnyChain: TypeAlias = MarkovChain | ContinuousChain
