"""Randomised confirmation that a matrix known only by float products has no eigenvalue too large.

Suppose that it has one, with the left eigenvector u. A product cannot shrink the part ``u . x`` of
a vector x faster than the eigenvalue allows, so a run of products in which a start g dies out gives
an upper bound on ``|u . g|``, rounding included. For a Gaussian g and a unit u, that part is below
d with a chance of less than d. The starts come from fresh entropy, so this holds for every input.
(The chance is below 0.8 d, and the rest covers the spacing of floats in g.)
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice, pairwise
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.limits import checkpoint
from markov_exact.linalg.eigen.krylov.lanczos import MOST_STEPS, Product, lanczos, orthogonalised
from markov_exact.linalg.eigen.risk import Risk
from markov_exact.linalg.rounding.norms import TINY, gamma

_MOST_STARTS = 32
_SLACK = 1.01  # covers the rounding of a bound itself, and of the lengths in it
_LONGEST_PERIOD = 16  # steps between two deflations
_AT_ONCE, _SHORT = 4, 4000  # starts, and states


class PartBound(NamedTuple):
    """``|u . g| <= left + noise``. Further steps may lower the first, and only raise the second."""

    left: float
    noise: float


def _confirms(
    run: Callable[[Array], Iterator[PartBound]], shape: tuple[int, ...], steps: int, risk: Risk
) -> bool:
    """Return whether so many starts have so little of u that u cannot exist.

    It passes if, for some m >= 2, each of the first m starts has less than ``d_m`` of u. That has
    a chance below ``d_m**m = chance / 2**(m - 1)``, and these sum to less than `chance`. The more
    noise there is, the more starts it takes. A `shape` with columns runs so many at once, under one
    bound.
    """
    chance, rng = risk.spend(), np.random.default_rng()
    levels = {m: (chance / 2 ** (m - 1)) ** (1 / m) / _SLACK for m in range(2, _MOST_STARTS + 1)}
    at_once = math.prod(shape[1:])
    needed, passed = max(2, at_once), 0
    while passed < needed:
        for left, noise in islice(run(rng.standard_normal(shape)), steps):
            while not noise <= levels[needed] / 2:
                if (needed := needed + at_once) > _MOST_STARTS:
                    return False
            if left <= levels[needed] / 2:
                break
        else:
            return False
        passed += at_once
    return True


def _length(vector: Array) -> float:
    """Bound the max norm. Products treat the two parts of a complex vector one by one."""
    if np.iscomplexobj(vector):
        return 2 * _length(np.ascontiguousarray(vector).view(float))
    return float(np.maximum(vector.max(), -vector.min())) + TINY


@np.errstate(all="ignore")
def confirms_decay(
    apply: Product,
    size: int,
    error: float,
    radius: float,
    margin: float,
    risk: Risk,
    most_steps: int = MOST_STEPS,
    deflate: Product | None = None,
    zeros: Callable[[Array], Sequence[complex]] = lambda _: (0,) * _LONGEST_PERIOD,
    solve: Callable[[complex, Array], Array] | None = None,
) -> bool:
    """Confirm that ``|(z - D)^-1| <= 1 / margin`` in the max norm, wherever ``|z| >= radius``.

    D is any real matrix, and ``apply(x)`` is within ``error * max|x|`` of ``D x``. With `deflate`,
    the claim is about the quotient of D by an invariant subspace, and ``deflate(apply(x))`` must
    be as close to ``D x`` plus some member of that subspace.

    Powers of D are slow to damp an eigenvalue near the circle. With ``E = D / radius``, so that a
    few steps do, each multiplies by ``(E - a) (1 - conj(a) E)^-1`` for some a in the unit disc.
    ``zeros(x)`` picks the next few, and since each step holds for any a, it may look at the
    vector. ``solve(s, x)`` guesses ``(s - D)^-1 x``. Neither is trusted. An x may be
    several columns.
    """
    # The subspace grows back from rounding, by at most about 1 / radius a plain step.
    period = next(p for p in range(_LONGEST_PERIOD, 0, -1) if p == 1 or radius**p > 1e-6)
    deflated = deflate or (lambda vector: vector)

    def run(vector: Array) -> Iterator[PartBound]:
        # If the claim is false, some z and some u with |u|_1 = 1, which vanishes on the subspace,
        # have |u (z - D)|_1 <= margin. So E multiplies u . y by w = z / radius, but for `slip`.
        # Whatever y is, x = y - conj(a) E y + miss, and the next x is E y - a y. Since |w| >= 1,
        # |w - a| >= |1 - conj(a) w|, so u . x shrinks by at most the miss and two slips.
        # The real or the imaginary part of u has a length of at least 1 / scale.
        scale, length, noise = math.sqrt(2 * size), _length(vector), 0.0
        rounds = (pairwise([*zeros(vector), 0]) for _ in count())
        for step, (zero, next_zero) in enumerate(chain.from_iterable(rounds)):
            checkpoint()
            if not abs(zero) < 1 - 4 * UNIT_ROUNDOFF:
                continue
            source = vector
            if zero and solve is not None:
                pole = radius / zero.conjugate()
                source = deflated(pole * solve(pole, vector))
                length = _length(source)
            image = apply(source)
            is_due = step % period == 0 or zero or next_zero
            image = deflated(image) if is_due else image
            image *= 1 / radius
            reach = _length(image)
            slip = (error + margin) * length / radius + 4 * UNIT_ROUNDOFF * reach
            if zero:
                miss = _length(vector - source + zero.conjugate() * image)
                rounding = 16 * UNIT_ROUNDOFF * (length + reach + miss)  # of both sums
                vector, noise = image - zero * source, noise + 2 * slip + miss + rounding
                length = _length(vector)
            else:
                vector, noise, length = image, noise + slip, reach
            noise += TINY
            yield PartBound(scale * length, scale * noise)

    # On short vectors a sparse solve costs little more for several than for one.
    shape = (size, _AT_ONCE) if solve is not None and size <= _SHORT else (size,)
    return radius > 0 and _confirms(run, shape, most_steps, risk)


class KnownSpan(NamedTuple):
    """The span of some `rows`, which a symmetric matrix nearly keeps.

    The matrix takes a unit vector of it to within `residual` of it. Float products with the rows
    find the part of a unit vector in it to within `blur`.
    """

    rows: Array
    residual: float
    blur: float


@np.errstate(all="ignore")
def confirms_below(
    apply: Product, error: float, known: KnownSpan, ceiling: float, risk: Risk
) -> bool:
    """Confirm that ``x . S x < ceiling`` for every unit x orthogonal to the `known` subspace.

    S is symmetric, of norm at most 1, and ``apply(x)`` is within ``error * |x|`` of ``S x``.
    The weights of the inner product may differ from 1 in their sixth digit.
    """
    number, size = known.rows.shape

    def rounding(length: float, removed: Array) -> float:
        """Bound the rounding in a step whose vectors are no longer than `length`."""
        return 6 * UNIT_ROUNDOFF * length + gamma(number + 2) * float(np.abs(removed).sum())

    def run(start: Array) -> Iterator[PartBound]:
        # If the claim is false, S compressed to the complement has an eigenvector u for some
        # t >= ceiling. Whatever numbers alpha and beta are, the parts c_j = u . v_j obey
        #     beta_j c_(j+1) = (t - alpha_j) c_j - beta_(j-1) c_(j-1) + f_j,
        # f_j being the rounding, and what S moves out of the known subspace. With the pivots
        # d_j = t - alpha_j - beta_(j-1)**2 / d_(j-1), this is
        #     d_j c_j = beta_j c_(j+1) + z_j,   z_j = z_(j-1) beta_(j-1) / d_(j-1) - f_j.
        # Positive pivots grow with t, so those for the ceiling bound c_1 for every t.
        length = float(np.linalg.norm(start))
        start, removed = orthogonalised(start, known.rows)
        weight, noise = float(np.linalg.norm(start)), rounding(length, removed)
        start /= weight
        inside, beta, pivot, slips = known.blur * length / weight, 0.0, 1.0, 0.0
        for step in lanczos(apply, known.rows, start):
            length = 1 + beta + abs(step.alpha)
            slip = error + rounding(length, step.removed) + known.residual * min(inside, 1)
            slips = slips * beta / pivot + slip
            # A positive pivot has no term above 4, so the last one covers its rounding.
            pivot = ceiling - step.alpha - beta**2 / pivot - 16 * UNIT_ROUNDOFF
            if not pivot > 0:
                return
            beta = step.beta
            noise += weight * slips / pivot
            weight *= beta / pivot
            inside = known.blur * length / max(beta, TINY)
            yield PartBound(weight, noise)

    return number == size or ceiling >= 2 or _confirms(run, (size,), MOST_STEPS, risk)
