"""Chains of hundreds of states on which float eigenvalue methods go astray."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse
import sympy
from chains.hard_families import Textbook, normalized
from flint import arb_mat, ctx, fmpq_mat
from helpers import assert_digits, seeds

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import RATIONALS
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.limits import time_limit


def shift_register(size, zero, one, stay=0):
    states, weights = np.arange(size), np.eye(size) * stay
    weights[states, 2 * states % size] += zero
    weights[states, (2 * states + 1) % size] += one
    return weights


def jordan_chain(size, stay, step, restart):
    weights = np.eye(size) * stay + np.eye(size, k=1) * step
    weights[-1, -1] += step
    weights[:, 0] += restart
    return weights


@pytest.mark.parametrize("seed", seeds(1, 4))
def test_a_nearly_periodic_mode_beats_a_slow_one(seed):
    slow = np.array([[1e-22, 1, 0, 1e-17], [1, 0, 0, 0], [0, 0, 0, 1], [1e-17, 0, 1, 0]])
    fast = scipy.sparse.random_array((105, 105), density=0.08, rng=seed)
    weights = scipy.sparse.kron(slow, fast + fast.T + scipy.sparse.eye_array(105), "csr")
    expected = 1 - Textbook(normalized(slow)).slem(digits=50)
    assert_digits(mx.MarkovChain(weights, normalize=True).spectral_gap(), expected)


@pytest.mark.slow
def test_restarts_do_not_lose_the_leader_of_a_crowded_circle():
    rng, size = np.random.default_rng(38), 601
    jumps = rng.integers(0, size, rng.integers(2, 6))
    jumps[0], row = 1, np.zeros(size)
    np.add.at(row, jumps, rng.random(len(jumps)) + 0.1)
    weights = scipy.sparse.csr_array([np.roll(row, state) for state in range(size)])
    expected = 1 - np.sort(np.abs(np.fft.fft(row)))[-2] / row.sum()
    assert_digits(mx.MarkovChain(weights, normalize=True).spectral_gap(), expected)


def test_long_shift_registers():
    chain = mx.MarkovChain(shift_register(512, 0.7, 0.3))
    with time_limit(20):
        assert chain.slem() == 0
        assert chain.eigenvalues() == [1] + [0] * 511
    lazy = mx.MarkovChain(shift_register(128, 7, 3, 5).astype(int), normalize=True)
    x = sympy.Symbol("x")
    assert lazy.slem() == Fraction(1, 3)
    assert lazy.characteristic_polynomial() == (x - 1) * (x - sympy.Rational(1, 3)) ** 127


@pytest.mark.parametrize(
    "weights", [shift_register(16, 0.7, 0.3, 1), jordan_chain(12, 0.3, 0.6, 0.1)]
)
def test_rounding_splits_a_jordan_block(weights):
    expected = Textbook(normalized(weights)).slem(digits=30)
    assert_digits(mx.MarkovChain(weights, normalize=True).slem(), expected)


def test_a_long_jordan_block_with_one_odd_row():
    size, restart = 300, 1 + Fraction(1, 10**17)
    weights = jordan_chain(size, 1, 2, 1).astype(int).astype(object)
    weights[-1, 0], weights[-1, -1] = restart, 4 - restart
    # With d = restart - 1 and 4 z = 1 + 2 y, the eigenvalues z solve sum of y**k, k < size - 1,
    # times d / 2, plus y**(size - 1) = 0.
    with mpmath.workdps(40):

        def equation(y):
            return 1 + (1 - y ** (size - 1)) / (1 - y) / y ** (size - 1) / (2 * 10**17)

        root = mpmath.findroot(equation, 0.88 * mpmath.expjpi(1 / 299), tol=1e-60, solver="newton")
        expected = abs(1 + 2 * root) / 4
    with time_limit(20):
        assert_digits(mx.MarkovChain(weights.tolist(), normalize=True).slem(), expected, 14)


def test_a_queue_served_in_batches():
    size = 300
    weights = np.eye(size, k=1) + 7 * np.eye(size, k=-1) + 2 * np.eye(size, k=-2)
    weights[0, 0], weights[1, 0], weights[-1, -1] = 9, 9, 1
    # Any diagonal similarity keeps the eigenvalues; this one makes the leading ones well posed.
    ratio = max(np.roots([1, 0, -7, -4]).real)
    tame = weights * ratio ** np.subtract.outer(np.arange(size), np.arange(size)).T.clip(-2, 2)
    expected = np.sort(np.abs(np.linalg.eigvals(tame)))[-2] / 10
    with time_limit(20):
        assert_digits(mx.MarkovChain(weights, normalize=True).slem(), expected)


def test_a_proven_distance_with_fifty_thousand_leading_zeros():
    chain, steps = mx.MarkovChain([[0.75, 0.25], [0.5, 0.5]]), 100_000
    assert Fraction(2, 3 * 4**steps) in chain.distance_to_stationarity(steps, digits=15)
    early, late = chain.distance_to_stationarity([5000, steps], start=0, digits=15)
    assert Fraction(1, 3 * 4**5000) in early
    assert Fraction(1, 3 * 4**steps) in late
    assert late.is_narrow(15)


def test_a_tiny_gap_at_the_negative_end():
    # Independent bits: the product of all thirteen flips its sign at nearly every step.
    chain = mx.SimulatedAnnealing(mx.landscapes.onemax(13), beta=1e-12).chain()
    with time_limit(5):
        assert_digits(chain.spectral_gap(), -np.expm1(-1e-12))


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-12])
def test_two_slow_modes_that_nearly_tie(gap):
    states, rates = np.arange(512), np.array([gap, gap * (1 + 4e-9), *np.linspace(0.05, 0.1, 7)])
    weights = np.eye(512) * (1 - rates.sum() / 2)
    for bit, rate in enumerate(rates):
        weights[states, states ^ 1 << bit] = rate / 2
    assert_digits(mx.MarkovChain(weights).spectral_gap(), gap)


@pytest.mark.parametrize("seed", range(20))
def test_merging_twins_keeps_the_polynomial(seed):
    rng, x = np.random.default_rng(seed), sympy.Symbol("x")
    kinds = rng.multinomial(6, rng.dirichlet(np.full(12, 0.3)), size=rng.integers(1, 7))
    weights = kinds[rng.integers(len(kinds), size=12)] + np.eye(12, dtype=int) * rng.integers(3)
    weights += rng.integers(2)
    expected = (sympy.Matrix(weights) / weights[0].sum()).charpoly(x).as_expr()
    chain = mx.MarkovChain(weights, normalize=True)
    assert sympy.expand(chain.characteristic_polynomial() - expected) == 0


@pytest.mark.parametrize("M", [3, pytest.param(6, marks=pytest.mark.slow)])
def test_eigenvalues_that_span_hundreds_of_orders(M):
    """Their sum is the trace, and their product the determinant of the chain on multisets."""
    chain = mx.GeneticAlgorithm([9, 1, 7, 4], M, "1e-6", "log(1/mu)").chain()
    small = reduced(chain.operator, Preserves.ENTRIES).small
    matrix = fmpq_mat(small.dense(RATIONALS).tolist())
    values = chain.eigenvalues(digits=14)[: small.size]
    assert all(z.imag == 0 for z in values)
    assert sum(matrix[i, i] for i in range(small.size)) in sum(z.real for z in values)
    with ctx.workprec(40_000):
        determinant = mx.Interval.from_ball(arb_mat(matrix).det())
    assert determinant.is_narrow(14) and determinant.overlaps(math.prod(z.real for z in values))


def test_a_drift_in_a_full_float_matrix_is_undone_in_floats(monkeypatch):
    """A lazy walk that is held at both ends has the slem stay + 2 sqrt(up down) cos(pi / n)."""
    size, up, down, stray = 200, 1 / 8, 1 / 2, 1e-200
    rows = up * np.eye(size, k=1) + down * np.eye(size, k=-1) + stray * np.tri(size, k=-2)
    rows += np.diag(1 - rows.sum(axis=1))
    monkeypatch.setattr("markov_exact.linalg.eigen.numerical.BallOperand.__init__", None)
    gap = up + down - 2 * math.sqrt(up * down) * math.cos(math.pi / size)
    assert mx.MarkovChain(rows).spectral_gap() == pytest.approx(gap, rel=1e-9)
