"""`ModelCase`: one model at one setting, and the settings that several claims share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from markov_exact.arithmetic.input.reading import read_number
from markov_exact.claims.evidence import place_text

_REAL = ("mu", "w", "beta")


@dataclass(frozen=True)
class ModelCase:
    """A family of models with its parameters, as a claim file would give them.

    A landscape is a list of whole energies. A real parameter may be a symbol or a formula in n.
    The model is built only when a claim asks for it, so a claim about plain numbers needs none.
    """

    family: str
    parameters: Mapping[str, Any]

    @property
    def symbols(self) -> set[str]:
        """The names in the real parameters, or in the entries of a chain."""
        numbers = [self.parameters.get(name, 0) for name in ("mu", "w")]
        numbers += [entry for row in self.parameters.get("chain", ()) for entry in row]
        in_beta = read_number(self.parameters.get("beta", 0)).symbols - {"mu"}
        return set(in_beta).union(*(read_number(number).symbols for number in numbers))

    @property
    def varies(self) -> bool:
        """Whether a parameter follows a schedule."""
        return "n" in self.symbols

    def __str__(self) -> str:
        parts = (f"any {k}" if k == x else place_text({k: x}) for k, x in self.parameters.items())
        return f"{self.family}: {', '.join(parts)}"

    def changed(self, **parameters: Any) -> Self:
        """Return the same model at other parameters."""
        return type(self)(self.family, {**self.parameters, **parameters})

    def at_step(self, n: int) -> Self:
        """Return the model with its schedules fixed at step `n`."""
        values, fixed = {"n": read_number(n)}, {}
        for name in filter(self.parameters.__contains__, _REAL):  # mu first: beta may mention it
            values[name] = read_number(self.parameters[name]).substitute(values)
            fixed[name] = str(values[name])
        return self.changed(**fixed)


def ga(landscape: list[int], M: int, mu: str = "mu", **others: Any) -> ModelCase:
    """Return a genetic algorithm; `others` hold w or beta, and perhaps a crossover."""
    return ModelCase("ga", {"landscape": landscape, "M": M, "mu": mu, **others})


def sa(landscape: list[int], **others: Any) -> ModelCase:
    """Return an annealer; with mu it proposes flips of several bits."""
    return ModelCase("sa", {"landscape": landscape, **others})


def selection(name: str, d: int, mu: str = "mu") -> ModelCase:
    """Return K = BA on d bits, for A = "identity" or "majority"."""
    return ModelCase("selection", {"selection": name, "L": 1, "M": d, "mu": mu})


def own_chain(rows: list[list[Any]]) -> ModelCase:
    """Return the chain of a matrix whose rows sum to 1."""
    return ModelCase("chain", {"chain": rows})


def general_chain(size: int) -> ModelCase:
    """Return the chain in which every move has a symbol of its own."""
    rows = [[f"p{x}{y}" for y in range(size)] for x in range(size)]
    for x, row in enumerate(rows):
        row[x] = " - ".join(["1", *row[:x], *row[x + 1 :]])
    return own_chain(rows)


# The string of zeros is never optimal, so a run from it starts with q_0 = 1.
ONE_BIT, ONEMAX, NEEDLE, DECEPTIVE = [1, 0], [2, 1, 1, 0], [1, 1, 1, 0], [0, 2, 2, -1]
RUGGED = [3, 0, 2, 2, 5, 1, 4, -1]

WORKED = ga(ONE_BIT, 2, "1/10", w="1/2")
COMPLEX_SPECTRUM = ga([0, 0, 0, 1], 2, "1/10", w="1/2")


def numeric_algorithms(thorough: bool) -> list[ModelCase]:
    """Return small genetic algorithms with rational parameters."""
    cases = [
        WORKED,
        ga(ONE_BIT, 3, "1/5", w="1/3"),
        COMPLEX_SPECTRUM,
        ga(DECEPTIVE, 2, "1/100", w="1/10", crossover="one-point"),
    ]
    return cases + [ga(ONEMAX, 3, "1/7", w="2/5", crossover="uniform")] * thorough


def symbolic_algorithms(thorough: bool, w: str = "w") -> list[ModelCase]:
    """Return small genetic algorithms in which mu is a symbol, and by default w too."""
    cases = [ga(ONE_BIT, 2, w=w), ga(ONE_BIT, 3, w=w), ga(NEEDLE, 2, w=w)]
    return cases + [ga(DECEPTIVE, 2, w=w, crossover="one-point")] * thorough
