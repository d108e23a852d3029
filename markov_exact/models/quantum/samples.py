"""Fit polynomials to the values of a function that cannot be traced.

Each is as long as it can be, by bisection, so that one ends at every jump and corner.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.polynomial.polynomial import polyval, polyvander

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import ZERO, Expression, rational, symbol
from markov_exact.errors import InputError
from markov_exact.models.quantum.jumps import Segment
from markov_exact.models.quantum.series import TIME

SAMPLES = 2**15  # over the whole time
_DEGREES = (1, 3, 7, 11)
_NODES = (1 - np.cos(np.linspace(0, np.pi, 25))) / 2
# What the rounding in a function is taken to be: of its values, and of the time.
_VALUE_NOISE, _TIME_NOISE = 2.0**-46, 4
_MOST_FITS, _MOST_CROWDED = 3000, 100


class _Fit(NamedTuple):
    """A polynomial in a variable that goes from -1 to 1, and where a sample was 0, if one was."""

    start: float
    end: float
    coefficients: Array
    error: float = 0
    leap: float = 0
    zero: float | None = None

    def formula(self) -> Expression:
        start, end = to_fmpq(self.start), to_fmpq(self.end)
        *lower, total = map(rational, self.coefficients.tolist())
        for coefficient in reversed(lower):
            total = coefficient + total * ((symbol(TIME) - (start + end) / 2) * (2 / (end - start)))
        return total


class _Samples:
    def __init__(
        self, value: Callable[[float], float], start: float, end: float, total: float
    ) -> None:
        self._value, self._end, self._tick = value, end, math.ulp(total)
        self._times = np.linspace(start, end, 2 + int(SAMPLES * (end - start) / total))
        self._values = np.array([value(time) for time in self._times.tolist()])
        # Where a function is small by cancellation, it has the rounding of its usual size.
        elsewhere = [value(time) for time in np.linspace(0, total, 14).tolist()]
        self._usual = float(max(self._values.mean(), np.mean(elsewhere)))

    def longest_fit(self, start: float, guess: float) -> _Fit:
        """Return the fit from `start` that reaches farthest, searching from the length `guess`."""
        # The last resort passes a jump, within the resolution of a float time.
        first, least = self._value(start), min(start + self._tick, self._end)
        best = _Fit(start, least, np.array([first]), leap=2 * abs(self._value(least) - first))
        end, too_far = min(start + max(guess, 2 * self._tick), self._end), math.inf
        while best.end < end < too_far and too_far - best.end > self._tick:
            if (fit := self._fit(start, end, _DEGREES[-1])) is None:
                too_far = end
            else:
                best = fit
            farther = min(start + 4 * (end - start), self._end)
            end = farther if too_far == math.inf else (best.end + too_far) / 2
        simpler = (self._fit(start, best.end, degree) for degree in _DEGREES[:-1])
        return next(filter(None, simpler), best)

    def _fit(self, start: float, end: float, degree: int) -> _Fit | None:
        """Fit at Chebyshev's nodes, and check the result there and at every sample in between."""
        nodes = np.unique(np.append(start + (end - start) * _NODES[:-1], end))
        heights = np.array([self._value(time) for time in nodes.tolist()])
        inside = slice(*np.searchsorted(self._times, (start, end)))
        times = np.concatenate([nodes, self._times[inside]])
        values = np.concatenate([heights, self._values[inside]])
        zero = float(times[values == 0].min()) if values.min() == 0 else None
        if (heights[: len(nodes) // 2 + 1] == heights[0]).all():  # a pause is kept exactly
            is_level = (values == heights[0]).all()
            return _Fit(start, end, heights[:1]) if is_level else None
        places = 2 * (times - start) / (end - start) - 1
        powers = polyvander(places[: len(nodes)], min(degree, (len(nodes) - 1) // 2))
        coefficients = np.linalg.lstsq(powers, heights - heights[0])[0]
        coefficients[0] += heights[0]
        error = float(np.abs(polyval(places, coefficients) - values).max())
        drifts = np.sort(np.abs(np.diff(heights)) * (self._tick / np.diff(nodes)))  # in one tick
        drift = drifts[len(drifts) // 2] if len(drifts) > 4 else 0  # the median ignores a jump
        noise = _VALUE_NOISE * max(heights.max(), self._usual) + _TIME_NOISE * drift
        if not error <= noise:
            return None
        return _Fit(start, end, coefficients, 2 * error + 4 * math.ulp(heights.max()), zero=zero)


def sampled(value: Callable[[float], float], start: fmpq, end: fmpq, total: float) -> list[Segment]:
    """Return segments that follow a function from `start` to `end`, within a time of `total`."""
    reached, last = float(start), float(end)
    if reached == last:
        return [Segment(start, rational(value(reached)))]
    samples, fits = _Samples(value, reached, last, total), list[_Fit]()
    while reached < last:
        crowd = fits[-_MOST_CROWDED:]
        if len(fits) == _MOST_FITS or (
            len(crowd) == _MOST_CROWDED and reached - crowd[0].start < total / SAMPLES
        ):
            raise InputError(
                f"The function for gamma is too rough near time {reached:g} to be followed from "
                "its values; give a formula as text, or a list of (time, gamma) points, which "
                "straight lines will join."
            )
        guess = max((fit.end - fit.start for fit in fits[-3:]), default=last - reached)
        fits.append(samples.longest_fit(reached, guess))
        reached = fits[-1].end
    found: list[Segment] = []
    for fit in fits:
        first = to_fmpq(fit.start) if found else start
        found.append(Segment(first, fit.formula(), fit.error, fit.leap))
        if fit.zero is not None:  # no fit could show that the field is exactly 0 there
            time = min(max(to_fmpq(fit.zero), found[-1].start), end)
            found += [Segment(time, ZERO), found[-1]._replace(start=time)]
    return found
