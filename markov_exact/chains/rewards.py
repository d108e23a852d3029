"""Rewards: what a step out of each state earns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from markov_exact.arithmetic.reading import read_number
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.states import States
from markov_exact.errors import InputError, excerpt


def read_reward(reward: Any, states: States) -> dict[Any, Number]:
    """Return a mapping from states, or a list in state order, as exact numbers by state."""
    if not isinstance(reward, Mapping):
        values = (
            list(reward) if isinstance(reward, Iterable) and not isinstance(reward, str) else []
        )
        if len(values) != states.size:
            raise InputError(
                f"A reward maps states to numbers, or lists one number for each of the "
                f"{states.size} states; {excerpt(reward)} does neither."
            )
        reward = dict(zip(states, values, strict=True))
    return {
        states[states.index(state)]: publish(read_number(value, f"The reward of {excerpt(state)}"))
        for state, value in reward.items()
    }


def read_rewards(rewards: Mapping[str, Any] | None, states: States) -> dict[str, dict[Any, Number]]:
    """Return the user's named rewards."""
    if rewards is None:
        return {}
    if not isinstance(rewards, Mapping) or not all(isinstance(name, str) for name in rewards):
        raise InputError("rewards must map names to rewards, as in {'cost': {'a': 2}}.")
    return {name: read_reward(reward, states) for name, reward in rewards.items()}
