"""Dense systems in balls, with every entry enclosed to about the working precision."""

from __future__ import annotations

from markov_exact.arithmetic.arithmetics import Array, Balls
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg.block_elimination import BlockFactors, beside_leak


def estimate_seconds(size: int, columns: int, bits: int) -> float:
    """Return the rough time of `leaky`."""
    return size**2 * (size / 3 + columns + 100) * 2e-8 * (1 + (bits / 256) ** 1.5)


def leaky(rates: Array, leak: Array, rhs: Array, balls: Balls, transposed: bool) -> Array:
    """Return `solve_leaky` for a matrix `rhs`."""
    with working_precision(balls.bits + 32):
        return BlockFactors(beside_leak(rates, leak, balls), balls, (48, 12)).solve(rhs, transposed)
