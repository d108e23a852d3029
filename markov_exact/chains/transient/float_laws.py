"""The ways to advance a law in floats. Each proves nine digits of every entry, or gives up."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, FloatsExhausted
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.transient.advance import (
    CALL_SECONDS,
    Advance,
    product_seconds,
    step_seconds,
)
from markov_exact.chains.transient.slowing import slowed, slowing_cost
from markov_exact.limits import memory_allowed
from markov_exact.linalg.powers import poisson
from markov_exact.linalg.powers.rounded_laws import LEAST_FLOAT, LIFT, RoundedLaws
from markov_exact.linalg.powers.split_laws import SPLIT_BALLS, SplitLaws, SplitMatrix
from markov_exact.linalg.powers.squaring import times_powers
from markov_exact.linalg.powers.stepping import LiftedPush, filled
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED, MatrixStep, compounded
from markov_exact.linalg.rounding.short_sums import dense_roundings
from markov_exact.methods import Basis, Cost, Method

_MOST_STEPS = ERROR_ALLOWED / compounded(roundings=2)  # no step has fewer
_FLOAT_LEVELS, _LIKELY_LEVELS = 22, 60  # squares that floats bear, and that nearly all chains need
_ENTRIES_AT_ONCE = 2**16
_SLICED_CALLS, _SLICED_ARRAYS = 30, 38
_FILL = 5  # roundings for each step of a sparse power, over the entries in a row
_SHARE_AT_RISK = 1 / 4  # so that an estimate is near the truth, whichever way it turns out


def stepper(chain: TransitionOperator, steps: int) -> LiftedPush:
    """Return a chain's own step, as sharp as so many `steps` need if it can be."""
    if isinstance(step := chain.float_step(), MatrixStep):
        return chain.cached("stepper", lambda: LiftedPush.of_matrix(chain.lifted_matrix()))
    return LiftedPush.of_step(
        step.sharpened() if steps * step.rounding > ERROR_ALLOWED / 2 else step
    )


def sharp_stepper(chain: TransitionOperator) -> LiftedPush:
    """Return the step of a chain's entries, each rounded once."""
    return chain.cached(
        "sharp stepper", lambda: LiftedPush.of_matrix(chain.split_matrix().rounded())
    )


def _first(problem: Advance) -> RoundedLaws:
    return RoundedLaws(problem.laws.divided() * LIFT, 0.0, 0.0)


def _observed(problem: Advance, laws: RoundedLaws) -> RoundedLaws:
    return laws.rescaled().means(problem.values)


def _means(problem: Advance) -> list[float]:
    return [float(FLOATS.number(mean)) for mean in problem.times]


def _span(problem: Advance) -> range:
    """Return the numbers of steps that bear on the answer, cut off far beyond any stepping."""
    if not problem.is_poisson:
        return range(*(min(problem.times[end], 10**18) for end in (0, -1)))
    first, last = (
        poisson.window(float(FLOATS.number(mean)) if poisson.halvings(mean) < 60 else 2.0**60)
        for mean in (problem.times[0], problem.times[-1])
    )
    return range(first.start, last.stop)


def _stepping_cost(is_sharp: bool, problem: Advance) -> Cost | None:
    chain, steps = problem.chain, _span(problem).stop
    if steps > _MOST_STEPS:
        return None
    seconds = steps * step_seconds(chain, 1, FLOATS)
    if not is_sharp:
        return Cost(seconds)
    entries = min(chain.n_entries, 10**100)
    return Cost(2 * seconds + 5 * entries * SPLIT_BALLS.entry_seconds, 250 * entries)


