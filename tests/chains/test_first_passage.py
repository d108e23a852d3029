"""First passage from a start law, against sums over the law of the time in plain fractions."""

import math
import pickle
import random
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from helpers import seeds
from scipy.stats import nbinom

import markov_exact as mx

GAMBLER = [[1, 0, 0, 0], ["1/2", 0, "1/2", 0], [0, "1/2", 0, "1/2"], [0, 0, 0, 1]]


def random_case(seed):
    rng = random.Random(seed)
    size = rng.randint(2, 6)

    def law():
        weights = [rng.choice([0, 0, 1, 2, 5]) for _ in range(size)]
        weights[rng.randrange(size)] += 1
        return [F(weight, sum(weights)) for weight in weights]

    rows = [law() for _ in range(size)]
    rows[0] = rows[0] if seed % 2 else [F(x == 0) for x in range(size)]
    return rows, law()


def literal_moments(rows, start):
    """Return P(T < inf), E[T; T < inf] and E[T^2; T < inf] for the last state, by sympy."""
    goal = len(rows) - 1
    alive = {goal}
    for _ in rows:
        alive |= {x for x, row in enumerate(rows) if any(row[y] for y in alive)}
    moving = sorted(alive - {goal})
    if not moving:
        return start[goal], 0, 0
    Q = sympy.Matrix([[rows[x][y] for y in moving] for x in moving])
    N, first = (sympy.eye(len(moving)) - Q).inv(), sympy.Matrix([[start[x] for x in moving]])
    last = sympy.Matrix([rows[x][goal] for x in moving])
    sums = [(first * part * last)[0] for part in (N, N**2, N**3 * (sympy.eye(len(moving)) + Q))]
    chance, mean, square = (F(int(x.p), int(x.q)) for x in sums)
    return start[goal] + chance, mean, square


def literal_arrivals(rows, start, steps):
    """Return P(T <= t) for each t below `steps`."""
    rows, law, found = [*rows[:-1], [0] * (len(rows) - 1) + [1]], start, []
    for _ in range(steps):
        found.append(law[-1])
        law = [sum(m * row[y] for m, row in zip(law, rows, strict=True)) for y in range(len(rows))]
    return found


@pytest.mark.parametrize("seed", seeds(14, 40))
def test_every_answer_in_every_kind_of_number(seed):
    rows, start = random_case(seed)
    chance, mean, square = literal_moments(rows, start)
    arrived = literal_arrivals(rows, start, 30)
    chain = mx.MarkovChain(rows, start=dict(enumerate(start)))
    for each, digits in ((chain, None), (chain.to_float(), None), (chain.to_float(), 25)):

        def agrees(found, true, exact=each is chain, digits=digits):
            if exact or true == math.inf:
                return found == true
            return true in found if digits else found == pytest.approx(true, rel=1e-9, abs=0)

        T = each.first_passage([len(rows) - 1])
        assert agrees(T.probability(digits=digits), chance)
        assert agrees(T.mean(digits=digits), mean if chance == 1 else math.inf)
        assert agrees(T.variance(digits=digits), square - mean**2 if chance == 1 else math.inf)
        assert all(
            map(agrees, T.tail([7, 0, 2], digits=digits), [1 - arrived[t] for t in (7, 0, 2)])
        )
        for q in {F(1, 10), F(1, 2), arrived[3]} - {0, 1}:
            if q <= arrived[-1] or q > chance:
                least = next((t for t, p in enumerate(arrived) if p >= q), math.inf)
                assert T.quantile(q) == least
        if chance:
            given = T.given_arrival()
            assert agrees(given.probability(digits=digits), 1)
            assert agrees(given.mean(digits=digits), mean / chance)
            assert agrees(given.variance(digits=digits), square / chance - (mean / chance) ** 2)
            assert agrees(given.tail(3, digits=digits), 1 - arrived[3] / chance)
            if 0 < (q := arrived[2] / chance) < 1:
                assert given.quantile(q) == arrived.index(arrived[2])


def test_symbols_and_irrational_numbers():
    p = sympy.Symbol("p")
    T = mx.MarkovChain([["1 - p", "p"], [0, 1]]).first_passage([1], {0: "1/2", 1: "1/2"})
    found = T.mean(), T.variance(), T.tail(3)
    true = 1 / (2 * p), (2 - p) / (2 * p**2) - 1 / (4 * p**2), (1 - p) ** 3 / 2
    for value, formula in zip(found, true, strict=True):
        assert value.subs({x: F(2, 7) for x in value.free_symbols}) == formula.subs(p, F(2, 7))
    with pytest.raises(mx.InputError, match="give them numbers"):
        T.quantile("1/2")
    T = mx.MarkovChain([["1 - exp(-1)", "exp(-1)"], [0, 1]], start=0).first_passage([1])
    assert float(T.variance(digits=30)) == pytest.approx(math.e**2 - math.e)
    assert (T.quantile("exp(-1)"), T.quantile(0.99)) == (1, 11)


def test_a_nearly_fixed_time_does_not_cancel():
    rows = {x: {x + 1: 1} for x in range(50)} | {
        50: {50: 1},
        0: {0: F(1, 10**30), 1: 1 - F(1, 10**30)},
    }
    chain = mx.MarkovChain(rows).to_float()
    assert chain.first_passage([50], 0).variance() == pytest.approx(1e-30, rel=1e-9, abs=0)
    assert chain.first_passage([50], 1).variance() == 0
    assert chain.first_passage([50], {1: "1/2", 3: "1/2"}).variance() == pytest.approx(1)


