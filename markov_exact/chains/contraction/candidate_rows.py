"""The few rows on which a coefficient is attained, found in floats with an error bound.

Each function returns rising indices that are sure to include such rows, so the coefficient of
those rows alone is that of the chain. Where floats cannot tell, all rows contend.
"""

from __future__ import annotations

import math

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Reduction
from markov_exact.linalg.rounding.float_step import ENTRY_UNDERFLOW, MatrixStep, compounded
from markov_exact.linalg.row_pairs import scores as pairs
from markov_exact.linalg.row_pairs.contraction import LOG_ERROR, near_widest

_FEWEST_ROWS = 6
_CLEAR_OF_TINY = 2.0**-900


def is_screened(operator: TransitionOperator) -> bool:
    """Return whether the chain has numbers in a full matrix, and enough rows to choose among."""
    size = operator.size
    return operator.kind is not Kind.SYMBOLIC and operator.n_entries >= size**2 >= _FEWEST_ROWS**2


def _logs(operator: TransitionOperator, columns: Array | slice) -> tuple[Array, float] | None:
    """Return logarithms of the entries, and their error apart from the logarithm's own."""
    if not is_screened(operator):
        return None
    floats = operator.float_matrix()
    values, error = floats.dense[:, columns], compounded(2 * floats.entry_error, roundings=1)
    return (np.log(values), error) if values.min() > _CLEAR_OF_TINY else None


def _row_extremes(reduction: Reduction) -> tuple[Array, Array, float] | None:
    """Return each row's least and greatest logarithm of an entry per state, and their error."""

    def build() -> tuple[Array, Array, float] | None:
        if (found := _logs(reduction.small, slice(None))) is None:
            return None
        logs, error = found
        if not reduction.is_trivial:
            logs -= np.fromiter(map(math.log, reduction.partition.sizes), float)
        # Neither term of an entry is positive, so each is at most their sum in size.
        return logs.min(axis=1), logs.max(axis=1), error + LOG_ERROR * (1 - logs.min())

    return reduction.small.cached(("row extremes", reduction.is_trivial), build)


def for_hopf(reduction: Reduction) -> Array:
    """Return the rows that may hold the largest ratio of two entries."""
    if (found := _row_extremes(reduction)) is None:
        return np.arange(reduction.small.size)
    lows, highs, error = found
    return np.flatnonzero(highs - lows >= (highs - lows).max() - 4 * error)


def for_extreme_entry(reduction: Reduction, largest: bool) -> Array:
    """Return the rows that may hold the largest or the smallest entry."""
    if (found := _row_extremes(reduction)) is None:
        return np.arange(reduction.small.size)
    lows, highs, error = found
    scores = highs if largest else -lows
    return np.flatnonzero(scores >= scores.max() - 2 * error)


def for_birkhoff(operator: TransitionOperator, columns: Array) -> Array:
    """Return the rows that may give the largest cross-ratio within the positive `columns`."""

    def build() -> Array:
        found = _logs(operator, columns if len(columns) < operator.size else slice(None))
        return np.arange(operator.size) if found is None else np.unique(near_widest(*found))

    return operator.cached("widest rows", build)


def for_overlap(operator: TransitionOperator) -> Array:
    """Return the rows that may be in a pair that overlaps least."""

    def build() -> Array:
        floats = operator.float_matrix()
        rows = pairs.near_least_overlap(floats.dense, ENTRY_UNDERFLOW, floats.entry_error)[0]
        return np.unique(rows)

    return operator.cached("apart", build) if is_screened(operator) else np.arange(operator.size)


def for_column_minima(floats: MatrixStep, columns: Array) -> Array:
    """Return which entries of `columns` may be the least of their column."""
    values = floats.dense[:, columns] if len(columns) < floats.size else floats.dense
    # The factor 3 covers the errors of an entry and of the least one, and this line's own.
    error = compounded(floats.entry_error, roundings=2)
    with np.errstate(under="ignore"):
        reach = values.min(axis=0) * (1 + 3 * error) + 3 * ENTRY_UNDERFLOW
    return np.asarray(values <= reach)
