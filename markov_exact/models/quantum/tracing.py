"""Turn a Python function of time into a formula, by calling it on a stand-in for the time.

No number of samples says what a function does between them; a record of its operations does.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import fmpq
from numpy.lib.mixins import NDArrayOperatorsMixin

from markov_exact.arithmetic.expression import Expression, apply, symbol
from markov_exact.arithmetic.reading import read_number
from markov_exact.errors import InputError
from markov_exact.models.quantum.series import TIME

_OPERATIONS = {
    **{getattr(np, name): name for name in ("add", "ceil", "cos", "exp", "floor", "log", "sin")},
    np.absolute: "abs",
    np.divide: "div",
    np.maximum: "max",
    np.minimum: "min",
    np.multiply: "mul",
    np.negative: "neg",
    np.power: "pow",
    np.subtract: "sub",
}
_COMPOSITES: dict[Any, Callable[..., Expression]] = {
    np.floor_divide: lambda x, y: apply("floor", x / y),
    np.positive: lambda x: x,
    np.remainder: lambda x, y: x - y * apply("floor", x / y),
    np.sqrt: lambda x: x ** fmpq(1, 2),
    np.square: lambda x: x**2,
    np.tanh: lambda x: 1 - 2 / (apply("exp", 2 * x) + 1),
}


class _Time(NDArrayOperatorsMixin):
    """Records arithmetic. Whatever would look at its value, as a comparison does, raises."""

    def __init__(self, formula: Expression) -> None:
        self.formula = formula

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # t *= 2 makes a new value, as it does for a float
        if method != "__call__" or options or ufunc not in _OPERATIONS | _COMPOSITES:
            return NotImplemented
        parts = map(_formula, inputs)
        if ufunc in _COMPOSITES:
            return _Time(_COMPOSITES[ufunc](*parts))
        return _Time(apply(_OPERATIONS[ufunc], *parts))

    def __floor__(self) -> _Time:
        return _Time(apply("floor", self.formula))

    def __ceil__(self) -> _Time:
        return _Time(apply("ceil", self.formula))

    def __bool__(self) -> bool:
        raise TypeError("the time has no truth value")


def _formula(value: Any) -> Expression:
    return value.formula if isinstance(value, _Time) else read_number(value, "gamma").exact()


def trace(function: Callable[[Any], Any]) -> Expression:
    """Return the formula in t that `function` computes, with no floats in it.

    >>> trace(lambda t: 2 + np.sin(t / 4))
    Expression('2 + sin(t/4)')
    """
    try:
        return _formula(function(_Time(symbol(TIME))))
    except Exception as error:  # the user's code may answer a stand-in with any error
        raise InputError(
            "The function for gamma compares the time or needs it as a float (if, max, math.sin), "
            "so nothing bounds it between samples; use numpy.sin, numpy.maximum and the like, a "
            "formula as text, or a list of (time, gamma) points, which straight lines will join."
        ) from error
