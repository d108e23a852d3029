"""One single-flip step on all strings in floats, with no matrix. Importing this loads numba."""

from __future__ import annotations

from collections import deque

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.caching import cached_property
from markov_exact.landscapes.landscape import Landscape
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.simd import WIDTH_BITS
from markov_exact.models.annealing import kernels
from markov_exact.models.annealing.acceptance_tables import CAPPED_EXP, FlipDirection, Gates
from markov_exact.models.annealing.chances import BOTH, MOVING, REFUSING

_TILE_BITS = 14  # three tiles of doubles fill under half a megabyte
_STRIDED_TILE_BITS = 12
_MOST_HIGH_BITS = 10
_CACHED_LEVELS = 2**17  # a longer table of keys is better read in the order of the strings
_WIDEST_SPLIT = 2.0**44
_LINE = 8  # doubles in a cache line


def flip_rounding(gates: Gates, L: int) -> float:
    """Return the error that a single-flip step adds to a law, for each unit of mass."""
    # A wrong chance misplaces mass twice. Each result is a sum of L + 1 nonnegative terms, with
    # a few products and quotients, and one term is itself a sum of L.
    return compounded(2 * gates.error, roundings=2 * L + 12)


def _aligned(size: int) -> Array:
    """Return an array that starts on a cache line."""
    room = np.empty(size + _LINE)
    first = -room.ctypes.data // room.itemsize % _LINE
    return room[first : first + size]


class BlockLayout:
    """Puts long tables by level in the order of the strings, and keeps the latest ones."""

    def __init__(self, landscape: Landscape) -> None:
        self.L, self.ranks = landscape.L, landscape.ranks
        self.by_string = len(landscape.levels) > _CACHED_LEVELS
        self._latest: deque[tuple[Array, Array]] = deque(maxlen=2)

    def _table(self, by_level: Array) -> Array:
        if not any(table is by_level for table, _ in self._latest):
            self._latest.append((by_level, by_level.take(self.ranks)))
        return next(by_string for table, by_string in self._latest if table is by_level)

    def __call__(self, form: int, direction: FlipDirection) -> FlipDirection:
        if not self.by_string:
            return direction
        extras = self._table(direction.extras) if form >= CAPPED_EXP else direction.extras
        return FlipDirection(self._table(direction.keys), extras, direction.slope)


class Sweep:
    """The step of `gates` on a landscape of at least `WIDTH_BITS` bits."""

    def __init__(self, layout: BlockLayout, gates: Gates) -> None:
        self.L, self.ranks, self.gates, self._layout = layout.L, layout.ranks, gates, layout
        self.rounding = flip_rounding(gates, self.L)
        span = gates.arriving.slope * float(gates.arriving.keys[-1])
        self._is_split = gates.form >= CAPPED_EXP and span < _WIDEST_SPLIT

    @cached_property
    def _leaving(self) -> FlipDirection:
        return self._layout(self.gates.form, self.gates.leaving)

    @cached_property
    def _arriving(self) -> FlipDirection:
        return self._layout(self.gates.form, self.gates.arriving)

    @cached_property
    def stays(self) -> Array:
        """The probability that the flip proposed at each string is refused."""
        return self._sum(REFUSING, self._leaving, self.gates.leaving.keys)

    def pull(self, values: Array) -> Array:
        """Return the expected values after the step."""
        return self._sum(MOVING, self._leaving, values)

    def push(self, masses: Array) -> Array:
        """Return where the masses are after the step."""
        return self._sum(MOVING, self._arriving, masses)

    def push_once(self, masses: Array) -> Array:
        """Return the same to within `rounding`, without the pass for `stays` if that can be."""
        return self._sum(BOTH if self.gates.form >= CAPPED_EXP else MOVING, self._arriving, masses)

    def _sum(self, mode: int, direction: FlipDirection, values: Array) -> Array:
        L, out, values = self.L, _aligned(len(self.ranks)), np.ascontiguousarray(values, float)
        kernel = kernels.sweep(self.gates.form, mode, self._is_split)
        stays = self.stays if mode == MOVING else values
        arguments = (direction, self._layout.by_string, self.ranks, stays, values, out)

        def cover(run: int, low: int, high: int) -> None:
            tile = 2 ** (run + high - low)
            count = len(out) // tile

            def work(tiles: tuple[int, int]) -> None:
                # A part of a page apart, the three do not compete for the same cache sets.
                room = _aligned(3 * (tile + 168)).reshape(3, -1)
                kernel(*arguments, tuple(room), (L, run, low, high), tiles)

            kernels.in_spans(work, count, threaded=count > 2)

        middle = min(L, max(_TILE_BITS, L - _MOST_HIGH_BITS))
        cover(0, 0, middle)
        if middle < L:
            cover(max(WIDTH_BITS, _STRIDED_TILE_BITS - (L - middle)), middle, L)
        return out
