"""Rough solutions of `StoppedFlows`, for the `verifier` to judge. Nothing here is trusted.

Each guesser also chooses the anchors: states to which the chain soon comes from anywhere, if it
does not leak first. Between anchors the system is well conditioned, however stiff the whole is.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from markov_exact.arithmetic.arithmetics import Array, FloatsExhausted
from markov_exact.limits import checkpoint
from markov_exact.linalg.blas_threads import one_scipy_thread
from markov_exact.linalg.solve.stopped_flows import StoppedFlows
from markov_exact.linalg.solve.verifier import SolutionGuesser
from markov_exact.linalg.sparse_factors import SparseFactors

FEW_ANCHORS = 12
_SHIFT = 1e-14  # of each pivot: it keeps the factors finite where the chain is trapped
_LONGEST_WAIT = 2.0**38  # in jumps; a correction then still gains eight bits
_RARELY = 1e-7  # the share of jumps that leak, below which the chain needs an anchor
_STEPS_TO_ANCHOR = 20
_MOST_SWEEPS, _MOST_KRYLOV_STEPS = 1000, 500
_GROWING = 0.03  # of an entry in one sweep; BiCGSTAB fails in units that are far too small
_MOST_CONJUGATE = 80  # steps; at the slowest accepted rate they gain all digits
_SLOWEST = 0.6  # the share of a residual that one step may leave


class AnchoredGuesser(SolutionGuesser, Protocol):
    """A guesser for `flows`, to which it has added its anchors."""

    flows: StoppedFlows


Guessing = Callable[[StoppedFlows], AnchoredGuesser]


def _anchored_if_trapped(flows: StoppedFlows, steps: int) -> StoppedFlows:
    """Let mass flow for a while, and stop the chain where it gathers, unless it leaks away."""
    jumps, forward = np.ones(flows.size), flows.rates.T
    for _ in range(steps):
        jumps += 3 * (forward @ (jumps / flows.totals))
        jumps /= jumps.max()
    is_trapped = not jumps @ (flows.leak / flows.totals) > _RARELY * jumps.sum()
    return flows.stopped_at(int(jumps.argmax())) if is_trapped else flows


class LUFactors:
    """LU factors, by LAPACK or SuperLU. `order`, if given, makes the rates nearly triangular."""

    def __init__(
        self, flows: StoppedFlows, order: Array | None = None, most_anchors: int = FEW_ANCHORS
    ) -> None:
        self.flows = flows if flows.leak.any() else _anchored_if_trapped(flows, _STEPS_TO_ANCHOR)
        while True:
            flows = self.flows
            self._solve = factored(flows, order)
            self._anchor_wells(most_anchors)
            if self.flows is flows:
                return
            del self._solve

    def _anchor_wells(self, most_anchors: int) -> None:
        """Add an anchor wherever the factors show the chain to spend too long a wait."""
        flows = self.flows
        waits = np.abs(self._solve(flows.away(flows.totals), False))
        while not waits.max() < _LONGEST_WAIT:
            checkpoint()
            if len(self.flows.anchors) >= most_anchors:
                raise FloatsExhausted
            start = np.eye(1, flows.size, int(waits.argmax()))[0]
            well = int(self.flows.away(np.abs(self._solve(start, True)) * flows.totals).argmax())
            self.flows = self.flows.stopped_at(well)
            # What would be spent after reaching the well is now spared.
            visits = self._solve(np.eye(1, flows.size, well)[0], False)
            waits -= waits[well] * visits / visits[well]
            waits[visits > visits[well] / 2] = 0

    def first_guess(self, source: Array) -> Array:
        """Return the solution by the factors."""
        flows = self.flows
        solution = self._solve(flows.away(source), flows.transposed)
        if anchors := flows.anchors:
            solution[anchors] = source[anchors] + flows.feeds[anchors] @ solution
        return solution

    def correction(self, residual: Array, weights: Array, reduction: float) -> Array:
        """Return the solution by the factors."""
        return self.first_guess(residual)


def factored(flows: StoppedFlows, order: Array | None) -> Callable[[Array, bool], Array]:
    """Return the map from right-hand sides, and whether A is transposed, to a rough solution.

    The transpose of A is factored. Its columns are diagonally dominant, so no rows are exchanged
    and small entries keep their accuracy.
    """
    return _dense_factors(flows) if flows.is_dense else _sparse_factors(flows, order)


def _dense_factors(flows: StoppedFlows) -> Callable[[Array, bool], Array]:
    from scipy.linalg.lapack import dgetrf, dgetrs

    matrix = np.negative(flows.rates, order="C")
    matrix[flows.anchors] = matrix[:, flows.anchors] = 0
    matrix[np.diag_indices(flows.size)] += flows.pivots[:, 0] * (1 + _SHIFT)
    factors, exchanges, _ = dgetrf(matrix.T, overwrite_a=True)
    return lambda rhs, transposed: dgetrs(factors, exchanges, rhs, trans=int(not transposed))[0]


def _sparse_factors(flows: StoppedFlows, order: Array | None) -> Callable[[Array, bool], Array]:
    from scipy.sparse import diags_array

    moving = diags_array(flows.away(np.ones(flows.size)))
    matrix = diags_array(flows.pivots[:, 0] * (1 + _SHIFT)) - moving @ flows.rates @ moving
    factors = SparseFactors(matrix.T, order, relax=None, panel_size=4)
    return lambda rhs, transposed: factors.solve(rhs, "N" if transposed else "T")


class Krylov:
    """BiCGSTAB over symmetric Gauss-Seidel sweeps, for a sparse chain that would fill in."""

    def __init__(self, flows: StoppedFlows) -> None:
        from scipy.sparse import diags_array, tril, triu

        self.flows = flows = _anchored_if_trapped(flows, 2 * _STEPS_TO_ANCHOR)
        self._pivots = flows.pivots[:, 0]
        moving = diags_array(flows.away(np.ones(flows.size)))
        self._matrix = (diags_array(self._pivots) - flows.feeds @ moving).tocsr()
        halves = tril(self._matrix, format="csc"), triu(self._matrix, format="csr").T
        self._lower, self._upper = (SparseFactors(x, slice(None)) for x in halves)

    def _sweep(self, residual: Array) -> Array:
        checkpoint()
        return self._upper.solve(self._lower.solve(residual) * self._pivots, "T")

    def first_guess(self, source: Array) -> Array:
        """Follow the source until no entry grows much more quickly than the rest."""
        return np.column_stack([self._followed(column) for column in source.T])

    def _followed(self, source: Array) -> Array:
        sums = self._sweep(source)
        for _ in range(_MOST_SWEEPS):
            change = self._sweep(np.maximum(source - self._matrix @ sums, 0))
            sums += change
            growth = change / sums
            if not (growth.max() > 1 / 3 or growth.max() - growth.mean() > _GROWING):
                break
        return sums

    def correction(self, residual: Array, weights: Array, reduction: float) -> Array:
        """Return a solution for `residual`, with errors that are small relative to `weights`."""
        pairs = zip(residual.T, weights.T.copy(), strict=True)
        return np.column_stack([self._column(*pair, max(reduction, 1e-9)) for pair in pairs])

    def _column(self, residual: Array, weights: Array, reduction: float) -> Array:
        from scipy.sparse.linalg import LinearOperator, bicgstab

        def swept(shares: Array) -> Array:
            return np.asarray(self._sweep(self._matrix @ (shares * weights)) / weights)

        target = self._sweep(residual) / weights
        if not 0 < (size := np.abs(target).max()) < np.inf:
            return np.zeros(len(weights))
        system = LinearOperator(self._matrix.shape, swept, dtype=float)
        with one_scipy_thread:
            found, _ = bicgstab(system, target / size, rtol=reduction, maxiter=_MOST_KRYLOV_STEPS)
        return np.asarray(found * size * weights)


class Sweeps:
    """Jacobi's iteration for a balance, which gives up unless the residual falls quickly.

    Each step is made conjugate to as many earlier ones as the cost of a product repays (the
    generalised conjugate residual method), so a dense chain may have a few slow modes.
    """

    def __init__(self, flows: StoppedFlows) -> None:
        self._rates, self._totals = flows.rates, flows.totals
        self._leaving = flows.totals - flows.rates.diagonal()
        masses = 1 / self._leaving
        residual = -self._outflow(masses)
        weights = masses + np.abs(residual) / self._leaving
        self._masses = masses = masses + self._spread(residual, weights, 2.0**-49, 2)
        self._anchor = int(np.argmax(masses * self._leaving))
        self.flows = flows.stopped_at(self._anchor)

    def _outflow(self, masses: Array) -> Array:
        checkpoint()
        return np.asarray(masses * self._totals - masses @ self._rates)

    def _spread(self, residual: Array, weights: Array, tolerance: float, leeway: float) -> Array:
        """Return masses whose net outflow is `residual`, which must sum to zero.

        What is left of it may be `leeway` times what the slowest accepted rate would leave.
        """
        scales, masses = weights * self._totals, np.zeros(len(residual))
        units = weights * self._leaving
        shares, allowed = scales / (scales.sum() * units), tolerance * scales / units
        residual, ceiling = residual / units, leeway * np.abs(residual).sum()
        kept = min(self._rates.size // len(units) // 4, _MOST_CONJUGATE)
        earlier, done = np.empty((kept, 2, len(units))), 0
        step, change = pair = np.empty((2, len(units)))
        sizes = np.abs(residual)
        while not (sizes <= allowed).all():
            np.multiply(residual, weights, out=step)
            np.divide(self._outflow(step), units, out=change)
            if len(known := earlier[:done]):
                # Unlike @, dot has a fast path for a single earlier step.
                pair -= np.dot(known[:, 1] @ change, known.reshape(len(known), -1)).reshape(2, -1)
            pair *= 1 / np.sqrt(change @ change)
            if kept:
                earlier[done % kept], done = pair, done + 1
            masses += (gain := change @ residual) * step
            residual -= gain * change
            residual -= residual @ units * shares  # rounding would otherwise stay for ever
            if not np.abs(residual, out=sizes) @ units < (ceiling := ceiling * _SLOWEST):
                raise FloatsExhausted
        return masses

    def first_guess(self, source: Array) -> Array:
        """Return the stationary masses, at the scale at which the anchor takes in the source."""
        anchor = self._anchor
        sums = self._masses * (source.sum() / (self._masses[anchor] * self._totals[anchor]))
        sums[anchor] = source.sum()
        return np.asarray(sums[:, None])

    def correction(self, residual: Array, weights: Array, reduction: float) -> Array:
        """Solve without the anchor, and take away the multiple of the law that it got."""
        anchor, balanced = self._anchor, residual[:, 0].copy()
        balanced[anchor] -= balanced.sum()
        size = np.max(np.abs(residual) / (weights * self.flows.pivots))
        change = self._spread(balanced, weights[:, 0], max(reduction, 1e-9) * size, 1000)
        change -= self._masses * (change[anchor] / self._masses[anchor])
        change[anchor] = residual.sum()
        return change[:, None]
