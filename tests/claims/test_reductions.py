"""The rules for sequents and the lemmas, each on its own, against mpmath and exact sums."""

import itertools
import math
import operator
import random
import re
from fractions import Fraction

import mpmath
import pytest
from flint import fmpq

from markov_exact.arithmetic.input.parser import parse_comparisons, parse_expression
from markov_exact.claims.second_opinion.numbers import literal
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel.lemmas import LEMMAS
from markov_exact.proof.kernel.ranges import Range
from markov_exact.proof.kernel.reductions import RULES, premises
from markov_exact.proof.kernel.sequents import Fact, Sequent

HOLDS = {">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
CALLS = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "abs", "pow")},
    "div": operator.truediv,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
    "log": lambda x: 0 * math.log(x) + x - 1,  # it has the domain and the order of a logarithm
}
PARTS = {
    "C": "0 1 2 -1 1/2 3",
    "P": "n x n-x x-n n-1 2-n n*x x+n n**2-n n-C x-C 2*n-3 1/(n-1) floor(n/2)-C C",
}
TEXTS, FLAG, NAME = ["0", "1", "n", "x", "n/2", "n - 1", "-1"], [True, False], ["n", "x"]
TRIALS = {
    "divide": (["P", "P + P"], [NAME, ["0", "1/2", "1", "2"], FLAG]),
    "residues": (["P", "P + P", "ceil(n/2) - P"], [NAME, [2, 3]]),
    "induction": (["P", "P + P"], [NAME]),
    "between": (
        ["P", "P + P"],
        [NAME, [*TEXTS, None, None], [*TEXTS, None, None], list(itertools.product(FLAG, FLAG))],
    ),
    "use": (["P", "P + P"], [[0], TEXTS, FLAG]),
    "absurd": (["P"], [[0, 1]]),
    "choose": (["abs(P) - P", "P + min(P, P)", "max(P, P)"], [[0]]),
    "via": (["P", "P + P"], [TEXTS]),
    "squeeze": (["P - P", "P*0"], []),
    "ratio": (["P - P", "P + 1"], []),
}


def value(formula, point):
    """Return the exact value, or None where there is none."""

    def leaf(node):
        held = node.args[0]
        return point[held] if node.op == "symbol" else Fraction(int(held.p), int(held.q))

    try:
        return formula.fold(leaf, lambda op, *args: Fraction(CALLS[op](*args)))
    except (ZeroDivisionError, ValueError):
        return None


def is_true(fact, point):
    found = value(fact.formula, point)
    return found is not None and HOLDS[fact.relation](found, 0)


def failures(goal, step, reach):
    """Yield the points of a grid at which a sequent fails."""
    axes = []
    for name, span in goal.box.items():
        parts = 1 if name in goal.integers else step
        ticks = (fmpq(k, parts) for k in range(-reach * parts, reach * parts + 1))
        axes.append([Fraction(int(x.p), int(x.q)) for x in ticks if x in span])
    for values in itertools.product(*axes):
        point = dict(zip(goal.box, values, strict=True))
        if all(is_true(fact, point) for fact in goal.given) and not is_true(goal, point):
            yield point


def random_sequent(rng, form):
    def formula(text):
        while re.search("[A-Z]", text):
            text = re.sub("[A-Z]", lambda found: f"({rng.choice(PARTS[found[0]].split())})", text)
        return parse_expression(text)

    relations = [">", ">=", ">=", "==", "!="]
    given = tuple(Fact(formula("P"), rng.choice(relations)) for _ in range(rng.randint(0, 2)))
    box = {
        "n": Range(fmpq(rng.randint(-1, 1)), fmpq(2), True, True),
        "x": Range(fmpq(rng.randint(-1, 0)), fmpq(1), *(rng.choice(FLAG) for _ in "ab")),
    }
    return Sequent(formula(form), rng.choice(relations), box, frozenset("n"), given)


def try_rule(rule, seed, count):
    """Return how many false sequents the rule applied to. Each must leave a false premise."""
    rng, (forms, choices), met = random.Random(seed), TRIALS[rule], 0
    for _ in range(count):
        step = [rule, *map(rng.choice, choices)]
        try:
            goal = random_sequent(rng, rng.choice(forms))
            left = premises(goal, step)
        except (MarkovError, LookupError):  # the checker rejects such a step
            continue
        if next(failures(goal, 1, 2), None) is not None:
            met += 1
            found = (next(failures(part, 12, 4), None) for part in left)
            assert any(point is not None for point in found), (goal, step, left)
    return met


@pytest.mark.parametrize("rule", TRIALS)
def test_a_rule_takes_no_false_sequent_to_true_premises(rule):
    assert try_rule(rule, 0, 120) > 0


@pytest.mark.slow
@pytest.mark.parametrize("rule", TRIALS)
def test_a_rule_at_length(rule):
    assert try_rule(rule, 1, 3000) > 100


def test_every_rule_is_tried():
    assert set(RULES) == {*TRIALS, "lemma", "relax"}


def test_relaxing_keeps_every_point():
    box = {"n": Range(fmpq(3), None, True, False)}
    goal = Sequent(parse_expression("n - 3"), ">", box, frozenset("n"))
    assert premises(goal, ["relax"]) == [goal[:3]]


def overlap(d, mu):
    chances = [math.comb(int(d), j) * mu**j * (1 - mu) ** (d - j) for j in range(int(d) + 1)]
    return sum(x * (1 + (2 * j > d)) for j, x in enumerate(chances) if 2 * j >= d)


@pytest.mark.parametrize("title", LEMMAS)
def test_a_lemma_holds_for_some_value_of_its_variable(title):
    lemma, tried = LEMMAS[title], 0
    true_value = {"overlap": overlap, "pow": operator.pow}.get(lemma.op) or getattr(
        mpmath, lemma.op
    )
    formula = parse_expression(lemma.value)
    numbers = [
        Fraction(x)
        for x in [
            "-3",
            "-1/2",
            "0",
            "1/50",
            "1/3",
            "49/100",
            "1/2",
            "3/4",
            "1",
            "2",
            "3",
            "4",
            "7",
            "12",
            "41",
        ]
    ]
    is_binary = lemma.op in ("overlap", "binomial", "pow")
    for a, b in itertools.product(numbers, numbers if is_binary else [1]):
        point = {"a": a, "b": b}
        facts = map(Fact.of, parse_comparisons(lemma.conditions))
        wholes = (value(parse_expression(text), point) for text in lemma.integers)
        if not all(is_true(x, point) for x in facts) or any(x.denominator > 1 for x in wholes):
            continue
        if (a == 0 and b < 0) or (title.endswith("series") and 2 * b == 1):
            continue  # the value has a pole
        with mpmath.workdps(200):
            exact = {name: literal(x) for name, x in point.items()}
            expected = true_value(*list(exact.values())[: 1 + is_binary])
            extremes = map(mpmath.mpf, (0, 1 if lemma.t.high else 10**150))
            ends = [literal(formula, (exact | {"t": t}).get) for t in extremes]
            slack = abs(expected) * mpmath.mpf(10) ** -100
            assert min(ends) - slack <= expected <= max(ends) + slack, point
        tried += 1
    assert tried >= 5
