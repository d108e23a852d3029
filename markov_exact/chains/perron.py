"""Eigenvalues of any square matrix, and the bounds of Hopf and Birkhoff for a positive one.

The matrices need not be stochastic. As for chains, the kind of the entries decides the kind of
the answer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.answer_form import AnswerForm
from markov_exact.arithmetic.arithmetics import FLOATS, Arithmetic, Array, FloatsExhausted
from markov_exact.arithmetic.evaluation import Inputs, evaluate_expression, evaluate_number
from markov_exact.arithmetic.expression import ONE, Expression
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.precision import PrecisionTooLow, read_digits, refine
from markov_exact.arithmetic.signs import is_zero, sign
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.input.alignment import align
from markov_exact.chains.input.matrix_input import is_by_columns
from markov_exact.errors import ExpressionError, InputError
from markov_exact.linalg.eigen.listing import list_eigenvalues
from markov_exact.linalg.eigen.matrix_views import FloatRows
from markov_exact.linalg.eigen.problem import PROVED_FLOAT_DIGITS, Eigenproblem
from markov_exact.linalg.row_pairs import contraction

_POWER_STEPS = 1000


class _Square:
    """A user's matrix, held as float64 or as `Expression`s."""

    def __init__(self, matrix: Any, convention: str = "rows") -> None:
        values = align(matrix, None, "The matrix", 2).dense()
        if values.dtype == np.float64 and np.isfinite(values).all():
            self.inputs = Inputs(Kind.FLOAT, True)
        else:
            values = np.fromiter(map(_read, np.ndenumerate(values)), object).reshape(values.shape)
            self.inputs = Inputs.of(*values.flat)
        self.values = values
        self._oriented = values.T if is_by_columns(convention) else values

    def entries(self, arithmetic: Arithmetic) -> Array:
        return arithmetic.array(self._oriented)

    def problem(self) -> Eigenproblem:
        rows = None if self.values.dtype == object else FloatRows(self.values)
        return Eigenproblem(
            len(self.values), self.entries, self.inputs.is_rational, rows=lambda: rows
        )

    def has_zero(self) -> bool:
        """Return whether some entry is zero, after checking that none is negative."""
        signs = self.values
        if signs.dtype == object:
            signs = np.fromiter(map(_sign, signs.flat), np.int8).reshape(signs.shape)
        if signs.min() < 0:
            row, column = np.argwhere(signs < 0)[0]
            raise InputError(
                f"The entry in row {row}, column {column} is negative, and this needs a "
                "nonnegative matrix; matrix_eigenvalues() takes any."
            )
        return not signs.all()

    def evaluate(self, formula: Callable[[Array, Arithmetic], Any], digits: int | None) -> Number:
        return evaluate_number(lambda a: formula(self.entries(a), a), self.inputs, digits)


def _read(item: tuple[tuple[int, ...], Any]) -> Expression:
    (row, column), value = item
    try:
        return read_number(value)
    except ExpressionError as error:
        raise ExpressionError(f"The entry in row {row}, column {column}: {error}") from None


def _sign(entry: Expression) -> int:
    return int(not is_zero(entry)) if entry.symbols else sign(entry.exact())


def matrix_eigenvalues(matrix: Any, digits: int | None = None) -> list[Any]:
    """Return the eigenvalues of any real square matrix, as `MarkovChain.eigenvalues` does.

    Parameters
    ----------
    matrix
        In any form that `MarkovChain` takes.
    digits : int, optional
        Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

    Returns
    -------
    list
        With multiplicity, by falling modulus.

    Examples
    --------
    >>> matrix_eigenvalues([[0, 2], [-1, 0]], digits=5)
    [ComplexInterval(0 + 1.4142i), ComplexInterval(0 - 1.4142i)]
    """
    square = _Square(matrix)
    return list_eigenvalues([square.problem()], square.inputs.kind, digits)


