"""The exact mixing time, by bisection on rigorous lower bounds for the powers of the matrix.

If L and p are entrywise below a law and below pi, their distance is at most ``1 - sum(min(L, p))``
and at least that less the mass that L and p lack. The column minima of any power are below pi,
so nothing is solved. Precision rises until the bounds decide; a tie is settled exactly.
"""

from __future__ import annotations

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
from markov_exact.chains import graph
from markov_exact.chains.mixing_distance import distances_from, first_distance, stationary_masses
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.propagation import advance
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.stationary import only_recurrent_class
from markov_exact.chains.stored import StoredOperator
from markov_exact.errors import InputError, NoUniqueAnswerError, TooLargeError
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg import powers
from markov_exact.linalg.fixed_point import FloatFloors, Floors, floors_for, units_below
from markov_exact.linalg.matrices import stored_values, to_dense, with_values

_USUAL_SQUARINGS = 8
_MOST_GUESSED_LEVELS = 1100
_TIE_BITS = 50  # bounds that agree this far, and still hold epsilon, suggest a tie


def mixing_time(operator: TransitionOperator, epsilon: Any) -> int:
    """Return the least number of steps after which every start is within `epsilon` of pi."""
    threshold = _read_epsilon(epsilon)
    if operator.kind is Kind.SYMBOLIC:
        raise InputError("The mixing time depends on the symbols' values; give them numbers.")
    reduction = reduced(operator, Preserves.ENTRIES)
    size = reduction.small.size
    _require_squarings_affordable(size, FloatFloors(min(size, 10**30)), _USUAL_SQUARINGS)
    only_recurrent_class(reduction.small)
    if (period := graph.phases(reduction.small)[0][0]) > 1:
        raise NoUniqueAnswerError(
            f"The chain has period {period}, so its law does not converge and it has no mixing "
            "time; call distance_to_stationarity(steps), or use the lazy chain (P + I) / 2."
        )
    with suppress(PrecisionTooLow):
        return _Search(reduction, threshold, FloatFloors(size)).run()
    return refine(
        lambda bits: _Search(reduction, threshold, floors_for(size, bits)).run(),
        digits=_likely_digits(reduction.small),
        what="The mixing time",
    )


def _likely_digits(chain: TransitionOperator) -> int:
    """Guess in plain floats the precision that tells one step from the next."""
    size = chain.size
    with np.errstate(under="ignore"):
        power = powers.lifted(chain.dense(LOOSE_FLOATS))
    for level in range(_MOST_GUESSED_LEVELS):
        bits = 2 * (level + size.bit_length()) + 24
        _require_squarings_affordable(size, floors_for(size, bits), level)
        if power.min(axis=0).sum() >= powers.LIFT / 2:
            break
        power = powers.product(power, power, LOOSE_FLOATS)
    return max(bits - 40, 24) * 3 // 10  # `refine` adds 40 bits of its own


def _read_epsilon(epsilon: Any) -> Expression:
    value = read_number(epsilon, "epsilon").exact()
    if value.symbols or sign(value) <= 0 or sign(1 - value) <= 0:
        raise InputError(f"epsilon must be a number strictly between 0 and 1, not {value}.")
    return value


def _require_squarings_affordable(size: int, floors: Floors, count: int) -> None:
    require_affordable(
        f"The mixing time of {magnitude(size)} states",
        memory=(count + 4) * size**2 * floors.entry_bytes,
        seconds=count * floors.product_seconds,
        way_out="call distance_to_stationarity(steps, start) for one start",
    )


