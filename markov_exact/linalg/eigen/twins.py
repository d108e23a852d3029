"""Split off the eigenvalues that come from twin rows, as in shift registers and Jordan chains.

If rows i and j of A - s I are equal, then e_i - e_j is a left eigenvector for s, and the other
eigenvalues are those of A with column j added to column i and state j left out. Merging makes
new twins, so a Jordan block that defeats every numerical method may vanish altogether.
"""

from __future__ import annotations

from collections import Counter

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array


def without_twins(matrix: Array) -> tuple[Array, Counter[fmpq]]:
    """Return a smaller array of `fmpq` with the same row sums, and the eigenvalues it lacks."""
    removed: Counter[fmpq] = Counter()
    for shift in {fmpq(0), _likely_shift(matrix)}:
        size, matrix = len(matrix), _merged(matrix, shift)
        removed[shift] += size - len(matrix)
    return matrix, +removed


def _likely_shift(matrix: Array) -> fmpq:
    """Return the amount by which a diagonal entry most often exceeds another in its column."""
    states = np.arange(len(matrix))
    excesses = matrix.diagonal() - matrix[states - len(matrix) // 2, states]
    return Counter(excesses.tolist()).most_common(1)[0][0]


def _hashes(values: Array) -> Array:
    found = (hash((int(x.p), int(x.q))) if x else 0 for x in values.flat)
    return np.fromiter(found, np.int64, values.size).reshape(values.shape)


def _merged(matrix: Array, shift: fmpq) -> Array:
    shifted = matrix.copy()
    np.fill_diagonal(shifted, matrix.diagonal() - shift)
    # Fingerprints, which may wrap round, only propose twins; an exact comparison decides.
    hashes = _hashes(shifted)
    factors = np.random.default_rng(0).integers(2**62, size=len(matrix)) | 1
    prints, live = hashes @ factors, np.arange(len(matrix))
    while True:
        order = live[np.argsort(prints[live])]
        pairs = (order[k : k + 2] for k in np.flatnonzero(np.diff(prints[order]) == 0))
        twins = next((p for p in pairs if (shifted[p[0], live] == shifted[p[1], live]).all()), None)
        if twins is None:
            break
        kept, dropped = twins
        live = live[live != dropped]
        rows = live[shifted[live, dropped].astype(bool)]
        prints[rows] -= hashes[np.ix_(rows, twins)] @ factors[twins]
        shifted[rows, kept] += shifted[rows, dropped]
        hashes[rows, kept] = _hashes(shifted[rows, kept])
        prints[rows] += hashes[rows, kept] * factors[kept]
    core: Array = shifted[np.ix_(live, live)]
    np.fill_diagonal(core, core.diagonal() + shift)
    return core
