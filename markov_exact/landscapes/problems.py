"""The Ising lattice and weighted MAX-SAT."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Integral
from typing import Any, cast

from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.kinds import combined_kind
from markov_exact.chains.input.alignment import full_vector, has_names, is_series
from markov_exact.chains.states import ListedStates, NumberedStates, States
from markov_exact.errors import InputError, excerpt
from markov_exact.landscapes.landscape import Landscape
from markov_exact.landscapes.orbits import Symmetry
from markov_exact.landscapes.quadratic import require_few_bits
from markov_exact.landscapes.terms import Term, bit_mask, rank_sums, read_constant
from markov_exact.limits import whole_number


def ising_lattice(rows: int, columns: int | None = None, *, J: Any = 1, h: Any = 0) -> Landscape:
    """Return ``-J sum s[i] s[j] - h sum s[i]`` on a periodic lattice, square by default.

    Bits run row by row, and 1 is spin +1. Each site has a bond to its right and one below, so a
    side of 2 doubles its bonds; a side of 1 has none, which makes a ring.

    >>> ising_lattice(3).ground_energy
    Exact(-18, 1)
    """
    height = whole_number("rows", rows, 1)
    width = height if columns is None else whole_number("columns", columns, 1)
    require_few_bits(height * width, f"A {height} by {width} lattice")
    coupling, field = read_constant(J, "J"), read_constant(h, "h")
    sites = list(product(range(height), range(width)))

    def places(moved: Iterable[tuple[int, int]]) -> tuple[int, ...]:
        return tuple(row % height * width + column % width for row, column in moved)

    down, right = places((r + 1, c) for r, c in sites), places((r, c + 1) for r, c in sites)
    bonds: dict[tuple[int, int], Any] = {}
    for bond in (*enumerate(down), *enumerate(right)):
        if bond[0] != bond[1]:
            bonds[bond] = bonds.get(bond, ZERO) - coupling
    landscape = Landscape.from_ising([-field] * len(sites), bonds)
    maps = [down, right, places((-r, c) for r, c in sites)]
    maps.append(places((c, r) if height == width else (r, -c) for r, c in sites))
    return landscape.with_symmetries([*landscape.symmetries, *map(Symmetry, maps)])


def max_sat(
    clauses: Iterable[Iterable[int]], L: int | None = None, weights: Iterable[Any] | None = None
) -> Landscape:
    """Return the total weight of the clauses that a string fails; each weighs 1 by default.

    As in DIMACS, literal 3 says that the third bit from the left is 1, and -3 that it is 0.
    `L` is by default the highest variable named.

    >>> max_sat([[1, 2], [-1]]).optima
    ['01']
    """
    if not isinstance(clauses, Iterable):
        raise InputError(f"clauses must be a list of lists of literals, not {excerpt(clauses)}.")
    names: States | None = None
    if isinstance(clauses, Mapping) or is_series(clauses):
        by_name = dict(cast(Any, clauses).items())
        names, clauses = ListedStates(cast(Any, clauses).keys()), by_name.values()
    listed = [_read_clause(clause, number) for number, clause in enumerate(clauses, 1)]
    highest = max((abs(literal) for clause in listed for literal in clause), default=0)
    L = highest if L is None else whole_number("L", L, max(highest, 1))
    require_few_bits(L, "The formula")
    if has_names(weights):
        weights = full_vector(weights, names or NumberedStates(len(listed)), "weights").tolist()
    if not isinstance(weights, Iterable | None) or isinstance(weights, str | set):
        raise InputError(f"weights must list a number for each clause, not {excerpt(weights)}.")
    given = [1] * len(listed) if weights is None else list(weights)
    if len(given) != len(listed):
        raise InputError(f"There are {len(listed)} clauses but {len(given)} weights.")
    costs = [read_constant(x, f"The weight of clause {i}") for i, x in enumerate(given, 1)]
    terms = [
        Term(
            cost.exact(),
            ones=bit_mask((-literal - 1 for literal in clause if literal < 0), L),
            zeros=bit_mask((literal - 1 for literal in clause if literal > 0), L),
        )
        for cost, clause in zip(costs, listed, strict=True)
    ]
    kind = combined_kind(*{cost.kind for cost in costs})
    return Landscape.from_levels(*rank_sums(terms, L), kind)


def _read_clause(clause: Any, number: int) -> list[int]:
    literals: list[Any] = list(clause) if isinstance(clause, Iterable) else [None]
    if not all(isinstance(literal, Integral) and literal != 0 for literal in literals):
        raise InputError(
            f"Clause {number} must be a list of nonzero whole numbers, such as [1, -3], "
            f"not {excerpt(clause)}."
        )
    return list(map(int, literals))
