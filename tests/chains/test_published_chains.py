"""Runtimes and textbook values, from rules and simulators alone."""

import json
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pytest
from chains import algorithms
from scipy.stats import binom

import markov_exact as mx

REFERENCE = Path(__file__).parents[1] / "reference"
VALUES = {
    entry["id"]: entry["value"]
    for name in ("runtimes.json", "textbook.json")
    for entry in json.loads((REFERENCE / name).read_text())
}


def jump(ones):
    return 3 + ones if ones <= 47 or ones == 50 else 50 - ones


def cliff(ones):
    return ones if ones <= 47 else ones - F(5, 2)


def annealed(alpha):
    return lambda loss: mx.formula("alpha**-loss", alpha=alpha, loss=max(loss, 0))


QUICK = {
    "ga2plus1-jump-n5-k2": lambda: algorithms.two_plus_one_ga(5, 2),
    "ga2plus1-jump-n6-k2": lambda: algorithms.two_plus_one_ga(6, 2),
    "cga-onemax-n4-K4": lambda: algorithms.compact_ga(4, 4),
    "cga-onemax-n4-K6": lambda: algorithms.compact_ga(4, 6),
    "ea-onemax-n50": lambda: algorithms.one_plus_one(50, "1/50"),
    "ea-resampling-onemax-n10": lambda: algorithms.resampling_ea(10),
    "rls-onemax-n100": lambda: algorithms.local_search(100),
    "ea-lo-n10": lambda: algorithms.leading_ones_ea(10),
    "metropolis-onemax-n50-a20": lambda: algorithms.metropolis(50, int, annealed(20)),
    "metropolis-cliff-n50-d3-a16": lambda: algorithms.metropolis(50, cliff, annealed(16)),
    "mahh-jump-n50-3": lambda: algorithms.metropolis(50, jump, lambda x: 1 if x < 0 else "1/50"),
}
SLOW = {
    "umda-onemax-n3-mu2-lambda4": lambda: algorithms.umda(3, 2, 4),
    "sga-tournament2-chi0-M5": lambda: algorithms.tournament_ga(5),
    "ga2plus1-jump-n10-k1": lambda: algorithms.two_plus_one_ga(10, 1),
    "ga2plus1-jump-n10-k2": lambda: algorithms.two_plus_one_ga(10, 2),
    "ga2plus1-jump-n10-k3": lambda: algorithms.two_plus_one_ga(10, 3),
    "ga2plus1-jump-n14-k3": lambda: algorithms.two_plus_one_ga(14, 3),
    "cga-onemax-n6-K6": lambda: algorithms.compact_ga(6, 6),
    "ea-lambda10-onemax-n50": lambda: algorithms.one_plus_lambda(50, 10),
    "ea-lo-n100": lambda: algorithms.leading_ones_ea(100),
}


def assert_digits(found, name):
    middle = getattr(found, "midpoint", found)
    assert abs(middle / F(VALUES[name]) - 1) < F(1, 10**18)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(x, marks=pytest.mark.slow) for x in SLOW)])
def test_a_runtime_and_its_variance(name):
    T = (QUICK | SLOW)[name]().first_passage("done")
    assert_digits(T.mean(digits=22), name)
    if (spread := name.replace("-n", "-var-n")) in VALUES and spread != name:
        assert_digits(T.variance(digits=22), spread)


def test_counts_give_the_runtime_of_the_strings():
    chains = algorithms.two_plus_one_ga(3, 2), algorithms.two_plus_one_ga_on_strings(3, 2)
    counted, literal = (chain.first_passage("done") for chain in chains)
    assert (counted.mean(), counted.tail(5)) == (literal.mean(), literal.tail(5))


@pytest.mark.slow
@pytest.mark.parametrize(("s", "u"), [(0, 1e-9), (0.001, 0.0001)])
def test_wright_fisher(s, u):
    copies, v = 2000, 1e-9

    def rule(count):
        if count in (0, copies):
            return [(count, 1)]
        x = count / copies
        gain = (1 + s) * x**2 + (1 + s / 2) * x * (1 - x)
        share = gain / (gain + (1 + s / 2) * x * (1 - x) + (1 - x) ** 2)
        row = binom.pmf(np.arange(copies + 1), copies, share * (1 - u) + (1 - share) * v)
        return enumerate((row / row.sum()).tolist())

    T = mx.MarkovChain.from_rule(rule, 1).first_passage([copies])
    found = T.probability(), T.given_arrival().mean()
    assert found == pytest.approx(VALUES[f"wfes-s{s}-u{u}"], rel=2e-9, abs=0)


def test_chutes_and_ladders():
    leads = {1: 38, 4: 14, 9: 31, 16: 6, 21: 42, 28: 84, 36: 44, 47: 26, 49: 11, 51: 67}
    leads |= {56: 53, 62: 19, 64: 60, 71: 91, 80: 100, 87: 24, 93: 73, 95: 75, 98: 78}

    def step(square, rng):
        landing = square + rng.choice(range(1, 7))
        return square if landing > 100 else leads.get(landing, landing)

    assert mx.MarkovChain.from_step(step, 0).first_passage([100]).mean() == F(VALUES["chutes"])


def test_an_extortioner_against_a_cooperator():
    cooperates = {"CC": "11/13", "CD": "1/2", "DC": "7/26", "DD": 0}
    payoffs = {"X": {"CC": 3, "DC": 5}, "Y": {"CC": 3, "DC": 0}}
    chain = mx.MarkovChain.from_rule(
        lambda last: {"CC": cooperates[last], "DC": mx.REST}, "CC", rewards=payoffs
    )
    pi = chain.stationary_distribution()
    assert [pi.expectation(player) for player in "XY"] == list(map(F, VALUES["press-dyson"]))


def test_the_current_of_an_exclusion_process():
    def rule(sites):
        padded = (1, *sites, 0)
        for bond in range(9):
            if padded[bond : bond + 2] == (1, 0):
                yield (*padded[:bond], 0, 1, *padded[bond + 2 :])[1:-1], F(1, 9)
        yield sites, mx.REST

    pi = mx.MarkovChain.from_rule(rule, (0,) * 8).stationary_distribution()
    assert pi.probability(lambda sites: sites[-1] == 1) == F(VALUES["tasep8"])


@pytest.mark.slow
def test_top_to_random():
    def step(deck, rng):
        place = rng.choice(range(1, 7))
        return (*deck[1:place], deck[0], *deck[place:])

    chain = mx.MarkovChain.from_step(step, tuple(range(6)))
    found = float(chain.spectral_gap()), chain.mixing_time()
    assert found == pytest.approx(VALUES["top-to-random6"])
