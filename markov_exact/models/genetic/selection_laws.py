"""The law of each `Selection`: the weight with which it draws a candidate from a list."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import ONE, ZERO, Expression, rational
from markov_exact.arithmetic.input.parameters import STEP, Beta, constant_sign
from markov_exact.arithmetic.input.positivity import require_positive
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.errors import USER_FAULTS, ExpressionError, InputError, MarkovError, excerpt
from markov_exact.landscapes.landscape import Landscape, as_landscape
from markov_exact.limits import require_affordable, watched
from markov_exact.models.genetic.populations import MAX_POPULATION, distinct_rows
from markov_exact.models.genetic.selections import Selection
from markov_exact.models.parameters import read_count


class Selector(ABC):
    """A selection scheme on one landscape."""

    # Genomes of one class are alike to it.
    classes: Array
    # The numbers that weights are made of, or a typical weight: they tell its kind and length.
    numbers: Sequence[Expression]
    kind = Kind.RATIONAL

    @abstractmethod
    def weights(self, genomes: Array, copies: Array) -> tuple[list[Expression], Array]:
        """Return exact weights, and which is that of one copy of each genome.

        Each row is a list that holds so many `copies` of its `genomes`. A weight of 0 is `ZERO`.
        """


class Boltzmann(Selector):
    """Draws in proportion to ``exp(-beta * energy)``, which is 1 for the best of each list."""

    def __init__(self, landscape: Landscape, beta: Beta) -> None:
        self.classes, self._levels, self._beta = landscape.ranks, landscape.levels, beta
        # The factors between neighbouring energies; all others are their products.
        self.numbers = [beta.factor(high - low) for low, high in pairwise(self._levels)]
        self._factors = {(low, low + 1): step for low, step in enumerate(self.numbers)}
        self._is_rational = all(step.value is not None for step in self.numbers)

    def _factor(self, low: int, high: int) -> Expression:
        if (low, high) not in self._factors:
            direct = self._beta.factor(self._levels[high] - self._levels[low])
            if direct.value is None and self._is_rational:
                direct = self._factor(low, high - 1) * self.numbers[high - 1]
            self._factors[low, high] = direct
        return self._factors[low, high]

    def weights(self, genomes: Array, copies: Array) -> tuple[list[Expression], Array]:
        count, ranks = len(self._levels), self.classes[genomes].astype(np.int64)
        best = np.where(copies > 0, ranks, count).min(axis=1, keepdims=True)
        pairs = np.where((copies > 0) & (ranks > best), best * count + ranks, 0)
        distinct, places = np.unique(pairs, return_inverse=True)
        rises = (divmod(pair, count) for pair in distinct[1:].tolist())
        return [ONE, *(self._factor(*rise) for rise in rises)], places.reshape(copies.shape)


# The total weight of the `best` first places in a list of `length`.


def _tournament(k: int, best: int, length: int) -> int:
    return int(length**k - (length - best) ** k)


def _linear_rank(best: int, length: int) -> int:
    return best * (2 * length - best + 1) // 2


def _truncation(k: int, best: int, length: int) -> int:
    return min(best, k)


class ByRank(Selector):
    """Draws by place in the sorted list, whose first places weigh ``top(places, length)``."""

    def __init__(self, landscape: Landscape, M: int, top: Callable[[int, int], int]) -> None:
        self.classes, self._top = landscape.ranks, top
        self.numbers = [self._weight(0, 1, M)]

    def _weight(self, better: int, tied: int, length: int) -> Expression:
        shared = self._top(better + tied, length) - self._top(better, length)
        return rational(fmpq(shared, max(tied, 1) * self._top(length, length)))

    def weights(self, genomes: Array, copies: Array) -> tuple[list[Expression], Array]:
        ranks = self.classes[genomes].astype(np.int64)
        # Number the ties of all lists, by list and then by rank.
        codes = ranks + (ranks.max() + 1) * np.arange(len(ranks))[:, None]
        ties = np.unique(codes, return_inverse=True)[1]
        tied = np.bincount(ties.ravel(), copies.ravel()).astype(np.int64)
        earlier = (np.cumsum(tied) - tied)[ties.reshape(ranks.shape)]
        better = earlier - earlier.min(axis=1, keepdims=True)
        lengths = np.repeat(copies.sum(axis=1), ranks.shape[1])
        distinct, places = distinct_rows(np.c_[better.ravel(), tied[ties.ravel()], lengths])
        return [self._weight(*each) for each in distinct.tolist()], places.reshape(ranks.shape)


class ByFitness(Selector):
    """Draws in proportion to ``values[places[genome]]``."""

    def __init__(self, values: Sequence[Expression], places: Array, *kinds: Kind) -> None:
        self.kind = combined_kind(*kinds, *(value.kind for value in values))
        numbering = {ZERO: 0, ONE: 1}
        codes = [numbering.setdefault(_checked(value), len(numbering)) for value in values]
        self.numbers, self.classes = list(numbering), np.array(codes)[places]

    def weights(self, genomes: Array, copies: Array) -> tuple[list[Expression], Array]:
        classes = np.where(copies > 0, self.classes[genomes], 0)
        classes[~classes.any(axis=1)] = 1
        held, places = np.unique(classes, return_inverse=True)
        return [self.numbers[code] for code in held.tolist()], places.reshape(classes.shape)


def _checked(fitness: Expression) -> Expression:
    if STEP in fitness.symbols:
        raise InputError("A fitness cannot change with the step number n; use beta for that.")
    if (found := constant_sign(fitness)) == -1:
        raise InputError(
            f"A fitness must be 0 or more, not {excerpt(str(fitness))}; add a constant to all."
        )
    if found is None:
        require_positive({fitness: lambda: "A fitness"})
    return ZERO if found == 0 else fitness.exact()


def _called(function: Callable[[str], Any], string: str) -> Any:
    advice = (
        'it gets a string of bits; for a function of the energy, give text such as "4 - energy"'
    )
    try:
        value = function(string)
    except MarkovError:
        raise
    except USER_FAULTS as error:
        raise InputError(
            f"The fitness function fails at {string!r} ({error}); {advice}."
        ) from error
    if isinstance(value, str):
        raise InputError(f"The fitness function gave the text {excerpt(value)}; {advice}.")
    return value


def _at_energy(formula: Expression, energy: Expression) -> Expression:
    try:
        return formula.substitute({"energy": energy})
    except ExpressionError as error:
        raise ExpressionError(f"The fitness at energy {energy}: {error}") from None


def _by_fitness(fitness: Any, landscape: Landscape) -> ByFitness:
    if isinstance(fitness, str | Expression) or hasattr(fitness, "is_Symbol"):
        levels = landscape.levels
        require_affordable(f"Reading {len(levels):,} fitnesses", seconds=2e-5 * len(levels))
        formula = read_number(fitness, "fitness").substitute({"L": rational(landscape.L)})
        values = [_at_energy(formula, level) for level in watched(levels)]
        return ByFitness(values, landscape.ranks)
    if callable(fitness):
        fitness = [_called(fitness, string) for string in watched(landscape.states)]
    try:
        table = as_landscape(fitness)
    except InputError as error:
        raise InputError(
            'proportional takes a formula such as "4 - energy", or a fitness for each string, '
            f"given as a landscape's energies are. {error}"
        ) from None
    if table.L != landscape.L:
        raise InputError(
            f"There are {2**table.L:,} fitnesses for {2**landscape.L:,} strings; give one for each."
        )
    return ByFitness(list(table.levels), table.ranks, table.kind)


def selector_for(selection: Selection, landscape: Landscape, M: int) -> Selector:
    """Return the law of a scheme, for populations of `M` strings."""
    name, argument = selection.name, selection.argument
    if name == "proportional":
        return _by_fitness(argument, landscape)
    if name == "linear_rank":
        if argument is not None:
            raise InputError("linear_rank takes no argument; its weights are 1, 2, and so on.")
        return ByRank(landscape, M, _linear_rank)
    if argument is None:
        raise InputError(f"{name} needs a size, as in {name}(2).")
    what = f"The size of {name}"
    size = read_number(argument, what).substitute({"M": rational(M)})
    k = read_count(what, size, 1, MAX_POPULATION)
    return ByRank(landscape, M, partial(_tournament if name == "tournament" else _truncation, k))
