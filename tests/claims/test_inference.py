"""Each rule of inference on its own, against NumPy: a false goal must leave a false premise.

The certificate checker shares these rules with the prover, so it cannot see a fault in one.
"""

import inspect
import operator
import random
import re
from functools import reduce

import numpy as np
import pytest
from flint import fmpq

from markov_exact.arithmetic.input.parser import parse_expression
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel import inference
from markov_exact.proof.kernel.goals import Goal
from markov_exact.proof.kernel.inference import _RULES, premises
from markov_exact.proof.kernel.ranges import Range

ENDS = [None, fmpq(-2), fmpq(-1), fmpq(0), fmpq(0), fmpq(1, 2), fmpq(1), fmpq(2), None]
HOLDS = {">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
CALLS = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "abs", "pow")},
    **{op: getattr(np, op) for op in ("exp", "log", "floor", "ceil", "sin", "cos")},
    "div": operator.truediv,
    "min": lambda *args: reduce(np.minimum, args),
    "max": lambda *args: reduce(np.maximum, args),
}

# In a form, each capital is replaced by a random choice of its kind.
PARTS = {
    "C": "1 2 -1 1/2 -1/2 3 0",
    "X": "x x x-1 1-x x+1 2*x-1 -x x**2 x**3 x*(1-x) (x-1)**2 1",
    "P": "X X X y 1-y x-y x*y x+y y**2 X+C X*X",
    "F": "P P exp(P) -exp(P) log(P) sqrt(P) abs(P) 1/P sin(P) P**3 P**(3/2) P**-2 P**y",
    "M": "abs(P) min(P,P) max(P,P) max(P,P,C)",
}
ANY = ["F", "F + F", "F*F", "F - C*F"]
NAME, END, FLAG, PLACE = ["x", "y"], ["low", "high"], [True, False], [0, 0, 1, 2]
CUTS = ["-1/2", "0", "1/4", "3/4", "1", "3/2"]
# The forms of the goals that each rule is tried on, and the choices for each of its arguments.
TRIALS = {
    "constant": (["X - X + C", "x*y/(x*y) - C", "exp(x)*exp(-x) - C", "log(2) - C + 0*x"], []),
    "identity": (["sqrt(x**2) - X", "abs(x) - X", "log(x**2) - C*log(abs(x))", "abs(X) + X"], []),
    "roots": (["X*X", "X + C", "C*X*X/X", "X*X + X", "X/X + C"], [CUTS]),
    "bernstein": (["P + P", "P*P", "P*exp(P) + P", "P/2 + C"], []),
    "bounds": ([*ANY, "M + C", "C*floor(P) + C", "F/F"], []),
    "mean value": (["F + C", "F*F + C", "P + C", "P + 1/4"], []),
    "split": (ANY, [NAME, CUTS]),
    "side": (ANY, [[1, -1, 0]]),
    "both sides": (ANY, []),
    "monotone": ([*ANY, "X"], [NAME, END, FLAG]),
    "least": (
        ["C*(x - y)**2", "X", "C*x**2 + C*x", "exp(x) - X", "X*X", "x**2*(x + C)", "X*P"],
        [["x"], ["0", "0", "1", "y", "1/2"], FLAG],
    ),
    "end": (ANY, [NAME, END]),
    "rounding": (["C*floor(x) + X", "ceil(x) - X", "C*(x - floor(x))", "1 + x - ceil(x)"], [[0]]),
    "factors": (["C*P*P", "P/P", "P**2*F", "-P**2/P", "P**3/P**2"], [[1, -1], [1, -1]]),
    "terms": (["F + F", "F - C*F + P"], [PLACE]),
    "outer": (["C*exp(P)", "C*log(P)", "C*P**3", "C*P**y", "C*abs(P)", "C*sqrt(P)"], []),
    "square": (["P + P*sqrt(P)", "C - sqrt(P)", "P*P**(3/2) - P"], [PLACE, [0, 1]]),
    "quadratic": (["X*y**2 + X*y + X", "C*x**2 + C*x*y + C*y**2"], [PLACE]),
    "logarithms": (["C*F - F", "P**y - C", "exp(P)/P - C*P", "P**2 - C", "C*P*P - P"], [[0, 1]]),
    "reciprocal": ([*ANY, "X"], [NAME]),
    "cases": (["M + P", "M*P", "C - M", "M - M"], [[0, 1]]),
    "branch": (["M + P", "M*P", "C - M", "M - M"], [[0, 1], [0, 1]]),
    "weaken": (["C*M + P", "M*P", "P - M", "M - M"], [[0, 1], [0, 1]]),
}


