"""Smaller chains that have an annealer's stationary law, passage times or gap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.reductions import Reduction
from markov_exact.chains.state_sets import StateSet
from markov_exact.landscapes.gibbs import gibbs_masses
from markov_exact.landscapes.landscape import Landscape
from markov_exact.landscapes.orbits import Orbits
from markov_exact.limits import checkpoint
from markov_exact.linalg.matrices import Matrix, require_dense_fits


class GibbsDraw(TransitionOperator):
    """The chain that draws each level afresh from the Gibbs law, and so has that as its own."""

    is_positive = True

    def __init__(self, landscape: Landscape, beta: Beta, inputs: Inputs) -> None:
        super().__init__(len(landscape.levels), *inputs)
        self._masses = partial(gibbs_masses, landscape.levels, landscape.level_sets, beta, True)

    def known_law(self, subset: Array, arithmetic: Arithmetic) -> Quotient:
        return self._masses(arithmetic)

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        require_dense_fits(self.size, self.size, arithmetic)
        rows = np.tile(self._masses(arithmetic).divided(), (self.size, 1))
        return Weights(rows, arithmetic.full(self.size, 1))

    def _support(self) -> Matrix:
        return np.ones((self.size, self.size), dtype=bool)


@dataclass(frozen=True)
class ByOrbits(Reduction):
    """The full chain, until it is asked for: then the orbits that suit the subsets are found."""

    landscape: Landscape
    lumped: Callable[[Orbits], TransitionOperator]

    def respecting(self, subsets: Sequence[StateSet]) -> Reduction | None:
        orbits = self._orbits([subset.indices() for subset in subsets])
        return None if orbits is None else Reduction(self.lumped(orbits), orbits, self.preserves)

    def _orbits(self, members: list[Array]) -> Orbits | None:
        kept = (each for each in self.landscape.symmetries if all(map(each.fixes, members)))
        return self.landscape.orbits(tuple(kept))


class ByMonotonicity(ByOrbits):
    """The orbits under permutations of the bits, if a heat bath is monotone, as in a ferromagnet.

    If setting one bit never makes it costlier to set another, P keeps the cone of increasing
    functions. That cone spans all functions, and holds no line once constants are divided out. So
    by Perron and Frobenius the slem is an eigenvalue with an increasing eigenfunction f. The mean
    of f over the permutations is one too, since it keeps f(all ones) - f(all zeros) > 0. It is
    constant on orbits, so the slem is among the eigenvalues that the lumping keeps.
    """

    def _orbits(self, members: list[Array]) -> Orbits | None:
        # Just the symmetries that flip no bit keep the string of all zeros, and the order.
        orbits = super()._orbits([*members, np.zeros(1, np.int64)])
        return orbits if orbits and _is_submodular(self.landscape, orbits.firsts) else None


def _is_submodular(landscape: Landscape, strings: Array) -> bool:
    """Return whether no bit costs more to set at one of the `strings` once another is set.

    With a string from each orbit and each pair of bits in one order, that covers every case.
    """
    for bit in 1 << np.arange(1, landscape.L):
        checkpoint()
        lower = strings[strings & bit == 0, None]
        others = 1 << np.arange(int(bit).bit_length() - 1)
        starts = np.hstack([lower, lower | others])
        ranks = landscape.ranks[starts.ravel()], landscape.ranks[starts.ravel() | bit]
        rises = landscape.levels.distinct_rises(*ranks)[1].reshape(starts.shape)
        if (rises > rises[:, :1]).any():
            return False
    return True
