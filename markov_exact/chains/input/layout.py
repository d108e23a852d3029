"""Lay out a table with names, from a file or a DataFrame: its totals, states and direction."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.end_states import EndStates
from markov_exact.chains.input.headings import (
    Order,
    Sides,
    lateness,
    match_sides,
    order_of,
    says_by_columns,
    shared_sides,
    times,
    words,
)
from markov_exact.chains.input.margins import (
    ends_in_average,
    find_totals,
    is_margin_name,
    may_be_a_margin,
    may_hold_totals,
)
from markov_exact.chains.input.quantities import check_corner, check_heading, check_remarks
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.sums import Cells
from markov_exact.errors import FormatError, excerpt

_HALVES = re.compile(r"(?!(?<![-+])(?<![-+] )\b1\s*/)\w\s*[\\/]\s*\w")  # not a unit such as 1/h
_MOST_GROUPED = 100  # states; a larger table is not laid out by hand
_ACROSS = re.compile(r"(?i)[→▶>]|across|along|top|horizontal")


class HeadedCells(NamedTuple):
    """A block of `cells`, which `rough` turns into floats, and the words around it."""

    side: list[Any]
    top: list[Any]
    cells: Array
    rough: Callable[[Array], Array]
    is_blank: Array | None
    place: Callable[[int], str]  # names a row, for a message
    captions: tuple[str, str] = ("", "")  # of the side and of the top
    corner: str = ""
    may_number: bool = False  # a side 0, 1, ... or 1, 2, ... may only count its lines
    is_crosstab: bool = False
    quantity: str = ""  # what a pivot table says that it holds
    remarks: Sequence[str] = ()  # the titles above, the notes below, and the comments

    def floats(self) -> Array:
        """Return the cells, roughly."""
        return self.rough(self.cells.ravel()).reshape(self.cells.shape)

    def placed(self, sides: Sides) -> Cells:
        """Return the cells that are not zero, by the positions of their states."""
        rows, columns, weights = Cells.of_table(self.floats())
        return Cells(sides.rows[rows], sides.columns[columns], weights)


class Placed(NamedTuple):
    """Values, flat or as a block, and the positions among `names` of their rows and columns."""

    names: list[Any] | None  # None if there are none; then `values` is the whole matrix
    rows: Array
    columns: Array
    values: Array
    reading: Reading


@np.errstate(all="ignore")  # a rough sum that overflows fits nothing
def lay_out(table: HeadedCells, reading: Reading) -> Placed:
    """Return a table without its totals, and how to read it, or ask where two readings fit."""
    inner = _without_totals(table, reading)
    if inner is table and table.is_blank is not None:
        refuse_blanks(table.is_blank, table.place, reading)
    if "" in inner.side or "" in inner.top:
        raise FormatError("A row or a column has no name, and holds no totals; give it a name.")
    _refuse_other_margins(inner, reading)
    if reading.normalize:
        _refuse_subtotals(inner)
    sides = match_sides(inner.side, inner.top, inner.may_number)
    if reading.rates:
        check_corner(table.corner)
    if reading.convention is None:
        reading = _directed(inner, sides, reading)

    @cache
    def moves() -> Cells:
        return inner.placed(sides).transposed() if reading.by_columns else inner.placed(sides)

    check_heading(table.quantity, False, moves, reading)
    around = [table.corner, *table.captions, *sides.affixes, *table.remarks]
    check_remarks(around, table.quantity, moves, reading)
    if reading.absorbing and not reading.rates:
        _refuse_merged_ends(inner, sides)
    lines = (sides.columns, sides.rows) if reading.by_columns else (sides.rows, sides.columns)
    EndStates(sides.names, *lines, reading).check_matrix(moves, table.is_crosstab)
    # End states were announced, and only by columns are there any.
    may_turn = reading.convention is None and not times(" ".join([table.corner, *table.captions]))
    ends_are_rows = reading.absorbing and set(sides.columns) < set(sides.rows)
    if may_turn and ends_are_rows and not (moves().weights % 1).any():
        require_direction(moves(), sides.names, reading, ["absorbing"])
    return Placed(sides.names, sides.rows, sides.columns, inner.cells, reading)


def _refuse_merged_ends(table: HeadedCells, sides: Sides) -> None:
    """Words that all the columns share may be what makes end states of them, as "Paid" does."""
    shared = " ".join(sides.affixes)
    if any(len(word) > 1 and not word.isdigit() for word in words(shared)) and not times(shared):
        raise FormatError(
            f"The row {excerpt(table.side[0])} and the column {excerpt(table.top[0])} differ in "
            "words that a whole side shares. If the sides list the same states, name them alike; "
            "if the columns are other states, give each a row."
        )


def refuse_blanks(is_blank: Array, place: Callable[[int], str], reading: Reading) -> None:
    """An empty cell is 0 only where a sum confirms it, or its whole row or column is empty."""
    if not reading.normalize or not is_blank.any():
        return
    gaps = is_blank & ~is_blank.all(axis=0) & ~is_blank.all(axis=1, keepdims=True)
    if gaps.any():
        raise FormatError(
            f"{place(int(gaps.any(axis=1).argmax()))}: a cell is empty, and with "
            f"{'rates' if reading.rates else 'normalize=True'} no sum can show whether a value is "
            "missing; write 0 there, or in pandas call fillna(0)."
        )


def _without_totals(table: HeadedCells, reading: Reading) -> HeadedCells:
    row = column = None
    if may_hold_totals(table.cells, table.rough):
        row, column = find_totals(Cells.of_table(table.floats()), table.side, table.top, reading)
    if row is None and column is None:
        return table
    rows = [i for i in range(len(table.side)) if i != row]
    columns = [j for j in range(len(table.top)) if j != column]
    inner = table._replace(
        side=[table.side[i] for i in rows],
        top=[table.top[j] for j in columns],
        cells=table.cells[np.ix_(rows, columns)],
    )
    return _without_totals(inner, reading)  # totals may have been added twice


def _refuse_other_margins(table: HeadedCells, reading: Reading) -> None:
    """Means, overall shares, and sums of other cells than those shown, would pass for a state."""
    flipped = table._replace(side=table.top, top=table.side, cells=table.cells.T)
    for view, line, other in ((table, "row", "column"), (flipped, "column", "row")):
        suspects = list(filter(is_margin_name, view.side))
        if len(view.side) == len(view.top) + 1 > 2 and ends_in_average(view.floats()):
            sides = shared_sides(view.side[:-1], view.top)
            suspects += view.side[-1:] if sides and len(sides.names) == len(view.top) else []
        for name in suspects:
            if name not in view.top and not reading.names_as_end(name):
                raise may_be_a_margin(f"The {line} {excerpt(name)}", f"give it a {other} of zeros")
    for name in filter(is_margin_name, table.side if reading.normalize else ()):
        if name in table.top and all(_fills_its_column(view, name) for view in (table, flipped)):
            raise may_be_a_margin(excerpt(name), "rename it")


def _refuse_subtotals(table: HeadedCells) -> None:
    """A name whose row and column both add up the few lines before them is a group's total."""
    if len(table.side) > _MOST_GROUPED or len(table.top) > _MOST_GROUPED:
        return

    def totals(names: list[Any], lines: Array) -> list[Any]:
        return [
            name
            for last, name in enumerate(names)
            if last > 1
            and len(np.unique(lines[last])) > 2
            and (np.cumsum(lines[last - 1 :: -1], axis=0)[1:] == lines[last]).all(axis=1).any()
        ]

    cells = table.floats()
    for name in totals(table.side, cells):
        if name in totals(table.top, cells.T):
            raise may_be_a_margin(excerpt(name), "double its row")


