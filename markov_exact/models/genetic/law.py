"""One generation, written once for every arithmetic: list, select, mutate."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    FUNCTIONS,
    LOOSE_FLOATS,
    RATIONALS,
    Arithmetic,
    Array,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.expression import ONE, ZERO, Expression
from markov_exact.arithmetic.input.parameters import Beta, read_beta, read_probability
from markov_exact.arithmetic.kinds import Kind, floats_among
from markov_exact.caching import cached_property
from markov_exact.chains.operators import Weights
from markov_exact.chains.rounded_entries import rounded_balls, rounded_rationals
from markov_exact.landscapes.landscape import Landscape
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.linalg.matrices import SparseMatrix, multiply, require_dense_fits
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.solve.costs import dense_seconds
from markov_exact.models.genetic.candidates import CandidateRule, Crossover, Lists
from markov_exact.models.genetic.common_denominators import Ring, ring_for
from markov_exact.models.genetic.monomials import monomials
from markov_exact.models.genetic.populations import Multisets, distinct_rows, genomes_of
from markov_exact.models.genetic.selection_laws import Boltzmann, Selector

_INT64_ROOM = 2**62
_SHORT_WORDS = 64
_NO_PRESSURE = Beta(ZERO)


@contextmanager
def watching_range(arithmetic: Arithmetic) -> Iterator[None]:
    """Raise `FloatsExhausted` on an overflow, and on an underflow unless the floats are loose."""
    try:
        with np.errstate(over="raise", under="raise" if arithmetic == FLOATS else "ignore"):
            yield
    except FloatingPointError:
        raise FloatsExhausted("a transition probability lies outside their range") from None


def mutated(masses: Array, keep: Any, flip: Any) -> Array:
    """Return masses on bit strings, along the last axis, after every bit is kept or flipped."""
    *rows, size = masses.shape
    for bit in range(size.bit_length() - 1):
        halves = masses.reshape(*rows, size >> (bit + 1), 2, 1 << bit)
        masses = halves * keep + halves[..., ::-1, :] * flip
    return masses.reshape(*rows, size)


def keep_and_flip(mu: Expression, ring: Ring) -> Array:
    """Return a column of two numbers in the ratio of 1 - mu to mu."""
    # numpy would take a bare polynomial for the sequence of its coefficients.
    return ring.proportional([1 - mu.exact(), mu.exact()], np.array([[0, 1]])).T


def grouped(values: Array, groups: Array) -> Array:
    """Return the sums, along the last axis, of the entries that `groups` gives the same number."""
    order = np.argsort(groups, kind="stable")
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.add.reduceat(values[..., order], firsts, axis=-1)


@dataclass(frozen=True)
class Generation:
    """The law of the children, given the parents. They are independent given the list.

    A child is a candidate that `selector` draws, or else Boltzmann's law at `beta`. With
    probability `crossover_rate` it takes the bits under a mask of `mating` from a second such
    candidate. Then it mutates.
    """

    landscape: Landscape
    multisets: Multisets
    rule: CandidateRule
    selector: Selector | None = None
    mating: Crossover | None = None
    # The parents that survive, which only an `ElitistGeneration` has.
    elites: int = 0
    mu: Expression = ZERO
    beta: Beta = _NO_PRESSURE
    crossover_rate: Expression = ZERO

    def at(self, mu: Any, beta: Any, crossover_rate: Any = 0) -> Self:
        """Return the law at other values, which are still to be read. Beta may mention mu."""
        rate, crossing = read_probability(mu), read_probability(crossover_rate, "crossover_rate")
        return replace(self, mu=rate, beta=read_beta(beta, rate), crossover_rate=crossing)

    @property
    def is_the_reports(self) -> bool:
        """Whether each member is a mutant of one Boltzmann draw, as solvers with no matrix need."""
        replaces_all = self.multisets.M - self.elites == self.rule.M
        return replaces_all and self.selector is None and self.mating is None

    @cached_property
    def _drawing(self) -> Selector:
        return self.selector or Boltzmann(self.landscape, self.beta)

    @property
    def _numbers(self) -> list[Expression]:
        """What a child's weights are made of, beside mu."""
        drawn = list(self._drawing.numbers)
        return drawn if self.mating is None else [*drawn, *drawn, self.crossover_rate]

    @cached_property
    def kind(self) -> Kind:
        """The kind of number of the transition probabilities."""
        others = self.mu, self.rule.kind, self._drawing.kind, floats_among(self.landscape.kind)
        return self.beta.kind_with(self._numbers, *others)

    @cached_property
    def is_rational(self) -> bool:
        """Whether their exact values are rational."""
        return all(number.exact().value is not None for number in (self.mu, *self._numbers))

    @property
    def is_positive(self) -> bool:
        """Whether a generation can lead anywhere."""
        return self._mutates_freely and not self.elites

    @property
    def _mutates_freely(self) -> bool:
        return self.mu.exact() not in (ZERO, ONE)

    @cached_property
    def forgets_parents(self) -> bool:
        """Whether mu is 1/2, so that children are uniform whatever selection does."""
        return bool(2 * (self.mu.exact().value or 0) == 1) and not self.elites

    @property
    def classes(self) -> Array:
        """A number for each genome, which a symmetry must keep."""
        return distinct_rows(np.c_[self.landscape.ranks, self._drawing.classes])[1]

    def commutes_with(self, reordered: Array) -> bool:
        """Return whether crossover is known to survive this reordering of the bits."""
        return all(rule.commutes_with(reordered) for rule in (self.rule, self.mating) if rule)

    def _candidate_weights(self, counts: Array) -> tuple[list[Expression], Array]:
        if self.forgets_parents:
            return [ONE], np.zeros(counts.shape, dtype=int)
        return self._drawing.weights(np.indices(counts.shape)[1], counts)

    def child_laws(self, counts: Array, arithmetic: Arithmetic) -> tuple[Ring, Array, Array]:
        """Return the law of one child for each list, as weights by genome and their sum.

        Only the report's law is worked out in floats. In any other, a float is rounded once.
        """
        if self.is_the_reports or not isinstance(floats := arithmetic, Floats):
            return self._child_laws(counts, arithmetic)
        if self.is_rational:
            laws = rounded_rationals(self._child_laws(counts, RATIONALS)[1], floats)
        else:
            laws = rounded_balls(lambda x: self._child_laws(counts, x)[1], counts.size, floats)
        return Ring(floats), np.asarray(laws), np.ones(len(counts))

    def _child_laws(self, counts: Array, arithmetic: Arithmetic) -> tuple[Ring, Array, Array]:
        weights, places = self._candidate_weights(counts)
        ring = ring_for(arithmetic, [self.mu, self.crossover_rate, *weights])
        drawn = ring.proportional(weights, places) * ring.integers(counts)
        if self.mating is not None:
            copied = drawn * drawn.sum(axis=1, keepdims=True) * len(self.mating.masks)
            copying, crossing = keep_and_flip(self.crossover_rate, ring)
            drawn = copied * copying + self.mating.mated(drawn, counts) * crossing
        return ring, *ring.simplified(mutated(drawn, *keep_and_flip(self.mu, ring)))

    def float_error(self, union: int = 1) -> float:
        """Return a bound on the relative error of a float sum of so many entries of `rows`.

        Strict floats raise on an underflow. In loose ones it adds under 1e-290: no product that
        may underflow is multiplied by more than 2**62 afterwards.
        """
        return compounded(roundings=self.entry_roundings + union)

    @property
    def entry_roundings(self) -> int:
        """The most roundings in a float entry of `rows`, underflow aside. Nothing is subtracted."""
        L, M = self.multisets.L, self.multisets.M
        # A genome's weight has 3 roundings, and 4 more for each bit that mutates. Dividing by the
        # sum of 2**L weights doubles them. An entry multiplies M such chances, a count of
        # arrangements and a list's share, and adds up the lists. A chance rounded once has fewer.
        return M * (8 * L + (1 << L) + 8) + self.rule.most_lists + 4

    def distinct_parents(self) -> Array:
        """Return rows of genomes that between them have every law of children."""
        if self.rule.ignores_order:
            return self.multisets.genomes
        return genomes_of(np.arange(self.multisets.n_states), self.multisets.L, self.multisets.M)

    def rows(
        self,
        populations: Array,
        arithmetic: Arithmetic,
        *,
        ordered: bool = False,
        groups: Array | None = None,
    ) -> Weights:
        """Return the probability of each multiset of children, for each row of parents.

        If `ordered`, it is the probability of any one arrangement of the multiset. If `groups`
        gives each multiset a number, it is the probability of each group.
        """
        count, width = len(populations), self.multisets.n_blocks
        n_columns = width if groups is None else int(groups.max()) + 1
        require_dense_fits(count, n_columns, arithmetic)
        self.require_buildable(count, arithmetic)
        matrix, totals = np.empty(0), np.empty(0)
        # Long integers take quadratic time, so fewer of them fit between two looks at the clock.
        words = int(self._entry_words(arithmetic)) if arithmetic == RATIONALS else 0
        work = width * (1 + (words // _SHORT_WORDS) ** 2)
        with watching_range(arithmetic):
            for part, lists in self.rule.chunks(populations, work):
                checkpoint()
                block, sums = self._rows_of(lists, arithmetic, ordered, groups)
                if not len(matrix):
                    matrix = np.empty((count, n_columns), sums.dtype)
                    totals = np.empty(count, sums.dtype)
                elif sums.dtype == object:
                    matrix, totals = (x.astype(object, copy=False) for x in (matrix, totals))
                matrix[part], totals[part] = block, sums
        return Weights(matrix, totals)

    def require_buildable(self, count: int, arithmetic: Arithmetic) -> None:
        """Refuse to build `count` rows if their entries are too long or their lists too many."""
        entries, words = count * self.multisets.n_blocks, self._entry_words(arithmetic)
        require_affordable(
            f"Building the transitions out of {magnitude(count)} populations",
            memory=entries * 8 * words,
            seconds=self.build_seconds(count, arithmetic),
            way_out="use floats or a smaller model",
        )

    def build_seconds(self, count: int, arithmetic: Arithmetic) -> float:
        """Return the rough time to build `count` rows."""
        each = arithmetic.entry_seconds + 2e-9 * self._entry_words(arithmetic) ** 1.5
        return float(count * self.multisets.n_blocks * self.rule.most_lists * each)

    def least_solve_seconds(self, size: int, arithmetic: Arithmetic) -> float:
        """Return a low estimate of the time to solve for `size` unknowns, if 0 < mu < 1."""
        if arithmetic != FUNCTIONS:
            bits = max(1, int(32 * self._entry_words(arithmetic)))
            return dense_seconds(size, arithmetic, entry_bits=bits)
        # The answer's degrees are a share of the determinant's. Each of its terms costs a product
        # with each term of the matrix, modulo primes whose number grows with the size.
        degrees = self._degrees() + [self.multisets.L * self.multisets.M] * self._has_atom_rate
        terms = math.prod(1 + degree * size // 8 for degree in degrees)
        return 3e-10 * size**3 * min(terms * (1 + sum(degrees)), 10**100)

    @property
    def _has_atom_rate(self) -> bool:
        return self.mu.exact().value is None

    def _degrees(self) -> list[int]:
        """Return the degree of a weight in each atom of the Boltzmann factors, with one list."""
        degrees: Counter[Expression] = Counter()
        for step in map(FUNCTIONS.number, [] if self.forgets_parents else self._numbers):
            for part in (step.top, step.bottom):
                degrees.update(dict(zip(step.atoms, map(int, part.degrees()), strict=False)))
        return [self.multisets.M * degree for degree in degrees.values()]

    def _entry_words(self, arithmetic: Arithmetic) -> float:
        """Return the rough number of machine words in one exact weight."""
        L, M = self.multisets.L, self.multisets.M
        divisors = 1 + self.rule.most_lists // 4  # a row's lists have different denominators
        if self.forgets_parents:
            return 0
        if arithmetic == RATIONALS:
            rate, *steps = (RATIONALS.number(x).height_bits() for x in (self.mu, *self._numbers))
            return float(M * (L * rate + sum(steps) // 2) * divisors / 64)
        if arithmetic != FUNCTIONS:
            return 0
        dense = math.prod(degree * divisors + 1 for degree in self._degrees())
        kinds = min(self.rule.longest, len(self.landscape.levels))
        terms = min(dense, math.comb(M * divisors + kinds - 1, kinds - 1), 10**100)
        return 3 * terms * (L * M + 1 if self._has_atom_rate else 1)

    def _rows_of(
        self, lists: Lists, arithmetic: Arithmetic, ordered: bool, groups: Array | None
    ) -> tuple[Array, Array]:
        ring, laws, sums = self.child_laws(lists.counts, arithmetic)
        shares, totals = ring.shares(lists, sums**self.multisets.M)
        # Every product and partial sum below is at most its row's total.
        fits = arithmetic == RATIONALS and totals.max() < _INT64_ROOM
        if fits:
            laws, shares, totals = (x.astype(np.int64) for x in (laws, shares, totals))
        products, sizes = monomials(self.multisets), self.multisets.sizes
        # In loose floats a product that underflows must not meet a huge count of arrangements.
        apart = arithmetic == LOOSE_FLOATS and not ordered and sizes.max() > _INT64_ROOM
        matrix = products.multinomial(laws) if apart else products.of(laws, ring.one)
        # Children are independent given the list, so the lists are mixed after the product.
        if len(shares) > len(totals) or (lists.weights != 1).any():
            matrix = mixed(lists, shares, matrix, arithmetic)
        else:
            matrix = matrix[lists.choices]
        if not ordered and fits:  # a block too large for int64 has probability 0
            matrix *= np.minimum(sizes, _INT64_ROOM).astype(np.int64)
        elif not ordered and not apart:
            matrix *= products.float_sizes if isinstance(arithmetic, Floats) else sizes
        if groups is not None:
            matrix = grouped(matrix, groups)
        return ring.finished(matrix), ring.finished(totals)

    def support(self, populations: Array) -> Array:
        """Return which multisets of children each row of parents can have."""
        width = self.multisets.n_blocks
        self._require_graph_fits(len(populations))
        support = np.ones((len(populations), width), dtype=bool)
        for part, lists in () if self.is_positive else self.rule.chunks(populations, width):
            chosen = self._unmutated_children(lists.counts)
            children = chosen if self.mu.exact() == ZERO else chosen[:, ::-1]
            reached = monomials(self.multisets).of(children, True)[lists.choices]
            support[part] = np.logical_or.reduceat(reached, lists.starts)
        return support

    def _require_graph_fits(self, count: int) -> None:
        width = self.multisets.n_blocks
        require_affordable(
            f"The graph of {magnitude(count)} by {magnitude(width)} transitions",
            memory=2 * count * width,
            way_out="use a smaller model"
            if self._mutates_freely
            else "use 0 < mu < 1, or call run",
        )

    def _unmutated_children(self, counts: Array) -> Array:
        """Return which genomes each list can give before mutation."""
        weights, places = self._candidate_weights(counts)
        chosen: Array = (counts > 0) & np.array([x != ZERO for x in weights])[places]
        if self.mating is None or self.crossover_rate.exact() == ZERO:
            return chosen
        # A candidate may be drawn twice, so these include the chosen ones themselves.
        return self.mating.mated(chosen.astype(int), counts) > 0


def mixed(lists: Lists, shares: Array, rows: Array, arithmetic: Arithmetic) -> Array:
    """Return, for each population, the sum of its lists' rows times their shares."""
    indptr = np.append(lists.starts, len(shares))
    if arithmetic == FLOATS:  # SciPy's product does not report an underflow, and this one does
        _ = shares.min() * rows.min(where=rows > 0, initial=1.0)
    return multiply(SparseMatrix(shares, lists.choices, indptr, len(rows)), rows, arithmetic)
