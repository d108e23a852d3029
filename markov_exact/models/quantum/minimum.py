"""The least gap over a range of fields, found by branch and bound.

H is linear in the field, so h0 and h0 + h1 are concave in it (Ky Fan). Between two known fields
h0 + h1 lies above its chord, and h0 below the chord of either neighbouring stretch, extended. That
bounds the gap ``(h0 + h1) - 2 h0`` from below everywhere, so no dip is missed, however narrow.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy.optimize import bisect

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array, FloatsExhausted
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import (
    PrecisionTooLow,
    read_digits,
    refine,
    working_precision,
)
from markov_exact.arithmetic.values import Number, publish
from markov_exact.errors import InputError, UndecidedError
from markov_exact.models.levels import by_value
from markov_exact.models.quantum import spectrum
from markov_exact.models.quantum.estimates import Estimates
from markov_exact.models.quantum.extremes import extremes, is_continuous
from markov_exact.models.quantum.field import Field
from markov_exact.models.quantum.hamiltonian import Hamiltonian, Problem

_FIRST_STRETCHES, _MOST_FIELDS = 4, 3000
_FLOAT_WIDTH = fmpq(1, 10**9)
_SPARE_DIGITS = 25
_JUMP = 1e-3  # of the largest field, within one rounding of time
_WHAT = "The minimum gap"


class MinimumGap(NamedTuple):
    """The least `gap` over all fields in `gamma_range`.

    `gamma` is a field whose gap agrees with it to the digits given, and `time` is when the
    schedule first passes that field. Where the minimum is smooth, these two have only about
    half as many digits as the gap.
    """

    gap: Number
    gamma: float
    time: float
    gamma_range: tuple[float, float]


class _Point(NamedTuple):
    """The levels at the field that lies the share `place` of the way through the range."""

    place: fmpq
    ground: Interval
    gap: Interval


Levels = Callable[[Hamiltonian], tuple[Interval, Interval]]


def _enclosed(hamiltonian: Hamiltonian) -> tuple[Interval, Interval]:
    ground, excited = spectrum.lowest_heights(hamiltonian, 2)
    if not (excited - ground).is_finite():
        raise PrecisionTooLow
    return Interval.from_ball(ground), Interval.from_ball(excited - ground)


def _estimated(hamiltonian: Hamiltonian) -> tuple[Interval, Interval]:
    if hamiltonian.is_diagonal:
        with working_precision(128):
            return _enclosed(hamiltonian)
    return Estimates(hamiltonian).levels()


def _bound_from(outer: _Point, near: _Point, far: _Point) -> fmpq:
    """Bound the gap between `near` and `far`, by the chord of h0 from `outer` to `near`."""
    stretch = (far.place - near.place) / (near.place - outer.place)
    ceiling = near.ground.high + stretch * (near.ground.high - outer.ground.low)
    # The bound is linear in the field, so it is least at one end.
    return min(near.gap.low, far.gap.low - 2 * (ceiling - far.ground.low))


def _search(at: Callable[[fmpq], tuple[Interval, Interval]], width: fmpq) -> tuple[Interval, fmpq]:
    """Enclose the least gap to a relative `width`, and return a place that attains it."""

    def floor(i: int) -> fmpq:
        sides = [points[i - 1 : i + 2]] if i else []
        sides += [points[i : i + 3][::-1]] if i + 2 < len(points) else []
        return max(fmpq(0), *(_bound_from(*side) for side in sides))

    places = (fmpq(i, _FIRST_STRETCHES) for i in range(_FIRST_STRETCHES + 1))
    points = [_Point(place, *at(place)) for place in places]
    floors = list(map(floor, range(_FIRST_STRETCHES)))
    while True:
        best = min(points, key=lambda point: point.gap.high)
        i = min(range(len(floors)), key=floors.__getitem__)
        found = Interval(floors[i], best.gap.high)
        if found.high - found.low <= width * found.low:
            return found, best.place
        ends = points[i : i + 2]
        noise = max(x.gap.high - x.gap.low + 4 * (x.ground.high - x.ground.low) for x in ends)
        if noise > width * max(x.gap.high for x in ends) * fmpq(3, 4):
            raise PrecisionTooLow(found)
        if len(points) >= _MOST_FIELDS:
            raise UndecidedError(
                f"{_WHAT} was not settled by {_MOST_FIELDS:,} fields; ask for fewer digits. "
                "The error's `enclosure` is the best found.",
                found,
            )
        middle = (ends[0].place + ends[1].place) / 2
        points.insert(i + 1, _Point(middle, *at(middle)))
        floors.insert(i, fmpq(0))
        for changed in range(max(i - 1, 0), min(i + 3, len(floors))):
            floors[changed] = floor(changed)


def _least_gap(
    problem: Problem, low: Expression, high: Expression, as_float: bool, digits: int
) -> tuple[Interval, fmpq]:
    def at(levels: Levels, place: fmpq) -> tuple[Interval, Interval]:
        return levels(Hamiltonian(problem, low + (high - low) * place if place else low))

    width = _FLOAT_WIDTH if as_float else fmpq(1, 2 * 10**digits)
    if as_float and problem.ranks_by_weight is None:
        try:
            return _search(partial(at, _estimated), width)
        except (PrecisionTooLow, FloatsExhausted) as shortfall:
            rough = getattr(shortfall, "enclosure", None)
        if problem.L > spectrum.MOST_CERTIFIED_SPINS:
            raise spectrum.too_small_for_floats(_WHAT, problem.L, rough)
    return refine(lambda _: _search(partial(at, _enclosed), width), digits + 10, _WHAT)


def minimum_gap(
    problem: Problem, field: Field, end: Expression, points: int, digits: int | None
) -> MinimumGap:
    """Return the least gap over the range that the field spans from time 0 to `end`."""
    shares, wanted = [fmpq(point, points) for point in range(points + 1)], read_digits(digits)
    known = {share: field.at(end * share) for share in shares}
    for value in known.values():
        Hamiltonian(problem, value).require_numbers()
    turns = None
    if field.formula is not None and field.varies and is_continuous(field.formula):
        turns = extremes(field.formula, end, wanted + _SPARE_DIGITS)
        known |= {share: field.at(end * share) for share in (turns.least, turns.greatest)}
    times, values = [end * x for x in sorted(known)], [known[x] for x in sorted(known)]
    kind = Inputs.of(problem.landscape, *values).kind
    exact = [value.exact() for value in values]
    if turns is None:
        low, high = min(exact, key=by_value), max(exact, key=by_value)
    else:
        low, high = known[turns.least].exact(), known[turns.greatest].exact()
    as_float = spectrum.wants_floats(kind, digits)
    if Hamiltonian(problem, low).is_diagonal and problem.landscape.optima.size > 1:
        found, place = Interval(0), fmpq(0)
    else:
        found, place = _least_gap(problem, low, high, as_float, wanted)
        if turns is not None:
            # Each level moves by at most L times a change of field (Weyl).
            found = _widened(found, 2 * problem.L * turns.slack, wanted)
    gap = (
        publish(float(Interval(found.high)))
        if as_float
        else Interval(found.low, found.high, wanted)
    )
    gamma, *ends = LOOSE_FLOATS.array([low + (high - low) * place, low, high]).tolist()
    time = _first_passing(field, LOOSE_FLOATS.array(times), LOOSE_FLOATS.array(exact), gamma)
    if turns is None and abs(field.floats([time])[0] - gamma) > _JUMP * ends[1]:
        raise InputError(
            f"At time {time:g} the schedule jumps over gamma = {gamma:g}, where the gap is least; "
            "call gaps with the fields that it takes."
        )
    return MinimumGap(gap, gamma, time, (ends[0], ends[1]))


def _widened(gap: Interval, slack: fmpq, digits: int) -> Interval:
    """Return the enclosure with room for fields that lie just outside those searched."""
    found = Interval(max(gap.low - slack, fmpq(0)), gap.high)
    if 4 * 10**digits * slack > gap.low:
        raise UndecidedError(
            f"{_WHAT} is too near 0 where gamma turns to be settled; ask for more digits, or "
            "call energy_gap at that time. The error's `enclosure` is the best found.",
            found,
        )
    return found


def _first_passing(field: Field, times: Array, values: Array, gamma: float) -> float:
    signs = np.sign(values - gamma)
    i = int(np.argmax((signs == 0) | (signs != signs[0])))
    if signs[i] == 0 or times[i] == times[i - 1]:
        return float(times[i])

    def excess(time: float) -> float:
        known = np.flatnonzero(times == time)  # rounding a time could change the sign at an end
        return float((values[known] if len(known) else field.floats([time]))[0] - gamma)

    return float(bisect(excess, times[i - 1], times[i], xtol=times[i] * 1e-15))
