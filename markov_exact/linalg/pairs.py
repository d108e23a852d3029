"""Scores of all pairs of rows in floats, and the choice of pairs that exact work must settle."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.limits import magnitude, require_affordable

# Kernels add at most this many columns in the type of the entries, and then go on in doubles.
CHUNK = 512
# In rows * rows * columns. Below the first, numpy ends well before numba would have loaded.
_COMPILED_FROM = 10**8
_SINGLES_FROM = 10**5
_SINGLE_FLOOR = 2.0**-120
_BATCH = 2**18  # entries


def require_pairs_affordable(n_rows: int, n_columns: int) -> None:
    """Refuse to compare all pairs of too many rows."""
    require_affordable(
        f"Comparing all pairs of {magnitude(n_rows)} rows",
        memory=24 * n_rows * (n_rows + n_columns),
        seconds=n_rows**2 * n_columns // (4 * 10**10),
        way_out="use a smaller model",
    )


def _is_large(matrix: Array) -> bool:
    return len(matrix) * matrix.size >= _COMPILED_FROM


def overlaps(matrix: Array) -> Array:
    """Return the sum of ``min(matrix[i], matrix[j])`` at [i, j] for i < j, and inf elsewhere."""
    if _is_large(matrix):
        from markov_exact.linalg import pair_kernels

        return pair_kernels.overlaps(matrix, CHUNK)
    scores = np.full((len(matrix), len(matrix)), np.inf)
    ones = np.ones(matrix.shape[1], matrix.dtype)
    for i, row in enumerate(matrix[:-1]):
        scores[i, i + 1 :] = np.minimum(matrix[i + 1 :], row) @ ones
    return scores


def ranges(matrix: Array) -> Array:
    """Return max - min of ``matrix[i] - matrix[j]`` at [i, j] for i < j, and -inf elsewhere."""
    if _is_large(matrix):
        from markov_exact.linalg import pair_kernels

        return pair_kernels.ranges(matrix)
    scores = np.full((len(matrix), len(matrix)), -np.inf)
    for i, row in enumerate(matrix[:-1]):
        scores[i, i + 1 :] = np.ptp(matrix[i + 1 :] - row, axis=1)
    return scores


def pairs_where(chosen: Array) -> Array:
    """Return the places of a square boolean array, one pair of rows in each line."""
    return np.column_stack(np.divmod(np.flatnonzero(chosen), len(chosen)))


def near_least_overlap(matrix: Array, slack: float = 0.0) -> tuple[Array, Array]:
    """Return the pairs of rows that may overlap least, and their overlaps in doubles.

    `matrix` has entries from 0 to 1, each within ``columns + 8`` roundings of the truth, apart
    from an absolute error of at most `slack` in each entry.
    """
    n_rows, n_columns = matrix.shape

    def survivors(scores: Array, relative: float, floor: float) -> Array:
        # Each score is within `relative` and `absolute` of the truth, since a sum of minima is
        # monotone in the entries; so is the least one. The factor 3 covers both, and this line.
        absolute = n_columns * (slack + floor)
        return pairs_where(scores <= scores.min() * (1 + 3 * relative) + 3 * absolute)

    double_error = (2 * n_columns + 16) * UNIT_ROUNDOFF
    with np.errstate(under="ignore"):
        if n_rows * matrix.size >= _SINGLES_FROM:
            single_error = ((CHUNK if _is_large(matrix) else n_columns) + 8) * 2.0**-24
            scores = overlaps(matrix.astype(np.float32))
            pairs = survivors(scores, single_error + double_error, _SINGLE_FLOOR)
            if len(pairs) <= n_rows + n_rows**2 // 200:
                sums = [np.minimum(*matrix[part.T]).sum(axis=1) for part in _batches(pairs, matrix)]
                return pairs, np.concatenate(sums)
        scores = overlaps(matrix)
        pairs = survivors(scores, double_error, 2.0**-1020)
    return pairs, scores[pairs[:, 0], pairs[:, 1]]


def _batches(pairs: Array, matrix: Array) -> list[Array]:
    return np.array_split(pairs, 1 + len(pairs) * matrix.shape[1] // _BATCH)


def distinct_pairs(matrix: Array, pairs: Array) -> Array:
    """Drop each pair whose two rows are those of an earlier pair, with the columns reordered.

    Symmetric chains tie in most of their pairs, and this leaves one of each kind.
    """
    table: dict[Hashable, int] = {}
    codes = np.fromiter((table.setdefault(_key(x), len(table)) for x in matrix.flat), np.int64)
    codes = codes.reshape(matrix.shape).astype(np.int32 if len(table) < 2**15 else np.int64)
    kinds: dict[bytes, Array] = {}
    for part in _batches(pairs, matrix):
        columns = np.sort(codes[part[:, 0]] * len(table) + codes[part[:, 1]], axis=1)
        for pair, signature in zip(part, columns, strict=True):
            kinds.setdefault(signature.tobytes(), pair)
        require_affordable("Settling the tied pairs of rows", memory=len(kinds) * codes[0].nbytes)
    return np.array(list(kinds.values()))


def _key(value: Any) -> Hashable:
    # Equal balls may hold different numbers, but what is proved from one holds for the other.
    if isinstance(value, arb):
        return value.mid().man_exp(), value.rad().man_exp()
    return value.numerator, value.denominator