def _stepped(is_sharp: bool, problem: Advance) -> Iterator[RoundedLaws]:
    first, most = _first(problem), _span(problem).stop
    step = sharp_stepper(problem.chain) if is_sharp else stepper(problem.chain, most)
    if most * step.rounding > ERROR_ALLOWED:
        raise FloatsExhausted
    if problem.is_poisson:
        yield poisson.mixtures(step, first, 0, _means(problem), problem.values)
        return
    times, at_once = problem.times, max(1, _ENTRIES_AT_ONCE // first.size)
    wanted = set(times)
    laws = (masses for steps, masses in enumerate(step.following(first)) if steps in wanted)
    for place in range(0, len(times), at_once):
        part = times[place : place + at_once]
        filled(rows := np.zeros((len(part), first.size)), laws)
        yield _observed(problem, step.after(first, part[-1], rows))


def _squaring_cost(problem: Advance) -> Cost | None:
    size, span = problem.chain.size, _span(problem)
    if (square := product_seconds(size, FLOATS)) == math.inf:
        return None
    # The last squares give way to products with the laws, which cost about as much as one more.
    n_laws = 1 if problem.is_poisson else len(problem.times)
    levels = min(span.stop.bit_length(), _FLOAT_LEVELS)
    squares = max(0, levels - (size // (n_laws + 2)).bit_length()) + 1
    seconds = squares * (square + 4 * CALL_SECONDS) + levels * n_laws * square / size
    roundings = span.stop * min(dense_roundings(size), _FILL * problem.chain.n_entries // size)
    if compounded(roundings=roundings) > ERROR_ALLOWED and (sliced := _sliced_cost(problem)):
        # Floats then last only if the chain mixes early, and otherwise slices start again.
        seconds = max(seconds, _SHARE_AT_RISK * sliced.seconds)
    if not problem.is_poisson:
        return Cost(seconds, 32 * size * (size + n_laws))
    stepping = len(span) * step_seconds(problem.chain, 1, FLOATS) * (span.stop <= _MOST_STEPS)
    return Cost(seconds + stepping, 32 * size**2) if span.start else None


def _squared(problem: Advance) -> Iterator[RoundedLaws]:
    matrix, first = problem.chain.lifted_matrix().full(), _first(problem)
    copies = np.zeros(len(problem.times), dtype=int)
    if not problem.is_poisson:
        yield _observed(problem, times_powers(first.take(copies), matrix, problem.times))
        return
    # Leap to the first number of steps that counts. Unless the chain has mixed by then, step on.
    span = _span(problem)
    first = times_powers(first, matrix, [span.start])
    if first.is_limit:
        yield _observed(problem, poisson.with_early_steps(first).take(copies))
    elif span.stop <= _MOST_STEPS:
        step = stepper(problem.chain, len(span))
        yield poisson.mixtures(step, first, span.start, _means(problem), problem.values)
    else:
        raise FloatsExhausted


def _sliced_cost(problem: Advance) -> Cost | None:
    size, n_laws, span = problem.chain.size, len(problem.times), _span(problem)
    memory = 8 * _SLICED_ARRAYS * size * (size + n_laws)
    if size > 100 and memory > memory_allowed():
        return None
    unsquared = 1 + size // (n_laws + SplitLaws.setup_rows)  # products with the laws alone
    products = min((span.stop // unsquared).bit_length(), _LIKELY_LEVELS)
    if problem.is_poisson:
        if not poisson.is_long(problem.times[0]):
            return None
        products += poisson.series_terms(span.stop)
    each = 7 * (product_seconds(size, FLOATS) + 2e-8 * size**2) * (1 + n_laws / size)
    return Cost((1 + products) * (each + _SLICED_CALLS * CALL_SECONDS), memory)


def _sliced(problem: Advance) -> Iterator[RoundedLaws]:
    matrix = problem.chain.split_matrix().full()
    first = SplitMatrix.of_weights(problem.laws.divided()).full()
    if problem.is_poisson:
        yield _observed(problem, poisson.split_mixtures(first, matrix, problem.times))
    else:
        laws = first.take(np.zeros(len(problem.times), dtype=int))
        yield _observed(problem, times_powers(laws, matrix, problem.times).rounded())


def _method(
    name: str,
    cost: Callable[[Advance], Cost | None],
    laws: Callable[[Advance], Iterable[RoundedLaws]],
) -> Method[Advance, list[Quotient]]:
    def run(problem: Advance) -> list[Quotient] | None:
        with suppress(FloatsExhausted, PrecisionTooLow), np.errstate(under="ignore"):
            found: list[Quotient] = []
            for part in laws(problem):
                found += (Quotient(row[None]) for row in part.settled(problem.reserve))
                problem.errors.append(part.error if part.lost < LEAST_FLOAT else ERROR_ALLOWED)
            return found
        return None

    return Method(name, Basis.ANALYSED, lambda x: cost(x) if x.arithmetic == FLOATS else None, run)


FLOAT_METHODS = (
    _method("float stepping", partial(_stepping_cost, False), partial(_stepped, False)),
    _method("sharp stepping", partial(_stepping_cost, True), partial(_stepped, True)),
    _method("slowing steps", slowing_cost, slowed),
    _method("float squaring", _squaring_cost, _squared),
    _method("sliced squaring", _sliced_cost, _sliced),
)
