"""The genetic algorithm's chain against the literal oracle and the golden values."""

import pickle
import random
from fractions import Fraction
from itertools import combinations, product
from math import prod

import mpmath
import numpy as np
import pytest
import sympy
from helpers import GOLDEN, assert_digits, fraction, seeds
from reference import oracle

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS
from markov_exact.chains.reductions import Preserves, reduced

GENETIC = [case for case in GOLDEN if case["inputs"]["kind"].startswith("ga-")]


def literal_rows(L, M, energies, mu, w, rule):
    """The matrix by rows, for a rule that gives (probability, list) pairs."""
    energy = dict(zip(oracle.genomes(L), energies, strict=True))
    populations = list(product(energy, repeat=M))

    def child(y, members):
        weights = [w ** (energy[c] - min(map(energy.get, members))) for c in members]
        flips = [oracle.hamming(y, c) for c in members]
        terms = (p * mu**h * (1 - mu) ** (L - h) for p, h in zip(weights, flips, strict=True))
        return sum(terms) / sum(weights)

    rows = []
    for x in populations:
        laws = [(p, {y: child(y, members) for y in energy}) for p, members in rule(x)]
        rows.append([sum(p * prod(map(q.get, y)) for p, q in laws) for y in populations])
    return rows


def parents_only(x):
    return [(1, list(x))]


def uniform_crossover(x):
    masks = list(product((0, 1), repeat=len(x[0])))
    lists = [
        [*x, *("".join(pair[bit ^ side][i] for i, bit in enumerate(mask)) for side in (0, 1))]
        for pair in combinations(x, 2)
        for mask in masks
    ]
    return [(Fraction(1, len(lists)), members) for members in lists]


def cross_first_two(x):
    return [(1, [*x, x[0][:1] + x[1][1:], x[1][:1] + x[0][1:]])]


def best_or_all(x):
    return [(Fraction(1, 3), [max(x)]), (Fraction(2, 3), list(x))]


@pytest.mark.parametrize("case", GENETIC, ids=lambda case: case["name"])
def test_golden(case):
    given, expected = case["inputs"], case["results"]
    crossover = "one-point" if given["kind"] == "ga-one-point" else None
    beta = f"-log({given['w']})"
    chain = mx.GeneticAlgorithm(given["energy"], given["M"], given["mu"], beta, crossover).chain()
    pi = chain.stationary_distribution()
    assert dict(pi) == {state: fraction(p) for state, p in expected["stationary"].items()}
    assert pi.probability("has_optimum") == fraction(expected["pi_contains_optimum"])
    assert pi.probability("all_optimal") == fraction(expected["pi_all_optimal"])
    assert chain.hopf_kappa() == fraction(expected["kappa"])
    assert chain.dobrushin_coefficient() == fraction(expected["dobrushin"])
    assert_digits(chain.slem(digits=37), expected["slem"], 35)


@pytest.mark.parametrize("seed", seeds(5, 10))
def test_random_models_equal_the_oracle(seed):
    rng = random.Random(seed)
    L, M = rng.choice([(1, 4), (2, 2), (3, 1), (1, 3), (2, 2)])
    crosses = L > 1 and M > 1 and seed % 2 == 1
    energies = [rng.randint(-3, 30 if seed > 6 else 3) for _ in range(2**L)]
    mu, w = Fraction(rng.randint(1, 96), 97), Fraction(rng.randint(1, 7), 7)
    table = dict(zip(oracle.genomes(L), energies, strict=True))
    names, K = oracle.ga_matrix(L, M, table, mu, w, crosses)
    ga = mx.GeneticAlgorithm(energies, M, mu, f"-log({w})", "one-point" if crosses else None)
    assert ga.chain().states == names
    assert ga.chain().matrix("columns").tolist() == K
    assert (ga.mutation_matrix("columns") @ ga.selection_matrix("columns")).tolist() == K
    pi = oracle.stationary(K)
    assert list(ga.chain().stationary_distribution().values()) == pi
    floats = ga.chain().to_float().stationary_distribution().to_numpy()
    np.testing.assert_allclose(floats, np.array(pi, float), rtol=1e-12)


@pytest.mark.parametrize(
    ("L", "M", "crossover", "rule", "reduces"),
    [
        (3, 2, "uniform", uniform_crossover, True),
        (1, 4, "uniform", uniform_crossover, True),
        (2, 3, cross_first_two, cross_first_two, False),
        (2, 2, best_or_all, best_or_all, True),
    ],
)
def test_candidate_rules(L, M, crossover, rule, reduces):
    energies = [3, 1, 4, 0, 5, 2, 2, 6][: 2**L]
    chain = mx.GeneticAlgorithm(energies, M, "1/5", "log(2)", crossover).chain()
    rows = literal_rows(L, M, energies, Fraction(1, 5), Fraction(1, 2), rule)
    assert chain.matrix().tolist() == rows
    assert bool(chain.operator.reductions()) == reduces
    pi = chain.stationary_distribution().to_numpy()
    assert (pi @ np.array(rows)).tolist() == pi.tolist()


