"""The stationary law from excursions between a few anchor states, with proven bounds.

At a small mutation rate the chain rests in the uniform populations and moves between them
rarely, so iterating it stalls. Excursions from them end quickly. Their ends give the chain
watched on the anchors alone, whose stationary law needs no subtraction.

Below, Q is the chain stopped at the anchors: mass that arrives there stays for no further step.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import FLOATS, LOOSE_FLOATS, Array, Balls, FloatsExhausted
from markov_exact.arithmetic.precision import working_precision
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.block_elimination import BlockFactors, beside_leak
from markov_exact.models.genetic.large.steps import MOST_MASS, SCALE, UNDERFLOW, Step, StoredStep

_ULP = 2.0**-52
_FLOOR = 2.0**-880  # added to every source, so that relative residuals mean something
_ANCHOR_SCALE = 2.0**600
_BALLS = Balls(200)
_KRYLOV_ENTRIES = 2 * 10**8
_MOST_SWEEPS, _MOST_ROUNDS = 400, 60
_TYPICAL_PUSHES = 200


class Masses(NamedTuple):
    """Bounds on the stationary masses times a common unknown factor, and the best guess."""

    lower: Array
    guess: Array
    upper: Array


def _restart(entries: int) -> int:
    return int(np.clip(_KRYLOV_ENTRIES // entries, 15, 150))


def require_solvable(size: int, n_anchors: int, push_seconds: float) -> None:
    """Refuse excursions that would not fit in memory or not end in time."""
    entries = size * n_anchors
    require_affordable(
        f"Solving for {magnitude(size)} multisets without the matrix",
        memory=8 * entries * (_restart(entries) + 20),
        seconds=_TYPICAL_PUSHES * push_seconds * (1 + n_anchors / 3),
        way_out="use a smaller L or M",
    )


class Excursions:
    """The expected visits to every state between leaving an anchor and reaching the next."""

    def __init__(self, step: Step, size: int, anchors: Array) -> None:
        self._restart = _restart(size * len(anchors))
        self.step, self.anchors = step, anchors
        self._start = np.zeros((size, len(anchors)))
        self._start[anchors, np.arange(len(anchors))] = SCALE

    def away(self, masses: Array) -> Array:
        """Return the masses with none on the anchors."""
        masses = masses.copy()
        masses[self.anchors] = 0
        return masses

    def _advance(self, masses: Array) -> Array:
        return self.step.push(self.away(masses))

    @cached_property
    def _factors(self) -> BlockFactors | None:
        """Factors of I - Q, if they pay. They lack the entries below the range of floats."""
        if not isinstance(self.step, StoredStep) or not self.step.repays_factoring:
            return None
        rates = self.step.scaled / SCALE
        rates[self.anchors] = 0
        leak = np.zeros(len(rates))
        leak[self.anchors] = 1
        return BlockFactors(beside_leak(rates, leak, FLOATS), LOOSE_FLOATS, (256, 32))

    def correction(self, residual: Array, weights: Array, reduction: float) -> Array:
        """Return a rough solution for `residual`, with errors small relative to `weights`."""
        if self._factors is not None:
            return self._factors.solve(residual, transposed=True)
        from scipy.sparse.linalg import LinearOperator, gmres

        def balance(relative: Array) -> Array:
            moved = self._advance(relative.reshape(weights.shape) * weights)
            moved /= weights
            return np.subtract(relative, moved.ravel(), out=moved.ravel())

        system = LinearOperator((weights.size, weights.size), balance, dtype=float)
        target = (residual / weights).ravel()
        relative, _ = gmres(system, target, rtol=reduction, restart=self._restart, maxiter=1)
        return np.asarray(relative.reshape(weights.shape) * weights)

    def solve(self, source: Array, tolerance: float, visits: Array | None = None) -> Array:
        """Return the positive x with ``x = source + x Q``, to a relative residual in each entry."""
        source = source + _FLOOR
        if visits is None:
            visits = self._rough_solution(source)
        best = math.inf
        for _ in range(_MOST_ROUNDS):
            residual = source + self._advance(visits) - visits
            error = float(np.max(np.abs(residual) / visits))
            # The residual must also be small beside the source, as far as rounding allows.
            shares = source / visits
            shares[self.anchors] = 1
            wanted = max(min(tolerance, float(shares.min()) / 8), 8 * _ULP)
            if not error > wanted or (error < 1e-13 and error > best / 2):
                break
            best = min(best, error)
            change = self.correction(residual, visits, max(wanted / error / 10, 1e-10))
            visits = np.maximum(np.maximum(visits + change, visits / 16), source)
        if not visits.sum(axis=0).max() < MOST_MASS:
            raise FloatsExhausted("the chain takes too long to return to its likeliest states")
        return visits

    def _rough_solution(self, source: Array) -> Array:
        """Return x with each entry of about the right size, which the later weights rely on."""
        if self._factors is not None:
            return np.maximum(self._factors.solve(source, transposed=True), source)
        visits = source
        for _ in range(_MOST_SWEEPS):
            before, visits = visits, source + self._advance(visits)
            if np.max(visits / before) <= 2:
                break
        return visits

    @cached_property
    def _first_step(self) -> Array:
        return self.step.push(self._start)

    @cached_property
    def visits(self) -> Array:
        """Column u: `SCALE` times the visits of an excursion from anchor u, its end included."""
        return self.solve(self._first_step, 0)

    @cached_property
    def ages(self) -> Array:
        """The visits once more summed along the chain: each weighs the steps before it."""
        return self.solve(self.away(self.visits) + _FLOOR / _ULP, 1e-3)

    @cached_property
    def length(self) -> float:
        """The greatest mean age at a state. It bounds 1 / (1 - radius of Q)."""
        resolved = self.away(self.visits) > _FLOOR / _ULP**2
        return float(np.max(self.ages / self.visits, where=resolved, initial=1))

    @cached_property
    def _pushed(self) -> tuple[Array, Array]:
        return self._advance(self.visits), self._advance(self.ages)

    def errors(self, roundings: int) -> Array:
        """Return a bound on the error of each of the `visits`, if a push has so many roundings.

        If the residual of x is at most t z (I - Q) in each entry, then the error of x is at most
        t z, because the inverse of I - Q is nonnegative.
        """
        visits, ages = self.visits, self.ages.copy()
        arriving, moved = self._first_step + self._pushed[0], self._pushed[1]
        # Any z will do, and its entries on the anchors do not enter z Q.
        ages[self.anchors] = (moved + visits + _FLOOR / _ULP)[self.anchors]
        # k roundings cost under 1.01 k / 2 ulps; the four ulps cover the lines below.
        slack = (0.51 * roundings + 4) * _ULP if roundings else 0
        residual = np.abs(arriving - visits) + slack * arriving + 4 * UNDERFLOW
        drop = ages - moved - slack * (ages + moved) - 2 * UNDERFLOW
        if not drop.min() > 0:
            raise FloatsExhausted("the iteration for the stationary law did not converge")
        return np.asarray((residual / drop).max(axis=0) * (1 + 16 * _ULP) * ages)

    def masses(self, roundings: int) -> Masses:
        """Return the stationary masses, with bounds that allow for so many roundings a push."""
        errors = self.errors(roundings)
        lower = np.maximum(self.visits - errors, 0) * (1 - 2 * _ULP)
        upper = (self.visits + errors) * (1 + 2 * _ULP)
        # An anchor's mass is the weight of the spanning trees into it, which rises with each rate.
        with working_precision(_BALLS.bits):
            guess = _tree_weights(self.visits[self.anchors].T, 0)
            root = int(np.argmax([weight.mid() for weight in guess.tolist()]))
            trees = [_tree_weights(x[self.anchors].T, root) for x in (lower, self.visits, upper)]
            low, middle, high = (weights * (_ANCHOR_SCALE / trees[1][root]) for weights in trees)
            least = np.array([float(weight.lower()) for weight in low]) - UNDERFLOW
            most = np.array([float(weight.upper()) for weight in high]) + UNDERFLOW
        if not np.isfinite([least, most]).all():
            raise FloatsExhausted("the chain moves between its wells too rarely for their range")
        slack = (len(self.anchors) + 4) * _ULP

        def spread(visits: Array, weights: Array) -> Array:
            return np.asarray((self.away(visits) + self._start) @ weights)

        return Masses(
            np.maximum(spread(lower, np.maximum(least, 0)) * (1 - slack) - UNDERFLOW, 0),
            spread(self.visits, middle.astype(float)),
            spread(upper, most) * (1 + slack) + UNDERFLOW,
        )


def _tree_weights(rates: Array, root: int) -> Array:
    """Return the weight of the spanning trees into each state; not finite if `root` has none."""
    weights = _BALLS.full(len(rates), 1)
    others = np.flatnonzero(np.arange(len(rates)) != root)
    if len(others):
        balls = _BALLS.array(rates)
        table = beside_leak(balls[np.ix_(others, others)], balls[others, root], _BALLS)
        factors = BlockFactors(table, _BALLS, (1,))
        weights[others] = factors.solve(balls[root, others, None], transposed=True)[:, 0]
        weights /= math.prod((times[0, 0] for times in factors.times), start=arb(1))
    return weights
