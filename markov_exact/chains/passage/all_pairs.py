"""Mean first passage times between all pairs of states."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.answer_form import wants_floats
from markov_exact.arithmetic.arithmetics import FLOATS, Array, FloatsExhausted
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.passage.hitting import hitting_times
from markov_exact.chains.results import StateValues
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.states import States
from markov_exact.chains.structure.classes import is_irreducible
from markov_exact.limits import checkpoint, magnitude, require_affordable, watched
from markov_exact.linalg.matrices import to_dense
from markov_exact.linalg.solve.costs import dense_seconds
from markov_exact.linalg.solve.systems import solve_leaky
from markov_exact.methods import FREE, Basis, Cost, Method, MethodTable

_SINGLY_UP_TO = 40  # states to remove, up to which one pass over all tables beats a solve for each
# No step takes less than 1. So moving each chance by d moves each time by a share of at most d
# times the number of states times the longest time, which these two make negligible.
_DROPPED, _LONGEST = 2.0**-450, 2.0**300


class PairsWanted(NamedTuple):
    """The arguments of `MarkovChain.mean_first_passage_times`."""

    operator: TransitionOperator
    states: States
    digits: int | None

    def __str__(self) -> str:
        return f"The passage times between {magnitude(self.operator.size)} states"


def _by_columns(wanted: PairsWanted) -> Array:
    operator, states, digits = wanted
    targets = (StateSet(states, np.array([y])) for y in watched(range(operator.size)))
    times = (hitting_times(operator, target, digits) for target in targets)
    return np.column_stack([StateValues(states, *found).to_numpy() for found in times])


def _halving_cost(wanted: PairsWanted) -> Cost | None:
    operator, _, digits = wanted
    return FREE if wants_floats(operator.kind, digits) and is_irreducible(operator) else None


def _by_halving(wanted: PairsWanted) -> Array | None:
    operator, size = wanted.operator, wanted.operator.size
    require_affordable(str(wanted), memory=48 * size**2, seconds=dense_seconds(size, FLOATS, size))
    table = np.ones((size, size + 1))
    try:
        with np.errstate(all="raise"):
            matrix, totals = operator.faithful_weights(size, FLOATS)
        with np.errstate(all="ignore"):
            np.divide(to_dense(matrix, FLOATS), totals[:, None], out=table[:, :-1])
            times: Array = _times(table[None])[0]
    except (FloatsExhausted, FloatingPointError):
        return None
    return times if times.max() < _LONGEST else None


def _times(tables: Array) -> Array:
    """Return the passage times within each of a stack of tables, without a subtraction.

    A table is the chain watched on some states: a row holds where it is seen next and, last, after
    how many steps on average. Watching only half of them keeps the times to that half.
    """
    count, size = tables.shape[:2]
    if size == 1:
        return np.zeros((count, 1, 1))
    removed = size // 2
    # The second half is the first one in reverse order. The halves of an odd size overlap.
    turned = np.concatenate([tables[:, ::-1, -2::-1], tables[:, ::-1, -1:]], axis=2)
    exits, watching = map(np.concatenate, zip(*map(_without_half, (tables, turned)), strict=True))
    del turned
    among = _times(watching)
    into = exits[:, :, :-1] @ among + exits[:, :, -1:]
    times = np.empty((count, size, size))
    for view, part in ((times, slice(count)), (times[:, ::-1, ::-1], slice(count, None))):
        view[:, :removed, removed:], view[:, removed:, removed:] = into[part], among[part]
    return times


def _without_half(tables: Array) -> tuple[Array, Array]:
    """Return where and when the first half of the states is left, and the tables of the rest."""
    checkpoint()
    half = tables.shape[1] // 2
    rows, entering = (_kept(x) for x in (tables[:, :half], tables[:, half:, :half]))
    if half > _SINGLY_UP_TO:
        exits = np.array([_exits(each[:, :half], each[:, half:]) for each in rows])
    else:
        for k in range(half):  # Gauss and Jordan's order, with each pivot as a sum
            row = rows[:, k : k + 1, k + 1 :]
            row /= row[:, :, :-1].sum(axis=2, keepdims=True)
            rows[:, k, k] = 0
            rows[:, :, k + 1 :] += rows[:, :, k : k + 1] * row
        exits = rows[:, :, half:]
    exits = _kept(exits)
    return exits, tables[:, half:, half:] + entering @ exits


def _exits(rates: Array, leaving: Array) -> Array:
    leak = leaving[:, :-1].sum(axis=1)
    return solve_leaky(rates, leak, leaving, FLOATS, negligible=_DROPPED).numerators


def _kept(chances: Array) -> Array:
    """Return a copy without the chances whose products would underflow, which is slow."""
    return np.where(chances < _DROPPED, 0, chances)


ALL_PAIRS: MethodTable[PairsWanted, Array] = MethodTable(
    "all_pairs",
    str,
    Method("halving", Basis.FORMULA, _halving_cost, _by_halving),
    Method("a solve for each target", Basis.INHERITED, lambda _: FREE, _by_columns),
)
