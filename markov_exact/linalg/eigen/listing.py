"""List all eigenvalues of a block-triangular matrix, given its diagonal blocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flint import acb, fmpq

from markov_exact.arithmetic.arithmetics import SMALLEST_FLOAT
from markov_exact.arithmetic.evaluation import FLOAT_DIGITS
from markov_exact.arithmetic.interval import ComplexInterval, Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import (
    MAX_EXTRA_BITS,
    PrecisionTooLow,
    is_narrow,
    read_digits,
    refine,
)
from markov_exact.arithmetic.values import publish
from markov_exact.errors import InputError
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.eigen.enclosures import enclosure_seconds
from markov_exact.linalg.eigen.polynomials import Factor
from markov_exact.linalg.eigen.problem import PROVED_FLOAT_DIGITS, Eigenproblem, as_interval

# From this precision on, a part that may be zero need only be tiny beside the other part.
_PATIENCE_BITS = 300
_PATIENCE_SECONDS = 20


@dataclass(frozen=True, repr=False)
class PaddedSpectrum(Sequence[Any]):
    """`size` eigenvalues, too many to store: the `leading` ones, and then only `zero`."""

    leading: list[Any]
    zero: Any
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        found = range(self.size)[index]
        if isinstance(found, int):
            return self.leading[found] if found < len(self.leading) else self.zero
        count = max(0, -((found.start - found.stop) // found.step))
        require_affordable(
            f"Listing {magnitude(count)} eigenvalues",
            memory=16 * count,
            way_out="read `leading`, after which all are zero",
        )
        return [self[position] for position in found]

    def __repr__(self) -> str:
        zeros = magnitude(self.size - len(self.leading))
        return f"<{len(self.leading):,} leading eigenvalues, then {zeros} zeros>"


def list_eigenvalues(blocks: Sequence[Eigenproblem], kind: Kind, digits: int | None) -> list[Any]:
    """Return the eigenvalues in the type for `kind`; numbers come by falling modulus."""
    wanted = read_digits(digits)
    ones = sum(block.is_stochastic for block in blocks)
    if kind is Kind.SYMBOLIC:
        import sympy

        roots = [x for block in blocks for f in block.factors() for x in _formulas(f)]
        return [sympy.Integer(1)] * ones + roots
    if kind is Kind.FLOAT and digits is None:
        floats = [value for block in blocks for value in _floats(block)]
        return [1 + 0j] * ones + sorted(floats, key=lambda z: (-abs(z), -z.real, -z.imag))
    intervals = [value for block in blocks for value in _intervals(block, wanted, False)]
    return [as_interval(fmpq(1), wanted)] * ones + _by_falling_modulus(intervals)


def _floats(block: Eigenproblem) -> list[complex]:
    return [
        complex(*(0 if 0 in part else publish(float(part)) for part in (z.real, z.imag)))
        for z in _intervals(block, FLOAT_DIGITS, True)
    ]


def _intervals(block: Eigenproblem, digits: int, as_floats: bool) -> list[ComplexInterval]:
    def attempt(bits: int) -> list[ComplexInterval]:
        def suffices(ball: acb, strictly: bool = not as_floats) -> bool:
            if strictly:
                return is_narrow(ball.real, digits) and is_narrow(ball.imag, digits)
            if as_floats:
                return is_narrow(ball, PROVED_FLOAT_DIGITS) or bool(abs(ball) < SMALLEST_FLOAT)
            return is_narrow(ball, digits + 1)

        values = block.values(bits, suffices, as_floats)
        balls = [value for value in values if isinstance(value, acb)]
        if not all(ball.is_finite() for ball in balls):
            raise PrecisionTooLow
        found = [as_interval(value, digits) for value in values]
        # A rational matrix settles every zero part; constants may hide the reason for one.
        strictly = not as_floats and (block.is_rational or bits < _PATIENCE_BITS)
        if not all(suffices(ball, strictly) for ball in balls):
            raise PrecisionTooLow(found)
        return found

    cap = MAX_EXTRA_BITS
    if not (block.is_rational or as_floats):  # do not wait for long on a zero that has no proof
        while cap > 512 and enclosure_seconds(block.size, cap) > _PATIENCE_SECONDS:
            cap //= 2
    return refine(attempt, digits, "An eigenvalue", cap)


def _by_falling_modulus(values: list[ComplexInterval]) -> list[ComplexInterval]:
    """Sort by modulus; where the enclosures cannot tell, by real and then imaginary part."""
    squares = [(value.real**2 + value.imag**2, value) for value in values]
    keyed: list[tuple[Any, ComplexInterval]] = []
    leader: Interval | None = None
    for square, value in sorted(squares, key=lambda pair: -pair[0].high):
        leader = leader if leader is not None and leader.overlaps(square) else square
        real = float(value.real / (1 + square))  # rounded, so that conjugates agree in it
        keyed.append(((leader.high, real, value.imag.high), value))
    return [value for _, value in sorted(keyed, key=lambda pair: pair[0], reverse=True)]


def _formulas(factor: Factor) -> list[Any]:
    import sympy

    constant, linear, *_ = factor.coefficients
    if factor.degree == 1:
        return [(-constant).to_sympy()] * factor.multiplicity
    if factor.degree > 2:
        raise InputError(
            f"The characteristic polynomial has an irreducible factor of degree {factor.degree}, "
            "whose roots have no short formula; call characteristic_polynomial(), or give the "
            "symbols values."
        )
    middle = (-linear / 2).to_sympy()
    root = sympy.sqrt((linear * linear / 4 - constant).to_sympy())
    return [middle + root, middle - root] * factor.multiplicity
