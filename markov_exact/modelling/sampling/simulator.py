"""`Simulator`: the function that `from_step` enumerates, run on random draws instead."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.random_states import draw_start, require_numbers
from markov_exact.chains.rules.draws import (
    RandomSource,
    listed,
    read_chance,
    read_count,
    read_weights,
)
from markov_exact.chains.rules.exploration import naming_state, roots_of
from markov_exact.chains.rules.other_randomness import Watch
from markov_exact.chains.rules.simulators import Step, hashable_result, normalised
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import ListedStates
from markov_exact.errors import (
    USER_FAULTS,
    InputError,
    MarkovError,
    TooLargeError,
    excerpt,
    unknown_name,
)
from markov_exact.limits import checkpoint
from markov_exact.modelling.sampling.results import Sample
from markov_exact.modelling.sampling.simulate import sample
from markov_exact.modelling.sampling.walkers import Crowd, Walker

_MOST_DRAWS = 10**7  # in one step


class Simulator:
    """The arguments of `MarkovChain.from_step`, to sample at sizes too large to enumerate.

    Examples
    --------
    >>> def step(x, rng):
    ...     y = tuple(bit ^ rng.bernoulli("1/40") for bit in x)
    ...     return y if sum(y) >= sum(x) else x
    >>> ea = Simulator(step, (0,) * 40, labels={"half": lambda x: sum(x) >= 20})
    >>> ea.sample(steps=200, runs=20, seed=1).probability("half").value
    1.0
    """

    def __init__(self, step: Step, start: Any, labels: Mapping[str, Any] | None = None) -> None:
        self.step, self.start, self.labels = step, start, dict(labels or {})

    def sample(self, steps: int, runs: int, seed: int, start: Any = None, **options: Any) -> Sample:
        """Simulate `runs` independent runs of `steps` steps, with the options of `sample`.

        Returns
        -------
        Sample
            Estimates with confidence intervals. Equal seeds give equal samples.

        Examples
        --------
        >>> walk = Simulator(lambda x, rng: x + rng.bernoulli("1/2"), 0, labels={"moved": bool})
        >>> walk.sample(steps=2, runs=100, seed=1).probability("moved").count
        72
        """
        return sample(self, steps, runs, seed, start, **options)

    def walker(self, steps: int) -> Walker:
        """Return what `sample` runs."""
        return _StepWalker(self)


class _StepWalker(Walker):
    """Runs hold their states themselves, which are never listed."""

    seconds, memory = 2e-6, 500

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator

    def read_start(self, start: Any) -> Any:
        return start

    def counts(self, states: Array) -> Counter[Any]:
        return Counter(states.tolist())

    def test_for(self, target: Any) -> Callable[[Crowd], Array]:
        labels = self._simulator.labels
        if isinstance(target, str) and target not in labels:
            raise unknown_name("label", target, labels)
        members = labels[target] if isinstance(target, str) else target
        if not callable(members) and not isinstance(members, list | set | frozenset | range):
            raise InputError(f"A target is a label, a test or a list, as in [{excerpt(members)}].")
        test = members if callable(members) else set(members).__contains__

        def in_target(crowd: Crowd) -> Array:
            held = ListedStates(dict.fromkeys(crowd.states.tolist()))
            passing = set(StateSet.of(held, test))
            return np.array([state in passing for state in crowd.states])

        return in_target

    def walk(self, start: Any, steps: int, runs: int, rng: np.random.Generator) -> Iterator[Crowd]:
        step, draws, no_keys = self._simulator.step, _Sampling(rng), np.empty((runs, 0))
        watch = Watch([step, start])
        if callable(start):
            states = watch.without_draws(lambda: [draws.run(start) for _ in range(runs)])
        else:
            roots = ListedStates(roots_of(start))
            law = read_start(start, roots)
            states = list(map(roots.name, draw_start(law, runs, rng).tolist()))
        yield Crowd(np.fromiter(states, object), no_keys)
        for _ in range(steps):
            states = watch.without_draws(partial(draws.advance, step, states))
            yield Crowd(np.fromiter(states, object), no_keys)


class _Sampling(RandomSource):
    def __init__(self, rng: np.random.Generator) -> None:
        self._numpy, self._quick = rng, random.Random(int(rng.integers(2**63)))
        self._latest: tuple[Any, float] = (0, 0.0)
        self._draws = 0

    def advance(self, step: Step, states: list[Any]) -> list[Any]:
        """Return each of the states after one step."""
        return [self.run(step, state) for state in states]

    def run(self, function: Any, *state: Any) -> Any:
        """Return the result of a step, or of a start."""
        checkpoint()
        self._draws = 0
        try:
            return hashable_result(function(*state, self))
        except (MarkovError, *USER_FAULTS) as error:
            raise naming_state(state, error) from error

    def _count(self) -> None:
        self._draws += 1
        if self._draws > _MOST_DRAWS:
            raise TooLargeError(f"one step makes over {_MOST_DRAWS:,} draws; end its loop.")

    def _chance(self, p: Any) -> float:
        self._count()
        if p is not self._latest[0]:
            self._latest = p, _rounded(read_chance(p)[0])
        return self._latest[1]

    def bernoulli(self, p: Any) -> int:
        return 1 if self._quick.random() < self._chance(p) else 0

    def binomial(self, n: int, p: Any) -> int:
        return int(self._numpy.binomial(read_count("n", n), self._chance(p)))

    def choice(self, items: Any, weights: Any = None) -> Any:
        self._count()
        items = listed(items)
        if weights is None and items:
            return self._quick.choice(items)
        law = normalised(read_weights(items, weights)[0])
        return items[self._quick.choices(list(law), list(map(_rounded, law.values())))[0]]

    def sample(self, items: Any, k: int) -> list[Any]:
        self._count()
        items = listed(items)
        return self._quick.sample(items, read_count("k", k, len(items)))

    def call(self, function: Any, *arguments: Any, until: Any = None) -> Any:
        while True:
            self._count()
            result = function(*arguments, self)
            if until is None or until(result):
                return result


def _rounded(chance: Any) -> float:
    if isinstance(chance, Expression):
        require_numbers(chance.kind)
    return float(LOOSE_FLOATS.number(chance))
