"""Enclose the eigenvalues of a nearly diagonal matrix, to second order in what is off it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from flint import acb, arb

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.eigen.enclosures import (
    Measure,
    clusters_of,
    each,
    enclose_eigenvalues,
    falling,
)
from markov_exact.linalg.rounding.norms import SLACK, TINY, gamma

CLUSTER_REACH = 1e-4  # relative: floats tell the eigenvectors of closer values apart only roughly
_ALWAYS_OPENED = 64


class Discs:
    """The eigenvalues of ``diag(centres) + E``, for any E within `radii` of `change`.

    By Gershgorin, a group I of discs that is apart from the others, J, holds as many eigenvalues
    as discs. Each of them, z, is also an eigenvalue of the group's own block plus ``E_IJ v``, with
    ``v = (z - centres_J - E_JJ)^-1 E_JI``. Centres within `reach` of each other share a group.
    If `exact` centres are given, the floats are their roundings.
    """

    def __init__(
        self, centres: Array, change: Array, radii: Array, reach: float, exact: list[acb] | None
    ) -> None:
        self.centres, self.change, self._radii = centres, change, radii
        self._exact = exact or list(map(acb, centres.tolist()))
        self._blurs = np.abs(centres) * (0 if exact is None else gamma(0))
        self._sizes = sizes = (np.abs(change) + radii) * SLACK + TINY
        widths = sizes.sum(axis=1) * SLACK
        self.width = float(widths.max())
        distances = (
            np.abs(centres[:, None] - centres) / SLACK
            - (self._blurs[:, None] + self._blurs) * SLACK
        )
        self.clusters = clusters_of(distances <= 2 * (widths[:, None] + widths) + reach)
        self.is_single = np.ones(len(centres), dtype=bool)
        # At [j, i], how near centre j can be to an eigenvalue of the group of i: over two widths.
        distances -= widths
        np.fill_diagonal(distances, np.inf)
        for members in self.clusters:
            distances[:, members] = distances[:, members].min(axis=1, keepdims=True)
            distances[np.ix_(members, members)] = np.inf
            self.is_single[members] = False
        # Row j of the system for a column v says: |v_j| distance <= size + width_j max |v|.
        largest = (sizes / (distances - widths[:, None])).max(axis=0)
        self._reactions = (sizes + widths[:, None] * largest) / distances * SLACK**2

    def balls(self, suffices: Callable[[acb], bool]) -> list[acb]:
        """Return a ball for each eigenvalue, looking into a cluster unless its hull `suffices`."""
        errors = self._radii.diagonal() + np.einsum("ij,ji->i", self._sizes, self._reactions)
        parts = self._exact, self.change.diagonal().tolist(), (errors * SLACK).tolist()
        balls = [centre + _box(step, error) for centre, step, error in zip(*parts, strict=True)]
        for members in self.clusters:
            for index, ball in zip(members, self._cluster(members, suffices), strict=True):
                balls[index] = ball
        return balls

    def _cluster(self, members: Array, suffices: Callable[[acb], bool]) -> list[acb]:
        inside = np.ix_(members, members)
        offsets = np.array([self._exact[i] - self._exact[members[0]] for i in members])
        pushes = self._sizes[members] @ self._reactions[:, members]
        reaches = each(acb.abs_upper, offsets).astype(float) + (self._sizes[inside] + pushes).sum(
            axis=1
        )
        origin = self._exact[members[0]]
        hull = origin + _box(0, float(reaches.max()) * SLACK)
        # A cluster of most of a large matrix costs as much as the whole in balls.
        if len(members) > max(_ALWAYS_OPENED, len(self.centres) // 2) or suffices(hull):
            return [hull] * len(members)
        errors = (self._radii[inside] + pushes) * SLACK
        block = np.frompyfunc(_box, 2, 1)(self.change[inside], errors)
        np.fill_diagonal(block, block.diagonal() + offsets)
        return [origin + ball for ball in enclose_eigenvalues(block)]


def moduli_beyond(balls: list[acb], radius: float, measure: Measure = abs) -> list[arb]:
    """Return, falling, the moduli proved to exceed `radius`, if the balls hold only out there."""
    moduli = list(map(measure, balls))
    if not all(modulus.is_finite() for modulus in moduli):
        return []
    counted = [modulus for modulus in moduli if modulus > radius]
    # A hull that reaches inside may hold any number of eigenvalues, or none.
    rest = max([arb(radius), *(x.upper() for x in moduli if not x > radius)])
    return [x if x > rest else x.union(rest) for x in falling(counted)] if counted else []


def _box(centre: complex, radius: float) -> acb:
    return acb(arb(centre.real, radius), arb(centre.imag, radius))
