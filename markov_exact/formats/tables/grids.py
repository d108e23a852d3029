"""`Grid`: the cells of a text table or a worksheet, and how their numbers are spelled."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from markov_exact.chains.input.headings import time_of
from markov_exact.chains.input.numerals import NOT_ARITHMETIC, no_plain_number
from markov_exact.errors import ExpressionError, FormatError, excerpt
from markov_exact.formats.files import (
    at_line,
    csv_rows,
    extension,
    from_spreadsheet_text,
    read_text,
    spreadsheet_text,
    write_text,
)
from markov_exact.formats.notes import PREFIX, Note
from markov_exact.formats.numbers import Place, read_formula
from markov_exact.formats.options import Options
from markov_exact.formats.tables.workbooks import read_sheet
from markov_exact.limits import require_affordable

_DELIMITERS = "\t;,| "
_SAMPLED_LINES = 50
_MEMORY_PER_ROW = 700
_COMMENT = re.compile(r"^[ \t]*(?:#(?:[ \t].*)?|```\w*)$", re.MULTILINE)
_COMMENTED_HEADER = re.compile(r"\A((?:#.*\n)*)# +(\w+(?:[,;\t ]+\w+){1,2}) *\n(?=([^#\n].*))")
_PRINTED_ARRAY = re.compile(r"\s*+\[\s*+\[[-+0-9.,eE/\s\[\]]++")
_R_MARGINS = re.compile(r"\[,[0-9]+\]|\[[0-9]+,\]")
_ATTRIBUTES = re.compile(r"(?<=\s)\{(?:'weight': ([^,{}\n]++))?\}$", re.MULTILINE)
_UNSIGNED = re.compile(r"[0-9]+(?:\.[0-9]*)?")
_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?[0-9][0-9.,/\xa0\u202f]*+(?:[eE][-+]?[0-9]+)?\s*%?")
# Lines of decimals and fractions, which need no respelling.
_PLAIN_LINES = re.compile(r"(?:-?[0-9]++(?:/[0-9]++|(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+)\n)*+")
_THOUSANDS_SPACE = re.compile(r"(?<=[0-9])[\xa0\u202f](?=[0-9]{3}(?![0-9]))")
_SPACED = re.compile(r"[1-9][0-9]{0,2}(?:[ '\u2019][0-9]{3})+(?:[.,][0-9]+)?")
# One mark, which could as well separate thousands as decimals.
_DOUBTFUL = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_ONE_MARK = re.compile(r"[-+]?[0-9]*+([.,])[0-9]++(?:[eE][-+]?[0-9]+)?")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"),
    ",": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"),
}


class Row(NamedTuple):
    """A row that is not blank, and its line in the file."""

    line: int
    cells: list[str]

    def filled(self) -> list[str]:
        """Return the cells that are not empty."""
        return list(filter(None, self.cells))


class Grid:
    """The rows of a table, with their cells trimmed, and the note that one of them may hold."""

    def __init__(self, path: Path, options: Options, is_workbook: bool = False) -> None:
        self.options, self.note, self.delimiter = options, Note(), ""
        self._first_lines: list[str] = []
        self._comments: list[str] = []
        if is_workbook or extension(path) == "xlsx":
            rows = read_sheet(path, options.sheet, self._has_unmarked_weights)
        else:
            text = read_text(path, options.encoding)
            self._comments = [x[0] for x in _COMMENT.finditer(text)] if "#" in text else []
            text = _bare(text)
            self._first_lines = text.split("\n", _SAMPLED_LINES)[:-1]
            require_affordable(
                "Reading this table",
                memory=_MEMORY_PER_ROW * text.count("\n"),
                way_out="store it as .npz, .npy or .tra",
            )
            self.delimiter = options.delimiter or _find_delimiter(text)
            rows = _split_whole(text, self.delimiter)
        self.rows = []
        for line, raw in rows:
            cells = list(map(str.strip, raw))
            if cells and cells[0].removeprefix("# ").startswith(PREFIX):
                self.note, cells[0] = Note.from_text(cells[0]), ""
            if any(cells) and not ("--" in cells[len(cells) // 2] and _is_rule(cells)):
                self.rows.append(Row(line, cells))
        if not self.rows:
            raise FormatError("There is no table in it; check that it is the right file.")
        self.is_value = cache(self._is_value)

    def remarks(self, first: int, last: int, header: Sequence[str]) -> list[str]:
        """Return the comments, and the rows outside the lines `first` to `last` but a `header`."""
        outer = (row.filled() for row in self.rows if not first <= row.line <= last)
        names = set(filter(None, header))
        rows = (" ".join(cells) for cells in outer if not (names and names.issubset(cells)))
        return [*(x for x in self._comments if PREFIX not in x), *rows]

    def _is_value(self, cell: str) -> bool:
        """Return whether a cell is a number or a formula, and so neither empty nor a word."""
        if _NUMERIC.fullmatch(cell) or _SPACED.fullmatch(cell):
            return True
        try:
            read_formula(from_spreadsheet_text(cell), (*self.options.symbols, *self.note.symbols))
        except ExpressionError:
            return False
        return not NOT_ARITHMETIC.fullmatch(cell)

    def is_word(self, cell: str) -> bool:
        """Return whether a cell is filled with something other than a value."""
        return bool(cell) and not self.is_value(cell)

    def is_prose(self, row: Row) -> bool:
        """Return whether a row's cells are spaced as words are in a sentence, with no quotes."""
        if self.delimiter not in (" ", ",", ";") or row.line > len(self._first_lines):
            return False
        sentence = f"{self.delimiter.strip()} ".join(row.cells)
        return self._first_lines[row.line - 1].rstrip() == sentence

    def spelled(self, cells: Sequence[str], place: Place) -> list[str]:
        """Return number cells in the package's own spelling: "12,5 %" becomes "(12.5)/100"."""
        has_points = self.options.decimal == "." or not (
            self.options.decimal or self.delimiter == ";"
        )
        has_points = has_points and not self._may_group_thousands(cells)
        if has_points and _PLAIN_LINES.fullmatch("\n".join([*filter(None, cells), ""])):
            return list(cells)
        bare = [from_spreadsheet_text(cell).removesuffix("%").rstrip() for cell in cells]
        mark = self.options.decimal or self._decimal_mark(bare)
        texts = []
        for position, (cell, text) in enumerate(zip(cells, bare, strict=True)):
            if NOT_ARITHMETIC.fullmatch(text) and not (mark and _GROUPED[mark].fullmatch(text)):
                raise no_plain_number(place(position), cell)
            if mark is None and _DOUBTFUL.fullmatch(text):
                raise FormatError(
                    f"{place(position)}: the mark in {excerpt(cell)} may separate decimals or "
                    'thousands; say which is the decimal mark with decimal="." or decimal=",".'
                )
            if _SPACED.fullmatch(text):
                text = re.sub("[ '\u2019]", "", text)
            elif not text.isascii():
                text = _THOUSANDS_SPACE.sub("", text)
            if "," in text or mark == ",":
                if mark and _GROUPED[mark].fullmatch(text):
                    text = text.replace("," if mark == "." else ".", "").replace(",", ".")
                elif _ONE_MARK.fullmatch(text) and self.options.decimal != ".":
                    text = text.replace(",", ".")
            texts.append(f"({text})/100" if cell.endswith("%") else text)
        self._refuse_two_units(cells, texts, place)
        return texts

    def _refuse_two_units(self, cells: Sequence[str], texts: list[str], place: Place) -> None:
        """Among percentages, a bare 10 may mean 10%, and no sum gives that away in weights."""
        reading = self.options.reading
        if reading is None or not reading.normalize or not any(x.endswith("%") for x in cells):
            return
        for position, text in enumerate(texts):
            if _UNSIGNED.fullmatch(text) and float(text) > 1:
                raise FormatError(
                    f"{place(position)}: {excerpt(cells[position])} stands among percentages. If "
                    "it is one, add its % sign; if it is a count beside them, delete its column."
                )

    @property
    def _has_unmarked_weights(self) -> bool:
        """Whether neither a sum nor the user tells the decimal mark."""
        reading = self.options.reading
        return reading is not None and reading.normalize and not self.options.decimal

    def _may_group_thousands(self, texts: Sequence[str]) -> bool:
        """Return whether the numbers may be counts such as 1.800, which no sum would give away."""
        if self.delimiter in ("", ",") or not self._has_unmarked_weights:
            return False
        return all(_GROUPED[","].fullmatch(text) for text in texts if "." in text)

    def _decimal_mark(self, texts: list[str]) -> str | None:
        """Return the decimal mark if the numbers leave no doubt about it."""
        has_commas = self.delimiter == ";" or any("," in text for text in texts)
        if not has_commas and not self._may_group_thousands(texts):
            return "."
        clear = (_ONE_MARK.fullmatch(text) for text in texts if not _DOUBTFUL.fullmatch(text))
        marks = {match[1] for match in clear if match}
        grouped = [text for text in texts if text.count(".") + text.count(",") > 1]
        marks |= {mark for mark, form in _GROUPED.items() if any(map(form.fullmatch, grouped))}
        return marks.pop() if len(marks) == 1 else None


