"""Single steps of laws that are lifted as in `rounded_laws`, on only the states reached so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.limits import checkpoint
from markov_exact.linalg.matrices import SparseMatrix
from markov_exact.linalg.powers.rounded_laws import DROPPED, LIFT, RoundedLaws
from markov_exact.linalg.rounding.float_step import FloatStep, MatrixStep, compounded
from markov_exact.linalg.rounding.short_sums import sparse_roundings

_STEPS_BETWEEN_FLUSHES = 16
_FEW_STATES = 1000  # which take a step in about the time of the call


class LiftedPush(NamedTuple):
    """A `push` of lifted columns. It adds `rounding` to their error, and loses `loss`.

    If it is one sparse product, `forward` is the factor, and no state up to x leads past
    ``reach[x]``. States are mostly numbered along a line, or as they were found, so a law from
    one start then lies for a while on the first few.
    """

    push: Callable[[Array], Array]
    rounding: float
    loss: float
    forward: Any = None
    reach: Any = None

    @classmethod
    def of_step(cls, step: FloatStep) -> LiftedPush:
        """Return the step of a model that has no matrix."""
        return cls(step.push, step.rounding, step.size * (step.underflow(2 * LIFT) + DROPPED))

    @classmethod
    def of_matrix(cls, matrix: RoundedLaws) -> LiftedPush:
        """Return the step of a lifted matrix."""
        values, loss = matrix.values, matrix.lost + 2 * matrix.size * DROPPED
        if isinstance(values, SparseMatrix):
            forward = values.to_scipy().T.tocsr()
            terms = int(np.diff(forward.indptr).max())
            if sparse_roundings(terms) == terms:  # no hub calls for short sums
                ends = np.maximum.reduceat(values.indices, values.indptr[:-1])
                reach = np.maximum.accumulate(np.maximum(ends, np.arange(matrix.size)))
                rounding = compounded(matrix.error, roundings=terms)
                push = _lowering(forward.__matmul__)
                return cls(push, rounding, loss, forward, reach)
        step = MatrixStep(values, matrix.error)
        return cls(_lowering(step.push), step.rounding, loss)

    def after(self, laws: RoundedLaws, steps: int, masses: Array) -> RoundedLaws:
        """Return `masses` as what so many steps have made of `laws`."""
        error = compounded(laws.error, steps * self.rounding)
        return RoundedLaws(masses, error, (laws.lost + steps * self.loss) * (1 + 2 * error))

    def following(self, law: RoundedLaws) -> Iterator[Array]:
        """Yield the masses of one law, and those after each step. Final zeros may be left off."""
        masses, push, size = law.rows[0], self.push, law.size
        last = _last_held(masses)
        if self.forward is not None:
            masses = masses[: last + 1]  # so the first step cuts the matrix, or needs all of it
        for done in count(1):
            yield masses
            if len(masses) < size and (last := self.reach[last]) >= len(masses) - 1:
                # With room to spare, so that the matrix is cut only a few times.
                width = min(size, last + last // 4 + _FEW_STATES)
                masses = np.append(masses, np.zeros(width - len(masses)))
                push = self._on_first(width)
            masses = push(masses)
            if not done % _STEPS_BETWEEN_FLUSHES:
                masses[masses < DROPPED] = 0
                last = _last_held(masses) if len(masses) < size else last
            checkpoint()

    def _on_first(self, width: int) -> Callable[[Array], Array]:
        if width == len(self.reach):
            return self.push
        return _lowering(self.forward[:width, :width].__matmul__)


def filled(rows: Array, laws: Iterable[Array]) -> Array:
    """Write the next of `laws` from `following` into each of `rows`; return the part in use."""
    for row, masses in zip(rows, laws, strict=False):
        row[: len(masses)] = masses
    return rows[:, : len(masses)]


def _last_held(masses: Array) -> int:
    return len(masses) - 1 - int((masses[::-1] > 0).argmax())


def _lowering(product: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Return the product by a lifted matrix, without that matrix's lift."""

    def push(masses: Array) -> Array:
        later = product(masses)
        later *= 1 / LIFT
        return later

    return push
