"""Match a vector or a square matrix with a list of states: by name wherever it has names.

Mappings, named tuples, our own results, graphs, and the labelled arrays of pandas and xarray have
names. They are told by their attributes, so that none of those libraries is imported.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.entries import summed_entries
from markov_exact.chains.input.headings import plain_name, typed_names
from markov_exact.chains.partitions import index_array, require_listable
from markov_exact.chains.states import ListedStates, NumberedStates, States
from markov_exact.errors import InputError, UnknownNameError, excerpt
from markov_exact.limits import magnitude, require_affordable


class Aligned(NamedTuple):
    """Entries by the position of their states. `places` has an index array for each axis.

    The arrays broadcast against each other, and no place occurs twice.
    """

    states: States
    places: tuple[Array, ...]
    values: Array

    def entries(self) -> tuple[Array, ...]:
        """Return flat arrays: the positions along each axis, and then the values."""
        return tuple(part.ravel() for part in np.broadcast_arrays(*self.places, self.values))

    def dense(self) -> Array:
        """Return a new full array in state order, with 0 for each entry that was left out."""
        shape = (self.states.size,) * len(self.places)
        count = self.states.size ** len(self.places)
        require_affordable(
            f"A full array of {magnitude(count)} entries",
            memory=16 * count,
            way_out="use a smaller one",
        )
        table = np.zeros(shape, self.values.dtype)
        table[self.places] = self.values
        return table


class LevelledStates(ListedStates):
    """Tuples whose parts have names, as the levels of a pandas MultiIndex do."""

    def __init__(self, names: Iterable[Hashable], levels: Iterable[Hashable]) -> None:
        super().__init__(names)
        self.levels = list(levels)

    def with_levels(self, levels: list[Hashable]) -> Sequence[Any]:
        """Return the tuples with their parts in the order of `levels`, if it names the same."""
        if set(levels) != set(self.levels):
            return self
        return list(map(itemgetter(*map(self.levels.index, levels)), self))


def axis_names(axis: Any) -> Sequence[Any]:
    """Return the names along a pandas axis, with those of its levels if they tell them apart.

    The numbers that pandas gives by default come as a `range`, for `positions` to know them by.
    """
    if axis.name is None and getattr(axis, "start", None) == 0 and axis.step == 1:
        return range(len(axis))
    if has_levels(axis) and axis.is_unique:
        return LevelledStates(axis, axis.names)
    return cast(list[Any], axis.tolist())


def has_levels(axis: Any) -> bool:
    """Return whether `axis` is a MultiIndex with a name of its own for each level."""
    return getattr(axis, "nlevels", 1) > 1 and len(set(axis.names) - {None}) == axis.nlevels


def align(data: Any, states: States | None, what: str, ndim: int = 1) -> Aligned:
    """Return the entries of a vector, or of a matrix if `ndim` is 2, placed among `states`.

    Named data may leave states out; other data must list them all, in order. With None for
    `states` they are the data's own names, or else 0, 1, ... `what` starts each error message.

    >>> align({"b": 5, "a": 7}, ListedStates("abc"), "The reward").dense().tolist()
    [7, 5, 0]
    """
    data = _plain(data)
    if is_frame(data) and ndim == 2:
        return _align_frame(data, states, what)
    if is_frame(data) and 1 in data.shape:
        data = data.iloc[:, 0] if data.shape[1] == 1 else unrounded(data).iloc[0]
    if is_frame(data):
        raise InputError(
            f"{what} is a table of {data.shape[1]} columns; make the names its index, with "
            "set_index(), and pick one column."
        )
    if not has_names(data):
        return _align_unnamed(data, states, what, ndim)
    if ndim == 2:
        return _align_rows(data, states, what)
    names, values = _names_and_values(data)
    states = ListedStates(names) if states is None else states
    places = positions(names, states, what, is_series(data))
    is_column = isinstance(names, range) and isinstance(data.name, str)
    if is_column and len(names) > 1 and find_state(0, states) is None:
        raise InputError(
            f"{what} is the column {excerpt(data.name)} of a table whose rows have no names, and "
            "need not be in the order of the states; call set_index() with the column of states "
            "first, or to go by position, pass its to_numpy()."
        )
    return Aligned(states, (places,), values)


def full_vector(data: Any, states: States, what: str) -> Array:
    """Return a vector that must have an entry for each of `states`, in their order."""
    vector = align(data, states, what)
    if len(vector.values) < states.size:
        missing = states[int(np.setdiff1d(np.arange(states.size), vector.places[0])[0])]
        raise InputError(f"{what} has no entry for {excerpt(missing)}; give it one.")
    return vector.dense()


def has_names(data: Any) -> bool:
    """Return whether the entries of `data`, or those of its rows, are known by name."""
    data = _plain(data)
    if hasattr(data, "tocoo"):  # scipy's dok_array is a dict
        return False
    if isinstance(data, list | tuple):
        return bool(data) and has_names(data[0])
    return isinstance(data, Mapping) or is_series(data) or is_frame(data)


def require_unmasked(data: Any, what: str) -> None:
    """Refuse masked entries, since numpy would show whatever lies under the mask."""
    if type(data) is not np.ndarray and np.ma.is_masked(data):
        raise InputError(f"{what} has masked entries; give them values with filled().")


def is_series(data: Any) -> bool:
    """Return whether `data` is a pandas Series."""
    return hasattr(data, "iloc") and data.ndim == 1


def is_frame(data: Any) -> bool:
    """Return whether `data` is a pandas DataFrame."""
    return hasattr(data, "iloc") and data.ndim == 2


def positions(names: Sequence[Any], states: States, what: str, is_axis: bool = False) -> Array:
    """Return the position among `states` of each of some distinct `names`.

    pandas numbers an axis that was given no names. So an axis 0, 1, ... with an entry for each
    state is taken in state order, provided that none of those numbers could be a state's name.
    If they are the states in another order, either could be meant.
    """
    if isinstance(names, LevelledStates) and isinstance(states, LevelledStates):
        names = names.with_levels(states.levels)
    found = list(map(states.find, names))
    if None in found:
        found = [find_state(name, states) for name in names]
    if is_axis and is_numbered(names) and len(names) == states.size and set(found) == {None}:
        return np.arange(states.size)
    if None in found:
        try:
            states.index(names[found.index(None)])
        except UnknownNameError as error:
            by_position = " To go by position, pass its to_numpy()." * is_axis
            raise UnknownNameError(f"{what} is matched by name. {error}{by_position}") from None
    if isinstance(names, range) and len(names) == states.size and found != list(names):
        raise InputError(
            f"{what} has pandas' default index 0, 1, ..., and the states are those numbers in "
            "another order. To go by position, pass its to_numpy(); to go by name, name each "
            "such axis, as rename_axis(index='state') does."
        )
    if len(set(found)) < len(found):
        twice = states[next(place for place in found if found.count(place) > 1)]
        raise InputError(f"{what} names {excerpt(twice)} twice; keep one entry for it.")
    return index_array(cast(list[int], found), states.size)


def find_state(name: Any, states: States) -> int | None:
    """Return the position of a state, also where CSV, JSON or pandas made "3" or 3.0 of a 3."""
    if (position := states.find(name)) is not None:
        return position
    text = plain_name(name) if isinstance(name, float) else str(name)
    (number,) = typed_names([text])
    if not isinstance(number, int):
        return None
    position = states.find(number)
    return states.find(text) if position is None else position


def _plain(data: Any) -> Any:
    """Return the rarer carriers of names as mappings or as pandas objects."""
    if hasattr(data, "is_multigraph"):
        return _adjacency(data)
    if hasattr(data, "_asdict"):
        return data._asdict()
    is_xarray = hasattr(data, "coords") and hasattr(data, "to_pandas")
    is_other_frame = hasattr(data, "columns") and hasattr(type(data), "to_pandas")
    return data.to_pandas() if is_xarray or is_other_frame else data


def _adjacency(graph: Any) -> dict[Any, dict[Any, Any]]:
    if graph.is_multigraph():
        raise InputError("Give a networkx Graph or DiGraph, with parallel edges merged.")
    edges = graph.edges(data=True)
    if any(attributes for _, _, attributes in edges):
        for source, target, attributes in edges:
            if "weight" not in attributes:
                raise InputError(
                    f"The edge from {excerpt(source)} to {excerpt(target)} has no 'weight'; "
                    "give every edge that attribute."
                )
    return {x: {y: edge.get("weight", 1) for y, edge in graph.adj[x].items()} for x in graph}


def is_numbered(names: Sequence[Any]) -> bool:
    """Return whether `names` are 0, 1, ..., as on an axis that pandas numbered."""
    return all(type(name) is int and name == place for place, name in enumerate(names))


def _names_and_values(vector: Any) -> tuple[Sequence[Any], Array]:
    if is_series(vector):
        return axis_names(vector.index), np.array(vector.to_numpy())
    if not isinstance(vector, Mapping):
        raise InputError(f"Expected names with a number for each, not {excerpt(vector)}.")
    require_listable(vector.__len__())  # len() overflows on the largest results
    own = getattr(vector, "states", None)  # of a result
    return own if isinstance(own, LevelledStates) else list(vector), _array(list(vector.values()))


def _array(values: list[Any]) -> Array:
    """Return floats as float64, and all else as it is: numpy would round some mixtures."""
    is_float = bool(values) and all(isinstance(value, float) for value in values)
    return np.fromiter(values, np.float64 if is_float else object, len(values))


def _align_unnamed(data: Any, states: States | None, what: str, ndim: int) -> Aligned:
    require_unmasked(data, what)
    if not isinstance(data, np.ndarray) and not hasattr(data, "tocoo"):
        data = data.tolist() if hasattr(data, "tolist") else data
        is_ordered = np.iterable(data) and not isinstance(data, str | bytes | set | frozenset)
        data = list(data) if is_ordered else data
        for row in data if is_ordered and ndim == 2 else ():
            require_unmasked(row, what)
            if has_names(row):
                raise InputError(f"{what} has names in some rows only; name all, or none.")
        data = np.array(data, dtype=object)
    size = max(data.shape, default=0) if states is None else states.size
    if data.shape != (size,) * ndim or size == 0:
        each = " for each name" if states is None else f" for each of {magnitude(size)} states"
        wanted = f"a list of one number{each}" if ndim == 1 else f"square, with a row{each}"
        found = f"of shape {data.shape}" if data.shape else excerpt(data.item())
        raise InputError(f"{what} must be a mapping by name, or {wanted}, not {found}.")
    states = NumberedStates(size) if states is None else states
    if hasattr(data, "tocoo"):
        sparse = summed_entries(data)
        return Aligned(states, (sparse.row, sparse.col)[-ndim:], sparse.data)
    values = np.asarray(data)
    if values.dtype == object:
        values = _array(values.ravel().tolist()).reshape(values.shape)
    return Aligned(states, np.ix_(*[np.arange(size)] * ndim), values)


def _align_frame(frame: Any, states: States | None, what: str) -> Aligned:
    rows, columns = axis_names(frame.index), axis_names(frame.columns)
    if states is None:
        states = ListedStates(columns if is_numbered(rows) else rows)
        if len(rows) != len(columns) or not rows:
            raise InputError(f"{what} must be square and not empty, not of shape {frame.shape}.")
    places = [positions(names, states, what, is_axis=True) for names in (rows, columns)]
    require_one_order(rows, places[1], states, what)
    require_one_order(columns, places[0], states, what)
    return Aligned(states, np.ix_(*places), unrounded(frame).to_numpy())


def unrounded(frame: Any) -> Any:
    """Return a frame whose `to_numpy` keeps the integers that a common float type would round."""
    values = frame.to_numpy()
    may_round = values.dtype == float and (abs(values) >= 2**53).any()
    return frame.astype(object) if may_round else frame


def require_one_order(names: Sequence[Any], across: Array, states: States, what: str) -> None:
    """Refuse an unnamed axis if it could follow the states, or the other axis in another order."""
    is_unnamed = bool(names) and find_state(names[0], states) is None
    if is_unnamed and np.any(np.diff(across) < 0):
        raise InputError(
            f"{what} has names along one side only, and not in the order of the states, so the "
            "other side could be in either order; name both its rows and its columns."
        )


def _align_dicts(names: list[Any], rows: Iterable[dict[Any, Any]]) -> Aligned:
    """Plain rows name their own states, which spares a large mapping the work on each row."""
    columns = list(chain.from_iterable(rows))
    states = ListedStates(dict.fromkeys(chain(ListedStates(names), columns)))
    sources = np.repeat(np.arange(len(names)), list(map(len, rows)))
    targets = np.fromiter(map(states.find, columns), np.int64, len(columns))
    values = _array([value for row in rows for value in row.values()])
    return Aligned(states, (sources, targets), values)


def _align_rows(data: Any, states: States | None, what: str) -> Aligned:
    """Align ``{row: {column: value}}``, or a list of named rows."""
    is_listed = isinstance(data, list | tuple)
    names, rows = (list(range(len(data))), data) if is_listed else _names_and_values(data)
    if states is None and not is_listed and set(map(type, rows)) == {dict}:
        return _align_dicts(list(names), rows)
    rows = list(map(_plain, rows))
    if not all(isinstance(row, Mapping) or is_series(row) for row in rows):
        raise InputError(f"{what} must have the form {{row name: {{column name: number}}}}.")
    cells = list(map(_names_and_values, rows))
    if states is None:
        own = [] if is_listed else list(names)
        states = ListedStates(dict.fromkeys(chain(own, *(columns for columns, _ in cells))))
    if (is_listed and len(rows) != states.size) or states.size == 0:
        raise InputError(f"{what} must be square and not empty; give a row for each name.")
    targets = [
        positions(columns, states, what, is_series(row))
        for row, (columns, _) in zip(rows, cells, strict=True)
    ]
    if is_listed:
        for across in targets:
            require_one_order(names, across, states, what)
    sources = np.repeat(positions(names, states, what, is_listed), list(map(len, targets)))
    values = _array([value for _, row_values in cells for value in row_values])
    return Aligned(states, (sources, np.concatenate([sources[:0], *targets])), values)


def require_indexed(frame: Any, states: States, what: str) -> None:
    """Refuse a frame whose rows are named by one of its columns, as `read_csv` leaves them."""
    if not is_frame(frame) or not is_numbered(rows := frame.index.tolist()):
        return
    listing = {}
    for name, column in frame.items():
        places = [] if column.dtype.kind in "bf" else [find_state(x, states) for x in column]
        if None not in places and len(set(places)) == len(rows) > 1:
            listing[name] = column.dtype.kind in "iu" and column.tolist() == rows
    for name, repeats_index in listing.items():
        if len(listing) < frame.shape[1] and not repeats_index:
            raise InputError(
                f"The column {excerpt(name)} of {what} holds states. If it names the rows, call "
                f"set_index({excerpt(name)}); if it is one of the {what}, pass dict(frame)."
            )
