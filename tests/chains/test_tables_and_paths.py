"""Matrices with their names, and sample paths."""

import math
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import markov_exact as mx

ROWS = {(1, 0): {(1, 0): 1}, (0, 1): {(0, 0): "1/3", (1, 0): "2/3"}, (0, 0): {(0, 1): 1}}


def test_matrices_carry_their_names():
    chain = mx.MarkovChain(ROWS)
    frame = chain.to_pandas()
    assert frame.index.tolist() == frame.columns.tolist() == list(ROWS)
    assert frame.at[(0, 1), (0, 0)] == Fraction(1, 3)
    assert mx.MarkovChain(frame).transitions() == chain.transitions()
    visits = chain.to_pandas(chain.absorbing_fundamental_matrix())
    assert visits.index.tolist() == [(0, 1), (0, 0)]
    assert visits.at[(0, 1), (0, 0)] == Fraction(1, 2)
    assert chain.to_float().to_pandas().to_numpy().dtype == np.float64
    for other in (np.eye(5), frame, chain.stationary_distribution()):
        with pytest.raises(mx.InputError, match="a row and a column"):
            chain.to_pandas(other)


def test_mean_first_passage_times():
    oz = mx.MarkovChain([["1/2", "1/4", "1/4"], ["1/2", 0, "1/2"], ["1/4", "1/4", "1/2"]], "RNS")
    thirds = [[0, 12, 10], [8, 0, 8], [10, 12, 0]]  # Kemeny and Snell's Land of Oz
    assert (3 * oz.mean_first_passage_times()).tolist() == thirds
    assert oz.to_pandas(oz.mean_first_passage_times()).loc["R", "N"] == 4
    times = mx.MarkovChain(ROWS).to_float().mean_first_passage_times()
    assert times.ravel().tolist() == pytest.approx([0, math.inf, math.inf, 2, 0, math.inf, 3, 1, 0])


def test_a_path_follows_the_chain_and_its_seed():
    rows = {"a": {"a": "1/10", "b": "9/10"}, "b": {"c": 1}, "c": {"a": "1/2", "b": "1/2"}}
    chain = mx.MarkovChain(rows, start="c")
    path = chain.sample_path(10_000, seed=3)
    assert (len(path), path[0]) == (10_001, "c")
    assert path[:51] == chain.sample_path(50, seed=3) != chain.sample_path(50, seed=4)
    visits = Counter(path[:-1])
    for (x, y), count in Counter(pairwise(path)).items():
        assert count / visits[x] == pytest.approx(Fraction(rows[x][y]), abs=0.03)
    assert chain.sample_path(0, seed=0, start="b") == ["b"]
    with pytest.raises(mx.TooLargeError):
        chain.sample_path(10**400, seed=0)
    with pytest.raises(mx.InputError, match=r"Sampling.*give them numbers"):
        mx.MarkovChain([["p", "1 - p"], [0, 1]]).sample_path(3, seed=0)
