import math
import random
from fractions import Fraction
from itertools import combinations, count

import mpmath
import numpy as np
import pytest
from helpers import HARD_CHAINS, assert_digits, random_rows, seeds
from reference import oracle
from scipy.stats import nbinom

import markov_exact as mx
from markov_exact.chains.transient.mixing_distance import total_variation
from markov_exact.methods import forcing


def ergodic_rows(seed):
    rng = random.Random(seed)
    while True:
        rows = random_rows(rng, rng.randint(2, 6), density=rng.choice([1, 0.4]))
        if (np.linalg.matrix_power(np.array(rows, dtype=float), 32) > 0).all():
            return rows


def stationary(rows):
    return np.array(oracle.stationary([list(column) for column in zip(*rows, strict=True)]))


def distances(rows):
    """Yield the distance from each start after 0, 1, ... steps."""
    pi, power = stationary(rows), np.eye(len(rows), dtype=int).astype(object)
    while True:
        yield abs(power - pi).sum(axis=1) / 2
        power = power @ np.array(rows)


@pytest.mark.parametrize("seed", seeds(5, 12))
def test_distances_match_the_definition_however_small(seed):
    rows = ergodic_rows(seed)
    chain, steps = mx.MarkovChain(rows), [90, 0, 1, 2, 5, 17, 18, 17]
    table = [each for each, _ in zip(distances(rows), range(91), strict=False)]
    for start in (None, 1):
        expected = [table[n].max() if start is None else table[n][start] for n in steps]
        assert chain.distance_to_stationarity(steps, start) == expected
        for digits in (None, 20):
            results = chain.to_float().distance_to_stationarity(steps, start, digits=digits)
            for result, exact in zip(results, expected, strict=True):
                assert_digits(result, exact, digits or 9)


@pytest.mark.parametrize("seed", seeds(6, 12))
def test_mixing_times_at_and_beside_every_distance(seed):
    rows = ergodic_rows(seed)
    table = [each.max() for each, _ in zip(distances(rows), range(9), strict=False)]
    chain = mx.MarkovChain(rows)
    for distance in filter(None, table[:7]):
        for epsilon in (distance, distance * (1 - Fraction(1, 10**70)), distance * 999 / 1000):
            expected = next(n for n in count() if table[n] <= epsilon)
            assert chain.mixing_time(epsilon) == expected


@pytest.mark.parametrize("case", HARD_CHAINS, ids=lambda case: case["name"])
def test_hard_chains(case):
    chain = mx.MarkovChain(case["rows"])
    if expected := case["expect"].get("mixing_time"):
        assert chain.mixing_time(expected["epsilon"]) == expected["steps"]
        assert chain.to_float().mixing_time() == expected["steps"]
    else:
        with pytest.raises(mx.NoUniqueAnswerError, match=r"period 3|recurrent classes"):
            chain.mixing_time()


@pytest.mark.parametrize("size", [2, 5, 28])
@pytest.mark.parametrize("leak", [2.0**-3, 1e-6, 1e-13, 1e-30])
def test_float_chains_have_exact_mixing_times(size, leak):
    weights = np.eye(size) * (1 - leak) + leak
    stay, move = Fraction(weights[0, 0]), Fraction(leak)
    with mpmath.workdps(200):
        eigenvalue = mpmath.mpf(1) * (stay - move) / (stay + (size - 1) * move)
        expected = int(mpmath.ceil(mpmath.log(mpmath.mpf(size) / (size - 1) / 4, eigenvalue)))
    chain = mx.MarkovChain(weights, normalize=True)
    assert chain.mixing_time(0.25) == expected
    with mpmath.workdps(200):
        for steps in (expected, 30 * expected + 1, 300 * expected):
            distance = eigenvalue**steps * (size - 1) / size
            assert_digits(chain.distance_to_stationarity(steps), distance)
    assert chain.distance_to_stationarity(10**400) == 0


def test_a_float_curve_stays_right_down_to_the_smallest_floats():
    chain = mx.MarkovChain(np.random.default_rng(0).random((25, 25)), normalize=True)
    curve = chain.distance_to_stationarity(range(400))
    steps = [3, 20, 150, int(np.count_nonzero(curve)) - 1]
    for n, bounds in zip(steps, chain.distance_to_stationarity(steps, digits=12), strict=True):
        assert_digits(curve[n], bounds.lower)
    assert curve[steps[-1]] < 1e-300


