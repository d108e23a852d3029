"""Each model, written out state by state as its definition reads."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import permutations, product
from typing import Any

import mpmath
import numpy as np
from mpmath import fdot, fprod, fsum, mpf

from markov_exact.arithmetic.input.reading import read_number
from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.claims.second_opinion.chain import LiteralChain, require_small
from markov_exact.claims.second_opinion.numbers import NoSecondOpinion, literal
from markov_exact.modelling.landscape_keys import resolve_landscape

Population = tuple[int, ...]

LITERAL_FAMILIES = ("ga", "elitist", "selection", "sa", "ea", "qa", "chain")
_MAX_MUTATED = 128


class LiteralModel:
    """A model as `Subject` describes it. The library supplies only its tables and state names."""

    def __init__(self, family: str, parameters: Mapping[str, Any]) -> None:
        self.family, self.parameters = family, parameters

    def number(self, name: str) -> Any:
        """Return a parameter."""
        return literal(self.parameters[name], self.number)

    @cached_property
    def energies(self) -> list[Any]:
        """The energy of each string, in counting order."""
        landscape = resolve_landscape(self.parameters["landscape"], self.parameters.get("L"))
        require_small(2**landscape.L)
        return [literal(landscape.levels.level(rank)) for rank in landscape.ranks.tolist()]

    @property
    def L(self) -> int:
        if "landscape" in self.parameters:
            return len(self.energies).bit_length() - 1
        return int(self.parameters.get("L", 1))

    @property
    def M(self) -> int:
        if "M" in self.parameters or self.family != "selection":
            return int(self.parameters.get("M", 1))
        return (len(self._table("selection")).bit_length() - 1) // self.L

    @property
    def J(self) -> int:
        return max(map(len, self._lists((0,) * self.M)))

    @cached_property
    def beta(self) -> Any:
        if "beta" in self.parameters:
            return self.number("beta")
        if "w" in self.parameters:
            return -mpmath.log(self.number("w"))
        return 1 / self.number("temperature") if self.number("temperature") else mpmath.inf

    def factor(self, rise: Any) -> Any:
        """Return exp(-beta * rise)."""
        return mpmath.exp(-self.beta * rise) if rise and self.beta else mpf(1)

    @cached_property
    def populations(self) -> list[Population]:
        require_small(2 ** (self.L * self.M))
        return list(product(range(2**self.L), repeat=self.M))

    def _table(self, key: str) -> list[list[Any]]:
        table = self.parameters[key]
        if isinstance(table, MarkovChain):
            require_small(table.n_states)
            if table.kind == "irrational":
                raise NoSecondOpinion("the chain's entries are not at hand")
            table = table.matrix().tolist()
        elif isinstance(table, Mapping):
            table = [[table.get(x, {}).get(y, 0) for y in self._names()] for x in self._names()]
        rows = [[literal(entry, self.number) for entry in row] for row in table]
        is_own = isinstance(self.parameters[key], MarkovChain)
        if self.parameters.get("convention") == "columns" and not is_own:
            rows = [list(column) for column in zip(*rows, strict=True)]
        if self.parameters.get("absorbing"):
            rows = [
                row if any(row) else [mpf(x == y) for y in range(len(row))]
                for x, row in enumerate(rows)
            ]
        return [
            [entry / total for entry in row]
            for row, total in zip(rows, map(fsum, rows), strict=True)
        ]

    def _names(self) -> list[Any]:
        if self.family != "chain":
            return ["|".join(format(g, f"0{self.L}b") for g in x) for x in self.populations]
        table = self.parameters["chain"]
        if isinstance(table, MarkovChain):
            return list(table.states)
        default = table if isinstance(table, Mapping) else range(len(table))
        return list(self.parameters.get("states", default))

    def states(self, target: Any) -> set[int]:
        """Return the numbers of the states under a label, or in a list."""
        if isinstance(target, str) and "landscape" in self.parameters:
            if target not in ("has_optimum", "all_optimal", "optimal"):
                raise NoSecondOpinion(f"the label {target} has no literal form")
            test, best = any if target == "has_optimum" else all, min(self.energies)
            return {
                i
                for i, x in enumerate(self.populations)
                if test(self.energies[g] == best for g in x)
            }
        if self.family == "selection" and str(target) == "has_optimum":
            return {i for i, x in enumerate(self.populations) if 2**self.L - 1 in x}
        if isinstance(target, str):
            labels = getattr(self.parameters["chain"], "labels", self.parameters.get("labels"))
            target = labels[target]  # type: ignore[index]
        names = self._names()
        is_listed = not callable(target) and not hasattr(target, "items")
        if not is_listed or any(isinstance(x, bool | np.bool_) or x not in names for x in target):
            raise NoSecondOpinion("the target is not a list of states")
        return set(map(names.index, target))

    def _lists(self, parents: Population) -> list[Population]:
        """Return the equally likely lists of candidates."""
        if self.parameters.keys() & {"selection", "elitism", "crossover_rate"}:
            raise NoSecondOpinion("only the report's generation has a literal form")
        rule = self.parameters.get("crossover") or "none"
        if not isinstance(rule, str):
            raise NoSecondOpinion("the crossover is the user's own")
        if rule == "none":
            return [parents]
        kept = () if rule.endswith("-children") else parents
        cuts = [2**k - 1 for k in range(1, self.L)]
        masks = cuts if rule.startswith("one-point") else range(2**self.L)
        return [
            (*kept, a & ~mask | b & mask, b & ~mask | a & mask)
            for a, b in permutations(parents, 2)
            for mask in masks
        ]

    def _child(self, candidates: Population, mu: Any) -> list[Any]:
        """Return the law of one child: a candidate drawn by its weight, then mutated."""
        lowest = min(self.energies[g] for g in candidates)
        weights = [self.factor(self.energies[g] - lowest) for g in candidates]
        chances = ([_flip(g ^ y, self.L, mu) for g in candidates] for y in range(2**self.L))
        return [fdot(weights, each) / fsum(weights) for each in chances]

    def _generation(self, mu: Any) -> list[Sequence[Any]]:
        is_elitist = self.family == "elitist"
        child = cache(lambda candidates: self._child(candidates, mu))

        @cache
        def children(parents: Population) -> list[Any]:
            laws = [child(tuple(sorted(each))) for each in self._lists(parents)]
            joint = [list(map(fprod, product(law, repeat=self.M - is_elitist))) for law in laws]
            return [fsum(column) / len(laws) for column in zip(*joint, strict=True)]

        rows: list[Sequence[Any]] = []
        for parents in self.populations:
            row = children(tuple(sorted(parents)))
            if is_elitist:
                best = min(parents, key=self.energies.__getitem__)
                row = [x * (first == best) for first in range(2**self.L) for x in row]
            rows.append(row)
        return rows

    def _selection(self) -> list[Sequence[Any]]:
        if self.family != "selection":
            return self._generation(mpf(0))
        size, rule = len(self.populations), self.parameters["selection"]
        if not isinstance(rule, str):
            return list(self._table("selection"))
        if rule == "identity":
            return [[mpf(x == y) for y in range(size)] for x in range(size)]
        ones = ((mpmath.sign(2 * x.bit_count() - self.L * self.M) + 1) / 2 for x in range(size))
        return [[1 - up, *[mpf(0)] * (size - 2), up] for up in ones]

    def _mutation(self) -> list[Sequence[Any]]:
        size = len(self.populations)
        chances = [_flip(change, self.L * self.M, self.number("mu")) for change in range(size)]
        return [[chances[x ^ y] for y in range(size)] for x in range(size)]

    def _annealing(self) -> list[Sequence[Any]]:
        size, rule = len(self.energies), self.parameters.get("rule", "metropolis")
        single = [
            [mpf((x ^ y).bit_count() == 1) / self.L for y in range(size)] for x in range(size)
        ]
        rows: list[Sequence[Any]] = []
        for x, proposed in enumerate(self._mutation() if "mu" in self.parameters else single):
            accepted = [self._accepts(rule, energy - self.energies[x]) for energy in self.energies]
            row = [q * a for q, a in zip(proposed, accepted, strict=True)]
            row[x] += fdot(proposed, [1 - a for a in accepted])
            rows.append(row)
        return rows

    def _evolution(self) -> list[Sequence[Any]]:
        given, energies = self.parameters, self.energies
        require_small(len(energies), _MAX_MUTATED)
        rate = read_number(given.get("mu", "1/L"))
        if given.get("mutation", "standard") != "standard" or "energy" in rate.symbols:
            raise NoSecondOpinion("the mutation has no literal form")
        mu = literal(rate, lambda name: mpf(self.L) if name == "L" else self.number(name))
        count = int(literal(given.get("offspring", 1), self.number))
        is_comma = str(given.get("comma")).lower() == "true"
        rows: list[Sequence[Any]] = []
        for x, own in enumerate(energies):
            mutants = [(_flip(x ^ y, self.L, mu), energy) for y, energy in enumerate(energies)]
            row = [mpf(0)] * len(energies)
            for y, (chance, energy) in enumerate(mutants):
                tied = fsum(p for p, other in mutants if other == energy)
                worse = fsum(p for p, other in mutants if other > energy)
                wins = chance and chance / tied * ((tied + worse) ** count - worse**count)
                row[y if is_comma or energy <= own else x] += wins
            rows.append(row)
        return rows

    def _accepts(self, rule: Any, rise: Any) -> Any:
        if rule == "metropolis":
            return min(mpf(1), self.factor(rise))
        if rule == "barker":
            return 1 / (1 + self.factor(-rise))
        if rule == "threshold":
            factor, least = self.factor(rise), mpf(9) / 191
            if abs(factor - least) < mpmath.sqrt(mpmath.eps):
                raise NoSecondOpinion("a move is too near the threshold for rounded numbers")
            return mpf(factor >= least)
        raise NoSecondOpinion("the rule is the user's own")

    def step(self, name: str) -> LiteralChain:
        """Return the selection step "A" or the mutation step "B"."""
        return LiteralChain(self._selection() if name == "A" else self._mutation())

    @cached_property
    def chain(self) -> LiteralChain:
        """The chain of one whole step."""
        if self.family in ("ga", "elitist"):
            return LiteralChain(self._generation(self.number("mu")))
        if self.family == "selection":
            first, second = self.step("A"), self.step("B")
            require_small(math.isqrt(len(first.rows) * first.size), _MAX_MUTATED)
            rows = [second.step(row) for row in first.rows]
            return LiteralChain(rows[k] for k in first.row_of)
        if self.family == "ea":
            return LiteralChain(self._evolution())
        return LiteralChain(self._annealing() if self.family == "sa" else self._table("chain"))

    def hamiltonian(self) -> Any:
        """Return diag(E) - gamma * (the sum of the single flips)."""
        require_small(len(self.energies), 32)
        matrix = mpmath.diag(self.energies)
        for x, bit in product(range(len(self.energies)), range(self.L)):
            matrix[x, x ^ 2**bit] = -self.number("gamma")
        return matrix


def _flip(change: int, bits: int, mu: Any) -> Any:
    return mu ** change.bit_count() * (1 - mu) ** (bits - change.bit_count())
