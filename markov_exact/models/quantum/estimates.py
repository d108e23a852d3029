"""The lowest levels in floats. Their intervals are error estimates, not proofs.

Energies are measured from the lowest of the landscape, so that an offset costs no digits.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq
from scipy.linalg import eigh
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array, FloatsExhausted
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.interval import Interval
from markov_exact.caching import cached_property
from markov_exact.limits import memory_allowed, require_affordable
from markov_exact.linalg.blas_threads import one_scipy_thread
from markov_exact.linalg.eigen.krylov import reversible_radius
from markov_exact.models.quantum.clusters import resolve
from markov_exact.models.quantum.hamiltonian import Hamiltonian, flip_matrix, flip_sum

_MOST_DENSE_SPINS = 8
_BASIS, _RESTARTS, _MOST_IN_CLUSTER = 16, 1000, 32
# Relative to the width of the spectrum: a gap that rounding would blur, and one it would not.
_CLOSE, _APART = fmpq(1, 5000), 1e-6
# Of a level, relative to the width of the spectrum: rounding of the energies, and of the solver.
_ROUNDING = 24 * UNIT_ROUNDOFF


class Estimates:
    """The ground state and the gap of a Hamiltonian with a positive field.

    They come from the nonnegative matrix ``(top - H) / width``, whose spectrum lies in [0, 1].
    """

    def __init__(self, hamiltonian: Hamiltonian) -> None:
        self._hamiltonian, self.L, self.size = hamiltonian, hamiltonian.L, hamiltonian.size
        require_affordable(
            f"Lanczos's method on {self.L} spins",
            memory=8 * self.size * (2 * _BASIS + 10),
            way_out="use fewer spins",
        )
        heights, gamma = hamiltonian.problem.heights, hamiltonian.float_gamma
        self.top = float(heights.max()) + self.L * gamma
        self.width = self.top + self.L * gamma
        if not 1e-290 < self.width < 1e290:
            raise FloatsExhausted("the energies lie outside their range")
        self._diagonal, self._field = (self.top - heights) / self.width, gamma / self.width

    def _product(self, vector: Array) -> Array:
        image = flip_sum(np.ascontiguousarray(vector))
        image *= self._field
        image += self._diagonal * vector
        return image

    @cached_property
    def _dense(self) -> tuple[Array, Array]:
        matrix = np.diag(self._diagonal) + self._field * flip_matrix(self.L)
        return eigh(matrix, subset_by_index=(self.size - 2, self.size - 1))

    def _top_pair(self, known: Array) -> tuple[float, Array, float]:
        """Return the top eigenvalue beside the `known` rows, its unit vector and their residual."""

        def projected(vector: Array) -> Array:
            return np.asarray(vector - (known @ vector) @ known) if len(known) else vector

        # The ground state is positive, so a positive start cannot miss it.
        rng, shape = np.random.default_rng(len(known)), (self.size, self.size)
        start = projected(rng.standard_normal(self.size)) if len(known) else np.ones(self.size)
        operator = LinearOperator(shape, lambda x: projected(self._product(x)), dtype=np.float64)
        try:
            with one_scipy_thread:
                found = eigsh(operator, 1, which="LA", v0=start, ncv=_BASIS, maxiter=_RESTARTS)
        except ArpackError:
            raise FloatsExhausted("the lowest levels are too close together") from None
        return self._checked(projected(found[1][:, 0]))

    def _checked(self, vector: Array) -> tuple[float, Array, float]:
        # Pairwise sums, since the rounding of a BLAS dot product grows with its length.
        vector = vector / np.sqrt(np.sum(vector * vector))
        image = self._product(vector)
        value = float(np.sum(vector * image))
        return value, vector, float(np.linalg.norm(image - value * vector))

    @cached_property
    def _ground(self) -> tuple[float, Array, float]:
        if self.L <= _MOST_DENSE_SPINS:
            return self._checked(self._dense[1][:, 1])
        return self._top_pair(np.empty((0, self.size)))

    @cached_property
    def _gap(self) -> Interval:
        value, vector, _ = self._ground
        if self.L <= _MOST_DENSE_SPINS:
            second = _around(float(self._dense[0][0]), 0)
        else:
            # The ground state is projected out, so a level next to it cannot hide behind it.
            found = reversible_radius(
                lambda x: self._product(x) + (1 - value) * x, vector, lambda: None
            )
            if found is None:
                raise FloatsExhausted("the lowest levels are too close together")
            second = found - (1 - value)
        gap: Interval = _around(value, 0) - second
        return gap

    @cached_property
    def _shift(self) -> float:
        """How far rounding and the ground state's residual can move a level."""
        residual, apart = self._ground[2], float(self._gap.low)
        # A coupling r between two blocks moves their eigenvalues by r, and by r**2 over the gap.
        return _ROUNDING + (residual**2 / apart if apart > residual else residual)

    def ground_height(self) -> Interval:
        """Return h0 minus the lowest energy of the landscape."""
        height: Interval = self.top - _around(self._ground[0], self._shift) * self.width
        return height

    def levels(self) -> tuple[Interval, Interval]:
        """Return `ground_height` and h1 - h0, both accurate beside the gap if they can be."""
        if self.L > _MOST_DENSE_SPINS and self._gap.low < _CLOSE and (found := self._cluster()):
            return found
        return self.ground_height(), (self._gap + _around(0, 2 * self._shift)) * self.width

    def _cluster(self) -> tuple[Interval, Interval] | None:
        """Add states one by one until the next level is well apart, and resolve them together."""
        top, vector, _ = self._ground
        last, known = top, vector[None]
        most = min(_MOST_IN_CLUSTER, memory_allowed() / (32 * self.size) - _BASIS)
        while len(known) <= most:
            value, vector, residual = self._top_pair(known)
            if len(known) > 1 and (apart := last - value - residual) > _APART:
                centre = self.top - top * self.width
                found, error = resolve(
                    self._hamiltonian, known, centre, self.width, apart * self.width
                )
                ground, excited = (_around(float(level), error) for level in found[:2])
                return ground + _around(centre, 0), excited - ground
            last, known = value, np.vstack([known, vector])
        return None

    def ground_state(self) -> tuple[Array, float]:
        """Return the unit ground state and its error in norm, by Davis and Kahan's bound."""
        _, vector, residual = self._ground
        apart = float(self._gap.low) - 2 * self._shift
        return np.abs(vector), 2 * (residual + _ROUNDING) / apart if apart > 0 else np.inf


def _around(value: float, error: float) -> Interval:
    return Interval(to_fmpq(value) - to_fmpq(error), to_fmpq(value) + to_fmpq(error))
