"""The report's plan, the true number of generations, and the tests for a schedule."""

import math
import pickle
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from flint import arb_mat, fmpq, fmpq_mat
from helpers import assert_digits, seeds
from reference import oracle

import markov_exact as mx
from markov_exact.arithmetic.precision import working_precision
from markov_exact.theory.planning import guarantees, least_generations, plan


def literal(costs, M, mu, w):
    """Return the names, K, and which populations hold no optimum."""
    L = len(costs).bit_length() - 1
    energy = dict(zip(oracle.genomes(L), costs, strict=True))
    names, K = oracle.ga_matrix(L, M, energy, mu, w)
    return names, K, [all(energy[g] > min(costs) for g in x.split("|")) for x in names]


def failures(costs, M, mu, w, start, steps):
    names, K, fails = literal(costs, M, mu, w)
    law, found = np.array([Fraction(start.get(x, 0)) for x in names]), []
    for _ in range(steps + 1):
        found.append(law[fails].sum())
        law = np.array(K) @ law
    return found


def test_the_small_example():
    found = plan(M=2, epsilon="0.1", landscape=[1, 0], start="0|0")
    assert (found.mu, found.generations, found.evaluations) == (Fraction(1, 80), 120, 242)
    assert float(found.beta) == pytest.approx(math.log(160))
    series = failures([1, 0], 2, "1/80", "1/160", {"0|0": 1}, 120)
    least = next(n for n, q in enumerate(series) if q <= Fraction(1, 10))
    assert (found.least_generations, found.least_evaluations) == (least, 2 * (least + 1))
    assert pickle.loads(pickle.dumps(found)).least_generations == least


def test_where_doubles_fail():
    found = plan(4, 5, 5, 1, "0.01")
    with mpmath.workdps(120):
        mu = mpmath.mpf(1) / 100 / (2 * 8**5)
        count = mpmath.ceil(mpmath.log(200) / -mpmath.log((1 - mu**4) ** 5))
        assert found.generations == int(count)
        assert_digits(found.beta, mpmath.log(5 / (4 * mu)), 15)
    assert f"{found.evaluations:.1e}" == "9.8e+27"
    assert plan(4, 5, 5, 1, 0.01).mu == pytest.approx(float(mu))
    assert plan(30, 40, delta="1e-3", epsilon="1e-9", crossover="uniform").J == 42


def test_a_count_past_ten_to_the_27():
    found = plan(M=3, epsilon="1e-12", landscape=[0, 2, 2, -1], start="00|00|00")
    least = found.least_generations
    assert 10**27 < least < found.generations
    names, K, fails = literal([0, 2, 2, -1], 3, found.mu, 2 * found.mu / 3)
    # Equal multisets are merged, which keeps the powers quick.
    kinds = sorted({tuple(sorted(x.split("|"))) for x in names})
    of = [kinds.index(tuple(sorted(x.split("|")))) for x in names]
    small = fmpq_mat(len(kinds), len(kinds))
    for column in range(len(kinds)):
        for y, row in enumerate(K):
            small[of[y], column] += fmpq(*row[of.index(column)].as_integer_ratio())
    failing = {kind for kind, fail in zip(of, fails, strict=True) if fail}
    with working_precision(400):
        high, low = divmod(least - 1, 2**50)  # flint takes no exponent past a word
        step = arb_mat(small)
        before = (step**2**50) ** high * step**low
        q = [sum(power[kind, 0] for kind in failing) for power in (before, step * before)]
        assert q[0] > fmpq(1, 10**12) >= q[1]


def test_a_dip_that_does_not_last():
    """Nearly every bit flips, so the first step lands on the optimum and the next leaves it."""
    series = failures([0, 0, 0, -1], 2, "9/10", "9/10", {"00|00": 1}, 12)
    assert series[1] < Fraction(1, 20) < min(series[2:])
    ga = mx.GeneticAlgorithm([0, 0, 0, -1], 2, "9/10", "log(10/9)")
    assert least_generations(ga, "1/20", "00|00") == 1
    assert least_generations(ga, "1/20", "01|01") == math.inf


@pytest.mark.parametrize("seed", range(12))
def test_the_first_crossing_with_ties(seed):
    rng = random.Random(seed)
    costs, start = [rng.randrange(3) for _ in range(3)] + [-1], rng.choice(["00|01", "10|10"])
    mu, w = Fraction(rng.choice([1, 2, 10, 17]), 20), Fraction(1, rng.choice([1, 2, 5]))
    series = failures(costs, 2, mu, w, {start: 1}, 14)
    ga, value = mx.GeneticAlgorithm(costs, 2, mu, f"-log({w})"), series[rng.randrange(1, 9)]
    for epsilon in (value, value + Fraction(1, 10**40), value - Fraction(1, 10**40)):
        expected = next((n for n, q in enumerate(series) if q <= epsilon), None)
        found = least_generations(ga, epsilon, start)
        assert found > 14 if expected is None else found == expected


