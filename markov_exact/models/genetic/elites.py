"""A generation in which the best parents survive."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations_with_replacement

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.expression import ONE, ZERO, Expression, rational
from markov_exact.caching import cached_property
from markov_exact.chains.operators import Weights
from markov_exact.limits import watched
from markov_exact.linalg.matrices import require_dense_fits
from markov_exact.models.genetic.common_denominators import ring_for
from markov_exact.models.genetic.law import Generation, watching_range
from markov_exact.models.genetic.populations import Multisets


@dataclass(frozen=True)
class ElitistGeneration(Generation):
    """The best `elites` parents, at least one, join the children of the `brood`.

    The new population is in random order, so its law depends on its multiset alone.
    """

    @cached_property
    def brood(self) -> Generation:
        """The law of the children beside the elite."""
        shared = {field.name: getattr(self, field.name) for field in fields(self)}
        fewer = Multisets(self.multisets.L, self.multisets.M - self.elites)
        return replace(Generation(**shared), multisets=fewer, elites=0)

    @property
    def n_elites(self) -> int:
        """The number of distinct elites."""
        return Multisets(self.multisets.L, self.elites).n_blocks

    @property
    def entry_roundings(self) -> int:
        # An entry adds a term for each elite, and its total adds their shares.
        return super().entry_roundings + 2 * self.n_elites + 12

    def rows(
        self,
        populations: Array,
        arithmetic: Arithmetic,
        *,
        ordered: bool = False,
        groups: Array | None = None,
    ) -> Weights:
        assert groups is None, "orbits are used only where every entry is positive"
        require_dense_fits(len(populations), self.multisets.n_blocks, arithmetic)
        children, totals = self.brood.rows(populations, arithmetic)
        ring = ring_for(arithmetic, [])

        def proportional(numbers: list[Expression], places: Array) -> Array:
            return ring.finished(ring.proportional(numbers, places))

        with watching_range(arithmetic):
            matrix, sums = self.joined(populations, np.asarray(children), proportional)
            totals = totals * sums
            if ordered:
                parts = [ONE, *(ONE / int(size) for size in self.multisets.sizes)]
                scales = proportional(parts, np.arange(len(parts))[None])[0]
                matrix, totals = matrix * scales[1:], totals * scales[:1]
        return Weights(matrix, totals)

    def support(self, populations: Array) -> Array:
        children = self.brood.support(populations)
        self._require_graph_fits(len(populations))
        return self.joined(populations, children, lambda _, places: places > 0)[0]

    def joined(
        self, populations: Array, children: Array, read: Callable[[list[Expression], Array], Array]
    ) -> tuple[Array, Array]:
        """Return the weights of whole multisets given the brood's, and the sums of the shares.

        Multisets lie along the second axis. The shares of a population's elites are a row of
        ``read(chances, places)``, which must be in proportion to ``chances[places]``.
        """
        chances, found = {ZERO: 0}, []
        uses: dict[tuple[int, ...], list[tuple[int, int]]] = defaultdict(list)
        for owner, parents in enumerate(watched(populations.tolist())):
            for option, (elite, chance) in enumerate(self.survivors(parents)):
                found.append((owner, option, chances.setdefault(chance, len(chances))))
                uses[elite].append((owner, option))
        owners, options, codes = np.array(found).T
        places = np.zeros((len(populations), options.max() + 1), dtype=int)
        places[owners, options] = codes
        shares, rest = read(list(chances), places), self.brood.multisets.genomes
        # Zeros of the products' own type: exact kernels want integers to stay integers.
        first = (children[:, :1].T * shares[:, 0]).T
        weights = np.repeat((first * 0).astype(first.dtype), self.multisets.n_blocks, axis=1)
        for elite, pairs in uses.items():
            owners, options = np.array(pairs).T
            unions = self.multisets.unions(np.array([elite]), rest)
            weights[np.ix_(owners, unions)] += (children[owners].T * shares[owners, options]).T
        return weights, shares.sum(axis=1)

    def survivors(self, parents: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Expression]]:
        """Yield each elite with its chance. Ties for its last places are broken uniformly."""
        ranks = self.landscape.ranks[list(parents)].tolist()
        last = sorted(ranks)[self.elites - 1]
        sure = [genome for genome, rank in zip(parents, ranks, strict=True) if rank < last]
        tied = Counter(genome for genome, rank in zip(parents, ranks, strict=True) if rank == last)
        room = self.elites - len(sure)
        for lucky in combinations_with_replacement(tied, room):
            if ways := math.prod(math.comb(tied[x], n) for x, n in Counter(lucky).items()):
                chance = fmpq(ways, math.comb(tied.total(), room))
                yield tuple(sorted([*sure, *lucky])), rational(chance)
