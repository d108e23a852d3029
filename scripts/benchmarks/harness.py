"""Time one job beside its peer, on the same input, and compare the answers.

Each other module of this folder has a function ``rows(seed)`` that yields `Row`s.
"""

from __future__ import annotations

import ctypes
import gc
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_PROCESS = Path("/proc/self")
_REPEAT_FOR_SECONDS = 1.5
_MAX_REPEATS = 50


@dataclass(frozen=True)
class Row:
    """One comparison. `ours` and `theirs` start from the same ready input and cache nothing.

    A row without `theirs` measures reach; `agree` then gets None as the peer's answer.
    """

    job: str
    size: str
    peer: str
    target: float | None  # the least ratio aimed at; None for a size shown only for comparison
    ours: Callable[[], Any]
    theirs: Callable[[], Any] | None
    agree: Callable[[Any, Any], bool]
    long: bool = False  # takes over half a minute; runs only with --long
    group: str | None = None  # rows of one group share a target on their geometric mean


class Measurement(NamedTuple):
    """The best time of a few calls, the memory that the first one added, and its answer."""

    seconds: float
    peak_bytes: int | None
    answer: Any


def measure(call: Callable[[], Any]) -> Measurement:
    """Run `call` once, and again while that is cheap; both sides are treated alike."""
    gc.collect()
    before = _reset_peak()
    first, answer = _timed(call)
    peak = None if before is None else max(0, _resident("VmHWM") - before)
    times = [first]
    # A second call within reach also leaves out the imports and compilation of the first.
    while len(times) < _MAX_REPEATS and (
        sum(times[1:]) < _REPEAT_FOR_SECONDS and first < 10 * _REPEAT_FOR_SECONDS
    ):
        times.append(_timed(call)[0])
    return Measurement(min(times), peak, answer)


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def _reset_peak() -> int | None:
    """Restart Linux's record of peak memory, and return the memory now in use."""
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or memory freed by earlier rows would be reused
        (_PROCESS / "clear_refs").write_text("5")
    except OSError:
        return None
    return _resident("VmRSS")


def _resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", (_PROCESS / "status").read_text())[0])
