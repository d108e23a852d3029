"""`View`: what a claim may see of a model. Matrices are column-stochastic, as in the report.

A claim is written once over a view. `Computed` gives it the library's exact numbers, and
`markov_exact.paper.catalogue.literal` gives it mpmath's for a second opinion.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, RATIONALS, Array
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.exact import exact
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.values import publish
from markov_exact.caching import cached_property
from markov_exact.chains.perron import matrix_eigenvalues
from markov_exact.modelling.registry import compute_quantity, find_family
from markov_exact.modelling.subject import Subject
from markov_exact.paper.catalogue.cases import ModelCase
from markov_exact.theory.tracking import track

DIGITS = 30


class RunView(NamedTuple):
    """The report's e_n, b_n, q_n and pi_n(not O) along a run from the string of zeros."""

    error: Array
    drift: Array
    failure: Array
    stationary_failure: Array


class Eigenvalue(NamedTuple):
    """What the claims need of a complex eigenvalue."""

    real: Any
    modulus: Any


def each(function: Any, values: Any) -> Array:
    """Apply a function to every entry of an array, or of nested lists."""
    results: Array = np.frompyfunc(function, 1, 1)(np.array(values, dtype=object))
    return results


class View(ABC):
    """The matrices K = BA of one case, its stationary law, and what follows from them."""

    def __init__(self, case: ModelCase) -> None:
        self.case = case

    @abstractmethod
    def _matrix(self, step: str) -> Array:
        """Return "K", "A" or "B"."""

    @abstractmethod
    def _stationary(self) -> Array:
        """Return the stationary law of K."""

    @abstractmethod
    def tree_weights(self, method: str) -> Array:
        """Return the total weight of the spanning trees into each state."""

    @abstractmethod
    def number(self, value: Any) -> Any:
        """Return a number or a formula in the view's kind of number."""

    @abstractmethod
    def call(self, function: str, value: Any) -> Any:
        """Return the "exp", "log" or "sqrt" of a value."""

    @abstractmethod
    def quantity(self, name: str) -> Any:
        """Return a quantity by the name that it has in claim files."""

    @abstractmethod
    def slope(self, name: str, parameter: str) -> Array:
        """Return the derivative of "K", "A", "B" or "pi" with respect to a parameter."""

    @abstractmethod
    def eigenvalues(self, matrix: Array) -> list[Eigenvalue]:
        """Return the eigenvalues of a rational matrix, by falling modulus."""

    @abstractmethod
    def course(self, steps: int) -> RunView:
        """Run the model's schedule."""

    @abstractmethod
    def mass_after(self, steps: int, chosen: Array) -> Any:
        """Return the probability of the states of a mask, some steps after the string of zeros."""

    @abstractmethod
    def generator(self, rate: str) -> Array:
        """Return the generator of updates at a Poisson rate."""

    @abstractmethod
    def hamiltonian(self, rate: str) -> Array:
        """Return the report's H_K."""

    def __getitem__(self, parameter: str) -> Any:
        return self.number(self.case.parameters[parameter])

    @cached_property
    def K(self) -> Array:
        """One whole step."""
        return self._matrix("K")

    @cached_property
    def A(self) -> Array:
        """The selection."""
        return self._matrix("A")

    @cached_property
    def B(self) -> Array:
        """The mutation."""
        return self._matrix("B")

    @cached_property
    def pi(self) -> Array:
        """The stationary law."""
        return self._stationary()

    def at_step(self, n: int) -> Self:
        """Return the view of the model at step `n` of its schedule."""
        return type(self)(self.case.at_step(n))

    @property
    def energies(self) -> list[int]:
        """The landscape, in counting order."""
        return list(self.case.parameters["landscape"])

    @property
    def L(self) -> int:
        """The bits in one string."""
        return int(self.case.parameters.get("L") or len(self.energies).bit_length() - 1)

    @property
    def M(self) -> int:
        """The strings in one state."""
        return int(self.case.parameters.get("M", 1))

    @property
    def d(self) -> int:
        """The bits in one state."""
        return self.L * self.M

    @property
    def populations(self) -> Array:
        """The strings of each state, one state to a row."""
        return np.array(list(product(range(2**self.L), repeat=self.M)))

    @property
    def _optimal(self) -> Array:
        """Which strings of each state are optimal, read off the landscape and not its labels."""
        found: Array = np.array(self.energies)[self.populations] == min(self.energies)
        return found

    @property
    def in_O(self) -> Array:
        """Which states hold an optimum."""
        return np.asarray(self._optimal.any(axis=1))

    @property
    def all_optimal(self) -> Array:
        """Which states hold nothing but optima."""
        return np.asarray(self._optimal.all(axis=1))


