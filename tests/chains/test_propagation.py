import pickle
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse
import sympy
from flint import arb_mat
from helpers import assert_digits, random_rows, seeds

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import Balls
from markov_exact.arithmetic.precision import working_precision


def stepped(rows, law, steps):
    for _ in range(steps):
        law = np.array(law, dtype=object) @ np.array(rows, dtype=object)
    return list(law)


@pytest.mark.parametrize("seed", range(12))
def test_all_kinds_agree_with_plain_stepping(seed):
    rng = random.Random(seed)
    rows = random_rows(rng, rng.randint(1, 7), density=rng.choice([1, 0.3]))
    law = random_rows(rng, len(rows), density=0.5)[0]
    chain, start = mx.MarkovChain(rows), dict(enumerate(law))
    for steps in (0, 1, 2, 7, 64, 101):
        expected = stepped(rows, law, steps)
        assert list(chain.propagate(start, steps).values()) == expected
        for digits in (None, 30):
            result = chain.to_float().propagate(start, steps, digits=digits)
            for value, exact in zip(result.values(), expected, strict=True):
                assert_digits(value, exact, digits or 9)


@pytest.mark.parametrize("leak", [12, 130, 400])
def test_astronomical_numbers_of_steps(leak):
    chain = mx.MarkovChain([[f"1 - 1e-{leak}", f"1e-{leak}"], [0, 1]]).to_float()
    with mpmath.workdps(900):
        stays = (1 - mpmath.mpf(10) ** -leak) ** (600 * 10**leak)
    assert_digits(chain.propagate(0, 600 * 10**leak)[0], stays)
    assert_digits(chain.propagate(0, 600 * 10**leak, digits=20)[0], stays, 20)


@pytest.mark.parametrize("seed", seeds(3, 6))
def test_float_squaring_is_accurate_in_every_entry(seed):
    rng = np.random.default_rng(seed)
    weights = 10.0 ** -rng.uniform(0, 40, (9, 9)) * (rng.random((9, 9)) < 0.4) + np.eye(9)
    chain = mx.MarkovChain(weights, normalize=True)
    for first, second in (
        (10**5 + 1, 1),
        (10**14, 1),
        (3**35, 3**35),
    ):  # flint's exponents are short
        floats = chain.propagate(0, first * second)
        with working_precision(300):
            balls = Balls(300).array(weights)
            matrix = arb_mat((balls / balls.sum(axis=1, keepdims=True)).tolist())
            expected = ((matrix**first) ** second).tolist()[0]
            for found, true in zip(floats.values(), expected, strict=True):
                assert abs(true - found) < true * 1e-9 + 5e-324


def test_a_periodic_chain_keeps_its_phase():
    cycle = mx.MarkovChain(np.roll(np.eye(7, dtype=int), 1, axis=1))
    for chain in (cycle, cycle.to_float()):
        assert chain.propagate(0, 10**400)[10**400 % 7] == 1


def test_exact_powers_that_are_too_long_are_refused():
    chain = mx.MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]])
    for steps in (10**12, 10**400):
        with pytest.raises(mx.TooLargeError, match="to_float"):
            chain.propagate(0, steps)
    assert chain.to_float().propagate(0, 10**400)[0] == pytest.approx(0.4, rel=1e-12)


def test_symbols():
    chain = mx.MarkovChain([["1 - a", "a"], [0, 1]])
    result = chain.propagate(0, 5)[0]
    assert sympy.expand(result - (1 - result.free_symbols.pop()) ** 5) == 0
    with pytest.raises(mx.TooLargeError):
        chain.propagate(0, 10**9)


def test_a_large_sparse_walk_spreads_binomially_down_to_the_smallest_floats():
    size, steps = 20_000, 1100
    ahead = scipy.sparse.eye_array(size, k=1) + scipy.sparse.eye_array(size, k=1 - size)
    law = mx.MarkovChain((ahead + scipy.sparse.eye_array(size)) / 2).propagate(0, steps)
    for state in (0, 9, 10, 11, 12, 550, 2000):
        assert_digits(law[state], Fraction(int(sympy.binomial(steps, state)), 2**steps))


def test_a_reduced_model_equals_its_full_matrix():
    chain = mx.GeneticAlgorithm(mx.Landscape([0, 2, 2, -1]), M=2, mu="1/10", beta="log(2)").chain()
    full = mx.MarkovChain(chain.matrix(), states=list(chain.states))
    for start in ("01|11", mx.UNIFORM, {"01|11": "1/3", "11|01": "1/2", "00|10": "1/6"}):
        for steps in (0, 1, 3):
            law = pickle.loads(pickle.dumps(chain.propagate(start, steps)))
            assert dict(law) == dict(full.propagate(start, steps))
            for more in (0, 2):
                assert dict(chain.propagate(law, more)) == dict(full.propagate(start, steps + more))


@pytest.mark.parametrize("steps", [-1, 1.5, "3", True, None])
def test_steps_must_be_a_whole_number(steps):
    with pytest.raises(mx.InputError, match="steps must be a whole number"):
        mx.MarkovChain([[1]]).propagate(0, steps)


@pytest.mark.parametrize("seconds", [1e-2, 1e9])
def test_the_arguments_alone_decide_between_fractions_and_intervals(seconds):
    chain = mx.MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]])
    with mx.time_limit(seconds):
        for steps, digits, kind in [
            (100, 9, Fraction),
            (101, 9, mx.Interval),
            (101, None, Fraction),
        ]:
            assert isinstance(chain.propagate(0, steps, digits=digits)[0], kind)
            first, _ = chain.distance_to_stationarity([1, steps], digits=digits)
            assert isinstance(first, kind)
