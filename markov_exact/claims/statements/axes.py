"""Read the values that one key of a claim's ranges takes."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.errors import (
    ExpressionError,
    InputError,
    MarkovError,
    TooLargeError,
    excerpt,
    unknown_name,
)
from markov_exact.limits import watched, whole_number
from markov_exact.modelling.grids import is_interval, whole_or_text
from markov_exact.modelling.keys import NUMERIC, is_nested, several_values
from markov_exact.modelling.landscape_keys import whole_or_formula
from markov_exact.modelling.parameter import Sort
from markov_exact.proof.kernel.domains import Span, read_range, read_span
from markov_exact.proof.kernel.ranges import Range

MAX_INSTANCES = 100_000
_MAX_GENERATED_BITS, _MAX_FORGETFUL_STATES = 10, 16
_FAMILIES: dict[str, dict[str, dict[str, int]]] = {
    "landscape": {"all": {"levels": 2}, "random": {"count": 5, "levels": 4, "seed": 0}},
    "selection": {"all": {}, "random": {"count": 5, "seed": 0}},
    "chain": {"random": {"count": 5, "states": 3, "seed": 0}},
}


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Note on any error the key that caused it, for a file to turn into a line number."""
    try:
        yield
    except MarkovError as error:
        vars(error).setdefault("key", key)
        raise


class Setting(NamedTuple):
    """A value that is not a number: what the model gets, and what a report shows."""

    value: Any
    shown: Any


class Generated(NamedTuple):
    """All the tables of a size, or seeded random ones, as in ``"random:count=3,seed=1"``."""

    key: str
    kind: str
    written: dict[str, int]
    shown: str

    @property
    def open_options(self) -> dict[str, int]:
        """The defaults of the options that are not written, and that a key may set."""
        return {k: x for k, x in _FAMILIES[self.key][self.kind].items() if k not in self.written}

    @property
    def is_every_selection(self) -> bool:
        """Whether it is all stochastic matrices. Its members are then only the extreme ones."""
        return (self.key, self.kind) == ("selection", "all")

    def members(self, bits: int | None, numbers: Mapping[str, Expression]) -> Iterator[Any]:
        """Yield the landscapes, or the matrices, on strings of `bits` bits."""
        options = self.open_options | self.written
        for name in options.keys() & numbers.keys():
            if name in self.written and numbers[name].value != options[name]:
                raise InputError(f"{name} is a key and stands in {self.shown!r} too; keep one.")
            options[name] = _option(name, whole_or_formula(numbers[name]))
        if self.key == "chain":
            size = whole_number("states", options["states"], 1, 2**_MAX_GENERATED_BITS)
        elif bits is None:
            needs = "L" if self.key == "landscape" else "M"
            raise InputError(f"{self.key} = {self.shown!r} needs a value for {needs}.")
        else:
            size = 2 ** whole_number("The number of bits", bits, 1, _MAX_GENERATED_BITS)
        if self.is_every_selection:
            yield from ("identity", "majority")
            if size <= _MAX_FORGETFUL_STATES:  # every population becomes all zeros, or all ones
                row = [1] + [0] * (size - 1)
                yield from ([row] * size, [row[::-1]] * size)
            return
        levels = options.get("levels", 0)
        count = levels**size if self.kind == "all" else options["count"]
        if count * size ** (1 if self.key == "landscape" else 2) > 100 * MAX_INSTANCES:
            raise TooLargeError(f"{self.shown!r} is too many tables of that size; ask for fewer.")
        if self.kind == "all":
            tables = product(range(levels), repeat=size)
            yield from sorted((list(x) for x in tables if min(x) == 0 < max(x)), key=sum)
            return
        # Only random() is promised to give the same numbers in every version of Python.
        draw = random.Random(options["seed"]).random
        for _ in range(count):
            if self.key == "landscape":
                yield _random_table(draw, size, levels)
            else:
                yield [_random_row(draw, size) for _ in range(size)]


def _random_table(draw: Callable[[], float], size: int, levels: int) -> list[int]:
    while len(set(table := [int(draw() * levels) for _ in range(size)])) == 1:
        pass  # a constant landscape has no delta
    return table


def _random_row(draw: Callable[[], float], size: int) -> list[str]:
    weights = [int(draw() * 5) for _ in range(size)]
    weights[int(draw() * size)] += 1
    return [str(Fraction(weight, sum(weights))) for weight in weights]


def read_values(key: str, given: Any, sort: Sort, folder: Path | None = None) -> list[Any]:
    """Return each value: an `Expression`, a `Range`, a `Setting` or a `Generated`."""
    if sort in NUMERIC and sort is not Sort.COUNT and isinstance(given, tuple) and len(given) == 2:
        low, high = given
        raise InputError(
            f'{key} = {excerpt(given)} may be an interval or two points; write "[{low}, {high}]" '
            "in quotes for the interval, or a list for the points."
        )
    listed = several_values(key, given, sort)
    if listed == []:
        raise InputError(f"{key} has no values.")
    items = [given] if listed is None else listed
    if sort in NUMERIC:
        return [_number(key, item, sort) for item in watched(items)]
    if sort in (Sort.LANDSCAPE, Sort.MATRIX):
        return [_table(key, item, folder) for item in items]
    return [Setting(item, item) for item in items]


def read_open_ended(key: str, given: Any) -> Span | None:
    """Return a range that only the prover can cover: endless integers, or ends with variables."""
    is_range = isinstance(given, str) and (".." in given or is_interval(given)) and ":" not in given
    with suppress(MarkovError):  # `read_values` says what is wrong with it
        if is_range and (span := read_span(key, given)).symbols:
            return span
        if is_range and span.is_integer and (span.low is None or span.high is None):
            return span
    return None


def _table(key: str, item: Any, folder: Path | None) -> Setting | Generated:
    if not isinstance(item, str):
        item = item.tolist() if type(item) is np.ndarray else item
        return Setting(item, item if is_nested(item) else " ".join(repr(item).split()))
    kind, _, settings = item.partition(":")
    if kind not in _FAMILIES.get(key, ()):
        is_file = Path(item).suffix and not settings and (key == "chain" or "," not in item)
        return Setting(str(folder / item) if folder and is_file else item, item)
    options, written = _FAMILIES[key][kind], {}
    for setting in filter(None, settings.split(",")):
        name, _, text = map(str.strip, setting.partition("="))
        if name not in options:
            raise unknown_name(f"option of {kind}", name, options)
        written[name] = _option(name, whole_or_text(text))
    return Generated(key, kind, written, item)


def _option(name: str, value: Any) -> int:
    return whole_number(name, value, {"seed": 0, "levels": 2}.get(name, 1), 10**9)


def _number(key: str, item: Any, sort: Sort) -> Expression | Range | Setting:
    if (sort is Sort.INVERSE_TEMPERATURE or key == "temperature") and is_infinity(item):
        return Setting("inf", "inf")
    if isinstance(item, bool):
        raise InputError(f"{key} takes numbers, not {excerpt(item)}.")
    try:
        return read_number(item, key).exact()
    except ExpressionError:
        if not isinstance(item, str) or not item.lstrip().startswith(("(", "[")):
            raise
    if sort is Sort.COUNT:
        raise InputError(f'{key} takes whole numbers; write a run of them as "1..3".')
    span = read_range(key, item)
    return read_number(span.low) if span.is_point else span
