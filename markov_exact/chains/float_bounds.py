"""Run a formula that subtracts on a float chain, with a proved bound on what cancels.

A float solve gives nine digits of each entry, which a subtraction may use up. Here it is only
asked for guesses; residuals of about 100 bits bound the error that remains.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.expression import ONE, Expression
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.values import Quotient
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    multiply,
    row_sums,
    stored_values,
    submatrix,
    to_dense,
    with_values,
)
from markov_exact.linalg.rounding.bounded import ROUNDING, Bounded, BoundedMatrix
from markov_exact.linalg.rounding.float_step import UPWARD, compounded
from markov_exact.linalg.solve.systems import rough_solver, solve_leaky
from markov_exact.linalg.solve.verifier import Majorant

_BALL_BITS = 160
_DIGITS = 10
# If some weight is so tiny that products would underflow, those below the second are left out.
_UNDERFLOWS, _DROPPED = 2.0**-800, 2.0**-600
# It keeps the rounding of the test vector from showing in its own residual, and proves nothing.
_SMOOTHING = 2.0**-80
# Quick bounds leave out weights below the first, and resolve only this share of a largest entry.
_QUICKLY_DROPPED, _RESOLVED = 2.0**-300, 2.0**-200
_QUICK_FROM = 200  # states
_SUMS_AT_ONCE = 2**17


def subtracting(
    formula: Callable[[Arithmetic], Any],
    operator: TransitionOperator,
    arithmetic: Arithmetic,
    *,
    cancels_little: bool = False,
) -> Any:
    """Return ``formula(arithmetic)``; for floats, run it in `Bounds` and round the result.

    Each float is proved to ten digits, or `FloatsExhausted` is raised. Cheaper and wider bounds
    are tried first: quick ones on a large matrix, rough ones if the formula `cancels_little`.
    """
    if not isinstance(arithmetic, Floats):
        return formula(arithmetic)
    *cheaper, sharpest = manners(operator, cancels_little)
    with np.errstate(all="raise"):
        for manner in cheaper:
            with suppress(FloatsExhausted, FloatingPointError):
                return formula(Bounds(operator, *manner)).rounded(_DIGITS)
        return formula(Bounds(operator, *sharpest)).rounded(_DIGITS)


def manners(
    operator: TransitionOperator, may_be_rough: bool, may_be_quick: bool = True
) -> list[tuple[bool, bool]]:
    """Return whether each of the `Bounds` to try in turn is rough, and whether it is quick."""
    is_rough = may_be_rough and operator.float_error is not None
    is_at_hand = operator.entries is not None or operator.weight_error == 0
    may_be_quick &= is_at_hand and operator.size >= _QUICK_FROM
    return [(is_rough, True)] * may_be_quick + [(True, False)] * is_rough + [(False, False)]


def solve(
    operator: TransitionOperator,
    subset: Array,
    rhs: Array,
    arithmetic: Arithmetic,
    transposed: bool = False,
) -> Quotient:
    """Return `TransitionOperator.solve`, in `Bounds` too."""
    if not len(subset):
        return Quotient(rhs)
    if isinstance(arithmetic, Bounds):
        return Quotient(arithmetic.solve(subset, rhs, transposed))
    return operator.solve(subset, rhs, arithmetic, transposed=transposed)


def discounted(
    operator: TransitionOperator, rhs: Array, discount: Expression, arithmetic: Arithmetic
) -> Quotient:
    """Return x with ``(I - discount * P) x = rhs``. In `FLOATS`, `rhs` must be nonnegative."""
    if isinstance(arithmetic, Bounds):
        return Quotient(arithmetic.solve(np.arange(operator.size), rhs, discount=discount))
    # A discount is a leak: at each step the chain stops with the chance 1 - discount.
    stopping, factor = arithmetic.number(1 - discount), arithmetic.number(discount)
    if isinstance(arithmetic, Floats):  # tiny weights are left alone, so that none underflows
        matrix, totals = operator.faithful_weights(operator.size, arithmetic)
        return solve_leaky(matrix, totals / factor * stopping, totals / factor * rhs, arithmetic)
    matrix = operator.probabilities(arithmetic)
    rates = with_values(matrix, stored_values(matrix) * factor)
    return solve_leaky(rates, np.full(operator.size, stopping), rhs, arithmetic)


class Bounds(Arithmetic):
    """`Bounded` arrays, and solves on one operator that give them.

    If `is_rough`, a model's float probabilities serve as its entries, with their `float_error`.
    If it `is_quick`, it guesses by one LU factorisation, has some 90 bits in a dense product, and
    gives entries far below the largest an absolute bound.
    """

    entry_bytes = 100
    entry_seconds = 1e-7
    way_out = FLOATS.way_out

    def __init__(
        self, operator: TransitionOperator, is_rough: bool, is_quick: bool = False
    ) -> None:
        self.operator, self.is_rough, self.is_quick = operator, is_rough, is_quick
        self._slices = 2 if is_quick else 3
        self._guessers: dict[tuple[bytes, float], Callable[[Array, bool], Array]] = {}

    def number(self, value: Any) -> Any:
        return self.array([value])[0]

    def array(self, values: Any) -> Any:
        if isinstance(values, Bounded) or getattr(values, "dtype", None) == np.float64:
            return Bounded.of(values)
        return self.enclosing(lambda balls: balls.array(values))

    def enclosing(self, compute: Callable[[Arithmetic], Array]) -> Any:
        """Return an array that is computed in balls."""
        with working_precision(_BALL_BITS):
            return Bounded.of_balls(compute(Balls(_BALL_BITS)))

    def full(self, shape: int | tuple[int, ...], value: Any) -> Any:
        return Bounded.of(np.zeros(shape)) + self.number(value)

    def zeros(self, shape: int | tuple[int, ...]) -> Any:
        return Bounded.of(np.zeros(shape))

    def identity(self, size: int) -> Any:
        return Bounded.of(np.eye(size))

    @cached_property
    def _weights(self) -> tuple[Matrix, Array, float]:
        """Return the weights in two parts, and the share of their sum that each may be off by."""
        operator = self.operator
        require_affordable(
            f"Bounding the rounding of {magnitude(operator.n_entries)} entries",
            memory=(40 if operator.has_short_weights else self.entry_bytes) * operator.n_entries,
            way_out=self.way_out,
        )
        if operator.has_short_weights:
            matrix, drift = operator.weights(FLOATS).matrix, 0.0
        elif self.is_rough and operator.float_error is not None:
            matrix, drift = operator.probabilities(FLOATS), 1.01 * operator.float_error
        else:
            with working_precision(_BALL_BITS):
                matrix = operator.weights(Balls(_BALL_BITS)).matrix
                parts = Bounded.of_balls(stored_values(matrix))
            return with_values(matrix, parts.high), parts.low, 1.01 * ROUNDING
        return matrix, np.broadcast_to(0.0, stored_values(matrix).shape), drift

    @cached_property
    def _dropped(self) -> float:
        """A bound on each true weight that `_moves` leaves out, or 0 if it leaves out none."""
        values = stored_values(self._weights[0])
        tiny, dropped = [_QUICKLY_DROPPED] * 2 if self.is_quick else (_UNDERFLOWS, _DROPPED)
        return 2 * dropped if np.any((values > 0) & (values < tiny)) else 0

    @cached_property
    def _outward(self) -> BoundedMatrix:
        matrix, low, _ = self._weights
        states = np.arange(len(matrix))
        moves = by_row(matrix, states) != _by_column(matrix, states)
        if self._dropped:
            moves &= stored_values(matrix) >= self._dropped / 2
        parts = np.where(moves, stored_values(matrix), 0), low * moves if low.any() else low
        high, rest = (with_values(matrix, part) for part in parts)
        return BoundedMatrix(high, rest)

    def _moves(self, transposed: bool) -> BoundedMatrix:
        """Return the weights off the diagonal."""
        return self._outward.T if transposed else self._outward

    def row(self, index: int) -> Any:
        """Return the probabilities of the steps out of one state."""
        matrix, low, drift = self._weights
        place = (np.array([index]), np.arange(len(matrix)))
        parts = (submatrix(part, *place) for part in (matrix, with_values(matrix, low)))
        high, rest = (to_dense(part, FLOATS)[0] for part in parts)
        weights = Bounded(high, rest, np.zeros_like(high))
        weights[is_tiny := (high > 0) & (high < self._dropped / 2)] = 0
        error = drift * weights.high + self._dropped * is_tiny
        return weights.widened(error) / self._sums[1][index]

    def step_into(self, goal: Array, sources: Array) -> Array:
        """Return the chance of a step into the mask `goal`, from each of `sources` outside it."""
        entering = self._moves(False).times(goal[:, None].astype(float), self._slices)
        error = self._weights[2] * entering.high + self._dropped * len(goal)
        chances: Any = entering.widened(error) / self._sums[1]
        return cast(Array, chances[sources, 0])

    @cached_property
    def _sums(self) -> tuple[Bounded, Bounded]:
        """Return what leaves each state, for the weights as held, and the true row totals."""
        matrix, low, drift = self._weights
        leaving = self._moves(False).times(np.ones((len(matrix), 1)), self._slices)
        totals = leaving + _diagonal(matrix) + _diagonal(with_values(matrix, low))
        return leaving, totals.widened(drift * totals.high + self._dropped * len(matrix))

    def solve(
        self,
        subset: Array,
        rhs: Any,
        transposed: bool = False,
        guess: Array | None = None,
        discount: Expression = ONE,
    ) -> Any:
        """Return `TransitionOperator.solve` for a vector of any signs, with Q times `discount`.

        A `guess` at a nonnegative solution spares a float solve.
        """
        # I - discount * Q is the discount times I - Q + odds * I.
        odds = None if discount == ONE else self.number((1 - discount) / discount)
        rhs = rhs if odds is None else rhs / self.number(discount)
        roughly = self._guesser(subset, transposed, 0.0 if odds is None else float(odds.high))

        def applied(guess: Array, slices: int) -> tuple[Bounded, Bounded]:
            x, product = self._applied(subset, transposed, self._resolved(guess), slices)
            return x, product if odds is None else product + x * odds

        values = rhs.high[:, None]
        if values.min() >= 0:
            first = scale = roughly(values) if guess is None else guess[:, None]
        else:
            gains, losses = np.hsplit(roughly(np.hstack(_by_sign(values))), 2)
            first, scale = gains - losses, gains + losses
        return self._corrected(subset, first, scale, rhs[:, None], applied, roughly)[:, 0]

    def inverse(self, subset: Array) -> Any:
        """Return ``(I - Q)**-1``, Q being P on `subset`."""
        identity = np.eye(len(subset))
        guess = self._resolved(self._guesser(subset, False, 0.0)(identity))
        roughly = partial(multiply, guess, arithmetic=FLOATS)
        applied = partial(self._applied, subset, False)
        return self._corrected(subset, guess, guess, Bounded.of(identity), applied, roughly)

    def summed(self, earned: Bounded, steps: int, discount: Expression) -> Any:
        """Return the sum of ``(discount * P)**t @ earned`` over t below `steps`, at least 1.

        Float steps guess the sums. Their errors obey the same recursion, with the residuals as
        rewards, so float steps find those too. P makes no absolute error larger.
        """
        step, factor = self.operator.float_step(), self.number(discount)
        share, states = compounded(step.rounding, roundings=4), np.arange(step.size)
        total, correction, error = earned.high, earned.low, earned.radius.max()
        at_once = 1 + _SUMS_AT_ONCE // step.size
        for done in range(1, steps, at_once):
            guesses = [total]
            for _ in watched(range(min(at_once, steps - done))):
                guesses.append(total := earned.high + step.pull(total) * factor.high)
            columns = np.column_stack(guesses)
            before, drift = self._applied(states, False, columns[:, :-1], 1)
            residuals = earned[:, None] + (before - drift) * factor - columns[:, 1:]
            for residual, radius in zip(*(part.T for part in residuals.floats()), strict=True):
                size = float(np.abs(correction).max() + np.abs(residual).max())
                error += radius.max() + share * size + step.underflow(step.size * size)
                correction = residual + step.pull(correction) * factor.high
        return (Bounded.of(total) + correction).widened(error * UPWARD)

    def _guesser(self, subset: Array, transposed: bool, odds: float) -> Callable[[Array], Array]:
        """Return an untrusted solver of ``I - Q + odds * I`` for nonnegative columns."""
        if not (self.is_quick or odds):
            in_floats = partial(
                self.operator.solve, subset, arithmetic=FLOATS, transposed=transposed
            )
            return lambda sides: in_floats(sides).divided()
        totals = self.operator.faithful_weights(len(subset), FLOATS).totals[subset, None]
        if (key := (subset.tobytes(), odds)) not in self._guessers:
            rates, leak = self.operator.restricted(subset, FLOATS)
            leak = leak + odds * totals[:, 0]
            self._guessers[key] = (self.is_quick and rough_solver(rates, leak)) or (
                lambda sides, turned: solve_leaky(rates, leak, sides, FLOATS, turned).divided()
            )
        solver = self._guessers[key]

        @np.errstate(under="ignore")
        def roughly(sides: Array) -> Array:
            found = solver(sides, True) * totals if transposed else solver(sides * totals, False)
            if not np.isfinite(found).all():
                raise FloatsExhausted
            return found

        return roughly

    def _resolved(self, guess: Array) -> Array:
        """Return the columns; if quick, without entries whose products might underflow."""
        if not self.is_quick:
            return guess
        sizes = np.abs(guess)
        return np.where(sizes < _RESOLVED * sizes.max(axis=0), 0, guess)

    def _corrected(
        self,
        subset: Array,
        guess: Array,
        scale: Array,
        rhs: Bounded,
        applied: Callable[[Array, int], tuple[Bounded, Bounded]],
        roughly: Callable[[Array], Array],
    ) -> Bounded:
        """Return N times `rhs`, where N >= 0 is the inverse of the matrix that is `applied`.

        `roughly` applies N in floats, and `scale` is about ``N |rhs|``. Neither is trusted: the
        error is bounded by a `Majorant`.
        """
        solution, product = applied(guess, self._slices)
        residual = rhs - product
        leaving, totals = (part.high[subset] for part in self._sums)
        # The test vector v answers what no correction removes: the radius of the residual.
        floor = residual.radius + _SMOOTHING * self._resolved(scale) * (leaving / totals)
        floor += self.is_quick * _RESOLVED * scale.max(axis=0)
        gains, losses, test = np.hsplit(roughly(np.hstack([*_by_sign(residual.high), floor])), 3)
        fewer = self._slices - self.is_quick  # these two are small
        reach, image = applied(test, fewer)
        majorant = Majorant(reach.upper(), image.high - 2 * image.floats()[1])
        part, product = applied(gains - losses, fewer)
        return (solution + part).widened(majorant.error((residual - product).upper()))

    def _applied(
        self, subset: Array, transposed: bool, guess: Array, slices: int
    ) -> tuple[Bounded, Bounded]:
        """Return an x next to `guess`, and ``(I - Q) x``, or the product with the transpose."""
        leaving, totals = (part[subset] for part in self._sums)
        # With T the totals and W the weights, T (I - Q) = diag(leaving) - (W off its diagonal).
        scaled = guess / totals.high if transposed else guess
        padded = np.zeros((self.operator.size, guess.shape[1]))
        padded[subset] = scaled
        product = leaving * scaled - self._moves(transposed).times(padded, slices)[subset]
        if drift := self._weights[2]:
            product = product.widened(drift * self._exposure(padded, transposed)[subset])
        if self._dropped:  # each adds to what leaves one state, and to what enters another
            sizes = np.abs(scaled)
            product = product.widened(self._dropped * (len(padded) * sizes + sizes.sum(axis=0)))
        return (totals * scaled, product) if transposed else (Bounded.of(guess), product / totals)

    def _exposure(self, values: Array, transposed: bool) -> Array:
        """Bound the change in ``T (I - Q) values`` if each weight moves by all of its size."""
        weights = self._moves(transposed).high
        if transposed or values.shape[1] > 1:
            sizes = np.abs(values)
            total: Array = multiply(weights, sizes, FLOATS) + self._sums[0].high * sizes
            return total
        # Only differences count, which are small where the chain lingers.
        gaps = np.abs(by_row(weights, values[:, 0]) - _by_column(weights, values[:, 0]))
        return row_sums(with_values(weights, stored_values(weights) * gaps), FLOATS)[:, None]


def _by_sign(values: Array) -> list[Array]:
    """Return the positive and the negative part, since a float solve takes no signs."""
    return [np.maximum(values, 0), np.maximum(-values, 0)]


def _by_column(matrix: Matrix, vector: Array) -> Array:
    """Spread one value per column so that it lines up with `stored_values`."""
    return vector[matrix.indices] if isinstance(matrix, SparseMatrix) else vector


def _diagonal(matrix: Matrix) -> Array:
    """Return the diagonal of floats, as a column."""
    return (matrix.to_scipy() if isinstance(matrix, SparseMatrix) else matrix).diagonal()[:, None]
