"""What each method of `systems` costs, in rough seconds on one core; None where it does not apply.

These numbers choose the method and refuse work that is too large. No answer rests on them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    RATIONALS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    Functions,
    Rationals,
)
from markov_exact.linalg.matrices import row_sums, stored_values, submatrix, to_dense
from markov_exact.linalg.solve.ball_solve import WIDE_BITS
from markov_exact.linalg.solve.exact import integer_solve
from markov_exact.linalg.solve.float_solve import TINY_SIZE
from markov_exact.linalg.solve.problems import RateSystem
from markov_exact.linalg.solve.sparsity import SMALL_GRAPH, components
from markov_exact.methods import FREE, NO_GAIN, Cost

_LOADING_A_KERNEL = 1.0
_VERIFYING = 2e-3  # the least that a guess and its proof take
_UNDERFLOWS = 1e-150  # the product of two such rates leaves the range of floats
_PATIENCE = 60.0  # for elimination, whose fill may be far below the estimate
_LONGEST_FACTORING = 600.0  # it cannot be interrupted
_VERIFIED_FROM = 128  # states
_STRUCTURE_FROM = 24  # states; a smaller system is solved before its structure is seen
_FIRST_BITS = 160
_DISSECTED_FROM = 5000
_LARGEST_DENSE = 10**5  # beyond it, even a look at the rates is too much
_MOST_STEPS = 5000
_LARGEST = 10**30  # of a count, so that floats can hold its cube


def dense_seconds(
    size: int, arithmetic: Arithmetic, columns: int = 1, entry_bits: int = 32
) -> float:
    """Return the rough time of one dense solve with `columns` right-hand sides.

    `entry_bits`, the bit length of a row's total as an integer, matters in rationals only.
    """
    size, columns = min(size, _LARGEST), min(columns, _LARGEST)
    if isinstance(arithmetic, Floats):
        return _float_seconds(size, columns)
    if isinstance(arithmetic, Balls):
        wide = (
            _wide_seconds(size, columns, arithmetic) if arithmetic.bits <= WIDE_BITS else math.inf
        )
        return min(wide, _ball_seconds(size, columns, arithmetic.bits))
    return integer_solve.plan(size, columns, entry_bits + 1, size * entry_bits).seconds


def _float_seconds(size: int, columns: int) -> float:
    return 1e-5 * size + size**2 * (5e-9 + 6e-11 * (size / 3 + columns))


def _ball_seconds(size: int, columns: int, bits: int) -> float:
    return size**2 * (size / 3 + columns + 50) * 1.5e-8 * (1 + math.pow(bits / 256, 1.5))


def _wide_seconds(size: int, columns: int, arithmetic: Arithmetic) -> float:
    converting = size * (size + 2 * columns) * 1e-6 if isinstance(arithmetic, Balls) else 0
    return _LOADING_A_KERNEL / 4 + converting + size**2 * (size / 3 + columns) * 1.5e-9


def _dense_bytes(system: RateSystem) -> int:
    return system.size * (2 * system.size + 4 * system.columns) * system.arithmetic.entry_bytes


def scalar_elimination(system: RateSystem) -> Cost | None:
    """Python's own floats beat numpy on a handful of states."""
    is_tiny = system.is_balance and system.size <= TINY_SIZE
    return FREE if is_tiny and system.is_dense_in(Floats) else None


def _is_worth_a_look(system: RateSystem, least_size: int) -> bool:
    return system.size >= least_size and (system.is_sparse or system.size <= _LARGEST_DENSE)


def _is_tree_like(system: RateSystem) -> bool:
    return len(system.sparse.data) <= 3 * system.size


