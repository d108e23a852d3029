import math
import operator
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from functools import partial

import flint
import mpmath
import numpy as np
import pytest
import sympy
from helpers import assert_digits

import markov_exact as mx
from markov_exact.arithmetic.encoding import number_text, to_json
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.exact import Exact
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import PrecisionTooLow, refine


def random_interval(rng):
    middle = Fraction(rng.randint(-(10**9), 10**9), 10**8) * Fraction(10) ** rng.randint(-20, 20)
    if rng.random() < 0.3:  # next to a power of ten, where rounding carries
        middle = Fraction(10) ** rng.randint(-3, 3) * (1 - Fraction(rng.randint(0, 9), 10**7))
    radius = abs(middle) * Fraction(rng.randint(1, 99), 10 ** rng.randint(1, 20))
    return mx.Interval(middle - radius, middle + radius)


def test_printed_digits_are_within_one_unit_of_every_point():
    rng = random.Random(0)
    for _ in range(2000):
        interval = random_interval(rng)
        text = str(interval)
        if text.startswith("["):
            low, high = map(Fraction, text[1:-1].split(", "))
            assert low <= interval.lower and interval.upper <= high
            continue
        unit = Fraction(10) ** Decimal(text).as_tuple().exponent
        assert all(abs(Fraction(text) - end) <= unit for end in (interval.lower, interval.upper))


