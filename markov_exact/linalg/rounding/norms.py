"""Upper bounds on the norms of float matrices, and on the rounding in their products.

Norms are spectral unless named. A float product of inner size n, summed in any order, errs in
each entry by at most ``gamma(n)`` times the product of the absolute values, and so in norm by at
most ``gamma(n)`` times the product of the Frobenius norms.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array

# Covers the rounding in a bound itself: a sum of up to 2**26 terms of one sign, and a few steps.
SLACK = 1 + 2.0**-26
# Covers, in norm, all that is lost to `flushed` and to underflow.
TINY = 1e-80
_NEGLIGIBLE = 1e-100
_SINGLE_ROUNDOFF, _SINGLE_NEGLIGIBLE = 2.0**-24, 1e-17
_IN_PLACE_FROM_SIZE = 1500


def gamma(terms: int, unit: float = UNIT_ROUNDOFF) -> float:
    """Return a bound on the relative rounding error of a sum of `terms` products."""
    return (terms + 2) * unit / (1 - (terms + 2) * unit) * SLACK


def row_norms(matrix: Array) -> Array:
    """Return an upper bound on the length of each row."""
    norms: Array = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=float)) * SLACK + TINY
    return norms


def frobenius(matrix: Array) -> float:
    """Return an upper bound on the Frobenius norm."""
    return float(np.linalg.norm(matrix)) * (SLACK + gamma(matrix.size)) + TINY


def absolute_norm(matrix: Any) -> float:
    """Return an upper bound on the norm of the absolute values of an array, dense or SciPy's."""
    sizes = matrix if matrix.min() >= 0 else abs(matrix)
    columns, rows = (float(sizes.sum(axis=axis, dtype=float).max()) for axis in (0, 1))
    bound = math.sqrt(columns) * math.sqrt(rows) * SLACK + TINY
    return min(bound, frobenius(row_norms(sizes))) if isinstance(sizes, np.ndarray) else bound


def flushed(matrix: Array, below: float = _NEGLIGIBLE) -> Array:
    """Drop negligible entries, in place, since subnormal products are slow."""
    np.putmask(matrix, (matrix < below) & (matrix > -below), 0)
    return matrix


def perturbed(bound: float, change: float) -> float:
    """Return what a `bound` on a resolvent becomes when the matrix moves by `change`."""
    return bound * SLACK / (1 - bound * change) if bound * change < 0.95 else math.inf  # Neumann


def likely_norm(matrix: Array, steps: int = 8) -> float:
    """Guess the norm, from below, by the power method."""
    vector = np.random.default_rng(0).standard_normal(len(matrix))
    for _ in range(steps):
        vector = (matrix @ (vector / (np.linalg.norm(vector) + TINY))) @ matrix
    return math.sqrt(np.linalg.norm(vector))


def proved_norm(matrix: Array, aim: float, leeway: float) -> float:
    """Return a bound on the norm, near `aim` or below it if the norm is below `aim`.

    Single precision, at half the cost, serves where its rounding fits in the relative `leeway`.
    """
    size, squares = len(matrix), (frobenius(matrix) / aim) ** 2
    is_single = gamma(size, _SINGLE_ROUNDOFF) * (squares + 20) < 2 * leeway < math.inf
    dtype: Any = np.float32 if is_single else np.float64
    unit = _SINGLE_ROUNDOFF if is_single else UNIT_ROUNDOFF
    scaled = flushed((matrix / aim).astype(dtype, copy=False), _SINGLE_NEGLIGIBLE)
    gram = scaled.T @ scaled
    # Four more roundings cover the scaling; the last term covers flushing and underflow.
    rounding = gamma(size + 4, unit) * squares + 4 * size * _SINGLE_NEGLIGIBLE * (1 + squares)
    bound = frobenius(row_norms(gram))
    if bound > 1:
        gram *= -1
        gram[np.diag_indices(size)] += 1
        try:
            factor = _cholesky(gram.T)
        except np.linalg.LinAlgError:
            return aim * math.sqrt(bound + rounding) * SLACK
        # A float Cholesky factor L is exact for a matrix within gamma |L| |L|^T of the one given,
        # whose diagonal was rounded once. So I - gram is positive but for that.
        bound = 1 + unit + gamma(size + 2, unit) * absolute_norm(factor) ** 2
    found = aim * math.sqrt(bound + rounding) * SLACK
    return found if math.isfinite(found) else math.inf


def _cholesky(matrix: Array) -> Array:
    """Return the lower factor. numpy's, of singles, is that of doubles rounded once: no worse."""
    if len(matrix) < _IN_PLACE_FROM_SIZE:
        return np.asarray(np.linalg.cholesky(matrix))
    from scipy.linalg import cholesky

    return np.asarray(cholesky(matrix, lower=True, overwrite_a=True, check_finite=False))
