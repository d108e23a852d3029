"""The compiled product of `LimbMatrix`, which moves far fewer bytes than BLAS on doubles."""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.compiled import compiled, in_threads

_THREADS_FROM_ENTRIES = 2**22


@compiled()
def _fill_products(matrix: Array, vectors: Array, out: Array, part: int, parts: int) -> None:
    for i in range(len(matrix) * part // parts, len(matrix) * (part + 1) // parts):
        row = matrix[i]
        for k in range(len(vectors)):
            vector, total = vectors[k], np.int64(0)
            for j in range(len(row)):
                total += np.int64(row[j]) * np.int64(vector[j])
            out[k, i] = total


def word_products(matrix: Array, vectors: Array) -> Array:
    """Return ``vectors @ matrix.T`` in int64, for int32 factors."""
    out = np.empty((len(vectors), len(matrix)), np.int64)
    if matrix.size < _THREADS_FROM_ENTRIES:
        _fill_products(matrix, vectors, out, 0, 1)
    else:
        in_threads(lambda part, parts: _fill_products(matrix, vectors, out, part, parts))
    return out
