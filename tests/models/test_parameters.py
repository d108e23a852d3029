"""Reading mu and beta."""

import math
from fractions import Fraction

import pytest
import sympy

import markov_exact as mx
from markov_exact.arithmetic.expression import ONE, ZERO, rational
from markov_exact.arithmetic.input.parameters import at_step, read_beta, read_probability, varies
from markov_exact.arithmetic.kinds import Kind


def test_ranges_are_decided_exactly():
    assert read_probability("sqrt(2)**2/2") == ONE
    assert read_probability("mu - mu") == ZERO
    assert read_beta("log(6) - log(2) - log(3)").factor(ONE) == ONE
    for value in ("1 + 1e-400", "-exp(-1000)", math.nextafter(1, 2)):
        with pytest.raises(mx.InputError, match="from 0 to 1"):
            read_probability(value)
    with pytest.raises(mx.InputError, match="0 or more"):
        read_beta("log(1 - 1e-40)")


@pytest.mark.parametrize(
    ("beta", "mu", "factor", "kind"),
    [
        ("log(2)", "1/10", Fraction(1, 4), Kind.RATIONAL),
        ("log(3)/2", "1/10", Fraction(1, 3), Kind.RATIONAL),
        ("log(1/mu)", 0.1, Fraction(0.1) ** 2, Kind.FLOAT),
        (math.inf, "1/10", 0, Kind.RATIONAL),
        (1, "1/10", None, Kind.IRRATIONAL),
        (1.0, "1/10", None, Kind.FLOAT),
        ("-log(w)", "1/10", None, Kind.SYMBOLIC),
    ],
)
def test_factors_and_kinds(beta, mu, factor, kind):
    rate = read_probability(mu)
    pressure = read_beta(beta, rate)
    found = pressure.factor(rational(2))
    assert found.value is None if factor is None else found == rational(factor)
    assert pressure.kind_with([found], rate) is kind


def test_beta_may_be_undefined_at_this_mu():
    with pytest.raises(mx.InputError, match="at mu = 0"):
        read_beta("log(1/mu)", ZERO)


def test_varying_parameters():
    assert all(varies(x, "mu") for x in ("1/(n + 2)", 1 / sympy.Symbol("n"), abs))
    assert not any(varies(x, "beta") for x in ("inf", sympy.Symbol("mu"), 0.1))
    assert at_step("1/(n + 2)", 2, "mu") == rational(Fraction(1, 4))
    assert at_step("inf", 2, "beta") == "inf"
