"""Diagonal similarities that undo a drift, which makes eigenvalues ill-conditioned."""

from __future__ import annotations

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.limits import checkpoint
from markov_exact.linalg.eigen.enclosures import each
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    stored_values,
    to_dense,
    with_values,
)
from markov_exact.linalg.sparse_factors import SparseFactors

DRIFT_BITS = 20  # a similarity of a smaller range costs floats few digits
_WORTHWHILE_BITS = 6
_NEWTON_STEPS = _MOST_SWEEPS = 60
_SYMMETRIC = 1e-9


def _has_room_for_drift(floats: Array) -> bool:
    """Return whether no more is filled than a triangle and a narrow band."""
    return bool(np.count_nonzero(floats) <= 0.55 * floats.size)


def may_drift(floats: Array) -> bool:
    """Return whether a balancing is worth its search.

    Where underflow has cut the graph in parts, the least sum is not attained, and Newton's method
    spends all its steps on it.
    """
    if not _has_room_for_drift(floats):
        return False
    from scipy.sparse.csgraph import connected_components

    return bool(connected_components(floats != 0, connection="strong")[0] == 1)


@np.errstate(all="ignore")
def balancing_exponents(floats: Array) -> Array:
    """Return h <= 0 such that ``A[i, j] * 2**(h[i] - h[j])`` is closer to normal, or zeros."""
    sizes = floats if floats.min() >= 0 else np.abs(floats)
    heights = _by_tree(sizes)
    if not _symmetrises(heights, sizes):
        is_sparse = _has_room_for_drift(sizes)
        heights = least_sum_heights(sizes) / np.log(2) if is_sparse else np.zeros(len(sizes))
        heights *= np.ptp(heights) > _WORTHWHILE_BITS
    return np.asarray(heights - heights.max())


@np.errstate(all="ignore")
def swept_diagonal(sizes: Array) -> Array:
    """Return powers of two, from 2**-300 to 1, that even out what leaves and enters each state.

    Osborne's sweeps cost two products each. They suit a full matrix whose rows lean one way.
    """
    stays, factors, totals = sizes.diagonal(), np.ones(len(sizes)), []
    for _ in range(_MOST_SWEEPS):
        floor = 1e-15 * stays + 1e-200  # stands in for sums that cancel against the diagonal
        leaving = np.maximum(sizes @ (1 / factors) * factors - stays, floor)
        entering = np.maximum(factors @ sizes / factors - stays, floor)
        totals.append(float(leaving.sum()))
        if len(totals) > 1 and not totals[-1] < 0.99 * totals[-2]:
            break
        factors = np.clip(factors * (entering / leaving) ** 0.4, 2.0**-149, 2.0**149)
    if not totals[-1] < 0.8 * totals[0]:
        return np.ones(len(sizes))
    return np.asarray(np.ldexp(1.0, np.rint(np.log2(factors / factors.max())).astype(int)))


def _by_tree(sizes: Array) -> Array:
    """Make two-way pairs equal along a spanning forest, which symmetrises a reversible chain."""
    heights, unseen = np.zeros(len(sizes)), np.ones(len(sizes), dtype=bool)
    while unseen.any():
        queue = [int(unseen.argmax())]
        unseen[queue] = False
        for i in queue:  # grows as neighbours are found
            found = np.flatnonzero((sizes[i] > 0) & unseen)
            found = found[sizes[found, i] > 0]
            heights[found] = heights[i] + (np.log2(sizes[i, found]) - np.log2(sizes[found, i])) / 2
            unseen[found] = False
            queue += found.tolist()
    return heights


