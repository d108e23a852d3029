"""Arithmetic on leading terms ``coefficient * small**exponent``, and on their exponents alone.

The leading term of a product or a quotient follows from those of its parts. So does that of a sum,
unless the terms cancel, which positive ones cannot. So a formula without subtraction gives the
exact leading term of its value.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, NoReturn, TypeAlias

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Arithmetic
from markov_exact.arithmetic.exact import exact, to_fmpq
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.series.scales import Scale
from markov_exact.arithmetic.signs import is_zero, sign
from markov_exact.errors import InputError, NotStochasticError, excerpt

Coefficient: TypeAlias = fmpq | RationalFunction
# An integer where it can be, since those are quick, and `math.inf` for the number 0.
Power: TypeAlias = int | Fraction | float


class Cancellation(ArithmeticError):
    """A difference may lose its leading term, and the next one is not known."""


class LeadingTerm:
    """A leading term. Its coefficient is `ratio` times the irrational `factors`.

    They are multiplied only on demand, since that is slow and most products are outweighed.
    """

    __slots__ = ("exponent", "factors", "ratio")

    def __init__(
        self, exponent: Power, ratio: fmpq, factors: tuple[RationalFunction, ...] = ()
    ) -> None:
        self.exponent, self.ratio, self.factors = exponent, ratio, factors

    @classmethod
    def of(cls, coefficient: Any, exponent: Power = 0) -> LeadingTerm:
        """Return the term with an exact `coefficient`."""
        if isinstance(coefficient, RationalFunction):
            if coefficient.value is None:
                return cls(exponent, fmpq(1), (coefficient,))
            coefficient = coefficient.value
        return cls(exponent if coefficient else math.inf, to_fmpq(coefficient))

    @property
    def coefficient(self) -> Coefficient:
        """The exact coefficient, as an `fmpq` if it is rational."""
        product: Coefficient = math.prod(self.factors, start=self.ratio)
        return product

    def __add__(self, other: Any) -> LeadingTerm:
        if isinstance(other, np.ndarray):
            return NotImplemented
        term: LeadingTerm = other if type(other) is LeadingTerm else LeadingTerm.of(other)
        if self.exponent != term.exponent or not self:
            return self if self.exponent < term.exponent else term
        if is_zero(total := self.coefficient + term.coefficient):
            raise Cancellation
        return LeadingTerm.of(total, self.exponent)

    def __mul__(self, other: Any) -> LeadingTerm:
        if type(other) is LeadingTerm:
            exponent, factors = self.exponent + other.exponent, self.factors + other.factors
            return LeadingTerm(exponent, self.ratio * other.ratio, factors)
        if isinstance(other, np.ndarray):
            return NotImplemented
        return LeadingTerm(self.exponent if other else math.inf, self.ratio * other, self.factors)

    def __pow__(self, count: int) -> LeadingTerm:
        return LeadingTerm.of(
            self.coefficient ** int(count), self.exponent * int(count) if count else 0
        )

    def __truediv__(self, other: Any) -> Any:
        return self * (other if type(other) is LeadingTerm else LeadingTerm.of(other)) ** -1

    def __rtruediv__(self, other: Any) -> Any:
        return self**-1 * other

    def __neg__(self) -> LeadingTerm:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __bool__(self) -> bool:
        return bool(self.ratio)

    __radd__, __rmul__ = __add__, __mul__


class Exponent:
    """A nonnegative number of which only the exponent is known: the min-plus semiring.

    Equal ones are shared, and their sums and products are remembered, so a large matrix of
    them costs little more than its pointers.
    """

    __slots__ = ("exponent",)

    def __init__(self, exponent: Power) -> None:
        self.exponent = exponent

    def __add__(self, other: Any) -> Exponent:
        return NotImplemented if type(other) is np.ndarray else _sum(self, other)

    def __mul__(self, other: Any) -> Exponent:
        return NotImplemented if type(other) is np.ndarray else _product(self, other)

    def __pow__(self, count: int) -> Exponent:
        return _shared(self.exponent * int(count) if count else 0)

    def __truediv__(self, other: Any) -> Exponent:
        return _shared(self.exponent - _exponent_of(other))

    def __rtruediv__(self, other: Any) -> Exponent:
        return _shared(_exponent_of(other) - self.exponent)

    def __neg__(self, _other: Any = None) -> NoReturn:
        raise Cancellation

    def __bool__(self) -> bool:
        return self.exponent != math.inf

    __radd__, __rmul__ = __add__, __mul__
    __sub__ = __rsub__ = __neg__


_shared = lru_cache(maxsize=2**14)(Exponent)


@lru_cache(maxsize=2**16)
def _sum(first: Exponent, second: Any) -> Exponent:
    return _shared(min(first.exponent, _exponent_of(second)))


@lru_cache(maxsize=2**16)
def _product(first: Exponent, second: Any) -> Exponent:
    return _shared(first.exponent + _exponent_of(second))


def _exponent_of(number: Any) -> Power:
    if isinstance(number, Exponent):
        return number.exponent
    if number < 0:
        raise Cancellation
    return 0 if number else math.inf


def leading_term(function: RationalFunction, scale: Scale) -> LeadingTerm:
    """Return the leading term of a function, of either sign."""
    coefficient, exponent = scale.leading_term(function)
    return LeadingTerm.of(coefficient, int(exponent.p) if exponent.q == 1 else exact(exponent))


@dataclass(frozen=True)
class Terms(Arithmetic):
    """Leading terms on a `scale`, for the probabilities of a chain."""

    scale: Scale

    entry_bytes = 60
    entry_seconds = 2e-6
    way_out = "ask for .exponent alone, or use a smaller model"

    def number(self, value: Any) -> Any:
        if isinstance(value, LeadingTerm):
            return value
        if isinstance(value, Expression):
            return _of_formula(value, self.scale)
        if isinstance(value, RationalFunction):
            return _of_chance(value, self.scale)
        return LeadingTerm.of(value)


@dataclass(frozen=True)
class Exponents(Terms):
    """The exponents of `Terms`, without their coefficients."""

    entry_bytes = 24
    entry_seconds = 3e-7
    way_out = "use a smaller model"

    def number(self, value: Any) -> Exponent:
        if isinstance(value, Expression | RationalFunction):
            return _shared(super().number(value).exponent)
        return _shared(_exponent_of(value))


@lru_cache(maxsize=2**14)
def _of_formula(formula: Expression, scale: Scale) -> LeadingTerm:
    return _of_chance(FUNCTIONS.number(formula), scale)


def _of_chance(function: RationalFunction, scale: Scale) -> LeadingTerm:
    """Return the leading term of a number that must be positive near 0, unless it is always 0."""
    term = leading_term(function, scale)
    if not term and not is_zero(function):
        raise InputError(
            f"The chain's {excerpt(str(function.to_expression()))} is always 0 along this path, "
            "which removes transitions; put the path into the chain first, with subs()."
        )
    is_constant = not any(atom.symbols for x in term.factors for atom in x.trimmed().atoms)
    if is_constant and sign(term.coefficient) < 0:
        raise NotStochasticError(
            f"The chain's {excerpt(str(function.to_expression()))} is negative as {scale.name} "
            "falls to 0, so there is no chain there; rewrite it in a symbol that may be small."
        )
    return term
