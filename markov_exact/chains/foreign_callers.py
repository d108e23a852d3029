"""The places where matplotlib and pandas read a result without a hook to tell us so.

`Axes.bar` loops over its heights, where a mapping gives its keys. `DataFrame.dot` and the DataFrame
constructor call `np.asarray`, which passes no names, and they ignore `__pandas_priority__`. Each
would be silently wrong, and only the calling frame, which is read and never changed, sets them
apart from a use that must work. If a library changes, these checks stop applying, which the tests
of results as arrays reveal.
"""

from __future__ import annotations

from collections.abc import Sequence, Sized
from types import FrameType
from typing import Any, cast

from markov_exact.chains.input.alignment import axis_names, find_state, is_numbered
from markov_exact.chains.states import States
from markov_exact.errors import InputError


def is_matplotlib(caller: FrameType) -> bool:
    """Return whether matplotlib iterates, as `bar` does over heights, and so wants values."""
    return _package(caller) == "matplotlib"


def pandas_axis(caller: FrameType, states: States) -> Sequence[Any] | None:
    """Return the names along which pandas is about to lay a result, by position."""
    if _package(caller) != "pandas":
        return None
    if caller.f_code.co_name == "dot":  # frame @ result, series @ result
        return axis_names(caller.f_locals["self"].axes[-1])
    is_building = caller.f_code.co_name in ("sanitize_array", "__init__")
    index = caller.f_locals.get("index") if is_building else None
    if index is None:
        return None
    names = list(index)  # of a new DataFrame, perhaps given afresh by the user
    if type(index).__name__ == "RangeIndex" and is_numbered(names):
        _require_no_index_needed(caller.f_back, states)
        return None
    return names if any(find_state(name, states) is not None for name in names) else None


def _require_no_index_needed(builder: FrameType | None, states: States) -> None:
    """Where pandas numbers the rows, only a further column can name them, and in just one order."""
    if builder is None or builder.f_code.co_name not in ("_homogenize", "_sanitize_column"):
        return
    if (frame := builder.f_locals.get("self")) is None:
        columns = builder.f_locals.get("data", ())
    else:
        columns = [column for _, column in frame.items()]
    results = [column for column in columns if hasattr(column, "_operand")]
    places = (find_state(row, states) for row in range(states.size))
    if any(result.states != states for result in results):
        cause = "These results list their states in different orders"
    elif any(_lists_in_another_order(column, states) for column in columns):
        cause = "A column lists the states in another order than this result"
    elif len(results) == len(columns) and any(x not in (None, k) for k, x in enumerate(places)):
        cause = "The row numbers 0, 1, ... would pass for other states than theirs"
    else:
        return
    raise InputError(
        f"{cause}, and the table has no index; give each result as its to_pandas(), or pass index=."
    )


def _lists_in_another_order(column: Any, states: States) -> bool:
    if hasattr(column, "_operand") or not isinstance(column, Sized):
        return False
    names = list(cast(Any, column))
    # Numbers may be ranks, and need not be meant as states.
    places = [states.find(name) if isinstance(name, str) else None for name in names]
    return set(places) == set(range(states.size)) and places != list(range(states.size))


def _package(caller: FrameType) -> str:
    return str(caller.f_globals.get("__name__")).partition(".")[0]
