"""Sparse elimination against exact residuals and closed forms."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse.linalg
from flint import fmpq
from helpers import assert_digits
from scipy.sparse.csgraph import connected_components

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import FLOATS, RATIONALS, Balls, FloatsExhausted
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg.matrices import SparseMatrix, converted, multiply, to_dense
from markov_exact.linalg.solve import sparse_solve
from markov_exact.linalg.solve.sparsity import components
from markov_exact.linalg.solve.systems import solve_balance, solve_leaky
from markov_exact.methods import forcing


def random_rates(rng, size, cycle):
    """Return rates on cycles of one length, with links from each cycle to later ones."""
    states = np.arange(size)
    first = states - states % cycle
    sources = np.tile(states, 3)
    targets = np.concatenate([first + (states + 1) % cycle, *rng.integers(first, size, (2, size))])
    names = rng.permutation(size)
    values = rng.integers(1, 9, len(sources))
    return SparseMatrix.from_entries(names[sources], names[targets], values, (size, size))


def full_matrix(rates, leak):
    dense = to_dense(rates, RATIONALS)
    return (np.diag(leak + dense.sum(axis=1)) - dense).astype(object)


@pytest.mark.parametrize("cycle", [1, 3, 40, 120])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shape", [(120,), (120, 2)])
def test_leaky_systems(cycle, transposed, shape):
    rng = np.random.default_rng(cycle)
    rates, leak, rhs = (
        random_rates(rng, 120, cycle),
        rng.integers(1, 3, 120),
        rng.integers(0, 4, shape),
    )
    exact = RATIONALS.array(solve_leaky(rates, leak, rhs, RATIONALS, transposed).divided())
    matrix = full_matrix(rates, leak)
    assert np.array_equal((matrix.T if transposed else matrix) @ exact, rhs.astype(object))

    def solve(arithmetic):
        sides = map(arithmetic.array, (leak, rhs))
        return solve_leaky(converted(rates, arithmetic), *sides, arithmetic, transposed).divided()

    np.testing.assert_allclose(solve(FLOATS), FLOATS.array(exact), rtol=1e-13)
    with working_precision(100):
        balls = solve(Balls(100))
    with working_precision(1000):
        assert all(ball.contains(x) for ball, x in zip(balls.flat, exact.flat, strict=True))


def test_balance():
    rates = random_rates(np.random.default_rng(0), 150, 150)
    vector = solve_balance(rates, RATIONALS)
    assert min(vector) > 0
    assert set(vector @ full_matrix(rates, 0) / fmpq(1)) == {0}


def test_underflow_is_reported():
    steps = np.arange(50)
    rates = SparseMatrix.from_entries(steps, steps + 1, np.full(50, 1e-10), (51, 51))
    with pytest.raises(FloatsExhausted):
        solve_leaky(rates, np.ones(51), np.eye(51)[-1], FLOATS)


def test_a_long_birth_death_chain():
    size = 100_000
    weights = scipy.sparse.diags_array([3.0, 1.0], offsets=[-1, 1], shape=(size, size))
    chain = mx.MarkovChain(weights, normalize=True)
    assert_digits(chain.hitting_times([0])[1000], 2000)
    law = chain.stationary_distribution()
    assert_digits(law[600], Fraction(4, 3**601))
    assert law[size - 1] == 0


def test_a_walk_on_a_grid():
    side = 100
    line = scipy.sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    weights = scipy.sparse.kronsum(line, line)
    chain, degrees = mx.MarkovChain(weights, normalize=True), weights.sum(axis=1)
    law = chain.stationary_distribution().to_numpy()
    np.testing.assert_allclose(law, degrees / degrees.sum(), rtol=1e-11)
    assert_digits(chain.hitting_times([0])[1], degrees.sum() / 2 - 1)  # the return time, less 1


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("method", ["nested dissection", "LU factors"])
def test_a_grid_with_uneven_and_one_way_rates(transposed, method):
    rng = np.random.default_rng(3)
    line = scipy.sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(90, 90))
    grid = scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))
    grid.data = rng.random(grid.nnz) * (rng.random(grid.nnz) < 0.9)
    grid.eliminate_zeros()
    leak, rhs = rng.random(8100) / 100, rng.random((8100, 2))
    rates = SparseMatrix(grid.data, grid.indices, grid.indptr, 8100)
    matrix = scipy.sparse.diags_array(leak + grid.sum(axis=1)) - grid
    expected = scipy.sparse.linalg.spsolve((matrix.T if transposed else matrix).tocsc(), rhs)
    with forcing(linear_solve=method):
        found = solve_leaky(rates, leak, rhs, FLOATS, transposed).divided()
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def cube_rates(length, down):
    """Return rates of 1 for setting a bit and `down` for clearing one."""
    sources = np.arange(2**length).repeat(length)
    targets = sources ^ np.tile(2 ** np.arange(length), 2**length)
    rates = np.where(targets < sources, down, 1.0)
    return SparseMatrix.from_entries(sources, targets, rates, (2**length, 2**length))


def test_iteration_on_a_hypercube():
    chain = mx.MarkovChain(cube_rates(13, 1.0).to_scipy(), normalize=True)
    assert_digits(chain.hitting_times([0])[1], 2**13 - 1, 12)  # the return time, less 1


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("down", [1, 0.5, 0.1, 1e-3])
def test_iteration_with_any_drift(down, transposed):
    rates, leak, rhs = cube_rates(8, down), np.eye(256)[0], np.ones(256)
    with forcing(linear_solve="Krylov iteration"):
        found = solve_leaky(rates, leak, rhs, FLOATS, transposed).divided()
    with forcing(linear_solve="block elimination"):
        expected = solve_leaky(to_dense(rates, FLOATS), leak, rhs, FLOATS, transposed).divided()
    np.testing.assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("down", [1, 0.75])
def test_the_law_on_a_hypercube_is_iterated(down):
    expected = np.prod([np.where(np.arange(4096) >> k & 1, 1, down) for k in range(12)], axis=0)
    found = mx.explain(solve_balance, cube_rates(12, down), FLOATS)
    assert found.methods == ["uniform law" if down == 1 else "Jacobi iteration"]
    with forcing(linear_solve="Krylov iteration"):
        forced = solve_balance(cube_rates(12, down), FLOATS)
    for masses in (found.value, forced):
        np.testing.assert_allclose(masses / masses[-1], expected, rtol=1e-12)


def test_rounding_does_not_add_up_along_a_huge_path(monkeypatch):
    monkeypatch.setattr(sparse_solve, "MOST_STATES_IN_DOUBLES", 1000)
    size, up, down = 4000, 0.1, 0.10007
    weights = scipy.sparse.diags_array([down, up], offsets=[-1, 1], shape=(size, size))
    law = mx.MarkovChain(weights, normalize=True).stationary_distribution()
    assert_digits(law[size - 2] / law[1], (Fraction(up) / Fraction(down)) ** (size - 3), 14)
    # Each state is passed with probability up / (up + 1e-4), and the last one absorbs.
    rates = SparseMatrix.from_entries(
        np.arange(size - 1), np.arange(1, size), np.full(size - 1, up), (size, size)
    )
    leak, rhs = np.full(size, 1e-4), np.eye(1, size, size - 1)[0] * 1e-4
    passed = Fraction(up) / (Fraction(up) + Fraction(1e-4))
    assert_digits(solve_leaky(rates, leak, rhs, FLOATS).divided()[0], passed ** (size - 1), 14)


def test_a_system_that_fills_in_is_refused_early():
    rates = random_rates(np.random.default_rng(1), 14_000, 14_000)
    with mx.time_limit(10), pytest.raises(mx.TooLargeError, match="fills in"):
        solve_balance(rates, RATIONALS)


def test_a_sparse_product_reports_underflow():
    matrix = SparseMatrix.from_entries(np.arange(2), np.arange(2), np.array([1e-200, 1]), (2, 2))
    with np.errstate(under="raise"):
        assert multiply(matrix, np.array([0, 1e-200]), FLOATS).tolist() == [0, 1e-200]
        with pytest.raises(FloatsExhausted):
            multiply(matrix, np.array([1e-200, 1]), FLOATS)


def test_a_committor_whose_inflow_underflows():
    """State 2 is entered 1e-130 times as often from the source, 1, as from the target, 0."""
    weights = np.array([[1, 1e-200, 1e-270], [1, 0, 1e-200], [1e-250, 0, 1]])
    chain = mx.MarkovChain(scipy.sparse.csr_array(weights))
    assert_digits(chain.backward_committor([1], [0])[2], "1e-130")


@pytest.mark.parametrize("seed", range(24))
def test_float_elimination_on_rates_of_all_sizes(seed):
    rng = np.random.default_rng(seed)
    rates, spread = random_rates(rng, 30, 30), rng.choice([1, 8, 60, 400])

    def scattered(values):
        return np.ldexp(values, -rng.integers(0, spread, values.shape))

    rates, rhs = rates.with_data(scattered(rates.data)), scattered(rng.integers(0, 3, (30, 2)))
    leak = scattered(np.eye(30)[0] + (rng.random(30) < 0.1))

    def balance(matrix, arithmetic):
        masses = arithmetic.array(solve_balance(matrix, arithmetic))
        return masses / masses.max()

    def leaky(matrix, arithmetic):
        sides = map(arithmetic.array, (leak, rhs))
        return solve_leaky(matrix, *sides, arithmetic, seed % 3 == 0).divided()

    for solve in (balance, leaky):
        try:
            found = solve(rates, FLOATS)
        except FloatsExhausted:
            assert spread > 8
            continue
        expected = solve(RATIONALS.array(to_dense(rates, FLOATS)), RATIONALS)
        for value, truth in zip(found.flat, expected.flat, strict=True):
            assert_digits(value, str(truth), 12)


@pytest.mark.parametrize("transposed", [False, True])
def test_equations_that_repeat_or_nearly_do(transposed):
    rng, size = np.random.default_rng(0), 300
    sources = np.repeat(np.arange(3, size), rng.integers(1, 3, size - 3))
    targets = (sources - 3) // 30 * 30 + rng.integers(0, 3, len(sources))
    weights = rng.integers(1, 3, len(sources))
    rates = SparseMatrix.from_entries(sources, targets, weights, (size, size))
    leak, rhs = rng.integers(0, 2, (2, size))
    leak[:3], rhs[:3] = 7, [1, 2, 3]
    found = solve_leaky(rates, leak, rhs, RATIONALS, transposed).divided()
    full = to_dense(rates, FLOATS).astype(int).astype(object)
    matrix = np.diag(full.sum(axis=1) + leak) - full
    assert ((matrix.T if transposed else matrix) @ found == rhs.astype(object)).all()


@pytest.mark.parametrize("cycle", [1, 3, 40, 120])
@pytest.mark.parametrize("transposed", [False, True])
def test_factors_of_systems_of_many_components(cycle, transposed):
    rng = np.random.default_rng(cycle)
    rates, leak, rhs = random_rates(rng, 120, cycle), rng.integers(1, 3, 120), rng.random((120, 2))
    expected = solve_leaky(rates, leak, RATIONALS.array(rhs), RATIONALS, transposed).divided()
    with forcing(linear_solve="LU factors"):
        found = solve_leaky(rates, leak, rhs, FLOATS, transposed).divided()
    np.testing.assert_allclose(found, FLOATS.array(expected), rtol=1e-14)


@pytest.mark.parametrize("arithmetic", [RATIONALS, FLOATS, Balls(80)])
def test_a_round_may_leave_one_state_or_none(arithmetic):
    star = np.zeros((12, 12), int)
    star[0, 1:], star[1:, 0] = np.arange(1, 12), 1
    rates = SparseMatrix.from_entries(*star.nonzero(), star[star > 0], star.shape)
    loops = SparseMatrix.from_entries(*np.diag_indices(12), np.ones(12, int), star.shape)
    with working_precision(80), forcing(linear_solve="sparse elimination"):
        masses = arithmetic.array(solve_balance(rates, arithmetic))
        times = solve_leaky(loops, np.full(12, 2), np.arange(12), arithmetic).divided()
    assert (masses[1:] / masses[0]).astype(float) == pytest.approx(np.arange(1, 12), rel=1e-14)
    assert (2 * times).astype(float) == pytest.approx(np.arange(12), rel=1e-14)


@pytest.mark.parametrize("size", [1, 7, 60, 150, 151])
def test_components_are_those_of_scipy_and_lead_only_downwards(size):
    rows, columns = np.random.default_rng(size).integers(size, size=(2, size + size // 3))
    graph = SparseMatrix.from_entries(rows, columns, np.ones(len(rows)), (size, size))
    found, true = components(graph), connected_components(graph.to_scipy(), connection="strong")[1]
    assert np.array_equal(found[:, None] == found, true[:, None] == true)
    assert np.all(found[rows] >= found[columns]) and found.max() == true.max()
