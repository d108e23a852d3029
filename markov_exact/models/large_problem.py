"""`LargeProblem`: a QUBO or Ising problem with too many bits to tabulate."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from flint import fmpq
from numpy.random import Generator

from markov_exact.arithmetic.arithmetics import FLOATS, Array
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import BitStrings
from markov_exact.errors import InputError, unknown_name
from markov_exact.landscapes.quadratic import Quadratic, read_ising, read_qubo
from markov_exact.limits import whole_number
from markov_exact.modelling.sampling.spaces import Space
from markov_exact.modelling.sampling.walkers import Walker
from markov_exact.models.annealing.proposals import SingleFlip
from markov_exact.models.annealing.rules import read_rule
from markov_exact.models.annealing.settings import SettingReader, Settings
from markov_exact.models.annealing.walker import Annealer
from markov_exact.models.genetic import candidates
from markov_exact.models.genetic.breeder import Breeder
from markov_exact.models.genetic.populations import MAX_POPULATION

MOST_BITS = 4096
# Whole numbers whose moduli add up to less than this are summed without rounding, in any order.
_REACH = 2**52
_SPARSE_COST = 200  # of one coupling in a sparse product, against one entry in a dense one
_BREEDING, _ANNEALING = ("M", "mu", "beta", "crossover"), ("beta", "temperature", "rule", "mu")


class LargeProblem(Space):
    """A quadratic energy on up to 4,096 bits, which can be sampled but not solved.

    Energies are whole multiples of one unit. They are exact if the coefficients fit 52 bits in
    all, as integers and short decimals do; `is_exact` tells. Otherwise each coefficient of the
    QUBO form is rounded once, by at most 2**-52 of the sum of their moduli.

    >>> ring = LargeProblem.from_ising(J={(i, (i + 1) % 100): -1 for i in range(100)})
    >>> ring.L, ring["1" * 100]
    (100, Exact(-100, 1))
    """

    def __init__(self, problem: Quadratic) -> None:
        self.variables, self.L = problem.variables, len(problem.variables)
        self.states = BitStrings(self.L)
        self.flip_seconds, self.key_seconds = 3e-8 + 2e-9 * self.L, 1e-10 * self.L**2
        sums: dict[int, fmpq] = {0: fmpq(0)}
        for weight, ones, _ in problem.terms:
            value = to_fmpq(FLOATS.number(weight)) if weight.value is None else weight.value
            sums[ones] = sums.get(ones, 0) + value
        self._offset = sums.pop(0)
        self._unit, fits = _common_unit(list(sums.values()))
        self.is_exact = fits and all(term.weight.value is not None for term in problem.terms)
        self._gives_floats = problem.kind is Kind.FLOAT or not self.is_exact
        self._float_unit, self._float_offset = FLOATS.array([self._unit, self._offset])
        upper = np.zeros((self.L, self.L))
        for ones, value in sums.items():
            first, last = (self.L - mask.bit_length() for mask in (ones, ones & -ones))
            upper[first, last] = int((value / self._unit).round())
        self._upper: Any = upper
        self._linear = upper.diagonal().copy()
        self._couplings = np.triu(upper, 1) + np.triu(upper, 1).T
        if len(sums) * _SPARSE_COST < self.L**2:
            from scipy.sparse import csr_array

            self._upper, self.key_seconds = csr_array(upper), 1e-10 * _SPARSE_COST * len(sums)

    @classmethod
    def from_qubo(
        cls, Q: Any, offset: Any = 0, variables: Iterable[Hashable] | None = None
    ) -> Self:
        """Read what `Landscape.from_qubo` reads."""
        return cls(read_qubo(Q, offset, variables, MOST_BITS))

    @classmethod
    def from_ising(
        cls,
        h: Any = None,
        J: Any = None,
        offset: Any = 0,
        variables: Iterable[Hashable] | None = None,
    ) -> Self:
        """Read what `Landscape.from_ising` reads."""
        return cls(read_ising(h, J, offset, variables, MOST_BITS))

    def __getitem__(self, string: str) -> Number:
        self.states.index(string)
        return self.public(float(self.keys(np.array([bit == "1" for bit in string]))))

    @property
    def labels(self) -> dict[str, StateSet]:
        """None, since the optima are not known."""
        return {}

    def from_bits(self, bits: Array) -> Array:
        return bits

    def indices(self, strings: Array) -> Array:
        rows = np.packbits(strings.reshape(-1, self.L), axis=1)
        numbers = (int.from_bytes(row.tobytes()) >> (-self.L % 8) for row in rows)
        return np.fromiter(numbers, object).reshape(strings.shape[:-1])

    def keys(self, strings: Array) -> Array:
        bits = strings.reshape(-1, self.L).astype(np.float64)
        return np.asarray(np.einsum("ij,ij->i", bits @ self._upper, bits)).reshape(
            strings.shape[:-1]
        )

    def flipped(self, strings: Array, keys: Array, rng: Generator) -> tuple[Array, Array]:
        bits = rng.integers(self.L, size=len(strings))
        places, moved = (np.arange(len(strings)), bits), strings.copy()
        moved[places] ^= True
        gains = self._linear[bits] + np.einsum("ij,ij->i", self._couplings[bits], strings)
        return moved, np.where(moved[places], keys + gains, keys - gains)

    def rises(self, start: Array, end: Array) -> Array:
        return np.asarray((end - start) * self._float_unit)

    def energies(self, keys: Array) -> Array:
        return np.asarray(keys * self._float_unit + self._float_offset)

    def exact(self, key: float) -> Expression:
        return rational(self._offset + self._unit * int(key))

    def public(self, key: float) -> Number:
        energy = self.exact(key)
        return publish(FLOATS.number(energy) if self._gives_floats else energy)

    def __repr__(self) -> str:
        return f"<LargeProblem: {self.L} bits>"

    def walker(self, steps: int, **settings: Any) -> Walker:
        """Return what simulates a genetic algorithm if the `settings` have M, or an annealer."""
        given = {name: value for name, value in settings.items() if value is not None}
        is_genetic = "M" in given
        known = _BREEDING if is_genetic else _ANNEALING
        for name in given.keys() - known:
            model = "a genetic algorithm" if is_genetic else "an annealer (there is no M)"
            raise unknown_name(f"setting of {model}", name, known)
        if is_genetic:
            M, crossover = whole_number("M", given["M"], 1, MAX_POPULATION), given.get("crossover")
            if callable(crossover) or not given.keys() >= {"mu", "beta"}:
                raise InputError(
                    "A genetic algorithm on a LargeProblem needs mu and beta, and takes only the "
                    "built-in crossovers."
                )
            candidates.read_rule(crossover, min(self.L, 2), M)  # checks it, without its masks
            return Breeder(self, M, crossover, given["mu"], given["beta"], steps)
        names = given.keys() & {"beta", "temperature"}
        if len(names) != 1:
            raise InputError("Give exactly one of beta and temperature, which is 1 / beta.")
        name, mu = names.pop(), given.get("mu")
        reader = SettingReader(name, SingleFlip(self.L) if mu is None else None, self.L)
        rule = read_rule(given.get("rule", "metropolis"))
        return Annealer(self, rule, Settings(reader, given[name], mu, range(steps)))


def _common_unit(weights: list[fmpq]) -> tuple[fmpq, bool]:
    """Return a unit in which the weights add up to less than `_REACH`, and if they are whole."""
    total = sum(map(abs, weights))
    if not total:
        return fmpq(1), True
    common = math.gcd(*(int(x.p) for x in weights))
    scale = 1
    for weight in weights:
        scale = math.lcm(scale, int(weight.q))
        if total * scale >= _REACH * common:
            return fmpq(2) ** (math.frexp(FLOATS.number(total))[1] - 52), False
    return fmpq(common, scale), True
