"""Tell the rows of a table from the titles above it and the remarks below, by their shape."""

from __future__ import annotations

import re
from collections import Counter
from itertools import compress, pairwise

from markov_exact.chains.input.headings import is_numbering, shared_sides
from markov_exact.errors import excerpt
from markov_exact.formats.files import at_line
from markov_exact.formats.tables.grids import Grid, Row
from markov_exact.limits import require_affordable

_MOST_TITLES = 10


def table_rows(grid: Grid) -> list[Row]:
    """Return the rows without titles, footnotes and empty columns."""
    _refuse_second_table(grid)
    rows = list(grid.rows)
    while len(rows) > 1 and _is_remark(grid, rows[-1].filled()):
        if len(rows[-2].filled()) == 1 and grid.is_value(rows[-2].filled()[0]):
            break  # in a single column, the word stands where a number should
        rows.pop()
    is_value = grid.is_value
    valued = [x for _, x in rows if is_value(x[-1]) or any(map(is_value, reversed(x)))]
    if not valued:
        raise at_line(
            rows[-1].line,
            f"{excerpt(rows[-1].filled()[-1])} is not a number, nor is any other cell; check the "
            "file, or pass delimiter=, or name its parameters with symbols=. Numbers with units "
            "must be converted to one, and written without it.",
        )
    lengths = Counter(map(len, valued))
    length = max(lengths, key=lambda each: (lengths[each], each))
    full = [cells for cells in valued if len(cells) == length]
    filled = [j for j in range(length) if any(cells[j] for cells in full)]
    width, used = len(filled), filled[-1] + 1
    start = 0
    while start < len(rows) - 1 and _is_title(grid, rows, start, length, width):
        start += 1
    left_out, rows = rows[:start] + grid.rows[len(rows) :], rows[start:]
    for row in left_out:
        _refuse_stray_row(grid, row, rows, width)
    if len(rows) > 2 and _names_the_side(grid, *rows[:3]):
        del rows[1]
    if len(rows[0].cells) == length - 1 and len(rows) > 1 and all(rows[0].cells):
        rows[0] = Row(rows[0].line, ["", *rows[0].cells])  # a header with no corner
    if width == length and all(len(cells) == length for _, cells in rows):
        return rows
    for row in rows:
        if len(row.cells) < used or any(row.cells[length:]):
            raise at_line(
                row.line,
                f"there are {len(row.cells)} cells here and {length} in other rows; give each "
                "row one cell a column, and keep nothing else beside the table.",
            )
    kept = sorted({j for _, cells in rows for j in compress(range(length), cells)})
    require_affordable(
        "This table", memory=16 * len(kept) * len(rows), way_out="keep nothing else beside it"
    )
    return [Row(line, [cells[j] if j < len(cells) else "" for j in kept]) for line, cells in rows]


def _refuse_second_table(grid: Grid) -> None:
    """A header that comes again below some numbers begins another table."""
    rows = grid.rows
    for at, (top, below) in enumerate(pairwise(rows[:_MOST_TITLES])):
        names = top.cells[1:]
        if len(names) > 1 and all(map(grid.is_word, names)) and grid.is_value(below.cells[-1]):
            ending_alike = (row for row in rows[at + 2 : -1] if row.cells[-1] == names[-1])
            for row in (row for row in ending_alike if row.cells[1:] == names):
                raise at_line(
                    row.line,
                    f"the header of line {top.line} comes again, so a second table begins; give "
                    "each table a file of its own, or delete this line if they are one.",
                )


def _refuse_stray_row(grid: Grid, row: Row, table: list[Row], width: int) -> None:
    """A row of the table with another separator looks like a title or a remark."""
    text = (grid.delimiter or ",").join(row.filled())
    cells = re.split(r"[,;\t ]", text)
    if len(cells) != width or width < 3 or not all(cells) or not grid.is_value(cells[-1]):
        return
    if " " not in text or any(cells[0] in other.cells for other in table):
        raise at_line(
            row.line,
            f"{excerpt(text)} looks like a row of the table, but has another separator; use one "
            "throughout, or delete the line.",
        )


def _is_remark(grid: Grid, filled: list[str]) -> bool:
    is_lone = len(filled) == 1 or ": " in f"{filled[0]} "
    return is_lone and grid.is_word(filled[0]) and grid.is_word(filled[-1])


def _names_the_side(grid: Grid, top: Row, row: Row, below: Row) -> bool:
    """Return whether `row` only names the first column, as where pandas prints a crosstab."""
    if row.filled() != row.cells[:1] or not grid.is_word(row.cells[0]) or row.cells[0] in top.cells:
        return False
    return len(below.filled()) > 1 and bool(top.cells[0] or below.cells[0] in top.cells)


def _is_title(grid: Grid, rows: list[Row], at: int, length: int, width: int) -> bool:
    """Judge a leading row, given the `length` of the table's rows and its `width` when filled."""
    row, below = rows[at : at + 2]
    filled, is_full_length = row.filled(), len(row.cells) == length
    side = [other.filled()[0] for other in rows[at + 1 : at + 2 + 2 * width]]
    if is_full_length and len(filled) > 1 and not row.cells[0] and set(filled) <= set(side):
        return False  # a header, though some column has no name
    if not grid.is_word(filled[0]):  # the size of the matrix, or "2024 weather records"
        is_size = set(filled) == {str(width)} and len(row.cells) < length
        return is_size or (not is_full_length and 2 * sum(map(grid.is_word, filled)) > len(filled))
    if row.cells[0] and _heads_a_table(grid, below, width) and all(map(grid.is_word, filled)):
        return True
    if is_full_length and len(filled) > 2 and len(filled) >= width:
        return False
    if is_full_length and not row.cells[0] and len(filled) >= width - 1:
        return False  # a header with an empty corner
    if len(filled) < width - 1 or not any(map(grid.is_value, below.cells)):
        return True
    if len(filled) == width - 1:  # a header with no corner, if it has the names down the side
        is_apart = is_full_length or grid.is_prose(row) or len(filled) == 1
        return is_apart and not is_numbering(side) and shared_sides(side, filled) is None
    return len(filled) > width and not is_full_length


def _heads_a_table(grid: Grid, row: Row, width: int) -> bool:
    """Return whether a row is a header that no other header would stand above."""
    filled = row.filled()
    if len(filled) == width - 1 > 1 and not row.cells[0] and is_numbering(filled):
        return True
    return width - 1 <= len(set(filled)) == len(filled) > 1 and all(map(grid.is_word, filled))
