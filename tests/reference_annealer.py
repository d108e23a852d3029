"""An annealer written out literally, as a check on the library's."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import expit

ARTICLE_SCALE = math.log(191 / 9)


def exact_matrix(energies, w, rule="metropolis", proposal=None):
    """Return the rows for integer energies and ``w = exp(-beta)``; single flips by default."""
    size = len(energies)
    rows = np.full((size, size), Fraction(0))
    for x in range(size):
        for y in set(range(size)) - {x}:
            single = Fraction((x ^ y).bit_count() == 1, size.bit_length() - 1)
            v = Fraction(w) ** (energies[y] - energies[x])
            accept = min(1, v) if rule == "metropolis" else v / (1 + v)
            rows[x, y] = (single if proposal is None else proposal(x, y)) * accept
        rows[x, x] = 1 - rows[x].sum()
    return rows


def float_matrix(energies, beta, rule, mu=None):
    """Return the rows as a sparse matrix, for single flips or for flips with probability mu."""
    size = len(energies)
    L, strings = size.bit_length() - 1, np.arange(size)
    flips = 1 << np.arange(L) if mu is None else strings[1:]
    distances = np.bitwise_count(flips).astype(int)
    proposed = 1 / L if mu is None else mu**distances * (1 - mu) ** (L - distances)
    targets = strings[:, None] ^ flips
    powers = beta * (energies[targets] - energies[:, None])
    if rule == "metropolis":
        accept = np.exp(-np.maximum(powers, 0))
    else:
        accept = expit(-powers) if rule == "barker" else powers <= ARTICLE_SCALE
    moves = proposed * accept
    starts = np.arange(size + 1) * len(flips)
    matrix = sparse.csr_array((moves.ravel(), targets.ravel(), starts), shape=(size, size))
    return matrix + sparse.diags_array(1 - moves.sum(axis=1))


@cache
def float_energies(landscape):
    return np.array([float(landscape.public(x)) for x in landscape.levels])[landscape.ranks]
