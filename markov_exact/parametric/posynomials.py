"""A chain's weights as posynomials: polynomials whose coefficients are not negative.

A polynomial in x has such a form in the odds t = (x - a)/(b - x), after a positive factor, just if
its Bernstein coefficients on [a, b] are not negative. A row's weights matter only up to a common
factor, so that factor is dropped, and so is the row's common denominator.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq, fmpq_poly, fmpz_mat

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.rational_function import RationalFunction, merged_atoms
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.linalg.matrices import SparseMatrix, stored_values
from markov_exact.linalg.rounding.float_step import compounded

_BITS = 512  # for the constants, whose terms may cancel
_TERM_SECONDS = 3e-6
_LEAST_COEFFICIENT = 1e-280


class Chart(NamedTuple):
    """The odds of a formula `x` on (low, high), or just x - low if `high` is None."""

    x: Expression
    low: fmpq
    high: Any

    @property
    def odds(self) -> Expression:
        """A formula that is positive just if x lies inside."""
        above: Expression = self.x - self.low
        return above if self.high is None else above / (self.high - self.x)


@dataclass(frozen=True, eq=False)
class Posynomials:
    """The weight from i to j is the sum over k of ``coefficients[i, k, j] * t**exponents[k]``.

    Here t holds the odds of the `charts`. A coefficient is 0 just if the true one is, and is
    otherwise within a relative `error` of it. None is above 1.
    """

    charts: tuple[Chart, ...]
    exponents: Array
    coefficients: Array
    error: float

    @cached_property
    def _largest(self) -> Array:
        largest: Array = self.coefficients.max(axis=2)
        return largest

    def rounding(self, logs: Array) -> float:
        """Bound the error in the logarithm of a weight at the odds ``exp(logs)``.

        An exponent of `at` has the rounding of a dot product and of a shift, and exp adds a few.
        """
        size = float((np.abs(self.exponents) @ np.abs(logs)).max()) + 700
        roundings = (2 * len(logs) + 8) * size + len(self.exponents)
        return compounded(self.error, roundings=math.ceil(roundings))

    def at(self, logs: Array) -> tuple[Array, Array]:
        """Return the weights at the odds ``exp(logs)``, each row over exp of its shift.

        The shifts come second. A row's largest weight is about 1, and underflow may cost each
        weight 1e-300.
        """
        powers = self.exponents @ logs
        with np.errstate(divide="ignore", under="ignore"):
            shifts = (np.log(self._largest) + powers).max(axis=1)
            factors = np.exp(np.where(self._largest > 0, powers - shifts[:, None], -np.inf))
            return np.matmul(factors[:, None], self.coefficients)[:, 0], shifts

    def combined(self, plus: np.ufunc, powers: Array, with_coefficients: bool) -> Array:
        """Return the logarithm of each weight, with `plus` for the sum of two logarithms."""
        total = np.full(self.coefficients.shape[::2], -np.inf)
        for power, layer in watched(zip(powers, self.coefficients.swapaxes(0, 1), strict=True)):
            with np.errstate(divide="ignore"):
                plus(
                    total, np.log(layer if with_coefficients else np.sign(layer)) + power, out=total
                )
        return total


class ExactRows:
    """The rows of a chain with symbols, as polynomials in `variables` and in constants.

    A variable is a symbol, or a function of the symbols that is not rational, such as exp(-beta).
    """

    def __init__(self, operator: TransitionOperator) -> None:
        matrix, self.size = operator.weights(FUNCTIONS).matrix, operator.size
        values = FUNCTIONS.array(stored_values(matrix)).ravel()
        if isinstance(matrix, SparseMatrix):
            owners, columns = matrix.rows(), matrix.indices
        else:
            owners, columns = np.divmod(np.arange(len(values)), self.size)
        self._atoms = reduce(merged_atoms, {x.atoms for x in values})
        self.variables = [atom for atom in self._atoms if atom.symbols]
        self._rows: list[dict[int, RationalFunction]] = [{} for _ in range(self.size)]
        for owner, column, value in zip(owners.tolist(), columns.tolist(), values, strict=True):
            if value:
                self._rows[owner][column] = value.over(self._atoms)
        self.seconds = _TERM_SECONDS * sum(len(x.top) * len(x.bottom) for x in values)

    @cached_property
    def _tables(self) -> list[_Table]:
        is_variable = [bool(atom.symbols) for atom in self._atoms]
        return [_Table.of(row, is_variable) for row in watched(self._rows)]

    def on(self, charts: Sequence[Chart]) -> Posynomials | None:
        """Return the weights in the odds of a chart for each variable, if they are posynomials."""
        task = f"Expanding the transitions of {magnitude(self.size)} states"
        require_affordable(task, seconds=self.seconds)
        shape = np.max([table.shape for table in self._tables], axis=0).tolist()
        require_affordable(task, memory=8 * self.size**2 * math.prod(shape))
        coefficients = np.zeros((self.size, *shape, self.size))
        with working_precision(_BITS):
            constants = [enclose(atom) for atom in self._atoms if not atom.symbols]
            for owner, table in enumerate(watched(self._tables)):
                if (row := table.on(charts, constants)) is None:
                    return None
                coefficients[owner][(*map(slice, table.shape), table.columns)] = row
        exponents = np.array(list(np.ndindex(*shape)), dtype=float).reshape(math.prod(shape), -1)
        flat = coefficients.reshape(self.size, -1, self.size)
        return Posynomials(tuple(charts), exponents, flat, compounded(roundings=4))


def over_one_denominator(fractions: Sequence[tuple[Any, Any]]) -> tuple[list[Any], Any]:
    """Return the numerators of fractions of polynomials, and their least common denominator."""
    common = reduce(lambda a, b: a * (b // a.gcd(b)), (bottom for _, bottom in fractions))
    return [top * (common // bottom) for top, bottom in fractions], common


class _Table(NamedTuple):
    """One row. Each of `lines` is a place among its `columns`, and exponents of the constants.

    That line of `integers` holds their coefficient, a polynomial of that `shape` in the variables.
    """

    columns: list[int]
    shape: tuple[int, ...]
    lines: list[tuple[int, tuple[int, ...]]]
    integers: fmpz_mat

    @classmethod
    def of(cls, row: dict[int, RationalFunction], is_variable: list[bool]) -> _Table:
        tops, _ = over_one_denominator([(x.top, x.bottom) for x in row.values()])
        variables = [k for k, flag in enumerate(is_variable) if flag]
        constants = [k for k, flag in enumerate(is_variable) if not flag]
        shape = tuple(1 + max(int(top.degrees()[k]) for top in tops) for k in variables)
        strides = [math.prod(shape[k + 1 :]) for k in range(len(shape))]
        lines: dict[Any, list[Any]] = defaultdict(lambda: [0] * math.prod(shape))
        for place, top in enumerate(tops):
            for key, value in top.terms():
                spot = sum(key[k] * stride for k, stride in zip(variables, strides, strict=True))
                lines[place, tuple(int(key[k]) for k in constants)][spot] = value
        return cls(list(row), shape, list(lines), fmpz_mat(list(lines.values())))

    def on(self, charts: Sequence[Chart], constants: list[arb]) -> Array | None:
        """Return the coefficients by exponents and column, if floats of one sign hold them."""
        ends = tuple(chart[1:] for chart in charts)
        converted = self.integers * _conversion(ends, self.shape)
        totals = np.zeros((len(self.columns), converted.ncols()), dtype=object)
        for (place, key), line in zip(self.lines, converted.tolist(), strict=True):
            factor = math.prod(map(pow, constants, key), start=arb(1))
            totals[place] += np.array([x * factor if x else 0 for x in line], dtype=object)
        held = np.nonzero([[isinstance(x, arb) for x in line] for line in totals])
        largest = max(totals[held], key=lambda x: abs(x.mid())).mid()
        balls = totals[held] / largest
        if not all(x > 0 and x.rel_accuracy_bits() > 60 for x in balls):
            return None
        row = np.zeros(totals.shape)
        row[held] = list(map(float, balls))
        return row.T.reshape(*self.shape, -1) if row[held].min() > _LEAST_COEFFICIENT else None


@lru_cache(maxsize=64)
def _conversion(ends: tuple[tuple[fmpq, Any], ...], shape: tuple[int, ...]) -> fmpz_mat:
    """Return a positive multiple of the matrix from powers of the variables to powers of odds."""
    matrix = np.ones((1, 1), dtype=object)
    for (low, high), length in zip(ends, shape, strict=True):
        # x = (low + high*t)/(1 + t), or low + t.
        top = fmpq_poly([low, 1 if high is None else high])
        bottom = fmpq_poly([1, int(high is not None)])
        powers = [top**k * bottom ** (length - 1 - k) for k in range(length)]
        common = math.lcm(*(int(x.denom()) for x in powers))
        lines = [[int((x[k] * common).p) for k in range(length)] for x in powers]
        matrix = np.kron(matrix, np.array(lines, dtype=object))
    return fmpz_mat(matrix.tolist())
