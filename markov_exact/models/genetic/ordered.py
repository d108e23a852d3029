"""Operators on all ordered populations: a whole generation, or any selection and a mutation."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, RATIONALS, Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import ONE, ZERO, Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.operators import DerivedOperator, TransitionOperator, Weights
from markov_exact.chains.partitions import first_states
from markov_exact.chains.reductions import Preserves, Reduction
from markov_exact.chains.stored import StoredOperator
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    require_dense_fits,
    submatrix,
    to_dense,
)
from markov_exact.linalg.rounding.float_step import FloatStep, compounded
from markov_exact.models.genetic.common_denominators import ring_for
from markov_exact.models.genetic.law import Generation, keep_and_flip, mutated, watching_range
from markov_exact.models.genetic.operators import reductions_of
from markov_exact.models.genetic.populations import Multisets

_VERIFIED_UP_TO = 2**13


class ReducibleOperator(TransitionOperator):
    """An operator whose reductions are found on first use, and follow it into floats."""

    _reductions: list[Reduction] | None = None

    @abstractmethod
    def _find_reductions(self) -> list[Reduction]:
        """Return the valid reductions, smallest first."""

    def reductions(self) -> Sequence[Reduction]:
        if self._reductions is None:
            self._reductions = self._find_reductions()
        return self._reductions

    def as_float(self) -> Self:
        twin = super().as_float()
        twin._reductions = [replace(x, small=x.small.as_float()) for x in self.reductions()]
        return twin


class PopulationOperator(ReducibleOperator):
    """The chain on all ordered populations."""

    def __init__(self, law: Generation) -> None:
        super().__init__(law.multisets.n_states, law.kind, law.is_rational)
        self.law, self.is_positive = law, law.is_positive
        self.float_error = law.float_error()
        self.known_nullity = self.size - 1 if law.forgets_parents else 0

    def _find_reductions(self) -> list[Reduction]:
        return reductions_of(self.law)

    def _layout(self, arithmetic: Arithmetic) -> tuple[Array, Array, Array]:
        """Return the parents whose rows differ, and each state's row and multiset."""
        require_dense_fits(self.size, self.size, arithmetic)
        blocks = self.law.multisets.assignment()
        rows = blocks if self.law.rule.ignores_order else np.arange(self.size)
        return self.law.distinct_parents(), rows, blocks

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        parents, rows, columns = self._layout(arithmetic)
        matrix, totals = self.law.rows(parents, arithmetic, ordered=True)
        return Weights(np.asarray(matrix)[np.ix_(rows, columns)], totals[rows])

    def _support(self) -> Matrix:
        parents, rows, columns = self._layout(LOOSE_FLOATS)
        support: Array = self.law.support(parents)[np.ix_(rows, columns)]
        return support


class _Identity(TransitionOperator):
    float_error = 0.0

    @property
    def n_entries(self) -> int:
        return self.size

    def _support(self) -> Matrix:
        require_affordable(
            f"A chain on {magnitude(self.size)} states",
            memory=100 * self.size,
            way_out="use a smaller L or M",
        )
        places = np.arange(self.size + 1)
        return SparseMatrix(np.ones(self.size, dtype=bool), places[:-1], places, self.size)

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        pattern: Any = self.support()
        ones = arithmetic.full(self.size, 1)
        return Weights(pattern.with_data(ones), ones)


class _MutatedStep(FloatStep):
    """The step of `selection`, and then `mutate`, which has so many `roundings`."""

    def __init__(
        self, selection: FloatStep, mutate: Callable[[Array], Array], roundings: int
    ) -> None:
        self._selection, self._mutate, self.size = selection, mutate, selection.size
        self.rounding = compounded(selection.rounding, roundings=roundings)

    def push(self, masses: Array) -> Array:
        return self._mutate(self._selection.push(masses))

    def pull(self, values: Array) -> Array:
        return self._selection.pull(self._mutate(values))

    def underflow(self, total: float) -> float:
        # Mutation takes means, which enlarge no error, and itself loses far less than this.
        return 2 * self._selection.underflow(total) + super().underflow(total)


