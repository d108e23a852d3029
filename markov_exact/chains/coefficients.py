"""Contraction coefficients of a chain, read from its smallest reduction that keeps the entries."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FUNCTIONS,
    LOOSE_FLOATS,
    RATIONALS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    Scalar,
)
from markov_exact.arithmetic.evaluation import evaluate_number
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import read_digits
from markov_exact.arithmetic.values import Number
from markov_exact.chains import graph
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import require_listable
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.stored import StoredOperator
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg import contraction
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    stored_values,
    submatrix,
    to_dense,
)
from markov_exact.linalg.overlap import float_distance, least_overlap
from markov_exact.linalg.pairs import require_pairs_affordable

_SUPPORT_BATCH = 2**22  # pairs of rows


def hopf_kappa(operator: TransitionOperator, digits: int | None) -> Number:
    """Return the largest ratio of two entries of one row."""
    return _hopf(operator, digits, contraction.hopf_kappa, with_zero=math.inf)


def hopf_gap(operator: TransitionOperator, digits: int | None) -> Number:
    """Return ``2 / (kappa + 1)``."""
    return _hopf(operator, digits, contraction.hopf_gap, with_zero=0)


def hopf_bound(operator: TransitionOperator, digits: int | None) -> Number:
    """Return ``(kappa - 1) / (kappa + 1)``."""
    exact = _holds_own_floats(operator) and reduced(operator, Preserves.ENTRIES).is_trivial

    def bound(matrix: Array, arithmetic: Arithmetic) -> Scalar:
        return contraction.hopf_bound(matrix, arithmetic, exact)

    return _hopf(operator, digits, bound, with_zero=1)


def _hopf(
    operator: TransitionOperator,
    digits: int | None,
    formula: Callable[[Array, Arithmetic], Scalar],
    with_zero: float,
) -> Number:
    reduction = reduced(operator, Preserves.ENTRIES)
    if _has_zero(reduction.small):
        return _constant(with_zero, operator, digits)

    def compute(arithmetic: Arithmetic) -> Scalar:
        # Ratios within a row do not depend on its total.
        if arithmetic == RATIONALS:
            extremes = operator.cached("row extremes", lambda: _rational_extremes(reduction))
            return formula(extremes, arithmetic)
        weights = _dense_weights(reduction.small, arithmetic)
        return formula(_per_state(weights, slice(None), reduction, arithmetic), arithmetic)

    return evaluate_number(compute, operator, digits, what="Hopf's ratio")


def _rational_extremes(reduction: Reduction) -> Array:
    """Return each row's least and greatest weight per state, among the blocks of each size.

    Within one size the integers compare as they are, so few fractions need to be formed.
    """
    weights = to_dense(reduction.small.weights(RATIONALS).matrix, RATIONALS)
    sizes, found = reduction.partition.sizes, []
    for size in set(sizes):
        part = weights[:, sizes == size]
        found += [RATIONALS.array(ends) / size for ends in (part.min(axis=1), part.max(axis=1))]
    return np.column_stack(found)


def extreme_entry(operator: TransitionOperator, digits: int | None, largest: bool) -> Number:
    """Return the largest or the smallest entry of the full matrix."""
    reduction = reduced(operator, Preserves.ENTRIES)
    if not largest and _has_zero(reduction.small):
        return _constant(0, operator, digits)

    def compute(arithmetic: Arithmetic) -> Scalar:
        matrix = reduction.small.probabilities(arithmetic)
        columns = matrix.indices if isinstance(matrix, SparseMatrix) else slice(None)
        entries = _per_state(stored_values(matrix), columns, reduction, arithmetic)
        return arithmetic.largest(entries) if largest else arithmetic.smallest(entries)

    return evaluate_number(compute, operator, digits, what="The extreme entry")


def birkhoff(operator: TransitionOperator, digits: int | None, gap: bool) -> Number:
    """Return Birkhoff's coefficient, or its `gap` to 1."""
    small = reduced(operator, Preserves.ENTRIES).small
    columns = np.arange(0) if _probe_finds_disjoint_rows(small) else _full_columns(small)
    if not len(columns) or (
        len(columns) < small.size and _count(small) > len(columns) * small.size
    ):
        # A column holds both a zero and a positive entry, so a cross-ratio is infinite.
        if operator.kind is Kind.RATIONAL:
            return Interval(int(not gap), digits=read_digits(digits))
        return _constant(int(not gap), operator, digits)
    require_pairs_affordable(small.size, len(columns))

    def build(arithmetic: Arithmetic) -> Array:
        return _dense_weights(small, arithmetic, columns)

    return contraction.birkhoff(build, operator, digits, gap, _holds_own_floats(small))


