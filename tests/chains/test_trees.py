import math
import random
from fractions import Fraction
from itertools import islice

import networkx
import numpy as np
import pytest
import scipy.sparse
import sympy
from helpers import assert_digits, random_rows, seeds

import markov_exact as mx
from markov_exact.chains.stationary import trees
from markov_exact.linalg.solve import cofactors


def minors(rows):
    matrix = sympy.eye(len(rows)) - sympy.Matrix(rows)
    return [matrix.minor_submatrix(k, k).to_DM().to_field().det() for k in range(len(rows))]


def exact_minors(rows):
    return [Fraction(str(value)) for value in minors(rows)]


def law_by_trees(chain):
    reduction, masses = trees.stationary_law(chain.operator, None)
    return mx.Distribution(chain.states, masses, reduction.partition)


@pytest.mark.parametrize("seed", range(30))
def test_weights_are_the_principal_minors(seed):
    rng = random.Random(seed)
    rows = random_rows(rng, 2 + seed % 8, density=rng.choice([0.15, 0.4, 1]))
    chain, expected = mx.MarkovChain(rows), exact_minors(rows)
    assert list(chain.tree_weights().values()) == expected
    for weight, value in zip(chain.to_float().tree_weights().values(), expected, strict=True):
        assert isinstance(weight, float)
        assert_digits(weight, value)
    if any(expected):
        assert list(law_by_trees(chain).values()) == [x / sum(expected) for x in expected]
    else:
        with pytest.raises(mx.NoUniqueAnswerError):
            law_by_trees(chain)


@pytest.mark.parametrize("seed", seeds(3, 12))
def test_enumerated_trees_are_distinct_and_add_up(seed):
    rows = random_rows(random.Random(seed), 4 + seed % 4, density=0.4)
    names = [f"s{k}" for k in range(len(rows))]
    chain = mx.MarkovChain(rows, states=names)
    for root, expected in zip(names, exact_minors(rows), strict=True):
        found = list(chain.spanning_trees(root))
        assert len({frozenset(tree.edges) for tree in found}) == len(found)
        assert all(networkx.is_arborescence(t.reverse()) and not t.out_degree(root) for t in found)
        assert sum(math.prod(w for *_, w in t.edges(data="weight")) for t in found) == expected


def test_counts_at_the_extremes():
    assert sum(1 for _ in mx.MarkovChain([["1/5"] * 5] * 5).spanning_trees(2)) == 125
    assert [list(tree) for tree in mx.MarkovChain([[1]]).spanning_trees(0)] == [[0]]
    assert mx.MarkovChain([[1]]).tree_weights()[0] == 1
    with pytest.raises(mx.UnknownNameError):
        mx.MarkovChain([[1]]).spanning_trees("a")


@pytest.mark.parametrize("size", [3, 7])
def test_symbols_and_irrational_numbers(size):
    def chain(p):
        rest = random_rows(random.Random(size), size)
        return [[(1 - p) * x + p * int(j == 0) for j, x in enumerate(row)] for row in rest]

    p = sympy.Symbol("p")
    weights = mx.MarkovChain(chain(p)).tree_weights()
    third = sympy.Rational(1, 3)
    assert [w.subs(p, third) for w in weights.values()] == exact_minors(chain(third))
    irrational = mx.MarkovChain(chain(1 / sympy.pi))
    total = sum(weights.values())
    for state, weight in irrational.tree_weights(digits=30).items():
        assert_digits(weight, str(weights[state].subs(p, 1 / sympy.pi).evalf(50)), 30)
        share = (weights[state] / total).subs(p, 1 / sympy.pi)
        assert_digits(law_by_trees(irrational)[state], str(share.evalf(50)), 15)


def test_floats_keep_their_digits_when_the_chain_nearly_splits():
    rows = np.kron(np.eye(2), np.full((4, 4), 0.25)) + 1e-200 * np.arange(64).reshape(8, 8)
    exact = [[Fraction(x) / sum(map(Fraction, row)) for x in row] for row in rows]
    for weight, value in zip(
        mx.MarkovChain(rows).tree_weights().values(), exact_minors(exact), strict=True
    ):
        assert_digits(weight, value)


