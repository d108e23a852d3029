"""`Landscape`: an energy for every string of L bits. Lower is better."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.evaluation import Inputs, evaluate, evaluate_expression
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, apply, rational
from markov_exact.arithmetic.input.parameters import listed, read_beta
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.arithmetic.values import Number, publish
from markov_exact.caching import cached_property
from markov_exact.chains.input.alignment import full_vector, has_names, is_frame, require_unmasked
from markov_exact.chains.partitions import Partition, add_by_block
from markov_exact.chains.passage.potentials import Potential
from markov_exact.chains.read_only import ReadOnly, read_only
from markov_exact.chains.results import Distribution
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import BitStrings, preview
from markov_exact.errors import InputError, NoUniqueAnswerError, UnknownNameError, excerpt
from markov_exact.landscapes import local_minima as terrain
from markov_exact.landscapes.blocks import ByOnes
from markov_exact.landscapes.gibbs import factor_inputs, gibbs_masses
from markov_exact.landscapes.levels import (
    IntegerLevels,
    Levels,
    levels_of_floats,
    rank_constants,
    rank_multiples,
)
from markov_exact.landscapes.orbits import Grouping, Orbits, Symmetry, find_orbits
from markov_exact.landscapes.quadratic import MAX_BITS as MAX_BITS
from markov_exact.landscapes.quadratic import Quadratic, read_ising, read_qubo
from markov_exact.landscapes.terms import rank_sums, read_constant
from markov_exact.limits import flag, require_affordable, watched, whole_number

_STRINGS_PER_LEVEL = 16


class Landscape(ReadOnly):
    """The exact energies of all strings of `L` bits. It cannot be changed once it is made.

    Give a table such as ``{"0": 1, "1": 0}``, or a list in binary counting order. A float counts as
    its binary value. `levels` holds the distinct energies in rising order, and `ranks` each
    string's level.

    Examples
    --------
    >>> E = Landscape([2, 1, 1, 0])
    >>> E.L, E["01"], E.optima
    (2, Exact(1, 1), ['11'])
    """

    levels: Levels
    ranks: Array
    kind: Kind
    # What the bits stand for, from left to right.
    variables: tuple[Hashable, ...]
    # Maps that may keep every energy. Each is verified before anything relies on it.
    symmetries: tuple[Symmetry, ...]

    def __init__(self, energies: Mapping[str, Any] | Iterable[Any]) -> None:
        if isinstance(energies, Landscape):
            given = energies
            self._adopt(given.levels, given.ranks, given.kind, given.variables, given.symmetries)
            return
        values = _in_counting_order(energies)
        strings = BitStrings(_length_for(len(values)))
        if (ranked := _rank_machine_numbers(values)) is not None:
            self._adopt(*ranked)
            return
        numbers = [_read_energy(x, strings, index) for index, x in enumerate(watched(values))]
        kind = combined_kind(*{number.kind for number in numbers})
        self._adopt(
            *rank_constants([x if x.op == "rational" else x.exact() for x in numbers]), kind
        )

    def _adopt(
        self,
        levels: Levels,
        ranks: Array,
        kind: Kind,
        variables: Iterable[Hashable] = (),
        symmetries: Iterable[Symmetry] = (),
    ) -> None:
        self.ranks = read_only(ranks.astype(np.min_scalar_type(len(levels))))
        self._describe(_length_for(len(ranks)), levels, kind, variables, symmetries)

    def _describe(
        self,
        L: int,
        levels: Levels,
        kind: Kind,
        variables: Iterable[Hashable],
        symmetries: Iterable[Symmetry],
    ) -> None:
        self.L, self.levels, self.kind = L, levels, kind
        self.states = BitStrings(self.L)
        self.variables, self.symmetries = tuple(variables or range(self.L)), tuple(symmetries)
        self._orbits: dict[tuple[Symmetry, ...], Orbits | None] = {}

    @classmethod
    def from_levels(
        cls, levels: Levels, ranks: Array, kind: Kind, variables: Iterable[Hashable] = ()
    ) -> Self:
        """Return the landscape with energies ``levels[ranks]``, every level being used."""
        landscape = cls.__new__(cls)
        landscape._adopt(levels, ranks, kind, variables)
        return landscape

    def with_symmetries(self, symmetries: Iterable[Symmetry]) -> Self:
        """Return the same energies with other maps that may keep them."""
        twin = copy.copy(self)
        vars(twin)["symmetries"] = tuple(symmetries)
        return twin

    @classmethod
    def from_integers(cls, values: Array, unit: fmpq | int = 1, kind: Kind = Kind.RATIONAL) -> Self:
        """Return the energies ``values * unit``, for a positive `unit` and values below 2**60."""
        return cls.from_levels(*rank_multiples([values], to_fmpq(unit)), kind)

    @classmethod
    def from_function(cls, energy: Callable[[str], Any], L: int) -> Self:
        """Return the landscape of ``energy("0110")`` on all strings of `L` bits.

        Parameters
        ----------
        energy
            A function from a string to a number of any kind but a symbol. It is called once for
            each.
        L : int
            At most 25.

        Examples
        --------
        >>> Landscape.from_function(lambda x: x.count("01"), 2)
        Landscape({'00': 0, '01': 1, '10': 0, '11': 0})
        """
        if not callable(energy):
            raise InputError(f"energy must be a function of a string, not {excerpt(energy)}.")
        return cls(list(map(energy, watched(BitStrings(whole_number("L", L, 1, MAX_BITS))))))

    @classmethod
    def from_qubo(
        cls, Q: Any, offset: Any = 0, variables: Iterable[Hashable] | None = None
    ) -> Self:
        """Return the landscape ``offset + sum Q[i, j] x[i] x[j]``.

        Parameters
        ----------
        Q
            A dict, a square array, a DataFrame, a graph, or a dimod model, which keeps its vartype.
            Both [i, j] and [j, i] count, but an undirected edge counts once.
        offset
            Added to every energy.
        variables : optional
            What the bits stand for, from left to right: by default the names that occur, sorted.

        Notes
        -----
        Coefficients are summed as integers. 25 bits with floats take about 2.5 GB, and more if
        their sizes span many orders of magnitude. Irrational ones suit about 12 bits.

        Examples
        --------
        >>> Landscape.from_qubo({("a", "a"): -1, ("a", "b"): "5/2"})
        Landscape({'00': 0, '01': 0, '10': -1, '11': 3/2})
        """
        return cls._from_quadratic(read_qubo(Q, offset, variables))

    @classmethod
    def from_ising(
        cls,
        h: Any = None,
        J: Any = None,
        offset: Any = 0,
        variables: Iterable[Hashable] | None = None,
    ) -> Self:
        """Return ``offset + sum h[i] s[i] + sum J[i, j] s[i] s[j]``; bit 1 is spin +1.

        Parameters
        ----------
        h, J : optional
            The fields and the couplings, as `from_qubo` takes its Q; or a dimod model as `h`.
        offset, variables
            As for `from_qubo`.

        Examples
        --------
        >>> Landscape.from_ising(J={(0, 1): -1}).optima
        ['00', '11']
        """
        landscape = cls._from_quadratic(read_ising(h, J, offset, variables))
        return landscape.with_symmetries([Symmetry(tuple(range(landscape.L)), flips=True)])

    @classmethod
    def _from_quadratic(cls, problem: Quadratic) -> Self:
        terms, variables, kind = problem
        return cls.from_levels(*rank_sums(terms, len(variables)), kind, variables)

    def __getitem__(self, string: str) -> Number:
        return self.public(self.levels[self.rank_of(self.states.index(string))])

    def rank_of(self, index: int) -> int:
        """Return the level of the string at `index`."""
        return int(self.ranks[index])

    def public(self, energy: Expression, digits: int | None = None) -> Number:
        """Return an energy, or a difference of two, in the landscape's kind of number."""
        return evaluate_expression(energy, digits, Inputs(self.kind, self.is_rational))

    @cached_property
    def is_rational(self) -> bool:
        """Whether every energy is rational, as a float is."""
        levels = self.levels
        return isinstance(levels, IntegerLevels) or all(x.value is not None for x in levels)

    @cached_property
    def optima(self) -> StateSet:
        """The strings of lowest energy: the ground states."""
        return StateSet(self.states, np.flatnonzero(self.ranks == 0))

    @property
    def labels(self) -> dict[str, StateSet]:
        """The named sets of strings that an annealer's chain and runs carry."""
        return {"optimal": self.optima}

    @cached_property
    def ranks_by_ones(self) -> Array | None:
        """The level for each number of ones, if the energy depends on nothing else."""
        found = self.ranks[2 ** np.arange(self.L + 1) - 1]
        if (self.ranks[2 ** np.arange(self.L)] != found[1]).any():  # which spares most a full pass
            return None
        is_same = np.array_equal(found[ByOnes(self.L).table()], self.ranks)
        return found.astype(np.int64) if is_same else None

    def potentials(self) -> dict[str, Potential]:
        """Return "energy", which is counted from the lowest, and "zeros", for drift theorems."""
        blocks, ranks = self._ranked_blocks()
        heights = self.levels.above_lowest()
        zeros = [rational(self.L - ones) for ones in range(self.L + 1)]
        return {
            "energy": Potential(blocks, heights if ranks is None else [heights[k] for k in ranks]),
            "zeros": Potential(ByOnes(self.L), zeros),
        }

    def _ranked_blocks(self) -> tuple[Partition, Array | None]:
        """Return sets of strings of one energy, with their ranks unless they are the levels."""
        return self.level_sets, None

    @property
    def ground_energy(self) -> Number:
        """The lowest energy."""
        return self.public(self.levels[0])

    @property
    def exact_delta(self) -> Expression:
        """`delta` as an expression."""
        if len(self.levels) < 2:
            raise NoUniqueAnswerError(
                "A constant landscape has no second-lowest energy, and so no delta."
            )
        return apply("sub", self.levels[1], self.levels[0])

    @property
    def delta(self) -> Number:
        """The second-lowest distinct energy minus the lowest."""
        return self.public(self.exact_delta)

    @property
    def exact_spread(self) -> Expression:
        """`spread` as an expression."""
        return apply("sub", self.levels[-1], self.levels[0])

    @property
    def spread(self) -> Number:
        """The highest energy minus the lowest: the report's F."""
        return self.public(self.exact_spread)

    @cached_property
    def level_sets(self) -> Grouping:
        """The strings grouped by level."""
        return Grouping(self.ranks, read_only(np.bincount(self.ranks)))

    @property
    def has_few_levels(self) -> bool:
        """Whether it saves much to hold a law by `level_sets`, and not string by string."""
        return len(self.levels) * _STRINGS_PER_LEVEL <= self.states.size

    def orbits(self, symmetries: tuple[Symmetry, ...]) -> Orbits | None:
        """Return the orbits of those `symmetries` that keep every energy, if they are worth it."""
        if symmetries not in self._orbits:
            self._orbits[symmetries] = find_orbits(self.ranks, self.L, symmetries)
        return self._orbits[symmetries]

    def density_of_states(self) -> dict[Number, int]:
        """Return the number of strings at each energy, lowest first.

        Irrational energies are keyed by sympy expressions. Float energies that differ by less
        than a float can show share a key.

        >>> Landscape([2, 1, 1, 0]).density_of_states()[1]
        2
        """
        count = len(self.levels)
        require_affordable(
            f"Listing {count:,} energies",
            memory=300 * count,
            seconds=2e-5 * count,
            way_out="read the arrays levels.floats() and level_sets.counts",
        )
        key = self.public if self.kind is Kind.FLOAT else publish
        density: dict[Number, int] = {}
        blocks, ranks = self._ranked_blocks()
        sizes = blocks.sizes if ranks is None else add_by_block(blocks.sizes, ranks, count)
        for energy, strings in zip(map(key, self.levels), sizes, strict=True):
            density[energy] = density.get(energy, 0) + int(strings)
        return density

    def local_minima(self, *, strict: bool = False) -> StateSet:
        """Return the strings that no single flip lowers; if `strict`, that every flip raises.

        >>> Landscape([1, 2, 2, 0]).local_minima()
        ['00', '11']
        """
        return StateSet(self.states, terrain.local_minima(self.ranks, flag("strict", strict)))

    def critical_depth(self, digits: int | None = None) -> Number:
        """Return Hajek's depth: the largest climb that single flips need to reach an optimum.

        Cooling as ``c / log(n + 2)`` ends in the optima if and only if c is at least this.

        >>> Landscape([1, 4, 3, 0]).critical_depth()
        Exact(2, 1)
        """
        return self.public(terrain.critical_depth(self.levels, self.ranks), digits)

    def gibbs(self, beta: Any, digits: int | None = None) -> Distribution:
        """Return the law in proportion to ``exp(-beta * energy)``.

        Parameters
        ----------
        beta
            The inverse temperature, of any kind.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        Distribution
            Held level by level, so it takes one term for each distinct energy.

        Examples
        --------
        >>> Landscape([1, 0]).gibbs("log(2)")
        Distribution({'0': 1/3, '1': 2/3})
        """
        beta, sets, by_level = read_beta(beta), self.level_sets, self.has_few_levels
        compute = partial(gibbs_masses, self.levels, sets, beta, by_level)
        inputs = factor_inputs(self.levels, self.kind, beta)
        masses = evaluate(compute, inputs, digits, what="The Gibbs law")
        partition, again = sets if by_level else sets.base, partial(self.gibbs, beta)
        return Distribution(self.states, masses, partition, self.labels, again=again)

    def __repr__(self) -> str:
        pairs = (f"{string!r}: {self[string]}" for string in self.states)
        return f"Landscape({{{preview(pairs, self.states.size)}}})"


