"""Dense systems of `solve`, in rationals, floats and balls."""

from __future__ import annotations

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.values import Quotient
from markov_exact.linalg.elimination import eliminate_balance, eliminate_leaky


def balance(rates: Array, arithmetic: Arithmetic) -> Array:
    """Return the solution of `solve_balance`."""
    return eliminate_balance(arithmetic.array(rates), arithmetic)


def leaky(
    rates: Array, leak: Array, rhs: Array, arithmetic: Arithmetic, transposed: bool
) -> Quotient:
    """Return the solution of `solve_leaky`."""
    rates, leak, rhs = map(arithmetic.array, (rates, leak, rhs))
    return Quotient(eliminate_leaky(rates, leak, rhs, arithmetic, transposed))
