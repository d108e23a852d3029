"""Exact numbers and symbols as a user's own code gets them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from numbers import Rational
from typing import Any, TypeAlias

from markov_exact.arithmetic.exact import Exact
from markov_exact.arithmetic.expression import ZERO, Expression, apply, rational
from markov_exact.arithmetic.input.parameters import constant_sign
from markov_exact.arithmetic.input.provisos import assume, is_noting
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.rounded_fractions import require_unrounded
from markov_exact.arithmetic.values import publish
from markov_exact.errors import InputError, UndecidedError, unknown_name


class BranchOnSymbolError(UndecidedError):
    """Code asked a question whose answer depends on the value of a symbol."""


class _SymbolAsKeyError(InputError, TypeError):
    """Python and numpy expect a `TypeError` of what has no hash."""


def _operand(value: Any) -> Expression | None:
    """Floats are no operands: one may be what rounding has left of an exact number."""
    if isinstance(value, Formula):
        return value.expression
    require_unrounded([value])
    return rational(value) if isinstance(value, Rational) else None


def _binary(op: str, reflected: bool = False) -> Callable[[Formula, Any], Any]:
    def method(self: Formula, other: Any) -> Any:
        if (operand := _operand(other)) is None:
            return NotImplemented
        sides = (operand, self.expression) if reflected else (self.expression, operand)
        result = apply(op, *sides)
        if op in ("div", "pow"):
            assume(result, "defined")
        return for_user(result)

    return method


def _comparison(test: Callable[[int, int], bool]) -> Callable[[Formula, Any], Any]:
    def method(self: Formula, other: Any) -> Any:
        operand = read_number(other).exact() if isinstance(other, float) else _operand(other)
        if operand is None:
            return NotImplemented
        if (found := constant_sign(self.expression - operand)) is None:
            assume(self.expression - operand, "one sign")  # the caller may catch the error
            raise BranchOnSymbolError(
                f"How {self.expression} compares with {operand} depends on the values of symbols; "
                "write the branch with formula('min(a, b)', ...), or give the symbols values."
            )
        return test(found, 0)

    return method


class Formula:
    """An irrational number, or a formula in symbols, that does arithmetic with int and Fraction.

    Nothing is rounded. A comparison is decided exactly, or raises if it depends on a symbol.
    """

    __slots__ = ("expression",)

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", reflected=True)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)

    def __hash__(self) -> int:
        if not self.expression.symbols:
            raise TypeError(f"{self.expression} is irrational, and so no key or state")
        assume(self.expression, "key")  # the caller may catch the error
        raise _SymbolAsKeyError(
            f"A dict, a set or a cache compares {self.expression} with its keys, which depends on "
            "the values of symbols; keep it out of keys and states, or give the symbols values."
        )

    def __neg__(self) -> Formula:
        return Formula(-self.expression)

    def __pos__(self) -> Formula:
        return self

    def __abs__(self) -> Formula:
        return Formula(apply("abs", self.expression))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __str__(self) -> str:
        """Return it in brackets, so that it keeps its meaning inside a longer text."""
        if self.expression.symbols and is_noting():
            # A fraction's text has no brackets, so the same code may mean something else there.
            raise BranchOnSymbolError(
                f"The model turns {self.expression} into text, which a proof cannot follow; pass "
                "it as a value, as in formula('x/2', x=p)."
            )
        return f"({self.expression})"

    def __repr__(self) -> str:
        return f"formula({str(self.expression)!r})"


UserNumber: TypeAlias = Exact | Formula


def for_user(number: Expression) -> UserNumber:
    """Return a number as an `Exact` if it is rational, a float's binary value included."""
    exact = number.exact()
    found: UserNumber = Formula(exact) if exact.value is None else publish(exact.value)
    return found


def formula(text: str, /, **values: Any) -> UserNumber:
    """Return the exact value of a formula, for the chances of a rule or a model.

    It stands in for `math.exp` and its like, which round.

    Parameters
    ----------
    text : str
        The formula. It is parsed, and never run.
    **values
        An exact number or a parameter for each name in it.

    Returns
    -------
    number
        It does arithmetic with `int` and `Fraction`.

    Examples
    --------
    >>> formula("exp(-beta*rise)", beta="log(2)", rise=3), 1 - formula("exp(-x)", x=1)
    (Exact(1, 8), formula('1 - exp(-1)'))
    """
    if not isinstance(text, str):
        raise InputError("A formula is text, as in formula('exp(-x)', x=2).")
    number = read_number(text)
    for name in values.keys() - number.symbols:
        raise unknown_name("symbol of the formula", name, number.symbols)
    for name, value in values.items():
        if isinstance(value, float) and read_number(value).exact() != read_number(str(value)):
            raise InputError(
                f"{name} is the float {value}, which is rounded; write it as Fraction(1, 3) or as "
                "text such as '0.3'."
            )
    require_unrounded(values.values())
    number = number.substitute({name: read_number(x, name) for name, x in values.items()})
    assume(number, "defined")
    return for_user(number.fold(lambda leaf: leaf, _without_zeros))


def _without_zeros(op: str, *args: Expression) -> Expression:
    """Where it is defined, 0/T is 0, so that exp(-0/T) is plainly 1."""
    factors = args if op == "mul" else args[:1] if op == "div" else ()
    return ZERO if ZERO in factors and any(x.symbols for x in args) else apply(op, *args)
