"""Find a square table of numbers, and its names, among the rows of a `Grid`."""

from __future__ import annotations

from collections import Counter
from itertools import chain, dropwhile
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.decimals import read_rational
from markov_exact.errors import FormatError, excerpt
from markov_exact.formats.fields import distinct
from markov_exact.formats.files import at_line, from_spreadsheet_text
from markov_exact.formats.grids import Grid, Row
from markov_exact.formats.listing import typed_names

_TOTALS = ("total", "totals", "grand total", "sum", "all")


class Square(NamedTuple):
    """The cell in row i and column j, both in the order of `names`, is ``texts[codes[i, j]]``."""

    names: list[str] | None
    texts: list[str]  # "" for an empty cell
    codes: Array
    lines: Array

    def place(self, code: int) -> str:
        """Say where the text with this code is first used."""
        return f"line {self.lines[(self.codes == code).any(axis=1).argmax()]}"


def table_rows(grid: Grid) -> list[Row]:
    """Return the rows without titles, footnotes and empty columns."""
    rows = list(grid.rows)
    while len(rows) > 1 and len(last := rows[-1].filled()) == 1 and grid.is_word(last[0]):
        if len(rows[-2].filled()) == 1 and grid.is_value(rows[-2].filled()[0]):
            break  # in a single column, the word stands where a number should
        rows.pop()
    valued = [row for row in rows if any(map(grid.is_value, reversed(row.cells)))]
    if not valued:
        raise at_line(
            rows[-1].line,
            f"{excerpt(rows[-1].filled()[-1])} is not a number, nor is any other cell; check the "
            "file, or pass delimiter=, or name its parameters with symbols=.",
        )
    lengths = Counter(len(row.cells) for row in valued)
    length = max(lengths, key=lambda each: (lengths[each], each))
    full = [row.cells for row in valued if len(row.cells) == length]
    width = sum(map(any, zip(*full, strict=True)))
    start = 0
    while start < len(rows) - 1 and _is_title(grid, rows[start], rows[start + 1], length, width):
        start += 1
    rows = rows[start:]
    if len(rows[0].cells) == length - 1 and len(rows) > 1 and all(rows[0].cells):
        rows[0] = Row(rows[0].line, ["", *rows[0].cells])  # a header with no corner
    used = max(len(cells) - _blanks_at_end(cells) for cells in full)
    for row in rows:
        if len(row.cells) < used or any(row.cells[length:]):
            raise at_line(
                row.line,
                f"there are {len(row.cells)} cells here and {length} in other rows; give each "
                "row one cell a column, and keep nothing else beside the table.",
            )
    padded = [row.cells + [""] * (length - len(row.cells)) for row in rows]
    kept = [j for j, column in enumerate(zip(*padded, strict=False)) if any(column)]
    if len(kept) < length:
        padded = [[cells[j] for j in kept] for cells in padded]
    return [Row(row.line, cells[: len(kept)]) for row, cells in zip(rows, padded, strict=True)]


def _blanks_at_end(cells: list[str]) -> int:
    return len(cells) - len(list(dropwhile(lambda cell: not cell, reversed(cells))))


def _is_title(grid: Grid, row: Row, below: Row, length: int, width: int) -> bool:
    """Judge a leading row, given the `length` of the table's rows and its `width` when filled."""
    filled, is_full_length = row.filled(), len(row.cells) == length
    if not grid.is_word(filled[0]) or (is_full_length and len(filled) > 2 and len(filled) >= width):
        return False
    if is_full_length and not row.cells[0] and len(filled) >= width - 1:
        return False  # a header with an empty corner
    if len(filled) < width - 1 or not any(map(grid.is_value, below.cells)):
        return True
    if len(filled) == width - 1:  # a header with no corner repeats the names down the side
        return below.filled()[0] not in filled
    return len(filled) > width and not is_full_length


