"""Separations in floats, by each method, against balls and a closed form."""

import numpy as np
import pytest
from flint import arb
from scipy.sparse import csr_array, diags_array

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import Balls
from markov_exact.arithmetic.precision import working_precision
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.stationary.balance import stationary_masses
from markov_exact.chains.transient.float_separations import SEPARATION, SeparationCurve
from tests.helpers import assert_digits

BALLS = Balls(400)


def uneven(seed, size=7):
    """A chain whose law spans many orders. With an odd seed it is sparse and state 0 transient."""
    rng = np.random.default_rng(seed)
    weights = rng.random((size, size)) * 10.0 ** (-rng.uniform(0, 6 * seed, size))
    weights *= rng.random((size, size)) < 0.7
    weights += np.roll(np.diag(weights.max(axis=0) + 1e-30), 1, axis=0).T
    weights[:, 1] += 0.1
    weights[:, 0] *= 1 - seed % 2
    return mx.MarkovChain(csr_array(weights) if seed % 2 else weights, normalize=True)


def curve_of(chain, steps, start):
    law = None if start is None else read_start(start, chain.states)
    return SeparationCurve(reduced(chain.operator, Preserves.ENTRIES), steps, law)


@pytest.mark.parametrize("start", [None, 0])
@pytest.mark.parametrize("seed", range(6))
def test_each_method_is_right_wherever_it_answers(seed, start):
    chain, steps = uneven(seed), [1, 2, 3, 5, 9, 17, 40, 90]
    bounds = dict(zip(steps, chain.separation_distance(steps, start, digits=12), strict=True))
    for method in SEPARATION.methods:
        method.run(curve := curve_of(chain, steps, start))
        assert curve.found.keys() >= {x for x in steps if bounds[x].lower > 1e-8 and seed < 4}
        for count, found in curve.found.items():
            assert_digits(found, bounds[count].lower)


@pytest.mark.parametrize("seed", range(6))
def test_each_entry_of_a_deviation_is_within_its_radius(seed):
    chain = uneven(seed)
    with np.errstate(under="ignore"):
        curve = curve_of(chain, [1], None)
        matrix, deviation = curve.matrix, curve._deviation(True)
        deviation = matrix.moving(matrix.moving(matrix).moving(deviation))
    with working_precision(BALLS.bits):
        step, pi = chain.operator.dense(BALLS).T, stationary_masses(chain.operator, BALLS)
        true = step @ step @ step - pi[:, None]
        errors = abs(BALLS.array(deviation.head) + BALLS.array(deviation.tail) - true)
        assert (errors <= BALLS.array(deviation.radius) + arb(deviation.lost)).all()
        assert deviation.radius.max() < 1e-19


def test_an_urn_leaps_to_its_separation(monkeypatch):
    n, steps = 512, [0, 100, 4000, 6001]
    ones = np.arange(n + 1)
    urn = diags_array([ones[1:], np.full(n + 1, n), n - ones[:-1]], offsets=[-1, 0, 1], dtype=float)
    monkeypatch.setattr("markov_exact.chains.transient.mixing_distance.evaluate", None)
    found = mx.MarkovChain(urn / (2 * n)).separation_distance(steps, 0)
    # It is the chance that some ball has not been drawn yet.
    with working_precision(1000):
        for count, separation in zip(steps, found, strict=True):
            terms = (arb.bin_uiui(n, k) * (-1) ** k * (1 - arb(k) / n) ** count for k in range(n))
            true = 1 - sum(terms) if count else 1
            assert abs(true - separation) < true * 1e-9
