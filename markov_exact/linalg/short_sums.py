"""Float products whose rounding does not grow with the length of a sum.

A sum taken in order can lose a rounding for each term, and loses them all in one direction when
many small flows join a large one, as at a hub.
"""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.matrices import Matrix, SparseMatrix

_LONGEST_PLAIN, _RUN = 32, 8  # terms


def short_factors(matrix: Matrix) -> list[Matrix]:
    """Return matrices that, applied in turn, multiply by `matrix`; sparse floats in short sums."""
    if not isinstance(matrix, SparseMatrix) or matrix.dtype == object:
        return [matrix]
    if longest_sum(matrix) <= _LONGEST_PLAIN:
        return [matrix]
    factors: list[Matrix] = []
    while longest_sum(matrix) > _RUN:
        # Each row is cut into runs, and the next factor adds up the runs of each row.
        ends = np.append(0, np.cumsum(-(-np.diff(matrix.indptr) // _RUN)))
        adding = SparseMatrix(np.ones(ends[-1]), np.arange(ends[-1]), ends, int(ends[-1]))
        rows = adding.rows()
        firsts = matrix.indptr[rows] + _RUN * (adding.indices - ends[rows])
        indptr = np.append(firsts, len(matrix.data))
        factors.append(SparseMatrix(matrix.data, matrix.indices, indptr, matrix.n_columns))
        matrix = adding
    return [*factors, matrix]


def longest_sum(matrix: Matrix) -> int:
    """Return the most terms in an entry of ``matrix @ vector``."""
    if isinstance(matrix, SparseMatrix):
        return int(np.diff(matrix.indptr).max())
    return int(matrix.shape[1])
