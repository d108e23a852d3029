"""The matrix ``(I - P + 1 pi)**-1`` in floats, with its small entries right too.

Its entries have both signs, so in a large matrix some are far smaller than the rounding errors
of the rest. One correction, from a residual found to about 90 bits, repairs them.
"""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array, FloatsExhausted

_PRODUCT_ERROR = 2.0**-92
_WIDEST_RANGE = 1e100


def _slices(matrix: Array, axis: int, bits: int) -> tuple[Array, Array, Array]:
    """Cut each row or column into two runs of `bits` bits and the rest, without rounding."""
    top = np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1]
    first = np.ldexp(np.rint(np.ldexp(matrix, bits - top)), top - bits)
    rest = matrix - first
    second = np.ldexp(np.rint(np.ldexp(rest, 2 * bits - top)), top - 2 * bits)
    return first, second, rest - second


def _product(left: Array, right: Array) -> list[Array]:
    """Return terms that add up to ``left @ right``; only the last and least is rounded."""
    bits = (53 - len(right).bit_length()) // 2  # so that sums of products of slices are exact
    (a, b, c), (x, y, z) = _slices(left, 1, bits), _slices(right, 0, bits)
    return [a @ x, a @ y, b @ x, a @ z + b @ (y + z) + c @ right]


def _sum(terms: list[Array]) -> tuple[Array, Array]:
    """Return the sum as a float and a remainder, by Knuth's error-free addition."""
    total, lost = terms[0], np.zeros(1)
    for term in terms[1:]:
        new = total + term
        added = new - total
        total, lost = new, lost + ((total - (new - added)) + (term - added))
    return total, lost


def _residual(terms: list[Array]) -> Array:
    value: Array = np.add(*_sum(terms))
    return value


def corrected_inverse(high: Array, low: Array) -> tuple[Array, float]:
    """Return the matrix for the weights ``high + low``, and an estimate of its largest error.

    P is the weights with each row divided by its sum, and must have one recurrent class.
    """
    size = len(high)
    if not 1 / _WIDEST_RANGE < high[high > 0].min() <= high.max() < _WIDEST_RANGE:
        raise FloatsExhausted
    ones = np.ones((size, 1))
    totals, total_rest = _sum([*_product(high, ones), low @ ones])
    inverse, law = _rough_inverse(high / totals)

    # With T the totals, the law is v T where v (T - weights) = 0. Correct it, and its sum.
    rates = law / totals.T
    masses, mass_rest = _sum([*_scaled(rates.T, totals), rates.T * total_rest])
    inflow = [*_product(rates, high), rates @ low]
    imbalance = _residual([*inflow, -masses.T, -mass_rest.T])
    deficit = -_residual([*_product(masses.T, ones), mass_rest.T @ ones, -np.ones((1, 1))])
    law, law_rest = masses.T, mass_rest.T + imbalance @ inverse + deficit * law

    # T times the residual of (I - P) Z = I - 1 pi, and the residual of pi Z = pi.
    terms = [np.diagflat(totals), np.diagflat(total_rest), *_product(high, inverse), low @ inverse]
    terms += [*_scaled(-inverse, totals), -total_rest * inverse]
    terms += [*_product(-totals, law), -(totals * law_rest + total_rest * law)]
    drift = _residual([law, law_rest, *_product(-law, inverse), -law_rest @ inverse])
    residual = _residual(terms) / totals + drift

    # Z - inverse = Z residual. Using `inverse` for Z there costs a second factor of the residual.
    norm, relative = (np.abs(part).sum(axis=1).max() for part in (inverse, residual))
    leftover = relative + size * UNIT_ROUNDOFF
    largest = np.abs(inverse).max()
    error = np.abs(residual).max() * leftover + size * _PRODUCT_ERROR * largest
    error += np.abs(imbalance).sum() * leftover * largest
    if not relative < 1e-3:
        raise FloatsExhausted
    return inverse + inverse @ residual, float(2 * norm * error)


def _scaled(matrix: Array, factors: Array) -> list[Array]:
    """Return terms that add up exactly to the entrywise product (Dekker)."""

    def halves(values: Array) -> tuple[Array, Array]:
        spread = values * (2.0**27 + 1)
        upper = spread - (spread - values)
        return upper, values - upper

    return [one * other for one in halves(matrix) for other in halves(factors)]


def _rough_inverse(probabilities: Array) -> tuple[Array, Array]:
    """Return the matrix and the stationary law, as a row, to the accuracy of LAPACK."""
    size = len(probabilities)
    try:
        # With any law u in place of pi the inverse G has u G = pi, and Z = G + 1 pi (I - G).
        general = np.linalg.inv(np.eye(size) - probabilities + 1 / size)
    except np.linalg.LinAlgError:
        raise FloatsExhausted from None
    law = general.mean(axis=0, keepdims=True)
    return general + (law - law @ general), law
