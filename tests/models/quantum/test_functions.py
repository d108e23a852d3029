"""Python functions as the field, against SciPy's integrator and closed forms."""

import math
import random
from functools import lru_cache, partial
from itertools import pairwise
from math import exp

import mpmath
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline, interp1d, make_interp_spline

import markov_exact as mx
from markov_exact import QuantumAnnealing

ENERGIES = [0, 2, 3, 1]
FLIPS = np.array([[(x ^ y).bit_count() == 1 for y in range(4)] for x in range(4)], float)
KNOTS, HEIGHTS = [0, 0.7, 1.1, 2.5, 3], [3, 1, 1.5, 0.5, 0.75]
PLACE = 0.3337
TENT = [0, PLACE, PLACE + 2**-20, PLACE + 2**-19, 1], [0, 0, 2**20, 0, 0]
SPLINE_TENT = make_interp_spline(*TENT, k=1)


def opaque(function):
    """Return the function in a form that can only be sampled."""
    return lambda t: function(np.float64(t).item())


def bell(t, width=1e-7):
    return exp(-(((t - PLACE) / width) ** 2)) / width


class Pulse:
    def __call__(self, t):
        return 1e7 / math.cosh(min(abs(float(t) - PLACE) * 1e7, 500))


def newton_root(t):
    root = 2.0
    while abs(root * root - (1 + t)) > 1e-14:
        root = (root + (1 + t) / root) / 2
    return root


def integrated(function, corners, factor):
    state = np.full(4, 0.5 + 0j)
    for span in pairwise([0, *corners, 3]):
        inside = span[0] + 1e-14, span[1] - 1e-14

        def slope(t, state, inside=inside):
            return factor * (function(np.clip(t, *inside)) * FLIPS - np.diag(ENERGIES)) @ state

        state = solve_ivp(slope, span, state, "DOP853", rtol=1e-13, atol=1e-14).y[:, -1]
    return np.abs(state) ** 2 / np.vdot(state, state).real


CASES = {
    "exp": (lambda t: 3 * math.exp(-t), [], 3 * math.exp(-3)),
    "cos": (lambda t: 1.5 + math.cos(5 * t), [], 0.5),
    "max": (lambda t: max(0, 2 - t), [2], 0),
    "curved max": (lambda t: max(0.25, 2.25 - t * t), [math.sqrt(2)], 0.25),
    "root": (lambda t: math.sqrt(2 - t * t) if t * t < 2 else 0.5, [math.sqrt(2)], 0),
    "interp": (lambda t: np.interp(t, KNOTS, HEIGHTS), KNOTS[1:-1], 0.5),
    "step": (lambda t: 2 if t < 1.2345 else 0.5, [1.2345], 0.5),
    "table": (lambda t: HEIGHTS[int(t)] + (t % 2 < 1), [1, 2], 0.5),
}
SAMPLED = {
    **{f"sampled {name}": (opaque(f), *rest) for name, (f, *rest) in CASES.items()},
    "spline": (CubicSpline(KNOTS, [3, 2, 1.5, 1, 0.75]), KNOTS[1:-1], 0.75),
    "interp1d": (interp1d(KNOTS, HEIGHTS), KNOTS[1:-1], 0.5),
    "iteration": (newton_root, [], 1),
    "sinc": (lambda t: 1 + (math.sin(t) / t if t else 1), [], 1 + math.sin(3) / 3),
    "tail": (lambda t: 1 if t < 2.5 else 1 - math.erf(t), [2.5], math.erfc(3)),
    "asks its type": (lambda t: 1 + t if isinstance(t, float) else 7, [], 1),
}
del SAMPLED["sampled root"]
QUICK = [*CASES, "sampled step", "spline", "sinc"]


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(x, marks=pytest.mark.slow) for x in SAMPLED if x not in QUICK)]
)
def test_a_function_is_followed(name):
    function, corners, least = (CASES | SAMPLED)[name]
    model = QuantumAnnealing(ENERGIES, function)
    for factor in (1j, 1):
        evolution = model.evolve(3, imaginary=factor == 1, points=2)
        distance = np.abs(evolution.final.to_numpy() - integrated(function, corners, factor)).sum()
        assert distance / 2 < evolution.error_bound + 1e-11 < 1e-9
    gap = QuantumAnnealing([1, 0], function).minimum_gap(3).gap
    assert float(gap) == pytest.approx(math.hypot(1, 2 * least), rel=1e-9)


