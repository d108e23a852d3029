"""Bound the resolvent of a float matrix outside the unit disc, from its repeated squares.

Norms are spectral unless named. A float product of inner size n, summed in any order, errs in
each entry by at most ``gamma(n)`` times the product of the absolute values, and so in norm by at
most ``gamma(n)`` times the product of the Frobenius norms.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array

# Covers the rounding in a bound itself: a sum of up to 2**32 terms of one sign, and a few steps.
SLACK = 1 + 2.0**-20
# Entries below this are dropped, since subnormal products are slow.
_NEGLIGIBLE = 1e-100
# Covers, in norm, all that is lost to dropping and to underflow.
TINY = 1e-80
_MAX_SQUARINGS = 40


def gamma(terms: int) -> float:
    """Return a bound on the relative rounding error of a sum of `terms` products."""
    return (terms + 2) * UNIT_ROUNDOFF * SLACK


def frobenius(matrix: Array) -> float:
    """Return an upper bound on the Frobenius norm."""
    return float(np.linalg.norm(matrix)) * SLACK + TINY


def perturbed(bound: float, change: float) -> float:
    """Return what a `bound` on a resolvent becomes when the matrix moves by `change`."""
    return bound * SLACK / (1 - bound * change) if bound * change < 0.95 else math.inf  # Neumann


class Powers(NamedTuple):
    """Floats near C, C^2, C^4, ..., and a `bound` on the norm of ``(I - C/z)^-1`` for |z| >= 1.

    A finite bound proves that all eigenvalues of C lie inside the unit circle.
    """

    squares: list[Array]
    bound: float


def bound_resolvent(matrix: Array) -> Powers:
    """Square `matrix` until its norm is below 0.9, or until rounding has spoilt the bound.

    The bound is for `matrix` as it is left here, with negligible entries dropped.
    """
    squares = [_flushed(matrix)]
    norms: list[float] = []
    errors: list[float] = []
    known = growth = 1.0
    while True:
        power = squares[-1]
        size = frobenius(power)
        norms.append(_norm(power, min(size, known) if errors else size))
        if norms[-1] < 0.9:
            break
        growth *= 1 + norms[-1]
        if not growth * UNIT_ROUNDOFF < 1 or len(squares) > _MAX_SQUARINGS:
            return Powers([], math.inf)
        squares.append(_flushed(power @ power))
        errors.append(gamma(len(power)) * size**2 + TINY)
        known = (norms[-1] ** 2 + errors[-1]) * SLACK
    # (I - C/z)^-1 = (I + C/z) (I - C^2/z^2)^-1, and C^2 is within its error of the next square.
    bound = perturbed(1, norms.pop())
    for norm, error in zip(reversed(norms), reversed(errors), strict=True):
        bound = perturbed(bound, error) * (1 + norm) * SLACK
    return Powers(squares, bound)


def _flushed(matrix: Array) -> Array:
    np.putmask(matrix, (matrix < _NEGLIGIBLE) & (matrix > -_NEGLIGIBLE), 0)
    return matrix


def _norm(matrix: Array, known: float) -> float:
    """Return a bound on the norm, proving a sharper one than `known` where that gains much."""
    if not 2 < known < 1 / UNIT_ROUNDOFF:
        return known
    size = len(matrix)
    vector = np.random.default_rng(0).standard_normal(size)
    for steps in (4, 12):
        for _ in range(steps):
            vector = (matrix @ (vector / np.linalg.norm(vector))) @ matrix
        guess = 1.2 * float(np.linalg.norm(vector))  # of the squared norm
        if not known**2 > 20 * guess:
            return known
    shifted = matrix.T @ matrix
    shifted *= -1
    shifted[np.diag_indices(size)] += guess
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return known
    # A float Cholesky factor R is exact for a matrix within gamma |R|_F^2 of the one given, and
    # |R|_F^2 is that matrix's trace. So guess I - C^T C is positive but for these two roundings.
    rounding = 2 * gamma(size) * (size * guess + frobenius(matrix) ** 2)
    return math.sqrt(guess + rounding) * SLACK
