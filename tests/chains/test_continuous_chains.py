"""Chains in continuous time, against published values, closed forms and mpmath."""

import json
import math
import pickle
import random
from fractions import Fraction as F
from pathlib import Path

import mpmath
import networkx
import numpy as np
import pandas
import pytest
import scipy.sparse
import sympy

import markov_exact as mx

TEXTBOOK = Path(__file__).parents[1] / "reference" / "textbook.json"
VALUES = {entry["id"]: entry["value"] for entry in json.loads(TEXTBOOK.read_text())}
GENERATOR = [[-3, 1, 2], [4, -4, 0], [0, 5, -5]]
RATES = [[0, 1, 2], [4, 0, 0], [0, 5, 0]]
EDGES = [("a", "b", 1), ("a", "c", 2), ("b", "a", 4), ("c", "b", 5)]


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(80):
        yield


def close(found, expected, digits=9):
    found = found.midpoint if isinstance(found, mx.Interval) else found
    found, expected = (mpmath.mpmathify(x) for x in (found, expected))
    return abs(found - expected) <= abs(expected) / 10**digits


def tandem(c, number=F):
    first_phase, direct, second_phase, service = map(number, ("0.2", "1.8", "2", "4"))

    def rule(state):
        first, phase, second = state
        if first < c:
            yield (first + 1, phase, second), 4 * c
        if first and phase == 1:
            yield (first, 2, second), first_phase
        if first and second < c:
            yield (first - 1, 1, second + 1), direct if phase == 1 else second_phase
        if second:
            yield (first, phase, second - 1), service

    labels = {"first_full": lambda x: x[0] == c, "full": [(c, 2, c)]}
    return mx.ContinuousChain.from_rule(rule, (0, 1, 0), labels, {"n": lambda x: x[0] + x[2]})


def tmr(failure, repair):
    return mx.ContinuousChain({3: {2: 3 * failure}, 2: {3: repair, 1: 2 * failure}}, start=3)


def test_the_long_run_of_the_tandem_queue_is_exact():
    customers = tandem(5).stationary_distribution().expectation("n")
    assert customers == F(VALUES["tandem5-customers-exact"])


@pytest.mark.parametrize(("c", "number"), [(5, F), (5, float), (31, float)])
def test_the_tandem_queue(c, number):
    queue, (steady, early, first_full, _) = tandem(c, number), VALUES[f"tandem{c}"]
    assert close(queue.stationary_distribution().expectation("n"), steady, 6)
    assert close(queue.evolve(queue.start, "0.2").expectation("n"), early, 9)
    assert close(queue.first_passage("first_full").probability(within="0.2"), first_full, 9)


@pytest.mark.parametrize("c", [5, pytest.param(31, marks=pytest.mark.slow)])
def test_the_tandem_queue_over_a_long_time(c):
    found = tandem(c, float).first_passage("full").probability(within=1000)
    assert close(found, VALUES[f"tandem{c}"][3], 8)


def test_norris():
    rates = {0: {1: "1/2", 2: "1/2"}, 1: {0: "1/4", 3: "1/4"}, 2: {0: "1/6", 3: "1/6"}, 3: {}}
    times = mx.ContinuousChain(rates).hitting_times([3])
    assert [times[0], times[1]] == list(map(F, VALUES["norris-ctmc"]))


def test_the_mean_time_to_failure_in_every_kind_of_number():
    assert tmr(F("1e-9"), F("0.1")).hitting_times([1])[3] == F(VALUES["tmr-mttf"])
    assert close(tmr(1e-9, 0.1).first_passage([1]).mean(), VALUES["tmr-mttf"])
    a, b = sympy.symbols("a b")
    assert sympy.cancel(tmr(a, b).hitting_times([1])[3] - (5 * a + b) / (6 * a**2)) == 0
    assert sympy.cancel(tmr(a, b).first_passage([1]).mean() - (5 * a + b) / (6 * a**2)) == 0
    assert close(tmr(sympy.sqrt(2), 1).hitting_times([1])[3], (5 * mpmath.sqrt(2) + 1) / 12, 14)


@pytest.mark.parametrize("number", [F, float])
def test_stiff_rates_at_a_long_time(number):
    failure, repair = number("1e-9"), number(1)
    chain = tmr(failure, repair)
    a, b = (mpmath.mpmathify(F(x)) for x in (3 * failure, 2 * failure))
    root = mpmath.sqrt((a + b + 1) ** 2 - 4 * a * b)
    slow, fast = (a + b + 1 - root) / 2, (a + b + 1 + root) / 2

    def tail(t):
        return (fast * mpmath.exp(-slow * t) - slow * mpmath.exp(-fast * t)) / root

    passage, times = chain.first_passage([1]), [10**16, 1, 10**19]
    assert all(map(close, passage.tail(times), map(tail, times)))
    assert close(passage.probability(within=1), 1 - tail(1))
    assert close(chain.evolve(3, 10**16)[1], 1 - tail(10**16))
    assert close(passage.variance(), slow**-2 + fast**-2)
    assert close(passage.quantile("1/2"), mpmath.log(2 * fast / root) / slow)
    assert close(chain.spectral_gap(), slow)


