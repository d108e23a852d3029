"""Read a DataFrame by the rules for a table in a file. pandas is not imported."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.alignment import has_levels, is_numbered, unrounded
from markov_exact.chains.input.edge_lists import Ends, find_ends, find_weights, number_ends
from markov_exact.chains.input.headings import shared_sides
from markov_exact.chains.input.layout import HeadedCells, Placed, lay_out, refuse_blanks
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.sums import rough_numbers
from markov_exact.errors import InputError, excerpt


def read_frame(frame: Any, reading: Reading) -> Placed:
    """Return the entries of a matrix, with or without totals, or of a list of transitions."""
    if 0 in frame.shape:
        raise InputError("The matrix is empty; a chain needs at least one state.")
    frame, quantity = _without_captions(frame)
    if has_levels(frame.index) and set(frame.columns.names) == set(frame.index.names):
        frame = frame.reorder_levels(frame.index.names, axis=1)
    side, top = frame.index.tolist(), frame.columns.tolist()
    if set(side) != set(top) or _is_default(frame.columns):
        listed = frame
        if None not in frame.index.names and set(frame.index.names).isdisjoint(top):
            listed = frame.reset_index()
        has_header = not _is_default(listed.columns)
        headings = [_heading(name) if has_header else "" for name in listed.columns]
        if ends := find_ends(headings, lambda j: listed.iloc[:, j].unique(), len(listed)):
            return _edges(listed, headings, ends, reading)
        if _is_default(frame.index) and _has_name_column(frame):
            frame = frame.set_index(top[0])
    return _matrix(frame, quantity, reading)


def _is_default(axis: Any) -> bool:
    """Return whether an axis has the numbers that pandas gives where there are no names."""
    return axis.name is None and axis.dtype.kind == "i" and is_numbered(axis.tolist())


def _heading(name: Any) -> str:
    return "" if name is None or str(name).startswith("Unnamed: ") else str(name)


def _without_captions(frame: Any) -> tuple[Any, str]:
    """Take off the levels of the header that only say what was counted, as in a `pivot_table`."""
    quantity = ""
    while frame.columns.nlevels > frame.index.nlevels and len(frame.columns.unique(0)) == 1:
        quantity = str(frame.columns[0][0])
        frame = frame.droplevel(0, axis=1)
    return frame, quantity


def _has_name_column(frame: Any) -> bool:
    """Return whether the first column holds the names, as `read_csv` leaves them by default."""
    first, others = frame.iloc[:, 0].tolist(), frame.columns.tolist()[1:]
    are_words = all(isinstance(x, str) for x in first) and np.isnan(rough_numbers(first)).all()
    if _is_default(frame.columns):
        return bool(are_words) and len(first) == len(others)
    has_corner = np.isnan(rough_numbers([frame.columns[0]])[0])
    sides = shared_sides(first, others) if has_corner else None
    # In a square frame, a count of 2 may happen to fit the heading "s2".
    is_square = len(first) == frame.shape[1]
    return sides is not None and bool(are_words or not is_square or not any(sides.affixes))


def _values(frame: Any) -> tuple[Array, Array]:
    """Return the cells, with 0 in the empty ones, and which those are."""
    values, is_blank = unrounded(frame).to_numpy(), frame.isna().to_numpy()
    if values.dtype == object:
        values = np.where(is_blank, 0, values)
        is_blank = is_blank | (values == "")
    return np.where(is_blank, 0, values) if is_blank.any() else values, is_blank


def _matrix(frame: Any, quantity: str, reading: Reading) -> Placed:
    side, top = frame.index.tolist(), frame.columns.tolist()
    if any(isinstance(name, float) and math.isnan(name) for name in side + top):
        raise InputError(
            "A row or a column is named NaN. If pandas made that of a name such as None or NA, "
            "read with keep_default_na=False; if the state was not observed, drop it."
        )
    values, is_blank = _values(frame)

    def place(row: int) -> str:
        return f"Row {excerpt(side[row])}"

    unnamed = [_is_default(frame.index), _is_default(frame.columns)]
    if all(unnamed) and not (reading.absorbing and len(top) > len(side)):
        refuse_blanks(is_blank, place, reading)
        return Placed(None, np.arange(len(side)), np.arange(len(top)), values, reading)
    if any(unnamed) and len(side) == len(top):
        _refuse_shifted(side, top, values, reading)
    captions = _heading(frame.index.name), _heading(frame.columns.name)
    corner, captions = ("", captions) if captions[1] else (captions[0], ("", ""))
    may_number = any(unnamed) or not {str} & {type(frame.index.name), type(frame.columns.name)}
    words = captions, corner, may_number, frame.columns.name is not None, quantity
    return lay_out(HeadedCells(side, top, values, rough_numbers, is_blank, place, *words), reading)


def _refuse_shifted(side: list[Any], top: list[Any], values: Array, reading: Reading) -> None:
    """Rows 0, 1, 2 under columns 1, 2, 3 may have no names, or be a start and two more states."""
    sides = shared_sides(side, top)
    if sides is None or any(sides.affixes) or len(sides.names) == len(side):
        return
    if not reading.absorbing or not (values != 0).any(axis=1).all():
        raise InputError(
            f"The rows are {excerpt(side)} and the columns {excerpt(top)}. If both stand for the "
            "same states in one order, give the DataFrame the same index as columns. If the "
            "numbers are names, so that some state has no row, pass absorbing=True and "
            "frame.rename_axis(index='from', columns='to')."
        )


def _edges(frame: Any, headings: list[str], ends: Ends, reading: Reading) -> Placed:
    pairs = frame.iloc[:, list(ends[:2])]
    if (is_partial := pairs.isna().to_numpy().any(axis=1)).any():
        row = pairs.iloc[int(is_partial.argmax())].tolist()
        raise InputError(
            f"{excerpt(row)} is not a whole edge. If a blank repeats the name above it, call "
            "ffill(); if the transition was not observed, call dropna()."
        )
    (sources, first), (targets, second) = (pairs.iloc[:, j].factorize() for j in (0, 1))
    names, first, second = number_ends(first.tolist(), second.tolist())
    sources, targets = first[sources], second[targets]
    titles = [headings[j] for j in ends[:2]]
    if not ends.is_directed and not set(titles).isdisjoint(map(str, names)):
        raise InputError(
            f"The headings {excerpt(titles)} may be the first transition. If so, read the file "
            'with header=None; if not, rename them "from" and "to".'
        )

    def column(j: int) -> Any:
        return frame.iloc[:, j].to_numpy()

    def rough(j: int) -> Array:
        return rough_numbers(column(j))

    weights = find_weights(headings, ends, (sources, targets), names, column, rough, reading)
    values = np.ones(len(frame), int) if weights is None else column(weights)
    return Placed(names, sources, targets, values, reading)
