"""Exact forms of a quantity that has maxima and minima in it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import OPERATORS, Expression, apply
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import sign
from markov_exact.parametric.reach import OutOfReach


class Algebra(ABC):
    """Values that know + - * / and these operations."""

    # The rough cost of watching one entry of a chain, or of taking the lesser of two.
    entry_seconds: ClassVar[float]

    def __init__(self) -> None:
        self._lifted: dict[tuple[Any, ...], Any] = {}

    def lift(self, function: RationalFunction) -> Any:
        """Return a rational function as a value. Equal ones become one object."""
        key = (function.atoms, tuple(function.top.terms()), tuple(function.bottom.terms()))
        if key not in self._lifted:
            self._lifted[key] = self._value(function)
        return self._lifted[key]

    @abstractmethod
    def _value(self, function: RationalFunction) -> Any:
        """Build the value for `lift`."""

    @abstractmethod
    def _lesser(self, first: Any, second: Any) -> Any:
        """Return the pointwise minimum of two values."""

    @abstractmethod
    def watch(self, function: RationalFunction, relation: str) -> None:
        """Note that the values are right only where ``function <relation> 0``."""

    def evaluate(self, formula: Expression, name: Callable[[str], Any]) -> Any:
        """Return a formula's value, given those of its names."""

        def leaf(node: Expression) -> Any:
            return name(node.args[0]) if node.op == "symbol" else self.lift(FUNCTIONS.number(node))

        return formula.fold(leaf, self._call)

    def _call(self, op: str, *args: Any) -> Any:
        if op in OPERATORS:
            return OPERATORS[op](*args)
        if op in ("min", "max", "abs"):
            pick = self.least if op == "min" else self.greatest
            return pick([args[0], -args[0]] if op == "abs" else args)
        return self._function(op, *args)

    def _function(self, op: str, *args: Any) -> Any:
        """Return a power, or a function such as exp, of some values."""
        raise OutOfReach(f"{op} has no exact form")

    def least(self, values: Iterable[Any]) -> Any:
        """Return the pointwise minimum."""
        items = list({id(value): value for value in values}.values())
        while len(items) > 1:  # by halves, which keeps a formula shallow
            pairs = map(self._lesser, items[::2], items[1::2])
            items = [*pairs, *items[len(items) // 2 * 2 :]]
        return items[0]

    def greatest(self, values: Iterable[Any]) -> Any:
        """Return the pointwise maximum."""
        return -self.least(-value for value in {id(x): x for x in values}.values())


class Formulas(Algebra):
    """Values are `Expression`s. They are right wherever all the `conditions` hold."""

    entry_seconds = 0.15  # each entry is one more goal for the prover

    def __init__(self) -> None:
        super().__init__()
        # Each has a clause that says what is wrong where it fails.
        self.conditions: dict[tuple[Expression, str], str] = {}

    def _value(self, function: RationalFunction) -> Expression:
        return function.to_expression()

    def _lesser(self, first: Expression, second: Expression) -> Expression:
        return apply("min", first, second)

    def watch(self, function: RationalFunction, relation: str) -> None:
        self.require(function.to_expression(), relation)

    def require(
        self,
        formula: Expression,
        relation: str,
        fault: str = "a transition or a divisor may vanish",
    ) -> None:
        """Note that the values are right only where ``formula <relation> 0``."""
        self.conditions.setdefault((formula, relation), fault)

    def evaluate(self, formula: Expression, name: Callable[[str], Expression]) -> Expression:
        return formula.substitute({each: name(each) for each in formula.symbols})


class Constants(Algebra):
    """Values are `RationalFunction`s of irrational constants, so a minimum is picked at once."""

    entry_seconds = 5e-3

    def _value(self, function: RationalFunction) -> RationalFunction:
        return function

    def _lesser(self, first: RationalFunction, second: RationalFunction) -> RationalFunction:
        return first if sign(first - second) <= 0 else second

    def watch(self, function: RationalFunction, relation: str) -> None:
        """A constant keeps its sign."""