def is_percentage(text: str) -> bool:
    """Return whether `Grid.spelled` made a text of a cell with a % sign."""
    return text.endswith(")/100")


def _bare(text: str) -> str:
    """Remove comments, code fences, and the brackets that numpy, R and networkx print."""
    if "#" in text or "```" in text:
        text = _COMMENT.sub("", _COMMENTED_HEADER.sub(_header_or_comment, text, count=1))
    text = _R_MARGINS.sub("", text) if "[,1]" in text or "[1,]" in text else text
    if _PRINTED_ARRAY.fullmatch(text):
        return re.sub(r"\] ?,?", "\n", " ".join(text.split())).replace("[", "")
    return _ATTRIBUTES.sub(r"\1", text) if "}\n" in text or text.endswith("}") else text


def _header_or_comment(found: re.Match[str]) -> str:
    """Keep the headings of a list, which numpy and others write behind a "#"."""
    above, line, below = found.groups()
    headings, cells = (re.split(r"[,;\t ]+", part.strip()) for part in (line, below))
    times = [time for time in map(time_of, headings) if time is not None]
    is_header = len(headings) == len(cells) and len(times) == len(set(times)) == 2
    return f"{above}{line}\n" if is_header and not any(map(time_of, cells)) else found[0]


def _is_rule(cells: list[str]) -> bool:
    """Return whether a row is the line under the header of a Markdown table."""
    return all(re.fullmatch(r"(:?--+:?)?", cell) for cell in cells)


