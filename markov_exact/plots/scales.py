"""Place numbers of any kind and size on linear and logarithmic axes.

A log axis is matplotlib's own while doubles suffice. Past that it becomes a linear axis of
exponents, whose ticks read as powers of ten.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from flint import fmpq
from matplotlib.axes import Axes
from matplotlib.ticker import Formatter, LogFormatter, LogLocator, MaxNLocator

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.arithmetic.interval import Interval, nearest_float
from markov_exact.chains.input.alignment import is_series
from markov_exact.chains.states import ListedStates
from markov_exact.errors import FloatRangeError, InputError, excerpt

Direction = Literal["x", "y"]

_STEPS = (1, 2, 5, 10)
_LARGEST_EXPONENT = 150  # leaves matplotlib room for its margins and outer ticks
_LEAST_LINEAR = 1e-280  # matplotlib takes a linear axis with nothing larger to be all zeros


class _Powers(Formatter):
    """Marks an axis of exponents, and writes its ticks."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return rf"$\mathdefault{{10^{{{x + 0.0:.12g}}}}}$"


class _WholeExponents(MaxNLocator):
    """Widens an axis of exponents until it has two whole ones to put ticks at."""

    def __init__(self) -> None:
        super().__init__("auto", integer=True, steps=_STEPS)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        low, high = sorted((v0, v1))
        if high - low < 2:
            return math.floor(low), math.floor(high) + 1
        return super().nonsingular(v0, v1)


class _RoundDecades(LogLocator):
    """Over many decades, puts ticks at round exponents: 0, -10, -20 and not 2, -9, -20."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        if not 0 < vmin < vmax / 1e8:
            return super().tick_values(vmin, vmax)
        rounded = MaxNLocator(8, integer=True, steps=_STEPS)
        return 10.0 ** np.array(rounded.tick_values(math.log10(vmin), math.log10(vmax)))


def as_list(values: Any, name: str) -> list[Any]:
    """Return the items of a sequence of numbers."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a sequence of numbers, not {excerpt(values)}.")
    return list(values)


def as_mapping(values: Any, name: str) -> dict[Any, Any]:
    """Return a mapping or a Series as a dict, and None as an empty one."""
    if is_series(values):
        return dict(zip(ListedStates(values.index), values, strict=True))
    if not isinstance(values, Mapping | None):
        raise InputError(f"{name} must be a mapping, not {excerpt(values)}.")
    return dict(values or {})


def point(value: Any) -> fmpq | None:
    """Return the rational at which a number is drawn, or None if it is missing or infinite."""
    if isinstance(value, float | np.floating):
        return to_fmpq(value) if math.isfinite(value) else None
    if isinstance(value, int):
        return fmpq(int(value))
    if value is None or is_infinity(value):
        return None
    if not isinstance(value, Interval):
        number = read_number(value, "A value to plot")
        if number.symbols:
            raise InputError(f"Cannot plot {excerpt(str(value))}; give its symbols values.")
        if number.value is not None:
            return number.value
        value = evaluate_expression(number)
    return to_fmpq(value.midpoint if isinstance(value, Interval) else value)


def floats(values: Iterable[Any]) -> Array:
    """Return the nearest floats, with NaN, which is not drawn, for what is missing or infinite."""
    try:
        return np.array([_float(value) for value in values])
    except FloatRangeError:
        raise InputError("A value is too large for a linear axis; plot it on a log axis.") from None


def _float(value: Any) -> float:
    if isinstance(value, float):  # a run has tens of thousands, so they skip the rationals
        return value if math.isfinite(value) else math.nan
    return math.nan if (x := point(value)) is None else nearest_float(x)


def exponents(values: Iterable[Any]) -> Array:
    """Return the logarithms to base ten, with NaN for what is zero, missing or infinite.

    >>> exponents(["1e-400", 0, 1000.0]).round(9).tolist()
    [-400.0, nan, 3.0]
    """
    return np.array([_exponent(value) for value in values])


def _exponent(value: Any) -> float:
    if isinstance(value, int | float) and 0 < value < math.inf:
        return math.log10(value)
    x = None if isinstance(value, Interval) and 0 in value else point(value)
    if x is not None and x < 0:
        raise InputError(f"A log axis cannot show {excerpt(value)}; use a linear one.")
    return math.log10(int(x.p)) - math.log10(int(x.q)) if x else math.nan


def are_all_tiny(values: Iterable[Any]) -> bool:
    """Return whether a linear axis would show as zeros some values that are not."""
    found = False
    for x in map(point, values):
        if x and not 0 < x < to_fmpq(_LEAST_LINEAR):
            return False
        found = found or bool(x)
    return found


def place(ax: Axes, direction: Direction, values: list[Any], log: bool) -> Array:
    """Return the coordinates of `values` along one axis, which is made logarithmic if `log`.

    An axis that is logarithmic already stays so.
    """
    axis, set_scale = getattr(ax, f"{direction}axis"), getattr(ax, f"set_{direction}scale")
    if isinstance(axis.get_major_formatter(), _Powers):
        return exponents(values)
    if not log and axis.get_scale() != "log":
        return floats(values)
    powers = exponents(values)
    if np.any(abs(powers) > _LARGEST_EXPONENT):
        _show_exponents(ax, direction)
        return powers
    if axis.get_scale() != "log":
        set_scale("log")
        axis.set_major_locator(_RoundDecades())
        if direction == "x":  # within a decade, "2" fits where "2 x 10^0" does not
            axis.set_minor_formatter(LogFormatter())
    return np.where(np.isnan(powers), math.nan, floats(values))


def _show_exponents(ax: Axes, direction: Direction) -> None:
    """Turn an axis into one of exponents, and move the curves that it has already."""
    getattr(ax, f"set_{direction}scale")("linear")
    for line in ax.lines:
        if line.get_transform() == ax.transData:
            drawn = getattr(line, f"get_{direction}data")(orig=False)
            getattr(line, f"set_{direction}data")(exponents(drawn.clip(min=0)))
    ax.relim()
    axis = getattr(ax, f"{direction}axis")
    axis.set_major_locator(_WholeExponents())
    axis.set_major_formatter(_Powers())
