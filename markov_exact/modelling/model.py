"""`Model`: state the moves once, and get chains, runs, samples, sweeps and claims."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

from markov_exact.arithmetic.input.parameters import at_step, changes_with_time
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.arithmetic.input.rounded_fractions import unrounded
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition
from markov_exact.chains.passage.first_passage import FirstPassage
from markov_exact.chains.rules.exploration import MAX_STATES, explore, read_marks, roots_of
from markov_exact.chains.rules.other_randomness import trusting
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import ListedStates, States
from markov_exact.chains.structure.rounded_input import require_same_moves
from markov_exact.errors import InputError
from markov_exact.limits import whole_number
from markov_exact.modelling.parameter import Parameter, Sort
from markov_exact.modelling.parametrised import Parametrised
from markov_exact.modelling.runs import Dynamics, Run, start_run
from markov_exact.modelling.runs.stepwise import StepwiseDynamics
from markov_exact.modelling.runs.timeline import naming_step
from markov_exact.modelling.sampling.results import Sample
from markov_exact.modelling.sampling.simulate import sample
from markov_exact.modelling.sampling.walkers import MatrixWalker, Walker
from markov_exact.progress import Progress

CHAIN_QUESTIONS = {
    "target": Parameter("a label, or a list of states", Sort.COLLECTION).optional(),
    "steps": Parameter("the steps after which a law is taken", Sort.COUNT),
    "time": Parameter("that time, for a chain in continuous time", Sort.REAL),
    "epsilon": Parameter("the distance at which a chain has mixed", Sort.REAL).optional("1/4"),
    "potential": Parameter("a number for each state, for drift bounds", Sort.COLLECTION),
}


class _Steps(StepwiseDynamics):
    """A schedule builds a matrix at every step, so only steps 0, 1, 2, 4, ... ask states again."""

    def operator(self, step: int, partition: Partition) -> TransitionOperator:
        with trusting(int(step).bit_count() > 1):
            return super().operator(step, partition)


class Model(Parametrised, ABC):
    """An algorithm or a process, given by its `parameters`, its `start` and its `moves`.

    Chances are exact, so the package checks that they sum to 1, and rounds each only once. A
    subclass states `parameters`, a mapping from names to `Parameter`, and `moves`. In a model with
    a parameter called n, a formula means that n, and not the step number. The rest is optional:

    Parameters
    ----------
    start()
        A state or a law; `UNIFORM` by default.
    states
        Every state; by default those that the start leads to, at step 0.
    labels
        Named collections of states, or tests of a state.
    default_target
        The label at which `runtime` and the passage quantities aim.
    max_states
        The states past which `moves` is taken to have no end; 2,000,000 by default.
    energy(state)
        For a run's `mean_energy`.
    validate()
        Raises if the parameters do not fit together.
    operator(), dynamics(), walker()
        Faster chains, runs and samples. Without them a move takes some microseconds, and a run with
        a schedule builds the matrix at every step. `check_model` tests them.

    Examples
    --------
    >>> from markov_exact import REST
    >>> class Ring(Model):
    ...     parameters = {"size": Parameter.count("places", 1), "p": Parameter.probability("step")}
    ...     def start(self):
    ...         return 0
    ...     def moves(self, place):
    ...         yield (place + 1) % self.size, 1 - (1 - self.p) ** 3
    ...         yield place, REST
    >>> Ring(size=5, p="1/2").chain().hitting_times([3])[0]
    Exact(24, 7)
    """

    questions: ClassVar[Mapping[str, Parameter]] = CHAIN_QUESTIONS
    # The label that passage quantities aim at, unless a key names another.
    default_target: ClassVar[str | None] = None
    # The number of states past which `moves` is taken to have no end.
    max_states: ClassVar[int] = MAX_STATES

    @abstractmethod
    def moves(self, state: Any) -> Iterable[tuple[Hashable, Any]]:
        """Yield each next state with its exact chance. Repeated states add up."""

    def start(self) -> Any:
        """Return the first state, a mapping from states to probabilities, or `UNIFORM`."""
        return UNIFORM

    @property
    def states(self) -> Sequence[Any]:
        """The states; by default, those that the start leads to."""
        return (self.at(0) if self.varying else self)._explored[1]

    @property
    def labels(self) -> Mapping[str, Any]:
        """Named sets of states, each a collection or a test of a state."""
        return {}

    def energy(self, state: Any) -> Any:
        """Return the exact energy of a state, for a run's `mean_energy`, or None."""
        return None

    def operator(self) -> TransitionOperator:
        """Return the matrix of `moves`. An override is faster, and `check_model` tests it."""
        return self._explored[0]

    def dynamics(self, steps: range) -> Dynamics:
        """Return the model over these step numbers. An override is faster."""
        return _Steps(self, steps)

    def walker(self, steps: int) -> Walker:
        """Return what simulates so many steps. An override is faster."""
        return MatrixWalker.of_steps(_Steps(self, range(steps)))

    @cached_property
    def named_states(self) -> States:
        """The `states`, with a way to find each."""
        return self.states if isinstance(self.states, States) else ListedStates(self.states)

    @cached_property
    def label_sets(self) -> dict[str, StateSet]:
        """The `labels`, as sets of states."""
        return read_marks(self.labels, None, self.named_states)[0]

    @cached_property
    def _explored(self) -> tuple[TransitionOperator, States]:
        if type(self).states is not Model.states:
            return self.operator_on(self.named_states), self.named_states
        start = self.start()
        if start is UNIFORM:
            raise InputError(f"{type(self).__name__} needs a start() or a list of `states`.")
        roots = roots_of(start)
        operator, states = explore(self.moves, roots, exact=True, max_states=self.max_states)
        reals = {name: x for name, x in self.given.items() if self.parameters[name].is_real}
        if any(isinstance(x, float) and math.isfinite(x) for x in reals.values()):
            meant = partial(self.with_parameters, **unrounded(reals))
            require_same_moves(operator, lambda: meant()._explored[0])
        return self._in_own_kind(operator), states

    def operator_on(self, states: States) -> TransitionOperator:
        """Return the matrix of `moves` on `states`, which no move may leave."""
        return self._in_own_kind(explore(self.moves, states, closed=True, exact=True)[0])

    def _in_own_kind(self, operator: TransitionOperator) -> TransitionOperator:
        reals = [self.given.get(name) for name, x in self.parameters.items() if x.is_real]
        kinds = [read_number(x).kind for x in reals if not (x is None or is_infinity(x))]
        is_float = combined_kind(operator.kind, *kinds) is Kind.FLOAT
        return operator.as_float() if is_float else operator

    @cached_property
    def _chain(self) -> MarkovChain:
        if self.varying:
            raise changes_with_time(self.varying[0])
        labels = self.label_sets  # refuses a model too large to list, before its operator would
        operator, states = self.operator(), self.named_states
        return MarkovChain.from_operator(operator, states, labels, start=self.start())

    def chain(self) -> MarkovChain:
        """Return the model's Markov chain, with its labels and its start.

        Returns
        -------
        MarkovChain
            Its matrix is built only when an analysis needs it.

        Raises
        ------
        InputError
            If a parameter varies with the step. `at` fixes it, and `run` follows it.

        Examples
        --------
        >>> from markov_exact import SimulatedAnnealing
        >>> SimulatedAnnealing([1, 0], beta="log(2)").chain().stationary_distribution()
        Distribution({'0': 1/3, '1': 2/3})
        """
        return copy(self._chain)  # its start and labels can be assigned, and ours cannot

    def runtime(self, target: Any = None, start: Any = None) -> FirstPassage:
        """Return the first passage from the model's start to its `default_target`.

        Parameters
        ----------
        target, start : optional
            Others, as for `MarkovChain.first_passage`.

        Returns
        -------
        FirstPassage
            With `mean`, `variance`, `tail` and `quantile`.

        Examples
        --------
        >>> from markov_exact import SimulatedAnnealing
        >>> SimulatedAnnealing([2, 1, 1, 0], beta="log(2)").runtime().mean()
        Exact(17, 8)
        """
        if target is None and self.default_target is None:
            raise InputError(f"{type(self).__name__} has no default_target; give a target.")
        aim: Any = self.default_target if target is None else target
        return self.chain().first_passage(aim, start)

    def at(self, n: int) -> Self:
        """Return the model with its parameters fixed at their values for step `n`.

        Parameters
        ----------
        n : int
            The step, counted from 0.

        Returns
        -------
        Model
            One with constant parameters, and so with a `chain`.

        Examples
        --------
        >>> from markov_exact import SimulatedAnnealing
        >>> SimulatedAnnealing([1, 0], beta="log(n + 2)").at(1).chain().stationary_distribution()
        Distribution({'0': 1/4, '1': 3/4})
        """
        with naming_step(step := whole_number("n", n)):
            values = {name: at_step(getattr(self, name), step, name) for name in self.varying}
            return self.with_parameters(**values)

    def run(
        self,
        steps: int,
        start: Any = None,
        *,
        exact: bool = False,
        digits: int | None = None,
        tolerance: Any = None,
        progress: Progress = None,
    ) -> Run:
        """Return the law after each of `steps` steps, in floats with a bound on their error.

        Parameters
        ----------
        steps : int
            Every step's parameters are checked before the first is taken.
        start : optional
            A state, a mapping from states to probabilities, `UNIFORM`, or a `Run` to continue from
            its final law and its next step number. By default, the model's own start.
        exact : bool
            Give fractions or formulas, or intervals where the numbers are irrational.
        digits : int, optional
            Give intervals of this many digits.
        tolerance : optional
            The mass that a large run may drop to save time, 1e-10 by default. It is counted in
            `error_bound`.
        progress : bool or callable, optional
            Show a bar with the time left, or call ``progress(done, steps)``. By default a long run
            shows a bar on a terminal.

        Returns
        -------
        Run
            Its `error_bound` covers all rounding and dropped mass. A mean energy is good to that
            bound times the largest absolute energy, and the rounding of its sum.

        Raises
        ------
        RunInterrupted
            On Ctrl-C in a float run, with the finished steps.

        Notes
        -----
        A genetic algorithm's law is held on multisets of genomes. In intervals or fractions a step
        costs about the square of their number, and fractions also grow with each step.

        Examples
        --------
        >>> from markov_exact import SimulatedAnnealing
        >>> SimulatedAnnealing([1, 0], beta="log(n + 2)").run(2, start="1", exact=True).final
        Distribution({'0': 1/6, '1': 5/6})
        """
        return start_run(
            self.dynamics,
            self.named_states,
            steps,
            self.start() if start is None else start,
            exact=exact,
            digits=digits,
            tolerance=tolerance,
            progress=progress,
            model=self,
        )

    def sample(self, steps: int, runs: int, seed: int, start: Any = None, **options: Any) -> Sample:
        """Simulate `runs` independent runs of `steps` steps, with the options of `sample`.

        Returns
        -------
        Sample
            Estimates with confidence intervals. Equal seeds give equal samples.

        Examples
        --------
        >>> from markov_exact import SimulatedAnnealing
        >>> sample = SimulatedAnnealing([2, 1, 1, 0], beta=1).sample(steps=3, runs=100, seed=1)
        >>> sample.probability("optimal").count
        56
        """
        return sample(self, steps, runs, seed, start, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("_chain", "_explored")}
