"""The mean of a function of the state under a law, in the law's kind of number."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Balls, Scalar
from markov_exact.arithmetic.evaluation import FLOAT_DIGITS, Inputs, evaluate_number
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.precision import bits_for, working_precision
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Number, Quotient, publish
from markov_exact.chains.input.rewards import RewardLevels
from markov_exact.chains.partitions import Partition, Singletons
from markov_exact.errors import FloatRangeError
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED

# The last leaves less than the smallest float of a sum of terms up to the largest.
_DIGITS_TRIED = (FLOAT_DIGITS + 3, 40, 330, 640)
_LEAST_MASS = 1e-280  # a smaller one could underflow in a product, and is only bounded
_SUM_ERROR = 1e-12  # of the amounts as floats, and of a pairwise sum


def kind_of(masses: Quotient) -> Inputs:
    """Return the kind of number that a law is held in."""
    kinds = {Interval: Kind.IRRATIONAL, RationalFunction: Kind.SYMBOLIC, np.float64: Kind.FLOAT}
    kind = kinds.get(type(masses.numerators[0]), Kind.RATIONAL)
    return Inputs(kind, kind in (Kind.RATIONAL, Kind.FLOAT))


def expectation(
    masses: Quotient,
    partition: Partition,
    f: RewardLevels,
    again: Callable[..., Any] | None,
    error: float | None = None,
) -> Number:
    """Return the mean of `f`. ``again(digits=)`` computes a float law afresh, in intervals.

    Only the float law of a run has no `again`; the run's `error_bound` then covers the mean.
    A float law's relative `error`, if it is known, leaves room for signs to cancel.
    """
    law = kind_of(masses)
    inputs = Inputs.of(law, f.inputs)
    total = partial(_total, masses, partition, f)
    if law.kind in (Kind.RATIONAL, Kind.SYMBOLIC):
        return evaluate_number(total, inputs, what="The expectation", cancels=True)
    refuse_symbols(inputs.kind, "A mean under a law of intervals", "use an exact law")
    if law.kind is Kind.IRRATIONAL:
        return _enclosure(masses, partition, f)
    cancels = _has_both_signs(f)
    if again is None:  # the law promises an absolute error, to which the sum must add nothing
        return evaluate_number(total, inputs, what="The expectation", cancels=cancels)
    if error or not cancels:
        is_tiny = masses.numerators < _LEAST_MASS
        kept = Quotient(np.where(is_tiny, 0.0, masses.numerators), masses.denominator)
        mean = evaluate_number(partial(_total, kept, partition, f), inputs, what="The expectation")
        sizes = partial(_total_size, partition, f)
        # Terms of one sign make a sum that is as good, relatively, as they are.
        doubt = (error + _SUM_ERROR) * sizes(kept.numerators) if cancels and error else 0.0
        lost = sizes(is_tiny * _LEAST_MASS) if is_tiny.any() else 0.0
        if doubt <= ERROR_ALLOWED * abs(mean) and lost <= 10.0**-FLOAT_DIGITS * abs(mean):
            return mean
    for digits in _DIGITS_TRIED:
        sharper = again(digits=digits)
        bounds = _enclosure(sharper.entries, sharper.partition, f)
        if bounds.is_narrow(FLOAT_DIGITS) or max(-bounds.low, bounds.high) < fmpq(1, 2**1022):
            return publish(float(bounds))
    raise FloatRangeError(
        "The function has both signs, so its terms may cancel the nine digits of this float law; "
        "compute the law with digits=, or take the means of the two signs apart."
    )


def _terms(masses: Array, partition: Partition, f: RewardLevels, arithmetic: Arithmetic) -> Array:
    blocks = partition.blocks_of(f.indices)
    terms: Array = arithmetic.array(masses[blocks]) * arithmetic.array(f.amounts)[f.codes]
    if not isinstance(partition, Singletons):
        terms = terms / arithmetic.array(partition.sizes[blocks])
    return terms


def _total(
    masses: Quotient, partition: Partition, f: RewardLevels, arithmetic: Arithmetic
) -> Scalar:
    total = _terms(masses.numerators, partition, f, arithmetic).sum(initial=arithmetic.number(0))
    return total if masses.denominator is None else total / arithmetic.number(masses.denominator)


def _enclosure(masses: Quotient, partition: Partition, f: RewardLevels) -> Interval:
    digits = masses.numerators[0].digits
    balls = Balls(bits_for(2 * digits + 30))
    with working_precision(balls.bits):
        bounds = Interval.from_ball(_total(masses, partition, f, balls))
    return Interval(bounds.low, bounds.high, digits)


def _has_both_signs(f: RewardLevels) -> bool:
    amounts = f.amounts
    signs = np.sign(amounts) if amounts.dtype != object else [sign(x.exact()) for x in amounts]
    return bool(np.min(signs) < 0 < np.max(signs))


def _total_size(partition: Partition, f: RewardLevels, masses: Array) -> float:
    """Return the sum of the moduli of the terms, or infinity if that is past the floats."""

    def compute(arithmetic: Arithmetic) -> Scalar:
        return abs(_terms(masses, partition, f, arithmetic)).sum(initial=arithmetic.number(0))

    try:
        return float(evaluate_number(compute, Inputs(Kind.FLOAT, False)))
    except FloatRangeError:
        return math.inf
