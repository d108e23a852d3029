"""The steps of any model, from its matrix at each of them."""

from __future__ import annotations

from typing import Any

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition, Singletons
from markov_exact.chains.state_sets import StateSet, read_labels
from markov_exact.errors import InputError
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.modelling.runs.dynamics import Dynamics, FloatLaw, Stepper
from markov_exact.modelling.runs.timeline import Timeline, naming_step, require_no_symbols

# Rough seconds for one entry of a step: to apply it, and to build it from exact moves.
_APPLIED, _BUILT = 2e-9, 2e-5


class StepwiseDynamics(Dynamics):
    """The `steps` of a `Model`, which is built anew at each if its parameters vary."""

    def __init__(self, model: Any, steps: range) -> None:
        self.steps, self.states = steps, model.named_states
        self._timelines = [Timeline(getattr(model, name), name, steps) for name in model.varying]
        # Timelines hold the values of functions, so a fixed model lets the run pickle.
        self._model = model.at(steps.start) if model.varying else model
        self.labels = read_labels(self._model.labels, self.states)
        self._latest: tuple[int, TransitionOperator] | None = None

    def partition(self, start: Start, target: StateSet | None) -> Partition:
        return Singletons(self.states.size)

    def operator(self, step: int, partition: Partition) -> TransitionOperator:
        if not self._timelines:
            fixed: TransitionOperator = self._model.chain().operator
            return fixed
        if self._latest is None or self._latest[0] != step:
            checkpoint()
            model = self._model.with_parameters(**{x.name: x.at(step) for x in self._timelines})
            # The states that a start leads to may depend on the parameters.
            is_same = model.named_states == self.states
            self._latest = step, model.operator() if is_same else model.operator_on(self.states)
            self._require_same_marks(model)
        return self._latest[1]

    def _require_same_marks(self, model: Any) -> None:
        """A run reads labels and energies once, so they must not move with the parameters."""
        own, first = model.named_states, self._model
        for name, members in self.labels.items():
            if set(model.label_sets.get(name, ())) != {x for x in members if x in own}:
                raise _moves(f"The label {name!r}")
        if self._energies and any(model.energy(x) != first.energy(x) for x in own):
            raise _moves("The energy")

    def stepper(self, partition: Partition, tolerance: float | None) -> Stepper:
        entries = min(self._model.chain().operator.n_entries, 2**200)
        require_affordable(
            f"A run of {len(self.steps):,} steps on {magnitude(self.states.size)} states",
            seconds=len(self.steps) * entries * (_BUILT if self._timelines else _APPLIED),
            way_out="take fewer steps or a smaller model",
        )
        return MatrixStepper(self, partition)

    @cached_property
    def _energies(self) -> list[Expression]:
        if self._model.energy(self.states[0]) is None:
            return []
        return [read_number(self._model.energy(state), "energy").exact() for state in self.states]

    @property
    def energy_inputs(self) -> Inputs | None:
        return Inputs.of(*set(self._energies)) if self._energies else None

    def energies(self, partition: Partition, arithmetic: Arithmetic) -> Array:
        return arithmetic.array(self._energies or [ZERO] * partition.n_blocks)


def _moves(what: str) -> InputError:
    return InputError(
        f"{what} changes with the step, and a run keeps that of step 0; put what moves into the "
        "state, or give each of its values a label that stays."
    )


class MatrixStepper(Stepper):
    """Advances by the matrix of each step."""

    def __init__(self, dynamics: Dynamics, partition: Partition) -> None:
        self._dynamics, self._partition = dynamics, partition

    def advance(self, law: FloatLaw, step: int) -> FloatLaw:
        with naming_step(step):
            operator = self._dynamics.operator(step, self._partition)
        require_no_symbols(operator.kind)
        kernel = operator.float_step()
        lost = kernel.size * kernel.underflow(1 + law.error)
        return law.after(kernel.push(law.masses), kernel.mass_rounding, lost)
