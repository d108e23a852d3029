"""The rigorous steps of the eigenvalue methods, each against exact values."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from flint import acb, arb, arb_mat, fmpq, fmpq_mat
from helpers import assert_digits, slow
from scipy.linalg import schur

from markov_exact import MarkovChain
from markov_exact.arithmetic.arithmetics import Balls
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg.eigen.all_eigenvalues import enclose_spectrum
from markov_exact.linalg.eigen.deflation import Deflation
from markov_exact.linalg.eigen.discs import moduli_beyond
from markov_exact.linalg.eigen.enclosures import enclose_eigenvalues
from markov_exact.linalg.eigen.matrix_views import BallOperand, FloatOperand, FloatRows
from markov_exact.linalg.eigen.powers import Resolvent, Squares
from markov_exact.linalg.eigen.subspaces import Subspace
from markov_exact.linalg.eigen.symmetric import lowest_eigenvalues
from markov_exact.linalg.rounding.norms import proved_norm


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


@pytest.mark.parametrize(
    ("bits", "name"),
    [
        slow(bits, name) if bits == 2400 and "defective" in name else (bits, name)
        for bits in (60, 200, 2400)
        for name in SPECTRA
    ],
)
def test_enclosures_hold_at_any_precision(name, bits):
    diagonal, upper = SPECTRA[name]
    with working_precision(bits):
        matrix = Balls(bits).array(disguised(diagonal, upper, bits))
        balls = enclose_eigenvalues(matrix)
        operand = BallOperand(matrix)
        moduli = Deflation(operand).moduli(operand, bits - 10)
        for found in (balls, *enclose_spectrum(operand, lambda _: False)):
            for value in diagonal:
                holding = sum(fmpq(value) in Interval.from_ball(ball.real) for ball in found)
                assert holding >= diagonal.count(value)
        assert bits < 2400 or all(ball.rad() < 1e-15 for ball in balls)
    assert moduli is None or max(map(abs, diagonal)) in Interval.from_ball(moduli[0])


@pytest.mark.parametrize("name", SPECTRA)
def test_every_step_of_a_deflation_holds(name):
    diagonal, upper = SPECTRA[name]
    seen = []
    with working_precision(112):
        operand = BallOperand(Balls(112).array(disguised(diagonal, upper, 1)))
        Deflation(operand).moduli(operand, 80, seen.extend)
    assert all(max(map(abs, diagonal)) in Interval.from_ball(ball) for ball in seen)


def test_a_modulus_just_beyond_the_radius_stays_narrow():
    with working_precision(100):
        (found,) = moduli_beyond([acb(1), acb(arb(0.5, 0.1))], 1 - 1e-12)
        assert found == 1
        (found,) = moduli_beyond([acb(1), acb(arb(0.5, 0.75))], 0.9)
        assert found.contains(1.25)


def test_a_wrong_guess_proves_nothing(monkeypatch):
    guess = Subspace(np.eye(12)[:, 1:2], 0.5, 0.1)
    monkeypatch.setattr(
        "markov_exact.linalg.eigen.deflation.leading_subspaces", lambda *_: iter([guess])
    )
    with working_precision(100):
        operand = BallOperand(np.diag([0.51, 0.5] + [0.1] * 10) * arb(1))
        assert Deflation(operand).moduli(operand, 60, lambda _: True) is None


@pytest.mark.parametrize("seed", range(4))
def test_resolvent_bound(seed):
    matrix = np.random.default_rng(seed).standard_normal((150, 150))
    form, vectors, count = schur(matrix, sort=lambda x, y: np.hypot(x, y) > 11.5)
    basis, squares = vectors[:, :count], Squares(matrix.copy(), False)
    rest = np.abs(np.linalg.eigvals(form[count:, count:])).max()
    assert Resolvent(squares, basis, rest / 1.0001, rest / 1.1).bound == np.inf
    assert Resolvent(squares, vectors[:, -count:], rest * 1.001, rest).bound == np.inf
    found = Resolvent(squares, basis, rest * 1.03, rest)
    for z in rest * 1.03 * np.exp(1j * np.linspace(0, np.pi, 9)):
        inverse = np.linalg.inv(np.eye(150) - (matrix - basis @ found.rows) / z)
        assert np.linalg.norm(inverse, 2) < found.bound < np.inf


@pytest.mark.parametrize("leeway", [0.1, 1e-7])
def test_a_norm_is_proved_only_if_it_holds(leeway):
    matrix = np.random.default_rng(0).standard_normal((90, 90))
    norm = np.linalg.norm(matrix, 2)
    assert norm < proved_norm(matrix, norm * (1 + leeway), leeway) < norm * (1 + 3 * leeway)
    for shortfall in (1e-3, 1e-7, 1e-12):
        assert proved_norm(matrix, norm * (1 - shortfall), leeway) > norm


def exact_product(weights, columns):
    rows = np.array([[Fraction(x) for x in row] for row in weights.tolist()])
    vectors = np.array([[Fraction(x) for x in row] for row in columns.tolist()])
    return rows @ vectors / rows.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", [0, 9])
def test_products_enclose_the_exact_ones(seed):
    rng = np.random.default_rng(seed)
    weights, columns = rng.random((70, 70)) ** 60, rng.uniform(-1.9, 1.9, (70, 2))
    operand = FloatOperand(FloatRows(weights, True), True)
    close = operand.close_times(columns, 0)
    with working_precision(300):
        product = operand.ball_times()(arb_mat(columns.tolist()))
    for place, exact in np.ndenumerate(exact_product(weights, columns)):
        found = Interval.from_ball(product[place])
        assert exact in found
        assert found.width < Fraction(2) ** -270
        error = abs(Fraction(close.high[place]) + Fraction(close.low[place]) - exact)
        assert error <= close.radius[place] < 1e-22


@pytest.mark.parametrize("drift", [0.01, 1e-12, 1e-40])
def test_products_that_undo_a_drift_enclose_the_exact_ones(drift):
    rng = np.random.default_rng(0)
    weights = rng.uniform(1, 2, (40, 40)) * (np.eye(40, k=1) * drift + np.eye(40, k=-1))
    weights[0, 0] = 1
    operand, columns = FloatOperand(FloatRows(weights, True), True), rng.uniform(-1.9, 1.9, (40, 2))
    scales = operand.perron[:, None]
    assert scales.min() < 1e-30
    close = operand.close_times(columns, 0)
    with working_precision(200):
        product = operand.ball_times()(arb_mat(columns.tolist()))
    for place, unscaled in np.ndenumerate(exact_product(weights, columns / scales)):
        exact, found = unscaled * Fraction(scales[place[0], 0]), Interval.from_ball(product[place])
        assert exact in found
        assert found.width < Fraction(2) ** -170
        error = abs(Fraction(close.high[place]) + Fraction(close.low[place]) - exact)
        assert error <= close.radius[place]


def test_many_digits_of_a_drifting_float_chain_need_no_matrix_of_balls(monkeypatch):
    # Ehrenfest's urn, in which each ball rises at the rate 1/512 and falls at 3/512.
    balls = np.arange(61)  # few enough to be stored in full
    moves = np.diag(60 - balls[:-1], 1) / 512 + np.diag(3 * balls[1:], -1) / 512
    chain = MarkovChain(moves + np.diag(1 - moves.sum(axis=1)))
    monkeypatch.setattr(BallOperand, "__init__", None)
    assert Fraction(4, 512) in chain.spectral_gap(digits=40)


@pytest.mark.parametrize("leading", [0, 1])
def test_products_allow_for_the_stated_error_of_the_weights(leading):
    rng = np.random.default_rng(0)
    weights, column = (
        rng.random((30, 30)) + np.diag(10.0 ** np.arange(30)),
        rng.normal(size=(30, 1)),
    )
    levels = column[:, 0]
    worst = weights * (1 + 0.999e-11 * np.sign(levels - levels[:, None] - 1e-200))
    operand = FloatOperand(FloatRows(weights, True, None, 1e-11), True)
    scales = operand.perron[:, None]  # of the similarity that balances them
    assert scales.min() < 1e-3
    close = operand.close_times(column * scales, leading)
    for place, exact in np.ndenumerate(exact_product(worst, column)):
        found = Fraction(close.high[place]) + Fraction(close.low[place])
        assert abs(found - exact * Fraction(scales[place])) <= close.radius[place]
    assert close.radius[-1] < 1e-24 * scales[-1]  # a state that is hardly ever left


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


def test_lowest_eigenvalues_of_a_multiple_of_the_identity():
    with working_precision(100):
        found = lowest_eigenvalues(np.eye(16, dtype=int) * arb.pi(), 2)
        assert all(ball.overlaps(arb.pi()) and ball.rad() < 1e-25 for ball in found)
