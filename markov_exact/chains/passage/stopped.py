"""A chain that stops at a target."""

from __future__ import annotations

from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Scalar
from markov_exact.chains.operators import DerivedOperator, TransitionOperator, Weights
from markov_exact.chains.stored import StoredOperator, whole_weight
from markov_exact.linalg.matrices import Matrix, SparseMatrix


def stopped(operator: TransitionOperator, kept: Array, moving: Array) -> TransitionOperator:
    """Return the chain on the rising states `kept`, of which only those in the mask `moving` move.

    No moving state may lead to one that is not kept.
    """
    halted = np.flatnonzero(~moving[kept])
    if operator.float_error is None and (given := operator.entries) is not None:
        # Given weights stay so, or their floats would have to come from balls.
        loops = np.full(len(halted), whole_weight(1, operator), given.dtype)
        entries = _halting(given, kept, halted, loops, whole_weight(0, operator))
        return StoredOperator.like(operator, entries)
    weights = partial(_weights, operator, kept, halted)
    support = partial(_support, operator, kept, halted)
    chain = DerivedOperator(operator, len(kept), weights, support, operator.n_entries + len(halted))
    chain.float_error, chain.entry_bits = operator.float_error, operator.entry_bits
    return chain


def _weights(
    operator: TransitionOperator, kept: Array, halted: Array, arithmetic: Arithmetic
) -> Weights:
    matrix, totals = operator.weights(arithmetic)
    zero = arithmetic.number(0) if matrix.dtype == object else 0
    loops = totals[kept[halted]]
    return Weights(_halting(matrix, kept, halted, loops, zero), totals[kept])


def _support(operator: TransitionOperator, kept: Array, halted: Array) -> Matrix:
    loops = np.ones(len(halted), dtype=bool)
    return _halting(operator.support(), kept, halted, loops, False)


def _halting(matrix: Matrix, kept: Array, halted: Array, loops: Array, zero: Scalar) -> Matrix:
    """Return the matrix on `kept`, with nothing but `loops` in its rows `halted`."""
    if not isinstance(matrix, SparseMatrix):
        part: Array = matrix[np.ix_(kept, kept)]
        part[halted] = zero
        part[halted, halted] = loops
        return part
    # Of a halted row only the first entry is taken, to be overwritten.
    counts, position = np.diff(matrix.indptr)[kept], np.zeros(len(matrix), dtype=np.int64)
    counts[halted], position[kept] = 1, np.arange(len(kept))
    indptr = np.append(0, np.cumsum(counts))
    taken = np.arange(indptr[-1]) + np.repeat(matrix.indptr[kept] - indptr[:-1], counts)
    columns = position[matrix.indices[taken]]
    data = matrix.data[taken].astype(np.result_type(matrix.dtype, loops.dtype), copy=False)
    columns[indptr[halted]], data[indptr[halted]] = halted, loops
    return SparseMatrix(data, columns, indptr, len(kept))
