"""Sparse systems of `solve`, in any arithmetic.

Strongly connected components are solved one after another. Within one, states are removed in
rounds for as long as that is cheaper than leaving them to the dense kernel; large
float systems are dissected or iterated on where that works. Elimination subtracts nothing, so
floats are accurate in every entry unless they underflow, which is reported.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    Arithmetic,
    Array,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.values import Quotient
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg import dissection, sparse_iteration
from markov_exact.linalg.matrices import SparseMatrix, row_sums, to_dense
from markov_exact.linalg.sparse_elimination import (
    Equations,
    Round,
    degrees,
    independent_states,
    remove,
    select,
    sparse_part,
)

Solver = Callable[[Equations], Quotient]

_SMALLEST_SPARSE = 8
_SMALL_COMPONENT = 16
_SHORTCUTS_FROM = 3000
_ITERATED_COLUMNS = 8
_CHEAP_COST = 25  # rates that the removal of one state may add, before a shortcut is tried
_GUARD_BITS = 96  # a ball loses a bit or two in each round, though its midpoint does not
# Rough costs, of which only the ratios matter: one round, and its work for each stored rate.
_ROUND_SECONDS, _RATE_SECONDS = 3e-4, 6e-8
_DENSE_ADVANTAGE = 20  # how much cheaper a multiply-add is in a dense kernel than in an array
_COMPONENT_SECONDS = 1e-4  # for a small component that is solved on its own


def balance(rates: SparseMatrix, arithmetic: Arithmetic, dense: Callable[..., Array]) -> Array:
    """Return the solution of `solve_balance`, which `dense` gives for a full matrix."""

    def core(full: Array, _leak: Array, _rhs: Array) -> Quotient:
        return Quotient(dense(full, arithmetic))

    with _guarded(arithmetic) as working:
        zeros = working.zeros(len(rates))
        equations = Equations(_off_diagonal(rates, working), zeros, zeros, transposed=True)
        return _solve_connected(equations, working, core).numerators


def leaky(
    rates: SparseMatrix,
    leak: Array,
    rhs: Array,
    arithmetic: Arithmetic,
    transposed: bool,
    dense: Callable[..., Quotient],
) -> Quotient:
    """Return the solution of `solve_leaky`, which `dense` gives for a full matrix."""

    def core(full: Array, leak: Array, rhs: Array) -> Quotient:
        return dense(full, leak, rhs, arithmetic, transposed)

    products = rhs.size // max(len(rates), 1) * (len(rates) + len(rates.data))
    require_affordable(
        f"A sparse solve for {magnitude(rhs.size)} unknowns",
        memory=2 * products * arithmetic.entry_bytes,
        seconds=4 * products * arithmetic.entry_seconds,
    )
    with _guarded(arithmetic) as working:
        leak, rhs = _numbers(leak, working), _numbers(rhs, working)
        equations = Equations(_off_diagonal(rates, working), leak, rhs, transposed)
        return _solve(equations, working, partial(_solve_connected, arithmetic=working, core=core))


@contextmanager
def _guarded(arithmetic: Arithmetic) -> Iterator[Arithmetic]:
    """Give balls some spare bits, and turn a float that leaves its range into an error."""
    if isinstance(arithmetic, Balls):
        with working_precision(arithmetic.bits + _GUARD_BITS):
            yield Balls(arithmetic.bits + _GUARD_BITS)
        return
    try:
        with np.errstate(all="raise", under="raise" if arithmetic == FLOATS else "ignore"):
            yield arithmetic
    except FloatingPointError:
        raise FloatsExhausted from None


def _numbers(values: Array, arithmetic: Arithmetic) -> Array:
    """Convert an array, making each distinct machine number into an object only once."""
    if values.dtype == object or arithmetic.dtype is not object:
        return arithmetic.array(values)
    distinct, places = np.unique(values, return_inverse=True)
    return arithmetic.array(distinct).take(places)


def _off_diagonal(rates: SparseMatrix, arithmetic: Arithmetic) -> SparseMatrix:
    rates = select(rates, rates.rows() != rates.indices)
    return rates.with_data(_numbers(rates.data, arithmetic))


def _components(rates: SparseMatrix) -> Array:
    """Number the strongly connected components so that no rate leads to a higher number.

    SciPy's depth-first search (Pearce's) numbers a component only after all that it leads to.
    """
    from scipy.sparse.csgraph import connected_components

    graph = rates.with_data(np.ones(len(rates.data))).to_scipy()
    return connected_components(graph, connection="strong")[1]


def _restored(solution: Quotient, rounds: list[Round]) -> Quotient:
    for record in reversed(rounds):
        solution = record.restore(solution)
    return solution


def _round_seconds(rates: SparseMatrix) -> float:
    return _ROUND_SECONDS + _RATE_SECONDS * len(rates.data)


def _solve(equations: Equations, arithmetic: Arithmetic, connected: Solver) -> Quotient:
    """Solve any system, given a solver for strongly connected ones."""
    rounds: list[Round] = []
    while (labels := _components(equations.rates)).any():
        # Short cycles come in thousands. Opening them all at once leaves single states.
        into, out = degrees(equations.rates)
        sizes = np.bincount(labels)[labels]
        allowed = np.where(sizes <= _SMALL_COMPONENT, _SMALL_COMPONENT**2, 2 * (into + out))
        cheap = (sizes > 1) & (into * out <= allowed)
        chosen = independent_states(equations.rates, into * out, cheap)
        if chosen.sum() * _COMPONENT_SECONDS < _round_seconds(equations.rates):
            return _restored(_solve_in_order(equations, labels, arithmetic, connected), rounds)
        equations, record = remove(equations, chosen, arithmetic)
        rounds.append(record)
    return _restored(connected(equations), rounds)


def _solve_in_order(
    equations: Equations, labels: Array, arithmetic: Arithmetic, connected: Solver
) -> Quotient:
    """Solve each component after those on which its unknowns depend."""
    order = np.argsort(-labels if equations.transposed else labels, kind="stable")
    labels, rates = labels[order], sparse_part(equations.rates, order, order)
    is_inner = labels[rates.rows()] == labels[rates.indices]
    inner, between = select(rates, is_inner), select(rates, ~is_inner)
    leak = equations.leak[order] + row_sums(between, arithmetic)
    between = between.T if equations.transposed else between

    weights, others, bounds = list(between.data), between.indices.tolist(), between.indptr.tolist()
    rhs, pivots = list(equations.rhs[order]), list(leak)
    values: list[Any] = []  # it grows in order, so an unknown cannot be used before it is found
    edges = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    for first, end in pairwise(edges):
        for state in range(first, end):
            total = rhs[state]
            for k in range(bounds[state], bounds[state + 1]):
                total = total + values[others[k]] * weights[k]
            rhs[state] = total
        if end - first == 1:
            values.append(total / pivots[first])
        else:
            block, known = _block(inner, first, end), _stacked(rhs[first:end], equations.rhs)
            part = Equations(block, leak[first:end], known, equations.transposed)
            values.extend(connected(part).divided())
    return Quotient(_stacked(values, equations.rhs)[np.argsort(order)])


def _stacked(rows: list[Any], like: Array) -> Array:
    return np.stack(rows) if like.ndim > 1 else np.fromiter(rows, like.dtype, len(rows))


def _block(matrix: SparseMatrix, first: int, end: int) -> SparseMatrix:
    """Return one block of a block-diagonal matrix."""
    indptr = matrix.indptr[first : end + 1]
    held = slice(indptr[0], indptr[-1])
    return SparseMatrix(
        matrix.data[held], matrix.indices[held] - first, indptr - indptr[0], end - first
    )


def _solve_connected(
    equations: Equations, arithmetic: Arithmetic, core: dissection.Core
) -> Quotient:
    """Remove states while that pays, and give the rest to `core`."""
    rounds: list[Round] = []
    has_shortcuts = arithmetic == FLOATS
    while (size := len(equations.rates)) > _SMALLEST_SPARSE:
        costs = np.multiply(*degrees(equations.rates))
        typical = np.median(costs)
        if has_shortcuts and size > _SHORTCUTS_FROM and typical > _CHEAP_COST:
            if (clusters := dissection.clusters(equations.rates)) is not None:
                return _restored(dissection.solve(equations, clusters, core), rounds)
            if not equations.transposed and equations.rhs.size <= _ITERATED_COLUMNS * size:
                solution = sparse_iteration.solve(equations.rates, equations.leak, equations.rhs)
                if solution is not None:
                    return _restored(Quotient(solution), rounds)
            has_shortcuts = False
        chosen = independent_states(equations.rates, costs, costs <= 2 * typical)
        products = costs[chosen].sum() * (_RATE_SECONDS + 3 * arithmetic.entry_seconds)
        saved = chosen.sum() * (2e-5 + size**2 * arithmetic.entry_seconds / _DENSE_ADVANTAGE)
        if saved < products + _round_seconds(equations.rates):
            break
        equations, record = remove(equations, chosen, arithmetic)
        rounds.append(record)
    full = to_dense(equations.rates, arithmetic)
    return _restored(core(full, equations.leak, equations.rhs), rounds)
