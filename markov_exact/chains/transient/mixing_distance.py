"""Total variation between two laws, and how far a law is from the stationary one over time."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.answer_form import wants_floats
from markov_exact.arithmetic.arithmetics import (
    RATIONALS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    Scalar,
)
from markov_exact.arithmetic.evaluation import FLOAT_DIGITS, Inputs, evaluate, evaluate_number
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import (
    PrecisionTooLow,
    bits_for,
    read_digits,
    working_precision,
)
from markov_exact.arithmetic.values import Number, Quotient, publish
from markov_exact.chains.expectation import kind_of
from markov_exact.chains.input.starts import Start, read_start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.results import Distribution
from markov_exact.chains.stationary.balance import only_recurrent_class, stationary_masses
from markov_exact.chains.transient.advance import product_seconds, strides
from markov_exact.chains.transient.float_distances import DistanceCurve
from markov_exact.chains.transient.float_separations import SeparationCurve
from markov_exact.chains.transient.object_laws import following_seconds
from markov_exact.chains.transient.propagation import (
    advance,
    common_partition,
    point_masses,
    spread,
)
from markov_exact.chains.transient.worst_starts import worst_starts
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import (
    checkpoint,
    magnitude,
    memory_allowed,
    require_affordable,
    seconds_allowed,
)
from markov_exact.linalg.powers.squaring import repeated_squares, whole_numerators
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED
from markov_exact.linalg.row_pairs.contraction import require_digits_left

# In turn, the float laws of at least this error are computed again, with so many spare digits.
# The last leaves less than the smallest float.
_SHARPENINGS = ((1.0, 0), (ERROR_ALLOWED, 4), (0.0, 4), (0.0, 30), (0.0, 330))
_BITS_BEFORE_EXACT = 2048
_BITS_BEFORE_DEVIATION, _FEWEST_SQUARES = 300, 8


def total_variation(
    first: Distribution, second: Distribution, *, digits: int | None = None
) -> Number:
    """Return half the sum of the absolute differences of two laws on the same states.

    Parameters
    ----------
    first, second : Distribution
        Intervals are taken as bounds that cannot be narrowed any more, and the floats of a run as
        their binary values. Other float laws are computed again in intervals, where their
        difference would cancel digits.
    digits : int, optional
        Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

    Returns
    -------
    number
        The total variation distance, from 0 to 1.

    Examples
    --------
    >>> import markov_exact as mx
    >>> chain = mx.MarkovChain([[0, 1], ["1/3", "2/3"]])
    >>> mx.total_variation(chain.propagate(0, 1), chain.stationary_distribution())
    Exact(1, 4)
    """
    for law in (first, second):
        if not isinstance(law, Distribution):
            raise InputError(
                f"total_variation takes two Distributions, not {excerpt(law)}; "
                "chain.propagate(start, 0) makes one from a state or a mapping."
            )
    if first.states != second.states and (
        first.states.size != second.states.size or not all(x in second for x in first)
    ):
        raise InputError("The two laws are on different states; take both from one chain.")
    laws = first, second
    kinds = {kind_of(law.entries).kind for law in laws}
    rounded = [law for law in laws if kind_of(law.entries).kind is Kind.FLOAT]
    can_sharpen = any(law._rounding() for law in rounded)
    if first is second or Kind.SYMBOLIC in kinds or not can_sharpen:
        return _as_they_stand(first, second, digits)
    # A law given in intervals cannot be narrowed, so only an interval can say what is known.
    as_float = digits is None and Kind.IRRATIONAL not in kinds
    wanted = FLOAT_DIGITS if as_float else read_digits(digits)
    for worst, spare in _SHARPENINGS[0 if as_float else 2 :]:
        left, right = (x._sharper(wanted + spare) if x._rounding() >= worst else x for x in laws)
        distance: Any = _as_they_stand(left, right, digits)
        if isinstance(distance, Interval) and not distance.is_narrow(wanted):
            continue
        # A law's relative error moves the distance by no more than itself.
        if left._rounding() + right._rounding() <= ERROR_ALLOWED * float(distance):
            break
    return publish(float(distance)) if as_float else distance


def _as_they_stand(first: Distribution, second: Distribution, digits: int | None) -> Number:
    starts = [read_start(law, first.states) for law in (first, second)]
    partition = common_partition(starts[1], first.partition)

    def compute(arithmetic: Arithmetic) -> Scalar:
        left, right = (start.masses(partition, arithmetic) for start in starts)
        distance = distances_from(left[None], right, arithmetic)[0]
        if isinstance(arithmetic, Floats):
            # The laws are exact as given. Each is divided by a pairwise sum, at a cost of under
            # 100 roundings, which leaves nine digits of any difference that this lets pass.
            require_digits_left(distance, 1)
        return distance

    inputs = Inputs.of(*starts)
    if inputs.kind is Kind.SYMBOLIC or inputs.is_rational:
        return evaluate_number(compute, inputs, digits, what="The distance")
    held = [law.entries.numerators[0] for law in (first, second)]
    wanted = max(read_digits(digits), *(x.digits for x in held if isinstance(x, Interval)))
    balls = Balls(bits_for(2 * wanted + 30))
    with working_precision(balls.bits):
        bounds = Interval.from_ball(compute(balls))
    return Interval(max(bounds.low, 0), min(bounds.high, 1), digits or wanted)


def distances_from(laws: Array, other: Array | int, arithmetic: Arithmetic) -> Array:
    """Return the total variation between each row of `laws` and `other`."""
    with np.errstate(under="ignore"):
        return np.asarray(arithmetic.absolute(laws - other).sum(axis=1) / 2)


def deviations(laws: Quotient, pi: Array, arithmetic: Arithmetic) -> Quotient:
    """Return ``laws - pi``, for what `advance` returns. Rationals cost no gcd."""
    if arithmetic != RATIONALS:
        return Quotient(laws.divided() - pi)
    (left, below_left), (right, below_right) = map(whole_numerators, (laws, Quotient(pi)))
    gaps = left * below_right.p - right * below_left.p  # the denominators are whole
    return Quotient(gaps, below_left * below_right)


class Measure(NamedTuple):
    """How far a law is from pi. Either measure is 0 only at pi itself.

    Separation is the largest share of its mass that a recurrent state still lacks.
    """

    what: str
    is_separation: bool

    def worst(self, gaps: Quotient, pi: Array, closed: Array, arithmetic: Arithmetic) -> Scalar:
        """Return the largest for some `deviations`; `closed` lists the recurrent blocks."""
        if self.is_separation:  # laws are even within blocks, as pi is, so blocks give the ratios
            each = -gaps.numerators[:, closed] / pi[closed]
        else:
            each = distances_from(gaps.numerators, 0, arithmetic)
        largest = arithmetic.largest(each)
        return largest if gaps.denominator is None else largest / gaps.denominator

    def at_first(
        self, reduction: Reduction, pi: Array, start: Start | None, arithmetic: Arithmetic
    ) -> Scalar:
        """Return it before any step, when a law need not be even within the blocks."""
        partition = reduction.partition
        if start is None and self.is_separation:  # some start misses a recurrent state altogether
            return arithmetic.number(int(partition.n_states > 1))
        if start is None:  # from the single state that pi favours least
            return 1 - arithmetic.smallest(pi / arithmetic.array(partition.sizes))
        finer, closed = common_partition(start, partition), only_recurrent_class(reduction.small)
        if finer != partition:
            blocks, pieces, _ = partition.overlaps(finer)
            pi, closed = spread(pi, partition, finer, arithmetic), pieces[np.isin(blocks, closed)]
        gaps = Quotient(start.masses(finer, arithmetic)[None] - pi)
        return self.worst(gaps, pi, closed, arithmetic)


TOTAL_VARIATION, SEPARATION = Measure("The distance", False), Measure("The separation", True)


def distances_to_stationarity(
    operator: TransitionOperator,
    steps: Sequence[int],
    start: Start | None,
    digits: int | None,
    measure: Measure = TOTAL_VARIATION,
) -> list[Number]:
    """Return the `measure` after each number of `steps`, from `start` or from the worst state."""
    read_digits(digits)
    reduction = reduced(operator, Preserves.ENTRIES)
    if start is None and any(steps):
        require_affordable(
            f"Following each of {magnitude(reduction.small.size)} starts",
            memory=40 * reduction.small.size**2,
            way_out="give one start",
        )
    only_recurrent_class(reduction.small)
    inputs = Inputs.of(operator) if start is None else Inputs.of(operator, start)
    found: dict[int, Number] = {}
    if steps and wants_floats(inputs.kind, digits):
        curve = SeparationCurve if measure.is_separation else DistanceCurve
        floats = curve(reduction, sorted(set(steps)), start).proved()
        found = {count: publish(min(distance, 1.0)) for count, distance in floats.items()}
    if rest := sorted(set(steps) - found.keys()):
        compute = partial(_distances, reduction, rest, start, measure)
        zeros = partial(_zero_pattern, reduction, rest, start)
        values = evaluate(compute, inputs, digits, what=measure.what, cancels=True, zeros=zeros)
        found |= {count: values.entry(place) for place, count in enumerate(rest)}
    return [found[count] for count in steps]


def _distances(
    reduction: Reduction,
    steps: list[int],
    start: Start | None,
    measure: Measure,
    arithmetic: Arithmetic,
) -> Array:
    """Return the distances for rising `steps`, each law being advanced from the one before."""
    small, pi = reduction.small, stationary_masses(reduction.small, arithmetic)
    results = [measure.at_first(reduction, pi, start, arithmetic)] if steps[0] == 0 else []
    if not (steps := steps[len(results) :]):
        return np.fromiter(results, arithmetic.dtype)
    needed = np.full(1 if start else small.size, len(steps))
    if start is None:
        needed = needed if measure.is_separation else worst_starts(small, pi, steps, arithmetic)
        laws = Quotient(point_masses(np.flatnonzero(needed), small.size, arithmetic))
        needed = needed[needed > 0]
    else:
        laws = Quotient(start.masses(reduction.partition, arithmetic)[None])
    require_affordable(
        f"Finding {len(steps):,} distances on {magnitude(small.size)} states",
        seconds=following_seconds(small, len(needed), steps, arithmetic),
        way_out="use to_float(), one start or fewer steps",
    )
    squares, closed = _deviation_squares(small, pi, steps, arithmetic), only_recurrent_class(small)
    for place, stride in enumerate(strides(steps)):
        checkpoint()
        if not (kept := needed > place).all():
            laws, needed = Quotient(laws.numerators[kept], laws.denominator), needed[kept]
        # For n > 0, P**n - 1 pi = (P - 1 pi)**n, whose radii shrink together with it.
        for level, square in enumerate(squares):
            if stride >> level & 1:
                laws = Quotient(arithmetic.matmul(laws.numerators, square))
        laws = laws if squares else advance(small, laws, stride, arithmetic)
        gaps = laws if squares else deviations(laws, pi, arithmetic)
        results.append(measure.worst(gaps, pi, closed, arithmetic))
    return np.fromiter(results, arithmetic.dtype)


def _deviation_squares(
    chain: TransitionOperator, pi: Array, steps: list[int], arithmetic: Arithmetic
) -> list[Array]:
    """Return the repeated squares of ``P - 1 pi``, if subtracting pi last has cost many bits."""
    if not isinstance(arithmetic, Balls) or arithmetic.bits < _BITS_BEFORE_DEVIATION:
        return []
    levels = max(strides(steps)).bit_length()
    seconds = levels * product_seconds(chain.size, arithmetic)
    memory = (levels + 4) * chain.size**2 * (arithmetic.entry_bytes + arithmetic.bits // 8)
    if levels < _FEWEST_SQUARES or seconds > seconds_allowed() / 10 or memory > memory_allowed():
        return []
    return list(islice(repeated_squares(chain.dense(arithmetic) - pi, arithmetic.matmul), levels))


def _zero_pattern(
    reduction: Reduction, steps: list[int], start: Start | None, arithmetic: Arithmetic
) -> Array:
    """Return exact numbers that are zero where the distances are."""
    # A vector that some power of P sends to zero is sent there within `size` steps.
    capped = [min(count, reduction.small.size) for count in steps]
    distances = partial(_distances, reduction, capped, start, TOTAL_VARIATION)
    with working_precision(_BITS_BEFORE_EXACT), suppress(PrecisionTooLow):
        if all(each > 0 for each in distances(Balls(_BITS_BEFORE_EXACT))):
            return arithmetic.full(len(steps), 1)
    return distances(arithmetic)
