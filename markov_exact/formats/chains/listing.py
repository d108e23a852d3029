"""`Listing`: what every reader finds in a file, and the one way from there to a chain."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.continuous.chain import AnyChain, ContinuousChain
from markov_exact.chains.input.headings import typed_names
from markov_exact.chains.input.matrix_input import read_matrix, read_transitions
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.starts import UNIFORM, checked_start
from markov_exact.chains.input.sums import Cells, rough_numbers
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import States, read_states
from markov_exact.chains.stored import dense_if_full
from markov_exact.errors import FormatError, NotStochasticError, excerpt
from markov_exact.formats.notes import Note, decode
from markov_exact.formats.numbers import Place, read_floats, read_formulas, read_short_decimals
from markov_exact.limits import require_affordable

_LONG_DECIMAL = re.compile(r"[0-9]?\.[0-9]{15}")
_UNCHECKED_ROW_BITS = 2**33
_MOSTLY_DISTINCT = 0.1  # below this share, reading each distinct text as a formula is quicker


@dataclass
class Listing:
    """Entries by position: ``texts[values]`` or, in a binary file, `values` themselves.

    A full binary matrix is given as two-dimensional `values`, with no `rows` or `columns`.
    """

    size: int
    rows: Array
    columns: Array
    values: Array
    texts: list[str] | None = None
    lines: Array | None = None  # where each entry stands in the file
    names: list[str] | None = None
    labels: dict[str, Array] = field(default_factory=dict)
    rewards: dict[str, dict[int, Number]] = field(default_factory=dict)
    symbols: Sequence[str] = ()
    note: Note = field(default_factory=Note)
    convention: str | None = None  # where a table's headings tell it
    model_type: str | None = None  # "DTMC" or "CTMC", where the file tells it

    def typed(self, model_type: str | None) -> Listing:
        """Return it as a model checker's file. In a CTMC, a loop changes nothing."""
        if model_type != "CTMC":
            return replace(self, model_type=model_type)
        assert self.lines is not None
        moves = self.rows != self.columns
        rows, columns, values = self.rows[moves], self.columns[moves], self.values[moves]
        return replace(
            self,
            rows=rows,
            columns=columns,
            values=values,
            lines=self.lines[moves],
            model_type="CTMC",
        )

    def place(self, code: int) -> str:
        """Say where the text with this code is first used."""
        entry = int(np.argmax(self.values == code))
        if self.lines is None:
            return f"row {self.rows[entry]}, column {self.columns[entry]} (counted from 0)"
        return f"line {self.lines[entry]}"


def read_model_type(word: str) -> str:
    """Return the type that a model checker's file states, if it is a Markov chain."""
    if word.upper() not in ("DTMC", "CTMC"):
        raise FormatError(
            f"The model's type is {excerpt(word)}; only a DTMC or a CTMC can be read."
        )
    return word.upper()


def shown_names(names: Iterable[Any]) -> list[str]:
    """Return names as they stand in a table: as text, or as positions if text would not do."""
    texts = [" ".join(_name_text(name).split()) for name in names]
    if len(set(texts)) == len(texts) and all(text and text.isprintable() for text in texts):
        return texts
    return list(map(str, range(len(texts))))


def checker_names(names: Collection[str]) -> dict[str, str]:
    """Return for each label or reward a name of its own that PRISM and Storm can read.

    >>> checker_names(["at risk", "at_risk", "2nd"])
    {'2nd': '_2nd', 'at risk': 'at_risk_', 'at_risk': 'at_risk'}
    """
    chosen: dict[str, str] = {}
    taken = set(names)
    for name in sorted(names):
        plain = re.sub(r"\W|^(?=\d|$)", "_", name, flags=re.ASCII)
        while plain != name and plain in taken:
            plain += "_"
        taken.add(chosen.setdefault(name, plain))
    return chosen


def _name_text(name: Any) -> str:
    """Like `str`, but the same in every process and for a name that was stored and read back."""
    if isinstance(name, tuple):
        return f"({', '.join(map(_name_text, name))})"
    if isinstance(name, frozenset):
        return f"{{{', '.join(sorted(map(_name_text, name)))}}}"
    if isinstance(name, int | Fraction) and not isinstance(name, bool):
        return str(to_fmpq(name))
    return str(name.item() if isinstance(name, np.generic) else name)


