"""The annealer on the numbers of ones, where those decide the energy."""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.caching import cached_property
from markov_exact.landscapes.landscape import Landscape
from markov_exact.models.annealing.proposals import MultiFlip, SingleFlip
from markov_exact.models.annealing.rules import Rises, Rule
from markov_exact.models.evolutionary.flips import FixedFlips, IndependentFlips
from markov_exact.models.evolutionary.rows import RowOperator


class AnnealingLevels(RowOperator):
    """Permuting the bits changes neither a proposal nor an energy, so this is a lumping."""

    def __init__(
        self,
        landscape: Landscape,
        rule: Rule,
        proposal: SingleFlip | MultiFlip,
        beta: Beta,
        inputs: Inputs,
    ) -> None:
        super().__init__(landscape.L + 1, *inputs)
        self.landscape, self.rule, self.beta, L = landscape, rule, beta, landscape.L
        self.flips = (
            IndependentFlips(L, proposal.mu)
            if isinstance(proposal, MultiFlip)
            else FixedFlips(L, 1)
        )
        self.entry_bits = self.flips.bits

    @property
    def n_entries(self) -> int:
        return self.size * (self.size if len(self.flips.counts) > 1 else 3)

    @cached_property
    def _moves(self) -> tuple[list[Array], list[Array], Rises]:
        """Each level's possible proposals, the place of each one's rise, and the rises."""
        ends = [np.flatnonzero(self.flips.reaches(ones)) for ones in range(self.size)]
        lengths, ranks = list(map(len, ends)), self.landscape.ranks_by_ones
        assert ranks is not None
        rises, codes = self.landscape.levels.distinct_rises(
            np.repeat(ranks, lengths), ranks[np.concatenate(ends)]
        )
        return ends, np.split(codes, np.cumsum(lengths)[:-1]), Rises(rises)

    def ends(self, index: int) -> Array:
        ends, codes, rises = self._moves
        taken, refused = self.cached("possible", lambda: self.rule.possible(rises, self.beta))
        stays = [index] * bool(refused[codes[index]].any())
        return np.union1d(ends[index][taken[codes[index]]], np.array(stays, dtype=np.int64))

    def chances(self, index: int, ends: Array, arithmetic: Arithmetic) -> Array:
        proposed, codes, rises = self._moves
        decisions = self._cached_in(
            "decisions", arithmetic, lambda: arithmetic.array(self.rule.formulas(rises, self.beta))
        )
        first, mutants = self.flips.ones_after(index, self.landscape.L, arithmetic)
        taken, refused = decisions[codes[index]].T * mutants[proposed[index] - first]
        row = arithmetic.zeros(self.size)
        row[proposed[index]] = taken
        row[index] += refused.sum()
        chances: Array = row[ends]
        return chances
