"""Tell a row or a column of totals from a state.

A line is left out only if it holds the sums of the others and cannot well be a state that does so
by chance. If it only looks like a margin, by its name or by most of its sums, the user is asked.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.headings import words
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.sums import ROUNDING, Cells
from markov_exact.errors import FormatError, NotStochasticError, excerpt

_MARGIN_WORDS = {"all", "overall", "total", "totals", "subtotal", "sum", "summe", "mean", "average"}
_ROUNDED_TOTAL = 0.01  # relative to the sum of a line, its total included
_VARIED = 7  # different numbers; a table with fewer may hold its own sums by chance
_ROW_AS_STATE = (
    "If it is a state, double its row, which changes no probability, and pass normalize=True "
    "(--normalize)."
)


class _Line(NamedTuple):
    """The one column that could hold each row's total, since it is the heaviest; or such a row."""

    place: int
    name: Any
    is_last: bool
    twin: int | None  # the line of the same name on the other side
    is_one_sided: bool  # its twin is missing or empty
    share: float  # of the rows that are not empty, those whose sum it holds but for rounding
    is_exact: bool  # it holds every sum, and those of whole numbers to the last unit
    is_of_laws: bool  # it is 1, or 100, beside parts of that in every row

    @classmethod
    def of(cls, cells: Cells, side: Sequence[Any], top: Sequence[Any]) -> _Line:
        place = int(np.bincount(cells.columns, cells.weights).argmax())
        twin = side.index(top[place]) if top[place] in side else None
        sums = np.bincount(cells.rows, cells.weights, len(side))
        rows, _, totals = cells.only(cells.columns == place)
        misses, slack = np.abs(2 * totals - sums[rows]), _ROUNDED_TOTAL * sums[rows]
        is_count = (totals % 1 == 0) & ~np.isin(totals, (1, 100))
        fits = misses <= np.where(is_count, np.minimum(slack, 1), slack)
        share = fits.sum() / np.count_nonzero(sums)
        is_exact = share == 1 and bool(np.all(misses[is_count] <= 1e-12 * totals[is_count]))
        is_unit = np.allclose(totals, 1) or np.allclose(totals, 100)
        return cls(
            place,
            top[place],
            is_last=place == len(top) - 1,
            twin=twin,
            is_one_sided=twin is None or not sums[twin],
            share=share,
            is_exact=is_exact,
            is_of_laws=is_exact and is_unit and cells.weights.min() < totals.max(),
        )


def is_margin_name(name: Any) -> bool:
    """Return whether a name is one that pandas or a spreadsheet gives to a margin.

    >>> is_margin_name("Grand Total"), is_margin_name("total loss")
    (True, False)
    """
    own = set(words(name)) - {"grand", "row", "column", "n"} if isinstance(name, str) else set()
    return len(own) == 1 and own <= _MARGIN_WORDS


def may_be_a_margin(what: str, as_state: str) -> FormatError:
    """Return the question about a line that only looks like a margin."""
    return FormatError(
        f"{what} may be a margin, though no sums prove it; if it is, delete it (in pandas, "
        f"margins=False), and if it is a state, {as_state}."
    )


def may_hold_totals(table: Array, rough: Callable[[Array], Array]) -> bool:
    """Return whether one number is about the sum of the others, in a first row or column.

    Two of each allow for one slip, and spare most tables a pass over all their cells.
    """
    lines = map(rough, [*table[:2], *table.T[:2]])
    with np.errstate(all="ignore"):
        return any(abs(2 * x.max() - x.sum()) <= _ROUNDED_TOTAL * x.sum() for x in lines)


def find_totals(
    cells: Cells, side: Sequence[Any], top: Sequence[Any], reading: Reading, may_drop: bool = True
) -> tuple[int | None, int | None]:
    """Return the row and the column of totals, of a table with names along its `side` and `top`.

    Unless it `may_drop` them, as a list or a bare matrix may not, totals are refused.
    """
    if not 0 <= cells.weights.min(initial=0) < cells.weights.sum() < 1e300:
        return None, None
    if min(len(side), len(top)) < 2 or min(cells.misfit(), cells.transposed().misfit()) <= ROUNDING:
        return None, None
    cells = cells.only(cells.weights > 0)
    row, column = _Line.of(cells.transposed(), top, side), _Line.of(cells, side, top)
    if reading.names_as_end(row.name) or reading.names_as_end(column.name):
        return None, None
    # Beside the totals of laws, a line of the same name holds the overall shares.
    if may_drop and not reading.rates:
        if column.is_of_laws and (column.twin is None or not column.is_one_sided):
            return column.twin, column.place
        if row.is_of_laws and (row.twin is None or not row.is_one_sided):
            return row.place, row.twin

    # Where a column was dropped after the totals were taken, only their row still holds sums.
    is_pair = row.name == column.name and (row.share >= 0.75 or min(row.share, column.share) > 0.5)
    has_row = len(side) > 2 and (is_pair or (row.is_one_sided and row.share > 0.5))
    has_column = len(top) > 2 and (is_pair or (column.is_one_sided and column.share > 0.5))
    lines = list(compress((row, column), (has_row, has_column)))
    if not lines:
        return None, None
    variety = len(np.unique(cells.weights))
    is_whole = all(line.share == 1 for line in lines)
    is_extra = is_pair or all(line.twin is None for line in lines)
    if may_drop and is_extra and all(line.is_exact for line in lines):
        is_named = any(is_margin_name(line.name) for line in lines)
        if is_named or (variety >= _VARIED and not _has_proportional_rows(cells)):
            return row.place if has_row else None, column.place if has_column else None
    is_placed = is_extra and any(line.is_last for line in lines)
    if variety >= _VARIED or (is_whole and (is_placed or 2 * variety > _VARIED)):
        raise NotStochasticError(
            f"{excerpt(lines[0].name)} holds {'' if lines[0].share == 1 else 'most of '}the sums "
            "of the other states, so it may be a margin of totals; if so, delete it. "
            f"{_ROW_AS_STATE if has_row else reading.as_ends([column.name])}"
        )
    return None, None


def _has_proportional_rows(cells: Cells) -> bool:
    """In such a table, one sum that fits by chance makes all the others fit."""
    rows, columns = (np.bincount(lines, cells.weights)[lines] for lines in cells[:2])
    return np.allclose(cells.weights * cells.weights.sum(), rows * columns, atol=0)


def ends_in_average(table: Array) -> bool:
    """Return whether the rows are laws, and the last could be a mixture of all the others."""
    last, low, high = table[-1], table[:-1].min(axis=0), table[:-1].max(axis=0)
    is_between = (low <= last) & (last <= high) & ((last > 0) | (high == 0))
    return bool(is_between.all()) and Cells.of_table(table).rows_are_laws()
