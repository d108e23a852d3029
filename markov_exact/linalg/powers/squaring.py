"""High powers of a stochastic matrix by repeated squaring, in any format of its rows."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Self, TypeVar

import numpy as np
from flint import arb, fmpq, fmpz, fmpz_mat

from markov_exact.arithmetic.arithmetics import RATIONALS, Arithmetic, Array
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.arithmetic.values import Quotient
from markov_exact.caching import cached_property
from markov_exact.limits import checkpoint
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    row_sums,
    segment_sums,
    stored_values,
    with_values,
)

L = TypeVar("L", bound="Laws")
M = TypeVar("M")

_NUMERATORS = np.frompyfunc(lambda value: value.numerator, 1, 1)


def repeated_squares(matrix: M, multiply: Callable[[M, M], M]) -> Iterator[M]:
    """Yield `matrix`, its square, and so on. None is made before it is asked for."""
    while True:
        yield matrix
        checkpoint()
        matrix = multiply(matrix, matrix)


class Laws(ABC):
    """Rows that stand for exact laws: a stochastic matrix, or some laws that it moves."""

    values: Sized
    setup_rows: ClassVar[float] = math.inf  # a product of few rows costs as if it had so many more

    @abstractmethod
    def times(self, matrix: Self) -> Self:
        """Return the product, or raise if too little precision is left."""

    @abstractmethod
    def common_row(self) -> Self | None:
        """Return one row that stands for every mixture of the rows, if they agree closely."""

    @abstractmethod
    def take(self, rows: Array) -> Self:
        """Return a copy of the rows at these indices."""

    @abstractmethod
    def put(self, rows: Array, new: Self) -> Self:
        """Return these laws with `new` ones at some indices. The old ones may be overwritten."""

    def is_worth_squaring(self, repeats: int, n_laws: int) -> bool:
        """Return whether a square costs less than multiplying so many laws so often."""
        return repeats > max(1, len(self.values) / (n_laws + self.setup_rows))


def times_powers(laws: L, matrix: L, exponents: Sequence[int]) -> L:
    """Return each of `laws`, which are overwritten, times its own power of `matrix`."""
    left, powers = np.array(exponents, dtype=object), repeated_squares(matrix, type(matrix).times)
    while left.any():
        matrix = next(powers)
        # A law that has a step of this matrix still to take ends as a mixture of its rows.
        if (limit := matrix.common_row()) is not None:
            return laws.put(np.flatnonzero(left), limit)
        squares = matrix.is_worth_squaring(left.max(), int(np.count_nonzero(left)))
        now, left = (left % 2, left // 2) if squares else (left, left * 0)
        for count in range(now.max()):
            checkpoint()
            rows = np.flatnonzero(now > count)
            laws = laws.put(rows, laws.take(rows).times(matrix))
    return laws


@dataclass(frozen=True, eq=False)
class ObjectLaws(Laws):
    """Exact numbers or balls."""

    values: Array
    arithmetic: Arithmetic

    def times(self, matrix: ObjectLaws) -> ObjectLaws:
        return ObjectLaws(self.arithmetic.matmul(self.values, matrix.values), self.arithmetic)

    def common_row(self) -> ObjectLaws | None:
        first, others = self.values[0], self.values[1:]
        if self.arithmetic.is_exact:
            return self.take(np.arange(1)) if all((row == first).all() for row in others) else None
        if not first.sum().rad() < 2.0**-10:
            raise PrecisionTooLow
        if not all(all(map(arb.overlaps, row, first)) for row in others):
            return None
        hull = np.fromiter((reduce(arb.union, column) for column in self.values.T), object)
        return ObjectLaws(hull[None], self.arithmetic)

    def take(self, rows: Array) -> ObjectLaws:
        return ObjectLaws(self.values[rows], self.arithmetic)

    def put(self, rows: Array, new: ObjectLaws) -> ObjectLaws:
        self.values[rows] = new.values
        return self


def _common_denominator(values: Array) -> fmpz:
    return reduce(fmpz.lcm, {value.denominator for value in values.flat}, fmpz(1))


def whole_numerators(values: Quotient) -> Quotient:
    """Return the same rationals as integers over one denominator."""
    common = _common_denominator(values.numerators)
    scale = 1 if values.denominator is None else values.denominator
    return Quotient(_NUMERATORS(values.numerators * common), fmpq(common) * scale)


class IntegerStochastic:
    """A rational stochastic matrix as integer `weights` over their row `totals`.

    It is built from rationals that are in proportion to each row.
    """

    def __init__(self, matrix: Matrix) -> None:
        values = stored_values(matrix)
        if values.dtype == object and set(map(type, values.flat)) != {int}:
            rows = (
                np.split(values, matrix.indptr[1:-1])
                if isinstance(matrix, SparseMatrix)
                else values
            )
            scaled = values * by_row(matrix, np.fromiter(map(_common_denominator, rows), object))
            matrix = with_values(matrix, np.frompyfunc(int, 1, 1)(_NUMERATORS(scaled)))
        self.weights, self.totals = matrix, row_sums(matrix, RATIONALS).astype(object)

    @cached_property
    def _lowest_terms(self) -> tuple[Matrix, Array]:
        matrix = self.weights
        values = stored_values(matrix)
        if isinstance(matrix, SparseMatrix):
            divisors = np.gcd.reduceat(values, matrix.indptr[:-1])
        else:
            divisors = np.gcd.reduce(values, axis=1)
        if (divisors > 1).any():
            matrix = with_values(matrix, values // by_row(matrix, divisors))
        return matrix, self.totals // divisors.astype(object)

    @cached_property
    def denominator(self) -> fmpz:
        """The least common denominator of all entries."""
        return reduce(fmpz.lcm, set(self._lowest_terms[1]), fmpz(1))

    def step(self, laws: Quotient, steps: int) -> Quotient:
        """Return ``laws @ P**steps`` with integer numerators, at the cost of no gcd."""
        matrix, totals = self._lowest_terms
        weights, scales = matrix.T, np.array([[self.denominator // x] for x in totals], object)
        factor = None if isinstance(weights, SparseMatrix) else fmpz_mat(weights.tolist())
        numerators, denominator = whole_numerators(laws)
        masses = numerators.T
        for _ in range(steps):
            checkpoint()
            masses = masses * scales
            if isinstance(weights, SparseMatrix):
                terms = masses[weights.indices] * weights.data[:, None]
                masses = segment_sums(terms, weights.indptr, fmpz(0))
            else:
                entries = (factor * fmpz_mat(masses.tolist())).entries()
                masses = np.fromiter(entries, object).reshape(masses.shape)
        return Quotient(masses.T, denominator * self.denominator**steps)
