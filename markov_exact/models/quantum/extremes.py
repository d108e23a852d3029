"""Where a formula in time is least and greatest, with proof that no turn was missed.

Time is halved until, on each piece, the slope keeps its sign or the values barely differ.
"""

from __future__ import annotations

from typing import NamedTuple

from flint import arb, fmpq

from markov_exact.arithmetic.balls import enclose, power
from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import working_precision
from markov_exact.errors import UndecidedError
from markov_exact.models.quantum.field import TIME

_JUMPING = frozenset({"floor", "ceil", "factorial", "binomial"})
_MOST_PIECES = 30_000
_BITS_PER_DIGIT = 30  # enough to close in on an eighth root where it vanishes


class Extremes(NamedTuple):
    """No value lies more than `slack` outside those at these two shares of the time."""

    least: fmpq
    greatest: fmpq
    slack: fmpq


def is_continuous(formula: Expression) -> bool:
    """Return whether the formula is continuous in time wherever it has a value."""
    return not any(node.op in _JUMPING and node.symbols for node in formula.walk())


def _slope(op: str, value: arb, values: list[arb], slopes: list[arb]) -> arb:
    """Enclose the slopes of ``op(*values)``, on both sides of any corner."""
    if all(slope.is_zero() for slope in slopes):
        return arb(0)
    x, dx, y, dy = values[0], slopes[0], values[-1], slopes[-1]
    match op:
        case "min" | "max":
            way = 1 if op == "min" else -1
            active = [d for v, d in zip(values, slopes, strict=True) if not way * (v - value) > 0]
            found = active[0]
            for other in active[1:]:
                found = found.union(other)
            return found
        case "pow":
            return y * power(x, y - 1) * dx if dy.is_zero() else value * (dy * x.log() + y * dx / x)
        case "add" | "sub":
            return dx + dy if op == "add" else dx - dy
        case "mul":
            return dx * y + x * dy
        case "div":
            return (dx - value * dy) / y
    factors = {"neg": arb(-1), "abs": x.sgn(), "exp": value, "log": 1 / x}
    return dx * (factors[op] if op in factors else x.cos() if op == "sin" else -x.sin())


def _with_slope(formula: Expression, times: arb) -> tuple[arb, arb]:
    """Enclose the values and the slopes at those of the `times` where the formula is real."""

    def leaf(node: Expression) -> tuple[arb, arb]:
        return enclose(node, {TIME: times}), arb(int(node.op == "symbol"))

    def call(op: str, *parts: tuple[arb, arb]) -> tuple[arb, arb]:
        values, slopes = [part[0] for part in parts], [part[1] for part in parts]
        if op == "pow" and not values[1].contains_integer() and values[0].contains(0):
            values[0] = values[0].nonnegative_part()
        named = {str(place): value for place, value in enumerate(values)}
        value = enclose(Expression(op, tuple(map(symbol, named))), named)
        return value, _slope(op, value, values, slopes) if value.is_finite() else arb.nan()

    found: tuple[arb, arb] = formula.fold(leaf, call)
    return found


def extremes(formula: Expression, end: Expression, digits: int) -> Extremes:
    """Find the extremes of a continuous formula from time 0 to `end`, to about `digits`."""
    deepest = _BITS_PER_DIGIT * digits
    with working_precision(deepest + 64):
        length, half = enclose(end), fmpq(1, 2)

        def value(share: fmpq) -> arb:
            return _with_slope(formula, length * share)[0]

        known = {share: value(share) for share in (fmpq(0), fmpq(1))}
        size = max(x.abs_upper() for x in (*known.values(), value(fmpq(3, 7))))
        allowed, slack = (size if size > 0 else arb(1)) / 10**digits, arb(0)
        pieces = [(fmpq(0), fmpq(1))]
        while pieces:
            first, last = pieces.pop()
            times = (length * first).union(length * last)
            values, slopes = _with_slope(formula, times)
            if slopes.is_finite() and (slopes >= 0 or slopes <= 0):
                continue
            # Both bound how far a value in the piece is from that at either end.
            reach = (2 * values.rad(), slopes.abs_upper() * 2 * times.rad())
            if values.is_finite() and (small := [x for x in reach if x <= allowed]):
                slack = slack.max(small[0])
                continue
            if len(known) > _MOST_PIECES or (last - first).height_bits() > deepest:
                raise UndecidedError(
                    f"The range of gamma was not settled near time {float(times):g}, where it "
                    "may have a pole or turn too often; take a shorter time, or call gaps."
                )
            middle = (first + last) * half
            known[middle] = value(middle)
            pieces += [(first, middle), (middle, last)]
        least, greatest = (best(known, key=lambda x: known[x].mid()) for best in (min, max))
        # Choosing by midpoints can miss the best of the known values by their widths.
        misses = [known[least] - ball for share, ball in known.items() if share != least]
        misses += [ball - known[greatest] for share, ball in known.items() if share != greatest]
        slack += max(arb(0), *(miss.upper() for miss in misses))
        return Extremes(least, greatest, Interval.from_ball(slack).high)
