"""The transitions as polynomials in the odds of mu, against exact rows."""

import numpy as np
import pytest
from flint import fmpq

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import RATIONALS
from markov_exact.models.genetic.operators import MultisetOperator


@pytest.mark.parametrize("odds", [fmpq(1, 10**9), fmpq(3, 7), fmpq(10**9)], ids=str)
@pytest.mark.parametrize(
    ("energies", "M", "options"),
    [
        ([1, 0], 1, {}),
        ([1, 0], 21, {}),
        ([3, 1, 1, 0], 3, {"crossover": "uniform"}),
        ([3, 1, 1, 0], 3, {"crossover": "one-point", "crossover_rate": "1/3"}),
        ([3, 1, 1, 0], 4, {"elitism": 2}),
        ([3, 1, 1, 0], 2, {"elitism": 2}),
    ],
    ids=str,
)
def test_the_coefficients_give_the_rows_within_their_error(energies, M, options, odds):
    def operator(mu):
        return MultisetOperator(mx.GeneticAlgorithm(energies, M, mu, "log(3)", **options).law)

    _, coefficients, error = operator("mu").odds_coefficients()
    degree = coefficients.shape[1] - 1
    powers = np.array([odds**k * (2 / (1 + odds)) ** degree for k in range(degree + 1)])
    found = (RATIONALS.array(coefficients) * powers[:, None]).sum(axis=1)
    expected = operator(str(odds / (1 + odds))).dense(RATIONALS)
    assert error < 1e-12
    assert (abs(found - expected) <= expected * RATIONALS.number(error)).all()