def build_chain(
    listing: Listing, reading: Reading, floats: bool, symbols: Sequence[str]
) -> AnyChain:
    """Return the chain of a file's contents."""
    if listing.note.columns and reading.convention == "rows":
        raise FormatError("Its note says that it was written by columns; leave out the convention.")
    shown = "columns" if listing.note.columns else listing.convention
    reading = replace(reading, convention=reading.convention or shown)
    if listing.model_type == "DTMC" and reading.rates:
        raise FormatError("It is a DTMC, which has no rates; leave out rates=True (--rates).")
    if listing.model_type == "CTMC":
        reading = reading.as_rates()
    try:
        return _built(listing, reading, floats, symbols)
    except NotStochasticError as error:
        if floats or reading.normalize or not _are_printed_floats(listing):
            raise
        raise NotStochasticError(
            f"{error} The entries look like printed floats: floats=True (--float) reads them as "
            "floats, in place of --normalize, which keeps the decimals exact."
        ) from None


def _are_printed_floats(listing: Listing) -> bool:
    """Return whether long decimals sum to 1, one way or the other, but for a float's rounding."""
    if listing.texts is None or not any(map(_LONG_DECIMAL.match, listing.texts)):
        return False
    cells = Cells(listing.rows, listing.columns, rough_numbers(listing.texts)[listing.values])
    return min(cells.misfit(), cells.transposed().misfit()) <= 8 * sys.float_info.epsilon


def _built(listing: Listing, reading: Reading, floats: bool, symbols: Sequence[str]) -> AnyChain:
    note = listing.note
    # This also keeps a declared size from claiming memory that the file does not account for.
    if listing.size > max(len(listing.values), 10**6):
        raise FormatError(
            f"It declares {listing.size:,} states but has {len(listing.values):,} transitions; "
            "every state needs one, if only to itself."
        )
    states, rows, columns = _states(listing)
    declared = {name: symbol(name) for name in (*symbols, *listing.symbols)}
    declared |= {name: _symbol(name, facts) for name, facts in note.symbols.items()}
    values, table = listing.values, None
    if listing.texts is not None:
        texts = [note.exact.get(x, x) for x in listing.texts] if note.exact else listing.texts
        if floats or note.floats:
            values = read_floats(texts, listing.place)[values]
        elif (
            len(texts) > _MOSTLY_DISTINCT * len(values)
            and (decimals := read_short_decimals(texts)) is not None
        ):  # their common denominator is short too, so they need no check for room
            values = decimals[values]
        else:
            table = _formulas(texts, listing.place, declared)
            _require_room(table, values, columns if reading.by_columns else rows)
    if note.normalize:
        reading = replace(reading, normalize=True, convention=reading.convention or "rows")
    if values.ndim == 2:
        operator, _ = read_matrix(values, states, reading)
    else:
        operator = read_transitions(rows, columns, values, states, reading, table)
        operator = operator if reading.rates else dense_if_full(operator)
    labels, start = _labels_and_start(listing, declared)
    rewards = _rewards(listing, declared)
    for name, positions in (*labels.items(), *rewards.items(), ("start", start)):
        if len(positions) and not 0 <= min(positions) <= max(positions) < states.size:
            raise FormatError(f"{excerpt(name)} refers to a state that does not exist; correct it.")
    return (ContinuousChain if reading.rates else MarkovChain).from_operator(
        operator.as_float() if floats or note.to_float else operator,
        states,
        {name: StateSet(states, np.unique(np.array(at, np.int64))) for name, at in labels.items()},
        {name: {states.name(i): x for i, x in earned.items()} for name, earned in rewards.items()},
        checked_start({states.name(i): x for i, x in start.items()} or UNIFORM, states),
    )


def _labels_and_start(
    listing: Listing, declared: dict[str, Expression]
) -> tuple[dict[str, Any], dict[int, Number]]:
    """The note tells what the file's own labels cannot; it must not hide an edit of those."""
    note = listing.note
    shown = {name: sorted(set(map(int, at))) for name, at in listing.labels.items()}
    labels: dict[str, Any] = dict(listing.labels if note.labels is None else note.labels)
    owners = {plain: name for name, plain in checker_names(labels).items()}
    for name in shown.keys() - {"init"} if note.labels is not None else ():
        if shown[name] != sorted(labels.get(owners.get(name, name), ())):
            raise _edited("label", name)
    start, initial = _reward("start", note.start or [], declared), shown.get("init")
    is_noted = note.added_init or note.labels is not None
    written = sorted(start) or (sorted((note.labels or {}).get("init") or [0]) if is_noted else [])
    if initial and initial != written:
        return labels, dict.fromkeys(initial, publish(fmpq(1, len(initial))))
    return {k: at for k, at in labels.items() if k != "init" or not note.added_init}, start


