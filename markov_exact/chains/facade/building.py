"""Chains from a rule, or from a simulator."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from markov_exact.chains.facade.base import ChainBase
from markov_exact.chains.input.starts import checked_start
from markov_exact.chains.rules.exploration import (
    MAX_STATES,
    TransitionRule,
    explore,
    read_marks,
    roots_of,
)
from markov_exact.chains.rules.simulators import MAX_SIMULATED_STATES, Enumeration, Step, start_law
from markov_exact.errors import InputError, excerpt


class BuildingMethods(ChainBase):
    """Constructors that find the states by themselves."""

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
            ``rule(state)`` yields pairs of a next state and its chance, or returns a mapping.
            Repeated states add up, and `REST` is what the others lack of 1.
        start
            A state, or a mapping from states to probabilities. The chain keeps it as its `start`.
        labels, rewards : optional
            By name, functions of the state, or else as for `MarkovChain`.
        max_states : int
            The number of states past which the rule is taken to have no end.

        Returns
        -------
        MarkovChain
            In the kind of number that the rule gives.

        Raises
        ------
        InputError
            If the rule fails at a state or draws at random, or its chances do not sum to 1.
        TooLargeError
            If there are too many states.

        Notes
        -----
        The rule is called once for each state, and again for some, to see that it answers alike.

        Examples
        --------
        >>> from fractions import Fraction
        >>> from markov_exact import REST, MarkovChain
        >>> def collect(held):
        ...     yield held + 1, Fraction(6 - held, 6)
        ...     yield held, REST
        >>> MarkovChain.from_rule(collect, 0).first_passage([6]).mean()
        Exact(147, 10)
        """
        require_function(rule, "rule(state)")
        operator, states = explore(rule, roots_of(start), max_states=max_states)
        named = read_marks(labels, rewards, states)
        first = checked_start(start, states)
        return cls.from_operator(operator, states, *named, first)

    @classmethod
    def from_step(
        cls,
        step: Step,
        start: Any,
        labels: Mapping[str, Any] | None = None,
        rewards: Mapping[str, Any] | None = None,
        *,
        max_states: int = MAX_SIMULATED_STATES,
    ) -> Self:
        """Return the exact chain of a simulator, by following every outcome of its draws.

        Parameters
        ----------
        step
            ``step(state, rng)`` returns the next state. It draws only from `rng`, a `RandomSource`,
            and changes nothing outside itself.
        start
            As for `from_rule`, or a function of `rng` that returns the first state.
        labels, rewards, max_states : optional
            As for `from_rule`.

        Returns
        -------
        MarkovChain
            With exact products and sums of the chances; its answers are floats if a chance is one.

        Raises
        ------
        InputError
            If the step fails at a state, or uses other randomness.
        TooLargeError
            If there are too many states or outcomes. A `Simulator` can still sample.

        Notes
        -----
        The step runs once for each outcome of its draws at each state. The first 5,000 runs are
        repeated, and then one for each state, to see that they end alike.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> def step(x, rng):
        ...     y = tuple(bit ^ rng.bernoulli("1/3") for bit in x)
        ...     return y if sum(y) >= sum(x) else x
        >>> MarkovChain.from_step(step, (0, 0, 0)).first_passage([(1, 1, 1)]).mean()
        Exact(189, 22)
        """
        require_function(step, "step(state, rng)")
        draws = Enumeration(step, start)
        first = start_law(draws, start) if callable(start) else start
        chain = cls.from_rule(
            partial(draws.law, step), first, labels, rewards, max_states=max_states
        )
        chain.operator.hidden_chances = frozenset(draws.symbolic_chances)
        if draws.has_floats and chain.kind != "symbolic":
            chain.operator = chain.operator.as_float()
            chain.operator.is_rounded = True
        return chain


def require_function(function: Any, form: str) -> None:
    """Raise unless `function` can be called."""
    if not callable(function):
        raise InputError(f"Give a function {form}, not {excerpt(function)}.")
