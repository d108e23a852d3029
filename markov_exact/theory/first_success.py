"""The least number of generations after which failure is no likelier than a threshold.

The failure probability q_n need not be monotone, so a leap needs a floor under every step that it
passes over. Laws are entrywise lower bounds in fixed point: what they lack of 1 is their error.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array, Scalar
from markov_exact.arithmetic.evaluation import Inputs, exact_arithmetic
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import refuse_symbols
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.arithmetic.values import Quotient
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import UNIFORM, Start, read_start
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.transient.dominant_term import stays_above_from
from markov_exact.chains.transient.power_lower_bounds import Ladder
from markov_exact.chains.transient.propagation import advance
from markov_exact.chains.transient.threshold_search import Crossing, Walk, read_threshold
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import checkpoint
from markov_exact.models.genetic import GeneticAlgorithm

_NEAR_BITS = 30  # a probability this near the threshold may be tending to it


def least_generations(model: GeneticAlgorithm, epsilon: Any, start: Any = UNIFORM) -> int | float:
    """Return the least n at which the population holds no optimum with probability <= `epsilon`.

    The answer is exact at any size, and `math.inf` if there is no such n. The model needs fixed
    parameters, with 0 < mu < 1. A later generation may miss the target again.

    The search squares the matrix on multisets, merged by the landscape's symmetries, once for each
    binary digit of the answer, in about twice that many bits. A few hundred are quick.

    Raises
    ------
    UndecidedError
        Only if failure tends to `epsilon` exactly. The margin is then written as a sum over
        eigenvalues, for up to about a hundred multisets. That fails if one of them is repeated, or
        two have the largest modulus; with irrational parameters, also if the chain has any repeated
        eigenvalue, or the start has no share in the slowest.

    Examples
    --------
    >>> ga = GeneticAlgorithm([1, 0], M=2, mu="1e-30", beta="log(4)")
    >>> least_generations(ga, "1/10", start="0|0")
    1564631833089256808290783598544
    """
    if not isinstance(model, GeneticAlgorithm):
        raise InputError(f"least_generations takes a GeneticAlgorithm, not {excerpt(model)}.")
    if model.elitism:
        raise InputError(
            "With elitism an optimum is never lost, so call runtime().quantile(1 - epsilon)."
        )
    threshold, first = read_threshold(epsilon), read_start(start, model.states)
    refuse_symbols(Inputs.of(model.law, first).kind, "The number of generations")
    if not model.law.is_positive:
        raise InputError("least_generations needs 0 < mu < 1; call run(steps) for this model.")
    return _Success(model, threshold, first).first_step()


class _Success(Crossing):
    """The question on the smallest chain that keeps the failure probability."""

    what = "The least number of generations"
    way_out = "use a smaller L or M"
    max_extra_bits = 2**13

    def __init__(self, model: GeneticAlgorithm, epsilon: Expression, start: Start) -> None:
        whole = model.chain()
        optimal = whole.labels["has_optimum"]
        reduction = reduced(whole.operator, Preserves.PASSAGE, [optimal])
        super().__init__(reduction.small, epsilon, Inputs.of(reduction.small, start))
        self.partition, self.start = reduction.partition, start
        self.fails = optimal.counts(self.partition) == 0

    def walk(self, ladder: Ladder) -> Walk:
        return _SuccessWalk(self, ladder)

    @cached_property
    def _rough(self) -> tuple[Array, float]:
        return self.start.masses(self.partition, LOOSE_FLOATS), LOOSE_FLOATS.number(self.epsilon)

    def seems_met(self, power: Array) -> bool:
        law, epsilon = self._rough
        return bool((law @ power)[self.fails].sum() <= epsilon)

    def exact_failure(self, steps: int) -> Scalar:
        """Return q after `steps` steps."""
        own = exact_arithmetic(self.source)
        first = Quotient(self.start.masses(self.partition, own)[None])
        (law,) = advance(self.chain, first, steps, own).divided()
        return sum(law[self.fails], own.number(0))

    @cached_property
    def horizon(self) -> int | float:
        """A step from which q stays above epsilon while it tends to it; `math.inf` if unknown."""
        return stays_above_from(self.chain, self.start, self.partition, self.fails, self.epsilon)


class _SuccessWalk(Walk):
    def __init__(self, question: _Success, ladder: Ladder) -> None:
        super().__init__(question, ladder)
        self.question = question
        first = ladder.units_of(lambda balls: question.start.masses(question.partition, balls))
        self._move_to(ladder.floors.from_integers(first[None]))
        self.failing = question.fails.astype(object) * ladder.one
        # At level k: by state, a floor under q_j for all j < 2**k.
        self.early = [self.failing]
        self.looked_ahead = -1

    def _move_to(self, law: Array) -> None:
        self.law, self.units = law, self.ladder.law_units(law)
        self.following = self.ladder.advance(law, 0)
        # The distance between consecutive laws never rises, so q falls by at most this a step.
        (self.pace,) = self.ladder.distance_bounds(self.following, self.units)[1]

    def _misses(self, units: Array, steps: int) -> bool:
        lower = np.array([units[self.question.fails].sum()], object)
        upper = lower + (self.ladder.one - units.sum())
        return bool(self.above(lower, upper, steps, lambda _: [self.question.exact_failure(steps)]))

    def misses_at_first(self) -> bool:
        return self._misses(self.units, 0)

    def leap(self, steps: int, level: int) -> bool:
        ladder = self.ladder
        if level and not self._stays_above(level):
            # Rounding, not the chain, may be what sets the pace.
            if self.pace < 4 * (ladder.one - self.units.sum()) and 8 << level < steps:
                raise PrecisionTooLow
            return False
        later = ladder.advance(self.law, level) if level else self.following
        if misses := self._misses(ladder.law_units(later), steps + (1 << level)):
            self._move_to(later)
        return misses

    def _stays_above(self, level: int) -> bool:
        """Return whether all steps before the end of a leap are shown to miss."""
        if self.units[self.question.fails].sum() - ((1 << level) - 1) * self.pace > self.high:
            return True
        while len(self.early) <= level:
            checkpoint()
            last = self.early[-1]
            self.early.append(np.minimum(last, self.ladder.pull(last, len(self.early) - 1)))
        return bool(self.units @ self.early[level] > self.high * self.ladder.one)

    def misses_for_ever(self, steps: int, level: int) -> bool:
        if level > self.looked_ahead:
            # Every law from step 2**level on is a mixture of the rows of that power.
            self.looked_ahead = level
            if self.ladder.pull(self.failing, level).min() > self.high:
                return True
        margin = self.units[self.question.fails].sum() - self.high
        return margin << _NEAR_BITS < self.low and steps >= self.question.horizon
