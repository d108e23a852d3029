"""The lowest levels from float products, as enclosures that the spectral verifier confirms.

Energies are measured from the lowest of the landscape, so that an offset costs no digits.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array, FloatsExhausted
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import working_precision
from markov_exact.limits import require_affordable
from markov_exact.linalg.eigen.all_eigenvalues import enclose_spectrum
from markov_exact.linalg.eigen.enclosures import falling
from markov_exact.linalg.eigen.krylov.lanczos import top_eigenvector
from markov_exact.linalg.eigen.krylov.ritz import (
    Largest,
    SymmetricOperator,
    Tolerance,
    largest_eigenvalues,
)
from markov_exact.linalg.eigen.matrix_views import FloatOperand, FloatRows
from markov_exact.linalg.eigen.risk import Risk
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.rounding.norms import TINY, gamma
from markov_exact.methods import Basis, recording
from markov_exact.models.quantum.clusters import sharp_projection
from markov_exact.models.quantum.hamiltonian import Hamiltonian, flip_matrix, flip_sum

_VECTORS, _MOST_DENSE = 14, 128
_RELATIVE_WIDTH = 0.9e-9


class FloatLevels:
    """The ground state and the gap of a Hamiltonian with a positive field.

    They come from ``S = (top - H) / scale``, whose spectrum lies in [0, 1]. Each method raises
    `FloatsExhausted` if floats cannot settle its answer.
    """

    def __init__(self, hamiltonian: Hamiltonian, risk: Risk | None = None) -> None:
        L, size = hamiltonian.L, hamiltonian.size
        require_affordable(
            f"Lanczos's method on {L} spins", memory=8 * size * _VECTORS, way_out="use fewer spins"
        )
        heights, field = hamiltonian.problem.heights, hamiltonian.float_gamma
        self._top = float(heights.max()) + L * field
        width = self._top + L * field
        if not 1e-200 < width < 1e290:
            raise FloatsExhausted("the energies lie outside their range")
        self._scale, self._risk = 2.0 ** math.frexp(1.01 * width)[1], risk or Risk()
        self._diagonal, self._field = (self._top - heights) / self._scale, field / self._scale
        # A height and the field come with 8 roundings. The product adds L, and two for each term.
        error = gamma(L + 11) * width / self._scale + TINY
        sharp = partial(sharp_projection, hamiltonian, self._top, self._scale)
        self._operator = SymmetricOperator(size, self._product, error, sharp_projection=sharp)

    def _product(self, vector: Array) -> Array:
        image = flip_sum(np.ascontiguousarray(vector))
        image *= self._field
        image += self._diagonal * vector
        return image

    def _largest(self, count: int, tolerance: Tolerance) -> Largest:
        with recording("The lowest levels", "lanczos", Basis.CONFIRMED):
            found = largest_eigenvalues(self._operator, count, tolerance, self._risk)
            if found is None:
                raise FloatsExhausted("the lowest levels are too close together")
        return found

    def _height(self, value: Interval) -> Interval:
        height: Interval = to_fmpq(self._top) - value * to_fmpq(self._scale)
        return height

    def ground_energy(self, lowest: Interval) -> Interval:
        """Return h0 to nine digits, given the `lowest` energy of the landscape."""

        def tolerance(values: list[fmpq]) -> float:
            size = abs(lowest + self._height(Interval(values[0]))).low / to_fmpq(self._scale)
            return _RELATIVE_WIDTH * float(min(size, fmpq(1)))

        energy: Interval = lowest + self._height(self._largest(1, tolerance).values[0])
        return energy

    def levels(self, share: float = _RELATIVE_WIDTH / 2) -> tuple[Interval, Interval]:
        """Return h0 less the landscape's lowest energy, and the gap.

        Each of h0 and h1 is enclosed to this `share` of the gap.
        """
        values = self._by_all_eigenvectors(share) if len(self._diagonal) <= _MOST_DENSE else None
        first, second = values or self._largest(2, lambda x: share * float(x[0] - x[1])).values
        return self._height(first), (first - second) * to_fmpq(self._scale)

    def _by_all_eigenvectors(self, share: float) -> list[Interval] | None:
        """Prove the top two eigenvalues of a small S, which is quicker than confirming them."""
        size = len(self._diagonal)
        matrix = np.diag(self._diagonal) + self._field * flip_matrix(size.bit_length() - 1)
        operand = FloatOperand(FloatRows(matrix), False)
        with working_precision(80):
            balls = next(enclose_spectrum(operand, lambda _: True), None)
            if balls is None:
                return None
            # By Weyl's inequality, rounding the entries moves no eigenvalue further than this.
            error = Interval(-self._operator.error, self._operator.error)
            found = [Interval.from_ball(x) + error for x in falling(x.real for x in balls)[:2]]
        allowed = to_fmpq(share) * (found[0] - found[1]).low
        return found if all(x.high - x.low <= allowed for x in found) else None

    def ground_state(self) -> tuple[Array, float]:
        """Return the unit ground state and its error in norm, by Davis and Kahan's bound."""
        second = self._largest(2, lambda x: float(x[0] - x[1]) / 100).values[1]
        if (guess := top_eigenvector(self._product, np.empty((0, len(self._diagonal))))) is None:
            raise FloatsExhausted("the ground state was not found")
        # Pairwise sums, since the rounding of a BLAS dot product grows with its length.
        vector = guess.vector / np.sqrt(np.sum(guess.vector * guess.vector))
        image = self._product(vector)
        value = float(np.sum(vector * image))
        residual = float(np.linalg.norm(image - value * vector))
        residual += self._operator.error + compounded(roundings=2)
        # The sine of the angle is at most residual / apart. The true state is positive.
        apart = float(to_fmpq(value) - second.high)
        error = 1.5 * residual / apart + compounded(roundings=32) if apart > 0 else np.inf
        return np.abs(vector), error
