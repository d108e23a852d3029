"""Resolve levels that are too close together for floats, by Rayleigh-Ritz on their cluster.

Float vectors span the cluster to about 1e-15, and levels feel only the square of that. What floats
cannot do is multiply by H, where nearly everything cancels, so that is done in `Bounded` numbers.
"""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg.eigen.krylov.ritz import Projection, projection_from
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.error_free import nearest_multiple
from markov_exact.linalg.rounding.norms import frobenius, gamma
from markov_exact.models.quantum.hamiltonian import Hamiltonian, flip_sum

_HEAD_BITS = 46  # up to 32 multiples of 2**-46, each below 2, add up without rounding
_STRINGS_AT_ONCE = 2**14


def sharp_projection(
    hamiltonian: Hamiltonian, top: float, scale: float, rows: Array, centre: float
) -> Projection:
    """Project ``centre - (top - H) / scale`` on unit rows; energies count from the lowest."""
    L, ranks = hamiltonian.L, hamiltonian.landscape.ranks
    with working_precision(200):
        field = Bounded.around(np.array([enclose(hamiltonian.gamma) / scale]))
        heights = np.array(hamiltonian.problem.levels.balls())
        diagonal = Bounded.around((heights - top) / scale + centre)
    tail_error = gamma(L) * L * 2.0**-_HEAD_BITS  # of a sum of L tails

    def image_of(row: Array, out: Array) -> float:
        """Write the image, and bound its error in norm. `frobenius` leaves room for underflow."""
        head, errors = nearest_multiple(row, -_HEAD_BITS), np.empty(len(row))
        heads, tails = flip_sum(head), flip_sum(row - head)
        for first in range(0, len(row), _STRINGS_AT_ONCE):
            part = slice(first, first + _STRINGS_AT_ONCE)
            flips = (Bounded.of(heads[part]) + tails[part]).widened(tail_error)
            out[part], errors[part] = (diagonal[ranks[part]] * row[part] - field * flips).floats()
        return frobenius(errors)

    images = np.empty(rows.shape)
    with np.errstate(under="ignore"):
        errors = np.array(list(map(image_of, rows, images)))
    return projection_from(rows, centre, images, errors, skew=0)
