"""An acceptance rule at one temperature, in the form that the compiled kernels take."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.caching import cached_property
from markov_exact.landscapes.levels import Levels
from markov_exact.linalg.rounding.float_step import compounded

# The chance of a move, from the key k of the neighbour and the key c of the state itself:
STEP = 0  # 1 if k is at most the state's bound, else 0
CAPPED_RATIO = 1  # min(1, k / c)
SHARE = 2  # k / (k + c)
CAPPED_EXP = 3  # min(1, 2**(slope rise)), the keys being heights and the rise that from c to k
LOGISTIC = 4  # 1 / (1 + 2**(-slope rise))

# For each form on heights, the quicker one on Boltzmann factors, and the widest exponent that it
# takes. Centred on 1, factors that far apart are still floats; in SHARE, so are products of two.
_ON_FACTORS = {CAPPED_EXP: (CAPPED_RATIO, 1400), LOGISTIC: (SHARE, 700)}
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

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """Values and corrections that keep only the order of the levels."""
        return np.arange(len(self.values), dtype=np.float64), np.zeros(len(self.values))

    @cached_property
    def falling_places(self) -> Array:
        """Values that reverse that order."""
        return -self.places[0]


class FlipDirection(NamedTuple):
    """Tables by level, for moves to a neighbour or for moves from one."""

    keys: Array
    extras: Array = _UNUSED  # the bounds of STEP, or what a height has beyond its key
    slope: float = 0.0


class Gates(NamedTuple):
    """The chances of `leaving` for a neighbour and of `arriving` from one, each within `error`."""

    form: int
    leaving: FlipDirection
    arriving: FlipDirection
    error: float


def step_gates(heights: Heights, reach: Array) -> Gates:
    """Return the rule that accepts a move from level i to level j exactly if j <= reach[i]."""
    counts = np.bincount(reach, minlength=len(reach))
    # As `reach` never falls, the first level to reach j is the number of those that fall short.
    arriving = FlipDirection(
        heights.falling_places, (counts - np.cumsum(counts)).astype(np.float64)
    )
    return Gates(STEP, FlipDirection(heights.places[0], reach.astype(np.float64)), arriving, 0.0)


def is_frozen(heights: Heights, beta: float) -> bool:
    """Return whether every rise has a Boltzmann factor below the range of floats."""
    return beta * heights.resolution >= _STEEP


def smooth_gates(heights: Heights, beta: float, form: int, reused: bool) -> Gates:
    """Return a rule in its `form` on heights, or in the quicker one on Boltzmann factors.

    Those must be floats, and are worth making only if they will be `reused`.
    """
    values, corrections, slope = heights.values, heights.corrections, beta * heights.unit
    # Rounding the slope or a rise moves a chance by less than its own relative error. With two
    # exponentials good to 4 units in the last place and a few operations, that makes:
    error = compounded(roundings=32)
    frozen, (quicker, widest) = is_frozen(heights, beta), _ON_FACTORS[form]
    span = np.inf if frozen else slope * float(values[-1])
    if reused and span <= widest:
        factors = np.exp(slope * (values[-1] / 2 - values))
        # Each of two exponents is at most span / 2 and is rounded twice; its height maybe too.
        error += span * compounded(roundings=2 if heights.is_whole else 5)
        return Gates(quicker, FlipDirection(factors), FlipDirection(1 / factors), error)
    if frozen:  # only the order of the levels matters
        slope, (values, corrections) = _STEEP, heights.places
    elif not heights.are_exact:
        error += span * 2.0**-98
    slope /= math.log(2)
    leaving, arriving = (FlipDirection(values, corrections, way * slope) for way in (-1, 1))
    return Gates(form, leaving, arriving, error)
