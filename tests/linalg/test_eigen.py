"""The rigorous steps of the eigenvalue methods, each against exact values."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from flint import arb, arb_mat, fmpq, fmpq_mat
from helpers import assert_digits

from markov_exact.arithmetic.arithmetics import Balls
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg.eigen import krylov, operands
from markov_exact.linalg.eigen.deflation import Deflation
from markov_exact.linalg.eigen.enclosures import enclose_eigenvalues
from markov_exact.linalg.eigen.powers import bound_resolvent
from markov_exact.linalg.eigen.subspaces import Subspace
from markov_exact.linalg.eigen.symmetric import lowest_eigenvalues


def disguised(diagonal, upper, seed):
    """A full rational matrix similar to the bidiagonal one given."""
    size = len(diagonal)
    basis = fmpq_mat(np.random.default_rng(seed).integers(-9, 10, (size, size)).tolist())
    form = fmpq_mat(size, size)
    for i, value in enumerate(diagonal):
        form[i, i] = value
    for i, value in enumerate(upper):
        form[i, i + 1] = value
    return np.array((basis * form * basis.inv()).tolist())


TINY = fmpq(1, 10**40)
SPECTRA = {
    "distinct": ([fmpq(k, 3) for k in range(-5, 7)], []),
    "repeated": ([3] * 4 + [-3] * 3 + [1] * 5, []),
    "nested clusters": ([2, 2 + TINY, 2 + 2 * TINY, 2 + TINY**2, -1, 0, 0, 1, TINY, -TINY], []),
    "defective": ([2, 2, 2, 1, 1, 0, 0, 0, 0, -1], [1, 1, 0, 1, 0, 1, 1, 1]),
    "defective rest": ([2] + [1] * 9, [1] * 9),
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize("bits", [60, 200, 2400])
def test_enclosures_hold_at_any_precision(name, bits):
    diagonal, upper = SPECTRA[name]
    with working_precision(bits):
        matrix = Balls(bits).array(disguised(diagonal, upper, bits))
        balls = enclose_eigenvalues(matrix)
        operand = operands.from_balls(matrix)
        moduli = Deflation(operand, len(matrix)).moduli(operand, bits - 10)
        for value in diagonal:
            holding = sum(fmpq(value) in Interval.from_ball(ball.real) for ball in balls)
            assert holding >= diagonal.count(value)
        assert bits < 2400 or all(ball.rad() < 1e-15 for ball in balls)
    assert moduli is None or max(map(abs, diagonal)) in Interval.from_ball(moduli[0])


def test_a_wrong_guess_proves_nothing(monkeypatch):
    guess = Subspace(np.eye(12)[:, 1:2], 0.4)
    monkeypatch.setattr(
        "markov_exact.linalg.eigen.deflation.leading_subspaces", lambda *_: iter([guess])
    )
    with working_precision(100):
        operand = operands.from_balls(np.diag([0.51, 0.5] + [0.1] * 10) * arb(1))
        assert Deflation(operand, 12).moduli(operand, 60) is None


@pytest.mark.parametrize("seed", range(4))
def test_resolvent_bound(seed):
    matrix = np.random.default_rng(seed).standard_normal((150, 150))
    matrix /= np.abs(np.linalg.eigvals(matrix)).max()
    assert bound_resolvent(matrix * 1.0001).bound == np.inf
    bound = bound_resolvent(matrix * 0.97).bound
    for z in np.exp(1j * np.linspace(0, np.pi, 9)):
        assert np.linalg.norm(np.linalg.inv(np.eye(150) - 0.97 * matrix / z), 2) < bound < np.inf


@pytest.mark.parametrize("bits", [64, 300])
def test_sliced_products_enclose_the_exact_ones(bits):
    rng = np.random.default_rng(bits)
    weights, columns = rng.random((70, 70)) ** 60, rng.uniform(-1.9, 1.9, (70, 2))
    with working_precision(bits):
        product = operands.from_weights(weights).times(arb_mat(columns.tolist()))
    for i, j in np.ndindex(70, 2):
        row = list(map(Fraction, weights[i]))
        exact = sum(w * Fraction(x) for w, x in zip(row, columns[:, j], strict=True)) / sum(row)
        found = Interval.from_ball(product[i, j])
        assert exact in found
        assert found.width < Fraction(2) ** (20 - bits)


@pytest.mark.parametrize("spins", [2, 6])
def test_lowest_eigenvalues_of_free_spins(spins):
    # Each spin has the levels 1/2 -+ sqrt(1/4 + 1/9); the first excited level is degenerate.
    def entry(x, y):
        return fmpq(x.bit_count()) if x == y else fmpq(-((x ^ y).bit_count() == 1), 3)

    states = range(2**spins)
    with working_precision(250):
        matrix = Balls(250).array([[entry(x, y) for y in states] for x in states])
        found = [Interval.from_ball(ball) for ball in lowest_eigenvalues(matrix, 3)]
    with mpmath.workdps(90):
        root = mpmath.sqrt(13) / 6
        for level, excited in zip(found, (0, 1, 1), strict=True):
            assert_digits(level, spins * (0.5 - root) + 2 * excited * root, 55)


def test_krylov_methods_need_only_products():
    # Independent bits, one of which is chosen and flipped with its own probability.
    rates = np.linspace(0.3, 0.9, 12)

    def product(vector):
        cube = vector.reshape((2,) * 12)
        steps = (rate * (np.flip(cube, axis) - cube) for axis, rate in enumerate(rates))
        return (cube + sum(steps) / 12).ravel()

    root = np.full(4096, 1 / 64)
    assert_digits(1 - krylov.reversible_radius(product, root, lambda: None), "1/20")
    assert_digits(1 - krylov.general_radius(product, product, 4096, True), "1/20")


def test_lowest_eigenvalues_of_a_multiple_of_the_identity():
    with working_precision(100):
        found = lowest_eigenvalues(np.eye(16, dtype=int) * arb.pi(), 2)
        assert all(ball.overlaps(arb.pi()) and ball.rad() < 1e-25 for ball in found)
