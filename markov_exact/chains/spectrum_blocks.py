"""Ordered by communicating classes, a chain is block triangular: each class has its eigenvalues."""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array
from markov_exact.chains import graph
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.stored import StoredOperator
from markov_exact.linalg.eigen.problem import Eigenproblem
from markov_exact.linalg.matrices import Matrix, submatrix

_SLICED_FROM_SIZE = 40


class ClassBlock(Eigenproblem):
    """The transitions within one class; `members` is None if it is the whole chain."""

    def __init__(
        self, operator: TransitionOperator, members: Array | None, is_closed: bool
    ) -> None:
        self.operator, self.members = operator, members
        super().__init__(
            operator.size if members is None else len(members),
            self._probabilities,
            operator.is_rational,
            is_stochastic=is_closed,
            weights=_machine_weights(operator) if members is None else None,
        )

    def _probabilities(self, arithmetic: Arithmetic) -> Matrix:
        matrix = self.operator.probabilities(arithmetic)
        return matrix if self.members is None else submatrix(matrix, self.members, self.members)

    def is_real(self, arithmetic: Arithmetic) -> bool:
        return self.operator.reversible_weights(arithmetic) is not None


def class_blocks(operator: TransitionOperator) -> list[ClassBlock]:
    """Return the blocks, the closed classes first."""
    found = None if graph.is_known_primitive(operator) else graph.classes(operator)
    if found is None or len(found.is_closed) == 1:
        return [ClassBlock(operator, None, True)]
    order = np.argsort(~found.is_closed, kind="stable")
    return [
        ClassBlock(operator, members, bool(found.is_closed[number]))
        for number, members in zip(order, found.members(order), strict=True)
    ]


def _machine_weights(operator: TransitionOperator) -> Array | None:
    """Return the user's dense entries as floats, if floats hold them exactly."""
    if not isinstance(operator, StoredOperator) or operator.size < _SLICED_FROM_SIZE:
        return None
    entries = operator.entries
    if not isinstance(entries, np.ndarray) or entries.dtype == object:
        return None
    fits = entries.max() < (2**53 if entries.dtype == np.int64 else 1e100)
    return LOOSE_FLOATS.array(entries) if fits else None
