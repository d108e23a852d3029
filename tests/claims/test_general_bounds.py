"""Statements for every selection matrix, and Dobrushin's inequality before eigenvalues."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest
from helpers import slow

import markov_exact as mx
from markov_exact.methods import forcing

EVERY = {"model": "selection", "selection": "all", "M": "1..2", "mu": "(0, 1/2]"}


def by_bounds(statement, **keys):
    with forcing(interval_proof="general bounds"):
        return mx.check(statement, **keys).status


@pytest.mark.parametrize(
    "statement",
    [
        "gap >= eps_d",
        slow("dobrushin <= dobrushin_A*dobrushin_B"),
        "mu**d <= smallest_entry and largest_entry <= (1 - mu)**d",
        "kappa <= kappa_bound and doeblin >= minorisation_bound",
    ],
)
def test_the_reports_bounds_hold_for_every_selection(statement):
    result = mx.check(statement, **EVERY)
    assert (result.status, result.method) == ("proved", "bounds for every selection")
    assert result.certificate is None


def test_random_selections_keep_within_the_bounds_that_are_assumed():
    rng, mu, d = np.random.default_rng(0), 0.2, 3
    flips = np.bitwise_count(np.arange(8)[:, None] ^ np.arange(8)).astype(int)
    overlap = sum(
        comb(d, k) * min(mu**k * (1 - mu) ** (d - k), mu ** (d - k) * (1 - mu) ** k)
        for k in range(4)
    )
    for _ in range(50):
        selection = rng.dirichlet(np.full(8, 0.05), 8)
        step = selection @ (mu**flips * (1 - mu) ** (d - flips))
        own, chosen = (np.minimum(x[:, None], x).sum(axis=2).min() for x in (step, selection))
        assert own >= overlap + (1 - overlap) * chosen - 1e-12
        assert step.min(axis=0).sum() >= (2 * mu) ** d - 1e-12


def test_an_extreme_selection_refutes():
    found = mx.check("gap >= 2*mu", **EVERY | {"M": "1..3"}).counterexample
    assert (found.at["selection"], found.at["M"], found.left) == ("majority", 3, Fraction(14, 27))
    assert mx.check("gap <= 2*mu", **EVERY).status == "refuted"


@pytest.mark.parametrize("mu", ["(0, 1/4]", "1/10"])
def test_what_only_the_extreme_selections_satisfy_is_not_passed(mu):
    # Their overlaps are eps_d or 1, and a mixture of them lies between.
    ends = "(overlap - eps_d)*(1 - overlap) <= 0"
    assert mx.check(ends, **EVERY | {"mu": mu}).status == "undecided"
    between = "eps_d < overlap < 1"
    assert mx.check("gap < 0", hypotheses=between, **EVERY | {"mu": mu}).status == "undecided"


def test_they_need_mutation_last_and_at_most_one_half():
    keys = {"model": "ga", "landscape": "onemax", "L": 2, "M": 3, "beta": 1}
    assert by_bounds("gap >= eps_d", **keys, mu="(0, 1/2]") == "proved"
    assert by_bounds("gap >= 1.96*mu", **keys, mu="(0, 1/2]") == "undecided"
    assert by_bounds("smallest_entry >= mu**6", **keys, mu="(0, 0.50001)") != "proved"
    assert by_bounds("smallest_entry >= mu**6", **keys, elitism=1, mu="(0, 1/2]") == "refuted"


def test_the_gap_of_any_chain_is_at_least_its_overlap():
    rows = [["1 - a", "a/2", "a/2"], ["1/2", "1/2", 0], ["1/3", "1/3", "1/3"]]
    keys = {"model": "chain", "chain": rows, "a": "[1/10, 1/5]"}
    assert by_bounds("gap >= 2/5", **keys) == "proved"
    assert by_bounds("gap >= 0.44", **keys) != "proved"  # the overlap is 1/3 + a


@pytest.mark.parametrize(
    ("statement", "sharper"),
    [
        ("entry_probability >= 1 - (1 - mu**L)**M", "entry_probability >= 1.02*M*mu**L"),
        ("entry_probability <= 1 - (1 - (1 - mu)**L)**M", "entry_probability <= 0.999"),
        ("exit_probability <= (1 - mu**L)**M", "exit_probability <= 0.999"),
        ("exit_probability >= (1 - (1 - mu)**L)**M", "exit_probability >= 1.02*(L*mu)**M"),
    ],
)
def test_entry_and_exit_are_decided_for_every_selection(statement, sharper):
    keys = EVERY | {"L": 2, "M": 2, "mu": "(0, 1/2]"}
    result = mx.check(statement, **keys)
    assert (result.status, result.method) == ("proved", "bounds for every selection")
    assert mx.check(sharper, **keys).status == "refuted"


def test_entry_and_exit_of_a_given_selection_are_sums_of_its_step():
    weights = np.random.default_rng(1).integers(1, 9, (16, 16)) ** 4
    selection = [[Fraction(int(x), int(row.sum())) for x in row] for row in weights]
    model = mx.GeneticAlgorithm.from_selection(selection, mu="1/5", L=2, convention="rows")
    flips = np.bitwise_count(np.arange(16)[:, None] ^ np.arange(16)).astype(object)
    step = np.array(selection) @ (4 ** (4 - flips) * Fraction(1, 5**4))
    holds = np.array([3 in divmod(x, 4) for x in range(16)])
    assert model.entry_probability() == step[np.ix_(~holds, holds)].sum(axis=1).min()
    assert model.exit_probability() == step[np.ix_(holds, ~holds)].sum(axis=1).max()


def test_several_optima_raise_the_chance_of_entry():
    keys = {"model": "ga", "landscape": [1, 0, 0, 0], "M": 2, "beta": 1, "mu": "[2/5, 1/2]"}
    assert by_bounds("entry_probability >= entry_bound", **keys) == "proved"
    # It would hold for one optimum, and is false only between the points that are tried first.
    narrow = "entry_probability <= 1 - (1 - (1 - mu)**2)**2 + 1e9*(mu - 0.4321)**2"
    assert by_bounds(narrow, **keys) != "proved"


def test_a_proof_settles_points_at_which_balls_cannot_part_equal_sides():
    # The population of complements of the optimum attains the bound, for every mu.
    keys = {"model": "ga", "landscape": [4, 0, 3, 1, 2, 5, 1, 3], "M": 3, "beta": 1}
    assert mx.check("entry_probability >= entry_bound", **keys, mu="(0, 1/2]").status == "proved"
    assert mx.check("entry_probability > entry_bound", **keys, mu="(0, 1/2]").status != "proved"
    assert mx.check("entry_probability > entry_bound", **keys, mu="1/3").status != "checked"


@pytest.mark.parametrize(
    ("statement", "keys", "selection"),
    [
        ("k*(1 - k) == 0", {"limit": {"k": "gap"}, "M": 1}, [["1/2", "1/2"], [0, 1]]),
        slow("k >= 1", {"order": {"k": "gap"}, "M": 5}, [[1] + [0] * 31] * 32),
    ],
)
def test_the_order_for_one_selection_is_not_that_for_all(statement, keys, selection):
    assert mx.check(statement, **EVERY | keys | {"selection": selection}).status == "refuted"
    assert mx.check(statement, **EVERY | keys).status in ("refuted", "undecided")
