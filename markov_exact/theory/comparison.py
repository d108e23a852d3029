"""A genetic algorithm against annealers, at equal numbers of energy evaluations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import apply, symbol
from markov_exact.arithmetic.input.parameters import STEP, varies
from markov_exact.arithmetic.input.reading import is_infinity
from markov_exact.arithmetic.values import Number
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.errors import InputError, excerpt, unknown_name
from markov_exact.limits import whole_number
from markov_exact.modelling.runs import Run
from markov_exact.modelling.schedules import Schedule, formula_of
from markov_exact.models.annealing import SimulatedAnnealing
from markov_exact.models.genetic import GeneticAlgorithm
from markov_exact.theory.planning import evaluations_after


@dataclass(frozen=True, eq=False)
class Curve:
    """The probability that `run` is in `label` after each `cost`, which is counted on `axis`.

    `run` is a `Run`, or for quantum annealing an evolution, whose axis is time. It was
    followed for as long as `budget` pays. Every proposal costs an evaluation, even of a string seen
    before. `ever` counts strings that were held, not those evaluated and passed over.
    """

    axis: str
    cost: Array
    run: Any
    label: str
    budget: float

    @property
    def success(self) -> Array:
        """The probability of holding an optimum at each cost."""
        series: Array = self.run.probability(self.label)
        return series

    @cached_property
    def ever(self) -> Array:
        """The probability of having held an optimum at some time up to each cost."""
        if not isinstance(self.run, Run):
            raise InputError("A quantum state is measured once, at the end; read success.")
        return self.run.hit_probability(self.label)

    def at(self, cost: float, *, ever: bool = False) -> Number:
        """Return `success`, or `ever`, at the last point that `cost` pays for."""
        if not isinstance(cost, Real):
            raise InputError(f"cost must be a number, not {excerpt(cost)}.")
        if not self.cost[0] <= cost:
            raise InputError(f"The curve starts at {self.axis} = {self.cost[0]}, not {cost}.")
        if not cost <= self.budget:
            raise InputError(
                f"The curve ends at {self.axis} = {self.budget}, before {cost}; compare for longer."
            )
        series = self.ever if ever else self.success
        return series.item(int(np.searchsorted(self.cost, cost, side="right")) - 1)


class Comparison(Mapping[str, Curve]):
    """The `Curve` of each method, by name. `compare` returns one."""

    def __init__(self, curves: dict[str, Curve]) -> None:
        self._curves = curves

    def __getitem__(self, name: str) -> Curve:
        if name not in self._curves:
            raise unknown_name("method", name, self._curves)
        return self._curves[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def __repr__(self) -> str:
        ends = (
            f"{name}: {float(curve.success[-1]):.6f} at {curve.axis} = {curve.cost[-1]:g}"
            for name, curve in self.items()
        )
        return f"<Comparison of success; {'; '.join(ends)}>"


def compare(
    landscape: Any,
    evaluations: int,
    *,
    M: int,
    mu: Any,
    beta: Any,
    crossover: Any = None,
    rule: Any = "metropolis",
    start: Any = UNIFORM,
    gamma: Any = None,
    time: Any = None,
    exact: bool = False,
    digits: int | None = None,
) -> Comparison:
    """Return each method's probability of success against the energy `evaluations` it has used.

    The methods are "GA"; "multi-flip SA", which proposes by the GA's own mutation; and
    "single-flip SA". All share mu and beta: a schedule's n is the GA's generation, and an annealer
    holds each value for as many evaluations as a generation takes.

    Parameters
    ----------
    start
        `UNIFORM`, or a string, of which the first population holds M copies.
    gamma, time : optional
        Add "QA": real-time evolution under this field for this long, from the even superposition.
        Its time has no rate of exchange with evaluations.
    exact, digits
        As for a run. They do not apply to "QA".

    Examples
    --------
    >>> found = compare([0, 2, 2, -1], 4, M=2, mu="1/4", beta="log(2)", start="00", exact=True)
    >>> found["GA"].at(4), found["multi-flip SA"].at(2), found["single-flip SA"].at(2)
    (Exact(31, 256), Exact(1, 16), Exact(0, 1))
    """
    ga = GeneticAlgorithm(landscape, M, mu, beta, crossover)
    budget, surface = whole_number("evaluations", evaluations, ga.M), ga.landscape
    if (gamma is None) != (time is None):
        raise InputError("Quantum annealing needs both gamma and time; give both or neither.")
    if start is not UNIFORM and not (isinstance(start, str) and start in surface.states):
        raise InputError(f"start must be UNIFORM or a string of {ga.L} bits, not {excerpt(start)}.")
    how: dict[str, Any] = {"exact": exact, "digits": digits}
    price = max(ga.J, ga.M)  # of one generation
    generations = (budget - ga.M) // price
    population = start if start is UNIFORM else "|".join([start] * ga.M)
    run = ga.run(generations, population, **how)
    costs = evaluations_after(np.arange(generations + 1), ga.M, price)
    curves = {"GA": Curve("evaluations", costs, run, "has_optimum", budget)}

    rate, pressure = _slowed(mu, "mu", price), _slowed(_own_beta(ga), "beta", price)
    for name, proposal in (("multi-flip SA", {"mu": rate}), ("single-flip SA", {})):
        run = SimulatedAnnealing(surface, pressure, rule, **proposal).run(budget - 1, start, **how)
        curves[name] = Curve("evaluations", np.arange(1, budget + 1), run, "optimal", budget)
    if gamma is not None:
        from markov_exact.models.quantum import QuantumAnnealing

        evolution = QuantumAnnealing(surface, gamma).evolve(time)
        curves["QA"] = Curve("time", evolution.times, evolution, "optimal", evolution.times[-1])
    return Comparison(curves)


def _own_beta(ga: GeneticAlgorithm) -> Any:
    """Return beta with no mention of mu, which single flips do not have."""
    if not varies(ga.mu, "mu") and not varies(ga.beta, "beta"):
        return _value(ga)
    if is_infinity(ga.beta):
        return ga.beta
    beta, mu = formula_of(ga.beta, "beta"), formula_of(ga.mu, "mu")
    if beta is None or (mu is None and "mu" in beta.symbols):
        return partial(_beta_at, ga)
    return Schedule(beta if mu is None else beta.substitute({"mu": mu}))


def _value(ga: GeneticAlgorithm) -> Any:
    return "inf" if ga.law.beta.is_infinite else ga.law.beta.value


def _beta_at(ga: GeneticAlgorithm, step: int) -> Any:
    return _value(ga.at(step))


def _slowed(parameter: Any, name: str, price: int) -> Any:
    """Return the parameter with each of its values held for `price` steps."""
    if not varies(parameter, name):
        return parameter
    formula = formula_of(parameter, name)
    if formula is None:
        return partial(_held, parameter, price)
    return Schedule(formula.substitute({STEP: apply("floor", symbol(STEP) / price)}))


def _held(parameter: Any, price: int, step: int) -> Any:
    return parameter(step // price)
