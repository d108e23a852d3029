"""The numerical proofs for one matrix, in order of cost: from its floats, and then from balls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
from flint import acb, arb

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Balls
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.caching import cached_property
from markov_exact.linalg.eigen.all_eigenvalues import (
    REFINED_UP_TO_BITS,
    enclose_spectrum,
    require_spectrum_affordable,
)
from markov_exact.linalg.eigen.balancing import (
    DRIFT_BITS,
    balanced,
    balancing_diagonal,
    balancing_exponents,
)
from markov_exact.linalg.eigen.deflation import Deflation
from markov_exact.linalg.eigen.eigenbasis import FLOAT_PROOF_BITS
from markov_exact.linalg.eigen.enclosures import Measure, enclose_eigenvalues, snap_to_axis
from markov_exact.linalg.eigen.matrix_views import (
    BallOperand,
    FloatOperand,
    FloatRows,
    Operand,
)
from markov_exact.linalg.matrices import Matrix, to_dense

EXTRA_BITS = 32  # carried beyond the accuracy aimed at, for what conditioning takes
_WHOLE_UP_TO_SIZE = 80  # up to here, all eigenvalues cost less than the leading ones
_ROUNDED_UP_TO_BITS = 84  # a higher aim is beyond entries that were rounded to floats
_LAZY = 0.999  # if no state is left more readily, the moduli are too crowded for deflation

Test = Callable[[Interval], bool]  # of whether an enclosure of a modulus is narrow enough


class Numerical:
    """The eigenvalues of ``entries(arithmetic)``, less one 1 if it `is_stochastic`.

    `rows` may give the matrix in floats with a known error, which spares building balls. Call the
    methods at a working precision of ``bits + EXTRA_BITS``. One that encloses the largest modulus
    returns None if what it finds neither `suffices` nor would with more bits.
    """

    def __init__(
        self,
        size: int,
        entries: Callable[[Arithmetic], Matrix],
        is_stochastic: bool = False,
        rows: Callable[[], FloatRows | None] = lambda: None,
        measure: Measure = abs,
    ) -> None:
        self.size, self._entries, self._is_stochastic = size, entries, is_stochastic
        self._rows, self._measure = rows, measure
        self._diagonal: Array | None = None
        self._deflations: dict[type[Operand], Deflation] = {}
        self._latest: BallOperand | None = None
        self._latest_bits = 0

    def suits_deflation(self, bits: int) -> bool:
        """Return whether `leading_radius` is likely to be quicker than `whole_radius`."""
        is_small = self.size <= _WHOLE_UP_TO_SIZE and bits <= FLOAT_PROOF_BITS
        return not (is_small or self._is_lazy(next(self._operands(bits))))

    def leading_radius(self, bits: int, suffices: Test) -> Interval | None:
        """Enclose the largest modulus, from the leading invariant subspace."""
        for operand in self._operands(bits):
            if type(operand) not in self._deflations:
                self._deflations = {type(operand): Deflation(operand, measure=self._measure)}
            deflation = self._deflations[type(operand)]
            moduli = deflation.moduli(operand, bits, lambda x: suffices(Interval.from_ball(x[0])))
            found = None if moduli is None else Interval.from_ball(moduli[0])
            if found is not None and (operand.is_refinable or suffices(found)):
                return found
            is_plain = operand.is_refinable and not operand.is_scaled
            if is_plain and balancing_exponents(operand.floats).min() > -DRIFT_BITS:
                break  # balls would only be of use in undoing a drift
        return None

    def whole_radius(self, bits: int, suffices: Test) -> Interval | None:
        """Enclose the largest modulus, from all eigenvectors."""
        least, found, measure = arb(0), None, self._measure
        for balls in self.spectra(bits, lambda hull: bool(measure(hull) < least)):  # noqa: B023
            modulus = reduce(arb.max, map(measure, balls), arb(0))
            if suffices(found := Interval.from_ball(modulus.nonnegative_part())):
                return found
            least = modulus.lower()
        return found if found is not None and self._is_lazy(next(self._operands(bits))) else None

    def spectra(self, bits: int, suffices: Callable[[acb], bool]) -> Iterator[list[acb]]:
        """Yield ever costlier enclosures of all eigenvalues, as far as floats are a guide."""
        if bits > REFINED_UP_TO_BITS:
            return
        require_spectrum_affordable(self.size)
        for operand in self._operands(bits):
            if bits > FLOAT_PROOF_BITS and not isinstance(operand, BallOperand):
                continue
            try:
                for balls in enclose_spectrum(operand, suffices):
                    yield _without_one(balls) if self._is_stochastic else balls
            except PrecisionTooLow:  # it is a multiple of I within the radii, or even exactly
                if self.size > _WHOLE_UP_TO_SIZE and 2 * bits <= REFINED_UP_TO_BITS:
                    raise

    def enclosed(self, bits: int) -> list[acb]:
        """Enclose all eigenvalues in ball arithmetic, which copes with any matrix."""
        balls = enclose_eigenvalues(to_dense(self._balanced(bits)[0], Balls(bits + EXTRA_BITS)))
        return _without_one(snap_to_axis(balls)) if self._is_stochastic else snap_to_axis(balls)

    def _operands(self, bits: int) -> Iterator[Operand]:
        if (rows := self._float_rows) is not None:
            most_bits = _ROUNDED_UP_TO_BITS if rows.error else FLOAT_PROOF_BITS
            if rows.is_refinable or bits <= most_bits:
                yield self._float_operand
        if self._latest is None or self._latest_bits != bits:
            matrix, diagonal = self._balanced(bits)
            self._latest = BallOperand(matrix, diagonal if self._is_stochastic else None)
            self._latest_bits = bits
        yield self._latest

    @cached_property
    def _float_rows(self) -> FloatRows | None:
        rows = self._rows()
        return rows if rows is not None and rows.is_in_range() else None

    @cached_property
    @np.errstate(all="ignore")
    def _float_operand(self) -> FloatOperand:
        assert self._float_rows is not None
        return FloatOperand(self._float_rows, self._is_stochastic)

    def _balanced(self, bits: int) -> tuple[Matrix, Array]:
        """Return ``D A D^-1`` in balls, and D, which is its eigenvector if A is stochastic."""
        matrix = self._entries(Balls(bits + EXTRA_BITS))
        if self._diagonal is None:
            self._diagonal = balancing_diagonal(matrix)
        return balanced(matrix, self._diagonal), self._diagonal

    def _is_lazy(self, operand: Operand) -> bool:
        least = float(operand.floats.diagonal().min())  # numpy would warn of 0 times infinity
        return self._is_stochastic and least * float(operand.scale) > _LAZY


def _without_one(balls: list[acb]) -> list[acb]:
    """Take the eigenvalue 1 out of the enclosures of a spectrum that has it."""
    # Any ball that holds 1 may stand for it, so their union stands for each of the others.
    holders = [ball for ball in balls if ball.contains(1)]
    others = [ball for ball in balls if not ball.contains(1)]
    return [reduce(acb.union, holders)] * (len(holders) - 1) + others
