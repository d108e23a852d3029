"""`guarantees`: which of the report's theorems covers which joint schedule."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from markov_exact.limits import whole_number
from markov_exact.models import bounds
from markov_exact.plots.names import Math, name_axes
from markov_exact.plots.style import COLOURS, HIGHLIGHT, drawing

_LOOKS: dict[str, dict[str, Any]] = {
    "tracking": {"facecolor": "none", "edgecolor": COLOURS[1], "hatch": "////", "zorder": 1.1},
    "success": {"facecolor": HIGHLIGHT, "edgecolor": "none"},
}
_TITLES = {"tracking": r"tracking, $e_n\to0$", "success": r"success, $q_n\to0$"}


class Region(NamedTuple):
    """The schedules with ``b delta > least_pressure`` and alpha from 0 up to `largest_alpha`."""

    guarantee: str
    least_pressure: Fraction
    largest_alpha: Fraction
    includes_largest: bool


def regions(L: int, M: int) -> list[Region]:
    """Return where tracking is guaranteed and, if M > L, where success is."""
    L, M = whole_number("L", L, 1), whole_number("M", M, 1)
    found = [Region("tracking", Fraction(0), 1 / Fraction(bounds.overlap_order(L * M)), False)]
    if M > L:  # R = M min(1, b delta) - L is then positive just when b delta > L / M
        found.append(Region("success", Fraction(L, M), Fraction(1, L), True))
    return found


def guarantees(L: int, M: int, *, ax: Axes | None = None) -> Axes:
    """Map the joint schedule's exponent alpha against its selection pressure b delta.

    Tracking means that the law approaches the stationary law of the current step, and success
    that an optimum is present with probability tending to 1. Both tests are only sufficient, so
    blank means undecided. A solid edge belongs to its region, and a dashed one does not.
    """
    return draw_regions(regions(L, M), ax)


def draw_regions(found: list[Region], ax: Axes | None) -> Axes:
    """Draw the result of `regions`."""
    right, top = 1.5, 1.45 * float(max(region.largest_alpha for region in found))
    with drawing(ax) as ax:
        for name, pressure, alpha, is_closed in found:
            left, height = float(pressure), float(alpha)
            look = {"label": _TITLES[name], "linewidth": 0, **_LOOKS[name]}
            ax.add_patch(Rectangle((left, 0), right - left, height, **look))
            edge: dict[str, Any] = {"color": COLOURS[0], "linewidth": 0.9}
            ax.plot([left, right], [height] * 2, "-" if is_closed else "--", **edge)
            if pressure:
                ax.plot([left] * 2, [0, height], "--", **edge)
        marks: dict[Any, set[Any]] = {
            ax.set_xticks: {0, Fraction(3, 2), 1, *(region.least_pressure for region in found)},
            ax.set_yticks: {0, *(region.largest_alpha for region in found)},
        }
        for set_ticks, values in marks.items():
            set_ticks([float(x) for x in sorted(values)], list(map(str, sorted(values))))
        ax.set(xlim=(0, right), ylim=(0, top))
        name_axes(ax, Math(r"selection pressure $b\delta$"), Math(r"exponent $\alpha$"))
        ax.legend(loc="upper left")
    return ax
