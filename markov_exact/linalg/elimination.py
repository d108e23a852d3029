"""State elimination without subtraction (Grassmann, Taksar and Heyman), for any arithmetic."""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array


def _factor(rates: Array, leak: Array) -> tuple[Array, Array]:
    """Remove the states from last to first; return the rates at removal and the pivots."""
    rates, leak = rates.copy(), leak.copy()
    pivots = leak.copy()
    for k in range(len(rates) - 1, 0, -1):
        pivots[k] = leak[k] + rates[k, :k].sum()
        entering = rates[:k, k] / pivots[k]
        rates[:k, :k] += np.multiply.outer(entering, rates[k, :k])
        leak[:k] += entering * leak[k]
    pivots[0] = leak[0]
    return rates, pivots


def eliminate_balance(rates: Array, arithmetic: Arithmetic) -> Array:
    """Return the solution of `solve_balance` whose first entry is 1."""
    rates, pivots = _factor(rates, arithmetic.zeros(len(rates)))
    vector = arithmetic.full(len(rates), 1)
    for k in range(1, len(rates)):
        vector[k] = (vector[:k] * rates[:k, k]).sum() / pivots[k]
    return vector


def eliminate_leaky(
    rates: Array, leak: Array, rhs: Array, arithmetic: Arithmetic, transposed: bool
) -> Array:
    """Return the solution of `solve_leaky`."""
    rates, pivots = _factor(rates, leak)
    rates = rates.T if transposed else rates
    solution = rhs.reshape(len(rates), -1).copy()
    for k in range(len(rates) - 1, 0, -1):
        solution[:k] += np.multiply.outer(rates[:k, k] / pivots[k], solution[k])
    for k in range(len(rates)):
        if k:
            solution[k] += rates[k, :k] @ solution[:k]
        solution[k] /= pivots[k]
    return solution.reshape(rhs.shape)
