"""The method that gives values to a chain's symbols."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.rounded_fractions import unrounded
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.facade.base import ChainBase
from markov_exact.chains.input.starts import checked_start, read_start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Singletons
from markov_exact.chains.structure.rounded_input import require_same_moves
from markov_exact.chains.symbol_values import SymbolValues, as_expression, exact_entries, symbols_of
from markov_exact.linalg.matrices import SparseMatrix


class SubstitutionMethods(ChainBase):
    """Values for the symbols, in steps or in continuous time."""

    def _formulas(self) -> SparseMatrix:
        return exact_entries(self.operator)

    def _operator_at(self, chosen: SymbolValues, formulas: SparseMatrix) -> TransitionOperator:
        return chosen.operator(formulas, self.states)

    def subs(self, values: Mapping[Any, Any]) -> Self:
        """Return the chain with `values` put in its matrix, its rewards and its start.

        Parameters
        ----------
        values
            Numbers of any kind, or formulas, by the symbol's name or its sympy `Symbol`. An entry
            that becomes zero is no longer a transition.

        Returns
        -------
        chain
            Of the same class, states and labels.

        Raises
        ------
        NotStochasticError
            If an entry becomes negative, or all those of a row become zero.
        UnknownNameError
            If the chain has no such symbol.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> chain = MarkovChain([["1 - p", "p"], [1, 0]])
        >>> chain.subs({"p": "1/3"}).is_irreducible(), chain.subs({"p": 0}).is_irreducible()
        (True, False)
        """
        formulas = self._formulas() if self.operator.kind is Kind.SYMBOLIC else None
        first = read_start(self.start, self.states)
        masses: dict[Any, Expression] = {}
        if first.kind is Kind.SYMBOLIC:
            law = first.masses(Singletons(self.n_states), FUNCTIONS)
            masses = dict(zip(self.states, map(as_expression, law), strict=True))
        numbers = {*(() if formulas is None else formulas.data), *masses.values()}
        chosen = SymbolValues(values, symbols_of(numbers, self.rewards))
        operator = self.operator if formulas is None else self._operator_at(chosen, formulas)
        if formulas is not None:
            operator.hidden_chances = chosen.nonnegative(self.operator.hidden_chances)
        if chosen.kind(operator.kind) is Kind.FLOAT:
            if any(isinstance(x, float) for _, x in values.items()):
                require_same_moves(operator, lambda: self.subs(unrounded(values)).operator)
            operator = operator.as_float()
        start = {state: chosen.of(mass) for state, mass in masses.items()} or self.start
        named = self.labels, chosen.rewards(self.rewards)
        return self.from_operator(operator, self.states, *named, checked_start(start, self.states))
