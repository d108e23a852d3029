"""Put a legend where it hides nothing, and choose a figure that has room for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from markov_exact.plots.names import letters
from markov_exact.plots.style import DOUBLE_COLUMN, SINGLE_COLUMN

_ENTRIES_INSIDE, _MOST_ENTRIES = 5, 16
_LETTERS_INSIDE, _LETTERS_BESIDE_A_COLUMN = 30, 12


def figure_width(labels: Sequence[str], beside: bool = False) -> float:
    """Return one column, or two if a legend of these `labels` would squeeze the Axes."""
    is_wide = max(map(letters, labels), default=0) > _LETTERS_BESIDE_A_COLUMN
    return DOUBLE_COLUMN if is_wide and (beside or _is_large(labels)) else SINGLE_COLUMN


def _is_large(labels: Sequence[str]) -> bool:
    return len(labels) > _ENTRIES_INSIDE or any(letters(x) > _LETTERS_INSIDE for x in labels)


def add_legend(ax: Axes) -> None:
    """Name the curves; of too many for the figure's height, an even selection."""
    handles, labels = ax.get_legend_handles_labels()
    if _is_large(labels):
        count = len(labels)
        chosen = np.linspace(0, count - 1, min(count, _MOST_ENTRIES)).round().astype(int)
        ax.legend(
            [handles[i] for i in chosen],
            [labels[i] for i in chosen],
            title=f"{len(chosen)} of {count:,} curves" if len(chosen) < count else None,
            title_fontsize="x-small",
            fontsize="x-small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            borderaxespad=0.2,
        )
    elif labels:
        ax.legend(loc="best")


def add_key(ax: Axes, lines: Iterable[str], columns: int, family: str | None) -> None:
    """Write lines of text under the Axes."""
    labels = list(lines)
    ax.legend(
        [Line2D([], [], linestyle="none")] * len(labels),
        labels,
        ncols=columns,
        prop={"family": family, "size": "small"},
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        handlelength=0,
        handletextpad=0,
    )
