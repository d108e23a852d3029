import math
import random
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from flint import fmpq
from helpers import assert_digits

import markov_exact as mx
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.input.parser import parse_comparisons
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.signs import is_zero, sign


def value_of(given, **options):
    return evaluate_expression(read_number(given), **options)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("1/3", Fraction(1, 3)),
        (" 0.1 ", Fraction(1, 10)),
        ("007", 7),
        ("1e-400", Fraction(1, 10**400)),
        ("1-1e-20", 1 - Fraction(1, 10**20)),
        ("-2^2", -4),
        ("2**-1**2", Fraction(1, 2)),
        ("\N{MINUS SIGN}1/2", Fraction(-1, 2)),
        ("sqrt(9/4)", Fraction(3, 2)),
        ("exp(-2*log(2)/2 + log(3))", Fraction(3, 2)),
        ("binomial(6, 3) / factorial(3) + max(1, 2, 0) + floor(-1/2)", Fraction(13, 3)),
        (Decimal("1E-3"), Fraction(1, 1000)),
        (np.int64(2**62), 2**62),
        (fmpq(2, 3), Fraction(2, 3)),
        (sympy.Rational(2, 3), Fraction(2, 3)),
    ],
)
def test_rationals_are_exact(given, expected):
    result = value_of(given)
    assert isinstance(result, mx.Exact)
    assert result == expected


def test_numbers_of_any_length():
    assert value_of("1" + "0" * 6000 + " - 1") == 10**6000 - 1


def test_kind_in_is_kind_out():
    assert value_of(np.float32(0.1)) == float(np.float32(0.1))
    with mpmath.workdps(80):
        assert_digits(value_of("pi - sqrt(2)", digits=60), mpmath.pi - mpmath.sqrt(2), 60)
        assert_digits(value_of(sympy.E / 3), mpmath.e / 3, 15)
    names = sympy.symbols("E I lambda beta")
    assert value_of("E + I + lambda + beta") == sum(names)


def test_results_use_the_callers_own_symbol():
    rate = sympy.Symbol("mu", positive=True)
    assert value_of((1 - rate**2) / (1 - rate)) == 1 + rate


@pytest.mark.parametrize(
    "given",
    [
        *["", "1 2", "2mu", "1,5", "1/0", "1/(1-1)", "0**-1", "log(0)", "sqrt(-1)", "nan", "inf"],
        *["__import__('os')", "a.b", "[1]", "f(1)", "log()", "1 if 1 else 2", "1 < 2", "x=1"],
        *["1e999999999", "9**9**9", "factorial(10**9)", "(" * 500 + "1", "-" * 5000 + "x"],
        *[math.nan, math.inf, None, 1j, [1], Decimal("NaN"), sympy.I, sympy.oo, mx.Interval(0, 1)],
    ],
    ids=lambda given: str(given)[:20],
)
def test_bad_input_names_its_place(given):
    with pytest.raises(mx.ExpressionError, match=r"^mu: "):
        read_number(given, "mu")


def test_a_constant_that_is_not_real_is_refused():
    with pytest.raises(mx.ExpressionError, match="not a real number"):
        sign(read_number("sqrt(1 - exp(1))"))


@pytest.mark.parametrize(
    "text",
    ["sqrt(3 + 2*sqrt(2)) - 1 - sqrt(2)", "log(6) - log(2) - log(3)", "exp(1)**2 - exp(2)"],
)
def test_hidden_zeros_are_found(text):
    result = value_of(text)
    assert result.lower == result.upper == 0
    assert sign(read_number(f"{text} + 1e-500")) == 1


def test_symbolic_zeros():
    assert is_zero(read_number("(1 + x)**2 - 1 - 2*x - x**2"))
    assert is_zero(read_number("sqrt(x)**2 - x"))
    assert not is_zero(read_number("exp(x) - 1 - x"))


def test_comparisons():
    parts = parse_comparisons("0 < x <= 1/2 and y != x")
    assert [part.relation for part in parts] == ["<", "<=", "!="]
    with pytest.raises(mx.ExpressionError, match="a statement needs"):
        parse_comparisons("x + 1")


def random_formula(rng, depth):
    if depth == 0:
        return rng.choice(["x", "2", "(1/3)", "(-5)"])
    left, right = (random_formula(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice([f"({left}{op}{right})" for op in "+-*/"] + [f"(-{left})", f"({left}**2)"])


def test_printing_and_reading_again_keeps_the_value():
    rng, x = random.Random(1), sympy.Symbol("x")
    for _ in range(150):
        text = random_formula(rng, 4)
        expected = sympy.sympify(text).subs(x, sympy.Rational(7, 11))
        if not expected.is_finite:
            continue
        try:
            again = read_number(str(read_number(text)))
            assert again.substitute({"x": read_number("7/11")}).value == fmpq(str(expected))
        except mx.ExpressionError as error:  # sympy turns 1/(1/0) into 0
            assert "zero" in str(error)


def test_random_text_gives_a_number_or_a_clear_error():
    rng = random.Random(2)
    pieces = [*"0123456789.e+-*/^(), x<=", "**", "log(", "sqrt(", "and", "\0", "é", "999999"]
    read = 0
    for _ in range(4000):
        try:
            read_number("".join(rng.choices(pieces, k=rng.randint(1, 8))))
            read += 1
        except mx.ExpressionError:
            pass
    assert 100 < read < 3900


def test_logarithms_of_long_numbers_are_not_factored():
    p, q = sympy.nextprime(10**60), sympy.nextprime(10**70)
    assert is_zero(read_number(f"log({p * q}) - log({p}) - log({q})"))
    assert sign(read_number(f"log({p * q + 1}) - log({p}) - log({q})")) == 1
