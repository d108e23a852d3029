"""Dense solves against FLINT's rational solver, and against closed forms."""

import random

import numpy as np
import pytest
from flint import arb, fmpq, fmpq_mat, fmpz
from helpers import slow

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import FLOATS, RATIONALS, Balls, FloatsExhausted
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.precision import working_precision
from markov_exact.limits import time_limit
from markov_exact.linalg.solve import costs
from markov_exact.linalg.solve.problems import RateSystem
from markov_exact.linalg.solve.systems import LINEAR_SOLVE, solve_balance, solve_leaky
from markov_exact.methods import forcing

both_ways = pytest.mark.parametrize("transposed", [False, True])


def reference(rates, leak, rhs, transposed):
    matrix = -RATIONALS.array(rates)
    np.fill_diagonal(matrix, 0)
    np.fill_diagonal(matrix, RATIONALS.array(leak) - matrix.sum(axis=1))
    system = fmpq_mat((matrix.T if transposed else matrix).tolist())
    sides = fmpq_mat(RATIONALS.array(rhs).reshape(len(rhs), -1).tolist())
    return np.array(system.solve(sides).entries()).reshape(rhs.shape)


def float_system(seed, size, orders, density=1.0):
    """Return rates with a path to the leak, spread over `orders` powers of ten, and two sides."""
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.integers(1, 8, shape) * 2.0 ** -rng.integers(0, 1 + 3.32 * orders, shape)

    rates = draw(size, size) * (rng.random((size, size)) < density)
    leak, path = np.zeros(size), rng.permutation(size)
    rates[path[:-1], path[1:]], leak[path[-1]] = draw(size - 1), draw(1)[0]
    return rates, leak, draw(size, 2) * (rng.random((size, 2)) < 0.5)


def assert_close(floats, exact):
    for value, truth in zip(floats.flat, exact.flat, strict=True):
        assert abs(to_fmpq(value) - truth) <= truth / 10**12


def assert_encloses(balls, exact, bits=None):
    for ball, truth in zip(balls.flat, exact.flat, strict=True):
        assert abs(ball.mid().fmpq() - truth) <= ball.rad().fmpq()
        assert bits is None or ball.rel_accuracy_bits() >= bits


def birth_and_death(size, up):
    """Return rates whose balanced masses are the powers of `up`."""
    return np.diag([up] * (size - 1), 1) + np.diag([up**0] * (size - 1), -1)


@pytest.fixture
def wide():
    with forcing(linear_solve="wide elimination"):
        yield


@both_ways
@pytest.mark.parametrize("size", [1, 2, 9, 30, 110])
def test_floats_are_accurate_in_every_entry(size, transposed):
    system = float_system(size, size, orders=12, density=0.3)
    assert_close(solve_leaky(*system, FLOATS, transposed).divided(), reference(*system, transposed))


@both_ways
def test_floats_are_right_or_refused_at_the_edges_of_their_range(transposed):
    solved = 0
    for seed in range(300):
        system = float_system(seed, 2 + seed % 6, orders=(60, 150, 322)[seed % 3], density=0.4)
        try:
            solution = solve_leaky(*system, FLOATS, transposed).divided()
        except FloatsExhausted:
            continue
        solved += 1
        assert_close(solution, reference(*system, transposed))
    assert solved > 100


@both_ways
@pytest.mark.parametrize("seeds", [range(30), slow(range(30, 100))], ids=["first", "later"])
def test_wide_numbers_give_every_solution_that_floats_can_hold(wide, transposed, seeds):
    for seed in seeds:
        system = float_system(seed, (3, 5, 19)[seed % 3], orders=250, density=0.3)
        exact = reference(*system, transposed)
        if all(x == 0 or fmpq(1, 2**1022) <= x < 2**1024 for x in exact.flat):
            assert_close(solve_leaky(*system, FLOATS, transposed).divided(), exact)
        else:
            with pytest.raises(FloatsExhausted):
                solve_leaky(*system, FLOATS, transposed)


def test_an_entry_that_underflows_is_not_taken_for_zero():
    rates = np.diag([1e-200, 1e-200], 1)
    with pytest.raises(FloatsExhausted):
        solve_leaky(rates, np.ones(3), np.array([0.0, 0.0, 1.0]), FLOATS)


def test_harmless_underflow_is_accepted():
    rows, columns = np.indices((200, 200))
    rates = np.exp(-((rows - columns) ** 2) / 2)  # symmetric, and falling through the subnormals
    assert np.allclose(solve_balance(rates, FLOATS), 1, rtol=1e-12, atol=0)


@pytest.mark.parametrize("size", [1, 2, 3, 8, 9, 300, 1100])
@pytest.mark.parametrize("up", [0.75, 1.5])
def test_float_balance(size, up):
    masses = solve_balance(birth_and_death(size, up) / 4, FLOATS)
    assert np.allclose(masses / masses[0], up ** np.arange(size), rtol=1e-12, atol=0)


@pytest.mark.parametrize("up", [2.0**-20, 2.0**20])
def test_a_float_law_reaches_across_the_range_of_floats(up):
    rates = birth_and_death(40, up)
    law = mx.MarkovChain(rates, normalize=True).stationary_distribution().to_numpy()
    masses = law / rates.sum(axis=1)
    assert np.allclose(masses / masses[0], up ** np.arange(40), rtol=1e-12, atol=0)


def test_a_float_law_that_spans_more_than_floats_do():
    rates = birth_and_death(80, 2.0**-40) / 2
    law = mx.MarkovChain(rates + np.diag(1 - rates.sum(axis=1))).stationary_distribution()
    assert law[20] == pytest.approx(2.0**-800, rel=1e-9, abs=0)
    assert law[79] == 0


