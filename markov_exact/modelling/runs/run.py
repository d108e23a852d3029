"""`Run`: the law of a model at every step, and how to start one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import read_digits
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.results import Distribution
from markov_exact.chains.state_sets import StateSet, read_target
from markov_exact.chains.states import States
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import require_affordable, whole_number
from markov_exact.modelling.runs.course import Course
from markov_exact.modelling.runs.dynamics import Dynamics
from markov_exact.modelling.runs.exact_course import ExactCourse
from markov_exact.modelling.runs.float_course import FloatCourse
from markov_exact.progress import Progress, require_progress

if TYPE_CHECKING:
    from markov_exact.theory.tracking import Tracking


class Run:
    """The law of a model after each of `steps` steps. A model's ``run`` returns one.

    Series have ``steps + 1`` values, the first for the start. Whatever was not recorded on the
    way is found by going over the steps again.
    """

    def __init__(self, course: Course, model: Any = None) -> None:
        self.course, self.model = course, model
        self.labels = course.dynamics.labels
        if callable(course.progress):  # it was for the first pass, and may not pickle
            course.progress = False

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return len(self.course.steps)

    @property
    def first_step(self) -> int:
        """The number n of the first step: 0, unless this run continues another."""
        return self.course.steps.start

    @property
    def error_bound(self) -> float:
        """A bound on each law's error in total variation, and on that of each probability.

        It covers rounding and dropped mass. It is 0 for exact results, and for intervals, which
        carry their own bounds.
        """
        return self.course.error_bound

    @property
    def final(self) -> Distribution:
        """The law after the last step."""
        return self._distribution(self.course.final)

    def law(self, steps: int) -> Distribution:
        """Return the law after `steps` steps of this run.

        Parameters
        ----------
        steps : int
            From 0 to the length of the run.

        Returns
        -------
        Distribution
            In floats, it is within `error_bound` of the truth.

        Examples
        --------
        >>> from markov_exact import GeneticAlgorithm
        >>> run = GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)").run(2, "0|0", exact=True)
        >>> run.law(1).probability("has_optimum")
        Exact(19, 100)
        """
        if whole_number("steps", steps) > self.steps:
            raise InputError(f"The run has {self.steps:,} steps, so none after {excerpt(steps)}.")
        return self.final if steps == self.steps else self._distribution(self.course.law(steps))

    def laws(self) -> Iterator[Distribution]:
        """Yield the law at the start and after each step.

        Examples
        --------
        >>> import markov_exact as mx
        >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
        >>> [law["0|0"] for law in ga.run(1, start="0|0", exact=True).laws()]
        [Exact(1, 1), Exact(81, 100)]
        """
        return map(self._distribution, self.course.laws())

    def probability(self, target: str | Collection[Any]) -> Array:
        """Return the probability of a label, or of a collection of states, at each step.

        Parameters
        ----------
        target
            A label, a collection of states, a mask of booleans, or a test of the state.

        Returns
        -------
        numpy.ndarray
            One entry for the start, and one after each step.

        Examples
        --------
        >>> from markov_exact import GeneticAlgorithm
        >>> run = GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)").run(2, "0|0", exact=True)
        >>> print(*run.probability("has_optimum"))
        0 19/100 799/2500
        """
        return self.course.probability(self._target(target))

    def hit_probability(self, target: str | Collection[Any]) -> Array:
        """Return the probability of having been in `target` at some time up to each step.

        This takes a second pass, whose error raises `error_bound` if it is the larger.

        Parameters
        ----------
        target
            A label, a collection of states, a mask of booleans, or a test of the state.

        Returns
        -------
        numpy.ndarray
            One entry for the start, and one after each step.

        Examples
        --------
        >>> from markov_exact import GeneticAlgorithm
        >>> run = GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)").run(2, "0|0", exact=True)
        >>> print(*run.hit_probability("has_optimum"))
        0 19/100 3439/10000
        """
        if self.course.previous is not None:
            raise InputError(
                "This run continues another, and knows nothing of the hits in that one; run all "
                "the steps in one call."
            )
        return self.course.hit_probability(self._target(target))

    def mean_energy(self) -> Array:
        """Return the mean energy at each step.

        Returns
        -------
        numpy.ndarray
            One entry for the start, and one after each step.

        Examples
        --------
        >>> from markov_exact import GeneticAlgorithm
        >>> run = GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)").run(2, "0|0", exact=True)
        >>> print(*run.mean_energy())
        1 9/10 199/250
        """
        if self.course.dynamics.energy_inputs is None:
            raise InputError("This model has no energies; ask for probability(states).")
        return self.course.mean_energy()

    def tracking(self) -> Tracking:
        """Return the tracking error e_n, the drift b_n and the report's bounds along this run.

        Each series is computed when it is first read, in the run's kind of number.

        Returns
        -------
        Tracking
            It solves for a stationary law at each step at which the parameters change.

        Examples
        --------
        >>> from markov_exact import GeneticAlgorithm
        >>> run = GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)").run(2, "0|0", exact=True)
        >>> run.tracking().error[0]
        Exact(73, 92)
        """
        from markov_exact.theory.tracking import Tracking

        if self.model is None:
            raise InputError("This run was pickled without its model's lambda; run it again.")
        return Tracking(self)

    def __getstate__(self) -> dict[str, Any]:
        # The course holds a schedule's values, so a run can travel where a lambda cannot.
        parts = getattr(self.model, "given", {}).values()
        has_lambda = any("<" in getattr(part, "__qualname__", "") for part in parts)
        return vars(self) | {"model": None if has_lambda else self.model}

    def _target(self, target: str | Collection[Any]) -> StateSet:
        return read_target(target, self.course.dynamics.states, self.labels)

    def _distribution(self, masses: Quotient) -> Distribution:
        return Distribution(self.course.dynamics.states, masses, self.course.partition, self.labels)

    def __repr__(self) -> str:
        return f"<Run: {self.steps:,} steps, error at most {self.error_bound * 1.05:.2g}>"


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `run` holds the steps that were finished, and can be continued."""

    def __init__(self, run: Run) -> None:
        super().__init__(f"Stopped after {run.steps:,} steps; the error's `run` holds them.")
        self.run = run


