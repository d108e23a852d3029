"""Enclose the leading eigenvalues of a large matrix A, at the cost of a few float products.

Take any n by k matrices X and Q with G = Q^T X invertible, and put

    W = G^-1 Q^T,   M = W A X,   F = A X - X M,   C = A - X W A.

Then C X = F, and wherever z - C is invertible and z is not 0,

    det(z - A) z^k = det(z - C) det(z - M - W A (z - C)^-1 F).

Q is a float basis of the leading invariant subspace, and X is Q refined until F is tiny. Powers
of C, in floats, bound its resolvent for |z| >= r. There the eigenvalues of A are those of M under
a tiny perturbation, which is analytic in z, so that Gershgorin's count holds for them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
from flint import acb, arb, arb_mat

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.eigen.enclosures import enclose_eigenvalues, entries_of, falling
from markov_exact.linalg.eigen.operands import Operand
from markov_exact.linalg.eigen.powers import (
    SLACK,
    TINY,
    bound_resolvent,
    frobenius,
    gamma,
    perturbed,
)
from markov_exact.linalg.eigen.subspaces import Subspace, leading_subspaces

_MAX_SERIES_TERMS = 1000


def require_provable(size: int) -> None:
    """Refuse a matrix too large for `Deflation`."""
    require_affordable(
        f"Proving the leading eigenvalues of {magnitude(size)} states",
        memory=160 * size**2,
        seconds=size**3 // 10**9,
    )


class Deflation:
    """The leading eigenvalues of one matrix. It keeps its float work from one call to the next.

    `leeway` is how far, in norm, the matrices of later calls may be from that of the first.
    """

    def __init__(self, operand: Operand, size: int, count: int = 1, leeway: float = 0) -> None:
        require_provable(size)
        self._floats, error = operand.rounded()
        self._error, self._count, self._scale = error + leeway, count, operand.scale
        self._guesses = leading_subspaces(self._floats, count)
        self._split: _Split | None = None

    @np.errstate(all="ignore")  # a guess that overflows fails its test like any other bad guess
    def moduli(self, operand: Operand, bits: int) -> list[arb] | None:
        """Enclose the `count` largest moduli, aiming at `bits` bits; None if floats cannot help.

        The working precision should be some 30 bits higher.
        """

        def times(columns: arb_mat) -> arb_mat:
            return operand.times(columns) * (operand.scale / self._scale)

        while True:
            if self._split is not None:
                found = self._split.moduli(times, bits)[: self._count]
                if len(found) == self._count:
                    return [modulus * self._scale for modulus in found]
            guess = next(self._guesses, None)
            self._split = None if guess is None else _Split(self._floats, self._error, guess)
            if guess is None:
                return None


class _Split:
    """One choice of Q and r, with the bounds that floats give."""

    def __init__(self, floats: Array, error: float, guess: Subspace) -> None:
        basis, self.radius = guess
        size, width = basis.shape
        self.powers = bound_resolvent((floats - basis @ (basis.T @ floats)) / self.radius)
        self.basis = self.vectors = arb_mat(basis.tolist())
        self.basis_norm, self.norm = frobenius(basis), frobenius(floats) + error
        # The floats that were squared are within this of (A - Q Q^T A) / r, times r: the error of
        # A itself, then the rounding of two products, a difference and a quotient.
        rounding = gamma(size + width + 4) * self.norm + TINY * self.radius
        self.error = (error + rounding) * (1 + self.basis_norm**2) * SLACK

    def moduli(self, times: Callable[[arb_mat], arb_mat], bits: int) -> list[arb]:
        """Return, falling, the moduli that are proved to exceed the radius."""
        if math.isinf(self.powers.bound):
            return []
        goal = arb(2) ** -bits / self.powers.bound
        left, previous = self.basis.transpose(), None
        while True:
            image = times(self.vectors)
            inverse = (left * self.vectors).inv()
            small = inverse * (left * image)
            residual = image - self.vectors * small
            size = _norm(residual)
            if size < goal or (previous is not None and not size < previous / 4):
                break
            step = self._newton_step(_floats(residual * (1 / size)), _floats(small))
            if not arb(frobenius(step)) * size < 1e-3:
                return []
            self.vectors, previous = (self.vectors + arb_mat(step.tolist()) * size).mid(), size
        if previous is not None and size > goal and _norm(residual.mid()) > size / 2:
            return []  # the residual is no rounding error, so more precision would not help
        # X W - Q Q^T = (X G^-1 - Q) Q^T, which takes C away from the matrix that was squared.
        drift = float(_norm(self.vectors * inverse - self.basis)) * self.basis_norm * self.norm
        bound = perturbed(self.powers.bound, (self.error + drift) / self.radius * SLACK)
        if math.isinf(bound):
            return []
        reach = arb(0, _norm(inverse) * self.basis_norm * self.norm * bound / self.radius * size)
        balls = enclose_eigenvalues(entries_of(small) + acb(reach, reach))
        moduli, radius = [abs(ball) for ball in balls], arb(self.radius)
        counted = [modulus for modulus in moduli if modulus > radius]
        # A hull that reaches into the disc may hold any number of eigenvalues, or none.
        rest = reduce(arb.union, (x for x in moduli if not x > radius), arb(0, radius))
        return falling(counted + [rest] * len(moduli))[: len(counted)]

    def _newton_step(self, residual: Array, small: Array) -> Array:
        """Solve ``Z M - C Z = F`` by the series of ``C^i F M^-(i+1)``, summed by doubling."""
        *doublings, last = self.powers.squares
        inverse = np.linalg.pinv(small / self.radius)
        step: Array = residual @ inverse / self.radius
        for square in doublings:
            step += square @ step @ inverse
            inverse = inverse @ inverse
        term = step
        for _ in range(_MAX_SERIES_TERMS):
            term = last @ term @ inverse
            step = step + term
            if not np.abs(term).max() > 1e-13 * np.abs(step).max():
                break
        return step


def _floats(matrix: arb_mat) -> Array:
    return entries_of(matrix).astype(float)


def _norm(matrix: arb_mat) -> arb:
    """Return an exact upper bound on the Frobenius norm."""
    column = arb_mat(matrix.nrows() * matrix.ncols(), 1, matrix.entries())
    return (column.transpose() * column)[0, 0].abs_upper().sqrt().upper()
