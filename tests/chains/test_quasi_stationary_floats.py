"""The float method for quasi-stationary laws, held against formulas and against ball arithmetic."""

import math

import numpy as np
import pytest
from scipy.sparse import csr_array, diags_array

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import SMALLEST_FLOAT
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.uniformised import FloatRates
from markov_exact.linalg.eigen import perron_vector
from markov_exact.methods import NoMethodError, forcing
from tests.helpers import assert_digits


def in_floats():
    return forcing(quasi_stationary="anchored floats")


def random_weights(rng, size, decades, density):
    """Return a cycle with more moves; the last state absorbs."""
    is_move = rng.random((size, size)) < density
    is_move[np.arange(size - 1), (np.arange(size - 1) + 1) % (size - 1)] = is_move[0, -1] = True
    weights = is_move * 10.0 ** (-decades * rng.random((size, size)))
    weights[-1] = np.eye(size)[-1]
    return weights


def assert_as_in_balls(chain):
    with in_floats():
        found = chain.quasi_stationary_decay_rate(), *chain.quasi_stationary_distribution().values()
    law = chain.quasi_stationary_distribution(digits=12)
    expected = chain.quasi_stationary_decay_rate(digits=12), *law.values()
    assert found == pytest.approx(tuple(map(float, expected)), rel=1e-10, abs=SMALLEST_FLOAT)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("decades", "density"), [(1, 1), (4, 0.1), (12, 1)])
def test_it_agrees_with_balls(seed, decades, density):
    weights = random_weights(np.random.default_rng(seed), 12, decades, density)
    assert_as_in_balls(mx.MarkovChain(csr_array(weights), normalize=True))


def test_iterations_stand_in_for_factors(monkeypatch):
    monkeypatch.setattr(perron_vector, "_factors_well", lambda _: False)
    weights = random_weights(np.random.default_rng(0), 40, 1, 0.1)
    assert_as_in_balls(mx.MarkovChain(csr_array(weights), normalize=True))


def test_the_rate_of_a_long_epidemic_is_one_over_the_mean_time():
    ill = np.arange(2001.0)
    rates = diags_array([(2 * ill * (2000 - ill) / 2000)[:-1], ill[1:]], offsets=[1, -1])
    chain = mx.ContinuousChain(rates)
    with in_floats():
        rate, law = chain.quasi_stationary_decay_rate(), chain.quasi_stationary_distribution()
    assert rate < 1e-160 and law[2000] < 1e-260
    assert_digits(rate, 1 / chain.hitting_times([0])[1000], 9)


@pytest.mark.parametrize("size", [50, 3000])
def test_a_drift_whose_masses_pass_the_range_of_floats(size):
    """Between two ends the law is (up / down)**(x / 2) sin(pi x / size)."""
    ups, downs = np.r_[0, np.ones(size - 1)], np.r_[np.full(size - 1, 4.0), 0]
    chain = mx.ContinuousChain(diags_array([ups, downs], offsets=[1, -1]))
    with in_floats():
        rate, law = chain.quasi_stationary_decay_rate(), chain.quasi_stationary_distribution()
    assert_digits(rate, 5 - 4 * math.cos(math.pi / size), 9)
    masses = np.ldexp(np.sin(np.pi * np.arange(size) / size), -np.arange(size))
    assert law.to_numpy()[:-1] == pytest.approx(
        masses / masses.sum(), rel=1e-10, abs=SMALLEST_FLOAT
    )


def test_a_poor_guess_gives_no_wrong_digit(monkeypatch):
    leading = perron_vector._Guesser.leading

    def spoilt(*arguments):
        root, anchor, left = leading(*arguments)
        return 1.3 * root, anchor, left

    monkeypatch.setattr(perron_vector._Guesser, "leading", spoilt)
    chain = mx.MarkovChain(random_weights(np.random.default_rng(0), 9, 1, 1), normalize=True)
    with in_floats(), pytest.raises(NoMethodError):
        chain.quasi_stationary_distribution()


@pytest.mark.parametrize("density", [0.2, 1])
def test_many_float_rates_are_split_without_balls(density):
    rng = np.random.default_rng(0)
    size = 101 if density == 1 else 240
    rates = 10.0 ** rng.uniform(-40, 3, (size, size)) * (rng.random((size, size)) < density)
    np.fill_diagonal(rates, 0)
    operator = mx.ContinuousChain(rates).operator
    assert isinstance(operator, FloatRates)
    found, exact = (
        operator.split_matrix().entries,
        TransitionOperator.split_matrix(operator).entries,
    )
    misses = np.abs((found.high - exact.high) + (found.low - exact.low))
    assert np.all(misses <= found.radius + exact.radius + 1e-31 * exact.high)
    assert np.all(found.radius < 1e-22 * exact.high)
