"""`distribution`: one bar for each state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from markov_exact.chains.results import Distribution, StateValues
from markov_exact.errors import InputError, TooLargeError, excerpt
from markov_exact.limits import magnitude
from markov_exact.plots.names import label, name_axes, state_font
from markov_exact.plots.scales import place
from markov_exact.plots.style import COLOURS, drawing

MAX_STATES = 2**16
_MOST_NAMES = 32
_LETTERS_ACROSS = 44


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
    32 states only some are named.
    """
    if not isinstance(law, Mapping) or not law:
        raise InputError(f"Give a Distribution or a mapping to numbers, not {excerpt(law)}.")
    size = law.states.size if isinstance(law, StateValues) else len(law)
    if size > MAX_STATES:
        raise TooLargeError(
            f"A plot can show {MAX_STATES:,} states, not {magnitude(size)}; plot a mapping from "
            "labels to their probabilities."
        )
    with drawing(ax) as ax:
        heights, places = place(ax, "y", list(law.values()), logy), np.arange(size)
        if logy:
            ax.plot(places, heights, linestyle="none", marker="o", color=COLOURS[1])
        elif size <= _MOST_NAMES:
            ax.bar(places, heights, color=COLOURS[1], width=0.7)
        else:
            ax.stairs(heights, np.arange(size + 1) - 0.5, fill=True, color=COLOURS[1])
        stride = 1 if size <= _MOST_NAMES else -(-2 * size // _MOST_NAMES)
        names = list(map(label, list(law)[::stride]))
        crowded = len(names) * (max(map(len, names)) + 1) > _LETTERS_ACROSS
        look = {"rotation": 90 * crowded, "usetex": False, "parse_math": True, **state_font(names)}
        ax.set_xticks(places[::stride], names, **look)
        name_axes(ax, xlabel, ylabel or ("probability" if isinstance(law, Distribution) else None))
    return ax
