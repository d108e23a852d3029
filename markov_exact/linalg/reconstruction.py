"""Recover a fraction from its expansion to twice its length."""

from __future__ import annotations

from flint import fmpz

_LEADING_BITS = 512
_COFACTOR_BITS = _LEADING_BITS // 2


def small_multiplier(value: fmpz, modulus: fmpz, bound: fmpz) -> fmpz | None:
    """Return the least d > 0 with ``d * value`` within `bound` of a multiple of `modulus`.

    Return None if d is not below `bound`, which must be well below the root of `modulus`.
    This is Euclid's algorithm, run on leading bits as Lehmer does.

    >>> small_multiplier(fmpz(2**64 * 3 // 7), fmpz(2**64), fmpz(2**20))
    7
    """
    # Throughout, a = u * value and b = v * value, modulo `modulus`.
    a, b, u, v = modulus, value % modulus, fmpz(0), fmpz(1)
    while b >= bound:
        shift = max(0, a.bit_length() - _LEADING_BITS)
        # Stopping at this floor keeps the cofactors, and so the errors of cutting, far below it.
        floor = max(int(bound >> shift), 1 << max(0, a.bit_length() - shift - _COFACTOR_BITS + 8))
        if b >> shift > 2 * floor:
            (p, q), (r, s) = _euclid_matrix(int(a >> shift), int(b >> shift), floor)
        else:
            p, q, r, s = 0, 1, 1, -(a // b)
        a, b, u, v = p * a + q * b, r * a + s * b, p * u + q * v, r * u + s * v
        if b < 0:
            b, v = -b, -v
        if a < b:
            a, b, u, v = b, a, v, u
    return abs(v) if abs(v) < bound else None


def _euclid_matrix(a: int, b: int, floor: int) -> list[tuple[fmpz, fmpz]]:
    """Return the unimodular matrix of the steps that bring `b` below `floor`."""
    # The cofactors ride in the low bits, so that a step is a single operation.
    unit = 1 << _COFACTOR_BITS
    a, b, floor = (a * unit + 1) * unit, b * unit**2 + 1, floor * unit**2
    while b >= floor:
        a, b = b, a % b
    rows = []
    for packed in (a, b):
        high, low = divmod(packed + (unit + 1) * (unit // 2), unit)
        rows.append((fmpz(high % unit - unit // 2), fmpz(low - unit // 2)))
    return rows
