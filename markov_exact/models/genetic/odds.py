"""The transitions as polynomials in the odds t = mu/(1 - mu), for a selection without symbols.

A genome becomes one at Hamming distance k with weight t**k, so nothing is subtracted.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Array
from markov_exact.arithmetic.expression import ZERO
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.models.genetic.elites import ElitistGeneration
from markov_exact.models.genetic.law import Generation, grouped, mixed, watching_range
from markov_exact.models.genetic.monomials import Products, monomials

_TERM_SECONDS = 3e-9


def odds_coefficients(law: Generation, parents: Array, groups: Array) -> tuple[Array, float]:
    """Return the coefficients by row, power and group of multisets, and their relative error.

    None is above 1. With elites, each multiset must be its own group. An underflow raises
    `FloatsExhausted`.
    """
    if not isinstance(law, ElitistGeneration):
        return _of_children(law, parents, groups)
    children, error = _of_children(law.brood, parents, np.arange(law.brood.multisets.n_blocks))
    require_affordable("Expanding the transitions", memory=16 * children[..., 0].size * len(groups))
    with watching_range(FLOATS):
        by_multiset = children.swapaxes(1, 2)
        joined, _ = law.joined(parents, by_multiset, lambda x, places: FLOATS.array(x)[places])
    return joined.swapaxes(1, 2).copy(), compounded(error, roundings=law.n_elites + 2)


def _of_children(law: Generation, parents: Array, groups: Array) -> tuple[Array, float]:
    """Do the same for a law without elites. A row's weights add up to (1 + t)**d / 2**d."""
    L, M, width = law.multisets.L, law.multisets.M, law.multisets.n_blocks
    shape = (len(parents), L * M + 1, int(groups.max()) + 1)
    require_affordable(
        f"Expanding the transitions of {magnitude(len(parents))} classes of populations",
        memory=8 * np.prod(shape, dtype=float),
        seconds=_TERM_SECONDS * len(parents) * law.rule.most_lists * width * shape[1] * (L + 4),
    )
    genomes = np.arange(2**L)
    apart = np.bitwise_count(genomes[:, None] ^ genomes)
    unmutated, coefficients = replace(law, mu=ZERO), np.empty(shape)
    products = Products(law.multisets.genomes) if M else None
    with watching_range(FLOATS):
        for part, lists in law.rule.chunks(parents, width * shape[1]):
            checkpoint()
            selected = unmutated.child_laws(lists.counts, FLOATS)[1] / 2**L
            child = np.stack([selected @ (apart == k) for k in range(L + 1)], axis=1)
            rows = products.of(child, _convolved) if products else np.ones((len(child), 1, 1))
            rows *= monomials(law.multisets).float_sizes
            rows = mixed(lists, lists.chances, rows.reshape(len(rows), -1), FLOATS)
            coefficients[part] = grouped(rows.reshape(len(rows), shape[1], width), groups)
    # Beyond a plain entry, each child adds up the genomes at one distance. A product of halves
    # adds L terms for each child of the smaller one, and a child is in under log2(M) + 1 halves.
    each = 2**L + 2 + L * M.bit_length()
    roundings = law.entry_roundings + M * each + int(np.bincount(groups).max())
    return coefficients, compounded(roundings=roundings)


def _convolved(left: Array, right: Array) -> Array:
    """Multiply polynomials whose powers lie along the second axis."""
    count, length, width = left.shape
    products = np.zeros((count, length + right.shape[1] - 1, width))
    for k in range(right.shape[1]):
        products[:, k : k + length] += left * right[:, k, None]
    return products
