"""What the keys of a sweep, a claim or a command mean. All of them read their keys here."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parser import declaring
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.arithmetic.input.substitution import expanded
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.continuous.chain import AnyChain, ContinuousChain
from markov_exact.chains.input.starts import UNIFORM, read_start
from markov_exact.chains.states import NumberedStates
from markov_exact.errors import ExpressionError, InputError, unknown_name
from markov_exact.limits import whole_number
from markov_exact.modelling.family import Family
from markov_exact.modelling.grids import is_interval, read_axis
from markov_exact.modelling.landscape_keys import landscape_keys, whole_or_formula
from markov_exact.modelling.parameter import Sort

NUMERIC = (Sort.REAL, Sort.INVERSE_TEMPERATURE, Sort.COUNT)
FILE_OPTIONS = ("convention", "normalize", "absorbing", "rates")
# What a mutation fills in itself, in the formula of its rate or of its argument.
_MUTATION_NAMES = frozenset({"energy", "L"})

_CALL = re.compile(r"\s*([\w-]+)\s*\((.+)\)\s*")


def sort_of(key: str, family: Family | None) -> Sort:
    """Return what a key's values are. One that the model does not take is a variable."""
    return family.keys[key].sort if family and key in family.keys else Sort.REAL


def several_values(key: str, given: Any, sort: Sort) -> list[Any] | None:
    """Return the values that a key lists, or None if it has just one."""
    if sort in NUMERIC:
        is_run = isinstance(given, str) and ".." in given
        is_flat = _is_list(given) and not any(map(_is_list, given[:1]))
        return read_axis(key, given) if is_run or is_flat else None
    if not _is_list(given) or sort is Sort.COLLECTION:
        return None
    return list(given) if sort is Sort.SETTING or not _is_one_table(given, sort) else None


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def _is_one_table(given: Any, sort: Sort) -> bool:
    if not len(given):
        return False
    first = given[0]
    if sort is Sort.MATRIX:
        return _is_list(first) and not any(map(_is_list, first))
    if isinstance(given, np.ndarray) and given.dtype != object:
        return bool(given.ndim == 1 and (given.dtype.kind != "U" or _is_constant(first)))
    is_flat = not any(_is_list(item) or isinstance(item, Mapping) for item in given)
    return is_flat and any(map(_is_constant, given))  # a number names no landscape


def _is_constant(value: Any) -> bool:
    number = _number(value)
    return number is not None and not number.symbols


def _number(value: Any) -> Expression | None:
    """Return a number or a formula, or None for anything else, such as a schedule or "inf"."""
    with suppress(ExpressionError):
        return None if isinstance(value, bool) else read_number(value)
    return None


def read_numbers(given: Mapping[str, Any], family: Family | None) -> dict[str, Expression]:
    """Return the keys that are numbers, with each put into the formulas of the others.

    A key whose value is its own name stays a symbol.
    """
    numbers = {}
    with declaring(given):
        for key, value in given.items():
            if sort_of(key, family) in NUMERIC and (number := _number(value)) is not None:
                numbers[key] = number
            elif family is None or key not in family.keys:  # a model checks its own
                numbers[key] = read_number(value, key)
    own = {key: x for key, x in numbers.items() if x.op == "symbol" and x.symbols == {key}}
    return own | expanded({key: x for key, x in numbers.items() if key not in own})


def read_count(key: str, number: Expression) -> int:
    """Return a key's number as a whole one."""
    whole = whole_or_formula(number)
    return whole_number(key, whole if isinstance(whole, int) else str(whole))


def names_used(axes: Mapping[str, Iterable[Any]], family: Family | None) -> set[str]:
    """Return the names that the values of keys mention, in formulas, tables or settings."""
    names: set[str] = set()

    def note(value: Any) -> None:
        if isinstance(value, str | Expression) or hasattr(value, "is_Symbol"):
            names.update(getattr(_number(value), "symbols", ()))

    for key, values in axes.items():
        sort = sort_of(key, family)
        for value in values:
            if sort is Sort.LANDSCAPE and not is_nested(value):
                names |= landscape_keys(value)
            elif call := _as_call(value, sort):
                names |= call[1].symbols
            elif sort in NUMERIC or key == "potential" or _holds_numbers(key, value, sort):
                map_entries(value, note)
    return names


def _holds_numbers(key: str, value: Any, sort: Sort) -> bool:
    return (sort in (Sort.MATRIX, Sort.LANDSCAPE) and is_nested(value)) or _is_start_law(
        key, value, sort
    )


def require_one_epsilon(used: Collection[str], family: Family) -> None:
    """Refuse a mixing time if its key `epsilon` is among the names `used` by the model too."""
    if "epsilon" in used and "epsilon" not in family.parameters:
        raise InputError(
            "The key epsilon is the distance at which mixing_time is read, and the model uses it "
            "too; give the model's variable another name."
        )


def check_keys(axes: Mapping[str, Collection[Any]], family: Family) -> None:
    """Refuse the keys of a sweep or a command if one is missing, unused, or an interval."""
    for key, values in axes.items():
        if sort_of(key, family) in NUMERIC and any(map(is_interval, values)):
            raise InputError(
                f'{key} is an interval, which only a claim takes; list points, as in "0..1/2:11".'
            )
    if variables := [key for key in axes if key not in family.keys]:
        first = {key: next(iter(values)) for key, values in axes.items()}
        matrices = [key for key in axes if family.sort_of(key) is Sort.MATRIX]
        found = [formula_table(key, x, first, variables) for key in matrices for x in axes[key]]
        tables = [each.get(key) for each in found for key in (*matrices, "start")]
        with declaring(axes):
            used = names_used(axes, family) | names_used({"": filter(is_nested, tables)}, None)
        for key in variables:
            if key not in used:
                raise unknown_name(f"parameter of the model {family}", key, family.keys)
    family.require_keys(axes)
    if defaults := family.defaults(axes):
        # It would stay a symbol in the formula, while the model took its default.
        for key in sorted(names_used(axes, family) & defaults.keys()):
            raise InputError(
                f"A formula names {key}; give that key too, as in {key}={defaults[key]}."
            )


