"""Flint's working precision, and the one loop that raises it."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from flint import acb, arb, ctx

from markov_exact.arithmetic.interval import DEFAULT_DIGITS, ComplexInterval, Interval
from markov_exact.errors import MarkovError, UndecidedError
from markov_exact.limits import checkpoint, whole_number

MAX_DIGITS = 100_000
MAX_EXTRA_BITS = 2**17  # beyond the digits asked for
_GUARD_BITS = 40

T = TypeVar("T")

# Flint has one precision for the whole process, so threads take turns.
_PRECISION_LOCK = threading.RLock()


class PrecisionTooLow(MarkovError):
    """Raised inside `refine` to ask for more bits, with the enclosure reached, if any."""

    def __init__(self, enclosure: Any = None) -> None:
        super().__init__("The working precision was too low.")
        self.enclosure = enclosure


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Compute with balls of `bits` bits. Every operation on a ball belongs inside this block."""
    with _PRECISION_LOCK, ctx.workprec(bits):
        yield


def read_digits(digits: int | None) -> int:
    """Return the number of digits that a `digits=` argument asks for."""
    return DEFAULT_DIGITS if digits is None else whole_number("digits", digits, 1, MAX_DIGITS)


def bits_for(digits: int) -> int:
    """Return the bits that hold `digits` decimal digits."""
    return math.ceil(digits * math.log2(10))


def refine(
    attempt: Callable[[int], T],
    digits: int = DEFAULT_DIGITS,
    what: str = "The result",
    max_extra_bits: int = MAX_EXTRA_BITS,
) -> T:
    """Return ``attempt(bits)``, doubling the precision while it raises `PrecisionTooLow`."""
    bits, cap = bits_for(digits) + _GUARD_BITS, bits_for(digits) + max_extra_bits
    best = None
    while True:
        checkpoint()
        try:
            with working_precision(bits):
                return attempt(bits)
        except PrecisionTooLow as shortfall:
            best = best if shortfall.enclosure is None else shortfall.enclosure
        except UndecidedError as error:
            error.enclosure = best if error.enclosure is None else error.enclosure
            raise
        if bits >= cap:
            raise UndecidedError(
                f"{what} was not settled at the cap of {cap:,} bits; it may rest on an exact "
                "zero or tie that could not be proved. The error's `enclosure` is the best found.",
                best,
            )
        bits = min(2 * bits, cap)


def is_narrow(ball: arb | acb, digits: int) -> bool:
    """Return whether a ball is a point, or has a relative width below ``10**-digits``."""
    # The radius is below 2**-accuracy of the midpoint, so four spare bits cover the width.
    return bool(ball.is_finite() and ball.rel_accuracy_bits() >= bits_for(digits) + 4)


def rough_enclosure(ball: arb | acb, digits: int) -> Interval | ComplexInterval | None:
    """Return what a ball that is still too wide has proved, if that can be written down."""
    try:
        kind = ComplexInterval if isinstance(ball, acb) else Interval
        return kind.from_ball(ball, digits) if ball.is_finite() else None
    except MarkovError:
        return None