class Computed(View):
    """The library's own model: fractions, enclosures, or rational functions of the symbols."""

    @cached_property
    def subject(self) -> Subject:
        """The model as claim files build it."""
        return Subject(find_family(self.case.family), self.case.parameters)

    @cached_property
    def _is_symbolic(self) -> bool:
        return bool(self.case.symbols) and not self.case.varies

    def number(self, value: Any) -> Any:
        if isinstance(value, Interval):
            return value
        formula = read_number(value)
        if formula.symbols or self._is_symbolic:
            return FUNCTIONS.number(formula)
        return evaluate_expression(formula, DIGITS) if formula.value is None else formula.value

    def call(self, function: str, value: Any) -> Any:
        if isinstance(value, Interval):  # all three functions rise
            low, high = (self.call(function, end) for end in (value.low, value.high))
            return Interval(getattr(low, "low", low), getattr(high, "high", high), DIGITS)
        argument = {"x": read_number(publish(value))}
        return self.number(read_number(f"{function}(x)").substitute(argument))

    def _matrix(self, step: str) -> Array:
        chain = (self.subject if step == "K" else self.subject.factors[step]).chain
        return np.asarray(chain.operator.dense(FUNCTIONS if self._is_symbolic else RATIONALS).T)

    def _stationary(self) -> Array:
        law = self.subject.chain.stationary_distribution()
        by_block = each(self.number, list(map(law.of_block, range(law.partition.n_blocks))))
        return np.asarray(by_block[law.partition.assignment()])

    def tree_weights(self, method: str) -> Array:
        return each(self.number, list(self.subject.chain.tree_weights(method).values()))

    def quantity(self, name: str) -> Any:
        return self.number(compute_quantity(name, self.subject, DIGITS))

    def slope(self, name: str, parameter: str) -> Array:
        if self._is_symbolic:
            return each(lambda entry: entry.derivative(parameter), getattr(self, name))
        point = [RationalFunction.constant(self[parameter])]
        slopes = Computed(self.case.changed(**{parameter: parameter})).slope(name, parameter)
        return each(lambda entry: entry.composed(point).value, slopes)

    def eigenvalues(self, matrix: Array) -> list[Eigenvalue]:
        found = matrix_eigenvalues(each(exact, matrix).tolist(), DIGITS)
        return [Eigenvalue(value.real, abs(value)) for value in found]

    def course(self, steps: int) -> RunView:
        model = self.subject.model
        run = track(model, steps, model.states[0], exact=True)
        return RunView(*(each(self.number, getattr(run, name)) for name in RunView._fields))

    def mass_after(self, steps: int, chosen: Array) -> Any:
        model = self.subject.model
        if self.case.varies:
            law = model.run(steps, model.states[0], digits=DIGITS).final
        else:
            law = model.chain().propagate(model.states[0], steps, digits=DIGITS)
        return self.number(law.probability([model.states[i] for i in np.flatnonzero(chosen)]))

    def generator(self, rate: str) -> Array:
        return each(self.number, self.subject.chain.generator(rate, "columns"))

    def hamiltonian(self, rate: str) -> Array:
        digits = None if self._is_symbolic else DIGITS
        return each(self.number, self.subject.chain.hamiltonian(rate, "columns", digits=digits))
