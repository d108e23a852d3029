"""Diagonal similarities that undo a drift, which makes eigenvalues ill-conditioned."""

from __future__ import annotations

from collections.abc import Callable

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
_NEWTON_STEPS = 60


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


def least_sum_exponents(floats: Array) -> Array:
    """Return whole h that about minimise the sum of ``|A[i, j]| * 2**(h[i] - h[j])``, or zeros.

    This also undoes a drift made of one-way jumps, as in a queue served in batches. The sum is
    convex in h, and each of Newton's steps is a dense solve.
    """
    sizes = np.abs(floats)
    np.fill_diagonal(sizes, 0)
    rows, columns = np.nonzero(sizes)
    logs, heights = np.log(sizes[rows, columns]), np.zeros(len(sizes))

    def scaled(heights: Array) -> Array:
        return np.asarray(np.exp(logs + heights[rows] - heights[columns]))

    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            sizes[rows, columns] = entries = scaled(heights)
            leaving, entering = sizes.sum(axis=1), sizes.sum(axis=0)
            hessian = np.diag((leaving + entering) * (1 + 1e-10) + 1e-200) - sizes - sizes.T
            step = np.linalg.solve(hessian, entering - leaving)
            while 0.1 < np.ptp(step) < np.inf and not scaled(heights + step).sum() < entries.sum():
                step /= 2
            if not 0.1 < np.ptp(step) < np.inf:
                break
            heights += step
    exponents = np.rint((heights - heights.max()) / np.log(2)).astype(np.int64)
    return np.asarray(exponents * (np.ptp(exponents) > _WORTHWHILE_BITS))


def balancing_diagonal(matrix: Matrix, choose: Callable[[Array], Array]) -> Array:
    """Return the powers of 2 whose exponents `choose` gives for a matrix of balls."""
    floats = with_values(matrix, each(float, stored_values(matrix), float))
    exponents = choose(to_dense(floats, LOOSE_FLOATS))
    return each(lambda exponent: arb(2) ** int(exponent), exponents)


def balanced(matrix: Matrix, diagonal: Array) -> Matrix:
    """Return ``D A D^-1``."""
    if (diagonal == 1).all():
        return matrix
    by_column = diagonal[matrix.indices] if isinstance(matrix, SparseMatrix) else diagonal
    return with_values(matrix, stored_values(matrix) * by_row(matrix, diagonal) / by_column)
