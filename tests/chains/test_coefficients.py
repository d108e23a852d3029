import math
import random
import subprocess
import sys
from fractions import Fraction
from itertools import combinations

import mpmath
import numpy as np
import pytest
import scipy.sparse
import sympy
from helpers import GOLDEN, HARD_CHAINS, assert_digits, fraction, random_rows

import markov_exact as mx

NAMES = [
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
]


def by_definition(weights):
    """Return every coefficient of the matrix whose rows are in proportion to `weights`."""
    rows = [[Fraction(x) / sum(map(Fraction, row)) for x in row] for row in weights]
    least, most = min(map(min, rows)), max(map(max, rows))
    overlap = min((sum(map(min, a, b)) for a, b in combinations(rows, 2)), default=1)
    kappa = max(max(row) / min(row) for row in rows) if least else math.inf
    hopf_gap = 2 / (kappa + 1) if least else 0
    used = [column for column in zip(*rows, strict=True) if any(column)]
    coefficient, gap = 1, 0
    if all(map(all, used)):
        ratios = ([x / y for x, y in zip(a, b, strict=True)] for a, b in combinations(used, 2))
        phi = max((max(each) / min(each) for each in ratios), default=Fraction(1))
        with mpmath.workdps(1000):
            root = mpmath.sqrt(mpmath.mpf(phi.numerator) / phi.denominator)
            coefficient, gap = (root - 1) / (root + 1), 2 / (root + 1)
    doeblin = sum(map(min, used))
    values = [kappa, 1 - hopf_gap, hopf_gap, coefficient, gap, 1 - overlap, overlap, doeblin]
    return dict(zip(NAMES, [*values, least, most], strict=True))


def assert_matches(chain, weights, digits=None):
    for name, expected in by_definition(weights).items():
        result = getattr(chain, name)(digits=digits)
        if expected == math.inf or isinstance(result, Fraction):
            assert result == expected, name
        else:
            assert isinstance(result, float) == (chain.kind == "float" and digits is None), name
            assert_digits(result, expected, 9 if isinstance(result, float) else digits or 15)


def assert_matches_in_every_kind(weights):
    chain = mx.MarkovChain(weights, normalize=True)
    assert_matches(chain, weights)
    assert_matches(chain.to_float(), weights)
    assert_matches(chain.to_float(), weights, digits=25)


@pytest.mark.parametrize("seed", range(20))
def test_random_chains_match_the_definitions(seed):
    rng = random.Random(seed)
    rows = random_rows(rng, rng.randint(1, 8), density=rng.choice([1, 1, 0.8, 0.4]))
    assert_matches_in_every_kind(rows)
    floats = np.array(rows, dtype=float)
    assert_matches(mx.MarkovChain(floats), floats.tolist())
    assert_matches(mx.MarkovChain(scipy.sparse.csr_array(floats)), floats.tolist())


@pytest.mark.parametrize("exponent", [8, 14, 20, 150, 400])
@pytest.mark.parametrize("shape", ["near rank one", "near identity", "near flat", "blocks"])
def test_tiny_coefficients_and_tiny_complements_keep_their_digits(shape, exponent):
    rng, size = random.Random(exponent), 7
    base = {
        "near rank one": lambda x, y: y + 1,
        "near identity": lambda x, y: int(x == y),
        "near flat": lambda x, y: 1,
        "blocks": lambda x, y: int(x % 2 == y % 2),
    }[shape]
    weights = [
        [base(x, y) + Fraction(rng.randint(1, 99), 10**exponent) for y in range(size)]
        for x in range(size)
    ]
    chain = mx.MarkovChain(weights, normalize=True)
    assert_matches(chain, weights)
    if exponent < 400:
        assert_matches_in_every_kind(weights)
        floats = np.array(weights, dtype=float)
        assert_matches(mx.MarkovChain(floats, normalize=True), floats.tolist())
    else:
        assert_digits(chain.to_float().overlap(digits=20), by_definition(weights)["overlap"], 20)


def test_float_rows_count_as_divided_by_their_exact_sums():
    for rows in (
        [[0.5, 0.5, 1e-20], [0.5, 0.5, 3e-20], [0.5, 0.5, 2e-20]],
        [[0.1, 0.2, 0.7], [0.3, 0.6, 2.1], [0.2, 0.4, 1.4]],
        [[1.0, 1e-310, 0.0], [0.0, 1e-310, 1.0], [0.5, 0.0, 0.5]],
    ):
        assert_matches(mx.MarkovChain(rows, normalize=True), rows)


@pytest.mark.parametrize("shape", ["equal rows", "restart", "circulant", "unused column"])
def test_ties(shape):
    size = 12
    entry = {
        "equal rows": lambda x, y: y + 1,
        "restart": lambda x, y: y + 1 + 30 * (x == y),
        "circulant": lambda x, y: 1 + (x != y) + 3 * ((x + 1) % size == y),
        "unused column": lambda x, y: y * (1 + (x + y) % 3),
    }[shape]
    assert_matches_in_every_kind([[entry(x, y) for y in range(size)] for x in range(size)])


