"""Energies that are sums of terms, tabulated exactly for all strings at once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.errors import InputError
from markov_exact.landscapes.levels import LIMB_BITS, Levels, rank_constants, rank_multiples
from markov_exact.limits import require_affordable

_TOP_BITS = 59


class Term(NamedTuple):
    """`weight` counts for each string that has all the bits of `ones` and none of `zeros`."""

    weight: Any
    ones: int = 0
    zeros: int = 0


def bit_mask(positions: Iterable[int], L: int) -> int:
    """Return the index of the string with ones at `positions`, counted from the left."""
    return sum(1 << (L - 1 - position) for position in set(positions))


def read_constant(value: Any, name: str) -> Expression:
    """Return an energy or a coefficient of one."""
    number = read_number(value, name)
    if number.symbols:
        raise InputError(
            f"{name} holds the symbol {min(number.symbols)}; energies must be numbers, so that "
            "they can be ordered."
        )
    return number


def rank_sums(terms: Sequence[Term], L: int) -> tuple[Levels, Array]:
    """Return the distinct sums of terms with exact weights, and the rank of each string."""
    task, way_out = f"A table of 2^{L} energies", "use fewer bits, or shorter rational weights"
    if any(term.weight.value is None for term in terms):
        require_affordable(task, memory=2000 * 2**L, seconds=2e-3 * 2**L, way_out=way_out)
        return rank_constants(tabulate(terms, L, object, ZERO).tolist())
    scale = math.lcm(*(int(term.weight.value.q) for term in terms))
    weights = [int((term.weight.value * scale).p) for term in terms]
    common = math.gcd(*weights) or 1
    weights = [weight // common for weight in weights]
    reach = sum(map(abs, weights))
    n_lower = max(0, math.ceil((reach.bit_length() - _TOP_BITS) / LIMB_BITS))
    require_affordable(task, memory=(40 + 24 * n_lower) * 2**L, way_out=way_out)
    limbs = []
    for place in range(n_lower, -1, -1):
        kept = -1 if place == n_lower else 2**LIMB_BITS - 1
        parts = [
            term._replace(weight=(weight >> (place * LIMB_BITS)) & kept)
            for term, weight in zip(terms, weights, strict=True)
        ]
        limbs.append(tabulate(parts, L, np.min_scalar_type(-min(2 * reach + 1, 2**62))))
    return rank_multiples(limbs, fmpq(common, scale))


def tabulate(terms: Sequence[Term], L: int, dtype: Any, zero: Any = 0) -> Array:
    """Return the sum of `terms` for each string, in time near 2**L for short terms."""
    table = np.empty(2**L, dtype=dtype)
    by_first_bit: list[list[Term]] = [[] for _ in range(L + 1)]
    for term in terms:
        if not term.ones & term.zeros:
            by_first_bit[(term.ones | term.zeros).bit_length()].append(term)
    table[0] = sum((term.weight for term in by_first_bit[0]), zero)
    for bit, group in enumerate(by_first_bit[1:]):
        half = 1 << bit
        table[half : 2 * half] = table[:half]
        if set_here := [Term(w, ones ^ half, zeros) for w, ones, zeros in group if ones & half]:
            table[half : 2 * half] += tabulate(set_here, bit, dtype, zero)
        if clear_here := [Term(w, ones, zeros ^ half) for w, ones, zeros in group if zeros & half]:
            table[:half] += tabulate(clear_here, bit, dtype, zero)
    return table
