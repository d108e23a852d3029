"""Points of a sequent: integers where it asks for them, at which its hypotheses hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

from flint import arb, fmpq

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.arithmetic.interval import dyadic_value
from markov_exact.arithmetic.precision import working_precision
from markov_exact.errors import ExpressionError, MarkovError
from markov_exact.limits import checkpoint
from markov_exact.proof.kernel.goals import SIGNS_ALLOWED, Fact
from markov_exact.proof.kernel.ranges import Range, precision_for
from markov_exact.proof.kernel.sequents import Sequent
from markov_exact.proof.search.points import (
    Point,
    as_box,
    combinations,
    fails_at,
    is_plainly_defined,
    landmarks,
    rough_sign,
    signs_at,
    simplest_between,
)
from markov_exact.proof.search.touching import roots_in

_Round: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], int]

# How far integers lie from an end, how near reals come to one, and the most points, for a quick
# look and for each round of a thorough one. Odd and even numbers take turns.
_QUICK = ((0, 1, 2, 7, 60, 10**4 + 1), (1, 5), 80)
_THOROUGH = (
    (tuple(range(5)), (), 300),
    (tuple(range(40)), (1, 2), 500),
    ((0, 1, 3, 10, 51, 200, 1001, 10**4, 10**6 + 1, 10**12), (1, 3, 12), 600),
    ((0, 2, 10**9 + 1, 10**40, 10**450 + 1), (3, 40, 450), 60),
)
_COUNTED, _FEW_BITS = 2000, 100
_SHORT_BITS = 12
_HUGE = fmpq(10) ** 1000
_NEAR = fmpq(1, 2**20)


def admissible_points(goal: Sequent, is_thorough: bool = False) -> Iterator[Point]:
    """Yield some points that the sequent covers, simple ones first."""
    if is_thorough:
        return _points(goal, _THOROUGH)
    points = _quick_points(tuple(goal.box.items()), goal.integers, goal.given)
    if any(node.op == "overlap" for node in goal.formula.walk()):  # it is slow on many bits
        few = [x for x in points if all(abs(x[name]) <= _FEW_BITS for name in goal.integers)]
        points = few or points[:3]
    return iter(points)


@lru_cache(maxsize=256)
def _quick_points(
    box: tuple[tuple[str, Range], ...], integers: frozenset[str], given: tuple[Fact, ...]
) -> list[Point]:
    points = _points(Sequent(ZERO, "==", dict(box), integers, given), [_QUICK])
    return list(islice(points, _QUICK[-1]))


def _points(goal: Sequent, rounds: Sequence[_Round]) -> Iterator[Point]:
    seen = set()
    for offsets, zooms, most in rounds:
        axes = [
            _values(span, name in goal.integers, offsets, zooms) for name, span in goal.box.items()
        ]
        for values in combinations(axes, most // (1 + len(goal.given))):
            checkpoint()
            start = dict(zip(goal.box, values, strict=True))
            for point in (start, *_at_boundaries(goal, start)):
                if (key := tuple(point.values())) not in seen and covers(goal, point):
                    yield point
                seen.add(key)


def covers(goal: Sequent, point: Point) -> bool:
    """Return whether a sequent certainly speaks of a rational point."""
    return (
        all(point[name] in span for name, span in goal.box.items())
        and all(point[name].q == 1 for name in goal.integers)
        and all(fails_at(fact.opposite(), point) for fact in goal.given)
    )


def undefined_at(goal: Sequent) -> Point | None:
    """Look among a few simple points for one at which the formula has no value."""
    for point in admissible_points(goal):
        is_short = all(value.height_bits() <= _SHORT_BITS // 4 for value in point.values())
        if is_short and not is_plainly_defined(goal.formula, point):
            try:
                goal.formula.substitute({name: rational(x) for name, x in point.items()})
            except ExpressionError:
                return point
    return None


def counterexample(goal: Sequent, is_thorough: bool = False) -> Point | None:
    """Look for a point that the sequent covers, where its formula is defined and false."""
    return _first_failure(goal, admissible_points(goal, is_thorough))


def counterexample_by_counting(goal: Sequent) -> Point | None:
    """Look at many small integers, between which a formula may be too wild to subdivide."""
    if not goal.integers:
        return None
    count = round(_COUNTED ** (1 / len(goal.box)))
    return _first_failure(goal, _points(goal, [(tuple(range(count)), (1,), 2 * _COUNTED)]))


def _first_failure(goal: Sequent, points: Iterator[Point]) -> Point | None:
    may_vanish = 0 in SIGNS_ALLOWED[goal.relation]
    is_one_point = not goal.box
    for point in points:
        # An exact test is slow, and unless zero fails it rarely finds what a ball does not.
        is_short = all(value.height_bits() <= _SHORT_BITS for value in point.values())
        is_worth_it = is_one_point or (is_short and not may_vanish)
        if (is_worth_it or rough_sign(goal.formula, point) is not None) and fails_at(goal, point):
            return point
    return None


def seen_signs(goal: Sequent) -> set[int]:
    """Return the signs that enclosures show at a few points. It is empty for most identities."""
    return signs_at(goal.formula, admissible_points(goal))


def _values(
    span: Range, is_integer: bool, offsets: tuple[int, ...], zooms: tuple[int, ...]
) -> list[fmpq]:
    if span.is_point:
        return [span.low]
    if not is_integer:
        return landmarks(span, zooms)
    starts = [fmpq(0)] * (fmpq(0) in span.interior) + span.closed_ends
    values = (start + way * step for step in offsets for start in starts for way in (1, -1))
    return [value for value in dict.fromkeys(values) if value in span]


def _at_boundaries(goal: Sequent, start: Point) -> Iterator[Point]:
    """Move one variable to where a hypothesis is tight, to either side of that, and half way."""
    for fact in goal.given:
        for name in sorted(fact.formula.symbols):
            for root in roots_in(fact.formula, name):
                with suppress(MarkovError):
                    for value in _around(root, start, name in goal.integers):
                        if value in goal.box[name]:
                            yield {**start, name: value}


def _around(root: Expression, point: Point, is_integer: bool) -> list[fmpq]:
    with working_precision(precision_for(as_box(point))):
        ball = enclose(root, {name: arb(value) for name, value in point.items()})
        size = abs(ball.mid())
        if not ball.is_finite() or not (size.is_zero() or 1 / _HUGE < size < _HUGE):
            return []
        value = dyadic_value(ball.mid())
    with suppress(MarkovError):
        exact = root.substitute({name: rational(x) for name, x in point.items()}).value
        value = value if exact is None else exact
    if is_integer:
        return [fmpq(value.floor() + step) for step in (0, 1, -1)] + [fmpq((value / 2).floor())]
    gap = (abs(value) or 1) * _NEAR
    beside = (simplest_between(low, low + gap) for low in (value - 2 * gap, value + gap))
    return [value, value / 2, *beside]
