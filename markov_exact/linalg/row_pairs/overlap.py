"""The least overlap of two rows of a stochastic matrix, which is 1 minus Dobrushin's coefficient.

The matrix is ``weights / totals[:, None]``, dense, with at least two rows. All pairs are screened
in floats with an error bound, and only those that may be least are settled in `arithmetic`.
"""

from __future__ import annotations

import numpy as np
from flint import fmpz

from markov_exact.arithmetic.arithmetics import (
    FUNCTIONS,
    Arithmetic,
    Array,
    Floats,
    FloatsExhausted,
    Scalar,
)
from markov_exact.limits import watched
from markov_exact.linalg.row_pairs import scores as pairs
from markov_exact.linalg.row_pairs.contraction import (
    require_digits_left,
    require_settling_affordable,
    rounded,
    smallest_by_row,
)

_CLEAR_OF_UNDERFLOW = 1e-295


def least_overlap(weights: Array, totals: Array, arithmetic: Arithmetic) -> Scalar:
    """Return the least ``sum(min(P[i], P[j]))``, which must be known to be positive in floats."""
    pairs.require_pairs_affordable(*weights.shape)
    if isinstance(arithmetic, Floats):
        with np.errstate(under="ignore"):
            overlap = float(pairs.near_least_overlap(weights / totals[:, None])[1].min())
        if overlap < _CLEAR_OF_UNDERFLOW:
            raise FloatsExhausted
        return min(overlap, 1.0)

    def rows(indices: Array | slice) -> Array:
        scales = arithmetic.array(totals[indices])
        return np.asarray(arithmetic.array(weights[indices]) / scales[:, None])

    if arithmetic == FUNCTIONS:
        every_pair = np.column_stack(np.triu_indices(len(weights), 1))
        return _settle(rows(slice(None)), every_pair, arithmetic)
    if weights.dtype != object:
        screened = weights / totals.astype(np.float64)[:, None], 0.0
    elif {*map(type, weights.flat), *map(type, totals)} <= {int, fmpz}:
        # Python's integers of any size divide with one rounding.
        tops, bottoms = (np.asarray(np.frompyfunc(int, 1, 1)(x)) for x in (weights, totals))
        screened = (tops / bottoms[:, None]).astype(np.float64), 0.0
    else:
        screened = rounded(rows(slice(None)))
    candidates, _ = pairs.near_least_overlap(*screened)
    involved, places = np.unique(candidates, return_inverse=True)
    matrix, candidates = rows(involved), places.reshape(-1, 2)
    if len(candidates) <= len(matrix):
        return _settle(matrix, candidates, arithmetic)
    # What all these rows share is part of every overlap. Without it, rows that differ by 1e-20
    # are told apart in floats.
    shared = smallest_by_row(matrix.T, arithmetic)
    return shared.sum() + _least_among_ties(matrix - shared, arithmetic)


def _least_among_ties(rests: Array, arithmetic: Arithmetic) -> Scalar:
    mass = rests[0].sum()  # the same in every row
    # The least overlap lies between 0 and each value returned early, which holds both.
    if not mass > 0:
        return mass
    candidates, scores = pairs.near_least_overlap(*rounded(rests / mass))
    likeliest = _settle(rests, candidates[[scores.argmin()]], arithmetic)
    if not likeliest > 0:
        return likeliest
    return _settle(rests, pairs.distinct_pairs(rests, candidates), arithmetic)


def _settle(matrix: Array, candidates: Array, arithmetic: Arithmetic) -> Scalar:
    require_settling_affordable(len(candidates), matrix.shape[1], arithmetic)
    sums = (arithmetic.minimum(matrix[i], matrix[j]).sum() for i, j in watched(candidates))
    return arithmetic.smallest(np.fromiter(sums, object))


def float_distance(weights: Array, totals: Array) -> float:
    """Return 1 less the least overlap, to nine digits, for `weights` that were never rounded."""
    # With E = W - W[0], which rounds only once, P - P[0] = (E - P[0] sum(E)) / totals.
    changes = (weights - weights[0]) / totals[:, None]
    scale = np.abs(changes).sum(axis=1).max()
    if scale == 0:
        return 0.0
    changes /= scale
    with np.errstate(under="ignore"):
        changes -= np.multiply.outer(changes.sum(axis=1), weights[0] / totals[0])
        rests = changes - changes.min(axis=0)
        candidates, scores = pairs.near_least_overlap(rests)
        i, j = candidates[scores.argmin()]
        distance = np.abs(changes[i] - changes[j]).sum() / 2
    require_digits_left(distance, 1)
    return float(distance * scale)
