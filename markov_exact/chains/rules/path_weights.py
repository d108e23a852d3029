"""The chances of paths of draws: rationals, or sums of products of chances that are not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from flint import fmpq

from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.chains.input.remainders import balanced_sum
from markov_exact.chains.rules.draws import Chance

_EXPONENT_BITS = 48


@dataclass(slots=True)
class Products:
    """A polynomial with positive coefficients, in which paths of equal chance share a term.

    A key packs the exponents, so that adding keys multiplies terms.
    """

    terms: dict[int, fmpq]

    def __mul__(self, other: Weight) -> Products:
        # One side is always a single draw's option, or a path, and so a single term.
        ((shift, factor),) = _terms(other).items()
        return Products({key + shift: value * factor for key, value in self.terms.items()})

    def __add__(self, other: Weight) -> Products:
        total = dict(self.terms)
        for key, value in _terms(other).items():
            total[key] = total[key] + value if key in total else value
        return Products(total)

    def __pow__(self, exponent: int) -> Products:
        ((key, value),) = self.terms.items()
        return Products({key * exponent: value**exponent})

    __rmul__, __radd__ = __mul__, __add__


Weight: TypeAlias = Any  # an fmpq or Products


def _terms(weight: Weight) -> dict[int, fmpq]:
    return weight.terms if isinstance(weight, Products) else {0: weight}


class Factors:
    """The irrational and symbolic chances that the `Products` of one step are made of."""

    def __init__(self) -> None:
        self._numbers: dict[Expression, int] = {}

    def weight(self, chance: Chance) -> Weight:
        """Return a chance in the form in which paths multiply and add it."""
        if not isinstance(chance, Expression):
            return chance
        number = self._numbers.setdefault(chance, len(self._numbers))
        return Products({1 << _EXPONENT_BITS * number: fmpq(1)})

    def chance(self, weight: Weight) -> Chance:
        """Return a weight as a number, by a formula that subtracts nothing of its own."""
        if not isinstance(weight, Products):
            return weight
        return balanced_sum([self._term(*term) for term in weight.terms.items()])

    def _term(self, key: int, coefficient: fmpq) -> Expression:
        product = rational(coefficient)
        for factor in self._numbers:
            key, exponent = divmod(key, 1 << _EXPONENT_BITS)
            if exponent:
                product *= factor**exponent
        return product
