"""`QuantumAnnealing`: the public face of the transverse-field model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from textwrap import shorten
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.evaluation import evaluate
from markov_exact.arithmetic.input.parameters import listed
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.values import Number, publish_array
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.errors import InputError, excerpt
from markov_exact.landscapes.landscape import Landscape, as_landscape
from markov_exact.limits import flag, require_affordable, whole_number
from markov_exact.modelling.parameter import Parameter, Sort
from markov_exact.modelling.parametrised import Parametrised
from markov_exact.models.on_strings import OnStrings
from markov_exact.models.quantum import spectrum
from markov_exact.models.quantum.field import (
    Field,
    float_within,
    read_field,
    read_time,
    sampled_points,
)
from markov_exact.models.quantum.hamiltonian import Hamiltonian, SpinProblem, neighbours
from markov_exact.models.quantum.positive import ImaginaryTime, ShiftedPower
from markov_exact.progress import Progress

if TYPE_CHECKING:
    from markov_exact.models.quantum.evolution import Evolution
    from markov_exact.models.quantum.minimum import MinimumGap

_MOST_POINTS = 10**6


class QuantumAnnealing(OnStrings, Parametrised):
    """The Hamiltonian ``H = diag(E) - gamma * sum of sigma^x``, with levels h0 <= h1 <= ...

    Parameters
    ----------
    landscape
        A `Landscape`, or a table or list of energies.
    gamma
        The transverse field, 0 or more: a number; a schedule, formula or function in the time t,
        for which a schedule's n stands; or (time, gamma) points, joined by straight lines.
        A function is called on a symbolic time, and stands for the formula that it computes.

    Examples
    --------
    >>> QuantumAnnealing([1, 0], gamma="1/2").energy_gap()
    Interval(1.41421356237310)
    """

    name, title = "qa", "Quantum annealing"
    parameters: ClassVar[Mapping[str, Parameter]] = {
        "landscape": Parameter.landscape(),
        "gamma": Parameter("the transverse field", Sort.REAL),
    }
    questions: ClassVar[Mapping[str, Parameter]] = {
        "tau": Parameter("the imaginary time in exp(-tau H)", Sort.REAL).optional(1),
        "c": Parameter("the shift in (cI - H)**power", Sort.REAL).optional(),
        "power": Parameter("the power of cI - H", Sort.COUNT).optional(),
        "gamma0": Parameter("the greatest field", Sort.REAL).optional(),
    }
    shared = ("_problem",)

    landscape: Landscape
    gamma: Any

    def __init__(self, landscape: Any, gamma: Any) -> None:
        super().__init__(landscape=as_landscape(landscape), gamma=gamma)

    def _varies(self, value: Any, name: str) -> bool:
        return False  # there are no steps; `Field` reads what changes with time

    def validate(self) -> None:
        _ = self._fixed

    @cached_property
    def _problem(self) -> SpinProblem:
        return SpinProblem(self.landscape)

    @cached_property
    def _field(self) -> Field:
        return Field(self.gamma)

    @cached_property
    def _fixed(self) -> Hamiltonian | None:
        constant = self._field.constant
        return None if constant is None else Hamiltonian(self._problem, read_field(constant))

    @property
    def _hamiltonian(self) -> Hamiltonian:
        if self._fixed is None:
            raise InputError(
                "gamma changes with time, so there is no single Hamiltonian; "
                "call evolve(time), minimum_gap(time), or at(t) for the model at time t."
            )
        return self._fixed

    def at(self, time: Any) -> Self:
        """Return the model with gamma fixed at its value at one time."""
        return self.with_parameters(gamma=self._field.at(read_time(time)))

    @staticmethod
    def field_points(
        function: Callable[[float], Any], time: Any, points: int = 1000
    ) -> list[tuple[float, Any]]:
        """Sample any function at `points` + 1 evenly spaced times, from 0 to `time`.

        As gamma, the result is the straight lines between the samples. Answers are proved for
        those lines, and say nothing about what the function does in between.

        >>> QuantumAnnealing.field_points(lambda t: 2 if t < 1 else 0, time=1, points=2)
        [(0.0, 2), (0.5, 2), (1.0, 0)]
        """
        return sampled_points(function, _even_times(time, points))

    def hamiltonian(self, digits: int | None = None) -> Array:
        """Return H as a full array, its strings in counting order.

        Examples
        --------
        >>> import markov_exact as mx
        >>> spin = mx.QuantumAnnealing([0, 3], gamma=2)
        >>> print(spin.hamiltonian())
        [[Exact(0, 1) Exact(-2, 1)]
         [Exact(-2, 1) Exact(3, 1)]]
        """
        return publish_array(evaluate(self._hamiltonian.entries, self._hamiltonian.inputs, digits))

    def sparse_hamiltonian(self) -> Any:
        """Return H in floats, as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array, diags_array

        size, gamma = self.states.size, self._hamiltonian.float_gamma
        require_affordable(
            f"The sparse Hamiltonian of {self.L} spins",
            memory=48 * size * (self.L + 1),
            way_out="use fewer spins",
        )
        columns = np.sort(neighbours(self.L)).ravel()
        flips = csr_array((np.full(len(columns), gamma), columns, self.L * np.arange(size + 1)))
        return csr_array(diags_array(self.landscape.levels.floats()[self.landscape.ranks]) - flips)

    def energy_gap(self, digits: int | None = None) -> Number:
        """Return h1 - h0, counting multiplicity: an `Interval`, or a float for float input.

        It is certified for up to 11 spins, and at any size if gamma is 0 or the energy depends
        only on the number of ones. Beyond that, a float gamma gives a confirmed float.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Raises
        ------
        TooLargeError
            Past those sizes.

        Examples
        --------
        >>> import markov_exact as mx
        >>> spin = mx.QuantumAnnealing([0, 3], gamma=2)
        >>> spin.energy_gap(digits=5)
        Interval(5.0000)
        """
        return spectrum.energy_gap(self._hamiltonian, digits)

    def ground_energy(self, digits: int | None = None) -> Number:
        """Return h0, within the same limits as `energy_gap`.

        Examples
        --------
        >>> import markov_exact as mx
        >>> spin = mx.QuantumAnnealing([0, 3], gamma=2)
        >>> spin.ground_energy(digits=5)
        Interval(-1.0000)
        """
        return spectrum.ground_energy(self._hamiltonian, digits)

    def energies(self, count: int = 2, digits: int | None = None) -> list[Number]:
        """Return the `count` lowest levels, at the sizes where `energy_gap` is certified.

        Examples
        --------
        >>> import markov_exact as mx
        >>> spin = mx.QuantumAnnealing([0, 3], gamma=2)
        >>> spin.energies(digits=5)
        [Interval(-1.0000), Interval(4.0000)]
        """
        count = whole_number("count", count, 1, self.states.size)
        return spectrum.energies(self._hamiltonian, count, digits)

    def gaps(self, gammas: Iterable[Any]) -> Array:
        """Return the gap in floats at each of some fields, whatever the model's own gamma.

        Examples
        --------
        >>> import markov_exact as mx
        >>> spin = mx.QuantumAnnealing([0, 3], gamma=2)
        >>> spin.gaps([0, 2]).round(9).tolist()
        [3.0, 5.0]
        """
        if isinstance(gammas, str):
            raise InputError(f"gammas must be a list of fields, such as [{excerpt(gammas)}].")
        given = listed("gammas", gammas, _MOST_POINTS)
        # Of float kind, but not rounded: a narrow dip would feel that.
        fields = (x if x.symbols else x * read_number(1.0) for x in map(read_field, given))
        return np.array([spectrum.energy_gap(Hamiltonian(self._problem, x), None) for x in fields])

    def imaginary_time(self, tau: Any) -> ImaginaryTime:
        """Return the positive matrix ``exp(-tau H)``.

        >>> QuantumAnnealing([1, 0], gamma="1/2").imaginary_time(1).gap_bound(digits=6)
        Interval(0.621145)
        """
        return ImaginaryTime(self._hamiltonian, tau)

    def shifted_power(
        self, c: Any = None, power: int | None = None, gamma0: Any = None
    ) -> ShiftedPower:
        """Return the matrix ``(c - H)**power``, which is positive with the default arguments.

        Those are ``gamma0 = gamma``, ``c = max E + gamma0`` and ``power = L``.

        >>> QuantumAnnealing([2, 1, 1, 0], gamma="1/2").shifted_power().hopf_kappa()
        Exact(27, 2)
        """
        return ShiftedPower(self._hamiltonian, c, power, gamma0)

    def minimum_gap(self, time: Any = 1, digits: int | None = None) -> MinimumGap:
        """Return the least gap along the schedule, from time 0 to `time`.

        The result is the global minimum over every field that the schedule takes, both sides of
        a jump included. For exact input the gap is an `Interval`; the sizes are those of
        `energy_gap`.

        >>> qa = QuantumAnnealing([0, 2, 2, 1], gamma="2*(1 - t)")
        >>> qa.minimum_gap(time=1, digits=8).gap
        Interval(0.95896951)
        """
        from markov_exact.models.quantum.minimum import minimum_gap

        return minimum_gap(self._problem, self._field, read_time(time), digits)

    def evolve(
        self,
        time: Any,
        start: Any = UNIFORM,
        *,
        imaginary: bool = False,
        points: int = 100,
        tolerance: Any = 1e-10,
        progress: Progress = None,
    ) -> Evolution:
        """Solve ``i psi' = H psi`` in floats, or ``-psi' = H psi`` with psi kept at unit norm.

        Parameters
        ----------
        start
            `UNIFORM`, the ground state of an infinite field; "ground", that of the field at time
            0; a string; a mapping from strings to probabilities; or a vector of amplitudes.
        imaginary : bool
            Follow imaginary time. The probabilities are still the squared amplitudes.
        points : int
            Results are recorded at `points` + 1 evenly spaced times, from 0 to `time`.
        tolerance
            The absolute error aimed at. The result's `error_bound` says what was proved.
        progress : bool or callable, optional
            As for an annealer's ``run``.

        Examples
        --------
        >>> qa = QuantumAnnealing([2, 1, 1, 0], gamma="3*(1 - t/10)")
        >>> print(f"{qa.evolve(10).probability('optimal')[-1]:.6f}")
        0.754484
        """
        from markov_exact.models.quantum.evolution import Evolution

        times = _even_times(time, points)
        allowed = float(LOOSE_FLOATS.number(read_number(tolerance, "tolerance")))
        if not 1e-14 <= allowed < 1:
            raise InputError(f"tolerance must be from 1e-14 to below 1, not {excerpt(tolerance)}.")
        imaginary = flag("imaginary", imaginary)
        return Evolution(self._problem, self._field, times, start, imaginary, allowed, progress)

    def __repr__(self) -> str:
        return f"<QuantumAnnealing: L={self.L}, gamma={shorten(str(self.gamma), 80)}>"


def _even_times(time: Any, points: int) -> Array:
    end = float_within(read_time(time))
    return np.linspace(0, end, whole_number("points", points, 1, _MOST_POINTS) + 1)
