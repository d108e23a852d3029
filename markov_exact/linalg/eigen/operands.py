"""A matrix as deflation needs it: roughly in floats, and accurately through products."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx

from markov_exact.arithmetic.arithmetics import Array, Balls
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.linalg.eigen.enclosures import each, entries_of
from markov_exact.linalg.eigen.powers import SLACK, TINY, frobenius, gamma
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    multiply,
    stored_values,
    to_dense,
    with_values,
)

_ROWS_AT_ONCE = 64


class Operand(NamedTuple):
    """The matrix ``scale * A``.

    `rounded` returns floats near A and a bound on the norm of their error. `times` encloses the
    product of A with exact columns whose entries are below 2 in modulus.
    """

    rounded: Callable[[], tuple[Array, float]]
    times: Callable[[arb_mat], arb_mat]
    scale: arb


def from_balls(matrix: Matrix) -> Operand:
    """Return the operand of a dense or sparse matrix of balls, at the working precision."""
    values, arithmetic = stored_values(matrix), Balls(ctx.prec)
    if not all(value.is_finite() for value in values.flat):
        raise PrecisionTooLow
    mantissa, exponent = max(map(arb.abs_upper, values.flat), default=arb(1)).man_exp()
    scale = arb(2) ** (exponent + mantissa.bit_length())
    values = values / scale
    scaled = with_values(matrix, values)

    def rounded() -> tuple[Array, float]:
        floats, radii = each(float, values, float), each(arb.rad, values).astype(float)
        if frobenius(radii) > 1e-12:  # these floats are kept, so wait for better ones
            raise PrecisionTooLow
        error = gamma(0) * frobenius(floats) + frobenius(radii)
        return to_dense(with_values(matrix, floats), arithmetic), error

    def sparse_times(columns: arb_mat) -> arb_mat:
        return arb_mat(multiply(scaled, entries_of(columns), arithmetic).tolist())

    if isinstance(scaled, SparseMatrix):
        return Operand(rounded, sparse_times, scale)
    return Operand(rounded, arb_mat(scaled.tolist()).__mul__, scale)


def from_weights(weights: Array) -> Operand:
    """Return the operand of nonnegative floats with each row divided by its exact sum."""

    def rounded() -> tuple[Array, float]:
        floats = weights / weights.sum(axis=1)[:, None]
        # The squared norm of a nonnegative matrix is at most its largest row sum (here 1) times
        # its largest column sum, and each entry has the relative error of a sum and a quotient.
        norm = float(floats.sum(axis=0).max()) ** 0.5 * SLACK
        return floats, gamma(len(weights)) * norm * SLACK + TINY

    return Operand(rounded, partial(_averages, weights), arb(1))


def _averages(weights: Array, columns: arb_mat) -> arb_mat:
    """Multiply in fixed point, cut into integers so short that BLAS makes no rounding error."""
    size, width = columns.nrows(), columns.ncols()
    # A sum of `size` products of two limbs fits a float, and a sum of those fits an int64.
    limb_bits = (min(53, 64 - ctx.prec.bit_length()) - size.bit_length()) // 2
    n_limbs = ctx.prec // limb_bits + 1
    point = n_limbs * limb_bits - 3
    # Adding 4 makes the numbers positive, and adds 4 to their averages. The last column holds
    # ones, so that it gives the sums of the weights.
    scaled = entries_of(columns * arb(2) ** point)
    fixed = each(lambda x: int(x.mid().floor().unique_fmpz()) + (4 << point), scaled)
    fixed = np.column_stack([fixed, np.full(size, 1 << point, object)])
    shifts = range((n_limbs - 1) * limb_bits, -1, -limb_bits)
    limbs = np.hstack([((fixed >> shift) & (2**limb_bits - 1)).astype(float) for shift in shifts])
    # Cutting the columns moves an average by 2**-point, and by the working precision. Cutting
    # the weights, whose largest is at least 1/2, moves it by less than 32 size 2**-point.
    cut = arb(0, arb(2) ** -point * 32 * (size + 1) + arb(2) ** (3 - ctx.prec))
    rows = []
    for first in range(0, size, _ROWS_AT_ONCE):
        rest = weights[first : first + _ROWS_AT_ONCE]
        rest = np.ldexp(rest, -np.frexp(rest.max(axis=1))[1][:, None])
        levels = np.zeros((len(rest), 2 * n_limbs, width + 1), np.int64)
        for level in range(n_limbs):
            rest *= 2.0**limb_bits
            head = np.floor(rest)
            rest -= head
            product = (head @ limbs).astype(np.int64)
            levels[:, level : level + n_limbs] += product.reshape(len(rest), n_limbs, -1)
            if not rest.any():
                break
        sums = np.zeros((len(rest), width + 1), object)
        for part in levels[:, : level + n_limbs].swapaxes(0, 1):
            sums = (sums << limb_bits) + part.astype(object)
        totals = sums[:, -1:]
        rows += (each(arb, sums[:, :-1] - 4 * totals) / each(arb, totals) + cut).tolist()
    return arb_mat(rows)


def without_eigenvector(operand: Operand, vector: Array) -> Operand:
    """Project out a right eigenvector, given in exact balls; its eigenvalue becomes 0."""
    unit = vector / (vector * vector).sum().sqrt()
    column = arb_mat(len(unit), 1, unit.tolist())

    def rounded() -> tuple[Array, float]:
        (floats, error), direction = operand.rounded(), unit.astype(float)
        # The row d^T A errs by gamma |d|^T |A|; rounding d and the last two steps add the rest.
        rounding = gamma(len(floats)) * frobenius(direction @ np.abs(floats))
        rounding += gamma(16) * frobenius(floats)
        return floats - np.outer(direction, direction @ floats), (error + rounding) * SLACK

    def times(columns: arb_mat) -> arb_mat:
        product = operand.times(columns)
        return product - column * (column.transpose() * product)

    return Operand(rounded, times, operand.scale)