def formula_table(
    key: str, table: Any, keys: Mapping[str, Any], variables: Collection[str], floats: bool = False
) -> dict[str, Any]:
    """Return a matrix or a chain's file with entries that `variables` can be put into.

    The result holds `key`, and any other `keys` that change with it.
    """
    if key == "chain" and isinstance(table, str | Path):
        from markov_exact.formats.chains.chain_files import read_chain

        options = {name: keys[name] for name in FILE_OPTIONS if name in keys}
        table = read_chain(table, symbols=variables, floats=floats and not variables, **options)
    if isinstance(table, np.ndarray) and table.dtype.kind in "OU":
        table = table.tolist()
    if is_nested(table):
        with declaring(variables):
            return {key: map_entries(table, _formula_or_same)}
    if not isinstance(table, AnyChain):
        return {key: table}
    if table.kind != "symbolic":
        is_open = key == "chain" and keys.get("start") is None and _has_symbolic_start(table)
        return {key: table, "start": dict(table.start.items())} if is_open else {key: table}
    reading: dict[str, Any]
    if isinstance(table, ContinuousChain):
        matrix, reading = table.generator(), {"convention": None, "rates": True}
        np.fill_diagonal(matrix, 0)
    else:
        matrix, reading = table.matrix(), {"convention": None}
    rows, states = map_entries(matrix.tolist(), read_number), list(table.states)
    if key == "chain":
        labels = {name: list(members) for name, members in table.labels.items()}
        if table.start is not UNIFORM and keys.get("start") is None:
            is_law = hasattr(table.start, "items")
            reading["start"] = dict(table.start.items()) if is_law else table.start
        labels |= keys.get("labels") or {}
        return {key: rows, "states": states, "labels": labels, **reading}
    if not isinstance(table.states, NumberedStates):
        rows = {x: dict(zip(states, row, strict=True)) for x, row in zip(states, rows, strict=True)}
    return {key: rows, **reading}


def _has_symbolic_start(chain: AnyChain) -> bool:
    return read_start(chain.start, chain.states).kind is Kind.SYMBOLIC


def is_nested(table: Any) -> bool:
    """Return whether a table is plain lists or mappings."""
    return isinstance(table, list | tuple | Mapping) and not hasattr(table, "tocoo")


def may_mention(key: str, table: Any, names: Collection[str]) -> bool:
    """Return whether the entries of a matrix may hold any of some names."""
    if key == "chain" and isinstance(table, str | Path):
        return bool(names)
    if isinstance(table, AnyChain):
        return bool(names) and (table.kind == "symbolic" or _has_symbolic_start(table))
    return bool(names) and is_nested(table) and bool(names_used({"": [table]}, None) & set(names))


def _formula_or_same(entry: Any) -> Any:
    number = _number(entry)
    return entry if number is None else number


def map_entries(table: Any, change: Callable[[Any], Any]) -> Any:
    """Return nested lists or mappings with `change` applied to each entry."""
    if isinstance(table, Mapping) and not hasattr(table, "tocoo"):  # a dok_array is a dict
        return {name: map_entries(part, change) for name, part in table.items()}
    return (
        [map_entries(x, change) for x in table] if type(table) in (list, tuple) else change(table)
    )


def with_values(table: Any, numbers: Mapping[str, Expression]) -> Any:
    """Return a `formula_table` with numbers put into its entries."""
    return map_entries(table, lambda x: x.substitute(numbers) if isinstance(x, Expression) else x)


def _as_call(value: Any, sort: Sort) -> tuple[str, Expression] | None:
    """Return the name and the argument of a setting such as "flip(k)", or else None."""
    parts = _CALL.fullmatch(value) if sort is Sort.SETTING and isinstance(value, str) else None
    argument = parts and _number(parts[2])
    return None if parts is None or argument is None else (parts[1], argument)


def _is_start_law(key: str, value: Any, sort: Sort) -> bool:
    return key == "start" and sort is Sort.SETTING and isinstance(value, Mapping)


def with_arguments(
    keys: Mapping[str, Any], family: Family, numbers: Mapping[str, Expression]
) -> dict[str, Any]:
    """Return keys with numbers put into a start law, and into settings such as "flip(k)"."""
    found = dict(keys)
    with declaring(numbers):
        for key, value in keys.items():
            sort = sort_of(key, family)
            if _is_start_law(key, value, sort):
                found[key] = with_values(map_entries(value, _formula_or_same), numbers)
                map_entries(found[key], _assume_defined)
            elif (call := _as_call(value, sort)) and (used := call[1].symbols & numbers.keys()):
                put_in = {name for each in used for name in numbers[each].symbols}
                for name in put_in & {"pi", *_MUTATION_NAMES}:
                    raise InputError(f"In {value}, {name} means something else; rename it.")
                _assume_defined(argument := call[1].substitute(numbers).exact())
                found[key] = f"{call[0]}({argument})"
    return found


def _assume_defined(value: Any) -> None:
    """The model sees only what is left once a formula has cancelled. It fills in L itself."""
    if isinstance(value, Expression) and value.symbols.isdisjoint(_MUTATION_NAMES):
        assume(value, "defined")


def as_float_kind(value: Any, name: str) -> Any:
    """Return a parameter unrounded, but asking for float answers. Symbols stay as they are."""
    if is_infinity(value) or callable(value) or (number := read_number(value, name)).symbols:
        return value
    return number * read_number(1.0)
