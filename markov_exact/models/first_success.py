"""The least number of generations after which failure is no likelier than a threshold.

The failure probability q_n need not be monotone, so bisection could miss the first crossing.
The search walks forward instead, leaping over each stretch in which a lower bound keeps q_n above
the threshold. Laws are entrywise lower bounds in fixed point: what they lack of 1 is their error.
"""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array, Balls
from markov_exact.arithmetic.evaluation import Inputs, exact_arithmetic
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import PrecisionTooLow, refine, working_precision
from markov_exact.arithmetic.reading import read_number
from markov_exact.arithmetic.signs import sign
from markov_exact.chains.propagation import advance
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.starts import UNIFORM, Start, read_start
from markov_exact.errors import InputError, TooLargeError, UndecidedError, excerpt
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg import powers
from markov_exact.linalg.fixed_point import FloatFloors, Floors, floors_for, units_below
from markov_exact.models.genetic import GeneticAlgorithm

_MOST_GUESSED_LEVELS = 1000
_USUAL_LEVELS = 8
_MOST_LEAPS = 200_000
_MOST_EXTRA_BITS = 2**13
_TIE_BITS = 50  # bounds that agree this far, and still hold the threshold, suggest a tie


def least_generations(model: GeneticAlgorithm, epsilon: Any, start: Any = UNIFORM) -> int | float:
    """Return the least n at which the population holds no optimum with probability <= `epsilon`.

    The answer is exact at any size, and `math.inf` if there is no such n. The model needs fixed
    parameters, with 0 < mu < 1.

    Examples
    --------
    >>> ga = GeneticAlgorithm([1, 0], M=2, mu="1e-30", beta="log(4)")
    >>> least_generations(ga, "1/10", start="0|0")
    1564631833089256808290783598544
    """
    if not isinstance(model, GeneticAlgorithm):
        raise InputError(f"least_generations takes a GeneticAlgorithm, not {excerpt(model)}.")
    threshold, first = read_number(epsilon, "epsilon").exact(), read_start(start, model.states)
    if threshold.symbols or sign(threshold) <= 0 or sign(1 - threshold) <= 0:
        raise InputError(f"epsilon must be a number strictly between 0 and 1, not {threshold}.")
    if Inputs.of(model.law, first).kind is Kind.SYMBOLIC:
        raise InputError("The number of generations depends on the symbols; give them numbers.")
    if not model.law.is_positive:
        raise InputError("least_generations needs 0 < mu < 1; call run(steps) for this model.")
    question = _Question(model, threshold, first)
    size, (levels, bits) = question.chain.size, question.guess()
    if bits <= FloatFloors.bits:
        with suppress(PrecisionTooLow):
            return _Walk(question, FloatFloors(size)).run()
    _require_affordable(size, floors_for(size, bits), levels)
    return refine(
        lambda bits: _Walk(question, floors_for(size, bits)).run(),
        digits=max(bits - 40, 20) * 3 // 10,  # `refine` adds 40 bits of its own
        what="The least number of generations",
        max_extra_bits=_MOST_EXTRA_BITS,
    )


def _require_affordable(size: int, floors: Floors, levels: int) -> None:
    require_affordable(
        f"The least number of generations, on {magnitude(size)} kinds of population,",
        memory=(levels + 6) * size**2 * floors.entry_bytes,
        seconds=levels * floors.product_seconds,
        way_out="use a smaller L or M",
    )


class _Question:
    """The smallest chain that keeps the failure probability, and what is asked of it."""

    def __init__(self, model: GeneticAlgorithm, epsilon: Expression, start: Start) -> None:
        whole = model.chain()
        optimal = whole.labels["has_optimum"]
        reduction = reduced(whole.operator, Preserves.PASSAGE, [optimal])
        self.chain, self.partition = reduction.small, reduction.partition
        self.epsilon, self.start = epsilon, start
        _require_affordable(self.chain.size, FloatFloors(self.chain.size), _USUAL_LEVELS)
        self.fails = optimal.counts(self.partition) == 0

    def guess(self) -> tuple[int, int]:
        """Guess in floats the squarings needed, and the bits that tell one step from the next."""
        with np.errstate(under="ignore"):
            power = powers.lifted(self.chain.dense(LOOSE_FLOATS))
            law = self.start.masses(self.partition, LOOSE_FLOATS)
            epsilon, level = LOOSE_FLOATS.number(self.epsilon), 0
            while (
                level < _MOST_GUESSED_LEVELS
                and (law @ power)[self.fails].sum() > epsilon * powers.LIFT
                and power.min(axis=0).sum() < (1 - 2.0**-30) * powers.LIFT
            ):
                power, level = powers.product(power, power, LOOSE_FLOATS), level + 1
        smallness = -math.frexp(max(epsilon, 2.0**-1000))[1]
        return level, 2 * (level + self.chain.size.bit_length()) + smallness + 20

    def is_met(self, steps: int) -> bool:
        """Compare the failure probability with the threshold exactly."""
        own = exact_arithmetic(Inputs.of(self.chain, self.start))
        joint = exact_arithmetic(Inputs.of(self.chain, self.start, self.epsilon))
        (law,) = advance(self.chain, self.start.masses(self.partition, own)[None], steps, own)
        failure = joint.number(sum(law[self.fails], own.number(0)))
        return sign(failure - joint.number(self.epsilon)) <= 0


