"""K = BA for a selection step of the user's choice."""

import pickle
import random
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
import sympy
from helpers import assert_digits, random_rows

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import RATIONALS

MU = Fraction(1, 10)
from_selection = mx.GeneticAlgorithm.from_selection


def kronecker(d, mu=MU):
    return reduce(np.kron, [np.array([[1 - mu, mu], [mu, 1 - mu]])] * d)


@pytest.mark.parametrize("density", [1, 0.2])
@pytest.mark.parametrize("mu", [MU, Fraction(0), Fraction(1)])
def test_any_stochastic_matrix(density, mu):
    A = np.array(random_rows(random.Random(1), 8, density))
    model = from_selection(A.T, mu=mu, convention="columns")
    chain, K = pickle.loads(pickle.dumps(model.chain())), A @ kronecker(3, mu)
    assert (chain.matrix() == K).all() and (model.selection_matrix() == A).all()
    assert (chain.operator.support() == (K != 0)).all()
    assert not chain.operator.reductions()
    vector = RATIONALS.array(range(8))
    assert (chain.operator.push(vector, RATIONALS) == vector @ RATIONALS.array(K)).all()
    assert (chain.operator.pull(vector, RATIONALS) == RATIONALS.array(K) @ vector).all()


def test_a_matrix_that_ignores_order_is_reduced():
    ga = mx.GeneticAlgorithm([1, 2, 3, 0], 2, MU, "log(2)", "one-point")
    expected = ga.chain().stationary_distribution()
    for A in (ga.selection_matrix(), ga.selection_chain(), ga.selection_matrix().astype(float)):
        chain = pickle.loads(pickle.dumps(from_selection(A, L=2, mu=MU).chain()))
        assert chain.operator.reductions()[0].small.size == 10
        for state, value in chain.stationary_distribution().items():
            assert_digits(value, expected[state])


@pytest.mark.parametrize(("L", "M"), [(1, 1), (1, 3), (2, 2)])
def test_majority(L, M):
    d = L * M
    A = np.zeros((2**d, 2**d), dtype=object)
    for x in range(2**d):
        A[x, -1] = Fraction(1 + int(np.sign(2 * x.bit_count() - d)), 2)
        A[x, 0] = 1 - A[x, -1]
    assert (from_selection("majority", L=L, M=M, mu=MU).chain().matrix() == A @ kronecker(d)).all()


def test_gaps_of_majority_and_identity():
    assert Fraction(7, 125) in from_selection("majority", M=3, mu=MU).chain().spectral_gap()
    assert 2 * MU in from_selection("identity", M=3, mu=MU).chain().spectral_gap()


def test_mutation_is_a_kronecker_power():
    mu = sympy.Symbol("mu")
    B = mx.GeneticAlgorithm([1, 0], 2, mu, 0).mutation_matrix()
    assert sympy.Matrix(B - kronecker(2, mu)).expand().is_zero_matrix


@pytest.mark.parametrize(
    ("A", "options", "message"),
    [
        (np.eye(3), {}, r"2\*\*\(L\*M\) rows"),
        ("majorty", {"M": 2}, "did you mean"),
        ("majority", {}, "M must be"),
        ([[1, 1], [0, 1]], {}, "sum"),
    ],
)
def test_bad_input(A, options, message):
    with pytest.raises(mx.InputError, match=message):
        from_selection(A, **{"mu": MU, **options})
