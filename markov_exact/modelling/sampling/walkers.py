"""The models' random steps, taken in all runs at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.input.starts import Start, read_start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Singletons
from markov_exact.chains.random_states import Rows, draw_start, require_numbers
from markov_exact.chains.state_sets import StateSet, read_target
from markov_exact.chains.states import States
from markov_exact.errors import InputError
from markov_exact.modelling.runs.dynamics import Dynamics
from markov_exact.modelling.runs.timeline import naming_step
from markov_exact.modelling.sampling.spaces import Space


class Crowd(NamedTuple):
    """The state of every run, along the first axis, and the keys of its strings if it has any."""

    states: Array
    keys: Array


class Walker(ABC):
    """A model that can be simulated from a `Start`."""

    states: States
    labels: Mapping[str, StateSet]
    # The strings and their energies, for a model that has them.
    space: Space | None = None
    # Rough costs of one step of one run.
    seconds: float
    memory: float

    @abstractmethod
    def walk(
        self, start: Start, steps: int, runs: int, rng: np.random.Generator
    ) -> Iterator[Crowd]:
        """Yield the runs at the start and after each step. Every call must draw alike."""

    def read_start(self, start: Any) -> Any:
        """Return a user's start in the form that `walk` takes."""
        return read_start(start, self.states)

    def counts(self, states: Array) -> Counter[Any]:
        """Return the number of runs in each state."""
        indices = Counter(self.indices(states).tolist())
        return Counter({self.states.name(i): count for i, count in indices.items()})

    def indices(self, states: Array) -> Array:
        """Return the place of each run's state among `states`."""
        return states if self.space is None else self.space.indices(states)

    def test_for(self, target: Any) -> Callable[[Crowd], Array]:
        """Return a function that says which runs are in a label or a collection of states."""
        if isinstance(target, str) and self.space is not None and not self.space.labels:
            raise InputError(
                "The optima of a LargeProblem are not known, so it has no labels; "
                "call energy_probability(at_most), or give a list of strings."
            )
        chosen = read_target(target, self.states, self.labels)
        members = chosen.indices()
        if members.dtype != object:
            return lambda crowd: np.isin(self.indices(crowd.states), members)
        held = set(members)
        return lambda crowd: np.array([x in held for x in self.indices(crowd.states).tolist()])


class MatrixWalker(Walker):
    """Any model whose matrix at a step, ``operator(step)``, can be stored in floats."""

    seconds, memory = 1e-7, 100

    def __init__(
        self,
        states: States,
        labels: Mapping[str, StateSet],
        operator: Callable[[int], TransitionOperator],
    ) -> None:
        self.states, self.labels, self._operator = states, labels, operator
        self._latest: tuple[TransitionOperator, Rows] | None = None

    @classmethod
    def of_chain(cls, chain: MarkovChain) -> MatrixWalker:
        """Return the walker of a chain."""
        require_numbers(chain.operator.kind)
        return cls(chain.states, chain.labels, partial(_always, chain.operator))

    @classmethod
    def of_steps(cls, dynamics: Dynamics) -> MatrixWalker:
        """Return the walker of a model whose matrix may change."""
        operator = partial(dynamics.operator, partition=Singletons(dynamics.states.size))
        return cls(dynamics.states, dynamics.labels, operator)

    def _rows(self, step: int) -> Rows:
        with naming_step(step):
            operator = self._operator(step)
        if self._latest is None or self._latest[0] is not operator:
            self._latest = operator, Rows.of(operator)
        return self._latest[1]

    def walk(
        self, start: Start, steps: int, runs: int, rng: np.random.Generator
    ) -> Iterator[Crowd]:
        states, no_keys = draw_start(start, runs, rng), np.empty((runs, 0))
        yield Crowd(states, no_keys)
        for step in range(steps):
            states = self._rows(step).draw(states, rng)
            yield Crowd(states, no_keys)


def _always(operator: TransitionOperator, _step: int) -> TransitionOperator:
    return operator


def first_strings(
    space: Space, start: Start, runs: int, count: int, rng: np.random.Generator
) -> Array:
    """Return `count` strings for each run."""
    shape = (runs, count, space.L)
    if start.blocks is None:
        return space.from_bits(rng.random(shape) < 0.5)
    indices, places = np.unique(draw_start(start, runs, rng), return_inverse=True)
    text = "".join(format(index, f"0{count * space.L}b") for index in indices.tolist())
    bits = np.frombuffer(text.encode(), np.uint8).reshape(-1, count, space.L) == ord("1")
    return space.from_bits(bits)[places]
