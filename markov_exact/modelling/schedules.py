"""Parameters that change with the step number n = 0, 1, ...

Wherever a schedule is taken, so is a formula in n such as ``"5 / log(n + 2)"``, or any callable.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.expression import Expression, apply, rational, symbol
from markov_exact.arithmetic.input.parameters import STEP, at_step, constant_sign
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.values import Number
from markov_exact.errors import InputError
from markov_exact.limits import whole_number

__all__ = ["Schedule", "constant", "geometric", "joint", "linear", "logarithmic", "power"]

_N = symbol(STEP)


@dataclass(frozen=True)
class Schedule:
    """A `formula` in n, with the `name` and `parameters` of the function that made it."""

    formula: Expression
    name: str = "formula"
    parameters: Mapping[str, Expression] = field(default_factory=dict, compare=False)

    def __call__(self, step: int) -> Expression:
        """Return the exact form of the value at `step`."""
        value: Expression = at_step(self.formula, whole_number("n", step), "The schedule")
        return value

    def value(self, step: int, digits: int | None = None) -> Number:
        """Return the value at `step` as a number."""
        return evaluate_expression(self(step), digits)

    def __repr__(self) -> str:
        return f"Schedule({str(self.formula)!r})"


def formula_of(parameter: Any, name: str) -> Expression | None:
    """Return the formula in n of a parameter that varies, or None for a plain callable."""
    if isinstance(parameter, Schedule):
        return parameter.formula
    is_function = callable(parameter) and not hasattr(parameter, "is_Symbol")
    return None if is_function else read_number(parameter, name)


def _read(positive: tuple[str, ...] = (), **given: Any) -> dict[str, Expression]:
    numbers = {name: read_number(value, name) for name, value in given.items()}
    for name, number in numbers.items():
        if STEP in number.symbols:
            raise InputError(f"{name} must not depend on n; give the whole schedule as a formula.")
        if name in positive and constant_sign(number) in (-1, 0):
            raise InputError(f"{name} must be positive, not {number}.")
    return numbers


def constant(value: Any) -> Schedule:
    """Return `value` at every step.

    Examples
    --------
    >>> constant("1/2")
    Schedule('1/2')
    """
    given = _read(value=value)
    return Schedule(given["value"], "constant", given)


def power(start: Any, alpha: Any, n0: Any = 1) -> Schedule:
    """Return ``start * (1 + n / n0)**-alpha``.

    >>> power("1/4", alpha="1/2").value(3)
    Exact(1, 8)
    """
    given = _read(("n0",), start=start, alpha=alpha, n0=n0)
    return Schedule(given["start"] * (1 + _N / given["n0"]) ** -given["alpha"], "power", given)


def logarithmic(c: Any, n0: Any = 2) -> Schedule:
    """Return ``c / log(n + n0)``: the temperature of Hajek's theorem and of the TSP article.

    Examples
    --------
    >>> logarithmic(5)
    Schedule('5/log(n + 2)')
    """
    given = _read(c=c, n0=n0)
    if constant_sign(given["n0"] - 1) in (-1, 0):
        raise InputError(f"n0 must be above 1, so that log(n0) is positive, not {given['n0']}.")
    return Schedule(given["c"] / apply("log", _N + given["n0"]), "logarithmic", given)


def geometric(start: Any, ratio: Any) -> Schedule:
    """Return ``start * ratio**n``.

    Examples
    --------
    >>> geometric(6, "1/2")
    Schedule('6*(1/2)**n')
    """
    given = _read(("ratio",), start=start, ratio=ratio)
    return Schedule(given["start"] * given["ratio"] ** _N, "geometric", given)


def linear(start: Any, end: Any, steps: int) -> Schedule:
    """Return the straight line from `start` at n = 0 to `end` at n = `steps`, and then `end`.

    Parameters
    ----------
    start, end
        Numbers of any kind.
    steps : int
        The length of the ramp.

    Returns
    -------
    Schedule
        For any parameter that may vary with the step.

    Examples
    --------
    >>> linear(1, 0, steps=4).value(1)
    Exact(3, 4)
    """
    given = _read(start=start, end=end, steps=whole_number("steps", steps, 1))
    done = apply("min", _N / given["steps"], rational(1))
    return Schedule(given["start"] * (1 - done) + given["end"] * done, "linear", given)


def joint(mu0: Any, alpha: Any, b: Any, n0: Any = 1) -> dict[str, Schedule]:
    """Return the report's joint schedule, to be passed as ``**joint(...)``.

    Its mu is ``power(mu0, alpha, n0)``, with 0 < mu0 <= 1/2, and its beta is ``b * log(1 / mu)``.

    >>> joint("1/4", alpha=1, b=2)["beta"](1)
    Expression('2*log(8)')
    """
    given = _read(("mu0", "alpha", "b", "n0"), mu0=mu0, alpha=alpha, b=b, n0=n0)
    if constant_sign(given["mu0"] - fmpq(1, 2)) == 1:
        raise InputError(f"mu0 must be at most 1/2 in the joint schedule, not {given['mu0']}.")
    mu = power(mu0, alpha, n0)
    return {"mu": mu, "beta": Schedule(given["b"] * apply("log", 1 / mu.formula), "joint", given)}