def doeblin(operator: TransitionOperator, digits: int | None) -> Number:
    """Return the sum of the columns' smallest entries."""
    small = reduced(operator, Preserves.ENTRIES).small
    if _probe_finds_disjoint_rows(small) or not len(_full_columns(small)):
        return _constant(0, operator, digits)
    return evaluate_number(
        lambda arithmetic: _column_minima(small, arithmetic).sum(),
        operator,
        digits,
        what="Doeblin's coefficient",
    )


def dobrushin(operator: TransitionOperator, digits: int | None, complement: bool) -> Number:
    """Return the largest distance between two rows, or its `complement`, the least overlap."""
    small = reduced(operator, Preserves.ENTRIES).small
    if small.size == 1:
        return _constant(int(complement), operator, digits)
    if small.cached("disjoint rows", lambda: _has_disjoint_rows(small)):
        return _constant(int(not complement), operator, digits)

    def compute(arithmetic: Arithmetic) -> Scalar:
        if arithmetic.is_exact and operator.kind in (Kind.FLOAT, Kind.IRRATIONAL):
            # Asked only whether the result is zero.
            is_zero = not complement and contraction.has_rank_one(_dense_weights(small, arithmetic))
            return arithmetic.number(int(not is_zero))
        if isinstance(arithmetic, Balls):
            overlap = _overlap(small, arithmetic)
        else:
            overlap = small.cached(("overlap", arithmetic), lambda: _overlap(small, arithmetic))
        if complement:
            return overlap
        if isinstance(arithmetic, Floats) and 1 - overlap < contraction.CANCELLATION:
            weights, totals = _dense_weights(small, arithmetic), small.weights(arithmetic).totals
            return float_distance(weights, totals, overlap, _holds_own_floats(small))
        return 1 - overlap

    return evaluate_number(compute, operator, digits, what="Dobrushin's coefficient")


def _overlap(operator: TransitionOperator, arithmetic: Arithmetic) -> Scalar:
    if operator.n_entries < operator.size**2 and operator.cached(
        "shares only minima", lambda: _two_rows_share_only_minima(operator)
    ):
        return _column_minima(operator, arithmetic).sum()
    require_pairs_affordable(operator.size, operator.size)
    matrix, totals = operator.weights(arithmetic)
    return least_overlap(to_dense(matrix, arithmetic), totals, arithmetic)


def _two_rows_share_only_minima(operator: TransitionOperator) -> bool:
    """Return whether Doeblin's bound is attained, as in most sparse chains with a restart."""
    if not operator.is_rational or not len(columns := _full_columns(operator)):
        return False
    matrix = operator.probabilities(RATIONALS)
    if not isinstance(matrix, SparseMatrix):
        return False
    floor = RATIONALS.zeros(operator.size)
    floor[columns] = _column_minima(operator, RATIONALS)
    above = matrix.with_data(matrix.data > floor[matrix.indices]).to_scipy().copy()
    above.eliminate_zeros()
    return _some_rows_never_meet(above)


def _has_disjoint_rows(operator: TransitionOperator) -> bool:
    if _probe_finds_disjoint_rows(operator):
        return True
    if len(_full_columns(operator)):
        return False
    support = operator.support()
    if isinstance(support, SparseMatrix):
        return _some_rows_never_meet(graph.adjacency(operator))
    return _some_rows_never_meet(support)