def test_an_irrational_plan_on_a_symmetric_landscape():
    found = plan(M=6, epsilon="0.01", landscape=mx.landscapes.onemax(2), start="00|" * 5 + "00")
    least = found.least_generations
    series = found.model.run(least, "00|" * 5 + "00").probability("no_optimum")
    assert series[:-1].min() > 0.01 >= series[-1]


def test_the_schedule_example():
    def held(alpha, b=1):
        return {name for name, test in guarantees(2, 3, alpha, b, 1).items() if test.holds}

    assert held("1/4") == {"tracking", "concentration", "convergence", "all_optimal", "success"}
    assert guarantees(2, 3, "1/4", 1, 1)["convergence"].rate == Fraction(1, 4)
    assert held("1/3") == held("0.4") == held("1/2") == {"concentration", "success"}
    assert held("0.51") == {"concentration"}
    assert held("1/4", b="2/3") == {"tracking"}
    assert held("1/3", b=None) == {"tracking"}
    assert guarantees(2, 3, "1/3")["tracking"].rate is None
    assert guarantees(2, 3, 2, 1, 1)["success"].status == "not guaranteed"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"M": 2}, "M > L"),
        ({"J": 2}, "J must be a whole number, at least 3"),
        ({"epsilon": 1}, "between 0 and 1"),
        ({"delta": None}, "delta is missing"),
        ({"delta": 2, "landscape": [2, 1, 1, 0]}, "above the landscape's own"),
        ({"landscape": [1, 0]}, "but L is 2"),
        ({"crossover": lambda parents: parents[:1]}, "every parent"),
    ],
)
def test_bad_plans(given, message):
    with pytest.raises(mx.InputError, match=message):
        plan(**{"L": 2, "M": 3, "delta": 1, "epsilon": "0.1"} | given)


@pytest.mark.slow
def test_a_larger_chain_against_certified_propagation():
    found = plan(M=5, epsilon="1e-24", landscape=[0, 2, 3, -1])
    chain, least = found.model.chain().to_float(), found.least_generations
    before, after = (chain.propagate(mx.UNIFORM, n, digits=60) for n in (least - 1, least))
    wanted = 1 - Fraction(1, 10**24)
    assert before.probability("has_optimum") < wanted < after.probability("has_optimum")


@pytest.mark.parametrize("seed", seeds(5, 16))
def test_a_threshold_that_is_the_limit(seed):
    rng = random.Random(seed)
    costs, start = [rng.randrange(3) for _ in range(3)] + [-1], rng.choice(["00|01", "10|10"])
    mu, w = Fraction(rng.choice([2, 5, 14]), 20), Fraction(1, rng.choice([1, 2, 5]))
    _, K, fails = literal(costs, 2, mu, w)
    limit = np.array(oracle.stationary(K))[fails].sum()
    series = failures(costs, 2, mu, w, {start: 1}, 40)
    expected = next((n for n, q in enumerate(series) if q <= limit), math.inf)
    ga = mx.GeneticAlgorithm(costs, 2, mu, f"-log({w})")
    assert least_generations(ga, limit, start) == expected


@pytest.mark.parametrize("mu", ["1/10", "1e-30", "sqrt(2)/10", 0.125])
def test_a_limit_that_is_never_reached(mu):
    """With one parent, q_n = (1 + (1 - 2 mu)**n) / 2."""
    ga = mx.GeneticAlgorithm([1, 0], 1, mu, 0)
    assert least_generations(ga, "1/2", "0") == math.inf
    assert least_generations(ga, "1/2", "1") == 0


def test_a_limit_with_repeated_and_hidden_eigenvalues():
    """Without selection a string is optimal with chance (1 - (4/5)**n)**3 / 8, from 000."""
    ga = mx.GeneticAlgorithm(mx.landscapes.onemax(3), 1, "1/10", 0)
    assert least_generations(ga, "7/8", "000") == math.inf
    crossing = next(
        n for n in range(999) if (1 - Fraction(4, 5) ** n) ** 3 >= 1 - Fraction(8, 10**50)
    )
    assert least_generations(ga, "7/8 + 1e-50", "000") == crossing


def test_an_irrational_limit():
    """With w = exp(-1), the parents 0|1 give a child 0 with chance (3 w + 1) / (4 (1 + w))."""
    p = "((3*exp(-1) + 1) / (4*(1 + exp(-1))))"
    # Balance of 0|0, the mixed pairs and 1|1, by their spanning trees.
    out, back = f"{p}**2", f"(1 - {p})**2"
    trees = [
        f"({out}*7/16 + {back}/16)",
        "(7/16*7/16 - 1/16*1/16)",
        f"({back}*7/16 + {out}/16)",
    ]
    limit = f"{trees[0]} / ({' + '.join(trees)})"
    ga = mx.GeneticAlgorithm([1, 0], 2, "1/4", 1)
    assert least_generations(ga, limit, "0|0") == math.inf
