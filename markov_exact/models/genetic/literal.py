"""One generation from one population, as its definition reads. The operators are held to it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import permutations, product

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.models.genetic.elites import ElitistGeneration
from markov_exact.models.genetic.law import Generation
from markov_exact.models.mutation import mutations


def genomes(state: str) -> tuple[int, ...]:
    """Return the genomes of a population such as "01|11"."""
    return tuple(int(word, 2) for word in state.split("|"))


def population(members: Iterable[int], L: int) -> str:
    """Return the name of the population of some genomes."""
    return "|".join(format(genome, f"0{L}b") for genome in members)


def successors(
    law: Generation, parents: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], Expression]]:
    """Yield each next population with its chance, once for each way in which it comes about."""
    if not isinstance(law, ElitistGeneration):
        yield from offspring(law, parents)
        return
    for (elite, share), (children, chance) in product(
        law.survivors(parents), offspring(law, parents)
    ):
        orders = sorted(set(permutations((*elite, *children))))
        yield from ((order, share * chance / len(orders)) for order in orders)


def offspring(
    law: Generation, parents: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], Expression]]:
    """Yield each tuple of children with its chance, once for each list of candidates."""
    lists = law.rule.lists(np.array([parents]))
    for choice, weight in zip(lists.choices, lists.weights, strict=True):
        child = _child(law, lists.counts[choice])
        share = rational(weight) / rational(lists.weights.sum())
        for children in product(range(len(child)), repeat=len(parents) - law.elites):
            yield children, math.prod((child[genome] for genome in children), start=share)


def _child(law: Generation, copies: Array) -> list[Expression]:
    """Return the law of one child of a list that holds so many `copies` of each genome."""
    chances = [ZERO] * len(copies)
    for genome, share in _unmutated(law, _selected(law, copies)):
        for mutant, chance in mutations(genome, law.landscape.L, law.mu):
            chances[mutant] += share * chance
    return chances


def _selected(law: Generation, copies: Array) -> dict[int, Expression]:
    """Return the law of one draw from a list."""
    held, level = np.flatnonzero(copies).tolist(), law.landscape.levels.level
    if law.selector is not None:
        values, (places,) = law.selector.weights(np.arange(len(copies))[None], copies[None])
        weights = {x: int(copies[x]) * values[places[x]] for x in held}
    else:
        ranks = {genome: int(law.landscape.ranks[genome]) for genome in held}
        best = min(ranks.values())
        rises = {rank: level(rank) - level(best) for rank in ranks.values()} | {best: ZERO}
        weights = {x: int(copies[x]) * law.beta.factor(rises[ranks[x]]) for x in held}
    total = sum(weights.values(), ZERO)
    return {genome: weight / total for genome, weight in weights.items()}


def _unmutated(law: Generation, drawn: dict[int, Expression]) -> Iterator[tuple[int, Expression]]:
    """Yield a child before its mutation, given the law of one draw."""
    if law.mating is None:
        yield from drawn.items()
        return
    rate, masks = law.crossover_rate.exact(), law.mating.masks.tolist()
    for first, second, mask in product(drawn, drawn, masks):
        chance = drawn[first] * drawn[second] / len(masks)
        yield first, (1 - rate) * chance
        yield first & ~mask | second & mask, rate * chance
