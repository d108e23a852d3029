"""Refuse, from an estimate, work that would not fit in memory or not end in reasonable time."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral

from markov_exact.errors import InputError, TooLargeError, excerpt

DEFAULT_SECONDS = 1800.0
_MEMORY_SHARE = 0.7
_ALWAYS_FITS = 2**26

_seconds: ContextVar[float] = ContextVar("seconds", default=DEFAULT_SECONDS)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Within the block, refuse any step that is estimated to take longer than `seconds`.

    Nothing is interrupted: the limit is compared with estimates, before the work starts.
    The default is half an hour.
    """
    if not seconds > 0:
        raise InputError(f"The time limit must be a positive number of seconds, not {seconds}.")
    token = _seconds.set(seconds)
    try:
        yield
    finally:
        _seconds.reset(token)


def seconds_allowed() -> float:
    """Return the time limit in force."""
    return _seconds.get()


@cache
def memory_allowed() -> float:
    """Return the bytes that one step may use: a share of the memory this process can have."""
    import psutil

    total = float(psutil.virtual_memory().total)
    if os.name == "posix":
        import resource

        cap = resource.getrlimit(resource.RLIMIT_AS)[0]
        total = total if cap == resource.RLIM_INFINITY else min(total, cap)
    return _MEMORY_SHARE * total


def require_affordable(
    task: str,
    *,
    memory: float = 0,
    seconds: float = 0,
    way_out: str = "use to_float() or a smaller model",
) -> None:
    """Raise `TooLargeError` if `task` needs too many bytes of `memory` or too many `seconds`.

    Estimates may be integers of any size.
    """
    if memory > _ALWAYS_FITS and memory > memory_allowed():
        raise TooLargeError(
            f"{task} needs about {magnitude(memory // 2**20)} MB of memory and "
            f"{magnitude(memory_allowed() // 2**20)} MB can be used; {way_out}."
        )
    if seconds > seconds_allowed():
        raise TooLargeError(
            f"{task} would take about {magnitude(seconds)} s, past the limit of "
            f"{seconds_allowed():g} s; {way_out}, or raise the limit with time_limit()."
        )


def magnitude(amount: float) -> str:
    """Return a count of any size in a few characters.

    >>> magnitude(4096), magnitude(2**2000)
    ('4,096', '10^602')
    """
    if amount == math.inf:
        return "10^308 or more"
    return f"{round(amount):,}" if amount < 10**13 else f"10^{round(math.log10(amount))}"


def whole_number(name: str, value: object, least: int = 0, most: int | None = None) -> int:
    """Return `value` as an `int`, or say why it is not a whole number from `least` to `most`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {excerpt(value)}.")
    if most is not None and int(value) > most:
        raise TooLargeError(f"{name} can be at most {most:,}, not {excerpt(value)}.")
    return int(value)
