"""Whether a numerical answer is a float or an `Interval`, and when its bounds are close enough."""

from __future__ import annotations

from typing import NamedTuple

from flint import fmpq

from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import read_digits
from markov_exact.arithmetic.values import Number, publish

_SMALLEST_SUBNORMAL = fmpq(2) ** -1074


def wants_floats(kind: Kind, digits: int | None) -> bool:
    """Return whether the answer is to be a float: floats went in, and no digits were asked for."""
    return kind is Kind.FLOAT and digits is None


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