def _sampled_states(system: RateSystem) -> Array:
    return np.array([0, system.size // 2, system.size - 1])


def uniform_law(system: RateSystem) -> Cost | None:
    """One pass over the rates, if a few states take in what they give out."""
    is_float = isinstance(system.arithmetic, Floats)
    if not system.is_balance or not (is_float or system.arithmetic == RATIONALS):
        return None
    if not _is_worth_a_look(system, _VERIFIED_FROM if is_float else _STRUCTURE_FROM):
        return NO_GAIN
    for state in _sampled_states(system):
        _, leaving, sources, entering = system.links(state)
        is_even = sum(sorted(entering.tolist())) == sum(sorted(leaving.tolist()))
        if not is_even and not is_float:
            rows = submatrix(system.rates, sources, np.arange(system.size))
            totals = row_sums(rows, RATIONALS)
            totals = RATIONALS.array(totals) if totals.dtype == object else totals
            is_even = math.isclose((entering / totals).sum(), 1)
        if not is_even:
            return NO_GAIN
    return FREE


def detailed_balance(system: RateSystem) -> Cost | None:
    """One pass over the rates, if a few states and the cycle through them look reversible."""
    if not system.is_balance or system.arithmetic != RATIONALS:
        return None
    if not _is_worth_a_look(system, _STRUCTURE_FROM):
        return NO_GAIN
    states = _sampled_states(system)
    among = RATIONALS.array(to_dense(submatrix(system.rates, states, states), RATIONALS))
    forth, back = (x[0, 1] * x[1, 2] * x[2, 0] for x in (among, among.T))
    is_two_way = all(np.array_equal(out, into) for out, _, into, _ in map(system.links, states))
    return FREE if is_two_way and forth == back else NO_GAIN


def back_substitution(system: RateSystem) -> Cost | None:
    """It needs rates with no cycle, and gains where many different ones make the answer long."""
    if system.is_balance or system.arithmetic != RATIONALS:
        return None
    if not _is_worth_a_look(system, _STRUCTURE_FROM):
        return NO_GAIN
    if system.is_sparse:
        data = system.sparse.data
        distinct = len(set(data[:: 1 + len(data) // 1000].tolist()))
        is_long = len(data) > 1.5 * system.size and distinct > 20
        return FREE if is_long and components(system.sparse).max() + 1 == system.size else NO_GAIN
    for state in _sampled_states(system):
        targets, _, sources, _ = system.links(state)
        if np.any(np.intersect1d(targets, sources) != state):
            return NO_GAIN
    return FREE


def substitution_cost(system: RateSystem, pivot_bits: list[int]) -> Cost:
    """The cost of `back_substitution` if nothing cancels."""
    size, words = system.size, 1 + sum(pivot_bits) / 64
    steps = len(system.nonzero_rates.data)
    each = 2e-8 + 1e-9 * words * (words / size + 1) ** 0.7
    return Cost(steps * (1e-6 + system.columns * each), 12 * size * system.columns * words)


def reconstruction(system: RateSystem) -> Cost | None:
    """It goes first where elimination would be far slower, and gives up before that has changed."""
    is_worthwhile = system.is_sparse and system.arithmetic == RATIONALS
    return FREE if is_worthwhile and any(reconstruction_bits(system)) else None


def reconstruction_bits(system: RateSystem) -> Iterator[tuple[int, Cost]]:
    """Yield precisions and their costs, which total at most half of that of exact elimination."""
    if system.size < _VERIFIED_FROM or _is_tree_like(system):
        return
    shape, bits = system.sparsity, _FIRST_BITS
    assert shape is not None
    core = min(shape.component, int(10 * shape.width))
    entry_bits = 4 * shape.component // core
    budget = dense_seconds(core, system.arithmetic, system.columns, entry_bits) / 2
    while True:
        rounded = replace(system, arithmetic=Balls(bits))
        rounded.sparsity = shape
        cost = min(filter(None, (lu_factors(rounded), krylov_iteration(rounded))), default=None)
        if cost is None or cost.seconds > min(budget, _PATIENCE):
            return
        yield bits, cost
        budget -= cost.seconds
        bits *= 3


def _is_leaky_in(system: RateSystem, *arithmetics: type[Arithmetic]) -> bool:
    return not system.is_balance and system.is_dense_in(*arithmetics)


def integer_system(system: RateSystem) -> Cost | None:
    """The least that it can cost: the method looks again when it has the integers."""
    if not system.is_dense_in(Rationals):
        return None
    chosen = integer_solve.plan(system.size, system.columns, 2, system.size)
    return Cost(chosen.seconds, chosen.memory)


def polynomial_system(system: RateSystem) -> Cost | None:
    """The least that it can cost: the method looks again when it has the degrees."""
    return Cost(1e-6 * system.size**2) if _is_leaky_in(system, Functions) else None


def sparse_elimination(system: RateSystem) -> Cost | None:
    """Rounds of removals, and a dense core. The method watches the fill as it goes."""
    if not system.is_sparse:
        return None
    if system.size <= SMALL_GRAPH and isinstance(system.arithmetic, Floats):
        return FREE  # loading SciPy for any other method would take longer
    arithmetic, columns, entries = system.arithmetic, system.columns, len(system.sparse.data)
    products = columns * (system.size + entries)
    seconds = 4 * products * arithmetic.entry_seconds
    if _may_verify(system) and (shape := system.sparsity):
        core = 0 if _is_tree_like(system) else min(shape.component, int(10 * shape.width))
        rounds = 1e-6 * entries + 4e-6 * system.size + 8e-6 * core**2 / 100
        rounds *= 1 + arithmetic.entry_seconds / 1e-7
        seconds += min(_VERIFYING + rounds + dense_seconds(core, arithmetic, columns), _PATIENCE)
    return Cost(seconds, 2 * products * arithmetic.entry_bytes)


def nested_dissection(system: RateSystem) -> Cost | None:
    """Slower than LU factors, but it serves a grid with any number of wells."""
    if not system.is_sparse or not isinstance(system.arithmetic, Floats):
        return None
    if system.size < _DISSECTED_FROM or not (shape := system.sparsity) or shape.width < 20:
        return None
    columns, width = system.columns, shape.width
    seconds = (1.2e-5 + 5e-7 * columns) * system.size + 4e-9 * width**3
    return Cost(seconds, 50 * columns * system.size) if width < system.size / 16 else None


def _may_verify(system: RateSystem) -> bool:
    return not system.arithmetic.is_exact and _is_worth_a_look(system, _VERIFIED_FROM)


def _verifying(system: RateSystem, seconds: float, memory: float) -> Cost:
    """Add the verifier's products and vectors to the cost of a guesser."""
    entries, columns = stored_values(system.compact_rates).size, system.columns
    each = 2e-8 * entries if system.sparsity is None else 6e-8 * entries + 1e-6 * system.size
    if isinstance(balls := system.arithmetic, Balls):
        product = 5e-8 * entries if not system.is_sparse else 5e-7 * entries
        each += (2 + balls.bits / 40) * (product + 3e-6 * system.size) * (1 + balls.bits / 1000)
        seconds, memory = seconds + 6e-7 * entries, memory + 2 * balls.entry_bytes * entries
    return Cost(_VERIFYING + seconds + columns * each, memory + 200 * columns * system.size)


def lu_factors(system: RateSystem) -> Cost | None:
    """Sparse factors fill in as those of a grid with cuts of the same width would."""
    if not _may_verify(system):
        return None if system.arithmetic.is_exact else NO_GAIN
    size = system.size
    if (shape := system.sparsity) is None:
        return _verifying(system, _float_seconds(size, 0), 16 * size**2)
    entries = stored_values(system.compact_rates).size
    fill = entries + min(size**2, 5 * size * math.log2(shape.width) + 10 * shape.width**2)
    seconds = 1e-10 * min(size**3, 100 * size * shape.width + 30 * shape.width**3)
    seconds += 1e-8 * fill * system.columns
    return _verifying(system, seconds, 30 * fill) if seconds < _LONGEST_FACTORING else None


def many_anchors(system: RateSystem) -> Cost | None:
    """Sparse LU factors again, with a column for each of some dozens of wells."""
    if not system.is_sparse or (cost := lu_factors(system)) is None:
        return None
    if cost is NO_GAIN or _is_tree_like(system):
        return NO_GAIN
    dissecting = nested_dissection(system) or FREE  # which is quicker, unless it underflows
    return Cost(3 * cost.seconds + dissecting.seconds, 3 * cost.memory)


def krylov_iteration(system: RateSystem) -> Cost | None:
    """The steps grow with the depth of the graph."""
    if not _may_verify(system):
        return NO_GAIN if system.is_sparse and not system.arithmetic.is_exact else None
    if (shape := system.sparsity) is None:
        return None
    entries = stored_values(system.compact_rates).size
    steps = 30 + 5 * system.size / shape.width
    if steps > _MOST_STEPS:
        return None
    each = 5e-5 + 3e-9 * entries + 2e-8 * system.size
    return _verifying(system, system.columns * steps * each, 60 * entries)


def jacobi_iteration(system: RateSystem) -> Cost | None:
    """Some dozen passes over the rates. Where it would need many more, it soon gives up."""
    if not system.is_balance or not isinstance(system.arithmetic, Floats):
        return None
    if not _may_verify(system) or stored_values(system.compact_rates).size < 5 * system.size:
        return NO_GAIN
    return FREE


def one_mass_fixed(system: RateSystem) -> Cost | None:
    """The leaky system that remains; threefold where it is likely to end in an underflow."""
    if not system.is_balance or not system.is_dense_in(Floats, Balls, Functions):
        return None
    if system.arithmetic.is_exact:
        return FREE
    seconds = dense_seconds(system.size, system.arithmetic)
    if system.is_dense_in(Floats) and _may_verify(system):
        seconds *= 3 if np.any((system.sample > 0) & (system.sample < _UNDERFLOWS)) else 1
    return Cost(seconds, _dense_bytes(system))


def block_elimination(system: RateSystem) -> Cost | None:
    """Matrix products, by BLAS."""
    if not _is_leaky_in(system, Floats):
        return None
    return Cost(_float_seconds(system.size, system.columns), _dense_bytes(system))


def ball_elimination(system: RateSystem) -> Cost | None:
    """Matrix products, by flint."""
    if not isinstance(balls := system.arithmetic, Balls) or not _is_leaky_in(system, Balls):
        return None
    return Cost(_ball_seconds(system.size, system.columns, balls.bits), _dense_bytes(system))


def wide_elimination(system: RateSystem) -> Cost | None:
    """A compiled kernel, which a small system does not wait for."""
    size, arithmetic = system.size, system.arithmetic
    if not _is_leaky_in(system, Floats, Balls) or getattr(arithmetic, "bits", 0) > WIDE_BITS:
        return None
    if _ball_seconds(size, system.columns, WIDE_BITS) < _LOADING_A_KERNEL:
        return NO_GAIN
    memory = _dense_bytes(system) + 40 * size * (size + system.columns)
    return Cost(_wide_seconds(size, system.columns, arithmetic), memory)
