"""The randomised tests refuse what is false, whatever the guesses and the rounding do."""

import math

import numpy as np
import pytest

from markov_exact.linalg.eigen.krylov import confirmation, ritz
from markov_exact.linalg.eigen.krylov.confirmation import KnownSpan, confirms_below, confirms_decay
from markov_exact.linalg.eigen.krylov.dominant import leading_modulus
from markov_exact.linalg.eigen.krylov.lanczos import Guess
from markov_exact.linalg.eigen.krylov.ritz import SymmetricOperator, largest_eigenvalues
from markov_exact.linalg.eigen.risk import CHANCE_OF_ERROR, Risk
from markov_exact.linalg.rounding.float_step import MatrixStep

SIZE = 400
NOTHING_KNOWN = KnownSpan(np.empty((0, SIZE)), 0, 0)


def diagonal(*leading):
    return np.r_[leading, np.linspace(-0.5, 0.5, SIZE - len(leading))]


def test_the_chances_of_all_tests_sum_to_less_than_the_promise():
    risk = Risk()
    assert math.fsum(risk.spend() for _ in range(10_000)) < CHANCE_OF_ERROR == 1e-15


@pytest.mark.parametrize("by", [1e-2, 1e-6, 1e-10])
def test_a_ceiling_passes_only_above_the_top(by):
    values = diagonal(0.6)
    assert confirms_below(lambda x: values * x, 2e-16, NOTHING_KNOWN, 0.6 + by, Risk())
    assert not confirms_below(lambda x: values * x, 2e-16, NOTHING_KNOWN, 0.6 - by, Risk())


def test_a_radius_passes_only_above_the_largest_modulus():
    values = diagonal(-0.6)
    assert confirms_decay(lambda x: values * x, SIZE, 2e-16, 0.61, 0, Risk())
    assert not confirms_decay(lambda x: values * x, SIZE, 2e-16, 0.599, 0, Risk())


@pytest.mark.parametrize("zero", [0.999, -0.999, 0.999j])
@pytest.mark.parametrize("is_honest", [True, False])
def test_solves_hasten_the_test_and_cannot_mislead_it(zero, is_honest):
    """The matrix is diagonal but for a rotation, with eigenvalues in the direction of the zero."""
    matrix = np.diag(np.linspace(-0.3, 0.3, 12))
    matrix[:2, :2] = 0.6 / abs(zero) * np.array([[zero.real, zero.imag], [-zero.imag, zero.real]])

    def solve(shift, x):
        solution = np.linalg.solve(shift * np.eye(12) - matrix, x)
        return solution if is_honest else (solution.T * (np.arange(12) > 1)).T

    def confirms(radius):
        def zeros(_):  # one lies outside the disc, where it would damp anything
            return [0, 0, 0, zero, np.conj(zero), 1.0005 * zero / abs(zero)]

        return confirms_decay(matrix.dot, 12, 1e-15, radius, 0, Risk(), 300, None, zeros, solve)

    assert confirms(0.6 * 1.001) == is_honest
    assert not confirms(0.6 * 0.9995)


def test_a_margin_is_a_bound_on_the_resolvent():
    # The shift has only the eigenvalue 0, but its resolvent at 1/2 has the norm 2**31 - 2.
    def shift(x):
        return np.r_[x[1:], 0]

    assert confirms_decay(shift, 30, 0, 0.5, 1e-14, Risk())
    assert not confirms_decay(shift, 30, 0, 0.5, 2.0**-30, Risk())


def test_rounding_that_hides_an_eigenvalue_is_counted():
    """Each product is within 0.11 of a matrix with the eigenvalue 0.6, which never shows."""
    shown = diagonal(0.5)
    assert not confirms_below(lambda x: shown * x, 0.11, NOTHING_KNOWN, 0.59, Risk())
    assert not confirms_decay(lambda x: shown * x, SIZE, 0.11, 0.59, 0, Risk())


@pytest.mark.parametrize("shape", [(1,), (1, 4)])
def test_a_wrong_pass_is_as_rare_as_the_risk_allows(shape):
    """At a risk large enough to be seen, with a run that knows the part of u exactly."""

    def run(start):
        yield confirmation.PartBound(np.abs(start[0]).max(), 0.0)

    passes = sum(confirmation._confirms(run, shape, 1, Risk(share=0.8e15)) for _ in range(15_000))
    assert 0 < passes < 0.4 * 15_000


def test_the_starts_are_fresh():
    starts = []
    for _ in range(2):
        confirms_decay(lambda x: starts.append(x[0]) or 0 * x, 5, 0, 0.5, 0, Risk())
    assert len(set(starts)) == len(starts) == 4


def test_a_guesser_that_always_misses_the_top_gets_no_answer(monkeypatch):
    values = diagonal(0.6 + 1e-7, 0.6)

    def blind(_apply, known, _allowance=None):
        place = np.argsort(-values)[1 + len(known)]
        return Guess(np.eye(SIZE)[place], values[place], 1)

    operator = SymmetricOperator(SIZE, lambda x: values * x, 2e-16)
    assert values[0] in largest_eigenvalues(operator, 1, lambda _: 1e-10, Risk()).values[0]
    monkeypatch.setattr(ritz, "top_eigenvector", blind)
    monkeypatch.setattr(ritz, "MOST_GUESSES", 5)
    assert largest_eigenvalues(operator, 1, lambda _: 1e-10, Risk()) is None


@pytest.mark.parametrize("seed", range(12))
def test_clusters_of_any_width_are_enclosed(seed):
    rng = np.random.default_rng(seed)
    values = diagonal(*0.9 - 10.0 ** -rng.uniform(3, 17) * rng.random(rng.integers(2, 9)))
    operator = SymmetricOperator(SIZE, lambda x: values * x, 2e-16)
    found = largest_eigenvalues(operator, 2, lambda _: 1e-12, Risk()).values
    assert all(x in y for x, y in zip(np.sort(values)[::-1], found, strict=False))


def test_a_small_residual_is_not_taken_for_an_eigenvalue():
    """A drift has vectors with residuals of 1e-16 for values far from all its eigenvalues."""
    matrix = 0.1 * np.eye(200, k=1) + 0.8 * np.eye(200, k=-1) + 0.05 * np.eye(200)
    found = leading_modulus(MatrixStep(matrix, 0), 1, lambda _: 1e-9, Risk(), 25_000)
    assert found is None or 0.05 + 2 * math.sqrt(0.08) * math.cos(math.pi / 201) in found
