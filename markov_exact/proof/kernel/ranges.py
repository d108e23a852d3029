"""The ranges of variables, and rigorous bounds on a formula over a box of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from flint import arb, fmpq

from markov_exact.arithmetic.balls import on_balls
from markov_exact.arithmetic.expression import Expression


class Range(NamedTuple):
    """A nonempty interval with rational ends. An end of None is infinite."""

    low: Any = None
    high: Any = None
    has_low: bool = False
    has_high: bool = False

    def __contains__(self, point: Any) -> bool:
        above = self.low is None or point > self.low or (self.has_low and point == self.low)
        below = self.high is None or point < self.high or (self.has_high and point == self.high)
        return bool(above and below)

    def __str__(self) -> str:
        low = "-inf" if self.low is None else self.low
        high = "inf" if self.high is None else self.high
        return f"{'(['[self.has_low]}{low}, {high}{')]'[self.has_high]}"

    @property
    def is_bounded(self) -> bool:
        return self.low is not None and self.high is not None

    @property
    def is_point(self) -> bool:
        return self.is_bounded and bool(self.low == self.high)

    @property
    def closed_ends(self) -> list[fmpq]:
        return [self.low] * self.has_low + [self.high] * self.has_high

    @property
    def interior(self) -> Range:
        return Range(self.low, self.high)

    def to_ball(self) -> arb:
        """Return a ball around a bounded range."""
        return arb(self.low).union(arb(self.high))


Box: TypeAlias = Mapping[str, Range]
# A lower and an upper bound, each a ball of radius zero or an infinity.
Bounds: TypeAlias = tuple[arb, arb]

_INFINITY, _ZERO = arb.pos_inf(), arb(0)
_ANYTHING = (arb.neg_inf(), _INFINITY)


def precision_for(box: Box) -> int:
    """Return enough bits to resolve differences of high order across `box`."""
    ends = (end for span in box.values() for end in span[:2] if end is not None)
    return 128 + 4 * max((int(end.height_bits()) for end in ends), default=0)


def bounds(formula: Expression, box: Box) -> Bounds:
    """Bound the values that `formula` takes where it is defined. Call in `working_precision`.

    Unlike a ball, a pair of ends keeps an exact zero at one end and may be infinite at the other.
    """

    def leaf(node: Expression) -> Bounds:
        if (value := node.value) is not None:  # a whole exponent must stay exact at any size
            return (arb(value.p),) * 2 if value.q == 1 else _hull([arb(value)])
        low, high = box[node.args[0]][:2]
        return _hull(
            [-_INFINITY if low is None else arb(low), _INFINITY if high is None else arb(high)]
        )

    def call(op: str, *args: Bounds) -> Bounds:
        return _OPERATIONS[op](*args) if op in _OPERATIONS else _through_balls(op, *args)

    return formula.fold(leaf, call)


def _hull(balls: Iterable[arb]) -> Bounds:
    """Round outward; a value that flint cannot give bounds nothing."""
    lows, highs = [], []
    for ball in balls:
        if ball.is_nan() or not ball.rad().is_finite():
            return _ANYTHING
        lows.append(ball.lower())
        highs.append(ball.upper())
    return min(lows), max(highs)


def _negative(x: Bounds) -> Bounds:
    return _hull([-x[1], -x[0]])


def _sum(x: Bounds, y: Bounds) -> Bounds:
    return _hull([x[0] + y[0], x[1] + y[1]])


def _product(x: Bounds, y: Bounds) -> Bounds:
    # An infinite end stands for finite values, so zero times it is zero.
    return _hull(_ZERO if a.is_zero() or b.is_zero() else a * b for a in x for b in y)


def _reciprocal(x: Bounds) -> Bounds:
    if x[0] < 0 < x[1] or x[0] == 0 == x[1]:
        return _ANYTHING
    at_zero = _INFINITY if x[1] > 0 else -_INFINITY
    return _hull(at_zero if end.is_zero() else 1 / end if end.is_finite() else _ZERO for end in x)


def _absolute(x: Bounds) -> Bounds:
    low, high = _negative(x)
    return max(x[0], low, _ZERO), max(x[1], high)


def _exp(x: Bounds) -> Bounds:
    low, high = (_hull([end.exp() if end.is_finite() else max(end, _ZERO)]) for end in x)
    return max(low[0], _ZERO), high[1]


def _log(x: Bounds) -> Bounds:
    return _hull(-_INFINITY if end <= 0 else end.log() if end.is_finite() else end for end in x)


def _power(base: Bounds, exponent: Bounds) -> Bounds:
    count = exponent[0].unique_fmpz() if exponent[0] == exponent[1] else None
    if count is None:  # the power is defined only for a base that is not negative
        return _exp(_product(exponent, _log(base)))
    if count == 0:
        return arb(1), arb(1)
    ends = base if count % 2 else _absolute(base)  # the power is monotone on either
    result = _hull(end ** abs(count) if end.is_finite() else end for end in ends)
    return result if count > 0 else _reciprocal(result)


def _through_balls(op: str, *args: Bounds) -> Bounds:
    low, high = _hull([on_balls(op, *(low.union(high) for low, high in args))])
    return (max(low, arb(-1)), min(high, arb(1))) if op in ("sin", "cos") else (low, high)


def _at_least(least: fmpq, x: Bounds) -> Bounds:
    return max(x[0], arb(least).lower()), x[1]


_OPERATIONS: dict[str, Callable[..., Bounds]] = {
    "add": _sum,
    "sub": lambda x, y: _sum(x, _negative(y)),
    "neg": _negative,
    "mul": _product,
    "div": lambda x, y: _product(x, _reciprocal(y)),
    "pow": _power,
    "abs": _absolute,
    "exp": _exp,
    "factorial": lambda x: _at_least(fmpq(7, 8), _through_balls("factorial", x)),  # past -1
    "floor": lambda x: _hull(end.floor() if end.is_finite() else end for end in x),
    "ceil": lambda x: _hull(end.ceil() if end.is_finite() else end for end in x),
    "log": _log,
    "max": lambda *args: reduce(lambda x, y: (max(x[0], y[0]), max(x[1], y[1])), args),
    "min": lambda *args: reduce(lambda x, y: (min(x[0], y[0]), min(x[1], y[1])), args),
}
