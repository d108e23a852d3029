"""Floats that can show entries to differ, and the rule for yes/no questions on rounded input."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import FLOATS, FUNCTIONS, Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import is_narrow, working_precision
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.structure.graph import edges
from markov_exact.errors import InputError, UndecidedError, excerpt
from markov_exact.linalg.matrices import Matrix, SparseMatrix, stored_values

# Floats have nine digits, so values further apart than this are different.
SCREEN_ERROR = 1e-8
# How far apart a few thousand roundings in doubles, or a few in singles, can take equal values.
_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 2.0**-40, 2.0**-20


def on_support(operator: TransitionOperator, matrix: Matrix) -> SparseMatrix:
    """Return a matrix of the operator with just its nonzero entries stored."""
    if isinstance(matrix, SparseMatrix):
        return matrix
    support = edges(operator)
    return support.with_data(matrix[support.rows(), support.indices])


def screen(operator: TransitionOperator) -> SparseMatrix:
    """Return the nonzero probabilities to nine digits; with symbols, at one fixed point.

    An entry below the range of floats is a stored 0.0, and so are all if the point is unusable.
    """

    def entries(arithmetic: Arithmetic) -> Array:
        return on_support(operator, operator.probabilities(arithmetic)).data

    def build() -> SparseMatrix:
        if operator.kind is Kind.SYMBOLIC:
            values = _at_a_point(entries(FUNCTIONS))
        else:
            values = evaluate(entries, Inputs(Kind.FLOAT, operator.is_rational)).numerators
        values = np.where(np.abs(values) < 1e-290, 0.0, values)
        return on_support(operator, operator.support()).with_data(values)

    return operator.cached("screen", build)


def _at_a_point(functions: Array) -> Array:
    names = sorted({name for f in functions for atom in f.atoms for name in atom.symbols})
    with working_precision(256):
        point = {name: arb(0.2371 / (1 + 1.61 * i)) for i, name in enumerate(names)}
        balls = [function.to_ball(point) for function in functions]
        usable = all(is_narrow(ball, 12) and abs(ball) < 1e100 for ball in balls)
        return np.array([float(ball) if usable else 0.0 for ball in balls])


def read_rtol(rtol: object, operator: TransitionOperator) -> float | None:
    """Return the user's relative tolerance, if there is one."""
    if rtol is None:
        return None
    if not isinstance(rtol, Real) or isinstance(rtol, bool) or not 0 <= float(rtol) < 1:
        raise InputError(f"rtol must be a number, at least 0 and below 1, not {excerpt(rtol)}.")
    if rtol and operator.kind is Kind.SYMBOLIC:
        raise InputError("A tolerance means nothing for a chain with symbols; leave out rtol.")
    return float(rtol)


def has_exact_floats(operator: TransitionOperator) -> bool:
    """Return whether the weights are floats as they stand, not roundings of other numbers."""
    return operator.entries is not None and operator.entries.dtype == np.float64


def rounding_of(operator: TransitionOperator) -> float:
    """Return the relative difference that rounding may have put between equal entries."""
    if not operator.is_rounded:
        return 0.0
    if has_exact_floats(operator):
        values = stored_values(operator.weights(FLOATS).matrix)
        with np.errstate(all="ignore"):
            if np.array_equal(values, values.astype(np.float32)):
                return _SINGLE_ROUNDING
    return _DOUBLE_ROUNDING


def require_same_moves(
    operator: TransitionOperator, meant: Callable[[], TransitionOperator]
) -> None:
    """Refuse a chain from float parameters if it has a move that the `meant` values would not give.

    Such a move is what rounding leaves of a difference, so only a tiny one calls for a look.
    """
    if operator.entries is None or screen(operator).data.min() > _DOUBLE_ROUNDING:
        return
    if len(edges(meant()).indices) < len(edges(operator).indices):
        raise UndecidedError(
            "The rounding of a float parameter opens a move whose chance would else be 0; give "
            "the values exactly, as in '0.7'."
        )


def decide(
    holds: Callable[[float], bool], operator: TransitionOperator, rtol: float | None, what: str
) -> bool:
    """Return ``holds(rtol)``; without `rtol`, the exact answer unless rounding alone gives it."""
    if rtol is not None:
        return holds(rtol)
    if holds(0.0):
        return True
    if operator.is_rounded and holds(rounding_of(operator)):
        raise rounding_decides(operator, what)
    return False


def rounding_decides(operator: TransitionOperator, what: str) -> UndecidedError:
    """Return the error for a question whose answer rests on the last bits of floats."""
    enough = 10.0 ** math.ceil(math.log10(rounding_of(operator)))
    return UndecidedError(
        f"Rounding alone decides {what}: the floats miss it only in their last digits; give the "
        f"entries exactly, as in '1/3', or pass a tolerance such as rtol={enough:g}."
    )
