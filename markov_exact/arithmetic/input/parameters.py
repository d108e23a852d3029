"""Read the parameters of a model: probabilities, inverse temperatures, and those that vary."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from markov_exact.arithmetic.expression import ONE, ZERO, Expression, apply, rational
from markov_exact.arithmetic.input.positive_point import never_positive
from markov_exact.arithmetic.input.positivity import require_positive
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import ExpressionError, InputError, TooLargeError, excerpt

STEP = "n"  # the symbol that stands for the step number


def varies(value: Any, name: str) -> bool:
    """Return whether a parameter is a schedule, a callable or an expression in the step number."""
    if callable(value) and not hasattr(value, "is_Symbol"):
        return True
    return not is_infinity(value) and STEP in read_number(value, name).symbols


def at_step(value: Any, step: int, name: str) -> Any:
    """Return a parameter's value at one step, still to be read. A fixed one stays as it is."""
    if not varies(value, name):
        return value
    if callable(value) and not hasattr(value, "is_Symbol"):
        return called(value, step, name)
    return _substituted(read_number(value, name), STEP, rational(step), name)


def called(function: Callable[[Any], Any], argument: float, name: str) -> Any:
    """Return what the user's `function` gives for a parameter, or say where it has no value."""
    try:
        return function(argument)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The function for {name} fails at {argument!r} ({type(error).__name__}: {error}); "
            "make it return a number there, or give a formula as text, which cannot overflow."
        ) from error


def listed(name: str, values: Any, most: int) -> list[Any]:
    """Return a collection as a list, without ever holding many more than `most` values."""
    if isinstance(values, bytes) or not np.iterable(values):
        raise InputError(f"{name} must be a list of values, not {excerpt(values)}.")
    is_long = isinstance(values, range) and bool(values[most:])
    found = [] if is_long else list(islice(values, most + 1))
    if is_long or len(found) > most:
        raise TooLargeError(f"{name} can have at most {most:,} values; give fewer.")
    return found


def changes_with_time(name: str) -> InputError:
    """Return the error for asking for the one chain of a model whose parameter `name` varies."""
    return InputError(
        f"{name} changes with the step number, so there is no single chain; "
        "call run(steps), or at(n) for the model at step n."
    )


def constant_sign(number: Expression) -> int | None:
    """Return the sign of an expression, or None if it depends on the values of symbols."""
    if not number.symbols:
        return sign(number.exact())
    value = RationalFunction.from_expression(number).value
    return None if value is None else sign(value)


def read_probability(value: Any, name: str = "mu") -> Expression:
    """Return a number from 0 to 1, or a formula with symbols.

    Its ``exact()`` is `ZERO` or `ONE` whenever its value is 0 or 1.
    """
    number = read_number(value, name)
    above_zero, below_one = constant_sign(number), constant_sign(1 - number.exact())
    if -1 in (above_zero, below_one):
        raise InputError(
            f"{name} is a probability, so it must be from 0 to 1, not {_shown(number)}."
        )
    if above_zero is None:
        require_positive({number: lambda: name, 1 - number: lambda: f"1 - {name}"})
        return number
    if above_zero and below_one:
        return number
    end = 0 if above_zero == 0 else 1
    return read_number(float(end) if number.kind is Kind.FLOAT else end)


@dataclass(frozen=True)
class Beta:
    """An inverse temperature. A `value` of None is the limit of infinite beta.

    >>> read_beta("log(2)").factor(rational(3)), read_beta("inf").factor(rational(3))
    (Expression('1/8'), Expression('0'))
    """

    value: Expression | None

    @property
    def is_infinite(self) -> bool:
        """Whether only the lowest energy has any weight."""
        return self.value is None

    def factor(self, rise: Expression) -> Expression:
        """Return ``exp(-beta * rise)``, with no floats in it, for a `rise` of 0 or more.

        A rise of 0 must be `ZERO` itself.
        """
        if rise == ZERO:
            return ONE
        if self.value is None:
            return ZERO
        beta = self.value.exact()
        return ONE if beta == ZERO else apply("exp", -(beta * rise.exact()))

    def kind_with(self, factors: Iterable[Expression], *others: Expression | Kind) -> Kind:
        """Return the kind of a model made of these `factors`, and of `others` such as mu.

        Beta itself counts only if it is a float or has symbols: log(2) gives rational factors.
        """
        kinds = {part if isinstance(part, Kind) else part.kind for part in (*factors, *others)}
        if self.value is not None and self.value.kind is not Kind.IRRATIONAL:
            kinds.add(self.value.kind)
        return combined_kind(*kinds)

    def __str__(self) -> str:
        return "inf" if self.value is None else str(self.value)


def read_beta(value: Any, mu: Expression | None = None) -> Beta:
    """Return an inverse temperature of 0 or more. The symbol mu in it stands for `mu`, if given."""
    if isinstance(value, Beta):
        return value
    if is_infinity(value):
        return Beta(None)
    number = read_number(value, "beta")
    if mu is not None and "mu" in number.symbols:
        number = _substituted(number, "mu", mu, "beta")
    try:
        found = constant_sign(number)
    except ExpressionError as error:
        raise ExpressionError(f"beta: {error}") from None
    if found == -1 or (found is None and never_positive([number]) is not None):
        raise InputError(
            f"beta must be 0 or more, not {_shown(number)}; to favour high energies, negate them."
        )
    if found == 0:
        number = read_number(0.0 if number.kind is Kind.FLOAT else 0)
    assume(number, "beta")
    return Beta(number)


def _substituted(number: Expression, symbol: str, value: Expression, name: str) -> Expression:
    try:
        return number.substitute({symbol: value})
    except ExpressionError:
        raise ExpressionError(
            f"{name} = {_shown(number)} has no workable value at {symbol} = {_shown(value)}; "
            f"give {name} another formula or a number."
        ) from None


def _shown(number: Expression) -> str:
    return excerpt(str(number)).strip("'")
