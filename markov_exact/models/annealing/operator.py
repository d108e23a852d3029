"""The transition operator of an annealer at one temperature."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    LOOSE_FLOATS,
    SMALLEST_FLOAT,
    Arithmetic,
    Array,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.arithmetic.kinds import floats_among
from markov_exact.arithmetic.values import Quotient
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.partitions import Singletons
from markov_exact.chains.passage.potentials import Potential
from markov_exact.chains.reductions import Preserves, Reduction
from markov_exact.chains.stored import StoredOperator
from markov_exact.landscapes import gibbs
from markov_exact.landscapes.blocks import ByOnes
from markov_exact.landscapes.landscape import MAX_BITS
from markov_exact.landscapes.orbits import Orbits
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import Matrix, SparseMatrix, require_dense_fits, stored_values
from markov_exact.linalg.rounding.float_step import FloatStep, compounded
from markov_exact.linalg.rounding.short_sums import sharp_row_sums
from markov_exact.models.annealing.acceptance_tables import CAPPED_EXP, CAPPED_RATIO, Cold
from markov_exact.models.annealing.float_steps import LevelStep, UnstoredStep, goes_by_levels
from markov_exact.models.annealing.levels import AnnealingLevels
from markov_exact.models.annealing.moves import Moves, count_moves
from markov_exact.models.annealing.problem import Problem
from markov_exact.models.annealing.proposals import GivenProposal, MultiFlip, Proposal, SingleFlip
from markov_exact.models.annealing.reductions import ByMonotonicity, ByOrbits, GibbsDraw
from markov_exact.models.annealing.rules import Barker, Rises, Threshold, is_hot

SWEPT_BITS = 15  # from here on a single-flip step in floats repays loading the compiler
_ENTRY_ERROR = 1e-11  # relative, in a step that has no matrix
_STAY_ERROR = 1e-10  # relative, in a diagonal entry that is 1 less the rest
_ROWS_AT_ONCE = 2**16
_LISTED_ROW_BITS = 8  # from here on, one row is listed without building the matrix


class AnnealingOperator(TransitionOperator):
    """Propose a move, then accept or refuse it: between strings, or between their `orbits`."""

    def __init__(
        self, problem: Problem, proposal: Proposal, beta: Beta, orbits: Orbits | None = None
    ) -> None:
        self.problem, self.proposal, self.beta, self.orbits = problem, proposal, beta, orbits
        landscape, rule = problem.landscape, problem.rule
        inputs = Inputs.of(_rule_inputs(problem, beta), proposal.inputs)
        super().__init__(landscape.states.size if orbits is None else orbits.n_blocks, *inputs)
        self.is_rounded = proposal.is_rounded
        self._takes_every_move = not (isinstance(rule, Threshold) or beta.is_infinite)
        is_multi = isinstance(proposal, MultiFlip)
        # Some move is refused or goes nowhere, which rules out a period.
        waits = (
            is_multi or isinstance(rule, Barker) or (len(landscape.levels) > 1 and not is_hot(beta))
        )
        self.is_primitive = self._takes_every_move and proposal.is_connected and waits
        self.is_positive = self.is_primitive and is_multi
        # Refusing a flip is as likely as taking it back, so parity is a left null vector.
        self._is_heat_bath = isinstance(rule, Barker) and isinstance(proposal, SingleFlip)
        self.known_nullity = int(self._is_heat_bath and orbits is None)

    @property
    def n_entries(self) -> int:
        moves = count_moves(self.problem.landscape, self.proposal, self.orbits)
        return min(moves + self.size, self.size**2)

    @cached_property
    def _rule_roundings(self) -> int | None:
        """The most roundings in one chance of the rule, underflow aside, if floats hold beta."""
        try:
            beta = self._cold(LOOSE_FLOATS).value
            spread = float(LOOSE_FLOATS.number(self.problem.landscape.exact_spread))
        except FloatsExhausted:
            return None
        if beta < 1e-290 and not is_hot(self.beta):
            return None
        # An exponent has 10 roundings, and past 750 its chance is below the range of floats.
        # The rule and the products add under 36.
        return math.ceil(10 * min(beta * spread, 750) if spread else 0) + 36

    @cached_property
    def float_error(self) -> float | None:  # type: ignore[override]
        proposal = self.proposal
        # The count of a given proposal is that of a stored matrix.
        given = proposal.operator if isinstance(proposal, GivenProposal) else None
        if self._rule_roundings is None or not isinstance(given, StoredOperator | None):
            return None
        # An entry sums nonnegative terms.
        sums = self._moves().longest_sums
        return compounded(roundings=self._rule_roundings + proposal.roundings + sums)

    def float_step(self) -> FloatStep:
        return self._unstored(LOOSE_FLOATS) or self.float_matrix()

    def float_stationary(self) -> tuple[Array, float] | None:
        if not (self._is_gibbs and self.is_primitive) or self.orbits is not None:
            return None
        if self._rule_roundings is None:
            return None
        landscape = self.problem.landscape
        with np.errstate(under="ignore"):
            factors = gibbs.level_factors(landscape.levels, self.beta, LOOSE_FLOATS)
            masses = factors.take(landscape.ranks)
            total, roundings = sharp_row_sums(masses[None])
            # A factor exp(-x) has 10 x + 8 roundings, in itself and in the total, which is at
            # least 1. So the mean of x is at most the entropy, which is under L.
            roundings += 2 * (10 * landscape.L + 8) + 2
            return masses / total, compounded(roundings=roundings)

    def _moves(self) -> Moves:
        return self.problem.moves(self.proposal, self.orbits)

    def _pattern(self) -> SparseMatrix:
        """Return whether each entry of `Moves.matrix` is above 0."""
        moves = self._moves()
        accept, refuse = self.problem.rule.possible(moves.rises, self.beta)
        return moves.matrix(accept[moves.codes], refuse[moves.codes], False)

    def _trimmed(self, matrix: SparseMatrix) -> Matrix:
        kept = self.cached("pattern", self._pattern).data
        if len(kept) == self.size**2 and kept.all():
            return matrix.data.reshape(self.size, self.size)
        indptr = np.append(0, np.cumsum(kept))[matrix.indptr]
        return SparseMatrix(matrix.data[kept], matrix.indices[kept], indptr, self.size)

    def _support(self) -> Matrix:
        return self._trimmed(self.cached("pattern", self._pattern))

    def _cold(self, arithmetic: Floats) -> Cold:
        gibbs.require_float_resolution(self.problem.landscape.levels)
        return Cold(gibbs.float_beta(self.beta, arithmetic), lambda: self.beta)

    def _rule_chances(self, rises: Rises, arithmetic: Arithmetic) -> tuple[Array, Array]:
        rule = self.problem.rule
        if isinstance(arithmetic, Floats):
            with np.errstate(under="ignore"):
                return rule.floats(rises, self._cold(arithmetic))
        accept, refuse = arithmetic.array(rule.formulas(rises, self.beta)).T
        return accept, refuse

    def dense(self, arithmetic: Arithmetic) -> Array:
        require_dense_fits(self.size, self.size, arithmetic)  # before the moves are listed
        return super().dense(arithmetic)

    def probabilities(self, arithmetic: Arithmetic) -> Matrix:
        return self.weights(arithmetic).matrix

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        count = count_moves(self.problem.landscape, self.proposal, self.orbits)
        require_affordable(
            f"A matrix of {magnitude(count)} moves",
            memory=3 * count * arithmetic.entry_bytes,
            seconds=4 * count * arithmetic.entry_seconds,
        )
        moves = self._moves()
        # The diagonal is the sum of what is refused, never 1 minus the rest.
        matrix = self._trimmed(moves.matrix(*self._parts(moves, arithmetic), arithmetic.number(0)))
        _require_normal(stored_values(matrix), arithmetic)
        return Weights(matrix, arithmetic.full(self.size, 1))

    def _parts(self, moves: Moves, arithmetic: Arithmetic) -> tuple[Array, Array]:
        """Return the probability that each move is proposed and taken, and proposed and refused."""
        accept, refuse = self._rule_chances(moves.rises, arithmetic)
        proposed = moves.chances(self.proposal, arithmetic)
        return proposed * accept[moves.codes], proposed * refuse[moves.codes]

    def _unstored(self, arithmetic: Arithmetic) -> UnstoredStep | None:
        """Return the step without a matrix, where that is cheaper and as accurate."""
        if not isinstance(arithmetic, Floats) or self.orbits or self._rule_roundings is None:
            return None
        return self._cached_in("unstored", arithmetic, partial(self._build_unstored, arithmetic))

    def _build_unstored(self, arithmetic: Floats) -> UnstoredStep | None:
        problem, proposal = self.problem, self.proposal
        rule = compounded(roundings=self._rule_roundings or 0)
        with np.errstate(under="ignore"):
            if isinstance(proposal, MultiFlip) and goes_by_levels(problem):
                levels = LevelStep(problem, proposal, self._cold(arithmetic))
                return UnstoredStep(levels, compounded(levels.rounding, rule), self._in_range)
            if not isinstance(proposal, SingleFlip) or proposal.L < SWEPT_BITS:
                return None
            gates = problem.rule.gates(problem.heights, self._cold(arithmetic), reused=True)
            if gates.error > _ENTRY_ERROR:
                return None
            from markov_exact.models.annealing.sweeps import BlockLayout, Sweep

            sweep = Sweep(BlockLayout(problem.landscape), gates)
            # A ratio of Boltzmann factors has a relative error, and an absolute error on the
            # diagonal costs no more in a weighted norm than in any other.
            in_norm = compounded(sweep.rounding) if gates.form < CAPPED_EXP else None
            rounding = compounded(sweep.rounding, rule)
            if gates.form not in (CAPPED_RATIO, CAPPED_EXP) or is_hot(self.beta):
                return UnstoredStep(sweep, rounding, self._in_range, in_norm)

            def with_stays_redone(least: float) -> float:
                # Any other diagonal entry is 1 less the rest, and so has an absolute error.
                with np.errstate(under="ignore"):
                    self._redo_small_stays(sweep.stays, least, arithmetic)
                return compounded(rounding, sweep.rounding / least)

            rough = with_stays_redone(sweep.rounding / _STAY_ERROR)
            sharpen = partial(with_stays_redone, 1.0)
            return UnstoredStep(sweep, rough, self._in_range, in_norm, sharpen)

    @property
    def _in_range(self) -> bool:
        """Whether every factor that a step without a matrix multiplies by is 0 or above 1e-280."""
        landscape, proposal = self.problem.landscape, self.proposal
        if isinstance(proposal, MultiFlip) and min(proposal.bit_chances(LOOSE_FLOATS)) < 1e-50:
            return False
        if is_hot(self.beta) or self.beta.is_infinite:
            return True
        beta = self._cold(LOOSE_FLOATS).value
        sizes = LOOSE_FLOATS.array([landscape.levels.resolution(), landscape.exact_spread]).tolist()
        return bool(beta * sizes[0] > 1e-250 and beta * sizes[1] < 600)

    def _redo_small_stays(self, stays: Array, least: float, arithmetic: Floats) -> None:
        """Recompute, rise by rise, each diagonal entry where ``1 - chance`` may have cancelled."""
        doubtful = np.flatnonzero(stays < least)
        for first in range(0, len(doubtful), _ROWS_AT_ONCE):
            strings = doubtful[first : first + _ROWS_AT_ONCE]
            moves = Moves(self.problem.landscape, self.proposal, None, strings)
            refuse = self._rule_chances(moves.rises, arithmetic)[1]
            stays[strings] = refuse[moves.codes].reshape(len(strings), -1).mean(axis=1)

    def row(self, index: int, arithmetic: Arithmetic) -> tuple[Array, Array]:
        if (
            self.size < 2**_LISTED_ROW_BITS
            or self.orbits
            or isinstance(self.proposal, GivenProposal)
        ):
            return super().row(index, arithmetic)
        moves = Moves(self.problem.landscape, self.proposal, None, np.array([index]))
        taken, refused = self._parts(moves, arithmetic)
        accept, refuse = self.problem.rule.possible(moves.rises, self.beta)
        kept = np.append(accept[moves.codes], refuse[moves.codes].any())
        columns, values = (
            np.append(moves.columns, index)[kept],
            np.append(taken, refused.sum())[kept],
        )
        row = SparseMatrix.from_entries(np.zeros_like(columns), columns, values, (1, self.size))
        _require_normal(row.data, arithmetic)
        return row.indices, row.data

    def pull(self, values: Array, arithmetic: Arithmetic) -> Array:
        step = self._unstored(arithmetic)
        return super().pull(values, arithmetic) if step is None else step.pull(values)

    def push(self, masses: Array, arithmetic: Arithmetic) -> Array:
        step = self._unstored(arithmetic)
        return super().push(masses, arithmetic) if step is None else step.push(masses)

    @property
    def _is_gibbs(self) -> bool:
        return self._takes_every_move and self.proposal.is_symmetric

    def reversible_weights(self, arithmetic: Arithmetic) -> Array | None:
        if not self._is_gibbs:
            return None
        landscape, orbits = self.problem.landscape, self.orbits
        factors = gibbs.level_factors(landscape.levels, self.beta, arithmetic)
        if orbits is None:
            return factors.take(landscape.ranks)
        weights: Array = factors[landscape.ranks[orbits.firsts]] * arithmetic.array(orbits.counts)
        return weights

    def known_law(self, subset: Array, arithmetic: Arithmetic) -> Quotient | None:
        if self._is_gibbs and self.orbits is None and len(subset) == self.size:
            levels, sets = self.problem.landscape.levels, self.problem.landscape.level_sets
            return gibbs.gibbs_masses(levels, sets, self.beta, False, arithmetic)
        return super().known_law(subset, arithmetic)

    def reductions(self) -> Sequence[Reduction]:
        if self.orbits is not None or not isinstance(self.proposal, SingleFlip | MultiFlip):
            return ()
        return self.cached(("reductions", self.kind), self._reductions)

    def _reductions(self) -> list[Reduction]:
        landscape, found = self.problem.landscape, list[Reduction]()
        if landscape.ranks_by_ones is not None:
            assert isinstance(self.proposal, SingleFlip | MultiFlip)
            parts = self.problem.rule, self.proposal, self.beta, Inputs.of(self)
            levels = AnnealingLevels(landscape, *parts)
            found.append(Reduction(levels, ByOnes(landscape.L), Preserves.PASSAGE))
        if landscape.L > MAX_BITS:
            return found
        if self.is_primitive and landscape.has_few_levels:
            draw = GibbsDraw(landscape, self.beta, Inputs.of(self))
            found.append(Reduction(draw, landscape.level_sets, Preserves.STATIONARY))
        full = self, Singletons(self.size)
        if landscape.symmetries:
            found.append(ByOrbits(*full, Preserves.PASSAGE, landscape, self.between))
        if landscape.symmetries and self._is_heat_bath and self.is_primitive:
            found.append(ByMonotonicity(*full, Preserves.SLEM, landscape, self.between))
        return found

    def potentials(self) -> Mapping[str, Potential]:
        return self.problem.landscape.potentials() if self.orbits is None else {}

    def between(self, orbits: Orbits) -> AnnealingOperator:
        """Return the exact lumping to the `orbits` of a built-in proposal."""
        parts = self.problem, self.proposal, self.beta, orbits
        small = self.cached((orbits, self.kind), partial(AnnealingOperator, *parts))
        small.kind = self.kind
        return small


def _rule_inputs(problem: Problem, beta: Beta) -> Inputs:
    landscape, rule = problem.landscape, problem.rule
    if not isinstance(rule, Threshold):
        return gibbs.factor_inputs(landscape.levels, landscape.kind, beta)
    rule.accepts(ZERO, beta)  # refuses a beta with symbols
    kind = floats_among(landscape.kind, rule.scale.kind, beta.kind_with([]))
    return Inputs(kind, is_rational=True)


def _require_normal(entries: Array, arithmetic: Arithmetic) -> None:
    if arithmetic == FLOATS and entries.min() < SMALLEST_FLOAT:
        raise FloatsExhausted("a transition probability lies below their range")
