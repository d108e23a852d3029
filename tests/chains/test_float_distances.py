"""Float laws and distances where roundings all go one way, against closed forms."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from helpers import assert_digits
from scipy.sparse import csr_array

import markov_exact as mx
from markov_exact.linalg.powers.columns import Columns
from markov_exact.linalg.powers.deviation_powers import squared_distances


def star(leaves, inward):
    """Return a hub that holds half the mass and its leaves, and the hub's mass after n steps."""
    rest, hub = np.arange(1, leaves + 1), np.zeros(leaves, dtype=int)
    weights = np.r_[1, np.repeat([1e-40, inward, 1 - inward], leaves)]
    matrix = csr_array((weights, (np.r_[0, hub, rest, rest], np.r_[0, rest, hub, rest])))
    start = {0: Fraction(1, 2)} | dict.fromkeys(rest.tolist(), Fraction(1, 2 * leaves))
    stays = Fraction(1 - inward) / (Fraction(inward) + Fraction(1 - inward))
    return matrix, start, lambda steps: 1 - stays**steps / 2  # but for 1e-36 a step


@pytest.mark.parametrize("is_full", [False, True])
def test_small_flows_into_a_hub_are_not_lost(is_full):
    matrix, start, at_hub = star(1500, 2e-14)
    chain = mx.MarkovChain(matrix.toarray() + 1e-60 if is_full else matrix)
    # Added in order, each step would lose all of its flows: 1e-14 of the mass.
    assert_digits(chain.propagate(start, 200)[0], at_hub(200), 12)


def test_a_distance_at_a_hub():
    matrix, start, at_hub = star(20_000, 0.01)
    assert_digits(mx.MarkovChain(matrix).distance_to_stationarity(300, start), 1 - at_hub(300), 12)


def test_a_start_near_the_law_of_a_long_path():
    size, up, down = 400, 10**9 + 7, 10**9 + 3_000_001
    weights = np.diag([up] * (size - 1), 1) + np.diag([down] * (size - 1), -1)
    weights += np.diag(3 * 10**9 - weights.sum(axis=1))
    chain = mx.MarkovChain(weights, normalize=True).to_float()
    with mpmath.workdps(40):
        pi = np.array([(mpmath.mpf(up) / down) ** place for place in range(size)])
        pi /= pi.sum()
        start = pi.astype(float) * (1 + 1e-5 * np.sign(np.arange(size) - 200))
        start /= start.sum()
        law = np.array([mpmath.mpf(x) for x in start])
        moved = [law[rows] @ weights[rows, y] for y, rows in enumerate(weights.T > 0)]
        expected = np.abs(np.array(moved) / (3 * 10**9 * law.sum()) - pi).sum() / 2
    assert_digits(chain.distance_to_stationarity(1, dict(enumerate(start))), expected, 11)


def test_a_curve_of_small_distances_in_any_order_of_strides():
    size, leak = 20, Fraction(1, 100)
    weights = np.full((size, size), leak / size) + np.eye(size, dtype=int) * (1 - leak)
    steps = [*range(1000, 1140), 1203, 1204, 1279, 5001]
    found = mx.MarkovChain(weights.tolist()).to_float().distance_to_stationarity(steps)
    for count, distance in zip(steps, found, strict=True):
        assert_digits(distance, (1 - leak) ** count * Fraction(size - 1, size))


def test_a_distance_does_not_list_the_moves_of_a_large_annealer():
    # Without selection the bits flip apart, and the chance of k ones is binomial.
    bits, mu, steps = 14, Fraction(1, 10), 3
    chain = mx.SimulatedAnnealing(mx.landscapes.onemax(bits), 0.0, mu=mu).chain()
    one = (1 - (1 - 2 * mu) ** steps) / 2
    gaps = (abs(one**k * (1 - one) ** (bits - k) - Fraction(1, 2**bits)) for k in range(bits + 1))
    expected = sum(math.comb(bits, k) * gap for k, gap in enumerate(gaps)) / 2
    assert_digits(chain.to_float().distance_to_stationarity(steps, "0" * bits), expected)


def test_a_tiny_distance_that_takes_too_many_products_is_refused():
    matrix = Columns.plain(np.array([[0.875, 0.125], [0.125, 0.875]]), 0.0)
    pi = Columns.plain(np.full((2, 1), 0.5), 0.0)
    found = dict(squared_distances(matrix.squares(), pi, None, [1000], seconds=1))
    assert found[1000] == pytest.approx(0.75**1000 / 2, rel=1e-9, abs=0)
    with pytest.raises(mx.TooLargeError, match="tiny distance after 1,000 steps"):
        dict(squared_distances(matrix.squares(), pi, None, [1000], seconds=100))


@pytest.mark.parametrize("steps", [1, 40, 80, 200])
def test_total_variation_of_close_float_laws(steps):
    chain = mx.MarkovChain([[0.75, 0.25], [0.125, 0.875]])
    laws = chain.propagate(0, steps), chain.stationary_distribution()
    expected = Fraction(2, 3) * Fraction(5, 8) ** steps
    assert mx.total_variation(*laws) == pytest.approx(float(expected), rel=1e-9, abs=0)
    bounds = mx.total_variation(*laws, digits=20)
    assert expected in bounds and bounds.is_narrow(20)
    assert mx.total_variation(laws[0], chain.propagate(0, steps)) == 0


@pytest.mark.parametrize("steps", [5, 62, 200])
def test_total_variation_of_a_float_law_from_one_in_intervals(steps):
    chain = mx.MarkovChain([[0.75, 0.25], [0.125, 0.875]])
    bounds = mx.total_variation(chain.propagate(0, steps), chain.stationary_distribution(digits=12))
    assert Fraction(2, 3) * Fraction(5, 8) ** steps in bounds
