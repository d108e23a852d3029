"""Whole spectra and characteristic polynomials."""

import math
import pickle
import random
from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest
import sympy
from helpers import assert_digits, each_hard_chain, fraction, random_rows

import markov_exact as mx
from markov_exact.errors import InputError, TooLargeError


def ehrenfest(balls):
    return [
        [Fraction(x * (y == x - 1) + (balls - x) * (y == x + 1), balls) for y in range(balls + 1)]
        for x in range(balls + 1)
    ]


def wright_fisher(size, u, v):
    def row(share):
        p = share * (1 - u) + (1 - share) * v
        return [math.comb(size, j) * p**j * (1 - p) ** (size - j) for j in range(size + 1)]

    return [row(Fraction(i, size)) for i in range(size + 1)]


def assert_real_spectrum(values, expected, digits):
    assert len(values) == len(expected)
    assert all(value.imag == 0 for value in values)
    ordered = sorted((value.real for value in values), key=float)
    for value, truth in zip(ordered, sorted(expected), strict=True):
        assert_digits(value, truth, digits)


@pytest.mark.parametrize("balls", [4, 11, 40])
def test_ehrenfest(balls):
    chain = mx.MarkovChain(ehrenfest(balls))
    expected = [1 - Fraction(2 * k, balls) for k in range(balls + 1)]
    assert_real_spectrum(chain.eigenvalues(digits=30), expected, 30)
    assert_real_spectrum(chain.to_float().eigenvalues(), expected, 9)
    assert [complex(z) for z in chain.eigenvalues()[:2]] == [1, -1]


@pytest.mark.parametrize("size", [5, 40])
def test_wright_fisher(size):
    u, v = Fraction(1, 50), Fraction(1, 30)
    chain = mx.MarkovChain(wright_fisher(size, u, v))
    expected = [(1 - u - v) ** k * Fraction(math.perm(size, k), size**k) for k in range(size + 1)]
    assert_real_spectrum(chain.eigenvalues(digits=25), expected, 25)
    assert_real_spectrum(chain.to_float().eigenvalues(), expected, 9)
    assert_digits(chain.spectral_gap(digits=30), u + v, 30)


def test_wright_fisher_with_symbols():
    u, v = sympy.symbols("u v")
    values = mx.MarkovChain(wright_fisher(3, u, v)).eigenvalues()
    expected = [(1 - u - v) ** k * sympy.Rational(math.perm(3, k), 3**k) for k in range(4)]
    assert set(map(sympy.expand, values)) == set(map(sympy.expand, expected))


@each_hard_chain
def test_hard_chains_have_the_right_traces(case):
    rows = np.array([[fraction(x) for x in row] for row in case["rows"]])
    values = mx.MarkovChain(case["rows"]).eigenvalues(digits=20)
    assert all(z.real.is_narrow(20) and z.imag.is_narrow(20) for z in values)
    assert rows.trace() in sum(z.real for z in values)
    assert (rows * rows.T).sum() in sum(z.real**2 - z.imag**2 for z in values)
    assert all(abs(a).upper >= abs(b).lower for a, b in pairwise(values))


@each_hard_chain
def test_hard_chains_from_floats(case):
    chain = mx.MarkovChain([[float(fraction(x)) for x in row] for row in case["rows"]])
    floats = chain.eigenvalues()
    for proved in map(complex, chain.eigenvalues(digits=15)):
        nearest = min(floats, key=lambda z: abs(z - proved))
        assert abs(nearest - proved) <= 1e-9 * abs(proved)
        floats.remove(nearest)


@pytest.mark.parametrize("size", [7, pytest.param(26, marks=pytest.mark.slow)])
def test_random_chains_agree_with_mpmath(size):
    rows = random_rows(random.Random(size), size)
    values = mx.MarkovChain(rows).eigenvalues(digits=20)
    with mpmath.workdps(40):
        matrix = mpmath.matrix([[mpmath.mpf(x.numerator) / x.denominator for x in r] for r in rows])
        for truth in mpmath.eig(matrix, right=False):
            nearest = min(values, key=lambda z: abs(complex(z) - complex(truth)))
            error = mpmath.mpc(nearest.real, nearest.imag) - truth
            assert abs(error) < abs(truth) * 1e-20
            assert (nearest.imag == 0) == (abs(truth.imag) < 1e-30)


@pytest.mark.parametrize("rate", ["1/7", "exp(-1)/4"])
def test_repeated_eigenvalues_of_a_hypercube(rate):
    bits = 5 if rate == "1/7" else 3
    entry = {0: f"1 - {bits}*{rate}", 1: rate}
    rows = [[entry.get((x ^ y).bit_count(), 0) for y in range(2**bits)] for x in range(2**bits)]
    with mpmath.workdps(50):
        step = mpmath.mpf(2) / 7 if rate == "1/7" else mpmath.exp(-1) / 2
        expected = [1 - step * x.bit_count() for x in range(2**bits)]
    assert_real_spectrum(mx.MarkovChain(rows).eigenvalues(digits=30), expected, 30)


