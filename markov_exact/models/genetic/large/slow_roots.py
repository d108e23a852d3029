"""Enclose the gap from the roots g of ``S(g) = K - g (I + T(g))``, in the terms of `slow_modes`.

Hold T at a value h near the slowest root, and let B be the computed I + T(h). Let the columns of X
be rough eigenvectors of ``B**-1 K``, the first one all ones, and let Y be the inverse of B X. Then

    Y S(g) X = (I + C(g)) diag(r_j - g),

where r_j are the rough eigenvalues, and C holds all that is uncertain or varies with g. Where |C|
has a spectral radius below 1, S is not singular. If that is so on a circle around an r_j, then
there is a root inside, as there is for C = 0 (Rouché). The first shows that no root is slower than
the answer, and the second that one is as slow.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from flint import acb, acb_mat, arb, arb_mat

from markov_exact.arithmetic.arithmetics import Array, Balls
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import working_precision
from markov_exact.limits import checkpoint
from markov_exact.models.genetic.large.steps import SCALE, SCALE_BITS

_TOLERANCE = 4e-10  # on either side, as a share of the gap
_SETTLED = 1e-17
_SPARE_BITS, _MOST_ROUNDS = 200, 40


@dataclass(frozen=True)
class WatchedChain:
    """What is known of K and T. Each array has a row for each anchor, and is times `SCALE`.

    The size of a row is the least multiple of the same row of `profile` that is above its moduli.
    """

    ends: Array  # I - K, to within `end_errors`; the diagonal is not used
    end_errors: Array
    stays: Array  # lower bounds on the chance to stay put for one step
    visits: Array  # upper bounds on the sizes of the rows of T_1
    ages: Array  # and on those of T_2
    wait: float  # H, which bounds the growth of the sizes from one term to the next
    unit: float
    terms: list[Array]  # T_k / unit**(k - 1); the errors in a row have the sizes `term_errors`
    term_errors: list[Array]
    next_term: Array  # upper bounds on the sizes in the first term that is left out
    profile: Array


class SlowRoots:
    """The rough `root` with the least `gap`, among those that are not 0, and its proof."""

    def __init__(self, chain: WatchedChain) -> None:
        self._chain = chain
        rates = chain.ends - np.diag(chain.ends.diagonal())
        # The gap is no smaller than about the least of the largest rates across each cut.
        self._bits = _SPARE_BITS + SCALE_BITS - int(np.frexp(rates[rates > 0].min())[1])
        with working_precision(self._bits):
            # A symmetric landscape repeats eigenvalues, whose vectors a slight shake tells apart.
            shakes = np.random.default_rng(0).uniform(-1, 1, rates.shape) * 2.0**-60
            self._generator = _generator(_balls(rates))
            shaken = _generator(_balls(rates) * (1 + _balls(shakes * SCALE))).mid()
            self._settle(shaken)

    def _settle(self, generator: acb_mat) -> None:
        """Move the value at which T is held until it is the slowest root."""
        chain, root = self._chain, acb(0)
        ages = float((chain.ages / SCALE * chain.profile.sum(axis=1)).max() / SCALE)
        for _ in range(_MOST_ROUNDS):
            checkpoint()
            self._held = root
            self._times = acb_mat(self._series(chain.terms, self._held).tolist()) + 1
            pencil = self._times.mid().solve(generator, algorithm="approx")
            roots, vectors = pencil.eig(right=True, algorithm="approx")
            pairs = zip((x.mid() for x in roots), _array(vectors.mid()).T, strict=True)
            nonzero = sorted(pairs, key=lambda pair: abs(pair[0]).mid())[1:]
            self._modes = sorted(nonzero, key=lambda pair: _gap_of(pair[0]).mid())
            root = self._modes[0][0]
            if root.imag < 0:  # roots come in conjugate pairs, of which the upper one is followed
                root = min((x for x, _ in nonzero), key=lambda x: abs(x - root.conjugate()).mid())
            self.root, self.gap = root, _gap_of(root).mid()
            drift = abs(root - self._held) * abs(root) * ages
            if drift < _SETTLED * self.gap or not abs(root) * chain.wait < 1:
                break

    def _series(self, terms: list[Array], at: acb | arb) -> Array:
        powers = ((at * self._chain.unit) ** k if k else 1 for k in range(len(terms)))
        return np.asarray(sum(_balls(x) * power for x, power in zip(terms, powers, strict=True)))

    def _basis(self) -> Array:
        """Return X. Vectors of close roots are made orthogonal, since they may be nearly parallel.

        That moves a little of K off the diagonal, which is harmless far from the slowest root.
        """
        clusters: list[tuple[acb, list[Array]]] = []
        for root, vector in self._modes:
            near = (_gap_of(root) - self.gap * (1 - _TOLERANCE)) / 8
            members = next((found for head, found in clusters if abs(root - head) < near), None)
            if members is None:
                clusters.append((root, members := []))
            for other in members:
                vector = _middles(vector - other * (np.conjugate(other) @ vector))
            members.append(_middles(vector / abs(np.conjugate(vector) @ vector).sqrt()))
        ones = np.full(len(self._chain.ends), acb(1))
        return np.column_stack([ones, *(vector for _, members in clusters for vector in members)])

    def enclosure(self) -> Interval | None:
        """Return a proven interval of nine digits around the gap, or None."""
        with working_precision(self._bits):
            tolerance = (self.gap * _TOLERANCE).mid()
            widest = (_gap_of(self.root) + tolerance).max(_gap_of(self._held)).upper()
            if not (tolerance > 0 and widest * self._chain.wait < 0.5):
                return None
            try:
                remainder = self._remainder(widest)
            except ZeroDivisionError:  # flint's word for a basis that it cannot invert
                return None
            # The lower half plane mirrors the upper, so only the upper one is searched.
            least = self.gap - tolerance
            distances = [(_gap_of(x) - least).max(-x.imag) for x in remainder.roots]
            if not remainder.is_small(distances, self._reach(widest)):
                return None
            for radius in (tolerance, tolerance / 2, tolerance / 4):  # another root may be on one
                offsets = [abs(x - self.root) - radius for x in remainder.roots]
                has_root = any(offset < 0 for offset in offsets)
                if has_root and remainder.is_small([*map(abs, offsets)], abs(self.root) + radius):
                    return Interval.from_ball(least.union(_gap_of(self.root) + radius))
        return None

    def _reach(self, gap: arb) -> arb:
        """Return a bound on |g|, for any root with ``1 - gap <= |1 - g| <= 1``.

        Take the anchor at which the null vector is largest. It stays put with some chance p, and
        its row gives ``|1 - g - p| <= 1 - p + w``, where w is gap times its row sum of T(gap). The
        square of the left side is ``(1 - p) |1 - g|**2 + p |g|**2 - p (1 - p)``.
        """
        chain = self._chain
        if not chain.stays.min() > 0:
            return arb(2)
        sums = _balls(chain.visits) * _balls(chain.profile).sum(axis=1)
        p, w = _balls(chain.stays), sums * gap / (1 - gap * chain.wait)
        squares = (2 * (1 - p) * (w + gap) + w * w) / p
        return reduce(arb.max, squares).upper().sqrt()

    def _remainder(self, gap: arb) -> _Remainder:
        """Return the bounds on C that hold wherever ``|1 - g| >= 1 - gap``."""
        chain, basis, product = self._chain, self._basis(), Balls(self._bits).matmul
        right = acb_mat(basis.tolist())
        left = (self._times * right).inv()
        diagonal = _array(left * self._generator * right)
        roots = _middles(diagonal.diagonal())
        diagonal[np.diag_indices(len(roots))] -= roots
        # An error in the rate from u to v meets only the difference of a vector at u and v. That
        # keeps the errors of fast rates out of slow roots.
        spreads = []
        for errors, row in zip(_balls(chain.end_errors), basis, strict=True):
            checkpoint()
            spreads.append(errors @ np.abs(basis - row))
        weights = np.abs(_array(left))
        constant = np.abs(diagonal) + product(weights, np.array(spreads))

        growth = 1 / (1 - gap * chain.wait)
        # After m terms, the rest of T(h) is h**m E N**(m + 1) N(h) F.
        rest = chain.next_term * float(growth.upper()) * (1 + 2.0**-50)
        error = self._series([*chain.term_errors, rest], abs(self._held))
        spans = product(_balls(chain.profile), np.abs(basis))  # for a row of size 1
        return _Remainder(
            held=self._held,
            roots=roots[1:],
            constant=constant,
            error=product(weights * error, spans),
            # T(g) - T(h) is (g - h) E N N(g) N(h) F.
            slope=product(weights * (_balls(chain.ages) * growth * growth), spans),
            swing=product(weights * (_balls(chain.visits) * 2 * growth), spans),
        )


@dataclass(frozen=True)
class _Remainder:
    """Bounds on the parts of C. With ``t = error + min(slope |g - held|, swing)``,

    ``|C_ij| |r_j - g| <= constant_ij + |g| t_ij``.

    The first column has r = 0 and no constant, since the rows of K sum to 0 exactly.
    """

    held: acb
    roots: Array  # r_j, after the first
    constant: Array
    error: Array
    slope: Array
    swing: Array

    def is_small(self, distances: list[arb], reach: arb) -> bool:
        """Return whether |C| is a contraction for all g with ``0 < |g| <= reach``.

        Only those g count that are at least `distances` from the `roots`.
        """
        if not all(distance > 0 for distance in distances):
            return False
        farthest = reach + abs(self.held)
        columns = [self._varying(0, arb(1), farthest)]
        for j, (root, distance) in enumerate(zip(self.roots, distances, strict=True), 1):
            # Bounds on |g| / |r - g|, and on that times |g - held|, by the triangle inequality.
            ratio = (reach / distance).min(1 + abs(root) / distance)
            moved = (ratio * farthest).min(reach + ratio * abs(root - self.held))
            columns.append(self.constant[:, j] / distance + self._varying(j, ratio, moved))
        return _contracts(arb_mat(np.column_stack(columns).tolist()))

    def _varying(self, j: int, ratio: arb, moved: arb) -> Array:
        change = np.frompyfunc(arb.min, 2, 1)(self.slope[:, j] * moved, self.swing[:, j] * ratio)
        return np.asarray(self.error[:, j] * ratio + change)


def _contracts(matrix: arb_mat) -> bool:
    """Return whether a nonnegative matrix shrinks a positive vector, so its radius is below 1."""
    ones = arb_mat(matrix.nrows(), 1, [1] * matrix.nrows())
    vector = (1 - matrix).solve(ones, nonstop=True, algorithm="approx").mid()
    pairs = zip(vector.entries(), (matrix * vector).entries(), strict=True)
    return all(before > 0 and after < before for before, after in pairs)


def _gap_of(root: acb) -> arb:
    return 1 - abs(1 - root)


def _generator(rates: Array) -> acb_mat:
    return acb_mat((np.diag(rates.sum(axis=1)) - rates).tolist())


def _balls(scaled: Array) -> Array:
    """Return floats over `SCALE`, exactly."""
    return np.asarray(np.frompyfunc(arb, 1, 1)(scaled) / SCALE)


def _array(matrix: acb_mat) -> Array:
    return np.fromiter(matrix.entries(), object).reshape(matrix.nrows(), matrix.ncols())


def _middles(balls: Array) -> Array:
    return np.asarray(np.frompyfunc(acb.mid, 1, 1)(balls))
