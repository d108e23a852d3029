import random
from fractions import Fraction

import numpy as np
import pytest
import sympy
from helpers import seeds, slow
from reference import oracle

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.linalg.solve.exact import polynomial_solve, series_solve
from markov_exact.linalg.solve.problems import RateSystem
from markov_exact.linalg.solve.systems import solve_balance, solve_leaky


def random_functions(rng, shape, names, denominators=False):
    def entry():
        text = " + ".join(f"{rng.randint(1, 9)}*{x}**{rng.randint(0, 1)}" for x in [*names, "2"])
        bottom = rng.choice(["1", "3", f"(1 + {names[-1]})"]) if denominators and names else "1"
        return FUNCTIONS.number(read_number(f"({text})/{bottom}"))

    return np.fromiter((entry() for _ in range(np.prod(shape))), object).reshape(shape)


def system_matrix(rates, leak):
    matrix = -rates
    np.fill_diagonal(matrix, leak + rates.sum(axis=1) - rates.diagonal())
    return matrix


SYSTEMS = [(1, "x"), (3, "x"), (9, ""), (11, "x"), (8, "xy"), (4, "xyzu")]


@pytest.mark.parametrize(("size", "names"), SYSTEMS)
def test_balance_has_no_residual(size, names):
    rates = random_functions(random.Random(size), (size, size), names, denominators=True)
    vector = solve_balance(rates, FUNCTIONS)
    assert all(vector) and not any(vector @ system_matrix(rates, FUNCTIONS.zeros(size)))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("size", "names"), SYSTEMS)
def test_leaky_has_no_residual(size, names, transposed):
    rng = random.Random(size)
    rates, leak, rhs = (
        random_functions(rng, shape, names, denominators=True)
        for shape in ((size, size), (size,), (size, 2))
    )
    tops, bottom = solve_leaky(rates, leak, rhs, FUNCTIONS, transposed)
    matrix = system_matrix(rates, leak)
    assert not any(((matrix.T if transposed else matrix) @ tops - rhs * bottom).flat)


@pytest.mark.parametrize("names", ["x", "xy", "xyz"])
def test_series_succeed_without_falling_back(names):
    rng = random.Random(1)
    tops = np.frompyfunc(lambda function: (function + total - total).top, 1, 1)
    total = FUNCTIONS.number(read_number("+".join(names)))
    matrix, rhs = (tops(random_functions(rng, shape, names)) for shape in ((4, 4), (4, 1)))
    solution, bottom = series_solve.solve(matrix, rhs)
    assert list((matrix @ solution).flat) == [x * bottom for x in rhs.flat]
    matrix[0] = matrix[1]
    assert series_solve.solve(matrix, rhs) is None


@pytest.mark.parametrize("beta", ["log(2)", slow("-log(w)")])
def test_the_genetic_law_matches_the_literal_model(beta):
    energies = {"00": 2, "01": 1, "10": 1, "11": 0}
    chain = mx.GeneticAlgorithm(mx.Landscape(energies), M=3, mu="mu", beta=beta).chain()
    law = chain.stationary_distribution()
    labels, matrix = oracle.ga_matrix(2, 3, energies, Fraction(1, 7), Fraction(1, 2))
    point = {sympy.Symbol("mu"): sympy.Rational(1, 7), sympy.Symbol("w"): sympy.Rational(1, 2)}
    values = {x: x.xreplace(point) for x in set(law.values())}
    masses = np.array([Fraction(values[law[x]].p, values[law[x]].q) for x in labels])
    assert masses.sum() == 1 and np.array_equal(np.array(matrix) @ masses, masses)


@pytest.mark.parametrize(("size", "names"), SYSTEMS)
def test_the_determinant_at_a_point(size, names):
    rng = random.Random(size)
    rates, leak = (random_functions(rng, shape, names, True) for shape in ((size, size), (size,)))
    point = {sympy.Symbol(name): sympy.Rational(1, 3 + i) for i, name in enumerate(names)}
    at_point = np.frompyfunc(lambda function: function.to_sympy().xreplace(point), 1, 1)
    expected = sympy.Matrix(at_point(system_matrix(rates, leak))).det()
    assert polynomial_solve.determinant(rates, leak).to_sympy().xreplace(point) == expected


def test_a_solve_too_large_is_refused():
    rates = random_functions(random.Random(0), (12, 12), "xy")
    with mx.time_limit(1e-6), pytest.raises(mx.TooLargeError, match="give some symbols values"):
        polynomial_solve.leaky(RateSystem(rates, FUNCTIONS, rates[0], rates[:, :1], False))


@pytest.mark.parametrize("seed", seeds(15, 40))
def test_conversion_gives_the_form_that_sympy_would(seed):
    rng = random.Random(seed)

    def polynomial():
        factors = [-7, -1, 1, 1, 2, 10**30]
        terms = range(rng.randint(1, 8))
        return "+".join(
            f"({rng.choice(factors)})*mu**{rng.randint(0, 11)}*w**{rng.randint(0, 2)}"
            for _ in terms
        )

    text = f"({polynomial()})/({polynomial()})"
    result = FUNCTIONS.number(read_number(text)).to_sympy()
    top, bottom = sympy.fraction(result)
    assert result == sympy.sympify(sympy.srepr(result)) and result == result.doit()
    assert sympy.cancel(top / bottom - sympy.sympify(text)) == 0