def test_irrational_chains_and_thresholds():
    chain = mx.MarkovChain(
        [["1/2 + sqrt(2)/4", "1/2 - sqrt(2)/4"], ["1/2 - sqrt(2)/4", "1/2 + sqrt(2)/4"]]
    )
    # The distance after n steps is 2**(-n/2) / 2.
    assert [chain.mixing_time(e) for e in ("1/2", "1/4", "sqrt(2)/8", "1e-100")] == [0, 2, 3, 663]
    assert Fraction(1, 64) in chain.distance_to_stationarity(10)
    assert mx.MarkovChain([["3/4", "1/4"], ["1/4", "3/4"]]).mixing_time("exp(-10)") == 14


def test_reaching_the_stationary_law_gives_exactly_zero():
    case = next(case for case in HARD_CHAINS if case["name"] == "de_bruijn_shift")
    chain = mx.MarkovChain(case["rows"])
    assert chain.distance_to_stationarity(5) == chain.to_float().distance_to_stationarity(5) == 0
    assert chain.to_float().distance_to_stationarity(5, digits=15).upper == 0
    assert chain.mixing_time("1e-300") == 5


def test_riffle_shuffles_of_52_cards():
    # The state is the number of rising sequences; `eulerian` counts the orders with each number.
    cards = 52
    eulerian = [
        sum((-1) ** j * math.comb(cards + 1, j) * (r - j) ** cards for j in range(r + 1))
        for r in range(1, cards + 1)
    ]
    rows = [
        [
            Fraction(math.comb(cards + 1, 2 * r - s) * eulerian[s - 1], 2**cards * eulerian[r - 1])
            if 2 * r >= s
            else 0
            for s in range(1, cards + 1)
        ]
        for r in range(1, cards + 1)
    ]
    chain = mx.MarkovChain(rows, states=range(1, cards + 1))
    found = chain.distance_to_stationarity(range(5, 11), start=1)
    assert [round(float(d), 3) for d in found] == [0.924, 0.614, 0.334, 0.167, 0.085, 0.043]
    uniform = Fraction(1, math.factorial(cards))
    after_seven = (  # Bayer and Diaconis's closed form
        orders * abs(Fraction(math.comb(128 + cards - r, cards), 128**cards) - uniform)
        for r, orders in enumerate(eulerian, 1)
    )
    assert found[2] == sum(after_seven) / 2
    assert chain.mixing_time() == 8


def test_ehrenfest_urn():
    balls = 16
    urn = np.diag(np.arange(balls, 0, -1), 1) + np.diag(np.arange(1, balls + 1), -1)
    with pytest.raises(mx.NoUniqueAnswerError, match="period 2"):
        mx.MarkovChain(urn, normalize=True).mixing_time()
    lazy = mx.MarkovChain(urn + balls * np.eye(balls + 1, dtype=int), normalize=True)

    def from_empty(steps):  # Krawtchouk's expansion, with eigenvalues 1 - j / balls
        def excess(k):
            return sum(
                (-1) ** i
                * math.comb(j, i)
                * math.comb(balls - j, k - i)
                * math.comb(balls, j)
                * Fraction(balls - j, balls) ** steps
                for j in range(1, balls + 1)
                for i in range(k + 1)
            )

        return sum(abs(excess(k)) for k in range(balls + 1)) / 2 ** (balls + 1)

    time = lazy.mixing_time()
    assert from_empty(time) <= Fraction(1, 4) < from_empty(time - 1)
    assert lazy.distance_to_stationarity(time) == from_empty(time)
    assert_digits(lazy.to_float().distance_to_stationarity(900, start=0), from_empty(900))


def test_a_genetic_algorithm_with_rare_mutation():
    model = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=3, mu="1e-12", beta="log(2)")
    assert model.chain().mixing_time() == 763608049931


@pytest.mark.parametrize("mu", ["1/10", "1/2"])
def test_a_reduced_model_equals_its_full_matrix(mu):
    chain = mx.GeneticAlgorithm(mx.Landscape([0, 1]), M=3, mu=mu, beta="log(2)").chain()
    full = mx.MarkovChain(chain.matrix(), states=list(chain.states))
    for start in (None, "0|1|0", mx.UNIFORM, {"0|1|0": "1/3", "1|0|0": "2/3"}):
        expected = full.distance_to_stationarity(range(4), start)
        assert chain.distance_to_stationarity(range(4), start) == expected
    first = full.distance_to_stationarity(0)
    for epsilon in (first, first - Fraction(1, 10**30), "1/4", "0.999"):
        assert chain.mixing_time(epsilon) == full.mixing_time(epsilon)
    assert chain.conductance() == full.conductance()
    laws = [chain.propagate(state, n) for state in ("0|1|0", "1|0|0") for n in (0, 1)]
    for p, q in combinations([*laws, full.stationary_distribution()], 2):
        assert total_variation(p, q) == sum(abs(p[x] - q[x]) for x in p) / 2


