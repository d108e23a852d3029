"""Run a computation in the arithmetic that keeps the promise for its kind of input."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from flint import arb

from markov_exact.arithmetic.answer_form import wants_floats
from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    FUNCTIONS,
    RATIONALS,
    Arithmetic,
    Array,
    Balls,
    FloatsExhausted,
    Scalar,
)
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.interval import Interval, nearest_float
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.arithmetic.precision import (
    PrecisionTooLow,
    is_narrow,
    read_digits,
    refine,
    rough_enclosure,
)
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Number, Quotient
from markov_exact.errors import TooLargeError

FLOAT_DIGITS = 12  # asked of balls that stand in for floats: the promised nine, and a margin
_NEGLIGIBLE = 2.0**-1074
_EXACT_TEST_BITS = 512

Computation = Callable[[Arithmetic], Array | Quotient]


class Source(Protocol):
    """Something that a result depends on."""

    @property
    def kind(self) -> Kind:
        """The kind of number that the user gave."""

    @property
    def is_rational(self) -> bool:
        """Whether its exact values are rational, as those of a float matrix are."""


class Inputs(NamedTuple):
    """The joint kind of everything that a result depends on."""

    kind: Kind
    is_rational: bool

    @classmethod
    def of(cls, *sources: Source | Expression) -> Inputs:
        """Combine operators, expressions and other inputs."""
        return cls(
            combined_kind(*(source.kind for source in sources)),
            all(
                source.exact().value is not None
                if isinstance(source, Expression)
                else source.is_rational
                for source in sources
            ),
        )

    def irrational(self) -> Inputs:
        """Return the kind of a result with roots or exponentials, which fractions cannot hold."""
        return self._replace(kind=combined_kind(self.kind, Kind.IRRATIONAL))


def exact_arithmetic(source: Source) -> Arithmetic:
    """Return the arithmetic in which zeros and ties of `source` are decided."""
    return RATIONALS if source.is_rational else FUNCTIONS


def evaluate(
    compute: Computation,
    source: Source,
    digits: int | None = None,
    *,
    what: str = "The result",
    cancels: bool = False,
    zeros: Computation | None = None,
) -> Quotient:
    """Return ``compute(arithmetic)`` as exact values, intervals or floats good to nine digits.

    `compute` may put `math.inf` where the answer is infinite. In `Floats` it must be accurate in
    every entry, as a formula without subtraction is, or else raise `FloatsExhausted`; numpy's
    own underflow and overflow count as that. With `cancels` it is never run in `Floats`.

    Balls that keep holding 0 are settled by one run in exact arithmetic. If `compute` cannot be
    run so, or costs too much, give `zeros`: its entries are 0 exactly where those of `compute` are.
    """
    wanted = read_digits(digits)
    if source.kind is Kind.RATIONAL:
        return _as_quotient(compute(RATIONALS))
    if source.kind is Kind.SYMBOLIC:
        return _as_quotient(compute(FUNCTIONS))
    as_floats = wants_floats(source.kind, digits)
    if as_floats and not cancels:
        try:
            with np.errstate(all="raise"):
                return Quotient(_as_quotient(compute(FLOATS)).divided())
        except (FloatsExhausted, FloatingPointError):
            pass
    wanted = FLOAT_DIGITS if as_floats else wanted
    exact_zeros = partial(_exact_zeros, zeros or compute, source)
    return Quotient(_enclose(compute, exact_zeros, wanted, what, as_floats))


def evaluate_number(
    compute: Callable[[Arithmetic], Scalar],
    source: Source,
    digits: int | None = None,
    *,
    what: str = "The result",
    cancels: bool = False,
    zeros: Callable[[Arithmetic], Scalar] | None = None,
) -> Number:
    """Like `evaluate`, for one number, which is returned in its public type."""
    boxed = _boxed(zeros or compute)
    found = evaluate(_boxed(compute), source, digits, what=what, cancels=cancels, zeros=boxed)
    return found.entry(0)


def _boxed(compute: Callable[[Arithmetic], Scalar]) -> Computation:
    return lambda arithmetic: np.fromiter([compute(arithmetic)], arithmetic.dtype)


def evaluate_expression(
    expression: Expression, digits: int | None = None, source: Source | None = None
) -> Number:
    """Return the value of a formula, in the kind of `source` if given, or else in its own.

    >>> from markov_exact.arithmetic.input.reading import read_number
    >>> evaluate_expression(read_number("sqrt(2)"), digits=20)
    Interval(1.4142135623730950488)
    """
    inputs = Inputs.of(expression) if source is None else Inputs.of(expression, source)
    return evaluate_number(lambda arithmetic: arithmetic.number(expression), inputs, digits)


def _as_quotient(result: Array | Quotient) -> Quotient:
    return result if isinstance(result, Quotient) else Quotient(result)


def _enclose(
    compute: Computation,
    exact_zeros: Callable[[list[int]], set[int]],
    digits: int,
    what: str,
    as_floats: bool,
) -> Array:
    """Refine until every ball is narrow, settling balls around zero in exact arithmetic."""
    zeros: set[int] | None = None

    def settled(ball: Any) -> bool:
        if isinstance(ball, float):  # an infinite answer
            return True
        return is_narrow(ball, digits) or (as_floats and bool(abs(ball) < _NEGLIGIBLE))

    def attempt(bits: int) -> Array:
        nonlocal zeros
        result = _as_quotient(compute(Balls(bits))).divided()
        balls = result.ravel().tolist()
        wide = [i for i, ball in enumerate(balls) if not settled(ball)]
        if wide and zeros is None and bits >= _EXACT_TEST_BITS and not as_floats:
            zeros = exact_zeros(wide)
        for i in wide:
            if zeros is None or i not in zeros:
                raise PrecisionTooLow(rough_enclosure(balls[i], digits))
            balls[i] = arb(0)
        if as_floats:
            return np.array([_to_float(ball) for ball in balls]).reshape(result.shape)
        intervals = (x if isinstance(x, float) else Interval.from_ball(x, digits) for x in balls)
        return np.fromiter(intervals, object).reshape(result.shape)

    return refine(attempt, digits, what)


def _exact_zeros(compute: Computation, source: Source, suspects: list[int]) -> set[int]:
    try:
        numerators = _as_quotient(compute(exact_arithmetic(source))).numerators.ravel()
    except TooLargeError:
        return set()  # more precision may still show them to be tiny but not zero
    return {i for i in suspects if is_zero(numerators[i])}


def _to_float(ball: Any) -> float:
    value = float(ball)
    if math.isinf(value) and not isinstance(ball, float):
        return nearest_float(Interval.from_ball(ball).low)  # raises, with the size
    return value
