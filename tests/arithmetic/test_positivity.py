"""Symbolic chances must be positive together somewhere, and zero on no whole range."""

import random
from fractions import Fraction

import pytest
import sympy
from helpers import seeds

import markov_exact as mx

NEGATIVE = sympy.Symbol("q", negative=True)


def leaving_with(chance):
    rest = f"1 - ({chance})" if isinstance(chance, str) else 1 - chance
    return mx.MarkovChain([[rest, chance], [0, 1]])


def with_row(*row):
    return mx.MarkovChain([list(row)] + [[1] * len(row)] * (len(row) - 1), normalize=True)


@pytest.mark.parametrize(
    "chance",
    [
        "max(p - 1/2, 0)",
        "min(1, p)",
        "abs(p) - p",
        "abs(p - 0.3) + abs(p - 0.3 - 1e-20) - 1e-20",
        "1 - exp(-max(0, d))",
        "floor(2*p)/2",
        "sqrt(p**2) - p",
        "sqrt(p**2 - 200*p + 10000) + p - 100",
        "sqrt(p*q)*sqrt(p/q) - p",
        "sqrt(1 - sin(p)**2) - cos(p)",
        sympy.Max(sympy.Symbol("p") - 1, 0),
    ],
)
def test_a_chance_that_is_zero_on_a_range_is_refused(chance):
    with pytest.raises(mx.InputError, match=r"from state 0 to .*zero on a whole range"):
        leaving_with(chance)


@pytest.mark.parametrize("chance", ["-p**2", "1 + p**2", "-exp(p)", "-(p - 1/2)**2", NEGATIVE])
def test_a_chance_that_is_never_positive_is_refused(chance):
    with pytest.raises(mx.NotStochasticError, match=r"from state 0 to .*positive at no values"):
        leaving_with(chance)


@pytest.mark.parametrize(
    "row", [("p", "-p", 1), ("p - 1/2", "1/2 - p"), ("a - b", "b - c", "c - a")]
)
def test_chances_that_are_never_positive_together_are_refused(row):
    with pytest.raises(mx.NotStochasticError, match="while the others were"):
        with_row(*row)


@pytest.mark.parametrize(
    ("chance", "value"),
    [
        ("min(p, 1/2)", 1),
        ("abs(p)", "-1/3"),
        ("sqrt(-p)", "-1/4"),
        ("(p - 5000)/p", 6000),
        ("1e400*p", "1e-401"),
        ("1e30*(p - 1/3)", Fraction(1, 3) + Fraction(1, 10**31)),
        ("(p - 3/10)*(31/100 - p)", "0.305"),
    ],
)
def test_other_chances_are_taken(chance, value):
    time = leaving_with(chance).hitting_times([1])[0].subs("p", sympy.Rational(value))
    assert time == 1 / sympy.sympify(chance, rational=True).subs("p", sympy.Rational(value))


@pytest.mark.parametrize("seed", seeds(1, 4))
def test_a_small_region_is_found_and_an_empty_one_is_not(seed):
    rng = random.Random(seed)
    inside = {name: Fraction(rng.randint(1, 99), 100) for name in "abc"}
    row = []
    for _ in range(5):
        terms = (f"{rng.choice([-2, -1, 1, 2])}*({name} - {x})" for name, x in inside.items())
        row.append(f"{' + '.join(terms)} + 1/100")
    assert with_row(*row).is_irreducible()
    with pytest.raises(mx.NotStochasticError, match="while the others were"):
        with_row(*row, f"-({row[0]}) - ({row[1]})")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: leaving_with("1/2").propagate({0: "1 + p**2", 1: "-p**2"}, 1), "start's entry"),
        (lambda: mx.GeneticAlgorithm([1, 0], M=1, mu="max(p - 1/2, 0)", beta=0).chain(), "range"),
        (lambda: mx.GeneticAlgorithm([1, 0], M=1, mu="1 + p**2", beta=0).chain(), "1 - mu"),
        (lambda: mx.SimulatedAnnealing([1, 0], beta="-b**2").chain(), "beta must be 0 or more"),
    ],
)
def test_starts_and_parameters_are_checked_too(call, words):
    with pytest.raises(mx.InputError, match=words):
        call()


@pytest.mark.parametrize(
    ("chance", "point", "value"),
    [("(p - 2)*(3 - p)", "5/2", Fraction(1, 4)), ("1 - (p - 10)**2", "21/2", Fraction(3, 4))],
)
def test_a_narrow_range_away_from_the_usual_values(chance, point, value):
    law = mx.MarkovChain([[mx.REST, chance], [1, 0]]).stationary_distribution()
    assert law.subs({"p": point})[0] == 1 / (1 + value)
