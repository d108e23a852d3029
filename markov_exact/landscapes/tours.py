"""The travelling salesman problem in the penalty encoding of a Boltzmann machine."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import combinations, permutations, product
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.kinds import combined_kind
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Number
from markov_exact.caching import cached_property
from markov_exact.chains.input.alignment import align, has_names
from markov_exact.chains.results import Distribution
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import ListedStates
from markov_exact.errors import InputError, TooLargeError, excerpt
from markov_exact.landscapes.landscape import MAX_BITS, Landscape
from markov_exact.landscapes.levels import by_value
from markov_exact.landscapes.orbits import Symmetry
from markov_exact.landscapes.terms import Term, bit_mask, rank_sums, read_constant, tabulate


class Tour(NamedTuple):
    """A round trip from the first city, such as "A-D-C-B-E", and the strings that encode it."""

    name: str
    length: Number
    states: StateSet


class TourLandscape(Landscape):
    """The landscape of `tsp`. Bit ``i * n + k`` says that city i is at position k."""

    def __init__(self, distances: Any, k1: Any, k2: Any, cities: Iterable[Any] | None) -> None:
        self.cities, given = _read_distances(distances, cities)
        self.distances = tuple(tuple(entry.exact() for entry in row) for row in given)
        self.k1, self.k2 = read_constant(k1, "k1"), read_constant(k2, "k2")
        n = len(given)
        terms = [
            term._replace(weight=weight.exact() * term.weight)
            for weight, part in ((self.k1, self._length_terms()), (self.k2, _penalty_terms(n)))
            for term in part
        ]
        kinds = {number.kind for row in (*given, (self.k1, self.k2)) for number in row}
        cells = list(product(range(n), repeat=2))
        symmetries = (
            Symmetry(tuple(i * n + (k + 1) % n for i, k in cells)),
            Symmetry(tuple(i * n + -k % n for i, k in cells)),
        )
        variables = product(self.cities, range(n))
        self._adopt(*rank_sums(terms, n * n), combined_kind(*kinds), variables, symmetries)

    def _length_terms(self) -> list[Term]:
        n = len(self.cities)
        return [
            Term(self.distances[i][j], bit_mask([i * n + k, j * n + (k + 1) % n], n * n))
            for i, j, k in product(range(n), repeat=3)
        ]

    def _length(self, order: Sequence[int]) -> Expression:
        legs = zip(order, (*order[1:], order[0]), strict=True)
        return sum((self.distances[i][j] for i, j in legs), ZERO)

    @cached_property
    def _round_trips(self) -> dict[tuple[int, ...], list[int]]:
        """The strings of each round trip, shortest first."""
        n, table = len(self.cities), self.distances
        two_way = all(is_zero(table[i][j] - table[j][i]) for i, j in combinations(range(n), 2))
        trips: dict[tuple[int, ...], list[int]] = {}
        for order in permutations(range(n)):
            onward = order[order.index(0) + 1 :] + order[: order.index(0)]
            trip = (0, *(min(onward, onward[::-1]) if two_way else onward))
            trips.setdefault(trip, []).append(
                bit_mask((city * n + place for place, city in enumerate(order)), n * n)
            )
        return {
            trip: trips[trip] for trip in sorted(trips, key=lambda t: by_value(self._length(t)))
        }

    @cached_property
    def _tours(self) -> list[Tour]:
        return [
            Tour(
                "-".join(self.cities[city] for city in trip),
                self.public(self._length(trip)),
                StateSet(self.states, np.sort(indices)),
            )
            for trip, indices in self._round_trips.items()
        ]

    @property
    def tours(self) -> list[Tour]:
        """Every tour, shortest first. If distances are symmetric, a tour equals its reverse."""
        return list(self._tours)

    @property
    def labels(self) -> dict[str, StateSet]:
        """The labels "optimal" and "tour", and one for each tour by its name."""
        valid = StateSet(self.states, np.sort(np.concatenate(list(self._round_trips.values()))))
        return {**super().labels, "tour": valid, **{tour.name: tour.states for tour in self.tours}}

    def decode(self, string: str) -> Tour | None:
        """Return the tour that a string encodes, or None if it encodes none."""
        self.states.index(string)
        return next((tour for tour in self.tours if string in tour.states), None)

    def tour_probabilities(self, law: Distribution) -> dict[str | None, Number]:
        """Return the probability of each tour by name, shortest first, and of no tour as None."""
        found: dict[str | None, Number] = {t.name: law.probability(t.states) for t in self.tours}
        return {**found, None: law.probability_outside(self.labels["tour"])}

    def critical_ratio(self, digits: int | None = None) -> Number:
        """Return r such that every ground state is a tour exactly when ``0 <= k1 / k2 < r``.

        This takes k2 > 0, and is `math.inf` if any ratio will do.
        """
        penalties = tabulate(_penalty_terms(len(self.cities)), self.L, np.int16)
        lengths, ranks = rank_sums(self._length_terms(), self.L)
        least = np.full(int(penalties.max()) + 1, len(lengths), dtype=np.int64)
        np.minimum.at(least, penalties, ranks.astype(np.int64))
        # A string with penalty p that saves s on the best tour ties with it at k1 / k2 = p / s.
        ratios = [
            penalty / (lengths[least[0]] - lengths[rank])
            for penalty, rank in enumerate(least.tolist())
            if rank < least[0]
        ]
        return self.public(min(ratios, key=by_value), digits) if ratios else math.inf


def tsp(
    distances: Any, k1: Any = "0.01", k2: Any = 1, cities: Iterable[Any] | None = None
) -> TourLandscape:
    """Return ``k1 * length + k2 * penalty`` on n * n bits, for 2 to 5 cities.

    With x[i, k] saying that city i is at position k, the length is the sum of
    ``distances[i][j] x[i, k] x[j, k + 1]``, i = j included, and the penalty is the sum of
    ``(ones - 1)**2`` over the rows and columns of x. A DataFrame, a graph or a mapping of
    mappings is matched with `cities` by name; by default they are its own names, or A, B, ...

    >>> E = tsp([[9, 1, 2], [1, 9, 3], [2, 3, 9]])
    >>> E.decode("100001010")[:2], E.critical_ratio()
    (('A-B-C', Exact(6, 1)), Exact(2, 5))
    """
    return TourLandscape(distances, k1, k2, cities)


def require_few_cities(count: int) -> None:
    """Refuse a tour whose square of bits no landscape can hold."""
    if count**2 > MAX_BITS:
        raise TooLargeError(
            f"{count:,} cities need {count**2:,} bits, past the limit of {MAX_BITS}; "
            f"keep at most {math.isqrt(MAX_BITS)} of them."
        )


def _penalty_terms(n: int) -> list[Term]:
    """On bits, ``(sum x - 1)**2`` is 1, less each bit, plus twice each pair."""
    grid = np.arange(n * n).reshape(n, n)
    return [
        Term(weight, bit_mask(chosen, n * n))
        for line in (*grid.tolist(), *grid.T.tolist())
        for size, weight in enumerate((1, -1, 2))
        for chosen in combinations(line, size)
    ]


def _read_distances(
    distances: Any, cities: Iterable[Any] | None
) -> tuple[tuple[str, ...], list[list[Expression]]]:
    """Return the names of the cities, and the distances in their order."""
    if not isinstance(cities, Iterable | None) or isinstance(cities, set | frozenset):
        raise InputError(f"cities must list names in order, not {excerpt(cities)}.")
    given = None if cities is None else ListedStates(cities)
    aligned = align(distances, given if has_names(distances) else None, "distances", 2)
    n = aligned.states.size
    if n < 2:
        raise InputError("distances must be a square table for two or more cities.")
    require_few_cities(n)
    own = ascii_uppercase[:n] if aligned.states == range(n) else aligned.states
    names = tuple(map(str, given or own))
    if len(names) != n or len(set(names)) != n:
        raise InputError(f"cities must be {n} different names, not {excerpt(names)}.")
    is_given = aligned._replace(values=np.ones(aligned.values.shape, bool)).dense()
    for i, j in permutations(range(n), 2):
        if not is_given[i, j]:
            raise InputError(f"No distance is given from {names[i]} to {names[j]}; add it.")
    return names, [
        [read_constant(entry, f"distances[{i}][{j}]") for j, entry in enumerate(row)]
        for i, row in enumerate(aligned.dense())
    ]
