"""Solve Schrödinger's equation by Taylor series, with a proved bound on the error.

On a piece, with s from 0 to 1, the equation is ``psi' = f A(s) psi``. Here f is i or 1, and
``A = length * (shift - heights + gamma X)``. The computed terms make a polynomial p(s), whose
defect ``r = p' - f A p`` holds every error: the cut, the rounding and the field's misfit. With U
the true evolution, p(1) is off by the integral of ``U(1, s) r(s)``.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.errors import FloatRangeError
from markov_exact.limits import checkpoint
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.models.quantum.field import Field
from markov_exact.models.quantum.hamiltonian import SpinProblem, flip_sum
from markov_exact.models.quantum.pieces import Cutter, Demands, Piece, require_affordable_pieces

# Terms grow to exp of a piece's load. Long pieces save work, and short ones rounding.
_LEAST_LOAD, _MOST_LOAD, _MOST_IMAGINARY_LOAD = 2.0, 6.0, 3.0
# Of the shift: 8 roundings in a height of up to twice that, and 8 from there to a new term.
_DIAGONAL_ROUNDING = compounded(roundings=24)
# Covers the rounding of the bounds themselves, and norms of up to 2**26 floats.
_SAFETY = 1 + 1e-7
# Above all that can underflow in one entry during a piece, since states have norm 1.
_FLOOR = 1e-300
_LOOSEST_IMAGINARY, _MOST_SHARE, _MOST_WIDENINGS = 1e-6, 1e-3, 60


class _Sum(NamedTuple):
    """The `total` of some `terms`. Each has a size: its norm, or its entries' moduli."""

    total: Array
    terms: int
    sizes: Array  # added up
    mean_size: Array  # of p(s) over s, at most
    last_size: Array
    cut_size: Array  # of the latest terms, each times the coefficients that it has yet to meet


