"""The drift and fitness-level bounds from a uniform start, as their statements read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mpmath
from mpmath import fsum, mpf

from markov_exact.claims.second_opinion.models import LiteralModel
from markov_exact.claims.second_opinion.numbers import NoSecondOpinion, literal


def _potential(model: LiteralModel) -> list[Any]:
    given = model.parameters.get("potential", "energy")
    if isinstance(given, list | tuple):
        return [literal(entry, model.number) for entry in given]
    if not isinstance(given, str) or model.family not in ("ea", "sa"):
        raise NoSecondOpinion("the potential has no literal form")
    lowest = min(model.energies)

    def at(x: int) -> Any:
        own = {"energy": model.energies[x] - lowest, "zeros": mpf(model.L - x.bit_count())}
        return literal(given, lambda name: own[name] if name in own else model.number(name))

    return list(map(at, range(model.chain.size)))


class LiteralDrift:
    """A model's potential `g` on the states `outside` its target."""

    def __init__(self, model: LiteralModel, outside: set[int]) -> None:
        self.rows = [model.chain.rows[k] for k in model.chain.row_of]
        self.g, self.outside = _potential(model), outside

    def mean(self, f: Callable[[Any], Any]) -> Any:
        """Return the mean of a function of the potential at the start, with 0 on the target."""
        return fsum(f(self.g[x]) for x in self.outside) / len(self.g)

    def drifts(self, relative: bool = False) -> list[Any]:
        """Return the drift at each state outside the target."""
        g = self.g
        return [
            fsum(p * (g[x] - g[y]) for y, p in enumerate(self.rows[x])) / (g[x] if relative else 1)
            for x in self.outside
        ]

    def multiplicative(self) -> Any:
        """Return the multiplicative drift bound."""
        least = min(self.g[x] for x in self.outside)
        return self.mean(lambda g: 1 + mpmath.log(g / least)) / min(self.drifts(relative=True))

    def fitness_levels(self, lower: bool) -> Any:
        """Return the sum of each level's term."""
        return fsum(self._level(own, lower) for own in {self.g[x] for x in self.outside})

    def _level(self, own: Any, lower: bool) -> Any:
        on = {x for x in self.outside if self.g[x] == own}
        above = {x for x in self.outside if self.g[x] > own}
        below = set(range(len(self.g))) - on - above

        def chance(x: int, ends: set[int]) -> Any:
            return fsum(self.rows[x][y] for y in ends)

        leaving = [chance(x, below) for x in on]
        if not lower:
            return mpf(len(on | above)) / len(self.g) / min(leaving)
        shares = (chance(x, on) / total for x in above if (total := chance(x, on | below)))
        return (len(on) + len(above) * min(shares, default=mpf(0))) / len(self.g) / max(leaving)


OF_POTENTIAL: dict[str, Callable[[LiteralDrift], Any]] = {
    "min_drift": lambda d: min(d.drifts()),
    "max_drift": lambda d: max(d.drifts()),
    "min_relative_drift": lambda d: min(d.drifts(relative=True)),
    "additive_drift_upper": lambda d: d.mean(mpf) / min(d.drifts()),
    "additive_drift_lower": lambda d: d.mean(mpf) / max(d.drifts()),
    "multiplicative_drift_upper": LiteralDrift.multiplicative,
    "fitness_level_upper": lambda d: d.fitness_levels(lower=False),
    "fitness_level_lower": lambda d: d.fitness_levels(lower=True),
}
