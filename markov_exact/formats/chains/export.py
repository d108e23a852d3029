"""`Export`: a chain's entries as text that loses nothing, for every writer."""

from __future__ import annotations

import re
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from markov_exact.arithmetic.arithmetics import FUNCTIONS, RATIONALS, Arithmetic, Array
from markov_exact.arithmetic.decimals import (
    MAX_EXPONENT,
    UNSIGNED_DECIMAL,
    decimal_text,
    read_rational,
)
from markov_exact.arithmetic.evaluation import evaluate, evaluate_expression, exact_arithmetic
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.input.parser import parse_expression
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.values import Number, Quotient, publish_array
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.facade.base import ChainBase
from markov_exact.chains.input.headings import typed_names
from markov_exact.chains.input.matrix_input import read_transitions
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.input.sums import ROUNDING, Cells, rough_numbers
from markov_exact.chains.partitions import Singletons
from markov_exact.chains.states import NumberedStates
from markov_exact.chains.stored import StoredOperator
from markov_exact.chains.structure.graph import adjacency
from markov_exact.errors import ExpressionError, FormatError, NotStochasticError, excerpt
from markov_exact.formats.chains.listing import checker_names, shown_names
from markov_exact.formats.fields import distinct
from markov_exact.formats.notes import Note, encode
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import Matrix, SparseMatrix

_DECIMAL = re.compile(UNSIGNED_DECIMAL)


def _rounded(text: str, digits: int) -> str:
    value = read_rational(text)
    if value is None:
        number = evaluate_expression(parse_expression(text), digits + 2)
        value = number.low if isinstance(number, Interval) else to_fmpq(number)
    return decimal_text(value, digits)


