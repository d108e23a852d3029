"""Numbers that only matter up to a common factor, so that exact ones need no fractions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, RATIONALS, Arithmetic, Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.rational_function import (
    Atoms,
    RationalFunction,
    merged_atoms,
    polynomial_ring,
)
from markov_exact.models.genetic.candidates import Lists


@lru_cache(maxsize=2**14)
def _number(arithmetic: Arithmetic, number: Expression) -> Any:
    """Each chunk of rows asks again for the same factors, and an exponential is slow to round."""
    return arithmetic.number(number)


class Ring:
    """Floats or balls: there is no denominator to clear, and rows are scaled to sum to 1."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.one: Any = arithmetic.number(1)

    def integers(self, values: Array) -> Array:
        """Return whole numbers in a form that multiplies with the ring's own."""
        return self.arithmetic.array(values)

    def proportional(self, numbers: Sequence[Expression], rows: Array) -> Array:
        """Return ``numbers[rows]``, each row times a factor that clears its denominators."""
        converted = (_number(self.arithmetic, number) for number in numbers)
        values: Array = np.fromiter(converted, self.arithmetic.dtype)[rows]
        return values

    def simplified(self, rows: Array) -> tuple[Array, Array]:
        """Return each row divided by a factor that keeps it small, and the rows' sums."""
        return rows / rows.sum(axis=1, keepdims=True), np.full(len(rows), self.one)

    def shares(self, lists: Lists, divisors: Array) -> tuple[Array, Array]:
        """Return a c for each entry and a t for each owner, with ``c/t = chance / divisor``.

        `divisors` are powers of the sums that `simplified` gave, one for each list.
        """
        exact = RATIONALS.array(lists.weights) / (totals := lists.totals)[lists.owners]
        return self.arithmetic.array(exact), np.full(len(totals), self.one)

    def finished(self, values: Array) -> Array:
        """Return values as numbers of the arithmetic."""
        return values


class Integers(Ring):
    """Python's integers, for rational models."""

    _gcd: Any = np.frompyfunc(math.gcd, 2, 1)
    _lcm: Any = np.frompyfunc(math.lcm, 2, 1)

    def __init__(self) -> None:
        self.arithmetic, self.one = RATIONALS, 1

    def integers(self, values: Array) -> Array:
        return values.astype(object)

    def _parts(self, number: Expression) -> tuple[Any, Any]:
        value = RATIONALS.number(number)
        return int(value.p), int(value.q)

    def proportional(self, numbers: Sequence[Expression], rows: Array) -> Array:
        parts = zip(*map(self._parts, numbers), strict=True)
        tops, bottoms = (np.fromiter(side, object)[rows] for side in parts)
        values: Array = tops * (self._lcm.reduce(bottoms, axis=1)[:, None] // bottoms)
        return values

    def simplified(self, rows: Array) -> tuple[Array, Array]:
        rows = rows // self._gcd.reduce(rows, axis=1)[:, None]
        return rows, rows.sum(axis=1)

    def shares(self, lists: Lists, divisors: Array) -> tuple[Array, Array]:
        common = self._lcm.reduceat(divisors := divisors[lists.choices], lists.starts)
        return lists.weights * (common[lists.owners] // divisors), lists.totals * common


class Polynomials(Integers):
    """Polynomials with integer coefficients in `atoms`, for symbols and irrational constants."""

    _gcd = np.frompyfunc(lambda a, b: a.gcd(b), 2, 1)
    _lcm = np.frompyfunc(lambda a, b: a * (b // a.gcd(b)), 2, 1)

    def __init__(self, atoms: Atoms) -> None:
        self.arithmetic, self.atoms = FUNCTIONS, atoms
        self.one = polynomial_ring(len(atoms)).constant(1)

    def _parts(self, number: Expression) -> tuple[Any, Any]:
        function = FUNCTIONS.number(number).over(self.atoms)
        return function.top, function.bottom

    def finished(self, values: Array) -> Array:
        functions = (RationalFunction(top, self.one, self.atoms) for top in values.flat)
        return np.fromiter(functions, object).reshape(values.shape)


def ring_for(arithmetic: Arithmetic, numbers: Sequence[Expression]) -> Ring:
    """Return the ring in which to compute with `numbers`."""
    if arithmetic == RATIONALS:
        return Integers()
    if arithmetic == FUNCTIONS:
        return Polynomials(reduce(merged_atoms, (FUNCTIONS.number(x).atoms for x in numbers), ()))
    return Ring(arithmetic)
