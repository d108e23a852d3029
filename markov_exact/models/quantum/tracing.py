"""Turn a Python function of time into a formula, by calling it on a stand-in for the time.

No number of samples says what a function does between them; a record of its operations does.
"""

from __future__ import annotations

import math
import operator
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, partial
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any, Protocol

import numpy as np
from flint import fmpq
from numpy.lib.mixins import NDArrayOperatorsMixin

from markov_exact.arithmetic.expression import Expression, apply, symbol
from markov_exact.arithmetic.reading import read_number
from markov_exact.models.quantum.series import TIME

_MOST_NODES = 2000  # an iteration doubles its formula at each round
_CACHED = type(cache(abs))


class Judge(Protocol):
    """Answers what a function asks about formulas in the time."""

    def sign(self, formula: Expression) -> int: ...

    def floor(self, formula: Expression) -> int: ...


OPERATIONS = {
    **{getattr(np, name): name for name in ("add", "cos", "exp", "log", "sin")},
    np.absolute: "abs",
    np.divide: "div",
    np.fabs: "abs",
    np.maximum: "max",
    np.minimum: "min",
    np.multiply: "mul",
    np.negative: "neg",
    np.power: "pow",
    np.subtract: "sub",
}
_COMPARISONS = (np.equal, np.greater, np.greater_equal, np.less, np.less_equal, np.not_equal)
_COMPOSITES: dict[Any, Callable[..., Any]] = {
    np.ceil: math.ceil,
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.divmod: lambda x, y: (x // y, x % y),
    np.expm1: lambda x: np.exp(x) - 1,
    np.floor: math.floor,
    np.floor_divide: lambda x, y: math.floor(x / y),
    np.log10: lambda x: np.log(x) / np.log(x.constant(10)),
    np.log1p: lambda x: np.log(1 + x),
    np.log2: lambda x: np.log(x) / np.log(x.constant(2)),
    np.positive: lambda x: x,
    np.remainder: lambda x, y: x - y * (x // y),
    np.sign: lambda x: int(x > 0) - int(x < 0),
    np.sinh: lambda x: (np.exp(x) - np.exp(-x)) / 2,
    np.sqrt: lambda x: x ** fmpq(1, 2),
    np.square: lambda x: x**2,
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.tanh: lambda x: 1 - 2 / (np.exp(2 * x) + 1),
}


def _interpolated(x: _Time, xp: Any, fp: Any) -> Any:
    after = bisect_right(xp, x)
    if after in (0, len(xp)):
        return fp[max(after - 1, 0)]
    x0, x1, f0, f1 = (x.constant(row[i]) for row in (xp, fp) for i in (after - 1, after))
    return f0 + (f1 - f0) / (x1 - x0) * (x - x0)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.clip: lambda x, low, high: min(max(x, low), high),
    np.interp: _interpolated,
    np.where: lambda condition, x, y: x if condition else y,
}


class _Time(NDArrayOperatorsMixin):
    """Records arithmetic, and puts comparisons to a judge. It cannot become a float."""

    def __init__(self, formula: Expression, judge: Judge, nodes: int = 1) -> None:
        if nodes > _MOST_NODES:
            raise OverflowError("the formula is too long")
        self.formula, self.judge, self.nodes = formula, judge, nodes

    def constant(self, value: Any) -> _Time:
        """Return a stand-in for `value`, on which arithmetic is exact."""
        if isinstance(value, _Time):
            return value
        value = int(value) if isinstance(value, bool | np.bool_) else value
        return _Time(read_number(value, "gamma").exact(), self.judge)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # t *= 2 makes a new value, as it does for a float
        if method != "__call__" or options:
            return NotImplemented
        parts = [self.constant(x) for x in inputs]
        if ufunc in _COMPARISONS:
            return bool(ufunc(self.judge.sign(parts[0].formula - parts[1].formula), 0))
        if ufunc in _COMPOSITES:
            return _COMPOSITES[ufunc](*parts)
        formula = apply(OPERATIONS[ufunc], *(x.formula for x in parts))
        return _Time(formula, self.judge, 1 + sum(x.nodes for x in parts))

    def __array_function__(self, function: Any, _types: Any, args: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*args, **options)

    def __floor__(self) -> int:
        return self.judge.floor(self.formula)

    def __ceil__(self) -> int:
        return -self.judge.floor(-self.formula)

    def __int__(self) -> int:
        return math.floor(self) if self >= 0 else math.ceil(self)

    def __round__(self) -> int:
        whole: int = math.floor(self + 0.5)
        return whole - 1 if whole % 2 and self + 0.5 == whole else whole  # a tie goes to even

    def __bool__(self) -> bool:
        return bool(self != 0)


def _either(plain: Any, recorded: Any, /, *args: Any, **options: Any) -> Any:
    is_timed = any(isinstance(x, _Time) for x in (*args, *options.values()))
    return (recorded if is_timed else plain)(*args, **options)


# The functions of `math` take floats only, so the traced function is shown these in their place.
_UFUNCS = [x for x in (*OPERATIONS, *_COMPOSITES) if x is not np.remainder]  # math's differs
_RECORDED = {x.__name__: x for x in _UFUNCS if hasattr(math, x.__name__)} | {
    "log": lambda x, *base: np.log(x) / np.log(x.constant(*base)) if base else np.log(x),
    "pow": operator.pow,
}
_MATH = {name: partial(_either, getattr(math, name), x) for name, x in _RECORDED.items()}
_SUBSTITUTES: dict[int, Any] = {
    id(math): SimpleNamespace(**vars(math) | _MATH),
    id(float): partial(_either, float, operator.pos),
    **{id(getattr(math, name)): x for name, x in _MATH.items()},
}


def _is_spline(value: Any) -> bool:
    return type(value).__module__.startswith("scipy.interpolate")


def _between_knots(spline: Any, x: _Time) -> None:
    """Show the judge a spline's knots, so that each of its parts is sampled, however short."""
    bisect_right(spline.x if hasattr(spline, "x") else spline.t, x)
    raise TypeError("a spline takes floats only")


def traceable(function: Any) -> Any:
    """Return a copy of a function that sees our `math`, as do the functions that it names."""

    @cache
    def copied(plain: FunctionType) -> FunctionType:
        names = {name: shown(x) for name, x in ({"float": float} | plain.__globals__).items()}
        cells = tuple(CellType(shown(cell.cell_contents)) for cell in plain.__closure__ or ())
        copy = FunctionType(plain.__code__, names, None, plain.__defaults__, cells)
        copy.__kwdefaults__ = plain.__kwdefaults__
        return copy

    def shown(value: Any) -> Any:
        if isinstance(value, FunctionType):  # copied when called, since it may name itself
            return lambda *args, **options: copied(value)(*args, **options)
        if isinstance(value, MethodType):
            return partial(shown(value.__func__), value.__self__)
        if isinstance(value, partial):
            return partial(shown(value.func), *value.args, **value.keywords)
        if isinstance(value, _CACHED):  # a stand-in cannot be a key
            return partial(_either, value, shown(value.__wrapped__))
        if _is_spline(value):
            return partial(_either, value, partial(_between_knots, value))
        return _SUBSTITUTES.get(id(value), value)

    is_object = isinstance(type(function).__call__, FunctionType) and not _is_spline(function)
    return shown(function.__call__ if is_object else function)


def trace(function: Callable[[Any], Any], judge: Judge) -> Expression | None:
    """Return the formula, with no floats, of the branch that `judge` leads a function into.

    Return None if the function does something that cannot be recorded.
    """
    time = _Time(symbol(TIME), judge)
    try:
        return time.constant(function(time)).formula
    except Exception:  # the user's code may answer a stand-in with any error
        return None
