import math
import pickle
import random
from fractions import Fraction

import mpmath
import networkx as nx
import pytest
import sympy
from helpers import assert_digits, each_hard_chain, fraction, random_rows
from reference import oracle

import markov_exact as mx


@each_hard_chain
def test_hard_chains(case):
    chain, expected = mx.MarkovChain(case["rows"]), case["expect"]
    assert chain.recurrent_classes() == expected["recurrent_classes"]
    if "period" in expected:
        assert chain.period() == expected["period"]
    laws = [[fraction(p) for p in law] for law in expected["stationary"]]
    assert [list(law.values()) for law in chain.stationary_distributions()] == laws
    for result, law in zip(chain.to_float().stationary_distributions(), laws, strict=True):
        for state, probability in enumerate(law):
            assert_digits(result[state], probability)


def test_classes_and_periods_agree_with_networkx():
    rng = random.Random(3)
    for _ in range(150):
        rows = random_rows(rng, rng.randint(1, 9), density=rng.choice([0, 0.1, 0.2]))
        chain = mx.MarkovChain(rows)
        graph = nx.DiGraph((x, y) for x, row in enumerate(rows) for y, p in enumerate(row) if p)
        classes = sorted(map(sorted, nx.strongly_connected_components(graph)))
        closed = sorted(map(sorted, nx.attracting_components(graph)))
        assert chain.communicating_classes() == classes
        assert chain.recurrent_classes() == closed
        assert chain.transient_classes() == [part for part in classes if part not in closed]
        assert chain.is_irreducible() == (len(classes) == 1)
        periods = [math.gcd(*map(len, nx.simple_cycles(graph.subgraph(part)))) for part in closed]
        assert chain.period() == math.lcm(*periods)
        if len(closed) == 1:
            cycle = chain.cyclic_classes()
            assert len(cycle) == periods[0] and closed[0][0] in cycle[0]
            for here, there in zip(cycle, cycle[1:] + cycle[:1], strict=True):
                assert {y for x in here for y in graph[x]} == set(there)


def test_two_closed_classes_have_no_single_law():
    with pytest.raises(mx.NoUniqueAnswerError, match=r"stationary_distributions\(\)"):
        mx.MarkovChain([[1, 0], [0, 1]]).stationary_distribution()


def test_the_four_kinds_agree():
    rng, t = random.Random(4), sympy.Symbol("t")
    for size in (2, 3, 5):
        first, second = random_rows(rng, size), random_rows(rng, size, density=0.4)

        def blend(share, first=first, second=second):
            pairs = zip(first, second, strict=True)
            return [
                [f"{share}*{p} + (1-{share})*{q}" for p, q in zip(*x, strict=True)] for x in pairs
            ]

        exact = mx.MarkovChain(blend("1/4"))
        expected = oracle.stationary(exact.matrix("columns").tolist())
        symbolic = mx.MarkovChain(blend("t")).stationary_distribution()
        irrational = mx.MarkovChain(blend("exp(-1)")).stationary_distribution(digits=40)
        floats = mx.MarkovChain(exact.matrix().astype(float)).stationary_distribution()
        assert list(exact.stationary_distribution().values()) == expected
        for state, probability in enumerate(expected):
            assert symbolic[state].subs(t, sympy.Rational(1, 4)) == probability
            assert_digits(floats[state], probability)
            with mpmath.workdps(150):
                value = sympy.lambdify(t, symbolic[state], "mpmath")(mpmath.exp(-1))
                assert_digits(irrational[state], value, 40)


def test_digits_certify_a_float_chain():
    law = mx.MarkovChain([[0.9, 0.1], [0.3, 0.7]]).stationary_distribution(digits=40)
    out, back = (Fraction(p) / (Fraction(p) + Fraction(q)) for p, q in [(0.1, 0.9), (0.3, 0.7)])
    assert back / (out + back) in law[0] and law[0].is_narrow(40)


def test_targets():
    rows = [[1 - 1e-30, 1e-30], [0.5, 0.5]]
    law = mx.MarkovChain(rows, states="ab", labels={"home": ["a"]}).stationary_distribution()
    assert law.probability("home") == law.probability({"a"}) == 1.0 and law.probability([]) == 0
    assert_digits(law.probability_outside("home"), 2e-30)
    assert law.get("c") is None
    with pytest.raises(mx.InputError, match=r"write \['a'\]"):
        law.probability("a")
    with pytest.raises(mx.InputError, match="did you mean 'home'"):
        law.probability("hone")


def test_a_mean_that_cancels():
    chain = mx.MarkovChain([[0, 0, 1.0], [0, 0, 1.0], [0, 0, 1.0]])
    assert_digits(chain.expected_rewards([1, -2, 0], [2]).mean(), Fraction(-1, 3))
    rewards = ["1/3 + 1e-14", "-1/3", 0]
    for digits in (None, 15):
        values = pickle.loads(pickle.dumps(chain.expected_rewards(rewards, [2], digits=digits)))
        assert_digits(values.mean(), Fraction(1, 3 * 10**14))
    assert chain.expected_rewards([1, -2, 0], [0, 1]).mean() == math.inf


@pytest.mark.parametrize("digits", [None, 15])
@pytest.mark.parametrize("extra", [0, Fraction(1, 2**40)])
def test_the_mean_reward_of_a_symmetric_walk(digits, extra):
    size = 21
    rows = [[(abs(x - y) == 1) * 1.0 for y in range(size)] for x in range(size)]
    chain = mx.MarkovChain(rows, normalize=True)
    rewards = [-1 + extra] * 10 + [extra] + [1 + extra] * 10
    mean = chain.expected_rewards(rewards, [0, size - 1], digits=digits).mean()
    expected = extra * sum(x * (size - 1 - x) for x in range(size)) / size
    assert mean == 0 if not extra else abs(float(mean) / expected - 1) < 1e-9
    assert chain.stationary_derivative({1: {0: 0.1, 2: -0.1}}, digits=digits).mean() == 0
