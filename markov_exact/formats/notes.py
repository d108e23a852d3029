"""The note: JSON that carries what a format has no place for, such as labels in a CSV file."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz

from markov_exact.arithmetic.decimals import read_rational
from markov_exact.arithmetic.exact import exact, to_fmpq
from markov_exact.errors import FormatError, excerpt
from markov_exact.formats.files import at_line

VERSION = 1
PREFIX = "markov-exact note: "

_MAX_NAME_DEPTH = 50
_LARGEST_JSON_INTEGER = 2**53


@dataclass(frozen=True)
class Note:
    """Facts about a chain, as JSON values. Labels and rewards give states by position."""

    states: list[Any] | None = None  # from `encode`
    labels: dict[str, list[int]] | None = None
    rewards: dict[str, list[list[Any]]] | None = None  # pairs: position, text or encoded float
    start: list[list[Any]] | None = None  # such pairs too; without them it is uniform
    symbols: dict[str, dict[str, bool]] = field(default_factory=dict)  # with sympy's assumptions
    exact: dict[str, str] = field(default_factory=dict)  # what each rounded entry stands for
    floats: bool = False  # the entries are doubles
    normalize: bool = False  # the entries are weights
    to_float: bool = False  # the entries are exact and the answers are floats
    columns: bool = False  # the columns hold the moves out of a state
    added_init: bool = False  # the label "init" is there only because model checkers need it
    checksum: str = ""  # of the file that a note stored beside it belongs to

    def as_json(self) -> dict[str, Any]:
        """Return the facts that differ from the defaults."""
        return {key: value for key, value in vars(self).items() if value}

    def as_text(self) -> str:
        """Return the note as one line of ASCII, or nothing if it has nothing to say."""
        facts = self.as_json()
        return PREFIX + json.dumps({"version": VERSION, **facts}) if facts else ""

    def as_comment(self, mark: str) -> str:
        """Return the note as a comment line that begins with `mark`, if it has something to say."""
        text = self.as_text()
        return text and f"{mark} {text}\n"

    @classmethod
    def from_json(cls, facts: Any) -> Note:
        """Return the note in a JSON object, after checking its form."""
        if not isinstance(facts, dict) or facts.get("version") != VERSION:
            raise FormatError(
                f'It lacks "version": {VERSION}; a newer file needs a newer markov-exact.'
            )
        given = {key: value for key, value in facts.items() if key != "version"}
        for key, value in given.items():
            if key not in _FORMS:
                known = ", ".join(each.name for each in fields(cls))
                raise FormatError(f"{excerpt(key)} is not one of {known}; remove it.")
            if not _has_form(value, _FORMS[key]):
                raise FormatError(f"{key!r} cannot be {excerpt(value)}; write the file again.")
        return cls(**given)

    @classmethod
    def from_text(cls, text: str) -> Note:
        """Return the note that `as_text` wrote."""
        return cls.from_json(load_json(text.partition(PREFIX)[2]))

    @classmethod
    def from_comments(cls, text: str, mark: str) -> Note:
        """Return the note among the comments of a file, or an empty one."""
        found = re.search(f"{re.escape(mark)} {PREFIX}.*", text)
        return cls.from_text(found[0]) if found else cls()


# A list stands for lists of that form, a dict for objects, and a tuple for one item of each form.
_FORMS: dict[str, Any] = {
    "states": [object],
    "labels": {str: [int]},
    "rewards": {str: [(int, object)]},
    "start": [(int, object)],
    "symbols": {str: {str: bool}},
    "exact": {str: str},
    **dict.fromkeys(["floats", "normalize", "to_float", "columns", "added_init"], bool),
    "checksum": str,
}


def _has_form(value: Any, form: Any) -> bool:
    if isinstance(form, dict):
        return isinstance(value, dict) and _has_form(list(value.values()), [form[str]])
    if isinstance(form, list):
        return isinstance(value, list) and all(_has_form(item, form[0]) for item in value)
    if isinstance(form, tuple):
        return (
            isinstance(value, list) and len(value) == len(form) and all(map(_has_form, value, form))
        )
    return form is object or type(value) is form


class DecimalText(str):
    """A JSON number with a point, an exponent or very many digits, kept as it was written."""


def load_json(text: str) -> Any:
    """Return a JSON value in which no number is rounded."""
    try:
        return json.loads(
            text,
            parse_float=DecimalText,
            parse_constant=DecimalText,
            parse_int=lambda digits: int(digits) if len(digits) < 600 else DecimalText(digits),
            object_pairs_hook=_without_repeats,
        )
    except json.JSONDecodeError as error:
        raise at_line(
            error.lineno, f"this is not JSON ({error.msg}, column {error.colno}); correct it."
        ) from None
    except RecursionError:
        raise FormatError("The JSON nests too deeply to be a chain.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise FormatError(f"The key {excerpt(key)} is given twice; keep one.")
        result[key] = value
    return result


def encode(name: Any) -> Any:
    """Return a state's name as a JSON value from which `decode` gets it back.

    >>> encode(("a", 1, Fraction(1, 2)))
    ['a', 1, {'fraction': '1/2'}]
    """
    name = name.item() if isinstance(name, np.generic) else name
    if name is None or isinstance(name, str | bool):
        return name
    if isinstance(name, int):
        return name if abs(name) <= _LARGEST_JSON_INTEGER else {"integer": str(fmpz(name))}
    if isinstance(name, tuple):
        return list(map(encode, name))
    if isinstance(name, frozenset):
        return {"set": sorted(map(encode, name), key=json.dumps)}
    if isinstance(name, Fraction):
        return {"fraction": str(to_fmpq(name))}
    if isinstance(name, float) and not math.isnan(name):
        return {"float": repr(name)}
    raise FormatError(
        f"The state {excerpt(name)} cannot be stored; name states with text, numbers, tuples "
        "or frozensets, or pass lossy=True."
    )


def decode(value: Any, depth: int = 0) -> Any:
    """Return the name that `encode` stored."""
    match value:
        case DecimalText():
            return float(value)
        case None | str() | int():
            return value
        case list() if depth < _MAX_NAME_DEPTH:
            return tuple(decode(item, depth + 1) for item in value)
        case {"set": list(items)}:
            return frozenset(decode(items, depth))
        case {"float": str(text)} if re.fullmatch(r"-?(inf|[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?)", text):
            return float(text)
        case {"integer": str(text)} if re.fullmatch("-?[0-9]+", text):
            return int(fmpz(text))
        case {"fraction": str(text)} if (number := read_rational(text)) is not None:
            return exact(number)
    raise FormatError("A stored name or number is malformed; write the file again.")
