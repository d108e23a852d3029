"""`Eigenproblem`: one matrix, and the choice of a rigorous method for its eigenvalues."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from flint import acb, arb, ctx, fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS, RATIONALS, Arithmetic, Array, Balls
from markov_exact.arithmetic.expression import rational
from markov_exact.arithmetic.interval import ComplexInterval, Interval
from markov_exact.arithmetic.precision import PrecisionTooLow, working_precision
from markov_exact.caching import cached_property
from markov_exact.errors import TooLargeError
from markov_exact.limits import magnitude, seconds_allowed
from markov_exact.linalg.eigen.duplicate_rows import without_twins
from markov_exact.linalg.eigen.enclosures import Measure, enclosure_seconds
from markov_exact.linalg.eigen.matrix_views import FloatRows
from markov_exact.linalg.eigen.nullity import exact_nullity, simple_nullity
from markov_exact.linalg.eigen.numerical import EXTRA_BITS, Numerical
from markov_exact.linalg.eigen.polynomials import (
    Factor,
    characteristic_factors,
    enclose_roots,
    factoring_seconds,
)
from markov_exact.linalg.eigen.powers import require_provable
from markov_exact.linalg.matrices import Matrix, to_dense
from markov_exact.methods import FREE, Basis, Cost, Method, MethodTable, recording

PROVED_FLOAT_DIGITS = 9  # of an enclosure's width; the float at its middle is twice as close
_ALWAYS_EXACT_UP_TO = 8
_QUICKLY_EXACT_UP_TO = 24
_QUICK_SECONDS = 0.01
_TWINS_UP_TO = 1100
# Constants go into a polynomial only when this precision has not settled the matter.
_SUSPECT_BITS = 300
_TIE_BITS = 150
_SUSPECT_SECONDS = 30.0
_COSMETIC_SECONDS = 1.0  # to turn a tiny real or imaginary part into an exact 0
# These only order the dense methods, each of which refuses for itself what is too large.
_LATER, _LAST = Cost(0.05), Cost(0.1)


class Eigenproblem:
    """The matrix ``entries(arithmetic)``. If it `is_stochastic`, one eigenvalue 1 is left out.

    If it `is_rational`, `entries` may be asked for `RATIONALS`. `rows` is as for `Numerical`.
    Its radius is the largest `measure` of an eigenvalue.
    """

    known_nullity = 0  # how many eigenvalues are 0 for a reason that the caller knows
    is_thin = False  # whether the caller knows that nearly all entries are 0

    def __init__(
        self,
        size: int,
        entries: Callable[[Arithmetic], Matrix],
        is_rational: bool,
        *,
        is_stochastic: bool = False,
        rows: Callable[[], FloatRows | None] = lambda: None,
        measure: Measure = abs,
    ) -> None:
        self.size, self.entries, self.is_rational = size, entries, is_rational
        self.is_stochastic, self.measure = is_stochastic, measure
        self._numerical = Numerical(size, entries, is_stochastic, rows, measure)
        self._exact = RATIONALS if is_rational else FUNCTIONS
        self._factors: list[Factor] | None = None

    def is_real(self, arithmetic: Arithmetic) -> bool:
        """Return True if all eigenvalues are known to be real; False says nothing."""
        return False

    def factors(self) -> list[Factor]:
        """Return the factors of the characteristic polynomial."""
        if self._factors is None:
            core, removed = self._core
            powers = Counter({(-value, fmpq(1)): count for value, count in removed.items()})
            found = characteristic_factors(core)
            for factor in found if powers else ():
                powers[tuple(factor.coefficients)] += factor.multiplicity
            self._factors = [Factor(list(f), power) for f, power in powers.items()] or found
        return self._factors

    def radius(self, bits: int, suffices: Callable[[Interval], bool], as_float: bool) -> Interval:
        """Enclose the largest modulus of an eigenvalue until that `suffices`, or to `bits` bits."""
        if self._has_only_zeros():
            with recording("The radius of a matrix", "equal rows", Basis.EXACT):
                return Interval(0)
        require_provable(self.size)  # before the entries are built
        with working_precision(bits + EXTRA_BITS):
            return DENSE_RADIUS.solve(_Aim(self, bits, suffices, as_float))

    def exact_radius(self, bits: int) -> Interval:
        """Like `radius`, from the roots of the characteristic polynomial."""
        with working_precision(bits + EXTRA_BITS):
            return largest([m for factor in self.factors() for m in _moduli(factor, self.measure)])

    def values(
        self, bits: int, suffices: Callable[[acb], bool], as_floats: bool
    ) -> list[acb | fmpq]:
        """Enclose all eigenvalues; go to the polynomial unless each ball `suffices`."""
        if self._has_only_zeros():
            return [fmpq(0)] * self.known_nullity
        with working_precision(bits + EXTRA_BITS):
            if self._prefers_numbers(as_floats):
                balls = self._enclosures(bits, suffices)
                if balls is not None:
                    return list(balls)
            found: list[acb | fmpq] = []
            for factor in self.factors():
                root = _rational_root(factor)
                roots = self._real_if_known(enclose_roots(factor)) if root is None else [root]
                found += roots * factor.multiplicity
            return found

    def _enclosures(self, bits: int, suffices: Callable[[acb], bool]) -> list[acb] | None:
        """Return balls that suffice, or else the best at hand; None to go to the polynomial."""
        if self.has_sparse_twins():
            return None
        balls: list[acb] = []
        is_tight = False
        for found in self._numerical.spectra(bits, suffices):
            balls = self._settled(found, suffices)
            if all(map(suffices, balls)):
                return balls
            # Then only a part that may be zero is left open, and ball arithmetic does no better.
            is_tight = all(x.rel_accuracy_bits() > bits - 20 or suffices(x) for x in balls)
        if self._has_small_core():
            return None
        if not is_tight:
            balls = self._settled(self._numerical.enclosed(bits), suffices)
        if all(map(suffices, balls)):
            return balls
        is_cosmetic = not self.is_rational and all(x.rel_accuracy_bits() > bits / 2 for x in balls)
        if is_cosmetic and (bits < _SUSPECT_BITS or self._factoring_seconds > _COSMETIC_SECONDS):
            return balls
        is_tie = is_tight and self.is_rational and bits > _TIE_BITS
        return None if self._try_factoring(bits, np.inf if is_tie else 0) else balls

    @cached_property
    def _twinless(self) -> tuple[Matrix, Counter[fmpq]]:
        matrix = self.entries(self._exact)
        if self.is_rational and self.size > _ALWAYS_EXACT_UP_TO:
            return without_twins(matrix)
        return matrix, Counter()

    @cached_property
    def _core(self) -> tuple[Array, Counter[fmpq]]:
        """An exact matrix, and the eigenvalues that it lacks."""
        matrix, removed = to_dense(self._twinless[0], self._exact), self._twinless[1]
        return _without_one(matrix) if self.is_stochastic else matrix, removed

    @cached_property
    def _factoring_seconds(self) -> float:
        try:
            return factoring_seconds(self._core[0])
        except TooLargeError:
            return np.inf

    def _prefers_numbers(self, as_floats: bool) -> bool:
        """Return whether to try enclosures before the polynomial, which gives points."""
        if self._factors is not None or (self.is_rational and self.size <= _ALWAYS_EXACT_UP_TO):
            return False
        if as_floats or not self.is_rational or self.size > _QUICKLY_EXACT_UP_TO:
            return True
        return self._factoring_seconds >= _QUICK_SECONDS

    def has_sparse_twins(self) -> bool:
        """Return whether merging duplicate rows leaves a small matrix, with no dense work."""
        return self.is_thin and self._has_small_core()

    def _has_small_core(self) -> bool:
        if not (self.is_rational and (self.is_thin or self.size <= _TWINS_UP_TO)):
            return False
        size = len(self._twinless[0]) - self.is_stochastic
        return size <= min(_QUICKLY_EXACT_UP_TO, self.size // 2)

    def _try_factoring(self, bits: int, rival_seconds: float) -> bool:
        """Return whether the polynomial is now the better way, given the time of the other."""
        if bits >= _SUSPECT_BITS:
            allowed = np.inf if self.is_rational else max(rival_seconds, _SUSPECT_SECONDS)
        elif self.is_rational:
            allowed = max(rival_seconds, 2 * enclosure_seconds(self.size, 2 * bits))
        else:
            return False
        return self._factoring_seconds <= min(allowed, seconds_allowed())

    def _real_if_known(self, balls: list[acb]) -> list[acb]:
        return [acb(ball.real) for ball in balls] if self.is_real(Balls(ctx.prec)) else balls

    def _settled(self, balls: list[acb], suffices: Callable[[acb], bool]) -> list[acb]:
        """If 0 is known to be as many eigenvalues as there are balls around it, they all are 0."""
        balls = self._real_if_known(balls)
        suspects = sum(ball.contains(0) for ball in balls)
        if not suspects or not all(suffices(ball) or ball.contains(0) for ball in balls):
            return balls
        if not self._has_zeros(suspects):
            return balls
        return [acb(0) if ball.contains(0) else ball for ball in balls]

    def _has_only_zeros(self) -> bool:
        return self.known_nullity == self.size - self.is_stochastic

    def _has_zeros(self, count: int) -> bool:
        if self.known_nullity >= count or self._simple_zeros >= count:
            return True
        return self.is_rational and self._all_zeros >= count

    @cached_property
    def _simple_zeros(self) -> int:
        with suppress(TooLargeError):
            return simple_nullity(self.entries(self._exact), self._exact)
        return 0

    @cached_property
    def _all_zeros(self) -> int:
        core, removed = self._core
        return exact_nullity(core) + removed[fmpq(0)]


class _Aim(NamedTuple):
    """The arguments of `Eigenproblem.radius`, and the ways to meet them."""

    matrix: Eigenproblem
    bits: int
    suffices: Callable[[Interval], bool]
    as_float: bool

    def leading_cost(self) -> Cost | None:
        if self.matrix.size <= _ALWAYS_EXACT_UP_TO:
            return None
        is_first = self.whole_cost() is FREE and self.matrix._numerical.suits_deflation(self.bits)
        return FREE if is_first else _LATER

    def whole_cost(self) -> Cost:
        return FREE if self.matrix._prefers_numbers(self.as_float) else _LATER

    def polynomial_cost(self) -> Cost:
        matrix, bits = self.matrix, self.bits
        if not matrix._prefers_numbers(self.as_float):
            return FREE
        is_quicker = matrix._try_factoring(bits, enclosure_seconds(matrix.size, 2 * bits))
        return FREE if is_quicker else _LAST

    def by_leading(self) -> Interval | None:
        return self.matrix._numerical.leading_radius(self.bits, self.suffices)

    def by_whole(self) -> Interval | None:
        return self.matrix._numerical.whole_radius(self.bits, self.suffices)

    def by_exact_deflation(self) -> Interval | None:
        """What all rows share cancels exactly in the core, laying bare a rounded Jordan block."""
        matrix = self.matrix
        is_cheap = matrix.is_rational and _ALWAYS_EXACT_UP_TO < matrix.size <= _TWINS_UP_TO
        if not (matrix.is_stochastic and is_cheap) or matrix._has_small_core():
            return None
        core, lacking = matrix._core[0], [Interval(matrix.measure(x)) for x in matrix._core[1]]
        numerical = Numerical(
            len(core), lambda numbers: numbers.array(core), measure=matrix.measure
        )
        found = numerical.leading_radius(self.bits, lambda x: self.suffices(largest([x, *lacking])))
        return None if found is None else largest([found, *lacking])

    def by_polynomial(self) -> Interval:
        return self.matrix.exact_radius(self.bits)

    def by_balls(self) -> Interval:
        balls = self.matrix._numerical.enclosed(self.bits)
        return largest([_real(self.matrix.measure(ball)) for ball in balls])


DENSE_RADIUS: MethodTable[_Aim, Interval] = MethodTable(
    "dense_radius",
    lambda aim: f"The radius of a matrix of {magnitude(aim.matrix.size)} rows",
    Method("leading subspace", Basis.ENCLOSED, _Aim.leading_cost, _Aim.by_leading),
    Method("all eigenvectors", Basis.ENCLOSED, _Aim.whole_cost, _Aim.by_whole),
    Method("exact deflation", Basis.ENCLOSED, _Aim.whole_cost, _Aim.by_exact_deflation),
    Method("QR algorithm", Basis.ENCLOSED, lambda _: _LAST, _Aim.by_balls),
    Method("characteristic polynomial", Basis.ENCLOSED, _Aim.polynomial_cost, _Aim.by_polynomial),
)


def largest(intervals: list[Interval]) -> Interval:
    """Enclose the largest of some nonnegative values; 0 if there is none."""
    lows, highs = ([fmpq(0), *(getattr(x, end) for x in intervals)] for end in ("low", "high"))
    return Interval(max(lows), max(highs))


def as_interval(value: acb | fmpq, digits: int) -> ComplexInterval:
    """Return one of the `values` of an `Eigenproblem` in its public type."""
    if isinstance(value, acb):
        return ComplexInterval.from_ball(value, digits)
    return ComplexInterval(Interval(value, digits=digits), Interval(0, digits=digits))


def _without_one(matrix: Array) -> Array:
    """Return a matrix with the eigenvalues of an exact stochastic one, but for one 1."""
    pivot = 0
    if len(matrix) > _ALWAYS_EXACT_UP_TO and isinstance(matrix[0, 0], fmpq):
        floats = matrix.astype(float)  # the most ordinary row leaves the most zeros
        oddities = np.abs(floats - np.median(floats, axis=0))
        pivot = int((oddities.sum(axis=1) - oddities.diagonal()).argmin())
    # With ones in place of the pivot's unit vector it is block triangular, with this block and 1.
    others = np.delete(np.arange(len(matrix)), pivot)
    return np.asarray(matrix[np.ix_(others, others)] - matrix[pivot, others])


def _real(ball: arb) -> Interval:
    if not ball.is_finite():
        raise PrecisionTooLow
    return Interval.from_ball(ball)


def _rational_root(factor: Factor) -> fmpq | None:
    constant = factor.coefficients[0]
    value = getattr(constant, "value", constant)
    return -value if factor.degree == 1 and value is not None else None


def _moduli(factor: Factor, measure: Measure) -> list[Interval]:
    """Enclose the moduli of the roots, as points where they are plainly rational."""
    root = _rational_root(factor)
    if root is not None:
        return [Interval(measure(root))]
    constant, linear, *_ = factor.coefficients
    if factor.degree == 2 and isinstance(constant, fmpq) and linear**2 < 4 * constant:
        # The roots are a conjugate pair.
        modulus = (rational(constant) ** fmpq(1, 2)).value if measure is abs else -linear / 2
        if modulus is not None:
            return [Interval(modulus)]
    return [_real(measure(ball)) for ball in enclose_roots(factor)]
