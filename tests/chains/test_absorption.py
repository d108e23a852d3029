"""Absorption, limits, return times, fundamental matrices and the derivative of the law."""

import math
import random
from fractions import Fraction

import networkx
import numpy as np
import pytest
import scipy.sparse
import sympy
from chains import passage_reference as reference
from chains.passage_reference import assert_same, build, each_form
from flint import arb_mat
from helpers import assert_digits, random_rows

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import Balls
from markov_exact.arithmetic.precision import working_precision


def reducible_rows(rng):
    """Return a chain whose last states form three closed classes."""
    size = rng.randint(7, 12)
    rows = random_rows(rng, size, density=0.3)
    for first, end in [(size - 6, size - 3), (size - 3, size - 1), (size - 1, size)]:
        for x, row in enumerate(random_rows(rng, end - first), first):
            rows[x] = [Fraction(0)] * first + row + [Fraction(0)] * (size - end)
    return rows


@each_form
@pytest.mark.parametrize("seed", range(4))
def test_reducible_chains(form, seed):
    rows = reducible_rows(random.Random(seed))
    chain, size = build(rows, form), len(rows)
    classes = sorted(map(sorted, networkx.attracting_components(reference.digraph(rows))))
    recurrent = [x for members in classes for x in members]
    transient = [x for x in range(size) if x not in recurrent]
    assert_same(chain.absorption_times(), reference.accumulated(rows, recurrent, [1] * size))
    assert_same(chain.absorbing_fundamental_matrix(), reference.visits(rows, transient))
    limit, returns = np.zeros(size, object), np.full(size, math.inf, object)
    for members, found in zip(classes, chain.absorption_probabilities(), strict=True):
        chances = reference.hitting_probabilities(rows, members)
        assert_same(found, chances)
        law = reference.stationary(np.array(rows)[np.ix_(members, members)])
        limit[members], returns[members] = law * (chances[0] + chances[1]) / 2, 1 / law
    assert_same(chain.limit_distribution({0: "1/2", 1: "1/2"}, time_average=True), limit)
    assert_same(chain.mean_return_times(), returns)


@each_form
@pytest.mark.parametrize("size", [1, 2, 7])
def test_irreducible_chains(form, size):
    rng = random.Random(size)
    rows = random_rows(rng, size)
    chain, law = build(rows, form), reference.stationary(rows)
    fundamental = reference.inverse(reference.identity(size) - np.array(rows) + law)
    assert_same(chain.ergodic_fundamental_matrix(), fundamental)
    times = [reference.accumulated(rows, [y], [1] * size)[0] for y in range(size)]
    assert_same([chain.kemeny_constant()], [law @ times])
    assert_same(chain.limit_distribution(0), law)
    assert_same(chain.absorption_probabilities()[0], [1] * size)
    assert chain.absorbing_fundamental_matrix().shape == (0, 0)
    direction = np.array(random_rows(rng, size)) - np.array(rows)
    assert_same(chain.stationary_derivative(direction), law @ direction @ fundamental)


def test_differences_keep_their_digits_on_a_nearly_split_chain():
    tiny = Fraction(1, 10**20)
    rows = np.array(random_rows(random.Random(1), 4)) * tiny
    rows += np.kron(reference.identity(2), [[Fraction(1, 2)] * 2] * 2) * (1 - tiny)
    chain, law = mx.MarkovChain(rows).to_float(), reference.stationary(rows)
    fundamental = reference.inverse(reference.identity(4) - rows + law)
    assert_same(chain.ergodic_fundamental_matrix(), fundamental)
    assert_digits(chain.kemeny_constant(), np.trace(fundamental) - 1)
    direction = np.zeros((4, 4), dtype=object)
    direction[0, :2] = -1, 1
    assert_same(chain.stationary_derivative(direction), law @ direction @ fundamental)


def test_true_zeros_of_the_fundamental_matrix():
    chain = mx.MarkovChain([[0.1, 0.2, 0.7]] * 3)
    assert_same(chain.ergodic_fundamental_matrix(), reference.identity(3))


def test_derivative_matches_calculus_in_every_form_of_direction():
    t = sympy.Symbol("t")
    law = mx.MarkovChain([["1/2 - t", "1/2 + t"], ["1/4", "3/4"]]).stationary_distribution()
    expected = [Fraction(str(mass.diff(t).subs(t, 0))) for mass in law.values()]
    chain, direction = mx.MarkovChain([["1/2", "1/2"], ["1/4", "3/4"]]), [[-1, 1], [0, 0]]
    for form in (list, sympy.Matrix, scipy.sparse.csr_array, lambda d: np.array(d, float)):
        assert_same(chain.stationary_derivative(form(direction)), expected)
    assert_same(chain.stationary_derivative({0: {0: -1, 1: 1}}), expected)
    assert_same(chain.stationary_derivative({}), [0, 0])
    for wrong in ([[0, 1], [0, 0]], [[0.5, 0.5], [0, 0]], [[0]], "up", [[0, 0], [0]]):
        with pytest.raises(mx.InputError):
            chain.stationary_derivative(wrong)


