"""The genetic algorithm's generations, drawn in all runs at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.random import Generator

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.expression import ZERO, apply
from markov_exact.arithmetic.input.parameters import read_probability
from markov_exact.chains.input.starts import Start
from markov_exact.chains.random_states import Rows, require_numbers
from markov_exact.chains.states import BitStrings
from markov_exact.errors import unknown_name
from markov_exact.landscapes.gibbs import exponents
from markov_exact.modelling.runs import Timeline
from markov_exact.modelling.sampling.spaces import Space, TabulatedSpace
from markov_exact.modelling.sampling.walkers import Crowd, Walker, first_strings
from markov_exact.models.annealing.settings import SettingReader, Settings
from markov_exact.models.genetic.candidates import CandidateRule
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.populations import LABELS


class Breeder(Walker):
    """Populations of `M` strings. `crossover` is None, a built-in name, or a user's rule."""

    space: Space

    def __init__(
        self,
        space: Space,
        M: int,
        crossover: str | CandidateRule | None,
        mu: Any,
        beta: Any,
        steps: int,
    ) -> None:
        self.space, self._M, self._crossover = space, M, crossover
        self._settings = Settings(SettingReader("beta", None, space.L), beta, mu, range(steps))
        _ = self._settings.floats  # a fault at any step is reported before the first is taken
        self.states, self.labels = BitStrings(space.L * M, word=space.L), {}
        self.seconds = M * (space.key_seconds + 1e-7 + 6e-9 * space.L)
        self.memory = M * (100 + 30 * space.L)

    def indices(self, states: Array) -> Array:
        genomes = self.space.indices(states).astype(object)
        return np.asarray(reduce(lambda left, right: left << self.space.L | right, genomes.T))

    def test_for(self, target: Any) -> Callable[[Crowd], Array]:
        if not (isinstance(target, str) and self.space.labels):
            return super().test_for(target)
        if target not in LABELS:
            raise unknown_name("label", target, LABELS)
        return lambda crowd: np.asarray(LABELS[target](crowd.keys == 0, axis=1))

    def walk(self, start: Start, steps: int, runs: int, rng: Generator) -> Iterator[Crowd]:
        space = self.space
        strings = first_strings(space, start, runs, self._M, rng)
        yield (crowd := Crowd(strings, space.keys(strings)))
        for step in range(steps):
            strings = self._generation(crowd, step, rng)
            yield (crowd := Crowd(strings, space.keys(strings)))

    def _generation(self, crowd: Crowd, step: int, rng: Generator) -> Array:
        return self._mutated(self._selected(crowd, self._M, step, rng), step, rng)

    def _mutated(self, strings: Array, step: int, rng: Generator) -> Array:
        return self.space.mutated(strings, strings.shape[:2], self._settings.floats[0][step], rng)

    def _selected(self, crowd: Crowd, count: int, step: int, rng: Generator) -> Array:
        """Return `count` independent draws from one list of each run."""
        candidates, keys, copies = self._candidates(crowd, rng)
        weights, runs = copies * self._weights(candidates, keys, copies, step), len(keys)
        # Counts in random order are independent draws.
        counts = rng.multinomial(count, weights / weights.sum(axis=1, keepdims=True))
        picks = np.repeat(np.tile(np.arange(keys.shape[1]), runs), counts.ravel())
        picks = rng.permuted(picks.reshape(runs, count), axis=1)
        return np.asarray(candidates[np.arange(runs)[:, None], picks])

    def _weights(self, candidates: Array, keys: Array, copies: Array, step: int) -> Array:
        best = np.where(copies > 0, keys, keys.max()).min(axis=1, keepdims=True)
        rises = np.maximum(self.space.rises(np.broadcast_to(best, keys.shape), keys), 0)
        falls = exponents(self._settings.cold(step).value, rises.ravel())
        return np.asarray(np.exp(-falls.reshape(keys.shape)))

    def _candidates(self, crowd: Crowd, rng: Generator) -> tuple[Array, Array, Array]:
        """Return each run's candidates, their keys, and how often its list holds each."""
        strings, keys = crowd
        if isinstance(self._crossover, CandidateRule):
            copies = _draw_lists(self._crossover, strings, rng)
            strings = np.broadcast_to(np.arange(copies.shape[1]), copies.shape)
            return strings, self.space.keys(strings), copies
        if self._crossover is not None:
            children = self._children(strings, rng)
            strings = np.concatenate([strings, children], axis=1)
            keys = np.concatenate([keys, self.space.keys(children)], axis=1)
        return strings, keys, np.ones(1)

    def _children(self, strings: Array, rng: Generator) -> Array:
        """Return both children of two distinct slots of each population."""
        runs, L, M = len(strings), self.space.L, self._M
        slots = rng.integers(M, size=runs)
        others = (slots + rng.integers(1, M, size=runs)) % M
        first, second = strings[np.arange(runs), slots], strings[np.arange(runs), others]
        if self._crossover == "uniform":
            mask = rng.random((runs, L)) < 0.5
        else:
            mask = np.arange(L) >= rng.integers(1, L, size=(runs, 1))
        swapped = (first ^ second) & self.space.from_bits(mask)
        return np.stack([first ^ swapped, second ^ swapped], axis=1)


class VariantBreeder(Breeder):
    """The generations of a law like `shape` that is not the report's, on its stored landscape."""

    def __init__(
        self,
        shape: Generation,
        crossover: str | CandidateRule | None,
        mu: Any,
        beta: Any,
        crossover_rate: Any,
        steps: int,
    ) -> None:
        require_numbers(shape.kind)
        space = TabulatedSpace(shape.landscape)
        super().__init__(space, shape.multisets.M, crossover, mu, beta, steps)
        self._law, rates = shape, Timeline(crossover_rate, "crossover_rate", range(steps))
        self._rates = rates.floats(
            lambda step: LOOSE_FLOATS.number(read_probability(rates.at(step), rates.name)), below=1
        )

    def _weights(self, candidates: Array, keys: Array, copies: Array, step: int) -> Array:
        if self._law.selector is None:
            return super()._weights(candidates, keys, copies, step)
        copies = np.broadcast_to(copies, keys.shape).astype(int)
        exact, places = self._law.selector.weights(candidates, copies)
        # Logarithms keep a weight in the range of floats.
        logs = [-np.inf if x == ZERO else LOOSE_FLOATS.number(apply("log", x)) for x in exact]
        held = np.where(copies > 0, np.array(logs)[places], -np.inf)
        return np.asarray(np.exp(held - held.max(axis=1, keepdims=True)))

    def _generation(self, crowd: Crowd, step: int, rng: Generator) -> Array:
        mating, count = self._law.mating, self._M - self._law.elites
        if mating is None:
            children = self._selected(crowd, count, step, rng)
        else:
            first, second = np.hsplit(self._selected(crowd, 2 * count, step, rng), [count])
            is_crossed = rng.random(first.shape) < self._rates[step]
            masks = rng.choice(mating.masks, first.shape) * is_crossed
            children = first ^ ((first ^ second) & masks)
        best = np.lexsort([rng.random(crowd.keys.shape), crowd.keys])[:, : self._law.elites]
        elite = np.take_along_axis(crowd.states, best, axis=1)
        return rng.permuted(np.c_[elite, self._mutated(children, step, rng)], axis=1)


def _draw_lists(rule: CandidateRule, populations: Array, rng: Generator) -> Array:
    distinct, places = np.unique(populations, axis=0, return_inverse=True)
    lists = rule.lists(distinct)
    rows = Rows(lists.chances, lists.starts, lists.choices)
    return np.asarray(lists.counts[rows.draw(places, rng)])
