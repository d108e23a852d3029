"""`REST`, which stands for what a row of probabilities lacks of 1, and other exact sums."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import ONE, ZERO, Expression
from markov_exact.chains.input.entries import Entries, Place, read_entries
from markov_exact.chains.input.stochastic import first_wrong_sum, sum_rounding
from markov_exact.errors import InputError, NotStochasticError
from markov_exact.linalg.matrices import segment_sums


class Remainder(Enum):
    """The type of `REST`."""

    REST = "rest"

    def __repr__(self) -> str:
        return "REST"


REST = Remainder.REST


def read_probabilities(
    raw: Array | list[Any], indptr: Array, place: Place, targets: Array | None = None
) -> Entries:
    """Return `read_entries`, with each `REST` replaced by what its row lacks of 1.

    `targets` has the column of each entry, or is None for a full matrix.
    """
    is_numeric = isinstance(raw, np.ndarray) and raw.dtype != object
    if Remainder not in (types := set() if is_numeric else set(map(type, raw))):
        return read_entries(raw, indptr, place, types)
    rests = np.array([position for position, value in enumerate(raw) if value is REST])
    rows = np.searchsorted(indptr, rests, side="right") - 1
    if len(twice := rests[1:][np.diff(rows) == 0]):
        raise InputError(f"{place(int(twice[0]))} is a second REST; REST can stand only once.")
    filled = np.fromiter(raw, object, len(raw))
    filled[rests] = Fraction(0) if Fraction in types else 0  # one type is read faster than two
    entries = without_rounding(read_entries(filled, indptr, place), indptr)
    if entries.scales is None:
        for position, row in zip(rests, rows, strict=True):
            filled[position] = ONE - balanced_sum(entries.values[indptr[row] : indptr[row + 1]])
        return read_entries(filled, indptr, place)
    values, scales = entries.values, entries.scales
    if scales.max() >= 2**61:
        values, scales = values.astype(object), scales.astype(object)
    lacking = (scales - segment_sums(values, indptr))[rows]
    values[rests] = np.maximum(lacking, 0)
    if entries.doubles is not None:
        shares = (values[rests] / scales[rows]).astype(float)
        # These rows are whole without their REST, by the rule for any row of floats.
        is_noise = (lacking > 0) & (shares <= sum_rounding(entries.epsilon, indptr)[rows])
        columns = rests - indptr[rows] if targets is None else targets[rests]
        for position in rests[is_noise & (columns != rows)].tolist():
            raise InputError(
                f"{place(position)} is REST, but the floats beside it sum to 1 but for rounding, "
                "which would decide whether it is 0; give it a number, or the others exactly."
            )
        values[rests[is_noise]] = 0
        entries.doubles[rests] = shares * ~is_noise
    entries = entries._replace(values=values, scales=scales)
    # Floats may pass 1 by a rounding, as they may in a row without REST.
    others = np.ones(len(scales), dtype=bool)
    others[rows] = False
    if (lacking < 0).any() and (wrong := first_wrong_sum(entries, indptr, others)):
        position = int(rests[np.searchsorted(rows, wrong[0])])
        raise NotStochasticError(
            f"{place(position)} is negative: it is REST, and the others sum to {wrong[1]}."
        )
    return entries


def without_rounding(entries: Entries, indptr: Array) -> Entries:
    """Return the same entries in a form in which they add up exactly."""
    if entries.values.dtype != np.float64:
        return entries
    distinct, codes = np.unique(entries.values, return_inverse=True)
    mantissas, powers = np.frexp(distinct)
    odd = np.ldexp(mantissas, 53).astype(np.int64)
    zeros = np.where(odd == 0, 53, np.frexp(odd & -odd)[1] - 1)
    odd, powers = odd >> zeros, powers - 53 + zeros  # each float is odd * 2**power, or 0 * 2**0
    least = int(powers.min(initial=0))
    scale, tops = 1 << -least, odd.astype(object) << (powers - least).astype(object)
    fits = max(scale, tops.max(initial=0)) * int(np.diff(indptr).max(initial=1)) < 2**61
    dtype: Any = np.int64 if fits else object
    scales = np.full(len(indptr) - 1, scale, dtype)
    return entries._replace(values=tops.astype(dtype)[codes], scales=scales)


def balanced_sum(terms: Sequence[Expression] | Array) -> Expression:
    """Add in pairs, so that a long sum does not nest deeper than a formula may."""
    if len(terms) <= 1:
        return terms[0] if len(terms) else ZERO
    return balanced_sum(terms[: len(terms) // 2]) + balanced_sum(terms[len(terms) // 2 :])