@each_form
def test_a_periodic_class_has_a_limit_only_if_its_phases_balance(form):
    def entering(wait):  # state 0 enters the cycle 2, 3 at once, or by way of state 1
        rows = [[0, wait, 1 - wait, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
        return build(rows, form)

    half, limit = Fraction(1, 2), [0, 0, Fraction(1, 2), Fraction(1, 2)]
    assert_same(entering(half).limit_distribution(0), limit)
    assert_same(entering(half).limit_distribution({2: half, 3: half}), limit)
    assert_same(entering(half).limit_distribution(1, time_average=True), limit)
    for wait, start in [(half, 1), (half, 2), (half + Fraction(1, 10**30), 0)]:
        with pytest.raises(mx.NoUniqueAnswerError, match="time_average=True"):
            entering(wait).limit_distribution(start)


def test_phases_are_followed_through_transient_loops():
    # Half the mass leaves state 0 at odd steps, given that 1/4 of it starts in the cycle.
    chain = mx.MarkovChain([["1/2", "1/2", 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    assert chain.limit_distribution({0: "3/4", 1: "1/4"})[1] == Fraction(1, 2)
    assert chain.limit_distribution(3)[3] == 1
    with pytest.raises(mx.NoUniqueAnswerError):
        chain.limit_distribution({0: "3/4", 2: "1/4"})


@pytest.mark.parametrize("mu", ["1/10", 0])
def test_a_reduced_model_agrees_with_its_matrix(mu):
    model = mx.GeneticAlgorithm(mx.Landscape([2, 1, 3, 0]), M=2, mu=mu, beta="log(2)").chain()
    full = mx.MarkovChain(model.matrix(), model.states)
    questions = [
        lambda chain: chain.mean_return_times(),
        lambda chain: chain.limit_distribution("01|10"),
        lambda chain: chain.absorption_times(),
        lambda chain: chain.absorption_probabilities(),
        lambda chain: chain.absorbing_fundamental_matrix().tolist(),
    ]
    if mu:
        direction = {"01|10": {"00|11": 1, "01|10": -3, "10|10": 2}}
        questions.append(lambda chain: chain.stationary_derivative(direction))
        questions.append(lambda chain: chain.kemeny_constant())
        questions.append(lambda chain: chain.ergodic_fundamental_matrix().tolist())
    for ask in questions:
        assert ask(model) == ask(full)


def test_questions_without_one_answer():
    chain = mx.MarkovChain([[1, 0], [0, 1]])
    for ask in (chain.kemeny_constant, chain.ergodic_fundamental_matrix):
        with pytest.raises(mx.NoUniqueAnswerError):
            ask()


@pytest.mark.parametrize("given_as", ["floats", pytest.param("fractions", marks=pytest.mark.slow)])
def test_entries_that_cancel_in_a_larger_matrix(given_as):
    rng = np.random.default_rng(1)
    weights = rng.integers(1, 1000, (130, 130))
    exact = mx.MarkovChain(weights, normalize=True)
    chain = (
        exact.to_float() if given_as == "fractions" else mx.MarkovChain(weights / 8, normalize=True)
    )
    law = exact.stationary_distribution().to_numpy()
    with working_precision(200):
        shifted = Balls(200).array(reference.identity(130) - exact.matrix() + law)
        expected = np.array(arb_mat(shifted.tolist()).inv().tolist()).astype(float)
    np.testing.assert_allclose(chain.ergodic_fundamental_matrix(), expected, rtol=1e-10)
    direction = rng.integers(-9, 9, (130, 130))
    direction -= np.diag(direction.sum(axis=1))
    derivative = exact.stationary_derivative(direction).to_numpy()
    assert_same(chain.stationary_derivative(direction), derivative)
    assert_digits(chain.stationary_derivative(direction, digits=40)[5], derivative[5], 40)


@pytest.mark.parametrize("bits", [53, 62, 63, 64])
def test_kemeny_constant_with_one_row_total_near_a_machine_word(bits):
    weights = np.random.default_rng(0).integers(1, 9, (16, 16)).tolist()
    weights[0][1] = 2**bits + 12345
    chain = mx.MarkovChain(weights, normalize=True)
    law = chain.stationary_distribution()
    assert chain.kemeny_constant() == sum(law[y] * chain.hitting_times([y])[0] for y in law)
