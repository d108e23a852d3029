"""Hopf's and Birkhoff's measures of how a positive matrix contracts.

A `matrix` here is a dense array of positive numbers, already in `arithmetic`. `exact` says that
its floats are the user's own, with no rounding behind them, so their differences can be trusted.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import (
    FUNCTIONS,
    RATIONALS,
    Arithmetic,
    Array,
    Floats,
    FloatsExhausted,
    Scalar,
)
from markov_exact.arithmetic.evaluation import Source, evaluate_expression, evaluate_number
from markov_exact.arithmetic.expression import rational
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import PrecisionTooLow, read_digits, working_precision
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Number
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.linalg.row_pairs import scores as pairs

# Computed floats carry about 13 digits, so a difference may lose three of them and keep nine.
CANCELLATION = 1e-3
LOG_ERROR = 2.0**-45  # relative; hundreds of times what a logarithm and a subtraction lose
_NEARLY_FLAT = 1e-6
_PRUNED_FROM = 30  # rows


def require_digits_left(difference: float, scale: float) -> None:
    """Leave floats if `difference` came from subtracting numbers of a much larger `scale`."""
    if difference < CANCELLATION * scale:
        raise FloatsExhausted("a difference cancels")


def smallest_by_row(matrix: Array, arithmetic: Arithmetic) -> Array:
    """Return the smallest entry of each row."""
    if matrix.dtype != object or arithmetic == RATIONALS:
        return np.asarray(matrix.min(axis=1))
    least = matrix[:, 0]
    for column in matrix.T[1:]:
        least = arithmetic.minimum(least, column)
    return least


def _row_extremes(matrix: Array, arithmetic: Arithmetic) -> tuple[Array, Array]:
    highs = np.fromiter(map(arithmetic.largest, matrix), arithmetic.dtype)
    return smallest_by_row(matrix, arithmetic), highs


def hopf_kappa(matrix: Array, arithmetic: Arithmetic) -> Scalar:
    """Return the largest ratio of two entries of one row."""
    lows, highs = _row_extremes(matrix, arithmetic)
    return arithmetic.largest(highs / lows)


def hopf_gap(matrix: Array, arithmetic: Arithmetic) -> Scalar:
    """Return ``2 / (kappa + 1)``, which is 1 minus Hopf's bound."""
    lows, highs = _row_extremes(matrix, arithmetic)
    return arithmetic.smallest(2 * lows / (highs + lows))


def hopf_bound(matrix: Array, arithmetic: Arithmetic, exact: bool = False) -> Scalar:
    """Return ``(kappa - 1) / (kappa + 1)``."""
    lows, highs = _row_extremes(matrix, arithmetic)
    bound = arithmetic.largest((highs - lows) / (highs + lows))
    if isinstance(arithmetic, Floats) and not exact:
        require_digits_left(bound, 1)
    return bound


def birkhoff(
    build: Callable[[Arithmetic], Array],
    source: Source,
    digits: int | None,
    gap: bool = False,
    exact: bool = False,
) -> Number:
    """Return Birkhoff's coefficient of the matrix ``build(arithmetic)``, or its `gap` to 1."""

    def from_root(excess: Scalar, root: Scalar) -> Scalar:
        return 2 / (root + 1) if gap else excess / (root + 1) / (root + 1)

    def compute(arithmetic: Arithmetic) -> Scalar:
        if arithmetic.is_exact:  # asked only whether the result is zero
            return arithmetic.number(int(gap or not has_rank_one(build(arithmetic))))
        excess = cross_ratio_excess(build(arithmetic), arithmetic, exact)
        return from_root(excess, (excess + 1) ** 0.5)

    what = "Birkhoff's coefficient"
    if source.kind in (Kind.FLOAT, Kind.IRRATIONAL):
        return evaluate_number(compute, source, digits, what=what)
    wanted = read_digits(digits)
    if source.kind is Kind.SYMBOLIC:
        import sympy

        formula = cross_ratio_excess(build(FUNCTIONS), FUNCTIONS).to_sympy()
        return from_root(formula, sympy.sqrt(formula + 1))
    excess = rational(cross_ratio_excess(build(RATIONALS), RATIONALS))
    found = evaluate_expression(from_root(excess, (excess + 1) ** fmpq(1, 2)), wanted)
    return found if isinstance(found, Interval) else Interval(found, digits=wanted)


def has_rank_one(matrix: Array) -> bool:
    """Return whether the rows of an exact nonnegative matrix are all in proportion."""
    first = matrix[0] / matrix[0].sum()
    return all(all(map(is_zero, row / row.sum() - first)) for row in matrix[1:])


