"""Bounds on stationary and passage quantities, decided by enclosures on boxes."""

import importlib
import random
from fractions import Fraction

import pytest
from helpers import ROOT, seeds

import markov_exact as mx
from markov_exact.methods import forcing

GA = {"model": "ga", "landscape": [0, 2, 1, 3], "M": 2, "w": "1/2", "mu": "(0, 1/2]"}
TWO_STATES = {"model": "chain", "chain": [["1 - p", "p"], ["q", "1 - q"]], "target": [1]}
ROUGH = [1, 4, 0, 2, 6, 3, 3, 3, 5, 3, 1, 2, 3, 5, 3, 4]


def bisect(statement, **keys):
    with forcing(interval_proof="bisection"):
        return mx.check(statement, **keys)


def collector(n, p):
    def rule(held):
        yield min(held + 1, n), p * Fraction(n - held, n)
        yield held, mx.REST

    return mx.MarkovChain.from_rule(rule, 0, labels={"done": lambda held: held == n})


@pytest.mark.parametrize("method", ["root isolation", "the prover", "bisection"])
def test_each_method_settles_an_interval(method):
    keys = TWO_STATES | {"p": "(0, 1]", "q": "1/2"}
    with forcing(interval_proof=method):
        assert mx.check("pi_target <= 2.01*p", **keys).status == "proved"
        assert mx.check("pi_target <= 1.99999*p", **keys).status == "refuted"


@pytest.mark.parametrize("seed", seeds(1, 4))
def test_bisection_agrees_with_root_isolation_around_the_best_constant(seed):
    rng = random.Random(seed)
    keys = GA | {"landscape": rng.sample(range(4), 4), "w": rng.choice(["1/3", "mu"])}
    formula = rng.choice(["pi_no_optimum", "1/(runtime*mu)", "pi_all_optimal*mu"])
    low, high = Fraction(0), Fraction(64)
    while high > low * Fraction(101, 100):
        bound = (low + high) / 2
        is_true = mx.check(f"{formula} <= {bound}", **keys).status == "proved"
        low, high = (low, bound) if is_true else (bound, high)
    assert bisect(f"{formula} <= 1.01*{high}", **keys).status == "proved"
    assert bisect(f"{formula} <= 0.99*{low}", **keys).status == "refuted"


@pytest.mark.parametrize("seed", seeds(2, 4))
def test_a_bound_that_fails_in_a_narrow_window_is_refuted_there(seed):
    rng = random.Random(seed)
    centre, width = Fraction(rng.randrange(1, 498), 997), Fraction(1, 10 ** rng.randint(3, 8))
    result = bisect(f"pi_no_optimum <= abs(mu - {centre})/({width})", **GA | {"w": "exp(-1)"})
    assert abs(result.counterexample.at["mu"] - centre) < width


def test_a_window_too_narrow_for_floats_is_not_passed():
    result = bisect("pi_no_optimum <= 1e40*abs(mu - 123/997)", **GA)
    assert result.status != "proved"


@pytest.mark.parametrize(
    "statement",
    ["runtime <= 1/(mu + 1e-31)", "pi_no_optimum >= 1e-32/mu", "runtime*mu**1.01 >= 0.03"],
)
def test_a_bound_that_fails_only_at_tiny_rates_is_refuted_there(statement):
    assert bisect(statement, **GA | {"mu": "[1e-30, 1/2]"}).status == "proved"
    assert bisect(statement, **GA).counterexample.at["mu"] < Fraction(1, 10**30)


def test_a_chain_that_changes_its_ways_at_tiny_rates_is_followed_there():
    keys = TWO_STATES | {"p": "(0, 1/2]", "q": "1e-35*p + p**2"}
    assert bisect("pi_outside_target <= 1.01*(p + 1e-35)", **keys).status == "proved"
    assert bisect("pi_outside_target <= 2*p", **keys).counterexample.at["p"] < Fraction(1, 10**34)
    assert bisect("pi_target >= 1 - 2*p", **keys).status == "refuted"


def test_a_closed_end_is_examined_on_its_own_graph():
    keys = TWO_STATES | {"p": "x", "q": "1/2", "y": "(0, 1)"}
    assert bisect("hitting_probability >= 1 - y", x="(0, 1]", **keys).status == "proved"
    assert bisect("hitting_probability >= 1 - y", x="[0, 1]", **keys).status == "refuted"


def test_a_transition_that_vanishes_or_turns_negative_inside_prevents_a_proof():
    keys = TWO_STATES | {"q": "1/2", "x": "(0, 1)"}
    assert bisect("hitting_probability > 0.9", p="(1 - 2*x**2)**2", **keys).status == "undecided"
    assert bisect("pi_target < 1", p="(1 - 2*x**2)**2 - 1e-30", **keys).status == "undecided"


def test_sides_that_touch_are_left_undecided_with_the_place():
    result = bisect("pi_target <= 2/3", **TWO_STATES, p="(0, 1]", q="1/2")
    assert result.status == "undecided" and "may touch near p = 1" in result.reason
    assert result.domain.startswith("only ")


