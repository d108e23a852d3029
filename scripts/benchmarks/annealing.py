"""One annealing step against a SciPy CSR product, and the TSP article's run against a sampler."""

import math
from functools import cache, partial

import numpy as np
from scipy import sparse

import markov_exact as mx
from benchmarks.harness import Row
from markov_exact.arithmetic.arithmetics import FLOATS

BETA = 0.4
ARTICLE_STEPS = SAMPLED_RUNS = 50_000


def spin_glass(L, seed, couplings):
    """Return a landscape with no symmetry, from whole or from float couplings."""
    rng = np.random.default_rng(seed)
    draw = partial(rng.integers, -3, 4) if couplings == "whole" else partial(rng.normal, 0, 1)
    return mx.Landscape.from_ising(draw(L), np.triu(draw((L, L)), 1))


def transposed_csr(landscape, rule):
    """Return the matrix that pushes a law, with sorted 32-bit indices: the peer's best form."""
    L, energies = landscape.L, landscape.levels.floats()[landscape.ranks]
    strings = np.arange(2**L, dtype=np.int32)
    data, stays = np.empty((2**L, L + 1)), np.ones(2**L)
    for bit in range(L):
        ratio = np.exp(BETA * (energies[strings ^ (1 << bit)] - energies))
        data[:, bit] = (np.minimum(ratio, 1) if rule == "metropolis" else ratio / (1 + ratio)) / L
        stays -= data[strings ^ (1 << bit), bit]
    data[:, L] = stays
    columns = strings[:, None] ^ np.array([*(1 << bit for bit in range(L)), 0], dtype=np.int32)
    starts = np.arange(2**L + 1, dtype=np.int32) * (L + 1)
    matrix = sparse.csr_array((data.ravel(), columns.ravel(), starts))
    matrix.sort_indices()
    return matrix


def step_row(L, seed, rule, couplings, target):
    """Both sides apply a step that is ready: the first call builds it, and the best one counts."""
    landscape = cache(partial(spin_glass, L, seed, couplings))
    law = cache(lambda: np.random.default_rng(seed).random(2**L) / 2 ** (L - 1))
    operator = cache(lambda: mx.SimulatedAnnealing(landscape(), BETA, rule).chain().operator)
    matrix = cache(lambda: transposed_csr(landscape(), rule))
    return Row(
        f"One annealing step, {rule}, {couplings} couplings",
        f"2^{L} states",
        "SciPy CSR product",
        target,
        lambda: operator().push(law(), FLOATS),
        lambda: matrix() @ law(),
        partial(np.allclose, rtol=1e-9, atol=0),
    )


def five_city_run():
    return mx.examples.five_city_tsp().run(ARTICLE_STEPS).final.probability("optimal")


def sampled_five_city_runs(seed):
    """Return the share of compiled runs that end at the optimum, looking each energy up."""
    import numba

    @numba.njit
    def last_energies(energies, thresholds, runs, seed):
        np.random.seed(seed)
        found = np.empty(runs)
        for run in range(runs):
            string = np.random.randint(2**25)
            for threshold in thresholds:
                flipped = string ^ (1 << int(25 * np.random.random()))
                if energies[flipped] - energies[string] <= threshold:
                    string = flipped
            found[run] = energies[string]
        return found

    landscape = mx.examples.five_city_tsp().landscape
    energies = landscape.levels.floats().astype(np.float32)[landscape.ranks]
    thresholds = 5 * math.log(191 / 9) / np.log(np.arange(ARTICLE_STEPS) + 2)
    return np.mean(last_energies(energies, thresholds, SAMPLED_RUNS, seed) == energies.min())


def ising_gap(side):
    beta = math.log(1 + math.sqrt(2)) / 2
    chain = mx.SimulatedAnnealing(mx.landscapes.ising_lattice(side), beta, "barker").chain()
    return chain.spectral_gap()


def rows(seed):
    yield step_row(16, seed, "metropolis", "whole", None)
    for L in (20, 22):
        yield step_row(L, seed, "metropolis", "whole", 5)
        yield step_row(L, seed, "metropolis", "float", 5)
        yield step_row(L, seed, "barker", "whole", 5)
    yield Row(
        "The five-city run, 50,000 steps",
        "2^25 states",
        "50,000 compiled runs, good to 0.002",
        1,
        five_city_run,
        partial(sampled_five_city_runs, seed % 2**32),
        lambda ours, theirs: abs(ours - theirs) < 0.01,
        long=True,
    )
    for side in (4, 5):
        yield Row(
            "Heat-bath gap, critical Ising lattice",
            f"2^{side**2} states",
            "",
            None,
            partial(ising_gap, side),
            None,
            lambda gap, _: 0 < gap < 1e-3,
            long=side == 5,
        )