def test_total_variation_in_every_kind():
    chain = mx.MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]], states="ab")
    flipped = mx.MarkovChain([["2/3", "1/3"], ["1/2", "1/2"]], states="ba")
    pi = chain.stationary_distribution()
    assert total_variation(pi, flipped.propagate("a", 2)) == Fraction(1, 60)
    assert_digits(total_variation(chain.to_float().propagate("a", 2), pi), Fraction(1, 60))
    bounds = chain.to_float().propagate("a", 2, digits=20)
    assert Fraction(1, 60) in total_variation(bounds, pi)
    assert total_variation(bounds, bounds).lower == 0
    with pytest.raises(mx.InputError, match="different states"):
        total_variation(pi, mx.MarkovChain([[1]]).stationary_distribution())
    with pytest.raises(mx.InputError, match="two Distributions"):
        total_variation(pi, [0.5, 0.5])


@pytest.mark.parametrize("seed", range(8))
def test_conductance_matches_the_definition(seed):
    rows = ergodic_rows(seed)
    pi, states = stationary(rows), range(len(rows))
    expected = min(
        sum(pi[x] * rows[x][y] for x in part for y in states if y not in part) / mass
        for size in range(1, len(rows))
        for part in combinations(states, size)
        if (mass := sum(pi[x] for x in part)) <= Fraction(1, 2)
    )
    chain = mx.MarkovChain(rows)
    assert chain.conductance() == expected
    assert_digits(chain.to_float().conductance(), expected)
    assert expected in chain.to_float().conductance(digits=20)


def test_conductance_at_the_edges():
    assert_digits(mx.MarkovChain([[1.0, 1e-200], [3e-200, 1.0]]).conductance(), 3e-200)
    assert mx.MarkovChain([[0, 1], [0, 1]]).conductance() == math.inf
    with pytest.raises(mx.TooLargeError, match="cuts"):
        mx.MarkovChain(np.ones((2000, 2000)), normalize=True).conductance()


@pytest.mark.parametrize("epsilon", [0, 1, -1, "3/2", "x", float("nan"), None])
def test_bad_epsilon(epsilon):
    with pytest.raises(mx.InputError, match="epsilon"):
        mx.MarkovChain([[1]]).mixing_time(epsilon)


def test_symbolic_and_oversized_chains_are_refused():
    with pytest.raises(mx.InputError, match="give them numbers"):
        mx.MarkovChain([["a", "1 - a"], ["1/2", "1/2"]]).mixing_time()
    chain = mx.SimulatedAnnealing(mx.landscapes.onemax(20), beta=1.0).chain()
    for ask in (chain.mixing_time, chain.conductance, lambda: chain.distance_to_stationarity(3)):
        with pytest.raises(mx.TooLargeError):
            ask()


@pytest.mark.parametrize("shape", ["dense", "sparse", "ring", "near tie", "periodic"])
def test_only_starts_that_may_be_worst_are_followed(shape, monkeypatch):
    size, rng = 12, random.Random(5)
    ring = np.eye(size, dtype=object) * 2 + np.roll(np.eye(size, dtype=object), 1, axis=1)
    weights = np.array(random_rows(rng, size, density=1 if shape == "dense" else 0.3))
    weights = {
        "dense": weights,
        "sparse": weights + ring,
        "ring": ring,
        "near tie": ring + weights / 10**25,
        "periodic": (weights + ring) * (np.add.outer(range(size), range(size)) % 2),
    }[shape]
    chain = mx.MarkovChain(weights.tolist(), normalize=True)
    steps = [0, 1, 2, 7, 40]
    each = [chain.distance_to_stationarity(steps, start) for start in range(size)]
    expected = list(map(max, *each))
    monkeypatch.setattr(
        "markov_exact.chains.transient.worst_starts._screening_pays",
        lambda _, floors, *__: floors.bits < 600,
    )
    assert chain.distance_to_stationarity(steps) == expected
    enclosed = chain.to_float().distance_to_stationarity(steps, digits=40)
    assert all(value in bounds for value, bounds in zip(expected, enclosed, strict=True))


