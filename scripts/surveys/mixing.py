"""Coefficients, laws over time, mixing times and continuous time."""

from __future__ import annotations

from collections.abc import Iterator
from operator import methodcaller

import numpy as np

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import dense_floats, dense_fractions, landscape, sparse_floats


def _genetic(mu: object, beta: object):
    def build(shape, rng):
        return mx.GeneticAlgorithm(landscape(shape[0], rng), shape[1], mu, beta).chain()

    return build


def _lazy_ring(n, _rng):
    """Every start ties with every other."""
    stay = np.identity(n, dtype=int)
    return mx.MarkovChain(2 * stay + np.roll(stay, 1, 0) + np.roll(stay, -1, 0), normalize=True)


_BUILDERS = {
    "floats": lambda n, rng: mx.MarkovChain(dense_floats(n, rng)),
    "sparse floats": lambda n, rng: mx.MarkovChain(sparse_floats(n, rng)),
    "fractions": lambda n, rng: mx.MarkovChain(dense_fractions(n, rng)),
    "exact ring": _lazy_ring,
    "exact GA": _genetic("1/10", "log(2)"),
    "irrational GA": _genetic("1/10", 1),
    "float GA": _genetic(0.1, 1.0),
}
_GA = ((2, 2), (3, 3), (3, 5))  # 10, 120 and 792 multisets
_MODELS = {"exact GA": _GA, "irrational GA": _GA, "float GA": _GA}
_DENSE = {"floats": (10, 100, 1000), "fractions": (10, 50, 500)}
_EXACT = {"fractions": (10, 30, 300), "exact ring": (10, 30, 300)}
_SMALL_MODELS = dict.fromkeys(_MODELS, ((1, 2), (2, 3), (3, 4)))
_OVER_TIME = {"floats": (10, 100, 1000), **_EXACT, **_SMALL_MODELS}
_SPARSE = {"sparse floats": (10, 10**4, 10**5)}
_MATRICES = {"floats": (10, 100, 1000), "fractions": (10, 30, 300)}
_COEFFICIENTS = (
    "hopf_kappa",
    "hopf_bound",
    "hopf_gap",
    "birkhoff_coefficient",
    "birkhoff_gap",
    "dobrushin_coefficient",
    "overlap",
    "doeblin_coefficient",
    "smallest_entry",
    "largest_entry",
)


def _total_variation(chain):
    return mx.total_variation(chain.propagate(chain.states[0], 1), chain.propagate(mx.UNIFORM, 0))


_CALLS = {
    **{name: (methodcaller(name), _DENSE | _MODELS) for name in _COEFFICIENTS},
    "mixing_time": (methodcaller("mixing_time"), _DENSE | _EXACT | _MODELS),
    "mixing_time(1e-30)": (methodcaller("mixing_time", "1e-30"), _EXACT | _SMALL_MODELS),
    "propagate(10)": (methodcaller("propagate", mx.UNIFORM, 10), _OVER_TIME | _SPARSE),
    "propagate(10**9, digits=20)": (
        methodcaller("propagate", mx.UNIFORM, 10**9, digits=20),
        {"floats": (3, 20, 200), "fractions": (3, 20, 200)},
    ),
    "distance_to_stationarity(10)": (methodcaller("distance_to_stationarity", 10), _OVER_TIME),
    "distance_to_stationarity(range(10))": (
        methodcaller("distance_to_stationarity", range(10)),
        _OVER_TIME,
    ),
    "distance_to_stationarity(10, start)": (
        methodcaller("distance_to_stationarity", 10, mx.UNIFORM),
        _OVER_TIME,
    ),
    "distance_to_stationarity([20, 10**9]), tiny": (
        methodcaller("distance_to_stationarity", [20, 10**9]),
        {"floats": (10, 50, 500)},
    ),
    "total_variation": (_total_variation, _MATRICES | _SPARSE),
    "conductance": (methodcaller("conductance"), {"floats": (4, 18, 21), "fractions": (4, 12, 15)}),
    "generator": (methodcaller("generator"), _MATRICES),
    "hamiltonian": (methodcaller("hamiltonian"), _MATRICES),
    "evolve(5)": (methodcaller("evolve", mx.UNIFORM, 5), _MATRICES | _SPARSE),
    "evolve(10**6)": (
        methodcaller("evolve", mx.UNIFORM, 10**6),
        {"floats": (10, 50, 500), "fractions": (3, 10, 100)},
    ),
}


def cases() -> Iterator[Case]:
    for name, (call, kinds) in _CALLS.items():
        for kind, sizes in kinds.items():
            yield Case(f"{name}, {kind}", sizes, _BUILDERS[kind], call)
