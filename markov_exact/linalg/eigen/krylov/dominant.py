"""Enclose a leading modulus of a nonnegative matrix A that is known only by float products.

A need not be normal, so a small residual alone locates nothing. Take guesses X and Y at right and
left eigenvectors for the values V, and let ``R = A X - X V`` and ``W = (Y X)^-1 Y``. The matrix
``A - R W`` keeps the span of X exactly; let D be its quotient by that span. A random test bounds
the resolvent of D outside a circle. There, z is an eigenvalue of A only if it is one of

    V + W R + L (z - D)^-1 R,   where L = (Y X)^-1 (Y A - V Y) (I - X W),

so it lies in one of Gershgorin's discs. The same holds while R grows from 0, so each separate
ring of discs holds as many eigenvalues as it has discs. So does each upright strip of discs to the
right of the circle, which encloses a leading real part in the same way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from flint import acb, fmpq

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import working_precision
from markov_exact.limits import memory_allowed
from markov_exact.linalg.blas_threads import one_scipy_thread
from markov_exact.linalg.eigen.enclosures import Measure
from markov_exact.linalg.eigen.krylov.arnoldi import TIE, Effort, Eigenpairs, Guesser, ShiftedSolver
from markov_exact.linalg.eigen.krylov.confirmation import confirms_decay
from markov_exact.linalg.eigen.krylov.drift import ABOVE_ONE, Undrifted, WeightedStep
from markov_exact.linalg.eigen.krylov.lanczos import Product
from markov_exact.linalg.eigen.krylov.zeros import Zeros, turns
from markov_exact.linalg.eigen.risk import Risk
from markov_exact.linalg.matrices import SparseMatrix
from markov_exact.linalg.rounding.float_step import FloatStep
from markov_exact.linalg.rounding.norms import gamma

# The powers are primes, so that the roots of unity of a short cycle do not fall together twice.
_EFFORTS = (
    Effort(wanted=4, power=1, basis=24, restarts=20),
    Effort(wanted=8, power=13, basis=40, restarts=20),
    Effort(wanted=16, power=1, basis=48, restarts=20),
    Effort(wanted=16, power=61, basis=48, restarts=20),
    Effort(wanted=16, power=17, basis=48, restarts=20),
)
_FOR_COPIES = Effort(wanted=48, power=13, basis=100, restarts=3)
_FEW_TIES, _MOST_GUESSES, _VECTORS_FOR_A_GUESS = 2, 300, 16
_MOST_ROUNDS, _ROUNDS_FOR_A_GUESS = 200, 40  # of Blaschke zeros; a last try deserves more
_SLACK = 1.01  # covers the rounding of a bound itself
_FAINT_NOISE = 1e-8  # above it, residuals in double-doubles are worth their cost
_ILL_CONDITIONED, _FAR_WORSE = 1e3, 100
_FAR_WEIGHT = 1e-3
_BITS = 160
_TEST_STEPS = 4  # that a random test may take for each product of the guess


class _Residuals(NamedTuple):
    """Upper bounds: on ``|W R|`` by entries, on R by columns and on L by rows, and on `error`.

    They are for the values plus their `corrections`, unrounded, which leaves W R no diagonal.
    """

    corrections: Array
    first_order: Array
    rights: Array  # in the max norm
    lefts: Array  # in the 1-norm
    error: float  # of a deflated pull, as a product with D


@one_scipy_thread
@np.errstate(all="ignore")
def leading_modulus(
    step: FloatStep,
    rank: int,
    tolerance: Callable[[fmpq], float],
    risk: Risk,
    products: int,
    shifts: Undrifted | None = None,
    measure: Measure = abs,
) -> Interval | None:
    """Enclose the modulus of this `rank`, 1 being the largest and at most 1, or return None.

    The width is ``tolerance(modulus)``. With `shifts`, which describes the same step, it works by
    sparse solves. The random tests only accept or refuse, so they have no effect on the digits.
    Without them it gives up after about so many `products`. The `measure` may put real parts in the
    place of moduli.
    """
    matrix = None if shifts is None else shifts.step.matrix
    solver = ShiftedSolver(matrix) if isinstance(matrix, SparseMatrix) else None
    guesser, wanted = Guesser(step.pull, step.push, step.size, solver), Interval(-1)
    may_weight = shifts is None and not isinstance(step, WeightedStep)
    guesses = _by_shifts(guesser, rank, shifts) if shifts else _by_powers(guesser, rank, products)
    for pairs, rest in (cut for guess in guesses for cut in _cuts(guess, rank)):
        demands = None
        for is_sharp in (False, True):
            if (residuals := _residuals(step, pairs, is_sharp, shifts)) is None:
                break
            moduli = _moduli(pairs.values, residuals.corrections, measure)
            trial = _around(sorted(x.low for x in moduli)[-rank], tolerance, wanted)
            if (margin := _margin(moduli, residuals, trial)) is not None:
                demands, wanted = (residuals.error, margin), trial
                # Powers of a matrix far from normal grow before they decay, and so does this error.
                if sum(demands) * step.size**0.5 < _FAINT_NOISE:
                    break
        if demands:
            radius, deflate = float(wanted.low) * (1 - 4 * UNIT_ROUNDOFF), _deflation(pairs)
            error, margin = demands
            test = partial(confirms_decay, step.pull, step.size, error, radius, margin, risk)
            if shifts is None or solver is None or not radius > 0:
                is_confirmed = test(min(1000 + _TEST_STEPS * guesser.products, products), deflate)
            else:
                depth = 1 - rest / radius
                scaled = partial(_scaled_product, step, deflate, radius)
                zeros = Zeros(scaled, depth, shifts.period, solver.clear())
                rounds = max(_MOST_ROUNDS, _ROUNDS_FOR_A_GUESS * len(pairs.values))
                is_confirmed = test(rounds * len(zeros.round), deflate, zeros, solver.solve)
            if is_confirmed:
                return wanted
        if may_weight:
            may_weight = False
            weighted = WeightedStep(step, np.abs(pairs.lefts).sum(axis=1) @ np.abs(pairs.rights))
            if weighted.spread > _ILL_CONDITIONED:
                found = leading_modulus(weighted, rank, tolerance, risk, products, None, measure)
                if found is not None:
                    return found
        if not demands and len(pairs.values) == len(guesser.rights):
            return None  # the eigenvalue is too ill-conditioned, or too close to 1
    return None


def _cuts(pairs: Eigenpairs, rank: int) -> Iterator[tuple[Eigenpairs, float]]:
    """Yield the pairs to deflate, and about the largest modulus that is then left.

    All of them leave the test least to do. But later ones may be far worse conditioned, as in a
    chain with drift and resets; then those that the answer needs are first tried alone.
    """
    moduli = np.abs(pairs.values)
    is_needed = moduli > np.sort(moduli)[-rank] - 10 * TIE
    conditions = np.abs(pairs.lefts).sum(axis=1) * np.abs(pairs.rights).max(axis=1)
    if conditions.max() > _FAR_WORSE * conditions[is_needed].max():
        yield Eigenpairs(*(part[is_needed] for part in pairs)), moduli[~is_needed].max()
    yield pairs, moduli.min()


def _scaled_product(step: FloatStep, deflate: Product, radius: float, vector: Array) -> Array:
    return deflate(step.pull(vector)) / radius


def _moduli(values: Array, corrections: Array, measure: Measure) -> list[Interval]:
    with working_precision(_BITS):
        sums = map(add, map(acb, values.tolist()), corrections.tolist())
        return [Interval.from_ball(measure(value)) for value in sums]


def _around(modulus: fmpq, tolerance: Callable[[fmpq], float], earlier: Interval) -> Interval:
    """Return the interval to confirm. It stays put while the modulus is near its middle."""
    if abs(2 * modulus - earlier.low - earlier.high) < (earlier.high - earlier.low) / 10:
        return earlier
    half = to_fmpq(tolerance(modulus)) / 2
    return Interval(modulus - half, modulus + half)


def _extends(guesser: Guesser, effort: Effort) -> bool:
    """Make an effort if there is room for it; return whether it found more."""
    number, size = guesser.rights.shape
    vectors = effort.basis + _VECTORS_FOR_A_GUESS * (number + effort.wanted)
    has_room = number < _MOST_GUESSES and 8 * size * vectors < memory_allowed()
    return has_room and guesser.extend(effort)


def _by_powers(guesser: Guesser, rank: int, most_products: int) -> Iterator[Eigenpairs]:
    """Yield ever more of the leading eigenpairs."""
    for effort in _EFFORTS:
        if _TEST_STEPS * guesser.products > most_products:
            return
        if effort.power * effort.basis * effort.restarts > most_products:
            continue
        if not _extends(guesser, effort) or len(guesser.rights) < rank:
            continue
        # A Krylov space holds few copies of one eigenvalue, so go on while more turn up.
        pairs, known = guesser.eigenpairs(), _FEW_TIES
        while _ties(pairs, rank) > known and _extends(guesser, _FOR_COPIES):
            known = _ties(guesser.eigenpairs(), rank)
            _extends(guesser, _EFFORTS[0])  # a cheap look for more
            pairs = guesser.eigenpairs()
        yield pairs


def _ties(pairs: Eigenpairs, rank: int) -> int:
    """Count the moduli that look equal to the one of this `rank`."""
    moduli = np.sort(np.abs(pairs.values))
    return int((np.abs(moduli - moduli[-rank]) < 10 * TIE).sum())


def _by_shifts(guesser: Guesser, rank: int, shifts: Undrifted) -> Iterator[Eigenpairs]:
    """Yield ever more of the eigenpairs near 1 and near the edge."""
    if rank > 1:
        _extends(guesser, Effort(wanted=1, power=1, basis=4, restarts=20, shift=ABOVE_ONE))
    for wanted in (3, 10):
        for turn in turns(shifts.period):
            effort = Effort(wanted, 1, 2 * wanted + 8, 20, turn * shifts.edge * ABOVE_ONE)
            if turn.imag >= 0:
                _extends(guesser, effort)
        if len(guesser.rights) >= rank:
            changes = None if shifts.rises is None else shifts.changes(guesser.rights.T)[0]
            yield guesser.eigenpairs(changes)


def _deflation(pairs: Eigenpairs) -> Product:
    """Return ``x - X Y x``, from the real and imaginary parts of X, which have the same span."""
    real, upper = pairs.values.imag == 0, pairs.values.imag > 0
    rights, lefts = pairs.rights, pairs.lefts
    rights = np.vstack([rights[real].real, rights[upper].real, rights[upper].imag])
    lefts = np.vstack([lefts[real].real, 2 * lefts[upper].real, -2 * lefts[upper].imag])
    return lambda vector: vector - rights.T @ (lefts @ vector)


def _residuals(
    step: FloatStep, pairs: Eigenpairs, is_sharp: bool, shifts: Undrifted | None
) -> _Residuals | None:
    values, rights, lefts = pairs
    number, underflow = len(values), step.underflow(step.size)
    norm = max(_SLACK * float(step.pull(np.ones(step.size)).max()), 1)  # the largest row sum
    overlap = np.abs(lefts @ rights.T - np.eye(number))
    overlap += 2 * gamma(step.size) * (np.abs(lefts) @ np.abs(rights).T)
    defect = _SLACK * float(overlap.sum(axis=1).max())  # of Y X from I
    if not defect < 1e-3:
        return None

    # R with a bound on its error, and a bound on each row of Y A - V Y. The parts of a complex
    # vector are multiplied one by one, and its product with a value takes under 4 roundings.
    parts = np.vstack([rights.real, rights.imag[values.imag != 0]]).T
    sizes = np.abs(rights.real) + np.abs(rights.imag)
    if is_sharp and shifts is not None and shifts.rises is not None:
        images, doubts = shifts.changes(parts)
        factors, doubts = values[:, None] - 1, np.abs(_complex(doubts.T, values))
    else:
        images, rounding = step.sharp_pull(parts) if is_sharp else (step.pull(parts), step.rounding)
        factors, doubts = values[:, None], rounding * step.pull(sizes.T).T
    residual = _complex(images.T, values) - factors * rights
    doubts += 5 * UNIT_ROUNDOFF * (np.abs(factors) * sizes + np.abs(residual)) + 4 * underflow
    if not np.isfinite(doubts).all():
        return None
    misses = np.abs(residual) + doubts
    images = step.push(np.vstack([lefts.real, lefts.imag[values.imag != 0]]).T)
    masses = (np.abs(lefts.real) + np.abs(lefts.imag)).sum(axis=1)
    left_misses = np.abs(_complex(images.T, values) - values[:, None] * lefts).sum(axis=1)
    left_misses += (
        step.mass_rounding * norm + 4 * UNIT_ROUNDOFF + 2 * step.size * underflow
    ) * masses

    def through_inverse(bounds: Array) -> Array:
        """Bound ``(Y X)^-1`` times something whose rows have these bounds."""
        return np.asarray(_SLACK * (bounds + 2 * defect * bounds.max(axis=0)))

    duals, right_misses = through_inverse(masses), _SLACK * misses.max(axis=1)
    projector = float((duals @ sizes).max())  # bounds X W, and the terms of a deflation
    error = step.rounding * norm + underflow + float(duals @ right_misses)
    error += 2 * gamma(number + 1) * (1 + projector) * norm
    products = lefts @ residual.T  # Y R, to within its `blur`
    blur = np.abs(lefts) @ (doubts + 2 * gamma(step.size + 2) * np.abs(residual)).T
    weighted, corrections = np.abs(products) + blur, products.diagonal()
    # (Y A - V Y) X = Y R + (Y X) V - V (Y X), which may be far below the product of the norms.
    across = weighted + overlap * np.abs(values[:, None] - values)
    left_misses += np.minimum(left_misses * projector, across @ duals)
    first_order = np.abs(products - np.diag(corrections)) + blur + 2 * defect * weighted.max(axis=0)
    right_misses += _SLACK * np.abs(corrections) * sizes.max(axis=1)
    return _Residuals(
        corrections,
        _SLACK * first_order,
        right_misses,
        through_inverse(left_misses),
        _SLACK * error,
    )


def _complex(parts: Array, values: Array) -> Array:
    """Join the real parts of all rows with the imaginary parts that follow them."""
    rows = parts[: len(values)].astype(complex)
    rows.imag[values.imag != 0] = parts[len(values) :]
    return rows


def _margin(moduli: list[Interval], residuals: _Residuals, wanted: Interval) -> float | None:
    """Return how well the resolvent must be bounded for no disc to meet either end of `wanted`."""
    ends = wanted.low, wanted.high
    rooms = np.array([float(min(abs(x - end).low for end in ends)) for x in moduli]) / _SLACK
    # A diagonal similarity moves the error to the discs that are far away.
    weights = np.fmax(np.sqrt(rooms.min() / rooms), _FAR_WEIGHT)
    rooms -= _SLACK * (residuals.first_order @ weights) / weights
    if not (rooms > 0).all():
        return None
    return _SLACK * float((residuals.lefts / weights / rooms).max() * (residuals.rights @ weights))