def _split(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    if delimiter == " ":
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return csv_rows(text, delimiter)


def _split_whole(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Return the rows, unless a stray quote has made one cell of some of them."""
    if '"' not in text:
        return _split(text, delimiter)
    rows = _split(f"{text}\n.", delimiter)  # a quote that is never closed takes this row too
    swallowed = re.compile(rf"\n.*{re.escape(delimiter)}[0-9.]" if delimiter != " " else r"\n")
    for (before, _), (_, cells) in pairwise([(0, [""]), *rows]):
        if any(map(swallowed.search, cells)) or (cells is rows[-1][1] and cells != ["."]):
            raise at_line(before + 1, "a quote opens here and is not closed; close or delete it.")
    return rows[:-1]


def _find_delimiter(text: str) -> str:
    """Return the delimiter that splits most lines into cells, with a number in the last."""
    sample = "".join(islice(filter(str.strip, io.StringIO(text)), _SAMPLED_LINES))

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [cells for _, cells in _split(sample, delimiter) if len(cells) > 1]
        if delimiter in "| ":  # names and titles hold these too, so they yield to the others
            rows = [cells for cells in rows if not any(map(_holds_delimiter, cells))]
        elif delimiter == ",":  # "0,9 0,1" has decimal commas
            rows = [cells for cells in rows if not re.search(r",\d+ +\d+,", ",".join(cells))]
        ends = [next(filter(None, map(str.strip, reversed(cells))), "") for cells in rows]
        return sum(_NUMERIC.fullmatch(end) is not None for end in ends), len(rows)

    return max(_DELIMITERS, key=merit)


def _holds_delimiter(cell: str) -> bool:
    return bool(re.search("[\t;,]", cell)) and not _ONE_MARK.fullmatch(cell)


def write_rows(
    path: Path, rows: Iterable[Sequence[str]], delimiter: str, names: Iterable[str]
) -> None:
    """Write a text table whose cells stay text in a spreadsheet, whatever its `names` are."""
    # Unquoted, such a name could pass for a comment, or be cut in two by another program.
    quoted = any(re.search(r"^#|[;,]", name) for name in names)
    buffer, guarded = io.StringIO(), cache(spreadsheet_text)
    quoting: Literal[0, 1] = csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerows(map(guarded, row) for row in rows)
    write_text(path, buffer.getvalue())
