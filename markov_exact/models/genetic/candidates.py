"""Rules that turn the parents into the list of candidates from which the children are drawn."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.states import BitStrings
from markov_exact.errors import InputError, excerpt, unknown_name
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.models.genetic.populations import distinct_rows, tally

_CALL_SECONDS, _CALL_BYTES = 5e-5, 50
_CHUNK_ENTRIES = 2**19

# The lists of one population, each as sorted genomes, with their probabilities.
ListLaw = dict[tuple[int, ...], fmpq]
CROSSOVERS = ("none", "one-point", "uniform", "one-point-children", "uniform-children")


class Lists(NamedTuple):
    """The candidate lists of some populations.

    Population ``owners[i]`` takes the list ``counts[choices[i]]``, which says how often it holds
    each genome, with a probability proportional to the integer ``weights[i]``. Owners rise.
    """

    counts: Array
    owners: Array
    choices: Array
    weights: Array

    @property
    def starts(self) -> Array:
        """Where each population's entries begin."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @property
    def totals(self) -> Array:
        """The sum of each population's weights."""
        return np.add.reduceat(self.weights, self.starts)

    @property
    def chances(self) -> Array:
        """The probability of each entry as a float: a quotient of integers, with one rounding."""
        chances: Array = (self.weights / self.totals[self.owners]).astype(float)
        return chances


