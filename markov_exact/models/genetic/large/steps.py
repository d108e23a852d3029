"""One generation applied to columns of floats, with a bound on what rounding can do.

Masses are carried times `SCALE`, which puts the underflow threshold far below any probability
that a float can report.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from flint import fmpz

from markov_exact.arithmetic.arithmetics import FLOATS, LOOSE_FLOATS, Array
from markov_exact.linalg.matrices import require_dense_fits
from markov_exact.models.genetic.candidates import Lists, ParentsOnly
from markov_exact.models.genetic.large.fibres import layout
from markov_exact.models.genetic.law import Generation, mixed, watching_range
from markov_exact.models.genetic.monomials import monomials
from markov_exact.models.genetic.populations import Multisets

SCALE_BITS = 300
SCALE = 2.0**SCALE_BITS
MOST_MASS = 2.0**340
# What underflow can change in one entry of a push of at most MOST_MASS: each of under 2**40
# operations loses at most 2**-1022, or that over SCALE times the mass, and none is magnified.
UNDERFLOW = 2.0**-940
_ROOM_BITS = 670  # between MOST_MASS and overflow
PULL_UNDERFLOW = UNDERFLOW * 2.0**_ROOM_BITS
_FACTORED_UP_TO, _SMALL_POPULATION = 5000, 16


class Step(ABC):
    """The multiset chain's matrix R, as far as floats can apply it."""

    # For masses of one sign, each entry of a push has at most this many roundings, UNDERFLOW aside.
    roundings: int

    @abstractmethod
    def push(self, masses: Array) -> Array:
        """Return ``R.T @ masses``, for a matrix `masses`."""

    @abstractmethod
    def pull(self, values: Array) -> Array:
        """Return ``R @ values``, off by at most `PULL_UNDERFLOW` besides rounding."""


