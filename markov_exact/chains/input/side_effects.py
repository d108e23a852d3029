"""`rng.call` follows only the value of a result. Refuse a function that does more than give one."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from numbers import Number
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from markov_exact.chains.input.draws import RandomSource
from markov_exact.errors import InputError, excerpt

_MOST_PARTS = 200  # of one object, and objects; larger ones are tables that are only read


class Surroundings:
    """A function's arguments, its object and the variables of its closure, as they are now."""

    def __init__(self, function: Any, arguments: Iterable[Any]) -> None:
        cells = getattr(function, "__closure__", None) or ()
        found = [*arguments, getattr(function, "__self__", None), *cells]
        self._held, seen = list[tuple[Any, dict[Any, Any]]](), set[int]()
        for owner in found:
            if id(owner) not in seen and len(seen) < _MOST_PARTS and (parts := _parts(owner)):
                seen.add(id(owner))
                self._held.append((owner, parts))
                found += parts.values()

    def require_unchanged(self) -> None:
        """Raise if a part was replaced. A new key is let be, since that is how a memo grows."""
        for owner, before in self._held:
            now = _parts(owner)
            if not all(_is_same(part, now.get(key, part)) for key, part in before.items()):
                raise InputError(
                    "the function given to rng.call changes an argument, an attribute or a "
                    "variable outside itself, and only its result is followed; let it work on a "
                    "copy and return all that it finds, or call it directly as f(..., rng)."
                )


def require_plain(result: Any) -> None:
    """Equal results are merged and used again in other runs, so equality must be all there is."""
    if isinstance(result, tuple | frozenset):
        parts = list(result)
    elif is_dataclass(result) and _is_compared_whole(result):
        parts = [getattr(result, field.name) for field in fields(result)]
    elif isinstance(result, Number | str | bytes | Enum | np.generic | range | None):
        return
    else:
        raise InputError(
            f"rng.call follows results by their value, and {excerpt(result)} may be more than "
            "that; return numbers, text or tuples of them, such as a position in a list, or call "
            "the function directly as f(..., rng)."
        )
    for part in parts:
        require_plain(part)


def _is_compared_whole(record: Any) -> bool:
    options = record.__dataclass_params__
    return options.eq and options.frozen and all(field.compare for field in fields(record))


def _parts(owner: Any) -> dict[Any, Any]:
    if isinstance(owner, int | str | RandomSource | FunctionType | ModuleType | type):
        return {}
    if isinstance(owner, np.ndarray):
        return {0: owner.tobytes()} if owner.size <= _MOST_PARTS else {}
    if isinstance(owner, list | tuple | set | dict | bytearray):
        if len(owner) > _MOST_PARTS:
            return {}
        return dict(owner) if isinstance(owner, dict) else dict(enumerate([len(owner), *owner]))
    if isinstance(owner, CellType):
        with suppress(ValueError):  # a variable that has no value yet
            return {0: owner.cell_contents}
    return dict(getattr(owner, "__dict__", {}))


def _is_same(before: Any, now: Any) -> bool:
    return before is now or (type(before) is type(now) is bytes and before == now)
