"""Guess, in floats, the invariant subspace of the eigenvalues of largest modulus."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, schur
from scipy.sparse.linalg import ArpackError, eigs

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.blas_threads import one_scipy_thread

_KRYLOV_FROM_SIZE = 700
_USUAL_WIDTH = 32
_AMPLE_SEPARATION = 0.05
_LEAST_SEPARATION = 1e-9


class Subspace(NamedTuple):
    """An orthonormal `basis`, and a `radius` between the wanted eigenvalues and those left out."""

    basis: Array
    radius: float


def leading_subspaces(matrix: Array, count: int) -> Iterator[Subspace]:
    """Yield ever costlier guesses at a subspace that holds the `count` leading eigenvalues."""
    size, width = len(matrix), _USUAL_WIDTH + count
    if size >= max(_KRYLOV_FROM_SIZE, 8 * width):
        yield from _by_iteration(matrix, count, width)
        yield from _by_arnoldi(matrix, count, width)
    yield from _by_schur(matrix, count, [width, 4 * width, size // 2])


def _by_schur(matrix: Array, count: int, widths: list[int]) -> Iterator[Subspace]:
    with one_scipy_thread:
        form, vectors = schur(matrix, check_finite=False)
    moduli = moduli_on_diagonal(form)
    ranked, tried = np.sort(moduli)[::-1], set()
    for width in widths:
        cut = _best_cut(ranked[: width + 1], count)
        if cut is not None and cut[0] not in tried:
            tried.add(cut[0])
            chosen = (moduli > ranked[cut[0]]).astype(np.int32)
            basis = lapack.dtrsen(chosen, form, vectors, job="N")[1][:, : cut[0]]
            yield Subspace(np.ascontiguousarray(basis), cut[1])


def moduli_on_diagonal(form: Array) -> Array:
    """Read a real Schur form, whose 2 by 2 blocks have equal diagonal entries."""
    imaginary = np.sqrt(np.abs(form.diagonal(1) * form.diagonal(-1)))
    moduli: Array = np.hypot(form.diagonal(), np.append(imaginary, 0) + np.append(0, imaginary))
    return moduli


def _best_cut(moduli: Array, count: int) -> tuple[int, float] | None:
    """Choose how many of the falling `moduli` to keep, and the radius.

    The distance from the wanted ones to the rest sets the number of squarings; the step at the
    cut sets how fast the subspace is refined, and each column kept adds to that work.
    """
    if len(moduli) <= count or not moduli[count - 1] > 0:
        return None
    logs = np.log(np.maximum(moduli / moduli[count - 1], 1e-3))
    distances, steps = -logs[count:], logs[count - 1 : -1] - logs[count:]
    scores = np.minimum(np.minimum(distances, 8 * steps), _AMPLE_SEPARATION)
    best = int((scores / (1 + np.arange(len(scores)) / _USUAL_WIDTH)).argmax())
    if scores[best] < _LEAST_SEPARATION:
        return None
    return count + best, float(moduli[count - 1] * np.exp(-distances[best] / 32))


def _by_iteration(matrix: Array, count: int, width: int) -> Iterator[Subspace]:
    """Multiply a block of vectors while that converges fast. No cluster can hide from a block."""
    block = np.random.default_rng(0).standard_normal((len(matrix), width + width // 2))
    for digits in range(1, 20):
        for _ in range(8):
            block = np.linalg.qr(matrix @ block)[0]
        image = matrix @ block
        small = block.T @ image
        inner = next(_by_schur(small, count, [width]), None)
        if inner is None:
            return
        residual = np.linalg.norm((image - block @ small) @ inner.basis) / np.linalg.norm(small)
        if residual < 1e-14:
            yield Subspace(block @ inner.basis, inner.radius)
        if not 1e-14 <= residual < 10.0**-digits:
            return


def _by_arnoldi(matrix: Array, count: int, width: int) -> Iterator[Subspace]:
    """Run on the fourth power, which spreads crowded moduli for less than it saves."""
    start, power = np.random.default_rng(0).standard_normal(len(matrix)), matrix @ matrix
    try:
        with one_scipy_thread:
            values, vectors = eigs(power @ power, width, ncv=3 * width, v0=start, maxiter=30)
    except ArpackError:
        return
    order = np.argsort(-np.abs(values))
    cut = _best_cut(np.abs(values[order]) ** 0.25, count)
    if cut is not None:
        kept = vectors[:, order[: cut[0]]]
        # A conjugate pair v, v* spans the same plane as Re v + Im v and Re v - Im v.
        basis = kept.real + kept.imag
        for _ in range(4):  # eigenvectors of a tight cluster are a poor basis of its subspace
            basis = np.linalg.qr(matrix @ basis)[0]
        yield Subspace(basis, cut[1])
