"""Dense systems of `solve` whose entries are rational functions."""

from __future__ import annotations

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Array
from markov_exact.arithmetic.values import Quotient
from markov_exact.linalg.elimination import eliminate_balance, eliminate_leaky


def balance(rates: Array) -> Array:
    """Return the solution of `solve_balance`."""
    return eliminate_balance(rates, FUNCTIONS)


def leaky(rates: Array, leak: Array, rhs: Array, transposed: bool) -> Quotient:
    """Return the solution of `solve_leaky`."""
    return Quotient(eliminate_leaky(rates, leak, rhs, FUNCTIONS, transposed))
