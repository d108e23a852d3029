"""Derivatives of symbolic results, and their behaviour as a symbol falls to zero.

All of it is exact algebra on rational functions: no series is truncated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from markov_exact.arithmetic.exact import exact
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.series.scales import Scale, varying_symbol
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Number, Quotient, publish
from markov_exact.chains.results import Distribution, StateValues
from markov_exact.errors import InputError
from markov_exact.limits import whole_number

T = TypeVar("T")

_MAX_ORDER = 1000


class LeadingOrder(Sequence[Any]):
    """The pair ``(coefficient, exponent)`` of a quantity ``~ coefficient * symbol**exponent``.

    One that is always zero has the coefficient 0 and an infinite exponent. Where a symbol T occurs
    only in the form ``exp(-c/T)``, the power is one of ``exp(-1/T)``. A chain finds a coefficient
    when it is first read, which costs more than all the exponents.
    """

    __slots__ = ("_coefficient", "_exponent")
    __match_args__ = ("coefficient", "exponent")
    _coefficient: Any
    _exponent: Any

    def __new__(cls, coefficient: Number | partial[Number], exponent: Any) -> Self:
        order = super().__new__(cls)
        order._coefficient, order._exponent = coefficient, exponent
        return order

    @property
    def coefficient(self) -> Number:
        """The exact coefficient, as a sympy expression."""
        if isinstance(pending := self._coefficient, partial):
            self._coefficient = pending()
        return self._coefficient

    @property
    def exponent(self) -> Any:
        """The exponent: an `Exact`, or `math.inf`."""
        return self._exponent

    def __getitem__(self, index: Any) -> Any:
        return self.exponent if index in (1, -1) else (self.coefficient, self.exponent)[index]

    def __len__(self) -> int:
        return 2

    def __eq__(self, other: object) -> bool:
        return tuple(self) == tuple(other) if isinstance(other, tuple | LeadingOrder) else False

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return LeadingOrder, tuple(self)

    def __repr__(self) -> str:
        return f"LeadingOrder(coefficient={self.coefficient!r}, exponent={self.exponent!r})"


def derivative(value: Any, symbol: Any = None, order: int = 1) -> Any:
    """Return the derivative of a symbolic result, in lowest terms.

    Parameters
    ----------
    value
        A sympy expression or text, or a `Distribution` or other `StateValues`.
    symbol : optional
        A name or a sympy `Symbol`; by default the only one there is, or else mu.
    order : int
        How many times to differentiate.

    Examples
    --------
    >>> derivative("mu / (1 + mu)")
    1/(mu**2 + 2*mu + 1)
    """
    count = whole_number("order", order, 0, _MAX_ORDER)

    def differentiate(name: str, function: RationalFunction) -> RationalFunction:
        for _ in range(count):
            function = function.derivative(name)
        return function

    return _for_each(value, partial(varying_symbol, chosen=symbol, path={}), differentiate)


def limit(value: Any, symbol: Any = None, along: Mapping[Any, Any] | None = None) -> Any:
    """Return the limit of a symbolic result as `symbol` falls to 0 from above.

    Parameters
    ----------
    value, symbol
        As for `derivative`. The limit of a `Distribution` is a `Distribution`.
    along : optional
        What other symbols do meanwhile, such as ``{"w": "mu**(3/2)"}``. Those not listed stay
        fixed, at values where the result's denominator and leading coefficient do not vanish.

    Examples
    --------
    >>> limit("(2*mu + w) / (3*mu + w)", along={"w": "mu"})
    3/4
    """
    return _for_each(value, partial(Scale.of, chosen=symbol, along=along), _limit, keeps_mass=True)


def leading_order(value: Any, symbol: Any = None, along: Mapping[Any, Any] | None = None) -> Any:
    """Return the `LeadingOrder` of a symbolic result, or of each state's; see `limit`.

    >>> leading_order("w * (1 - mu) / (2*mu)", along={"w": "mu**(3/2)"})
    LeadingOrder(coefficient=1/2, exponent=Exact(1, 2))
    """
    return _for_each(value, partial(Scale.of, chosen=symbol, along=along), _order)


def _for_each(
    value: Any,
    choose: Callable[[list[RationalFunction]], T],
    compute: Callable[[T, RationalFunction], Any],
    keeps_mass: bool = False,
) -> Any:
    """Apply `compute` to one number, or to each state's, with what `choose` makes of them all."""
    if not isinstance(value, StateValues):
        function = _read_function(value)
        return publish(compute(choose([function]), function))
    entries = value.entries.divided()
    functions = [x if _is_infinite(x) else _read_function(x) for x in entries]
    chosen = choose([x for x in functions if not _is_infinite(x)])
    if isinstance(value, Distribution) and not keeps_mass:
        functions = [x / size for x, size in zip(functions, value.partition.sizes, strict=True)]
    results = (x if _is_infinite(x) else compute(chosen, x) for x in functions)
    computed = Quotient(np.fromiter(results, object))
    if isinstance(value, Distribution) and keeps_mass:
        return Distribution(value.states, computed, value.partition, value.labels)
    return StateValues(value.states, computed, value.partition)


def _is_infinite(value: Any) -> bool:
    return isinstance(value, float) and math.isinf(value)


def _read_function(value: Any) -> RationalFunction:
    if isinstance(value, RationalFunction):
        return value
    return RationalFunction.from_expression(read_number(value))


def _limit(scale: Scale, function: RationalFunction) -> Any:
    coefficient, exponent = scale.leading_term(function)
    if exponent >= 0:
        return coefficient * int(exponent == 0)
    if any(atom.symbols for atom in coefficient.trimmed().atoms):
        raise InputError(
            "The limit is infinite, with a sign that depends on the other symbols; "
            "call leading_order() instead."
        )
    return sign(coefficient.trimmed()) * math.inf


def _order(scale: Scale, function: RationalFunction) -> LeadingOrder:
    coefficient, exponent = scale.leading_term(function)
    return LeadingOrder(publish(coefficient), exact(exponent) if coefficient else math.inf)
