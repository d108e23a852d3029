"""An acceptance rule at one temperature, in the form that the compiled kernels take."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, UNIT_ROUNDOFF, Array
from markov_exact.models.levels import Levels
from markov_exact.models.parameters import Beta

# The chance of a move, from the key k of the neighbour and the key c of the state itself:
STEP = 0  # 1 if k is at most the state's bound, else 0
CAPPED_RATIO = 1  # min(1, k / c)
SHARE = 2  # k / (k + c)
CAPPED_EXP = 3  # min(1, exp(-slope rise)), the keys being levels and the rise that from c to k
LOGISTIC = 4  # 1 / (1 + exp(slope rise))

_WIDEST_EXPONENT = 1400  # centred on 1, factors this far apart are still floats
_UNUSED = np.empty(0)
_STEEP = 1000.0  # exp of minus this is 0 in floats


class Cold(NamedTuple):
    """An inverse temperature as a float, good to 4 roundings, and a way to get it exactly."""

    value: float
    exact: Callable[[], Beta]


class Heights:
    """`levels` above the lowest, as the floats ``(values + corrections) * unit``."""

    def __init__(self, levels: Levels) -> None:
        self.levels = levels.above_lowest()
        self.values, self.corrections, self.exact_unit, self.are_exact = self.levels.float_pairs()
        self.unit = float(LOOSE_FLOATS.number(self.exact_unit))
        self.resolution = float(LOOSE_FLOATS.number(levels.resolution()))
        # Whether `values` alone are exact, and so are their sums.
        self.is_whole = self.are_exact and bool(self.values[-1] < 2**52)


class Direction(NamedTuple):
    """Tables by level, for moves to a neighbour or for moves from one."""

    keys: Array
    bounds: Array = _UNUSED  # of STEP
    # The slope, and the two parts of each level's height.
    rises: tuple[float, Array, Array] = (0.0, _UNUSED, _UNUSED)


class Gates(NamedTuple):
    """The chances of `leaving` for a neighbour and of `arriving` from one, each within `error`."""

    form: int
    leaving: Direction
    arriving: Direction
    error: float


def step_gates(reach: Array) -> Gates:
    """Return the rule that accepts a move from level i to level j exactly if j <= reach[i]."""
    ranks = np.arange(len(reach), dtype=np.float64)
    first_reaching = np.searchsorted(reach, ranks).astype(np.float64)
    leaving = Direction(ranks, reach.astype(np.float64))
    return Gates(STEP, leaving, Direction(-ranks, -first_reaching), 0.0)


def is_frozen(heights: Heights, beta: float) -> bool:
    """Return whether every rise has a Boltzmann factor below the range of floats."""
    return beta * heights.resolution >= _STEEP


def smooth_gates(heights: Heights, beta: float, near: int, far: int) -> Gates:
    """Return a rule in its form `near`, on Boltzmann factors, or `far` if floats lack them."""
    values, corrections, slope = heights.values, heights.corrections, beta * heights.unit
    # Rounding the slope or a rise moves a chance by less than its own relative error. With two
    # exponentials good to 4 units in the last place and a few operations, that makes:
    error = 32 * UNIT_ROUNDOFF
    frozen = is_frozen(heights, beta)
    span = np.inf if frozen else slope * float(values[-1])
    if span <= _WIDEST_EXPONENT:
        factors = np.exp(slope * (values[-1] / 2 - values))
        # Each of two exponents is at most span / 2 and is rounded twice; its height maybe too.
        error += (2 if heights.is_whole else 5) * span * UNIT_ROUNDOFF
        return Gates(near, Direction(factors), Direction(1 / factors), error)
    ranks = np.arange(len(values), dtype=np.float64)
    if frozen:  # only the order of the levels matters
        slope, values, corrections = _STEEP, ranks, np.zeros(len(ranks))
    elif not heights.are_exact:
        error += span * 2.0**-98
    leaving = Direction(ranks, rises=(slope, values, corrections))
    return Gates(far, leaving, Direction(ranks, rises=(-slope, values, corrections)), error)