class _Search:
    """One attempt at one precision, which raises `PrecisionTooLow` if that is not enough."""

    def __init__(self, reduction: Reduction, epsilon: Expression, floors: Floors) -> None:
        self.reduction, self.chain = reduction, reduction.small
        self.epsilon, self.floors, self.one = epsilon, floors, 1 << floors.bits
        self.balls = Balls(floors.bits + 32)
        with working_precision(self.balls.bits):
            ball = self.balls.number(epsilon)
            self.low = units_below(ball, floors.bits)
            self.high = self.one - units_below(1 - ball, floors.bits)
        if self.low < floors.loss:
            raise PrecisionTooLow
        self.squares, self.limit = self._square_to_the_limit()
        self.missing = self.one - int(self.limit.sum())

    def _matrix(self) -> Array:
        chain, floors = self.chain, self.floors
        is_plain = isinstance(chain, StoredOperator) and chain.entries.dtype != object
        if isinstance(floors, FloatFloors) and isinstance(chain, StoredOperator) and is_plain:
            weights = to_dense(chain.entries, self.balls).astype(np.float64)
            with np.errstate(under="ignore"):
                return floors.from_rounded(weights / weights.sum(axis=1, keepdims=True))
        with working_precision(self.balls.bits):
            matrix = chain.probabilities(self.balls)
            units = np.frompyfunc(units_below, 2, 1)(stored_values(matrix), floors.bits)
        places = with_values(matrix, np.arange(1, units.size + 1).reshape(units.shape))
        return floors.from_integers(np.append(0, units)[to_dense(places, self.balls)])

    def _square_to_the_limit(self) -> tuple[list[Array], Array]:
        """Return P, P**2, P**4, ... until the rows agree, and the last one's column minima."""
        floors, one, size = self.floors, self.one, self.chain.size
        _require_squarings_affordable(size, floors, _USUAL_SQUARINGS)
        squares, missing = [self._matrix()], one
        while True:
            level = len(squares) - 1
            noise, limit = floors.loss << level, floors.column_minima(squares[-1])
            # The mass that the rows do not share is at least squared by each squaring.
            if missing**2 < noise * one:
                return squares, limit
            # One step changes the distance by about 2**-level, which the noise would now hide.
            if noise << max(level - 10, 4) > one:
                raise PrecisionTooLow
            missing = one - int(limit.sum())
            _require_squarings_affordable(size, floors, level + 2)
            squares.append(floors.product(squares[-1], squares[-1]))

    def run(self) -> int:
        """Find the last step at which some start is too far, one binary digit at a time."""
        steps, starts, laws = 0, np.arange(self.chain.size), None
        for level, power in reversed(list(enumerate(self.squares))):
            later = power if laws is None else self.floors.product(laws, power)
            far = self._far_rows(later, starts, steps + (1 << level))
            if far.any():
                if level == len(self.squares) - 1:
                    raise PrecisionTooLow
                # The distance from one start never rises, so the near ones are done with.
                steps, starts, laws = steps + (1 << level), starts[far], later[far]
        return steps + 1 if steps or self._is_far_at_first() else 0

    def _far_rows(self, laws: Array, starts: Array, steps: int) -> Array:
        """Return which laws may be farther than epsilon: none, or else one that surely is."""
        units = self.floors.integers(laws)
        upper = self.one - np.minimum(units, self.limit).sum(axis=1)
        lower = upper - (self.one - units.sum(axis=1)) - self.missing
        far: Array = upper > self.low
        if far.any() and not (lower > self.high).any():
            far[far] = self._settle(starts[far], steps, int((upper - lower)[far].max()))
        return far

    def _is_far_at_first(self) -> bool:
        sizes = self.reduction.partition.sizes
        upper = self.one - int((self.limit.astype(object) // sizes).min())
        if upper <= self.low or upper - self.missing - 1 > self.high:
            return upper > self.low
        return bool(self._settle(np.arange(1), 0, self.missing + 1)[0])

    def _settle(self, starts: Array, steps: int, width: int) -> Array:
        """Compare exactly, once that is likelier to pay than more precision."""
        if width << _TIE_BITS > self.low or steps > 8 * self.floors.bits:
            raise PrecisionTooLow
        arithmetic = exact_arithmetic(Inputs.of(self.chain, self.epsilon))
        own = exact_arithmetic(self.chain)
        try:
            pi = stationary_masses(self.chain, own)
            if steps:
                laws = advance(self.chain, own.identity(self.chain.size)[starts], steps, own)
                distances = distances_from(laws, pi, own).tolist()
            else:
                distances = [first_distance(pi, self.reduction, own)]
        except TooLargeError:
            raise PrecisionTooLow from None
        epsilon = arithmetic.number(self.epsilon)
        return np.array([sign(arithmetic.number(each) - epsilon) > 0 for each in distances])
