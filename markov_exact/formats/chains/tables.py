"""Chains as tables: a full matrix, or a list of edges."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.edge_lists import Ends, find_ends, find_weights, number_ends
from markov_exact.chains.input.headings import plain_name, says_by_columns, time_of, typed_names
from markov_exact.chains.input.layout import HeadedCells, lay_out, refuse_blanks, require_direction
from markov_exact.chains.input.quantities import check_remarks
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.sums import Cells, rough_numbers
from markov_exact.errors import FormatError, excerpt
from markov_exact.formats.chains.export import Export
from markov_exact.formats.chains.listing import Listing, shown_names
from markov_exact.formats.fields import distinct
from markov_exact.formats.files import at_line, from_spreadsheet_text
from markov_exact.formats.options import Options
from markov_exact.formats.tables.framing import table_rows
from markov_exact.formats.tables.grids import Grid, Row, is_percentage, write_rows
from markov_exact.formats.tables.squares import read_block
from markov_exact.limits import magnitude, require_affordable


def read_table(path: Path, options: Options, is_workbook: bool = False) -> Listing:
    """Return the matrix in a table, or its edges if two of its columns hold states."""
    grid = Grid(path, options, is_workbook)
    headings, rows = _headed_rows(grid)
    ends = None if grid.note.as_json() else _ends(headings, rows)
    return _matrix(grid) if ends is None else _edges(grid, headings, rows, ends)


def read_edges(path: Path, options: Options) -> Listing:
    """Return the rows "source, target, probability" of a table."""
    grid = Grid(path, options)
    headings, rows = _headed_rows(grid)
    ends = None
    with suppress(FormatError):  # that it might be a matrix is no doubt here
        ends = _ends(headings, rows) if any(headings) else None
    if not rows or (ends is None and len(headings) not in (2, 3)):
        raise at_line(grid.rows[0].line, "expected rows of a source, a target and a probability.")
    return _edges(grid, headings, rows, ends or Ends(0, 1, is_directed=not any(headings)))


def _matrix(grid: Grid) -> Listing:
    block, reading = read_block(grid), grid.options.reading or Reading()
    texts, (height, width) = [text or "0" for text in block.texts], block.codes.shape
    is_blank = block.codes == block.texts.index("") if "" in block.texts else None

    def rough(places: Array) -> Array:
        used, codes = np.unique(block.codes.take(places), return_inverse=True)
        return rough_numbers([texts[code] for code in used.tolist()])[codes]

    def place(row: int) -> str:
        return f"line {block.lines[row]}"

    places = np.arange(height * width).reshape(height, width)
    names, rows, columns = block.names, np.arange(height), np.arange(width)
    remarks = grid.remarks(block.lines[0], block.lines[-1], (block.side and block.top) or ())
    if not reading.rates and any(map(is_percentage, texts[:2])):
        remarks.append("%")
    if block.side is not None and block.top is not None:
        words = block.captions, block.corner, block.may_number
        table = HeadedCells(block.side, block.top, places, rough, is_blank, place, *words)
        names, rows, columns, places, reading = lay_out(table._replace(remarks=remarks), reading)
    else:
        if is_blank is not None:
            refuse_blanks(is_blank, place, reading)
        cells = cache(lambda: Cells.of_table(rough(places.ravel()).reshape(places.shape)))
        check_remarks(remarks, "", cells, reading)
        if reading.convention is None and (against := list(filter(says_by_columns, remarks))):
            require_direction(cells(), names or range(height), reading, against)
    codes = block.codes.take(places.ravel())
    if places.size < block.codes.size:  # the totals need not be read
        used, codes = np.unique(codes, return_inverse=True)
        texts = [texts[code] for code in used.tolist()]
    return Listing(
        len(names or rows),
        np.repeat(rows, len(columns)),
        np.tile(columns, len(rows)),
        codes,
        texts,
        block.lines[places[:, 0] // width].repeat(len(columns)),
        names and list(map(str, names)),
        note=grid.note,
        convention=reading.convention,
    )


def _headed_rows(grid: Grid) -> tuple[list[str], list[Row]]:
    """Return the headings that a list of edges would have, all empty if none, and its rows."""
    is_pairs = all(len(row.filled()) <= 2 for row in grid.rows)
    rows = grid.rows if is_pairs else table_rows(grid)
    top, header = rows[0].cells, grid.options.header
    if header is None:
        header = _is_header(grid, top, rows[1:], is_pairs)
    return (top, rows[1:]) if header else ([""] * len(top), rows)


def _is_header(grid: Grid, top: list[str], rows: list[Row], is_pairs: bool) -> bool:
    """Tell a header from a first edge, whose weight may be a symbol, a slip, or left out."""
    is_timed = len({time_of(cell) or 0 for cell in top}) > 1
    is_worded = len(top) > 2 and not any(map(grid.is_value, top))
    if is_worded and (is_timed or len(top) > 3 or not top[0]):
        return True
    named = set(filter(grid.is_word, top))
    if is_timed and len(named) > 1 and all(named.isdisjoint(row.cells) for row in rows):
        return True  # the weights may be headed by a year, or by pandas' 0
    if not (is_worded or (is_timed and (is_pairs or top[-1] in grid.options.symbols))):
        return False
    states = {cell for row in rows for cell in row.cells[:2]}
    return states.isdisjoint(top[:2]) or (is_worded and top[2] in states)


def _ends(headings: list[str], rows: list[Row]) -> Ends | None:
    def column(j: int) -> set[str]:
        return {row.cells[j] for row in rows if j < len(row.cells)}

    return find_ends(headings, column, len(rows))


def _edges(grid: Grid, headings: list[str], rows: list[Row], ends: Ends) -> Listing:
    width = len(headings)
    for row in rows:
        if len(row.cells) != width or not (row.cells[ends.source] and row.cells[ends.target]):
            raise _not_whole(row)
        if width > 3 and "Undirected" in row.cells[2:]:
            raise at_line(row.line, "the edge is undirected; list each direction as an edge.")
    names, sources, targets = _end_names(grid, rows, ends)
    if len(rows) > 2 and not grid.note.as_json():
        may_be_headed = not any(headings) and grid.options.header is None
        _refuse_lone_edges(grid, rows, sources, targets, may_be_headed)
    lines = np.array([row.line for row in rows])

    def column(j: int) -> list[str]:
        return [row.cells[j] for row in rows]

    def spelled(j: int) -> tuple[list[str], Array]:
        cells, codes = distinct(column(j))
        return grid.spelled(cells, lambda code: f"line {lines[np.argmax(codes == code)]}"), codes

    def rough(j: int) -> Array:
        try:
            texts, codes = spelled(j)
        except FormatError:
            if width == 3:
                raise
            return np.full(len(rows), np.nan)  # one of several columns, such as dates
        return rough_numbers(texts)[codes]

    reading = grid.options.reading or Reading()
    remarks = grid.remarks(rows[0].line, rows[-1].line, headings)
    edges = sources, targets
    weights = find_weights(headings, ends, edges, names, column, rough, reading, remarks)
    texts, codes = (["1"], np.zeros(len(rows), np.int64)) if weights is None else spelled(weights)
    if "" in texts:
        raise _not_whole(rows[int(np.argmax(codes == texts.index("")))])
    return Listing(len(names), sources, targets, codes, texts, lines, names, note=grid.note)


def _refuse_lone_edges(
    grid: Grid, rows: list[Row], sources: Array, targets: Array, may_be_headed: bool
) -> None:
    """Headings in unknown words, or a remark, would pass for two states that no other row has."""
    uses = np.bincount(np.append(sources, targets))
    is_lone = (uses[sources] == 1) & (uses[targets] == 1)
    first, last = rows[0], rows[-1]
    is_worded = [sum(map(grid.is_word, row.cells)) > 1 for row in (first, last)]
    if is_lone[0] and is_worded[0] and may_be_headed:
        raise at_line(
            first.line,
            f"{excerpt(first.cells)} may be headings, or a transition between states that occur "
            "nowhere else; pass header=True for headings, and header=False if not.",
        )
    if is_lone[-1] and is_worded[1] and not is_lone[:-1].any():
        raise at_line(last.line, "this may be a remark; delete it, or if not, move it up.")


def _end_names(grid: Grid, rows: list[Row], ends: Ends) -> tuple[list[str], Array, Array]:
    """Return the states, and the position among them of each edge's source and target."""
    sources, targets = ([row.cells[j] for row in rows] for j in ends[:2])
    floated = [any(name.endswith(".0") for name in set(cells)) for cells in (sources, targets)]
    if any(floated) and not grid.note.as_json():
        plain = [list(map(plain_name, cells)) for cells in (sources, targets)]
        is_mixed = len({*plain[0], *plain[1]}) < len({*sources, *targets})
        if is_mixed or not all(floated):  # a column, or some rows, went through floats
            sources, targets = plain
    (first, down), (second, across) = distinct(sources), distinct(targets)
    known = {*first, *second}
    for row in grid.rows:  # a damaged first or last edge looks like a title or a remark
        is_above = row.line < rows[0].line and len(row.filled()) < len(rows[0].filled())
        if (is_above or row.line > rows[-1].line) and known.issuperset(row.filled()[:2]):
            raise _not_whole(row)
    both = typed_names(list(map(from_spreadsheet_text, first + second)))
    names, starts, stops = number_ends(both[: len(first)], both[len(first) :])
    return list(map(str, names)), starts[down], stops[across]