def test_every_spelling_of_a_rule_means_the_same():
    spellings = [
        lambda x: [[x[0]], list(x)],
        lambda x: [(3, [x[0]]), ("3", x), (0, ["1"])],
        lambda x: {(x[0],): "1/2", x: Fraction(1, 2)},
        lambda x: iter([([x[0]], 1), (x, 1)]),
    ]
    models = [mx.GeneticAlgorithm([1, 0], 2, "1/5", "log(2)", rule) for rule in spellings]
    assert all((ga.chain().matrix() == models[0].chain().matrix()).all() for ga in models)
    assert (models[0].J, models[0].rule.keeps_parents) == (2, False)
    plain = mx.GeneticAlgorithm([1, 0], 2, "1/5", "log(2)")
    same = mx.GeneticAlgorithm([1, 0], 2, "1/5", "log(2)", list)
    assert (same.chain().matrix() == plain.chain().matrix()).all()
    assert mx.GeneticAlgorithm([1, 0], 2, 0, 0, lambda x: [(0.5, x)]).chain().kind == "float"


@pytest.mark.parametrize("mu", [0, 1, "sqrt(2)*sqrt(8) - 4", 1.0, "1/3"])
@pytest.mark.parametrize(("beta", "w"), [("inf", Fraction(0)), (0, Fraction(1))])
@pytest.mark.parametrize(
    ("crossover", "rule"), [(None, parents_only), ("uniform", uniform_crossover)]
)
def test_the_support_is_exact_at_the_ends(mu, beta, w, crossover, rule):
    chain = mx.GeneticAlgorithm([1, 2, 2, 0], 2, mu, beta, crossover).chain()
    rate = Fraction(0 if "sqrt" in str(mu) else mu)
    rows = np.array(literal_rows(2, 2, [1, 2, 2, 0], rate, w, rule))
    assert (chain.operator.support() == (rows != 0)).all()
    np.testing.assert_allclose(chain.matrix().astype(float), rows.astype(float), rtol=1e-14)
    assert chain.recurrent_classes() == mx.MarkovChain(rows, chain.states).recurrent_classes()


@pytest.mark.parametrize(
    ("crossover", "rule"), [(None, parents_only), ("uniform", uniform_crossover)]
)
def test_symbols_and_irrationals(crossover, rule):
    mu, w = sympy.symbols("mu w")
    matrix = mx.GeneticAlgorithm([2, 0, 1, 1], 2, mu, "-log(w)", crossover).chain().matrix()
    point = {mu: Fraction(1, 7), w: Fraction(2, 5)}
    rows = literal_rows(2, 2, [2, 0, 1, 1], *point.values(), rule)
    assert [entry.subs(point) for entry in matrix[3]] == rows[3]
    matrix = mx.GeneticAlgorithm([2, 0, 1, 1], 2, "1/8", 1, crossover).chain().matrix(digits=30)
    with mpmath.workdps(50):
        rows = literal_rows(2, 2, [2, 0, 1, 1], mpmath.mpf(1) / 8, mpmath.exp(-1), rule)
    for entry, expected in zip(matrix[3], rows[3], strict=True):
        assert_digits(entry, expected, 30)


@pytest.mark.parametrize(("mu", "beta"), [(1e-120, 1), (0.1, 900.0), (1e-300, "log(1/mu)")])
def test_floats_survive_an_underflow(mu, beta):
    ga = mx.GeneticAlgorithm([1, 2, 2, 0], 2, mu, beta, "one-point")
    proven = ga.chain().stationary_distribution(digits=12)
    for state, value in ga.chain().stationary_distribution().items():
        assert_digits(value, proven[state].lower)


def test_loose_floats_keep_the_mass_of_a_large_population():
    small = reduced(mx.GeneticAlgorithm([0, 0], 1200, 0.01, 0).chain().operator, Preserves.ENTRIES)
    _, row = small.small.row(600, LOOSE_FLOATS)
    assert_digits(row[600], mpmath.binomial(1200, 600) / mpmath.mpf(2) ** 1200)


