"""Tell apart the ways to give a set of states: its members, a mask, or a predicate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from markov_exact.chains.input.alignment import align, full_vector, is_frame, is_numbered, is_series
from markov_exact.chains.input.numerals import require_states_meant
from markov_exact.chains.partitions import require_listable
from markov_exact.chains.states import States
from markov_exact.errors import USER_FAULTS, InputError, excerpt
from markov_exact.limits import checkpoint

_BOOLEAN = (bool, np.bool_)


def member_positions(members: Any, states: States) -> list[int]:
    """Return the positions of the members of a set, in rising order."""
    if not isinstance(members, Iterable):
        return _passing(members, states)
    if not isinstance(members, Mapping | np.ndarray) and not hasattr(members, "shape"):
        members = list(members)
        if any(isinstance(member, np.ndarray) and member.ndim for member in members[:1]):
            raise InputError("An array is no state; in place of np.where(mask), give the mask.")
    if not _is_mask(members, states):
        return sorted(set(map(states.index, members)))
    if is_frame(members) and members.to_numpy().dtype != bool:  # even 0 and 1 might list states
        raise InputError(
            "A DataFrame is not a set of states; pick the column that lists them, or map each to "
            "True or False."
        )
    places, flags = align(members, states, "The boolean mask").entries()
    if not all(map(_is_flag, flags)):
        raise InputError(
            f"{excerpt(members)} is not a set of states; list the states, or map each to True or "
            "False."
        )
    return sorted(places[flags.astype(bool)].tolist())


def _passing(test: Callable[[Any], Any], states: States) -> list[int]:
    """Return the positions of the states that pass a user's test."""
    require_listable(states.size)
    require_states_meant(test, states)
    chosen = []
    for index, state in enumerate(states):
        checkpoint()
        try:
            verdict = test(state)
        except USER_FAULTS as error:
            raise InputError(
                f"The test fails at state {excerpt(state)} ({type(error).__name__}: {error}); "
                "make it return True or False for every state."
            ) from error
        if not isinstance(verdict, Integral | np.bool_) or verdict not in (0, 1):
            raise InputError(
                f"The test gives {excerpt(verdict)} at state {excerpt(state)}; "
                "make it return True or False."
            )
        if verdict:
            chosen.append(index)
    return chosen


def _is_flag(value: Any) -> bool:
    return isinstance(value, (*_BOOLEAN, Real)) and value in (0, 1)


def _is_mask(members: Any, states: States) -> bool:
    if is_frame(members) or isinstance(members, Mapping) or np.ma.is_masked(members):
        return True
    if is_series(members) and members.hasnans:
        raise InputError(
            f"The set of states has no value at {excerpt(members.index[members.isna()][0])}; "
            "call fillna(False) on a mask, or dropna() on a list of states."
        )
    if is_series(members) and members.dtype.kind in "iuf" and 0 < len(members) < states.size:
        # An unnamed index of integers is what filtering leaves of a table's row numbers.
        is_by_state = members.index.name is not None or members.index.dtype.kind not in "iu"
        if is_by_state and all(name in states for name in members.index):
            raise InputError(
                "A Series of numbers for some states is no set of states; give its index, or "
                "True or False for each state."
            )
    if len(members) == 0 or not all(map(_is_flag, members)):
        return False
    named = [states.name(place) for place in map(states.find, (0, 1)) if place is not None]
    is_boolean = all(isinstance(flag, _BOOLEAN) for flag in members)
    if is_boolean and not any(isinstance(name, _BOOLEAN) for name in named):
        return True
    is_full = len(members) == states.size
    if not named:
        return is_full or is_series(members)
    # The flags are states as well. Nobody lists a state twice, but a mask repeats its flags. On
    # two states it need not, and an array is as likely an indicator as a list of them.
    is_array = not isinstance(members, list) and (is_boolean or states.size > 1)
    index = members.index.tolist() if is_series(members) else []
    has_states_beside = not is_numbered(index) and all(name in states for name in index)
    if has_states_beside or (is_full and (is_array or len(set(members)) < len(members))):
        raise InputError(
            f"{excerpt(np.asarray(members).tolist())} could list states or be a mask; give the "
            "states as a set, or the mask as booleans, by astype(bool) or as a dict from each "
            "state to True or False."
        )
    return False


def named_blocks(partition: Any, states: States) -> Any:
    """Return the blocks of ``{name: block}`` or of ``{state: name of its block}``, or a list's."""
    if not isinstance(partition, Mapping) and not is_series(partition):
        if isinstance(partition, list | np.ndarray) and any(isinstance(x, Real) for x in partition):
            raise InputError(
                "A partition is a list of blocks; for a block number for each state, give "
                "dict(zip(chain.states, numbers))."
            )
        return partition
    values = [value for _, value in partition.items()]
    if not any(key in states for key, _ in partition.items()) and not is_series(partition):
        return values
    if all(isinstance(value, Iterable) and not isinstance(value, str | tuple) for value in values):
        return values
    blocks: dict[Any, list[Any]] = {}
    names = full_vector(partition, states, "The partition").tolist()
    for state, name in zip(states, names, strict=True):
        blocks.setdefault(name, []).append(state)
    return list(blocks.values())