class Propagator:
    """Carries a state through the stretches between `times`.

    The field is read, and so checked, for the whole time before any state is touched.
    """

    def __init__(
        self, problem: SpinProblem, field: Field, times: Array, imaginary: bool, tolerance: float
    ) -> None:
        self.problem, self.imaginary, L, total = problem, imaginary, problem.L, float(times[-1])
        # H is shifted by this: to its middle, or so that in imaginary time A is nonnegative.
        top = float(problem.heights.max()) * (1 + compounded(roundings=16))
        self._shift = top if imaginary else top / 2
        self.gammas = field.floats(times)
        load = total * (self._shift + L * float((self.gammas / len(times)).sum()))
        spare = math.log(tolerance / compounded(roundings=32)) - math.log1p(load)
        most = min(max(spare, _LEAST_LOAD), _MOST_IMAGINARY_LOAD if imaginary else _MOST_LOAD)
        require_affordable_pieces(len(times) + load / most, L, total)
        if imaginary:  # the bound counts a defect as if it had been there from the piece's start
            tolerance = min(tolerance, _LOOSEST_IMAGINARY) / (20 * math.exp(most))
        cutter = Cutter(field, total, Demands(L, self._shift, imaginary, tolerance, most))
        self.stretches = [cutter.pieces(a, b) for a, b in pairwise(times.tolist())]

    def states(self, state: Array, errors: Array) -> Iterator[tuple[Array, float]]:
        """Yield the state at each time, and a bound on the sine of its angle to the true one.

        That sine bounds the total variation between their laws. `errors` bounds the error of
        the unit vector `state`: entry by entry in imaginary time, and else in norm.
        """
        diagonal, advance = self._shift - self.problem.heights, self._imaginary_step
        if not self.imaginary:
            state, diagonal = state.astype(np.complex128), np.repeat(diagonal, 2)
            advance = self._real_step
        for pieces in ([], *self.stretches):
            with np.errstate(under="ignore"):
                for piece in pieces:
                    state, errors = advance(state, errors, piece.length * diagonal, piece)
                sine = _SAFETY * float(np.linalg.norm(errors))
            yield state, sine

    def _flip_rounding(self, piece: Piece) -> float:
        """Return the error of a new term's part from the field, for each unit that X acts on."""
        # The coefficients, their sum over older terms, the sum over L flips, and 3 more steps.
        roundings = len(piece.coefficients) + self.problem.L + 5
        return compounded(roundings=roundings) * float(np.abs(piece.coefficients).sum())

    def _real_step(
        self, state: Array, errors: Array, diagonal: Array, piece: Piece
    ) -> tuple[Array, Array]:
        """U keeps norms and angles, and the sine is a metric, so the pieces' errors add up."""
        L, own = self.problem.L, piece.length * self._shift
        found = self._sum(state, diagonal, piece)
        cut = (own * found.last_size + L * found.cut_size) / found.terms
        rounding = (own * _DIAGONAL_ROUNDING + L * self._flip_rounding(piece)) * found.mean_size
        # The true field and the polynomial give two unitary evolutions, L misfits apart.
        errors = errors + _SAFETY * (cut + rounding + _adding(found) + L * piece.misfit)
        return found.total / math.sqrt(np.vdot(found.total, found.total).real), errors

    def _imaginary_step(
        self, state: Array, errors: Array, diagonal: Array, piece: Piece
    ) -> tuple[Array, Array]:
        """An amplitude of 1e-100 may come to dominate, so each keeps its own error.

        As A >= 0, so 0 <= U(1, s) <= U(1, 0), and the new errors are at most U(1, 0) v, where v
        is the old errors plus the defect. A second series gives that: if its own defect is at
        most `share` times v, then ``U v <= p(1) + share U v``.
        """
        found = self._sum(state, diagonal, piece)
        errors = errors + self._defect(found, piece)
        for _ in range(_MOST_WIDENINGS):
            # Scaled by a power of 2 to below 1, like a state, so that the floor holds for it.
            scale = 2.0 ** math.frexp(float(errors.max()))[1]
            scaled = np.maximum(errors / scale, _FLOOR / _MOST_SHARE**3)
            carried = self._sum(scaled, diagonal, piece)
            defect = self._defect(carried, piece)
            if (share := float((defect / scaled).max())) <= _MOST_SHARE:
                break
            errors = scale * np.maximum(scaled, 4 * defect / _MOST_SHARE)  # any larger v will do
        else:
            raise out_of_reach()
        errors = scale * (carried.total + _adding(carried)) / (1 - share) + _adding(found)
        norm = float(np.linalg.norm(found.total))
        errors *= (1 + compounded(roundings=16)) / norm
        if not errors.max() < 1:
            raise out_of_reach()
        return found.total / norm, errors

    def _defect(self, found: _Sum, piece: Piece) -> Array:
        """Bound each entry of the defect, at every s."""
        own = piece.length * self._shift * (found.last_size + _DIAGONAL_ROUNDING * found.sizes)
        flipped = found.cut_size + (self._flip_rounding(piece) + piece.misfit) * found.sizes
        defect: Array = _SAFETY * (own + flip_sum(flipped)) + _FLOOR
        return defect

    def _sum(self, state: Array, diagonal: Array, piece: Piece) -> _Sum:
        """Add up the series until its cut looks small enough. No bound rests on that choice."""
        field, depth = piece.coefficients, len(piece.coefficients)
        # In imaginary time the field must reach every string, however weak it is.
        factor, fewest = (1, self.problem.L) if self.imaginary else (1j, 0)
        # By the age of a term: the coefficients that it has yet to meet.
        unmet = np.cumsum(np.abs(field[::-1]))[::-1]
        weights = self.problem.L * unmet
        weights[0] += piece.length * self._shift
        terms, looks = np.zeros((depth, len(state)), state.dtype), np.zeros(depth)
        terms[0], looks[0] = state, 1
        total, floats = state.copy(), terms.view(np.float64)
        size: Any = np.abs(state) if self.imaginary else 1.0
        sizes = mean_size = size
        ages_by_place = (np.arange(depth)[:, None] - np.arange(depth)) % depth
        fields, weights = field[ages_by_place], weights[ages_by_place]
        for order in count(1):
            checkpoint()
            newest = (order - 1) % depth
            if order > fewest and weights[newest] @ looks <= piece.allowed * order:
                break
            image = flip_sum((fields[newest] @ floats).view(state.dtype)).view(np.float64)
            image += diagonal * floats[newest]
            term = np.multiply(image.view(state.dtype), factor / order, out=terms[order % depth])
            total += term
            if self.imaginary:
                size = np.abs(term)
                looks[order % depth] = (size / (np.abs(total) + _FLOOR)).max()
            else:
                looks[order % depth] = size = math.sqrt(np.vdot(term, term).real)
                mean_size = mean_size + size / (order + 1)
            sizes = sizes + size
        cut_size = unmet[ages_by_place[newest]] @ (np.abs(terms) if self.imaginary else looks)
        return _Sum(total, order, sizes, mean_size, size, cut_size)


def _adding(found: _Sum) -> Array:
    """Bound the rounding of a total, and of dividing it by its norm."""
    rounding: Array = compounded(roundings=found.terms + 2) * found.sizes + _FLOOR
    return rounding


def out_of_reach() -> FloatRangeError:
    """Return the error for an evolution whose outcome floats do not settle."""
    return FloatRangeError(
        "The outcome of this evolution depends on amplitudes that floats cannot follow closely "
        "enough; use a larger gamma or a shorter time, or start from UNIFORM."
    )
