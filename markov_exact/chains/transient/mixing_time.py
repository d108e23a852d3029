"""The exact mixing time: the first step at which no start is farther than epsilon from pi."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array, Scalar
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import refuse_symbols
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.stationary.balance import only_recurrent_class, stationary_masses
from markov_exact.chains.structure import graph
from markov_exact.chains.transient.falling import CLEAR, FALLING, Bracket, Falling
from markov_exact.chains.transient.float_distances import DistanceCurve
from markov_exact.chains.transient.mixing_distance import (
    TOTAL_VARIATION,
    deviations,
    distances_from,
)
from markov_exact.chains.transient.power_lower_bounds import Ladder
from markov_exact.chains.transient.threshold_search import compare, read_threshold
from markov_exact.errors import NoUniqueAnswerError
from markov_exact.linalg.rounding.float_step import ENTRY_UNDERFLOW

_TIMES_AT_ONCE = 64


def mixing_time(operator: TransitionOperator, epsilon: Any, start: Start | None = None) -> int:
    """Return the least number of steps after which `start`, or each, is within `epsilon` of pi."""
    threshold = read_threshold(epsilon)
    refuse_symbols(operator.kind, _Mixing.what)
    if start is not None:
        refuse_symbols(start.kind, _Mixing.what)
    reduction = reduced(operator, Preserves.ENTRIES)
    question = _Mixing(reduction, threshold, start)
    only_recurrent_class(question.chain)
    if (period := graph.phases(question.chain)[0][0]) > 1:
        raise NoUniqueAnswerError(
            f"The chain has period {period}, so the law from a single state does not converge, and "
            "mixing times are found only for period 1; call distance_to_stationarity(steps, "
            "start), or use the lazy chain (P + I) / 2."
        )
    return FALLING.solve(question)


class _Mixing(Falling):
    what = "The mixing time"
    way_out = "call distance_to_stationarity(steps, start) for one start, at a few times"

    def __init__(self, reduction: Reduction, epsilon: Expression, start: Start | None) -> None:
        first = None if start is None else partial(start.masses, reduction.partition)
        source = Inputs.of(reduction.small, *filter(None, [start]))
        super().__init__(reduction.small, first, epsilon, source)
        self.reduction, self.start = reduction, start
        self._curve = DistanceCurve(reduction, [], start, LOOSE_FLOATS.number(epsilon))

    def at_first(self) -> int:
        def distance(arithmetic: Arithmetic) -> Scalar:
            pi = stationary_masses(self.chain, arithmetic)
            return TOTAL_VARIATION.at_first(self.reduction, pi, self.start, arithmetic)

        has_rare_state = self.start is None and self.reduction.partition.n_states > 1
        if has_rare_state and sign(1 - 2 * self.epsilon) > 0:  # pi gives it at most 1/2
            return 1
        return next(self._float_signs([0])) or compare(distance, self.epsilon, self.source)

    def values(self, laws: Quotient, arithmetic: Arithmetic) -> Array:
        gaps, denominator = deviations(laws, stationary_masses(self.chain, arithmetic), arithmetic)
        return Quotient(distances_from(gaps, 0, arithmetic), denominator).divided()

    def bracket(self, ladder: Ladder) -> Bracket:
        return partial(ladder.distance_bounds, other=ladder.limit())

    def _float_signs(self, times: list[int]) -> Iterator[int]:
        """Yield the sign of each distance less epsilon, or 0 where floats cannot tell."""
        level, self._curve.steps = self._curve.level, times
        found = self._curve.proved() if level > 1e-290 else {}
        for time in times:
            margin = found.get(time, level) - level
            yield int(np.sign(margin)) if abs(margin) > CLEAR * level else 0

    def in_floats(self) -> int | None:
        missed, span = -1, _TIMES_AT_ONCE  # the answer is over `missed`; look within `span` of it
        while True:
            stride = span // _TIMES_AT_ONCE
            times = list(range(missed + stride, missed + span + 1, stride))
            for time, margin in zip(times, self._float_signs(times), strict=True):
                if not margin:
                    return None
                if margin < 0:
                    if stride == 1:
                        return time
                    span = max(stride, _TIMES_AT_ONCE)
                    break
                missed = time
            else:
                span *= 4

    def seems_met(self, power: Array) -> bool:
        return bool(power.min(axis=0).sum() >= 1 / 2)

    def least_levels(self) -> int:
        # The laws from two states stay apart until one of those states has been left.
        size, margin = self.chain.size, 1 / 2 - LOOSE_FLOATS.number(self.epsilon)
        if size == 1 or margin <= 0 or self.start:
            return 0
        leaks = self.chain.float_matrix().dense.sum(axis=1, where=~np.eye(size, dtype=bool))
        return max(0, int(math.log2(margin / max(np.partition(leaks, 1)[1], ENTRY_UNDERFLOW))))
