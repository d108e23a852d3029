"""Resolve levels that are too close together for floats, by Rayleigh-Ritz on their cluster.

Float vectors span the cluster to about 1e-15, and levels feel only the square of that. What floats
cannot do is multiply by H, where nearly everything cancels, so that is done in exact slices.
"""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.precision import working_precision
from markov_exact.models.quantum.hamiltonian import Hamiltonian, flip_sum

_GRIDS = (2.0**22, 2.0**44)


def _slices(value: arb) -> list[float]:
    """Write a number of modulus at most 1 as a point of each grid, and the rest."""
    parts = []
    for grid in _GRIDS:
        parts.append(round(float(value) * grid) / grid)
        value -= parts[-1]
    return [*parts, float(value)]


def _image(diagonal: Array, field: list[float], vector: Array) -> Array:
    """Return ``(diagonal + field X) vector``, for sliced factors and entries of at most 1."""

    def times(order: int, part: Array) -> Array:
        return np.asarray(diagonal[order] * part + field[order] * flip_sum(part))

    head = np.round(vector * _GRIDS[0]) / _GRIDS[0]
    tail = vector - head
    middle = np.round(tail * _GRIDS[1]) / _GRIDS[1]
    # Two slices have 45 bits in their product, which leaves room to add up to 64 without rounding.
    leading = times(0, head) + (times(0, middle) + times(1, head))
    return np.asarray(leading + (times(0, tail - middle) + times(1, tail) + times(2, vector)))


def resolve(
    hamiltonian: Hamiltonian, vectors: Array, centre: float, width: float, apart: float
) -> tuple[Array, float]:
    """Return the levels of a cluster less `centre`, rising, and their error.

    The orthonormal rows of `vectors` span the cluster, every other level is `apart` from it, and
    none is farther than `width` from `centre`. Energies count from the landscape's lowest.
    """
    scale = 2.0 ** math.frexp(width)[1]
    with working_precision(200):
        field = _slices(enclose(hamiltonian.gamma) / scale)
        levels = [_slices((centre - enclose(x)) / scale) for x in hamiltonian.problem.levels]
    diagonal = np.array(levels).T[:, hamiltonian.landscape.ranks]
    images = np.array([_image(diagonal, field, vector) for vector in vectors])
    small = np.array([[np.sum(vector * image) for vector in vectors] for image in images])
    coupling = float(np.linalg.norm(images - small @ vectors))
    # The last slices are below 2**-44 in each entry, and the sums round relative to the images.
    rest = (hamiltonian.L + math.sqrt(hamiltonian.size)) * len(vectors) / _GRIDS[1]
    rounding = 32 * UNIT_ROUNDOFF * (rest + float(np.linalg.norm(images)))
    error = rounding * scale + (coupling * scale) ** 2 / apart
    return np.linalg.eigvalsh(-small) * scale, error
