"""An annealer over the steps of a run."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Floats
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition, Singletons
from markov_exact.chains.state_sets import StateSet
from markov_exact.landscapes.gibbs import require_float_resolution
from markov_exact.landscapes.orbits import Orbits, Symmetry
from markov_exact.limits import require_affordable
from markov_exact.modelling.runs import Dynamics, FloatLaw, Stepper
from markov_exact.modelling.runs.dynamics import exact_inputs
from markov_exact.models.annealing.float_steps import LevelStep, ListedStep, goes_by_levels
from markov_exact.models.annealing.moves import count_moves
from markov_exact.models.annealing.operator import AnnealingOperator
from markov_exact.models.annealing.problem import Problem
from markov_exact.models.annealing.proposals import GivenProposal, MultiFlip, SingleFlip
from markov_exact.models.annealing.rules import Threshold
from markov_exact.models.annealing.settings import Settings

DEFAULT_TOLERANCE = 1e-10

# Rough seconds for one move of a step: from a list, through links, and in a sweep.
_LISTED, _LINKED, _SWEPT = 8e-9, 1.5e-9, 3e-10
_COMPILING = 2.0
_LEAST_COMPILED_BITS, _MOST_LISTED_MOVES = 8, 2**21
# The share of the blocks that is hoped to hold mass when a run freezes or may drop much.
_HOPED_LIVE = 0.01
_MOST_MERGED_MOVES = 2**24
_LONGEST_COMPARED_START = 2**16
_ANY_MU = read_number("1/2")  # for counting moves

_Kernel = ListedStep | LevelStep


class Cooling(Dynamics):
    """The steps of an annealer on `problem`, with the `settings` of each."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.steps = problem, settings.steps
        self.landscape = problem.landscape
        self.states, self.labels = self.landscape.states, self.landscape.labels
        self._read, self._settings = settings.reader, settings
        self._latest: tuple[Hashable, TransitionOperator] | None = None

    def partition(self, start: Start, target: StateSet | None) -> Partition:
        kept = tuple(
            symmetry
            for symmetry in self.landscape.symmetries
            if _keeps_start(symmetry, start)
            and (target is None or symmetry.fixes(target.indices()))
        )
        is_given = isinstance(self._read.proposal, GivenProposal)
        orbits, size = None if is_given else self.landscape.orbits(kept), self.states.size
        # The multi-bit proposal moves from each orbit to every string.
        is_multi = self._read.proposal is None
        if orbits is None or (is_multi and orbits.n_blocks * size > _MOST_MERGED_MOVES):
            return Singletons(size)
        return orbits

    def operator(self, step: int, partition: Partition) -> TransitionOperator:
        key = (step * self._settings.varies, partition)
        if self._latest is None or self._latest[0] != key:
            operator = AnnealingOperator(self.problem, *self._settings.at(step), _orbits(partition))
            self._latest = (key, operator)
        return self._latest[1]

    @property
    def energy_inputs(self) -> Inputs:
        return exact_inputs(self.landscape.is_rational)

    def energies(self, partition: Partition, arithmetic: Arithmetic) -> Array:
        levels, ranks, orbits = self.landscape.levels, self.landscape.ranks, _orbits(partition)
        values = levels.floats() if isinstance(arithmetic, Floats) else arithmetic.array([*levels])
        return values.take(ranks if orbits is None else ranks[orbits.firsts])

    @cached_property
    def _signatures(self) -> list[Hashable]:
        """For each step, something that another shares only if it has the same float matrix."""
        if len(self._settings.floats[1]) and not self._settings.varies:
            return [0] * len(self.steps)
        if self._settings.mu_varies:
            return list(self.steps)
        rule, heights = self.problem.rule, self.problem.heights
        return [rule.signature(heights, self._settings.cold(step)) for step in self.steps]

    def stepper(self, partition: Partition, tolerance: float | None) -> Stepper:
        require_float_resolution(self.landscape.levels)
        orbits, L, steps = _orbits(partition), self.landscape.L, len(self.steps)
        proposal = self._read.proposal or MultiFlip(L, _ANY_MU)
        moves = count_moves(self.landscape, proposal, orbits)
        listed_seconds = steps * moves * _LISTED
        is_long = listed_seconds > _COMPILING or moves > _MOST_LISTED_MOVES
        if isinstance(proposal, SingleFlip) and L >= _LEAST_COMPILED_BITS and is_long:
            return self._live_stepper(orbits, moves, tolerance)
        merged_moves = min(moves, (L + 1) * partition.n_blocks**2)
        level_moves = len(self.landscape.levels) * self.states.size * 2
        by_levels = (
            isinstance(proposal, MultiFlip) and orbits is None and goes_by_levels(self.problem)
        )
        require_affordable(
            f"A run of {steps:,} steps on {L} bits",
            memory=100 * (self.states.size if by_levels else moves),
            seconds=steps * _LISTED * (level_moves if by_levels else merged_moves),
            way_out="take fewer steps or bits, or single flips",
        )
        build = self._level_step if by_levels else partial(self._listed_step, orbits)
        return _PlainStepper(build, dict(zip(self.steps, self._signatures, strict=True)))

    def _live_stepper(self, orbits: Orbits | None, moves: int, tolerance: float | None) -> Stepper:
        seconds = len(self.steps) * moves * (_SWEPT if orbits is None else _LINKED)
        freezes = tolerance is None and isinstance(self.problem.rule, Threshold)
        require_affordable(
            f"A run of {len(self.steps):,} steps on {self.landscape.L} bits",
            memory=2 * moves + 64 * self.states.size if orbits is None else 16 * moves,
            seconds=seconds * (_HOPED_LIVE if freezes or tolerance else 1),
            way_out="pass tolerance= (the mass that may be dropped, such as 1e-6) to go ahead",
        )
        signatures = self._signatures
        from markov_exact.models.annealing.pruned_run import LiveStepper

        allowed = DEFAULT_TOLERANCE if tolerance is None else tolerance
        return LiveStepper(
            self.problem, orbits, self.steps, self._settings.cold, signatures, allowed
        )

    def _listed_step(self, orbits: Orbits | None, step: int) -> ListedStep:
        proposal = self._read.proposal or self._settings.multi_flip(step)
        moves = self.problem.moves(proposal, orbits)
        return ListedStep(moves, proposal, self.problem.rule, self._settings.cold(step))

    def _level_step(self, step: int) -> LevelStep:
        proposal = self._settings.multi_flip(step)
        return LevelStep(self.problem, proposal, self._settings.cold(step))


