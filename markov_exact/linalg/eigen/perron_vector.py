"""The left Perron vector of a substochastic matrix K in floats, with a bound on each entry.

Fix the mass g_a of an anchor, and let B(s) be ``s - K`` on the other states. Wherever B(s) has a
nonnegative inverse, their equations have one solution x(s), which is nonnegative and falls with s.
It is an eigenvector where ``h(s) = (x(s) K)_a - s g_a`` is 0, and h falls at least as fast as
``s g_a`` rises. So the residual of a guess at the value r bounds x(r), then the distance from r to
that zero, and then x there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetrs
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import bicgstab

from markov_exact.arithmetic.arithmetics import Array, FloatsExhausted
from markov_exact.limits import checkpoint, watched
from markov_exact.linalg.blas_threads import one_scipy_thread
from markov_exact.linalg.eigen.balancing import least_sum_heights
from markov_exact.linalg.matrices import Matrix, SparseMatrix, with_values
from markov_exact.linalg.powers.rounded_laws import DROPPED, LIFT
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.float_step import MatrixStep, compounded
from markov_exact.linalg.solve.sparsity import Sparsity
from markov_exact.linalg.solve.verifier import Majorant
from markov_exact.linalg.sparse_factors import SparseFactors

# The mass of the anchor, and the mass below which the bound is only absolute.
_ANCHOR_MASS, _FLOOR = 2.0**400, 2.0**-800
_SLACK = 1.01  # covers the rounding of a bound itself
_MOST_ROUNDS, _SOLVES_IN_A_ROUND, _POWERS_IN_A_ROUND = 40, 8, 50
_MOST_CORRECTIONS, _MOST_KRYLOV_STEPS = 6, 1000
_SETTLED, _AIM = 1e-12, 1e-12
_TERMS_AT_ONCE = 2**15  # so that they stay in the cache

Solve = Callable[[Array], Array]


@np.errstate(all="ignore")
def left_perron_vector(pattern: Matrix, entries: Bounded, in_class: Array) -> tuple[Array, Array]:
    """Return masses near 2**400 or below, and bounds on their errors; or raise `FloatsExhausted`.

    The `entries`, laid out like the `pattern`, are those of K times `LIFT`, each to within
    `DROPPED` more. The one class with a cycle is `in_class`.
    """
    matrix = with_values(pattern, entries.high)
    try:
        return _enclosed(matrix, entries, in_class)
    except FloatsExhausted:
        if not isinstance(matrix, SparseMatrix) or not (in_class.all() and _factors_well(matrix)):
            raise
    # Under a long drift, masses below the range of floats decide the root. An exact similarity
    # by powers of two brings them into it.
    heights = least_sum_heights(matrix.with_data(matrix.data / LIFT))
    powers = np.rint(heights / np.log(2)).astype(np.int64)
    rises = powers[matrix.rows()] - powers[matrix.indices]
    scaled = entries.widened(DROPPED).moved(lambda part: np.ldexp(part, rises))
    masses, errors = _enclosed(matrix.with_data(scaled.high), scaled, in_class)
    powers += np.frexp(_ANCHOR_MASS)[1] - (powers + np.frexp(masses + errors)[1]).max()
    return np.ldexp(masses, powers), np.ldexp(errors, powers) + DROPPED


def _enclosed(pattern: Matrix, entries: Bounded, in_class: Array) -> tuple[Array, Array]:
    """Like `left_perron_vector`, for a `pattern` that holds the high parts of the entries."""
    guesser = _Guesser(pattern)
    root, anchor, rough = guesser.leading(in_class)
    solve = guesser.anchored(root, anchor, rough)
    blur = _SLACK * float(np.max(entries.radius / (entries.high + DROPPED)))
    if not blur < 1e-3:
        raise FloatsExhausted
    step = MatrixStep(pattern, compounded(blur, roundings=3))
    rounding = compounded(step.rounding, roundings=6)
    others = np.delete(np.arange(step.size), anchor)

    masses = _ANCHOR_MASS * np.eye(1, step.size, anchor)[0]
    masses += np.maximum(solve(step.push(masses)), 0)
    ages = np.maximum(solve(root * (masses + _FLOOR)), 0)
    aged = step.push(ages)
    underflow = _underflow(masses + ages)
    first, first_error = (_product(pattern, entries, masses) - Bounded.of(masses) * root).floats()

    # Newton's method. The guesses are the unrounded sums masses + change and root + rise.
    change, rise, residual = np.zeros(step.size), 0.0, first
    for _ in range(_MOST_CORRECTIONS):
        part = solve(residual)
        more = (residual[anchor] + step.push(part)[anchor]) / (_ANCHOR_MASS + aged[anchor] / root)
        change, rise = change + part - more / root * ages, rise + more
        residual = first + step.push(change) - root * change - rise * (masses + change)
        sizes = masses + (moved := np.abs(change))
        terms = np.abs(first) + step.push(moved) + root * moved + abs(rise) * sizes
        misses = _SLACK * (np.abs(residual) + rounding * terms + first_error + underflow)
        misses += _underflow(moved)

        drop = root * ages - aged - _SLACK * (rounding * (root * ages + aged) + abs(rise) * ages)
        drop = (drop - 2 * underflow)[others]
        majorant, errors = Majorant.of(ages[others], drop), np.zeros(step.size)
        errors[others] = majorant.error(misses[others])
        returning = step.push(errors)[anchor] + _underflow(errors)
        reach = _SLACK * (misses[anchor] + returning) / _ANCHOR_MASS + DROPPED
        # Within that reach of the guess at the root, half of the drop is left.
        is_near = np.all(2 * _SLACK * reach * ages[others] <= drop)
        errors[others] = 2 * _SLACK * majorant.error((misses + reach * sizes)[others])
        if is_near and np.all(errors <= _AIM * (masses + 2.0**100 * _FLOOR)):
            break
    if not (is_near and np.isfinite(errors).all()):
        raise FloatsExhausted
    return np.maximum(masses + change, 0), errors + compounded(roundings=2) * sizes


def _underflow(masses: Array) -> float:
    """Bound what it adds to an entry of a product with the matrix, and to a few more sums."""
    return 4 * DROPPED * (1 + float(masses.sum()))


def _product(pattern: Matrix, entries: Bounded, masses: Array) -> Bounded:
    """Return ``masses @ entries`` to about 100 bits."""
    if isinstance(pattern, SparseMatrix):
        return (entries * masses[pattern.rows()]).by_block(pattern.indices, len(masses))
    total, height = Bounded.of(np.zeros(len(masses))), 1 + _TERMS_AT_ONCE // len(masses)
    for first in watched(range(0, len(masses), height)):
        rows = slice(first, first + height)
        total += (entries[rows] * masses[rows, None]).sum()
    return total


def _factors_well(matrix: SparseMatrix) -> bool:
    return Sparsity.of(matrix).width ** 2 < max(4 * len(matrix), 10**5)


class _Guesser:
    """Rough solves with the matrix: by its factors, unless they would fill in. None is trusted."""

    def __init__(self, pattern: Matrix) -> None:
        self._size, self._may_factor = len(pattern), True
        self._arrivals: Any
        if isinstance(pattern, SparseMatrix):
            self._arrivals = pattern.to_scipy().T.tocsr()
            self._may_factor = _factors_well(pattern)
        else:
            self._arrivals = pattern.T

    def leading(self, in_class: Array) -> tuple[float, int, Array]:
        """Return the root, the state where the chain lingers most, and the left vector."""
        arrivals, shift = self._arrivals, LIFT
        left = right = np.full(self._size, _ANCHOR_MASS)
        for _ in range(_MOST_ROUNDS):  # Noda's iteration, if it may factor
            if self._may_factor:
                push, pull = self._factors(shift * (1 + 1e-14), None)
            for _ in watched(range(_SOLVES_IN_A_ROUND if self._may_factor else _POWERS_IN_A_ROUND)):
                if self._may_factor:
                    left, right = push(LIFT * left), pull(LIFT * right)
                else:  # a lazy step, so that a period does no harm
                    left = arrivals @ left + shift / 4 * left
                    right = arrivals.T @ right + shift / 4 * right
                left, right = (np.fmax(x * (_ANCHOR_MASS / x.max()), _FLOOR) for x in (left, right))
            ratios, shares = (arrivals @ left) / left, left * right
            shares /= shares.sum()
            root, shift = float(shares @ ratios), min(shift, float(ratios.max()))
            if not (shares * (np.minimum(left, right) <= _FLOOR)).sum() < _SETTLED:
                break  # the range of floats is too short
            if shares @ np.abs(ratios - root) < _SETTLED * root:
                return root, int(np.argmax(np.where(in_class, shares, -1))), left
        raise FloatsExhausted

    def anchored(self, root: float, anchor: int, weights: Array) -> Solve:
        """Return the solve with B(root), which leaves 0 at the anchor."""
        moving = np.arange(self._size) != anchor
        if self._may_factor:
            solve = self._factors(root, anchor)[0]
            return lambda source: moving * solve(moving * source)
        # In units of the `weights`, small masses are as accurate as large ones.
        scaled = diags_array(1 / weights) @ (self._shifted(root, anchor) * weights).tocsr() / root

        @one_scipy_thread
        def iterated(source: Array) -> Array:
            checkpoint()
            target = moving * source / weights / root
            size, start = np.abs(target).max() + DROPPED, moving.astype(float)
            found = bicgstab(scaled, target / size, start, rtol=1e-11, maxiter=_MOST_KRYLOV_STEPS)
            return np.asarray(moving * found[0] * size * weights)

        return iterated

    def _shifted(self, shift: float, anchor: int | None) -> Any:
        """Return ``shift - K``, transposed, with no moves to or from the anchor."""
        moving = np.arange(self._size) != anchor
        if isinstance(self._arrivals, np.ndarray):
            matrix = np.negative(self._arrivals, order="F")
            matrix[~moving] = matrix[:, ~moving] = 0
            matrix[np.diag_indices(self._size)] += shift
            return matrix
        kept = diags_array(moving.astype(float))
        return shift * eye_array(self._size) - kept @ self._arrivals @ kept

    def _factors(self, shift: float, anchor: int | None) -> tuple[Solve, Solve]:
        """Return the solves for a left vector and for a right one."""
        matrix = self._shifted(shift, anchor)
        if isinstance(matrix, np.ndarray):
            factors = dgetrf(matrix, overwrite_a=True)[:2]
            return lambda x: dgetrs(*factors, x)[0], lambda x: dgetrs(*factors, x, trans=1)[0]
        solve = SparseFactors(matrix).solve
        return solve, lambda x: solve(x, "T")
