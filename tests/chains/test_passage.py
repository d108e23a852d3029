"""Hitting probabilities, times, variances, distributions, rewards and committors."""

import json
import math
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy
from chains import passage_reference as reference
from chains.passage_reference import assert_same, build, each_form
from helpers import QVBS, assert_digits, each_hard_chain, fraction, random_rows, seeds, slow

import markov_exact as mx


def exact_rows(floats):
    rows = [[Fraction(p) for p in row] for row in floats]
    return [[p / sum(row) for p in row] for row in rows]


@each_hard_chain
def test_hard_hitting_times(case):
    expected = case["expect"]["hitting_time"]
    times = [math.inf if time == "inf" else fraction(time) for time in expected["times"]]
    assert_same(mx.MarkovChain(case["rows"]).hitting_times(expected["target"]), times)


@each_hard_chain
def test_hard_hitting_times_from_floats(case):
    floats = [[float(fraction(p)) for p in row] for row in case["rows"]]
    target = case["expect"]["hitting_time"]["target"]
    times = reference.accumulated(exact_rows(floats), target, [1] * len(floats))
    if any(2**1024 < time < math.inf for time in times):
        with pytest.raises(mx.FloatRangeError):
            mx.MarkovChain(floats).hitting_times(target)
    else:
        assert_same(mx.MarkovChain(floats).hitting_times(target), times)


@each_form
@pytest.mark.parametrize("seed", seeds(3, 8))
def test_random_chains(form, seed):
    rng = random.Random(seed)
    size = rng.randint(3, 14)
    rows = random_rows(rng, size, density=rng.choice([0.05, 0.15, 1]))
    chain, (source, *target) = build(rows, form), rng.sample(range(size), rng.randint(2, 3))
    assert_same(chain.hitting_probabilities(target), reference.hitting_probabilities(rows, target))
    committor = reference.hitting_probabilities(rows, target, [source])
    assert_same(chain.forward_committor([source], target), committor)

    times = reference.accumulated(rows, target, [1] * size)
    assert_same(chain.hitting_times(target), times)
    squares = reference.accumulated(rows, target, 2 * times - 1)
    variances = [s if s == math.inf else s - t * t for s, t in zip(squares, times, strict=True)]
    assert_same(chain.hitting_time_variances(target), variances)
    reward = [Fraction(rng.randint(-3, 3), 2) for _ in rows]
    assert_same(chain.expected_rewards(reward, target), reference.accumulated(rows, target, reward))

    stopped, law, arrived = np.array(rows), np.full(size, Fraction(1, size)), [0]
    stopped[target] = reference.identity(size)[target]
    for _ in range(6):
        arrived.append(law[target].sum())
        law = law @ stopped
    assert_same(chain.hitting_time_distribution(target, mx.UNIFORM, 5), np.diff(arrived))


def test_gamblers_ruin():
    chain, ratio = mx.MarkovChain(reference.walk(300, Fraction(2, 5))), Fraction(3, 2)
    wins = [(ratio**k - 1) / (ratio**300 - 1) for k in range(301)]
    durations = [5 * (k - 300 * win) for k, win in enumerate(wins)]
    for form in (chain, chain.to_float()):
        assert_same(form.hitting_probabilities([300]), wins)
        assert_same(form.absorption_times(), durations)


def test_fair_game_has_the_known_variance():
    chain = mx.MarkovChain(reference.walk(200, 0.5))
    variances = [Fraction(k * (200 - k) * (k**2 + (200 - k) ** 2 - 2), 3) for k in range(201)]
    assert_same(chain.hitting_time_variances([0, 200]), variances)


def test_gamblers_ruin_with_a_symbol():
    p = sympy.Symbol("p")
    wins = mx.MarkovChain(reference.walk(12, p)).hitting_probabilities([12])
    assert sympy.cancel(wins[5] - ((1 / p - 1) ** 5 - 1) / ((1 / p - 1) ** 12 - 1)) == 0


def leading_ones(length, rate):
    """The (1+1) EA: flip each bit with `rate`, and keep the child unless it is worse."""
    strings = ["".join(bits) for bits in product("01", repeat=length)]
    rows = {x: dict.fromkeys(strings, 0) for x in strings}
    for x, y in product(strings, strings):
        flips = sum(a != b for a, b in zip(x, y, strict=True))
        kept = y if (y + "0").index("0") >= (x + "0").index("0") else x
        rows[x][kept] += rate**flips * (1 - rate) ** (length - flips)
    return mx.MarkovChain(rows)


@pytest.mark.parametrize(("length", "rate"), [(7, Fraction(1, 7)), (3, sympy.Symbol("p"))])
def test_leading_ones(length, rate):
    mean = sum(leading_ones(length, rate).hitting_times(["1" * length]).values()) / 2**length
    assert sympy.cancel(mean - ((1 - rate) ** (1 - length) - (1 - rate)) / (2 * rate**2)) == 0