def _rewards(listing: Listing, declared: dict[str, Expression]) -> dict[str, dict[int, Number]]:
    if listing.note.rewards is None:
        return listing.rewards
    noted = {name: _reward(name, pairs, declared) for name, pairs in listing.note.rewards.items()}
    owners = {plain: name for name, plain in checker_names(noted).items()}
    for name, shown in listing.rewards.items():
        exact = noted.get(owners.get(name, name), {})
        if not all(_is_shown(exact.get(at, 0), shown.get(at, 0)) for at in {*shown, *exact}):
            raise _edited("reward", name)
    return noted


def _is_shown(amount: Number, shown: Number) -> bool:
    """A float is written as the shortest decimal that gives it, and all else exactly."""
    if isinstance(amount, float):
        return isinstance(shown, int | Fraction) and Fraction(repr(amount)) == shown
    return amount == shown or is_zero(read_number(amount) - read_number(shown))


def _edited(kind: str, name: str) -> FormatError:
    return FormatError(
        f"The {kind} {excerpt(name)} is no longer that in the file's markov-exact note; restore "
        "it, or delete the note."
    )


def _states(listing: Listing) -> tuple[States, Array, Array]:
    """Return the states, and the rows and columns of the entries in their order."""
    rows, columns, note = listing.rows, listing.columns, listing.note
    names = None if note.states is None else list(map(decode, note.states))
    if listing.names is not None and not note.as_json():
        names = typed_names(listing.names)
    elif listing.names is not None:  # the table may have been sorted since it was written
        order = {text: i for i, text in enumerate(shown_names(names or range(listing.size)))}
        if order.keys() != set(listing.names):
            raise FormatError(
                "The states are no longer those in the file's markov-exact note; "
                "restore them, or delete the note."
            )
        positions = np.array([order[text] for text in listing.names])
        rows, columns = positions[rows], positions[columns]
    if names == list(range(listing.size if names else 0)) and set(map(type, names)) == {int}:
        names = None
    return read_states(names, listing.size), rows, columns


def _symbol(name: str, assumptions: dict[str, bool]) -> Expression:
    if not assumptions:
        return symbol(name)
    import sympy

    try:
        return symbol(sympy.Symbol(name, **assumptions))
    except (ValueError, TypeError):
        raise FormatError(f"The assumptions on {excerpt(name)} conflict; remove them.") from None


def _formulas(texts: list[str], place: Place, declared: dict[str, Expression]) -> list[Expression]:
    formulas = read_formulas(texts, place, declared)
    return [formula.substitute(declared) for formula in formulas] if declared else formulas


def _reward(
    name: str, pairs: list[list[Any]], declared: dict[str, Expression]
) -> dict[int, Number]:
    texts = {position: text for position, text in pairs if isinstance(text, str)}
    formulas = _formulas(list(texts.values()), lambda _: f"reward {excerpt(name)}", declared)
    floats = {position: decode(x) for position, x in pairs if position not in texts}
    if not all(isinstance(x, float) and math.isfinite(x) for x in floats.values()):
        raise FormatError(f"The reward {excerpt(name)} must give its numbers as text.")
    return dict(sorted((floats | dict(zip(texts, map(publish, formulas), strict=True))).items()))


def _require_room(table: list[Expression], codes: Array, rows: Array) -> None:
    """A row is held over one denominator, which a few entries can make long for all."""
    values = [fmpq(1) if formula.value is None else formula.value for formula in table]
    bits = np.array([value.height_bits() for value in values], np.int64)[codes]
    counts, longest = np.bincount(rows), np.zeros(rows.max(initial=-1) + 1, np.int64)
    np.maximum.at(longest, rows, bits)

    def require(total_bits: int) -> None:
        way_out = "use fewer digits, or floats=True"
        require_affordable("Holding these numbers exactly", memory=total_bits // 2, way_out=way_out)

    require(int(counts @ longest))
    # The common denominator is at most the product of all; find it where that would be too long.
    for row in np.flatnonzero(counts * np.bincount(rows, bits) > _UNCHECKED_ROW_BITS):
        common = fmpz(1)
        for code in np.unique(codes[rows == row]).tolist():
            common = common.lcm(values[code].q)
            require(int(counts[row]) * int(common.bit_length()))