def test_float_rates_are_not_rounded():
    chain = mx.ContinuousChain([[0, 0.1, 1e-30], [0.7, 0, 0], [0, 0, 0]])
    expected = (1 + F(0.1) / F(0.7)) / F(1e-30)
    assert expected in chain.hitting_times([2], digits=60)[0]
    assert F(0.1) in chain.transitions(digits=60)[0][2]


@pytest.mark.parametrize("seed", range(6))
def test_random_generators_against_mpmath(seed):
    rng, size = random.Random(seed), 4
    number = float if seed % 2 else F
    rates = [
        [number(rng.randint(1, 9) * F(10) ** rng.randint(-4, 1)) * (x != y) for y in range(size)]
        for x in range(size)
    ]
    chain = mx.ContinuousChain(rates, start={0: "1/3", 1: "2/3"})
    q = mpmath.matrix([[mpmath.mpmathify(F(x)) for x in row] for row in rates])
    q -= mpmath.diag(list(q * mpmath.ones(size, 1)))
    first, inner = mpmath.matrix([[mpmath.mpf(1) / 3, mpmath.mpf(2) / 3, 0, 0]]), q[:3, :3]

    for time, law in zip([3, 0.5], chain.evolve(chain.start, [3, "1/2"]), strict=True):
        assert all(map(close, law.values(), first * mpmath.expm(q * time)))
    assert close(chain.spectral_gap(), sorted(-x.real for x in mpmath.eig(q)[0])[1])
    means = mpmath.lu_solve(-inner, mpmath.ones(3, 1))
    assert all(map(close, chain.hitting_times([3]).values(), means))
    earned = mpmath.lu_solve(-inner, mpmath.matrix([2, -1, 0]))
    assert all(map(close, chain.expected_rewards([2, -1, 0, 7], [3]).values(), earned))
    passage, mean = chain.first_passage([3]), (first[:, :3] * means)[0]
    second = 2 * (first[:, :3] * mpmath.lu_solve(-inner, means))[0]
    assert close(passage.mean(), mean)
    assert close(passage.variance(), second - mean**2)
    time = mpmath.mpmathify(passage.quantile("0.9", digits=12).midpoint)
    assert close(sum(first[:, :3] * mpmath.expm(inner * time)), "0.1")


def test_a_target_that_may_be_missed():
    chain = mx.ContinuousChain({"s": {"won": 1, "lost": 3}}, start={"s": "4/5", "won": "1/5"})
    passage = chain.first_passage(["won"])
    given = passage.given_arrival()
    assert (passage.probability(), passage.mean()) == (F(2, 5), math.inf)
    assert (given.mean(), given.variance()) == (F(1, 8), F(3, 64))
    assert close(passage.tail(1), (3 + mpmath.exp(-4)) / 5)
    assert close(given.probability(within=1), 1 - mpmath.exp(-4) / 2)
    assert (passage.quantile("1/5"), passage.quantile("2/5")) == (0, math.inf)
    assert close(passage.quantile("3/10"), mpmath.log(2) / 4, 14)
    assert close(given.quantile("3/4"), mpmath.log(2) / 4, 14)
    assert chain.limit_distribution("s")["won"] == chain.hitting_probabilities(["won"])["s"] == 0.25
    assert (chain.spectral_gap(), chain.relaxation_time()) == (0, math.inf)


@pytest.mark.parametrize(
    ("q", "expected"), [("1 - exp(-1)", 1), ("1e-300", "1e-300"), ("1 - exp(-700)", 700)]
)
def test_extreme_quantiles(q, expected):
    passage = mx.ContinuousChain([[0, 1], [0, 0]]).first_passage([1], 0)
    assert F(expected) in passage.quantile(q) or close(passage.quantile(q), expected, 14)


def test_the_gap_goes_by_real_parts():
    ring = mx.ContinuousChain({x: {(x + 1) % 4: 1} for x in range(4)})
    assert 1 in ring.spectral_gap()
    assert F(2) in mx.ContinuousChain([[0, 1], [1, 0]]).spectral_gap()
    assert mx.ContinuousChain([[0]]).spectral_gap() == math.inf


