"""Sparse LU factors by SuperLU, in an order that keeps them sparse. They only guess."""

from __future__ import annotations

from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import checkpoint

_CROWDED = 500  # entries of one state, from which ordering by minimum degree is slow
_MINIMUM_DEGREE: Any = "MMD_AT_PLUS_A"
_ON_THE_DIAGONAL: Any = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True, "Equil": False}}


class SparseFactors:
    """The factors of a SciPy matrix whose pivots may stay on the diagonal, or `LinAlgError`.

    States are eliminated in the given `order`, if there is one. `tuning` is passed to `splu`.
    """

    def __init__(self, matrix: Any, order: Array | slice | None = None, **tuning: Any) -> None:
        from scipy.sparse.linalg import splu

        checkpoint()
        matrix = matrix.tocsc()
        order = _own_order(matrix) if order is None else order
        ordering: Any = _MINIMUM_DEGREE if order is None else "NATURAL"
        self._order = order if isinstance(order, np.ndarray) else None
        if self._order is not None:
            matrix = matrix[order][:, order]
        tuning = {"relax": 1, "panel_size": 1} | tuning
        try:
            self._factors: Any = splu(matrix, ordering, **_ON_THE_DIAGONAL, **tuning)
        except (RuntimeError, MemoryError) as error:  # a zero pivot, or too much fill
            raise np.linalg.LinAlgError from error
        self.n_entries = int(self._factors.nnz)

    def solve(self, rhs: Array, side: Any = "N") -> Array:
        """Return the solution; with the `side` "T", for the transpose."""
        if self._order is None:
            return np.asarray(self._factors.solve(rhs, side))
        found = self._factors.solve(rhs[self._order], side)
        solution: Array = np.empty_like(found)
        solution[self._order] = found
        return solution


def _own_order(matrix: Any) -> Array | slice | None:
    """Return an order for compressed columns, unless SuperLU's by minimum degree will do."""
    from scipy.sparse.linalg import spilu

    # Factors fill in only between each row's, or column's, first entry and the diagonal. Where
    # that envelope is nearly full, as in a band, seeking an order costs more than the factors.
    states, lengths = np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr)
    columns, firsts = np.repeat(states, lengths), np.stack([states, states])
    np.minimum.at(firsts[0], columns, matrix.indices)
    np.minimum.at(firsts[1], matrix.indices, columns)
    if (states - firsts).sum() <= 2 * matrix.nnz:
        return slice(None)
    is_hub = np.maximum(lengths, np.bincount(matrix.indices, minlength=len(states))) > _CROWDED
    if not is_hub.any():
        return None
    # A hub that goes last fills only its own row and column.
    if len(rest := states[~is_hub]):
        pattern = matrix[rest][:, rest].astype(bool).astype(float)
        pattern.setdiag(len(rest))
        # SciPy gives an order only with factors; these drop every entry, and cost little.
        rough = spilu(pattern, 1.0, 1.0, permc_spec=_MINIMUM_DEGREE, **_ON_THE_DIAGONAL)
        rest = rest[np.argsort(rough.perm_c)]
    return np.concatenate([rest, states[is_hub]])
