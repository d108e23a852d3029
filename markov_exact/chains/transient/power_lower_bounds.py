"""Lower bounds on the powers P, P**2, P**4, ... of a chain, and on its stationary law."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import FLOATS, Array, Balls
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import PrecisionTooLow, working_precision
from markov_exact.chains.matrix_forms import whole_matrix
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.rounded_entries import require_enclosable
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.linalg.matrices import by_row, stored_values, to_dense, with_values
from markov_exact.linalg.powers.fixed_point import FloatFloors, Floors, units_below
from markov_exact.linalg.powers.squaring import repeated_squares


def require_levels(size: int, floors: Floors, levels: int, what: str, way_out: str) -> None:
    """Refuse a `Ladder` of so many levels, with the products that are taken beside it."""
    require_affordable(
        f"{what}, on a matrix of {magnitude(size)} rows,",
        memory=(levels + 6) * size**2 * floors.entry_bytes,
        seconds=(levels + 2) * floors.product_seconds,
        way_out=way_out,
    )


class Ladder:
    """Repeated squares in the format `floors`, each built when stepping without it costs more.

    Level k is the power 2**k. `what` and `way_out` go into a refusal.
    """

    def __init__(self, chain: TransitionOperator, floors: Floors, what: str, way_out: str) -> None:
        self.chain, self.floors, self._refusal = chain, floors, (what, way_out)
        require_levels(chain.size, floors, 0, *self._refusal)
        self.one, self.balls = 1 << floors.bits, Balls(floors.bits + 32)
        self.loss = floors.loss
        if isinstance(floors, FloatFloors):
            floats = chain.float_matrix()
            matrix = floors.from_rounded(floats.dense, floats.entry_error)
            self.loss += int(2 * floats.entry_error * self.one)
        else:
            matrix = floors.from_integers(self._matrix_units())
        self._powers = repeated_squares(matrix, floors.product)
        self._squares = [next(self._powers)]
        self._spare_rows = chain.size  # the products that may stand in for squares: one in all

    def _matrix_units(self) -> Array:
        # Fractions longer than the units cost more to build than balls.
        if self.chain.kind is Kind.RATIONAL and self.chain.entry_bits <= 2 * self.floors.bits:
            whole = whole_matrix(self.chain)
            matrix = whole.weights
            scaled = stored_values(matrix).astype(object) << self.floors.bits
            units = scaled // by_row(matrix, whole.totals)
        else:
            require_enclosable(self.chain.n_entries, self.balls)
            with working_precision(self.balls.bits):
                matrix = self.chain.probabilities(self.balls)
            units = self.units_of(lambda _: stored_values(matrix))
        places = with_values(matrix, np.arange(1, units.size + 1).reshape(units.shape))
        return np.asarray(np.append(0, units)[to_dense(places, FLOATS)])

    def units_of(self, probabilities: Callable[[Balls], Array]) -> Array:
        """Return whole units below an array of probabilities, given how to enclose them."""
        with working_precision(self.balls.bits):
            balls = probabilities(self.balls)
            units, held = np.zeros(balls.shape, object), ~(balls < arb((1, -self.floors.bits)))
            units[held] = np.frompyfunc(units_below, 2, 1)(balls[held], self.floors.bits)
            return units

    @property
    def top(self) -> int:
        """The highest level built so far."""
        return len(self._squares) - 1

    def square(self, level: int) -> Array:
        """Return the power at `level`."""
        while self.top < level:
            require_levels(self.chain.size, self.floors, self.top + 1, *self._refusal)
            self._squares.append(next(self._powers))
        return self._squares[level]

    def advance(self, laws: Array, level: int) -> Array:
        """Return each row of `laws` after ``2**level`` steps."""
        for factor in self._factors(level, len(laws)):
            laws = self.floors.product(laws, factor)
        return laws

    def after(self, laws: Array, steps: int) -> Array:
        """Return each row of `laws` after so many `steps`."""
        for level in reversed(range(steps.bit_length())):
            laws = self.advance(laws, level) if steps >> level & 1 else laws
        return laws

    def pull(self, values: Array, level: int) -> Array:
        """Return the means of `values`, from 0 to `one`, ``2**level`` steps after each state."""
        row = self.floors.from_integers(values[None])
        for factor in self._factors(level, 1):
            row = self.floors.product(row, factor.T)
        return self.law_units(row)

    def law_units(self, law: Array) -> Array:
        """Return a matrix of one row as a vector of Python integers."""
        return np.fromiter(map(int, self.floors.integers(law)[0]), object)

    def _factors(self, level: int, n_rows: int) -> list[Array]:
        while self.top < level:
            repeats = 1 << (level - self.top)
            if (cost := repeats * (n_rows + self.floors.setup_rows)) <= self._spare_rows:
                self._spare_rows -= cost
                return [self._squares[-1]] * repeats
            self.square(self.top + 1)
        return [self._squares[level]]

    def limit(self) -> Array:
        """Return units below the stationary law of a chain that converges, as near as they get."""
        floors, one, level = self.floors, self.one, 0
        rounds = max(2, self.chain.size // (2 * floors.setup_rows))  # half the cost of a square
        while True:
            checkpoint()
            noise, power = self.loss << level, self.square(level)
            shared = np.fromiter(map(int, floors.integers(power).min(axis=0)), object)
            if (one - shared.sum()) ** rounds < noise * one ** (rounds - 1):
                break
            # One step changes a law by about 2**-level, which the noise would now hide.
            if noise << max(level - 10, 4) > one:
                raise PrecisionTooLow
            level += 1
        # For Q a power and p <= pi, pi = p Q + (pi - p) Q, and every row of Q is above `shared`.
        # So each round keeps a lower bound, and multiplies what it lacks by what `shared` lacks.
        limit = shared
        for _ in range(rounds - 1):
            if (missing := one - limit.sum()) <= 2 * noise:
                break
            moved = self.law_units(floors.product(floors.from_integers(limit[None]), power))
            limit = moved + (missing * shared >> floors.bits)
        return limit

    def distance_bounds(self, laws: Array, other: Array) -> tuple[Array, Array]:
        """Bound the total variation between each law and another, from units below both.

        It is 1 less their overlap, which exceeds that of the bounds by at most what those lack.
        """
        units = self.floors.integers(laws)
        upper = self.one - np.minimum(units, other.astype(units.dtype)).sum(axis=1).astype(object)
        return upper - (2 * self.one - other.sum()) + units.sum(axis=1).astype(object), upper
