"""`ContinuousPassage`: the time at which a chain in continuous time is first in a target."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import Arithmetic, Floats, FloatsExhausted, Scalar
from markov_exact.arithmetic.evaluation import (
    Inputs,
    evaluate_expression,
    evaluate_number,
)
from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.arithmetic.precision import (
    PrecisionTooLow,
    bits_for,
    read_digits,
    working_precision,
)
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Number
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.passage.first_passage import _SAFE_MASS, FirstPassage
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.transient.continuous import read_times, transcendental
from markov_exact.chains.transient.falling import InArithmetic
from markov_exact.chains.transient.threshold_search import compare, read_threshold
from markov_exact.errors import TooLargeError
from markov_exact.limits import checkpoint

_MASS_ERROR = 5e-11  # of a float probability that must tell nine digits of its time


class ContinuousPassage(FirstPassage):
    """The first time T at which a `ContinuousChain` is in a target, as for `FirstPassage`.

    Tails and quantiles involve exponentials, so a rational chain gives intervals for them.

    Examples
    --------
    >>> from markov_exact import ContinuousChain
    >>> T = ContinuousChain([[0, 2], [0, 0]]).first_passage([1], start=0)
    >>> T.mean(), T.variance(), T.tail(1, digits=5), T.quantile("1/2", digits=5)
    (Exact(1, 2), Exact(1, 4), Interval(0.13534), Interval(0.34657))
    """

    _is_poisson = True

    def __init__(
        self, operator: TransitionOperator, target: StateSet, start: Start, rate: Expression
    ) -> None:
        super().__init__(operator, target, start)
        self._rate = rate

    def tail(self, time: Any, *, digits: int | None = None) -> Number:
        """Return P(T > time), with all its digits however small. Several times give a list.

        Notes
        -----
        This is the survival function, by uniformisation, or by squaring for stiff rates.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.ContinuousChain([[0, 2], [0, 0]]).first_passage([1], start=0)
        >>> T.tail([1, 1000], digits=5)
        [Interval(0.13534), Interval(2.5765e-869)]
        """
        return self._at(time, self._waiting, digits, "The tail")

    def quantile(self, q: Any, *, digits: int | None = None) -> Number:
        """Return the least time t with P(T <= t) >= q, or `math.inf`.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.ContinuousChain([[0, 2], [0, 0]]).first_passage([1], start=0)
        >>> T.quantile("0.99", digits=5)
        Interval(2.3026)
        """
        wanted, level = read_digits(digits), read_threshold(q, "q")
        inputs = transcendental(self._inputs)
        if compare(self._at_once, level, inputs) >= 0:
            return evaluate_expression(ZERO, digits, inputs)
        # P(T <= t) is analytic in t, so if it rises at all it never attains its limit.
        if self._may_be_infinite and compare(self._arrival, level, inputs) <= 0:
            return math.inf
        # The smaller of the two probabilities tells the time more sharply.
        is_early = sign(2 * level - 1) < 0
        counted, goal = (self._arrived, level) if is_early else (self._waiting, 1 - level)

        def compute(arithmetic: Arithmetic) -> Scalar:
            values, scale = counted(arithmetic), self._scale(arithmetic) * arithmetic.number(goal)
            is_float = isinstance(arithmetic, Floats)

            def excess(mean: fmpq) -> arb:
                (mass,) = self._means_at([rational(mean)], values, arithmetic, _MASS_ERROR)
                if is_float:
                    if mass < _SAFE_MASS:
                        raise FloatsExhausted
                    mass = arb(mass, mass * (1.1 * _MASS_ERROR + self._chance_errors))
                return (mass / scale).log() * (1 if is_early else -1)

            guess = FirstPassage._mean(self.given_arrival(), arithmetic)
            try:
                if not is_float:
                    root = _root(excess, guess, bits_for(wanted) + 6)
                    return root / arithmetic.number(self._rate)
                with suppress(PrecisionTooLow), working_precision(64):
                    return float(_root(excess, arb(guess), 30)) / arithmetic.number(self._rate)
                raise FloatsExhausted
            except TooLargeError as error:  # a quantile has no time to shorten
                advice = f"take a shorter time, or {arithmetic.way_out}"
                instead = "look for it among tail(times) in floats, or use a smaller model"
                error.args = (str(error).replace(advice, instead),)
                raise

        # It is not 0, since less than `level` arrives at once.
        return evaluate_number(
            compute, inputs, digits, what="The quantile", zeros=lambda exact: exact.number(1)
        )

    def _mean(self, arithmetic: Arithmetic) -> Scalar:
        return super()._mean(arithmetic) / arithmetic.number(self._rate)

    def _variance(self, arithmetic: Arithmetic) -> Scalar:
        # T adds up N exponential waits, so Var T = (Var N + E N) / rate**2.
        rate = arithmetic.number(self._rate)
        return (super()._variance(arithmetic) + super()._mean(arithmetic)) / rate / rate

    def _at_once(self, arithmetic: Arithmetic) -> Scalar:
        masses = self._stopped_start(arithmetic) * self._arrived(arithmetic)
        return masses.sum() / self._scale(arithmetic)

    def _at(self, time: Any, counted: InArithmetic, digits: int | None, what: str) -> Number:
        times, is_many = read_times(time)
        inputs = transcendental(Inputs.of(self._inputs, *times))
        means = [self._rate * each.exact() for each in times]
        found = self._chances_at(means, counted, inputs, digits, what)
        return found if is_many else found[0]


def _root(rising: Callable[[fmpq], arb], guess: arb, bits: int) -> arb:
    """Enclose the positive root of a rising function to so many bits, by the Illinois method.

    Only certain signs move the ends, so the choice of points needs no proof.
    """
    if not guess > 0:
        raise PrecisionTooLow
    width, point = fmpq(2) ** -bits, guess.mid().fmpq()
    ends: dict[bool, tuple[fmpq, arb]] = {}  # by whether the function is positive there
    was_above = None
    while True:
        checkpoint()
        value = rising(point)
        if not (value > 0 or value < 0):  # this may be the root itself
            low, high = point * (1 - width / 2), point * (1 + width / 2)
            if not (rising(low) < 0 < rising(high)):
                raise PrecisionTooLow
            return arb(low).union(arb(high))
        is_above = bool(value > 0)
        ends[is_above] = point, value.mid()
        if len(ends) == 1:
            # Short times cost little, so the search leaps down but only doubles up.
            point = (
                point * 2 if not is_above else point * min(fmpq(1, 2), point / guess.mid().fmpq())
            )
            continue
        if is_above == was_above:
            ends[not is_above] = ends[not is_above][0], ends[not is_above][1] / 2
        (low, below), (high, above), was_above = ends[False], ends[True], is_above
        if high - low <= width * low:
            return arb(low).union(arb(high))
        if high > 4 * low:
            point, was_above = arb(low * high).sqrt().mid().fmpq(), None
        else:
            point = (low + (high - low) * below / (below - above)).mid().fmpq()
            point = min(max(point, low * (1 + width / 2)), high * (1 - width / 2))