@pytest.mark.parametrize(
    "rates",
    [
        GENERATOR,
        RATES,
        np.array(GENERATOR),
        np.array(GENERATOR, np.float32),
        [[-3.0, 1, 2], [4, -4, 0], [0, 5, -5]],
        scipy.sparse.csr_array(np.array(GENERATOR, float)),
        sympy.Matrix(GENERATOR),
        {"a": {"c": 2, "b": 1, "a": -3}, "b": {"a": "4", "b": -4}, "c": {"b": 5, "c": "-5"}},
        {(x, y): rate for x, y, rate in EDGES},
        networkx.DiGraph([(x, y, {"weight": rate}) for x, y, rate in EDGES]),
        pandas.DataFrame(GENERATOR, list("abc"), list("abc"))[["c", "a", "b"]],
        pandas.DataFrame(RATES, list("abc"), list("abc")),
        pandas.DataFrame(EDGES, columns=["from", "to", "rate"]),
    ],
)
def test_forms_of_input(rates):
    chain = pickle.loads(pickle.dumps(mx.ContinuousChain(rates, states=["a", "b", "c"])))
    assert np.array(chain.generator(), float) == pytest.approx(np.array(GENERATOR), rel=1e-14)


def test_the_jump_chain():
    jumps = mx.ContinuousChain([[0, 1, 2], [4, 0, 0], [0, 0, 0]]).jump_chain()
    assert jumps.matrix().tolist() == [[0, F(1, 3), F(2, 3)], [1, 0, 0], [0, 0, 1]]


def test_a_float_diagonal_may_be_rounded():
    chain = mx.ContinuousChain([[-0.3, 0.1, 0.2], [1, -1, 0], [1, 0, -1]])
    assert chain.stationary_distribution()[1] == pytest.approx(1 / 13, rel=1e-12)


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ([[-2, 1], [1, -1]], "state 0 is -2, but its other rates sum to 1"),
        ([[-1 - 1e-12, 1], [1, -1]], "state 0"),
        ([[math.nan, 1], [1, -1]], "state 0"),
        (np.array([[-math.inf, 1], [1, -1]]), "state 0"),
        ([["1/2", "1/2"], [0, 1]], "use MarkovChain"),
        ([[0.5, 0.5], [0.5, 0.5]], "use MarkovChain"),
        ([["1 - a", "a"], [0, 0]], "use MarkovChain"),
        (np.array(GENERATOR).T, 'convention="columns"'),
        ([[-1.0, 0], [1, 0]], 'convention="columns"'),
        ([[1, -1], [1, -1]], "the rate to 1 is negative; rates cannot"),
        ([[mx.REST, 1], [1, 0]], "REST"),
    ],
)
def test_what_is_no_generator(rates, message):
    with pytest.raises(mx.InputError, match=message):
        mx.ContinuousChain(rates)


def test_the_remedies_work():
    by_columns = mx.ContinuousChain(np.array(GENERATOR).T, convention="columns")
    assert by_columns.generator().tolist() == GENERATOR
    with pytest.raises(mx.NotStochasticError, match="ContinuousChain"):
        mx.MarkovChain(GENERATOR)


@pytest.mark.parametrize(("rate", "message"), [(-1, "negative"), (mx.REST, "REST")])
def test_bad_rules(rate, message):
    with pytest.raises(mx.InputError, match=message):
        mx.ContinuousChain.from_rule(lambda x: [(1 - x, rate)], 0)


def test_repeated_moves_add_up_and_loops_change_nothing():
    chain = mx.ContinuousChain.from_rule(lambda x: [(1, 2), (x, 7), (1, "1/2")], 0)
    assert chain.transitions() == [(0, 1, F(5, 2))]


def test_values_for_symbols():
    chain = mx.ContinuousChain([[0, "a"], ["a*b", 0]], rewards={"cost": {0: "c"}})
    assert chain.subs({"a": 5, "b": 0, "c": 2}).expected_rewards("cost", [1])[0] == F(2, 5)
    assert chain.subs({"a": 0.5, "b": 3}).hitting_times([0])[1] == pytest.approx(2 / 3)
    assert chain.subs({"b": 3}).stationary_distribution()[0] == sympy.Rational(3, 4)
    assert chain.stationary_distribution().subs({"a": 50, "b": 3})[0] == F(3, 4)
    with pytest.raises(mx.NotStochasticError, match="negative; rates"):
        chain.subs({"a": -1, "b": 1})


def test_a_bad_value_is_blamed_on_a_rate_that_the_user_wrote():
    chain = mx.ContinuousChain({0: {1: "a"}, 1: {0: "1/b"}})
    with pytest.raises(mx.NotStochasticError, match="rate to 1 is negative"):
        chain.subs({"a": -3, "b": "-1/3"})
    with pytest.raises(mx.ExpressionError, match=r"^'1/b' has no value"):
        chain.subs({"a": 1, "b": 0})


