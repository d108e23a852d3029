"""TSPLIB files: distances given outright, or by coordinates and the library's rounding rules."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from itertools import product

from flint import fmpq

from markov_exact.errors import FormatError, excerpt, unknown_name
from markov_exact.formats.files import at_line
from markov_exact.formats.numbers import read_formulas
from markov_exact.landscapes.tours import require_few_cities

Point = list[fmpq]

_KEYWORD = re.compile(r"([A-Z][A-Z_]+)\s*:?\s*(.*)")
_HALF = fmpq(1, 2)
# Which cells (i, j) are listed, row by row. A triangle by columns is the other one by rows.
_LISTED: dict[str, Callable[[int, int], bool]] = {
    "FULL_MATRIX": lambda i, j: True,
    **dict.fromkeys(["UPPER_ROW", "LOWER_COL"], lambda i, j: i < j),
    **dict.fromkeys(["LOWER_ROW", "UPPER_COL"], lambda i, j: i > j),
    **dict.fromkeys(["UPPER_DIAG_ROW", "LOWER_DIAG_COL"], lambda i, j: i <= j),
    **dict.fromkeys(["LOWER_DIAG_ROW", "UPPER_DIAG_COL"], lambda i, j: i >= j),
}


def _gaps(a: Point, b: Point) -> Point:
    return [abs(x - y) for x, y in zip(a, b, strict=True)]


def _square(a: Point, b: Point) -> fmpq:
    return sum(gap * gap for gap in _gaps(a, b))


def _root_rounded(square: fmpq) -> int:
    # floor(r + 1/2) = floor((floor(2r) + 1) / 2), and floor(2r) is the integer root of 4 r**2.
    return (math.isqrt(int((4 * square).floor())) + 1) // 2


def _root_ceiling(square: fmpq) -> int:
    root = math.isqrt(int(square.floor()))
    return root + bool(root * root < square)


def _geographical(a: Point, b: Point) -> int:
    """TSPLIB defines this distance by a program in doubles, with these constants."""

    def radians(degrees_and_minutes: fmpq) -> float:
        if abs(degrees_and_minutes) > 360:
            raise FormatError("GEO coordinates are degrees and minutes, at most 360; correct them.")
        value = int(degrees_and_minutes.p) / int(degrees_and_minutes.q)
        return 3.141592 * (int(value) + 5 * (value - int(value)) / 3) / 180

    (north_a, east_a), (north_b, east_b) = map(radians, a), map(radians, b)
    q1, q2, q3 = map(math.cos, (east_a - east_b, north_a - north_b, north_a + north_b))
    cosine = max(-1.0, min(1.0, ((1 + q1) * q2 - (1 - q1) * q3) / 2))
    return int(6378.388 * math.acos(cosine) + 1)


_METRICS: dict[str, Callable[[Point, Point], int]] = {
    **dict.fromkeys(["EUC_2D", "EUC_3D"], lambda a, b: _root_rounded(_square(a, b))),
    **dict.fromkeys(["MAN_2D", "MAN_3D"], lambda a, b: int((sum(_gaps(a, b)) + _HALF).floor())),
    **dict.fromkeys(["MAX_2D", "MAX_3D"], lambda a, b: int((max(_gaps(a, b)) + _HALF).floor())),
    "CEIL_2D": lambda a, b: _root_ceiling(_square(a, b)),
    "ATT": lambda a, b: _root_ceiling(_square(a, b) / 10),
    "GEO": _geographical,
}


def read_tsplib(text: str) -> list[list[fmpq]]:
    """Return the distances of a TSP or an ATSP. The diagonal, a filler in this format, is 0."""
    facts, sections = _parts(text)
    if facts.get("TYPE", "TSP") not in ("TSP", "ATSP") or "FIXED_EDGES_SECTION" in sections:
        raise FormatError("Only a TYPE of TSP or ATSP, with no fixed edges, can be read.")
    if not re.fullmatch("[0-9]{1,18}", facts.get("DIMENSION", "")):
        raise FormatError("The number of cities is missing; add a line such as 'DIMENSION: 5'.")
    size = int(facts["DIMENSION"])
    require_few_cities(size)
    cells = list(product(range(size), repeat=2))
    if (metric := facts.get("EDGE_WEIGHT_TYPE", "")) == "EXPLICIT":
        if (shape := facts.get("EDGE_WEIGHT_FORMAT", "")) not in _LISTED:
            raise unknown_name("EDGE_WEIGHT_FORMAT", shape, _LISTED)
        listed = [cell for cell in cells if _LISTED[shape](*cell)]
        numbers = _numbers(sections, "EDGE_WEIGHT_SECTION", len(listed))
        given = dict(zip(listed, numbers, strict=True))
        distance = {(j, i): value for (i, j), value in given.items()} | given
    elif metric in _METRICS:
        width = 4 if metric.endswith("3D") else 3
        numbers = _numbers(sections, "NODE_COORD_SECTION", size * width)
        rows = sorted(numbers[start : start + width] for start in range(0, len(numbers), width))
        if len({row[0] for row in rows}) < size:
            raise FormatError("Two cities in NODE_COORD_SECTION have one number; renumber them.")
        distance = {(i, j): fmpq(_METRICS[metric](rows[i][1:], rows[j][1:])) for i, j in cells}
    else:
        raise unknown_name("EDGE_WEIGHT_TYPE", metric, ["EXPLICIT", *_METRICS])
    return [[distance[i, j] if i != j else fmpq(0) for j in range(size)] for i in range(size)]


def _parts(text: str) -> tuple[dict[str, str], dict[str, list[tuple[int, str]]]]:
    """Return the value of each keyword, and the words of each section with their lines."""
    facts: dict[str, str] = {}
    sections: dict[str, list[tuple[int, str]]] = {}
    current = None
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line == "EOF":
            break
        if keyword := _KEYWORD.fullmatch(line):
            name, line = keyword.groups()
            current = sections.setdefault(name, []) if name.endswith("_SECTION") else None
            facts[name] = next(iter(line.split()), "")
        elif line and current is None:
            raise at_line(number, f"expected 'KEYWORD: value', not {excerpt(line)}.")
        if current is not None:
            current.extend((number, word) for word in line.split())
    return facts, sections


def _numbers(sections: dict[str, list[tuple[int, str]]], name: str, count: int) -> list[fmpq]:
    words = sections.get(name, [])
    if len(words) != count:
        raise FormatError(f"{name} has {len(words)} numbers, not {count}; check the DIMENSION.")
    formulas = read_formulas([word for _, word in words], lambda i: f"line {words[i][0]}")
    for (line, word), formula in zip(words, formulas, strict=True):
        if formula.value is None:
            raise at_line(line, f"expected a decimal, not {excerpt(word)}.")
    return [formula.value for formula in formulas]
