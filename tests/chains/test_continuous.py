import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse
import sympy
from helpers import as_fraction, assert_digits, random_rows, seeds, slow

import markov_exact as mx

TWO = [["1/2", "1/2"], ["1/3", "2/3"]]


def test_the_generator_keeps_a_leak_that_the_diagonal_lost():
    assert mx.MarkovChain(TWO).generator(6).tolist() == [[-3, 3], [2, -2]]
    assert mx.MarkovChain(TWO).generator(6, "columns").tolist() == [[-3, 2], [3, -2]]
    assert mx.MarkovChain([[1.0, 1e-30], [0, 1]]).generator().tolist() == [[-1e-30, 1e-30], [0, 0]]
    rate = sympy.Symbol("nu")
    assert mx.MarkovChain(TWO).generator(rate)[1, 1] == -rate / 3


@pytest.mark.parametrize("time", ["0", "1e-40", "1/3", "7", "150"])
@pytest.mark.parametrize("seed", seeds(2, 5))
def test_evolution_matches_the_matrix_exponential(seed, time):
    rows = random_rows(random.Random(seed), 5, density=0.3)
    with mpmath.workdps(400):
        expected = mpmath.expm((mpmath.matrix(rows) - mpmath.eye(5)) * 2 * Fraction(time))
    chain = mx.MarkovChain(rows)
    intervals, floats = chain.evolve(0, time, 2, digits=30), chain.to_float().evolve(0, time, 2)
    for state in range(5):
        assert_digits(intervals[state], expected[0, state], 30)
        assert_digits(floats[state], expected[0, state])


@pytest.mark.parametrize("exponent", [12, 200, slow(400)])
def test_very_long_times(exponent):
    chain = mx.MarkovChain([[f"1 - 1e-{exponent}", f"1e-{exponent}"], [0, 1]])
    with mpmath.workdps(40):
        stays = mpmath.exp(-5)
    assert_digits(chain.evolve(0, 5 * 10**exponent)[0], stays, 15)
    assert_digits(chain.to_float().evolve(0, 5 * 10**exponent)[0], stays)


def test_a_sparse_counter_is_poisson_far_into_its_tails():
    size = 5000
    ahead = scipy.sparse.eye_array(size, k=1) + scipy.sparse.eye_array(size, k=1 - size)
    law = mx.MarkovChain(ahead).evolve(0, 800.0)
    with mpmath.workdps(30):
        for k in (0, 30, 800, 2000, 4000):
            assert_digits(law[k], mpmath.exp(-800) * mpmath.mpf(800) ** k / mpmath.factorial(k))


@pytest.mark.parametrize("time", ["1/2", 300])
def test_a_reduced_model_equals_its_full_matrix(time):
    chain = mx.GeneticAlgorithm(mx.Landscape([0, 1]), M=3, mu="1/10", beta="log(2)").chain()
    full = mx.MarkovChain(chain.matrix(), states=list(chain.states))
    for start in ("0|1|0", mx.UNIFORM, chain.propagate("1|0|0", 0)):
        law, expected = chain.evolve(start, time), full.evolve(start, time)
        assert all(law[state].overlaps(expected[state]) for state in law)
    pairs = zip(chain.hamiltonian().flat, full.hamiltonian().flat, strict=True)
    assert all(ours.overlaps(theirs) for ours, theirs in pairs)


def test_the_hamiltonian_annihilates_the_root_of_pi():
    rows = random_rows(random.Random(3), 4)
    chain = mx.MarkovChain(rows)
    pi, matrix = chain.stationary_distribution(), chain.hamiltonian(3, "columns")
    for y in range(4):
        assert 3 * (1 - rows[y][y]) in matrix[y, y]
        for x in set(range(4)) - {y}:
            assert matrix[y, x] < 0
            assert 9 * rows[x][y] ** 2 * pi[x] / pi[y] in matrix[y, x] ** 2
    floats = chain.to_float().hamiltonian(3, "columns")
    assert np.abs(floats @ np.sqrt(pi.to_numpy().astype(float))).max() < 1e-14
    assert_digits(floats[0, 1], as_fraction(matrix[0, 1].lower))


def test_a_reversible_chain_has_a_symmetric_hamiltonian():
    a, b = sympy.symbols("a b", positive=True)
    matrix = mx.MarkovChain([[1 - a, a], [b, 1 - b]]).hamiltonian()
    assert sympy.simplify(matrix[0, 1]) == sympy.simplify(matrix[1, 0]) == -sympy.sqrt(a * b)


def test_bad_input():
    chain = mx.MarkovChain(TWO)
    with pytest.raises(mx.InputError, match="time must not be negative"):
        chain.evolve(0, -1)
    with pytest.raises(mx.InputError, match="rate must not be negative"):
        chain.generator("-1/2")
    with pytest.raises(mx.InputError, match="give them numbers"):
        chain.evolve(0, "t")
    with pytest.raises(mx.NoUniqueAnswerError, match="reducible"):
        mx.MarkovChain([[0, 1], [0, 1]]).hamiltonian()
