"""The first step at which a quantity is at most a threshold, exact at any size.

A `Walk` leaps by powers of two over steps that miss the threshold, on rigorous bounds from a
`Ladder`. Precision rises until the bounds decide, and a tie is settled in exact arithmetic.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array, Scalar
from markov_exact.arithmetic.evaluation import Inputs, Source, evaluate_number, exact_arithmetic
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.rounded_fractions import as_meant
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import MAX_EXTRA_BITS, PrecisionTooLow, refine
from markov_exact.arithmetic.signs import sign
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.transient.power_lower_bounds import Ladder, require_levels
from markov_exact.errors import InputError, TooLargeError, UndecidedError, excerpt
from markov_exact.limits import checkpoint, magnitude
from markov_exact.linalg.powers.fixed_point import FloatFloors, Floors, floors_for, sparing_product
from markov_exact.linalg.powers.squaring import repeated_squares

_USUAL_LEVELS = 6
_MOST_GUESSED_LEVELS = 1100
_MOST_LEAPS = 400_000
_MOST_EXACT_MISSES = 2  # a miss is no tie, so more precision shows it too
_TIE_BITS = 50  # bounds that agree this far, and still hold the threshold, suggest a tie


def read_threshold(given: Any, name: str = "epsilon") -> Expression:
    """Return the exact value of an argument that must lie between 0 and 1.

    A float stands for what was written, or its rounding would decide every tie.
    """
    value = read_number(given, name).exact()
    value = rational(as_meant(given)) if isinstance(given, float) else value
    if value.symbols or sign(value) <= 0 or sign(1 - value) <= 0:
        raise InputError(f"{name} must be a number strictly between 0 and 1, not {excerpt(given)}.")
    return value


def compare(compute: Callable[[Arithmetic], Scalar], level: Expression, source: Source) -> int:
    """Return the sign of a number less `level`: in balls, and exactly only at a tie."""
    inputs = Inputs(Kind.IRRATIONAL, Inputs.of(source, level).is_rational)
    margin = evaluate_number(lambda each: compute(each) - each.number(level), inputs, 1)
    return (1 if margin > 0 else -1) if margin else 0


class Crossing(ABC):
    """A question about `chain` and `epsilon`. `source` is all else that the quantity depends on."""

    what: ClassVar[str]
    way_out: ClassVar[str]
    max_extra_bits: ClassVar[int] = MAX_EXTRA_BITS

    def __init__(
        self,
        chain: TransitionOperator,
        epsilon: Expression,
        source: Source,
        needs_powers: bool = True,
    ) -> None:
        self.chain, self.epsilon, self.source = chain, epsilon, source
        if needs_powers:
            self._require(FloatFloors(min(chain.size, 10**30)), _USUAL_LEVELS)

    @abstractmethod
    def walk(self, ladder: Ladder) -> Walk:
        """Return an attempt at the precision of `ladder`."""

    @abstractmethod
    def seems_met(self, power: Array) -> bool:
        """Guess from a power of the matrix, in floats, whether it goes past the answer."""

    def least_levels(self) -> int:
        """Guess, with no product, a number of binary digits that the answer has at least."""
        return 0

    def first_step(self) -> int | float:
        """Return the least step that meets the threshold, or `math.inf` if there is none."""
        size, floats, levels = self.chain.size, FloatFloors(self.chain.size), self.least_levels()
        if floats.loss << 2 * levels < 1 << floats.bits:
            with suppress(PrecisionTooLow):
                return self._attempt(floats, levels)
        likely_bits, levels = self._likely_size(levels)
        return refine(
            lambda bits: self._attempt(floors_for(size, bits), levels),
            digits=max(likely_bits - 40, 20) * 3 // 10,  # `refine` adds 40 bits
            what=self.what,
            max_extra_bits=self.max_extra_bits,
        )

    def _attempt(self, floors: Floors, levels: int) -> int | float:
        self._require(floors, max(levels, _USUAL_LEVELS))
        return self.walk(Ladder(self.chain, floors, self.what, self.way_out)).run()

    @np.errstate(under="ignore")
    def _likely_size(self, least_levels: int) -> tuple[int, int]:
        """Guess in plain floats the bits that tell one step from the next, and the levels."""
        size = self.chain.size
        powers = repeated_squares(self.chain.float_matrix().dense, _guessed_product)
        smallness = -math.frexp(max(LOOSE_FLOATS.number(self.epsilon), 2.0**-1000))[1]
        for level, power in enumerate(islice(powers, _MOST_GUESSED_LEVELS)):
            levels = max(level, least_levels)
            bits = 2 * (levels + size.bit_length()) + smallness + 20
            self._require(floors_for(size, bits), max(levels, _USUAL_LEVELS))
            if self.seems_met(power) or power.min(axis=0).sum() > 1 - 2.0**-30:
                break
        return bits, levels

    def _require(self, floors: Floors, levels: int) -> None:
        require_levels(self.chain.size, floors, levels, self.what, self.way_out)


class Walk(ABC):
    """One attempt at one precision, which raises `PrecisionTooLow` if that is not enough."""

    def __init__(self, question: Crossing, ladder: Ladder) -> None:
        self._question, self.ladder, epsilon = question, ladder, question.epsilon
        self.low, rest = ladder.units_of(lambda balls: balls.array([epsilon, 1 - epsilon]))
        self.high = ladder.one - rest
        self._exact_misses = 0
        if self.low < ladder.loss:
            raise PrecisionTooLow

    @abstractmethod
    def misses_at_first(self) -> bool:
        """Return whether the quantity is above the threshold at step 0."""

    @abstractmethod
    def leap(self, steps: int, level: int) -> bool:
        """Move on from `steps` if the next ``2**level`` steps are shown to miss the threshold.

        At level 0 the answer must be the truth; above it, False may mean "not shown".
        """

    def misses_for_ever(self, steps: int, level: int) -> bool:
        """Return whether, after a leap at `level` to `steps`, all later steps are shown to miss."""
        return False

    def run(self) -> int | float:
        """Return the first step that meets the threshold."""
        if not self.misses_at_first():
            return 0
        steps, level = 0, self.ladder.top
        for _ in range(_MOST_LEAPS):  # every step up to `steps` misses
            checkpoint()
            if self.leap(steps, level):
                steps += 1 << level
                if self.misses_for_ever(steps, level):
                    return math.inf
                level = min(level + 1, steps.bit_length() - 1)
            elif level:
                level -= 1
            else:
                return steps + 1
        raise UndecidedError(
            f"{self._question.what} is over {magnitude(steps)}, but the steps after that stay "
            "too near epsilon to be told from it; try a slightly different epsilon."
        )

    def above(
        self, lower: Array, upper: Array, steps: int, exact: Callable[[Array], Iterable[Scalar]]
    ) -> Array:
        """Return which bounded values may be above the threshold: none, or one that surely is.

        `exact` gives the values at the places of a mask. It is called only once that is likelier
        to pay than more precision.
        """
        doubtful: Array = upper > self.low
        if not doubtful.any() or (lower > self.high).any():
            return doubtful
        width = (upper - lower)[doubtful].max()
        if width << _TIE_BITS > self.low or steps > 8 * self.ladder.floors.bits:
            raise PrecisionTooLow
        if self._exact_misses > _MOST_EXACT_MISSES:
            raise PrecisionTooLow
        try:
            values = exact(doubtful)
        except TooLargeError:
            raise PrecisionTooLow from None
        epsilon = self._question.epsilon
        joint = exact_arithmetic(Inputs.of(self._question.source, epsilon))
        doubtful[doubtful] = [sign(joint.number(x) - joint.number(epsilon)) > 0 for x in values]
        self._exact_misses += bool(doubtful.any())
        return doubtful


def _guessed_product(left: Array, right: Array) -> Array:
    """Multiply in floats, and restore the sums of the rows, whose errors would double."""
    product = sparing_product(left, right)
    return np.asarray(product / product.sum(axis=1, keepdims=True))
