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
_POLISHING_STRIDES = 20
_MOST_STRIDES = 2200  # every two strides at least halve the distance
_VANISHED = 2.0**-560  # lifted


def small_distances(
    matrix: Array, pi: Array, laws: Array | None, steps: Sequence[int], entry_error: float
) -> dict[int, float]:
    """Return the largest distance of ``laws @ matrix**n`` from `pi` for each n of rising `steps`.

    Without `laws`, all states are starts. `entry_error` is the relative error of `matrix`.
    An n is left out if the error carried along could reach its ninth digit.
    """
    found: dict[int, float] = {}
    with np.errstate(under="ignore"):
        ladder = _powers_before_mixing(powers.lifted(matrix), pi, steps[-1])
        stride, power = 1 << (len(ladder) - 1), powers.lowered(ladder[-1])
        for _ in range(_POLISHING_STRIDES):  # a solver's error in pi decays like any deviation
            pi = pi @ power
        pi = pi / pi.sum()
        factor, noise = power - pi, entry_error + len(ladder) * _PRODUCT_ERROR
        worst = _Deviation(np.identity(len(pi)), pi, 0.0)
        # A start near pi has errors of its own, far smaller than those of the worst start.
        followed = worst if laws is None else _Deviation(laws, pi, noise)
        for count in steps:
            strides, rest = divmod(count, stride)
            while len(worst.sizes) <= min(strides, _MOST_STRIDES) and worst.sizes[-1] > _VANISHED:
                worst.advance(factor, noise, worst)
                if followed is not worst:
                    followed.advance(factor, noise, worst)
            if followed.bounds()[-1] < SMALLEST_FLOAT * powers.LIFT:
                found[count] = 0.0
            elif strides == len(worst.sizes) - 1:
                mixed = followed.rows
                for level, square in enumerate(ladder):
                    if rest >> level & 1:
                        mixed = mixed @ powers.lowered(square)
                size, error = _norm(mixed), followed.errors[-1] + noise * followed.sizes[-1]
                if error <= _ERROR_ALLOWED * size:
                    found[count] = size / 2 / powers.LIFT
    return found


class _Deviation:
    """``laws - pi``, lifted, with its size and estimated error after each stride."""

    def __init__(self, laws: Array, pi: Array, error: float) -> None:
        self.rows, self._pi = powers.lifted(laws - pi), pi
        self.sizes, self.errors = [_norm(self.rows)], [2 * error * powers.LIFT]

    def bounds(self) -> Array:
        return np.asarray(np.add(self.sizes, self.errors))

    def advance(self, factor: Array, noise: float, worst: _Deviation) -> None:
        # The error made at stride k is relative to the deviation then, and from there on it
        # shrinks as the worst deviation does. So does the error that it began with.
        decay = worst.bounds()
        made = noise * float(self.bounds() @ decay[len(self.sizes) - 1 :: -1])
        self.errors.append((made + self.errors[0] * float(decay[-1])) / powers.LIFT)
        self.rows = self.rows @ factor
        self.rows -= np.multiply.outer(self.rows.sum(axis=1), self._pi)
        self.sizes.append(_norm(self.rows))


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