def calls_that_take_times():
    rates, steps = mx.ContinuousChain(RATES), mx.MarkovChain(RATES, normalize=True)
    return [
        lambda time: rates.evolve(0, time),
        lambda time: steps.propagate(0, time),
        rates.first_passage([2]).tail,
        steps.first_passage([2]).tail,
        steps.distance_to_stationarity,
        steps.separation_distance,
    ]


def test_the_headings_of_a_table_are_not_taken_for_times():
    table = pandas.DataFrame([[1], [2]])
    for call in calls_that_take_times():
        with pytest.raises(mx.InputError, match="pick one column"):
            call(table)
        assert repr(call(table[0])) == repr(call([1, 2]))


@pytest.mark.parametrize("unit", ["h", "ns"])
def test_a_duration_is_not_taken_for_its_count_of_ticks(unit):
    hours = np.array(RATES, "m8[h]").astype(f"m8[{unit}]")
    for call in calls_that_take_times():
        with pytest.raises(mx.InputError, match=r"duration|whole number"):
            call(hours[0, 1])
    for rates in hours, pandas.DataFrame(hours):
        with pytest.raises(mx.InputError, match="duration"):
            mx.ContinuousChain(rates)
    chain, costs = mx.ContinuousChain({0: {1: 2}, 1: {2: 4}}), pandas.Series(hours[1])
    with pytest.raises(mx.InputError, match="divide it by your unit"):
        chain.expected_rewards(costs, [2])
    assert chain.expected_rewards(costs / np.timedelta64(1, "h"), [2])[0] == pytest.approx(2)


def test_a_quantile_that_is_refused_gives_advice_that_applies_to_it():
    rates = {k: {k + 1: 1.0, max(k - 1, 0): 2.0 * (k > 0)} for k in range(300)}
    passage = mx.ContinuousChain(rates).first_passage([300], 0)
    with mx.time_limit(5), pytest.raises(mx.TooLargeError, match=r"s; look for it among tail"):
        passage.quantile("1/2", digits=12)


@pytest.mark.parametrize("density", [1, 0.4])
def test_float_rates_that_are_their_own_weights(density, monkeypatch):
    rng = np.random.default_rng(5)
    rates = np.exp(-20 * rng.random((7, 7))) * (rng.random((7, 7)) < density)
    rates += np.roll(np.eye(7), 1, axis=1)
    np.fill_diagonal(rates, 0)
    exact = mx.ContinuousChain([list(map(F, row)) for row in rates.tolist()])
    monkeypatch.setattr("markov_exact.chains.uniformised._MANY_RATES", 1)
    chain = pickle.loads(pickle.dumps(mx.ContinuousChain(rates)))
    assert type(chain.operator).__name__ == "FloatRates"
    for ask in (
        lambda x, **digits: x.stationary_distribution(**digits).to_numpy(),
        lambda x, **digits: x.hitting_times([2], **digits).to_numpy(),
        lambda x, **digits: x.evolve(0, 3, **digits).to_numpy(),
        lambda x, **digits: x.generator(**digits),
    ):
        for found in (ask(chain), ask(chain, digits=14)):
            assert np.allclose(found.astype(float), ask(exact).astype(float), rtol=1e-12, atol=0)


@pytest.mark.parametrize("reach", [20, 60])
def test_many_float_rates_with_subnormal_ones_stay_in_floats(monkeypatch, reach):
    """Whatever the rates, the exact chain of the same doubles must agree."""
    size = 270
    steps = np.subtract.outer(np.arange(size), np.arange(size))
    rates = np.where(abs(steps) <= reach, 10.0 ** (-320 * abs(steps) / reach + 320 / reach), 0)
    rates *= 1 + np.random.default_rng(0).random(rates.shape)
    np.fill_diagonal(rates, 0)
    chain = mx.ContinuousChain(rates)
    with monkeypatch.context() as patch:
        patch.setattr("markov_exact.chains.uniformised.ExactRates", None)
        law, gap = chain.evolve(0, 2).to_numpy(), chain.spectral_gap()
    for found, enclosure in zip(law, chain.evolve(0, 2, digits=12).to_numpy(), strict=True):
        assert abs(found - float(enclosure)) <= 1e-9 * found + 1e-307
    generator = rates - np.diag(rates.sum(axis=1))
    assert gap == pytest.approx(-np.sort(np.linalg.eigvals(generator).real)[-2], rel=1e-7)


def test_a_count_beside_rates_is_refused():
    edges = pandas.DataFrame(EDGES, columns=["from", "to", "rate"]).assign(count=1)
    with pytest.raises(mx.FormatError, match="further column qualifies"):
        mx.ContinuousChain(edges)
