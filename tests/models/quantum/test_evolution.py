"""Real and imaginary time, against QuTiP, matrix exponentials and mpmath."""

import math
import pickle

import mpmath
import numpy as np
import pytest
from scipy.linalg import expm

import markov_exact as mx
from markov_exact import QuantumAnnealing
from markov_exact.models.quantum import pieces

ENERGIES = np.random.default_rng(3).integers(-4, 5, 64).tolist()
FLIPS = np.array([[(x ^ y).bit_count() == 1 for y in range(64)] for x in range(64)], float)
EVEN = np.full(64, 1 / 8)


def law_of(state):
    return np.abs(state) ** 2 / np.vdot(state, state).real


def distance(evolution, law):
    return np.abs(evolution.final.to_numpy() - law).sum() / 2


@pytest.mark.parametrize("imaginary", [False, True])
@pytest.mark.parametrize(
    ("gamma", "function"),
    [
        ("3*(1 - t/4)", lambda t: 3 * (1 - t / 4)),
        (mx.schedules.power(3, "1/2"), lambda t: 3 / math.sqrt(1 + t)),
        (mx.schedules.linear(2, 0, 3), lambda t: max(0, 2 - 2 * t / 3)),
        (lambda t: 1 + np.sin(5 * t), lambda t: 1 + math.sin(5 * t)),
    ],
)
def test_agrees_with_qutip(gamma, function, imaginary):
    qutip = pytest.importorskip("qutip")
    evolution = QuantumAnnealing(ENERGIES, gamma).evolve(4, imaginary=imaginary, points=7)
    flips = sum(qutip.expand_operator(qutip.sigmax(), [2] * 6, spin) for spin in range(6))
    cost = qutip.Qobj(np.diag(ENERGIES), dims=flips.dims)
    factor = -1j if imaginary else 1
    states = qutip.sesolve(
        [factor * cost, [-factor * flips, function]],
        qutip.tensor([(qutip.basis(2, 0) + qutip.basis(2, 1)).unit()] * 6),
        evolution.times,
        options={"method": "vern9", "atol": 1e-13, "rtol": 1e-13, "nsteps": 10**6},
    ).states
    laws = np.array([law_of(state.full().ravel()) for state in states])
    assert distance(evolution, laws[-1]) < evolution.error_bound + 1e-11 < 1e-8
    optimal = np.equal(ENERGIES, min(ENERGIES))
    assert evolution.probability() == pytest.approx(laws @ optimal, abs=1e-8)
    assert evolution.probability(["000011"]) == pytest.approx(laws[:, 3], abs=1e-8)
    assert evolution.mean_energy() == pytest.approx(laws @ ENERGIES, abs=1e-7)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-7, 1e-10])
@pytest.mark.parametrize("factor", [1j, 1])
@pytest.mark.parametrize(
    "gamma", [[(0, 2), ("1.2345", 2), ("1.2345", 0.5)], "2 - 3/2*min(1, floor(t/1.2345))"]
)
def test_a_quench_stays_within_its_bound(gamma, factor, tolerance):
    model = QuantumAnnealing(ENERGIES, gamma)
    evolution = model.evolve(3, "010101", imaginary=factor == 1, points=1, tolerance=tolerance)
    state = np.eye(64)[21]
    for time, gamma in ((1.2345, 2), (3 - 1.2345, 0.5)):
        state = expm(-factor * time * (np.diag(ENERGIES) - gamma * FLIPS)) @ state
    assert distance(evolution, law_of(state)) <= evolution.error_bound <= tolerance


def test_imaginary_time_keeps_an_amplitude_that_starts_tiny():
    """The optimum is fed through 1e-24, and has just caught up by the end."""
    energies, gamma = [1, 3, 3, 3, 3, 3, 3, 0], 1e-8
    evolution = QuantumAnnealing(energies, gamma).evolve(55, "000", imaginary=True)
    with mpmath.workdps(60):
        state = mpmath.expm(55 * mpmath.matrix(gamma * FLIPS[:8, :8] - np.diag(energies)))[:, 0]
        expected = float(state[7] ** 2 / mpmath.norm(state) ** 2)
    assert 0.1 < expected < 0.9
    assert evolution.probability()[-1] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("imaginary", [False, True])
