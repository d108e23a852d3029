"""Rewards: what a step out of each state earns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.input.reading import read_number, scalars
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.input.alignment import align, is_frame, require_indexed
from markov_exact.chains.input.entries import read_entry
from markov_exact.chains.input.numerals import (
    NOT_ARITHMETIC,
    NOT_OBSERVED,
    no_plain_number,
    require_states_meant,
)
from markov_exact.chains.partitions import require_listable
from markov_exact.chains.reductions import Reduction
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import States
from markov_exact.errors import USER_FAULTS, ExpressionError, InputError, MarkovError, excerpt

# Equal integers become one object, which `RewardLevels` then reads once.
_shared = lru_cache(maxsize=4096)(publish)


def read_reward(reward: Any, states: States) -> dict[Any, Number]:
    """Return numbers by name or in state order, or a function of the state, as exact numbers."""
    places, values = _placed(reward, states)
    earners = map(states.name, places.tolist())
    return {x: _amount(x, value) for x, value in zip(earners, scalars(values), strict=True)}


def _placed(reward: Any, states: States) -> tuple[Array, Array]:
    """Return the rising positions of the states that have a reward, and the rewards as given."""
    if callable(reward):
        require_listable(states.size)
        require_states_meant(reward, states)
        return np.arange(states.size), _called(reward, states)
    if hasattr(reward, "levels") and hasattr(reward, "ranks"):  # a landscape's exact energies
        require_listable(reward.states.size)
        reward = dict(zip(reward.states, map(reward.levels.__getitem__, reward.ranks), strict=True))
    places, values = align(reward, states, "The reward").entries()
    order = np.argsort(places, kind="stable")
    return places[order], values[order]


def _called(reward: Callable[[Any], Any], states: States) -> Array:
    try:
        return np.fromiter(map(reward, states), object, states.size)
    except MarkovError:
        raise
    except USER_FAULTS as error:
        raise InputError(
            f"The reward fails ({type(error).__name__}: {error}); it must take any one state, and "
            "give what a step out of it earns on average."
        ) from error


def _amount(state: Any, value: Any) -> Number:
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if type(value) is int:
        return _shared(value)
    if isinstance(value, str) and (
        value.strip() in NOT_OBSERVED or NOT_ARITHMETIC.fullmatch(value.strip())
    ):
        raise no_plain_number(f"The reward of {excerpt(state)}", value)
    try:
        return publish(read_entry(value))
    except ExpressionError as error:
        raise ExpressionError(f"The reward of {excerpt(state)}: {error}") from None


def read_rewards(rewards: Mapping[str, Any] | None, states: States) -> dict[str, dict[Any, Number]]:
    """Return the user's named rewards."""
    if rewards is None:
        return {}
    is_named = isinstance(rewards, Mapping) or is_frame(rewards)
    if not is_named or not all(isinstance(name, str) for name in rewards):
        raise InputError("rewards must map names to rewards, as in {'cost': {'a': 2}}.")
    require_indexed(rewards, states, "rewards")
    return {name: read_reward(reward, states) for name, reward in rewards.items()}


class RewardLevels:
    """A reward as its distinct `amounts`, the first of which is zero, and who earns the others.

    State ``indices[i]`` earns ``amounts[codes[i]]``.
    """

    def __init__(self, reward: Any, states: States) -> None:
        """`reward` is in any form that `read_reward` takes."""
        if isinstance(reward, dict) and len(reward) == states.size and list(reward) == list(states):
            indices, values = np.arange(states.size), np.fromiter(reward.values(), object)
        else:
            indices, values = _placed(reward, states)
        if values.dtype == object and all(issubclass(x, float) for x in set(map(type, values))):
            values = values.astype(float)
        if len(values) and values.dtype == float and np.isfinite(values).all():
            distinct, codes = np.unique(values, return_inverse=True)
            self.amounts, self.inputs = np.append(0, distinct), Inputs(Kind.FLOAT, True)
            codes = np.where(distinct[codes] == 0, 0, codes + 1)
        else:
            numbers: dict[Expression, int] = {ZERO: 0}
            _, firsts, repeats = np.unique(_keys(values), return_index=True, return_inverse=True)
            codes, given = np.empty(len(firsts), np.int64), scalars(values[firsts])
            for place in np.argsort(firsts).tolist():
                amount = _amount(states.name(int(indices[firsts[place]])), given[place])
                codes[place] = numbers.setdefault(read_number(amount), len(numbers))
            codes = codes[repeats]
            self.amounts, self.inputs = np.fromiter(numbers, object), Inputs.of(*numbers)
        self._states, self.indices, self.codes = states, indices[codes > 0], codes[codes > 0]

    def sets(self) -> list[StateSet]:
        """Return the states that earn each amount but zero."""
        order = np.lexsort((self.indices, self.codes))
        groups = np.split(self.indices[order], np.flatnonzero(np.diff(self.codes[order])) + 1)
        return [StateSet(self._states, group) for group in groups if len(group)]

    def marks(self, reduction: Reduction) -> Array:
        """Return each block's place in `amounts`. The reduction must respect the `sets`."""
        marks = np.zeros(reduction.small.size, dtype=np.int64)
        marks[reduction.partition.blocks_of(self.indices)] = self.codes
        return marks


def _keys(values: Array) -> Array:
    """Return keys that agree only where the values do, since most rewards repeat a few."""
    if values.dtype != object:
        return values
    if set(map(type, values)) == {int}:
        with suppress(OverflowError):
            return values.astype(np.int64)
    return np.fromiter(map(id, values), np.int64, len(values))
