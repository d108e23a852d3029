"""Notice a rule or a simulator whose answer does not follow from its state and its `rng`."""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from markov_exact.chains.rules.surroundings import Surroundings
from markov_exact.errors import InputError
from markov_exact.limits import watched

T = TypeVar("T")

_ATTEMPTS = 3  # another thread may have drawn meanwhile
_ASKED, _SHARE = 32, 512  # so many states are asked again, and one in so many more
_SECONDS, _TIME_SHARE = 0.02, 50
_ASKED_IN_DOUBT, _SECONDS_IN_DOUBT = 5000, 0.2
_STRIDE = 2**61 - 1  # a prime, so its multiples reach every state, in a scattered order

_is_trusted: ContextVar[bool] = ContextVar("is_trusted", default=False)


@contextmanager
def trusting(is_trusted: bool) -> Iterator[None]:
    """Ask nothing again inside, if the same code has just been checked."""
    token = _is_trusted.set(is_trusted)
    try:
        yield
    finally:
        _is_trusted.reset(token)


def other_randomness() -> InputError:
    """Return the error for a step that the same draws do not take to the same result."""
    return InputError(
        "the step uses other randomness than rng, such as random or numpy.random, or changes "
        "something outside itself; make every draw with rng.bernoulli, binomial, choice or sample, "
        "and keep all that changes in the state."
    )


class Watch:
    """Some functions from now on, with the global generators and those that they refer to."""

    def __init__(self, functions: Iterable[Any]) -> None:
        self._surroundings, self._began = Surroundings(functions), time.thread_time()
        self._generators = [random.random.__self__, np.random.get_bit_generator()]  # type: ignore[attr-defined]
        self._has_system_generator = False  # which has no state to watch
        for value in self._surroundings.objects:
            if isinstance(value, random.SystemRandom):
                self._has_system_generator = True
            elif isinstance(value, np.random.Generator | np.random.RandomState):
                self._generators.append(value._bit_generator)  # type: ignore[union-attr]
            elif isinstance(value, random.Random | np.random.BitGenerator):
                self._generators.append(value)
        self._latest = self._states()

    def _states(self) -> list[Any]:
        return list(map(_state_of, self._generators))

    def without_draws(self, work: Callable[[], T]) -> T:
        """Return ``work()``, or raise if it draws from any of the generators."""
        result, has_draws = self.attempt(work)
        if has_draws or self._has_system_generator:
            raise other_randomness()
        return result

    def attempt(self, work: Callable[[], T]) -> tuple[T, bool]:
        """Return ``work()``, and whether it draws from any of the generators."""
        for _ in range(_ATTEMPTS):
            result, before, self._latest = work(), self._latest, self._states()
            if before == self._latest:
                return result, False
        return result, True

    def first_unrepeatable(self, count: int, is_same_again: Callable[[int], bool]) -> int | None:
        """Ask some of `count` questions again. Return one whose answer is not fixed, if found.

        If a generator has moved, all are asked. If something else has changed, as a counter does,
        they are asked many times over.
        """
        if _is_trusted.get():
            return None
        seconds = _SECONDS + (time.thread_time() - self._began) / _TIME_SHARE
        has_changed, before = self._surroundings.have_changed(), self._latest
        self._latest = self._states()
        if before != self._latest:
            for place in watched(range(count)):
                is_same, has_draws = self.attempt(partial(is_same_again, place))
                if has_draws or not is_same:
                    return place
        found = _first_to_differ(
            count, is_same_again, min(count, _ASKED + count // _SHARE), seconds
        )
        if found is None and (has_changed or self._surroundings.have_changed()):
            return _first_to_differ(count, is_same_again, _ASKED_IN_DOUBT, _SECONDS_IN_DOUBT)
        return found


def _first_to_differ(
    count: int, is_same_again: Callable[[int], bool], turns: int, seconds: float
) -> int | None:
    deadline = time.thread_time() + seconds
    for turn in range(turns):
        place = turn * _STRIDE % count
        with _seeding(deadline) as seeds:
            is_same = is_same_again(place)
        if seeds or not is_same:
            return place
        if time.thread_time() > deadline:
            break
    return None


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    state = generator.state
    parts = [*state["state"].values(), state.get("has_uint32"), state.get("buffer_pos")]
    return [part.tobytes() if isinstance(part, np.ndarray) else part for part in parts]


_SEED = random.Random.seed.__code__
_FROM_THE_SYSTEM = {
    id(getattr(random.SystemRandom, name).__code__)
    for name in ("random", "getrandbits", "randbytes")
}


@contextmanager
def _seeding(deadline: float) -> Iterator[list[str]]:
    """Yield the functions that take random bits from the system, as a fresh generator does.

    Python's profiling hook sees that. It is slow, so it ends at the `deadline`.
    """
    found = list[str]()

    def notice(frame: FrameType, event: str, _argument: Any) -> None:
        if event != "call":
            return
        code, caller = frame.f_code, frame.f_back
        if id(code) in _FROM_THE_SYSTEM or (code is _SEED and frame.f_locals["a"] is None):
            assert caller is not None
            # RandomState(seed) takes bits and drops them, and a solver's only pick its route.
            is_solver = caller.f_globals.get("__name__", "").startswith(("markov_exact.", "scipy."))
            if not is_solver and "RandomState" not in caller.f_code.co_names:
                found.append(caller.f_code.co_name)
        elif time.thread_time() > deadline:
            sys.setprofile(None)

    if sys.getprofile() is not None:  # a profiler has the hook
        yield found
        return
    sys.setprofile(notice)
    try:
        yield found
    finally:
        sys.setprofile(None)
