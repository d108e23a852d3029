"""Populations as ordered tuples of genomes, and as multisets."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.caching import cached_property
from markov_exact.chains.partitions import Partition
from markov_exact.errors import TooLargeError
from markov_exact.limits import magnitude, require_affordable

MAX_POPULATION = 100_000
SMALLER_OR_SAMPLED = "use a smaller L or M, or estimate with sample(model, steps, runs, seed)"
# Each label, as a test of which members of a population are optimal.
LABELS = {"has_optimum": np.any, "all_optimal": np.all}


def genomes_of(indices: Array, L: int, M: int) -> Array:
    """Return the M genomes of each ordered population, one row for each index."""
    shifts = (L * np.arange(M - 1, -1, -1)).astype(indices.dtype)
    genomes: Array = ((indices[:, None] >> shifts) & (2**L - 1)).astype(np.int64)
    return genomes


def tally(genomes: Array, n_genomes: int) -> Array:
    """Return how often each genome occurs in each row."""
    places = genomes + n_genomes * np.arange(len(genomes))[:, None]
    return np.bincount(places.ravel(), minlength=len(genomes) * n_genomes).reshape(-1, n_genomes)


@dataclass(frozen=True)
class Combinations:
    """The sorted tuples of `length` items out of `kinds`, numbered in dictionary order.

    >>> Combinations(3, 2).tuples.tolist()
    [[0, 0], [0, 1], [0, 2], [1, 1], [1, 2], [2, 2]]
    """

    kinds: int
    length: int

    @property
    def count(self) -> int:
        """The number of tuples."""
        return math.comb(self.kinds + self.length - 1, self.length)

    @cached_property
    def _later(self) -> Array:
        """Entry (i, a): the tuples that agree with one before place i and exceed its a there."""
        table = np.empty((self.length + 1, self.kinds), dtype=np.int64)
        table[-1] = np.arange(self.kinds) == self.kinds - 1
        tails = np.ones(self.kinds, dtype=np.int64)  # the tails that may follow each item
        for place in reversed(range(self.length)):
            from_here = np.cumsum(tails[::-1])[::-1]
            table[place], tails = from_here - tails, from_here
        return table[:-1]

    def rank(self, tuples: Array) -> Array:
        """Return the number of each sorted row."""
        ranks = np.full(len(tuples), self.count - 1)
        for later, items in zip(self._later, tuples.T, strict=True):
            ranks -= later[items]
        return ranks

    @cached_property
    def tuples(self) -> Array:
        """All the tuples, one in each row."""
        tuples = np.empty((self.count, self.length), np.min_scalar_type(-self.kinds - 1), order="F")
        rest = np.arange(self.count - 1, -1, -1)
        for place, later in enumerate(self._later):
            tuples[:, place] = np.searchsorted(-later, -rest)
            rest -= later[tuples[:, place]]
        return tuples


@dataclass(frozen=True)
class Multisets(Partition):
    """The ordered populations of M genomes of L bits, in one block for each multiset."""

    L: int
    M: int

    def __reduce__(self) -> tuple[Any, ...]:
        return Multisets, (self.L, self.M)

    @cached_property
    def combinations(self) -> Combinations:
        """The numbering of the blocks."""
        return Combinations(2**self.L, self.M)

    @property
    def genomes(self) -> Array:
        """The sorted genomes of each block."""
        return self.combinations.tuples

    @property
    def n_states(self) -> int:
        return 1 << (self.L * self.M)

    @property
    def n_blocks(self) -> int:
        return self.combinations.count

    def require_enumerable(self) -> None:
        """Refuse a model with too many multisets to hold a number for each."""
        model = f"The model with L = {self.L} and M = {self.M:,}"
        if min(2**self.L - 1, self.M) > 64:  # not even worth counting
            raise TooLargeError(f"{model} has over 10^37 multisets; {SMALLER_OR_SAMPLED}.")
        count = self.n_blocks
        require_affordable(
            f"{model}, which has {magnitude(count)} multisets of genomes,",
            # The second term is the least that any analysis needs: a matrix on the genomes.
            memory=count * (200 + 12 * self.M) + 16 * 4**self.L,
            way_out=SMALLER_OR_SAMPLED,
        )

    @cached_property
    def runs(self) -> tuple[Array, Array]:
        """Each block as a few (genome, count) pairs, in two arrays; a count may be 0."""
        if 2**self.L <= self.M:
            counts = tally(self.genomes, 2**self.L)
            return np.broadcast_to(np.arange(2**self.L), counts.shape), counts
        counts = np.ones(self.genomes.shape, dtype=np.int64, order="F")
        for place in range(self.M - 1, 0, -1):
            same = self.genomes[:, place] == self.genomes[:, place - 1]
            counts[same, place - 1] += counts[same, place]
            counts[same, place] = 0
        return self.genomes, counts

    @cached_property
    def sizes(self) -> Array:
        factorials = np.maximum(np.arange(self.M + 1), 1)
        factorials = np.cumprod(factorials if self.M <= 20 else factorials.astype(object))
        sizes: Array = (factorials[-1] // factorials[self.runs[1]].prod(axis=1)).astype(object)
        return sizes

    @cached_property
    def uniform(self) -> Array:
        """For each genome, the block of the population that holds nothing else."""
        return np.flatnonzero(self.genomes[:, 0] == self.genomes[:, -1])

    @cached_property
    def halves(self) -> tuple[Multisets, Multisets]:
        """The multisets of the first and of the second half of a sorted population."""
        return Multisets(self.L, self.M // 2), Multisets(self.L, self.M - self.M // 2)

    @cached_property
    def pairs_of_halves(self) -> Array:
        """The place of each block in a flat table with a row and a column for its `halves`."""
        first, second = self.halves
        rows = first.combinations.rank(self.genomes[:, : first.M])
        columns = second.combinations.rank(self.genomes[:, first.M :])
        return np.asarray(rows * second.n_blocks + columns)

    def blocks_holding(self, genomes: Array) -> Array:
        """Return the block of each row of genomes, in any order."""
        return self.combinations.rank(np.sort(genomes, axis=1))

    def unions(self, firsts: Array, seconds: Array) -> Array:
        """Return the block of each row of `firsts` joined with each row of `seconds` in turn."""
        pairs = np.c_[np.repeat(firsts, len(seconds), axis=0), np.tile(seconds, (len(firsts), 1))]
        return self.blocks_holding(pairs)

    def block_of(self, index: int) -> int:
        return int(self.blocks_of(np.array([index], dtype=object))[0])

    def blocks_of(self, indices: Array) -> Array:
        wide = self.L * self.M >= 63
        return self.blocks_holding(
            genomes_of(indices.astype(object if wide else int), self.L, self.M)
        )

    def members(self, block: int) -> Iterator[int]:
        order = self.genomes[block].tolist()
        while True:
            yield sum(genome << (self.L * place) for place, genome in enumerate(reversed(order)))
            # The next arrangement in dictionary order.
            pivot = next((i for i in range(self.M - 2, -1, -1) if order[i] < order[i + 1]), None)
            if pivot is None:
                return
            swap = next(i for i in range(self.M - 1, pivot, -1) if order[i] > order[pivot])
            order[pivot], order[swap] = order[swap], order[pivot]
            order[pivot + 1 :] = reversed(order[pivot + 1 :])


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return the distinct rows, and the place of each row among them."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    is_new = np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)]
    places = np.empty(len(rows), dtype=np.int64)
    places[order] = np.cumsum(is_new) - 1
    return ordered[is_new], places