class CandidateRule(ABC):
    """A law of candidate lists for populations of M genomes of L bits."""

    # The kind of number of the lists' weights.
    kind = Kind.RATIONAL
    # The law depends on the multiset of parents alone.
    ignores_order = True
    # Every list holds every parent, as the report assumes.
    keeps_parents = True

    def __init__(self, L: int, M: int, longest: int, most_lists: int) -> None:
        self.L, self.M = L, M
        self.longest = longest  # the report's J: the most candidates that a list holds
        self.most_lists = most_lists  # a bound on the number of lists of one population

    @abstractmethod
    def lists(self, populations: Array) -> Lists:
        """Return the lists of each row of genomes."""

    def chunks(self, populations: Array, width: int) -> Iterator[tuple[slice, Lists]]:
        """Yield the lists of a few populations at a time, for work of `width` on each list."""
        length = max(1, _CHUNK_ENTRIES // (width * self.most_lists))
        for start in range(0, len(populations), length):
            part = slice(start, start + length)
            yield part, self.lists(populations[part])

    def commutes_with(self, reordered: Array) -> bool:
        """Return whether the law is known to survive this reordering of the bits, and any flips.

        `reordered` holds the image of each genome.
        """
        return False


class ParentsOnly(CandidateRule):
    """The list is the parents."""

    def __init__(self, L: int, M: int) -> None:
        super().__init__(L, M, longest=M, most_lists=1)

    def commutes_with(self, reordered: Array) -> bool:
        return True

    def lists(self, populations: Array) -> Lists:
        each = np.arange(len(populations))
        return Lists(tally(populations, 2**self.L), each, each, np.ones(len(each), dtype=object))


class Crossover(CandidateRule):
    """The parents, and both children of two distinct slots that swap the bits under a mask.

    The pair of slots and the mask are uniform.
    """

    def __init__(self, L: int, M: int, masks: Array) -> None:
        pairs = math.comb(min(M, 2**L) + 1, 2)
        super().__init__(L, M, longest=M + 2, most_lists=pairs * len(masks))
        self.masks = masks

    def commutes_with(self, reordered: Array) -> bool:
        images = np.minimum(reordered[self.masks], reordered[self.masks] ^ (2**self.L - 1))
        return np.array_equal(np.sort(images), self.masks)

    def lists(self, populations: Array) -> Lists:
        size = 2**self.L
        parents = tally(populations, size)
        # Pairs of genomes stand for pairs of slots, of which a large population has far more.
        present = np.argsort(parents == 0, axis=1, kind="stable")[:, : min(self.M, size)]
        first, second = (present[:, side] for side in np.triu_indices(present.shape[1]))
        copies, others = (np.take_along_axis(parents, side, axis=1) for side in (first, second))
        pairs = np.where(first == second, copies * (copies - 1) // 2, copies * others)
        owners, places = np.nonzero(pairs)
        first, second = first[owners, places, None], second[owners, places, None]
        swapped = (first ^ second) & self.masks
        children = np.sort([(first ^ swapped).ravel(), (second ^ swapped).ravel()], axis=0)
        keys, found = distinct_rows(np.c_[children.T, np.repeat(owners, len(self.masks))])
        weights = np.zeros(len(keys), dtype=np.int64)
        np.add.at(weights, found, np.repeat(pairs[owners, places], len(self.masks)))
        counts, choices = distinct_rows(parents[keys[:, 2]] + tally(keys[:, :2], size))
        return Lists(counts, keys[:, 2], choices, weights.astype(object))

    def mated(self, weights: Array, counts: Array) -> Array:
        """Return the weight of each child of two independent draws from each list, over all masks.

        The draws are exchangeable, so it does not matter which of their two children is kept.
        """
        present = np.argsort(counts == 0, axis=1, kind="stable")[:, : self.M]
        held = np.take_along_axis(weights, present, axis=1)
        pairs, first, second = held[..., None] * held[:, None], present[..., None], present[:, None]
        rows, children = np.arange(len(weights))[:, None, None], weights * 0
        for mask in watched(self.masks):
            np.add.at(children, (rows, first ^ ((first ^ second) & mask)), pairs)
        return children


class Majority(CandidateRule):
    """For genomes of one bit: the list is the commoner bit, a tie being settled by a fair coin."""

    keeps_parents = False

    def __init__(self, M: int) -> None:
        super().__init__(1, M, longest=1, most_lists=2)

    def lists(self, populations: Array) -> Lists:
        owners, choices = np.nonzero(2 * tally(populations, 2) >= self.M)
        return Lists(np.eye(2, dtype=int), owners, choices, np.ones(len(owners), dtype=object))


class UserRule(CandidateRule):
    """A function from the tuple of parents to weighted lists, called once on every population."""

    def __init__(self, L: int, M: int, function: Callable[[tuple[str, ...]], Any]) -> None:
        count = 2 ** min(L * M, 1000)
        require_affordable(
            f"Calling the crossover rule on each of {magnitude(count)} populations",
            seconds=count * _CALL_SECONDS,
            memory=count * _CALL_BYTES * M,
            way_out="use a built-in crossover or a smaller model",
        )
        names = list(BitStrings(L))
        numbers = {name: genome for genome, name in enumerate(names)}
        self._laws: dict[tuple[int, ...], ListLaw] = {}
        longest = 0
        for population in product(range(len(names)), repeat=M):
            parents = tuple(names[genome] for genome in population)
            law, has_floats = _read_lists(function(parents), parents, numbers)
            self.kind = Kind.FLOAT if has_floats else self.kind
            self.keeps_parents &= all(map(set(population).issubset, law))
            longest = max(longest, *map(len, law))
            # The sorted arrangement comes first, and equal laws are stored once.
            first = self._laws.get(tuple(sorted(population)), law)
            self.ignores_order &= first == law
            self._laws[population] = first if first == law else law
        super().__init__(L, M, longest, most_lists=max(map(len, self._laws.values())))

    def lists(self, populations: Array) -> Lists:
        numbers: dict[tuple[int, ...], int] = {}
        owners, choices, weights = [], [], []
        for owner, population in enumerate(populations.tolist()):
            law = self._laws[tuple(population)]
            scale = math.lcm(*(int(weight.q) for weight in law.values()))
            for members, weight in law.items():
                owners.append(owner)
                choices.append(numbers.setdefault(members, len(numbers)))
                weights.append(int((weight * scale).p))
        counts = np.array([np.bincount(members, minlength=2**self.L) for members in numbers])
        return Lists(counts, np.array(owners), np.array(choices), np.array(weights, dtype=object))


def _read_lists(
    answer: Any, parents: tuple[str, ...], numbers: dict[str, int]
) -> tuple[ListLaw, bool]:
    """Return the law that a user's rule gave for `parents`, and whether a weight was a float."""

    def fault(cause: str) -> InputError:
        return InputError(f"For the parents {'|'.join(parents)} the crossover rule gave {cause}.")

    if isinstance(answer, Mapping):
        answer = answer.items()
    if not _is_collection(answer):
        raise fault(f"{excerpt(answer)}; it must give lists of genomes, or (weight, list) pairs")
    items = list(answer)
    law: ListLaw = {}
    has_floats = False
    for item in [items] if all(isinstance(item, str) for item in items) else items:
        parts = list(item) if _is_collection(item) else [item]
        given: Any = 1
        members: Any = parts
        if len(parts) == 2 and _is_collection(parts[0]) != _is_collection(parts[1]):
            given, members = parts if _is_collection(parts[1]) else parts[::-1]
        genomes = [numbers.get(name, -1) if isinstance(name, str) else -1 for name in members]
        if not genomes or -1 in genomes:
            raise fault(f"{excerpt(item)}; a list holds one or more strings such as {parents[0]!r}")
        number = read_number(given, "A weight of the crossover rule")
        weight = number.exact().value
        if weight is None or weight < 0:
            raise fault(f"the weight {excerpt(given)}; it must be a rational or a float, 0 or more")
        has_floats |= number.kind is Kind.FLOAT
        if weight != 0:
            key = tuple(sorted(genomes))
            law[key] = law.get(key, 0) + weight
    if not law:
        raise fault("no list of positive weight; give at least one")
    total = sum(law.values())
    return {members: weight / total for members, weight in law.items()}, has_floats


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def read_rule(crossover: Any, L: int, M: int) -> CandidateRule:
    """Return the rule that a `crossover=` argument names."""
    if crossover is None:
        return ParentsOnly(L, M)
    if callable(crossover):
        return UserRule(L, M, crossover)
    if not isinstance(crossover, str) or crossover not in ("one-point", "uniform"):
        raise unknown_name("crossover", crossover, ["one-point", "uniform"])
    if M < 2 or (crossover == "one-point" and L < 2):
        needs = "M >= 2 and L >= 2" if crossover == "one-point" else "M >= 2"
        raise InputError(
            f"The {crossover} crossover needs {needs}, not M = {M} and L = {L}; use crossover=None."
        )
    return _built_in(crossover, L, M)


def read_mating(crossover: Any, L: int, M: int) -> Crossover:
    """Return the crossover of two selected parents that a `crossover=` argument names."""
    if not isinstance(crossover, str) or crossover not in ("one-point", "uniform"):
        raise InputError('With a crossover_rate, give crossover="one-point" or "uniform".')
    if crossover == "one-point" and L < 2:
        raise InputError("The one-point crossover needs L >= 2; leave it and its rate out.")
    return _built_in(crossover, L, M)


def _built_in(crossover: str, L: int, M: int) -> Crossover:
    # A mask and its complement give the same two children, so the top bit is never swapped.
    masks = 2 ** np.arange(1, L) - 1 if crossover == "one-point" else np.arange(2 ** (L - 1))
    return Crossover(L, M, masks)


def crossover_for_key(key: Any, L: int, M: int) -> Any:
    """Return the `crossover=` argument that a key names. "-children" drops the parents."""
    if not isinstance(key, str):
        return key
    if key not in CROSSOVERS:
        raise unknown_name("crossover", key, CROSSOVERS)
    if not key.endswith("-children"):
        return None if key == "none" else key
    rule: Any = read_rule(key.removesuffix("-children"), L, M)
    return partial(_children, rule.masks.tolist())


def _children(masks: list[int], parents: tuple[str, ...]) -> list[list[str]]:
    pairs = combinations([int(parent, 2) for parent in parents], 2)
    return [
        [format(genome ^ ((a ^ b) & mask), f"0{len(parents[0])}b") for genome in (a, b)]
        for a, b in pairs
        for mask in masks
    ]