def rational_text(value: fmpq) -> str:
    """Return a decimal if one is exact and about as short as the fraction, else the fraction.

    >>> [rational_text(x) for x in (fmpq(1, 8), fmpq(1, 3), fmpq(3, 10**400), fmpq(1, 2**90))]
    ['0.125', '1/3', '3e-400', '1/1237940039285380274899124224']
    """
    fraction, places = str(value), int(value.q.bit_length())
    if value.q == 1 or places > MAX_EXPONENT or pow(fmpz(10), places, value.q) != 0:
        return fraction
    figures = str(abs(value.p) * fmpz(10) ** places // value.q)
    places -= len(figures) - len(figures := figures.rstrip("0"))
    if len(figures) > max(len(fraction), 17):
        return fraction
    padded = figures.zfill(places + 1)
    long = places > len(figures) + 5
    return ("-" if value < 0 else "") + (
        f"{figures}e-{places}" if long else f"{padded[:-places]}.{padded[-places:]}"
    )


class Export:
    """The nonzero entries of a chain, row by row: entry i is ``texts[codes[i]]``.

    A float chain gives `doubles`. If it was made from exact numbers or a model, they are its
    entries rounded, unless `keep_exact` asks for those numbers themselves.
    """

    model_type = "DTMC"
    chain: ChainBase
    _by_columns = False

    def __init__(
        self, chain: MarkovChain, by_columns: bool, lossy: bool, keep_exact: bool = False
    ) -> None:
        operator = chain.operator
        count = operator.n_entries
        require_affordable(
            f"Writing {magnitude(count)} transitions",
            memory=200 * count,
            way_out="write a smaller model",
        )
        self.chain, self.size, self.lossy = chain, operator.size, lossy
        self.rows, self.columns = (part.astype(np.int64) for part in adjacency(operator).nonzero())
        self.symbols: dict[str, dict[str, bool]] = {}
        self._facts = Note()
        self.doubles = self._doubles(keep_exact) if operator.kind is Kind.FLOAT else None
        if self.doubles is not None:
            self._facts = replace(self._facts, floats=True)
        else:
            self._table = self._exact_texts()
            self._facts = Note(to_float=operator.kind is Kind.FLOAT)
        if by_columns:
            self._by_columns = True
            order = np.lexsort((self.rows, self.columns))
            self.rows, self.columns = self.columns[order], self.rows[order]
            if self.doubles is not None:
                self.doubles = self.doubles[order]
            else:
                self._table = self.texts, self.codes[order]

    @cached_property
    def _table(self) -> tuple[list[str], Array]:
        """Print the doubles, which a binary format never asks for."""
        assert self.doubles is not None
        values, codes = np.unique(self.doubles, return_inverse=True)
        return list(map(repr, values.tolist())), codes

    @property
    def texts(self) -> list[str]:
        """The distinct entries."""
        return self._table[0]

    @property
    def codes(self) -> Array:
        """The position of each entry among `texts`."""
        return self._table[1]

    def _listed(self, matrix: Matrix) -> Array:
        return matrix.data if isinstance(matrix, SparseMatrix) else matrix[self.rows, self.columns]

    def _doubles(self, keep_exact: bool) -> Array | None:
        operator = self.chain.operator
        if isinstance(operator, StoredOperator) and operator.entries.dtype == np.float64:
            given = self._listed(operator.entries)
            try:
                read_transitions(self.rows, self.columns, given, NumberedStates(self.size))
                return given
            except NotStochasticError:  # weights, or floats of lower precision
                if keep_exact:
                    self._facts = Note(normalize=True)
                    return given
        if keep_exact:
            return None

        def entries(arithmetic: Arithmetic) -> Array:
            return self._listed(operator.probabilities(arithmetic))

        doubles = publish_array(evaluate(entries, operator, None, what="The matrix"))
        if not doubles.all():
            raise FormatError("Some entries are too small for floats; write the chain as .json.")
        return doubles

    def _exact_texts(self) -> tuple[list[str], Array]:
        operator = self.chain.operator
        if operator.is_rational:
            matrix, totals = operator.weights(RATIONALS)
            parts = self._listed(matrix).tolist(), totals[self.rows].tolist()
            pairs, codes = distinct(list(zip(*parts, strict=True)))
            texts, merged = distinct([rational_text(to_fmpq(a) / to_fmpq(b)) for a, b in pairs])
            return texts, merged[codes]
        functions = self._listed(operator.probabilities(FUNCTIONS))
        _, codes = distinct([(str(f.top), str(f.bottom), f.atoms) for f in functions])
        firsts = np.unique(codes, return_index=True)[1]
        return [self.number_text(function.to_sympy()) for function in functions[firsts]], codes

    def number_text(self, value: Number) -> str:
        """Return a public number as text, and record its symbols."""
        if isinstance(value, float):
            return repr(value)
        if isinstance(value, Fraction):
            return rational_text(to_fmpq(value))
        top, bottom = map(read_number, value.as_numer_denom())
        formula = top / bottom  # without negative powers, which Storm cannot read
        try:
            readable = parse_expression(text := str(formula)).symbols == formula.symbols
        except ExpressionError:
            readable = False
        if not readable:
            raise FormatError(
                f"The formula {excerpt(text)} could not be read back; give symbols plain names "
                "such as p or mu_1, and pickle a chain whose formulas are very long."
            )
        for each in sorted(value.free_symbols, key=str):
            plain = each.assumptions0 == {"commutative": True}
            self.symbols[each.name] = {} if plain else dict(sorted(each.assumptions0.items()))
        return text

    def decimals(self) -> tuple[list[str], dict[str, str]]:
        """Return `texts` as decimals, and the text that each rounded one stands for."""
        taken, exact = set(self.texts), {}

        def decimal(text: str) -> str:
            if _DECIMAL.fullmatch(text):
                return text
            digits = 17  # which a double can tell apart
            while (rounded := _rounded(text, digits)) in taken:
                digits *= 2
            taken.add(rounded)
            exact[rounded] = text
            return rounded

        return list(map(decimal, self.texts)), exact

    def entries(self, table: list[str] | None = None) -> list[tuple[int, int, str]]:
        """Return the row, column and text of each entry; a `table` replaces `texts`."""
        texts = np.array(table or self.texts, dtype=object)[self.codes]
        return list(zip(self.rows.tolist(), self.columns.tolist(), texts.tolist(), strict=True))

    def exit_rates(self, table: list[str]) -> list[str]:
        """Return the sum of each row of a CTMC, if its entries are written as in `table`."""
        return []

    def labels(self) -> dict[str, list[int]]:
        """Return the positions of the states under each label."""
        return {name: part.indices().tolist() for name, part in self.chain.labels.items()}

    def checker_labels(self, declares: bool) -> tuple[dict[str, list[int]], dict[str, Any]]:
        """Return the labels for PRISM or Storm, and the changes that they make to the `note`.

        Both need a state labelled "init"; it is where the chain may start or, from a uniform start,
        the chain's own label of that name, or else the first state.
        A format that `declares` its labels can hold an empty one.
        """
        given = self.labels()
        plain = checker_names(given)
        held = {plain[name]: at for name, at in given.items() if at or declares}
        start = list(self._start()) or held.get("init") or [0]
        labels = {"init": start, **{name: at for name, at in held.items() if name != "init"}}
        # Labels in the note also tell the reader that a label "init" is not the start.
        if held != given or ("init" in given and (given["init"] != start or not self._start())):
            return labels, {}
        return labels, {"labels": None, "added_init": "init" not in given}

    def rewards(self) -> dict[str, dict[int, Number]]:
        """Return each reward by position."""
        index = self.chain.states.index
        return {
            name: {index(state): value for state, value in earned.items()}
            for name, earned in self.chain.rewards.items()
        }

    def note(self, shows_names: bool = False, **changes: Any) -> Note:
        """Return all that the entries do not say, with `changes` for what the format holds."""
        if self.lossy:
            return Note()
        states = [encode(name) for name in self.chain.states]
        numbered = states == list(range(self.size)) and set(map(type, states)) == {int}
        rewards = {name: self._pairs(earned) for name, earned in self.rewards().items()}
        start = self._pairs(self._start()) or None
        facts = {"labels": self.labels() or None, "rewards": rewards or None, **changes}
        note = replace(self._facts, **{"symbols": self.symbols, "start": start, **facts})
        if self._by_columns and (note != Note() or self._may_pass_for_rows()):
            note = replace(note, columns=True)
        if numbered or (shows_names and note == Note() and self._names_read_back(states)):
            return note
        return replace(note, states=states)

    def _may_pass_for_rows(self) -> bool:
        """Return whether no sum shows that the matrix was written by columns, and it matters."""
        weights = rough_numbers(self.texts)[self.codes] if self.doubles is None else self.doubles
        is_off = Cells(self.rows, self.columns, weights).misfit() > ROUNDING  # false for formulas
        keys = self.codes + 1 if self.doubles is None else self.doubles
        return not is_off and not Cells(self.rows, self.columns, keys).is_symmetric()

    def _pairs(self, numbers: dict[int, Number]) -> list[list[Any]]:
        return [
            [position, encode(x) if isinstance(x, float) else self.number_text(x)]
            for position, x in numbers.items()
        ]

    def _start(self) -> dict[int, Number]:
        """Return the masses of the chain's start by position, or none if it is `UNIFORM`."""
        law = read_start(self.chain.start, self.chain.states)
        if law.blocks is None:
            return {}
        states = Singletons(self.size)
        masses = publish_array(Quotient(law.masses(states, exact_arithmetic(law))))
        return {x: masses[x] for x in np.flatnonzero(law.support(states)).tolist()}

    def _names_read_back(self, states: list[Any]) -> bool:
        return repr(typed_names(shown_names(self.chain.states))) == repr(states)
