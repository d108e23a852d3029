"""A genetic algorithm over the steps of a run."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, RATIONALS, Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.input.parameters import read_probability
from markov_exact.arithmetic.kinds import refuse_symbols
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.partitions import Partition, Refined, Singletons, add_by_block
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import BitStrings, States
from markov_exact.chains.transient.propagation import common_partition
from markov_exact.landscapes.gibbs import require_float_resolution
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import Matrix, require_dense_fits, submatrix
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.modelling.runs import Dynamics, Stepper, Timeline
from markov_exact.modelling.runs.dynamics import exact_inputs
from markov_exact.modelling.runs.stepwise import MatrixStepper
from markov_exact.models.annealing.proposals import MultiFlip
from markov_exact.models.annealing.settings import SettingReader, Settings
from markov_exact.models.genetic.exact_steps import push_in_integers
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.operators import MultisetOperator
from markov_exact.models.genetic.ordered import PopulationOperator
from markov_exact.models.genetic.populations import SMALLER_OR_SAMPLED
from markov_exact.models.genetic.stepping import GenerationStepper, SelectionStepper

COMPLEMENTS = {"has_optimum": "no_optimum", "all_optimal": "not_all_optimal"}
# Rough seconds: the exact law of one child, and one entry of a product with a matrix.
_ROW_SECONDS, _APPLIED_SECONDS = 3e-5, 5e-10

_OperatorAt = Callable[[Expression], TransitionOperator]


class _Mutating(Dynamics):
    """What all steps that end in a mutation at the rate `mu` share."""

    def __init__(self, states: States, steps: range, L: int, mu: Any, beta: Any = 0) -> None:
        self.states, self.steps, self.labels = states, steps, {}
        self._settings = Settings(SettingReader("beta", None, L), beta, mu, steps)
        self._varies = self._settings.varies
        self._latest: tuple[Hashable, TransitionOperator] | None = None

    def mu(self, step: int) -> Expression:
        """Return the mutation rate of one step."""
        return self._settings.multi_flip(step).mu

    @abstractmethod
    def _operator(self, step: int, partition: Partition) -> TransitionOperator:
        """Build the matrix of one step."""

    def operator(self, step: int, partition: Partition) -> TransitionOperator:
        key = (step * self._varies, partition)
        if self._latest is None or self._latest[0] != key:
            self._latest = (key, self._operator(step, partition))
        return self._latest[1]


class Generations(_Mutating):
    """The steps of a law like `shape`, whose children are drawn from lists of candidates.

    Laws live on multisets. A start or a target that depends on order splits some of them.
    """

    def __init__(
        self,
        states: States,
        steps: range,
        shape: Generation,
        labels: Mapping[str, StateSet],
        mu: Any,
        beta: Any = 0,
        crossover_rate: Any = 0,
    ) -> None:
        super().__init__(states, steps, shape.multisets.L, mu, beta)
        self.shape, self.multisets = shape, shape.multisets
        self._crossing = Timeline(crossover_rate, "crossover_rate", steps)
        self._varies |= self._crossing.varies
        everything = np.arange(self.multisets.n_blocks)
        self.labels = {**labels} | {
            COMPLEMENTS[name]: StateSet(
                states, np.delete(everything, label.blocks), label.partition
            )
            for name, label in labels.items()
        }

    def law(self, step: int) -> Generation:
        """Return the law of one generation."""
        mutation, beta = self._settings.at(step)
        assert isinstance(mutation, MultiFlip)
        crossing = read_probability(self._crossing.at(step), "crossover_rate")
        return replace(self.shape, mu=mutation.mu, beta=beta, crossover_rate=crossing)

    def partition(self, start: Start, target: StateSet | None) -> Partition:
        if not self.shape.rule.ignores_order:
            return Singletons(self.states.size)
        found = common_partition(start, self.multisets)
        if isinstance(found, Refined) and found.n_blocks == self.multisets.n_blocks:
            found = self.multisets
        if target is None or target.whole_blocks(self.multisets) is not None:
            return found
        return found if isinstance(found, Singletons) else Refined(found, [target.indices()])

    def _homes(self, partition: Partition) -> Array:
        """Return the multiset that holds each block."""
        if partition == self.multisets:
            return np.arange(partition.n_blocks)
        if isinstance(partition, Refined):
            homes: Array = self._homes(partition.base)[partition.parents]
            return homes
        blocks, homes, _ = partition.overlaps(self.multisets)
        return homes[np.argsort(blocks)]

    def _pieces(self, partition: Partition) -> tuple[Array, Array]:
        """Return each block's multiset, and its share of that multiset's arrangements."""
        homes = self._homes(partition)
        shares = map(fmpq, partition.sizes, self.multisets.sizes[homes])
        return homes, np.fromiter(shares, object)

    def _operator(self, step: int, partition: Partition) -> TransitionOperator:
        if not self.shape.rule.ignores_order:
            return PopulationOperator(self.law(step))
        small = MultisetOperator(self.law(step))
        return small if partition == self.multisets else _Split(small, *self._pieces(partition))

    def push(
        self, law: Quotient, step: int, partition: Partition, arithmetic: Arithmetic
    ) -> Quotient:
        if arithmetic != RATIONALS:
            return super().push(law, step, partition, arithmetic)
        operator, left = self.operator(step, partition), self.steps.stop - step
        if not isinstance(operator, _Split):
            return push_in_integers(operator, law, left)
        whole = Quotient(operator.gather(law.numerators, arithmetic), law.denominator)
        masses, denominator = push_in_integers(operator.small, whole, left)
        return Quotient(operator.spread(masses, arithmetic), denominator)

    def stepper(self, partition: Partition, tolerance: float | None) -> Stepper:
        if self.shape.is_the_reports:
            require_float_resolution(self.shape.landscape.levels)
            pieces = None if partition == self.multisets else self._pieces(partition)
            return GenerationStepper(self.shape, self._settings, pieces)
        count, size = len(self.steps), partition.n_blocks
        built = self.shape.build_seconds(size, LOOSE_FLOATS) + size * _ROW_SECONDS
        require_affordable(
            f"A run of {count:,} steps on {magnitude(size)} classes of populations",
            seconds=count * (built if self._varies else size**2 * _APPLIED_SECONDS),
            way_out=f"take fewer steps, or {SMALLER_OR_SAMPLED}",
        )
        return MatrixStepper(self, partition)

    @property
    def energy_inputs(self) -> Inputs | None:
        return exact_inputs(self.shape.landscape.is_rational) if self.labels else None

    def energies(self, partition: Partition, arithmetic: Arithmetic) -> Array:
        levels = self.shape.landscape.levels
        values = levels.floats() if arithmetic == LOOSE_FLOATS else arithmetic.array([*levels])
        by_genome = values[self.shape.landscape.ranks] / arithmetic.number(self.multisets.M)
        genomes, counts = self.multisets.runs
        means: Array = (by_genome[genomes] * arithmetic.array(counts)).sum(axis=1)
        return means[self._homes(partition)]


class _Split(TransitionOperator):
    """The multiset chain on pieces of multisets. Children are equally likely in any order."""

    def __init__(self, small: TransitionOperator, homes: Array, shares: Array) -> None:
        super().__init__(len(homes), small.kind, small.is_rational)
        self.small, self.homes, self.shares = small, homes, shares
        self.is_positive = small.is_positive
        if small.float_error is not None:  # a share is rounded, and so is its product
            self.float_error = compounded(small.float_error, roundings=4)

    @property
    def n_entries(self) -> int:
        return self.small.n_entries + self.size

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        require_dense_fits(self.size, self.size, arithmetic)
        repeated = self.small.dense(arithmetic)[np.ix_(self.homes, self.homes)]
        return Weights(repeated * arithmetic.array(self.shares), arithmetic.full(self.size, 1))

    def _support(self) -> Matrix:
        return submatrix(self.small.support(), self.homes, self.homes)

    def gather(self, masses: Array, arithmetic: Arithmetic) -> Array:
        """Return the masses of the multisets, given those of the pieces."""
        return add_by_block(masses, self.homes, self.small.size, arithmetic.number(0))

    def spread(self, masses: Array, arithmetic: Arithmetic) -> Array:
        """Return the masses of the pieces, given those of the multisets."""
        spread: Array = masses[self.homes] * arithmetic.array(self.shares)
        return spread

    def push(self, masses: Array, arithmetic: Arithmetic) -> Array:
        return self.spread(self.small.push(self.gather(masses, arithmetic), arithmetic), arithmetic)

    def known_law(self, subset: Array, arithmetic: Arithmetic) -> Quotient:
        held, masses = np.unique(self.homes[subset]), arithmetic.zeros(self.small.size)
        masses[held] = self.small.stationary(held, arithmetic).divided()
        return Quotient(self.spread(masses, arithmetic)[subset])


class Selections(_Mutating):
    """The steps of K = BA for any A, where ``operator_at(rate)`` is one step."""

    def __init__(self, states: BitStrings, steps: range, operator_at: _OperatorAt, mu: Any) -> None:
        super().__init__(states, steps, states.length, mu)
        self._operator_at = operator_at

    def partition(self, start: Start, target: StateSet | None) -> Partition:
        return Singletons(self.states.size)

    def _operator(self, step: int, partition: Partition) -> TransitionOperator:
        return self._operator_at(self.mu(step))

    def stepper(self, partition: Partition, tolerance: float | None) -> Stepper:
        unmutated: Any = self._operator_at(ZERO)
        refuse_symbols(unmutated.kind, "The selection of a run in floats", "pass exact=True")
        return SelectionStepper(unmutated.selection, self._settings)
