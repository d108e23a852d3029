"""Statements about models whose truth is known by construction.

A quantity with a known closed form is compared with that form plus a function whose roots are
planted. The sign of that function is read from the order of the roots, with no algebra.
"""

import math
import random
from itertools import pairwise
from typing import NamedTuple

import pytest
from helpers import seeds

import markov_exact as mx

RELATIONS = {">": {1}, ">=": {0, 1}, "<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}}

# Polynomials that rise through their one root in [0, 1].
RATIONAL = {"0": 0, "1/7": 1 / 7, "2/5": 0.4, "0.4000001": 0.4000001, "5/6": 5 / 6, "1": 1}
FACTORS = {f"(x - {text})": root for text, root in RATIONAL.items()}
FACTORS |= {"(2*x**2 - 1)": 2**-0.5, "(x**2 + x - 1)": (5**0.5 - 1) / 2, "(7*x**2 - 1)": 7**-0.5}
CUBIC = {"(4*x**3 - 1)": 4 ** (-1 / 3), "(11*x**3 - 1)": 11 ** (-1 / 3)}
FACTORS |= CUBIC


class Planted(NamedTuple):
    text: str
    sign: object  # a function of x, which gets each root as the very float in FACTORS


def sign(value):
    return (value > 0) - (value < 0)


def planted(rng, depth=1):
    if depth and rng.random() < 0.4:
        a, b = planted(rng, depth - 1), planted(rng, depth - 1)
        pick = rng.choice([min, max, max, abs])
        if pick is abs:
            return Planted(f"abs({a.text})", lambda x: abs(a.sign(x)))
        return Planted(f"{pick.__name__}({a.text}, {b.text})", lambda x: pick(a.sign(x), b.sign(x)))
    powers = {f: rng.choice([1, 2, 2]) for f in rng.sample(list(FACTORS), rng.choice([1, 1, 2]))}
    scale = rng.choice(["1/9", "1/9", "-1/9", "1e-30", "1/(9 + x**2)"])
    text = "*".join([scale, *(f"{factor}**{power}" for factor, power in powers.items())])
    first = -1 if scale.startswith("-") else 1
    return Planted(
        text, lambda x: first * math.prod(sign(x - FACTORS[f]) ** k for f, k in powers.items())
    )


def interval(rng):
    """Return the text of an interval, and a point of each root and each stretch in it."""
    low, high = sorted(rng.sample(list(RATIONAL), 2), key=RATIONAL.get)
    low, high = ("0", "1") if rng.random() < 0.4 else (low, high)
    opening, closing = rng.choice("(["), rng.choice(")]")
    marks = sorted(x for x in FACTORS.values() if RATIONAL[low] <= x <= RATIONAL[high])
    between = [(a + b) / 2 for a, b in pairwise(marks)]
    kept = marks[opening == "(" : len(marks) - (closing == ")")]
    return f"{opening}{low}, {high}{closing}", kept + between


def chain(*rows, **keys):
    return {"model": "chain", "chain": [list(row) for row in rows], **keys}


A, B = "((1 + 8*x**2)/10)", "((2 - x)/3)"
TWO = chain([f"1 - {A}", A], [B, f"1 - {B}"], target=[1])
ROTOR = chain(["1 - x", "x", 0], [0, "1 - x", "x"], ["x", 0, "1 - x"])
WALK = chain(["1 - x/2", "x/2", 0], ["x/2", "3/4 - x/2", "1/4"], [0, "1/4", "3/4"])
RATE = "((1 + 4*x)/10)"
GA = {"model": "ga", "landscape": [1, 0], "M": 2, "w": "x", "mu": RATE}
SA = {"model": "sa", "landscape": [2, 1, 1, 0], "w": "(1 + x)/2", "rule": "barker"}
# A model, and two formulas that are equal for all x from 0 to 1.
IDENTITIES = [
    (TWO, "pi_target", f"{A}/({A} + {B})"),
    (TWO, "slem", f"abs(1 - {A} - {B})"),
    (TWO, "dobrushin", f"abs(1 - {A} - {B})"),
    (TWO, "doeblin", f"min({A}, 1 - {B}) + min({B}, 1 - {A})"),
    (TWO, "max_hitting_time", f"1/{A}"),
    (TWO, "kappa", f"max({A}/(1 - {A}), (1 - {A})/{A}, {B}/(1 - {B}), (1 - {B})/{B})"),
    (TWO, "smallest_entry", f"min({A}, {B}, 1 - {A}, 1 - {B})"),
    (ROTOR, "slem**2", "1 - 3*x + 3*x**2"),
    (ROTOR, "overlap", "min(x, 1 - x)"),
    (WALK, "largest_entry", "max(1 - x/2, 3/4)"),
    (GA, "gap", f"2*{RATE}"),
    (GA, "entry_probability", f"1 - (1 - {RATE})**2"),
    (SA, "pi_optimal", "4/(3 + x)**2"),
]


def examine(rng, statement, holds, ranges):
    """Return the verdict on a random interval, after comparing it with the planted truth."""
    span, points = interval(rng)
    keys, admits = {}, lambda x: True
    if rng.random() < 0.4:
        function, relation = planted(rng), rng.choice(list(RELATIONS))
        keys["hypotheses"] = f"{function.text} {relation} 0"
        admits = lambda x: function.sign(x) in RELATIONS[relation]  # noqa: E731
    points = list(filter(admits, points))
    story = statement, span, keys
    if not points:
        with pytest.raises(mx.InputError, match="No instance"):
            mx.check(statement, x=span, **keys, **ranges)
        return "empty"
    result = mx.check(statement, x=span, **keys, **ranges)
    assert result.status != ("refuted" if all(map(holds, points)) else "proved"), story
    if result.status == "refuted":
        x = float(result.counterexample.at["x"])
        x = next((root for root in FACTORS.values() if abs(x - root) < 1e-14), x)
        assert admits(x) and not holds(x), story
    return result.status


@pytest.mark.parametrize("seed", seeds(2, 60))
def test_planted_roots_are_decided(seed):
    rng = random.Random(seed)
    for ranges, quantity, form in IDENTITIES * 2:
        function, relation = planted(rng), rng.choice([*RELATIONS, ">", ">=", ">="])
        statement = f"{quantity} + {function.text} {relation} {form}"
        status = examine(
            rng, statement, lambda x, f=function, r=relation: f.sign(x) in RELATIONS[r], ranges
        )
        # A slem that comes down to its bound, at a root of degree 3, is beyond reach.
        may_touch = quantity == "slem**2" and any(factor in statement for factor in CUBIC)
        assert status in ("proved", "refuted", "empty") or may_touch, statement


@pytest.mark.parametrize("seed", seeds(2, 20))
def test_a_support_that_changes_at_one_point(seed):
    """Where the chance f(x)**2 vanishes, the symbolic results of the chain are all wrong."""
    rng = random.Random(seed)
    for factor, root in FACTORS.items():
        p = f"{factor}**2/200"
        statement, ranges = rng.choice(
            [
                ("min_hitting_probability == 1", chain([f"1 - {p}", p], [0, 1], target=[1])),
                ("irreducible == 1", chain([f"1 - {p}", p], [1, 0])),
                ("period == 1", chain([p, f"1 - {p}"], [1, 0])),
                ("slem < 1", chain([f"1 - {p}", p], [p, f"1 - {p}"])),
                ("overlap > 0", chain([f"1 - {p}", p], [0, 1])),
            ]
        )
        status = examine(rng, statement, lambda x, root=root: x != root, ranges)
        assert status in ("proved", "refuted", "empty") or factor in CUBIC, (statement, factor)


@pytest.mark.parametrize("seed", seeds(1, 12))
def test_two_intervals_never_give_the_wrong_truth(seed):
    rng = random.Random(seed)
    ranges = chain([f"1 - {A}", A], ["y", "1 - y"], target=[1])
    for _ in range(8):
        first, second = planted(rng, 0), planted(rng, 0)
        (x_span, xs), (y_span, ys) = interval(rng), interval(rng)
        relation = rng.choice([">", ">=", ">=", "!="])
        excess = f"{first.text}*{second.text.replace('x', 'y')}"
        statement = f"pi_target + {excess} {relation} {A}/({A} + y)"
        truth = all(first.sign(x) * second.sign(y) in RELATIONS[relation] for x in xs for y in ys)
        status = mx.check(statement, x=x_span, y=y_span, **ranges).status
        assert status != ("refuted" if truth else "proved"), (statement, x_span, y_span)