@pytest.mark.parametrize(
    ("energies", "crossover", "order"),
    [
        ([3, 2, 2, 1, 2, 1, 1, 0], None, 6),
        ([3, 2, 2, 1, 2, 1, 1, 0], "one-point", 2),
        ([0, 1, 1, 1, 1, 1, 1, 0], "uniform", 12),
        ([0] * 8, None, 48),
        ([3, 1, 4, 0, 5, 9, 2, 6], None, 1),
    ],
)
def test_orbits_give_the_same_law_and_never_the_gap(energies, crossover, order):
    chain = mx.GeneticAlgorithm(energies, 3, "1/4", "log(2)", crossover).chain()
    assert reduced(chain.operator, Preserves.ENTRIES).small.size == 120
    assert (
        120 / order <= reduced(chain.operator, Preserves.STATIONARY).small.size <= 120 / order + 30
    )
    matrix = chain.to_float().matrix()
    pi = chain.stationary_distribution().to_numpy().astype(float)
    np.testing.assert_allclose(pi @ matrix, pi, rtol=1e-12)


def test_entry_and_exit_are_the_extremes_of_the_matrix():
    for crossover in (None, "one-point", cross_first_two):
        ga = mx.GeneticAlgorithm([1, 2, 3, 0], 3, "1/10", "log(3)", crossover)
        matrix = ga.chain().matrix()
        some, every = (np.isin(list(ga.states), list(part)) for part in ga.labels.values())
        expected = {
            "entry_probability": matrix[~some][:, some].sum(axis=1).min(),
            "exit_probability": matrix[some][:, ~some].sum(axis=1).max(),
            "all_optimal_exit_probability": matrix[some][:, ~every].sum(axis=1).max(),
        }
        for name, value in expected.items():
            assert getattr(ga, name)() == value
            assert_digits(getattr(ga.with_parameters(mu=0.1), name)(), value)
    tiny = mx.GeneticAlgorithm([1, 2, 3, 0], 3, 1e-30, 1.0)
    assert_digits(tiny.entry_probability(), "3e-60")


def test_parameters_that_vary():
    ga = mx.GeneticAlgorithm([1, 0], 2, "1/(n + 2)", "log(1/mu)")
    with pytest.raises(mx.InputError, match=r"mu changes .* at\(n\)"):
        ga.chain()
    fixed = mx.GeneticAlgorithm([1, 0], 2, "1/5", "log(5)").chain().matrix()
    assert (ga.at(3).chain().matrix() == fixed).all()
    assert (ga.with_parameters(mu=lambda n: Fraction(1, n)).at(5).chain().matrix() == fixed).all()


def test_a_huge_chain_is_lazy_and_pickles():
    ga = mx.GeneticAlgorithm([1, 0], 70, "1/2", "log(2)")
    chain = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(ga)).chain()))
    assert chain.labels["has_optimum"].size == 2**70 - 1
    assert chain.stationary_distribution()["|".join("01" * 35)] == Fraction(1, 2**70)
    own = mx.GeneticAlgorithm([1, 0], 2, "1/3", 0, lambda x: [x[0]]).chain()
    assert (pickle.loads(pickle.dumps(own)).matrix() == own.matrix()).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mu": "3/2"}, "from 0 to 1"),
        ({"mu": float("nan")}, "mu: nan"),
        ({"mu": None}, "mu: None"),
        ({"beta": -1}, "0 or more"),
        ({"M": 0}, "M must be"),
        ({"M": 2.5}, "M must be"),
        ({"E": [1, 2, 3]}, "2, 4, 8"),
        ({"E": list(range(256)), "M": 50}, "smaller L or M"),
        ({"E": list(range(256)), "M": 10**5}, "smaller L or M"),
        ({"crossover": "onepoint"}, "did you mean 'one-point'"),
        ({"crossover": "one-point"}, "L >= 2"),
        ({"crossover": lambda x: None}, "0|0 the crossover rule gave None"),
        ({"crossover": lambda x: []}, "one or more strings"),
        ({"crossover": lambda x: ["11"]}, "one or more strings"),
        ({"crossover": lambda x: [(-1, x)]}, "the weight -1"),
        ({"crossover": lambda x: [(0, x)]}, "positive weight"),
        ({"crossover": list, "M": 60}, "built-in crossover"),
        ({"mu": 0.1, "beta": "b"}, "cannot be mixed"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(mx.InputError, match=message):
        mx.GeneticAlgorithm(**{"E": [1, 0], "M": 2, "mu": "1/10", "beta": 1, **changes}).chain()


@pytest.mark.parametrize(
    ("L", "M", "mu"), [(4, 6, "1/10"), (3, 6, "mu"), (7, 3, 1e-6), (2, 70, 0.1)]
)
def test_work_too_large_is_refused(L, M, mu):
    with pytest.raises(mx.TooLargeError), mx.time_limit(1):
        mx.GeneticAlgorithm(range(2**L), M, mu, "log(2)").chain().stationary_distribution()
