"""Whether a probability stays above its limit, on chains with known closed forms."""

import math
from fractions import Fraction

import numpy as np
import pytest

import markov_exact as mx
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.partitions import Singletons
from markov_exact.chains.transient.dominant_term import stays_above_from


def horizon(rows, start, inside, limit):
    chain = mx.MarkovChain(rows)
    first, mask = read_start(start, chain.states), np.array(inside, dtype=bool)
    return stays_above_from(chain.operator, first, Singletons(len(rows)), mask, read_number(limit))


def two_bits(a, b):
    """Return the chain of two bits that flip apart, with eigenvalues 1, a, b and a b."""
    flips = [np.array([[1 + x, 1 - x], [1 - x, 1 + x]]) / 2 for x in map(Fraction, (a, b))]
    return np.kron(*flips).tolist()


@pytest.mark.parametrize("lead", ["1e-2", "1e-30"])
@pytest.mark.parametrize("other", ["1/2", "-1/2"])
def test_a_small_leading_term_wins_late(lead, other):
    # The margin of state 0 is (u a**n + v b**n + u v (a b)**n) / 4, with v = -1.
    u, a, b = Fraction(lead), Fraction(3, 5), Fraction(other)
    found = horizon(two_bits(a, b), {1: (1 + u) / 2, 3: (1 - u) / 2}, [1, 0, 0, 0], "1/4")
    last = max(n for n in range(600) if u * a**n - b**n - u * (a * b) ** n <= 0)
    assert last < found <= 2 * last + 4


@pytest.mark.parametrize(
    ("rows", "start", "limit"),
    [
        (two_bits("3/5", "1/2"), 2, "1/4"),  # from below
        (two_bits("-3/5", "1/2"), 0, "1/4"),  # from alternate sides
        (two_bits("3/5", "-3/5"), 0, "1/4"),  # two roots of the largest modulus
        (two_bits("3/5", "1/2"), 0, "1/4 + 1e-90"),  # not the limit
        (two_bits(0, 0), 0, "1/4"),  # reached exactly
        ([["1/2", "1/2", 0], [0, "1/2", "1/2"], ["1/2", 0, "1/2"]], 0, "1/3"),  # spiralling
    ],
)
def test_nothing_is_shown_where_it_does_not_hold(rows, start, limit):
    assert horizon(rows, start, [1] + [0] * (len(rows) - 1), limit) == math.inf