def test_parts_that_are_zero_are_exact():
    cycle = [[int(y == (x + 1) % 28) for y in range(28)] for x in range(28)]
    values = mx.MarkovChain(cycle).eigenvalues()
    assert sum(z.real == 0 for z in values) == sum(z.imag == 0 for z in values) == 2
    root = "sqrt(2)*sqrt(3)/6"
    equal_rows = [[root, f"1 - {root}"], ["1/sqrt(6)", "1 - 1/sqrt(6)"]]
    assert mx.MarkovChain(equal_rows).eigenvalues()[1].real == 0


def test_a_reduction_adds_zeros():
    chain = mx.GeneticAlgorithm(mx.Landscape([1, 0]), M=2, mu="1/10", beta="log(2)").chain()
    assert [z.real for z in chain.eigenvalues()] == [1, Fraction(4, 5), Fraction(64, 225), 0]
    x = sympy.Symbol("x")
    expected = sympy.Matrix(chain.matrix().tolist()).charpoly(x).as_expr()
    assert sympy.expand(chain.characteristic_polynomial() - expected) == 0


def test_a_huge_spectrum_is_lazy():
    chain = mx.GeneticAlgorithm(mx.Landscape([1, 0]), M=70, mu=0.5, beta=0.5).chain()
    values = pickle.loads(pickle.dumps(chain.eigenvalues()))
    assert values.size == 2**70
    assert values[:2] == [1, 0] == [values[0], values[-1]]
    with pytest.raises(IndexError):
        values[2**70]
    with pytest.raises(TooLargeError):
        values[:]


def test_symbolic_polynomials_agree_with_sympy():
    a, b, t = sympy.symbols("a b t")
    half = sympy.Rational(1, 2)
    rows = [
        [1 - a, a, 0, 0],
        [0, 1 / (1 + b), b / (1 + b), 0],
        [0, 0, half, half],
        [a * b, 0, 0, 1 - a * b],
    ]
    chain = mx.MarkovChain(rows)
    expected = (t * sympy.eye(4) - sympy.Matrix(rows)).det()
    assert sympy.cancel(chain.characteristic_polynomial(t) - expected) == 0
    with pytest.raises(InputError, match="degree 3"):
        chain.eigenvalues()
    with pytest.raises(InputError, match="symbol of the chain"):
        chain.characteristic_polynomial("a")
    with pytest.raises(InputError, match="exact input"):
        mx.MarkovChain([[1.0]]).characteristic_polynomial()


def test_symbolic_quadratic_roots():
    rows = [["1-a", "a", 0], [0, "1-b", "b"], ["1/2", 0, "1/2"]]
    point = {"a": sympy.Rational(1, 5), "b": sympy.Rational(1, 3)}
    found = [complex(z.subs(point)) for z in mx.MarkovChain(rows).eigenvalues()]
    expected = np.linalg.eigvals([[0.8, 0.2, 0], [0, 2 / 3, 1 / 3], [0.5, 0, 0.5]])
    assert np.sort_complex(found) == pytest.approx(np.sort_complex(expected))


@pytest.mark.parametrize("beta", [1, 1.0])
def test_heat_bath_has_one_zero_eigenvalue(beta):
    # The chain averages projections, whose kernels share just one function.
    chain = mx.SimulatedAnnealing(mx.Landscape([0, 1, 3, 1, 2, 0, 1, 2]), beta=beta, rule="barker")
    values = chain.chain().eigenvalues()
    assert all(z.imag == 0 for z in values)
    assert values[-2].real > 0 == values[-1].real


def test_the_zero_of_a_larger_heat_bath_with_irrational_entries():
    energies = np.random.default_rng(0).integers(0, 9, 128).tolist()
    values = mx.SimulatedAnnealing(energies, beta=1, rule="barker").chain().eigenvalues()
    assert values[-2].real > 0 == values[-1]


def test_a_tiny_eigenvalue_is_not_taken_for_zero():
    rows = [[f"{(1 + x % 5) ** (y % 5)}*exp(-1)/999" for y in range(10)] for x in range(10)]
    for x in range(5, 10):  # without these terms the rows would be equal in pairs
        rows[x][x] += " + 1e-40"
    values = mx.MarkovChain(rows, normalize=True).eigenvalues()
    assert all(abs(z) > Fraction(1, 10**45) for z in values)


def test_irrational_multiples_of_the_identity():
    chain = mx.MarkovChain([["exp(-1)", "1 - exp(-1)"], [0, 1]])
    assert_digits(chain.slem(), math.exp(-1))
    assert_digits(chain.eigenvalues()[1].real, math.exp(-1))
    values = mx.matrix_eigenvalues([["pi" if x == y else 0 for y in range(3)] for x in range(3)])
    assert [complex(z) for z in values] == [math.pi] * 3
    assert mx.perron_root([["sqrt(2)*sqrt(3) - sqrt(6)"]]) == 0
