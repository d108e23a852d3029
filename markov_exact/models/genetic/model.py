"""`GeneticAlgorithm`: the report's model of selection, crossover and mutation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import FloatsExhausted
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.input.parameters import (
    changes_with_time,
    read_beta,
)
from markov_exact.arithmetic.interval import DEFAULT_DIGITS, Interval
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.values import Number
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import BitStrings
from markov_exact.errors import InputError, unknown_name
from markov_exact.landscapes.landscape import Landscape, as_landscape
from markov_exact.limits import whole_number
from markov_exact.modelling.parameter import Parameter
from markov_exact.modelling.runs import Dynamics
from markov_exact.modelling.sampling.spaces import TabulatedSpace
from markov_exact.modelling.sampling.walkers import Walker
from markov_exact.models.genetic import flows, literal
from markov_exact.models.genetic.breeder import Breeder, VariantBreeder
from markov_exact.models.genetic.candidates import (
    CROSSOVERS,
    CandidateRule,
    ParentsOnly,
    crossover_for_key,
    read_mating,
    read_rule,
)
from markov_exact.models.genetic.elites import ElitistGeneration
from markov_exact.models.genetic.factored import POPULATION_SIZE, Factored, MutatedSelection
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.operators import MultisetOperator
from markov_exact.models.genetic.ordered import MutationOperator, PopulationOperator
from markov_exact.models.genetic.populations import LABELS, Multisets
from markov_exact.models.genetic.running import Generations
from markov_exact.models.genetic.selection_laws import Selector, selector_for
from markov_exact.models.genetic.selections import Selection, read_selection
from markov_exact.models.parameters import BETA, LANDSCAPE, MU


class GeneticAlgorithm(Factored):
    """A population of M bit strings under selection, crossover and bitwise mutation.

    Each generation draws a list of candidates from the parents, picks M children from it
    independently, with weights ``exp(-beta * energy)`` or by another `selection`, and flips each
    bit with probability mu.

    Parameters
    ----------
    E : Landscape, or a table or list of energies
        Lower is better.
    M : int
        The size of the population.
    mu, beta
        The mutation rate, from 0 to 1, and the selection pressure, from 0 to "inf". Beta may
        mention mu. Either may be a schedule, a callable, or a formula in the step number n.
    crossover : None, "one-point", "uniform" or a callable
        The list is the parents, or the parents and both children of one random pair. A callable
        takes the tuple of parents and gives lists of strings, or (weight, list) pairs.
    selection : optional
        A scheme from `selections`, or text such as ``"tournament(2)"``, in place of beta.
    elitism : int, optional
        The best parents that survive unchanged, in place of as many children. Ties are broken
        uniformly, and the new population is in random order.
    crossover_rate : optional
        Gives the generation of Nix and Vose: the list is the parents, and each child has two
        selected parents of its own, which `crossover` crosses with this probability.

    The states are all 2**(L*M) ordered populations, named like "01|11|00". Besides the labels,
    a run has their complements "no_optimum" and "not_all_optimal", which keep their digits when
    they are tiny.

    Examples
    --------
    >>> ga = GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
    >>> ga.chain().stationary_distribution().probability("all_optimal")
    Exact(349, 644)
    >>> ga = GeneticAlgorithm([1, 0], M=2, mu="1 / (n + 4)", beta="log(1/mu)")
    >>> ga.run(1, start="0|0", exact=True).probability("no_optimum").tolist()
    [Exact(1, 1), Exact(9, 16)]
    >>> GeneticAlgorithm([1, 0], 2, "1/10", selection="tournament(2)", elitism=1).runtime().mean()
    Exact(5, 2)
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "landscape": LANDSCAPE,
        "M": POPULATION_SIZE,
        "mu": MU,
        "beta": BETA.optional(),
        "crossover": Parameter(", ".join(CROSSOVERS)).optional(),
        "selection": Parameter(
            "proportional(fitness), tournament(k), linear_rank or truncation(k), in place of beta",
            read=read_selection,
        ).optional(),
        "elitism": Parameter.count("the best parents that survive").optional(),
        "crossover_rate": replace(
            MU, help="the chance that a child's two parents cross"
        ).optional(),
    }
    name, title = "ga", "Genetic algorithm"
    reported = (
        "pi_has_optimum",
        "pi_all_optimal",
        "pi_no_optimum",
        "entry_probability",
        "exit_probability",
        "hitting_time",
    )
    default_target = "has_optimum"
    shared = ("_listing", "selector", "multisets")
    examples = (
        {"landscape": [1, 0], "M": 3, "mu": "1/10", "beta": "log(2)"},
        {"landscape": "trap", "L": 2, "M": 2, "mu": "1/(n + 4)", "w": "mu", "crossover": "uniform"},
        {
            "landscape": [0, 2, 1, 0],
            "M": 2,
            "mu": 0.25,
            "beta": 1,
            "crossover": "one-point-children",
        },
        {"landscape": [1, 0], "M": 3, "mu": "1/10", "selection": "tournament(2)", "elitism": 1},
        {"landscape": [0, 0], "M": 3, "mu": 0, "selection": "linear_rank", "elitism": 2},
        {"landscape": [1, 0], "M": 3, "mu": "1/(n + 2)", "beta": 1, "elitism": 1},
        {
            "landscape": "trap",
            "L": 2,
            "M": 2,
            "mu": 0.25,
            "selection": "truncation(3)",
            "crossover": "uniform",
        },
        {
            "landscape": "onemax",
            "L": 2,
            "M": 2,
            "mu": "1/10",
            "selection": "proportional(L - energy)",
            "crossover": "one-point",
            "crossover_rate": "1/(n + 2)",
        },
    )

    landscape: Landscape
    M: int
    mu: Any
    beta: Any
    crossover: Any
    selection: Selection | None
    elitism: int | None
    crossover_rate: Any

    def __init__(
        self,
        E: Any,
        M: int,
        mu: Any,
        beta: Any = None,
        crossover: Any = None,
        *,
        selection: Any = None,
        elitism: Any = None,
        crossover_rate: Any = None,
    ) -> None:
        options = {"selection": selection, "elitism": elitism, "crossover_rate": crossover_rate}
        given = {name: value for name, value in options.items() if value is not None}
        super().__init__(
            landscape=as_landscape(E), M=M, mu=mu, beta=beta, crossover=crossover, **given
        )

    @classmethod
    def from_keys(cls, **keys: Any) -> Self:
        landscape = keys.pop("landscape")
        crossover = crossover_for_key(keys.pop("crossover", None), landscape.L, keys["M"])
        model = cls(landscape, crossover=crossover, **keys)
        # A key's number is put into the text of a selection; any other name would stay a symbol.
        if model.selector is not None and model.selector.kind is Kind.SYMBOLIC:
            raise InputError(
                f"The selection {model.selection} has a name other than energy and L; "
                "give it a number, or a list of numbers, as a key."
            )
        return model

    def with_parameters(self, **changes: Any) -> Self:
        """As for any `Model`, but None keeps mu, and beta unless a `selection` is given."""
        kept = {"mu"} if changes.get("selection") else {"mu", "beta"}
        changes = {name: x for name, x in changes.items() if x is not None or name not in kept}
        return super().with_parameters(**changes)

    def validate(self) -> None:
        if (self.beta is None) == (self.selection is None):
            raise InputError(
                "Give exactly one of beta, which means Boltzmann selection, and selection, as in "
                "selection=mx.selections.tournament(2)."
            )
        whole_number("elitism", self.elitism or 0, 0, self.M)
        _ = self._shape
        if not self.varying:
            _ = self.law
        elif "beta" not in self.varying:
            read_beta(self._reals[1])

    @property
    def L(self) -> int:
        """The bits in a string."""
        return self.landscape.L

    @cached_property
    def states(self) -> BitStrings:
        return BitStrings(self.L * self.M, word=self.L)

    @cached_property
    def rule(self) -> CandidateRule:
        """The law of the candidate lists."""
        return self._listing if self.crossover_rate is None else ParentsOnly(self.L, self.M)

    @cached_property
    def _listing(self) -> CandidateRule:
        return read_rule(self.crossover, self.L, self.M)

    @cached_property
    def selector(self) -> Selector | None:
        """The law of the `selection`, or None for Boltzmann's."""
        if self.selection is None:
            return None
        return selector_for(self.selection, self.landscape, self.M)

    @property
    def _reals(self) -> tuple[Any, Any, Any]:
        """Mu, beta and the crossover rate as they were given, or else 0."""
        beta, crossing = (0 if x is None else x for x in (self.beta, self.crossover_rate))
        return self.mu, beta, crossing

    @cached_property
    def _shape(self) -> Generation:
        """The law with each real parameter at 0."""
        is_mating = self.crossover_rate is not None
        mating = read_mating(self.crossover, self.L, self.M) if is_mating else None
        parts = self.landscape, self.multisets, self.rule, self.selector, mating
        return ElitistGeneration(*parts, self.elitism) if self.elitism else Generation(*parts)

    @cached_property
    def multisets(self) -> Multisets:
        """The populations, up to order."""
        return Multisets(self.L, self.M)

    @cached_property
    def law(self) -> Generation:
        """The law of one generation, with `mu` and `beta` as they were read."""
        if self.varying:
            raise changes_with_time(self.varying[0])
        return self._shape.at(*self._reals)

    @property
    def J(self) -> int:
        """The most candidates that one list holds."""
        return self.rule.longest

    @property
    def labels(self) -> dict[str, StateSet]:
        """The populations that hold an optimum, and those that hold nothing else."""
        self.multisets.require_enumerable()
        optimal = (self.landscape.ranks == 0)[self.multisets.genomes]
        return {
            name: StateSet(self.states, np.flatnonzero(holds(optimal, axis=1)), self.multisets)
            for name, holds in LABELS.items()
        }

    def moves(self, state: str) -> Iterator[tuple[str, Expression]]:
        for children, chance in literal.successors(self.law, literal.genomes(state)):
            yield literal.population(children, self.L), chance

    def operator(self) -> TransitionOperator:
        return PopulationOperator(self.law)

    def walker(self, steps: int) -> Walker:
        crossover = self.rule if callable(self.crossover) else self.crossover
        if self._shape.is_the_reports:
            space = TabulatedSpace(self.landscape)
            return Breeder(space, self.M, crossover, self.mu, self.beta, steps)
        listing = crossover if self.crossover_rate is None else None
        return VariantBreeder(self._shape, listing, *self._reals, steps)

    def dynamics(self, steps: range) -> Dynamics:
        return Generations(self.states, steps, self._shape, self.labels, *self._reals)

    def selection_chain(self) -> MarkovChain:
        """Return the chain of the report's A: one generation without its mutation.

        Examples
        --------
        >>> import markov_exact as mx
        >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
        >>> ga.selection_chain().propagate("0|1", 1)["1|1"]
        Exact(4, 9)
        """
        self._require_factored()
        labels, unmutated = self.labels, replace(self.law, mu=ZERO)
        return MarkovChain.from_operator(PopulationOperator(unmutated), self.states, labels)

    def mutation_chain(self) -> MarkovChain:
        """Return the chain of the report's B: every bit flips with probability mu.

        Examples
        --------
        >>> import markov_exact as mx
        >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
        >>> ga.mutation_chain().propagate("0|0", 1)["1|1"]
        Exact(1, 100)
        """
        self._require_factored()
        operator = MutationOperator(self.d, self.law.mu)
        return MarkovChain.from_operator(operator, self.states, self.labels)

    def _require_factored(self) -> None:
        if self.elitism:
            raise InputError(
                "The elite does not mutate, so a generation is no product of a selection A and a "
                "mutation B; use the whole chain, or a model without elitism."
            )

    @staticmethod
    def from_selection(
        A: Any, *, mu: Any, L: int = 1, M: int | None = None, convention: str = "rows"
    ) -> MutatedSelection:
        """Return the model K = BA of any selection step A, followed by mutation.

        Parameters
        ----------
        A
            A stochastic matrix or a `MarkovChain` on the 2**(L*M) populations in counting order,
            "identity", or "majority", which moves to all zeros or all ones by the commoner bit.
        M : int, optional
            It follows from the size of a matrix.

        Examples
        --------
        >>> model = GeneticAlgorithm.from_selection("majority", M=3, mu="1/10")
        >>> model.chain().matrix()[0, 0]
        Exact(729, 1000)
        """
        return MutatedSelection(selection=A, mu=mu, L=L, M=M, convention=convention)

    def stationary_enclosure(self, label: str = "has_optimum") -> Interval:
        """Return a proven interval around the stationary probability of a label.

        It works on models far too large for exact arithmetic, for which the interval is as narrow
        as floats can prove: usually 7 to 13 digits.

        Parameters
        ----------
        label : str
            One of the model's labels.

        Examples
        --------
        >>> import markov_exact as mx
        >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
        >>> print(f"{ga.stationary_enclosure():.6g}")
        0.793478
        """
        chain, law = self.chain(), self.law
        refuse_symbols(law.kind, "An interval")
        if label not in chain.labels:
            raise unknown_name("label", label, chain.labels)
        small = reduced(chain.operator, Preserves.ENTRIES).small
        if isinstance(small, MultisetOperator) and small.may_go_large:
            with suppress(FloatsExhausted):
                return small.large.enclosure(chain.labels[label].blocks)
        found = chain.stationary_distribution(digits=DEFAULT_DIGITS).probability(label)
        return found if isinstance(found, Interval) else Interval(found)

    def entry_probability(self, *, digits: int | None = None) -> Number:
        """Return the least probability that a population with no optimum gains one in a step.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Examples
        --------
        >>> import markov_exact as mx
        >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
        >>> ga.entry_probability()
        Exact(19, 100)
        """
        return flows.worst_chance(self.law, flows.some_optimal, False, digits)

    def exit_probability(self, *, digits: int | None = None) -> Number:
        """Return the largest probability that a population with an optimum has none next.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Examples
        --------
        >>> import markov_exact as mx
        >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
        >>> ga.exit_probability()
        Exact(121, 900)
        """
        return flows.worst_chance(self.law, flows.none_optimal, True, digits)

    def all_optimal_exit_probability(self, *, digits: int | None = None) -> Number:
        """Return the largest probability that a population with an optimum has a worse child.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Examples
        --------
        >>> import markov_exact as mx
        >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
        >>> ga.all_optimal_exit_probability()
        Exact(539, 900)
        """
        return flows.worst_chance(self.law, flows.not_all_optimal, True, digits)

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self.parameters if name != "landscape"}
        shown = (f"{name}={value!r}" for name, value in values.items() if value is not None)
        return f"{type(self).__name__}(L={self.L}, {', '.join(shown)})"
