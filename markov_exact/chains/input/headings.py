"""Match the names along the two sides of a table, and tell from headings which come first."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise, product, takewhile
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.states import ListedStates
from markov_exact.errors import FormatError, excerpt

_TIMES = {
    **dict.fromkeys(["from", "source", "src", "origin", "previous", "prev", "before", "row"], -1),
    **dict.fromkeys(["old", "lag", "yesterday", "sources"], -1),
    **dict.fromkeys(["current", "today"], 0),
    **dict.fromkeys(["to", "target", "dst", "destination", "next", "after", "column"], 1),
    **dict.fromkeys(["new", "tomorrow", "targets"], 1),
}
_HINTS = {
    **dict.fromkeys(["start", "begin", "initial", "first", "prior", "earlier"], -1),
    **dict.fromkeys(["last", "past", "orig", "pre", "baseline"], -1),
    **dict.fromkeys(["end", "final", "second", "later", "dest", "post"], 1),
    **dict.fromkeys(["col", "following", "followup", "future", "successor"], 1),
}
_FILLERS = {"state", "status", "node", "id"}
_AXES = ("row", "rows", "column", "columns")
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
# A number, a Chinese or Japanese character, or a word, of which camelCase has several.
_WORD = re.compile(r"\d+|[\u3040-\u9fff]|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z\u3040-\u9fff]+")
_JOINTS = " _:.=,()[]>→"
_MOST_AFFIX_WORDS = 4


class Sides(NamedTuple):
    """The states, the position among them of each row and column, and each side's shared words."""

    names: list[Any]
    rows: Array
    columns: Array
    affixes: tuple[str, str] = ("", "")


def words(heading: str) -> list[str]:
    """Return the words of a heading, in lower case.

    >>> words("fromState_2")
    ['from', 'state', '2']
    """
    return [word.lower() for word in _WORD.findall(heading)]


def times(heading: str) -> list[int]:
    """Return -1, 0 or 1 for each word of a heading that means earlier, now or later."""
    return [_TIMES[word] for word in words(heading) if word in _TIMES]


def time_of(heading: str) -> int | None:
    """Return -1, 0 or 1 if the words of a heading agree on earlier, now or later."""
    found = set(times(heading))
    return found.pop() if len(found) == 1 else None


class Order(Enum):
    """What two headings say about which of them is that of the sources."""

    FORWARD = auto()
    BACKWARD = auto()
    MAYBE_BACKWARD = auto()
    UNKNOWN = auto()


def order_of(first: str, second: str) -> Order:
    """Follow the words in which two headings differ: those of "loan to value" tell no time.

    >>> order_of("state", "previous state").name, order_of("after treatment", "followup").name
    ('BACKWARD', 'MAYBE_BACKWARD')
    """
    left, right = set(words(first)), set(words(second))
    own = left - right, right - left
    before, after = (time_of(" ".join(part)) for part in own)
    if (before or 0) <= (after or 0):
        return Order.FORWARD if (before or 0) < (after or 0) else Order.UNKNOWN
    # Targets seldom come first, so it takes headings that are understood whole: "after surgery"
    # may well be before "today".
    is_clear = all(
        time is not None or part <= _FILLERS
        for time, part in zip((before, after), own, strict=True)
    )
    is_sure = is_clear and (left ^ right) - _FILLERS <= _TIMES.keys()
    return Order.BACKWARD if is_sure and first and second else Order.MAYBE_BACKWARD


def says_by_columns(remark: str) -> bool:
    """Return whether a title or a remark may say that the columns hold the sources.

    >>> says_by_columns("From (columns) to (rows)"), says_by_columns("from row to column")
    (True, False)
    >>> says_by_columns("Columns: current state"), says_by_columns("Columns: current; rows: old")
    (True, False)
    """
    found = words(re.sub("(Row|Column) Labels", "", remark))  # Excel's words on every pivot table
    axes = [word.startswith("column") for word in found if word in _AXES]
    when = [_TIMES[word] for word in found if word in _TIMES and word not in _AXES]
    when = when or [_HINTS[word] for word in found if word in _HINTS]
    if not when:  # it says something of rows or columns that is not understood
        return bool(axes)
    # "Current" is the source, unless something earlier is named too.
    return bool(axes) and axes[0] == (when[0] == min(*when, 0))


def says_targets_first(remark: str) -> bool:
    """Return whether a remark seems to list the columns of a list with the targets first.

    >>> says_targets_first("target, source, weight"), says_targets_first("fit to data from 2020")
    (True, False)
    """
    when = [_TIMES.get(word) if word not in _AXES else None for word in words(remark)]
    return (1, -1) in pairwise(when)


def lateness(heading: str) -> tuple[int, int]:
    """Return a rank in time by signs that are too weak to follow, but reason enough to ask.

    >>> lateness("start") < lateness("state t") < lateness("state t+1") < lateness("2024")
    True
    """
    by_words = sum(_HINTS.get(word, 0) for word in words(heading))
    return by_words, sum(map(int, re.findall(r"-?[0-9]{1,8}", heading)))


def typed_names(texts: Sequence[str]) -> list[Any]:
    """Return names as integers if all are written as such, so that "01" stays text."""
    return list(map(int, texts) if all(map(_INTEGER.fullmatch, texts)) else texts)