def test_nearly_fixed_time_keeps_its_variance():
    rows = [[1e-18, 1.0, 0, 0], [0, 0, 1.0, 0], [0, 0, 0, 1.0], [0, 0, 0, 1.0]]
    stay = exact_rows(rows)[0][0]
    variances = mx.MarkovChain(rows).hitting_time_variances([3])
    assert_same(variances, [stay / (1 - stay) ** 2, 0, 0, 0])


def test_rewards_that_cancel():
    chain = mx.MarkovChain([[0, 1.0, 0], [0, 0, 1.0], [0, 0, 1.0]], rewards={"net": [1, -1, 5]})
    assert_same(chain.expected_rewards("net", [2]), [0, -1, 0])
    assert_digits(chain.expected_rewards({0: "1 + 1e-30", 1: -1}, [2])[0], "1e-30")


def test_the_kind_of_the_reward_counts():
    chain = mx.MarkovChain([["1/2", "1/2"], [0, 1]])
    assert chain.expected_rewards({0: "c"}, [1])[0] == 2 * sympy.Symbol("c")
    assert isinstance(chain.expected_rewards({0: 0.25}, [1])[0], float)


def test_a_long_tail_underflows_gently():
    law = mx.MarkovChain([[0.25, 0.75], [0, 1.0]]).hitting_time_distribution([1], 0, 2000)
    assert_same(law, [0] + [Fraction(3, 4**k) for k in range(1, 2001)])


def test_empty_and_whole_targets():
    chain = mx.MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]])
    assert_same(chain.hitting_times([]), [math.inf] * 2)
    assert_same(chain.hitting_probabilities([]), [0, 0])
    assert_same(chain.hitting_time_variances([0, 1]), [0, 0])
    assert chain.hitting_time_distribution([], 0, 1) == [0, 0]


@pytest.mark.parametrize(("mu", "beta"), [("1/10", "log(2)"), (0.1, 0.7), ("1/10", 1)])
@pytest.mark.parametrize("target", ["has_optimum", ["01|11|00"]])
def test_a_reduced_model_agrees_with_its_matrix(mu, beta, target):
    model = mx.GeneticAlgorithm(mx.Landscape([2, 1, 3, 0]), M=3, mu=mu, beta=beta).chain()
    matrix = model.matrix() if model.kind == "rational" else model.to_float().matrix()
    full = mx.MarkovChain(matrix, model.states, {k: list(v) for k, v in model.labels.items()})
    for ask in (
        lambda chain: chain.hitting_times(target).to_numpy(),
        lambda chain: chain.hitting_time_variances(target).to_numpy(),
        lambda chain: chain.hitting_time_distribution(target, "11|01|00", 3),
        lambda chain: chain.expected_rewards({"00|01|00": 2, "10|00|00": -1}, target).to_numpy(),
        lambda chain: chain.forward_committor(["00|10|00"], target).to_numpy(),
        lambda chain: chain.backward_committor(["00|10|00"], target).to_numpy(),
    ):
        found, expected = np.array(ask(model)), np.array(ask(full))
        if model.kind == "rational":
            assert np.array_equal(found, expected)
        np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=1e-10)


def test_bad_input():
    chain = mx.MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]], rewards={"cost": [1, 2]})
    with pytest.raises(mx.InputError, match="did you mean 'cost'"):
        chain.expected_rewards("cots", [1])
    with pytest.raises(mx.InputError, match="disjoint"):
        chain.forward_committor([0], [0, 1])
    with pytest.raises(mx.InputError, match="steps"):
        chain.hitting_time_distribution([1], 0, -1)
    with pytest.raises(mx.TooLargeError):
        chain.hitting_time_distribution([1], 0, 10**400)


@pytest.mark.skipif(not QVBS.is_dir(), reason="the benchmark models are not here")
@pytest.mark.parametrize(
    "name", ["haddad-monmege-100", "leader_sync-5-4", "brp-64-5", slow("crowds-5-10"), "herman-9"]
)
def test_published_benchmark_values(name):
    model = json.loads((QVBS / "index.json").read_text())[name]
    chain = mx.read_chain(QVBS / model["file"])
    for result in model["results"]:
        for form in (chain, chain.to_float()):
            if result["kind"] == "reach_probability":
                values = form.hitting_probabilities(result["label"])
            elif result["kind"] == "expected_steps":
                values = form.hitting_times(result["label"])
            else:
                values = form.expected_rewards(result["reward_model"], result["label"])
            largest = max(values[state] for state in chain.labels["init"])
            assert_same([largest], [fraction(result["value"])])
