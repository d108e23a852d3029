"""K = BA: any selection step A, followed by bitwise mutation B."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array
from markov_exact.arithmetic.evaluation import evaluate_number
from markov_exact.arithmetic.expression import ONE, ZERO, Expression
from markov_exact.arithmetic.input.parameters import (
    changes_with_time,
    read_probability,
)
from markov_exact.arithmetic.values import Number
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.input.counting_order import in_counting_order
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.rules.exploration import moves_of
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import BitStrings
from markov_exact.errors import InputError, unknown_name
from markov_exact.landscapes.landscape import MAX_BITS, Landscape
from markov_exact.limits import magnitude, whole_number
from markov_exact.linalg.matrices import (
    require_dense_fits,
)
from markov_exact.modelling.model import Model
from markov_exact.modelling.parameter import Parameter, Sort
from markov_exact.modelling.runs import Dynamics
from markov_exact.models.genetic.candidates import Majority
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.ordered import (
    MutatedOperator,
    MutationOperator,
    PopulationOperator,
)
from markov_exact.models.genetic.populations import LABELS, MAX_POPULATION, Multisets, genomes_of
from markov_exact.models.genetic.running import Generations, Selections
from markov_exact.models.mutation import mutations
from markov_exact.models.parameters import MU

POPULATION_SIZE = Parameter.count("the strings in a population", 1, MAX_POPULATION)


class Factored(Model):
    """A model whose step is a selection A of M strings of L bits, followed by a mutation B."""

    M: int

    @property
    def d(self) -> int:
        """The bits in a population."""
        return self.states.length

    @property
    @abstractmethod
    def states(self) -> BitStrings:
        """All ordered populations."""

    @abstractmethod
    def selection_chain(self) -> MarkovChain:
        """Return the chain of A."""

    @abstractmethod
    def mutation_chain(self) -> MarkovChain:
        """Return the chain of B."""

    def selection_matrix(self, convention: str = "rows", *, digits: int | None = None) -> Array:
        """Return A. With ``convention="columns"``, as in the report, K = BA; by rows it is AB."""
        return self.selection_chain().matrix(convention, digits=digits)

    def mutation_matrix(self, convention: str = "rows", *, digits: int | None = None) -> Array:
        """Return B, which is symmetric."""
        return self.mutation_chain().matrix(convention, digits=digits)


class MutatedSelection(Factored):
    """The model that `GeneticAlgorithm.from_selection` returns."""

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "selection": Parameter("majority, identity or a matrix", Sort.MATRIX),
        "mu": MU,
        "L": Parameter.count("the bits in a string", 1, MAX_BITS).optional(1),
        "M": POPULATION_SIZE.optional(),
        "convention": Parameter("rows or columns: which sum to 1").optional(),
    }
    name, title = "selection", "Selection and mutation"
    shared = ("_given_chain", "_selection")
    examples = (
        {"selection": "majority", "M": 4, "mu": "1/10"},
        {"selection": "identity", "L": 2, "M": 1, "mu": "1/(n + 3)"},
        {"selection": [["1/3", "2/3"], [0, 1]], "mu": "exp(-1)"},
    )

    selection: Any
    mu: Any
    L: int
    convention: str | None

    def validate(self) -> None:
        if self.M is None and not isinstance(self.selection, str):
            vars(self)["M"] = max(1, (self._given_chain.n_states.bit_length() - 1) // self.L)
        _ = self._selection
        whole_number("M", self.M, 1, MAX_POPULATION)

    @cached_property
    def states(self) -> BitStrings:
        return BitStrings(self.L * self.M, word=self.L)

    @cached_property
    def _given_chain(self) -> MarkovChain:
        A = self.selection
        return A if isinstance(A, MarkovChain) else MarkovChain(A, convention=self.convention)

    @cached_property
    def _selection(self) -> str | TransitionOperator:
        if isinstance(self.selection, str):
            if self.selection not in ("identity", "majority"):
                raise unknown_name("selection", self.selection, ["identity", "majority"])
            return self.selection
        given = self._given_chain
        if given.n_states != self.states.size:
            raise InputError(
                f"A has {magnitude(given.n_states)} states, but L = {self.L} and M = {self.M} "
                f"give {magnitude(self.states.size)} populations; A needs 2**(L*M) rows."
            )
        return in_counting_order(given.operator, given.states, self.states, "A")

    def _selected(self, index: int) -> Iterable[tuple[int, Expression]]:
        if isinstance(self._selection, TransitionOperator):
            return moves_of(self._selection, index)
        if self._selection == "identity":
            return [(index, ONE)]
        ones = 2 * index.bit_count()
        to_ones = ONE / 2 if ones == self.d else ONE if ones > self.d else ZERO
        return [(0, 1 - to_ones), (self.states.size - 1, to_ones)]

    def moves(self, state: str) -> Iterator[tuple[str, Expression]]:
        for selected, share in self._selected(self.states.index(state)):
            for mutant, chance in mutations(selected, self.d, self._fixed_mu()):
                yield self.states.name(mutant), share * chance

    def _operator_at(self, mu: Expression) -> TransitionOperator:
        if isinstance(self._selection, TransitionOperator):
            return MutatedOperator(self._selection, Multisets(self.L, self.M), mu)
        if self._selection == "identity":
            return MutationOperator(self.d, mu)
        # Majority does not see where the genomes end, so each bit may count as one.
        multisets = Multisets(1, self.d)
        multisets.require_enumerable()
        return PopulationOperator(Generation(Landscape([0, 0]), multisets, Majority(self.d), mu=mu))

    def dynamics(self, steps: range) -> Dynamics:
        if isinstance(unmutated := self._operator_at(ZERO), PopulationOperator):
            return Generations(self.states, steps, unmutated.law, {}, self.mu)
        return Selections(self.states, steps, self._operator_at, self.mu)

    def _fixed_mu(self) -> Expression:
        if self.varying:
            raise changes_with_time("mu")
        return read_probability(self.mu)

    def operator(self) -> TransitionOperator:
        return self._operator_at(self._fixed_mu())

    def selection_chain(self) -> MarkovChain:
        return MarkovChain.from_operator(self._operator_at(ZERO), self.states)

    def mutation_chain(self) -> MarkovChain:
        return MarkovChain.from_operator(MutationOperator(self.d, self._fixed_mu()), self.states)

    @cached_property
    def optimal_populations(self) -> Mapping[str, StateSet]:
        """There is no landscape, so the string of ones stands for the optimum."""
        require_dense_fits(self.states.size, self.states.size, LOOSE_FLOATS)
        indices, ones = np.arange(self.states.size), 2**self.L - 1
        is_optimal = genomes_of(indices, self.L, self.M) == ones
        return {
            name: StateSet(self.states, indices[holds(is_optimal, axis=1)])
            for name, holds in LABELS.items()
        }

    def entry_probability(self, *, digits: int | None = None) -> Number:
        """Return the least probability that a population with no string of ones gains one."""
        return self._worst_flow(False, digits)

    def exit_probability(self, *, digits: int | None = None) -> Number:
        """Return the largest probability that a population with a string of ones has none next."""
        return self._worst_flow(True, digits)

    def _worst_flow(self, from_optimum: bool, digits: int | None) -> Number:
        holding = self.optimal_populations["has_optimum"].indices()
        sources = np.isin(np.arange(self.states.size), holding) == from_optimum
        operator = self.chain().operator

        def compute(arithmetic: Arithmetic) -> Any:
            chances = operator.pull(arithmetic.array((~sources).astype(int)), arithmetic)[sources]
            return arithmetic.largest(chances) if from_optimum else arithmetic.smallest(chances)

        return evaluate_number(compute, operator, digits, what="The probability")

    def __repr__(self) -> str:
        return f"<MutatedSelection: L={self.L}, M={self.M}, mu={self.mu}>"
