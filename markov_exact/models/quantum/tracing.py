"""Find the formula of a Python function of time, by calling it on a symbolic time.

No number of samples says what a function does between them; a record of its operations does. The
record is the whole function only if it asked nothing about the time, so any question refuses it.
To `isinstance` the time poses as a float, and a second record must agree with the first. Real calls
at a few times catch a function that depends on something else.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from flint import arb, fmpq
from numpy.lib.mixins import NDArrayOperatorsMixin

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression, apply, rational, symbol
from markov_exact.arithmetic.input.parser import MAX_DEPTH
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import working_precision
from markov_exact.errors import InputError, excerpt
from markov_exact.models.quantum.series import TIME

_MOST_NODES = 2000  # an iteration doubles its formula at each round
# Balls of so few bits are wider than the rounding of floats in the same operations.
_ROUGH_BITS = 44
_TRIAL_TIMES = np.geomspace(1.37e-4, 7.79e3, 64).tolist()

_OPERATIONS = {
    **{getattr(np, name): name for name in ("add", "ceil", "cos", "exp", "floor", "log", "sin")},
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
_COMPOSITES: dict[Any, Callable[..., Any]] = {
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.exp2: lambda x: 2**x,
    np.expm1: lambda x: np.exp(x) - 1,
    np.floor_divide: lambda x, y: np.floor(x / y),
    np.log10: lambda x: np.log(x) / np.log(x.operand(10)),
    np.log1p: lambda x: np.log(1 + x),
    np.log2: lambda x: np.log(x) / np.log(x.operand(2)),
    np.positive: lambda x: x,
    np.remainder: lambda x, y: x - y * (x // y),
    np.sinh: lambda x: (np.exp(x) - np.exp(-x)) / 2,
    np.sqrt: lambda x: x ** fmpq(1, 2),
    np.square: lambda x: x**2,
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.tanh: lambda x: 1 - 2 / (np.exp(2 * x) + 1),
}
_COMPARISONS = (np.equal, np.greater, np.greater_equal, np.less, np.less_equal, np.not_equal)
_LIBRARIES = {"markov_exact", "numpy", "scipy", "sympy", "mpmath", *sys.stdlib_module_names}
_BRANCHES = "it branches on the time, as `if`, max and min do"


@dataclass
class _Call:
    """One call of the function. An `obstacle` is kept here, since its error may be caught."""

    poses_as_float: bool
    obstacle: str | None = None

    def stop(self, obstacle: str) -> NoReturn:
        self.obstacle = self.obstacle or obstacle
        raise TypeError(obstacle)

    def watch(self, frame: FrameType, event: str, _value: Any) -> None:
        """Note a use of `type` in the user's code, since no object can mislead that."""
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if event != "call" or package in _LIBRARIES:
            return
        names = frame.f_code.co_names
        values = [*frame.f_locals.values(), *map(frame.f_globals.get, names)]
        if "type" in names or any(value is type for value in values):
            self.obstacle = self.obstacle or "it uses `type`, and may test the type of the time"