@both_ways
@pytest.mark.parametrize("size", [1, 5, 60])
@pytest.mark.parametrize("bits", [90, 400])
def test_balls_enclose_narrowly(size, bits, transposed):
    rates, leak, rhs = (RATIONALS.array(x) / 3 for x in float_system(size, size, 3, density=0.2))
    leak = leak / fmpz(10) ** 400
    with working_precision(bits):
        balls = solve_leaky(rates, leak, rhs, Balls(bits), transposed).divided()
    assert_encloses(balls, reference(rates, leak, rhs, transposed), bits - 16)


@both_ways
def test_wide_balls_enclose_narrowly(wide, transposed):
    for seed, size in enumerate([1, 2, 7, 20, 35]):
        rates, leak, rhs = map(RATIONALS.array, float_system(seed, size, 30, density=0.2))
        for scale in (1, fmpq(1, 10**400)):
            with working_precision(100):
                balls = solve_leaky(rates, leak * scale, rhs, Balls(100), transposed).divided()
            assert_encloses(balls, reference(rates, leak * scale, rhs, transposed), 78)


@pytest.mark.parametrize("radius", [2.0**-40, 2.0**-15])
@pytest.mark.parametrize("signs", [1, np.array([1, -1] * 5)[:, None]], ids=["plain", "signed"])
@pytest.mark.parametrize("method", ["ball elimination", "wide elimination"])
def test_balls_cover_the_radii_of_their_input(method, signs, radius):
    rates, leak, rhs = birth_and_death(10, 8.0), np.eye(10)[0], np.ones((10, 1)) * signs
    with working_precision(90), forcing(linear_solve=method):
        blurred = Balls(90).array(rates) * arb(1, radius)
        balls = LINEAR_SOLVE.attempt(RateSystem(blurred, Balls(90), leak, rhs, False))
    if method == "wide elimination" and (rhs.min() < 0 or radius > 2.0**-30):
        assert balls is None
        return
    for push in (radius, -radius):  # the worst corners: every step up one way, down the other
        corner = np.triu(rates) * (1 + push) + np.tril(rates) * (1 - push)
        assert_encloses(balls, reference(corner, leak, rhs, False))


def test_radii_do_not_build_up_along_a_band():
    rows, columns = np.indices((200, 200))
    with working_precision(90):
        rates = Balls(90).array(np.exp(-((rows - columns - 1) ** 2) / 3)) / 3
        assert min(x.rel_accuracy_bits() for x in solve_balance(rates, Balls(90))) >= 70


def exact_rates(rng, size, form):
    def entry(row):
        if form == "mixed":
            return rng.choice([3, fmpz(5), fmpq(rng.randint(1, 9), rng.randint(1, 9))])
        bits = {"short": 6, "word": 56, "long": 90, "uneven": 3 + 7 * (row % 9)}[form]
        return (1 + rng.getrandbits(bits)) * (6 if form == "long" else 1)

    entries = [[entry(row) for _ in range(size)] for row in range(size)]
    return np.array(entries, object if form in ("mixed", "long") else np.int64)


@pytest.mark.parametrize("form", ["short", "word", "long", "uneven", "mixed"])
@pytest.mark.parametrize("size", [1, 2, 7, 70])
def test_rationals(size, form):
    rng = random.Random(size)
    rates = exact_rates(rng, size, form)
    before = rates.copy()
    leak = np.array([fmpq(1, 7)] + [0] * (size - 1), object) if size % 2 else np.arange(size)
    rhs = np.array([fmpq(rng.randint(-9, 9), rng.randint(1, 4)) for _ in range(size)])
    for transposed in (False, True):
        solution = solve_leaky(rates, leak, rhs, RATIONALS, transposed).divided()
        assert (solution == reference(rates, leak, rhs, transposed)).all()
    masses, exact = solve_balance(rates, RATIONALS), RATIONALS.array(rates)
    assert min(masses) > 0
    assert (masses @ exact == masses * exact.sum(axis=1)).all()
    assert (rates == before).all()


@pytest.mark.parametrize("coupling", [1, 10**30])
def test_a_large_exact_law_balances(coupling):
    rates = exact_rates(random.Random(0), 260, "short").astype(object)
    rates[:130, :130] *= coupling
    rates[130:, 130:] *= coupling
    masses = solve_balance(rates, RATIONALS)
    assert min(masses) > 0
    assert (masses @ rates == masses * rates.sum(axis=1)).all()


@pytest.mark.parametrize("arithmetic", [RATIONALS, FLOATS, Balls(90)])
def test_no_right_hand_sides(arithmetic):
    ones = np.ones((2, 2), np.int64)
    assert solve_leaky(ones, ones[0], ones[:, :0], arithmetic).divided().shape == (2, 0)


@pytest.mark.parametrize("arithmetic", [RATIONALS, FLOATS, Balls(90), Balls(5000)])
def test_work_too_large_is_refused_at_once(arithmetic):
    rates = np.broadcast_to(np.int64(1), (200_000, 200_000))
    with pytest.raises(mx.TooLargeError, match="states"):
        solve_balance(rates, arithmetic)
    assert costs.dense_seconds(2**4000, arithmetic) > 1e20


def test_the_exact_law_of_a_few_thousand_states_is_within_the_default_limit():
    assert costs.dense_seconds(3876, RATIONALS, entry_bits=100) < 1800


def test_one_long_row_does_not_lengthen_the_others():
    rates = exact_rates(random.Random(0), 150, "short").astype(object)
    rates[3, 4:] *= 3**10_000
    with time_limit(5):
        masses = solve_balance(rates, RATIONALS)
    assert (masses @ rates == masses * rates.sum(axis=1)).all()
