"""Check that rows sum to 1, and where they do not, name every cause that fits the numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import isqrt

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Array
from markov_exact.arithmetic.decimals import brief_text
from markov_exact.arithmetic.signs import is_zero
from markov_exact.chains.input.entries import Entries
from markov_exact.chains.input.headings import plain_name
from markov_exact.chains.input.margins import find_totals, may_hold_totals
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.sums import ROUNDING, Cells
from markov_exact.chains.states import States
from markov_exact.errors import InputError, NotStochasticError, excerpt
from markov_exact.linalg.matrices import segment_sums

NORMALIZE = "normalize=True (--normalize)"
RATES = (
    "For rates in continuous time, use ContinuousChain, or read a file with rates=True (--rates)."
)

_LARGEST_TOTAL = 1e308


def sum_rounding(epsilon: float, indptr: Array) -> Array:
    """Return the share of each row's sum that honest rounding may leave, in floats of one type."""
    return np.asarray(epsilon * (8 + 2 * np.sqrt(indptr[1:] - indptr[:-1])))


def first_wrong_sum(
    entries: Entries, indptr: Array, exempt: Array | None = None
) -> tuple[int, str] | None:
    """Return the first row that does not sum to 1 and is not `exempt`, with its sum as text."""
    checked = np.True_ if exempt is None else ~exempt
    if entries.doubles is not None:
        with np.errstate(over="ignore"):
            sums = segment_sums(entries.doubles, indptr)
        if np.abs(sums - 1).max(initial=0) <= 8 * entries.epsilon:
            return None
        wrong = checked & (np.abs(sums - 1) > sum_rounding(entries.epsilon, indptr))
        return (row := int(wrong.argmax()), repr(float(sums[row]))) if wrong.any() else None
    if entries.scales is not None:
        # No tolerance: a leak, however small, changes long-run behaviour.
        sums = segment_sums(entries.values, indptr)
        if not (wrong := checked & (sums != entries.scales)).any():
            return None
        row = int(wrong.argmax())
        total = fmpq(int(sums[row]), int(entries.scales[row]))
        text = brief_text(total)
        if text.startswith("~1.0000"):
            text = f"1 {'+' if total > 1 else '-'} {brief_text(abs(total - 1), digits=3)}"
        return row, text
    sums = segment_sums(FUNCTIONS.array(entries.values), indptr, FUNCTIONS.number(0))
    for row in np.flatnonzero(np.broadcast_to(checked, len(sums))).tolist():
        if not is_zero(sums[row] - 1):
            return row, excerpt(sums[row].to_sympy())
    return None


def require_stochastic(
    entries: Entries,
    indptr: Array,
    targets: Array | None,
    states: States,
    reading: Reading,
    transposed: Callable[[], tuple[Entries, Array]],
) -> Array:
    """Raise unless the rows are what `reading` allows, and return the states with no way out.

    `targets` has the column of each entry, or is None for a full matrix.
    """
    if reading.named_ends:
        _require_named_ends(_is_empty(entries, indptr), states, reading)
    is_full_of_weights = reading.normalize and targets is None
    if (is_full_of_weights and _are_plain_counts(entries)) or not first_wrong_sum(entries, indptr):
        return np.zeros(0, np.int64)
    is_end = _is_empty(entries, indptr)
    wrong = first_wrong_sum(entries, indptr, is_end)
    with np.errstate(all="ignore"):  # a rough sum that overflows fits nothing
        cells = _rough_cells(entries, indptr, targets)
        if wrong and not (reading.normalize and reading.convention == "rows"):
            _refuse_other_convention(cells, reading, transposed)
        if wrong and cells is not None:
            find_totals(cells, states, states, reading, may_drop=False)
            _refuse_extra_column(cells, is_end, states, reading)
            _refuse_extra_row(cells, states)
        if is_end.any() and not reading.absorbing:
            raise _no_way_out(states, is_end, cells)
        if wrong and not reading.normalize:
            raise NotStochasticError(
                f"Probabilities out of state {excerpt(states[wrong[0]])} sum to {wrong[1]}, "
                f"not 1. {_remedies(cells)}"
            )
        if entries.values.dtype == np.float64:
            _refuse_overflow(segment_sums(entries.values, indptr), states)
    return np.flatnonzero(is_end)


