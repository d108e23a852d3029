"""Statements about integers, under hypotheses, and with ranges that depend on variables."""

import json
import math
import random
from fractions import Fraction

import pytest
from helpers import ROOT, seeds, slow

import markov_exact as mx

REFERENCE = json.loads((ROOT / "tests" / "reference" / "inequalities.json").read_text())
OLYMPIAD = {"P02", "P03", "P07", "F14"}  # these may stay undecided
LONG = {"D19", "D21", "D27", "R04", "R06", "R12", "R14", "R15", "M06", "P10", "F15", "F20"}
LONG |= set(OLYMPIAD)
N, MU = {"n": "1..inf"}, {"d": "1..inf", "mu": "(0, 1/2]"}
REAL = "(-inf, inf)"


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, id=row["id"], marks=[pytest.mark.slow] * (row["id"] in LONG))
        for row in REFERENCE
    ],
)
def test_the_reference_inequalities(row):
    verdict = mx.prove(row["statement"], row["domain"])
    due = "proved" if row["true"] else "refuted"
    assert verdict.status in {due, *["undecided"] * (row["id"] in OLYMPIAD)}
    assert mx.check_certificate(json.dumps(verdict.certificate)) == (verdict.status == "proved")


@pytest.mark.parametrize(
    ("statement", "domain", "hypotheses"),
    [
        slow("factorial(n) < sqrt(2*pi*n)*(n/exp(1))**n*exp(1/(12*n))", N, None),
        slow("binomial(2*n, n) <= 4**n/sqrt(pi*n)", N, None),
        slow("binomial(n, k) <= 2**n", N | {"k": "0..n"}, None),
        ("1/2 <= harmonic(2*n) - harmonic(n) < log(2)", N, None),
        ("overlap(2*d - 1, mu) == eps_d(2*d, mu)", MU, None),
        slow("overlap(d, mu) <= 2*c_d(d)*(mu*(1 - mu))**r_d(d)", MU | {"mu": "(0, 1/4]"}, None),
        ("hopf_gap(d, mu) == 2/(kappa(d, mu) + 1)", MU, None),
        ("floor(n/2) + ceil(n/2) == n", {"n": "-inf..inf"}, None),
        slow("n**2 <= 2**n", N, "n != 3"),
        ("1/(2*n - 3) <= 1", {"n": range(-50, 50)}, None),
        ("x**(2*n) >= 0", N | {"x": REAL}, None),
        ("(1 - 1/n)**(n - 1) >= exp(-1)", N, None),
        slow("(1 - p)**n >= 1 - n*p", N | {"p": "[0, 1/n]"}, None),
        ("x**k/factorial(k) <= exp(x)", {"k": "0..inf", "x": "(0, inf)"}, None),
        slow("n*p*(1 - p)**(n - 1) <= 1", N | {"p": "(0, 1)"}, None),
        slow(
            "p**k*(1 - p)**(n - k) <= (k/n)**k*(1 - k/n)**(n - k)",
            {"n": "2..inf", "k": "1..n-1", "p": "(0, 1)"},
            None,
        ),
        ("x**2 + y**2 >= 1/2", {"x": REAL, "y": REAL}, "x + y == 1"),
        ("x + y >= 2", {"x": "(0, inf)", "y": "(0, inf)"}, ["x*y >= 1"]),
    ],
)
def test_true_statements(statement, domain, hypotheses):
    verdict = mx.prove(statement, domain, hypotheses=hypotheses)
    assert verdict.status == "proved" and verdict.certificate["version"] == 2
    assert mx.check_certificate(json.dumps(verdict.certificate))


def test_a_certificate_covers_only_its_own_domain_and_hypotheses():
    certificate = mx.prove("n**2 >= n", {"n": "0..inf"}).certificate
    assert not mx.check_certificate(certificate | {"domain": {"n": "[0, inf)"}})
    assert not mx.check_certificate(certificate | {"version": 1})
    certificate = mx.prove("k <= n", {"n": "0..inf", "k": "0..inf"}, hypotheses="k < n").certificate
    for hypotheses in ([], [["k", "<", "n + 2"]], [["k", "!=", "n"]], [["k", "=<", "n"]]):
        assert not mx.check_certificate(certificate | {"hypotheses": hypotheses})


