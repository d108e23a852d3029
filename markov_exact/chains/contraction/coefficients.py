"""Contraction coefficients of a chain, read from its smallest reduction that keeps the entries."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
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
    FloatsExhausted,
    Scalar,
)
from markov_exact.arithmetic.evaluation import Inputs, Source, evaluate_number
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import read_digits
from markov_exact.arithmetic.values import Number
from markov_exact.chains.contraction import candidate_rows
from markov_exact.chains.matrix_forms import distinct_rows
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.partitions import require_listable
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.structure import graph
from markov_exact.chains.structure.rounded_input import has_exact_floats
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    stored_values,
    submatrix,
    to_dense,
)
from markov_exact.linalg.row_pairs import contraction
from markov_exact.linalg.row_pairs.overlap import float_distance, least_overlap
from markov_exact.linalg.row_pairs.scores import require_pairs_affordable

_SUPPORT_BATCH = 2**22  # pairs of rows


def hopf_kappa(operator: TransitionOperator, digits: int | None) -> Number:
    """Return the largest ratio of two entries of one row."""
    return _hopf(operator, digits, contraction.hopf_kappa, with_zero=math.inf)


def hopf_gap(operator: TransitionOperator, digits: int | None) -> Number:
    """Return ``2 / (kappa + 1)``."""
    return _hopf(operator, digits, contraction.hopf_gap, with_zero=0)


def hopf_bound(operator: TransitionOperator, digits: int | None) -> Number:
    """Return ``(kappa - 1) / (kappa + 1)``."""
    exact = has_exact_floats(operator) and reduced(operator, Preserves.ENTRIES).is_trivial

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
        weights = _contending(
            reduction.small, lambda: candidate_rows.for_hopf(reduction), arithmetic
        )
        return formula(_per_state(weights.matrix, reduction, arithmetic), arithmetic)

    return evaluate_number(compute, operator, digits, what="Hopf's ratio")


def _contending(
    operator: TransitionOperator, find: Callable[[], Array], arithmetic: Arithmetic
) -> Weights:
    """Return as a full array the rows that `find` names; in floats, which are cheap, all rows."""
    require_affordable(
        f"Comparing the rows of a full matrix of {magnitude(operator.size)} states",
        memory=32 * operator.size**2,
        way_out="use a smaller model",
    )
    indices = np.arange(operator.size) if isinstance(arithmetic, Floats) else find()
    return distinct_rows(operator, indices, arithmetic)[1]


def _per_state(weights: Any, reduction: Reduction, arithmetic: Arithmetic) -> Array:
    """Return rows with the least and greatest weight per state of the given rows of weights."""
    sizes = reduction.partition.sizes
    if arithmetic != RATIONALS:
        rows = arithmetic.array(weights)
        return rows if reduction.is_trivial else np.asarray(rows / arithmetic.array(sizes))
    # Among blocks of one size the integers compare as they are, so few fractions are formed.
    found = []
    for size in set(sizes):
        part = weights[:, sizes == size]
        found += [RATIONALS.array(ends) / size for ends in (part.min(axis=1), part.max(axis=1))]
    return np.column_stack(found)


def extreme_entry(operator: TransitionOperator, digits: int | None, largest: bool) -> Number:
    """Return the largest or the smallest entry of the full matrix."""
    reduction = reduced(operator, Preserves.ENTRIES)
    small = reduction.small
    if not largest and _has_zero(small):
        return _constant(0, operator, digits)

    def compute(arithmetic: Arithmetic) -> Scalar:
        if small.n_entries < small.size**2:
            matrix = small.probabilities(arithmetic)
            entries = stored_values(matrix)
            if not reduction.is_trivial:
                columns = matrix.indices if isinstance(matrix, SparseMatrix) else slice(None)
                entries = entries / arithmetic.array(reduction.partition.sizes)[columns]
        else:
            find = partial(candidate_rows.for_extreme_entry, reduction, largest)
            weights, totals = _contending(small, find, arithmetic)
            entries = _per_state(weights, reduction, arithmetic) / arithmetic.array(totals)[:, None]
        return arithmetic.largest(entries) if largest else arithmetic.smallest(entries)

    return evaluate_number(compute, operator, digits, what="The extreme entry")


def birkhoff(operator: TransitionOperator, digits: int | None, gap: bool) -> Number:
    """Return Birkhoff's coefficient, or its `gap` to 1."""
    small = reduced(operator, Preserves.ENTRIES).small
    columns = _full_columns(small)
    if not len(columns) or (
        len(columns) < small.size and _count(small) > len(columns) * small.size
    ):
        # A column holds both a zero and a positive entry, so a cross-ratio is infinite.
        return _constant(int(not gap), Inputs.of(operator).irrational(), digits)
    require_pairs_affordable(small.size, len(columns))

    def build(arithmetic: Arithmetic) -> Array:
        if candidate_rows.is_screened(small):
            find = partial(candidate_rows.for_birkhoff, small, columns)
            weights = _contending(small, find, arithmetic).matrix
        else:
            weights = small.weights(arithmetic).matrix
        return arithmetic.array(_dense_columns(weights, columns, arithmetic))

    return contraction.birkhoff(build, operator, digits, gap, has_exact_floats(small))