def perron_root(matrix: Any, digits: int | None = None) -> Number:
    """Return the Perron root of a nonnegative matrix, which is its largest eigenvalue.

    Parameters
    ----------
    matrix
        Square, in any form that `MarkovChain` takes.
    digits : int, optional
        Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

    Returns
    -------
    Interval or float
        A float if the matrix has floats and `digits` is not given.

    Examples
    --------
    >>> perron_root([[1, 1], [1, 0]], digits=20)
    Interval(1.6180339887498948482)
    """
    square = _Square(matrix)
    square.has_zero()
    refuse_symbols(square.inputs.kind, "The Perron root", "call matrix_eigenvalues()")
    form = AnswerForm.of(square.inputs.kind, digits, PROVED_FLOAT_DIGITS)
    if form.is_float and (root := _by_power_method(square)) is not None:
        return publish(root)
    problem = square.problem()

    def attempt(bits: int) -> Interval:
        radius = problem.radius(bits, form.is_settled_by, form.is_float)
        if not form.is_settled_by(radius):
            raise PrecisionTooLow(radius)
        return radius

    return form.publish(refine(attempt, form.digits, "The Perron root"))


def _by_power_method(square: _Square) -> float | None:
    """Return the Perron root to ten digits, if powers of a nonnegative matrix soon pin it down."""
    vector = np.ones(len(square.values))
    with suppress(FloatsExhausted, FloatingPointError), np.errstate(all="raise"):
        matrix = square.entries(FLOATS)
        for _ in range(_POWER_STEPS):
            # Collatz and Wielandt: it lies between the ratios, for any positive vector. They are
            # sums of one sign, so rounding moves them by a relative gamma(n), below 1e-10.
            image = matrix @ vector
            ratios = image / vector
            if ratios.max() - ratios.min() <= 1e-14 * ratios.min() and image.min() > 1e-200:
                return float(ratios.max())
            vector = image / image.max()
    return None


def hopf_kappa(matrix: Any, convention: str = "rows", digits: int | None = None) -> Number:
    """Return Hopf's kappa: the largest ratio of two entries of one row, or of one column.

    Parameters
    ----------
    matrix
        Square and nonnegative, in any form that `MarkovChain` takes.
    convention : "rows" or "columns"
        Within which the ratios are taken.
    digits : int, optional
        Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

    Returns
    -------
    number
        `math.inf` if an entry is 0.

    Examples
    --------
    >>> hopf_kappa([[6, 2], [1, 1]])
    Exact(3, 1)
    """
    square = _Square(matrix, convention)
    read_digits(digits)
    return math.inf if square.has_zero() else square.evaluate(contraction.hopf_kappa, digits)


def hopf_bound(matrix: Any, convention: str = "rows", digits: int | None = None) -> Number:
    """Return ``(kappa - 1) / (kappa + 1)``, a bound on each other modulus over the Perron root.

    Parameters
    ----------
    matrix, convention, digits
        As for `hopf_kappa`.

    Returns
    -------
    number
        By Hopf's inequality; 1 if an entry is 0.

    Examples
    --------
    >>> hopf_bound([[5, 5], [1, 9]]), hopf_bound([[5, 5], [1, 9]], convention="columns")
    (Exact(4, 5), Exact(2, 3))
    """
    square = _Square(matrix, convention)
    if square.has_zero():
        return evaluate_expression(ONE, digits, square.inputs)
    exact = square.values.dtype != object
    return square.evaluate(partial(contraction.hopf_bound, exact=exact), digits)


def birkhoff_coefficient(matrix: Any, digits: int | None = None) -> Number:
    """Return ``(sqrt(Phi) - 1) / (sqrt(Phi) + 1)``, Phi the largest cross-ratio; 1 given a zero.

    Parameters
    ----------
    matrix
        Square and nonnegative, in any form that `MarkovChain` takes.
    digits : int, optional
        Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

    Returns
    -------
    number
        It bounds the same ratio as `hopf_bound`, and is never larger.

    Examples
    --------
    >>> birkhoff_coefficient([[2, 1], [1, 2]], digits=3)
    Interval(0.333)
    """
    square = _Square(matrix)
    if not square.has_zero():
        exact = square.values.dtype != object
        return contraction.birkhoff(square.entries, square.inputs, digits, exact=exact)
    return evaluate_expression(ONE, digits, square.inputs.irrational())
