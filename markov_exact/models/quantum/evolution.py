"""`Evolution`: a quantum state followed through real or imaginary time."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, UNIT_ROUNDOFF, Array
from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.partitions import Singletons
from markov_exact.chains.results import Distribution
from markov_exact.chains.starts import read_start
from markov_exact.chains.state_sets import read_target
from markov_exact.errors import FloatRangeError, InputError
from markov_exact.models.quantum.estimates import Estimates
from markov_exact.models.quantum.field import Field
from markov_exact.models.quantum.hamiltonian import Hamiltonian, Problem
from markov_exact.models.quantum.propagator import Propagator
from markov_exact.models.runs.progress import Progress, reporting


class Evolution:
    """The outcome of measuring every spin, at each of `times`, where the field is `gammas`.

    `amplitudes` is the unit state at the end, up to a global phase, and `final` its law.
    `error_estimate` is the absolute error of every probability, and of each law in total
    variation. It is not a proof: the field is seen only at sample times, and rounding is modelled.
    """

    def __init__(
        self,
        problem: Problem,
        field: Field,
        times: Array,
        start: Any,
        imaginary: bool,
        tolerance: float,
        progress: Progress,
    ) -> None:
        self._landscape, self.labels = problem.landscape, problem.landscape.labels
        self._propagator = Propagator(problem, field, times, imaginary, tolerance)
        self.times, self.gammas, self.imaginary = times, self._propagator.gammas, imaginary
        if isinstance(start, str) and start == "ground":
            hamiltonian = Hamiltonian(problem, field.at(ZERO))
            self._start, start_error = _ground_state(hamiltonian, imaginary, tolerance)
        else:
            self._start, start_error = _amplitudes(start, problem, imaginary), 4 * UNIT_ROUNDOFF
        energies = self._landscape.levels.floats().take(self._landscape.ranks)
        members = [label.indices() for label in self.labels.values()]
        rows = []
        with reporting(progress, len(times) - 1) as report:
            for done, (state, error) in enumerate(self._propagator.states(self._start)):
                law = _law(state)
                rows.append([law @ energies, *(law[indices].sum() for indices in members)])
                self.amplitudes, self.error_estimate = state, error + start_error
                report(done)
        self._energy, *series = np.array(rows).T
        self._series = dict(zip(self.labels, series, strict=True))

    @property
    def final(self) -> Distribution:
        """The law of a measurement at the end."""
        return self._distribution(self.amplitudes)

    def laws(self) -> Iterator[Distribution]:
        """Yield the law at each time, by going over the evolution again."""
        return (self._distribution(state) for state, _ in self._propagator.states(self._start))

    def probability(self, target: str | Collection[str] = "optimal") -> Array:
        """Return the probability of a label, or of a collection of strings, at each time."""
        chosen = read_target(target, self._landscape.states, self.labels)
        if isinstance(target, str):
            return np.array(self._series[target]).clip(max=1)
        return np.array([law.probability(chosen) for law in self.laws()]).clip(max=1)

    def mean_energy(self) -> Array:
        """Return the mean of the landscape's energy, without the field's part, at each time."""
        return np.array(self._energy)

    def _distribution(self, state: Array) -> Distribution:
        return Distribution(self._landscape.states, Quotient(_law(state)), labels=self.labels)

    def __repr__(self) -> str:
        way = "imaginary" if self.imaginary else "real"
        return f"<Evolution: {way} time {self.times[-1]:g}, error about {self.error_estimate:.1e}>"


def _law(state: Array) -> Array:
    law: Array = (state * state.conj()).real
    return law


def _ground_state(
    hamiltonian: Hamiltonian, imaginary: bool, tolerance: float
) -> tuple[Array, float]:
    """Return the ground state at time 0, and its error as the propagator measures errors."""
    if hamiltonian.is_diagonal:
        if hamiltonian.landscape.optima.size > 1:
            raise InputError(
                "With gamma = 0 at time 0 every optimum is a ground state; start from one of them."
            )
        return (hamiltonian.landscape.ranks == 0).astype(np.float64), 0.0
    state, error = Estimates(hamiltonian).ground_state()
    if not error <= tolerance / 2 * (state.min() if imaginary else 1):
        raise FloatRangeError(
            "Floats cannot find the ground state at time 0 to within the tolerance; begin with a "
            "larger gamma, raise the tolerance, or start from UNIFORM."
        )
    return state, error / float(state.min()) if imaginary else error


def _amplitudes(start: Any, problem: Problem, imaginary: bool) -> Array:
    """Return the unit state for a vector of amplitudes, or the square root of a law."""
    states = problem.landscape.states
    if not isinstance(start, list | np.ndarray):
        return np.sqrt(read_start(start, states).masses(Singletons(states.size), LOOSE_FLOATS))
    try:
        state = np.array(start, dtype=np.complex128)
    except (TypeError, ValueError, OverflowError):
        state = np.zeros(0, np.complex128)
    if state.shape != (states.size,) or not np.isfinite(state).all() or not state.any():
        raise InputError(
            f"A start given as amplitudes needs {states.size:,} finite numbers, not all zero."
        )
    if imaginary and (state.imag.any() or state.real.min() < 0):
        raise InputError(
            "In imaginary time amplitudes must be real and 0 or more, since rounding alone "
            "could decide where a start of mixed signs ends up."
        )
    state /= np.abs(state).max()
    state /= np.linalg.norm(state)
    return state.real.copy() if imaginary else state