def doeblin(operator: TransitionOperator, digits: int | None) -> Number:
    """Return the sum of the columns' smallest entries."""
    small = reduced(operator, Preserves.ENTRIES).small
    if not len(_full_columns(small)):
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

    def zero_or_one(exact: Arithmetic) -> Scalar:
        if complement:
            return exact.number(1)
        rows = stored_values(_apart_rows(small, exact).matrix)
        return exact.number(int(not contraction.has_rank_one(exact.array(rows))))

    def compute(arithmetic: Arithmetic) -> Scalar:
        if isinstance(arithmetic, Balls):
            overlap = _overlap(small, arithmetic)
        else:
            overlap = small.cached(("overlap", arithmetic), lambda: _overlap(small, arithmetic))
        if complement:
            return overlap
        if isinstance(arithmetic, Floats) and 1 - overlap < contraction.CANCELLATION:
            if not has_exact_floats(small):
                raise FloatsExhausted("a difference cancels")
            weights, totals = small.weights(arithmetic)
            return float_distance(arithmetic.array(to_dense(weights, arithmetic)), totals)
        return 1 - overlap

    return evaluate_number(
        compute, operator, digits, what="Dobrushin's coefficient", zeros=zero_or_one
    )


def _overlap(operator: TransitionOperator, arithmetic: Arithmetic) -> Scalar:
    if operator.n_entries < operator.size**2 and operator.cached(
        "shares only minima", lambda: _two_rows_share_only_minima(operator)
    ):
        return _column_minima(operator, arithmetic).sum()
    matrix, totals = _apart_rows(operator, arithmetic)
    if len(matrix) == 1:  # the rows that overlap least are the same
        return arithmetic.number(1)
    return least_overlap(stored_values(matrix), totals, arithmetic)


def _apart_rows(operator: TransitionOperator, arithmetic: Arithmetic) -> Weights:
    require_pairs_affordable(operator.size, operator.size)
    return _contending(operator, partial(candidate_rows.for_overlap, operator), arithmetic)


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
    if operator.entries is not None or operator.n_entries >= operator.size**2:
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
    if _probe_finds_disjoint_rows(operator):
        return np.arange(0)
    support = operator.support()
    if isinstance(support, SparseMatrix):
        return np.flatnonzero(np.bincount(support.indices) == operator.size)
    return np.flatnonzero(support.all(axis=0))


def _column_minima(operator: TransitionOperator, arithmetic: Arithmetic) -> Array:
    """Return the smallest entry of each of the `_full_columns`."""
    columns = _full_columns(operator)
    if isinstance(arithmetic, Floats) or not candidate_rows.is_screened(operator):
        matrix = _dense_columns(operator.probabilities(arithmetic), columns, arithmetic)
        return contraction.smallest_by_row(matrix.T, arithmetic)
    may_be_least = candidate_rows.for_column_minima(operator.float_matrix(), columns)
    indices = np.flatnonzero(may_be_least.any(axis=1))
    # A row that stands for an equal one is least wherever that one is.
    indices, (weights, totals) = distinct_rows(operator, indices, arithmetic)
    places, rows = np.nonzero(may_be_least[indices].T)
    entries = arithmetic.array(stored_values(weights)[rows, columns[places]])
    entries = entries / arithmetic.array(totals)[rows]
    by_column = np.split(entries, np.flatnonzero(np.diff(places)) + 1)
    return np.fromiter(map(arithmetic.smallest, by_column), object)


def _dense_columns(matrix: Matrix, columns: Array, arithmetic: Arithmetic) -> Array:
    if len(columns) < matrix.shape[1]:
        matrix = submatrix(matrix, np.arange(len(matrix)), columns)
    return to_dense(matrix, arithmetic)


def _constant(value: float, source: Source, digits: int | None) -> Number:
    """Return a value that follows from the support alone, in the chain's kind of number."""
    if value == math.inf:
        read_digits(digits)
        return value
    return evaluate_number(lambda arithmetic: arithmetic.number(value), source, digits)