@pytest.mark.parametrize("epsilon", ["1/4", "1e-6", "1e-25"])
def test_mixing_with_few_slow_starts(epsilon):
    weights = np.random.default_rng(3).integers(1, 9, (150, 150))
    weights[[4, 90], [4, 90]] = 1500, 1400
    chain = mx.MarkovChain(weights, normalize=True)
    time = chain.mixing_time(epsilon)
    before, after = chain.to_float().distance_to_stationarity([time - 1, time])
    assert after < float(Fraction(epsilon)) < before


def test_a_hopeless_mixing_time_is_refused_before_any_product(monkeypatch):
    monkeypatch.setattr("markov_exact.chains.transient.threshold_search._guessed_product", None)
    monkeypatch.setattr("markov_exact.chains.transient.threshold_search.Ladder", None)
    with pytest.raises(mx.TooLargeError, match="mixing time"):
        mx.MarkovChain(np.eye(1500) + 1e-100, normalize=True).mixing_time()


def test_rounding_does_not_add_up_along_a_slow_curve():
    up, down, last = 1.1e-4, 0.7e-4, 33_000
    chain = mx.MarkovChain([[1 - up, up], [down, 1 - down]])
    a, b = (Fraction(x) / (Fraction(x) + Fraction(1 - x)) for x in (up, down))
    with mpmath.workdps(40):
        expected = mpmath.mpf(1) * a / (a + b) * (mpmath.mpf(1) * (1 - a - b)) ** last
    assert_digits(chain.distance_to_stationarity(range(0, last + 1, 3), 0)[-1], expected, 12)


@pytest.mark.parametrize("nearness", [1e-2, 1e-4, 1e-9])
def test_a_start_near_the_stationary_law(nearness):
    rng = np.random.default_rng(2)
    chain = mx.MarkovChain(rng.random((30, 30)) + 9 * np.eye(30), normalize=True)
    start = chain.stationary_distribution().to_numpy() * (1 + nearness * rng.random(30))
    start, steps = dict(enumerate(start / start.sum())), [1, 2, 9, 50, 300]
    exact = chain.distance_to_stationarity(steps, start, digits=12)
    for found, bounds in zip(chain.distance_to_stationarity(steps, start), exact, strict=True):
        assert_digits(found, bounds.lower)


@pytest.mark.parametrize("method", ["float search", "fixed-point search"])
def test_each_search_from_one_start(method):
    size = 120  # a step forgets the state with chance 1/50, so the distance is geometric
    chain = mx.MarkovChain(
        np.ones((size, size), int) + 49 * size * np.eye(size, dtype=int), normalize=True
    )
    halting = mx.MarkovChain(np.eye(size) + np.eye(size, k=1) * 3, normalize=True)
    with forcing(falling=method):
        for epsilon in (0.999, 0.99, 0.25, 1e-3):
            expected = math.ceil(math.log(epsilon * size / (size - 1), 49 / 50))
            assert chain.mixing_time(epsilon, start=3) == max(expected, 0)
        for level in (0.1, 0.9):  # a negative binomial law
            expected = 7 + nbinom.ppf(level, 7, 3 / 4)
            assert halting.first_passage([7], start=0).quantile(level) == expected
        assert halting.first_passage([1], start={0: "1/2", 1: "1/2"}).quantile(0.4) == 0


def test_a_periodic_chain_has_no_mixing_time_from_any_start():
    with pytest.raises(mx.NoUniqueAnswerError, match=r"period 2.* from a single state"):
        mx.MarkovChain([[0, 1], [1, 0]]).mixing_time(start=mx.UNIFORM)


def test_a_float_law_is_sharpened_beside_that_of_a_run():
    annealer = mx.SimulatedAnnealing([0, 1, 2, 1.5], temperature=1.0)
    final = annealer.run(60).final
    with mpmath.workdps(50):
        gibbs = [mpmath.exp(-energy) for energy in (0, 1, 2, 1.5)]
        masses = list(map(mpmath.mpf, final.to_numpy().tolist()))
        true = sum(
            abs(x / sum(masses) - y / sum(gibbs)) for x, y in zip(masses, gibbs, strict=True)
        )
    found = mx.total_variation(final, annealer.chain().stationary_distribution())
    assert found == pytest.approx(float(true) / 2, rel=1e-9, abs=0)