@pytest.mark.parametrize("apply", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_arithmetic_encloses(apply):
    rng = random.Random(1)
    for _ in range(200):
        left, right = random_interval(rng), random_interval(rng)
        if 0 in right:
            continue
        for x in (left.lower, left.midpoint, left.upper):
            assert x**2 in left**2 and x**3 in left**3 and abs(x) in abs(left)
            for y in (right.lower, right.upper):
                assert all(apply(x, y) in apply(*p) for p in [(left, right), (x, right), (left, y)])


def test_a_comparison_is_certain_or_raises():
    interval = mx.Interval(1, 2)
    assert interval <= 2 and interval > 0.5 and interval < math.inf and interval != 3
    assert not interval > 2 and Fraction(1, 2) < interval and mx.Interval("1/4") == 0.25
    for compare in (operator.lt, operator.ge, operator.eq, operator.ne):
        with pytest.raises(mx.UndecidedError):
            compare(interval, 2)


def test_conversions():
    third = evaluate_expression(read_number("exp(-1000)/3"), digits=50)
    with mpmath.workdps(60):
        assert_digits(mpmath.mpf(third), mpmath.exp(-1000) / 3, 50)
    assert pickle.loads(pickle.dumps(third)).lower == third.lower
    assert f"{third:.3g}" == "1.69e-435"
    assert float(mx.Interval("1/3")) == 1 / 3
    with pytest.raises(mx.FloatRangeError, match="overflows"):
        float(mx.Interval("1e400"))


def test_complex_modulus():
    value = mx.ComplexInterval(mx.Interval("1e-400"), mx.Interval("-1e-400"))
    with mpmath.workdps(50):
        assert_digits(abs(value), mpmath.sqrt(2) * mpmath.mpf(10) ** -400, 15)
    assert abs(mx.ComplexInterval(mx.Interval(3), mx.Interval(4))) == 5


def test_exact_survives_arithmetic_printing_and_pickling():
    huge = mx.Exact(1, 10**5000)
    results = [1 - huge, huge * Fraction(2, 3), -huge, huge**2, pickle.loads(pickle.dumps(huge))]
    for result in results:
        assert min(len(str(result)), len(repr(result)), len(f"{result}")) > 5000
    assert huge + 0.5 == 0.5 and hash(huge) == hash(Fraction(1, 10**5000))


def test_the_cap_on_precision_keeps_the_best_enclosure():
    def never(bits):
        raise PrecisionTooLow(bits)

    with pytest.raises(mx.UndecidedError) as caught:
        refine(never, max_extra_bits=1000)
    assert caught.value.enclosure == 1050


def test_threads_and_the_callers_precision_are_left_alone():
    def root(digits):
        return evaluate_expression(read_number("sqrt(2)"), digits=digits)

    wanted = [5, 500] * 50
    with flint.ctx.workprec(77), ThreadPoolExecutor(4) as pool:
        results = list(pool.map(root, wanted))
        assert flint.ctx.prec == 77
    for digits, result in zip(wanted, results, strict=True):
        assert result.lower**2 < 2 < result.upper**2 and result.is_narrow(digits)


@pytest.mark.parametrize("spec", [".3f", "+9.2f", ".1%", "f", ">12.4f"])
def test_formats_are_those_of_a_float(spec):
    for value in (Exact(-2, 3), Exact(0), Exact(99999, 100)):
        assert format(value, spec) == format(mx.Interval(value), spec) == format(float(value), spec)


def test_a_format_shows_no_digit_that_is_not_proved():
    rough = mx.Interval("0.1234", "0.1235")
    assert (f"{rough:.2f}", f"{rough:.9f}", f"{rough:>7}") == ("0.12", "0.1234", " 0.1234")
    assert f"{Exact(1, 10**5000):.1e}" == "1.0e-5000"
    with pytest.raises(mx.InputError, match="format"):
        format(rough, "x")


def test_other_numbers_are_compared_with_the_bounds():
    one, minus = mx.MarkovChain([[0, 1], [1, 0]]).eigenvalues()
    assert (one == 1, minus == -1.0, one == 1j, one != minus) == (True, True, False, True)
    assert mx.Interval(1) == Decimal(1)
    assert math.inf not in mx.Interval(1)
    with pytest.raises(mx.UndecidedError):
        assert mx.Interval(1, 2) < mpmath.mpf("1.6")


def test_sympy_does_not_take_the_midpoint():
    root = mx.Interval("1.41421", "1.41422")
    with pytest.raises(mx.UndecidedError):
        assert sympy.Rational("1.414211") < root
    with pytest.raises(TypeError):
        assert root < sympy.sqrt(2)
    assert (sympy.Integer(2) * root).lower == Fraction("2.82842")


def test_floors_are_certain():
    wide = mx.Interval("0.9", "1.3")
    assert (math.floor(wide / 2), math.ceil(wide / 2), math.ceil(mx.Interval(1))) == (0, 1, 1)
    assert math.floor(mx.Interval(10**30 - 1)) == 10**30 - 1
    for rounding in (math.floor, math.ceil):
        with pytest.raises(mx.UndecidedError):
            rounding(wide)


def test_an_interval_around_zero_has_no_leading_digit():
    around = mx.Interval("-1e-10", "1e-10")
    assert (f"{around:g}", f"{around:.3f}") == ("[-1.00e-10, 1.00e-10]", "0.000")


def test_a_huge_power_is_refused():
    assert mx.Interval(1) ** 10**12 == 1
    with pytest.raises(mx.TooLargeError):
        mx.Interval("1/3") ** 10**12


def test_formulas_print_at_any_length():
    x = sympy.Symbol("x")
    long = (10**5000 * x + 1) / (x / 10**5000 + 3)
    assert number_text(long) == to_json(long) == f"(1{'0' * 5000}*x + 1)/(x/1{'0' * 5000} + 3)"
    assert number_text(short := (1 - x / 3) ** 2 / (x - 2)) == str(short)


HAIR = Fraction(1, 10**40)
ABOVE_HALF = mx.Interval(Fraction(1, 2) + HAIR, Fraction(1, 2) + 2 * HAIR)
AROUND_HALF = mx.Interval(Fraction(1, 2) - HAIR, Fraction(1, 2) + HAIR)
REAL_TYPES = [float, np.float32, np.longdouble, Decimal, Fraction, mpmath.mpf, sympy.Rational]
ORDERINGS = [operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("kind", [*REAL_TYPES, sympy.Float])
def test_a_number_on_the_left_sees_both_ends(kind):
    rng = random.Random(0)
    for _ in range(10):
        value = Fraction(rng.randint(1, 99), 64)
        left, shift = kind(float(value)), rng.choice([-2, 2]) * HAIR
        near = mx.Interval(value + shift - HAIR, value + shift + HAIR)
        for compare in ORDERINGS:
            assert bool(compare(left, near)) == compare(0, shift)
            assert bool(compare(left, near.lower)) == compare(0, shift)
            assert bool(compare(near.lower, left)) == compare(shift, 0)
            with pytest.raises(mx.UndecidedError):
                compare(left, near - shift)
        for combine in (operator.add, operator.sub, operator.mul, operator.truediv):
            assert combine(value, near.lower) in combine(left, near)


@pytest.mark.parametrize("half", [mpmath.mpf(0.5), mpmath.mpc(0.5), 0.5 + 0j, np.complex128(0.5)])
def test_equality_with_a_number_on_the_left(half):
    zero = mx.Interval(0)
    for make in (operator.pos, lambda real: mx.ComplexInterval(real, zero)):
        assert half == make(mx.Interval("1/2")) and half != make(ABOVE_HALF)
        with pytest.raises(mx.UndecidedError):
            operator.eq(half, make(AROUND_HALF))


def test_what_cannot_see_both_ends_is_refused():
    for combine, left in ((operator.add, mpmath.mpc(1, 1)), (operator.pow, mpmath.mpf(2))):
        with pytest.raises(TypeError):
            combine(left, ABOVE_HALF)
    for other in (sympy.sqrt(2), flint.arb(0.5)):
        with pytest.raises(TypeError, match="use its ends"):
            operator.eq(AROUND_HALF, other)


def test_mpmath_still_converts_on_request():
    assert mpmath.mpf(ABOVE_HALF) == 0.5 and mpmath.exp(ABOVE_HALF) == mpmath.exp(0.5)
    assert mpmath.mpmathify(mx.ComplexInterval(ABOVE_HALF, ABOVE_HALF)) == 0.5 + 0.5j


def test_a_numpy_integer_does_not_overflow_in_a_comparison():
    assert Exact(2**40 + 1, 2**40) < np.int64(2**24)


@pytest.mark.parametrize("top", [math.inf, np.float32("inf"), Decimal("inf"), mpmath.inf, sympy.oo])
def test_infinities_of_every_library(top):
    gap = mx.MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).spectral_gap()
    for number in (gap, -gap, mx.Interval(0), gap.lower):
        assert -top < number < top and top > number > -top and number != top
    assert top not in mx.Interval(-1, 1)
    assert mx.SimulatedAnnealing([1, 0], beta=top).chain().matrix()[1, 0] == 0
    for call in (mx.Interval, gap.__add__, lambda x: mx.MarkovChain([[x]], normalize=True)):
        with pytest.raises(mx.InputError, match="finite"):
            call(top)


@pytest.mark.parametrize("nan", [math.nan, Decimal("nan"), mpmath.nan])
def test_nan_is_not_zero(nan):
    zero = mx.Interval(0)
    for call in (zero.__eq__, zero.__le__, zero.__contains__, mx.Interval, read_number):
        with pytest.raises(mx.InputError, match="finite"):
            call(nan)
    assert Exact(0) != nan


def test_an_mpf_is_a_float_with_all_its_digits():
    with mpmath.workprec(100):
        value = 1 + mpmath.mpf(2) ** -90
    number = read_number(value)
    assert number.kind.value == "float" and number.exact().value == 1 + flint.fmpq(1, 2**90)


def test_truth_values():
    assert list(map(bool, mx.MarkovChain([["1/2", "1/2"]] * 2).eigenvalues())) == [True, False]
    zero, doubtful = mx.Interval(0), mx.Interval(-1, 1)
    assert ABOVE_HALF and not zero and mx.ComplexInterval(doubtful, ABOVE_HALF)
    for undecided in (doubtful, mx.Interval(0, 1), mx.ComplexInterval(zero, doubtful)):
        with pytest.raises(mx.UndecidedError):
            bool(undecided)


@pytest.mark.parametrize("digits", ["5", 2.5, True, [5]])
def test_wrongly_typed_digits_are_refused_even_where_they_are_not_needed(digits):
    quantum = mx.QuantumAnnealing([0, 2, 2, 1], 0)
    for call in (
        mx.MarkovChain([[1]]).conductance,
        mx.MarkovChain([[1]]).stationary_distribution,
        partial(mx.hopf_kappa, [[0, 1], [1, 1]]),
        quantum.energy_gap,
        quantum.minimum_gap,
        quantum.shifted_power().hopf_kappa,
        quantum.shifted_power().kappa_ceiling,
        ABOVE_HALF.is_narrow,
    ):
        with pytest.raises(mx.InputError, match="digits must be a whole number"):
            call(digits=digits)
