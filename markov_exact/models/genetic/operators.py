"""The genetic algorithm's chain on multisets and on their orbits, with the matrix or without."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    LOOSE_FLOATS,
    RATIONALS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import exact_arithmetic
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.values import Quotient
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.partitions import Coarsened, add_by_block, first_states
from markov_exact.chains.reductions import Preserves, Reduction
from markov_exact.errors import FloatRangeError, TooLargeError, UndecidedError
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import Matrix, require_dense_fits
from markov_exact.linalg.rounding.float_step import FloatStep
from markov_exact.methods import FREE, Cost
from markov_exact.models.genetic.exact_steps import BEYOND_FLOATS, BallStep
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.odds import odds_coefficients
from markov_exact.models.genetic.symmetry import orbits

if TYPE_CHECKING:
    from markov_exact.models.genetic.large.solver import LargeChain

STORED_UP_TO = 8000
_BALLS_UP_TO = 100
_ESTIMATED_FROM, _REFINED_FROM = 50, 300
_ORBITS_PAY_FROM, _ORBITS_PAY_FROM_SYMBOLIC, _ORBITS_PAY_UP_TO = 50, 10, 60_000


class OrbitOperator(TransitionOperator):
    """The chain on the orbits of the multisets, which turns to `LargeChain` where a matrix fails.

    Multiset i lies in the orbit ``homes[i]``. Orbits of several multisets need 0 < mu < 1.
    """

    def __init__(self, law: Generation, homes: Array) -> None:
        members = np.bincount(homes)
        super().__init__(len(members), law.kind, law.is_rational)
        self.law, self.is_positive, self._homes = law, law.is_positive, homes
        self.float_error = law.float_error(int(members.max()))
        self.known_nullity = self.size - 1 if law.forgets_parents else 0  # all rows are equal

    @cached_property
    def _parents(self) -> Array:
        """The genomes of one multiset in each orbit."""
        return self.law.multisets.genomes[first_states(self._homes)]

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        groups = self._homes if self.size < len(self._homes) else None
        return self.law.rows(self._parents, arithmetic, groups=groups)

    def _support(self) -> Matrix:
        if self.size < len(self._homes):
            return np.ones((self.size, self.size), dtype=bool)
        return self.law.support(self._parents)

    @property
    def large(self) -> LargeChain:
        """The solver that needs no float matrix."""
        from markov_exact.models.genetic.large.solver import LargeChain

        return self.cached("large", lambda: LargeChain(self.law))

    @property
    def may_go_large(self) -> bool:
        """Whether `large` applies, and beats solving in balls."""
        law = self.law
        suits = law.is_the_reports and law.is_positive and law.rule.ignores_order
        return suits and law.multisets.n_blocks > _BALLS_UP_TO

    def odds_coefficients(self) -> tuple[Expression, Array, float] | None:
        """Return mu and the weights as polynomials in its odds, if no other number has symbols."""
        law = self.law
        if not law.mu.symbols or replace(law, mu=ZERO).kind is Kind.SYMBOLIC:
            return None
        return law.mu, *odds_coefficients(law, self._parents, self._homes)

    @contextmanager
    def _last_resort(self) -> Iterator[None]:
        """Say why floats failed on a chain so large that balls cannot take over."""
        try:
            yield
        except (FloatsExhausted, FloatingPointError):
            if self.size <= STORED_UP_TO:
                raise
            raise FloatRangeError(
                f"On {magnitude(self.size)} multisets only floats are within reach, and this chain "
                "makes some moves too rarely for them; use a mu further from 0 and 1, a smaller "
                "beta, or a smaller model."
            ) from None

    def _require_solvable(self, size: int, arithmetic: Arithmetic) -> None:
        """Refuse a dense solve before its matrix is built, which may itself take long."""
        is_quick = size < _ESTIMATED_FROM and arithmetic != RATIONALS  # fractions may be long
        if not self.is_positive or is_quick or isinstance(arithmetic, Floats):
            return
        require_dense_fits(self.size, self.size, arithmetic)
        require_affordable(
            f"Solving for {magnitude(size)} classes of populations",
            seconds=self.law.least_solve_seconds(size, arithmetic),
            way_out="use numbers and to_float(), or a smaller model",
        )

    def restricted(self, subset: Array, arithmetic: Arithmetic) -> tuple[Matrix, Array]:
        if arithmetic.is_exact:  # a solve in balls costs little more than its matrix
            self._require_solvable(len(subset), arithmetic)
        return super().restricted(subset, arithmetic)

    def unstored_times(self, goal: Array) -> Callable[[Arithmetic], Array] | None:
        if not self.may_go_large or goal.all() or not goal.any():
            return None
        if self.kind in (Kind.RATIONAL, Kind.SYMBOLIC):
            # Refusing here names floats as the way out, which a search for a lumping would not.
            require_dense_fits(self.size, self.size, exact_arithmetic(self))
            return None
        if self.size <= STORED_UP_TO and self.kind is Kind.IRRATIONAL:
            return None
        return partial(self._times, goal)

    def _times(self, goal: Array, arithmetic: Arithmetic) -> Array:
        """Return the expected steps to `goal`, from the matrix where it is small and in range."""

        def stored() -> Array:
            moving, times = np.flatnonzero(~goal), arithmetic.zeros(self.size)
            ones = arithmetic.full(len(moving), 1)
            times[moving] = self.solve(moving, ones, arithmetic).divided()
            return times

        def unstored() -> Array:
            times = self.large.hitting_times(np.flatnonzero(goal[self._homes]), arithmetic)
            return times[first_states(self._homes)]

        is_modest = isinstance(arithmetic, Balls) and arithmetic.bits < BEYOND_FLOATS
        if isinstance(arithmetic, Floats):
            ways = [unstored, stored] if self.size > STORED_UP_TO else [stored, unstored]
        elif self.size <= STORED_UP_TO:
            ways = [unstored, stored] if is_modest and self.size >= _REFINED_FROM else [stored]
        elif is_modest:
            ways = [unstored]
        else:
            raise TooLargeError(
                f"On {magnitude(self.size)} multisets hitting times are found in floats, which "
                "cannot prove 12 digits; pass digits=8, or use to_float() or a smaller model."
            )
        for way in ways[:-1]:
            with suppress(FloatsExhausted, FloatingPointError, UndecidedError):
                return way()
        with self._last_resort():
            return ways[-1]()

    def balance_cost(self, size: int, arithmetic: Arithmetic) -> Cost | None:
        if not self.may_go_large or arithmetic.is_exact:
            self._require_solvable(size, arithmetic)
            return FREE
        if self.size > STORED_UP_TO:
            return None
        if isinstance(arithmetic, Floats):  # the matrix serves other questions too
            return FREE
        seconds = self.law.build_seconds(size, arithmetic)
        seconds += self.law.least_solve_seconds(size, arithmetic)
        return Cost(seconds, 2 * size**2 * arithmetic.entry_bytes)

    def excursion_cost(self, arithmetic: Arithmetic) -> Cost | None:
        if not self.may_go_large or arithmetic.is_exact:
            return None
        if self.size > STORED_UP_TO or not isinstance(arithmetic, Balls):
            return FREE  # it is the last resort, and looks at the limits itself
        if self.size < _REFINED_FROM or self.law.multisets.M == 1:
            return None
        from markov_exact.models.genetic.large.refinement import cost

        with suppress(FloatsExhausted):
            memory, seconds = cost(self.law, arithmetic.bits)
            return Cost(seconds / 2, memory)
        return None

    def law_by_excursions(self, arithmetic: Arithmetic) -> Quotient | None:
        with suppress(FloatsExhausted), self._last_resort():
            if not isinstance(arithmetic, Balls):
                return Quotient(add_by_block(self.large.stationary(), self._homes, self.size))
            refine = self.large.stationary_balls if self.size > STORED_UP_TO else self.large.refined
            masses = refine(arithmetic.bits)
            return Quotient(add_by_block(masses, self._homes, self.size), masses.sum())
        return None


class MultisetOperator(OrbitOperator):
    """The chain on multisets of genomes, for a rule that ignores the order of the parents."""

    def __init__(self, law: Generation) -> None:
        super().__init__(law, np.arange(law.multisets.n_blocks))

    def _is_unstored(self, arithmetic: Arithmetic) -> bool:
        return isinstance(arithmetic, Floats) and self.may_go_large and self.size > STORED_UP_TO

    def float_step(self) -> FloatStep:
        return self.large.step if self._is_unstored(LOOSE_FLOATS) else super().float_step()

    def float_stationary(self) -> tuple[Array, float] | None:
        return self.large.stationary_with_error() if self._is_unstored(LOOSE_FLOATS) else None

    def push_cost(self, arithmetic: Arithmetic) -> int:
        if self._is_unstored(arithmetic) and self.large.is_factored:
            return int(2 * self.large.step_seconds / arithmetic.entry_seconds)
        return self.n_entries

    def row(self, index: int, arithmetic: Arithmetic) -> tuple[Array, Array]:
        matrix, totals = self.law.rows(self.law.multisets.genomes[[index]], arithmetic)
        (row,) = arithmetic.array(matrix) / arithmetic.array(totals)
        return np.arange(self.size), row

    def _ball_step(self, operand: Array, arithmetic: Arithmetic) -> BallStep | None:
        """Return the step that needs no matrix of balls, if it applies and is the quicker."""
        if not isinstance(arithmetic, Balls) or operand.ndim > 1 or self.size < _ESTIMATED_FROM:
            return None
        if self.law.multisets.M == 1 or self.law.elites:  # there are no independent halves
            return None
        memory, seconds = BallStep.cost(self.law, arithmetic.bits)
        if 2 * seconds > self.law.build_seconds(self.size, arithmetic):
            return None
        task = f"A step in balls on {magnitude(self.size)} multisets"
        require_affordable(task, memory=memory, seconds=seconds, way_out=arithmetic.way_out)
        return self._cached_in("ball step", arithmetic, lambda: BallStep(self.law, arithmetic))

    def pull(self, values: Array, arithmetic: Arithmetic) -> Array:
        if self._is_unstored(arithmetic):
            return self.large.apply(values, arithmetic, push=False)
        step = self._ball_step(values, arithmetic)
        return step.pull(values) if step else super().pull(values, arithmetic)

    def push(self, masses: Array, arithmetic: Arithmetic) -> Array:
        if self._is_unstored(arithmetic):
            return self.large.apply(masses, arithmetic, push=True)
        step = self._ball_step(masses, arithmetic)
        return step.push(masses) if step else super().push(masses, arithmetic)

    def unstored_gap(self) -> Interval | None:
        """Return a proven gap if it comes from rare moves between uniform populations."""
        return self.large.gap() if self.may_go_large else None


def reductions_of(law: Generation) -> list[Reduction]:
    """Return the smaller chains that stand for that on ordered populations, smallest first."""
    multisets, found = law.multisets, []
    # With 0 < mu < 1 the stationary law is unique, so every symmetry leaves it as it is.
    least = _ORBITS_PAY_FROM_SYMBOLIC if law.kind is Kind.SYMBOLIC else _ORBITS_PAY_FROM
    if law.is_positive and least <= multisets.n_blocks <= _ORBITS_PAY_UP_TO:
        orbit_of = orbits(law)
        if orbit_of is not None and orbit_of.max() < STORED_UP_TO:
            partition = Coarsened(multisets, orbit_of)
            kept = Preserves.PASSAGE | Preserves.STATIONARY
            found.append(Reduction(OrbitOperator(law, orbit_of), partition, kept))
    if law.rule.ignores_order and multisets.M > 1:
        found.append(Reduction(MultisetOperator(law), multisets, Preserves.EVERYTHING))
    return found
