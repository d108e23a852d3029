"""Guess, in floats, the invariant subspace of the eigenvalues of largest modulus."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import checkpoint
from markov_exact.linalg.blas_threads import one_scipy_thread
from markov_exact.linalg.eigen.all_eigenvalues import require_spectrum_affordable
from markov_exact.linalg.eigen.powers import Squares
from markov_exact.linalg.rounding.norms import TINY, frobenius, likely_norm

_ITERATION_FROM_SIZE, _ARNOLDI_FROM_SIZE = 150, 700
_EIGENVECTORS_UP_TO, _INVARIANT = 300, 5e-15  # nearly dependent ones leave a larger residual
_USUAL_WIDTH = 32
_AMPLE_SEPARATION = 0.05
_LEAST_SEPARATION = 1e-9
_MOST_LEVELS = 16

Product = Callable[[Array], Array]


class Subspace(NamedTuple):
    """An orthonormal `basis`, the least modulus that is `wanted`, and the largest of the `rest`."""

    basis: Array
    wanted: float
    rest: float

    @property
    def radius(self) -> float:
        """A modulus between the two."""
        return float(self.wanted * (self.rest / self.wanted) ** (1 / 32))


class _Cut(NamedTuple):
    width: int
    wanted: float
    rest: float


def leading_subspaces(squares: Squares, count: int, cheap: Product | None) -> Iterator[Subspace]:
    """Yield ever costlier guesses at a subspace that holds the `count` leading eigenvalues.

    `cheap` may multiply by the matrix that is squared, at less than its full cost.
    """
    matrix, is_symmetric = squares[0], squares.is_symmetric
    size, unit, width = len(matrix), squares.modulus(1, 0), _USUAL_WIDTH + count
    if size >= max(_ARNOLDI_FROM_SIZE, 8 * width):
        product = cheap or (lambda columns: matrix @ columns * unit)
        restarts = 60 if is_symmetric and cheap else 1
        yield from _by_arnoldi(product, size, count, is_symmetric, restarts)
    if size >= max(_ITERATION_FROM_SIZE, 8 * count) and not is_symmetric:
        yield from _by_iteration(squares, count, min(width, size // 16 + count))
    require_spectrum_affordable(size)
    widths = [width, 4 * width, size // 2]
    ample = min(_AMPLE_SEPARATION, size / 20_000)  # small squares cost less than further columns
    for basis, wanted, rest in _by_whole(matrix, count, widths, ample, is_symmetric=is_symmetric):
        yield Subspace(basis, wanted * unit, rest * unit)


def _by_whole(
    matrix: Array,
    count: int,
    widths: list[int],
    ample: float,
    level: int = 0,
    is_symmetric: bool = False,
) -> Iterator[Subspace]:
    """The `matrix` stands for its root of order 2**level, as far as the cut goes."""
    is_small = len(matrix) <= _EIGENVECTORS_UP_TO
    form = _Eigenvectors(matrix, is_symmetric) if is_symmetric or is_small else _Schur(matrix)
    ranked, tried = np.sort(form.moduli)[::-1], set()
    for width in widths:
        cut = _best_cut(ranked[: width + 1] ** 0.5**level, count, ample)
        if cut is not None and cut.width not in tried:
            tried.add(cut.width)
            yield Subspace(np.ascontiguousarray(form.leading(cut.width)), cut.wanted, cut.rest)


class _Schur:
    """The `moduli` of a matrix, and its leading invariant subspaces, from its Schur form."""

    def __init__(self, matrix: Array) -> None:
        from scipy.linalg import schur

        with one_scipy_thread:
            self._form, self._vectors = schur(matrix, check_finite=False)
        self.moduli = moduli_on_diagonal(self._form)

    def leading(self, width: int) -> Array:
        from scipy.linalg.lapack import dtrsen

        chosen = self.moduli > np.sort(self.moduli)[-width - 1]
        basis: Array = dtrsen(chosen.astype(np.int32), self._form, self._vectors, job="N")[1]
        return basis[:, :width]


class _Eigenvectors:
    """The same from numpy's eigenvectors, which spares a small chain the wait for SciPy."""

    def __init__(self, matrix: Array, is_symmetric: bool) -> None:
        values, self._vectors = (np.linalg.eigh if is_symmetric else np.linalg.eig)(matrix)
        self._matrix, self._is_symmetric, self.moduli = matrix, is_symmetric, np.abs(values)

    def leading(self, width: int) -> Array:
        kept: Array = self._vectors[:, np.argsort(-self.moduli)[:width]]
        if self._is_symmetric:
            return kept
        image = self._matrix @ (basis := _span(kept))
        stray = np.linalg.norm(image - basis @ (basis.T @ image))
        is_invariant = stray < _INVARIANT * np.linalg.norm(self._matrix)
        return basis if is_invariant else _Schur(self._matrix).leading(width)


