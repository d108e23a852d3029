"""Sparse systems of `solve`, in any arithmetic."""

from __future__ import annotations

from collections.abc import Callable

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.values import Quotient
from markov_exact.linalg.matrices import SparseMatrix, to_dense


def balance(rates: SparseMatrix, arithmetic: Arithmetic, dense: Callable[..., Array]) -> Array:
    """Return the solution of `solve_balance`, which `dense` gives for a full matrix."""
    return dense(to_dense(rates, arithmetic), arithmetic)


def leaky(
    rates: SparseMatrix,
    leak: Array,
    rhs: Array,
    arithmetic: Arithmetic,
    transposed: bool,
    dense: Callable[..., Quotient],
) -> Quotient:
    """Return the solution of `solve_leaky`, which `dense` gives for a full matrix."""
    return dense(to_dense(rates, arithmetic), leak, rhs, arithmetic, transposed)
