"""The `order` and `limit` keys of a claim: formulas just above 0, as far as they are known."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, apply, symbol
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.series.leading_terms import (
    Cancellation,
    LeadingTerm,
    Terms,
    leading_term,
)
from markov_exact.arithmetic.series.scales import NotAPowerError, Scale, symbols_in
from markov_exact.arithmetic.signs import sign
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.orders.results import StateOrders
from markov_exact.chains.stationary.asymptotics import LeadingOrder
from markov_exact.claims.evidence import SIGNS
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.exact_quantities import ExactChain
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.piecewise.algebras import Algebra
from markov_exact.modelling.subject import Subject
from markov_exact.parametric.reach import OutOfReach
from markov_exact.parametric.reductions import MASSES

_NOTHING = LeadingTerm.of(0)
_TIMES = ("runtime", "max_hitting_time")


def asymptotic(case: Case, kind: str, formula: Expression) -> tuple[Any, Scale]:
    """Return the "limit" of a formula as the case's variable falls to 0, or its "order"."""
    (name,) = case.box
    if kind == "order":  # in one unit, whatever the quantity, or two orders could not be compared
        scale = Scale(name, is_exponential=case.numbers.get("temperature") == symbol(name))
        try:
            term = _leading(case, formula, scale)
        except NotAPowerError:
            raise OutOfReach(
                f"it is no power of {scale} (orders are in exp(-1/temperature) if the key "
                "temperature has the interval, and else in the variable)"
            ) from None
        return to_fmpq(term.exponent) if term else math.inf, scale
    try:
        term = _leading(case, formula, scale := Scale(name))
    except NotAPowerError:
        term = _leading(case, formula, scale := Scale(name, is_exponential=True))
    if term.exponent < 0:
        return sign(term.coefficient) * math.inf, scale
    value = FUNCTIONS.number(0 if term.exponent else term.coefficient).trimmed()
    return value.to_expression(), scale


def _leading(case: Case, formula: Expression, scale: Scale) -> LeadingTerm:
    """Return a formula's leading term: from those of its quantities, or if they cancel, in full."""

    def through(chain: type[ExactChain]) -> LeadingTerm:
        germ: Germ = ExactScope(case, Germs(scale), chain).side(formula)
        return germ.leading

    try:
        return through(_ChainNearZero)
    except Cancellation:
        return through(ExactChain)


@dataclass(frozen=True, eq=False)
class Germ:
    """A function just above 0: an `exact` part, plus a rest of which the leading term is known."""

    scale: Scale
    exact: RationalFunction
    rest: LeadingTerm = _NOTHING

    @property
    def leading(self) -> LeadingTerm:
        """The leading term. It raises `Cancellation` if the two parts do not tell it."""
        return self._head + self.rest

    @cached_property
    def _head(self) -> LeadingTerm:
        if symbols_in([function := self.exact.trimmed()]) - {self.scale.name}:
            raise OutOfReach("an eigenvalue has no closed form")
        return leading_term(function, self.scale)

    def _like(self, other: Any) -> Germ:
        return other if isinstance(other, Germ) else Germ(self.scale, FUNCTIONS.number(other))

    def __add__(self, other: Any) -> Germ:
        germ = self._like(other)
        return Germ(self.scale, self.exact + germ.exact, self.rest + germ.rest)

    def __mul__(self, other: Any) -> Germ:
        germ, rest = self._like(other), _NOTHING
        if self.rest or germ.rest:  # (f + s)(g + t) - f g = s (g + t) + f t
            rest = self.rest * germ.leading + self._head * germ.rest
        return Germ(self.scale, self.exact * germ.exact, rest)

    def __pow__(self, count: int) -> Germ:
        if not (self.rest or self.exact) and count < 0:
            raise OutOfReach("it divides by zero on a whole stretch")
        if not self.rest or not count:
            return Germ(self.scale, self.exact**count)
        if self._head.exponent < self.rest.exponent:  # (f + s)**k - f**k ~ k f**(k - 1) s
            slope = self._head ** (count - 1) * count
            return Germ(self.scale, self.exact**count, slope * self.rest)
        return Germ(self.scale, FUNCTIONS.number(0), self.leading**count)

    def __truediv__(self, other: Any) -> Germ:
        return self * self._like(other) ** -1

    def __neg__(self) -> Germ:
        return Germ(self.scale, -self.exact, -self.rest)

    def __sub__(self, other: Any) -> Germ:
        return self + -self._like(other)

    def __rsub__(self, other: Any) -> Germ:
        return self._like(other) + -self

    __radd__, __rmul__ = __add__, __mul__


