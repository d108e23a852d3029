"""Read the rates of a chain in continuous time: a generator, or its entries off the diagonal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.expression import ZERO, rational
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.arithmetic.signs import is_zero
from markov_exact.chains.input.entries import Entries, read_coded_entries, read_entries, read_entry
from markov_exact.chains.input.remainders import Remainder, balanced_sum, without_rounding
from markov_exact.chains.input.stochastic import NORMALIZE, sum_rounding
from markov_exact.chains.states import States
from markov_exact.chains.uniformised import ExactRates, FloatRates, Uniformised
from markov_exact.errors import ExpressionError, InputError, NotStochasticError, excerpt
from markov_exact.linalg.matrices import SparseMatrix, segment_sums

NO_REST = "Rates need not sum to 1, so REST means nothing here; leave it out."
_REWORDED = {
    "; probabilities cannot": "; rates cannot",
    ": the chance of": ": the rate to",
    f", and pass {NORMALIZE}": "",
}


def read_rates(
    matrix: SparseMatrix, table: list[Any] | None, states: States, by_columns: bool
) -> Uniformised:
    """Return the operator of raw entries, by source; with a `table`, they are positions in it."""
    try:
        return _Generator(matrix, table, states).operator()
    except NotStochasticError:
        try:
            _Generator(matrix.T, table, states).operator()
        except InputError:
            pass
        else:
            lines, others = ("columns", "rows") if by_columns else ("rows", "columns")
            raise NotStochasticError(
                f"The {others} of the generator sum to 0 and its {lines} do not; "
                f'pass convention="{others}" (--{others}).'
            ) from None
        raise


@contextmanager
def about_rates() -> Iterator[None]:
    """Reword the errors of the readers that rates share with probabilities."""
    try:
        yield
    except InputError as error:
        for old, new in _REWORDED.items():
            error.args = (str(error).replace(old, new),)
        raise


class _Generator:
    """Raw entries, split into those off the diagonal and those on it."""

    def __init__(self, matrix: SparseMatrix, table: list[Any] | None, states: States) -> None:
        self.table, self.states = table, states
        is_off = matrix.rows() != matrix.indices
        indptr = np.concatenate([[0], np.cumsum(is_off)])[matrix.indptr]
        self.moves = SparseMatrix(matrix.data[is_off], matrix.indices[is_off], indptr, states.size)
        self.diagonal, self.with_diagonal = matrix.data[~is_off], matrix.indices[~is_off]
        if matrix.dtype == object and Remainder in set(map(type, matrix.data)):
            raise InputError(NO_REST)

    def operator(self) -> Uniformised:
        with about_rates():
            entries = self._entries()
        stated = self._stated()
        if stated.dtype == object:
            kinds = {number.kind for number in stated}
        else:
            kinds = {Kind.FLOAT} if len(stated) else set()
        entries = entries._replace(kind=combined_kind(entries.kind, *kinds))
        self._require_balance(entries, stated)
        kept, moves = entries.nonzero(), self.moves
        indptr = np.concatenate([[0], np.cumsum(kept)])[moves.indptr]
        self._require_one_form(stated, np.diff(indptr) > 0)
        rates = SparseMatrix(entries.values[kept], moves.indices[kept], indptr, len(moves))
        if FloatRates.suits(rates):
            return FloatRates(rates)
        exact = without_rounding(entries._replace(values=rates.data), indptr)
        return ExactRates(rates.with_data(exact.values), exact.scales, entries.kind)

    def _entries(self) -> Entries:
        raw, indptr = self.moves.data, self.moves.indptr

        def place(position: int) -> str:
            ends = self.moves.rows()[position], self.moves.indices[position]
            source, target = (excerpt(self.states[int(end)]) for end in ends)
            return f"From state {source}: the rate to {target}"

        if self.table is None:
            return read_entries(raw, indptr, place)
        used, codes = np.unique(raw, return_inverse=True)
        return read_coded_entries([self.table[code] for code in used], codes, indptr, place)

    def _stated(self) -> Array:
        """Return the diagonal, as floats or as `Expression`s."""
        if self.diagonal.dtype.kind == "f":
            return np.asarray(self.diagonal)
        numbers = []
        for state, value in zip(self.with_diagonal.tolist(), self.diagonal.tolist(), strict=True):
            try:
                numbers.append(read_entry(value if self.table is None else self.table[value]))
            except ExpressionError as error:
                raise ExpressionError(f"{self._place(state)}: {error}") from None
        return np.fromiter(numbers, object, len(numbers))

    def _place(self, state: int) -> str:
        return f"The diagonal entry of state {excerpt(self.states[state])}"

    def _require_balance(self, entries: Entries, stated: Array) -> None:
        """Raise unless each diagonal entry is zero, or minus the sum of the rates in its row."""
        exit_rate = _exit_rates(entries, self.moves.indptr)
        suspects = np.arange(len(stated))
        if entries.kind is Kind.FLOAT:
            suspects = suspects[~self._fit_but_for_rounding(entries, stated)]
        for position in suspects.tolist():
            state, value = int(self.with_diagonal[position]), stated[position]
            is_finite = not isinstance(value, np.floating) or np.isfinite(value)
            number = read_entry(value).exact() if is_finite else None
            if number is None or not (is_zero(number + exit_rate(state)) or is_zero(number)):
                total = exit_rate(state)
                shown = float(LOOSE_FLOATS.number(total)) if entries.kind is Kind.FLOAT else total
                raise NotStochasticError(
                    f"{self._place(state)} is {value}, but its other rates sum to {shown}; make "
                    "it minus that sum, or 0. If the entries are the probabilities of steps, "
                    "use MarkovChain."
                )

    def _require_one_form(self, stated: Array, is_left: Array) -> None:
        """Raise unless all or none of the states that can be left have their diagonal entry.

        A transposed stiff generator fits but for rounding, except in the rows of its end states.
        """
        is_stated = np.zeros(len(is_left), bool)
        are_numbers = stated.dtype != object
        flags = stated != 0 if are_numbers else [number.exact() != ZERO for number in stated]
        is_stated[self.with_diagonal] = flags
        if (is_stated & is_left).any() and len(bare := np.flatnonzero(is_left & ~is_stated)):
            raise NotStochasticError(
                f"{self._place(int(bare[0]))} is 0 though it has rates, and that of another state "
                "is not; give every diagonal entry, or none."
            )

    def _fit_but_for_rounding(self, entries: Entries, stated: Array) -> Array:
        """Return which diagonal entries are zero, or what adding the row in floats may give."""
        indptr, rows = self.moves.indptr, self.with_diagonal
        doubles = entries.doubles
        if doubles is None:  # only the diagonal has floats
            exit_rate = _exit_rates(entries, indptr)
            sums = LOOSE_FLOATS.array([exit_rate(row) for row in rows.tolist()])
        with np.errstate(all="ignore"):
            sums = sums if doubles is None else segment_sums(doubles, indptr)[rows]
            share = sum_rounding(max(entries.epsilon, 2.0**-52), indptr)[rows]
            fits = np.abs(LOOSE_FLOATS.array(stated) + sums) <= share * sums
        return np.asarray((fits & np.isfinite(sums)) | (stated == 0))


def _exit_rates(entries: Entries, indptr: Array) -> Callable[[int], Any]:
    """Return the function that gives the exact sum of a row, as an `Expression`."""

    def exit_rate(row: int) -> Any:
        values = entries.values[indptr[row] : indptr[row + 1]].tolist()
        if entries.scales is not None:
            return rational(fmpq(sum(values), int(entries.scales[row])))
        return balanced_sum([read_entry(value).exact() for value in values])

    return exit_rate
