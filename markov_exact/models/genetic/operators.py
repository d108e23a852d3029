"""The genetic algorithm's transition operators: on multisets, and on ordered populations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.reductions import Preserves, Reduction
from markov_exact.linalg.matrices import Matrix, require_dense_fits
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.populations import genomes_of


class MultisetOperator(TransitionOperator):
    """The chain on multisets of genomes, for a rule that ignores the order of the parents."""

    def __init__(self, law: Generation) -> None:
        super().__init__(law.multisets.n_blocks, law.kind, law.is_rational)
        self.law, self.is_positive = law, law.is_positive

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        return self.law.rows(self.law.multisets.genomes, arithmetic)

    def _support(self) -> Matrix:
        return self.law.support(self.law.multisets.genomes)


class PopulationOperator(TransitionOperator):
    """The chain on all ordered populations."""

    def __init__(self, law: Generation) -> None:
        super().__init__(law.multisets.n_states, law.kind, law.is_rational)
        self.law, self.is_positive = law, law.is_positive
        self._reductions: list[Reduction] = []
        if law.rule.ignores_order and law.multisets.M > 1:
            small = MultisetOperator(law)
            self._reductions.append(Reduction(small, law.multisets, Preserves.EVERYTHING))

    def reductions(self) -> Sequence[Reduction]:
        return self._reductions

    def as_float(self) -> Self:
        twin = super().as_float()
        twin._reductions = [
            Reduction(each.small.as_float(), each.partition, each.preserves)
            for each in self._reductions
        ]
        return twin

    def _layout(self, arithmetic: Arithmetic) -> tuple[Array, Array, Array]:
        """Return the parents whose rows differ, and each state's row and multiset."""
        require_dense_fits(self.size, self.size, arithmetic)
        multisets, states = self.law.multisets, np.arange(self.size)
        blocks = multisets.assignment()
        if self.law.rule.ignores_order:
            return multisets.genomes, blocks, blocks
        return genomes_of(states, multisets.L, multisets.M), states, blocks

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        parents, rows, columns = self._layout(arithmetic)
        matrix, totals = self.law.rows(parents, arithmetic, ordered=True)
        return Weights(np.asarray(matrix)[np.ix_(rows, columns)], totals[rows])

    def _support(self) -> Matrix:
        parents, rows, columns = self._layout(LOOSE_FLOATS)
        support: Array = self.law.support(parents)[np.ix_(rows, columns)]
        return support