def _not_whole(row: Row) -> FormatError:
    return at_line(
        row.line,
        f"{excerpt(row.cells)} is not a whole edge; complete it. If a blank repeats the name above "
        "it, fill it in, or save from pandas with merge_cells=False.",
    )


def write_table(export: Export, path: Path, delimiter: str) -> None:
    """Write the full matrix. Names, if any, go along both sides, and the note in the corner."""
    size = export.size
    require_affordable(
        f"A table of {magnitude(size)} by {magnitude(size)} cells",
        memory=30 * size**2,
        way_out="write .json, .drn or .edges, which leave out zeros",
    )
    cells = np.full((size, size), "0", dtype=object)
    cells[export.rows, export.columns] = np.array(export.texts, dtype=object)[export.codes]
    names, rows = shown_names(export.chain.states), cells.tolist()
    corner = export.note(shows_names=True).as_text()
    if corner or names != list(map(str, range(size))):
        rows = [[corner, *names], *([name, *row] for name, row in zip(names, rows, strict=True))]
    write_rows(path, rows, delimiter, names)


def write_edges(export: Export, path: Path) -> None:
    """Write one transition a line, with tabs between source, target and probability."""
    names = shown_names(export.chain.states)
    note = export.note(shows_names=isinstance(typed_names(names)[0], str)).as_text()
    rows = [[names[row], names[column], text] for row, column, text in export.entries()]
    write_rows(path, [[f"# {note}"], *rows] if note else rows, "\t", names)
