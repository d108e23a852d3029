"""The few starts that may be farthest from the stationary law, so that only they are followed."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from markov_exact.arithmetic.arithmetics import RATIONALS, Arithmetic, Array, Balls
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.transient.advance import strides
from markov_exact.chains.transient.object_laws import following_seconds
from markov_exact.chains.transient.power_lower_bounds import Ladder
from markov_exact.errors import TooLargeError
from markov_exact.limits import checkpoint, seconds_allowed
from markov_exact.linalg.powers.fixed_point import FloatFloors, Floors, floors_for

_FIRST_BITS = 128
_SHARP_BITS = 12  # bounds this much narrower than the distance leave only near ties
_CALL_SECONDS, _FLOAT_SECONDS, _INTEGER_SECONDS = 1e-4, 1e-8, 4e-7  # of bounding; by the entry


def worst_starts(
    chain: TransitionOperator, pi: Array, steps: list[int], arithmetic: Arithmetic
) -> Array:
    """Return, for each start, how many of the rising, positive `steps` it must be followed for.

    After those it is never the farthest from `pi`, which is in `arithmetic`. The bounds that show
    this are made more precise for as long as that costs less than following the starts in doubt.
    """
    size = chain.size
    needed = np.full(size, len(steps))
    if arithmetic != RATIONALS and not isinstance(arithmetic, Balls):
        return needed
    floors: Floors = FloatFloors(size)
    with suppress(TooLargeError):
        while _screening_pays(chain, floors, steps, int((needed > 0).sum()), arithmetic):
            needed, is_sharp = _screen(
                Ladder(chain, floors, "Screening starts", "give one start"), pi, steps
            )
            if is_sharp or (isinstance(arithmetic, Balls) and floors.bits >= arithmetic.bits):
                break
            floors = floors_for(size, max(_FIRST_BITS, 2 * floors.bits))
    return needed


def _screening_pays(
    chain: TransitionOperator, floors: Floors, steps: list[int], count: int, arithmetic: Arithmetic
) -> bool:
    many, one = (following_seconds(chain, n, steps, arithmetic) for n in (count, 1))
    products = max(strides(steps)).bit_length() + sum(map(int.bit_count, strides(steps)))
    each = _FLOAT_SECONDS if isinstance(floors, FloatFloors) else _INTEGER_SECONDS
    bounding = (1 + len(steps)) * (_CALL_SECONDS + chain.size**2 * each)
    seconds = products * (floors.product_seconds + _CALL_SECONDS) + bounding
    return max(one, seconds) < seconds_allowed() and 2 * seconds < many - one


def _screen(ladder: Ladder, pi: Array, steps: list[int]) -> tuple[Array, bool]:
    """Return the result of `worst_starts` at one precision, and whether that was enough."""
    limit = ladder.units_of(lambda balls: balls.array(pi))
    needed, is_sharp, level = np.zeros(len(pi), dtype=int), True, steps[0].bit_length() - 1
    laws, done = ladder.square(level), 1 << level
    for place, count in enumerate(steps, 1):
        checkpoint()
        laws, done = ladder.after(laws, count - done), count
        lower, upper = ladder.distance_bounds(laws, limit)
        needed[upper >= lower.max()] = place
        is_sharp &= (upper - lower).max() << _SHARP_BITS < lower.max()
    return needed, is_sharp