class StoredStep(Step):
    """The matrix times `SCALE`. Exponents are kept apart until each entry is complete."""

    def __init__(self, law: Generation) -> None:
        multisets = law.multisets
        size, L, M = multisets.n_blocks, multisets.L, multisets.M
        require_dense_fits(size, size, FLOATS)
        law.require_buildable(size, FLOATS)
        self.scaled = np.empty((size, size))
        # Excursions of a small population are short, so a hundred pushes replace an elimination.
        self.repays_factoring = size <= _FACTORED_UP_TO or M > _SMALL_POPULATION
        # The best candidate alone gives each genome a weight of min(mu, 1 - mu)**L. If that is
        # far above the underflow threshold, all that underflows costs less than one rounding.
        rarer = LOOSE_FLOATS.array([law.mu.exact(), 1 - law.mu.exact()]).min()
        floats = LOOSE_FLOATS if rarer > 2.0 ** (-900 / L) else FLOATS
        for part, lists in law.chunks(multisets.genomes, max(1, size // 8)):
            with watching_range(floats):
                ring, laws, sums = law.child_laws(lists.counts, floats)
                shares, _ = ring.shares(lists.weights, sums, lists.starts)
            block = _scaled_rows(multisets, lists, laws, shares)
            with np.errstate(under="ignore"):
                self.scaled[part] = block * (SCALE / block.sum(axis=1, keepdims=True))
        # A child's law has 8L + 2**L + 14 roundings. Normalising a row doubles an entry's count.
        entry = M * (8 * L + 2**L + 16) + law.rule.most_lists + 4
        self.roundings = 2 * entry + 2 * size + 4

    def push(self, masses: Array) -> Array:
        return np.asarray(self.scaled.T @ masses / SCALE)

    def pull(self, values: Array) -> Array:
        return np.asarray(self.scaled @ values / SCALE)


def _scaled_rows(multisets: Multisets, lists: Lists, laws: Array, shares: Array) -> Array:
    """Return `SCALE` times the mixture of multinomial laws of each population."""
    products = monomials(multisets)
    least_bits = multisets.M * np.frexp(laws.min())[1] + np.frexp(shares.min())[1] - multisets.M
    if multisets.L < 3 or multisets.M < 2 or len(shares) == len(lists.starts) or least_bits < -1000:
        return mixed(lists, shares, products.multinomial(laws, SCALE_BITS), LOOSE_FLOATS)
    # Nothing can underflow, and mixing the products of two halves is a product of matrices.
    first, second = (monomials(half).of(laws, 1.0) for half in multisets.halves)
    rows = np.empty((len(lists.starts), multisets.n_blocks))
    for row, own in zip(rows, np.split(np.arange(len(shares)), lists.starts[1:]), strict=True):
        chosen = lists.choices[own]
        row[:] = ((first[chosen].T * shares[own]) @ second[chosen]).take(multisets.pairs_of_halves)
    return np.asarray(rows * (products.float_sizes * SCALE))


class _Band(NamedTuple):
    """Parents whose best energies are close enough to share one unit of Boltzmann weight."""

    parents: Array  # for each multiset x in the band (M / total weight of x)**M, otherwise 0
    children: Array  # for each multiset the square root of the product of its weights


class FactoredStep(Step):
    """Parents-only selection and mutation, each as a product of sparse nonnegative factors.

    Selection leads from counts x to counts y with a probability proportional to the product over
    the genomes of ``(w x)**y``. In ``x**y = sum over j of binomial(x, j) * surjections(y, j)``
    the first factor picks the j parents that have children, and the second hands the children
    out to them; either acts on one genome at a time. Mutation acts on one bit at a time, and
    there on each two genomes that differ in it.
    """

    def __init__(self, law: Generation) -> None:
        multisets = law.multisets
        L, M, kinds = multisets.L, multisets.M, 2**multisets.L
        self._layout = layout(multisets.combinations)
        self._bands = _bands(law)
        self._arrangements = (multisets.sizes / M**M).astype(float)[:, None]
        counts = range(M + 1)
        picking = [[math.comb(x, j) for x in counts] for j in counts]
        handing = [[int(fmpz.stirling_s2(y, j) * fmpz.fac_ui(j)) for j in counts] for y in counts]
        # Entry [k, b, a] leads from a copies to b, in a fibre of k places.
        self._selection = [np.tile(np.array(x, float), (M + 1, 1, 1)) for x in (picking, handing)]
        self._mutation = _mutation_tables(law)
        # For each bit, for each transform of selection, and for the weights of a band.
        self.roundings = L * (6 * M + kinds) + 2 * kinds * (M + 3) + M * (M + 10) + kinds + 8

    @staticmethod
    def suits(law: Generation) -> bool:
        """Return whether the law has this form, with factors that floats can hold."""
        M = law.multisets.M
        is_plain = isinstance(law.rule, ParentsOnly) and law.is_positive
        return is_plain and M > 1 and 2 * M * math.log2(M) < _ROOM_BITS

    @staticmethod
    def estimate_seconds(law: Generation) -> float:
        """Return the rough time to push one column."""
        L, M = law.multisets.L, law.multisets.M
        padded = math.comb(2**L + M, M)
        return 1e-9 * padded * M * (2 + L / 2)

    def _select(self, rows: Array, tables: list[Array]) -> Array:
        from markov_exact.models.genetic.large.kernels import transform

        padded = np.zeros((self._layout.n_padded, rows.shape[1]))
        padded[self._layout.places] = rows
        for table in tables:
            for fibres in self._layout.selection:
                transform(padded, fibres, table)
        return padded.take(self._layout.places, axis=0)

    def _mutate(self, rows: Array, tables: Array) -> Array:
        from markov_exact.models.genetic.large.kernels import transform

        for fibres in self._layout.mutation:  # these commute, so the order does not matter
            transform(rows, fibres, tables, 1 / SCALE)
        return rows

    def _weigh(self, rows: Array, band: _Band) -> Array:
        for factor in (self._arrangements, band.children, band.children):
            rows *= factor
        return rows

    def push(self, masses: Array) -> Array:
        # The factors before `_weigh` are all 0 or at least 1, and those from there on at most 1.
        selected = np.zeros(masses.shape)
        for band in self._bands:
            selected += self._weigh(self._select(masses * band.parents, self._selection), band)
        return self._mutate(selected, self._mutation)

    def pull(self, values: Array) -> Array:
        handing, picking, mutation = (
            table.transpose(0, 2, 1).copy() for table in (*self._selection[::-1], self._mutation)
        )
        mutated, result = self._mutate(values.copy(order="C"), mutation), np.zeros(values.shape)
        for band in self._bands:
            weighed = self._weigh(mutated.copy(), band)
            result += self._select(weighed, [handing, picking]) * band.parents
        return result


def _mutation_tables(law: Generation) -> Array:
    """Return `SCALE` times the chance that a ones among k bits become b ones, at [k, b, a]."""
    M = law.multisets.M
    keep, flip = FLOATS.array([1 - law.mu.exact(), law.mu.exact()])
    tables = np.zeros((M + 1, M + 1, M + 1))
    tables[0, 0, 0] = SCALE
    with np.errstate(under="ignore"):
        for k in range(1, M + 1):
            fewer = tables[k - 1, :k, :k]
            tables[k, :k, :k] = keep * fewer  # the last bit is a zero
            tables[k, 1 : k + 1, :k] += flip * fewer
            tables[k, :k, k] = flip * fewer[:, -1]  # or all k bits are ones
            tables[k, 1 : k + 1, k] += keep * fewer[:, -1]
    return tables


def _bands(law: Generation) -> list[_Band]:
    levels, ranks, M = law.landscape.levels, law.landscape.ranks, law.multisets.M
    held = ranks[law.multisets.genomes]
    best = held.min(axis=1)
    # With a best weight of at least this, no parent's factor passes 2**_ROOM_BITS / M**M.
    lightest = M * M * 2 ** (-_ROOM_BITS / M)
    bands, top = [], 0
    while top < len(levels):
        rises = [level - levels[top] for level in levels[top + 1 :]]
        halves = [0] * top + [1] + [law.beta.factor(rise / 2) for rise in rises]
        roots = LOOSE_FLOATS.array(halves)
        with np.errstate(under="ignore"):
            weights = roots * roots
            end = max(top + 1, top + int(np.count_nonzero(weights >= lightest)))
            inside = (top <= best) & (best < end)
            parents = np.zeros(len(best))
            ratios = M / weights[held[inside]].sum(axis=1)
            parents[inside] = np.broadcast_to(ratios, (M, len(ratios))).prod(axis=0)
            bands.append(_Band(parents[:, None], roots[held].prod(axis=1)[:, None]))
        top = end
    return bands