def values(goal, step):
    """Return the formula on the multiples of `step` in the box; NaN where it is undefined."""
    axes = []
    for span in goal.box.values():
        low = -4.0 if span.low is None else float(span.low)
        high = 4.0 if span.high is None else float(span.high)
        points = np.arange(low, high + step / 2, step)
        axes.append(points[(not span.has_low) : len(points) - (not span.has_high)])
    grid = dict(zip(goal.box, np.meshgrid(*axes, sparse=True), strict=True))

    def leaf(node):
        return grid[node.args[0]] if node.op == "symbol" else np.float64(node.value)

    def call(op, *args):
        result = CALLS[op](*args) + 0 * sum(args)
        if op in ("add", "sub"):  # what cancels to rounding is a zero
            result = np.where(abs(result) < 1e-13 * abs(args[0]), 0, result)
        return np.where(np.isfinite(result), result, np.nan)

    with np.errstate(all="ignore"):
        return goal.formula.fold(leaf, call)


def holds(goal, step):
    return bool(np.all(HOLDS[goal.relation](values(goal, step), 0)))


def random_range(rng):
    low, high = (ENDS[k] for k in sorted(rng.sample(range(len(ENDS)), 2)))
    if low == high:
        return random_range(rng)
    return Range(low, high, *(end is not None and rng.random() < 0.6 for end in (low, high)))


def random_goal(rng, form, relation):
    while re.search("[A-Z]", form):
        form = re.sub("[A-Z]", lambda found: f"({rng.choice(PARTS[found[0]].split())})", form)
    formula = parse_expression(form)
    return Goal(formula, relation, {name: random_range(rng) for name in sorted(formula.symbols)})


def try_rule(rule, seed, count):
    """Return how often the rule proved a true goal, and how often it met a false one."""
    rng, (forms, choices) = random.Random(seed), TRIALS[rule]
    proved = false = 0
    for _ in range(count):
        step = [rule, *map(rng.choice, choices)]
        try:
            goal = random_goal(rng, rng.choice(forms), rng.choice(_RULES[rule][1]))
            if np.isnan(values(goal, 1 / 16)).any():
                continue  # a rule may assume that its goal is defined
            is_true = holds(goal, 1 / 4)
            false += not is_true
            left = premises(goal, step)
        except (MarkovError, LookupError, ValueError):  # the checker rejects such a step
            continue
        if all(holds(part, 1 / 16) for part in left):
            assert is_true, (goal, step, left)
            proved += 1
    return proved, false


@pytest.mark.parametrize("rule", _RULES)
def test_a_rule_takes_no_false_goal_to_true_premises(rule):
    assert min(try_rule(rule, 0, 60 if rule == "identity" else 300)) > 0


@pytest.mark.slow
@pytest.mark.parametrize("rule", _RULES)
def test_a_rule_at_length(rule):
    assert min(try_rule(rule, 1, 500 if rule == "identity" else 4000)) >= 10


# A rule, a piece of its source, and a slip that makes it unsound.
SLIPS = [
    ("constant", "goal.relation", '">="'),
    ("identity", "is_evident", "lambda goal: True"),
    ("roots", "[] if may_vanish else span.closed_ends", "[]"),
    ("roots", " * bottom(cuts[0])", ""),
    ("bernstein", "ends if ends else ", ""),
    ("bounds", ' and goal.relation == ">="', ""),
    ("mean value", "slope_of(goal.formula, name), balls", "slope_of(goal.formula, name), centre"),
    ("split", "for half in halves", "for half in halves[:1]"),
    ("side", '">"', '">="'),
    ("both sides", "-goal.formula", "goal.formula"),
    ("monotone", "not (is_steep and at in span)", "True"),
    ("monotone", '">" if is_steep else ">="', '">="'),
    ("least", '*claim(substituted(slope, name, at), "==", goal.box),', ""),
    ("least", "(symbol(name) - at) * slope", "slope"),
    ("end", "[*face, ", "["),
    ("rounding", ", has_low=True", ""),
    ("factors", "elif must_not_vanish", "elif False"),
    ("terms", "strict_term in range(len(terms))", "True"),
    ("outer", "factor > 0 and ", ""),
    ("square", 'Goal(parts[larger], ">=", goal.box), ', ""),
    ("quadratic", 'Goal(a, ">", goal.box), ', ""),
    ("logarithms", "direction * excess", "excess"),
    ("reciprocal", "span.has_low)", "False)"),
    ("cases", "in options_of(node)", "in options_of(node)[:1]"),
    ("branch", "[*leads, ", "["),
    ("weaken", 'weight <= 0 if node.op == "min" else weight >= 0', "weight >= 0"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("rule", "right", "wrong"), SLIPS)
def test_the_trials_notice_a_slip(rule, right, wrong, monkeypatch):
    function, relations = _RULES[rule]
    source, names = inspect.getsource(function), dict(vars(inference))
    assert right in source
    exec(source.replace(right, wrong), names)
    monkeypatch.setitem(_RULES, rule, (names[function.__name__], relations))
    with pytest.raises(AssertionError):
        try_rule(rule, 1, 4000)
