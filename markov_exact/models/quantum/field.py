"""The transverse field as a function of time."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import ZERO, Expression, rational, symbol
from markov_exact.arithmetic.input.parameters import STEP, called, constant_sign, listed
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import is_narrow, working_precision
from markov_exact.arithmetic.signs import sign
from markov_exact.caching import cached_property
from markov_exact.errors import InputError, excerpt
from markov_exact.modelling.schedules import formula_of
from markov_exact.models.quantum.jumps import Segment, cut_at_jumps
from markov_exact.models.quantum.series import TIME
from markov_exact.models.quantum.tracing import rough_value, traced_formula

_MOST_POINTS = 10**6
_FLOAT_ONE = read_number(1.0)  # a factor that changes the kind of a number, and rounds nothing


def read_field(value: Any) -> Expression:
    """Return one value of gamma."""
    gamma = read_number(value, "gamma")
    if constant_sign(gamma) == -1:
        raise InputError(f"gamma must be 0 or more, not {gamma}.")
    return gamma


def read_time(value: Any) -> Expression:
    """Return a time of 0 or more."""
    time = read_number(value, "time")
    if time.symbols or constant_sign(time) == -1:
        raise InputError(f"time must be a number, 0 or more, not {excerpt(value)}.")
    return time


def float_within(time: Expression) -> float:
    """Return a time rounded down, since a schedule such as 1 - 10*t is negative past its end."""
    rounded = float(LOOSE_FLOATS.number(time))
    if time.op == "float":  # the schedule's text may hold the decimal that this float prints as
        time = read_number(repr(rounded))
    return (
        math.nextafter(rounded, 0) if constant_sign(time - read_number(rounded)) == -1 else rounded
    )


class Field:
    """A number, a schedule, a formula in t or n, (time, gamma) points, or a function of time."""

    def __init__(self, given: Any) -> None:
        self._is_function = False
        if isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim):
            self._given = _joined(given)
        elif (formula := formula_of(given, "gamma")) is None:
            self._is_function = True
            self._given = [Segment(fmpq(0), traced_formula(given))]
        else:
            self._given = [Segment(fmpq(0), formula.substitute({STEP: symbol(TIME)}))]
        is_fixed = len(self._given) == 1 and TIME not in self._given[0].formula.symbols
        self.constant = self._given[0].formula if is_fixed and not self._is_function else None

    @cached_property
    def _starts(self) -> list[fmpq]:
        return [segment.start for segment in self._given]

    def segments(self, end: Expression) -> list[Segment]:
        """Return the segments that start by the time `end`, with no floats in their formulas."""
        found = [Segment(x.start, x.formula.exact()) for x in self._given[: self._count_until(end)]]
        return [*found[:-1], *cut_at_jumps(found[-1], end)]  # only points give several

    def _count_until(self, time: Expression) -> int:
        return bisect_right(self._starts, 0, key=lambda start: sign(start - time.exact()))

    def at(self, time: Expression) -> Expression:
        """Return the exact value at a time. That of a function is of the kind of floats."""
        value = self.limit(self._given[self._count_until(time) - 1].formula, time)
        return value * _FLOAT_ONE if self._is_function else value

    def limit(self, formula: Expression, time: Expression) -> Expression:
        """Return the value of a formula that holds at `time` or on one side of it."""
        with _naming(time):
            value = formula.substitute({TIME: time})
            # In floats 1 - 0.1 * 10 is 0, though 0.1 is a little over a tenth.
            if self._is_function and sign(value.exact()) < 0 and 0 in rough_value(formula, time):
                return ZERO
            return read_field(value)

    def floats(self, times: Iterable[float]) -> Array:
        """Return the values at some times, each rounded once."""
        with working_precision(128):
            return np.array([self._float(float(time)) for time in times])

    def _float(self, time: float) -> float:
        formula = self._given[bisect_right(self._starts, to_fmpq(time)) - 1].formula
        ball = enclose(formula, {TIME: arb(time)})
        if 0 < ball < 1e300 and is_narrow(ball, 20):
            return float(ball)
        return float(LOOSE_FLOATS.number(self.at(rational(time)).exact()))


def sampled_points(function: Callable[[float], Any], times: Array) -> list[tuple[float, Any]]:
    """Return the (time, gamma) points of a function at some times."""
    if not callable(function):
        raise InputError(f"function must be a function of the time, not {excerpt(function)}.")
    points = []
    for time in times.tolist():
        value = called(function, time, "gamma")
        value = value[()] if isinstance(value, np.ndarray) else value  # as SciPy's splines give
        with _naming(rational(time)):
            read_field(value)
        points.append((time, value))
    return points


@contextmanager
def _naming(time: Expression) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = f"At time {float(LOOSE_FLOATS.number(time)):g}: {error}"
        raise type(error)(message) from error.__cause__


def _joined(points: Any) -> list[Segment]:
    """Join (time, gamma) points by straight lines. The last value stays."""
    corners: list[tuple[fmpq, Expression]] = []
    for point in listed("gamma", points, _MOST_POINTS):
        if isinstance(point, str) or not np.iterable(point) or len(pair := list(point)) != 2:
            raise InputError(f"A list for gamma holds (time, gamma) pairs, not {excerpt(point)}.")
        time, gamma = read_time(pair[0]).exact().value, read_field(pair[1])
        if time is None or gamma.symbols or (time < corners[-1][0] if corners else time != 0):
            raise InputError(
                f"The point {excerpt(point)} of gamma is out of place; give numbers, at rational "
                "times that start from 0 and never fall."
            )
        corners.append((time, gamma))
    if not corners:
        raise InputError("The list for gamma is empty; give (time, gamma) pairs from time 0 on.")
    lines = [
        Segment(start, first + (last - first) * ((symbol(TIME) - start) / (end - start)))
        for (start, first), (end, last) in pairwise(corners)
        if start < end
    ]
    return [*lines, Segment(*corners[-1])]
