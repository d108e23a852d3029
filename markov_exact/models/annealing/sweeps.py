"""One single-flip step on all strings in floats, with no matrix. Importing this loads numba."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.linalg.compiled import in_threads
from markov_exact.models.annealing import kernels
from markov_exact.models.annealing.gates import Direction, Gates
from markov_exact.models.annealing.lanes import WIDTH_BITS
from markov_exact.models.landscape import Landscape

_TILE_BITS = 14  # two tiles of doubles fill a quarter of a megabyte
_STRIDED_TILE_BITS = 12
_MOST_HIGH_BITS = 10
_CACHED_LEVELS = 2**17  # a longer table of keys is better read in the order of the strings
_LINE = 8  # doubles in a cache line


def flip_rounding(gates: Gates, L: int) -> float:
    """Return the error that a single-flip step adds to a law, for each unit of mass."""
    # A wrong chance misplaces mass twice. Each result is a sum of L + 1 nonnegative terms, with
    # a few products and quotients, and one term is itself a sum of L.
    return 2 * gates.error + (2 * L + 12) * UNIT_ROUNDOFF


def _aligned(size: int) -> Array:
    """Return an array that starts on a cache line."""
    room = np.empty(size + _LINE)
    first = -room.ctypes.data // room.itemsize % _LINE
    return room[first : first + size]


class Sweep:
    """The step of `gates` on a landscape of at least `WIDTH_BITS` bits."""

    def __init__(self, landscape: Landscape, gates: Gates) -> None:
        self.L, self.ranks, self.gates = landscape.L, landscape.ranks, gates
        self.rounding = flip_rounding(gates, self.L)
        self._by_string = len(landscape.levels) > _CACHED_LEVELS

    def _laid_out(self, direction: Direction) -> Direction:
        if not self._by_string:
            return direction
        return direction._replace(keys=direction.keys.take(self.ranks))

    @cached_property
    def _leaving(self) -> Direction:
        return self._laid_out(self.gates.leaving)

    @cached_property
    def _arriving(self) -> Direction:
        return self._laid_out(self.gates.arriving)

    @cached_property
    def stays(self) -> Array:
        """The probability that the flip proposed at each string is refused."""
        unused = self.gates.leaving.keys
        return self._sum(True, self._leaving, unused, unused)

    def pull(self, values: Array) -> Array:
        """Return the expected values after the step."""
        return self._sum(False, self._leaving, self.stays, np.ascontiguousarray(values, float))

    def push(self, masses: Array) -> Array:
        """Return where the masses are after the step."""
        return self._sum(False, self._arriving, self.stays, np.ascontiguousarray(masses, float))

    def _sum(self, refusing: bool, direction: Direction, stays: Array, values: Array) -> Array:
        L, out = self.L, _aligned(len(self.ranks))
        kernel = kernels.sweep(self.gates.form, refusing)
        arguments = (direction, self._by_string, self.ranks, stays, values, out)

        def cover(run: int, low: int, high: int) -> None:
            tile = 2 ** (run + high - low)
            count = len(out) // tile

            def work(part: int, parts: int) -> None:
                # Half a page apart, the two do not compete for the same cache sets.
                room = _aligned(2 * tile + 256)
                tiles = (count * part // parts, count * (part + 1) // parts)
                kernel(*arguments, (room[:tile], room[-tile:]), (L, run, low, high), tiles)

            if count > 2:
                in_threads(work)
            else:
                work(0, 1)

        middle = min(L, max(_TILE_BITS, L - _MOST_HIGH_BITS))
        cover(0, 0, middle)
        if middle < L:
            cover(max(WIDTH_BITS, _STRIDED_TILE_BITS - (L - middle)), middle, L)
        return out
