"""What a model supplies so that it can be run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import States
from markov_exact.linalg.rounding.float_step import compounded

_UPWARD = 1 + compounded(roundings=8)


class FloatLaw(NamedTuple):
    """The `masses` of the rising `blocks` of a partition, or of all its blocks if that is None.

    The sum over all blocks of the distance to the true mass is at most `error`. A stochastic
    matrix does not increase that sum, so each step only adds to it.
    """

    masses: Array
    blocks: Array | None
    error: float

    def after(self, masses: Array, rounding: float, dropped: float = 0.0) -> FloatLaw:
        """Return the law after a step with that much `rounding` for each unit of mass."""
        # The mass is at most 1 + error. The last factor covers the rounding of this line.
        error = (self.error + rounding * (1 + self.error) + dropped) * _UPWARD
        return FloatLaw(masses, self.blocks, error)

    def spread(self, n_blocks: int) -> Array:
        """Return the mass of every block."""
        if self.blocks is None:
            return self.masses
        masses = np.zeros(n_blocks)
        masses[self.blocks] = self.masses
        return masses


def summing_error(count: int, more: int = 0) -> float:
    """Bound the relative error of numpy's sum of nonnegative floats, rounded `more` times."""
    # It adds pairwise, fewer than 64 deep, within buffers of at least 8,192 entries.
    return compounded(roundings=min(count, 65 + count // 8192) + more)


class Stepper(ABC):
    """Advances a law in floats. One is made for each pass, and may keep what it has built."""

    @abstractmethod
    def advance(self, law: FloatLaw, step: int) -> FloatLaw:
        """Return the law after `step`, in a new array. Steps come in order."""


class Dynamics(ABC):
    """A model over the range `steps` of step numbers. It must pickle.

    Every parameter is checked for every step no later than `stepper` or `operator` returns.
    """

    states: States
    labels: Mapping[str, StateSet]
    steps: range

    @abstractmethod
    def partition(self, start: Start, target: StateSet | None) -> Partition:
        """Return blocks within which every law from `start` is even, the start included.

        A `target` must be a union of blocks, and the same must hold if it absorbs.
        """

    @abstractmethod
    def operator(self, step: int, partition: Partition) -> TransitionOperator:
        """Return the matrix of one step between blocks; the same object if nothing has changed."""

    def push(
        self, law: Quotient, step: int, partition: Partition, arithmetic: Arithmetic
    ) -> Quotient:
        """Return an exact or certified law after one step, in a new array."""
        masses = self.operator(step, partition).push(law.numerators, arithmetic)
        return Quotient(masses, law.denominator)

    @abstractmethod
    def stepper(self, partition: Partition, tolerance: float | None) -> Stepper:
        """Return the float form of all steps, after refusing work that is too large.

        It may drop mass up to `tolerance` in all; None asks for the default.
        """

    @property
    def energy_inputs(self) -> Inputs | None:
        """The kind of number of the exact energies, or None if the model has none."""
        return None

    def energies(self, partition: Partition, arithmetic: Arithmetic) -> Array:
        """Return the mean energy of each block, or zeros if the model has none."""
        return arithmetic.zeros(partition.n_blocks)


def exact_inputs(is_rational: bool, in_fractions: bool = True) -> Inputs:
    """Return the kind of constants that are known exactly, whatever their floats.

    Irrational ones give intervals, and so do the others unless they are wanted `in_fractions`.
    """
    return Inputs(Kind.RATIONAL if is_rational and in_fractions else Kind.IRRATIONAL, is_rational)
