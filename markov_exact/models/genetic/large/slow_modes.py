"""A tiny spectral gap, from the chain watched on its anchors.

Let G hold the ends of the excursions, and T_k their ends weighted k times by age. Then 1 - g is
an eigenvalue of the whole chain exactly when ``I - G - g (I + T_1 + g T_2 + g**2 T_3 + ...)`` is
singular. Each of these small matrices is known to high relative accuracy in every entry, so g is
too, however small; the series converges quickly if g times an excursion's length is small.
"""

from __future__ import annotations

import numpy as np
from flint import acb, acb_mat, arb

from markov_exact.arithmetic.arithmetics import Array, FloatsExhausted
from markov_exact.arithmetic.precision import working_precision
from markov_exact.models.genetic.large.excursions import Excursions
from markov_exact.models.genetic.large.steps import SCALE

_ACCURACY = 2e-11
_SLOWEST_CONVERGENCE = 0.25
_SPARE_BITS = 200


def slow_gap(excursions: Excursions, largest: float) -> float | None:
    """Return the spectral gap, or None if it is above `largest` or not small enough to expand."""
    anchors, moment, length = excursions.anchors, excursions.ages, excursions.length
    ends = excursions.visits[anchors].T
    gap, rate = _leading_root(ends, [moment[anchors].T], length)
    if gap > largest or rate * length > _SLOWEST_CONVERGENCE:
        return None

    # Term k is T_k / length**(k - 1). No term is larger than the one before, and its share in
    # the gap is about its size times (rate * length)**(k - 1).
    terms: list[Array] = []
    source, share = excursions.away(excursions.visits), moment[anchors].sum(axis=0).max() / SCALE
    while share > _ACCURACY or not terms:
        moment = excursions.solve(source, min(1e-3, _ACCURACY / share / length), moment)
        terms.append(moment[anchors].T)
        share = terms[-1].sum(axis=1).max() / SCALE * (rate * length) ** len(terms)
        source = excursions.away(moment) / length
    gap, _ = _leading_root(ends, terms, length)

    # Nearly defective eigenvalues magnify errors, so try errors of the size that the ends have.
    errors = excursions.errors(0)[anchors].T
    signs = np.random.default_rng(0).choice([-1, 1], ends.shape)
    shaken, _ = _leading_root(np.maximum(ends + signs * errors, 0), terms, length)
    if not abs(shaken - gap) <= 25 * _ACCURACY * gap:
        raise FloatsExhausted("the second eigenvalue is too sensitive to rounding")
    return gap


def _leading_root(ends: Array, terms: list[Array], length: float) -> tuple[float, float]:
    """Return ``1 - |1 - g|`` and ``|g|`` for the nonzero root g that makes the first least."""
    size = len(ends)
    rates = ends - np.diag(np.diag(ends))
    # The gap is no smaller than about the least of the largest rates across each cut.
    depth = int(np.frexp(SCALE)[1] - np.frexp(rates[rates > 0].min())[1])
    with working_precision(_SPARE_BITS + depth):
        generator = -acb_mat(rates.tolist())
        for i in range(size):
            generator[i, i] = sum(map(arb, rates[i].tolist()))
        series = [acb_mat(term.tolist()) for term in terms]
        root, identity = acb(0), acb_mat((np.eye(size) * SCALE).tolist())
        for _ in range(2 * len(terms) - 1):
            times = sum((term * (root * length) ** k for k, term in enumerate(series)), identity)
            roots = times.mid().solve(generator, algorithm="approx").eig(algorithm="approx")
            roots.remove(min(roots, key=lambda value: abs(value).mid()))
            root = max(roots, key=lambda value: abs(1 - value).mid()).mid()
        return float(1 - abs(1 - root)), float(abs(root))
