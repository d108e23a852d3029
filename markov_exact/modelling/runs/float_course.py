"""A run in floats, with a rigorous bound on rounding and dropped mass."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import refuse_symbols
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.input.starts import Start
from markov_exact.chains.partitions import Partition, Singletons
from markov_exact.chains.state_sets import StateSet
from markov_exact.limits import checkpoint
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.modelling.runs.course import Course, shares
from markov_exact.modelling.runs.dynamics import Dynamics, FloatLaw, summing_error
from markov_exact.progress import Progress, reporting

_KEPT_MASSES = 2**22  # the laws of all steps are kept if they hold no more floats than this


class _Gauge:
    """Reads the probabilities of some targets from laws on one partition."""

    def __init__(self, targets: Sequence[StateSet], partition: Partition) -> None:
        parts = [shares(target, partition, LOOSE_FLOATS) for target in targets]
        self._all = (
            np.concatenate([np.empty(0, int), *(blocks for blocks, _ in parts)]),
            np.concatenate([np.empty(0), *(weights for _, weights in parts)]),
            np.repeat(np.arange(len(parts)), [len(blocks) for blocks, _ in parts]),
        )
        self._count = len(parts)
        self.error = summing_error(len(self._all[0]), 2)
        self._follow(None)

    def _follow(self, live: Array | None) -> None:
        places, weights, owners = self._all
        if live is not None:
            held = np.isin(places, live)
            places, weights, owners = (
                np.searchsorted(live, places[held]),
                weights[held],
                owners[held],
            )
        self._live, self.places, self._weights = live, places, weights
        self._owners, self._starts = np.unique(owners, return_index=True)

    def read(self, law: FloatLaw) -> Array:
        """Return each target's probability. Afterwards `places` are their entries in the law."""
        if law.blocks is not self._live:
            self._follow(law.blocks)
        totals = np.zeros(self._count)
        totals[self._owners] = np.add.reduceat(
            law.masses[self.places] * self._weights, self._starts
        )
        return totals


class FloatCourse(Course):
    """Takes the steps at once, recording labels and energy. Ctrl-C leaves `steps` shorter."""

    was_interrupted = False

    def __init__(
        self,
        dynamics: Dynamics,
        start: Start,
        previous: Course | None,
        progress: Progress,
        tolerance: float | None,
    ) -> None:
        refuse_symbols(start.kind, "The start of a run in floats", "pass exact=True")
        super().__init__(dynamics, start, previous, progress)
        self.tolerance = tolerance
        count = len(self.steps) + 1
        self._labelled = np.empty((count, len(dynamics.labels)))
        self._energies = np.empty(count)
        self._kept: list[FloatLaw] = []
        self._record()

    def _record(self) -> None:
        laws, n_blocks = self._pass(self.partition), self.partition.n_blocks
        reached = (0, next(laws))
        gauge = _Gauge(list(self.dynamics.labels.values()), self.partition)
        energies = live_energies = self.dynamics.energies(self.partition, LOOSE_FLOATS)
        keeps, live = n_blocks * len(self._energies) <= _KEPT_MASSES, None

        def record(done: int, law: FloatLaw) -> tuple[int, FloatLaw]:
            nonlocal live, live_energies
            if law.blocks is not live:
                live = law.blocks
                live_energies = energies if live is None else energies[live]
            self._labelled[done], self._energies[done] = (
                gauge.read(law),
                _dot(law.masses, live_energies),
            )
            self._kept += [law] * keeps
            return done, law

        record(*reached)
        try:
            for done, law in enumerate(laws, 1):
                reached = record(done, law)  # one assignment, so Ctrl-C cannot split it
        except KeyboardInterrupt:
            self.was_interrupted = True
            laws.close()
        done, law = reached
        self.steps, self._kept = self.steps[:done], self._kept[: done + 1]
        self._labelled, self._energies = self._labelled[: done + 1], self._energies[: done + 1]
        self.last, self.final = law, Quotient(law.spread(n_blocks))
        reading = max(gauge.error, summing_error(n_blocks, 2))
        self.error_bound = law.after(law.masses, reading).error

    def _first_law(self, partition: Partition) -> FloatLaw:
        start, previous = self.start, self.previous
        if isinstance(previous, FloatCourse) and previous.partition == partition:
            return FloatLaw(previous.final.numerators.copy(), None, previous.last.error)
        if start.weights is None:
            if isinstance(partition, Singletons) or partition.n_states > 2**1000:
                masses = start.masses(partition, LOOSE_FLOATS)
            else:  # much faster than a fraction for each block
                masses = partition.sizes.astype(float) / float(partition.n_states)
            return FloatLaw(masses, None, compounded(roundings=4))
        count = len(start.weights)
        if start.partition == partition and start.weights.dtype == float and previous is None:
            masses = np.zeros(partition.n_blocks)
            masses[start.blocks] = start.weights / start.weights.sum()
            return FloatLaw(masses, None, summing_error(count, 2))
        merged = 0 if isinstance(partition, Singletons) else count  # added one by one
        error = summing_error(count, merged + 8)
        # Dividing by the total at most doubles what the weights were wrong by.
        if isinstance(start.weights[0], Interval):
            error += 2 * float(sum(weight.width for weight in start.weights))
        elif isinstance(previous, FloatCourse):
            error += 2 * previous.last.error
        return FloatLaw(_without_overflow(start).masses(partition, LOOSE_FLOATS), None, error)

    def _pass(self, partition: Partition) -> Generator[FloatLaw, None, None]:
        """Yield each law. The next step starts from it as the caller has left it."""
        stepper = self.dynamics.stepper(partition, self.tolerance)
        yield (law := self._first_law(partition))
        with reporting(self.progress, len(self.steps)) as report:
            for done, step in enumerate(self.steps, 1):
                checkpoint()
                yield (law := stepper.advance(law, step))
                report(done)

    def _replay(self) -> Iterator[FloatLaw]:
        return iter(self._kept or self._pass(self.partition))

    def law(self, steps: int) -> Quotient:
        return Quotient(next(islice(self._replay(), steps, None)).spread(self.partition.n_blocks))

    def laws(self) -> Iterator[Quotient]:
        return (Quotient(law.spread(self.partition.n_blocks)) for law in self._replay())

    def probability(self, target: StateSet) -> Array:
        for column, label in enumerate(self.dynamics.labels.values()):
            if label is target:
                recorded: Array = np.minimum(self._labelled[:, column], 1)
                return recorded
        gauge = _Gauge([target], self.partition)
        series = [min(gauge.read(law)[0], 1.0) for law in self._replay()]
        return np.array(series)

    def hit_probability(self, target: StateSet) -> Array:
        partition = self.dynamics.partition(self.start, target)
        gauge, arrivals = _Gauge([target], partition), []
        for law in self._pass(partition):
            arrivals.append(gauge.read(law)[0])
            law.masses[gauge.places] = 0  # what has arrived is counted once
        adding = compounded(gauge.error, roundings=len(arrivals))
        self.error_bound = max(self.error_bound, law.after(law.masses, adding).error)
        reached: Array = np.minimum(np.cumsum(arrivals), 1)
        return reached

    def mean_energy(self) -> Array:
        return self._energies.copy()


def _dot(left: Array, right: Array) -> float:
    # BLAS would leave its threads spinning beside those of the next step.
    return float(np.einsum("i,i", left, right))


def _without_overflow(start: Start) -> Start:
    """Return the start with long integer weights, which no float holds, divided by their sum."""
    weights = start.weights
    if weights is None or not isinstance(weights[0], int):
        return start
    return replace(start, weights=weights / fmpq(sum(weights)))