def _symmetrises(heights: Array, sizes: Array) -> bool:
    rows = np.arange(0, len(sizes), 1 + len(sizes) // 100)  # a sample is enough for a guess
    rises = heights[rows, None] - heights
    forth, back = np.log2(sizes[rows]) + rises, np.log2(sizes.T[rows]) - rises
    return bool(np.isfinite(heights).all() and np.allclose(forth, back, 0, _SYMMETRIC))


def opposite_entries(matrix: SparseMatrix) -> Array | None:
    """Return ``A[j, i]`` for each stored ``A[i, j]``, or None if one of them is not stored."""
    reverse = matrix.T
    is_same = np.array_equal(matrix.indptr, reverse.indptr)
    return reverse.data if is_same and np.array_equal(matrix.indices, reverse.indices) else None


@np.errstate(all="ignore")
def tree_products(matrix: SparseMatrix, factors: Array) -> tuple[Array, Array, int, float]:
    """Multiply the entries' `factors` along a spanning tree, from state 0 to each state.

    Return mantissas and exponents, which cannot underflow, a bound on the tree's depth, and the
    largest relative misfit of a factor to the quotient of the products at its two ends.
    """
    from scipy.sparse.csgraph import breadth_first_order

    ancestors = np.maximum(breadth_first_order(matrix.to_scipy(), 0)[1], 0)
    is_down = (ancestors[matrix.indices] == matrix.rows()) & (matrix.indices != 0)
    products = np.ones(len(matrix))
    products[matrix.indices[is_down]] = factors[is_down]
    mantissas, exponents = np.frexp(products)
    exponents, depth = exponents.astype(np.int64), 1
    while ancestors.any():  # each round doubles the length of the paths
        mantissas, shifts = np.frexp(mantissas * mantissas[ancestors])
        exponents += exponents[ancestors] + shifts
        ancestors, depth = ancestors[ancestors], 2 * depth
    rows, columns = matrix.rows(), matrix.indices
    ratios = factors * (mantissas[rows] / mantissas[columns])
    ratios = np.ldexp(ratios, exponents[rows] - exponents[columns])
    return mantissas, exponents, depth, float(np.abs(ratios - 1).max())


@np.errstate(all="ignore")
def least_sum_heights(matrix: Matrix) -> Array:
    """Return h that about minimises the sum of ``|A[i, j]| * exp(h[i] - h[j])``.

    This also undoes a drift made of one-way jumps, as in a queue served in batches. The sum is
    convex in h, and each of Newton's steps is a linear solve.
    """
    from scipy.sparse import coo_array, diags_array

    is_sparse = isinstance(matrix, SparseMatrix)
    moves = coo_array(matrix.to_scipy() if isinstance(matrix, SparseMatrix) else matrix)
    is_move = moves.row != moves.col
    rows, columns = moves.row[is_move], moves.col[is_move]
    logs, heights = np.log(np.abs(moves.data[is_move])), np.zeros(len(matrix))

    def scaled(heights: Array) -> Array:
        return np.asarray(np.exp(logs + heights[rows] - heights[columns]))

    for _ in range(_NEWTON_STEPS):
        sizes = coo_array((scaled(heights), (rows, columns)), shape=moves.shape)
        leaving, entering, total = sizes.sum(axis=1), sizes.sum(axis=0), sizes.data.sum()
        hessian = diags_array((leaving + entering) * (1 + 1e-12) + 1e-200) - sizes - sizes.T
        if is_sparse:
            step = SparseFactors(hessian).solve(entering - leaving)
        else:
            step = np.linalg.solve(hessian.toarray(), entering - leaving)
        while 0.1 < np.ptp(step) < np.inf and not scaled(heights + step).sum() < total:
            checkpoint()
            step /= 2
        if not 0.1 < np.ptp(step) < np.inf:
            break
        heights += step
    return heights


def balancing_diagonal(matrix: Matrix) -> Array:
    """Return exact numbers near the powers of 2 with the `balancing_exponents` of these balls."""
    floats = with_values(matrix, each(float, stored_values(matrix), float))
    return powers_of_two(balancing_exponents(to_dense(floats, LOOSE_FLOATS)))


def powers_of_two(exponents: Array) -> Array:
    """Return exact balls near them, for real `exponents` of any size."""
    return each(lambda h: arb(2) ** int(h // 1) * float(2 ** (h % 1)), exponents)


def balanced(matrix: Matrix, diagonal: Array) -> Matrix:
    """Return ``D A D^-1``."""
    if (diagonal == 1).all():
        return matrix
    by_column = diagonal[matrix.indices] if isinstance(matrix, SparseMatrix) else diagonal
    return with_values(matrix, stored_values(matrix) * by_row(matrix, diagonal) / by_column)