def test_hypotheses_leave_out_parts_of_the_box():
    keys = TWO_STATES | {"p": "(0, 1]", "q": "[1/4, 1]"}
    assert bisect("pi_target <= 0.4", hypotheses="2*p <= q", **keys).status == "proved"
    assert bisect("pi_target <= 0.3", hypotheses="2*p <= q", **keys).status == "refuted"
    keys |= {"p": "(0, 9)"}  # no chain beyond 1
    assert bisect("pi_target <= 0.7", hypotheses="2*p <= q", **keys).status == "proved"


@pytest.mark.slow
def test_a_corner_of_several_scales_is_resolved():
    keys = TWO_STATES | {"p": "x**2", "q": "y**3", "x": "(0, 1/2]", "y": "(0, 1/2]"}
    assert bisect("pi_target*(x**2 + y**3) <= 1.3*x**2", **keys).status == "proved"
    # It fails only where x**2 is near y**3, and both are tiny.
    result = bisect("pi_target*(1 - pi_target) <= 0.2 + 1e9*y", **keys)
    assert result.counterexample.at["y"] < Fraction(1, 10**9)


@pytest.mark.parametrize("heat", [{"beta": "[0, inf)"}, {"temperature": "(0, 9]"}])
def test_an_annealer_is_followed_to_its_cold_end(heat):
    keys = {"model": "sa", "landscape": [0, 2, 3, 1], **heat}
    assert bisect("pi_optimal >= 1 - 1.1*exp(-beta)", **keys).status == "proved"
    coldness = "beta" if "beta" in heat else "1/temperature"
    assert bisect(f"runtime/exp({coldness}) <= 9", **keys).status == "proved"
    assert bisect(f"runtime/exp(0.99*{coldness}) <= 9", **keys).status == "refuted"
    assert bisect("pi_optimal >= 1 - exp(-beta)/2 - 99*exp(-2*beta)", **keys).status == "refuted"


def test_a_function_of_the_user_s_is_a_model():
    keys = {"model": collector, "n": "2..4", "p": "(0, 1]", "target": "done"}
    assert bisect("runtime >= 0.98*n*harmonic(n)/p", **keys).status == "proved"
    assert bisect("runtime <= 1e9*n", **keys).status == "refuted"


@pytest.mark.parametrize("seed", seeds(1, 3))
def test_seeded_bounds_that_fail_only_below_1e_30_or_at_a_large_size(seed):
    rng = random.Random(seed)
    keys = GA | {"landscape": rng.sample(range(4), 4), "w": rng.choice(["1/3", "exp(-1)"])}
    # Once a population without the optimum has taken over, the wait is of the order of 1/mu.
    bound = f"runtime <= 1e9/(mu + 1e-{rng.randint(45, 90)})"
    assert mx.check(bound, **keys | {"mu": "[1e-30, 1/2]"}).status == "proved"
    assert mx.check(bound, **keys).counterexample.at["mu"] < Fraction(1, 10**30)
    # The mean is n*harmonic(n)/p, and harmonic(n) passes this constant only at n = last.
    last = rng.randint(12, 20)
    constant = sum(Fraction(1, k) for k in range(1, last + 1)) - Fraction(1, 10**20)
    keys = {"model": collector, "n": f"{last - 2}..{last}", "p": "(0, 1]", "target": "done"}
    assert mx.check(f"runtime <= {constant}*n/p", **keys).counterexample.at["n"] == last


@pytest.mark.slow
@pytest.mark.parametrize("place", range(11))
def test_the_benchmarks_bounds_are_decided_within_two_percent(place, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    row = list(importlib.import_module("benchmarks.claims").rows(seed=1))[place]
    assert row.ours() == ["proved", "refuted"]


@pytest.mark.slow
@pytest.mark.parametrize("beta", ["log(2)", 1])
@pytest.mark.parametrize(("landscape", "L", "M"), [(ROUGH, 4, 3), ("trap", 2, 15)])
def test_816_states_are_decided_within_two_percent(landscape, L, M, beta):
    keys = {"model": "ga", "landscape": landscape, "L": L, "M": M, "beta": beta, "mu": "(0, 1/2]"}
    at_a_half = f"(1 - 1/2**{L})**{M}"  # children are uniform there, which is the worst
    assert mx.check(f"pi_no_optimum <= 1.02*{at_a_half}", **keys).status == "proved"
    assert mx.check(f"pi_no_optimum <= 0.98*{at_a_half}", **keys).status == "refuted"


@pytest.mark.slow
def test_816_states_are_refuted_below_1e_30_and_a_tie_is_exact():
    keys = {"model": "ga", "landscape": ROUGH, "M": 3, "w": "1/2", "mu": "(0, 1/2]"}
    result = mx.check("pi_no_optimum >= 1e-33/mu", **keys)
    assert result.counterexample.at["mu"] < Fraction(1, 10**30)
    assert mx.check("pi_no_optimum < (15/16)**3", **keys).counterexample.at["mu"] == Fraction(1, 2)
