"""An acceptance rule at one temperature, in the form that the compiled kernels take."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, UNIT_ROUNDOFF, Array
from markov_exact.models.levels import IntegerLevels, Levels
from markov_exact.models.parameters import Beta

# The chance of a move, from the key k of the neighbour and the key c of the state itself:
STEP = 0  # 1 if k is at most the state's bound, else 0
CAPPED_RATIO = 1  # min(1, k / c)
SHARE = 2  # k / (k + c)
CAPPED_EXP = 3  # min(1, exp(slope (c - k)))
LOGISTIC = 4  # 1 / (1 + exp(slope (k - c)))

_WIDEST_EXPONENT = 1400  # centred on 1, factors this far apart are still floats
_STEEP = 1000.0  # exp of minus this is 0 in floats


class Cold(NamedTuple):
    """An inverse temperature as a float, good to 4 roundings, and a way to get it exactly."""

    value: float
    exact: Callable[[], Beta]


class Heights:
    """`levels` above the lowest, as the floats ``values * unit``; exactly so if `is_whole`."""

    def __init__(self, levels: Levels) -> None:
        self.levels = above = levels.above_lowest()
        self.exact_unit = None
        if isinstance(above, IntegerLevels) and len(above.limbs) == 1:
            self.exact_unit = above.unit if above.limbs[0, -1] < 2**52 else None
        self.is_whole = self.exact_unit is not None
        self.unit = float(LOOSE_FLOATS.number(self.exact_unit)) if self.is_whole else 1.0

    @cached_property
    def values(self) -> Array:
        """The heights in units."""
        if self.is_whole and isinstance(self.levels, IntegerLevels):
            whole: Array = self.levels.limbs[0].astype(np.float64)
            return whole
        return self.levels.floats()


class Gates(NamedTuple):
    """Tables by level for the chance of leaving for a neighbour, and of arriving from one.

    Each chance is within `error` of the truth.
    """

    form: int
    slope: float
    leaving: tuple[Array, Array]  # keys, and the bounds of STEP
    arriving: tuple[Array, Array]
    error: float


def step_gates(reach: Array) -> Gates:
    """Return the rule that accepts a move from level i to level j exactly if j <= reach[i]."""
    ranks = np.arange(len(reach), dtype=np.float64)
    first_reaching = np.searchsorted(reach, ranks).astype(np.float64)
    return Gates(STEP, 0.0, (ranks, reach.astype(np.float64)), (-ranks, -first_reaching), 0.0)


def smooth_gates(heights: Heights, beta: float, near: int, far: int) -> Gates:
    """Return a rule in its form `near`, on Boltzmann factors, or `far` if floats lack them."""
    values, slope = heights.values, beta * heights.unit
    # Rounding the slope is harmless: it moves each chance by less than its own relative error.
    error = 32 * UNIT_ROUNDOFF
    if beta == np.inf:
        ranks = np.arange(len(values), dtype=np.float64)
        return Gates(far, _STEEP, (ranks, ranks), (-ranks, -ranks), error)
    span = slope * float(values[-1])
    if not heights.is_whole:  # two heights, each wrong by 8 roundings, make up an exponent
        error += 20 * span * UNIT_ROUNDOFF
    if not span <= _WIDEST_EXPONENT:
        return Gates(far, min(slope, 1e300), (values, values), (-values, -values), error)
    factors = np.exp(slope * (values[-1] / 2 - values))
    # Each of two exponents is at most span / 2 and was rounded twice.
    error += 2 * span * UNIT_ROUNDOFF
    return Gates(near, 0.0, (factors, factors), (1 / factors,) * 2, error)
