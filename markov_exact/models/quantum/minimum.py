"""The least gap over a range of fields, found by branch and bound.

H is linear in the field, so h0 and h0 + h1 are concave in it (Ky Fan). Between two known fields
h0 + h1 lies above its chord, and h0 below the chord of either neighbouring stretch, extended. That
bounds the gap ``(h0 + h1) - 2 h0`` from below everywhere, so no dip is missed, however narrow.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from flint import fmpq

from markov_exact.arithmetic.answer_form import AnswerForm
from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import (
    PrecisionTooLow,
    read_digits,
    refine,
    working_precision,
)
from markov_exact.arithmetic.values import Number
from markov_exact.errors import UndecidedError
from markov_exact.limits import checkpoint
from markov_exact.linalg.eigen.risk import Risk
from markov_exact.models.quantum import spectrum
from markov_exact.models.quantum.extremes import Arc, arcs
from markov_exact.models.quantum.field import Field
from markov_exact.models.quantum.float_levels import FloatLevels
from markov_exact.models.quantum.hamiltonian import Hamiltonian, SpinProblem
from markov_exact.models.quantum.series import expand

_FIRST_STRETCHES, _MOST_FIELDS = 4, 3000
_FLOAT_DIGITS = 9
_FLOAT_WIDTH = fmpq(1, 10**_FLOAT_DIGITS)
_LEVEL_SHARE = 5e-11  # of the gap: the width of each level, which the search must stay above
_SPARE_DIGITS = 25
_PASSING_BITS = 1024
_WHAT = "The minimum gap"


class MinimumGap(NamedTuple):
    """The least `gap` over the fields that a schedule takes, which lie in `gamma_range`.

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


def _in_floats(risk: Risk, hamiltonian: Hamiltonian) -> tuple[Interval, Interval]:
    if hamiltonian.is_diagonal:
        with working_precision(128):
            return _enclosed(hamiltonian)
    return FloatLevels(hamiltonian, risk).levels(_LEVEL_SHARE)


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
        checkpoint()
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
    problem: SpinProblem, low: fmpq, high: fmpq, as_float: bool, digits: int, risk: Risk
) -> tuple[Interval, fmpq]:
    """Enclose the least gap between two fields, and return a field that attains it."""

    def search(levels: Levels) -> tuple[Interval, fmpq]:
        at = cache(lambda gamma: levels(Hamiltonian(problem, rational(gamma))))
        gap, place = _search(lambda x: at(low + (high - low) * x), width)
        return gap, low + (high - low) * place

    width = _FLOAT_WIDTH if as_float else fmpq(1, 2 * 10**digits)
    in_floats = partial(search, partial(_in_floats, risk))
    found = spectrum.tried_in_floats(problem, in_floats, _WHAT) if as_float else None
    return found or refine(lambda _: search(_enclosed), digits + 10, _WHAT)


def minimum_gap(
    problem: SpinProblem, field: Field, end: Expression, digits: int | None
) -> MinimumGap:
    """Return the least gap over the fields that the schedule takes from time 0 to `end`."""
    wanted, ends = read_digits(digits), [field.at(ZERO), field.at(end)]
    for value in ends:
        Hamiltonian(problem, value).require_numbers()
    path = list(arcs(field, end.exact(), wanted + _SPARE_DIGITS))
    spans = _merged(path)
    form = AnswerForm.of(Inputs.of(problem.landscape, *ends).kind, digits, _FLOAT_DIGITS)
    if any(arc.vanishes for arc in path) and problem.landscape.optima.size > 1:
        found, worst = Interval(0), fmpq(0)
    else:
        risk = Risk()
        each = [_least_gap(problem, *span, form.is_float, wanted, risk) for span in spans]
        best, worst = min(each, key=lambda result: result[0].high)
        found = Interval(min(gap.low for gap, _ in each), best.high)
        # Each level moves by at most L times a change of field (Weyl).
        slack = 2 * problem.L * max(arc.slack for arc in path)
        found = _widened(found, slack, form.digits)
    gap = form.publish(Interval(found.high) if form.is_float else found)
    gamma, least, greatest = LOOSE_FLOATS.array([worst, spans[0][0], spans[-1][1]]).tolist()
    arc = next(x for x in path if x.low <= worst <= x.high)
    return MinimumGap(gap, gamma, _first_passing(arc, worst), (least, greatest))


def _merged(path: list[Arc]) -> list[tuple[fmpq, fmpq]]:
    """Return the union of the arcs' spans, as rising spans that do not meet."""
    spans: list[tuple[fmpq, fmpq]] = []
    for arc in sorted(path, key=lambda arc: arc.low):
        if spans and arc.low <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(spans[-1][1], arc.high))
        else:
            spans.append((arc.low, arc.high))
    return spans


def _widened(gap: Interval, slack: fmpq, digits: int) -> Interval:
    """Return the enclosure with room for fields that lie just outside or inside those searched."""
    found = Interval(max(gap.low - slack, fmpq(0)), gap.high + slack)
    if 8 * 10**digits * slack > gap.low:
        raise UndecidedError(
            f"{_WHAT} is not settled to {digits} digits by what is known of gamma's range; ask "
            "for more digits, or call energy_gap where gamma turns. The error's `enclosure` is "
            "the best found.",
            found,
        )
    return found


def _first_passing(arc: Arc, gamma: fmpq) -> float:
    """Return when an arc first comes within its slack of a field that it spans."""
    near = 2 * arc.slack

    def side(share: fmpq) -> int:
        above = expand(arc.formula, start + length * share, 1)[0] - gamma
        return int(above > near) - int(above < -near)

    with working_precision(_PASSING_BITS):
        start, length = enclose(arc.start), enclose(arc.end - arc.start)
        before = after = fmpq(0)
        if way := side(before):
            passing = (pair for pair in pairwise(arc.knots) if side(pair[1]) != way)
            before, after = next(passing, (fmpq(1), fmpq(1)))
        while after - before > max(after / 2**56, fmpq(1, 2**_PASSING_BITS)):
            checkpoint()
            middle = (before + after) / 2
            before, after = (middle, after) if side(middle) == way else (before, middle)
        return float(start + length * after)
