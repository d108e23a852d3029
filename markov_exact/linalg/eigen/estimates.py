"""Float eigenvalues with estimates of their errors, which decide when floats are not enough."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    UNIT_ROUNDOFF,
    Arithmetic,
    Array,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import FLOAT_DIGITS
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import PrecisionTooLow, is_narrow, refine, working_precision
from markov_exact.errors import UndecidedError
from markov_exact.limits import require_affordable
from markov_exact.linalg.eigen import operands
from markov_exact.linalg.eigen.balancing import balancing_exponents
from markov_exact.linalg.eigen.problem import EXTRA_BITS
from markov_exact.linalg.matrices import Matrix

# Relative to the Frobenius norm: LAPACK's backward error and the rounding of a model's entries.
_BACKWARD_ERROR = 32 * UNIT_ROUNDOFF
_SHAKE = 2.0**-42
_SAFE_RANGE = 1e100
_POWER_STEPS = 1000


def float_entries(entries: Callable[[Arithmetic], Matrix]) -> Matrix | None:
    """Return the matrix in floats, or None if they cannot hold every entry."""
    try:
        with np.errstate(all="raise"):
            return entries(FLOATS)
    except (FloatsExhausted, FloatingPointError):
        return None


def estimate_eigenvalues(matrix: Array, is_stochastic: bool) -> tuple[Array, Array]:
    """Return the eigenvalues, less one 1 if `is_stochastic`, and the size of each one's error.

    An error is the backward error times the eigenvalue's condition number.
    """
    size = len(matrix)
    require_affordable(f"All {size:,} eigenvalues", memory=100 * size**2, seconds=2e-9 * size**3)
    unknown = np.zeros(size), np.full(size, np.inf)
    if not 1 / _SAFE_RANGE < np.abs(matrix).max() < _SAFE_RANGE:
        return unknown
    with np.errstate(all="ignore"):
        exponents = balancing_exponents(matrix)
        matrix = np.ldexp(matrix, exponents[:, None] - exponents)
        change = _BACKWARD_ERROR * np.linalg.norm(matrix)
        try:
            values, right = np.linalg.eig(matrix)
            errors = change * np.linalg.norm(np.linalg.inv(right), axis=1)
        except np.linalg.LinAlgError:
            return unknown
    if not np.isfinite(errors).all():
        return unknown
    if not is_stochastic:
        return values, errors
    # The value nearest 1 may be another's estimate; then the two swap, at the cost of both errors.
    kept = np.arange(size) != (perron := np.abs(values - 1).argmin())
    errors = errors + 3 * errors[perron] * (np.abs(values - 1) <= errors + errors[perron])
    return values[kept], errors[kept]


def estimate_radius(matrix: Array, is_stochastic: bool) -> Interval | None:
    """Return where `estimate_eigenvalues` puts the largest modulus."""
    values, errors = estimate_eigenvalues(matrix, is_stochastic)
    if not np.isfinite(errors).all():
        return None
    low, high = ((np.abs(values) + sign * errors).max(initial=0) for sign in (-1, 1))
    return Interval(float(low), float(high))


def estimate_perron_root(matrix: Array) -> float | None:
    """Return the Perron root of a nonnegative matrix, if the power method soon pins it down."""
    vector = np.ones(len(matrix))
    try:
        with np.errstate(all="raise"):
            for _ in range(_POWER_STEPS):
                # Collatz and Wielandt: it lies between the ratios, for any positive vector.
                image = matrix @ vector
                ratios = image / vector
                if ratios.max() - ratios.min() <= 1e-14 * ratios.min() and image.min() > 1e-200:
                    return float(ratios.max())
                vector = image / image.max()
    except FloatingPointError:
        pass
    return None


def shaken_radius(matrix: Array) -> Interval | None:
    """Span the proven second moduli of a rounded stochastic matrix and of a shaken copy of it.

    Each entry is shaken by a relative amount some thousand times its rounding, and rows keep the
    sum 1. A tiny gap keeps its relative accuracy under that; a defective eigenvalue does not.
    """
    from markov_exact.linalg.eigen.deflation import Deflation  # loads SciPy

    shaken = matrix * (1 + np.random.default_rng(0).uniform(-_SHAKE, _SHAKE, matrix.shape))
    ones = np.full(len(matrix), arb(1))
    deflation = None

    def attempt(bits: int) -> Interval | None:
        nonlocal deflation
        span = None
        with working_precision(bits + EXTRA_BITS):
            for weights in (matrix, shaken):
                operand = operands.without_eigenvector(operands.from_weights(weights), ones)
                if deflation is None:  # the norm of the change: see `from_weights`
                    leeway = 3 * _SHAKE * float(matrix.sum(axis=0).max()) ** 0.5
                    deflation = Deflation(operand, len(matrix), leeway=leeway)
                found = deflation.moduli(operand, bits)
                if found is None:
                    return None
                if not (
                    is_narrow(found[0], FLOAT_DIGITS) and is_narrow(1 - found[0], FLOAT_DIGITS)
                ):
                    raise PrecisionTooLow
                span = found[0] if span is None else span.union(found[0])
            return Interval.from_ball(span)

    try:
        return refine(attempt, 2 * FLOAT_DIGITS, max_extra_bits=800)
    except UndecidedError:
        return None
