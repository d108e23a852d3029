"""`FirstPassage`: the time at which a chain is first in a target, from a start law."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from markov_exact.arithmetic.answer_form import spares_fractions
from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Floats, FloatsExhausted, Scalar
from markov_exact.arithmetic.evaluation import (
    Inputs,
    evaluate,
    evaluate_expression,
    evaluate_number,
)
from markov_exact.arithmetic.expression import Expression, apply
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.precision import read_digits
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Number, Quotient, at_most_one, publish_array
from markov_exact.caching import cached_property
from markov_exact.chains.float_bounds import Bounds, subtracting
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.passage.passage_system import System, marks_of
from markov_exact.chains.passage.stopped import stopped
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.structure.graph import classes, edges, is_known_primitive
from markov_exact.chains.structure.reachability import distances, possible_and_sure, reached_before
from markov_exact.chains.transient.advance import Advance
from markov_exact.chains.transient.continuous import means_at
from markov_exact.chains.transient.falling import FALLING, FallingMean, InArithmetic
from markov_exact.chains.transient.threshold_search import compare, read_threshold
from markov_exact.errors import InputError, NoUniqueAnswerError, excerpt
from markov_exact.limits import one_or_several
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED

# What becomes of the chain from a state. Those that the start cannot lead to count as _LOST.
_LOST, _ARRIVED, _SURE, _POSSIBLE = range(4)
_SAFE_MASS = 1e-290
_CHANCE_ERROR = 1e-10  # what `subtracting` proves


def reduced_from(operator: TransitionOperator, start: Start, target: StateSet) -> Reduction:
    """Return the smallest chain that preserves the passage from `start` to `target`."""
    offered: list[Reduction] = list(operator.reductions())
    for reduction in offered:
        is_usable = Preserves.EVEN_PASSAGE in reduction.preserves
        if is_usable and start.is_even(reduction.partition) and reduction.respecting([target]):
            return reduction
    return reduced(operator, Preserves.PASSAGE, [target])


def answer_inputs(
    small: TransitionOperator, inputs: Inputs, digits: int | None, steps: int = 0
) -> Inputs:
    """Return the kind of number to answer in: with `digits`, no fractions that would be long."""
    words = small.n_entries * max(small.entry_bits // 64, 1) ** 2
    if spares_fractions(inputs.kind, digits, steps, words):
        return inputs._replace(kind=Kind.FLOAT)
    return inputs


class FirstPassage:
    """The first step T at which a chain is in a target: 0 if it starts there, inf if it never is.

    Answers are in the chain's kind of number. With `digits`, a float chain gives intervals, and
    so does a rational one past 10,000 transitions (fewer long ones) or 100 steps.

    Examples
    --------
    >>> from markov_exact import MarkovChain
    >>> T = MarkovChain([["2/3", "1/3"], [0, 1]]).first_passage([1], start=0)
    >>> T.mean(), T.variance(), T.tail(2), T.quantile("1/2")
    (Exact(3, 1), Exact(6, 1), Exact(4, 9), 2)
    """

    _is_poisson = False

    def __init__(self, operator: TransitionOperator, target: StateSet, start: Start) -> None:
        self._reduction = reduced_from(operator, start, target)
        self._goal = marks_of([target], self._reduction) > 0
        self._start, self._inputs = start, Inputs.of(operator, start)
        self._is_given_arrival = False

    def probability(self, within: Any = None, *, digits: int | None = None) -> Number:
        """Return the probability of ever being in the target, or else P(T <= `within`).

        Parameters
        ----------
        within : optional
            A time, or several for a list. Unlike ``1 - tail(t)``, a tiny answer keeps its digits.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.MarkovChain([["1/2", "1/8", "3/8"], [0, 1, 0], [0, 0, 1]]).first_passage([1], 0)
        >>> T.probability(), T.probability(within=2)
        (Exact(1, 4), Exact(3, 16))
        """
        if within is not None:
            return self._at(within, self._arrived, digits, "The chance of arriving in time")

        def compute(arithmetic: Arithmetic) -> Array:
            chance = 1 if self._is_given_arrival else self._arrival(arithmetic)
            return np.fromiter([chance * arithmetic.number(1)], arithmetic.dtype)

        found = evaluate(compute, self._source(digits), digits, what="The chance of arriving")
        return at_most_one(found).entry(0)

    def given_arrival(self, *, digits: int | None = None) -> Self:
        """Return the law of T given that it is finite. `digits` belong to that law's methods.

        Raises
        ------
        NoUniqueAnswerError
            If the start cannot lead to the target.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.MarkovChain([["1/2", "1/8", "3/8"], [0, 1, 0], [0, 0, 1]]).first_passage([1], 0)
        >>> T.mean(), T.given_arrival().mean()
        (inf, Exact(2, 1))
        """
        read_digits(digits)
        if not self._fates[self._first].any():
            raise NoUniqueAnswerError(
                "The target cannot be reached from this start, so there is no law given arrival; "
                "choose another start or target."
            )
        conditioned = copy.copy(self)
        conditioned._is_given_arrival = True
        return conditioned

    def mean(self, *, digits: int | None = None) -> Number:
        """Return the mean of T, which is `math.inf` if the target may be missed.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Notes
        -----
        This is the expected runtime, from one linear solve.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.MarkovChain([["2/3", "1/3"], [0, 1]]).first_passage([1], start=0)
        >>> T.mean()
        Exact(3, 1)
        """
        return self._moment(self._mean, digits, "The mean time")

    def variance(self, *, digits: int | None = None) -> Number:
        """Return the variance of T, with the start's part; `math.inf` where the mean is.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Notes
        -----
        It takes two linear solves.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.MarkovChain([["2/3", "1/3"], [0, 1]]).first_passage([1], start=0)
        >>> T.variance()
        Exact(6, 1)
        """
        return self._moment(self._variance, digits, "The variance")

    def tail(self, t: Any, *, digits: int | None = None) -> Number:
        """Return P(T > t), with all its digits however small. Several times give a list.

        Parameters
        ----------
        t : int, or several
            A number of steps. Runs that never arrive count as longer than any.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Notes
        -----
        This is the survival function, from t sparse steps or about log2(t) matrix products.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.MarkovChain([["2/3", "1/3"], [0, 1]]).first_passage([1], start=0)
        >>> T.tail([0, 2]), T.tail(10**6, digits=5)
        ([Exact(1, 1), Exact(4, 9)], Interval(5.5074e-176092))
        """
        return self._at(t, self._waiting, digits, "The tail")

    def quantile(self, q: Any, *, digits: int | None = None) -> int | float:
        """Return the least t with P(T <= t) >= q, or `math.inf`. It is exact whatever `digits`.

        Parameters
        ----------
        q
            A probability, such as "1/2" for the median.

        Raises
        ------
        InputError
            If the chain has symbols.

        Examples
        --------
        >>> import markov_exact as mx
        >>> T = mx.MarkovChain([["2/3", "1/3"], [0, 1]]).first_passage([1], start=0)
        >>> T.quantile("0.99")
        12
        """
        read_digits(digits)
        level = read_threshold(q, "q")
        refuse_symbols(self._inputs.kind, "A quantile")
        if self._may_be_infinite and not self._attains(level):
            return math.inf
        parts = self._stopped_start, self._waiting, self._scale
        return FALLING.solve(FallingMean(self._stopped, *parts, 1 - level, self._inputs))

    def __repr__(self) -> str:
        given = " given arrival" * self._is_given_arrival
        return f"<{type(self).__name__}{given}, {self._inputs.kind.value}>"

    # What the graph says, on the states of the reduction.

    @cached_property
    def _first(self) -> Array:
        return self._start.support(self._reduction.partition)

    @cached_property
    def _reached(self) -> Array:
        """The states that the chain can be in up to time T."""
        small, goal = self._reduction.small, self._goal
        if is_known_primitive(small):
            return np.ones_like(goal)
        return reached_before(small, self._first, goal)

    @cached_property
    def _fates(self) -> Array:
        possible, sure = possible_and_sure(self._reduction.small, self._goal, ~self._goal)
        cases = [self._goal, ~self._reached, sure, possible]
        return np.select(cases, [_ARRIVED, _LOST, _SURE, _POSSIBLE], _LOST)

    @cached_property
    def _is_sure(self) -> bool:
        return bool(np.isin(self._fates[self._first], (_ARRIVED, _SURE)).all())

    @property
    def _may_be_infinite(self) -> bool:
        return not (self._is_sure or self._is_given_arrival)

    @cached_property
    def _system(self) -> System:
        return System.of(self._reduction, self._fates >= _SURE, self._fates)

    def _source(self, digits: int | None, steps: int = 0) -> Inputs:
        return answer_inputs(self._reduction.small, self._inputs, digits, steps)

    # Formulas, on the states of the system. With N the inverse of I - Q and h the chances of
    # arriving, N h is the mean of T and N N h that of T (T + 1) / 2, over the runs that arrive.

    def _masses(self, arithmetic: Arithmetic) -> Array:
        masses = partial(self._start.masses, self._system.partition)
        return (
            arithmetic.enclosing(masses) if isinstance(arithmetic, Bounds) else masses(arithmetic)
        )

    def _chances(self, arithmetic: Arithmetic) -> Array:
        """Return h on the moving states."""
        system = self._system
        if self._is_sure:
            return arithmetic.full(len(system.moving), 1)
        chances = partial(system.arrival_chances, system.marks == _ARRIVED)
        if not (self._is_given_arrival and len(system.moving)):
            return chances(arithmetic)
        # They go into both sides of a quotient, so nine digits of them would not do.
        proved: Array = subtracting(chances, system.operator, arithmetic, cancels_little=True)
        return proved

    def _arrival(self, arithmetic: Arithmetic, chances: Array | None = None) -> Scalar:
        """Return the chance of arriving. `chances` spare a solve, if they are at hand."""
        if self._is_sure:
            return arithmetic.number(1)
        arrived = self._masses(arithmetic)[self._system.marks == _ARRIVED]
        chances = self._chances(arithmetic) if chances is None else chances
        later = self._average(Quotient(chances), arithmetic)
        return arrived.sum() + later if len(arrived) else later

    def _average(self, values: Quotient, arithmetic: Arithmetic) -> Scalar:
        """Return the mean under the start of values on the moving states, with 0 elsewhere."""
        if not len(self._system.moving):
            return arithmetic.number(0)
        total = (self._masses(arithmetic)[self._system.moving] * values.numerators).sum()
        return total if values.denominator is None else total / values.denominator

    def _moment(
        self, compute: Callable[[Arithmetic], Scalar], digits: int | None, what: str
    ) -> Number:
        if self._may_be_infinite:
            read_digits(digits)
            return math.inf
        return evaluate_number(compute, self._source(digits), digits, what=what)

    def _mean(self, arithmetic: Arithmetic) -> Scalar:
        if self._is_sure and (own := self._reduction.small.unstored_times(self._goal)):
            masses = self._start.masses(self._reduction.partition, arithmetic)
            return (masses * own(arithmetic))[self._first].sum()
        chances = self._chances(arithmetic)
        times = self._system.solve(chances, arithmetic)
        return self._average(times, arithmetic) / self._arrival(arithmetic, chances)

    def _variance(self, arithmetic: Arithmetic) -> Scalar:
        if self._is_constant:
            return arithmetic.number(0)
        system = self._system

        def formula(inner: Arithmetic) -> Any:
            chances = self._chances(inner)
            times, scale = system.solve(chances, inner)
            sums = self._average(system.solve(times, inner), inner)
            divisor = self._arrival(inner, chances) * (1 if scale is None else scale)
            mean = self._average(Quotient(times), inner) / divisor
            return 2 * sums / divisor - mean * (mean + 1)

        return subtracting(formula, system.operator, arithmetic, cancels_little=True)

    @cached_property
    def _is_constant(self) -> bool:
        """Whether all runs that arrive take equally long: each step then brings them one nearer."""
        small, moving, hopeful = self._reduction.small, self._fates >= _SURE, self._fates > _LOST
        if small.is_positive or not moving.any():
            return not (moving & self._first).any()
        steps, graph = distances(small, self._goal, moving), edges(small)
        taken = moving[graph.rows()] & hopeful[graph.indices]
        is_direct = np.all(steps[graph.indices[taken]] == steps[graph.rows()[taken]] - 1)
        return bool(is_direct) and len(set(steps[self._first & hopeful])) == 1

    # The law over time, on the chain that stops once its fate is settled.

    @cached_property
    def _kept(self) -> Array:
        """The states of the system that the chain can be in up to time T."""
        system = self._system
        is_whole = system.operator is self._reduction.small
        return np.flatnonzero(self._reached) if is_whole else np.arange(system.operator.size)

    @cached_property
    def _stopped(self) -> TransitionOperator:
        return stopped(self._system.operator, self._kept, self._system.marks >= _SURE)

    def _stopped_start(self, arithmetic: Arithmetic) -> Array:
        return self._masses(arithmetic)[self._kept]

    def _waiting(self, arithmetic: Arithmetic) -> Array:
        """Return, for each state of the stopped chain, what it adds to the tail."""
        system = self._system
        if not self._is_given_arrival:
            return arithmetic.array((system.marks[self._kept] != _ARRIVED).astype(np.int64))
        chances = arithmetic.zeros(system.operator.size)
        chances[system.moving] = self._chances(arithmetic)
        return chances[self._kept]

    def _arrived(self, arithmetic: Arithmetic) -> Array:
        """Return 1 for each state of the stopped chain that is in the target, and else 0."""
        return arithmetic.array((self._system.marks[self._kept] == _ARRIVED).astype(np.int64))

    def _scale(self, arithmetic: Arithmetic) -> Scalar:
        return self._arrival(arithmetic) if self._is_given_arrival else arithmetic.number(1)

    @property
    def _chance_errors(self) -> float:
        """What float chances of arriving add to a mean's error, in its values and its scale."""
        return 2 * _CHANCE_ERROR * (self._is_given_arrival and not self._is_sure)

    def _means_at(
        self, times: list[Any], values: Array, arithmetic: Arithmetic, error: float = ERROR_ALLOWED
    ) -> Array:
        """Return the mean of `values` on the stopped chain at `times`; floats within `error`."""
        law = Quotient(self._stopped_start(arithmetic)[None])
        reserve = max(self._chance_errors, ERROR_ALLOWED - error)
        return means_at(
            Advance(self._stopped, law, times, arithmetic, self._is_poisson, values, reserve)
        )

    def _at(self, time: Any, counted: InArithmetic, digits: int | None, what: str) -> Number:
        listed, is_many = one_or_several("t", time)
        times = list(map(_read_steps, listed))
        source = self._source(digits, max(times, default=0))
        found = self._chances_at(times, counted, source, digits, what)
        return found if is_many else found[0]

    def _chances_at(
        self, times: list[Any], counted: InArithmetic, source: Inputs, digits: int | None, what: str
    ) -> list[Number]:
        def compute(arithmetic: Arithmetic) -> Array:
            if not times:
                return arithmetic.zeros(0)
            means = self._means_at(times, counted(arithmetic), arithmetic)
            scale = self._scale(arithmetic)
            # A mean loses what is below the range of floats, which a small scale would magnify.
            if isinstance(arithmetic, Floats) and scale < 1 and means.min() < _SAFE_MASS:
                raise FloatsExhausted
            return np.asarray(means / scale)

        return list(
            publish_array(at_most_one(evaluate(compute, source, digits, what=what))).tolist()
        )

    def _attains(self, level: Expression) -> bool:
        """Return whether P(T <= t) gets to `level` at some finite t."""
        if margin := compare(self._arrival, level, self._inputs):
            return margin > 0
        # The limit itself is attained only if no run that arrives can visit a state twice.
        graph, moving = edges(self._stopped), self._system.marks[self._kept] >= _SURE
        has_loop = moving[graph.indices[graph.rows() == graph.indices]].any()
        return not has_loop and len(classes(self._stopped).is_closed) == len(moving)


def _read_steps(time: Any) -> int:
    """Return the whole part of a time, since T is whole. The float 0.3/0.1 stands for 3."""
    number = read_number(time, "t").exact()
    if isinstance(time, float) and 0 < round(time) - time < 1e-12 * min(time, 1e6):
        number = read_number(round(time))
    if number.symbols or sign(number) < 0:
        raise InputError(f"t must be a number, at least 0, not {excerpt(time)}.")
    steps: int = math.floor(evaluate_expression(apply("floor", number)))
    return steps
