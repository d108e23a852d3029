"""The model "elitist" of claims and sweeps, in which the order of the slots matters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import BitStrings
from markov_exact.landscapes.landscape import Landscape
from markov_exact.linalg.matrices import require_dense_fits
from markov_exact.modelling.model import Model
from markov_exact.modelling.parameter import Parameter
from markov_exact.models.genetic import literal
from markov_exact.models.genetic.elites import ElitistGeneration
from markov_exact.models.genetic.model import GeneticAlgorithm
from markov_exact.models.genetic.populations import genomes_of


class FirstSlotElitist(Model):
    """``elitism=1``, except that the elite is the first best parent, and takes slot 1.

    It exists to be held against the report's bounds, so it has their values though it breaks them.
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        name: GeneticAlgorithm.parameters[name]
        for name in ("landscape", "M", "mu", "beta", "crossover")
    }
    name, title = "elitist", "Elitist genetic algorithm"
    reported = ("pi_has_optimum", "pi_all_optimal", "hitting_time", "max_hitting_time")
    default_target = "has_optimum"
    examples = (
        {"landscape": [1, 0], "M": 3, "mu": "1/10", "beta": "log(2)"},
        {
            "landscape": "onemax",
            "L": 2,
            "M": 2,
            "mu": "1/(n + 4)",
            "w": "mu",
            "crossover": "uniform",
        },
    )

    landscape: Landscape
    M: int

    @classmethod
    def from_keys(cls, **keys: Any) -> Self:
        return cls(**GeneticAlgorithm.from_keys(**keys).given)

    def validate(self) -> None:
        _ = self._shuffled

    @cached_property
    def _shuffled(self) -> GeneticAlgorithm:
        return GeneticAlgorithm.from_keys(**{**self.given, "landscape": self.landscape}, elitism=1)

    @property
    def L(self) -> int:
        """The bits in a string."""
        return self._shuffled.L

    @property
    def d(self) -> int:
        """The bits in a population."""
        return self._shuffled.d

    @property
    def J(self) -> int:
        """The most candidates that one list holds."""
        return self._shuffled.J

    @property
    def states(self) -> BitStrings:
        """All ordered populations."""
        return self._shuffled.states

    @property
    def labels(self) -> dict[str, StateSet]:
        """The populations that hold an optimum, and those that hold nothing else."""
        return self._shuffled.labels

    def energy(self, state: str) -> Expression:
        ranks = self.landscape.ranks[list(literal.genomes(state))].tolist()
        return sum(map(self.landscape.levels.level, ranks), ZERO) / self.M

    def moves(self, state: str) -> Iterator[tuple[str, Expression]]:
        parents = literal.genomes(state)
        best = min(parents, key=lambda genome: int(self.landscape.ranks[genome]))
        for children, chance in literal.offspring(self._shuffled.law, parents):
            yield literal.population((best, *children), self.L), chance

    def operator(self) -> TransitionOperator:
        law = self._shuffled.law
        assert isinstance(law, ElitistGeneration)
        return _FirstSlotOperator(law)


class _FirstSlotOperator(TransitionOperator):
    def __init__(self, law: ElitistGeneration) -> None:
        super().__init__(law.multisets.n_states, law.kind, law.is_rational)
        require_dense_fits(self.size, self.size, LOOSE_FLOATS)
        self._brood, self.float_error = law.brood, law.float_error()
        self._parents = genomes_of(np.arange(self.size), law.multisets.L, law.multisets.M)

    def _after_the_best(self, by_multiset: Array) -> Array:
        """Return whole rows, given the entries for the other slots."""
        rows, parents = np.arange(self.size), self._parents
        best = parents[rows, self._brood.landscape.ranks[parents].argmin(axis=1)]
        # Zeros of the entries' own type: exact kernels want integers to stay integers.
        matrix = np.repeat(by_multiset[:, :1] * 0, self.size, axis=1).astype(by_multiset.dtype)
        others = by_multiset[:, self._brood.multisets.assignment()]
        matrix.reshape(self.size, -1, others.shape[1])[rows, best] = others
        return matrix

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        require_dense_fits(self.size, self.size, arithmetic)
        matrix, totals = self._brood.rows(self._parents, arithmetic, ordered=True)
        return Weights(self._after_the_best(np.asarray(matrix)), totals)

    def _support(self) -> Array:
        return self._after_the_best(self._brood.support(self._parents))