def planted(rng):
    """Return a statement in n that is false somewhere, and a test of it in exact arithmetic."""
    at, tiny = rng.randrange(10 ** rng.randint(1, 9)) + 2, Fraction(1, 10 ** rng.randint(4, 30))
    return rng.choice(
        [
            (f"(n - {at})**2 >= 1/2", lambda n: n != at),
            (f"(n - {at - 1})*(n - {at + 1}) >= 0", lambda n: n != at),
            (f"n*{tiny} <= 1", lambda n: n * tiny <= 1),
            (f"harmonic(n + 1) - harmonic(n) >= {tiny}", lambda n: 1 / (n + 1) >= tiny),
            (f"factorial(n + 1)/factorial(n) <= {at}", lambda n: n + 1 <= at),
            (f"binomial(n + 1, 2) != {at * (at + 1) // 2}", lambda n: n != at),
        ]
    )


@pytest.mark.parametrize("seed", seeds(4, 12))
def test_a_planted_failure_is_never_proved(seed):
    statement, holds = planted(random.Random(seed))
    verdict = mx.prove(statement, N, budget=600)
    assert verdict.status != "proved"
    if verdict.counterexample is not None:
        (n,) = verdict.counterexample.values()
        assert n.denominator == 1 and n >= 1 and not holds(Fraction(n))


@pytest.mark.parametrize(
    ("statement", "domain"),
    [
        slow("harmonic(n) >= log(n) + 0.57722", N),  # Euler's constant is 0.5772157
        slow("harmonic(n) <= 100", N),
        slow("(1 - 1/n)**n <= exp(-1) - 1e-30", N),
        ("binomial(2*n, n) <= 4**n/sqrt(3.15*n)", N),
        ("overlap(d, mu) >= mu**40", MU),
        slow("abs(sin(n)) > 1e-4", N),
        ("(n - 1000003)**2 >= 1/2", N),
    ],
)
def test_failures_far_out_or_in_a_narrow_window_are_found(statement, domain):
    assert mx.prove(statement, domain).status == "refuted"


def test_a_counterexample_keeps_to_the_hypotheses_and_the_ranges():
    found = mx.prove("binomial(n, k) <= (2.5*n/k)**k", N | {"k": "1..n"}, hypotheses="n > 3*k")
    n, k = (int(found.counterexample[name]) for name in "nk")
    assert n > 3 * k and math.comb(n, k) > (Fraction(5, 2) * n / k) ** k


@pytest.mark.parametrize(
    ("statement", "domain", "hypotheses", "words"),
    [
        ("1/(n - 3) <= 5", N, None, "undefined at n = 3"),
        ("x > 5", {"x": "[0, 1]"}, "x > 2", "no point was found"),
        ("overlap(d, 1/4) > 0", {"d": "[1, 2]"}, None, "whole number of bits"),
    ],
)
def test_what_has_no_truth_value_is_undecided(statement, domain, hypotheses, words):
    verdict = mx.prove(statement, domain, hypotheses=hypotheses, budget=500)
    assert verdict.status == "undecided" and words in verdict.reason


@pytest.mark.parametrize(
    ("statement", "domain", "words"),
    [
        ("n > 0", {"n": "0.5..3"}, "must be integers"),
        ("n > 0", {"n": "5..3"}, "empty"),
        ("n > 0", {"n": "0..n"}, "not another variable"),
        ("kappa(n) > 0", N, "call of kappa"),
    ],
)
def test_bad_input(statement, domain, words):
    with pytest.raises(mx.InputError, match=words):
        mx.prove(statement, domain)


def test_claims_without_a_model():
    assert mx.check("eps_d <= 2*mu", **MU).domain == "d in 1..inf, mu in (0, 1/2]"
    assert mx.check("k*(n - k) >= n - 1", n="1..4", k="1..n - 1").instances == 3
    square = {"x": "[0, 1]", "y": "[0, 1]", "hypotheses": "x + y <= 1"}
    assert mx.check("x*y <= 1/4", **square).status == "proved"
    assert mx.check("x*y <= 0.2499", **square).status == "refuted"
    assert str(mx.check("n**2 <= 2**n", **N)) == "refuted: n**2 <= 2**n reads 9 <= 8 at n = 3"
    assert mx.check("1/(n - 3) <= 5", **N).status == "undecided"
