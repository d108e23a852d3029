"""Proposals: which move an annealer tries, before its rule accepts or refuses it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs, exact_arithmetic
from markov_exact.arithmetic.expression import ONE, ZERO, Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.signs import is_zero
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.input.alignment import is_series
from markov_exact.chains.input.counting_order import in_counting_order
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.states import BitStrings
from markov_exact.chains.structure import graph
from markov_exact.errors import InputError, excerpt, unknown_name
from markov_exact.limits import require_affordable
from markov_exact.linalg.matrices import SparseMatrix


class Proposal(ABC):
    """A stochastic matrix on the strings, as a list of moves. One may go nowhere."""

    inputs: Inputs
    # Proposals with equal layouts have the same `moves`.
    layout: Hashable
    n_moves: int
    roundings: int
    is_symmetric = True
    # Every string is known to lead to every other.
    is_connected = False
    # The entries are floats from the user.
    is_rounded = False

    @abstractmethod
    def moves(self, strings: Array) -> tuple[Array, Array]:
        """Return the place in `strings` and the target of each move from them."""

    @abstractmethod
    def chances(self, sources: Array, targets: Array, arithmetic: Arithmetic) -> Array:
        """Return the probability of each of the `moves`, in floats to `roundings`."""


class SingleFlip(Proposal):
    """Flip one of the `L` bits, each as likely as another."""

    inputs, layout, is_connected = Inputs(Kind.RATIONAL, is_rational=True), "single", True

    def __init__(self, L: int) -> None:
        self.L, self.n_moves, self.roundings = L, L * 2**L, 1

    def moves(self, strings: Array) -> tuple[Array, Array]:
        targets = strings[:, None] ^ (1 << np.arange(self.L))
        return np.repeat(np.arange(len(strings)), self.L), targets.ravel()

    def chances(self, sources: Array, targets: Array, arithmetic: Arithmetic) -> Array:
        return arithmetic.full(len(sources), fmpq(1, self.L))


class MultiFlip(Proposal):
    """Flip each of the `L` bits independently with probability `mu`."""

    def __init__(self, L: int, mu: Expression) -> None:
        self.L, self.mu, self.inputs = L, mu, Inputs.of(mu)
        self.layout = {ZERO: "none", ONE: "all"}.get(mu.exact(), "any")
        self.is_connected = self.layout == "any"
        self.roundings = 2 * L + 20
        self.n_moves = 4**L if self.is_connected else 2**L

    def moves(self, strings: Array) -> tuple[Array, Array]:
        last = 2**self.L - 1
        flips = (
            np.arange(last + 1) if self.is_connected else np.array([last * (self.layout == "all")])
        )
        return np.repeat(np.arange(len(strings)), len(flips)), (strings[:, None] ^ flips).ravel()

    def bit_chances(self, arithmetic: Arithmetic) -> tuple[Any, Any]:
        """Return the probabilities that one bit flips and that it does not."""
        return arithmetic.number(self.mu.exact()), arithmetic.number(1 - self.mu.exact())

    def chances(self, sources: Array, targets: Array, arithmetic: Arithmetic) -> Array:
        flip, keep = self.bit_chances(arithmetic)
        by_distance = (
            arithmetic.power(flip, h) * arithmetic.power(keep, self.L - h)
            for h in range(self.L + 1)
        )
        return np.fromiter(by_distance, arithmetic.dtype).take(np.bitwise_count(sources ^ targets))


class GivenProposal(Proposal):
    """The user's matrix, in counting order. It lists all moves at once."""

    layout = "given"

    def __init__(self, operator: TransitionOperator) -> None:
        self.operator = operator
        self.inputs, self.is_rounded = Inputs.of(operator), operator.is_rounded
        self._rows, self._columns = graph.adjacency(operator).nonzero()
        self.n_moves = len(self._rows)
        self.roundings = 4 + int(np.bincount(self._rows).max())  # each row is divided by its sum

    def moves(self, strings: Array) -> tuple[Array, Array]:
        return self._rows.astype(np.int64), self._columns.astype(np.int64)

    def chances(self, sources: Array, targets: Array, arithmetic: Arithmetic) -> Array:
        matrix = self.operator.probabilities(arithmetic)
        return matrix.data if isinstance(matrix, SparseMatrix) else matrix[sources, targets]

    @cached_property
    def is_symmetric(self) -> bool:  # type: ignore[override]
        rows, columns = self._rows, self._columns
        mirror = np.lexsort((rows, columns))
        if np.any(rows[mirror] != columns) or np.any(columns[mirror] != rows):
            return False
        entries = self.chances(rows, columns, exact_arithmetic(self.operator))
        return all(map(is_zero, entries - entries[mirror]))


def read_proposal(proposal: Any, states: BitStrings) -> GivenProposal:
    """Return the proposal of a chain, a matrix, a dict of dicts or a function of a string."""
    if isinstance(proposal, str):
        raise unknown_name("proposal", proposal, ["single-flip", "multi-flip"])
    if callable(proposal):
        require_affordable(
            "Listing the proposals of every string",
            memory=200 * states.length * states.size,
            way_out="use a built-in proposal or a sparse matrix",
        )
        proposal = {string: _read_row(proposal(string), string, states) for string in states}
    chain = proposal if isinstance(proposal, MarkovChain) else MarkovChain(proposal)
    if chain.n_states != states.size:
        raise InputError(
            f"The proposal has {chain.n_states:,} states, but the landscape has {states.size:,} "
            "strings; give a row for each."
        )
    return GivenProposal(in_counting_order(chain.operator, chain.states, states, "The proposal"))


def _read_row(row: Any, string: str, states: BitStrings) -> Mapping[str, Any]:
    if is_series(row):
        row = dict(row.items())
    if not isinstance(row, Mapping):
        counts = Counter([row] if isinstance(row, str) or not isinstance(row, Iterable) else row)
        row = {target: fmpq(count, counts.total()) for target, count in counts.items()}
    if not row or not all(target in states for target in row):
        raise InputError(
            f"The proposal from {string!r} must be a list of strings of {states.length} bits, or "
            f"a dict from such strings to probabilities, not {excerpt(list(row))}."
        )
    return dict(row)
