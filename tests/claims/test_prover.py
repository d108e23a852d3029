import json
import math
import pickle
import random
from fractions import Fraction
from itertools import pairwise

import mpmath
import pytest
import sympy
from flint import fmpq
from helpers import seeds, slow

import markov_exact as mx
from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.input.parser import Relation
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.proof.kernel.goals import Goal
from markov_exact.proof.kernel.inference import InvalidStep
from markov_exact.proof.kernel.polynomials import expanded
from markov_exact.proof.kernel.ranges import Range
from markov_exact.proof.kernel.reductions import premises

HALF = {"mu": "(0, 1/2]"}
UNIT = {"x": "[0, 1]"}
POSITIVE = {"x": "(0, inf)"}
SQUARE = {"x": "[0, 1]", "y": "[0, 1]"}
MANY = [f"x{k}" for k in range(20)]
RELATIONS = {">": {1}, ">=": {0, 1}, "<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}}

TRUE = [
    ("6*mu**2 - 4*mu**3 >= 2*mu**3 / ((1-mu)**3 + mu**3)", HALF),
    ("0 < mu*(1 - mu) <= 1/4", HALF),
    ("mu*(1 - mu) < 1/4", {"mu": "(0, 1/2)"}),
    ("(x**2 - 2)**2 >= 0", None),
    ("(x**2 - 2)**2 + 1e-800 > 0", None),
    ("x**2 != 2", {"x": "[3/2, inf)"}),
    ("1/x <= -1/x**2", {"x": "(-inf, -1]"}),
    ("x**1000000 <= 1", UNIT),
    ("x < 1", {"x": "1/2"}),
    ("pi > 3 and 1 < 2", None),
    ("(a + b)**2 == a**2 + 2*a*b + b**2", None),
    ("sin(x)**2 + cos(x)**2 == 1", None),
    ("log(x*y) == log(x) + log(y)", {"x": "(0, inf)", "y": "(0, 1)"}),
    ("max(x, y) + min(x, y) == x + y", None),
    ("1 - x <= exp(-x)", None),
    ("exp(x) > 1 + x", POSITIVE),
    ("exp(x) >= 1 + x + x**2/2 + x**3/6", None),
    ("x/(1 + x) <= log(1 + x) <= x", {"x": "(-1, inf)"}),
    ("(1 - exp(-x))/x <= 1", POSITIVE),
    ("-x*log(x) - (1 - x)*log(1 - x) <= log(2)", {"x": "(0, 1)"}),
    ("(1 - x)**n <= exp(-n*x)", {"x": "[0, 1)", "n": "[1, inf)"}),
    ("(1 + 1/n)**n < exp(1)", {"n": "[1, inf)"}),
    ("x**x >= 0.69", {"x": "(0, 1]"}),
    ("cos(x) >= 1 - x**2/2", None),
    ("sin(x) + 1e-9 > 0", {"x": "[0, pi]"}),
    ("sqrt(x*y) <= (x + y)/2", SQUARE),
    ("x*y*(1 - x)*(1 - y) <= 1/16", SQUARE),
    ("x**2 + y**2 + z**2 >= x*y + y*z + z*x", None),
    ("abs(x + y) <= abs(x) + abs(y)", None),
    ("p*log(p/q) + (1 - p)*log((1 - p)/(1 - q)) >= 2*(p - q)**2", {"p": "(0, 1)", "q": "(0, 1)"}),
    ("1 - p + p*exp(t) <= exp(p*t + t**2/8)", {"p": "[0, 1]", "t": "(-inf, inf)"}),
    slow("(exp(x) + exp(-x))/2 <= exp(x**2/2)", None),
    ("x*y <= x*log(x) - x + exp(y)", {"x": "(0, inf)", "y": "(-inf, inf)"}),
    ("x*log(x) >= -exp(-1)", POSITIVE),
    ("exp(x) >= 2*x + 2 - 2*log(2)", None),
    ("(1 + x)**n >= 1 + n*x", {"x": "[-1, inf)", "n": "[1, inf)"}),
    ("(1 - x)**n <= 1/(1 + n*x)", {"x": "[0, 1]", "n": "[1, inf)"}),
    slow("1 - (1 - x)**n >= n*x/(1 + n*x)", {"x": "(0, 1)", "n": "[1, inf)"}),
    ("x - 1 < floor(x) <= x <= ceil(x)", None),
    ("(1 - x)**20000 >= 1 - 20000*x", UNIT),
    ("x**1000000 <= x <= x**0.123456789", UNIT),
    ("(x - y)**2 * exp(x) * (1e30 - x) * (2e30 - x) >= 0", SQUARE),
    ("x**1000000 - 3*x + 3 > 0", {"x": "[-1, 1/2]"}),
    ("log(1 + x) <= 2**2**20", UNIT),
    (f"max({', '.join(MANY)}) <= {' + '.join(MANY)}", dict.fromkeys(MANY, "[0, 1]")),
    ("x**3000 * x == x**3001", None),
    ("exp(-1e9*x) <= 1 - x/2", UNIT),
    ("sin(x) >= 2*x/pi", {"x": "[0, pi/2]"}),
    ("x**2 < 2", {"x": "(-sqrt(2), min(2, sqrt(2)))"}),
    ("x**2 == 2", {"x": "sqrt(2)"}),
    ("exp(-b) <= 1/2", {"b": "[log(2), inf)"}),
    ("exp(b) < 2", {"b": "(-inf, log(2))"}),
]

FALSE = [
    ("6*mu**2 - 4*mu**3 >= 6*mu**2", HALF),
    ("mu*(1 - mu) < 1/4", HALF),
    ("(x**2 - 2)**2 >= 1e-60", POSITIVE),
    ("(x**2 - 2)**2 >= 1e-800", POSITIVE),
    ("x >= 1e-400", POSITIVE),
    ("x <= 1e400", POSITIVE),
    ("(7919*x - 1009)**2 > 0", UNIT),
    ("x**3 == x", {"x": "[-1, 1]"}),
    ("x**2 != y**2 + 1/4", SQUARE),
    ("x**2 < 1.99", {"x": "[0, sqrt(2)]"}),
    ("sqrt(x**2) == x", None),
    ("exp(x) > 1 + x", None),
    ("exp(x) >= 1 + x + x**2/2", None),
    ("exp(x - 0.1234) >= 0.8766 + x + 1e-20", UNIT),
    pytest.param("exp(x - 0.123456789) >= 0.876543211 + x + 1e-30", UNIT, marks=pytest.mark.slow),
    ("x*y*(1 - x)*(1 - y) < 1/16", SQUARE),
    ("abs(x - y) <= abs(x) - abs(y)", None),
    ("x**(2**300 + 1) >= 0", {"x": "[-1, 0]"}),
]


def assert_proved(verdict):
    assert verdict.status == "proved", verdict
    assert verdict and verdict.method and verdict.counterexample is None
    assert mx.check_certificate(json.dumps(verdict.certificate))


@pytest.mark.parametrize(("statement", "domain"), TRUE)
def test_true_statements_are_proved(statement, domain):
    assert_proved(mx.prove(statement, domain))


@pytest.mark.parametrize(("statement", "domain"), FALSE)
def test_false_statements_fail_at_their_counterexample(statement, domain):
    verdict = mx.prove(statement, domain)
    assert verdict.status == "refuted" and not verdict and verdict.certificate is None
    assert all(isinstance(value, Fraction) for value in verdict.counterexample.values())
    relation = next(sign for sign in ("<=", ">=", "==", "!=", "<", ">") if sign in statement)
    if "2**300" not in statement:
        sides = (sympy.sympify(side, rational=True) for side in statement.split(relation))
        difference = (next(sides) - next(sides)).subs(verdict.counterexample)
        assert sympy.sign(difference.evalf(2000)) not in RELATIONS[relation]


def test_a_failure_at_irrational_points_alone_gives_an_algebraic_number():
    assert mx.prove("(x**2 - 2)**2 > 0", POSITIVE).counterexample == {"x": sympy.sqrt(2)}
    root = mx.prove("x**5 - 4*x + 1 != 0", UNIT).counterexample["x"]
    assert abs(float(root) - 0.2502453) < 1e-7
    assert mx.prove("x**2 < 2", {"x": "[0, sqrt(2)]"}).counterexample == {"x": sympy.sqrt(2)}
    both = mx.prove("(x**2 - 2)*(101*x - 1000) != 0", POSITIVE)
    assert both.counterexample == {"x": Fraction(1000, 101)}
    assert mx.prove("x**2 != 2 and x != 7", POSITIVE).counterexample == {"x": 7}


@pytest.mark.parametrize(
    ("statement", "status", "words"),
    [
        ("1/x**2 > 0", "undecided", "pole at x = 0"),
        ("(x**2 - 1)/(x - 1) == x + 1", "undecided", "pole at x = 1"),
        ("x/x == 1", "undecided", "pole at x = 0"),
        ("1/(x**2 - 2)**2 > 0", "undecided", "sqrt(2)"),
        ("(x**2 - 2)**3/(x**2 - 2) > 0", "undecided", "pole"),
        ("1/(x - x) > 0", "undecided", "pole"),
        ("1/x > 0", "refuted", "pole at x = 0"),
        ("sqrt(x) >= 0", "undecided", "undefined"),
        ("0*log(x) == 0", "undecided", "undefined"),
    ],
)
def test_poles_and_undefined_parts_are_reported(statement, status, words):
    verdict = mx.prove(statement)
    assert verdict.status == status and words in verdict.reason


def test_an_undecided_verdict_says_why_and_has_no_truth_value():
    verdict = mx.prove("exp(x) != 2", UNIT, budget=2000)
    assert verdict.status == "undecided" and "0.693" in verdict.reason
    with pytest.raises(mx.UndecidedError):
        bool(verdict)
    with pytest.raises(mx.UndecidedError):
        bool(mx.Verdict(mx.Status.CHECKED))


@pytest.mark.parametrize("seed", seeds(100, 300))
def test_planted_roots(seed):
    rng = random.Random(seed)
    roots = [Fraction(rng.randint(-12, 12), rng.randint(1, 7)) for _ in range(rng.randint(1, 3))]
    roots += [roots[0] + Fraction(1, 10 ** rng.choice([1, 30, 400]))] * rng.randint(0, 1)
    planted = [(root, rng.choice([1, 2, 2, 3, 4])) for root in roots]
    scale, relation = rng.choice([-3, 1]), rng.choice([*RELATIONS, ">=", "<="])
    low, high = sorted(rng.sample(sorted({*roots, -math.inf, math.inf, Fraction(1, 11)}), 2))
    has_low, has_high = (rng.random() < 0.5 and abs(end) < math.inf for end in (low, high))

    def holds(x):
        value = scale * math.prod((x - root) ** count for root, count in planted)
        return (value > 0) - (value < 0) in RELATIONS[relation]

    def is_inside(x):
        return low < x < high or (has_low and x == low) or (has_high and x == high)

    marks = sorted({*roots, Fraction(1, 11), Fraction(-99), Fraction(99)})
    points = filter(is_inside, marks + [(a + b) / 2 for a, b in pairwise(marks)])
    text = "*".join(f"(x - ({root}))**{count}" for root, count in planted)
    verdict = mx.prove(
        f"{scale}*{text}*((x - 1/3)**2 + 1e-60)/(1 + x**2) {relation} 0",
        {"x": f"{'(['[has_low]}{low}, {high}{')]'[has_high]}"},
    )
    if all(map(holds, points)):
        assert_proved(verdict)
    else:
        point = verdict.counterexample["x"]
        assert verdict.status == "refuted" and is_inside(point) and not holds(point)


def random_formula(rng, depth):
    if depth == 0:
        return rng.choice(["x", "x", "y", "1", "2", "(1/2)"])
    a, b = random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    forms = [f"({a} {sign} {b})" for sign in "+-*/"] + [f"{f}({a}, {b})" for f in ("min", "max")]
    forms += [f"{f}({a})" for f in ("exp", "log", "sqrt", "abs", "sin")]
    return rng.choice([*forms, f"({a})**2", f"({a})**3", f"({a})**({b})"])


@pytest.mark.parametrize("seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in (1, 2, 3))])
def test_random_statements_agree_with_mpmath(seed):
    rng = random.Random(seed)
    names = {name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "sin")}
    for _ in range(150):
        formula = f"{random_formula(rng, 2)} - {random_formula(rng, rng.randint(0, 2))}"
        relation = rng.choice([">", ">=", ">=", "!="])
        ends = {x: sorted(rng.sample([-2, -1, 0, 0.5, 1, 3], 2)) for x in "xy"}
        try:
            verdict = mx.prove(f"{formula} {relation} 0", ends, budget=300)
        except mx.ExpressionError:  # a constant part such as log(0)
            continue
        points = [verdict.counterexample] if verdict.status == "refuted" else []
        if verdict.status == "proved":
            assert_proved(verdict)
            draws = (
                {x: rng.choice([*e, rng.uniform(*e)]) for x, e in ends.items()} for _ in range(30)
            )
            points = list(draws)
        for point in points:
            with mpmath.workdps(50):
                value = eval(
                    formula, names, {x: mpmath.mpf(sympy.N(v, 50)) for x, v in point.items()}
                )
            assert value.imag == 0, (formula, point)
            if abs(value) > 1e-12:  # Python rounds the formula's constant parts to floats
                holds = mpmath.sign(value) in RELATIONS[relation]
                assert holds == bool(verdict), (formula, relation, point)


def test_a_ready_function_of_high_degree():
    formula = expanded(read_number("(1 - mu)**1000 - 1 + 1000*mu")).to_expression()
    assert_proved(mx.prove(bernoulli := Relation(formula, ">", ZERO), HALF))
    assert mx.prove(bernoulli, {"mu": "[0, 1/2]"}).counterexample == {"mu": 0}


def test_a_degree_too_high_to_expand_is_left_to_the_search():
    assert mx.prove("x**3000000 + x**7 > 9 + x", UNIT).status == "refuted"
    with mx.time_limit(1):
        assert mx.prove("(3*x**99999 - 1)**2 + x**3 != 1", UNIT, budget=300).status != "proved"


def test_high_powers_in_several_variables_are_not_expanded():
    assert mx.prove("(1 - x)**1000*(1 + y)**1000 <= exp(1000*(y - x))", SQUARE).status == "proved"


@pytest.mark.slow
def test_a_long_polynomial_of_high_degree_is_not_split_into_irreducibles():
    domain = {"x": "[0, 1]", "y": "[1, 2]"}
    assert mx.prove("(1 - (1 - x)**50)**30 <= (50*x*y)**30", domain).status == "proved"


@pytest.mark.parametrize("step", [["logarithms", 0], ["ratio"]])
def test_a_step_on_a_very_long_sum_is_refused_and_does_not_overflow_the_stack(step):
    long_sum = expanded(read_number("(1 - x)**1000")).to_expression()
    with pytest.raises(InvalidStep):
        premises(Goal(long_sum, ">=", {"x": Range(fmpq(0), fmpq(1))}), step)


def test_sympy_relations_and_other_forms_of_domain():
    x = sympy.Symbol(r"\mu", positive=True)
    assert_proved(mx.prove(x**2 < x, {x: sympy.Interval.open(0, 1)}))
    assert_proved(mx.prove(sympy.And(x**2 >= x, sympy.Ne(x, 0.5)), {x: (1, math.inf)}))
    assert_proved(mx.prove(sympy.Eq((x + 1) ** 2, x**2 + 2 * x + 1)))
    assert mx.prove(x**2 < x, {x: (0, 1), "other": 3}).counterexample == {x.name: 1, "other": 3}


def test_a_verdict_pickles_and_becomes_json():
    verdict = mx.prove("mu < 1/2", HALF)
    assert pickle.loads(pickle.dumps(verdict)) == verdict
    assert json.loads(json.dumps(verdict.to_json()))["counterexample"] == {"mu": "1/2"}
    assert str(verdict).startswith("refuted at mu = 1/2")


@pytest.mark.parametrize(
    ("statement", "domain", "words"),
    [
        ("x + 1", UNIT, "needs one of"),
        (True, UNIT, "not a comparison"),
        ("y > 0", UNIT, "no interval for 'y'"),
        ("x > 0", "[0, 1]", "maps each variable"),
        ("x > 0", {"x": "[1, 0]"}, "empty"),
        ("x > 0", {"x": "(1, 1]"}, "empty"),
        ("x > 0", {"x": "[0, y]"}, "depends on y, which is not another variable"),
        ("x > 0", {"x": "0, 1"}, "write it like"),
        ("x > 0", {"x": (0, math.nan)}, "finite"),
        ("open('f') > 0", None, "Cannot read"),
    ],
)
def test_bad_input(statement, domain, words):
    with pytest.raises(mx.InputError, match=words):
        mx.prove(statement, domain)


def test_a_base_of_zero_is_not_called_undefined():
    verdict = mx.prove("x**a > 0", {"a": "(0, 1)", "x": "[0, 1]"})
    assert (verdict.status, verdict.counterexample["x"]) == ("refuted", 0)
    assert "undefined" not in str(verdict)
