"""The exponential of ``mean * (P - I)`` as a Poisson mixture of powers, which never subtracts.

`mean` is a positive constant: the expected number of steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import Array, Balls
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.precision import PrecisionTooLow, is_narrow, refine, working_precision
from markov_exact.limits import checkpoint
from markov_exact.linalg.powers.rounded_laws import (
    LIFT,
    NEGLIGIBLE,
    RoundedLaws,
    flushed_rows,
)
from markov_exact.linalg.powers.split_laws import SPLIT_BALLS, SplitLaws, SplitMatrix
from markov_exact.linalg.powers.squaring import times_powers
from markov_exact.linalg.powers.stepping import LiftedPush, filled
from markov_exact.linalg.rounding.float_step import compounded

_LOG_TAIL = 800  # exp(-800), lifted, is below NEGLIGIBLE / 4
_LAWS_AT_ONCE, _ENTRIES_AT_ONCE = 32, 2**18
_SLOTS = 16  # in a unit of the mean; more of them need fewer terms, and more squares
_TRUNCATION = 2.0**-44
_IS_ZERO = np.frompyfunc(arb.is_zero, 1, 1)


def halvings(mean: Expression) -> int:
    """Return how often `mean` must be halved to be at most 1."""

    def attempt(_bits: int) -> int:
        if not is_narrow(ball := enclose(mean), 30):
            raise PrecisionTooLow
        mantissa, exponent = ball.upper().man_exp()
        return max(0, int(mantissa.bit_length() + exponent))

    return refine(attempt, 30, "The time")


def is_long(mean: Expression) -> bool:
    """Return whether `mean` is over 1,000, where the chance of no step is negligible in floats."""
    return halvings(mean) > 10


def window(mean: float) -> range:
    """Return the numbers of steps outside which the chances sum to less than `NEGLIGIBLE`."""
    # Bernstein: a tail x past the mean is under exp(-x**2 / (2 mean + 2 x / 3)), and one before
    # it is under exp(-x**2 / (2 mean)).
    reach = math.sqrt(2 * _LOG_TAIL * mean)
    last = math.ceil(mean + reach + 2 * _LOG_TAIL / 3)
    return range(max(0, math.floor(mean - reach)), last + 1)


def _chances(mean: float) -> Array:
    """Return the lifted chances of the `window`, as far as they are not negligible.

    Each step from the mode adds four roundings, those of `mean` included.
    """
    counts, mode = window(mean), math.floor(mean)
    with working_precision(SPLIT_BALLS.bits):
        rate = arb(mean)
        peak = float((mode * rate.log() - rate - arb(mode + 1).lgamma()).exp() * LIFT)
    below = np.cumprod(np.append(peak, np.arange(mode, counts.start, -1) / mean))
    above = np.cumprod(np.append(peak, mean / np.arange(mode + 1, counts.stop)))
    return np.append(below[:0:-1], above[above > NEGLIGIBLE / 2**40])


def mixtures(
    step: LiftedPush, law: RoundedLaws, done: int, means: Sequence[float], values: Array | None
) -> RoundedLaws:
    """Return a row for each of the rising `means`, without the mass that takes no step.

    `law` is that after `done` steps, which is before every window. A row is a law or, given
    `values`, their mean under it.
    """
    starts, following = [window(mean).start for mean in means], step.following(law)
    totals = np.zeros((len(means), law.size if values is None else 1))
    at_once = max(2, min(_LAWS_AT_ONCE, len(means) * _ENTRIES_AT_ONCE // law.size))
    begun, first, laws = 0, done, np.zeros((at_once, law.size))
    pending: dict[int, Array] = {}  # the chances still to come, in the windows that have begun
    while pending or begun < len(means):
        while begun < len(means) and starts[begun] < first + at_once:
            pending[begun] = np.append(np.zeros(starts[begun] - first), _chances(means[begun]))
            begun += 1
        block = step.after(law, first + at_once - done, filled(laws, following)).means(values)
        if not first:
            block.rows[0] = 0
        now = np.zeros((len(pending), at_once))
        for row, (place, chances) in zip(now, list(pending.items()), strict=True):
            row[: len(chances)], pending[place] = chances[:at_once], chances[at_once:]
        first += at_once
        for place, chance, terms in zip(list(pending), now[:, -1], now @ block.rows, strict=True):
            total = totals[place, : block.size]
            total += terms / LIFT
            latest = block.rows[-1] if values is None else np.full(1, LIFT)
            is_falling = first > means[place]
            if is_falling and _is_spent(chance, latest, total, len(pending[place])):
                del pending[place]
    # For each step of its window a chance has four roundings, and the sum has one.
    n_terms = len(window(means[-1]))
    error = compounded(block.error, 2 * _TRUNCATION, roundings=5 * n_terms + at_once)
    return flushed_rows(totals, error, 2 * (block.lost + (1 + n_terms * law.size) * NEGLIGIBLE))


def _is_spent(chance: float, latest: Array, total: Array, n_left: int) -> bool:
    """Return whether each term still to come is at most a small share of every entry of the sum.

    The chances fall from the last `chance` on. For a mean, `latest` is 1, which bounds later ones.
    For a law it is that after k > 0 steps, and the last term is
    ``t[k] = Poisson(k) * law @ P**k``. Since ``t[j] @ P`` is ``t[j + 1]`` times
    ``(j + 1) / mean``, the bound ``t[k] <= share * sum(t[:k + 1]) + d`` passes on to k + 1, with
    ``d @ P`` times the ratio of the chances for d. What the law has lost is a part of d, and so is
    weighted by the later chances, as if their terms had been added.
    """
    if chance * n_left > _TRUNCATION * LIFT:  # it fails even for the sum of the entries
        return False
    return not n_left or bool(
        (latest * chance / LIFT <= _TRUNCATION / n_left * total + NEGLIGIBLE).all()
    )


def with_early_steps(late: RoundedLaws) -> RoundedLaws:
    """Return the whole mixture, given all but numbers of steps whose chance is negligible."""
    return RoundedLaws(late.values, late.error, late.lost + 2 * NEGLIGIBLE)


def split_mixtures(law: SplitLaws, matrix: SplitLaws, means: Sequence[Expression]) -> RoundedLaws:
    """Return a row for each of the rising `means`, of over 1,000, by squaring."""
    with working_precision(SPLIT_BALLS.bits + halvings(means[-1])):
        # Time is cut into whole slots, and a short one that takes up the rest.
        lengths = [enclose(mean) * _SLOTS for mean in means]
        if not all(length.rad() < 2.0**-100 for length in lengths):
            raise PrecisionTooLow
        slots = [int(length.lower().floor().unique_fmpz()) - 1 for length in lengths]
        rests = [(length - whole) / _SLOTS for length, whole in zip(lengths, slots, strict=True)]
        terms = series_terms(slots[-1])
        shares = _truncated_chances([arb(1) / _SLOTS, *rests], terms)
    power, laws = matrix.identity(), [law]
    slot = power.scaled(shares.values[0, 0])
    for k in range(1, terms):
        checkpoint()
        power = matrix.times(power) if k > 1 else matrix
        slot = slot.plus(power.scaled(shares.values[0, k]))
        laws.append(law.times(power))
    first = shares.take(np.arange(1, len(means) + 1)).times(SplitLaws.stacked(laws))
    found = times_powers(first, slot, slots).rounded()
    return RoundedLaws(found.values, compounded(found.error, _TRUNCATION), found.lost + NEGLIGIBLE)


def series_terms(slots: int) -> int:
    """Return a number of steps that no slot reaches, but for a share `_TRUNCATION` of any entry.

    Cutting each slot's series conditions the process on that. It has under 4 times its mean of
    steps, but for a chance of exp(-2 mean). Given N steps, each falls in a slot with chance under
    2 / slots, so some slot has k with chance under (slots + 1) (2 N / slots)**k / k!.
    """
    log_odds = math.log(slots + 1) + math.log(4 / _TRUNCATION)
    load = 9 / _SLOTS
    return next(k for k in count(1) if math.lgamma(k + 1) - k * math.log(load) > log_odds)


def _truncated_chances(means: list[arb], terms: int) -> SplitLaws:
    """Return, for each mean, the Poisson law given that it is below `terms`."""
    odds = np.array([[mean**k / math.factorial(k) for k in range(terms)] for mean in means])
    return SplitMatrix.of_balls(odds / odds.sum(axis=1, keepdims=True)).full()


def ball_series(
    laws: Array, advance: Callable[[Array], Array], mean: Expression, balls: Balls, first: int
) -> Array:
    """Enclose the sum over k >= `first` of ``Poisson(k) * laws @ P**k``; `advance` applies P.

    It goes on until no new entry can turn positive, and the Poisson tail is negligible beside
    the smallest positive one. That tail is added to the enclosures.
    """
    if not (rate := enclose(mean)) > 0:
        raise PrecisionTooLow
    total, reached = balls.zeros(laws.shape), np.zeros(laws.shape, dtype=bool)
    laws = advance(laws) if first else laws
    chance, is_complete = (-rate).exp() * rate**first, False
    for k in count(first + 1):
        checkpoint()
        total = total + laws * chance
        if not is_complete:
            # Once a step reaches nothing new, no later one does.
            held = ~_IS_ZERO(laws).astype(bool)
            is_complete, reached = not (held & ~reached).any(), reached | held
        chance *= rate / k
        if is_complete and rate < k:
            tail = chance / (1 - rate / (k + 1))  # later terms fall at least geometrically
            allowed = tail * arb(2) ** balls.bits
            if allowed < 1 and all(allowed < entry.abs_upper() for entry in total[reached]):
                break
        laws = advance(laws)
    total[reached] += tail.union(arb(0))
    return total