def _fills_its_column(table: HeadedCells, name: Any) -> bool:
    """Return whether a name has a number in every other row that has any, as a margin does."""
    cells = np.delete(table.floats(), table.side.index(name), axis=0)
    column = cells[cells.any(axis=1), table.top.index(name)]
    return len(column) > 1 and bool(np.all(column > 0))


def _directed(table: HeadedCells, sides: Sides, reading: Reading) -> Reading:
    """Follow the words that say where the sources are, and ask if some are there but unclear."""
    corner = table.corner
    side, top = (" ".join(pair).strip() for pair in zip(table.captions, sides.affixes, strict=True))
    if top and not side:
        side, corner = corner, ""
    order = order_of(side, top)
    if order is Order.BACKWARD:
        return replace(reading, convention="columns")
    if order is Order.FORWARD and not reading.normalize:
        _refuse_shares_of_columns(table.placed(sides), side, top)
    # Either half of a corner may be meant for the side, so a corner can only raise a question.
    in_corner = times(corner)
    lead = (in_corner[1:] or [0])[-1] - in_corner[0] if in_corner else 0
    is_unsaid = order is Order.UNKNOWN and lead <= 0
    # Sources are a crosstab's usual rows, so a weak sign that they are is enough.
    is_usual = table.is_crosstab and not any(sides.affixes) and lateness(side) < lateness(top)
    has_two_labels = (side and top and side != top and not is_usual) or _HALVES.search(corner)
    is_across = len(in_corner) == 1 and _ACROSS.search(corner)
    is_late = lead < 0 or lateness(side or corner)[0] > lateness(top)[0]
    remarks = list(filter(says_by_columns, (corner, *table.remarks)))
    is_hinted = remarks or is_across or order is Order.MAYBE_BACKWARD
    if is_hinted or (is_unsaid and (has_two_labels or is_late)):
        headings = list(dict.fromkeys(filter(None, (corner, side, top, *remarks))))
        require_direction(table.placed(sides), sides.names, reading, headings)
    return reading


def _refuse_shares_of_columns(cells: Cells, side: str, top: str) -> None:
    """The usual advice, to read such a table by columns, would reverse the chain."""
    if cells.transposed().rows_are_laws() and not cells.rows_are_laws():
        raise FormatError(
            f"The headings lead from {excerpt(side)} to {excerpt(top)}, but the columns sum to 1 "
            "and the rows do not. Give the counts with normalize=True, or in pandas use normalize="
            '"index"; if the headings are swapped, pass convention="columns" (--columns).'
        )


def require_direction(
    cells: Cells, names: Sequence[Any], reading: Reading, headings: list[str]
) -> None:
    """Ask which way the `cells` lead, unless their sums tell or it makes no difference."""
    by_rows, by_columns = cells.rows_are_laws(), cells.transposed().rows_are_laws()
    if by_rows != by_columns or not (by_rows or reading.normalize) or cells.is_symmetric():
        return
    example = int(np.argmax(cells.rows != cells.columns))
    one, other = (excerpt(names[ends[example]]) for ends in (cells.rows, cells.columns))
    raise FormatError(
        f"The direction is in doubt: neither the sums nor {' and '.join(map(excerpt, headings))} "
        f"settle it. If the {cells.weights[example]:g} at {one}, {other} leads from {one} to "
        f'{other}, pass convention="rows" (--rows); if from {other} to {one}, pass '
        'convention="columns" (--columns).'
    )
