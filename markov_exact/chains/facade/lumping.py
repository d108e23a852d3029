"""Methods for lumping."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.evaluation import exact_arithmetic
from markov_exact.arithmetic.values import Quotient, publish_array
from markov_exact.chains.facade.base import ChainBase, Target
from markov_exact.chains.input.masks import named_blocks
from markov_exact.chains.input.rewards import RewardLevels
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.partitions import Coarsened, in_order_of_appearance, require_listable
from markov_exact.chains.passage.passage_system import marks_of
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import Blocks
from markov_exact.chains.structure import lumping
from markov_exact.chains.structure.rounded_input import read_rtol
from markov_exact.errors import InputError, excerpt, unknown_name


class LumpingMethods(ChainBase):
    """Merging states without changing the law of the merged process.

    On a float matrix that is lumpable only up to rounding these raise `UndecidedError`, unless
    `rtol` says by what share two probabilities may differ and still count as equal.
    """

    def is_lumpable(self, partition: Iterable[Target], rtol: float | None = None) -> bool:
        """Return whether all states of a block give each block the same probability.

        Parameters
        ----------
        partition
            The blocks, each a label or a collection of states, or a mapping from each state to the
            name of its block.
        rtol : float, optional
            For floats, the share by which what a state and the first of its block give another
            block may differ. With 0 the floats count exactly as they are.

        Returns
        -------
        bool
            Whether the partition is a strong (ordinary) lumping.

        Raises
        ------
        UndecidedError
            If floats are lumpable except for a relative 2**-40 (2**-20 in single precision), and
            `rtol` is not given.
        NoUniqueAnswerError
            If the answer may depend on the values of symbols.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> square = MarkovChain({x: {x ^ 1: "1/2", x ^ 2: "1/2"} for x in range(4)})
        >>> square.is_lumpable([[0], [1, 2], [3]]), square.is_lumpable([[0, 1], [2], [3]])
        (True, False)
        """
        reduction, blocks = self._read_partition(partition)
        return lumping.is_lumpable(reduction.small, blocks, read_rtol(rtol, self.operator))

    def lump(
        self,
        keep: Iterable[str] | str | None = None,
        *,
        partition: Iterable[Target] | None = None,
        rtol: float | None = None,
    ) -> Self:
        """Return the chain whose states are blocks of this one, each a tuple of states.

        Parameters
        ----------
        keep : optional
            Names of labels and rewards; by default all. The result is the coarsest exact lumping on
            whose blocks they are constant, and it has them too.
        partition : optional
            The blocks to use instead, in order. Labels that are unions of them are kept.
        rtol : float, optional
            As for `is_lumpable`. Each block then takes the row of its first state.

        Returns
        -------
        MarkovChain
            It keeps the start, block probabilities and passage quantities. It may lose the slowest
            eigenvalue, so its gap and mixing time are not those of this chain.

        Raises
        ------
        InputError
            If `partition` is not a lumping.

        Notes
        -----
        This is probabilistic bisimulation, by partition refinement. Every state is listed.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> rows = [[0, "1/2", "1/2"], ["1/3", "2/3", 0], ["1/3", "1/3", "1/3"]]
        >>> MarkovChain(rows, labels={"home": [0]}).lump(keep=["home"]).states
        [(0,), (1, 2)]
        """
        rtol = read_rtol(rtol, self.operator)
        if partition is None:
            names = self._read_kept(keep)
            reduction, marks = self._marks(names)
            blocks = lumping.coarsest_lumping(reduction.small, marks, rtol)
            return self._lumped(reduction, blocks, names, by_first_state=True)
        if keep is not None:
            raise InputError("lump takes keep= or partition=, not both; leave one out.")
        reduction, blocks = self._read_partition(partition)
        if not lumping.is_lumping(reduction.small, blocks, rtol):
            raise InputError(
                "The partition is not a lumping: states of one block give some block different "
                "probabilities; call lump(keep=[...]) for the coarsest one that keeps labels."
            )
        return self._lumped(reduction, blocks, None, by_first_state=False)

    def _read_kept(self, keep: Iterable[str] | str | None) -> list[str]:
        known = [*self.labels, *self.rewards]
        if keep is None:
            return known
        names = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
        for name in names:
            if not isinstance(name, str) or name not in known:
                raise unknown_name("label or reward", name, known)
        return names

    def _marks(self, names: list[str]) -> tuple[Reduction, Array]:
        """Return a reduction, and numbers that tell its states apart as the named things do."""
        labels = [self.labels[name] for name in names if name in self.labels]
        rewards = [RewardLevels(self.rewards[x], self.states) for x in names if x in self.rewards]
        level_sets = [x for each in rewards if self.operator.reductions() for x in each.sets()]
        reduction = reduced(self.operator, Preserves.PASSAGE, labels + level_sets)
        marks = marks_of([], reduction)
        parts = [marks_of([x], reduction) for x in labels] + [x.marks(reduction) for x in rewards]
        for part in parts:
            marks = np.unique(marks * (part.max() + 1) + part, return_inverse=True)[1]
        return reduction, marks

    def _read_partition(self, partition: Iterable[Target]) -> tuple[Reduction, Array]:
        if isinstance(partition, str) or not isinstance(partition, Iterable):
            raise InputError(
                f"A partition lists blocks, as in [[0], [1, 2]], not {excerpt(partition)}."
            )
        subsets = [self._target(block) for block in named_blocks(partition, self.states)]
        reduction = reduced(self.operator, Preserves.PASSAGE, subsets)
        blocks = marks_of([], reduction) - 1
        for number, subset in enumerate(subsets):
            members = subset.whole_blocks(reduction.partition)
            if not subset or np.any(blocks[members] >= 0):
                fault = "overlaps an earlier one" if subset else "is empty"
                raise InputError(
                    f"Block {number} of the partition {fault}; put each state in exactly one block."
                )
            blocks[members] = number
        if blocks.min() < 0:
            missing = StateSet(self.states, np.flatnonzero(blocks < 0), reduction.partition)
            raise InputError(
                f"The partition leaves out {missing!r}; put each state in exactly one block."
            )
        return reduction, blocks

    def _lumped(
        self, reduction: Reduction, blocks: Array, names: list[str] | None, by_first_state: bool
    ) -> Self:
        require_listable(4 * self.n_states)
        of_state = blocks[reduction.partition.assignment()]
        if by_first_state:
            of_state = in_order_of_appearance(of_state)
            blocks[reduction.partition.assignment()] = of_state
        members = np.fromiter(self.states, object)[np.argsort(of_state, kind="stable")]
        states = Blocks(map(tuple, np.split(members, np.cumsum(np.bincount(of_state))[:-1])))
        partition = Coarsened(reduction.partition, blocks)
        labels = {
            name: StateSet(states, whole)
            for name, subset in self.labels.items()
            if (names is None or name in names)
            and (whole := subset.whole_blocks(partition)) is not None
        }
        rewards = {
            name: {block: reward[block[0]] for block in states if block[0] in reward}
            for name, reward in self.rewards.items()
            if name in (names or ())
        }
        first = read_start(self.start, self.states)
        masses = publish_array(Quotient(first.masses(partition, exact_arithmetic(first))))
        start = dict(zip(states, masses, strict=True))
        operator = lumping.lumped(reduction.small, blocks)
        return self.from_operator(operator, states, labels, rewards, start)
