"""Matrices that need not be stochastic."""

import math
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse
import sympy
from helpers import assert_digits

from markov_exact.chains.perron import (
    birkhoff_coefficient,
    hopf_bound,
    hopf_kappa,
    matrix_eigenvalues,
    perron_root,
)
from markov_exact.errors import InputError


@pytest.mark.parametrize("size", [2, 30])
@pytest.mark.parametrize("scale", [Fraction(1), Fraction(10**500), Fraction(1, 10**500)])
def test_perron_root_of_a_scaled_stochastic_matrix(size, scale):
    rng = random.Random(size)
    rows = [[rng.randint(1, 9) for _ in range(size)] for _ in range(size)]
    matrix = [
        [scale * Fraction(x * (j + 1), sum(row) * (i + 1)) for j, x in enumerate(row)]
        for i, row in enumerate(rows)
    ]
    assert_digits(perron_root(matrix, digits=30), scale, 30)


def test_perron_root_in_every_kind():
    with mpmath.workdps(40):
        assert_digits(perron_root([["pi", 1], [1, "pi"]], digits=30), mpmath.pi + 1, 30)
    assert_digits(perron_root(np.array([[2.0, 1], [1, 2]])), 3)
    assert_digits(perron_root(np.array([[0, 1e-300], [4e-300, 0]])), 2e-300)
    assert_digits(perron_root(scipy.sparse.csr_array([[0, 2.0], [8, 0]])), 4)
    assert perron_root([[0, 1], [0, 0]]) == 0
    assert perron_root(np.zeros((30, 30))) == 0


def test_coefficients_by_hand():
    matrix = [[5, 5], [1, 9]]
    assert (hopf_kappa(matrix), hopf_kappa(matrix, convention="columns")) == (9, 5)
    assert birkhoff_coefficient(matrix) == Fraction(1, 2)
    assert_digits(hopf_bound(np.array(matrix, float)), "4/5")
    with_zero = [[1, 0], [1, 1]]
    assert hopf_kappa(with_zero) == math.inf
    assert hopf_bound(with_zero) == 1 == birkhoff_coefficient(with_zero)


@pytest.mark.parametrize("seed", range(5))
def test_hopf_inequality(seed):
    matrix = np.random.default_rng(seed).integers(1, 30, (5, 5))
    ratio = abs(matrix_eigenvalues(matrix)[1]) / perron_root(matrix)
    assert ratio < birkhoff_coefficient(matrix) < hopf_bound(matrix)


def test_eigenvalues_of_any_matrix():
    assert matrix_eigenvalues([[0.0, 1], [-4, 0]]) == pytest.approx([2j, -2j])
    a = sympy.Symbol("a")
    assert set(matrix_eigenvalues(sympy.Matrix([[a, 1], [1, a]]))) == {a + 1, a - 1}
    # A Jordan block with 1e-40 in its corner: the eigenvalues move by the fourth root of that.
    matrix = np.eye(4, k=1)
    matrix[3, 0] = 1e-40
    assert [abs(z) for z in matrix_eigenvalues(matrix)] == pytest.approx([1e-10] * 4, 1e-9, 0)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2]], "square"),
        ([[1, 2], [3]], "square"),
        ([], "square"),
        ("text", "square"),
        ([[1, -1], [1, 1]], "row 0, column 1 is negative"),
        (np.array([[1, 1], [np.nan, 1]]), "row 1, column 0"),
        (np.ma.masked_equal([[1.0, 999.0], [3.0, 4.0]], 999.0), "masked"),
        ([["a"]], "symbols"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(InputError, match=message):
        perron_root(matrix)
