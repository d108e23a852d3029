"""Tiny distances to stationarity in floats, from powers of ``P - 1 pi`` rather than of P.

Subtracting pi from a power of P leaves only rounding once the two agree to sixteen digits.
The deviation's own powers shrink together with their errors.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, SMALLEST_FLOAT, Array
from markov_exact.linalg import powers

_PRODUCT_ERROR = 5e-16  # of one row of one product, over the row's size
_ERROR_ALLOWED = 5e-10
_MOST_SQUARINGS = 400
_MOST_STRIDES = 2200  # every two strides at least halve the distance
_VANISHED = 2.0**-560  # lifted


def small_distances(
    matrix: Array, pi: Array, laws: Array | None, steps: Sequence[int], entry_error: float
) -> dict[int, float]:
    """Return the largest distance of ``laws @ matrix**n`` from `pi` for each n of rising `steps`.

    Without `laws`, all states are starts. `entry_error` is the relative error of `matrix` and
    `pi`. An n is left out if the error carried along could reach its ninth digit.
    """
    found: dict[int, float] = {}
    with np.errstate(under="ignore"):
        ladder = _powers_before_mixing(powers.lifted(matrix), pi, steps[-1])
        stride, factor = 1 << (len(ladder) - 1), powers.lowered(ladder[-1]) - pi
        noise = entry_error + len(ladder) * _PRODUCT_ERROR
        deviation = powers.lifted(np.identity(len(pi)) - pi)
        sizes, errors = [_norm(deviation)], [0.0]
        for count in steps:
            strides, rest = divmod(count, stride)
            while len(sizes) <= min(strides, _MOST_STRIDES) and sizes[-1] > _VANISHED:
                deviation = deviation @ factor
                deviation -= np.multiply.outer(deviation.sum(axis=1), pi)
                # The error made at stride k is relative to the deviation then, and from there on
                # it shrinks as a deviation does.
                bounds = np.add(sizes, errors)
                errors.append(noise * float(bounds @ bounds[::-1]) / powers.LIFT)
                sizes.append(_norm(deviation))
            if sizes[-1] + errors[-1] < SMALLEST_FLOAT * powers.LIFT:
                found[count] = 0.0
            elif strides == len(sizes) - 1:
                mixed = deviation if laws is None else laws @ deviation
                for level, power in enumerate(ladder):
                    if rest >> level & 1:
                        mixed = mixed @ powers.lowered(power)
                size, error = _norm(mixed), errors[-1] + noise * sizes[-1]
                if error <= _ERROR_ALLOWED * size:
                    found[count] = size / 2 / powers.LIFT
    return found


def _powers_before_mixing(matrix: Array, pi: Array, most_steps: int) -> list[Array]:
    """Return P, P**2, P**4, ..., as long as some row is farther than 1/4 from `pi`."""
    ladder = [matrix]
    while len(ladder) < min(most_steps.bit_length(), _MOST_SQUARINGS):
        square = powers.product(ladder[-1], ladder[-1], FLOATS)
        if _norm(powers.lowered(square) - pi) <= 1 / 2:
            break
        ladder.append(square)
    return ladder


def _norm(rows: Array) -> float:
    return float(np.abs(rows).sum(axis=1).max())
