"""The annealer's random steps, taken in all runs at once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.starts import Start
from markov_exact.chains.random_states import Rows
from markov_exact.chains.states import BitStrings
from markov_exact.modelling.sampling.spaces import Space, for_distinct_pairs
from markov_exact.modelling.sampling.walkers import Crowd, Walker, first_strings
from markov_exact.models.annealing.proposals import GivenProposal, SingleFlip
from markov_exact.models.annealing.rules import Rises, Rule, Threshold
from markov_exact.models.annealing.settings import Settings

# Far above the error of a rise in floats. Whatever lies this near a threshold is decided exactly.
_MARGIN = 1e-9


class _SampledRises(Rises):
    """One rise for each run, for the rules that need only their floats."""

    def __init__(self, floats: Array) -> None:
        self.floats = self.signs = floats


class Annealer(Walker):
    """Simulated annealing under any rule and proposal."""

    space: Space

    def __init__(self, space: Space, rule: Rule, settings: Settings) -> None:
        _ = settings.floats  # a fault at any step is reported before the first is taken
        self.space, self._rule, self._settings = space, rule, settings
        self.states, self.labels = BitStrings(space.L), space.labels
        self._proposal = proposal = settings.reader.proposal
        is_single = isinstance(proposal, SingleFlip)
        self.seconds = space.flip_seconds if is_single else space.key_seconds + 6e-9 * space.L
        self.memory = 100 + 20 * space.L
        if isinstance(proposal, GivenProposal):
            self._rows = Rows.of(proposal.operator)

    def walk(self, start: Start, steps: int, runs: int, rng: Generator) -> Iterator[Crowd]:
        strings = first_strings(self.space, start, runs, 1, rng)[:, 0]
        keys = self.space.keys(strings)
        yield Crowd(strings, keys)
        for step in range(steps):
            moved, new_keys = self._propose(strings, keys, step, rng)
            taken = self._accepts(keys, new_keys, step, rng)
            strings, keys = np.where(taken, moved.T, strings.T).T, np.where(taken, new_keys, keys)
            yield Crowd(strings, keys)

    def _propose(
        self, strings: Array, keys: Array, step: int, rng: Generator
    ) -> tuple[Array, Array]:
        if isinstance(self._proposal, SingleFlip):
            return self.space.flipped(strings, keys, rng)
        if self._proposal is None:
            moved = self.space.mutated(strings, keys.shape, self._settings.floats[0][step], rng)
        else:
            moved = self._rows.draw(strings, rng)
        return moved, self.space.keys(moved)

    def _accepts(self, start: Array, end: Array, step: int, rng: Generator) -> Array:
        rule, space, rises = self._rule, self.space, self.space.rises(start, end)
        cold = self._settings.cold(step)
        if not isinstance(rule, Threshold):
            return np.asarray(rng.random(len(rises)) < rule.floats(_SampledRises(rises), cold)[0])
        low, high = rule.bracket(cold, _MARGIN)
        taken: Array = (end <= start) | (rises < low)
        near = np.flatnonzero(~taken & (rises <= high))
        if len(near):
            beta = cold.exact()
            taken[near] = for_distinct_pairs(
                lambda a, b: rule.accepts(space.exact(b) - space.exact(a), beta),
                start[near],
                end[near],
            )
        return taken
