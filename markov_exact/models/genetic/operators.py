"""The genetic algorithm's transition operators: on multisets, and on ordered populations."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.partitions import Coarsened
from markov_exact.chains.reductions import Preserves, Reduction
from markov_exact.linalg.matrices import Matrix, require_dense_fits
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.symmetry import orbits

STORED_UP_TO = 8000
_ORBITS_PAY_FROM, _ORBITS_PAY_FROM_SYMBOLIC, _ORBITS_PAY_UP_TO = 50, 10, 60_000


class MultisetOperator(TransitionOperator):
    """The chain on multisets of genomes, for a rule that ignores the order of the parents."""

    def __init__(self, law: Generation) -> None:
        super().__init__(law.multisets.n_blocks, law.kind, law.is_rational)
        self.law, self.is_positive = law, law.is_positive

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        return self.law.rows(self.law.multisets.genomes, arithmetic)

    def _support(self) -> Matrix:
        return self.law.support(self.law.multisets.genomes)


class OrbitOperator(TransitionOperator):
    """The chain on the orbits of the multisets under the landscape's symmetries, for 0 < mu < 1."""

    is_positive = True

    def __init__(self, law: Generation, orbit_of: Array) -> None:
        self._parents = law.multisets.genomes[np.unique(orbit_of, return_index=True)[1]]
        super().__init__(len(self._parents), law.kind, law.is_rational)
        self.law, self.orbit_of = law, orbit_of

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        return self.law.rows(self._parents, arithmetic, groups=self.orbit_of)

    def _support(self) -> Matrix:
        return np.ones((self.size, self.size), dtype=bool)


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

    def _find_reductions(self) -> list[Reduction]:
        law, multisets = self.law, self.law.multisets
        found = []
        # With 0 < mu < 1 the stationary law is unique, so every symmetry leaves it as it is.
        least = _ORBITS_PAY_FROM_SYMBOLIC if law.kind is Kind.SYMBOLIC else _ORBITS_PAY_FROM
        if law.is_positive and least <= multisets.n_blocks <= _ORBITS_PAY_UP_TO:
            orbit_of = orbits(law)
            if orbit_of is not None and orbit_of.max() < STORED_UP_TO:
                partition = Coarsened(multisets, orbit_of)
                kept = Preserves.PASSAGE | Preserves.STATIONARY
                found.append(Reduction(OrbitOperator(law, orbit_of), partition, kept))
        if law.rule.ignores_order and multisets.M > 1:
            found.append(Reduction(MultisetOperator(law), multisets, Preserves.EVERYTHING))
        return found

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