def plain_name(name: Any) -> str:
    """Return a name as text, and without the ".0" that a column of floats gives an integer."""
    text = str(name)
    return text[:-2] if text.endswith(".0") and _INTEGER.fullmatch(text[:-2]) else text


def is_numbering(names: Sequence[Any]) -> bool:
    """Return whether the names are the numbers that pandas or R gives to rows or columns."""
    texts = list(map(str, names))
    return any(texts == list(map(str, range(first, first + len(texts)))) for first in (0, 1))


def shared_sides(side: list[Any], top: list[Any]) -> Sides | None:
    """Match rows with columns under the strictest spelling that pairs the most, if any does.

    >>> shared_sides(["from low", "from high"], ["to High", "to low", "to gone"]).names
    ['high', 'low', 'gone']
    """
    if not side or not top or len(set(side)) < len(side) or len(set(top)) < len(top):
        return None
    best, shared = (side, top, side, top), len(set(side) & set(top))
    if shared == min(len(side), len(top)):
        return _merged(*best)
    texts, affixes = (list(map(plain_name, side)), list(map(plain_name, top))), ("", "")
    spellings = [((texts[0], texts[0], ""), (texts[1], texts[1], ""))]
    spellings.append((_spelling(texts[0], ""), _spelling(texts[1], "")))
    if set(spellings[1][0][1]).isdisjoint(spellings[1][1][1]):
        spellings += product(_without_affixes(texts[0]), _without_affixes(texts[1]))
    for (rows, row_keys, row_affix), (columns, column_keys, column_affix) in spellings:
        count = len(set(row_keys) & set(column_keys))
        if count > shared and len(set(row_keys)) + len(set(column_keys)) == len(side) + len(top):
            best, shared = (rows, columns, row_keys, column_keys), count
            affixes = row_affix, column_affix
    if not shared:
        return None
    sides = _merged(*best)
    names = sides.names if best[0] is side else typed_names(sides.names)
    return sides._replace(names=names, affixes=affixes)


def match_sides(side: list[Any], top: list[Any], may_number: bool) -> Sides:
    """Return the states of a table. If `may_number`, one side may only count its lines."""
    for names in (side, top):
        ListedStates(names)  # refuses a repeated name
    sides, order = shared_sides(side, top), np.arange(len(side))
    numbered = [names for names in (side, top) if may_number and is_numbering(names)]
    is_named = sides is not None and (not any(sides.affixes) or times(" ".join(sides.affixes)))
    if numbered and len(side) == len(top) and not is_named:
        if sides is None or len(sides.names) > len(side) or (sides.columns == order).all():
            return Sides(top if numbered[0] is side else side, order, order)
        raise FormatError(
            f"The numbers {excerpt(numbered[0])} may count the lines of the table, or stand for "
            "the names on its other side, which come in another order; name both sides alike."
        )
    if sides is None:
        raise FormatError(
            f"The column {excerpt(top[0])} has no row of that name, nor has any other; name rows "
            "and columns after the same states. If the first row is a title, pass header=False; "
            'for a list of transitions, head its columns "from", "to" and "probability".'
        )
    return sides


def _merged(side: list[Any], top: list[Any], row_keys: list[Any], column_keys: list[Any]) -> Sides:
    """List the states as the rows do, unless the columns name them all and more."""
    order = column_keys if set(row_keys) < set(column_keys) else [*row_keys, *column_keys]
    position = {key: i for i, key in enumerate(dict.fromkeys(order))}
    names = dict(zip(column_keys, top, strict=True))
    for key, name in zip(row_keys, side, strict=True):
        # A column of numbers has lost the zeros in front that a header keeps.
        if not (isinstance(name, str) and name.isdigit() and key in names):
            names[key] = name
    rows, columns = (np.array([position[key] for key in keys]) for keys in (row_keys, column_keys))
    return Sides([names[key] for key in position], rows, columns)


def _spelling(names: list[str], affix: str) -> tuple[list[str], list[str], str]:
    return names, list(map(loosely, names)), affix


def loosely(name: str) -> str:
    """Return a name without its case, zeros in front, or its way of coding accents and spaces."""
    if name.isdigit():
        return name.lstrip("0")
    return re.sub(r"[\s._]+", " ", unicodedata.normalize("NFKC", name).casefold())


def _without_affixes(names: list[str]) -> Iterator[tuple[list[str], list[str], str]]:
    """Yield the names with ever more of the words cut off that all begin or end with."""
    found = [list(_WORD.finditer(name)) for name in names]
    parts = [[word[0] for word in name] for name in found]
    head, tail = _common_start(parts), _common_start([name[::-1] for name in parts])
    for first, last in product(range(len(head) + 1), range(len(tail) + 1)):
        if first + last < min(map(len, parts)):
            bare = [_cut(*pair, first, last) for pair in zip(names, found, strict=True)]
            yield _spelling(bare, " ".join([*head[:first], *tail[:last]]))


def _common_start(parts: list[list[str]]) -> list[str]:
    common = takewhile(lambda column: len(set(column)) == 1, zip(*parts, strict=False))
    return [column[0] for column in common][:_MOST_AFFIX_WORDS]


def _cut(name: str, found: list[re.Match[str]], first: int, last: int) -> str:
    """Return a name without its `first` and `last` few words, and what joins them to the rest."""
    start, end = found[first - 1].end() if first else 0, found[-last].start() if last else None
    return re.sub(r"^-(?=\D)|(?<=\d)-$", "", name[start:end]).strip(_JOINTS)
