"""Dobrushin's coefficient of a float matrix, against SciPy's all-pairs distances."""

import math
from functools import cache, partial

import numpy as np
from scipy.spatial.distance import pdist

import markov_exact as mx
from benchmarks.harness import Row


@cache
def matrix(size, seed):
    weights = np.random.default_rng([seed, size]).random((size, size))
    return weights / weights.sum(axis=1, keepdims=True)


def ours(size, seed):
    return mx.MarkovChain(matrix(size, seed)).dobrushin_coefficient()


def theirs(size, seed):
    return pdist(matrix(size, seed), "cityblock").max() / 2


def rows(seed):
    for size, target in [(64, None), (256, None), (2048, 10)]:
        yield Row(
            job="Dobrushin, float",
            size=f"n = {size:,}",
            peer="SciPy pdist",
            target=target,
            ours=partial(ours, size, seed),
            theirs=partial(theirs, size, seed),
            agree=partial(math.isclose, rel_tol=1e-9),
        )
