"""What the paper's figures share: grids of points, panel titles and one legend for all panels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Eight nearly even steps of a decade on a log axis, all of them short decimals.
_DECADE = tuple(map(Fraction, ("1", "1.3", "1.8", "2.4", "3.2", "4.2", "5.6", "7.5")))


def log_grid(low: int, high: Fraction | int, per_decade: int = 8) -> list[Fraction]:
    """Return points from ``10**low`` to `high`, with 1, 2, 4 or 8 in each decade."""
    points, decade = [], Fraction(10) ** low
    while decade < high:
        points += [x * decade for x in _DECADE[:: 8 // per_decade] if x * decade < high]
        decade *= 10
    return [*points, Fraction(high)]


def log_steps(last: int) -> list[int]:
    """Return step numbers from 1 to `last`, about sixteen in each decade."""
    coarse = log_grid(0, last)
    between = ((a + b) / 2 for a, b in pairwise(coarse))
    return sorted({round(x) for x in (*coarse, *between)})


def at_steps(series: Any, steps: Iterable[int]) -> list[Any]:
    """Return the values of a run's series at some steps."""
    return [series[step] for step in steps]


def titled(axes: Sequence[Axes], *titles: str) -> Figure:
    """Letter the panels (a), (b), ..., give each its title, and return their figure."""
    for letter, ax, title in zip("abcdef", axes, titles, strict=False):
        ax.set_title(rf"$\mathbf{{({letter})}}$ {title}", loc="left")
    figure: Any = axes[0].figure
    assert isinstance(figure, Figure)
    return figure


def one_legend(axes: Sequence[Axes], *extra: Any) -> None:
    """Replace the panels' legends by the first one's entries, in a row under the figure."""
    handles = [*axes[0].get_legend_handles_labels()[0], *extra]
    for ax in axes:
        if (legend := ax.get_legend()) is not None:
            legend.remove()
    axes[0].figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