def start_run(
    over: Callable[[range], Dynamics],
    states: States,
    steps: int,
    start: Any,
    *,
    exact: bool,
    digits: int | None,
    tolerance: Any,
    progress: Progress,
    model: Any = None,
) -> Run:
    """Run ``over(step numbers)``, the steps of `model`. The rest is as in a model's ``run``."""
    steps = whole_number("steps", steps)
    require_affordable(
        "A run of that many steps",
        memory=256 * steps,
        seconds=min(steps, 10**300) * 1e-5,
        way_out="take fewer, or call propagate on the chain if the parameters are fixed",
    )
    require_progress(progress)
    if not isinstance(exact, int | np.bool_):
        raise InputError(f"exact must be True or False, not {excerpt(exact)}.")
    previous = start.course if isinstance(start, Run) else None
    first = 0 if previous is None else previous.steps.stop
    law = read_start(start if previous is None else start.final, states)
    if previous is not None and previous.dynamics.states != states:
        raise InputError("A run can be continued only by a model with the same states.")
    if exact or digits is not None:
        if tolerance is not None:
            raise InputError("tolerance is for runs in floats; exact= and digits= drop nothing.")
        wanted = None if digits is None else read_digits(digits)
        dynamics = over(range(first, first + steps))
        return Run(ExactCourse(dynamics, law, previous, progress, exact, wanted), model)
    allowed = None if tolerance is None else _read_tolerance(tolerance)
    course = FloatCourse(over(range(first, first + steps)), law, previous, progress, allowed)
    if course.was_interrupted:
        raise RunInterrupted(Run(course, model))
    return Run(course, model)


def _read_tolerance(tolerance: Any) -> float:
    number = read_number(tolerance, "tolerance")
    if number.symbols or not 0 <= (value := float(LOOSE_FLOATS.number(number))) < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {excerpt(tolerance)}.")
    return value
