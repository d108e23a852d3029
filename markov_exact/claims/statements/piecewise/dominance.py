"""Discard pairs of rows whose overlap is nowhere the least, without isolating a root."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.claims.statements.piecewise.functions import polynomials
from markov_exact.claims.statements.piecewise.roots import Line
from markov_exact.parametric.posynomials import over_one_denominator
from markov_exact.proof.kernel.polynomials import on_half_line


def contending_pairs(matrix: Array, line: Line) -> list[tuple[int, int]]:
    """Return pairs of rows among which, at every point of the line, one has the least overlap.

    Over one positive denominator, write each entry in Bernstein's basis, whose members are
    positive. The smaller of two entries is at least the polynomial of the smaller coefficients,
    and at most either entry. A pair goes if its floor lies above the ceiling of one that stays.
    """
    pairs = list(combinations(range(len(matrix)), 2))
    tops, common = over_one_denominator([polynomials(entry, line) for entry in matrix.flat])
    low, high = line.span[:2]
    if line.roots(common) or (low is None and high is None):
        return pairs
    if common(line.between(None, None)) < 0:
        tops = [-top for top in tops]
    degree = max(top.degree() for top in tops)
    listed = [list(map(int, on_half_line(top, degree, low, high))) for top in tops]
    entries = np.array(listed, dtype=object).reshape(*matrix.shape, degree + 1)
    totals = entries.sum(axis=2)
    floors = {(x, y): np.minimum(entries[x], entries[y]).sum(axis=0) for x, y in pairs}
    ceilings: dict[tuple[int, int], Array] = {}
    for x, y in sorted(pairs, key=lambda pair: sum(floors[pair])):
        if not any((floors[x, y] >= ceiling).all() for ceiling in ceilings.values()):
            is_smaller = (totals[x] <= totals[y])[:, None]
            ceilings[x, y] = np.where(is_smaller, entries[x], entries[y]).sum(axis=0)
    return list(ceilings)
