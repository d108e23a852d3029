"""What a user's function can read and change besides its result: the objects that it refers to."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from numbers import Number
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from markov_exact.chains.rules.plain_values import likeness

_MOST_PARTS = 200  # of one object, and objects; larger ones are tables that are only read
_LIBRARIES = sys.stdlib_module_names | {"markov_exact", "mpmath", "numpy", "scipy", "sympy"}
_VALUES = (int, float, str, bytes, type(None))


class Surroundings:
    """Some functions and arguments, with all that they refer to, as it is now."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.objects = list({id(root): root for root in roots}.values())
        self._held, seen = list[tuple[Any, dict[Any, Any]]](), set(map(id, self.objects))
        for owner in self.objects:
            if (parts := _parts(owner)) is None:
                continue
            if not isinstance(owner, tuple):
                self._held.append((owner, parts))
            for part in parts.values():
                is_new = id(part) not in seen and not isinstance(part, _VALUES)
                if is_new and len(seen) < _MOST_PARTS:
                    seen.add(id(part))
                    self.objects.append(part)

    def have_changed(self, memos_grow: bool = True) -> bool:
        """Return whether a part was replaced. A new key is let be, since that is how a memo grows.

        From then on it is watched too.
        """
        for owner, before in self._held:
            if (now := _parts(owner)) is None:
                continue
            if not all(key in now and _is_same(part, now[key]) for key, part in before.items()):
                return True
            if len(now) > len(before):
                if isinstance(owner, dict) and not memos_grow:
                    return True
                before.update(now)
        return False


def _parts(owner: Any) -> dict[Any, Any] | None:
    """Return what an object holds, or None if that is not watched."""
    if isinstance(owner, FunctionType):
        return None if _is_of_a_library(owner) else _variables(owner)
    if isinstance(owner, list | tuple | set | dict | bytearray | deque):
        if len(owner) > _MOST_PARTS:
            return None
        return dict(owner) if isinstance(owner, dict) else dict(enumerate([len(owner), *owner]))
    if isinstance(owner, np.ndarray):
        return {0: owner.tobytes()} if owner.size <= _MOST_PARTS else None
    if isinstance(owner, partial):
        return dict(enumerate([owner.func, *owner.args])) | owner.keywords
    if isinstance(owner, MethodType | BuiltinMethodType):
        return {0: owner.__self__, 1: getattr(owner, "__func__", None)}
    if isinstance(owner, type):
        return None if _is_of_a_library(owner) else dict(vars(owner), __base__=owner.__base__)
    if isinstance(owner, (*_VALUES, Number, ModuleType)) or _home(type(owner)) == "markov_exact":
        return None
    parts = dict(getattr(owner, "__dict__", {}), __class__=type(owner))
    for name in () if _is_of_a_library(type(owner)) else getattr(owner, "__slots__", ()):
        with suppress(AttributeError):  # a slot that has no value yet
            parts[name] = object.__getattribute__(owner, name)
    return parts


def _is_of_a_library(code: Any) -> bool:
    """A library's code keeps caches and generators of its own, which alter no result."""
    return _home(code) in _LIBRARIES


def _home(code: Any) -> str:
    return str(code.__module__).partition(".")[0]


def _variables(function: FunctionType) -> dict[Any, Any]:
    found: dict[Any, Any] = dict(enumerate(function.__defaults__ or ()))
    found |= vars(function) | (function.__kwdefaults__ or {})
    for name in _global_names(function.__code__):
        if name in function.__globals__:
            found["global", name] = function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            found["cell", name] = cell.cell_contents
    return found


@lru_cache(maxsize=256)
def _global_names(code: CodeType) -> tuple[str, ...]:
    inner = (x for x in code.co_consts if isinstance(x, CodeType))
    return sum(map(_global_names, inner), code.co_names)


def _is_same(before: Any, now: Any) -> bool:
    if before is now:
        return True
    kinds = likeness(before)
    return kinds is not None and kinds == likeness(now) and bool(before == now)