class _PlainStepper(Stepper):
    """Keeps every block, and builds a step anew only when its signature changes."""

    def __init__(self, build: Callable[[int], _Kernel], signatures: dict[int, Hashable]) -> None:
        self._build, self._signatures = build, signatures
        self._latest: tuple[Hashable, _Kernel] | None = None

    def advance(self, law: FloatLaw, step: int) -> FloatLaw:
        with np.errstate(under="ignore"):
            if self._latest is None or self._latest[0] != self._signatures[step]:
                self._latest = (self._signatures[step], self._build(step))
            kernel = self._latest[1]
            return law.after(kernel.push(law.masses), kernel.rounding)


def _orbits(partition: Partition) -> Orbits | None:
    return partition if isinstance(partition, Orbits) else None


def _keeps_start(symmetry: Symmetry, start: Start) -> bool:
    if start.blocks is None or start.weights is None:
        return True
    if isinstance(start.partition, Orbits):
        return symmetry in start.partition.symmetries
    if not isinstance(start.partition, Singletons) or len(start.blocks) > _LONGEST_COMPARED_START:
        return False
    images = symmetry.image(start.blocks)
    before, after = np.argsort(start.blocks), np.argsort(images)
    return (
        start.is_rational
        and np.array_equal(start.blocks[before], images[after])
        and np.array_equal(start.weights[before], start.weights[after])
    )
