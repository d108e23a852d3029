"""The places where matplotlib and pandas read a result without a hook to tell us so.

`Axes.bar` loops over its heights, where a mapping gives its keys. `DataFrame.dot` and the DataFrame
constructor call `np.asarray`, which passes no names, and they ignore `__pandas_priority__`. Each
would be silently wrong, and only the calling frame, which is read and never changed, sets them
apart from a use that must work. If a library changes, these checks stop applying, which the tests
of results as arrays reveal.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import FrameType
from typing import Any

from markov_exact.chains.input.alignment import axis_names, find_state, is_numbered
from markov_exact.chains.states import States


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
        names = _first_result_states(caller.f_back)
    return names if any(find_state(name, states) is not None for name in names) else None


def _first_result_states(builder: FrameType | None) -> list[Any]:
    """Where pandas numbers the rows, the first result among the columns sets their order."""
    if builder is None or builder.f_code.co_name != "_homogenize":
        return []
    results = (x for x in builder.f_locals.get("data", ()) if hasattr(x, "_operand"))
    return next((list(result.states) for result in results), [])


def _package(caller: FrameType) -> str:
    return str(caller.f_globals.get("__name__")).partition(".")[0]
