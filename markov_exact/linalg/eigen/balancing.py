"""Diagonal similarities that undo a drift, which makes eigenvalues ill-conditioned."""

from __future__ import annotations

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.linalg.eigen.enclosures import each
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    stored_values,
    to_dense,
    with_values,
)

_WORTHWHILE_BITS = 6


def balancing_exponents(floats: Array) -> Array:
    """Return whole h such that ``A[i, j] * 2**(h[i] - h[j])`` is closer to symmetric, or zeros.

    Along a spanning forest of the two-way entries, each pair is made equal. That symmetrises a
    reversible chain, up to factors of 2.
    """
    sizes = np.abs(floats)
    heights = np.zeros(len(floats))
    if not np.isfinite(sizes).all():
        return heights.astype(np.int64)
    two_way = (sizes > 0) & (sizes.T > 0)
    unseen = np.ones(len(floats), dtype=bool)
    while unseen.any():
        queue = [int(unseen.argmax())]
        unseen[queue] = False
        for i in queue:
            found = np.flatnonzero(two_way[i] & unseen)
            heights[found] = heights[i] + (np.log2(sizes[i, found]) - np.log2(sizes[found, i])) / 2
            unseen[found] = False
            queue += found.tolist()
    if np.ptp(heights) > _WORTHWHILE_BITS:
        with np.errstate(all="ignore"):
            scaled = sizes * np.exp2(np.minimum(heights[:, None] - heights, 1000))
            if np.linalg.norm(scaled) < np.linalg.norm(sizes):
                return np.array(np.rint(heights - heights.max()), dtype=np.int64)
    return np.zeros(len(floats), dtype=np.int64)


def balancing_diagonal(matrix: Matrix) -> Array:
    """Return the powers of 2 that `balancing_exponents` chooses for a matrix of balls."""
    floats = with_values(matrix, each(float, stored_values(matrix), float))
    exponents = balancing_exponents(to_dense(floats, LOOSE_FLOATS))
    return each(lambda exponent: arb(2) ** int(exponent), exponents)


def balanced(matrix: Matrix, diagonal: Array) -> Matrix:
    """Return ``D A D^-1``."""
    if (diagonal == 1).all():
        return matrix
    by_column = diagonal[matrix.indices] if isinstance(matrix, SparseMatrix) else diagonal
    return with_values(matrix, stored_values(matrix) * by_row(matrix, diagonal) / by_column)
