"""Whether a numerical answer is a float or an `Interval`, and when its bounds are close enough."""

from __future__ import annotations

from typing import NamedTuple

from flint import fmpq

from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import read_digits
from markov_exact.arithmetic.values import Number, publish

_SMALLEST_SUBNORMAL = fmpq(2) ** -1074
_MOST_EXACT_STEPS, _MOST_EXACT_WORDS = 100, 10_000


def wants_floats(kind: Kind, digits: int | None) -> bool:
    """Return whether the answer is to be a float: floats went in, and no digits were asked for."""
    return kind is Kind.FLOAT and digits is None


def spares_fractions(kind: Kind, digits: int | None, steps: int, words: int = 0) -> bool:
    """Return whether `digits` turn a rational answer into an interval, since it would be long.

    It comes of so many `steps` of a matrix that takes so many machine `words`.
    """
    is_long = steps > _MOST_EXACT_STEPS or words > _MOST_EXACT_WORDS
    return kind is Kind.RATIONAL and digits is not None and is_long


class AnswerForm(NamedTuple):
    """A float or an `Interval`, to be made from bounds that agree to so many `digits`."""

    is_float: bool
    digits: int

    @classmethod
    def of(cls, kind: Kind, digits: int | None, float_digits: int) -> AnswerForm:
        """Return the form that the user's `digits` ask for. A float takes `float_digits`."""
        is_float = wants_floats(kind, digits)
        return cls(is_float, float_digits if is_float else read_digits(digits))

    def is_settled_by(self, bounds: Interval) -> bool:
        """Return whether bounds on a nonnegative answer are narrow, or show that its float is 0."""
        return bounds.is_narrow(self.digits) or (
            self.is_float and bounds.high < _SMALLEST_SUBNORMAL
        )

    def publish(self, bounds: Interval) -> Number:
        """Return the answer that lies within `bounds`."""
        if self.is_float:
            return publish(float(bounds))
        return Interval(bounds.low, bounds.high, self.digits)
