"""Seeded matrices and landscapes for the surveys; n is the number of states."""

from __future__ import annotations

from fractions import Fraction

import numpy as np
import scipy.sparse

import markov_exact as mx


def dense_floats(n: int, rng: np.random.Generator) -> np.ndarray:
    weights = rng.random((n, n))
    return weights / weights.sum(axis=1, keepdims=True)


def dense_fractions(n: int, rng: np.random.Generator) -> list[list[Fraction]]:
    rows = rng.integers(1, 100, (n, n)).tolist()
    return [[Fraction(x, total) for x in row] for row in rows for total in [sum(row)]]


def sparse_floats(n: int, rng: np.random.Generator) -> scipy.sparse.csr_array:
    """A ring with loops and two random jumps a state, in 64ths, so rows sum to exactly 1."""
    states = np.arange(n)
    targets = np.column_stack([states, (states + 1) % n, rng.integers(0, n, (n, 2))])
    weights = (1 + rng.multinomial(60, [0.25] * 4, n)) / 64
    return scipy.sparse.csr_array((weights.ravel(), (states.repeat(4), targets.ravel())), (n, n))


def landscape(bits: int, rng: np.random.Generator) -> mx.Landscape:
    return mx.Landscape(rng.integers(0, 3 * bits, 2**bits).tolist())
