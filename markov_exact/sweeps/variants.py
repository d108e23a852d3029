"""Genetic algorithms that drop a hypothesis of the report: elitism, and lists without parents."""

from __future__ import annotations

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.operators import DerivedOperator, TransitionOperator, Weights
from markov_exact.linalg.matrices import require_dense_fits, to_dense
from markov_exact.models.genetic import GeneticAlgorithm
from markov_exact.models.genetic.candidates import read_rule

CHILDREN_ONLY = ("one-point-children", "uniform-children")


def children_only(name: str, L: int, M: int) -> Any:
    """Return the rule whose list is just the two children of a built-in crossover."""
    rule: Any = read_rule(name.removesuffix("-children"), L, M)
    return partial(_children, rule.masks.tolist())


def _children(masks: list[int], parents: tuple[str, ...]) -> list[list[str]]:
    pairs = combinations([int(parent, 2) for parent in parents], 2)
    return [
        [format(genome ^ ((a ^ b) & mask), f"0{len(parents[0])}b") for genome in (a, b)]
        for a, b in pairs
        for mask in masks
    ]


class ElitistAlgorithm:
    """The generation of `plain`, with the first best parent copied unmutated into slot 1."""

    def __init__(self, plain: GeneticAlgorithm) -> None:
        self.plain = plain
        self.L, self.M, self.d, self.J = plain.L, plain.M, plain.d, plain.J
        self.mu, self.beta = plain.mu, plain.beta

    def chain(self) -> MarkovChain:
        """Return the chain on all ordered populations."""
        chain = self.plain.chain()
        whole, size = chain.operator, chain.n_states
        require_dense_fits(size, size, LOOSE_FLOATS)
        parents = np.array(np.unravel_index(np.arange(size), (2**self.L,) * self.M)).T
        best = parents[np.arange(size), self.plain.landscape.ranks[parents].argmin(axis=1)]
        given = whole, best, 2**self.L
        operator = DerivedOperator(
            whole, size, partial(_weights, *given), partial(_support, *given)
        )
        return MarkovChain.from_operator(operator, chain.states, chain.labels)


def _into_first_slot(matrix: Array, empty: Array, best: Array, genomes: int) -> Array:
    """Sum out the first child, and put each row's best parent in its place."""
    size = len(matrix)
    empty.reshape(size, genomes, -1)[np.arange(size), best] = matrix.reshape(size, genomes, -1).sum(
        1
    )
    return empty


def _weights(
    whole: TransitionOperator, best: Array, genomes: int, arithmetic: Arithmetic
) -> Weights:
    matrix, totals = whole.weights(arithmetic)
    dense = to_dense(matrix, arithmetic)
    # Zeros of the entries' own type: exact kernels want integers to stay integers.
    return Weights(_into_first_slot(dense, np.ascontiguousarray(dense * 0), best, genomes), totals)


def _support(whole: TransitionOperator, best: Array, genomes: int) -> Array:
    support = to_dense(whole.support(), LOOSE_FLOATS)
    return _into_first_slot(support, np.zeros(support.shape, dtype=bool), best, genomes)
