"""The first step at which a quantity that never rises is at most a threshold.

Any search over the steps finds that one. The quantity is the largest value of some laws.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TypeAlias

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Scalar
from markov_exact.arithmetic.evaluation import Inputs, Source, evaluate, exact_arithmetic
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.transient.float_laws import stepper
from markov_exact.chains.transient.power_lower_bounds import Ladder
from markov_exact.chains.transient.propagation import advance, point_masses
from markov_exact.chains.transient.threshold_search import Crossing, Walk, compare
from markov_exact.linalg.powers.fixed_point import FloatFloors
from markov_exact.linalg.powers.rounded_laws import LIFT, RoundedLaws
from markov_exact.methods import Basis, Cost, Method, MethodTable

InArithmetic: TypeAlias = Callable[[Arithmetic], Array]
# From lower bounds on some laws, whole units below and above the value of each.
Bracket: TypeAlias = Callable[[Array], tuple[Array, Array]]

CLEAR = 4e-9  # of epsilon: more than three floats of nine digits can be off by
_FEWEST_STEPS, _MOST_STEPS = 1000, 10**7
_STRETCH, _HELD = 32, 2**20  # steps between two looks, and the masses kept meanwhile
_FLOAT_COST = Cost(0.17)  # that of a square of 1,500 states


class Falling(Crossing):
    """The laws start from `first` or, if that is None, from each state."""

    def __init__(
        self,
        chain: TransitionOperator,
        first: InArithmetic | None,
        epsilon: Expression,
        source: Source,
    ) -> None:
        super().__init__(chain, epsilon, source, needs_powers=first is None)
        self.first = first

    @abstractmethod
    def at_first(self) -> int:
        """Return the sign of the quantity less epsilon at step 0."""

    @abstractmethod
    def values(self, laws: Quotient, arithmetic: Arithmetic) -> Array:
        """Return the value of each of `laws`."""

    @abstractmethod
    def bracket(self, ladder: Ladder) -> Bracket:
        """Return the way to bound `values` at the precision of `ladder`."""

    @abstractmethod
    def in_floats(self) -> int | None:
        """Search from `first` with no full matrix; return None if nine digits do not decide."""

    def by_powers(self) -> int:
        """Search with full powers of the matrix, as precisely as it takes."""
        found = int(self.first_step())
        return found if found > 1 or self.at_first() > 0 else 0

    def walk(self, ladder: Ladder) -> Walk:
        return _FallingWalk(self, ladder)

    def exact(self, starts: Array, steps: int) -> Array:
        """Return the exact values after `steps` steps, from `first` or else from `starts`."""
        own, first = exact_arithmetic(self.source), self.first
        laws = point_masses(starts, self.chain.size, own) if first is None else first(own)[None]
        return self.values(advance(self.chain, Quotient(laws), steps, own), own)


FALLING: MethodTable[Falling, int] = MethodTable(
    "falling",
    lambda question: question.what,
    Method(
        "float search",
        Basis.ANALYSED,
        lambda question: question.first and _FLOAT_COST,
        lambda question: question.in_floats(),
    ),
    Method(
        "fixed-point search",
        Basis.ENCLOSED,
        lambda question: Cost(min(FloatFloors(min(question.chain.size, 10**4)).product_seconds, 1)),
        Falling.by_powers,
    ),
)


class _FallingWalk(Walk):
    """The value of each law never rises, so only those still above the threshold are followed."""

    def __init__(self, question: Falling, ladder: Ladder) -> None:
        super().__init__(question, ladder)
        self.question, self.bracket = question, question.bracket(ladder)
        self.starts, self.laws = np.arange(question.chain.size), np.empty(0)
        self.met_by: float = math.inf
        if question.first is not None:
            self.starts = self.starts[:1]
            self.laws = ladder.floors.from_integers(ladder.units_of(question.first)[None])

    def misses_at_first(self) -> bool:
        return True  # it does if step 1 misses, and `by_powers` looks at it if not

    def leap(self, steps: int, level: int) -> bool:
        ladder, starts, target = self.ladder, self.starts, steps + (1 << level)
        if target >= self.met_by:
            return False
        are_rows = self.question.first is None  # of the powers of the matrix
        if are_rows and not steps:
            later = ladder.square(level)
        elif are_rows and steps == 1 << level and 2 * len(starts) > ladder.chain.size:
            later = ladder.square(level + 1)[starts]
        else:
            later = ladder.advance(self.laws, level)
        exact = self.question.exact
        far = self.above(*self.bracket(later), target, lambda mask: exact(starts[mask], target))
        if far.any():
            self.starts, self.laws = starts[far], later[far]
        else:
            self.met_by = target
        return bool(far.any())


class FallingMean(Falling):
    """When the mean of `weights` under the law from `first`, over `scale`, falls to epsilon.

    Weights and scale lie from 0 to 1. The mean must never rise, and must get there at some step.
    """

    what = "The quantile"
    way_out = "call tail(t) at a few times"
    first: InArithmetic

    def __init__(
        self,
        chain: TransitionOperator,
        first: InArithmetic,
        weights: InArithmetic,
        scale: Callable[[Arithmetic], Scalar],
        epsilon: Expression,
        source: Source,
    ) -> None:
        super().__init__(chain, first, epsilon, source)
        self.weights, self.scale = weights, scale

    def at_first(self) -> int:
        def mean(arithmetic: Arithmetic) -> Scalar:
            return self.values(Quotient(self.first(arithmetic)[None]), arithmetic)[0]

        return compare(mean, self.epsilon, self.source)

    def values(self, laws: Quotient, arithmetic: Arithmetic) -> Array:
        return np.asarray(laws.divided() @ self.weights(arithmetic) / self.scale(arithmetic))

    def bracket(self, ladder: Ladder) -> Bracket:
        one = ladder.one

        def between(probabilities: InArithmetic) -> tuple[Array, Array]:
            rests = ladder.units_of(lambda balls: 1 - probabilities(balls))
            return ladder.units_of(probabilities), one - rests

        (low, high), (least, most) = map(between, (self.weights, self._scale_array))
        if least[0] < ladder.loss:
            raise PrecisionTooLow

        def bounds(law: Array) -> tuple[Array, Array]:
            units = ladder.law_units(law)
            # What the lower bounds lack of 1 may lie on any state, whose weight is at most 1.
            return units @ low // most, (units @ high + (one - units.sum()) * one) // least + 1

        return bounds

    def _scale_array(self, arithmetic: Arithmetic, factor: Expression | int = 1) -> Array:
        return np.array([self.scale(arithmetic) * arithmetic.number(factor)])

    @np.errstate(under="ignore")
    def in_floats(self) -> int | None:
        """Follow the law for as long as that costs less than a square."""
        parts = self.first, self.weights, partial(self._scale_array, factor=self.epsilon)
        floats, chain = Inputs(Kind.FLOAT, self.source.is_rational), self.chain
        masses, weights, (level,) = (evaluate(part, floats).numerators for part in parts)
        law, step = RoundedLaws(masses[None] * LIFT, 0.0, 0.0), stepper(chain, 1)
        most = min(_FEWEST_STEPS + chain.size**3 // (10 * chain.n_entries), _MOST_STEPS)

        def side(steps: int, later: Array) -> int:
            """Return the sign of the mean less the level, or 0 if floats do not show it."""
            found = step.after(law, steps, later[None]).means(weights)
            mean, lost = found.rows[0, 0] / LIFT, found.lost / LIFT + 1e-290
            is_clear = abs(mean - level) > (CLEAR + found.error) * (mean + level) + 2 * lost
            return int(np.sign(mean - level)) if is_clear else 0

        laws = enumerate(islice(step.following(law), most))
        while stretch := list(islice(laws, min(_STRETCH, 1 + _HELD // chain.size))):
            if side(*stretch[-1]) <= 0:  # else, since the mean never rises, all are above
                first = next(each for each in stretch if side(*each) <= 0)
                return first[0] if side(*first) else None
        return None

    def seems_met(self, power: Array) -> bool:
        is_end = (np.count_nonzero(power, axis=1) == 1) & (power.diagonal() > 0)
        return bool(power[:, is_end].sum(axis=1).min() >= 1 / 2)