class Germs(Algebra):
    """Values are `Germ`s. Near enough to 0, each has the sign of its leading term."""

    entry_seconds = 1e-3

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.scale = scale

    def _value(self, function: RationalFunction) -> Germ:
        return Germ(self.scale, function)

    def _lesser(self, first: Germ, second: Germ) -> Germ:
        try:
            difference = first.leading - second.leading
        except Cancellation:
            difference = (first - second).leading
        return first if sign(difference.coefficient) <= 0 else second

    def watch(self, function: RationalFunction, relation: str) -> None:
        # A sign is the same on any scale: T > 0 may be asked where the chain has exp(-1/T).
        germ = Germ(Scale.of([function], self.scale.name, None), function)
        if sign(germ.leading.coefficient) not in SIGNS[relation]:
            raise OutOfReach(f"{function.to_expression()} {relation} 0 fails near 0")

    def _function(self, op: str, *args: Germ) -> Any:
        if op == "pow" and not args[1].rest and (count := args[1].exact.value) is not None:
            if count.q == 1:
                return args[0] ** int(count.p)
            if not sign(args[0].leading.coefficient) > 0:
                raise OutOfReach("it takes a root of a number that is not positive")
        if any(arg.rest for arg in args):
            raise Cancellation
        return self.lift(FUNCTIONS.number(apply(op, *(x.exact.to_expression() for x in args))))


class _ChainNearZero(ExactChain):
    """Takes stationary masses and mean times from the hierarchy of cycles."""

    algebra: Germs

    def value(self, name: str) -> Any:
        subject, zero = self.subject, FUNCTIONS.number(0)
        if name not in (*MASSES, *_TIMES) or subject.chain.operator.kind is not Kind.SYMBOLIC:
            return super().value(name)
        if name in _TIMES:
            return Germ(self.algebra.scale, zero, self._time(subject, name == "max_hitting_time"))
        (label, is_inside), orders = MASSES[name], self._checked(subject.chain.stationary_orders)
        sides = [orders.probability, orders.probability_outside][:: 1 if is_inside else -1]
        mass, others = (_term(side(label or subject.target)) for side in sides)
        if others.exponent > 0:  # so that 1 less the mass does not cancel
            return Germ(self.algebra.scale, zero + 1, -others)
        return Germ(self.algebra.scale, zero, mass)

    def _time(self, subject: Subject, is_worst: bool) -> LeadingTerm:
        chain = subject.chain
        times = self._checked(partial(chain.hitting_time_orders, subject.target))
        if is_worst:
            return _term(times.largest())
        masses = read_start(chain.start, chain.states).masses(times.partition, FUNCTIONS)
        chances = Terms(self.algebra.scale).array(masses)
        parts = [chances[x] * _term(times.of_block(x)) for x in np.flatnonzero(chances).tolist()]
        least = min(part.exponent for part in parts)
        return sum((part for part in parts if part.exponent == least), _NOTHING)

    def _checked(self, find: Callable[[str], Any]) -> Any:
        orders: StateOrders = find(self.algebra.scale.name)
        if orders.scale != str(self.algebra.scale):
            raise NotAPowerError(
                f"The chain has powers of {orders.scale}, and the formula has not."
            )
        return orders


@dataclass(frozen=True)
class _Unread:
    """A factor of a `LeadingTerm` that is found only if it is multiplied in."""

    order: LeadingOrder

    def __rmul__(self, other: Any) -> Any:
        return other * FUNCTIONS.number(read_number(self.order.coefficient))


def _term(order: Any) -> LeadingTerm:
    if isinstance(order, float):
        raise OutOfReach("a quantity is infinite")
    factor: Any = _Unread(order)
    return (
        LeadingTerm(order.exponent, fmpq(1), (factor,)) if order.exponent < math.inf else _NOTHING
    )
