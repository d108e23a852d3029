"""High powers of a stochastic matrix, accurate in every entry.

Floats are held `lifted`: multiplied by 2**500. What underflow then loses is below 2**-1500 a
step, which 2**400 steps cannot raise to the range of floats.
"""

from __future__ import annotations

from functools import reduce

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Balls, Floats, FloatsExhausted
from markov_exact.arithmetic.precision import PrecisionTooLow

LIFT = 2.0**500
_MOST_FLOAT_SQUARINGS = 400
_SAME_FLOATS = 2.0**-42
_NEGLIGIBLE = 2.0**-600  # lifted


def lifted(values: Array) -> Array:
    """Return probabilities as the functions of this module hold them."""
    return values if values.dtype == object else values * LIFT


def lowered(values: Array) -> Array:
    """Undo `lifted`."""
    with np.errstate(under="ignore"):
        return values if values.dtype == object else values / LIFT


def rescaled(laws: Array) -> Array:
    """Return lifted floats with the sum of each row restored; other numbers as they are."""
    if laws.dtype == object:
        return laws
    with np.errstate(under="ignore"):
        return np.asarray(laws * (LIFT / laws.sum(axis=1))[:, None])


def product(laws: Array, matrix: Array, arithmetic: Arithmetic) -> Array:
    """Return ``laws @ matrix``, all three lifted and with rows that sum to 1."""
    # An error in a row's sum would double with each squaring. With the sums restored, rounding
    # only changes each probability by a few units in its last place, once for each level.
    with np.errstate(under="ignore"):
        return rescaled(arithmetic.matmul(laws, matrix))


def times_power(laws: Array, matrix: Array, exponent: int, arithmetic: Arithmetic) -> Array:
    """Return ``laws @ matrix**exponent``, all lifted, by repeated squaring."""
    for level in range(exponent.bit_length()):
        if level:
            matrix = product(matrix, matrix, arithmetic)
        # Every law after at least this many steps is a mixture of the matrix's rows.
        if (limit := _common_row(matrix, arithmetic)) is not None:
            return np.tile(limit, (len(laws), 1))
        if isinstance(arithmetic, Floats) and level > _MOST_FLOAT_SQUARINGS:
            raise FloatsExhausted("underflow adds up over so many steps")
        if exponent >> level & 1:
            laws = product(laws, matrix, arithmetic)
    return laws


def _common_row(matrix: Array, arithmetic: Arithmetic) -> Array | None:
    """Return one row that stands for all, if they agree as far as `arithmetic` can tell."""
    first = matrix[0]
    if isinstance(arithmetic, Floats):
        with np.errstate(under="ignore"):
            margin = first * _SAME_FLOATS + _NEGLIGIBLE
        agree = all((np.abs(rows - first) <= margin).all() for rows in (matrix[-1], matrix))
        return first if agree else None
    if not isinstance(arithmetic, Balls):
        return first if all((row == first).all() for row in matrix[1:]) else None
    if not first.sum().rad() < 2.0**-10:
        raise PrecisionTooLow
    if not all(all(map(arb.overlaps, row, first)) for row in matrix[1:]):
        return None
    return np.fromiter((reduce(arb.union, column) for column in matrix.T), object)