class _Walk:
    """One attempt at one precision, which raises `PrecisionTooLow` if that is not enough."""

    def __init__(self, question: _Question, floors: Floors) -> None:
        self.question, self.floors, self.one = question, floors, 1 << floors.bits
        balls, units = Balls(floors.bits + 32), np.frompyfunc(units_below, 2, 1)
        with working_precision(balls.bits):
            epsilon = balls.number(question.epsilon)
            self.low = units_below(epsilon, floors.bits)
            self.high = self.one - units_below(1 - epsilon, floors.bits)
            matrix = units(question.chain.dense(balls), floors.bits)
            first = units(question.start.masses(question.partition, balls)[None], floors.bits)
        self.first = floors.from_integers(first)
        self.failing = question.fails.astype(object) * self.one
        # At level k: P**(2**k); by state, a floor under q_j for all j < 2**k; and one for all
        # states under q_j for all j >= 2**k, since a later law is a mixture of that power's rows.
        self.squares = [floors.from_integers(matrix)]
        self.early = [self.failing]
        self.late = [self._pull(0, self.failing).min()]

    def _units(self, row: Array) -> Array:
        return np.array([*map(int, self.floors.integers(row)[0])], dtype=object)

    def _pull(self, level: int, values: Array) -> Array:
        row = self.floors.from_integers(values[None])
        return self._units(self.floors.product(row, self.squares[level].T))

    def _square(self) -> None:
        _require_affordable(self.question.chain.size, self.floors, len(self.squares))
        self.early.append(np.minimum(self.early[-1], self._pull(-1, self.early[-1])))
        self.squares.append(self.floors.product(self.squares[-1], self.squares[-1]))
        self.late.append(self._pull(-1, self.failing).min())

    def run(self) -> int | float:
        """Return the first step at which the threshold is met."""
        steps, law = 0, self.first
        for _ in range(_MOST_LEAPS):  # every step before `steps` is known to miss the threshold
            units = self._units(law)
            failure, missing = units[self.question.fails].sum(), self.one - units.sum()
            if failure + missing <= self.low or (
                failure <= self.high and self._settle(steps, missing)
            ):
                return steps
            if any(floor > self.high for floor in self.late[: steps.bit_length()]):
                return math.inf
            level = self._leap(steps, law, units, failure, missing)
            steps, law = steps + (1 << level), self.floors.product(law, self.squares[level])
        raise UndecidedError(
            f"The failure probability stays so near epsilon that only the first {steps:,} "
            "generations were shown to miss it; try a slightly different epsilon."
        )

    def _leap(self, steps: int, law: Array, units: Array, failure: int, missing: int) -> int:
        """Return a level k such that the 2**k steps from here on all miss the threshold."""
        # The distance between consecutive laws never rises, so q falls by at most this a step.
        following = self._units(self.floors.product(law, self.squares[0]))
        pace = self.one - np.minimum(units, following).sum()

        def misses(level: int) -> bool:
            if failure - ((1 << level) - 1) * pace > self.high:
                return True
            return bool(units @ self.early[level] > self.high * self.one)

        if len(self.squares) <= steps.bit_length() and misses(len(self.squares) - 1):
            self._square()
        level = next((k for k in range(len(self.squares) - 1, 0, -1) if misses(k)), 0)
        if pace < 4 * missing and 16 << level < steps:  # rounding, not the chain, sets the pace
            raise PrecisionTooLow
        return level

    def _settle(self, steps: int, width: int) -> bool:
        """Compare exactly, once that is likelier to pay than more precision."""
        if width << _TIE_BITS > self.low or steps > 8 * self.floors.bits:
            raise PrecisionTooLow
        try:
            return self.question.is_met(steps)
        except TooLargeError:
            raise PrecisionTooLow from None
