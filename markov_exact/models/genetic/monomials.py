"""The multinomial law: products of one child's probabilities over every multiset of children."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from operator import iadd, imul
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Array
from markov_exact.caching import cached_property
from markov_exact.models.genetic.populations import Multisets, distinct_rows


class Monomials:
    """Products over the genomes of each multiset."""

    def __init__(self, multisets: Multisets) -> None:
        self.multisets = multisets
        genomes, counts = multisets.runs
        places = genomes.astype(np.int64) * (multisets.M + 1) + counts
        # Place 0 holds a power 0, which is also the product over the empty multiset.
        factors = np.where(counts > 0, places, 0) if multisets.M else np.zeros((1, 1), dtype=int)
        self._products = Products(factors)

    def of(self, values: Array, one: Any) -> Array:
        """Return, for each row of values by genome, the product over each multiset."""
        powers = np.empty((*values.shape, self.multisets.M + 1), dtype=values.dtype)
        # numpy would take a bare polynomial for the sequence of its coefficients.
        powers[..., 0], powers[..., 1:] = np.fromiter([one], values.dtype), values[..., None]
        np.multiply.accumulate(powers, axis=-1, out=powers)
        return self._products.of(powers.reshape(len(values), -1), imul)

    @cached_property
    def float_sizes(self) -> Array:
        """The number of arrangements of each multiset."""
        return FLOATS.array(self.multisets.sizes)

    @cached_property
    def _split_sizes(self) -> tuple[Array, Array]:
        exponents = np.array([size.bit_length() for size in self.multisets.sizes])
        return (self.multisets.sizes / 2 ** exponents.astype(object)).astype(float), exponents

    def multinomial(self, laws: Array, shift: int = 0) -> Array:
        """Return ``2**shift`` times the probability of each multiset, for each row of floats.

        Exponents are kept apart until an entry is complete, so that only it can underflow.
        """
        mantissas, exponents = np.ones((*laws.shape, 1)), np.zeros((*laws.shape, 1), dtype=int)
        factor, power = np.frexp(laws[..., None])
        while (missing := self.multisets.M + 1 - mantissas.shape[-1]) > 0:
            products, carries = np.frexp(mantissas[..., :missing] * factor)
            mantissas = np.concatenate([mantissas, products], axis=-1)
            exponents = np.concatenate([exponents, exponents[..., :missing] + power + carries], -1)
            factor, carry = np.frexp(factor * factor)
            power = 2 * power.astype(int) + carry
        leading, bits = self._split_sizes
        rows = self._products.of(mantissas.reshape(len(laws), -1), imul) * leading
        shifts = self._products.of(exponents.reshape(len(laws), -1), iadd) + (bits + shift)
        with np.errstate(under="ignore"):
            return np.asarray(np.ldexp(rows, shifts))


@lru_cache(maxsize=8)
def monomials(multisets: Multisets) -> Monomials:
    """Return the products for these multisets, which models of one size share."""
    return Monomials(multisets)


class Products:
    """Products of the columns that each row of `factors` names, sharing equal halves of rows."""

    def __init__(self, factors: Array) -> None:
        self.columns = factors[:, 0]
        self.halves: list[tuple[Products, Array]] = []
        if factors.shape[1] > 1:
            for half in np.array_split(factors, 2, axis=1):
                distinct, places = distinct_rows(half)
                self.halves.append((Products(distinct), places))

    def of(self, table: Array, multiply: Callable[[Array, Array], Array]) -> Array:
        """Return the products along the last axis. `multiply` may overwrite its first factor."""
        if not self.halves:
            return table.take(self.columns, axis=-1)
        left, right = (half.of(table, multiply).take(places, -1) for half, places in self.halves)
        return multiply(left, right)
