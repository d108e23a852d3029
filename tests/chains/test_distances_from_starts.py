"""Several laws at once, separation, and the mixing time from one start."""

import json
import random
from fractions import Fraction
from math import comb, factorial

import numpy as np
import pytest
import sympy
from helpers import seeds

import markov_exact as mx
from tests.helpers import REFERENCE, assert_digits, random_rows

TEXTBOOK = {x["id"]: x["value"] for x in json.loads((REFERENCE / "textbook.json").read_text())}


def riffle(cards):
    """The chain of the number of rising sequences: Holte's carries in base 2, run backwards."""
    decks = [  # Eulerian numbers
        sum((-1) ** k * comb(cards + 1, k) * (rising - k) ** cards for k in range(rising))
        for rising in range(cards + 1)
    ]

    def rule(rising):
        for later in range(1, min(2 * rising, cards) + 1):
            ways = comb(cards + 1, 2 * rising - later) * decks[later]
            yield later, Fraction(ways, 2**cards * decks[rising])

    return mx.MarkovChain.from_rule(rule, 1)


def test_riffle_shuffles_of_52_cards():
    chain = riffle(52)
    # Bayer and Diaconis: the reversed deck is the least likely.
    exact = [1 - Fraction(comb(2**k, 52) * factorial(52), 2 ** (52 * k)) for k in range(8, 13)]
    assert chain.separation_distance(range(8, 13), start=1) == exact
    for each in (chain, chain.to_float()):
        distances = each.distance_to_stationarity(range(5, 11), start=1)
        separations = each.separation_distance(range(8, 13), start=1)
        assert list(map(float, distances)) == pytest.approx(TEXTBOOK["riffle52-tv"], rel=1e-9)
        assert list(map(float, separations)) == pytest.approx(TEXTBOOK["riffle52-sep"], rel=1e-9)
        assert (each.mixing_time(start=1), each.mixing_time("1/2", start=1)) == (8, 7)


def small_chain(seed):
    if seed == 0:
        return mx.GeneticAlgorithm(mx.Landscape([1, 0]), M=3, mu="1/10", beta="log(2)").chain()
    rows = random_rows(random.Random(seed), 2 + seed % 4)
    return mx.MarkovChain([[*row, 0] for row in rows] + [[*rows[0], 0]] if seed % 2 else rows)


@pytest.mark.parametrize("seed", seeds(3, 6))
def test_against_powers_of_the_matrix(seed):
    chain, steps = small_chain(seed), [5, 0, 1, 2, 5, 30]
    start = {chain.states[0]: Fraction(1, 9), chain.states[1]: Fraction(8, 9)}
    first = np.array([start.get(x, 0) for x in chain.states])
    pi = chain.stationary_distribution().to_numpy()
    powers = [np.identity(chain.n_states, object)]
    for _ in range(30):
        powers.append(powers[-1] @ chain.matrix())
    laws = [first @ power for power in powers]

    assert [list(x.values()) for x in chain.propagate(start, steps)] == [
        list(laws[n]) for n in steps
    ]
    for found, n in zip(chain.to_float().propagate(start, iter(steps)), steps, strict=True):
        for value, expected in zip(found.values(), laws[n], strict=True):
            assert_digits(value, expected)

    for given, table in ((start, laws), (None, powers)):
        expected = [(1 - table[n][..., pi > 0] / pi[pi > 0]).max() for n in steps]
        assert chain.separation_distance(steps, given) == expected
        for value, wanted in zip(
            chain.to_float().separation_distance(steps, given), expected, strict=True
        ):
            assert_digits(value, wanted)

    distances = [abs(law - pi).sum() / 2 for law in laws]
    for epsilon in (distances[0], distances[3], distances[3] * (1 - Fraction(1, 10**40)), "1/99"):
        expected = next(n for n, x in enumerate(distances) if x <= Fraction(epsilon))
        assert chain.mixing_time(epsilon, start) == expected
        assert chain.to_float().mixing_time(epsilon, start=start) == expected


def test_several_symbolic_laws_and_none():
    p = sympy.Symbol("p")
    chain = mx.MarkovChain([[1 - p, p], [0, 1]])
    assert [x[0] for x in chain.propagate(0, [1, 3])] == [1 - p, sympy.expand((1 - p) ** 3)]
    assert chain.propagate(0, []) == [] == chain.separation_distance([])
    assert chain.separation_distance(1, start=0) == 1 - p
    with pytest.raises(mx.InputError, match="symbols"):
        mx.MarkovChain([[0, 1], [0, 1]]).mixing_time(start={0: p, 1: 1 - p})


def test_small_and_zero_separations():
    chain = mx.MarkovChain([[0.75, 0.25], [0.25, 0.75]])
    assert_digits(chain.separation_distance(900), Fraction(1, 2**900))
    assert_digits(chain.separation_distance(3000, digits=12), Fraction(1, 2**3000), 12)
    assert chain.separation_distance(10**15) == 0
    mixed = mx.MarkovChain([["exp(-1)", mx.REST]] * 2)
    assert mixed.separation_distance([0, 1, 2]) == [1, 0, 0]


def test_a_slow_chain_from_one_start():
    chain = mx.MarkovChain([["1 - 1e-30", "1e-30"], [0, 1]])
    expected = sympy.N(sympy.log(2) / -sympy.log(1 - sympy.Rational(1, 10**30)), 80)
    assert chain.mixing_time(start=mx.UNIFORM) == int(expected) + 1
    assert chain.mixing_time(start=1) == 0


def test_a_large_chain_from_one_start():
    """Each step ends in state 0 with chance 1/100, so the distance is 0.99**n."""
    rows = {x: {0: "1/100", x % 2_000 + 1: "99/100"} for x in range(1, 2_001)} | {0: {0: 1}}
    chain = mx.MarkovChain(rows)
    assert chain.mixing_time("1/1000", start=1) == 688
    assert_digits(chain.to_float().separation_distance(3, start=1), Fraction(99, 100) ** 3)
