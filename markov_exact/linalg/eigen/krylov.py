"""Residual-checked floats for the leading eigenvalue of a matrix known only through products.

The intervals returned are estimates, not proofs: a random start could miss an eigenvalue.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from flint import fmpq
from scipy.linalg import eigh_tridiagonal, lapack, schur
from scipy.linalg.blas import daxpy

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.interval import Interval
from markov_exact.limits import magnitude, memory_allowed, require_affordable
from markov_exact.linalg.blas_threads import one_scipy_thread
from markov_exact.linalg.eigen.balancing import reversible_heights
from markov_exact.linalg.eigen.subspaces import moduli_on_diagonal
from markov_exact.linalg.matrices import SparseMatrix

Product = Callable[[Array], Array]

_ROUNDING = 8 * UNIT_ROUNDOFF  # of one product with a stochastic matrix
_GOAL = 2e-10
_MAX_STEPS = 50_000
_STORABLE = 12_000  # states; up to here a proof can take over
_FEW_CYCLES = 8
_CHECK_STEPS = 2000  # for each of Arnoldi's cycles
_DIED_OUT = 1e-11
_WIDEST_BASIS, _NARROWEST_BASIS = 64, 16


def _is_converged(modulus: float, residual: float, margin: float = 1) -> bool:
    return residual <= max(_GOAL * min(modulus, 1 - modulus) / margin, _ROUNDING / 2)


def _spare_digits(size: int) -> int:
    """They cover an eigenvalue just beyond the one found, of which the start held little."""
    return 2 if size <= _STORABLE else 0


def _around(value: float | fmpq, error: float) -> Interval:
    return Interval(to_fmpq(value) - to_fmpq(error), to_fmpq(value) + to_fmpq(error))


@one_scipy_thread
def reversible_radius(
    product: Product, root: Array, entries: Callable[[], SparseMatrix | None], slack: float = 0
) -> Interval | None:
    """Return the second modulus of a reversible chain by Lanczos, keeping six vectors.

    `product` applies its symmetrised matrix, to within `slack`, and `root` is the unit eigenvector
    for 1. A gap too small to survive the subtraction from 1 is taken from the Dirichlet form
    instead, if the chain's `entries` can be stored.
    """
    found = _extreme_ritz_pair(product, root, seed=0)
    if found is None:
        return None
    value, residual, coefficients, other_end = found
    # A symmetric matrix has an eigenvalue within the residual of any Ritz value.
    radius = _around(abs(value), residual + slack + _ROUNDING)
    spare = _spare_digits(len(root))
    if (1 - radius).is_narrow(9 + spare) or (matrix := entries()) is None:
        return radius
    if other_end + 2 * _ROUNDING + slack >= abs(value):
        return None  # either end of the spectrum may lead, and a Dirichlet form sees only one
    # A mixture of several slow modes would change with the start.
    other = _extreme_ritz_pair(product, root, seed=1)
    if other is None:
        return None
    first, second = (
        _dirichlet(_ritz_vector(product, root, *pair), matrix, np.sign(value))
        for pair in enumerate([coefficients, other[2]])
    )
    doubt = (1000 if spare else 100) * abs(first - second) + 100 * slack * first
    return _around(1 - to_fmpq(first), doubt + 1e-28)


def symmetrised(matrix: SparseMatrix) -> tuple[SparseMatrix, Array, float] | None:
    """Return the `product`, `root` and `slack` of an irreducible, nearly reversible chain."""
    found = reversible_heights(matrix)
    if found is None or found[1] > 1e-12:
        return None
    heights, slack = found
    root = np.exp(heights - heights.max())
    data = np.sqrt(matrix.data) * np.sqrt(matrix.T.data)
    return matrix.with_data(data), root / np.linalg.norm(root), slack


def _lanczos(product: Product, root: Array, seed: int) -> Iterator[tuple[Array, float, float]]:
    """Yield each basis vector, with its diagonal and next off-diagonal entry."""
    vector = np.random.default_rng(seed).standard_normal(len(root))
    vector = daxpy(root, vector, a=-(root @ vector))
    vector /= np.linalg.norm(vector)
    previous, beta = vector, 0.0
    while True:
        image = daxpy(previous, product(vector), a=-beta)
        alpha = float(vector @ image)
        image = daxpy(vector, image, a=-alpha)
        image = daxpy(root, image, a=-(root @ image))  # keeps the eigenvalue 1 out
        beta = float(np.linalg.norm(image))
        yield vector, alpha, beta
        image /= beta
        previous, vector = vector, image


def _extreme_ritz_pair(
    product: Product, root: Array, seed: int
) -> tuple[float, float, Array, float] | None:
    """Return the Ritz value of largest modulus, its residual and its vector's coefficients.

    The last item is the modulus that the other end of the spectrum may reach.
    """
    alphas, betas, margin = [], [], 10 ** _spare_digits(len(root))
    for _, alpha, beta in islice(_lanczos(product, root, seed), _MAX_STEPS):
        alphas.append(alpha)
        betas.append(beta)
        steps = len(alphas)
        if beta > _ROUNDING and (steps < 8 or steps % (1 + steps // 200)):
            continue
        ends = []
        for end in (0, steps - 1):
            values, vectors = eigh_tridiagonal(alphas, betas[:-1], False, "i", (end, end))
            ends.append((float(values[0]), float(beta * abs(vectors[-1, 0])), vectors[:, 0]))
        minor, major = sorted(ends, key=lambda pair: abs(pair[0]))
        is_behind = abs(minor[0]) + 2 * minor[1] < abs(major[0])
        settled = (_is_converged(abs(major[0]), pair[1], margin) for pair in (major, minor))
        if beta <= _ROUNDING or (next(settled) and (is_behind or next(settled))):
            return *major, abs(minor[0]) + minor[1]
    return None


def _ritz_vector(product: Product, root: Array, seed: int, coefficients: Array) -> Array:
    """Run Lanczos again, since its basis was not kept."""
    vector: Array = np.zeros(len(root))
    for coefficient, step in zip(coefficients, _lanczos(product, root, seed), strict=False):
        vector = daxpy(step[0], vector, a=coefficient)
    return vector


def _dirichlet(vector: Array, matrix: SparseMatrix, sign: float) -> float:
    """Return the Rayleigh quotient of the symmetrised ``I - sign * P``, as a sum of squares."""
    flows = matrix.with_data(vector[matrix.rows()] * np.sqrt(matrix.data))
    differences = (flows.to_scipy() - sign * flows.to_scipy().T).data
    return float(differences @ differences / (vector @ vector) / 2)


@one_scipy_thread
def general_radius(pull: Product, push: Product, size: int, is_stochastic: bool) -> Interval | None:
    """Return the largest modulus, but for one eigenvalue 1 if `is_stochastic`, by Arnoldi.

    The error is the residual as the left eigenvector weighs it, which includes the conditioning.
    """

    def centred(vector: Array) -> Array:
        return vector - vector.mean() if is_stochastic else vector

    pair = _leading_pair(lambda x: centred(pull(x)), size, None)
    dual = pair and _leading_pair(lambda x: push(centred(x)), size, pair[0])
    if pair is None or dual is None:
        return None
    (value, right), left = pair, dual[1]
    image = pull(right.real.copy()) + (1j * pull(right.imag.copy()) if value.imag else 0)
    residual, overlap = centred(image) - value * right, left @ right
    slips = np.abs(residual) + _ROUNDING * (pull(np.abs(right)) + np.abs(right))
    error = float(np.abs(left) @ slips / abs(overlap)) if overlap else np.inf
    return _around(abs(value), error) if error < 1 else None


def _leading_pair(apply: Product, size: int, near: complex | None) -> tuple[complex, Array] | None:
    """Return the eigenpair of largest modulus, or the one `near` a value, by Krylov-Schur."""
    width = int(np.clip(memory_allowed() / (32 * size), _NARROWEST_BASIS, _WIDEST_BASIS))
    require_affordable(
        f"Arnoldi's method on {magnitude(size)} states",
        memory=8 * size * (2 * width + 8),
        way_out="use a smaller model",
    )
    basis, small = np.empty((width + 1, size)), np.zeros((width + 1, width))
    rng, kept = np.random.default_rng(0), 0
    basis[0] = rng.standard_normal(size)
    basis[0] /= np.linalg.norm(basis[0])
    for cycle in range(1, 1 + min(2 * size, _MAX_STEPS) // (width // 2)):
        used = _extend(apply, basis, small, kept)
        values, vectors = np.linalg.eig(small[:used, :used])
        moduli, residuals = np.abs(values), np.abs(small[used, :used] @ vectors)
        best = int(moduli.argmax() if near is None else np.abs(values - near).argmin())
        # No other leading Ritz value may still be able to overtake it.
        rivals = np.argsort(-moduli)[: width // 8 if near is None else 0]
        lead = (moduli + residuals)[rivals].max(initial=0) - moduli[best]
        if used < width or _is_converged(moduli[best], max(residuals[best], lead), margin=300):
            if near is None and (size <= _STORABLE or cycle > _FEW_CYCLES):
                known = _schur_vectors(small[:used, :used], values, residuals <= _GOAL)
                if not _leads(apply, values[best], known.T @ basis[:used], cycle * _CHECK_STEPS):
                    return None
            chosen = vectors[:, best]
            return complex(values[best]), chosen.real @ basis[:used] + 1j * (
                chosen.imag @ basis[:used]
            )
        form, rotation = schur(small[:width])
        moduli = moduli_on_diagonal(form)
        wanted = (moduli >= np.sort(moduli)[width // 2]).astype(np.int32)
        form, rotation, _, _, kept, _, _, failed = lapack.dtrsen(wanted, form, rotation, job="N")
        if failed or kept == width:
            return None
        coupling = small[width] @ rotation[:, :kept]
        basis[:kept], basis[kept] = rotation[:, :kept].T @ basis[:width], basis[width]
        small[:] = 0
        small[:kept, :kept], small[kept, :kept] = form[:kept, :kept], coupling
    return None


def _schur_vectors(matrix: Array, values: Array, wanted: Array) -> Array:
    """Return an orthonormal basis for the `wanted` ones of the eigenvalues `values`."""
    form, rotation = schur(matrix)
    chosen = wanted[np.abs(np.linalg.eigvals(form)[:, None] - values).argmin(axis=1)]
    found = lapack.dtrsen(chosen.astype(np.int32), form, rotation, job="N")
    return np.asarray(found[1][:, : 0 if found[-1] else found[4]])


@np.errstate(all="ignore")
def _leads(apply: Product, value: complex, known: Array, most_steps: int) -> bool:
    """Return whether all eigenvalues outside the invariant rows `known` are smaller than `value`.

    Restarts can lose the largest eigenvalue of a crowded spectrum; plain powers cannot. Of a
    normal random start, its part would never shrink, and is below e with a chance of about e.
    """
    unit = value / abs(value)
    vectors: list[Array] = [np.random.default_rng(1).standard_normal(known.shape[1:])]
    for step in range(most_steps):
        image = apply(vectors[-1]) / abs(value)
        vectors = [*vectors[-2:], image - (known @ image) @ known]
        if step % 16 == 15:
            old, middle, new = vectors  # further copies of `value` do no harm, and are taken out
            rest = new - 2 * unit.real * middle + old if unit.imag else new - unit.real * middle
            if not _DIED_OUT < (length := np.linalg.norm(rest)) < 1 / _DIED_OUT:
                return bool(length <= _DIED_OUT)
    return False


def _extend(apply: Product, basis: Array, small: Array, start: int) -> int:
    """Add Arnoldi steps until the basis is full or spans an invariant space; return their count."""
    for step in range(start, small.shape[1]):
        vector = apply(basis[step])
        for _ in range(2):  # a second pass restores orthogonality
            parts = basis[: step + 1] @ vector
            vector = vector - parts @ basis[: step + 1]
            small[: step + 1, step] += parts
        small[step + 1, step] = length = np.linalg.norm(vector)
        if length < UNIT_ROUNDOFF**2:
            return step + 1
        basis[step + 1] = vector / length
    return int(small.shape[1])
