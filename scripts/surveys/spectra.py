"""Gaps, eigenvalues and characteristic polynomials, for each kind of chain and number."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from operator import methodcaller

import numpy as np
import scipy.sparse

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import dense_floats, dense_fractions, landscape, sparse_floats


def irrational(n: int, rng: np.random.Generator) -> list[list[str]]:
    rows = rng.integers(1, 9, (n, n)).tolist()
    return [[f"{x} + sqrt(2)" for x in row] for row in rows]


def grid(n: int, rng: np.random.Generator) -> scipy.sparse.csr_array:
    path = scipy.sparse.eye_array(round(n**0.5), k=1)
    links = scipy.sparse.kronsum(path, path).tocsr()
    links.data = links.data * rng.uniform(0.1, 1, links.nnz)
    return links + links.T + scipy.sparse.eye_array(links.shape[0])


def lazy_cycle(n: int, _rng: np.random.Generator) -> dict[int, dict[int, Fraction]]:
    step = Fraction(1, 10**12)
    return {x: {x: 1 - step, (x + 1) % n: step} for x in range(n)}


def periodic(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.random((n, n)) * (np.add.outer(range(n), range(n)) % 2)


def defective(n: int, _rng: np.random.Generator) -> np.ndarray:
    weights = np.eye(n, dtype=int) + 2 * np.eye(n, k=1, dtype=int)
    weights[-1, -1], weights[:, 0] = 3, weights[:, 0] + 1
    return weights


def absorbing(n: int, rng: np.random.Generator) -> np.ndarray:
    return np.triu(rng.random((n, n)))


def of(matrix):
    return lambda n, rng: mx.MarkovChain(matrix(n, rng), normalize=True)


def genetic(mu, beta):
    return lambda size, rng: mx.GeneticAlgorithm(landscape(size[0], rng), size[1], mu, beta).chain()


def annealer(beta, rule="metropolis"):
    return lambda bits, rng: mx.SimulatedAnnealing(landscape(bits, rng), beta, rule=rule).chain()


# The chain, and its sizes for the gap and for all eigenvalues.
SMALL_GA, USUAL_GA, LARGE_GA = (2, 2), (3, 4), (4, 4)
CHAINS = {
    "dense floats": (of(dense_floats), (10, 200, 2000), (10, 100, 1000)),
    "sparse floats": (of(sparse_floats), (10, 1000, 10_000), (10, 100, 1000)),
    "Fractions": (of(dense_fractions), (5, 60, 600), (5, 40, 400)),
    "irrational": (of(irrational), (4, 20, 200), (4, 20, 200)),
    "reversible grid": (of(grid), (16, 2500, 25_000), (16, 100, 1024)),
    "lazy cycle": (of(lazy_cycle), (5, 45, 450), (5, 45, 451)),
    "periodic": (of(periodic), (4, 200, 2000), (4, 60, 600)),
    "defective": (of(defective), (5, 30, 300), (5, 30, 300)),
    "absorbing": (of(absorbing), (5, 200, 2000), (5, 100, 1000)),
    "GA, floats": (genetic(0.05, 0.3), (SMALL_GA, USUAL_GA, LARGE_GA), (SMALL_GA, USUAL_GA)),
    "GA, rational": (genetic("1/20", "log(2)"), (SMALL_GA, USUAL_GA), (SMALL_GA, USUAL_GA)),
    "GA, irrational": (genetic("1/20", "1/3"), (SMALL_GA, USUAL_GA), (SMALL_GA, USUAL_GA)),
    "SA, floats": (annealer(0.3), (3, 10, 14), (3, 7, 10)),
    "SA, irrational heat bath": (annealer("1/3", "barker"), (3, 7, 10), (3, 6, 9)),
}


def cases() -> Iterator[Case]:
    for kind, (build, for_gap, for_all) in CHAINS.items():
        yield Case(f"spectral_gap, {kind}", for_gap, build, methodcaller("spectral_gap"))
        yield Case(f"eigenvalues, {kind}", for_all, build, methodcaller("eigenvalues"))
    for name in ("slem", "relaxation_time"):
        yield Case(f"{name}, dense floats", (10, 100, 1000), of(dense_floats), methodcaller(name))
    for name in ("spectral_gap", "eigenvalues"):
        call = methodcaller(name, digits=40)
        yield Case(f"{name}, Fractions, 40 digits", (5, 30, 300), of(dense_fractions), call)
    polynomial = methodcaller("characteristic_polynomial")
    yield Case("characteristic_polynomial, Fractions", (3, 6, 60), of(dense_fractions), polynomial)
    yield Case("characteristic_polynomial, irrational", (2, 4, 12), of(irrational), polynomial)
    for function in (mx.matrix_eigenvalues, mx.perron_root):
        yield Case(f"{function.__name__}, floats", (10, 100, 1000), dense_floats, function)
        yield Case(f"{function.__name__}, Fractions", (3, 20, 200), dense_fractions, function)