@pytest.mark.parametrize("seed", range(6))
def test_sparse_chains_are_eliminated(seed, monkeypatch):
    monkeypatch.setattr(cofactors, "_MOST_STATES_MADE_DENSE", 0)
    rng, size = np.random.default_rng(seed), 70
    weights = np.eye(size, k=-1, dtype=int) + np.eye(size, dtype=int)
    if seed:  # the first chain has no cycle
        weights[rng.integers(0, size, 30), rng.integers(0, size, 30)] += rng.integers(1, 9, 30)
    expected = mx.MarkovChain(weights, normalize=True).tree_weights()
    chain = mx.MarkovChain(scipy.sparse.csr_array(weights), normalize=True)
    assert chain.tree_weights() == expected
    assert chain.stationary_distribution("trees") == chain.stationary_distribution()
    for found in (chain.to_float().tree_weights(), chain.to_float().tree_weights(digits=12)):
        for state, value in expected.items():
            assert_digits(found[state], value, 12)


def test_a_long_queue():
    """A path has one tree into each root, so its weight is a product."""
    size = 3000
    weights = scipy.sparse.diags_array([99.0, 1.0], offsets=[-1, 1], shape=(size, size))
    chain = mx.MarkovChain(weights, normalize=True)
    found = chain.tree_weights()
    assert_digits(found[50], Fraction(99, 100) ** (size - 52) / 100**49)
    assert found[size - 1] == 0
    (tree,) = islice(chain.spanning_trees(50), 2)
    assert (tree[49][50]["weight"], tree[51][50]["weight"]) == (0.01, 0.99)


def test_a_reduced_chain_lifts_its_weights():
    chain = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=2, mu="1/10", beta="log(2)").chain()
    assert list(chain.tree_weights().values()) == exact_minors(chain.matrix().tolist())
    assert law_by_trees(chain) == chain.stationary_distribution()


@pytest.mark.parametrize("seed", seeds(5, 16))
def test_networkx_lists_trees_that_add_up_to_the_minors(seed):
    rng = random.Random(seed)
    rows = random_rows(rng, 1 + seed % 6, density=1 if seed % 6 < 4 else 0.3)
    chain, expected = mx.MarkovChain(rows), exact_minors(rows) if rows[1:] else [1]
    assert list(chain.tree_weights("networkx").values()) == expected
    if not any(expected):
        with pytest.raises(mx.NoUniqueAnswerError):
            chain.stationary_distribution("networkx")
        return
    law = [Fraction(x) / sum(expected) for x in expected]
    assert list(chain.stationary_distribution("networkx").values()) == law
    rounded = chain.to_float().stationary_distribution("networkx")
    for found, value in zip(rounded.values(), law, strict=True):
        assert_digits(found, value)


def test_networkx_keeps_the_digits_of_trees_that_floats_cannot_weigh():
    chances = [1e-100 * (k + 1) for k in range(6)]
    ring = [
        [(1 - p) * (y == x) + p * (y == (x + 1) % 6) for y in range(6)]
        for x, p in enumerate(chances)
    ]
    law = mx.MarkovChain(ring).stationary_distribution("networkx")
    for k, found in enumerate(law.values()):
        assert_digits(found, Fraction(20, 49) / (k + 1))


@pytest.mark.parametrize("rows", [[["1/6"] * 6] * 6, np.roll(np.identity(13, dtype=int), 1, 1)])
def test_networkx_refuses_many_trees_or_states(rows):
    chain = mx.MarkovChain(rows)
    for call in (chain.tree_weights, chain.stationary_distribution):
        with pytest.raises(mx.TooLargeError, match=r'12 states and 1,000 trees.*method="trees"'):
            call(method="networkx")