def _are_plain_counts(entries: Entries) -> bool:
    """Return whether a few lines of a full matrix rule out every other reading of its weights."""
    if entries.values.dtype == object or (entries.scales is not None and entries.scales.max() > 1):
        return False
    table = entries.values.reshape(isqrt(len(entries.values)), -1)
    with np.errstate(over="ignore"):
        sums, first = table.sum(axis=1), table[:, 0].sum(dtype=float)
    if not 0 < sums.min() <= sums.max() <= _LARGEST_TOTAL:
        return False
    may_be_law = first == 0 or min(abs(first - 1), abs(first / 100 - 1)) <= ROUNDING
    return not may_be_law and not may_hold_totals(table, partial(np.asarray, dtype=float))


def _is_empty(entries: Entries, indptr: Array) -> Array:
    is_empty: Array = segment_sums(entries.nonzero().astype(np.int32), indptr) == 0
    return is_empty


def _rough_cells(entries: Entries, indptr: Array, targets: Array | None) -> Cells | None:
    """Return the entries as floats, unless they are formulas or too large."""
    if not entries.is_rational:
        return None
    size = len(indptr) - 1
    sources = np.repeat(np.arange(size), np.diff(indptr))
    try:
        values = entries.values
        weights = np.asarray(
            values if entries.scales is None else values / entries.scales[sources], float
        )
    except OverflowError:
        return None
    return Cells(sources, np.tile(np.arange(size), size) if targets is None else targets, weights)


def _refuse_other_convention(
    cells: Cells | None, reading: Reading, transposed: Callable[[], tuple[Entries, Array]]
) -> None:
    """Refuse a matrix whose sums are those of probabilities only when it is read the other way."""
    is_near = False
    if cells is not None:
        misfits = [(cells.transposed().misfit(unit), cells.misfit(unit)) for unit in (1, 100)]
        if all(other > ROUNDING for other, _ in misfits):
            return
        is_near = any(other <= ROUNDING and own > 4 * other for other, own in misfits)
        is_near = is_near and not np.isin(cells.weights, (0, 1)).all()  # as in a tree's edges
    entries, indptr = transposed()
    if not is_near and first_wrong_sum(entries, indptr):
        return
    is_exact = first_wrong_sum(entries, indptr, _is_empty(entries, indptr)) is None
    lines, others = ("columns", "rows") if reading.by_columns else ("rows", "columns")
    as_weights = "transpose the matrix and " * reading.by_columns
    raise NotStochasticError(
        f"The {others} of the matrix sum to 1{'' if is_exact else ' or 100%, but for rounding,'} "
        f'and its {lines} do not. If the {others} are the sources, pass convention="{others}" '
        f"(--{others}){'' if is_exact else f' with {NORMALIZE}'}. If not, that would reverse time: "
        'counts were divided by the wrong totals, so give the counts (in pandas, normalize="index" '
        "divides by those of the rows). "
        f"Only if the {lines} are weights all the "
        f'same, {as_weights}pass convention="rows" (--rows) with {NORMALIZE}.'
    )


def _refuse_extra_column(cells: Cells, is_end: Array, states: States, reading: Reading) -> None:
    """Refuse weights that are probabilities without their end states, or without one of them."""
    if reading.named_ends or not is_end[cells.columns].any():
        return
    sums = np.bincount(cells.rows, cells.weights)
    outer = cells.only(is_end[cells.columns])
    for unit, rounding in ((1, ROUNDING), (100, 0.01)):  # counts, too, often come near to 100
        # A single extra column holds all that the fullest row has too much.
        worst = outer.only(sums[outer.rows] == sums[outer.rows].max())
        end = int(worst.columns[np.abs(sums[worst.rows] - worst.weights - unit).argmin()])
        for rest in (cells.only(cells.columns != end), cells.only(~is_end[cells.columns])):
            has_parts = len(rest.row_sums()) > 1 and np.any(rest.weights % unit)
            misfit = rest.misfit(unit)
            if has_parts and misfit <= rounding + 1e-12 and 4 * misfit < cells.misfit(unit):
                ends = [states[i] for i in np.flatnonzero(is_end).tolist()]
                raise NotStochasticError(
                    f"The rows are probabilities without the column {excerpt(states[end])}, so "
                    f"it may be no state; if so, delete it. {reading.as_ends(ends)}"
                )


