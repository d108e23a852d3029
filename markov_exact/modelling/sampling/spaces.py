"""Bit strings and their energies, as a sampler holds them.

Each string has a key, which orders it exactly by energy.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.values import Number
from markov_exact.caching import cached_property
from markov_exact.chains.state_sets import StateSet
from markov_exact.landscapes.gibbs import require_float_resolution
from markov_exact.landscapes.landscape import Landscape


class Space(ABC):
    """Strings of `L` bits, in arrays whose first axes are the caller's. ``^`` and ``&`` work."""

    L: int
    # Rough seconds to flip one bit of a string, and to find the energy of a new one.
    flip_seconds: float
    key_seconds: float

    @property
    @abstractmethod
    def labels(self) -> dict[str, StateSet]:
        """The named sets of strings."""

    @abstractmethod
    def from_bits(self, bits: Array) -> Array:
        """Return the strings whose bits lie along the last axis."""

    @abstractmethod
    def indices(self, strings: Array) -> Array:
        """Return the place of each string in counting order."""

    @abstractmethod
    def keys(self, strings: Array) -> Array:
        """Return the key of each string."""

    @abstractmethod
    def flipped(self, strings: Array, keys: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return each of a row of strings with one random bit flipped, and its key."""

    @abstractmethod
    def rises(self, start: Array, end: Array) -> Array:
        """Return the change of energy between keys, in floats, to a relative error of 1e-10."""

    @abstractmethod
    def energies(self, keys: Array) -> Array:
        """Return the energies of keys in floats."""

    @abstractmethod
    def exact(self, key: float) -> Expression:
        """Return the energy of a key."""

    @abstractmethod
    def public(self, key: float) -> Number:
        """Return the energy of a key, in the problem's kind of number."""

    def mutated(
        self, strings: Array, shape: tuple[int, ...], mu: float, rng: np.random.Generator
    ) -> Array:
        """Return `shape` strings with each bit flipped with probability `mu`."""
        return np.asarray(strings ^ self.from_bits(rng.random((*shape, self.L)) < mu))


def for_distinct_pairs(
    function: Callable[[float, float], object], start: Array, end: Array
) -> Array:
    """Return ``function(a, b)`` for each pair of keys, calling it once for equal pairs."""
    pairs, places = np.unique(start + 1j * end, return_inverse=True)
    return np.array([function(pair.real, pair.imag) for pair in pairs.tolist()])[places]


class TabulatedSpace(Space):
    """A stored landscape. A string is its index, and its key is the rank of its level."""

    flip_seconds = key_seconds = 3e-8

    def __init__(self, landscape: Landscape) -> None:
        require_float_resolution(landscape.levels)
        self.landscape, self.L = landscape, landscape.L
        self._above = landscape.levels.above_lowest()
        self._heights, self._floats = self._above.floats(), landscape.levels.floats()
        # A height is good to 8 roundings, so a far smaller difference must be taken exactly.
        self._least_rise = 2e-5 * self._heights
        self._may_cancel = bool(np.any(np.diff(self._heights) < self._least_rise[1:]))

    @cached_property
    def labels(self) -> dict[str, StateSet]:
        return self.landscape.labels

    def from_bits(self, bits: Array) -> Array:
        return np.asarray(bits @ (1 << np.arange(self.L))[::-1])

    def indices(self, strings: Array) -> Array:
        return strings

    def keys(self, strings: Array) -> Array:
        return self.landscape.ranks.take(strings)

    def flipped(self, strings: Array, keys: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        moved = strings ^ (1 << rng.integers(self.L, size=len(strings)))
        return moved, self.keys(moved)

    def rises(self, start: Array, end: Array) -> Array:
        rises: Array = self._heights.take(end) - self._heights.take(start)
        if self._may_cancel:
            close = (np.abs(rises) < self._least_rise.take(start)) & (start != end)
            if close.any():
                levels, ranks = self._above.distinct_rises(start[close], end[close])
                rises[close] = levels.floats()[ranks]
        return rises

    def energies(self, keys: Array) -> Array:
        return self._floats.take(keys)

    def exact(self, key: float) -> Expression:
        return self.landscape.levels.level(int(key))

    def public(self, key: float) -> Number:
        return self.landscape.public(self.exact(key))