@pytest.mark.parametrize(
    ("gamma", "area"),
    [
        ("1e6*exp(-1e12*(t - 0.3337)**2)", math.sqrt(math.pi)),
        (lambda t: np.maximum(0, 1e8 - 1e16 * abs(t - 0.3337)), 1),
        ("1 + sin(100*t)", 1 + (1 - math.cos(100)) / 100),
        ("1/(1 + floor(2*t)) + ceil(1 - 3*t/2)", 3 / 4 + 2 / 3),
        ("floor(2*t**2)", 1 - math.sqrt(0.5)),
        ("sqrt(t) + (1 - t)**(1/3)", 2 / 3 + 3 / 4),
        ("abs(cos(3*pi*t))", 2 / math.pi),
        ("1/(1 + t)**2 + (t - 2)**-2 + 2**t", 1 + 1 / math.log(2)),
        ([(0, 0), ("1/3", 3), ("1/3", 1), ("2/3", 0)], 2 / 3),
    ],
)
def test_free_spins_turn_by_the_area_under_the_field(gamma, area, imaginary):
    evolution = QuantumAnnealing([0] * 4, gamma).evolve(1, "00", imaginary=imaginary, points=3)
    one = [math.cosh(area), math.sinh(area)] if imaginary else [math.cos(area), math.sin(area)]
    assert distance(evolution, law_of(np.kron(one, one))) <= evolution.error_bound < 1e-9


def test_a_long_time_stays_within_its_bound():
    evolution = QuantumAnnealing([1, 0], "1/2").evolve(3000, "0", points=1)
    with mpmath.workdps(30):
        flipped = float(mpmath.sin(1500 * mpmath.sqrt(2)) ** 2 / 2)
    assert abs(evolution.probability()[-1] - flipped) <= evolution.error_bound < 1e-9


def test_an_amplitude_that_underflows_and_would_dominate_is_refused():
    model = QuantumAnnealing([1, 3, 3, 3, 3, 3, 3, 0], 1e-110)
    assert model.evolve(100, "000", imaginary=True).probability()[-1] < 1e-100
    with pytest.raises(mx.FloatRangeError, match="larger gamma"):
        model.evolve(800, "000", imaginary=True)


def test_starts():
    model = QuantumAnnealing(ENERGIES, 2)
    ground = np.linalg.eigh(np.diag(ENERGIES) - 2 * FLIPS)[1][:, 0]
    for imaginary in (False, True):
        assert distance(model.evolve(2, "ground", imaginary=imaginary), ground**2) < 1e-8
    halfway = pickle.loads(pickle.dumps(model.evolve(1)))
    assert distance(model.evolve(1, halfway.amplitudes), model.evolve(2).final.to_numpy()) < 1e-7
    assert distance(model.evolve(0), EVEN**2) < 1e-15
    assert model.evolve(0, {"000000": "1/4", "000001": "3/4"}).final["000000"] == pytest.approx(
        0.25, abs=1e-15
    )


def test_a_schedule_may_end_at_a_time_that_is_no_float():
    for time in ("0.1", 0.1):
        assert QuantumAnnealing([1, 0], "1 - 10*t").evolve(time).gammas[-1] < 1e-15


@pytest.mark.parametrize(
    ("gamma", "arguments", "words"),
    [
        ("1 - t", {"time": 2}, "At time 1.02"),
        ("1/t", {"time": 2}, "At time 0"),
        ("g*t", {"time": 2}, "symbol"),
        (lambda t: "many", {"time": 2}, "symbol"),
        ("1/(t - 1/3)**2", {"time": 2}, "shorter time|pole"),
        ("(t - 1/3)**2 - 1e-6", {"time": 2}, "0 or more"),
        ("sqrt((t - 1/3)**2 - 1e-6)", {"time": 2}, "At time 0.33"),
        ("1 + sin(1e9*t)", {"time": 2}, "slower schedule"),
        ([(1, 1)], {"time": 2}, "start from 0"),
        ([(0, 1), (2, 1), (1, 1)], {"time": 2}, "never fall"),
        ([0, 1], {"time": 2}, "pairs"),
        ([], {"time": 2}, "empty"),
        (1, {"time": -1}, "time must"),
        (1, {"time": 1e12}, "shorter time"),
        (1, {"time": 1, "imaginary": "no"}, "True or False"),
        (1, {"time": 1, "points": "3"}, "points must"),
        (1, {"time": 1, "tolerance": 0}, "tolerance"),
        (1, {"time": 1, "start": [1, 2, 3]}, "2 finite numbers"),
        (1, {"time": 1, "start": [1, -1], "imaginary": True}, "mixed signs"),
    ],
)
def test_bad_input(gamma, arguments, words, monkeypatch):
    monkeypatch.setattr(pieces, "_HALVINGS_PER_FORECAST", 2**9)
    with pytest.raises(mx.InputError, match=words):
        QuantumAnnealing([1, 0], gamma).evolve(**arguments)