def test_rare_events_keep_their_digits():
    T = mx.MarkovChain([["1 - 1e-20", "1e-20"], [0, 1]]).first_passage([1], 0)
    assert T.quantile("1/2") == 69314718055994530942
    assert float(T.tail(10**22, digits=12)) == pytest.approx(math.exp(-100), rel=1e-11, abs=0)
    rows = [["1/2", "1e-200", 0, "1/2 - 1e-200"], [0, "1/4", "3/4", 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    exact, floats = (
        x.first_passage([2], 0) for x in (mx.MarkovChain(rows), mx.MarkovChain(rows).to_float())
    )
    true = exact.given_arrival().tail(600)
    assert floats.given_arrival().tail(600) == pytest.approx(float(true), rel=1e-9, abs=0)
    assert floats.given_arrival().quantile("1/2") == 3


def test_a_quantile_at_the_chance_of_arriving():
    assert mx.MarkovChain(GAMBLER).first_passage([3], 1).quantile("1/3") == math.inf
    once = mx.MarkovChain([[0, "1/3", "2/3"], [0, 1, 0], [0, 0, 1]])
    assert once.first_passage([1], 0).quantile("1/3") == 1


def test_a_quantile_of_a_chain_too_large_to_square():
    chain = mx.MarkovChain.from_rule(lambda x: [(min(x + 1, 2000), "3/4"), (x, mx.REST)], 0)
    with mx.memory_limit("40MB"):
        assert chain.first_passage([2000]).quantile("0.9") == 2000 + nbinom.ppf(0.9, 2000, 0.75)


def test_a_time_need_not_be_whole():
    T = mx.MarkovChain([["1/2", "1/2"], [0, 1]]).first_passage([1], 0)
    assert T.tail([2.9, "exp(1)", "5/2"]) == [F(1, 4)] * 3


def test_refusals():
    T = mx.MarkovChain(GAMBLER).first_passage([3], 0)
    with pytest.raises(mx.NoUniqueAnswerError, match="cannot be reached"):
        T.given_arrival()
    with pytest.raises(mx.InputError, match="at least 0"):
        T.tail(-1)
    with pytest.raises(mx.InputError, match="between 0 and 1"):
        T.quantile(50)
    with pytest.raises(mx.UnknownNameError):
        mx.MarkovChain(GAMBLER, start=7)


def test_a_lumped_chain_keeps_the_start():
    annealer = mx.SimulatedAnnealing(mx.landscapes.onemax(4), beta="log(3)")
    chain = annealer.chain()
    levels = chain.lump(
        partition=[[x for x in chain.states if x.count("1") == k] for k in range(5)]
    )
    T = pickle.loads(pickle.dumps(levels.first_passage("optimal")))
    assert T.mean() == annealer.runtime().mean() == chain.hitting_times("optimal").mean()
    assert T.variance() == annealer.runtime().variance()


@pytest.mark.parametrize("mu", ["1/10", 0.1])
def test_the_runtime_of_a_reduced_chain(mu):
    ga = mx.GeneticAlgorithm(mx.landscapes.onemax(3), M=3, mu=mu, beta="log(2)")
    T, chain = ga.runtime(), ga.chain()
    means, spreads = chain.hitting_times("has_optimum"), chain.hitting_time_variances("has_optimum")
    square = sum(spreads[x] + means[x] ** 2 for x in chain.states) / chain.n_states
    law = chain.hitting_time_distribution("has_optimum", mx.UNIFORM, 4)
    found = T.mean(), T.variance(), T.tail(4)
    assert found == pytest.approx((means.mean(), square - means.mean() ** 2, 1 - sum(law)))


def coin(p):
    return mx.MarkovChain([[1 - p, p], [0, 1]], start=0)


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("runtime == 1/p", "proved"),
        ("hitting_time == 1/p", "proved"),
        ("runtime_variance == (1 - p)/p**2", "proved"),
        ("runtime_tail <= 1 - p", "proved"),
        ("p_target == 1 - runtime_tail", "proved"),
        ("runtime <= 10", "refuted"),
    ],
)
def test_claims_start_from_the_chains_start(statement, status):
    keys = {"steps": 3} if "tail" in statement else {}
    assert mx.check(statement, model=coin, p="(0, 1)", target=[1], **keys).status == status


def test_a_claim_covers_only_where_the_start_is_a_law():
    def model(p):
        return mx.MarkovChain([["1/2", "1/2"], [0, 1]], start={0: 2 * p, 1: 1 - 2 * p})

    assert mx.check("runtime == 4*p", model=model, p="[0, 1/2]", target=[1]).status == "proved"
    with pytest.raises(mx.InputError, match="negative"):
        mx.check("runtime == 4*p", model=model, p="(0, 0.5001)", target=[1])


def test_the_tail_of_a_float_chain_needs_no_balls(monkeypatch):
    rows = np.random.default_rng(0).random((40, 40))
    rows /= rows.sum(axis=1, keepdims=True)
    monkeypatch.setattr("markov_exact.chains.operators.rounded_balls", None)
    passage = mx.MarkovChain(rows).first_passage([0], start=1)
    tails = [np.linalg.matrix_power(rows[1:, 1:], t)[0].sum() for t in range(200)]
    assert passage.tail(150) == pytest.approx(tails[150], rel=1e-11)
    for level in (0.01, 0.5, 0.55, 0.9):
        assert passage.quantile(level) == np.argmax(np.array(tails) <= 1 - level)
