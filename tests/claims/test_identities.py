import random

import pytest
from flint import arb, fmpq

import markov_exact as mx
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.input.parser import parse_expression
from markov_exact.arithmetic.precision import working_precision
from markov_exact.proof.kernel.domains import read_range
from markov_exact.proof.kernel.goals import conditions
from markov_exact.proof.kernel.identities import Expansion
from markov_exact.proof.kernel.inference import Goal, is_evident, premises
from markov_exact.proof.search.points import as_box

REAL, POSITIVE = "(-inf, inf)", "(0, inf)"


def accepts(statement, span):
    """Return whether the identity rule closes the goal; its definedness is another goal."""
    left, right = map(parse_expression, statement.split("=="))
    goal = Goal(left - right, "==", {name: read_range(name, span) for name in "xyz"})
    try:
        return premises(goal, ["identity"]) == []
    except mx.MarkovError:
        return False


@pytest.mark.parametrize(
    ("statement", "span"),
    [
        ("cos(3*x) == 4*cos(x)**3 - 3*cos(x)", REAL),
        ("sin(x/2 + pi/4) == (sin(x/2) + cos(x/2))/sqrt(2)", REAL),
        ("sqrt(1 - cos(x)**2) == abs(sin(x))", REAL),
        ("exp(sin(x)**2)*exp(cos(x)**2) == exp(1)", REAL),
        ("log(1 + exp(x)) == x + log(1 + exp(-x))", REAL),
        ("log(sqrt(2*pi)*x) == log(x) + log(2*pi)/2", POSITIVE),
        ("log(x + sqrt(x**2 + 1)) == log(1/(1/(x + sqrt(x**2 + 1))))", POSITIVE),
        ("6**(x + 1) == 6*2**x*3**x", REAL),
        ("(x*y)**(z + 1) == x*y*x**z*y**z", POSITIVE),
        ("(x - 1)**y*(x - 1) == (x - 1)**(y + 1)", "[1, 2]"),
        ("max(max(x, y), z) == -min(-z, -y, -x)", REAL),
        ("ceil(x + floor(y) + 1) == floor(y) - floor(-x) + 1", REAL),
        ("abs(floor(x)) == floor(x)", POSITIVE),
        ("binomial(x + 1, y + 1) == binomial(x, y) + binomial(x, y + 1)", POSITIVE),
        ("binomial(x, 2) == x*(x - 1)/2", POSITIVE),
        ("harmonic(x + 2) == harmonic(x) + 1/(x + 1) + 1/(x + 2)", POSITIVE),
        ("sin(pi*floor(x)) == 0", REAL),
        ("cos(y + 2*pi*floor(x)) == cos(y)", REAL),
        ("x**2*x**(y + 1) == x**(y + 3)", "[0, 1]"),
        ("x**(y + 1)*x**(z + 1) == x**(y + z + 2)", "[0, 1]"),
        ("(x*z)**(y + 1) == x**(y + 1)*z**(y + 1)", "[0, 1]"),
    ],
)
def test_textbook_identities_and_their_near_misses(statement, span):
    assert accepts(statement, span)
    assert not accepts(f"{statement} + 1e-300*x", span)


@pytest.mark.parametrize("tiny", ["exp(-300)", "1e-200", "exp(-200 - x)*exp(x)"])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("ceil(floor(x) + exp(T))", "floor(x) + 1"),
        ("max(x + exp(T), x + 1)", "x + 1"),
        ("abs(x*(log(1 + T) - T/2))", "-x*(log(1 + T) - T/2)"),
        ("abs(x*log(cos(T)))", "x*log(cos(T))"),
    ],
)
def test_identities_that_hold_only_after_rounding(left, right, tiny):
    mask = "(abs(x - 10) + x - 10)"  # zero at the small points that a numerical check would try
    statement = f"{mask}*({left}) == {mask}*({right})".replace("T", f"({tiny})")
    assert not accepts(statement, "(0, 100)")


def test_a_rounded_ceiling_is_neither_proved_nor_certified():
    statement = "ceil(floor(x) + exp(exp(-10**5))) == floor(x) + 1"  # the left is floor(x) + 2
    assert mx.prove(statement, {"x": "(0, 1)"}, budget=60).status != "proved"
    sides = ["floor(x/10)*ceil(floor(x) + exp(exp(-300)))", "==", "floor(x/10)*(floor(x) + 1)"]
    certificate = {"format": "markov-exact certificate", "version": 1, "statement": [sides]}
    certificate |= {"domain": {"x": "(0, 100)"}, "steps": [["identity"]]}
    assert not mx.check_certificate(certificate)


FORMS = [
    *("(A + A)", "(A - A)", "(A*A)", "(A/A)", "A**2", "sqrt(A)", "A**(-2/3)", "A**A", "exp(A)"),
    *("log(A)", "sin(A)", "cos(A)", "abs(A)", "max(A, A)", "min(A, A)", "floor(A)", "ceil(A)"),
    *("harmonic(A)", "sin(A + pi*floor(A))", "abs(A)**(abs(A) + 1)"),
]


def random_formula(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(["x", "y", "x", "(x - 1)", "(-y)", "2", "(3/4)", "pi"])
    head, *rest = rng.choice(FORMS).split("A")
    return "(" + head + "".join(random_formula(rng, depth - 1) + text for text in rest) + ")"


def is_defined(formula, point, balls):
    for goal in conditions(formula, as_box(point)):
        ball = enclose(goal.formula, balls)
        if not (ball > 0 or {"!=": ball < 0, ">=": ball.is_zero(), ">": False}[goal.relation]):
            return False
    return True


@pytest.mark.parametrize("seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in (1, 2, 3))])
def test_expansion_keeps_the_value_wherever_a_formula_is_defined(seed):
    """A box of one point lets a formula be defined on the whole box, with signs left unknown."""
    rng, compared = random.Random(seed), 0
    for _ in range(3000 if seed else 300):
        point = {name: fmpq(rng.randint(-6, 10), 4) for name in "xy"}
        oracle = rng.choice([is_evident, lambda goal: False])
        with working_precision(300):
            balls = {name: arb(value) for name, value in point.items()}
            try:
                formula = parse_expression(random_formula(rng, 3))
            except mx.ExpressionError:
                continue
            if not is_defined(formula, point, balls):
                continue
            expansion = Expansion(as_box(point), oracle)
            expansion.of(formula)
            found = expansion.reduced(expansion.of(formula)).to_ball(balls)
            expected = enclose(formula, balls)
            assert found.overlaps(expected), (formula, point)
            compared += found.is_finite() and found.rad() < 1e-20
    assert compared > 150