def cross_ratio_excess(matrix: Array, arithmetic: Arithmetic, exact: bool = False) -> Scalar:
    """Return ``Phi - 1``, Phi being the largest ``G[i,k] G[j,l] / (G[j,k] G[i,l])``."""
    if min(matrix.shape) == 1:
        return arithmetic.number(0)
    pairs.require_pairs_affordable(*matrix.shape)
    if isinstance(arithmetic, Floats):
        return _float_excess(matrix, exact)
    if arithmetic == FUNCTIONS:
        return _settle(matrix, np.column_stack(np.triu_indices(len(matrix), 1)), arithmetic)
    with working_precision(64):
        logs, error = rounded(np.frompyfunc(lambda x: arb(x).log(), 1, 1)(matrix))
    candidates = near_widest(logs, error)
    if len(candidates) <= len(matrix):
        return _settle(matrix, candidates, arithmetic)

    # Scaling rows and columns keeps Phi, and brings a matrix near rank one to near all ones.
    offsets = matrix / matrix[0] / (matrix[:, :1] / matrix[0, 0]) - 1
    reach = arithmetic.largest(arithmetic.absolute(offsets))
    if abs(float(min(reach, 1))) < _NEARLY_FLAT:
        if not reach > 0:
            # 0 <= Phi - 1 <= ((1 + r) / (1 - r))**2 - 1 <= 5 r, and `reach` holds both 0 and r.
            return 5 * reach
        scaled, error = rounded(offsets / reach)
        # |log(1 + x) - x| <= x**2, so these are the logarithms over `reach`, to within `reach`.
        candidates = near_widest(scaled, error + 2 * float(reach))
    return _settle(matrix, pairs.distinct_pairs(matrix, candidates), arithmetic)


def rounded(values: Array) -> tuple[Array, float]:
    """Return rationals or balls as floats, and a bound on their error apart from that rounding."""
    floats = values.astype(np.float64)
    if not isinstance(values.flat[0], arb):
        return floats, 0.0
    radii = np.fromiter((float(ball.rad()) for ball in values.flat), float)
    # A radius far below its midpoint's last place counts as part of the rounding.
    error = 2 * float(radii.max(where=~(radii * 2.0**56 <= np.abs(floats.ravel())), initial=0))
    if not error < LOG_ERROR or not np.isfinite(floats).all():
        raise PrecisionTooLow
    return floats, error


def near_widest(logs: Array, error: float) -> Array:
    """Return the pairs that may have the largest cross-ratio, given logarithms within `error`."""
    # A score is made of four entries, and two scores are compared.
    slack = 8 * (error + LOG_ERROR * (1 + max(logs.max(), -logs.min())))
    rows = _outer_rows(logs, 2 * slack)
    scores = pairs.ranges(logs[rows])
    return np.asarray(rows[np.argwhere(scores >= scores.max() - slack)])


def _outer_rows(logs: Array, slack: float) -> Array:
    """Return the rows that may be in a pair whose range is within `slack` of the largest.

    The range of a difference obeys the triangle inequality, so both rows of such a pair are far
    from any centre. The midpoint of a wide pair often leaves only a few.
    """
    if len(logs) < _PRUNED_FROM:
        return np.arange(len(logs))
    first = logs[np.ptp(logs - logs[0], axis=1).argmax()]
    spans = np.ptp(logs - first, axis=1)
    radii = np.ptp(logs - (first + logs[spans.argmax()]) / 2, axis=1)
    return np.flatnonzero(radii + radii.max() >= spans.max() - slack)


def require_settling_affordable(n_pairs: int, n_columns: int, arithmetic: Arithmetic) -> None:
    """Refuse to compare too many pairs of rows outside floats."""
    require_affordable(
        f"Comparing {magnitude(n_pairs)} pairs of rows exactly",
        seconds=4 * n_pairs * n_columns * arithmetic.entry_seconds,
    )


def _settle(matrix: Array, candidates: Array, arithmetic: Arithmetic) -> Scalar:
    require_settling_affordable(len(candidates), matrix.shape[1], arithmetic)
    spans = (hopf_kappa(matrix[[i]] / matrix[j], arithmetic) for i, j in watched(candidates))
    return arithmetic.largest(np.fromiter(spans, object)) - 1


def _float_excess(matrix: Array, exact: bool) -> float:
    first = matrix[0]
    ratios = matrix / first
    logs = np.log(ratios)
    scale = np.abs(logs).max()
    if scale < 0.5:  # the differences are exact, so small logarithms keep all their digits
        logs = np.log1p((matrix - first) / first)
    diameter = pairs.ranges(logs[_outer_rows(logs, LOG_ERROR * scale)]).max()
    require_digits_left(diameter, scale if exact else max(scale, 1))
    return float(np.expm1(diameter))
