"""Which results of a draw are so alike that no code can tell them apart, and may be merged."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import Enum
from numbers import Number
from typing import Any

import numpy as np

_SIMPLE = frozenset({int, bool, str})


def likeness(value: Any) -> Any:
    """Return what equal values must also share, or None if a value may be more than it seems.

    That is their types, since 1, True and 1.0 are equal.
    """
    kind = type(value)
    if kind in _SIMPLE:
        return kind
    if isinstance(value, tuple | frozenset) and not getattr(value, "__dict__", None):
        if kind is tuple and _SIMPLE.issuperset(kinds := tuple(map(type, value))):
            return kinds
        parts = list(value)
    elif is_dataclass(value) and _is_compared_whole(value):
        parts = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, float | complex | Decimal | np.inexact | range):
        return kind, repr(value)  # 0.0 equals -0.0
    else:
        return kind if isinstance(value, Number | str | bytes | Enum | np.generic | None) else None
    if None in (found := tuple(map(likeness, parts))):
        return None
    return kind, frozenset(zip(parts, found, strict=True)) if kind is frozenset else found


def _is_compared_whole(record: Any) -> bool:
    options = record.__dataclass_params__
    return options.eq and options.frozen and all(field.compare for field in fields(record))
