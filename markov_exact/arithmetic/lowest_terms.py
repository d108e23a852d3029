"""Reduce many long fractions over one denominator, without a long gcd for each."""

from __future__ import annotations

from typing import NamedTuple

from flint import fmpq, fmpz

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.exact import Exact, exact
from markov_exact.arithmetic.values import Quotient

_LONG_BITS = 1500
_ENTRIES_PER_REQUEST = 25


class _Reduced(NamedTuple):
    numerator: fmpz
    denominator: fmpz


class LowestTerms:
    """The entries of a `Quotient` of `fmpz` numerators over a long whole denominator.

    >>> import numpy as np
    >>> LowestTerms(np.array([fmpz(4), fmpz(9)]), fmpz(6)).entry(1, share=3)
    Exact(1, 2)
    """

    def __init__(self, numerators: Array, denominator: fmpz) -> None:
        self._numerators, self._denominator = numerators, denominator
        self._asked = 0
        self._shared: fmpz | None = None

    @classmethod
    def of(cls, values: Quotient) -> LowestTerms | None:
        """Return the reducer for a vector of values, if they are of the kind that gains by it."""
        numerators, denominator = values
        if not isinstance(denominator, fmpq) or denominator.p.bit_length() < _LONG_BITS:
            return None
        if denominator < 0 or denominator.q != 1 or set(map(type, numerators)) != {fmpz}:
            return None
        return cls(numerators, denominator.p)

    def entry(self, index: int, share: int = 1) -> Exact:
        """Return one entry, divided by `share`."""
        numerator, denominator = self._numerators[index], self._denominator
        self._asked += 1
        # One pass over all entries is worth it only once several have been asked for.
        if not numerator or self._asked * _ENTRIES_PER_REQUEST < len(self._numerators):
            return exact(fmpq(numerator, denominator * share))
        if self._shared is None:
            self._shared = self._shared_factor()
        common = numerator.gcd(self._shared * share)
        return exact(_Reduced(numerator // common, denominator * share // common))

    def _shared_factor(self) -> fmpz:
        """Return a divisor of the denominator, mostly short, that holds its gcd with each entry."""
        product = fmpz(1)
        for numerator in filter(None, self._numerators):
            product = product * numerator % self._denominator
        return product.gcd(self._denominator)
