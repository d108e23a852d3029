"""Guesses at the leading eigenvectors of any matrix, from ARPACK. Nothing here is trusted."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.sparse.linalg import ArpackError, ArpackNoConvergence, LinearOperator, eigs

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import checkpoint
from markov_exact.linalg.eigen.krylov.lanczos import Product
from markov_exact.linalg.matrices import SparseMatrix
from markov_exact.linalg.sparse_factors import SparseFactors

_ALIKE = 1e-9  # eigenvalues so close are taken for one
_LARGEST_RESIDUAL = 1e-11
_MOST_SHIFTS, _MOST_ENTRIES = 200, 2 * 10**7  # the latter in all their factors
TIE = 1e-13  # eigenvalues so close may differ only by rounding


class Eigenpairs(NamedTuple):
    """Complex `values`, closed under conjugation, with rows ``lefts @ rights.T`` near I."""

    values: Array
    rights: Array
    lefts: Array


class Effort(NamedTuple):
    """How many eigenvalues to seek, of which `power` of the matrix, and with how much work.

    With a `shift`, they are those nearest to it or to its conjugate, and not the largest.
    """

    wanted: int
    power: int
    basis: int
    restarts: int
    shift: complex | None = None


class ShiftedSolver:
    """Rough solves with ``shift - A``. It keeps the factors for each shift."""

    def __init__(self, matrix: SparseMatrix) -> None:
        self._matrix = matrix.to_scipy().tocsc()
        self._identity: Any = eye_array(len(matrix), format="csc")
        self._factors: dict[complex, SparseFactors] = {}

    def solve(self, shift: complex, vector: Array, side: str = "N") -> Array:
        """Return ``(shift - A)^-1 vector``; with the `side` "T", for the transpose of A."""
        if shift.imag < 0:
            return self.solve(shift.conjugate(), vector.conj(), side).conj()
        if shift.imag == 0 and np.iscomplexobj(vector):
            return self.solve(shift, vector.real, side) + 1j * self.solve(shift, vector.imag, side)
        if shift not in self._factors:
            shifted = (shift if shift.imag else shift.real) * self._identity - self._matrix
            self._factors[shift] = SparseFactors(shifted)
        return self._factors[shift].solve(vector, side)

    def clear(self) -> int:
        """Free the factors, and return for how many new shifts there is room."""
        entries = max((factors.n_entries for factors in self._factors.values()), default=1)
        self._factors.clear()
        return min(_MOST_SHIFTS, _MOST_ENTRIES // entries)


class Guesser:
    """Gathers real bases of matching right and left invariant subspaces."""

    def __init__(
        self, pull: Product, push: Product, size: int, solver: ShiftedSolver | None
    ) -> None:
        self._pull, self._push, self._size, self._solver = pull, push, size, solver
        self.rights: Array = np.empty((0, size))
        self.lefts: Array = np.empty((0, size))  # with lefts @ rights.T near I
        self.products = 0

    def deflate(self, vector: Array) -> Array:
        """Return the vector less its part in the right subspace."""
        return np.asarray(vector - (self.lefts @ vector) @ self.rights)

    def _deflate_left(self, vector: Array) -> Array:
        return np.asarray(vector - (self.rights @ vector) @ self.lefts)

    def extend(self, effort: Effort) -> bool:
        """Look for the leading eigenvalues of what is left; return whether any were found."""
        values, rights = self._leading(self._pull, self.deflate, effort, "N")
        if not len(values):
            return False
        duals, lefts = self._leading(self._push, self._deflate_left, effort, "T")
        # A real eigenvalue has one row, and a conjugate pair two.
        is_alike = np.abs(values[:, None] - duals) < _ALIKE
        is_alike &= (values.imag[:, None] == 0) == (duals.imag == 0)
        partners = maximum_bipartite_matching(csr_array(is_alike), "column")
        pairs = [(i, j) for i, j in enumerate(partners.tolist()) if j >= 0]
        if not pairs:
            return False
        new_rights = _orthonormal([row for i, _ in pairs for row in rights[i]])
        new_lefts = _orthonormal([row for _, j in pairs for row in lefts[j]])
        if not np.linalg.svd(new_lefts @ new_rights.T, compute_uv=False)[-1] > _ALIKE:
            return False
        self.rights = _orthonormal([*self.rights, *new_rights])
        rows = _orthonormal([*self.lefts, *new_lefts])
        self.lefts = np.linalg.solve(rows @ self.rights.T, rows)
        return True

    def eigenpairs(self, changes: Array | None = None) -> Eigenpairs:
        """Diagonalise the matrix on the subspaces, or that less I if its `changes` are given."""
        if changes is None:
            images = np.array([self._pull(row) for row in self.rights])
            values, turn = np.linalg.eig(self.rights @ images.T)  # which leaves the least residual
        else:
            values, turn = np.linalg.eig(self.lefts @ changes)  # which leaves the least coupling
            values += 1
        for copies in _repeated_reals(values):
            # Rounding picks a skew basis for them. Take one that is I on well-chosen states.
            span = turn[:, copies].real + turn[:, copies].imag
            rows = span.T @ self.rights
            states = qr(rows, mode="r", pivoting=True)[1][: len(rows)]
            turn[:, copies] = span @ np.linalg.pinv(rows[:, states].T)
            values[copies] = values[copies].real
        real, upper = values.imag == 0, values.imag > 0

        def closed(rows: Array) -> Array:
            return np.concatenate([rows[real].real, rows[upper], rows[upper].conj()])

        rights, lefts = turn.T @ self.rights, np.linalg.pinv(turn) @ self.lefts
        return Eigenpairs(closed(values), closed(rights), closed(lefts))

    def _leading(
        self, product: Product, deflate: Product, effort: Effort, side: str
    ) -> tuple[Array, list[list[Array]]]:
        """Return eigenvalues, none below the real axis, and real rows for each one's plane."""

        def apply(vector: Array) -> Array:
            # A power spreads crowded moduli, and costs less than Arnoldi's orthogonalisations.
            for _ in range(effort.power):
                checkpoint()
                if self._solver is None or effort.shift is None:
                    vector = product(vector)
                else:
                    vector = self._solver.solve(effort.shift, vector, side).real
            self.products += effort.power
            return deflate(vector)

        size, rng = self._size, np.random.default_rng(len(self.rights))
        operator = LinearOperator((size, size), apply, dtype=float)
        start, basis = deflate(rng.standard_normal(size)), min(effort.basis, size)
        count = min(effort.wanted, basis // 2)
        found: Array
        try:
            _, found = eigs(operator, count, v0=start, ncv=basis, maxiter=effort.restarts, rng=rng)
        except ArpackNoConvergence as partial:
            found = partial.eigenvectors
        except ArpackError:
            found = np.empty((size, 0))
        values: list[complex] = []
        planes: list[list[Array]] = []
        for i, column in enumerate(found.T):
            if any(np.array_equal(column.conj(), other) for other in found.T[:i]):
                continue
            rows = [deflate(part.copy()) for part in (column.real, column.imag) if part.any()]
            vector = sum(row * unit for row, unit in zip(rows, (1, 1j), strict=False))
            image = sum(product(row) * unit for row, unit in zip(rows, (1, 1j), strict=False))
            value = complex(np.vdot(vector, image))
            if np.linalg.norm(vector) < 0.5:
                continue  # it was found before
            if np.linalg.norm(image - value * vector) > _LARGEST_RESIDUAL:
                continue
            if abs(value.imag) < _ALIKE:  # copies of a real eigenvalue may come as a pair
                values += [value.real] * len(rows)
                planes += [[row] for row in rows]
            else:
                values.append(complex(value.real, abs(value.imag)))
                planes.append(rows)
        return np.array(values, dtype=complex), planes


def _repeated_reals(values: Array) -> list[Array]:
    """Return the places of each group of values that look like copies of one real number."""
    places = np.flatnonzero(np.abs(values.imag) < TIE)
    places = places[np.argsort(values.real[places])]
    groups = np.split(places, np.flatnonzero(np.diff(values.real[places]) > TIE) + 1)
    return [group for group in groups if len(group) > 1]


def _orthonormal(rows: list[Array]) -> Array:
    return np.ascontiguousarray(np.linalg.qr(np.array(rows).T)[0].T)
