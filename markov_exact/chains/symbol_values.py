"""Give values to the symbols of a chain, or of one of its laws."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parameters import constant_sign
from markov_exact.arithmetic.input.positivity import require_positive
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind, combined_kind, floats_among
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Number, Quotient, publish
from markov_exact.chains.input.entries import read_entries
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.states import States
from markov_exact.chains.stored import StoredOperator, dense_if_full
from markov_exact.chains.structure.rounded_input import on_support
from markov_exact.errors import (
    ExpressionError,
    InputError,
    NotStochasticError,
    excerpt,
    unknown_name,
)
from markov_exact.limits import watched
from markov_exact.linalg.matrices import SparseMatrix

Rewards = Mapping[str, Mapping[Any, Number]]


def as_expression(number: Any) -> Expression:
    """Return an exact number, in any of its forms, as an expression."""
    return number.to_expression() if isinstance(number, RationalFunction) else read_number(number)


def exact_entries(operator: TransitionOperator) -> SparseMatrix:
    """Return the weights that are not always zero, as expressions; as given, if they were."""
    weights = operator.entries
    if weights is None:
        weights = operator.probabilities(FUNCTIONS)
    matrix = on_support(operator, weights)
    return matrix.with_data(np.fromiter(map(as_expression, watched(matrix.data)), object))


def symbols_of(formulas: Iterable[Expression], rewards: Rewards) -> set[str]:
    """Return the names of the symbols in some formulas and rewards."""
    amounts = {amount for reward in rewards.values() for amount in reward.values()}
    return {name for x in (*formulas, *map(read_number, amounts)) for name in x.symbols}


class SymbolValues:
    """The user's values for some of the `known` symbols, which all go in at once."""

    def __init__(self, values: Any, known: Collection[str]) -> None:
        if not hasattr(values, "items"):
            raise InputError(
                f"subs takes values by symbol, as in {{'p': '1/3'}}, not {excerpt(values)}."
            )
        self.given: dict[str, Expression] = {}
        for key, value in values.items():
            if (name := str(key)) not in known:
                raise unknown_name("symbol", name, sorted(known))
            if name in self.given:
                raise InputError(f"The symbol {name} has two values; keep one.")
            self.given[name] = read_number(value, name)
        self._exact = {name: x.exact() for name, x in self.given.items()}
        self._done: dict[Expression, Expression] = {}

    def of(self, formula: Expression) -> Expression:
        """Return a formula at the values, with each float as its exact binary value."""
        if formula not in self._done:
            try:
                self._done[formula] = formula.substitute(self._exact).exact()
            except ExpressionError as error:
                raise ExpressionError(
                    f"{excerpt(str(formula))} has no value there: {error} Take another value."
                ) from None
        return self._done[formula]

    def kind(self, kind: Kind) -> Kind:
        """Return the kind of an answer, given its `kind` with exact values for the floats."""
        return combined_kind(kind, floats_among(*(x.kind for x in self.given.values())))

    def operator(self, entries: SparseMatrix, states: States) -> TransitionOperator:
        """Return the chain with the weights `entries` at the values."""
        sources, targets = entries.rows(), entries.indices

        def place(position: int) -> str:
            source, target = (excerpt(states[int(x[position])]) for x in (sources, targets))
            return f"The entry from {source} to {target}, {excerpt(str(entries.data[position]))},"

        found = read_entries(list(map(self.of, watched(entries.data))), entries.indptr, place)
        kept = found.nonzero()
        weights = SparseMatrix.from_entries(
            sources[kept], targets[kept], found.values[kept], entries.shape
        )
        if len(empty := np.flatnonzero(np.diff(weights.indptr) == 0)):
            raise NotStochasticError(
                f"At these values every weight out of state {excerpt(states[int(empty[0])])} is "
                "zero; take other values."
            )
        return dense_if_full(StoredOperator(weights, found.kind, found.is_rational))

    def nonnegative(self, chances: Collection[Expression]) -> frozenset[Expression]:
        """Return those of some `chances` that keep symbols at the values; none may be negative."""
        for chance in chances:
            if constant_sign(self.of(chance)) == -1:
                raise NotStochasticError(
                    f"At these values a draw has the negative chance {excerpt(str(chance))}; take "
                    "other values."
                )
        return frozenset(x for x in map(self.of, chances) if x.symbols and not is_zero(x))

    def rewards(self, rewards: Rewards) -> Rewards:
        """Return named rewards at the values."""

        def amount(value: Number) -> Number:
            formula = read_number(value)
            return publish(self.of(formula)) if formula.symbols else value

        return {name: {x: amount(y) for x, y in each.items()} for name, each in rewards.items()}

    def positive(self, domain: Collection[Expression]) -> set[Expression]:
        """Return a law's `domain` at the values, after checking that it is still positive."""
        for formula in domain:
            value = self.of(formula)
            if is_zero(value) or constant_sign(value) == -1:
                raise InputError(
                    f"The law's formula holds where {excerpt(str(formula))} is positive, which at "
                    "these values it is not. For a zero, call subs on the chain, and compute the "
                    "law from that one."
                )
        later = set(map(self.of, domain))
        require_positive({x: partial(str, "An entry") for x in later if x.symbols})
        return later

    def law(
        self, masses: list[Expression], domain: Collection[Expression], digits: int | None
    ) -> Quotient:
        """Return `masses` at the values, in the kind of number of them and of their `domain`."""
        numbers = list(map(self.of, watched(masses)))
        inputs = Inputs.of(*numbers, *domain)
        inputs = inputs._replace(kind=self.kind(inputs.kind))
        return evaluate(lambda each: each.array(numbers), inputs, digits, what="The law")
