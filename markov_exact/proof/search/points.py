"""Choose simple rational points, and test goals at them rigorously."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

from flint import arb, fmpq

from markov_exact.arithmetic.balls import enclose, shown_sign
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.precision import working_precision
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel.goals import SIGNS_ALLOWED, Fact, Goal, claim, holds_for_constant
from markov_exact.proof.kernel.ranges import Box, Range, precision_for
from markov_exact.proof.kernel.sequents import Sequent

Point: TypeAlias = Mapping[str, Any]

_WIDE_RATIO_BITS = 6
_GRID_COORDINATES = 1200  # in all the points of one grid


def simplest_between(low: fmpq, high: fmpq) -> fmpq:
    """Return the fraction of least denominator strictly between two others.

    >>> simplest_between(fmpq(3, 10), fmpq(2, 5))
    1/3
    """
    if high <= 0:
        return -simplest_between(-high, -low)
    if low < 0:
        return fmpq(0)
    # Follow the continued fractions of the ends for as long as they agree.
    (a, b), (c, d) = (low.p, low.q), (high.p, high.q)
    top, bottom, last_top, last_bottom = 1, 0, 0, 1
    while ((whole := a // b) + 1) * d >= c:
        a, b, c, d = d, c - whole * d, b, a - whole * b
        top, last_top = whole * top + last_top, top
        bottom, last_bottom = whole * bottom + last_bottom, bottom
    return fmpq((whole + 1) * top + last_top, (whole + 1) * bottom + last_bottom)


def middle(span: Range) -> fmpq:
    """Return a simple point well inside a range; the middle of a wide one is in its exponent."""
    low, high = span.low, span.high
    if fmpq(0) in span.interior:
        return fmpq(0)
    if high is not None and high <= 0:
        return -middle(Range(-high, None if low is None else -low))
    if high is None:
        return fmpq(low.floor() ** 2 + 1)
    least, most = (int(x.p.bit_length() - x.q.bit_length()) for x in (low or fmpq(1), high))
    if most - least > _WIDE_RATIO_BITS:
        return fmpq(2) ** ((least + most) // 2)
    return simplest_between((3 * low + high) / 4, (low + 3 * high) / 4)


def landmarks(span: Range, zooms: tuple[int, ...] = ()) -> list[fmpq]:
    """Return the middle and the closed ends, and points ``10**zoom`` times nearer to each end."""
    centre = middle(span)
    points = [centre, *span.closed_ends]
    for zoom, (end, direction) in product(zooms, ((span.low, -1), (span.high, 1))):
        scale = fmpq(10) ** zoom
        points.append(centre + direction * scale if end is None else end + (centre - end) / scale)
    return points


def grid(box: Box, zooms: tuple[int, ...] = ()) -> Iterator[Point]:
    """Yield a limited number of points whose coordinates are `landmarks`."""
    most = _GRID_COORDINATES // max(len(box), 2)
    points = combinations([landmarks(span, zooms) for span in box.values()], max(most, 1))
    return (dict(zip(box, point, strict=True)) for point in points)


def combinations(axes: Sequence[Sequence[fmpq]], most: int) -> Iterator[tuple[fmpq, ...]]:
    """Yield each choice of one value from every axis, or a seeded sample of `most` choices."""
    if math.prod(map(len, axes)) <= most:
        yield from product(*axes)
        return
    yield tuple(axis[0] for axis in axes)
    draw = random.Random(0).random  # the one method that is the same in every version of Python
    for _ in range(most - 1):
        yield tuple(axis[int(draw() * len(axis))] for axis in axes)


def as_box(point: Point) -> Box:
    """Return the box that holds one rational point."""
    return {name: Range(value, value, True, True) for name, value in point.items()}


def _ball_at(formula: Expression, point: Point) -> arb:
    with working_precision(precision_for(as_box(point))):
        return enclose(formula, {name: arb(value) for name, value in point.items()})


def rough_sign(formula: Expression, point: Point) -> int | None:
    """Return the sign of a formula at a point, if one enclosure shows it."""
    return shown_sign(_ball_at(formula, point))


def signs_at(formula: Expression, points: Iterable[Point]) -> set[int]:
    """Return the signs that enclosures show at some points."""
    return {sign for point in points if (sign := rough_sign(formula, point)) is not None}


def is_plainly_defined(formula: Expression, point: Point) -> bool:
    """Return whether enclosures show that every part of a formula has a value at a point."""
    # Balls follow the gamma function past its poles, where statements do not.
    counts = (x.args[0] for x in formula.walk() if x.op in ("factorial", "binomial"))
    return _ball_at(formula, point).is_finite() and all(_ball_at(x, point) > -1 for x in counts)


def fails_at(goal: Fact | Goal | Sequent, point: Point) -> bool:
    """Return whether the goal's formula is certainly defined at `point`, and the goal false."""
    rough = rough_sign(goal.formula, point)
    if rough is not None:
        return rough not in SIGNS_ALLOWED[goal.relation] and is_plainly_defined(goal.formula, point)
    try:
        parts = claim(goal.formula, goal.relation, as_box(point))
        *defined, holds = (holds_for_constant(part.formula, part.relation) for part in parts)
        return all(defined) and not holds
    except MarkovError:
        return False
