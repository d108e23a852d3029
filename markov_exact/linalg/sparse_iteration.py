"""Float systems that elimination would fill in, as on a hypercube: iterate, then prove a bound.

Such chains tend to mix quickly, so a Krylov method needs few steps. Its answer is not trusted:
the inverse of A is nonnegative, so any z with ``A z >= |residual|`` bounds each entry's error.
"""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.linalg.blas_threads import one_scipy_thread
from markov_exact.linalg.matrices import SparseMatrix, segment_sums

_ERROR_PER_STATE = UNIT_ROUNDOFF  # what callers who subtract results allow an elimination
_LARGEST_ERROR = 1e-11
_MOST_STEPS = 400
_CORRECTIONS = 2
_LOST_TO_UNDERFLOW = 1e-300


def solve(rates: SparseMatrix, leak: Array, rhs: Array) -> Array | None:
    """Return `solve_leaky` for rates without a diagonal, or None if its digits are not proved."""
    system, columns = _System(rates, leak), []
    with np.errstate(all="ignore"):  # a NaN fails the final comparisons
        for column in rhs.reshape(len(rhs), -1).T:
            if (solution := system.proved(column) if column.any() else column) is None:
                return None
            columns.append(solution)
    return np.column_stack(columns).reshape(rhs.shape)


class _System:
    def __init__(self, rates: SparseMatrix, leak: Array) -> None:
        from scipy.sparse import eye_array

        self.rates, self.leak, self.rows = rates, leak, rates.rows()
        self.pivots = leak + segment_sums(rates.data, rates.indptr)
        jumps = rates.with_data(rates.data / self.pivots[self.rows]).to_scipy()
        self.scaled = eye_array(len(leak), format="csr") - jumps

    def guess(self, rhs: Array) -> Array:
        """Return roughly the x with ``A x = rhs``."""
        from scipy.sparse.linalg import gcrotmk

        side = rhs / self.pivots
        if not 0 < (size := np.abs(side).max()) < np.inf:
            return np.zeros(len(rhs))
        with one_scipy_thread:
            found, _ = gcrotmk(self.scaled, side / size, rtol=1e-8, maxiter=_MOST_STEPS // 20, m=20)
        return np.asarray(found * size)

    def times(self, vector: Array) -> tuple[Array, Array]:
        """Return ``A @ vector`` and a bound on its rounding error.

        Differences come first, so the error follows the spread of `vector`, not its size.
        """
        terms = self.rates.data * (vector[self.rows] - vector[self.rates.indices])
        own, bounds = self.leak * vector, self.rates.indptr
        sizes = np.abs(own) + segment_sums(np.abs(terms), bounds)
        # Two roundings in a term, one for each addition, and two to spare for the bound itself.
        error = (np.diff(bounds) + 4) * UNIT_ROUNDOFF * sizes + _LOST_TO_UNDERFLOW
        return own + segment_sums(terms, bounds), error

    def proved(self, rhs: Array) -> Array | None:
        """Return the solution for one right-hand side, if every entry can be vouched for."""
        # The parts are added only at the end: rounding their sum would leave a large residual.
        parts, residual, unknown = [], rhs, np.zeros(len(rhs))
        for _ in range(1 + _CORRECTIONS):
            parts.append(self.guess(residual))
            product, error = self.times(parts[-1])
            previous, residual = residual, residual - product
            if not np.linalg.norm(residual / self.pivots) <= np.linalg.norm(previous / self.pivots):
                return None
            unknown += error + 2 * UNIT_ROUNDOFF * np.abs(residual)
        unknown += np.abs(residual)
        bound = self.guess(2 * unknown + np.mean(unknown / self.pivots) * self.pivots)
        product, error = self.times(bound)
        solution: Array = np.sum(parts[::-1], axis=0)
        bound += len(parts) * UNIT_ROUNDOFF * np.abs(parts).sum(axis=0)
        allowed = min(len(rhs) * _ERROR_PER_STATE, _LARGEST_ERROR) * solution
        proved = (product - error >= unknown) & (bound <= allowed)
        return solution if proved.all() else None
