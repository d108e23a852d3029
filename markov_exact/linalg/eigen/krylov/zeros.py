"""Blaschke zeros with which a random test soon damps every eigenvalue. They only guess.

A fixed ladder serves eigenvalues near the roots of unity. Those of a chain that drifts round a
cycle lie along an arc, so further zeros go to the Ritz values of what the ladder leaves, as with
the projection shifts of the ADI method.
"""

from __future__ import annotations

import cmath
import math

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.eigen.krylov.lanczos import Product

_PLAIN_STEPS = 48  # they are cheap, and damp all that is deep inside
_REACH = 2 / _PLAIN_STEPS  # the depth from which they suffice
_RUNG = 12  # the ratio of the distances of two zeros from the circle
_SLOW = 0.45  # the share of a vector that a round may leave
_RITZ_VALUES = 12


def turns(period: int) -> list[complex]:
    """Return the roots of unity, as exact conjugates and with the real ones exactly real."""
    upper = [cmath.rect(1, 2 * math.pi * k / period) for k in range(1, (period + 1) // 2)]
    return [1, *upper, *(turn.conjugate() for turn in upper), *([] if period % 2 else [-1])]


class Zeros:
    """Rounds of zeros for the matrix of `product`, whose spectrum is `depth` inside the circle.

    Each needs factors of its own, so at most so many are `learned`.
    """

    def __init__(self, product: Product, depth: float, period: int, learned: int) -> None:
        self._product, self._length = product, 0.0
        depth = max(3 * depth, 1e-10)
        count = max(math.ceil(math.log(_REACH / depth, _RUNG)), 0)
        depths = np.geomspace(depth, _REACH, count + 1)[:-1].tolist()
        self.round = [0] * _PLAIN_STEPS + [(1 - x) * turn for x in depths for turn in turns(period)]
        self._most = len(self.round) + learned

    def __call__(self, vector: Array) -> list[complex]:
        """Return the next round for a `vector`."""
        before, self._length = self._length, float(np.linalg.norm(vector))
        # A new start is far longer than what the last one left.
        if _SLOW * before < self._length < 2 * before and len(self.round) < self._most:
            values, residuals = self._ritz_values(vector.real.reshape(len(vector), -1)[:, 0])
            depths = 1 - abs(values)
            # A zero damps only what is within about its depth of it.
            self.round += values[(residuals < 2 * depths) & (depths < _REACH)].tolist()
        return self.round

    def _ritz_values(self, vector: Array) -> tuple[Array, Array]:
        basis, images = np.empty((2, _RITZ_VALUES, len(vector)))
        for k in range(_RITZ_VALUES):
            for _ in range(2):
                vector = vector - (basis[:k] @ vector) @ basis[:k]
            basis[k] = vector / np.linalg.norm(vector)
            vector = images[k] = self._product(basis[k])
        values, turn = np.linalg.eig(np.nan_to_num(basis @ images.T))
        return values, np.linalg.norm(images.T @ turn - basis.T @ turn * values, axis=0)
