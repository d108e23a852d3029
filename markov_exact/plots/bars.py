"""`distribution`: one bar for each state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.input.reading import is_infinity
from markov_exact.chains.input.alignment import is_series
from markov_exact.chains.results import Distribution, StateValues
from markov_exact.errors import InputError, TooLargeError, excerpt
from markov_exact.limits import flag, magnitude
from markov_exact.plots.names import labels, letters, name_axes, state_font
from markov_exact.plots.scales import are_all_tiny, as_mapping, place, point
from markov_exact.plots.style import COLOURS, DOUBLE_COLUMN, PANEL_HEIGHT, SINGLE_COLUMN, drawing

MAX_STATES = 2**16
_MOST_NAMES, _NAMES_IN_A_COLUMN = 32, 20
_LETTERS_TO_THE_INCH, _LETTERS_WITH_ROOM = 13, 8


def distribution(
    law: Mapping[Any, Any],
    *,
    logy: bool = False,
    xlabel: Any = "state",
    ylabel: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a `Distribution`, or any mapping from states to numbers such as hitting times.

    Values are bars, or dots on a log axis, which has no foot for a bar to stand on. Of more than
    32 states only some are named. A triangle at the edge marks a value that is off the scale.

    Returns
    -------
    Axes
        `ax`, or that of a new figure.

    Examples
    --------
    >>> import markov_exact as mx
    >>> chain = mx.MarkovChain([[0, 1], ["1/3", "2/3"]])
    >>> ax = mx.plots.distribution(chain.stationary_distribution())
    >>> [float(bar.get_height()) for bar in ax.patches]
    [0.25, 0.75]
    """
    law, logy = as_mapping(law, "law") if is_series(law) else law, flag("logy", logy)
    if not isinstance(law, Mapping) or not law:
        raise InputError(f"Give a Distribution or a mapping to numbers, not {excerpt(law)}.")
    size = law.states.size if isinstance(law, StateValues) else len(law)
    if size > MAX_STATES:
        raise TooLargeError(
            f"A plot can show {MAX_STATES:,} states, not {magnitude(size)}; plot a mapping from "
            "labels to their probabilities."
        )
    values, places = list(law.values()), np.arange(size)
    stride = 1 if size <= _MOST_NAMES else -(-2 * size // _MOST_NAMES)
    names = labels(list(law)[::stride])
    longest = max(map(letters, names))
    width = DOUBLE_COLUMN if len(names) > _NAMES_IN_A_COLUMN else SINGLE_COLUMN
    if isinstance(ax, Axes):
        width = ax.bbox.width / ax.figure.dpi
    upright = len(names) * (longest + 1) > _LETTERS_TO_THE_INCH * width
    height = PANEL_HEIGHT + upright * max(longest - _LETTERS_WITH_ROOM, 0) / _LETTERS_TO_THE_INCH
    with drawing(ax, width=width, height=height) as ax:
        logy = logy or are_all_tiny(values)
        heights = place(ax, "y", values, logy)
        if logy:
            dots = {"marker": "o", "markersize": None if size <= _MOST_NAMES else 1.5}
            ax.plot(places, heights, linestyle="none", color=COLOURS[1], **dots)  # type: ignore[arg-type]
        elif size <= _MOST_NAMES:
            ax.bar(places, heights, color=COLOURS[1], width=0.7)
        else:  # the outline keeps a peak visible that is narrower than a pixel
            edges = np.arange(size + 1) - 0.5
            ax.fill_between(edges.repeat(2)[1:-1], heights.repeat(2), color=COLOURS[1], lw=0.6)
            ax.collections[-1].sticky_edges.y.append(0)
        _mark_off_scale(ax, values, heights)
        look = {"rotation": 90 * upright, "usetex": False, "parse_math": True, **state_font(names)}
        ax.set_xticks(places[::stride], names, **look)
        name_axes(
            ax,
            xlabel,
            "probability" if ylabel is None and isinstance(law, Distribution) else ylabel,
        )
    return ax


def _mark_off_scale(ax: Axes, values: list[Any], heights: Array) -> None:
    """Without a mark, an infinite hitting time would look like one of 0."""
    missing = np.flatnonzero(np.isnan(heights)).tolist()
    infinite = [i for i in missing if is_infinity(values[i])]
    zero = [i for i in missing if point(values[i]) == 0]
    look: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
    for name, places, edge, marker in (("infinite", infinite, 1, "^"), ("zero", zero, 0, "v")):
        if places:
            ax.plot(places, [edge] * len(places), marker, color=COLOURS[2], label=name, **look)
    if infinite or zero:
        ax.margins(y=0.25)
        ax.set_xlim(-0.6, len(values) - 0.4)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, handlelength=1)