@pytest.mark.parametrize("case", [c for c in HARD_CHAINS if "dobrushin" in c["expect"]])
def test_hard_chains(case):
    chain, expected = mx.MarkovChain(case["rows"]), fraction(case["expect"]["dobrushin"])
    assert chain.dobrushin_coefficient() == expected
    assert_digits(chain.to_float().dobrushin_coefficient(), expected)


def test_irrational_entries_give_intervals_and_exact_zeros():
    chain = mx.MarkovChain([["sqrt(2)/2", "1 - sqrt(2)/2"], ["1/10", "9/10"]])
    with mpmath.workdps(60):
        assert_digits(
            chain.dobrushin_coefficient(digits=40), mpmath.sqrt(0.5) - mpmath.mpf("0.1"), 40
        )
    same = mx.MarkovChain([["sqrt(2)/2", "1 - sqrt(2)/2"], ["1/sqrt(2)", "1 - 1/sqrt(2)"]])
    for zero in (same.dobrushin_coefficient(), same.birkhoff_coefficient()):
        assert zero.lower == zero.upper == 0


def test_symbols_answer_only_what_their_values_do_not_change():
    assert mx.MarkovChain([["a", "1 - a"], ["a", "1 - a"]]).dobrushin_coefficient() == 0
    assert mx.MarkovChain([["a", "1 - a"], [0, 1]]).hopf_bound() == sympy.Integer(1)
    with pytest.raises(mx.InputError, match="depends on the values"):
        mx.MarkovChain([["a", "1 - a"], ["b", "1 - b"]]).dobrushin_coefficient()


@pytest.mark.parametrize("restart", [False, True])
def test_a_large_sparse_chain_is_never_made_dense(restart):
    size = 60_000
    states = np.arange(size)
    targets = [(states + 1) % size, states * 0 if restart else states]
    places = np.tile(states, 2), np.concatenate(targets)
    weights = scipy.sparse.coo_array((np.repeat([3, 1], size), places))
    chain = mx.MarkovChain(weights, normalize=True).to_float()
    assert chain.overlap() == chain.doeblin_coefficient() == restart / 4
    assert (chain.hopf_kappa(), chain.birkhoff_coefficient()) == (math.inf, 1)


def genetic_chain(inputs):
    crossover = "one-point" if inputs["kind"] == "ga-one-point" else None
    return mx.GeneticAlgorithm(
        mx.Landscape(inputs["energy"]),
        M=inputs["M"],
        mu=inputs["mu"],
        beta=f"-log({inputs['w']})",
        crossover=crossover,
    ).chain()


@pytest.mark.parametrize("case", [c for c in GOLDEN if c["inputs"]["kind"].startswith("ga")])
def test_reduced_models_equal_their_full_matrices(case):
    chain = genetic_chain(case["inputs"])
    assert chain.hopf_kappa() == fraction(case["results"]["kappa"])
    assert chain.dobrushin_coefficient() == fraction(case["results"]["dobrushin"])
    if chain.n_states <= 16:
        assert_matches(chain, chain.matrix().tolist())
        assert_matches(chain.to_float(), chain.matrix().tolist())


def test_mutation_at_one_half_forgets_everything():
    chain = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=3, mu="1/2", beta=1).chain()
    for zero in (chain.dobrushin_coefficient(), chain.birkhoff_coefficient(), chain.hopf_bound()):
        assert zero.lower == zero.upper == 0


def test_an_annealer_has_rows_that_never_meet():
    chain = mx.SimulatedAnnealing(mx.landscapes.onemax(13), beta=1.0).chain()
    assert (chain.dobrushin_coefficient(), chain.doeblin_coefficient()) == (1, 0)
    assert (chain.hopf_kappa(), chain.smallest_entry()) == (math.inf, 0)


def test_a_small_chain_does_not_wait_for_the_compiler():
    program = (
        "import sys, numpy, markov_exact as mx;"
        "c = mx.MarkovChain(numpy.random.default_rng(0).random((100, 100)), normalize=True);"
        "c.dobrushin_coefficient(), c.birkhoff_coefficient(), c.mixing_time();"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("nudge", [0, Fraction(1, 10**15), Fraction(1, 10**40)])
def test_a_winner_that_floats_cannot_see_is_among_the_contenders(nudge):
    rng, size = random.Random(1), 32
    first = [rng.randint(1, 99) for _ in range(size)]
    weights = [[first[x - y] + nudge * rng.randint(0, 9) for y in range(size)] for x in range(size)]
    assert_matches(mx.MarkovChain(weights, normalize=True), weights)


@pytest.mark.parametrize("mu", ["1/10", "1/2", "1e-200"])
def test_a_model_whose_rows_are_built_one_by_one(mu, monkeypatch):
    monkeypatch.setattr("markov_exact.chains.matrix_forms._ROWS_ONE_BY_ONE", 1)
    chain = mx.GeneticAlgorithm([0, 2, 2, -1], M=2, mu=mu, beta="log(3)").chain()
    assert_matches(chain, chain.matrix().tolist())
    assert_matches(chain.to_float(), chain.matrix().tolist(), digits=25)
