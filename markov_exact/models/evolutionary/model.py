"""`EvolutionaryAlgorithm`: one parent, and the best of its mutants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.kinds import floats_among
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.errors import InputError, MarkovError
from markov_exact.landscapes.landscape import Landscape
from markov_exact.limits import flag, require_affordable, watched
from markov_exact.modelling.model import Model
from markov_exact.modelling.parameter import Parameter, Sort
from markov_exact.models.evolutionary.flips import Flips
from markov_exact.models.evolutionary.generation import MutantGeneration
from markov_exact.models.evolutionary.level_chain import level_chain
from markov_exact.models.evolutionary.mutations import (
    DEFAULT_RATE,
    Mutation,
    read_mutation,
    standard,
)
from markov_exact.models.evolutionary.strings import StringOperator
from markov_exact.models.on_strings import OnStrings
from markov_exact.models.parameters import LANDSCAPE


def _comma(value: Any, name: str) -> bool:
    words = {"true": True, "false": False}
    return flag(name, words.get(value.lower(), value) if isinstance(value, str) else value)


class EvolutionaryAlgorithm(OnStrings, Model):
    """The (1+1), (1+lambda) or (1,lambda) evolutionary algorithm, from a uniform string.

    A step is one generation. Its best offspring, drawn uniformly if several tie, replaces the
    parent unless its energy is higher.

    Parameters
    ----------
    landscape
        A `Landscape`, or a table or list of energies.
    mu : optional
        The probability that a bit flips, 1/L by default. A formula may use `L` and the parent's
        `energy`.
    offspring : int
        The independent mutants in a generation: lambda.
    comma : bool
        Replace the parent even by a worse offspring.
    mutation : optional
        An operator from `mutations`, or text such as ``"flip(1)"``; by default `standard`.

    Examples
    --------
    >>> from markov_exact import landscapes
    >>> EvolutionaryAlgorithm(landscapes.onemax(2)).runtime().mean()
    Exact(3, 1)
    >>> EvolutionaryAlgorithm(landscapes.onemax(100)).runtime().mean(digits=9)
    Interval(1069.53850)
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "landscape": LANDSCAPE,
        "mu": Parameter("the probability that a bit flips", Sort.REAL, least=0, most=1).optional(),
        "offspring": Parameter.count("the mutants in a generation", 1).optional(1),
        "comma": Parameter("whether the parent is always replaced", read=_comma).optional(False),
        "mutation": Parameter(
            "standard, resampling, flip(k) or heavy_tailed(exponent)", read=read_mutation
        ).optional("standard"),
    }
    name, title = "ea", "Evolutionary algorithm"
    reported = ("runtime", "runtime_variance")
    default_target = "optimal"
    examples = (
        {"landscape": [3, 1, 1, 0, 2, 2, 4, 1], "mu": "1/4", "offspring": 3},
        {"landscape": "jump", "L": 3, "offspring": 2, "comma": True, "mutation": "resampling"},
        {"landscape": "leading_ones", "L": 3, "mu": "1/(L - energy + 1)"},
        {"landscape": "needle", "L": 3, "mutation": "flip(1)"},
        {"landscape": "onemax", "L": 2, "mu": "1/(n + 2)"},
        {"landscape": "trap", "L": 4, "mutation": "heavy_tailed(2)"},
    )

    landscape: Landscape
    mu: Any
    offspring: int
    comma: bool
    mutation: Mutation

    def __init__(
        self,
        landscape: Any,
        mu: Any = None,
        offspring: int = 1,
        comma: bool = False,
        *,
        mutation: Any = None,
    ) -> None:
        super().__init__(
            landscape=landscape, mu=mu, offspring=offspring, comma=comma, mutation=mutation
        )

    def validate(self) -> None:
        if self.mu is not None and not self.mutation.takes_rate:
            raise InputError(f"The mutation {self.mutation} takes no mu; leave mu out.")
        code = getattr(self.given.get("mu"), "__code__", None)
        if code is not None and "energy" in code.co_varnames[: code.co_argcount]:
            raise InputError(
                "A function given as mu is a schedule in the step number; for a rate that depends "
                "on the energy, pass mutation=mutations.standard(function)."
            )
        if not self.varying:
            _ = self.generation

    @property
    def implied(self) -> dict[str, str]:
        return {"mu": DEFAULT_RATE} if self.mu is None and self.mutation.takes_rate else {}

    def energy(self, state: str) -> Any:
        return self.landscape.levels[self.landscape.rank_of(self.states.index(state))]

    @cached_property
    def generation(self) -> MutantGeneration:
        """The mutation at each energy, and the selection."""
        mutation = self.mutation if self.mu is None else replace(self.mutation, argument=self.mu)
        count = len(self.landscape.levels) if mutation.is_adaptive else 1
        require_affordable(f"A mutation for each of {count:,} energies", seconds=1e-4 * count)
        laws = tuple(self._flips(mutation, rank) for rank in watched(range(count)))
        energies = Inputs(floats_among(self.landscape.kind), is_rational=True)
        inputs = Inputs.of(*{law.inputs for law in laws}, energies)
        return MutantGeneration(laws, self.offspring, self.comma, inputs)

    def _flips(self, mutation: Mutation, rank: int) -> Flips:
        energy = self.landscape.levels[rank]
        try:
            return mutation.flips(self.L, energy)
        except MarkovError as error:
            if not mutation.is_adaptive:
                raise
            if rank == 0 and not self.comma and self.landscape.optima.size == 1:
                return standard().flips(self.L, energy)  # a sole optimum stays under any mutation
            error.args = (f"At energy {energy}: {error}",)
            raise

    def moves(self, state: str) -> Iterator[tuple[str, Any]]:
        parent, ranks = self.states.index(state), self.landscape.ranks.tolist()
        law = self.generation.flips_at(ranks[parent])
        by_rank: dict[int, dict[str, Any]] = defaultdict(dict)
        for index, mutant in enumerate(self.states):
            if (flips := (parent ^ index).bit_count()) in law.counts:
                by_rank[ranks[index]][mutant] = law.chance(flips, self.L - flips, FUNCTIONS)
        worse = FUNCTIONS.number(0)
        for rank, mutants in sorted(by_rank.items(), reverse=True):
            tied = sum(mutants.values())
            is_best = (worse + tied) ** self.offspring - worse**self.offspring
            worse += tied
            for mutant, chance in mutants.items():
                winner = mutant if self.comma or rank <= ranks[parent] else state
                yield winner, (is_best * chance / tied).to_expression()

    def operator(self) -> StringOperator:
        return StringOperator(self.landscape, self.generation)

    def level_chain(self) -> MarkovChain:
        """Return the chain of the number of ones, or on LeadingOnes that of the leading ones.

        It starts as a uniform string does, and has the rewards "energy", above the lowest, and
        "zeros" where the level decides them.

        Raises
        ------
        InputError
            If the levels do not form a Markov chain.

        Examples
        --------
        >>> from markov_exact import landscapes
        >>> EvolutionaryAlgorithm(landscapes.onemax(2)).level_chain().hitting_times("optimal")
        StateValues({0: 4, 1: 4, 2: 0})
        """
        return level_chain(self.chain())
