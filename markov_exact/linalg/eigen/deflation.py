"""Enclose the leading eigenvalues of a large matrix A, at the cost of a few float products.

Take any n by k matrix X with a left inverse W, and any M and K. Put

    F = A X - X M,   R = I - X W,   C = A - X K.

Then (z - R A) R = R (z - C + F W). So wherever z - C + F W is invertible and z is not 0, z is an
eigenvalue of A as often as it is a zero of

    det(z - M - W F - W A R (z - C + F W)^-1 F).

X spans a float guess at the leading invariant subspace, and powers of C bound its resolvent for
|z| >= r. There the eigenvalues of A are those of M + W F under a tiny perturbation, which is
analytic in z, so that Gershgorin's count holds for them. It is tiny if X is refined until F is;
or, in floats alone, as the product of F and W A R, if the rows of W are left eigenvectors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from flint import acb, arb, arb_mat

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import checkpoint
from markov_exact.linalg.eigen.discs import CLUSTER_REACH, moduli_beyond
from markov_exact.linalg.eigen.eigenbasis import (
    FLOAT_PROOF_BITS,
    Eigenbasis,
    partners_of,
    real_eigenbasis,
)
from markov_exact.linalg.eigen.enclosures import Measure, enclose_eigenvalues, entries_of
from markov_exact.linalg.eigen.matrix_views import Operand
from markov_exact.linalg.eigen.powers import Resolvent, Squares, require_provable
from markov_exact.linalg.eigen.subspaces import Subspace, leading_subspaces
from markov_exact.linalg.rounding.norms import SLACK, TINY, frobenius, gamma, perturbed, row_norms

_ROUGH, _FINE = 1e-4, 1e-13  # accuracies of a guess


class Deflation:
    """The `count` leading moduli of one matrix, after that of its Perron vector if it has one.

    It keeps its float work from one call to the next.
    """

    @np.errstate(all="ignore")
    def __init__(self, operand: Operand, count: int = 1, measure: Measure = abs) -> None:
        require_provable(len(operand.floats))
        self.operand, self.count, floats = operand, count, operand.floats
        self.measure = measure
        # The matrix that is squared is A - u k, which lacks the Perron root.
        self.known = np.zeros((len(floats), 0))
        if operand.perron is not None:
            self.known = operand.perron[:, None] / np.linalg.norm(operand.perron)
        known = self.known
        self.rows = rows = known.T @ floats
        rest = known * -rows if len(rows) else np.zeros_like(floats)
        rest += floats
        self.error = operand.error + gamma(0) * (operand.norm + 2 * frobenius(rows))
        self.squares = Squares(rest, operand.is_symmetric)
        sparse = None if operand.sparse is None else cache(operand.sparse.to_scipy)
        cheap = sparse and (lambda columns: sparse() @ columns - known @ (rows @ columns))
        self._guesses = leading_subspaces(self.squares, count, cheap)
        self._split: _Split | None = None

    @np.errstate(all="ignore")  # a guess that overflows fails its test like any other bad guess
    def moduli(
        self, operand: Operand, bits: int, suffice: Callable[[list[arb]], bool] | None = None
    ) -> list[arb] | None:
        """Enclose the moduli until they `suffice`, or to about `bits` bits; None if floats fail.

        `operand` is the same matrix at the working precision, which should be 30 bits higher.
        """
        skipped, scale = len(self.rows), self.operand.scale
        while True:
            checkpoint()
            best = None
            for found in self._attempts(operand, bits, suffice is not None):
                if len(found) >= skipped + self.count:
                    best = [modulus * scale for modulus in found[skipped:][: self.count]]
                    if suffice is not None and suffice(best):
                        break
            if best is not None:
                return best
            if (guess := next(self._guesses, None)) is None:
                self._split = None
                return None
            self._split = _Split(self, guess)

    def _attempts(self, operand: Operand, bits: int, may_be_rough: bool) -> Iterator[list[arb]]:
        if self._split is None or math.isinf(self._split.bound(0)):
            return
        if may_be_rough and bits <= FLOAT_PROOF_BITS:
            yield from self._split.in_floats()
        if operand.is_refinable:
            times, ratio = operand.ball_times(), operand.scale / self.operand.scale
            yield self._split.in_balls(lambda columns: times(columns) * ratio, bits)


class _Split:
    """One choice of the subspace and r. It gives, falling, the moduli proved to exceed r."""

    def __init__(self, deflation: Deflation, guess: Subspace) -> None:
        self.operand, self.radius, self.error = deflation.operand, guess.radius, deflation.error
        self.resolvent = Resolvent(deflation.squares, guess.basis, self.radius, guess.rest)
        self.basis = np.hstack([deflation.known, guess.basis])
        self.rows = np.vstack([deflation.rows, self.resolvent.rows])
        self.leading = len(deflation.rows) + deflation.count
        self._beyond = partial(moduli_beyond, radius=self.radius, measure=deflation.measure)
        self._refined: arb_mat | None = None

    def bound(self, change: float) -> float:
        """Bound the resolvent of a matrix within `change` of A less `basis` times `rows`."""
        moved = (self.error + change) / self.radius * SLACK
        return perturbed(self.resolvent.bound, moved) / self.radius * SLACK

    def in_floats(self) -> Iterator[list[arb]]:
        """Yield them for X made of float eigenvectors, first without looking into clusters."""
        operand, basis = self.operand, self.basis
        image = basis.T @ operand.floats
        small = image @ basis
        try:
            values, turn = real_eigenbasis(small, operand.is_symmetric)
            back = np.linalg.inv(turn)
        except np.linalg.LinAlgError:
            return
        guess = Eigenbasis.of(operand, values, basis @ turn, self.leading + 1)
        # K is `back` times the rows, so C moves by what X `back` misses of the basis.
        missed = frobenius(basis - guess.vectors @ back)
        missed += gamma(len(back)) * (frobenius(guess.vectors) * frobenius(back) + frobenius(basis))
        drift, dual = missed * frobenius(self.rows), back @ basis.T
        if math.isinf(self.bound(drift)):
            return
        if operand.is_symmetric:
            yield self._from_sides(guess, dual, drift, False)
        else:
            system = (back @ (image - small @ basis.T)).T, (back @ small @ turn).T
            for accuracy in (_ROUGH, _FINE):  # the error of the duals is of the second order
                step = self.resolvent.solve(*system, True, self.leading, accuracy).T
                step[self.leading :] *= accuracy == _FINE  # these are far from settled before
                dual = back @ basis.T + step - (step @ basis) @ basis.T
                yield self._from_sides(guess, dual, drift, False)
        yield self._from_sides(guess, dual, drift, True)

    def _from_sides(self, guess: Eigenbasis, dual: Array, drift: float, closely: bool) -> list[arb]:
        """Take W = (dual X)^-1 dual. Then dual A R = (dual A - M dual) R, since dual R = 0."""
        operand, values = self.operand, guess.values[:, None]
        partners = partners_of(guess.values)
        lengths, left_norm = row_norms(dual), guess.left_norm(dual)
        rights = row_norms((np.abs(guess.residual) + guess.errors).T)
        bound = self.bound(drift + frobenius(rights) * left_norm)
        stray = dual @ operand.floats - values.real * dual - values.imag * dual[partners]
        rounding = operand.error + gamma(len(self.basis) + 2) * operand.norm
        turning = gamma(2) * np.abs(guess.values) * (lengths + lengths[partners])
        lefts = row_norms(stray) + rounding * lengths + turning + TINY
        pushes = np.outer(lefts * (1 + frobenius(guess.vectors) * left_norm) * bound, rights)
        discs = guess.discs(dual, pushes * SLACK, closely * CLUSTER_REACH * self.radius)
        if discs is None:
            return []
        return self._beyond(discs.balls(lambda hull: not closely or abs(hull) < self.radius))

    def in_balls(self, times: Callable[[arb_mat], arb_mat], bits: int) -> list[arb]:
        """Return them for X refined by Newton's method, W = (Q^T X)^-1 Q^T and M = W A X."""
        basis = arb_mat(self.basis.tolist())
        vectors = basis if self._refined is None else self._refined
        goal = arb(2) ** -bits / self.resolvent.bound
        left, previous = basis.transpose(), None
        while True:
            checkpoint()
            image = times(vectors)
            try:
                inverse = (left * vectors).inv()
            except ZeroDivisionError:  # the guess holds the Perron vector a second time
                return []
            small = inverse * (left * image)
            residual = image - vectors * small
            size = _norm(residual)
            if size < goal or (previous is not None and not size < previous / 4):
                break
            target = _floats(residual * (1 / size))
            step = self.resolvent.solve(target, _floats(small), False, small.nrows(), _FINE)
            if not arb(frobenius(step)) * size < 1e-3:
                return []
            vectors, previous = (vectors + arb_mat(step.tolist()) * size).mid(), size
        if previous is not None and size > goal and _norm(residual.mid()) > size / 2:
            return []  # the residual is no rounding error, so more precision would not help
        self._refined, left_norm = vectors, _norm(inverse) * frobenius(self.basis)
        drift = _norm(vectors - basis) * frobenius(self.rows) + size * left_norm
        bound = self.bound(float(drift.upper()) * SLACK)
        if math.isinf(bound):
            return []
        reach = arb(
            0, left_norm * self.operand.norm * (1 + _norm(vectors) * left_norm) * bound * size
        )
        return self._beyond(enclose_eigenvalues(entries_of(small) + acb(reach, reach)))


def _floats(matrix: arb_mat) -> Array:
    return entries_of(matrix).astype(float)


def _norm(matrix: arb_mat) -> arb:
    """Return an exact upper bound on the Frobenius norm."""
    column = arb_mat(matrix.nrows() * matrix.ncols(), 1, matrix.entries())
    return (column.transpose() * column)[0, 0].abs_upper().sqrt().upper()