def _span(vectors: Array) -> Array:
    """A conjugate pair v, v* spans the same plane as Re v + Im v and Re v - Im v."""
    return np.asarray(np.linalg.qr(vectors.real + vectors.imag)[0])


def moduli_on_diagonal(form: Array) -> Array:
    """Read a real Schur form, whose 2 by 2 blocks have equal diagonal entries."""
    imaginary = np.sqrt(np.abs(form.diagonal(1) * form.diagonal(-1)))
    moduli: Array = np.hypot(form.diagonal(), np.append(imaginary, 0) + np.append(0, imaginary))
    return moduli


def _best_cut(moduli: Array, count: int, ample: float) -> _Cut | None:
    """Choose how many of the falling `moduli` to keep.

    The distance from the wanted ones to the rest sets the number of squarings; the step at the
    cut sets how fast the subspace is refined, and each column kept adds to that work.
    """
    if len(moduli) <= count or not moduli[count - 1] > 0:
        return None
    wanted = float(moduli[count - 1])
    logs = np.log(np.maximum(moduli / wanted, 1e-3))
    distances, steps = -logs[count:], logs[count - 1 : -1] - logs[count:]
    scores = np.minimum(np.minimum(distances, 8 * steps), ample)
    best = int((scores / (1 + np.arange(len(scores)) / _USUAL_WIDTH)).argmax())
    if scores[best] < _LEAST_SEPARATION:
        return None
    return _Cut(count + best, wanted, wanted * math.exp(-distances[best]))


def _by_iteration(squares: Squares, count: int, width: int) -> Iterator[Subspace]:
    """Multiply a block of vectors by ever higher squares. No cluster can hide from a block."""
    size = len(squares[0])
    block = np.random.default_rng(0).standard_normal((size, 2 * width))
    rank = math.inf
    for level in range(_MOST_LEVELS):
        checkpoint()
        power = squares[level]
        # While many directions are about as long as the longest, the proof needs more squares too,
        # unless they are a cluster that squaring does not thin out.
        before, rank = rank, (frobenius(power) / (likely_norm(power, 2) + TINY)) ** 2
        if rank > (2 * width if rank > 0.75 * before else width / 4):
            continue
        previous = 1.0
        for _ in range(40):
            for _ in range(2):
                block = np.linalg.qr(power @ block)[0]
            image = power @ block
            small = block.T @ image
            inner = next(_by_whole(small, count, [width], _AMPLE_SEPARATION, level), None)
            if inner is None:
                break
            stray = (image - block @ small) @ inner.basis
            residual = float(np.linalg.norm(stray) / np.linalg.norm(small @ inner.basis))
            if residual < 1e-14 or previous / 4 < residual < 1e-12:
                unit = squares.modulus(1, level)
                yield Subspace(block @ inner.basis, inner.wanted * unit, inner.rest * unit)
                return
            if previous < 1 and not residual < previous / 10:
                break
            block, previous = image, residual


def _by_arnoldi(
    product: Product, size: int, count: int, is_symmetric: bool, restarts: int
) -> Iterator[Subspace]:
    """Where this converges soon, a wide cut may spare the proof all squares."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

    operator = LinearOperator((size, size), product, dtype=float)
    solver: Any = eigsh if is_symmetric else eigs
    try:
        with one_scipy_thread:
            values, vectors = solver(
                operator, 20 + count, ncv=80 + 2 * count, maxiter=restarts, tol=1e-14, rng=0
            )
    except ArpackError:
        return
    order = np.argsort(-np.abs(values))
    cut = _best_cut(np.abs(values[order]), count, _AMPLE_SEPARATION if is_symmetric else 1)
    if cut is not None:
        basis = _span(vectors[:, order[: cut.width]])
        for _ in range(2):  # eigenvectors of a tight cluster are a poor basis of its subspace
            basis = np.linalg.qr(product(basis))[0]
        yield Subspace(basis, cut.wanted, cut.rest)
