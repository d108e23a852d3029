"""Scores of all pairs of rows in floats, and the choice of pairs that exact work must settle."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.linalg.rounding.float_step import compounded

# Kernels add at most this many columns in the type of the entries, and then go on in doubles.
CHUNK = 512
# In rows * rows * columns. Below the first, numpy ends well before numba would have loaded.
_COMPILED_FROM = 10**8
_SINGLES_FROM = 10**5
_SINGLE_FLOOR, _DOUBLE_FLOOR = 2.0**-120, 2.0**-1020
_BATCH = 2**18  # entries
_BUFFER_BYTES = 2**17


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


def _overlaps(matrix: Array, dtype: type[np.floating[Any]]) -> Array:
    """Return the sum of ``min(matrix[i], matrix[j])`` for every pair, laid out for `_pairs_at`."""
    if _is_large(matrix):
        from markov_exact.linalg.row_pairs import pair_kernels

        return pair_kernels.overlaps(matrix.astype(dtype, copy=False), CHUNK)
    # Row i meets row i + s, round the end, for s up to half the rows. With the matrix flat, one
    # shift is a single long pass, and a small matrix needs only a few calls in all.
    (n_rows, n_columns), shifts = matrix.shape, len(matrix) // 2
    flat = np.concatenate([matrix, matrix[:shifts]], axis=None, dtype=dtype)
    stride = n_columns * flat.itemsize
    shifted = np.ndarray((shifts, matrix.size), dtype, flat, stride, (stride, flat.itemsize))
    count = min(shifts, max(1, _BUFFER_BYTES // (n_rows * stride)))
    ones, buffer = np.ones(n_columns, dtype), np.empty((count, matrix.size), dtype)
    scores = np.empty((shifts, n_rows), dtype)
    for first in range(0, shifts, count):
        part = slice(first, first + count)
        least = np.minimum(shifted[part], flat[: matrix.size], out=buffer[: shifts - first])
        np.dot(least.reshape(-1, n_columns), ones, out=scores[part].ravel())
    return scores


def _pairs_at(places: Array, matrix: Array) -> Array:
    """Return the pairs of rows whose `_overlaps` are at the given flat places."""
    first, second = np.divmod(places, len(matrix))
    if not _is_large(matrix):
        first = (first + 1 + second) % len(matrix)
    return np.array([first, second]).T


def ranges(matrix: Array) -> Array:
    """Return max - min of ``matrix[i] - matrix[j]`` at [i, j] for i < j, and -inf elsewhere."""
    if _is_large(matrix):
        from markov_exact.linalg.row_pairs import pair_kernels

        return pair_kernels.ranges(matrix)
    scores = np.full((len(matrix), len(matrix)), -np.inf)
    for i, row in enumerate(matrix[:-1]):
        scores[i, i + 1 :] = np.ptp(matrix[i + 1 :] - row, axis=1)
    return scores


def near_least_overlap(
    matrix: Array, slack: float = 0.0, error: float = 0.0
) -> tuple[Array, Array]:
    """Return the pairs of rows that may overlap least, and their overlaps in doubles.

    `matrix` has entries from 0 to 1, each within ``columns + 8`` roundings and a relative `error`
    of the truth, apart from an absolute error of at most `slack` in each entry.
    """
    n_rows, n_columns = matrix.shape

    def survivors(scores: Array, relative: float, floor: float) -> Array:
        # Each score is within `relative` and `absolute` of the truth, since a sum of minima is
        # monotone in the entries; so is the least one. The factor 3 covers both, and this line.
        absolute = n_columns * (slack + floor)
        return np.flatnonzero(
            scores <= np.float64(scores.min()) * (1 + 3 * relative) + 3 * absolute
        )

    double_error = compounded(error, roundings=2 * n_columns + 16)
    with np.errstate(under="ignore"):
        if n_rows * matrix.size >= _SINGLES_FROM:
            single_error = ((CHUNK if _is_large(matrix) else n_columns) + 8) * 2.0**-24
            scores = _overlaps(matrix, np.float32)
            places = survivors(scores, single_error + double_error, _SINGLE_FLOOR)
            if len(places) <= n_rows + n_rows**2 // 200:
                pairs = _pairs_at(places, matrix)
                parts = _batches(pairs, matrix)
                sums = np.concatenate([np.minimum(*matrix[part.T]).sum(axis=1) for part in parts])
                kept = survivors(sums, double_error, _DOUBLE_FLOOR)
                return pairs[kept], sums[kept]
        scores = _overlaps(matrix, np.float64)
        places = survivors(scores, double_error, _DOUBLE_FLOOR)
    return _pairs_at(places, matrix), scores.flat[places]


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
        checkpoint()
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