class _SymbolicTime(NDArrayOperatorsMixin):
    """A formula in the time, which records the arithmetic that is done with it."""

    def __init__(self, formula: Expression, call: _Call, nodes: int = 1, depth: int = 0) -> None:
        if nodes > _MOST_NODES or depth > MAX_DEPTH:
            call.stop("its formula is too long")
        self.formula, self.call, self.nodes, self.depth = formula, call, nodes, depth

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` is told."""
        return float if self.call.poses_as_float else _SymbolicTime

    def operand(self, value: Any) -> _SymbolicTime:
        """Return a number as a formula, on which arithmetic is exact."""
        value = value[()] if isinstance(value, np.ndarray) else value
        if type(value) is _SymbolicTime:
            return value
        try:
            return _SymbolicTime(read_number(value).exact(), self.call)
        except InputError:
            self.call.stop(f"it yields {excerpt(value)}, which is no finite number or formula")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # t *= 2 makes a new value, as it does for a float
        if ufunc in _COMPARISONS:
            self.call.stop(_BRANCHES)
        if method != "__call__" or options or ufunc not in _OPERATIONS | _COMPOSITES:
            self.call.stop(f"it applies {ufunc.__name__} to the time")
        parts = [self.operand(x) for x in inputs]
        if ufunc in _COMPOSITES:
            return _COMPOSITES[ufunc](*parts)
        formula = apply(_OPERATIONS[ufunc], *(x.formula for x in parts))
        nodes, depth = sum(x.nodes for x in parts), max(x.depth for x in parts)
        return _SymbolicTime(formula, self.call, nodes + 1, depth + 1)

    def clip(self, low: Any, high: Any, **_options: Any) -> Any:
        """Serve `numpy.clip`."""
        clipped: Any = self
        if low is not None:
            clipped = np.maximum(clipped, low)
        return clipped if high is None else np.minimum(clipped, high)

    def __floor__(self) -> Any:
        return np.floor(self)

    def __ceil__(self) -> Any:
        return np.ceil(self)

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(float, name):  # a test for it would tell the two apart
            self.call.stop(f"it asks for the attribute {name} of the time")
        raise AttributeError(name)

    def __bool__(self) -> NoReturn:
        self.call.stop(_BRANCHES)

    def __float__(self, *_digits: Any) -> NoReturn:
        self.call.stop("it needs the time as a plain number, as the functions of `math` do")

    __index__ = __int__ = __round__ = __trunc__ = __float__

    def __repr__(self) -> str:
        return f"<{self.formula}>"


def traced_formula(function: Callable[[Any], Any]) -> Expression:
    """Return the formula, with no floats, that a function computes.

    >>> traced_formula(lambda t: 3 * np.exp(-t / 2))
    Expression('3*exp((-t)/2)')
    """
    formula = _record(function, _Call(poses_as_float=False))
    if others := formula.symbols - {TIME}:
        raise InputError(f"The function for gamma gives the symbol {min(others)}; give it a value.")
    again = _record(function, _Call(poses_as_float=True))  # takes the path that a float takes
    if _shape(again) != _shape(formula) or any(
        _differs(function, formula, time) for time in _TRIAL_TIMES
    ):
        raise _unknown("its answer depends on the type of the time, or on something besides it")
    return formula


def rough_value(formula: Expression, time: Expression) -> arb:
    """Return a ball that is wider than what rounding does to a formula in floats."""
    with working_precision(_ROUGH_BITS):
        return enclose(formula, {TIME: enclose(time) * arb(1, 2.0**-_ROUGH_BITS)})


def _record(function: Callable[[Any], Any], call: _Call) -> Expression:
    time, profiler = _SymbolicTime(symbol(TIME), call), sys.getprofile()
    try:
        sys.setprofile(call.watch)
        formula = time.operand(function(time)).formula
    except Exception as error:  # the user's code may answer a symbol with any error
        cause = f"it fails on a symbolic time ({type(error).__name__}: {error})"
        raise _unknown(call.obstacle or cause) from error
    finally:
        # What cProfile leaves here is not a function, and is put back by its own method.
        getattr(profiler, "enable", partial(sys.setprofile, profiler))()
    if call.obstacle:
        raise _unknown(call.obstacle)
    return formula


def _shape(formula: Expression) -> list[Any]:
    """List the operations, with the constants rounded, as a `Fraction` is beside a float."""

    def label(node: Expression) -> Any:
        return node.op if node.value is None else float(arb(node.value))

    with working_precision(256):
        return list(map(label, formula.walk()))


def _differs(function: Callable[[Any], Any], formula: Expression, time: float) -> bool:
    """Return whether a real call is further from the formula than rounding explains."""
    try:
        with np.errstate(all="raise"):
            value = float(result := function(time))
    except Exception:  # the time may lie past the schedule's end
        return False
    if isinstance(result, np.float32):  # it has more rounding than the ball allows for
        return False
    ball = rough_value(formula, rational(time))
    with working_precision(64):
        return bool(abs(ball.mid() - value) > 2 * ball.rad() + 1e-300)


def _unknown(obstacle: str) -> InputError:
    return InputError(
        f"No bound can be proved for the function given as gamma, since its formula is not known: "
        f"{obstacle}. Write it with arithmetic and numpy's exp, log, sqrt, sin, cos, floor, "
        "maximum and minimum; or give a formula as text, such as 'max(0, 2 - t)'; or give "
        "(time, gamma) points, which straight lines join. QuantumAnnealing.field_points(function, "
        "time) samples a function into points."
    )
