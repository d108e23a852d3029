"""The values of a case's names, and rigorous comparisons at one point of its box."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.expression import ONE, ZERO, Expression, apply, rational, symbol
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.interval import DEFAULT_DIGITS, Interval
from markov_exact.arithmetic.precision import bits_for, rough_enclosure, working_precision
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Number, publish
from markov_exact.caching import cached_property
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.claims.evidence import SIGNS, Instance, sign_beside_infinity
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.exact_quantities import ExactChain, in_basic_terms, split_name
from markov_exact.claims.statements.piecewise.algebras import Constants
from markov_exact.claims.statements.piecewise.moduli import exact_slem
from markov_exact.claims.statements.specification import Condition
from markov_exact.errors import ExpressionError, InputError, UndecidedError
from markov_exact.modelling.registry import compute_quantity, find_quantity
from markov_exact.modelling.subject import Subject
from markov_exact.parametric.reach import OutOfReach, within_reach
from markov_exact.parametric.reductions import MASSES
from markov_exact.theory.quantities import CLOSED_FORMS

_DIGITS_BEFORE_ALGEBRA = (DEFAULT_DIGITS, 60)
_DIGITS_AFTER_ALGEBRA = (250, 1000)
_SPARE_BITS = 512
# At a point inside an interval, on more reduced states, these are exact only where the sides tie.
_MOST_EXACT_STATES = 300
_LONG_FRACTIONS = (*MASSES, "hitting_time", "max_hitting_time")

Coordinate: TypeAlias = fmpq | Expression


class Scope:
    """A case with `point` put in for some of its variables; the others stay symbols."""

    def __init__(self, case: Case, point: Mapping[str, Coordinate] | None = None) -> None:
        self.case, self.point = case, dict(point or {})
        values = {name: read_number(value) for name, value in self.point.items()}
        self.numbers = {name: x.substitute(values) for name, x in case.numbers.items()}

    @cached_property
    def subject(self) -> Subject:
        """The model."""
        assert self.case.family is not None
        family = self.case.family.for_claims({k for k, x in self.case.numbers.items() if x.symbols})
        keys = self.case.settings | self.numbers
        for name in {"w", "temperature"} & family.keys.keys() & self.numbers.keys():
            # A model is cold only at a plain 0, and at an irrational point 0 is a formula.
            if not keys[name].symbols and not sign(keys[name]):
                keys[name] = ZERO
        subject = Subject(family, keys)
        subject.defaults = self.case.defaults
        return subject

    def formula(self, name: str) -> Expression | None:
        """Return the formula that a name stands for, or None if it must be computed."""
        if name in self.numbers:
            return self.numbers[name]
        if name in self.case.constants:
            constant = self.case.constants[name]
            return None if isinstance(constant, float) else read_number(constant)
        if name in ("w", "beta"):
            return self._pressure(name)
        if self.case.family is None:
            form, needs = CLOSED_FORMS[name]
            return form.formula(*(self.numbers[need] for need in needs))
        if name in ("L", "M"):
            return rational(getattr(self.subject.model, name))
        if name == "n_states" and not self.case.family.is_built_in:
            return None  # a state is not found where the moves to it vanish
        write = find_quantity(name, self.case.family).formula
        return None if write is None else write(self.subject)

    def _pressure(self, name: str) -> Expression:
        ((key, value),) = self.subject.pressure().items()
        if key == "selection":
            raise InputError(f"The selection {value} has no {name}; only Boltzmann's has.")
        is_cold = value == ("inf" if key == "beta" else ZERO)
        if is_cold and name == "beta":
            raise ExpressionError("beta is infinite; write the statement in w = exp(-beta).")
        if is_cold:
            return ZERO
        beta = read_number(value) if key == "beta" else ZERO if value == "inf" else 1 / value
        return beta if name == "beta" else apply("exp", -beta)


class Point(Scope):
    """A case at a value of each of its variables."""

    def __init__(self, case: Case, point: Mapping[str, Coordinate]) -> None:
        super().__init__(case, point)
        self.computed: dict[str, Number] = {}  # at the default precision
        self._exact: dict[str, Expression] = {}
        self._signs: dict[Condition, int] = {}

    @property
    def at(self) -> dict[str, Any]:
        """The parameters, for a report."""
        return self.case.shown | {name: publish(value) for name, value in self.point.items()}

    def holds(self, condition: Condition) -> bool:
        """Decide a comparison, or raise `UndecidedError`."""
        return self.sign(condition) in SIGNS[condition.relation]

    def sign(self, condition: Condition) -> int:
        """Return the sign of the left side minus the right."""
        if condition not in self._signs:
            try:
                self._signs[condition] = self._sign(condition)
            except ExpressionError as error:
                if self.case.family is not None:
                    _ = self.subject.model  # raises again if the fault is the model's
                raise UndecidedError(f"{condition.text} is undefined: {error}") from None
        return self._signs[condition]

    def instance(self, condition: Condition) -> Instance:
        """Return a comparison that has been decided, with the values in it."""
        left, right = map(self._public, (condition.left, condition.right))
        if isinstance(left, Interval) != isinstance(right, Interval) and not self.sign(condition):
            left = right = right if isinstance(left, Interval) else left
        names = [name for name in condition.names if name not in self.numbers]
        values = {name: self._public(symbol(name)) for name in names}
        return Instance(self.at, condition.text, left, condition.relation, right, values)

    def enclosure(self, formula: Expression, digits: int) -> Interval | float:
        """Return a formula's value, to `digits` unless its terms cancel, or else an infinity."""
        reduced = self._reduced(formula)
        if isinstance(reduced, float):
            return reduced
        if not reduced.symbols:
            value = evaluate_expression(reduced, digits)
            return value if isinstance(value, Interval) else Interval(value)
        if (found := rough_enclosure(self._ball(reduced, 2 * digits), digits)) is None:
            raise UndecidedError(f"{formula} may be undefined.")
        assert isinstance(found, Interval)
        return found

    def _value(self, name: str, digits: int = DEFAULT_DIGITS) -> Number:
        if name in self.case.constants:
            return self.case.constants[name]
        if digits != DEFAULT_DIGITS:
            return compute_quantity(name, self._asked(name), digits)
        if name not in self.computed:
            self.computed[name] = compute_quantity(name, self._asked(name), digits)
        return self.computed[name]

    def _asked(self, name: str) -> Subject:
        return (self._enclosing if name in _LONG_FRACTIONS else None) or self.subject

    @cached_property
    def _enclosing(self) -> Subject | None:
        """The same model with enclosures for answers, if fractions would take far longer."""
        if not self.point or self.subject.chain.kind != "rational":
            return None
        chain = self.subject.chain
        if reduced(chain.operator, Preserves.PASSAGE).small.size <= _MOST_EXACT_STATES:
            return None
        twin = copy.copy(self.subject)
        vars(twin)["chain"] = chain.to_float()
        return twin

    def _reduced(self, side: Expression) -> Expression | float:
        """Return a side with all that is known exactly put in; enclosed quantities stay names."""
        for name in side.symbols - self._exact.keys():
            formula = self.formula(name)
            value: Any = self._value(name) if formula is None else None
            if unset := sorted(map(str, getattr(value, "free_symbols", ()))):
                raise InputError(
                    f"{name} depends on {', '.join(unset)}, which the model got no value for; "
                    "pass it as a parameter."
                )
            if isinstance(value, float):
                if side != symbol(name):
                    raise ExpressionError(
                        f"{name} is infinite, so it must stand alone on its side."
                    )
                return value
            if isinstance(value, Interval) and value.low == value.high:
                value = value.low
            if not isinstance(value, Interval):
                self._exact[name] = rational(value + 0) if formula is None else formula
        return side.substitute(self._exact)

    def _ball(self, formula: Expression, digits: int) -> Any:
        values = {name: self._value(name, digits) for name in formula.symbols}
        with working_precision(bits_for(digits) + _SPARE_BITS):
            return enclose(formula, {name: x.to_ball() for name, x in values.items()})

    def _public(self, side: Expression) -> Number:
        formula = self._reduced(side)
        if isinstance(formula, float):
            return formula
        if not formula.symbols:
            return evaluate_expression(formula)
        return rough_enclosure(self._ball(formula, DEFAULT_DIGITS), DEFAULT_DIGITS)

    def _sign(self, condition: Condition) -> int:
        left, right = self._reduced(condition.left), self._reduced(condition.right)
        if isinstance(left, float) or isinstance(right, float):
            return sign_beside_infinity(left, right)
        difference = left - right
        for digits in (*_DIGITS_BEFORE_ALGEBRA, *_DIGITS_AFTER_ALGEBRA):
            if digits == _DIGITS_AFTER_ALGEBRA[0]:
                difference = self._exactly(difference)
            if not difference.symbols:
                return sign(difference)
            ball = self._ball(difference, digits)
            if ball > 0 or ball < 0:
                return 1 if ball > 0 else -1
        raise UndecidedError(f"no enclosure separates the sides of {condition.text}")

    def _exactly(self, difference: Expression) -> Expression:
        """Put in an exact formula for each enclosed quantity that has one."""
        basic = {name: in_basic_terms(name) for name in difference.symbols}
        for name, formula in basic.items():
            with suppress(OutOfReach), within_reach():  # more digits may still separate the sides
                if self._asked(name) is not self.subject:
                    self._exact[name] = rational(compute_quantity(name, self.subject) + 0)
                else:
                    forms = {x: self._exact_form(x) for x in formula.symbols}
                    self._exact[name] = formula.substitute(forms)
        rest = difference.substitute(self._exact)
        # A finite ball shows the difference to be defined, so it is 0 if it cancels as a function.
        is_defined = self._ball(difference, _DIGITS_BEFORE_ALGEBRA[-1]).is_finite()
        return ZERO if is_defined and not FUNCTIONS.number(rest.substitute(basic)) else rest

    def _exact_form(self, name: str) -> Expression:
        plain, subject = split_name(name, self.subject)
        if plain == "gap":
            return ONE - exact_slem(subject.chain)
        written: Expression = ExactChain(subject, Constants()).value(plain).to_expression()
        return written