def _refuse_extra_row(cells: Cells, states: States) -> None:
    """Refuse weights that are probabilities without the rows that nothing leads to."""
    is_start = np.bincount(cells.columns, cells.weights, states.size) == 0
    sums = np.bincount(cells.rows, cells.weights, states.size)
    odd = np.flatnonzero((sums > 0) & (np.abs(sums - 1) > ROUNDING))
    if len(odd) and is_start[odd].all():
        rest = cells.only(~np.isin(cells.rows, odd))
        if np.any(rest.weights % 1) and len(rest.row_sums()) > 1:
            raise NotStochasticError(
                f"The rows are probabilities but for {excerpt(states[int(odd[0])])}, which nothing "
                "leads to. If it is no state, delete it; if it is one, make its row sum to 1."
            )


def _require_named_ends(is_end: Array, states: States, reading: Reading) -> None:
    """A list in `absorbing` states a fact about the matrix, and changes none of its rows."""
    ends = {plain_name(states[i]) for i in np.flatnonzero(is_end).tolist()}
    for name in sorted(reading.named_ends - ends):
        raise InputError(
            f"absorbing= lists the states whose rows are empty or missing, and {excerpt(name)} is "
            "not one; leave it out, or delete its row to make the chain end there."
        )
    for name in sorted(ends - reading.named_ends):
        raise NotStochasticError(
            f"{excerpt(name)} has no way out, but is not listed in absorbing=. If it is a state, "
            "list it; if not, delete it."
        )


def _no_way_out(states: States, is_end: Array, cells: Cells | None) -> NotStochasticError:
    end, count = int(is_end.argmax()), int(is_end.sum())
    others = f" Nor have {count - 1:,} more." if count > 2 else ""
    if count == 2:
        others = f" Nor has {excerpt(states[int(np.flatnonzero(is_end)[1])])}."
    slip = "If it is no state, delete it."
    if cells is not None:
        is_entered = np.bincount(cells.columns, cells.weights, len(is_end)) > 0
        if len(starts := np.flatnonzero(~is_entered & ~is_end)):
            slip = (
                f"Nothing leads to {excerpt(states[int(starts[0])])}; if two names stand for one "
                "state, spell them alike instead."
            )
    return NotStochasticError(
        f"Probabilities out of state {excerpt(states[end])} sum to 0, not 1: it has no way out."
        f"{others} If the chain ends there, pass absorbing=True (--absorbing) to make it stay "
        f"put. {slip}"
    )


def _remedies(cells: Cells | None) -> str:
    if cells is None:
        return f"Correct the entries or, if they are weights, pass {NORMALIZE}."
    if cells.misfit() <= ROUNDING:
        return (
            "Give exact fractions ('1/3', not '0.333'), or, for rounded values, pass "
            f"{NORMALIZE} to divide them by their total."
        )
    if cells.misfit(100) <= ROUNDING:
        return f"For percentages or counts, pass {NORMALIZE} to divide them by their total."
    remedies = []
    may_be_percentages = not cells.has_loops() and cells.row_sums().max() < 100
    if may_be_percentages or (np.any(cells.weights % 1) and cells.weights.max() <= 1):
        remedies.append(
            "That is more than rounding: if these are probabilities, one is wrong or missing, "
            "such as that of staying put, or of a state that was left out."
        )
    remedies.append(
        f"For counts or weights, pass {NORMALIZE} to divide each state's by their total; mind "
        "that convention= (--rows, --columns) says where the sources are."
    )
    if not cells.has_loops():
        remedies.append(RATES)
    return " ".join(remedies)


def _refuse_overflow(sums: Array, states: States) -> None:
    if (overflows := sums > _LARGEST_TOTAL).any():
        raise NotStochasticError(
            f"The weights out of state {excerpt(states[int(overflows.argmax())])} sum to over "
            f"{_LARGEST_TOTAL:g}, at the end of the range of floats; scale that row down."
        )
