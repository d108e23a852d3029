"""The gap on a cell: levels on either side of it are guessed in floats, and then verified."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.rounding.taylor_arrays import Graded, TooWide
from markov_exact.parametric.chain import ParametricChain
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.graded import GradedChain
from markov_exact.parametric.reach import NotEnclosed, OutOfReach
from markov_exact.parametric.request import DecidingLevel, Request
from markov_exact.parametric.stein import NODES, ScaledGenerator, interpolated
from markov_exact.parametric.steps import doeblin, overlap

_SECONDS_PER_CUBE = 2e-7
# How far from a goal toward the gap its level is put.
_HEADROOM = 1 / 8
# Without a goal, the relative margin is so many times the errors, within these limits.
_MARGIN_OVER_ERROR, _LEAST_MARGIN, _MOST_MARGIN = 30, 1e-10, 1 / 2
# A ball's radius has 30 bits, so its far end must not dwarf the end that matters.
_MOST_RATIO = 1e4
# A level far above the gap is no polynomial in its unit, and meets modes that floats do not show.
_LOOSE_CEILING = 8
_NEARLY_ONE = 0.99


def enclose_gap(request: Request) -> Enclosure:
    """Enclose the gap of a chain in discrete time, on a cell of one variable."""
    subject, cell, goal = request.subject, request.cell, request.goal
    if subject.is_continuous:
        raise OutOfReach("the gap in continuous time has no enclosure on a range")
    small = reduced(subject.chain.operator, Preserves.ENTRIES).small
    if small.size == 1:
        return Enclosure.constant(cell, 1, request.order)
    if goal is not None and goal.side < 0 and goal.level.bounds()[0] >= 1:
        ParametricChain.of(small).posynomials(cell)  # raises unless it is a chain there
        return Enclosure.between(cell, 0, 1, order=request.order)
    require_affordable(
        f"Enclosing the gap of {magnitude(small.size)} states on a range",
        seconds=_SECONDS_PER_CUBE * small.size**3,
    )
    found: list[Enclosure] = []
    with np.errstate(all="ignore"), suppress(TooWide, np.linalg.LinAlgError):
        chain = GradedChain(ParametricChain.of(small), cell)
        # Floats cannot part eigenvalues that all crowd at 0. There the gap is between the overlap
        # and 1, by Dobrushin's inequality. Doeblin's coefficient is the cheap way to see that case.
        if chain.enclosure(doeblin(chain.chances)).bounds()[0] > _NEARLY_ONE:
            floor = chain.enclosure(overlap(chain.chances))
            found.append(floor + arb(0).union(1 - floor.bounds()[0]))
        found.append(_Levels(chain).enclosure(goal))
    if not found:
        raise NotEnclosed("the gap was not parted from the other eigenvalues")
    return found[0] if len(found) == 1 else min(found, key=lambda x: x.plain().error)


class _Levels:
    """Levels around a gap. Each is a polynomial, times the power of x in the slowest scale.

    Guesses are the values of such polynomials at the `NODES`.
    """

    def __init__(self, chain: GradedChain) -> None:
        self._chain, self._generator = chain, ScaledGenerator(chain.chances)
        self._exponent = int(self._generator.scales.exponents[-1])
        self._units = np.array([chain.powers.base.at(t) ** self._exponent for t in NODES])
        found = [self._generator.guess_gaps(t) for t in NODES]
        # A row for each mode, the slowest first. What floats did not resolve is far away.
        self._gaps = np.full((max(map(len, found)) + 1, len(NODES)), np.inf)
        for column, gaps, unit in zip(self._gaps.T, found, self._units, strict=True):
            column[: len(gaps)] = gaps / unit

    def enclosure(self, goal: DecidingLevel | None) -> Enclosure:
        """Return an enclosure that meets the goal if the guesses do, and else a narrow one."""
        gap = self._gaps[0]
        if goal is not None and (goal.side * (gap - (level := self._guess(goal))) > 0).all():
            level += _HEADROOM * (gap - level)
            if goal.side > 0:
                return self._between(level, gap * _LOOSE_CEILING, gap * _MOST_RATIO)
            high = self._above(np.minimum(level, _LOOSE_CEILING * gap))
            return self._chain.enclosure(high, -high.factors.magnitude[0])
        margin = self._margin()
        while margin < _MOST_MARGIN:
            with suppress(TooWide):
                return self._between(gap * (1 - margin), *[gap * (1 + 2 * margin)] * 2)
            margin *= _MARGIN_OVER_ERROR
        raise TooWide

    def _between(self, floor: Array, ceiling: Array, tolerated: Array) -> Enclosure:
        """Enclose the gap from about `floor` to `ceiling`, or to 1 if that is `tolerated`."""
        low, high = self._below(floor), None
        if (tolerated * self._units).max() >= 1:
            with suppress(TooWide):  # at an open end, 1 may be no multiple of the unit
                high = Graded(low.exponents, low.powers(-low.exponents), low.powers)
        high = self._above(ceiling) if high is None else high
        found = self._chain.enclosure(low, (high + -low).factors.magnitude[0])
        # A product of wide balls may reach below 0. With a hull, products keep their signs.
        return replace(found, hull=found.bounds())

    def _guess(self, goal: DecidingLevel) -> Array:
        level, (side,) = goal.level, self._chain.cell.sides.values()
        values = []
        for t in map(arb, NODES):
            distance = (t * (side.far - side.near) + side.far + side.near) / 2
            value = level.model.at([t]) * distance ** arb(level.powers[0]) + level.offset
            values.append(float(value.upper() if goal.side > 0 else value.lower()))
        return np.asarray(np.clip(values, 0, 1) / self._units)

    def _margin(self) -> float:
        gap = self._gaps[0]
        error = abs(interpolated(list(gap)).terms[len(NODES) - 1]) / gap.min()
        error += self._generator.mixing.radius.max()
        return float(np.maximum(_MARGIN_OVER_ERROR * error, _LEAST_MARGIN))

    def _level(self, guesses: Array) -> Graded:
        factor = interpolated(list(guesses))[None]
        return Graded(np.array([self._exponent]), factor, self._chain.powers)

    def _below(self, guesses: Array) -> Graded:
        """Return a level below the gap: no modulus reaches 1 - level, and that is not negative."""
        level = self._level(guesses)
        if not (level.flat().magnitude[0] <= 1 and self._generator.count_beyond(level) == 0):
            raise TooWide
        return level

    def _above(self, ceiling: Array) -> Graded:
        """Return a level above the gap, in the widest opening between the modes below `ceiling`."""
        gaps = np.minimum(self._gaps, np.minimum(ceiling, 1 / self._units))
        widest = int(np.argmax((1 - gaps[:-1] / gaps[1:]).min(axis=1)))
        level = self._level((gaps[widest] + gaps[widest + 1]) / 2)
        if not self._generator.count_beyond(level):
            raise TooWide
        return level
