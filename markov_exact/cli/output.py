"""What every command prints with: tables, JSON and exit statuses."""

from __future__ import annotations

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any

_PROSE_WIDTH = 100
_TIE = "\N{NO-BREAK SPACE}"
_SETTING = re.compile(r" (=|in) ([(\[{][^;=]{0,24}?[)\]}])?")  # as in "mu in (0, 1/2]"
_PIPED_WIDTH = 200
_GAP = "   "
_RULED_HEAD = "    \n    \n -- \n" + "    \n" * 5
_MOST_FOLDED_ROWS = 500  # rich takes longer to lay out a row than most rows take to compute


class ExitStatus(IntEnum):
    """What a command tells the shell."""

    FINE = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNDECIDED = 3


def print_json(document: Mapping[str, Any], version: int = 1) -> None:
    """Print results as JSON, every number whole, under the version of their layout."""
    from markov_exact.arithmetic.encoding import to_json

    print(json.dumps({"version": version, **to_json(document)}, indent=2))


def in_command_terms(error: Exception) -> str:
    """Return an error's message with the remedies that it names in Python spelled as options."""
    message = str(error).replace("to_float()", "--float").replace("time_limit()", "--time-limit")
    message = message.replace("memory_limit()", "--memory-limit").replace("subs()", "--set")
    message = re.sub(
        r"; call stationary_distributions\(\).*", "; --states lists each law.", message
    )
    message = re.sub(r"\b(header|name_column)=False", r"--no-\1", message)
    message = re.sub(r"\b(header|name_column)=True", r"--\1", message)
    message = re.sub(r"\b(format|encoding|delimiter|decimal|sheet|digits)=", r"--\1=", message)
    message = re.sub(r"absorbing=\[(.*?)\]", _as_end_options, message)
    return message.replace("-name_column", "-name-column").replace("symbols=", "--symbol=")


def _as_end_options(listed: re.Match[str]) -> str:
    return " ".join(f"--end {name}" for name in re.findall(r"'.*?'|\".*?\"|[^, ]+", listed[1]))


def plain(text: object) -> str:
    """Return `text` with control characters spelled out, so that a name cannot steer a terminal."""
    if (whole := str(text)).isprintable():
        return whole
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in whole)


def print_wrapped(lead: str, text: str, hanging: int | None = None) -> None:
    """Print plain text after `lead`, with further lines indented as far, or by `hanging`."""
    width = min(_PROSE_WIDTH, max(60, shutil.get_terminal_size((_PROSE_WIDTH, 0)).columns))
    indent = " " * (len(lead) if hanging is None else hanging)
    # `plain` leaves no other space that does not break.
    tied = _SETTING.sub(lambda found: found[0].replace(" ", _TIE), plain(text))
    wrapper = textwrap.TextWrapper(
        width, lead, indent, break_long_words=False, break_on_hyphens=False
    )
    print(wrapper.fill(tied).replace(_TIE, " "))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. Cells are taken as plain text, and folded rather than cut."""
    lines = [[*map(plain, row), *[""] * (len(headers) - len(row))] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    width = sum(widths) + len(_GAP) * (len(widths) - 1)
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    is_plain = width <= room and all(cell.isascii() for line in lines for cell in line)
    if is_plain or len(lines) > _MOST_FOLDED_ROWS:
        head, *body = (_GAP.join(map(str.ljust, cells, widths)).rstrip() for cells in lines)
        print(head, "-" * width, *body, sep="\n")
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.Box(_RULED_HEAD, ascii=True), pad_edge=False, show_edge=False)
    for header in lines[0]:
        table.add_column(Text(header), overflow="fold")
    for row in lines[1:]:
        table.add_row(*map(Text, row))
    Console(width=room).print(table)