def _some_rows_never_meet(support: Any) -> bool:
    """Return whether two rows of a dense or SciPy boolean matrix have no column in common."""
    size = support.shape[0]
    pattern = support.astype(np.float32)  # a sum of ones may round, but never to zero
    # A row meets at most as many rows as its columns have entries.
    if (pattern @ pattern.sum(axis=0, dtype=np.float64)).min() < size:
        return True
    require_affordable(
        f"Comparing all pairs of {magnitude(size)} rows",
        seconds=size**2 * 1e-8,
        way_out="use a smaller model",
    )
    batch = max(1, _SUPPORT_BATCH // size)
    meetings = (pattern[top : top + batch] @ pattern.T for top in range(0, size, batch))
    return any((counts > 0).sum() < counts.shape[0] * size for counts in meetings)


def _probe_finds_disjoint_rows(operator: TransitionOperator) -> bool:
    """Compare a few far-apart rows, which settles a chain whose support is too large to list."""
    if isinstance(operator, StoredOperator) or operator.n_entries >= operator.size**2:
        return False
    arithmetic = FUNCTIONS if operator.kind is Kind.SYMBOLIC else LOOSE_FLOATS
    first, middle, last = (
        set(operator.row(index, arithmetic)[0].tolist())
        for index in (0, operator.size // 2, operator.size - 1)
    )
    return first.isdisjoint(last) or first.isdisjoint(middle)


def _has_zero(operator: TransitionOperator) -> bool:
    if operator.is_positive:
        return False
    return _probe_finds_disjoint_rows(operator) or _count(operator) < operator.size**2


def _count(operator: TransitionOperator) -> int:
    """Return the number of entries that are not zero."""
    return int(np.count_nonzero(stored_values(operator.support())))


def _full_columns(operator: TransitionOperator) -> Array:
    """Return the columns that have no zero."""
    if operator.is_positive:
        require_listable(operator.size)
        return np.arange(operator.size)
    support = operator.support()
    if isinstance(support, SparseMatrix):
        return np.flatnonzero(np.bincount(support.indices) == operator.size)
    return np.flatnonzero(support.all(axis=0))


def _column_minima(operator: TransitionOperator, arithmetic: Arithmetic) -> Array:
    """Return the smallest entry of each of the `_full_columns`."""
    matrix = _dense_columns(operator.probabilities(arithmetic), _full_columns(operator), arithmetic)
    return contraction.smallest_by_row(matrix.T, arithmetic)


def _dense_weights(
    operator: TransitionOperator, arithmetic: Arithmetic, columns: Array | None = None
) -> Array:
    matrix = operator.weights(arithmetic).matrix
    return arithmetic.array(_dense_columns(matrix, columns, arithmetic))


def _dense_columns(matrix: Matrix, columns: Array | None, arithmetic: Arithmetic) -> Array:
    if columns is not None and len(columns) < len(matrix):
        matrix = submatrix(matrix, np.arange(len(matrix)), columns)
    return to_dense(matrix, arithmetic)


def _per_state(
    values: Array, columns: Array | slice, reduction: Reduction, arithmetic: Arithmetic
) -> Array:
    """Divide what goes to each block by its number of states."""
    if reduction.is_trivial:
        return values
    return np.asarray(values / arithmetic.array(reduction.partition.sizes)[columns])


def _holds_own_floats(operator: TransitionOperator) -> bool:
    """Return whether the operator's weights in floats are exact."""
    return isinstance(operator, StoredOperator) and operator.entries.dtype == np.float64


def _constant(value: float, operator: TransitionOperator, digits: int | None) -> Number:
    """Return a value that follows from the support alone, in the chain's kind of number."""
    if value == math.inf:
        read_digits(digits)
        return value
    return evaluate_number(lambda arithmetic: arithmetic.number(value), operator, digits)
