"""Follow a function of time through its branches, from one switch to the next."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from flint import arb, fmpq

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.interval import Interval, dyadic_value
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import ExpressionError
from markov_exact.models.quantum.agreement import agrees
from markov_exact.models.quantum.jumps import Segment, as_line, require_affordable_jumps
from markov_exact.models.quantum.samples import sampled
from markov_exact.models.quantum.series import TIME, expand, unbounded
from markov_exact.models.quantum.tracing import trace, traceable

_BITS = 400
# As shares of the whole time: how closely a switch is located, and the most that may be left open.
_TICK, _WIDEST_DOUBT = fmpq(1, 2**110), fmpq(1, 2**90)
# A walk that has enclosed so many nodes must have come so many ticks.
_MOST_NODES, _LEAST_PROGRESS = 40_000, 2**105
_SWITCHES_PER_FORECAST = 1024


class _Stretch:
    """A judge whose answers hold strictly between `start` and `end`, or at that one moment.

    It brings `end` forward until they do.
    """

    def __init__(self, start: fmpq, end: fmpq, tick: fmpq) -> None:
        self.start, self.end, self._tick = start, end, tick
        self.starts_in_doubt = False

    def sign(self, formula: Expression) -> int:
        if self.start == self.end:
            return sign(formula.substitute({TIME: rational(self.start)}))
        if (line := as_line(formula)) is None:
            return self._curved_sign(formula) if formula.symbols else sign(formula)
        offset, slope = line
        if slope != 0 and self.start < -offset / slope < self.end:
            self.end = -offset / slope
        return sign(offset + slope * (self.start + self.end) / 2)

    def _curved_sign(self, formula: Expression) -> int:
        """Walk on for as long as balls prove the sign, in steps that double and halve."""
        reached, way = self.start, 0
        step = self._tick * 2 ** int(((self.end - reached) / self._tick).ceil()).bit_length()
        for _ in range(_MOST_NODES // sum(1 for _ in formula.walk())):
            if reached == self.end or step < self._tick:
                break
            ahead = min(reached + step, self.end)
            ball = expand(formula, arb(reached).union(arb(ahead)), 1)[0]
            if ball > 0 or ball < 0:  # steps share their ends, so the sign cannot change
                reached, way, step = ahead, 1 if ball > 0 else -1, 2 * step
            else:
                step /= 2
        else:
            if reached - self.start < _LEAST_PROGRESS * self._tick:
                raise ArithmeticError("the two sides stay too close together")
        if not way:
            self.starts_in_doubt = True
            raise ArithmeticError("the two sides meet here")
        self.end = reached
        return way

    def floor(self, formula: Expression) -> int:
        whole = int(dyadic_value(enclose(formula, {TIME: arb(self.start)}).mid()).floor())
        while self.sign(formula - whole) < 0:
            whole -= 1
        while self.sign(formula - (whole + 1)) >= 0:
            whole += 1
        return whole


class Branches:
    """The segments of a `function` up to the time `end`. `value` calls it on a float."""

    def __init__(self, function: Any, value: Callable[[float], float], end: Expression) -> None:
        self._function, self._value = traceable(function), value
        self._ends_on_time = end.value is not None
        with working_precision(_BITS):
            self._end = Interval.from_ball(enclose(end)).low if end.value is None else end.value
        self._tick = _TICK * fmpq(2) ** math.frexp(float(self._end))[1]

    def segments(self) -> list[Segment]:
        """Return them in order. The moment of a switch is one, as its value may be its own."""
        with working_precision(_BITS):
            return list(self._walk())

    def _walk(self) -> Iterator[Segment]:
        start, switches = fmpq(0), 0
        yield (last := self._moment(start))
        while start < self._end:
            stretch, formula = self._next_branch(start)
            if formula is not None and self._is_usable(formula, stretch):
                found = [Segment(stretch.start, formula, _variation(formula, start, stretch.start))]
            else:
                found = sampled(self._value, stretch.start, stretch.end, float(self._end))
            if stretch.start > start:
                # A float within the doubt may have a value of its own, as if t * t == 0.25.
                if start <= (near := to_fmpq(float(start))) <= stretch.start:
                    yield self._moment(near)._replace(start=start)
                yield _held(last, start, found[0])
            elif start > 0:
                yield self._moment(start)
            yield from found
            last, start, switches = found[-1], stretch.end, switches + 1
            if switches % _SWITCHES_PER_FORECAST == 0:
                require_affordable_jumps(int((switches * self._end / start).floor()))
        if self._ends_on_time and self._end > 0:
            yield self._moment(self._end)

    def _next_branch(self, start: fmpq) -> tuple[_Stretch, Expression | None]:
        """Return the branch from `start`, or from just after a switch that balls cannot place."""
        skipped = fmpq(0)
        while skipped <= _WIDEST_DOUBT * self._end:
            stretch = _Stretch(min(start + skipped, self._end), self._end, self._tick)
            formula = trace(self._function, stretch)
            if not stretch.starts_in_doubt:
                return stretch, formula
            skipped = 4 * max(skipped, self._tick)
        stretch.start = start
        return stretch, None

    def _moment(self, time: fmpq) -> Segment:
        moment = _Stretch(time, time, self._tick)
        formula = trace(self._function, moment)
        if formula is not None and self._is_usable(formula, moment):
            return Segment(time, formula.substitute({TIME: rational(time)}))
        return Segment(time, rational(self._value(float(time))))

    def _is_usable(self, formula: Expression, stretch: _Stretch) -> bool:
        """Return whether a formula has values at both ends, and those of the function between."""
        for time in {stretch.start, stretch.end}:
            try:
                formula.substitute({TIME: rational(time)})
            except ExpressionError:  # as sin(t)/t at 0
                return False
        return agrees(formula, self._value, stretch.start, stretch.end, self._end)


def _held(before: Segment, start: fmpq, after: Segment) -> Segment:
    """Return the instant from `start` within which a switch lies. The field keeps its value."""
    value = before.formula.substitute({TIME: rational(start)})
    leap = enclose(after.formula, {TIME: arb(after.start)}) - enclose(value)
    error = before.error + _variation(before.formula, start, after.start)
    return Segment(start, value, error, 2 * float(leap.abs_upper()))


def _variation(formula: Expression, start: fmpq, end: fmpq) -> float:
    """Bound how much a branch changes across the doubtful stretch beside it."""
    if start == end or not formula.symbols:
        return 0
    ball = expand(formula, arb(start).union(arb(end)), 1)[0]
    if not ball.is_finite():
        raise unbounded(float(start))
    return 4 * float(ball.rad())