class MutatedOperator(ReducibleOperator):
    """A step of `selection`, after which each bit flips with probability `mu`."""

    def __init__(self, selection: TransitionOperator, multisets: Multisets, mu: Expression) -> None:
        super().__init__(selection.size, *Inputs.of(selection, mu))
        self.selection, self.multisets, self.mu = selection, multisets, mu
        self.is_positive = mu.exact() not in (ZERO, ONE)
        self.is_rounded = selection.is_rounded

    def _rows(self, rows: Array, arithmetic: Arithmetic) -> tuple[Array, Array]:
        matrix, totals = self.selection.weights(arithmetic)
        chosen = to_dense(submatrix(matrix, rows, np.arange(self.size)), arithmetic)
        ring = ring_for(arithmetic, [self.mu])
        keep, flip = ring.finished(keep_and_flip(self.mu, ring))
        scale = (keep + flip) ** (self.size.bit_length() - 1)
        with watching_range(arithmetic):
            chosen, totals = (x.astype(arithmetic.dtype) for x in (chosen, totals[rows]))
            return mutated(chosen, keep, flip), totals * scale

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        require_dense_fits(self.size, self.size, arithmetic)
        return Weights(*self._rows(np.arange(self.size), arithmetic))

    def _support(self) -> Matrix:
        require_dense_fits(self.size, self.size, LOOSE_FLOATS)
        if self.is_positive:
            return np.ones((self.size, self.size), dtype=bool)
        support = to_dense(self.selection.support(), LOOSE_FLOATS)
        return support if self.mu.exact() == ZERO else support[:, ::-1]

    def _mutate(self, vectors: Array, arithmetic: Arithmetic) -> Array:
        keep, flip = arithmetic.array([1 - self.mu.exact(), self.mu.exact()])
        with watching_range(arithmetic):
            return mutated(vectors.reshape(self.size, -1).T, keep, flip).T.reshape(vectors.shape)

    def float_step(self) -> FloatStep:
        # Each bit has a rounded chance, a product and a sum.
        mutate, bits = partial(self._mutate, arithmetic=LOOSE_FLOATS), self.size.bit_length()
        return _MutatedStep(self.selection.float_step(), mutate, 4 * bits)

    def pull(self, values: Array, arithmetic: Arithmetic) -> Array:
        return self.selection.pull(self._mutate(values, arithmetic), arithmetic)

    def push(self, masses: Array, arithmetic: Arithmetic) -> Array:
        return self._mutate(self.selection.push(masses, arithmetic), arithmetic)

    def _selection_ignores_order(self) -> bool:
        """Return whether A[x, y] is proved to depend on the multisets of x and y alone."""
        if not isinstance(self.selection, StoredOperator):
            return any(
                each.partition == self.multisets and Preserves.ENTRIES in each.preserves
                for each in self.selection.reductions()
            )
        if self.size > _VERIFIED_UP_TO:
            return False
        # The entries as they were given: equal weights mean equal probabilities.
        entries = to_dense(self.selection.entries, RATIONALS)
        blocks = self.multisets.assignment()
        first = first_states(blocks)[blocks]
        return np.array_equal(entries, entries[np.ix_(first, first)])

    def _find_reductions(self) -> list[Reduction]:
        # Mutation commutes with reordering the genomes, so K has the property if A has.
        if self.multisets.M == 1 or not self._selection_ignores_order():
            return []
        weights, support = self._small_weights, self._small_support
        small = DerivedOperator(self, self.multisets.n_blocks, weights, support)
        small.is_positive = self.is_positive
        return [Reduction(small, self.multisets, Preserves.EVERYTHING)]

    def _small_weights(self, arithmetic: Arithmetic) -> Weights:
        firsts = first_states(self.multisets.assignment())
        matrix, totals = self._rows(firsts, arithmetic)
        return Weights(matrix[:, firsts] * self.multisets.sizes.astype(matrix.dtype), totals)

    def _small_support(self) -> Matrix:
        firsts = first_states(self.multisets.assignment())
        return submatrix(self.support(), firsts, firsts)


class MutationOperator(MutatedOperator):
    """B alone, on d bits."""

    def __init__(self, d: int, mu: Expression) -> None:
        super().__init__(_Identity(2**d, Kind.RATIONAL, True), Multisets(d, 1), mu)

    def _rows(self, rows: Array, arithmetic: Arithmetic) -> tuple[Array, Array]:
        d, ring = self.multisets.L, ring_for(arithmetic, [self.mu])
        keep, flip = ring.finished(keep_and_flip(self.mu, ring))
        with watching_range(arithmetic):
            products = [math.prod([keep] * (d - k) + [flip] * k) for k in range(d + 1)]
        by_distance, totals = np.concatenate(products), np.repeat((keep + flip) ** d, len(rows))
        return by_distance[np.bitwise_count(rows[:, None] ^ np.arange(self.size))], totals

    def reversible_weights(self, arithmetic: Arithmetic) -> Array:
        self.selection.support()  # refuses a size too large to list
        return arithmetic.full(self.size, 1)  # B is symmetric
