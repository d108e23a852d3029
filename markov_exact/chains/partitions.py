"""Partitions of the state indices into blocks, which need not be stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import merge

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.caching import cached_property
from markov_exact.limits import magnitude, require_affordable


def index_array(indices: Sequence[int], n_states: int) -> Array:
    """Return state indices as int64, or as Python integers where those are too small."""
    return np.array(indices, dtype=np.int64 if n_states < 2**63 else object)


def require_listable(count: int) -> None:
    """Refuse to make an array with one entry for each of too many states."""
    require_affordable(
        f"Listing {magnitude(count)} states one by one",
        memory=64 * count,
        way_out="ask for single states or for the probability of a label",
    )


class Partition(ABC):
    """Blocks 0, 1, ... that together hold each of the states 0, 1, ... once."""

    @property
    @abstractmethod
    def n_states(self) -> int:
        """The number of states."""

    @property
    @abstractmethod
    def sizes(self) -> Array:
        """The number of states in each block, as Python integers in an object array."""

    @abstractmethod
    def block_of(self, index: int) -> int:
        """Return the block that holds a state."""

    @abstractmethod
    def members(self, block: int) -> Iterator[int]:
        """Yield the states of a block in rising order."""

    @property
    def n_blocks(self) -> int:
        """The number of blocks."""
        return len(self.sizes)

    def blocks_of(self, indices: Array) -> Array:
        """Return the block of each of the given states."""
        return np.fromiter(map(self.block_of, indices.tolist()), np.int64, len(indices))

    def assignment(self) -> Array:
        """Return the block of every state."""
        require_listable(self.n_states)
        return self.blocks_of(np.arange(self.n_states))

    def overlaps(self, other: Partition) -> tuple[Array, Array, Array]:
        """Return (own block, block of `other`, states in both) for each pair that meets."""
        found = self._known_overlaps(other)
        if found is not None:
            return found
        found = other._known_overlaps(self)
        if found is not None:
            return found[1], found[0], found[2]
        pairs = self.assignment() * other.n_blocks + other.assignment()
        pairs, counts = np.unique(pairs, return_counts=True)
        return pairs // other.n_blocks, pairs % other.n_blocks, counts.astype(object)

    def _known_overlaps(self, other: Partition) -> tuple[Array, Array, Array] | None:
        """Return `overlaps` if it follows from how this partition was made."""
        if other != self:
            return None
        blocks = np.arange(self.n_blocks)
        return blocks, blocks, self.sizes


@dataclass(frozen=True)
class Singletons(Partition):
    """Every state alone in its block."""

    count: int

    @property
    def n_states(self) -> int:
        return self.count

    @property
    def n_blocks(self) -> int:
        return self.count

    @property
    def sizes(self) -> Array:
        require_listable(self.count)
        return np.ones(self.count, dtype=object)

    def block_of(self, index: int) -> int:
        return index

    def blocks_of(self, indices: Array) -> Array:
        return indices

    def members(self, block: int) -> Iterator[int]:
        yield block


class Coarsened(Partition):
    """The blocks of `base` merged: base block i belongs to block ``merged_into[i]``."""

    def __init__(self, base: Partition, merged_into: Array) -> None:
        self.base, self.merged_into = base, merged_into

    @property
    def n_states(self) -> int:
        return self.base.n_states

    @cached_property
    def sizes(self) -> Array:
        return add_by_block(self.base.sizes, self.merged_into, int(self.merged_into.max()) + 1)

    def block_of(self, index: int) -> int:
        return int(self.merged_into[self.base.block_of(index)])

    def blocks_of(self, indices: Array) -> Array:
        blocks: Array = self.merged_into[self.base.blocks_of(indices)]
        return blocks

    def members(self, block: int) -> Iterator[int]:
        return merge(*map(self.base.members, np.flatnonzero(self.merged_into == block).tolist()))

    def _known_overlaps(self, other: Partition) -> tuple[Array, Array, Array] | None:
        if other is self or isinstance(other, Singletons):
            return super()._known_overlaps(other)
        base_blocks, other_blocks, counts = self.base.overlaps(other)
        pairs = self.merged_into[base_blocks] * other.n_blocks + other_blocks
        pairs, places = np.unique(pairs, return_inverse=True)
        merged = add_by_block(counts, places, len(pairs))
        return pairs // other.n_blocks, pairs % other.n_blocks, merged


class Refined(Partition):
    """The blocks of `base`, split so that each of the given index arrays is a union of blocks."""

    def __init__(self, base: Partition, subsets: Sequence[Array]) -> None:
        self.base = base
        memberships: dict[int, tuple[int, ...]] = {}
        for number, subset in enumerate(subsets):
            for index in subset.tolist():
                memberships[index] = (*memberships.get(index, ()), number)
        pieces: dict[tuple[int, tuple[int, ...]], list[int]] = {}
        for index in sorted(memberships):
            pieces.setdefault((base.block_of(index), memberships[index]), []).append(index)

        # A base block keeps its number for what remains of it, or else for its last piece.
        parents, sizes = list(range(base.n_blocks)), base.sizes.tolist()
        self._pieces: dict[int, list[int]] = {}
        for (parent, _), indices in pieces.items():
            if len(indices) < sizes[parent]:
                sizes[parent] -= len(indices)
                self._pieces[len(sizes)] = indices
                parents.append(parent)
                sizes.append(len(indices))
        self.parents, self._sizes = np.array(parents), np.array(sizes, dtype=object)
        self._moved = {i: block for block, indices in self._pieces.items() for i in indices}

    @property
    def n_states(self) -> int:
        return self.base.n_states

    @property
    def sizes(self) -> Array:
        return self._sizes

    def block_of(self, index: int) -> int:
        return self._moved[index] if index in self._moved else self.base.block_of(index)

    def assignment(self) -> Array:
        blocks = self.base.assignment().copy()
        blocks[list(self._moved)] = list(self._moved.values())
        return blocks

    def members(self, block: int) -> Iterator[int]:
        if block in self._pieces:
            return iter(self._pieces[block])
        return (index for index in self.base.members(block) if index not in self._moved)

    def _known_overlaps(self, other: Partition) -> tuple[Array, Array, Array] | None:
        if other == self.base:
            return np.arange(self.n_blocks), self.parents, self.sizes
        return super()._known_overlaps(other)


def in_order_of_appearance(blocks: Array) -> Array:
    """Renumber blocks 0, 1, ... by their first states."""
    _, firsts, numbers = np.unique(blocks, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def first_states(blocks: Array) -> Array:
    """Return the first state of each of the blocks 0, 1, ..."""
    return np.unique(blocks, return_index=True)[1]


def add_by_block(values: Array, blocks: Array, n_blocks: int, zero: object = 0) -> Array:
    """Return, for each block, the sum of the `values` whose entry in `blocks` names it."""
    sums = np.full(n_blocks, zero, dtype=values.dtype)
    np.add.at(sums, blocks, values)
    return sums
