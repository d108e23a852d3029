"""Read a transition matrix in any of its usual forms, and check that it is stochastic."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import ONE
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.input.alignment import (
    Aligned,
    LevelledStates,
    align,
    axis_names,
    has_levels,
    has_names,
    is_frame,
    is_series,
    positions,
    require_unmasked,
)
from markov_exact.chains.input.entries import (
    Entries,
    read_coded_entries,
    read_entries,
    summed_entries,
)
from markov_exact.chains.input.frames import read_frame
from markov_exact.chains.input.numerals import require_plain_cells
from markov_exact.chains.input.rates import read_rates
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.remainders import REST, read_probabilities
from markov_exact.chains.input.stochastic import RATES, first_wrong_sum, require_stochastic
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.states import ListedStates, States, read_states
from markov_exact.chains.stored import StoredOperator
from markov_exact.errors import InputError, NotStochasticError, excerpt, unknown_name
from markov_exact.linalg.matrices import Matrix, SparseMatrix

_SPARSE_FROM_SIZE = 64
_SPARSE_BELOW_DENSITY = 0.1
_AS_GIVEN = Reading()
_ONE_VALUE = (
    "keep one value for it. Counts, or steps that were observed one by one, must be added up "
    "first, as value_counts() or groupby().sum() does in pandas."
)

Names = Iterable[Hashable] | None


def is_by_columns(convention: str) -> bool:
    """Return whether `convention` is "columns", after checking that it is that or "rows"."""
    if convention not in ("rows", "columns"):
        raise unknown_name("convention", convention, ["rows", "columns"])
    return convention == "columns"


def read_matrix(matrix: Any, names: Names, reading: Reading) -> tuple[TransitionOperator, States]:
    """Return the operator and states of nested lists or mappings, an array or a DataFrame."""
    names = axis_names(names) if has_levels(names) else names
    if is_series(matrix) and matrix.index.nlevels == 2:
        matrix = _as_list(matrix)
    if is_frame(matrix):
        return _from_frame(matrix, names, reading)
    if hasattr(matrix, "tocoo"):
        sparse = summed_entries(matrix)
        states = read_states(names, _square_size(sparse.shape))
        return read_transitions(sparse.row, sparse.col, sparse.data, states, reading), states
    if has_names(matrix):
        return _from_named_rows(matrix, names, reading)

    size, raw = _flatten(matrix, reading.by_columns)
    states = read_states(names, size)
    indptr = np.arange(0, size**2 + 1, size)
    if reading.rates:
        data = raw if isinstance(raw, np.ndarray) else np.fromiter(raw, object, len(raw))
        full = SparseMatrix(data, np.tile(np.arange(size), size), indptr, size)
        return read_rates(full, None, states, reading.by_columns), states

    def place(position: int) -> str:
        return _entry_name(states, *divmod(position, size))

    def transposed() -> tuple[Entries, Array]:
        return read_probabilities(
            _flatten(matrix, not reading.by_columns)[1], indptr, place
        ), indptr

    with _naming_rates(raw[:: size + 1], None):
        entries = read_probabilities(raw, indptr, place)
    ends = require_stochastic(entries, indptr, None, states, reading, transposed)
    if len(ends):
        entries.values[ends * (size + 1)] = 1 if entries.is_rational else ONE
    weights: Matrix = entries.values.reshape(size, size)
    # A matrix whose first fifth has no zero is not sparse, which spares a pass over the rest.
    head = entries.values[: size**2 // 5]
    if size >= _SPARSE_FROM_SIZE and not entries._replace(values=head).nonzero().all():
        nonzero = entries.nonzero()
        if np.count_nonzero(nonzero) < _SPARSE_BELOW_DENSITY * size**2:
            rows, columns = np.divmod(np.flatnonzero(nonzero), size)
            values = entries.values[nonzero]
            weights = SparseMatrix.from_entries(rows, columns, values, (size, size))
    return StoredOperator(weights, entries.kind, entries.is_rational), states


def read_transitions(
    rows: Array,
    columns: Array,
    values: Array | Sequence[Any],
    states: States,
    reading: Reading = _AS_GIVEN,
    table: list[Any] | None = None,
) -> TransitionOperator:
    """Return the operator with the given entries; with a `table`, `values` are positions in it."""
    size = states.size
    data = values if isinstance(values, np.ndarray) else np.fromiter(values, object, len(values))
    if size == 0:
        raise InputError("The matrix is empty; a chain needs at least one state.")

    def laid_out(sources: Array, targets: Array) -> SparseMatrix:
        layout = SparseMatrix.from_entries(sources, targets, np.arange(len(data)), (size, size))
        if len(layout.data) < len(data):
            places, counts = np.unique(
                sources.astype(np.int64) * size + targets, return_counts=True
            )
            twice = _entry_name(states, *divmod(int(places[counts.argmax()]), size))
            raise InputError(f"{twice} is given more than once; {_ONE_VALUE}")
        return layout

    def read(sources: Array, targets: Array) -> tuple[Entries, SparseMatrix]:
        layout = laid_out(sources, targets)

        def place(position: int) -> str:
            given = layout.data[position]
            return _entry_name(states, int(sources[given]), int(targets[given]))

        if table is None:
            raw = data[layout.data]
            return read_probabilities(raw, layout.indptr, place, layout.indices), layout
        return read_coded_entries(table, data[layout.data], layout.indptr, place), layout

    def transposed() -> tuple[Entries, Array]:
        entries, layout = read(columns, rows)
        return entries, layout.indptr

    rows, columns = (columns, rows) if reading.by_columns else (rows, columns)
    if reading.rates:
        layout = laid_out(rows, columns)
        return read_rates(layout.with_data(data[layout.data]), table, states, reading.by_columns)
    with _naming_rates(data[rows == columns], table):
        entries, layout = read(rows, columns)
    ends = require_stochastic(entries, layout.indptr, layout.indices, states, reading, transposed)
    kept = entries.nonzero()
    indptr = np.concatenate([[0], np.cumsum(kept)])[layout.indptr]
    weights = SparseMatrix(entries.values[kept], layout.indices[kept], indptr, size)
    if len(ends):
        ones = np.full(len(ends), 1 if entries.is_rational else ONE, weights.dtype)
        parts = (weights.rows(), ends), (weights.indices, ends), (weights.data, ones)
        sources, targets, with_loops = map(np.concatenate, parts)
        weights = SparseMatrix.from_entries(sources, targets, with_loops, (size, size))
    return StoredOperator(weights, entries.kind, entries.is_rational)


@contextmanager
def _naming_rates(diagonal: Array | list[Any], table: list[Any] | None) -> Iterator[None]:
    """Add the remedy for a generator to the refusal of a negative entry on the diagonal."""
    try:
        yield
    except NotStochasticError as error:
        values = diagonal if table is None else [table[code] for code in diagonal]
        values = [0 if value is REST else value for value in values]
        try:
            read_entries(values, np.array([0, len(values)]), str)
        except NotStochasticError:
            raise NotStochasticError(f"{error} {RATES}") from None
        raise


def read_law(values: Array, name: Callable[[int], Any]) -> tuple[Array, Array, Kind, bool]:
    """Check a start distribution; return where it is not zero, its weights there, and its kind."""
    indptr = np.array([0, len(values)])

    def place(position: int) -> str:
        return f"The start's entry for {excerpt(name(position))}"

    entries = read_probabilities(values, indptr, place, np.full(len(values), -1))
    if wrong := first_wrong_sum(entries, indptr):
        raise NotStochasticError(
            f"The start's probabilities sum to {wrong[1]}, not 1; divide them by their total."
        )
    places = np.flatnonzero(entries.nonzero())
    weights = entries.values[places]
    if entries.scales is not None:
        weights = weights.astype(object) / fmpq(int(entries.scales[0]))
    return places, weights, entries.kind, entries.is_rational


def _entry_name(states: States, source: int, target: int) -> str:
    return f"The entry from state {excerpt(states[source])} to {excerpt(states[target])}"


def _square_size(shape: tuple[int, ...]) -> int:
    if 0 in shape:
        raise InputError("The matrix is empty; a chain needs at least one state.")
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"A transition matrix must be square, but this one has shape {shape}.")
    return shape[0]


def _flatten(matrix: Any, transpose: bool) -> tuple[int, Array | list[Any]]:
    """Return the number of states and the entries, row after row."""
    if isinstance(matrix, np.ndarray):
        require_unmasked(matrix, "The matrix")
        return _square_size(matrix.shape), np.asarray(matrix.T if transpose else matrix).ravel()
    rows = matrix.tolist() if hasattr(matrix, "tolist") else matrix
    if not _is_sequence(rows) or not all(map(_is_sequence, rows := list(rows))):
        raise InputError(
            f"A transition matrix is a list of rows or an array, not {excerpt(matrix)}; "
            "for a file, call read_chain(path); for a chain, pass its matrix and its states."
        )
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} has {len(row)} entries but row 0 has {len(rows[0])}; "
                "a transition matrix must be square."
            )
    size = _square_size((len(rows), len(rows[0]) if rows else 0))
    return size, list(chain.from_iterable(zip(*rows, strict=True) if transpose else rows))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes)


def _as_list(series: Any) -> Any:
    """Return numbers by pair as a frame, if names may tell their direction or what they are."""
    has_heading = series.name not in (None, *series.index.names)
    if None in series.index.names:
        if not has_heading:
            return series
        series = series.rename_axis(["from", "to"])
    return series.to_frame(series.name if has_heading else "weight")


def _from_frame(frame: Any, names: Names, reading: Reading) -> tuple[TransitionOperator, States]:
    own, rows, columns, values, reading = read_frame(frame, reading)
    require_plain_cells(values, "The DataFrame")
    states = read_states(own, len(own) if own else _square_size(values.shape))
    if values.ndim == 2 and has_levels(frame.index) and frame.index[0] in states:
        states = LevelledStates(states, frame.index.names)
    if names is not None:
        given = _listed(names)
        if own is None and set(given) != set(states):  # the numbers that pandas gave are no names
            return read_matrix(values, given, reading)
        places = positions(
            states if own else axis_names(frame.index), given, "The DataFrame", is_axis=True
        )
        states, rows, columns = given, places[rows], places[columns]
    if values.ndim == 1:
        return read_transitions(rows, columns, values, states, reading), states
    order = np.arange(states.size)
    if not (np.array_equal(rows, order) and np.array_equal(columns, order)):
        values = Aligned(states, np.ix_(rows, columns), values).dense()
    return read_matrix(values, states, reading)


def _listed(names: Iterable[Hashable]) -> States:
    return names if isinstance(names, States) else ListedStates(names)


def _from_named_rows(
    rows: Any, names: Names, reading: Reading
) -> tuple[TransitionOperator, States]:
    """Read a graph, or a mapping or list whose rows are mappings or Series."""
    listed = isinstance(rows, list | tuple)
    if listed and all(is_series(row) and row.name is not None for row in rows):
        rows = dict(zip(ListedStates(row.name for row in rows), rows, strict=True))
    elif is_series(rows) or isinstance(rows, Mapping):
        rows = _nested(rows)
    aligned = align(rows, None if names is None else _listed(names), "The matrix", ndim=2)
    sources, targets, values = aligned.entries()
    return read_transitions(sources, targets, values, aligned.states, reading), aligned.states


def _nested(entries: Any) -> Any:
    """Return ``{(state, next state): number}``, as a Counter of pairs is, row by row."""
    rows: dict[Any, dict[Any, Any]] = {}
    for pair, value in entries.items():
        if not isinstance(pair, tuple) or len(pair) != 2 or has_names(value):
            return entries
        if pair[1] in rows.setdefault(pair[0], {}):
            raise InputError(f"{excerpt(pair)} is given more than once; {_ONE_VALUE}")
        rows[pair[0]][pair[1]] = value
    return rows
