"""A landscape given by L + 1 energies, which holds no table until something needs one."""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.kinds import Kind
from markov_exact.caching import cached_property
from markov_exact.chains.partitions import Partition
from markov_exact.chains.read_only import read_only
from markov_exact.chains.state_sets import StateSet
from markov_exact.errors import TooLargeError
from markov_exact.landscapes.blocks import ByOnes, StringBlocks
from markov_exact.landscapes.landscape import MAX_BITS, Landscape
from markov_exact.landscapes.levels import Levels
from markov_exact.landscapes.orbits import Symmetry

MAX_LENGTH = 50_000  # the sizes of the blocks alone take L * L / 10 bytes
_MOST_LISTED = 2**12


class BlockLandscape(Landscape):
    """The strings in block k of `blocks` have the energy ``levels[block_ranks[k]]``."""

    def __init__(self, blocks: StringBlocks, levels: Levels, ranks: Array, kind: Kind) -> None:
        self.blocks, self.block_ranks = blocks, read_only(ranks.astype(np.int64))
        L = blocks.L
        # A rotation and a swap generate every permutation.
        maps = [(*range(1, L), 0), (1, 0, *range(2, L))] * (L > 1 and isinstance(blocks, ByOnes))
        self._describe(L, levels, kind, (), map(Symmetry, maps))

    @cached_property
    def ranks(self) -> Array:  # type: ignore[override]
        """The level of every string."""
        if self.L > MAX_BITS:
            raise TooLargeError(
                f"This needs the energy of each string, so L can be at most {MAX_BITS}, not "
                f"{self.L:,}; lower L, or ask for a runtime that is found on levels."
            )
        compact = self.block_ranks.astype(np.min_scalar_type(len(self.levels)))
        return read_only(compact[self.blocks.table()])

    @cached_property
    def ranks_by_ones(self) -> Array | None:
        """The level for each number of ones, if those are its blocks."""
        return self.block_ranks if isinstance(self.blocks, ByOnes) else None

    def rank_of(self, index: int) -> int:
        return int(self.block_ranks[self.blocks.block_of(index)])

    @cached_property
    def optima(self) -> StateSet:
        """The strings of lowest energy: the ground states."""
        best = StateSet(self.states, np.flatnonzero(self.block_ranks == 0), self.blocks)
        return StateSet(self.states, best.indices()) if best.size <= _MOST_LISTED else best

    def _ranked_blocks(self) -> tuple[Partition, Array | None]:
        return self.blocks, self.block_ranks

    def __repr__(self) -> str:
        if self.L <= MAX_BITS:
            return super().__repr__()
        return f"<Landscape: L={self.L}, {len(self.levels):,} levels>"
