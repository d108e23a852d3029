"""`SimulatedAnnealing`: the public face of the annealer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from markov_exact.arithmetic.expression import ONE, Expression
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.rules.exploration import moves_of
from markov_exact.errors import InputError
from markov_exact.landscapes.landscape import Landscape, as_landscape
from markov_exact.modelling.model import Model
from markov_exact.modelling.parameter import Parameter, Sort
from markov_exact.modelling.sampling.spaces import TabulatedSpace
from markov_exact.models.annealing.cooling import Cooling
from markov_exact.models.annealing.operator import AnnealingOperator
from markov_exact.models.annealing.problem import Problem
from markov_exact.models.annealing.proposals import (
    GivenProposal,
    MultiFlip,
    Proposal,
    SingleFlip,
    read_proposal,
)
from markov_exact.models.annealing.rules import Rises, Rule, Threshold, read_rule
from markov_exact.models.annealing.settings import SettingReader, Settings
from markov_exact.models.annealing.walker import Annealer
from markov_exact.models.evolutionary.level_chain import level_chain
from markov_exact.models.mutation import mutations
from markov_exact.models.on_strings import OnStrings
from markov_exact.models.parameters import BETA, LANDSCAPE, MU


def _rule(value: Any, _name: str) -> Rule:
    return read_rule(value)


class SimulatedAnnealing(OnStrings, Model):
    """Propose a move on a landscape, and accept or refuse it by the rise in energy.

    Parameters
    ----------
    landscape
        A `Landscape`, or a table or list of energies.
    beta, temperature
        Give one: a number from 0 to "inf", a schedule, a formula in n, or a callable.
    rule : "metropolis", "barker", "threshold" or a `Threshold`
        "threshold" is the TSP article's: accept if the rise is at most ``log(191/9) / beta``.
    proposal : "single-flip", "multi-flip", a matrix, a chain or a callable
        A callable maps a string to a list of equally likely strings, or to a dict of
        probabilities. By default one bit flips, or each with probability `mu` if that is given.
    mu
        The flip probability of the multi-bit proposal. It too may vary.

    Examples
    --------
    >>> sa = SimulatedAnnealing([1, 2, 0, 3], beta="log(2)")
    >>> sa.chain().stationary_distribution().probability("optimal")
    Exact(8, 15)
    >>> SimulatedAnnealing([1, 2, 0, 3], beta="log(n + 2)").run(2, exact=True).final["10"]
    Exact(65, 128)
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "landscape": LANDSCAPE,
        "beta": BETA.optional(),
        "temperature": Parameter("1 / beta", Sort.REAL).optional(),
        "rule": Parameter("metropolis, barker or threshold", read=_rule).optional("metropolis"),
        "proposal": Parameter("a matrix of proposals", Sort.COLLECTION).optional(),
        "mu": MU.optional(),
    }
    name, title = "sa", "Simulated annealing"
    reported = ("pi_optimal", "hitting_time", "max_hitting_time", "mixing_time", "gap")
    default_target = "optimal"
    shared = ("problem",)
    examples = (
        {"landscape": [1, 2, 0, 3], "beta": "log(2)"},
        {"landscape": "onemax", "L": 3, "temperature": "1/(n + 1)", "rule": "barker"},
        {"landscape": "trap", "L": 2, "beta": 1, "mu": "1/5", "rule": "threshold"},
        {"landscape": [2, 0], "beta": "inf", "proposal": [["1/3", "2/3"], [1, 0]]},
    )

    landscape: Landscape
    beta: Any
    temperature: Any
    rule: Rule
    proposal: Any
    mu: Any

    def __init__(
        self,
        landscape: Any,
        beta: Any = None,
        rule: str | Threshold = "metropolis",
        *,
        temperature: Any = None,
        proposal: Any = None,
        mu: Any = None,
    ) -> None:
        landscape = as_landscape(landscape)
        super().__init__(
            landscape=landscape,
            beta=beta,
            temperature=temperature,
            rule=rule,
            proposal=_read_unless_named(proposal, landscape),
            mu=mu,
        )

    def validate(self) -> None:
        if (self.beta is None) == (self.temperature is None):
            raise InputError("Give exactly one of beta and temperature, which is 1 / beta.")
        reader = self.reader
        if not self.varying:
            reader(self.heat, self.mu)

    @property
    def heat(self) -> Any:
        """Whichever of beta and temperature was given."""
        return self.temperature if self.beta is None else self.beta

    @cached_property
    def problem(self) -> Problem:
        """What stays while the temperature changes."""
        return Problem(self.landscape, self.rule)

    @cached_property
    def reader(self) -> SettingReader:
        """Reads the values of beta or temperature, and of mu."""
        proposal = _read_unless_named(self.proposal, self.landscape)
        if proposal is not None and (proposal == "multi-flip") != (self.mu is not None):
            raise InputError("The multi-flip proposal needs mu, and no other proposal takes it.")
        if not isinstance(proposal, Proposal):
            proposal = SingleFlip(self.L) if self.mu is None else None
        return SettingReader("temperature" if self.beta is None else "beta", proposal, self.L)

    def moves(self, state: str) -> Iterator[tuple[str, Expression]]:
        proposal, beta = self.reader(self.heat, self.mu)
        index, ranks = self.states.index(state), self.landscape.ranks
        for target, chance in _proposed(proposal, index):
            rises = Rises(self.landscape.levels.distinct_rises(ranks[[index]], ranks[[target]])[0])
            ((accepted, refused),) = self.rule.formulas(rises, beta)
            yield self.states.name(target), chance * accepted
            yield state, chance * refused

    def operator(self) -> AnnealingOperator:
        return AnnealingOperator(self.problem, *self.reader(self.heat, self.mu))

    def level_chain(self) -> MarkovChain:
        """Return the chain of the number of ones, as `EvolutionaryAlgorithm.level_chain` does."""
        return level_chain(self.chain())

    def _settings(self, steps: range) -> Settings:
        return Settings(self.reader, self.heat, self.mu, steps)

    def dynamics(self, steps: range) -> Cooling:
        return Cooling(self.problem, self._settings(steps))

    def walker(self, steps: int) -> Annealer:
        return Annealer(TabulatedSpace(self.landscape), self.rule, self._settings(range(steps)))

    def __repr__(self) -> str:
        heat, mu = f"{self.reader.name}={self.heat}", "" if self.mu is None else f", mu={self.mu}"
        return f"<SimulatedAnnealing: L={self.L}, {heat}, rule={self.rule}{mu}>"


def _read_unless_named(proposal: Any, landscape: Landscape) -> Any:
    is_named = isinstance(proposal, str) and proposal in ("single-flip", "multi-flip")
    if is_named or isinstance(proposal, Proposal | None):
        return proposal
    return read_proposal(proposal, landscape.states)


def _proposed(proposal: Proposal, index: int) -> Iterator[tuple[int, Expression]]:
    """Yield the strings that may be proposed from one, with their exact chances."""
    if isinstance(proposal, GivenProposal):
        yield from moves_of(proposal.operator, index)
    elif isinstance(proposal, MultiFlip):
        yield from mutations(index, proposal.L, proposal.mu)
    elif isinstance(proposal, SingleFlip):
        yield from ((index ^ 1 << bit, ONE / proposal.L) for bit in range(proposal.L))
