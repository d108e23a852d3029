"""The transverse field as a function of time."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.precision import is_narrow, working_precision
from markov_exact.arithmetic.reading import read_number
from markov_exact.errors import InputError, excerpt
from markov_exact.models.parameters import STEP, called, constant_sign
from markov_exact.models.schedules import formula_of

TIME = "t"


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
    """A number, a schedule, a formula in t or n, or a function of a float time."""

    def __init__(self, given: Any) -> None:
        self.given = given
        formula = formula_of(given, "gamma")
        self.formula = formula and formula.substitute({STEP: symbol(TIME)})
        self.varies = self.formula is None or TIME in self.formula.symbols

    def at(self, time: Expression) -> Expression:
        """Return the exact value at a time."""
        try:
            if self.formula is None:
                return read_field(called(self.given, float(LOOSE_FLOATS.number(time)), "gamma"))
            return read_field(self.formula.substitute({TIME: time}))
        except InputError as error:
            message = f"At time {float(LOOSE_FLOATS.number(time)):g}: {error}"
            raise type(error)(message) from error.__cause__

    def floats(self, times: Iterable[float]) -> Array:
        """Return the values at some times, each rounded once."""
        with working_precision(128):
            return np.array([self._float(float(time)) for time in times])

    def _float(self, time: float) -> float:
        if self.formula is not None:
            ball = enclose(self.formula, {TIME: arb(time)})
            if 0 < ball < 1e300 and is_narrow(ball, 20):
                return float(ball)
        return float(LOOSE_FLOATS.number(self.at(read_number(time)).exact()))
