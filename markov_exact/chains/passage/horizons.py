"""Rewards summed over a fixed number of steps, or discounted for ever."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    FloatsExhausted,
    Scalar,
)
from markov_exact.arithmetic.evaluation import Inputs, evaluate, evaluate_number
from markov_exact.arithmetic.expression import ONE, ZERO, Expression
from markov_exact.arithmetic.values import Number, Quotient
from markov_exact.chains.float_bounds import Bounds, discounted, subtracting
from markov_exact.chains.input.rewards import RewardLevels
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition
from markov_exact.chains.passage.first_passage import answer_inputs
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.structure.reachability import distances
from markov_exact.chains.transient.advance import product_seconds, step_seconds
from markov_exact.chains.transient.object_laws import following_seconds
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.linalg.powers.squaring import repeated_squares
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED, compounded

_BALLS = Balls(128)  # about those that take over from floats


def reduced_for(operator: TransitionOperator, reward: RewardLevels) -> Reduction:
    """Return the smallest lumping on whose blocks `reward` is constant."""
    return reduced(operator, Preserves.PASSAGE, reward.sets() if operator.reductions() else [])


def summed_rewards(
    operator: TransitionOperator,
    reward: RewardLevels,
    steps: int | None,
    discount: Expression,
    digits: int | None,
) -> tuple[Quotient, Partition, Callable[[], Number]]:
    """Return the mean of ``sum(discount**t * reward(X_t))`` over t below `steps`, or over all t.

    The values of the blocks come with a function for their average, which may cancel.
    """
    reduction = reduced_for(operator, reward)
    inputs = Inputs.of(operator, reward.inputs, discount)
    if steps is not None:
        inputs = answer_inputs(reduction.small, inputs, digits, steps)
    if discount.exact() == ZERO and steps != 0:
        steps = 1
    sums = _Sums(reduction, reward, steps, discount.exact(), inputs, digits)
    return evaluate(sums.totals, inputs, digits, what="A reward"), reduction.partition, sums.mean


@dataclass(frozen=True)
class _Sums:
    reduction: Reduction
    reward: RewardLevels
    steps: int | None
    discount: Expression
    inputs: Inputs
    digits: int | None

    def totals(self, arithmetic: Arithmetic) -> Quotient:
        """Return the expected sum from each block."""
        if self._may_cancel(arithmetic):
            chain, formula = self.reduction.small, lambda bounds: self.totals(bounds).divided()
            return Quotient(subtracting(formula, chain, arithmetic, cancels_little=True))
        earned = arithmetic.array(self.reward.amounts)[self.reward.marks(self.reduction)]
        if isinstance(arithmetic, Floats) and earned.min() < 0:
            return Quotient(-self._summed(np.abs(earned), arithmetic).divided())
        return self._summed(earned, arithmetic)

    def mean(self) -> Number:
        """Return the expected sum from a uniform start."""
        partition = self.reduction.partition

        def formula(arithmetic: Arithmetic) -> Scalar:
            terms = self.totals(arithmetic).divided() * arithmetic.array(partition.sizes)
            return terms.sum() / arithmetic.number(partition.n_states)

        def compute(arithmetic: Arithmetic) -> Scalar:
            if self._may_cancel(arithmetic):
                return subtracting(formula, self.reduction.small, arithmetic, cancels_little=True)
            return formula(arithmetic)

        return evaluate_number(compute, self.inputs, self.digits, what="A mean reward")

    def _may_cancel(self, arithmetic: Arithmetic) -> bool:
        if not isinstance(arithmetic, Floats):
            return False
        amounts = arithmetic.array(self.reward.amounts)
        return bool(amounts.min() < 0 < amounts.max())

    def _summed(self, earned: Array, arithmetic: Arithmetic) -> Quotient:
        chain = self.reduction.small
        if self.steps is not None:
            return Quotient(_until(chain, earned, self.steps, self.discount, arithmetic))
        return discounted(chain, earned, self.discount, arithmetic)


def _until(
    chain: TransitionOperator,
    earned: Array,
    steps: int,
    discount: Expression,
    arithmetic: Arithmetic,
) -> Array:
    """Return the sum of ``(discount * P)**t @ earned`` over t below `steps`."""
    if steps < 2:
        return earned if steps else arithmetic.zeros(chain.size)
    stepped_in = FLOATS if isinstance(arithmetic, Bounds) else arithmetic
    stepping = min(steps, 10**100) * step_seconds(chain, 1, stepped_in)
    doubling = steps.bit_length() * product_seconds(chain.size, stepped_in)
    if isinstance(stepped_in, Floats):
        doubling = steps.bit_length() * product_seconds(chain.size, _BALLS)
        if doubling < stepping:
            raise FloatsExhausted("squaring doubles their error")
    seconds = min(stepping, doubling)
    if arithmetic.is_exact:  # the numbers grow with each step, as those of the laws do
        n_laws = 1 if stepping <= doubling else chain.size
        if discount != ONE:  # its powers make every number longer, the more so with a symbol
            growth = min(steps, 10**50) ** (2 if discount.symbols else 1)
            seconds *= 1 + growth * len(str(discount)) / 100
        seconds += following_seconds(chain, n_laws, [steps], arithmetic)
    require_affordable(
        f"Summing rewards over {magnitude(steps)} steps on {magnitude(chain.size)} states",
        seconds=seconds,
        way_out="take fewer steps" + ", or use numbers and digits=" * arithmetic.is_exact,
    )
    if isinstance(arithmetic, Bounds):
        return cast(Array, arithmetic.summed(cast(Any, earned), steps, discount))
    factor = arithmetic.number(discount)
    if isinstance(arithmetic, Floats):
        return _in_floats(chain, earned, steps, factor)
    total = earned
    if stepping <= doubling:
        for _ in watched(range(steps - 1)):
            total = earned + chain.pull(total, arithmetic) * factor
        return total
    # `earned` is the sum over 1, 2, 4, ... steps, and `power` the matrix of as many.
    powers = repeated_squares(chain.dense(arithmetic) * factor, arithmetic.matmul)
    total = arithmetic.zeros(chain.size)
    for level, power in enumerate(islice(powers, steps.bit_length())):
        if steps >> level & 1:
            total = earned + arithmetic.matmul(power, total)
        earned = earned + arithmetic.matmul(power, earned)
    return total


def _in_floats(chain: TransitionOperator, earned: Array, steps: int, factor: float) -> Array:
    """Return `_until` for rewards that are not negative, so that relative errors only add up."""
    step, total = chain.float_step(), earned
    # Besides the step, the discount is rounded, and so are a product, a reward and a sum.
    if compounded(steps * compounded(step.rounding, roundings=4)) > ERROR_ALLOWED:
        raise FloatsExhausted("rounding adds up over so many steps")
    for _ in watched(range(steps - 1)):
        total = earned + step.pull(total) * factor
    # Exact sums rise with the steps, and P makes no absolute error larger.
    lost = 2 * steps * step.underflow(2 * float(total.sum()))
    in_reach = distances(chain, earned > 0, np.ones(chain.size, dtype=bool)) < steps
    if np.any(total[in_reach] < lost * 1e11):
        raise FloatsExhausted("underflow may reach the digits of a small sum")
    return np.where(in_reach, total, 0.0)