@pytest.mark.parametrize(
    ("function", "area"),
    [
        (bell, math.sqrt(math.pi)),
        (partial(bell, width=1e-9), math.sqrt(math.pi)),
        (Pulse(), math.pi),
        (lru_cache(bell), math.sqrt(math.pi)),
        (lambda t: 2**29 * (abs(t + PLACE - round(t + PLACE)) < 2**-30), 1),
        (lambda t: 2**30 if 0.25 < t < 0.25 + 2**-30 else 0, 1),
        (lambda t: 1e8 if (t - PLACE) ** 2 < 1e-16 else 0, 2),
        (lambda t: np.interp(t, [0.5, 0.5 + 2**-30, 0.5 + 2**-29], [0, 2**30, 0]), 1),
        (lambda t: 2**20 * math.erf(1 + 0 * t) if 0.5 < t < 0.5 + 2**-20 else 0, math.erf(1)),
        (opaque(lambda t: 2**14 * (0.25 < t < 0.25 + 2**-14)), 1),
        (opaque(lambda t: 1 + bell(t, 1e-4)), 1 + math.sqrt(math.pi)),
        (opaque(math.sqrt), 2 / 3),
        (interp1d(*TENT), 1),
        (lambda t: max(0, SPLINE_TENT(t)), 1),
    ],
)
def test_no_narrow_pulse_is_missed(function, area):
    evolution = QuantumAnnealing([0, 0], function).evolve(1, "0", points=1)
    assert abs(evolution.final["1"] - math.sin(area) ** 2) < evolution.error_bound + 1e-11 < 1e-8


def caught(function, error, otherwise):
    def guarded(t):
        try:
            return function(t)
        except error:
            return otherwise

    return guarded


ERF_AREA = math.erf(1) + (exp(-1) - 1) / math.sqrt(math.pi)


@pytest.mark.parametrize(
    ("function", "area"),
    [
        (lambda t: 0.5 if np.isscalar(t) and 0.4 < t < 0.401 else 1, 0.9995),
        (caught(lambda t: 1 + 4e-9 * math.erf(t), TypeError, 1), 1 + 4e-9 * ERF_AREA),
        (
            caught(lambda t: 1 + 1 / (1 + exp(800 * t)), OverflowError, 0),
            (math.log(np.finfo(float).max) + math.log(2)) / 800,
        ),
        (caught(lambda t: 1 + 0 * math.sqrt((t - 0.4) * (t - 0.5)), ValueError, 0), 0.9),
    ],
)
def test_a_function_that_treats_floats_differently_is_sampled(function, area):
    evolution = QuantumAnnealing([0, 0], function).evolve(1, "0", points=1)
    assert abs(evolution.final["1"] - math.sin(area) ** 2) < evolution.error_bound + 1e-14 < 1e-9


@pytest.mark.parametrize(
    ("function", "least"),
    [
        (lambda t: 1e-13 if np.isscalar(t) else 2e-13, 1e-13),
        (lambda t: 2 * (t <= 0.3) + (10 * t > 3), 1),
        (lambda t: 0.5 if t * t == 0.25 else 1, 0.5),
        (lambda t: 3 - round(t / 2) - round(1.5 * t), 1),
    ],
)
def test_the_least_field_is_the_least_that_floats_give(function, least):
    gap = QuantumAnnealing([0, 0], function).minimum_gap().gap
    assert gap == pytest.approx(2 * least, rel=1e-9, abs=0)


def test_a_jump_skips_the_fields_in_between():
    expected = QuantumAnnealing([0, 2, 2, 1], 0.1).energy_gap()
    for function in (lambda t: 1 if t * t < 0.5 else 0.1, lambda t: 0.1 if t == 0.3 else 1):
        found = QuantumAnnealing([0, 2, 2, 1], function).minimum_gap()
        assert float(found.gap) == pytest.approx(expected, rel=1e-9)
    found = QuantumAnnealing([0, 2, 2, 1], opaque(lambda t: 1 if t < 0.4 else 0.1)).minimum_gap()
    assert (float(found.gap), found.time) == pytest.approx((expected, 0.4), rel=1e-9)


def test_digits_go_only_as_far_as_the_function_is_known():
    def corner(t):
        return max(t * t, 3 - t**4 / 2 - t * t / 2)

    with mpmath.workdps(40):
        expected = mpmath.sqrt(1 + 4 * ((mpmath.sqrt(33) - 3) / 2) ** 2)
        gap = QuantumAnnealing([1, 0], corner).minimum_gap(2, digits=20).gap
        assert abs(mpmath.mpf(gap) - expected) < 1e-19
    for function, digits in ((corner, 50), (opaque(corner), 20)):
        with pytest.raises(mx.UndecidedError, match="formula as text"):
            QuantumAnnealing([1, 0], function).minimum_gap(2, digits=digits)


def test_only_a_field_of_exactly_zero_closes_the_gap():
    assert QuantumAnnealing([0, 1, 2, 0], opaque(lambda t: 1 - t)).minimum_gap().gap == 0
    with pytest.raises(mx.MarkovError):
        QuantumAnnealing([0, 1, 2, 0], opaque(lambda t: 1 - t + 1e-17)).minimum_gap()


def test_a_tiny_gap_along_a_spline_keeps_its_digits():
    spline = CubicSpline([0, 1, 2, 3], [2, 1, 0.5, 0.01])
    found = QuantumAnnealing(mx.landscapes.trap(12), spline).minimum_gap(3)
    expected = QuantumAnnealing(mx.landscapes.trap(12), "2 - t").minimum_gap(2, digits=10)
    assert found.gap == pytest.approx(float(expected.gap), rel=1e-9)
    assert spline(found.time) == pytest.approx(found.gamma)


@pytest.mark.slow
def test_noise_is_refused():
    noise = random.Random(1)
    with pytest.raises(mx.InputError, match="too rough"):
        QuantumAnnealing([1, 0], lambda t: noise.random()).evolve(1)