def as_landscape(energies: Any) -> Landscape:
    """Return a `Landscape` as it is, or the one that a table or a list describes."""
    return energies if isinstance(energies, Landscape) else Landscape(energies)


def _read_energy(value: Any, strings: BitStrings, index: int) -> Expression:
    """Name the string only if that may be needed for an error, since it is slow."""
    with suppress(InputError):
        if (number := read_number(value)).op == "rational":
            return number
    return read_constant(value, f"The energy of {strings[index]}")


def _rank_machine_numbers(values: list[Any] | Array) -> tuple[Levels, Array, Kind] | None:
    """Rank plain integers or finite floats without an object for each."""
    is_plain = isinstance(values, np.ndarray) or set(map(type, values)) in ({int}, {float})
    array = np.asarray(values if is_plain else None)
    if array.ndim != 1 or array.itemsize > 8:
        return None
    if array.dtype.kind in "biu" and max(int(array.max()), -int(array.min())) < 2**60:
        return *rank_multiples([array.astype(np.int64)], fmpq(1)), Kind.RATIONAL
    # numpy turns a list of very long integers into floats.
    if array.dtype.kind == "f" and not isinstance(values[0], int) and np.isfinite(array).all():
        distinct, ranks = np.unique(array.astype(np.float64), return_inverse=True)
        return levels_of_floats(distinct), ranks, Kind.FLOAT
    return None


