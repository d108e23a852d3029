"""Chains in JSON: the package's own lossless form, and matrices as people write them."""

from __future__ import annotations

import json
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from markov_exact.chains.input.layout import HeadedCells, lay_out
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.sums import rough_numbers
from markov_exact.chains.state_sets import read_labels
from markov_exact.chains.states import read_states
from markov_exact.errors import FormatError, excerpt
from markov_exact.formats.chains.export import Export
from markov_exact.formats.chains.listing import Listing
from markov_exact.formats.fields import distinct
from markov_exact.formats.files import read_text, write_text
from markov_exact.formats.notes import VERSION, Note, decode, encode, load_json
from markov_exact.formats.options import Options

_FORMAT = "markov-exact chain"
_MATRIX_KEYS = ("matrix", "states", "labels")
_SYNONYMS = {
    **dict.fromkeys(["P", "transition_matrix", "transitions", "probabilities", "data"], "matrix"),
    "index": "states",
}
_REMARKS = ("name", "title", "description", "comment")


def number_as_text(value: Any, place: str) -> str:
    """Return a JSON number, or a string that stands for one, as text."""
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise FormatError(f"{place} holds {excerpt(value)}; give a number, or text such as '1/3'.")
    return str(value)


def read_json(path: Path, options: Options) -> Listing:
    """Return the contents of a JSON file in any of the accepted forms."""
    document = load_json(read_text(path, options.encoding))
    match document:
        case {"format": str(name), **rest} if name == _FORMAT:
            return _own_form(rest)
        case {"index": list(side), "columns": list(top), "data": list(rows)}:
            return _split_frame(side, top, rows, options.reading or Reading())
        case list():
            return _rows(document)
        case dict() if any(map(_is_nested, document.values())):
            return _named_rows(_with_usual_keys(document))
        case dict() if document and all(isinstance(row, list) for row in document.values()):
            return _named_rows({"states": list(document), "matrix": list(document.values())})
        case dict() if all(isinstance(row, dict) for row in document.values()):
            return _mappings(document)
    raise FormatError(
        'Expected a list of rows, {"states": [...], "matrix": [...]}, '
        "{state: {next state: probability}} or a file from write_chain."
    )


def _is_nested(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, list) for row in value[:1])


def _with_usual_keys(document: dict[str, Any]) -> dict[str, Any]:
    """Return a matrix and its names under this package's keys, without remarks."""
    given = {key: value for key, value in document.items() if key not in _REMARKS}
    usual = {_SYNONYMS.get(key, key): value for key, value in given.items()}
    if len(usual) < len(given) or not isinstance(usual.get("matrix"), list):
        raise FormatError('Give one list of rows, under the key "matrix".')
    return usual


def _listing(size: int, entries: list[Any]) -> Listing:
    texts, codes = distinct([number_as_text(value, f"Row {row}") for row, _, value in entries])
    rows, columns = (np.array([entry[j] for entry in entries], np.int64) for j in (0, 1))
    return Listing(size, rows, columns, codes, texts)


def _own_form(document: dict[Any, Any]) -> Listing:
    size, entries = document.pop("size", None), document.pop("transitions", None)
    note = Note.from_json(document)
    if type(size) is not int or not isinstance(entries, list) or not 0 < size <= len(entries):
        raise FormatError('It needs a "size", and "transitions" with at least one for each state.')
    for entry in entries:
        is_triple = isinstance(entry, list) and len(entry) == 3
        if not is_triple or not all(type(end) is int and 0 <= end < size for end in entry[:2]):
            raise FormatError(
                f"A transition is [source, target, probability] with positions below {size}, "
                f"not {excerpt(entry)}."
            )
    listing = _listing(size, entries)
    listing.note = note
    return listing


def _rows(rows: list[Any]) -> Listing:
    for number, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(rows):
            raise FormatError(
                f"Row {number} is {excerpt(row)}; a square matrix of {len(rows)} rows needs a "
                "list of as many numbers in each."
            )
    return _listing(len(rows), [(i, j, x) for i, row in enumerate(rows) for j, x in enumerate(row)])


def _split_frame(side: list[Any], top: list[Any], rows: list[Any], reading: Reading) -> Listing:
    """Return a DataFrame that pandas wrote with orient="split"."""
    is_whole = all(isinstance(row, list) and len(row) == len(top) for row in rows)
    if not (side and top and is_whole and len(rows) == len(side)):
        raise FormatError('"data" needs a row for each of "index", with an entry for each column.')
    texts = [[number_as_text(x, f"Row {i}") for x in row] for i, row in enumerate(rows)]
    names = list(decode(side)), list(decode(top))
    table = HeadedCells(*names, np.array(texts, object), rough_numbers, None, str, may_number=True)
    states, down, across, cells, reading = lay_out(table, reading)
    assert states is not None
    listing = _listing(
        len(states), [(down[i], across[j], x) for (i, j), x in np.ndenumerate(cells)]
    )
    listing.note, listing.convention = Note(states=list(map(encode, states))), reading.convention
    return listing


def _named_rows(document: dict[str, Any]) -> Listing:
    for key in document.keys() - _MATRIX_KEYS:
        raise FormatError(f"{excerpt(key)} is not one of {', '.join(_MATRIX_KEYS)}; remove it.")
    listing = _rows(document["matrix"])
    names, labels = document.get("states"), document.get("labels") or {}
    are_lists = isinstance(labels, dict) and all(isinstance(x, list) for x in labels.values())
    if not are_lists or not isinstance(names, list | None):
        raise FormatError('"states" must be a list, and "labels" must map names to lists of them.')
    states = read_states(None if names is None else decode(names), listing.size)
    members = read_labels({name: decode(part) for name, part in labels.items()}, states)
    listing.note = Note(names, {name: part.indices().tolist() for name, part in members.items()})
    return listing


def _mappings(rows: dict[str, dict[str, Any]]) -> Listing:
    position = {name: i for i, name in enumerate(dict.fromkeys(chain(rows, *rows.values())))}
    entries = [(position[x], position[y], p) for x, row in rows.items() for y, p in row.items()]
    listing = _listing(len(position), entries)
    listing.note = Note(states=list(position))
    return listing


def write_json(export: Export, path: Path) -> None:
    """Write the package's own form, with one transition a line."""
    facts = {"format": _FORMAT, "version": VERSION, "size": export.size, **export.note().as_json()}
    head = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in facts.items())
    entries = export.entries(list(map(json.dumps, export.texts)))
    body = ",\n".join(f"  [{row}, {column}, {text}]" for row, column, text in entries)
    write_text(path, f'{{\n{head} "transitions": [\n{body}\n ]\n}}\n')