def read_square(grid: Grid) -> Square:
    """Return the square table in a grid, whose first row and first column may hold names."""
    rows = table_rows(grid)
    has_header, has_names = _layout(grid, rows)
    header = list(map(from_spreadsheet_text, rows[0].cells[has_names:])) if has_header else None
    body = rows[has_header:]
    side = [from_spreadsheet_text(row.cells[0]) for row in body] if has_names else None
    size = len(body)
    cells, codes = distinct(list(chain.from_iterable(row.cells[has_names:] for row in body)))
    square = Square(
        side or header, cells, codes.reshape(size, size), np.array([r.line for r in body])
    )
    for row, name in zip(body, side or (), strict=False):
        if not name:
            raise at_line(row.line, "the row has no name in its first cell; give it one.")
    if header is not None and "" in header:
        raise at_line(rows[0].line, "a column has no name in the header; give it one.")
    if header is not None and side is not None and header != side:
        square = _matched(square, header, side, rows[0])
    square = square._replace(texts=grid.spelled(cells, square.place))
    if not grid.options.sums_checked and grid.options.header is None and not grid.note.as_json():
        _refuse_totals(square)
    return square


def _layout(grid: Grid, rows: list[Row]) -> tuple[bool, bool]:
    """Return whether the first row, and the first column, hold names."""
    options, top, left = grid.options, rows[0].cells, [row.cells[0] for row in rows]
    height, width = len(rows), len(top)
    header, names = options.header, options.name_column
    if header is None and names is None:
        if height == width:
            header = names = height > 1 and _has_margins(grid, top, left)
        elif all(map(grid.is_word, top[1:] + left[1:])) and min(height, width) > 1:
            pass  # names on both sides, so a row or a column is missing or is too many
        elif height == width + 1 and _could_be_names(grid, top):
            header, names = True, False
        elif width == height + 1 and _could_be_names(grid, left):
            header, names = False, True
    elif header is None:
        header = height > width - bool(names)
    elif names is None:
        names = width > height - header
    if header is None or not 0 < height - header == width - bool(names):
        raise FormatError(
            f"lines {rows[0].line} to {rows[-1].line}: the table has {height} row(s) and {width} "
            "column(s), so it is not square; remove totals and remarks, pass header=True or "
            'name_column=True if numbers serve as names, or format="edges" for a list of '
            "transitions."
        )
    return bool(header), bool(names)


def _has_margins(grid: Grid, top: list[str], left: list[str]) -> bool:
    if grid.is_value(top[0]):
        return False
    if set(top[1:]) == set(left[1:]) and all(top[1:]):
        return True
    return all(map(grid.is_word, top[1:])) or all(map(grid.is_word, left[1:]))


def _could_be_names(grid: Grid, cells: list[str]) -> bool:
    """Numbers pass as names only if they count upwards and a wrong guess would not go unseen."""
    if any(map(grid.is_word, cells)):
        return True
    numbers = typed_names(cells)
    rising = len(cells) > 1 and numbers == sorted(set(numbers))
    return grid.options.sums_checked and rising and all(map(str.isdigit, cells))


def _matched(square: Square, header: list[str], side: list[str], top: Row) -> Square:
    """Put the columns in the order of the rows."""
    counting = list(map(str, range(len(side))))
    if sorted(header) == sorted(side):
        column = {name: j for j, name in enumerate(header)}
        return square._replace(codes=square.codes[:, [column[name] for name in side]])
    if not top.cells[0] and counting in (header, side) and not set(header) & set(side):
        return square._replace(names=header if side == counting else side)
    stray = next(iter(Counter(header) - Counter(side)))
    raise at_line(
        top.line,
        f"the column {excerpt(stray)} has no row of that name; the header and the first column "
        "must name the same states (if the word is a parameter, declare it with symbols=).",
    )


def _refuse_totals(square: Square) -> None:
    """With weights, a margin of totals would pass for one more state."""
    if square.names is None or square.names[-1].lower() not in _TOTALS:
        return
    *parts, last = (read_rational(square.texts[code]) or 0 for code in square.codes[0])
    if square.names[-1].lower() != "all" or sum(parts) == last:
        raise at_line(
            int(square.lines[-1]),
            f"{excerpt(square.names[-1])} looks like a margin of totals; delete its row and "
            "column, or pass header=True if it is a state.",
        )