def _length_for(count: int) -> int:
    if count < 2 or count & (count - 1):
        raise InputError(
            f"A landscape needs one energy for each string of L bits, so 2, 4, 8, ... of them, "
            f"not {count}."
        )
    return whole_number("L", int(math.log2(count)), 1, MAX_BITS)


def _in_counting_order(energies: Any) -> list[Any] | Array:
    if has_names(energies):
        size = energies.size if is_frame(energies) and 1 in energies.shape else len(energies)
        strings = BitStrings(_length_for(size))
        if isinstance(energies, Mapping) and all(map(energies.__contains__, strings)):
            return list(map(energies.__getitem__, strings))  # several times quicker
        try:
            values = full_vector(energies, strings, "A landscape")
        except UnknownNameError as error:
            raise InputError(
                f"A table of {strings.size} energies needs strings of {strings.length} bits, "
                f"such as {strings[0]!r}, as its keys (pandas.read_csv keeps them with dtype=str). "
                f"{error}"
            ) from None
        return values.tolist() if values.dtype == object else values
    if isinstance(energies, str | bytes | set | frozenset) or not np.iterable(energies):
        raise InputError(f"A landscape is a table or a list of energies, not {excerpt(energies)}.")
    require_unmasked(energies, "The landscape")
    if isinstance(energies, np.ndarray) and energies.ndim == 1:
        return energies
    return listed("A landscape", energies, 2**MAX_BITS)
