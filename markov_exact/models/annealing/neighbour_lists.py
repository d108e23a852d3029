"""Single-flip steps on the blocks that hold mass. Importing this loads numba."""

from __future__ import annotations

from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.landscapes.landscape import Landscape
from markov_exact.landscapes.levels import rank_integers
from markov_exact.landscapes.orbits import Orbits
from markov_exact.linalg.simd import WIDTH
from markov_exact.models.annealing import kernels
from markov_exact.models.annealing.acceptance_tables import FlipDirection, Gates, Heights

_FEW_LEVELS = 2**12
_THREADED_GROUPS = 256


class PackedStep:
    """The nonzero `entries` of each row, in groups of `WIDTH` rows of about one length."""

    def __init__(self, entries: Array, columns: Array, leaks: Array) -> None:
        lengths = np.count_nonzero(entries, axis=1)
        order = np.argsort(-lengths.astype(np.int8), kind="stable")
        self._place_of = np.empty_like(order)
        self._place_of[order] = np.arange(len(order))
        self._starts = WIDTH * np.append(0, np.cumsum(lengths[order[::WIDTH]]))
        self._entries = np.zeros(self._starts[-1])
        self._columns = np.zeros(self._starts[-1], dtype=np.min_scalar_type(len(order)))
        kernels.pack(entries, columns, order, self._starts, self._entries, self._columns)
        self._leaks = leaks

    def push(self, masses: Array) -> tuple[Array, float]:
        """Return the masses after the step, and the mass that has gone to other blocks."""
        out = kernels.step_packed(
            self._starts, self._entries, self._columns, masses, self._place_of
        )
        return out, float(np.einsum("i,i", self._leaks, masses))


class Links:
    """The flips of the first string of each of `blocks`: orbits, or else single strings.

    On orbits the law must be even within each, so that one string stands for all.
    `heights` are those of the levels that occur, for which `Gates` must be made.
    """

    def __init__(
        self, landscape: Landscape, heights: Heights, orbits: Orbits | None, blocks: Array
    ) -> None:
        self.blocks, self.orbits, self.L = blocks, orbits, landscape.L
        self.count = count = len(blocks)
        self.padded = padded = -(-count // WIDTH) * WIDTH
        self.strings = blocks if orbits is None else orbits.firsts[blocks].astype(np.int64)
        self.sizes = np.ones(count) if orbits is None else orbits.counts[blocks].astype(np.float64)
        ranks = landscape.ranks if orbits is None else landscape.ranks[orbits.firsts]
        place_of = np.full(len(ranks), padded, dtype=np.int32)
        place_of[blocks] = np.arange(count)
        self.ranks = np.pad(ranks[blocks], (0, padded - count), mode="edge")
        self.places = np.empty((padded // WIDTH, self.L, WIDTH), dtype=np.int32)
        self.levels = np.empty(self.places.shape, dtype=ranks.dtype)
        self.places[-1], self.levels[-1] = padded, self.ranks[-1]
        block_of = np.empty(0, np.int32) if orbits is None else orbits.merged_into
        kernels.link(self.strings, block_of, place_of, ranks, self.places, self.levels)
        self.heights = heights
        if len(landscape.levels) > _FEW_LEVELS:
            used, local = rank_integers(np.concatenate([self.ranks, self.levels.ravel()]))
            self.ranks, levels = np.split(local.astype(ranks.dtype), [padded])
            self.levels = levels.reshape(self.places.shape)
            self.heights = Heights(landscape.levels.take(used))

    def push(self, masses: Array, gates: Gates) -> tuple[Array, float]:
        """Return the masses after a step, and the mass that has gone to other blocks."""
        values, out, leaks = np.zeros(self.padded + 1), np.empty(self.padded), np.empty(self.padded)
        np.divide(masses, self.sizes, out=values[: self.count])
        kernel, groups = kernels.step_linked(gates.form), len(self.places)
        tables = (gates.leaving, gates.arriving, self.ranks, self.places, self.levels)
        work = partial(kernel, *tables, values, out, leaks)
        kernels.in_spans(work, groups, threaded=groups >= _THREADED_GROUPS)
        return out[: self.count] * self.sizes, float(np.einsum("i,i", leaks[: self.count], masses))

    def _by_block(self, table: Array) -> Array:
        return table.transpose(0, 2, 1).reshape(-1, self.L)[: self.count]

    def _chances(self, gates: Gates, direction: FlipDirection) -> Array:
        kernel = kernels.link_chances(gates.form)
        return self._by_block(kernel(direction, self.ranks, self.levels))

    def packed(self, gates: Gates) -> PackedStep:
        """Return `push` for fixed gates, with its zeros left out."""
        places, own = self._by_block(self.places), np.arange(self.count, dtype=np.int32)
        is_inside = places < self.count
        leaving = self._chances(gates, gates.leaving)
        stays, leaks = (1 - leaving).sum(axis=1), (leaving * ~is_inside).sum(axis=1)
        entries = np.column_stack([self._chances(gates, gates.arriving) * is_inside, stays])
        columns = np.column_stack([np.where(is_inside, places, 0), own])
        entries *= self.sizes[:, None] / self.L
        entries /= self.sizes[columns]
        return PackedStep(entries, columns, leaks / self.L)

    def outflow(self, masses: Array, gates: Gates) -> tuple[Array, Array]:
        """Return the other blocks that a step reaches, and the mass that each gets."""
        chances = self._chances(gates, gates.leaving)
        rows, bits = np.nonzero((self._by_block(self.places) == self.padded) & (chances > 0))
        strings = self.strings[rows] ^ (1 << bits)
        blocks, places = rank_integers(
            strings if self.orbits is None else self.orbits.blocks_of(strings)
        )
        return blocks, np.bincount(places, masses[rows] * chances[rows, bits] / self.L, len(blocks))
