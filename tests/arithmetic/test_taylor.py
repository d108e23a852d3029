import random

import mpmath
import pytest
from flint import arb, fmpq

from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.series.taylor import TaylorModel

FORMULAS = [
    "x*y - y**3 + 1/(x + y)",
    "(x - 1)**2 * (y - 2)**3",
    "x**-3 - 1/(-y)",
    "exp(-x*y) + log(x + y)",
    "sqrt(x) * y**(-2/3) + x**y",
    "sin(5*x) * cos(x*y)",
    "abs(x - 1) + min(2*x, y, 3) - max(x*y, 2)",
    "factorial(x) + floor(y)",
]
NAMES = {"min": min, "max": max, "abs": abs} | {
    name: getattr(mpmath, name)
    for name in ("exp", "log", "sqrt", "sin", "cos", "factorial", "floor")
}


@pytest.fixture(autouse=True)
def _precision():
    with working_precision(200), mpmath.workdps(80):
        yield


def model_of(text, radius, order, variables=2):
    """Return the model with x around 1 and y around 2."""
    s = [TaylorModel.variable(k % variables, variables, order) for k in range(2)]
    values = {"x": 1 + s[0] * radius, "y": 2 + s[1] * radius}

    def leaf(node):
        is_name = node.op == "symbol"
        return (
            values[node.args[0]] if is_name else TaylorModel.constant(node.value, variables, order)
        )

    return read_number(text).fold(leaf, lambda op, first, *rest: first.apply(op, *rest))


@pytest.mark.parametrize("text", FORMULAS)
@pytest.mark.parametrize("variables", [1, 2, 3])
def test_a_model_holds_the_function_at_every_point(text, variables):
    rng = random.Random(0)
    for radius, order in [(fmpq(1, 2), 0), (fmpq(1, 2), 3), (fmpq(1, 10), 1), (fmpq(1, 100), 4)]:
        model = model_of(text, radius, order, variables)
        low, high = model.bounds()
        assert model.is_finite()
        for _ in range(8):
            s = [rng.choice([-1, 1, rng.uniform(-1, 1)]) for _ in range(variables)]
            x, y = (k + 1 + mpmath.mpf(s[k % variables]) / int(radius.q) for k in range(2))
            exact = text.replace("2/3", "two/3")
            value = arb(str(eval(exact, NAMES | {"x": x, "y": y, "two": mpmath.mpf(2)})))
            assert model.at([arb(t) for t in s]).overlaps(value)
            assert not value < low
            assert not value > high


@pytest.mark.parametrize("text", FORMULAS[:6])
def test_the_error_falls_with_the_order(text):
    assert model_of(text, fmpq(1, 10**6), 5).error < 1e-30


@pytest.mark.parametrize(
    "text", ["1/(x - 1)", "log(x - 1)", "sqrt(x - 1)", "(x - x) * log(1 - x)", "(1/(x - 1))**0"]
)
def test_what_may_be_undefined_is_not_finite(text):
    model = model_of(text, fmpq(1, 4), 3)
    assert not model.is_finite()
    assert not any(end.is_finite() for end in model.bounds())


def test_terms_above_the_order_are_not_lost():
    model = TaylorModel({(0, 0): 1, (3, 0): 1, (0, 3): -1}, 2)
    assert model.at([arb(1), arb(-1)]).contains(3)
    x, y = (TaylorModel.variable(k, 2, 1) for k in range(2))
    assert ((x + y) * (x - y)).at([arb(1), arb(0)]).contains(1)


def test_a_model_restricts_to_a_part_of_its_cube():
    s = TaylorModel.variable(0, 1, 2)
    low, high = (s * s + s).at([(s + 3) / 4]).bounds()
    assert 0.6 < low <= 0.75
    assert 2 <= high < 2.01


def test_a_convolution_is_the_sum_of_products():
    left, right = ([model_of(x, fmpq(1, 3), 2) for x in FORMULAS[k : k + 3]] for k in (0, 3))
    point = [arb(1), arb(-1) / 2]
    for k, found in enumerate(TaylorModel.convolve(left, right)):
        pairs = ((left[i], right[k - i]) for i in range(3) if 0 <= k - i < 3)
        assert found.at(point).overlaps(sum(x.at(point) * y.at(point) for x, y in pairs))
