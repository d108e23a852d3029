"""`RuntimeBound`: what a theorem gives for a chain, and the states that limit it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Scalar
from markov_exact.arithmetic.encoding import number_text
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.values import Number, publish_array
from markov_exact.chains.passage.descent import Descent, Stage, Theorem
from markov_exact.chains.passage.first_passage import answer_inputs


@dataclass(frozen=True)
class RuntimeBound:
    """A bound `value` on a mean passage time.

    `rates` maps each state that limits it to its rate: one state for a drift theorem, and one for
    each fitness level. `state` and `rate` are the pair with the lowest rate.
    """

    value: Number
    state: Hashable
    rate: Number
    rates: dict[Hashable, Number]

    def __repr__(self) -> str:
        value, rate = number_text(self.value), number_text(self.rate)
        return f"RuntimeBound(value={value}, state={self.state!r}, rate={rate})"


def runtime_bound(descent: Descent, theorem: Theorem, digits: int | None) -> RuntimeBound:
    """Return what the theorem gives, once every rate that it divides by is proved positive."""
    theorem = theorem._replace(stages=cache(theorem.stages))

    def total(arithmetic: Arithmetic) -> Array:
        weights = [_weight(stage, arithmetic) for stage in theorem.stages(arithmetic)]
        return np.array([(weights / _rates(theorem, arithmetic)).sum()], object)

    limiting = map(descent.name, _limiting(descent, theorem, digits))
    found = _numbers(descent, partial(_rates, theorem), descent.inputs, digits)
    rates = dict(zip(limiting, found, strict=True))
    state = min(rates, key=lambda name: _key(rates[name]))
    (value,) = _numbers(descent, total, theorem.weights, digits)
    return RuntimeBound(value, state, rates[state], rates)


def extreme_rate(descent: Descent, theorem: Theorem, digits: int | None) -> Number:
    """Return the rate that a drift theorem would divide by, whatever its sign."""
    return _numbers(descent, partial(_rates, theorem), descent.inputs, digits)[0]


def _numbers(
    descent: Descent, compute: Callable[[Arithmetic], Array], inputs: Inputs, digits: int | None
) -> list[Number]:
    source = answer_inputs(descent.small, inputs, digits)
    values = evaluate(compute, source, digits, what="The bound", cancels=True)
    return list(publish_array(values).tolist())


def _rates(theorem: Theorem, arithmetic: Arithmetic) -> Array:
    pick = arithmetic.largest if theorem.is_lower else arithmetic.smallest
    return np.fromiter((pick(stage.rates) for stage in theorem.stages(arithmetic)), object)


def _weight(stage: Stage, arithmetic: Arithmetic) -> Scalar:
    if stage.visits is None:
        return stage.weight()
    return stage.weight() + stage.earlier * arithmetic.smallest(stage.visits)


def _limiting(descent: Descent, theorem: Theorem, digits: int | None) -> list[int]:
    """Return each stage's limiting state. Signs are exact, and the order holds to `digits`."""
    kind, is_rational = descent.inputs
    refuse_symbols(
        kind, "Finding the state that limits the bound", "state an inequality with a claim"
    )
    groups: list[Array] = []

    def every_rate(arithmetic: Arithmetic) -> Array:
        groups[:] = [stage.states for stage in theorem.stages(arithmetic)]
        return np.concatenate([stage.rates for stage in theorem.stages(arithmetic)])

    # Intervals, since a float could not tell a tiny rate from 0.
    inputs = Inputs(Kind.IRRATIONAL if kind is Kind.FLOAT else kind, is_rational)
    rates = _numbers(descent, every_rate, inputs, digits)
    rate_of = dict(zip(np.concatenate(groups).tolist(), map(_key, rates), strict=True))
    pick = max if theorem.is_lower else min
    limiting = [pick(group.tolist(), key=rate_of.__getitem__) for group in groups]
    for block in limiting:
        if rate_of[block] <= 0:
            size = "negative" if rate_of[block] else "0"
            best = ", and no greater elsewhere" * theorem.is_lower
            raise descent.failure(block, f"the {theorem.rate_name} is {size}{best}")
    return limiting


def _key(number: Any) -> Any:
    return getattr(number, "midpoint", number)
