"""One step in floats with numpy alone: from a list of moves, or level by level."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.caching import cached_property
from markov_exact.linalg.rounding.float_step import FloatStep, compounded
from markov_exact.models.annealing.acceptance_tables import Cold
from markov_exact.models.annealing.moves import Moves
from markov_exact.models.annealing.problem import Problem
from markov_exact.models.annealing.proposals import MultiFlip, Proposal
from markov_exact.models.annealing.rules import Rises, Rule

if TYPE_CHECKING:
    from markov_exact.models.annealing.sweeps import Sweep

# Roundings in a rule's two chances, and in the products that they enter.
_ENTRY_ROUNDINGS = 36
_BITS_AT_ONCE = 5


class UnstoredStep(FloatStep):
    """A `kernel` that steps one vector at a time, and whose own `rounding` is that of a law."""

    def __init__(
        self,
        kernel: Sweep | LevelStep,
        rounding: float,
        in_range: bool,
        norm_rounding: float | None = None,
        sharpen: Callable[[], float] | None = None,
    ) -> None:
        self._sharpen = sharpen  # improves the kernel, and returns its new `rounding`
        if in_range:
            self.entry_underflow = 0.0
        self.kernel, self.size, self.rounding = kernel, len(kernel.ranks), rounding
        self._norm_rounding = norm_rounding or rounding

    def sharpened(self) -> FloatStep:
        if self._sharpen is not None:
            self.rounding, self._sharpen = self._sharpen(), None
        return self

    def push(self, masses: Array) -> Array:
        return _by_column(self.kernel.push, masses)

    def pull(self, values: Array) -> Array:
        return _by_column(self.kernel.pull, values)

    @property
    def mass_rounding(self) -> float:
        return compounded(self.kernel.rounding)

    @property
    def norm_rounding(self) -> float:
        return self._norm_rounding


def _by_column(apply: Callable[[Array], Array], operand: Array) -> Array:
    if np.iscomplexobj(operand):
        return _by_column(apply, operand.real) + 1j * _by_column(apply, operand.imag)
    with np.errstate(under="ignore"):
        return apply(operand) if operand.ndim == 1 else np.stack([*map(apply, operand.T)], axis=1)


class ListedStep:
    """A step along `moves`, which are those of `proposal`. It adds `rounding` to a law's error."""

    def __init__(self, moves: Moves, proposal: Proposal, rule: Rule, cold: Cold) -> None:
        chances = moves.chances(proposal, LOOSE_FLOATS)
        accept, refuse = rule.floats(moves.rises, cold)
        self.moves, self._taken = moves, chances * accept[moves.codes]
        self._stays = np.bincount(moves.rows, chances * refuse[moves.codes], moves.size)
        self.rounding = compounded(
            roundings=_ENTRY_ROUNDINGS + proposal.roundings + moves.longest_sums
        )

    def push(self, masses: Array) -> Array:
        """Return where the masses are after the step."""
        moves = self.moves
        arrived: Array = np.bincount(moves.columns, self._taken * masses[moves.rows], moves.size)
        arrived += self._stays * masses
        return arrived


class LevelStep:
    """A multi-flip step with no matrix: flips factor bit by bit, and the rule level by level."""

    def __init__(self, problem: Problem, proposal: MultiFlip, cold: Cold) -> None:
        landscape = problem.landscape
        self.L, self.ranks, count = landscape.L, landscape.ranks, len(landscape.levels)
        rises, codes = landscape.levels.distinct_rises(*np.divmod(np.arange(count**2), count))
        self.accept, self.refuse = (
            chances[codes].reshape(count, count)
            for chances in problem.rule.floats(Rises(rises), cold)
        )
        flip, keep = proposal.bit_chances(LOOSE_FLOATS)
        self._one_bit = np.array([[keep, flip], [flip, keep]])
        # Each bit adds at most 10 roundings to the proposal, which the diagonal uses too.
        self.rounding = compounded(roundings=_ENTRY_ROUNDINGS + 2 * (10 * self.L + count))

    def _flipped(self, values: Array) -> Array:
        for first in range(0, self.L, _BITS_AT_ONCE):
            block = reduce(np.kron, [self._one_bit] * min(_BITS_AT_ONCE, self.L - first))
            values = values.reshape(len(block), -1).T @ block  # those bits go to the back
        return values.ravel()

    def _sum(self, chances: Array, values: Array | float) -> Array:
        """Return, for each x, the sum over y of ``Q[x, y] chances[level y, level x] values[y]``."""
        total = np.zeros(len(self.ranks))
        for level, row in enumerate(chances):
            total += row[self.ranks] * self._flipped(np.where(self.ranks == level, values, 0.0))
        return total

    @cached_property
    def _stays(self) -> Array:
        return self._sum(self.refuse.T, 1.0)

    def pull(self, values: Array) -> Array:
        """Return the expected values after the step."""
        result: Array = self._sum(self.accept.T, values) + self._stays * values
        return result

    def push(self, masses: Array) -> Array:
        """Return where the masses are after the step."""
        result: Array = self._sum(self.accept, masses) + self._stays * masses
        return result


def goes_by_levels(problem: Problem) -> bool:
    """Return whether a multi-flip step is cheaper level by level than move by move."""
    landscape = problem.landscape
    return landscape.L > 8 and 4 * len(landscape.levels) < min(landscape.states.size, 2**14)
