"""Distances to stationarity in floats, from the deviation ``law - pi`` and a bound on its error.

Subtracting pi from a late law leaves only rounding once the two agree to sixteen digits. The
deviation steps as a law does, and each step's rounding is in proportion to what is left of it.
Matrices are transposed, as `Columns` has them. A distance is left out unless nine digits are
proved. Call these inside ``np.errstate(under="ignore")``.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from markov_exact.arithmetic.arithmetics import SMALLEST_FLOAT
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.linalg.powers.columns import Columns
from markov_exact.linalg.powers.rounded_laws import LIFT
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED
from markov_exact.linalg.rounding.norms import SLACK
from markov_exact.linalg.rounding.short_sums import sharp_row_sums

_MIXED = 1 / 4  # the norm of a stride's deviation, so that each stride gains two bits
_MOST_STRIDES = 600  # after which no deviation is in the range of floats
_LOST = 1 / 16  # an error with which a power could no longer show that it has mixed
_LEAST_ERROR = 2.0**-900  # lifted; covers underflow in the bounds themselves

Distances = Iterator[tuple[int, float]]


def is_proved(deviation: Columns) -> bool:
    """Return whether the norm of `deviation` is known to nine digits."""
    return deviation.error * SLACK**4 <= ERROR_ALLOWED * deviation.size


def distance(deviation: Columns) -> float:
    """Return half the norm, to a few roundings."""
    return float(sharp_row_sums(np.abs(deviation.values).T)[0].max()) / 2


def stepped_deviations(
    moves: Mapping[int, Callable[[Columns], Columns]], deviation: Columns, steps: Sequence[int]
) -> Iterator[tuple[int, Columns]]:
    """Yield each of the rising `steps` with its deviation, for as long as its norm is proved.

    `moves` are by the number of steps that they take, and one takes a single step. A step never
    enlarges an error or a deviation, so nothing is proved after the first failure.
    """
    done = 0
    for count in steps:
        for stride in sorted(moves, reverse=True):
            while done + stride <= count and is_proved(deviation):
                checkpoint()
                deviation, done = moves[stride](deviation), done + stride
        if not is_proved(deviation):
            return
        yield count, deviation


def squared_distances(
    powers: Iterator[Columns],
    pi: Columns,
    laws: Columns | None,
    steps: Sequence[int],
    seconds: float,
) -> Distances:
    """Yield those rising `steps` whose distances are proved, from `laws` or the worst state.

    `powers` yields P, P**2, P**4, ... in full, and a product of two takes `seconds`. With s steps
    enough to mix, ``F = P**s - 1 pi`` has the powers ``P**(s j) - 1 pi``. Their norms show how
    fast earlier errors fade, so that no distance is too small.
    """
    squares = _until_mixed(powers, pi, steps[-1])
    stride, factor = 1 << (len(squares) - 1), squares[-1].less(pi)
    points = Columns.identity(len(factor.tail), factor.head is not None)
    worst = _Deviation(points.less(pi, LIFT))
    followed = worst if laws is None else _Deviation(laws.less(pi, LIFT))
    for count in steps:
        strides, rest = divmod(count, stride)
        if strides > 1 and factor.bound > _MIXED:  # the squares stopped short of mixing
            return
        while followed.strides < strides and not worst.vanishes_by(strides):
            if not is_proved(followed.latest) and worst.strides:
                break
            if worst.strides == 2:  # two strides have shown that it does not vanish
                require_affordable(
                    f"A tiny distance after {magnitude(count)} steps",
                    seconds=min(strides, _MOST_STRIDES) * seconds,
                    way_out="take fewer steps, or use spectral_gap() for the rate of decay",
                )
            # The worst deviation goes last, since its next bound is not needed for this stride.
            for deviation in dict.fromkeys([followed, worst]):
                deviation.advance(factor, worst.bounds)
        if worst.vanishes_by(strides) or followed.latest.bound < SMALLEST_FLOAT * LIFT:
            yield count, 0.0
        elif followed.strides == strides and is_proved(found := followed.after(rest, squares)):
            yield count, distance(found) / LIFT


def _until_mixed(powers: Iterator[Columns], pi: Columns, most_steps: int) -> list[Columns]:
    """Return the `powers` up to the first that has mixed, or is as far as needed."""
    squares, size = [next(powers)], len(pi.tail)
    while len(squares) < most_steps.bit_length() and squares[-1].error < _LOST:
        if squares[-1].less(pi).bound <= _MIXED:
            break
        require_affordable(
            f"Holding {len(squares) + 1} powers of a matrix of {magnitude(size)} rows",
            memory=(len(squares) + 6) * size**2 * (8 if squares[0].head is None else 24),
        )
        squares.append(next(powers))
    return squares


class _Deviation:
    """``laws - pi``, lifted, after a number of `strides`; `bounds` has its norm after each."""

    def __init__(self, first: Columns) -> None:
        self.latest, self.strides, self.bounds = first, 0, [first.bound]
        self._made = [first.error]  # at the start, and in each stride
        self._trail = [(0, first)]  # the deviation after the leading bits of the last `after`

    def advance(self, factor: Columns, worst_bounds: list[float]) -> None:
        """Take one stride."""
        checkpoint()
        later = factor.times(self.latest, 0.0)
        # An error made j strides ago has been multiplied by F**j since, which is the worst
        # deviation after j strides. That after this stride is F times the one before.
        before = worst_bounds[self.strides] if self.strides else LIFT
        fading = [*worst_bounds[1 : self.strides + 1], before * factor.bound]
        earlier = float(np.dot(self._made, fading[::-1])) / LIFT
        self._made.append(later.error)
        self.latest = replace(later, error=(earlier + later.error) * SLACK + _LEAST_ERROR)
        self.strides += 1
        self.bounds.append(self.latest.bound)
        self._trail = [(0, self.latest)]

    def vanishes_by(self, strides: int) -> bool:
        """Return whether the worst deviation is then below the range of floats.

        The norm of a product is at most the product of the norms.
        """
        repeats = min(strides // self.strides, _MOST_STRIDES) if self.strides else 0
        return bool(min(self.latest.bound / LIFT, 1) ** repeats < SMALLEST_FLOAT / 2)

    def after(self, steps: int, squares: list[Columns]) -> Columns:
        """Return the deviation part of a stride later; consecutive `steps` cost a product each."""
        trail = self._trail
        while (done := trail[-1][0]) and not 0 <= steps - done < done & -done:
            trail.pop()
        while (done := trail[-1][0]) < steps:
            checkpoint()
            level, last = (steps - done).bit_length() - 1, trail[-1][1]
            trail.append((done + (1 << level), squares[level].moving(last)))
        return trail[-1][1]
