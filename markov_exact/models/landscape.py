"""`Landscape`: an energy for every string of L bits. Lower is better."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, cmp_to_key
from typing import Any, Self

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.arithmetic.reading import read_number
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import BitStrings, preview
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import whole_number

MAX_BITS = 25


class Landscape:
    """The energies of all strings of `L` bits.

    Give a table such as ``{"0": 1, "1": 0}``, or a list in binary counting order. Inside,
    `levels` holds the distinct energies exactly, in rising order, and `ranks` each string's level.

    >>> E = Landscape([2, 1, 1, 0])
    >>> E.L, E["01"], E.optima
    (2, Exact(1, 1), ['11'])
    """

    levels: tuple[Expression, ...]
    ranks: Array
    kind: Kind

    def __init__(self, energies: Mapping[str, Any] | Iterable[Any]) -> None:
        if isinstance(energies, Landscape):
            self._adopt(energies.levels, energies.ranks, energies.kind)
            return
        values = _in_counting_order(energies)
        strings = BitStrings(_length_for(len(values)))
        numbers = [
            read_number(x, f"The energy of {s}") for s, x in zip(strings, values, strict=True)
        ]
        if any(number.symbols for number in numbers):
            raise InputError("Energies must be numbers, not symbols, so that they can be ordered.")
        kind = combined_kind(*{number.kind for number in numbers})
        distinct = sorted({number.exact() for number in numbers}, key=cmp_to_key(_order))
        levels, rank_of = [distinct[0]], {}
        for level in distinct:
            if _order(level, levels[-1]):
                levels.append(level)
            rank_of[level] = len(levels) - 1
        self._adopt(levels, np.array([rank_of[number.exact()] for number in numbers]), kind)

    def _adopt(self, levels: Iterable[Expression], ranks: Array, kind: Kind) -> None:
        self.levels, self.kind = tuple(levels), kind
        self.ranks = ranks.astype(np.min_scalar_type(len(self.levels)), copy=False)
        self.L = _length_for(len(ranks))
        self.states = BitStrings(self.L)

    @classmethod
    def from_integers(cls, values: Array, unit: fmpq | int = 1, kind: Kind = Kind.RATIONAL) -> Self:
        """Return the landscape with energies ``values * unit``, for a positive `unit`."""
        distinct, ranks = np.unique(values, return_inverse=True)
        landscape = cls.__new__(cls)
        landscape._adopt((rational(to_fmpq(unit) * x) for x in distinct.tolist()), ranks, kind)
        return landscape

    @classmethod
    def from_function(cls, energy: Callable[[str], Any], L: int) -> Self:
        """Return the landscape of ``energy("0110")`` on all strings of `L` bits."""
        return cls(list(map(energy, BitStrings(whole_number("L", L, 1, MAX_BITS)))))

    def __getitem__(self, string: str) -> Number:
        return self.public(self.levels[self.ranks[self.states.index(string)]])

    def public(self, energy: Expression) -> Number:
        """Return an energy, or a difference of two, in the landscape's kind of number."""
        value = publish(energy)
        return float(value) if self.kind is Kind.FLOAT else value

    @cached_property
    def optima(self) -> StateSet:
        """The strings of lowest energy."""
        return StateSet(self.states, np.flatnonzero(self.ranks == 0))

    def __repr__(self) -> str:
        pairs = (f"{string!r}: {self[string]}" for string in self.states)
        return f"Landscape({{{preview(pairs, self.states.size)}}})"


def _order(left: Expression, right: Expression) -> int:
    return sign(left - right)


def _length_for(count: int) -> int:
    if count < 2 or count & (count - 1):
        raise InputError(
            f"A landscape needs one energy for each string of L bits, so 2, 4, 8, ... of them, "
            f"not {count}."
        )
    return whole_number("L", int(math.log2(count)), 1, MAX_BITS)


def _in_counting_order(energies: Any) -> list[Any]:
    if isinstance(energies, Mapping):
        strings = BitStrings(_length_for(len(energies)))
        for key in energies:
            if key not in strings:
                raise InputError(
                    f"A table of {strings.size} energies needs strings of {strings.length} bits, "
                    f"such as {strings[0]!r}, as its keys, not {excerpt(key)}."
                )
        return [energies[string] for string in strings]
    if isinstance(energies, str | set | frozenset) or not isinstance(energies, Iterable):
        raise InputError(f"A landscape is a table or a list of energies, not {excerpt(energies)}.")
    return list(energies)
