"""Detailed balance and the time reversal."""

import pickle
import random
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from chains import passage_reference as reference
from chains.passage_reference import assert_same, build, each_form
from helpers import each_hard_chain, random_rows

import markov_exact as mx


def reversible_rows(seed, size=7):
    flows = np.array(random_rows(random.Random(seed), size, density=0.4))
    flows += flows.T
    return flows / flows.sum(axis=1)[:, None]


@each_hard_chain
def test_hard_chains(case):
    if "reversible" in case["expect"]:
        assert mx.MarkovChain(case["rows"]).is_reversible() is case["expect"]["reversible"]


@each_form
@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_circulation_is_seen(form, seed):
    assert build(reversible_rows(seed).tolist(), form).is_reversible()
    rows = (reversible_rows(seed, 3) * 0 + Fraction(1, 3)).tolist()
    rows[0][1:] = Fraction(1, 3) + Fraction(1, 10**400), Fraction(1, 3) - Fraction(1, 10**400)
    assert not build(rows, form).is_reversible()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_alone_does_not_decide(dtype):
    chain = mx.MarkovChain(reversible_rows(0).astype(dtype))
    with pytest.raises(mx.UndecidedError, match="rtol="):
        chain.is_reversible()
    assert chain.is_reversible(rtol=10 * np.finfo(dtype).eps)
    assert not chain.is_reversible(rtol=0)


@pytest.mark.parametrize("tiny", [1e-3, 1e-200, 3e-305])
@pytest.mark.parametrize("excess", [2.0**-42, 2.0**-20, 0.75])
def test_a_tolerance_is_sharp_for_rates_of_any_size(tiny, excess):
    forth = tiny * (1 + excess)
    chain = mx.MarkovChain([[0.7 - forth, forth, 0.3], [tiny, 0.9 - tiny, 0.1], [0.3, 0.1, 0.6]])
    for_each_step = np.log1p(float(Fraction(forth) / Fraction(tiny) - 1)) / 3
    assert chain.is_reversible(rtol=1.001 * for_each_step)
    assert not chain.is_reversible(rtol=0.999 * for_each_step)


def test_floats_that_rounding_does_not_affect():
    assert mx.MarkovChain([[0.7, 0.3, 0], [0.1, 0.2, 0.7], [0, 0.9, 0.1]]).is_reversible()
    assert mx.MarkovChain([[0.7, 0.1, 0.2], [0.1, 0.6, 0.3], [0.2, 0.3, 0.5]]).is_reversible()
    assert not mx.MarkovChain([[0.7, 0.1, 0.2], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]]).is_reversible()


def test_symbols():
    def ring(forth, back):
        row = [f"1 - {forth} - {back}", forth, back]
        return mx.MarkovChain([row[-k:] + row[:-k] for k in range(3)])

    assert ring("a", "a").is_reversible()
    assert not ring("a", "2*a").is_reversible()


@each_form
def test_time_reversal_and_backward_committor(form):
    rows = random_rows(random.Random(5), 6, density=0.7)
    chain, law = build(rows, form), reference.stationary(rows)
    backwards = np.array(rows).T * law / law[:, None]
    assert_same(pickle.loads(pickle.dumps(chain.time_reversal())).matrix(), backwards)
    assert_same(chain.time_reversal().time_reversal().matrix(), rows)
    committor = reference.hitting_probabilities(backwards, [0], [4, 5])
    assert_same(chain.backward_committor([0], [4, 5]), committor)


def test_reversal_when_the_law_underflows():
    rows = [[1, 1e-200, 0], [0.5, 0.5, 1e-200], [0, 0.5, 0.5]]
    np.testing.assert_allclose(mx.MarkovChain(rows).time_reversal().matrix(), rows, rtol=1e-12)


def test_reducible_chains():
    assert mx.MarkovChain([[1, 0], [0, 1]]).time_reversal().is_reversible()
    leaking = mx.MarkovChain([["1/2", "1/2"], [0, 1]])
    assert not leaking.is_reversible()
    with pytest.raises(mx.NoUniqueAnswerError, match="transient"):
        leaking.time_reversal()


def test_models():
    landscape = mx.Landscape([2, 1, 3, 0])
    assert mx.SimulatedAnnealing(landscape, beta=0.3).chain().is_reversible()
    model = mx.GeneticAlgorithm(landscape, M=2, mu="1/10", beta="log(2)").chain()
    assert not model.is_reversible()
    expected = mx.MarkovChain(model.matrix()).time_reversal().matrix()
    assert np.array_equal(model.time_reversal().matrix(), expected)


@pytest.mark.parametrize("rtol", [-1, 1, float("nan"), "small", True])
def test_bad_tolerance(rtol):
    with pytest.raises(mx.InputError, match="rtol"):
        mx.MarkovChain([[1]]).is_reversible(rtol)


@pytest.mark.parametrize("form", [float, Fraction])
@pytest.mark.parametrize("shape", ["lollipop", "ladder"])
def test_a_tolerance_holds_for_every_cycle_in_any_order(shape, form):
    """One edge is half as heavy again one way, so the shortest cycle through it decides."""
    graph = nx.lollipop_graph(3, 100) if shape == "lollipop" else nx.ladder_graph(50)
    weights = 2 * nx.to_numpy_array(graph, dtype=int)
    weights[0, 1] = 3
    least = np.log(1.5) / (3 if shape == "lollipop" else 4)
    for order in (slice(None), slice(None, None, -1)):
        rows = np.frompyfunc(form, 1, 1)(weights[order, order]).tolist()
        chain = mx.MarkovChain(rows, normalize=True)
        assert [chain.is_reversible(rtol=x * least) for x in (0.99, 1.01)] == [False, True]
