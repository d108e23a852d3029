"""Results at the ends of the range of floats, and results used again as starts."""

import numpy as np
import pytest

import markov_exact as mx


def test_float_probabilities_never_pass_one():
    rng = np.random.default_rng(0)
    for _ in range(30):
        law = mx.MarkovChain(rng.random((9, 9)), normalize=True).stationary_distribution()
        assert law.probability(range(9)) <= 1
        assert law.probability_outside([]) <= 1


def test_a_mean_of_huge_times_is_not_infinite():
    leak = 2.0**-1023
    chain = mx.MarkovChain([[1, 0, leak], [0, 1, leak], [0, 0, 1]])
    assert chain.hitting_times([2]).mean() == pytest.approx(2 / 3 / leak)


def test_float_arrays_share_out_the_mass_of_each_block():
    model = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=3, mu=0.1, beta=1.0)
    law = model.chain().stationary_distribution()
    assert law.to_numpy().tolist() == list(law.values())


def test_weights_whose_sum_overflows_are_refused():
    with pytest.raises(mx.NotStochasticError, match="scale that row"):
        mx.MarkovChain([[1e308, 1e308], [1.0, 2.0]], normalize=True)


def test_a_law_of_intervals_is_a_start():
    chain = mx.MarkovChain([["exp(-1)", 1], [1, 2]], normalize=True)
    law = pi = chain.stationary_distribution()
    for _ in range(100):
        law = chain.propagate(law, 1)
    assert law[0].overlaps(pi[0])
    with pytest.raises(mx.UndecidedError, match="start are too wide") as caught:
        chain.evolve(pi, 3, digits=40)
    assert caught.value.enclosure.overlaps(pi[0])
