"""A run in exact numbers or in proven intervals."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Balls
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.values import Quotient, publish_array
from markov_exact.chains.input.starts import Start
from markov_exact.chains.partitions import Partition
from markov_exact.chains.state_sets import StateSet
from markov_exact.limits import checkpoint, require_affordable
from markov_exact.modelling.runs.course import Course, shares
from markov_exact.modelling.runs.dynamics import Dynamics, exact_inputs
from markov_exact.modelling.runs.timeline import naming_step
from markov_exact.progress import Progress, reporting

# Exact numbers grow by a few digits at each step; after this many steps they cost twice as much.
_DOUBLING_STEPS = 30


class ExactCourse(Course):
    """Fractions or formulas if `exact` and the numbers allow it; else intervals of `digits`."""

    error_bound = 0.0

    def __init__(
        self,
        dynamics: Dynamics,
        start: Start,
        previous: Course | None,
        progress: Progress,
        exact: bool,
        digits: int | None,
    ) -> None:
        super().__init__(dynamics, start, previous, progress)
        self.exact, self.digits = exact, digits
        self._legs: list[Course] = [self]
        # A rounded law cannot be continued exactly, so the steps that led to it are taken again.
        while (before := self._legs[0].previous) is not None and not _ended_exactly(before):
            self._legs.insert(0, before)
        self.inputs = Inputs.of(self._legs[0].start, *map(_inputs, self._legs))
        if self.inputs.kind is not Kind.SYMBOLIC:
            self.inputs = exact_inputs(self.inputs.is_rational, exact)

        def ending(arithmetic: Arithmetic) -> Array:
            labels = [shares(x, self.partition, arithmetic) for x in dynamics.labels.values()]
            found: list[Any] = []
            for law in self._pass(self.partition, arithmetic):
                found += [_total(law, *label, arithmetic) for label in labels]
            return np.concatenate([law.divided(), np.fromiter(found, object)])

        results, n_blocks = self._evaluate(ending), self.partition.n_blocks
        self.final = Quotient(results[:n_blocks])
        self._labelled = results[n_blocks:].reshape(len(self.steps) + 1, -1)

    def _evaluate(self, compute: Callable[[Arithmetic], Array], *others: Inputs) -> Array:
        inputs = Inputs.of(self.inputs, *others)
        return evaluate(compute, inputs, self.digits, what="The run").divided()

    def _series(self, compute: Callable[[Arithmetic], Iterator[Any]], *others: Inputs) -> Array:
        values = self._evaluate(lambda kind: np.fromiter(compute(kind), object), *others)
        return publish_array(Quotient(values))

    def _pass(self, partition: Partition, arithmetic: Arithmetic) -> Iterator[Quotient]:
        """Yield each law. The next step starts from it as the caller has left it."""
        start = self._legs[0].start
        for leg in self._legs[:-1]:
            masses = deque(_follow(leg, start, leg.partition, arithmetic), 1)[0].divided()
            start = Start(leg.partition, np.arange(len(masses)), masses)
        with reporting(self.progress, len(self.steps)) as report:
            for done, law in enumerate(_follow(self, start, partition, arithmetic)):
                yield law
                report(done)

    def first_law(self, arithmetic: Arithmetic) -> Array:
        """Return the law before the first step, with nothing rounded by an earlier run."""
        return next(self._pass(self.partition, arithmetic)).divided()

    def law(self, steps: int) -> Quotient:
        def compute(arithmetic: Arithmetic) -> Array:
            return next(islice(self._pass(self.partition, arithmetic), steps, None)).divided()

        return Quotient(self._evaluate(compute))

    def laws(self) -> Iterator[Quotient]:
        count = len(self.steps) + 1
        require_affordable(
            "Holding the law of every step",
            memory=count * self.partition.n_blocks * (400 + 4 * count),
            way_out="call law(steps) for single steps",
        )
        rows = self._evaluate(
            lambda arithmetic: np.stack(
                [x.divided() for x in self._pass(self.partition, arithmetic)]
            )
        )
        return map(Quotient, rows)

    def probability(self, target: StateSet) -> Array:
        for column, label in enumerate(self.dynamics.labels.values()):
            if label is target:
                return publish_array(Quotient(self._labelled[:, column]))

        def compute(arithmetic: Arithmetic) -> Iterator[Any]:
            parts = shares(target, self.partition, arithmetic)
            return (
                _total(law, *parts, arithmetic) for law in self._pass(self.partition, arithmetic)
            )

        return self._series(compute)

    def hit_probability(self, target: StateSet) -> Array:
        partition = self.dynamics.partition(self.start, target)

        def arrivals(arithmetic: Arithmetic) -> Iterator[Any]:
            blocks, weights = shares(target, partition, arithmetic)
            for law in self._pass(partition, arithmetic):
                yield _total(law, blocks, weights, arithmetic)
                law.numerators[blocks] = arithmetic.number(0)  # what has arrived is counted once

        return self._series(lambda arithmetic: accumulate(arrivals(arithmetic)))

    def mean_energy(self) -> Array:
        def compute(arithmetic: Arithmetic) -> Iterator[Any]:
            energies = self.dynamics.energies(self.partition, arithmetic)
            laws = self._pass(self.partition, arithmetic)
            return (_total(law, slice(None), energies, arithmetic) for law in laws)

        return self._series(compute, self.dynamics.energy_inputs or self.inputs)


def _ended_exactly(course: Course) -> bool:
    return isinstance(course, ExactCourse) and course.inputs.kind is not Kind.IRRATIONAL


def _total(law: Quotient, blocks: Array | slice, weights: Array, arithmetic: Arithmetic) -> Any:
    total = sum(law.numerators[blocks] * weights, arithmetic.number(0))
    return total if law.denominator is None else total / law.denominator


def _inputs(course: Course) -> Inputs:
    """Return the kind of number of all the steps, each of which is thereby checked."""
    found: set[Inputs] = set()
    for step in course.steps:
        checkpoint()
        with naming_step(step):
            operator = course.dynamics.operator(step, course.partition)
        if not found:
            _require_affordable(operator.n_entries, len(course.steps), Balls(bits=64))
        found.add(Inputs.of(operator))
    return Inputs.of(*found)


def _require_affordable(n_entries: int, steps: int, arithmetic: Arithmetic) -> None:
    growth = 1 + steps / _DOUBLING_STEPS * arithmetic.is_exact
    require_affordable(
        f"An exact or certified run of {steps:,} steps",
        memory=2 * n_entries * arithmetic.entry_bytes * growth,
        seconds=2 * n_entries * steps * arithmetic.entry_seconds * growth,
        way_out="leave out exact= and digits=, or take fewer steps",
    )


def _follow(
    course: Course, start: Start, partition: Partition, arithmetic: Arithmetic
) -> Iterator[Quotient]:
    if course.steps:
        n_entries = course.dynamics.operator(course.steps[0], partition).n_entries
        _require_affordable(n_entries, len(course.steps), arithmetic)
    yield (law := Quotient(start.masses(partition, arithmetic)))
    for step in course.steps:
        checkpoint()
        yield (law := course.dynamics.push(law, step, partition, arithmetic))
