"""Enclose forest sums on a cell, from their values at a few points.

A forest sum is a posynomial in the odds t, and so is a sum of them. So its logarithm f is convex
in u = log t, and that of the greatest of several is too. An affine function that is at least f at
the corners of a box is at least f on the box. If it exceeds f by g at an inner point c, then it
exceeds f by at most g/share anywhere: c is a mean of any point, with at least that share, and
another point of the box. The error is of second order, whatever the scales in the chain.

Where t may fall to 0, the least power of t is taken out. What is left is still a posynomial q, so
it rises with t and is convex along a ray: it lies from 2 q(t/2) - q(t) to q(t) below the corner t.
Where t may grow without bound, the same goes for 1/t.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np
from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.precision import working_precision
from markov_exact.parametric.cells import Cell
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.forest_sums import LogSums
from markov_exact.parametric.formulas import enclose_formula
from markov_exact.parametric.posynomials import Chart, Posynomials
from markov_exact.parametric.reach import NotEnclosed
from markov_exact.proof.kernel.ranges import bounds, precision_for

_SLOPE_UNITS = 2**24
_LOG_2, _FAR = math.log(2), 1e4


class LogBand(NamedTuple):
    """A logarithm, which lies from `low` to `high` above the dot product of `slopes` and u."""

    slopes: Array
    low: float
    high: float

    def __sub__(self, other: LogBand) -> LogBand:
        return LogBand(self.slopes - other.slopes, self.low - other.high, self.high - other.low)


class _Axis(NamedTuple):
    """The logarithm of some odds on a cell. An end may be infinite, and `inner` is then finite."""

    low: float
    inner: float
    high: float

    @classmethod
    @lru_cache(maxsize=16)
    def of(cls, chart: Chart, cell: Cell) -> _Axis:
        """Each is rounded to nearest, so that neighbouring cells share their corners."""
        with working_precision(precision_for(cell.box)):
            (low, high), (_, cut) = (bounds(chart.odds, x.box) for x in (cell, cell.centre))
            if not high.is_finite() and chart.high is not None:
                # Rounding may put the chart's end inside the cell, where the odds are positive.
                inverse = (chart.high - chart.x) / (chart.x - chart.low)
                low = (1 / bounds(inverse, cell.box)[1]).lower()
        ends = (float(low.log()) if low > 0 else -math.inf, float(high.log()))
        if not high.is_finite():
            ends = (ends[0], math.inf)
        if all(map(math.isinf, ends)):
            raise NotEnclosed("the cell is too wide")
        if any(map(math.isinf, ends)):
            return cls(ends[0], min(ends, key=abs), ends[1])
        inner, quarter = float(cut.log()), (ends[1] - ends[0]) / 4
        is_central = ends[0] + quarter <= inner <= ends[1] - quarter
        return cls(ends[0], inner if is_central else sum(ends) / 2, ends[1])

    @property
    def escape(self) -> int:
        """The direction in which it is unbounded, or 0."""
        return math.isinf(self.high) - math.isinf(self.low)


class PosynomialSums(Protocol):
    """Posynomials in the odds of `weights`, such as `ForestSums`."""

    @property
    def weights(self) -> Posynomials: ...

    def at(self, logs: Array) -> LogSums: ...

    def degrees(self, axis: int, sign: int) -> Array: ...


class ConvexSums:
    """Forest sums, with the values at the points that were needed so far."""

    def __init__(self, sums: PosynomialSums) -> None:
        self.charts = sums.weights.charts
        self._at = cache(lambda *logs: sums.at(np.array(logs)))
        self._degrees = cache(sums.degrees)
        self._most_degree = len(sums.weights.coefficients) * float(
            sums.weights.exponents.max(initial=0)
        )

    def bands(self, cell: Cell) -> list[LogBand]:
        """Return a band for det(A) and for each numerator, none of which may be always 0."""
        axes = self._axes(cell)
        corners = list(product(*([x.inner] if x.escape else [x.low, x.high] for x in axes)))
        inner = np.array([x.inner for x in axes])
        escapes = np.array([x.escape for x in axes])
        found = [self._at(*point) for point in (*corners, inner, inner + _LOG_2 * escapes)]
        *values, central, beyond = (x.values for x in found)
        slopes = self._slopes(axes, np.array(corners), np.array(values))
        # Ends and steps are off by a rounding of u, and the sums below by a few of their terms.
        size = np.abs(corners).max(initial=0) + 1
        size = 2 * len(axes) * self._most_degree * size + np.abs(values).max()
        error = max(x.error for x in found) + 2.0**-48 * size
        high = (values - np.array(corners) @ slopes).max(axis=0) + error
        least = central - inner @ slopes - error
        if escapes.any():
            halved = beyond - (inner + _LOG_2 * escapes) @ slopes - error
            with np.errstate(divide="ignore", under="ignore"):
                rest = np.maximum(2 * np.exp(halved - least - 3 * error) - 1, 0)
                least = least + np.log(rest)
        widths = [x for x in axes if not x.escape and x.high > x.low]
        shares = (min(x.inner - x.low, x.high - x.inner) / (x.high - x.low) for x in widths)
        if (share := min(shares, default=1.0) * (1 - 2.0**-40)) <= 0:
            raise NotEnclosed("the cell is too narrow for floats")
        low = high - (high - least) / share
        return list(map(LogBand, slopes.T, low.tolist(), high.tolist()))

    def _slopes(self, axes: Sequence[_Axis], corners: Array, values: Array) -> Array:
        """Return slopes by axis and sum: extreme exponents, or else any guess with few bits."""
        slopes, most = np.zeros((len(axes), values.shape[1])), self._most_degree
        for k, axis in enumerate(axes):
            if axis.escape:
                slopes[k] = axis.escape * self._degrees(k, axis.escape)
            elif axis.high > axis.low:
                upper = corners[:, k] == axis.high
                rise = values[upper].mean(axis=0) - values[~upper].mean(axis=0)
                # The allowance for rounding in `bands` counts on this cap.
                slope = np.clip(rise / (axis.high - axis.low), -most, most)
                slopes[k] = np.round(slope * _SLOPE_UNITS) / _SLOPE_UNITS
        return slopes

    def seems_negative(self, band: LogBand, cell: Cell) -> bool:
        """Guess the sign of a logarithm, as it is toward any end that the cell touches."""
        point = [x.inner + _FAR * x.escape for x in self._axes(cell)]
        return bool(band.slopes @ point + (band.high if math.isfinite(band.high) else band.low) < 0)

    def exponential(self, band: LogBand, cell: Cell, order: int) -> Enclosure:
        """Return the function whose logarithm lies in a band."""
        low, high = (arb(x).exp() if math.isfinite(x) else arb(max(x, 0)) for x in band[1:])
        found = Enclosure.between(cell, low, high, order=order)
        if band.high - band.low < 1:  # the model says it all
            found = replace(found, hull=None)
        for chart, slope in zip(self.charts, band.slopes.tolist(), strict=True):
            found *= enclose_formula(chart.odds, cell, order) ** fmpq(*slope.as_integer_ratio())
        return replace(found, blame=self._blame(cell))

    def _blame(self, cell: Cell) -> tuple[float, ...]:
        """Return how far the sums bend along each of several sides, from points on its edges."""
        blame = dict.fromkeys(cell.sides, 0.0)
        if len(blame) == 1:
            return ()
        axes = self._axes(cell)
        corner = [x.inner if x.escape else x.high for x in axes]
        for k, (chart, axis) in enumerate(zip(self.charts, axes, strict=True)):
            if axis.escape:
                places = [axis.inner + _LOG_2 * axis.escape, axis.inner]
            else:
                places = [axis.low, axis.inner, axis.high]
            values = np.array([self._at(*corner[:k], u, *corner[k + 1 :]).values for u in places])
            if axis.escape:
                bend = 2 * (values[1] - values[0] + _LOG_2 * self._degrees(k, axis.escape))
            else:
                share = (axis.inner - axis.low) / (axis.high - axis.low or 1)
                bend = values[0] + share * (values[2] - values[0]) - values[1]
            for name in chart.x.symbols:
                blame[name] += float(bend.max())
        return tuple(blame.values())

    def _axes(self, cell: Cell) -> list[_Axis]:
        return [_Axis.of(chart, cell) for chart in self.charts]
