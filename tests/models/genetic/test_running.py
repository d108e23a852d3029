"""Runs of the genetic algorithm against literal products of the oracle's matrices."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy
from helpers import assert_digits
from reference import oracle

import markov_exact as mx
from markov_exact.models.genetic import stepping

STARTS = [mx.UNIFORM, "01|10", {"01|10": "1/3", "10|01": "1/6", "11|11": "1/2"}]
COSTS = [0, 2, 2, -1]


def rate(n):
    return Fraction(1, n + 3)


def literal_laws(M, steps, start, crossover=False, absorbing=()):
    """Return the names and each law at mu = w = rate(n), without the mass that was absorbed."""
    energy = dict(zip(oracle.genomes(2), COSTS, strict=True))
    kernels = [oracle.ga_matrix(2, M, energy, rate(n), rate(n), crossover) for n in range(steps)]
    names = kernels[0][0]
    given = {start: 1} if isinstance(start, str) else start
    first = [Fraction(1, len(names)) if start is mx.UNIFORM else given.get(x, 0) for x in names]
    alive = np.array([x not in absorbing for x in names])
    laws = [np.array(list(map(Fraction, first))) * alive]
    for _, K in kernels:
        laws.append(np.array(K) @ laws[-1] * alive)
    return names, laws


def model(M=2, crossover=None):
    return mx.GeneticAlgorithm(COSTS, M, "1 / (n + 3)", "log(1/mu)", crossover)


def distance(law, names, expected):
    return sum(abs(Fraction(law[x]) - p) for x, p in zip(names, expected, strict=True)) / 2


@pytest.mark.parametrize("crossover", [None, "one-point"])
@pytest.mark.parametrize("start", STARTS, ids=str)
def test_every_kind_of_run_matches_the_products(start, crossover):
    names, laws = literal_laws(2, 4, start, crossover)
    ga = model(2, crossover)
    exact, floats, balls = (ga.run(4, start, **how) for how in ({"exact": 1}, {}, {"digits": 30}))
    assert 0 < floats.error_bound < 1e-12
    for n, law in enumerate(laws):
        assert [exact.law(n)[x] for x in names] == list(law)
        assert distance(floats.law(n), names, law) <= floats.error_bound
    assert all(p in balls.final[x] for x, p in zip(names, laws[-1], strict=True))
    members = {
        "has_optimum": ["11" in x for x in names],
        "no_optimum": ["11" not in x for x in names],
        "all_optimal": [x == "11|11" for x in names],
        "not_all_optimal": [x != "11|11" for x in names],
    }
    for label, inside in members.items():
        assert list(exact.probability(label)) == [law[inside].sum() for law in laws]
    means = [Fraction(sum(COSTS[int(g, 2)] for g in x.split("|")), 2) for x in names]
    assert list(exact.mean_energy()) == [law @ means for law in laws]
    assert floats.mean_energy() == pytest.approx([float(law @ means) for law in laws], abs=1e-12)


@pytest.mark.parametrize("start", STARTS, ids=str)
@pytest.mark.parametrize("target", ["has_optimum", ["10|01", "00|11"]], ids=str)
def test_targets_may_depend_on_order(start, target):
    ga = model()
    absorbing = set(ga.labels[target] if isinstance(target, str) else target)
    expected = [1 - law.sum() for law in literal_laws(2, 3, start, absorbing=absorbing)[1]]
    exact, floats = ga.run(3, start, exact=True), ga.run(3, start)
    assert list(exact.hit_probability(target)) == expected
    assert max(abs(floats.hit_probability(target) - expected)) <= floats.error_bound
    names, laws = literal_laws(2, 3, start)
    inside = [x in absorbing for x in names]
    assert list(exact.probability(target)) == [law[inside].sum() for law in laws]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("crossover", [None, "one-point"])
def test_children_drawn_in_two_groups(crossover, first, monkeypatch):
    monkeypatch.setattr(stepping, "_list_costs", lambda _, groups: (first != groups[0].M, 0))
    run, exact = (model(3, crossover).run(3, "01|10|00", exact=each) for each in (False, True))
    assert distance(run.final, exact.final, exact.final.values()) <= run.error_bound < 1e-12


@pytest.mark.parametrize(
    ("mu", "beta", "crossover"),
    [
        ("1 / (n + 5)", "2 * log(1/mu)", None),
        ("1 - n / 4", "100 * n", "uniform"),
        ("1e-400", "inf", "one-point"),
    ],
)
def test_factored_steps_agree_with_listed_ones(monkeypatch, mu, beta, crossover):
    ga = mx.GeneticAlgorithm(mx.landscapes.trap(3), 4, mu, beta, crossover)
    listed = ga.run(5)
    monkeypatch.setattr(stepping, "_COMPILING", -math.inf)
    factored = ga.run(5)
    assert listed.error_bound != factored.error_bound
    gap = np.abs(listed.final.to_numpy() - factored.final.to_numpy()).sum() / 2
    assert gap <= listed.error_bound + factored.error_bound < 1e-10


@pytest.mark.parametrize(
    ("L", "M", "mu", "beta", "crossover"),
    [
        (1, 1, "1/3", 1, None),
        (2, 2, 0, "inf", None),
        (2, 2, 1, 0, "uniform"),
        (2, 3, "1e-400", "1e400", None),
        (1, 120, "1/100", "log(2)", None),
        (2, 2, "1/10", "log(3)", lambda parents: [parents[0], parents[0], parents[1]]),
    ],
)
def test_fixed_parameters_agree_with_the_chain(L, M, mu, beta, crossover):
    ga = mx.GeneticAlgorithm(mx.landscapes.onemax(L), M, mu, beta, crossover)
    start = "|".join(["0" * L] * (M - 1) + ["1" * L])
    run, labels = ga.run(3, start), list(ga.labels)
    chain = ga.with_parameters(beta="inf" if beta == "1e400" else None).chain().to_float()
    law = chain.propagate(start, 3)
    for label in labels:
        assert run.probability(label)[-1] == pytest.approx(law.probability(label), abs=1e-10)


@pytest.mark.parametrize("how", [{}, {"exact": True}], ids=str)
def test_a_run_continues_and_pickles(how):
    names, laws = literal_laws(2, 4, "01|10")
    first = pickle.loads(pickle.dumps(model().run(2, "01|10", **how)))
    second = model().run(2, first, **how)
    assert distance(second.final, names, laws[-1]) <= second.error_bound
    assert second.probability(["10|01"])[0] == pytest.approx(laws[2][names.index("10|01")])


def test_callables_schedules_and_symbols():
    expected = model().run(3, exact=True).probability("no_optimum")
    for given in ({"mu": rate, "beta": "log(1/mu)"}, mx.schedules.joint("1/3", 1, 1, n0=3)):
        ga = mx.GeneticAlgorithm(COSTS, 2, **given)
        assert list(ga.run(3, exact=True).probability("no_optimum")) == list(expected)
        assert_digits(ga.run(3).probability("no_optimum")[-1], expected[-1], 12)
    ga = mx.GeneticAlgorithm([1, 0], 2, "m / (n + 1)", 0)
    missed = ga.run(1, "0|0", exact=True).probability("no_optimum")[1]
    assert sympy.expand(missed - (1 - sympy.Symbol("m")) ** 2) == 0
    with pytest.raises(mx.InputError, match="exact=True"):
        ga.run(1)


def test_bad_runs_are_refused():
    with pytest.raises(mx.InputError, match="At step 5: mu is a probability"):
        mx.GeneticAlgorithm(COSTS, 2, "n / 4", 1).run(10)
    with pytest.raises(mx.InputError, match="At step 3: beta must be"):
        mx.GeneticAlgorithm(COSTS, 2, "1/4", "2 - n").run(10)
    with pytest.raises(mx.TooLargeError):
        mx.GeneticAlgorithm(mx.landscapes.onemax(4), 6, "1/9", 1, "uniform").run(10**6)
    assert model().run(0, "01|10").final["01|10"] == 1


@pytest.mark.parametrize("kind", ["majority", "identity", "matrix", "chain"])
def test_any_selection_with_a_falling_rate(kind):
    ga = mx.GeneticAlgorithm([1, 0], 3, "1/10", "log(2)")
    given = {"matrix": np.roll(np.eye(8, dtype=int), 1, axis=1), "chain": ga.selection_chain()}
    falling = mx.GeneticAlgorithm.from_selection(given.get(kind, kind), M=3, mu=rate)
    A, names = falling.selection_matrix(), list(falling.states)
    law = np.array([Fraction(x == "0|1|1") for x in names])
    for n in range(3):
        chances = np.array([rate(n) ** h * (1 - rate(n)) ** (3 - h) for h in range(4)])
        law = law @ A @ chances[[[oracle.hamming(x, y) for x in names] for y in names]]
    for how in ({}, {"exact": True}):
        run = falling.run(3, "0|1|1", **how)
        assert distance(run.final, names, law) <= run.error_bound < 1e-12
    with pytest.raises(mx.InputError, match="no energies"):
        run.mean_energy()
    with pytest.raises(mx.InputError, match="changes with the step"):
        falling.chain()


def test_false_variant_any_alpha_converges():
    """R = 1 > 0, yet with alpha = 2 no bit ever flips with probability 4 / pi**2."""
    ga = mx.GeneticAlgorithm([1, 0], 2, "1 / (4 * (n + 1)**2)", "log(1/mu)")
    assert mx.bounds.concentration_order(1, 2, b=1, delta=1) == 1
    run = ga.run(2000, "0|0")
    never = 1 - run.hit_probability("has_optimum")
    assert never[-1] == pytest.approx(4 / math.pi**2, rel=3e-4)
    assert run.probability("no_optimum").min() > 4 / math.pi**2
