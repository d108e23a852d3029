"""The dimension of a matrix's kernel, which is far cheaper than its characteristic polynomial."""

from __future__ import annotations

import random
from collections import defaultdict
from functools import reduce

from flint import fmpz, fmpz_mat, nmod, nmod_mat

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.rational_function import RationalFunction

_PRIME = 2**62 - 57


def exact_nullity(matrix: Array) -> int:
    """Return the nullity of a square array of `fmpq`."""
    scales = [reduce(fmpz.lcm, (entry.q for entry in row)) for row in matrix]
    rows = [[(entry * scales[i]).p for entry in row] for i, row in enumerate(matrix)]
    return len(rows) - int(fmpz_mat(rows).rank())


def likely_nullity(matrix: Array) -> int:
    """Return the nullity of an array of `RationalFunction` at a random point modulo a prime.

    It exceeds the true one only if a nonzero minor vanishes there, which has a chance of about
    its degree over 2**62. That serves floats; it is no proof, and no interval may rest on it.
    """
    rng = random.Random(0)
    point: dict[Expression, int] = defaultdict(lambda: rng.randrange(_PRIME))

    def residue(entry: RationalFunction) -> nmod:
        values = [point[atom] for atom in entry.atoms] or [0]
        return nmod(entry.top(*values), _PRIME) / nmod(entry.bottom(*values), _PRIME)

    residues = nmod_mat(*matrix.shape, list(map(residue, matrix.flat)), _PRIME)
    return len(matrix) - int(residues.rank())
