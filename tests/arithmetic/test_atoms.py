import pytest

from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.rational_function import RationalFunction


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("exp(0*x + x)", "exp(x)"),
        ("exp(0*log(x) + x)", "exp(x)"),
        ("exp(-0.123456789*x)", "1 / exp(0.123456789*x)"),
        ("x**(-0.123456789)", "1 / x**0.123456789"),
        ("exp(3*x/7)", "exp(x/7)**3"),
    ],
)
def test_equal_powers_become_one_function(first, second):
    left, right = (RationalFunction.from_expression(read_number(x)) for x in (first, second))
    assert left == right and left != 1
