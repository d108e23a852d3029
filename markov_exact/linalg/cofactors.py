"""Principal minors of the matrix A of `solve`, which the matrix-tree theorem is about."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from markov_exact.arithmetic.arithmetics import FUNCTIONS, RATIONALS, Arithmetic, Array, Scalar
from markov_exact.limits import require_affordable
from markov_exact.linalg import polynomial_solve
from markov_exact.linalg.matrices import Matrix, to_dense
from markov_exact.linalg.solve import solve_leaky

_SECONDS_PER_BIT = 1e-9


def minor(rates: Matrix, root: int, arithmetic: Arithmetic) -> Scalar:
    """Return the determinant of A without the row and column of `root`, which all states reach."""
    _, inner, leak, _ = _without(rates, root, arithmetic)
    if arithmetic == RATIONALS:
        return _rational_matrix(inner, leak).det()
    if arithmetic == FUNCTIONS:
        return polynomial_solve.determinant(inner, leak)
    return _determinant(inner, leak, arithmetic)


def minor_ratios(rates: Matrix, root: int, arithmetic: Arithmetic) -> Array:
    """Return each state's `minor` over that of `root`: by Cramer's rule, one solve gives all."""
    others, inner, leak, entering = _without(rates, root, arithmetic)
    ratios = arithmetic.full(len(rates), 1)
    if arithmetic == RATIONALS:  # flint's own solver, so that the two methods check each other
        rhs = fmpq_mat(len(entering), 1, entering.tolist())
        ratios[others] = _rational_matrix(inner, leak).transpose().solve(rhs).entries()
    else:
        ratios[others] = solve_leaky(inner, leak, entering, arithmetic, transposed=True).divided()
    return ratios


def _without(rates: Matrix, root: int, arithmetic: Arithmetic) -> tuple[Array, Array, Array, Array]:
    """Return the other states, and the rates among them, into `root` and out of it."""
    others = np.delete(np.arange(len(rates)), root)
    full = arithmetic.array(to_dense(rates, arithmetic))
    return others, full[np.ix_(others, others)], full[others, root], full[root, others]


def _rational_matrix(rates: Array, leak: Array) -> fmpq_mat:
    size, bits = len(rates), int(max(map(fmpq.height_bits, rates.flat)))
    require_affordable(
        f"An exact determinant of {size:,} rows",
        seconds=size**3 * (bits + 20) * _SECONDS_PER_BIT,
        way_out="use to_float(), or method='solve' for the stationary law",
    )
    matrix = -rates
    np.fill_diagonal(matrix, leak + rates.sum(axis=1) - rates.diagonal())
    return fmpq_mat(size, size, matrix.ravel().tolist())


def _determinant(rates: Array, leak: Array, arithmetic: Arithmetic) -> Scalar:
    """Multiply the determinants of a leading block and its Schur complement, never subtracting."""
    if len(rates) == 1:
        return leak[0]
    half = len(rates) // 2
    exits = np.column_stack([rates[:half, half:], leak[:half]])
    block = rates[:half, :half], exits.sum(axis=1)
    detours = arithmetic.matmul(
        rates[half:, :half], solve_leaky(*block, exits, arithmetic).divided()
    )
    rest = rates[half:, half:] + detours[:, :-1], leak[half:] + detours[:, -1]
    return _determinant(*block, arithmetic) * _determinant(*rest, arithmetic)
