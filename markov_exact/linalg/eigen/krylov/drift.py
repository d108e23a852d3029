"""Undo the drift of a large sparse matrix, which makes its eigenvalues ill-conditioned.

Stop the chain at its likeliest state, and let l and r be the left and right Perron vectors of what
is left. They are the envelopes of the slow modes, so a diagonal similarity by ``sqrt(l / r)`` gives
those modes a good condition. For a reversible chain that is the root of the stationary law.

The similarity is by powers of 2, and so is exact. Its choice is a guess, and is not trusted.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.csgraph import dijkstra

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import checkpoint
from markov_exact.linalg.eigen.balancing import least_sum_heights
from markov_exact.linalg.eigen.krylov.lanczos import Product
from markov_exact.linalg.matrices import SparseMatrix
from markov_exact.linalg.rounding.float_step import LEAST_ENTRY, FloatStep, MatrixStep, compounded
from markov_exact.linalg.sparse_factors import SparseFactors

ABOVE_ONE = 1 + 1e-9
_LONG = 300  # states from end to end, over which a drift may span more than floats do
_FLOOR = 1e-140
_MODE_SPACING = 30  # over the length squared, it is about how far apart the slow modes are
_MOST_ROUNDS, _SOLVES_IN_A_ROUND, _POWERS_FOR_A_LENGTH = 16, 8, 20
_STOPPING = 10.0  # the rate at which mass is taken from the likeliest state
_LONGEST_PERIOD, _OUT_OF_PHASE = 12, 0.02


class Undrifted(NamedTuple):
    """A `step` similar to the given one, whose slow modes have moduli near the `edge`.

    They come in `period` directions, if the chain is periodic but for its boundary. If the
    given step is stochastic, `rises` may hold the power of 2 by which each entry was multiplied.
    """

    step: MatrixStep
    edge: float = 1.0
    period: int = 1
    rises: Array | None = None

    def changes(self, columns: Array) -> tuple[Array, Array]:
        """Return ``pull(columns) - columns``, and bounds on its errors, underflow aside.

        The given rows sum to 1, so it is a sum over the differences between neighbours. Those of a
        slow mode are small, and each has only a relative error.
        """
        matrix = self.step.matrix
        assert isinstance(matrix, SparseMatrix) and self.rises is not None
        here = np.ldexp(columns[matrix.rows()], -self.rises[:, None])
        terms = matrix.data[:, None] * (columns[matrix.indices] - here)
        sums, sizes = (np.add.reduceat(x, matrix.indptr[:-1]) for x in (terms, np.abs(terms)))
        roundings = 2 * int(np.diff(matrix.indptr).max()) + 4
        return sums, compounded(self.step.entry_error, roundings=roundings) * sizes


@np.errstate(all="ignore")
def undrifted(step: MatrixStep, is_closed: bool, length: float, may_factor: bool) -> Undrifted:
    """Balance an irreducible sparse step, whose graph has about this `length` from end to end."""
    matrix = step.matrix
    assert isinstance(matrix, SparseMatrix)
    if not matrix.data.min() > LEAST_ENTRY:  # a similarity would magnify what underflow has lost
        return Undrifted(step)
    is_short = length <= _LONG
    heights = least_sum_heights(matrix) if may_factor and not is_short else np.zeros(step.size)
    stops, envelope, edge = np.zeros(step.size), np.ones(step.size), ABOVE_ONE

    def iterated(repeats: int) -> tuple[Array, Array, float, float]:
        """Move the envelope towards l and r. Also return a guess at their root, and a bound."""
        scaled = _similar(matrix, heights).to_scipy()
        if may_factor:
            solve = SparseFactors(diags_array(edge + stops) - scaled).solve
            push, pull = (lambda x: solve(x, "T")), solve
        else:  # a lazy step, so that a period does no harm
            lazy = diags_array(1 / (1 + stops)) @ (scaled + diags_array(np.full(step.size, 0.2)))
            push, pull = lazy.T.tocsr().dot, lazy.dot
            repeats = int(_POWERS_FOR_A_LENGTH * length)
        left, right = _repeated(push, envelope, repeats), _repeated(pull, envelope, repeats)
        image = scaled @ right - stops * right
        return left, right, left @ image / (left @ right), (image / right).max()

    if is_closed:
        left, right, *_ = iterated(_SOLVES_IN_A_ROUND if is_short else 1)
        stops[np.argmax(left * right)] = _STOPPING
        if is_short and np.isfinite(left + right).all():  # begin with the stationary law
            heights, envelope = np.log(left / right) / 2, np.sqrt(left * right)
    for _ in range(_MOST_ROUNDS):  # Noda's iteration, if it may factor
        left, right, guess, bound = iterated(_SOLVES_IN_A_ROUND)
        change = np.log(left / right) / 2
        if not np.isfinite(change).all():
            break
        heights, envelope = heights + change, np.sqrt(left * right)
        edge = min(edge, bound + 1e-12)
        is_near = edge - guess < _MODE_SPACING / length**2
        if (is_near and np.ptp(change) < 10) if may_factor else np.ptp(change) < 2:
            break

    exponents = np.rint(heights / np.log(2)).astype(np.int64)
    rises = exponents[matrix.rows()] - exponents[matrix.indices]
    entries = np.ldexp(matrix.data, rises)
    if not entries.max() < 2**10:
        return Undrifted(step)
    # One more rounding stands for the absolute error of an entry, which is now far smaller.
    balanced = MatrixStep(matrix.with_data(entries), compounded(step.entry_error, roundings=1))
    period = _period(_similar(matrix, heights), envelope)
    has_rises = is_closed and entries.min() > LEAST_ENTRY  # so that no entry has underflowed
    return Undrifted(balanced, edge, period, rises if has_rises else None)


class WeightedStep(FloatStep):
    """``W^-1 P W``, where W is near the `envelope` of the leading spectral projectors.

    Its entries are powers of 2, from 1 to `spread`. So they round nothing, barring underflow, and a
    step errs in each entry by the same share as before.
    """

    def __init__(self, step: FloatStep, envelope: Array) -> None:
        self._weights = np.ldexp(1.0, np.clip(np.frexp(envelope)[1], 0, 60))
        self._step, self.size, self.rounding = step, step.size, step.rounding
        self.spread = float(self._weights.max())

    def push(self, masses: Array) -> Array:
        return np.transpose(self._step.push((masses.T / self._weights).T).T * self._weights)

    def pull(self, values: Array) -> Array:
        return np.transpose(self._step.pull((values.T * self._weights).T).T / self._weights)

    def sharp_pull(self, values: Array) -> tuple[Array, float]:
        image, rounding = self._step.sharp_pull((values.T * self._weights).T)
        return (image.T / self._weights).T, rounding

    def underflow(self, total: float) -> float:
        # The second term is for the divisions here.
        return self.spread * (self._step.underflow(self.spread * total) + self.size * 2.0**-1020)


def _similar(matrix: SparseMatrix, heights: Array) -> SparseMatrix:
    return matrix.with_data(matrix.data * np.exp(heights[matrix.rows()] - heights[matrix.indices]))


def _repeated(product: Product, vector: Array, repeats: int) -> Array:
    for _ in range(repeats):
        checkpoint()
        vector = product(vector)
        vector = np.maximum(vector / vector.max(), _FLOOR)
    return vector


def _period(matrix: SparseMatrix, envelope: Array) -> int:
    """Return the longest period that nearly all the flow of the slowest mode keeps to."""
    rows, columns = matrix.rows(), matrix.indices
    flows = envelope[rows] * matrix.data * envelope[columns]
    levels = dijkstra(matrix.to_scipy(), indices=[int(envelope.argmax())], unweighted=True)[0]
    slips, few = levels[rows] + 1 - levels[columns], _OUT_OF_PHASE * flows.sum()
    periods = [p for p in range(1, _LONGEST_PERIOD + 1) if flows[slips % p != 0].sum() <= few]
    # A long path keeps to every period, and has none.
    return max(periods) if periods and math.lcm(*periods) == max(periods) else 1
