"""Solve Schrödinger's equation by Taylor series, on pieces where the field is a polynomial."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev

from markov_exact.arithmetic.arithmetics import SMALLEST_FLOAT, UNIT_ROUNDOFF, Array
from markov_exact.errors import InputError
from markov_exact.limits import require_affordable
from markov_exact.models.quantum.field import Field
from markov_exact.models.quantum.hamiltonian import Problem, flip_sum

# The length of a piece times a bound on the norm of the Hamiltonian. Terms grow to exp of this.
_MOST_LOAD = 6.0
_MOST_DEGREE = 10
_NODES = chebyshev.chebpts2(17)
# A piece's share of the tolerance is never below this, so that a jump in the field is passed.
_LEAST_SHARE = 1e-5
_MOST_HALVINGS = 200_000
_SECONDS_PER_ENTRY, _SECONDS_PER_TERM, _TERMS_PER_LOAD = 1e-8, 2e-5, 5


class Piece(NamedTuple):
    """For a time of `length` the field is a polynomial in the share of that time gone by.

    That costs the state an error of `misfit`, and its series may be cut for another `allowed`.
    """

    length: float
    coefficients: Array
    misfit: float
    allowed: float


@cache
def _conversions() -> tuple[Array, Array]:
    """Return the maps from values at the nodes to a Chebyshev series, and on to powers."""
    powers = np.zeros((_MOST_DEGREE + 1, _MOST_DEGREE + 1))
    for degree in range(_MOST_DEGREE + 1):
        basis = Chebyshev.basis(degree, domain=(0, 1))
        powers[: degree + 1, degree] = basis.convert(kind=Polynomial).coef
    return np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1)), powers


class Propagator:
    """Carries a state through the stretches between `times`.

    The field is read, and so checked, for the whole time before any state is touched.
    """

    def __init__(
        self, problem: Problem, field: Field, times: Array, imaginary: bool, tolerance: float
    ) -> None:
        self.problem, self.imaginary = problem, imaginary
        self._tolerance, self._total = tolerance, float(times[-1])
        # H is shifted by this: to its middle, or so that imaginary time adds no negative terms.
        self._shift = float(problem.heights.max()) / (1 if imaginary else 2)
        self.gammas = field.floats(times)
        self._halvings, self._pieces = 0, 0
        load = self._total * (self._shift + problem.L * float((self.gammas / len(times)).sum()))
        self._require_affordable(len(times) + load / _MOST_LOAD)
        self.stretches = [list(self._cut(field, a, b)) for a, b in pairwise(times.tolist())]

    def _require_affordable(self, pieces: float) -> None:
        size = 2**self.problem.L
        term = _SECONDS_PER_TERM + _SECONDS_PER_ENTRY * size
        require_affordable(
            f"Evolving {self.problem.L} spins for a time of {self._total:g}",
            memory=16 * size * (_MOST_DEGREE + 8),
            seconds=pieces * _MOST_LOAD * _TERMS_PER_LOAD * term,
            way_out="use a shorter time, smaller energies and fields, or fewer spins",
        )

    def _cut(self, field: Field, start: float, end: float) -> Iterator[Piece]:
        """Yield pieces that are short enough for both the field's series and the state's."""
        pending = [(start, end)]
        while pending:
            start, end = pending.pop()
            if start == end:
                continue
            values = field.floats(np.minimum(start + (end - start) * (1 + _NODES) / 2, end))
            piece = self._fit(values, end - start, math.ulp(end))
            reach = values.max() if piece is None else np.abs(piece.coefficients).sum()
            load = (end - start) * (self._shift + self.problem.L * float(reach))
            if piece is not None and load <= _MOST_LOAD:
                self._pieces += 1
                yield piece
                continue
            self._require_affordable(self._pieces + load / _MOST_LOAD)
            self._halvings += piece is None
            parts = 2 if piece is None else math.ceil(load / _MOST_LOAD)
            if self._halvings > _MOST_HALVINGS or end - start < 4 * parts * math.ulp(end):
                raise InputError(
                    f"gamma changes too wildly near time {start:g} to be followed; "
                    "give a piecewise smooth schedule, or a larger tolerance."
                )
            pending += reversed(list(pairwise(np.linspace(start, end, parts + 1).tolist())))

    def _fit(self, values: Array, length: float, tick: float) -> Piece | None:
        """Return the polynomial of least degree that follows the field closely enough."""
        allowed = self._tolerance / 4 * max(length / self._total, _LEAST_SHARE)
        to_series, to_powers = _conversions()
        series, highest = to_series @ (values - values[0]), float(values.max())
        series[np.abs(series) < 4 * UNIT_ROUNDOFF * highest] = 0  # the rounding of the values
        series[0] += values[0]
        # A change d in the field moves the state at the rate L d. In imaginary time small
        # amplitudes matter too, and one fed by its neighbours follows the relative change.
        weight = self.problem.L + (self._shift / highest if self.imaginary and highest else 0)
        misfits = length * min(weight, 1e300) * np.cumsum(np.abs(series[::-1]))[::-1]
        # A jump can be located only to within some `tick`s, the spacing of float times.
        blur = min(64 * tick * weight * float(np.ptp(values)), self._tolerance / 4)
        for terms in range(1, _MOST_DEGREE + 2):
            if misfits[terms] <= max(allowed, blur):
                coefficients = to_powers[:terms, :terms] @ series[:terms]
                return Piece(length, coefficients, float(misfits[terms]), allowed)
        return None

    def states(self, state: Array) -> Iterator[tuple[Array, float]]:
        """Yield the unit state at each time, and the error that has been made so far."""
        diagonal, error = self._shift - self.problem.heights, 0.0
        if not self.imaginary:
            state, diagonal = state.astype(np.complex128), np.repeat(diagonal, 2)
        yield state, error
        for pieces in self.stretches:
            for piece in pieces:
                state, made = self._advance(state, diagonal, piece)
                state /= np.linalg.norm(state)
                error += made + piece.misfit
            yield state, error

    def _advance(self, state: Array, diagonal: Array, piece: Piece) -> tuple[Array, float]:
        """Sum the series of ``psi' = f (diagonal + field X) psi``, where f is i or 1.

        The evolution keeps distances in real time, and in imaginary time, being positive, it
        does not raise the largest relative error of an amplitude. So errors only add, if they
        are measured in that way, and a cut series errs by at most the integral of its defect.
        """
        field, depth = piece.coefficients, len(piece.coefficients)
        factor = piece.length * (1 if self.imaginary else 1j)
        # How much each of the latest terms, newest first, adds to the defect.
        weights = piece.length * self.problem.L * np.cumsum(np.abs(field[::-1]))[::-1]
        weights[0] += piece.length * self._shift
        terms, sizes = np.zeros((depth, len(state)), state.dtype), np.zeros(depth)
        terms[0], sizes[0] = state, 1
        total, floats, growth = state.copy(), terms.view(np.float64), 1.0
        for order in count(1):
            ages = (order - 1 - np.arange(depth)) % depth
            if (defect := float(weights[ages] @ sizes) / order) <= piece.allowed:
                break
            image = flip_sum((field[ages] @ floats).view(state.dtype)).view(np.float64)
            image += diagonal * floats[(order - 1) % depth]
            term = np.multiply(image.view(state.dtype), factor / order, out=terms[order % depth])
            total += term
            if self.imaginary:
                size = float((np.abs(term) / (np.abs(total) + SMALLEST_FLOAT)).max())
            else:
                size = math.sqrt(np.vdot(term, term).real)
            sizes[order % depth] = size
            growth += size
        return total, defect + 8 * UNIT_ROUNDOFF * growth
