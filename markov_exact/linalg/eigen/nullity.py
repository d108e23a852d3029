"""The dimension of a matrix's kernel, which is far cheaper than its characteristic polynomial."""

from __future__ import annotations

import random
from collections import defaultdict
from fractions import Fraction
from functools import cache, reduce
from typing import Any

import numpy as np
from flint import fmpq, fmpz, fmpz_mat, nmod_mat

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.signs import is_zero
from markov_exact.limits import require_affordable
from markov_exact.linalg.eigen.enclosures import each
from markov_exact.linalg.matrices import (
    Matrix,
    multiply,
    stored_values,
    submatrix,
    to_dense,
    with_values,
)

_PRIME = 2**62 - 57


def exact_nullity(matrix: Array) -> int:
    """Return the nullity of a square array of `fmpq`."""
    scales = [reduce(fmpz.lcm, (entry.q for entry in row)) for row in matrix]
    rows = [[(entry * scales[i]).p for entry in row] for i, row in enumerate(matrix)]
    return len(rows) - int(fmpz_mat(rows).rank())


def simple_nullity(matrix: Matrix, arithmetic: Arithmetic) -> int:
    """Count independent null vectors of short fractions, on the side that has more of them.

    They are guessed modulo a prime, with random values for the constants, and checked exactly.
    Equal rows give such vectors, and so does the parity of a string under a heat bath.
    """
    size, rng = len(matrix), random.Random(0)
    require_affordable(
        f"The kernel of {size:,} states", memory=100 * size**2, seconds=size**3 / 1e9
    )
    point: dict[Expression, int] = defaultdict(lambda: rng.randrange(_PRIME))

    def residue(entry: Any) -> int:
        if isinstance(entry, fmpq):
            top, bottom = entry.p, entry.q
        else:
            values = [point[atom] for atom in entry.atoms] or [0]
            top, bottom = entry.top(*values), entry.bottom(*values)
        return int(top) * pow(int(bottom % _PRIME) or 1, -1, _PRIME) % _PRIME

    residues = with_values(matrix, each(residue, stored_values(matrix), np.int64))
    modular, most = nmod_mat(to_dense(residues, arithmetic).tolist(), _PRIME), 0
    shortest = cache(_shortest_fraction)
    for exact, guess in ((matrix, modular.transpose()), (matrix.T, modular)):
        basis, nullity = guess.nullspace()
        if most == nullity:
            break
        # Each has 1 at a place where the others have 0, so they are independent.
        vectors = ([shortest(int(basis[i, j])) for i in range(size)] for j in range(nullity))
        most = max(most, sum(_annihilates(vector, exact, arithmetic) for vector in vectors))
    return most


def _shortest_fraction(residue: int) -> fmpq:
    near = Fraction(residue, _PRIME).limit_denominator(2**31)
    return fmpq(residue * near.denominator - near.numerator * _PRIME, near.denominator)


def _annihilates(vector: list[fmpq], matrix: Matrix, arithmetic: Arithmetic) -> bool:
    """Return whether ``vector @ matrix`` is exactly 0."""
    if max(x.height_bits() for x in vector) > 24:  # a residue at random
        return False
    used = np.flatnonzero([x != 0 for x in vector])
    rows = submatrix(matrix, used, np.arange(len(vector)))
    return all(map(is_zero, multiply(rows.T, arithmetic.array(vector)[used], arithmetic)))
