"""Zeros that are hidden, and tiny numbers that look like zeros."""

from fractions import Fraction

import numpy as np
import pytest
import sympy
from helpers import assert_digits

import markov_exact as mx
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.separation import separation_bits
from markov_exact.arithmetic.signs import is_zero, provably_zero, sign

# Each is positive for every small t > 0, since the functions are monotone.
TINY = [
    "sqrt(3 + {t}*sqrt(2)) - sqrt(3 - {t}*sqrt(2))",
    "(3 + {t}*sqrt(2))**(1/3) - (3 - {t}*sqrt(2))**(1/3)",
    "sin(sqrt(3 + {t}*sqrt(2)) - sqrt(3 - {t}*sqrt(2)))",
    "-sin(log(cos({t})))",
    "ceil(exp({t})) - 1",
    "1 - floor(cos({t}))",
    "max(exp({t}), 1) - 1",
]


@pytest.mark.parametrize("text", TINY)
def test_a_tiny_constant_is_not_zero(text):
    number = text.format(t="1e-1500")
    assert sign(read_number(number)) == 1
    assert not is_zero(read_number(f"p * ({number})"))
    chain = mx.MarkovChain([[1, number], [1, 1]], normalize=True)
    assert len(chain.communicating_classes()) == 1


@pytest.mark.parametrize("text", TINY)
def test_past_the_cap_a_tiny_constant_is_undecided(text):
    with pytest.raises(mx.UndecidedError):
        sign(read_number(text.format(t="1e-50000")))


@pytest.mark.parametrize(
    "text",
    [
        "sqrt(3 + 2*sqrt(2)) - 1 - sqrt(2)",
        "(sqrt(5) + 2)**(1/3) - (sqrt(5) - 2)**(1/3) - 1",
        "cos(pi/7) - cos(2*pi/7) + cos(3*pi/7) - 1/2",
        "4*sin(pi/10) + 1 - sqrt(5)",
        "floor(log(8)/log(2)) - 3",
        "ceil(-sqrt(2)**2) + 2",
        "abs(1 - exp(1)) + 1 - max(2, exp(1))",
        "exp(-1/2)*exp(-1/3) - exp(-5/6)",
    ],
)
def test_identities(text):
    assert sign(read_number(text)) == 0
    assert sign(read_number(f"{text} - 1e-1500")) == -1


def test_the_separation_bound_holds_for_the_best_approximations():
    p, q = 1, 1
    for _ in range(60):  # p**2 - 2 q**2 = ±1, so the distance is 1 / (q (p + q sqrt(2)))
        p, q = p + 2 * q, p + q
        bits = separation_bits(RationalFunction.from_expression(read_number(f"sqrt(2) - {p}/{q}")))
        assert 2**bits >= q * (p + 2 * q)


def test_a_ceiling_is_settled_before_sympy_sees_it():
    chain = mx.MarkovChain([[0, 1], ["p*ceil(exp(1e-1500))", 1]], normalize=True)
    assert chain.stationary_distribution()[0].subs("p", 1) == sympy.Rational(2, 5)


def test_floats_longer_than_doubles_keep_their_value():
    for value in (sympy.Float("1e-400"), sympy.Float("1e400")):
        number = read_number(value)
        assert number.kind.value == "float"
        assert_digits(Fraction(str(number.exact().value)), str(value), 14)
    extended = np.longdouble(1) / 3
    assert read_number(extended).exact() == read_number(Fraction(*extended.as_integer_ratio()))
    chain = mx.MarkovChain([[1.0, sympy.Float("1e-400")], [0.5, 0.5]])
    assert_digits(chain.stationary_distribution(digits=14)[1], "2e-400", 14)


@pytest.mark.parametrize(
    "text",
    [
        "floor(x/10) * (ceil(floor(x) + exp(exp(-300))) - floor(x) - 1)",
        "max(x, exp(1e-50000), 1) - max(x, 1)",
        "min(x, cos(exp(-10**6)), 1) - min(x, 1)",
        "abs(x*log(1 + exp(-10**6)))",
        "sqrt(log(cos(exp(-10**5)))**2) * x",
        "sin(exp(-10**6)) - exp(-10**6)",
    ],
)
def test_sympy_is_not_asked_where_it_may_round(text):
    positive = read_number(sympy.Symbol("x", positive=True))
    assert not provably_zero(read_number(text).substitute({"x": positive}))


@pytest.mark.parametrize(
    "text",
    [
        "log(exp(-300)) + 300",
        "x*cos(pi/2) + sin(x)**2 + cos(x)**2 - 1",
        "exp(log(6) - log(2) - log(3) + sin(pi)) + sin(log(4) - 2*log(2)) - 1",
        "min(x, 1) - min(1, x) + abs(x - y) - abs(y - x)",
        "sin(floor(x*pi))**2 + cos(floor(x*pi))**2 - 1",
        "x*ceil(exp(1e-1500)) - 2*x",
    ],
)
def test_identities_around_what_sympy_is_not_shown(text):
    assert is_zero(read_number(text))


def test_a_near_tie_beside_a_symbol_survives_in_a_result():
    chain = mx.MarkovChain([[0, 1], ["max(p, exp(1e-1500), 1)", 1]], normalize=True)
    entry = read_number(chain.matrix()[1, 0]).substitute({"p": read_number(0)})
    assert sign(2 * entry - 1) == 1
