"""Continuous time in stages, each with steps only as frequent as the states still held need.

A stiff chain often leaves its fast states for good, as in a death process. Once they hold less
than a lifted float can, ``I + (P - I) * 2**k`` takes ``2**k`` times fewer steps to the same law.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Array, FloatsExhausted
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.structure.graph import classes, is_known_primitive
from markov_exact.chains.structure.reachability import reached_before
from markov_exact.chains.structure.rounded_input import on_support
from markov_exact.chains.transient.advance import Advance, step_seconds
from markov_exact.linalg.matrices import SparseMatrix, off_diagonal, select
from markov_exact.linalg.powers import poisson
from markov_exact.linalg.powers.rounded_laws import LIFT, NEGLIGIBLE, RoundedLaws
from markov_exact.linalg.powers.stepping import LiftedPush
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.rounding.short_sums import sharp_row_sums
from markov_exact.methods import NO_GAIN, Cost

# The mean number of steps in a stage. In half as many, the chance of none is negligible.
_STAGE = 2048
_SPARE_STAGES, _MOST_LEVELS = 8, 100
_BUSIEST = 3 / 4  # a chance of moving, so that the chance of staying keeps its digits


def _most_stages(problem: Advance) -> int:
    return 2 * max(poisson.halvings(problem.times[-1]) - _STAGE.bit_length(), 0) + _SPARE_STAGES


def slowing_cost(problem: Advance) -> Cost | None:
    """Estimate the stages after which it gives up."""
    chain, times = problem.chain, problem.times
    if not problem.is_poisson or not poisson.is_long(times[0]) or is_known_primitive(chain):
        return None
    if (levels := poisson.halvings(times[-1])) > _MOST_LEVELS:
        return None
    steps = 2 * _STAGE * _most_stages(problem)
    if steps > 2**levels or classes(chain).is_closed.all():
        return NO_GAIN
    return Cost(steps * step_seconds(chain, 1, FLOATS), 100 * chain.n_entries)


def slowed(problem: Advance) -> Iterator[RoundedLaws]:
    """Yield the answers in turn, or give up if the chain does not slow down."""
    law, left = RoundedLaws(problem.laws.divided() * LIFT, 0.0, 0.0), list(problem.times)
    moves, level = _Moves(problem.chain), 0
    for _ in range(_most_stages(problem)):
        # Each time still to come must stay at least half a stage away.
        before, most = level, level + poisson.halvings(left[0]) - (_STAGE // 2).bit_length()
        step, level = moves.step(law, most)
        left = [mean * 2**before / 2**level for mean in left]
        means = [float(FLOATS.number(mean)) for mean in left]
        if count := int(np.searchsorted(means, 2 * _STAGE)):
            yield poisson.with_early_steps(
                poisson.mixtures(step, law, 0, means[:count], problem.values)
            )
        if not (left := [mean - _STAGE for mean in left[count:]]):
            return
        law = poisson.with_early_steps(poisson.mixtures(step, law, 0, [_STAGE], None))
    raise FloatsExhausted


class _Moves:
    """The lifted entries of a chain off its diagonal."""

    def __init__(self, chain: TransitionOperator) -> None:
        self.chain, self.matrix = chain, chain.lifted_matrix()
        self.moves = off_diagonal(on_support(chain, self.matrix.values))
        self.leaks, self.roundings = sharp_row_sums(self.moves)

    def step(self, law: RoundedLaws, most: int) -> tuple[LiftedPush, int]:
        """Return a step worth ``2**k`` of the chain's own from `law` on, and k, up to `most`."""
        matrix, held = self.matrix, law.rows[0] > 0
        reached = reached_before(self.chain, held, np.zeros_like(held))
        leaks: Array = self.leaks * reached  # the other states are never seen, and may stay put
        busiest = leaks.max() + matrix.lost + NEGLIGIBLE
        level = min(most, math.frexp(_BUSIEST * LIFT / max(busiest, 1.0))[1] - 1)
        if level <= 0:
            return LiftedPush.of_matrix(matrix), 0
        moves, states = select(self.moves, reached[self.moves.rows()]), np.arange(matrix.size)
        values = SparseMatrix.from_entries(
            np.append(moves.rows(), states),
            np.append(moves.indices, states),
            np.append(moves.data * 2.0**level, LIFT - leaks * 2.0**level),
            moves.shape,
        )
        # A leak is at most three times the rest of its row, which so has thrice its error.
        error = compounded(4 * matrix.error, roundings=4 * self.roundings + 1)
        lost = matrix.lost * 2.0 ** (level + 2)
        return LiftedPush.of_matrix(RoundedLaws(values, error, lost)), level
