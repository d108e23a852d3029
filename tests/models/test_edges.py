"""Runs, samples, plans and gaps at the edges of their input."""

import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import markov_exact as mx
from markov_exact.errors import InputError, TooLargeError, UndecidedError

SA, GA, QA = mx.SimulatedAnnealing, mx.GeneticAlgorithm, mx.QuantumAnnealing
ENERGIES = [2, 1, 3, 0]
DIP = [0, 2, 2, 1]  # its gap is least near gamma = 0.314, and rises from there


@pytest.mark.parametrize("temperature", ["2e308", "2e308 + n", lambda n: "2e308"])
def test_a_temperature_past_the_floats_is_not_infinite(temperature):
    model = SA([0, "1e308"], temperature=temperature)
    run = model.run(1, start="0")
    assert abs(run.final["1"] - math.exp(-0.5)) <= run.error_bound
    found = mx.sample(model, 1, 4000, seed=1, start="0", confidence=0.9999).probability(["1"])
    assert found.low < math.exp(-0.5) < found.high


@pytest.mark.parametrize(("scale", "ends_low"), [("1e200", 0), ("1e199", 10)])
def test_a_sampled_threshold_is_exact_past_the_floats(scale, ends_low):
    model = SA([0, "1e-200"], beta="1e400", rule=mx.Threshold(scale))
    assert mx.sample(model, 1, 10, seed=0, start="0").probability("optimal").count == ends_low


@pytest.mark.parametrize(("beta", "step"), [(math.exp, 710), (lambda n: 1 / n, 0), (lambda: 1, 0)])
def test_a_function_that_fails_names_its_step(beta, step):
    for model in (SA(ENERGIES, beta), GA(ENERGIES, 2, "1/4", beta)):
        with pytest.raises(InputError, match=f"beta fails at {step} ") as caught:
            model.run(1000)
        assert caught.value.__cause__ is not None


@pytest.mark.parametrize(
    "call",
    [
        lambda: mx.Landscape(np.array(3)),
        lambda: mx.Landscape(b"ab"),
        lambda: mx.Landscape.from_qubo({(0, 0): 1}, variables=3),
        lambda: QA(ENERGIES, 1).gaps(3),
        lambda: QA(ENERGIES, 1).gaps("12"),
        lambda: QA(ENERGIES, lambda t: 1 / t).evolve(1),
        lambda: SA(ENERGIES, 1).run(1, exact="no"),
        lambda: mx.sample(SA(ENERGIES, 1), 1, 1, 0, progress="no"),
        lambda: mx.sweep("sa", None, {"beta": [1]}, landscape=ENERGIES),
        lambda: mx.sweep("sa", "gap", {"beta": [1]}, landscape=ENERGIES, progress="no"),
    ],
)
def test_wrong_types_are_bad_input(call):
    with pytest.raises(InputError):
        call()


def test_endless_collections_are_refused_before_they_are_listed():
    with pytest.raises(TooLargeError):
        mx.Landscape(range(2**40))
    with pytest.raises(TooLargeError):
        mx.sweep("sa", "gap", {"beta": range(10**30)}, landscape=ENERGIES)


@pytest.mark.parametrize("first", [{}, {"digits": 5}, {"exact": True}])
@pytest.mark.parametrize(
    "model", [GA([1, 0], 2, "1/(n + 4)", "log(1/mu)"), SA(ENERGIES, "log(n + 2)")]
)
def test_a_continued_run_is_tracked_from_its_own_step(model, first):
    begun = model.run(2, **first)
    laws = [np.array(law.to_numpy(), object) for law in model.run(4, exact=True).laws()]
    pis = [model.at(n).chain().stationary_distribution().to_numpy() for n in range(5)]
    errors = [abs(laws[n] - pis[n]).sum() / 2 for n in (2, 3, 4)]
    drifts = [abs(pis[n + 1] - pis[n]).sum() / 2 for n in (2, 3)]
    exact = model.run(2, begun, exact=True).tracking()
    assert (exact.error.tolist(), exact.drift.tolist()) == (errors, drifts)
    rounded = model.run(2, begun).tracking()
    assert abs(rounded.error - np.array(errors, float)).max() <= rounded.accuracy


def test_a_run_pickles_with_or_without_its_model():
    run = SA(ENERGIES, "n").run(2)
    assert list(pickle.loads(pickle.dumps(run)).tracking().drift) == list(run.tracking().drift)
    run = SA(ENERGIES, lambda n: n).run(2)
    copy = pickle.loads(pickle.dumps(run))
    assert copy.final == run.final
    with pytest.raises(InputError, match="lambda"):
        copy.tracking()


def test_a_plan_with_barely_enough_population():
    found = mx.plan(100, 101, delta=1, epsilon="0.01")
    assert found.mu == Fraction(1, 200**102)
    with mpmath.workdps(23_600):
        rate = -101 * mpmath.log1p(-(mpmath.mpf(200) ** -10200))
        assert found.generations - int(mpmath.ceil(mpmath.log(200) / rate)) == 0
    assert "10^23469 generations" in repr(found)
    with pytest.raises(TooLargeError, match="larger M"):
        mx.plan(1000, 1001, delta=1, epsilon="0.01")


def gap_at(gamma):
    flips = np.array([[0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0]])
    return np.diff(np.linalg.eigvalsh(np.diag(DIP) - gamma * flips))[0]


@pytest.mark.parametrize(
    ("schedule", "least"),
    [
        ("1 + 50*(t - 1/3)**2", 1),
        ("1 + abs(t - 1/3)", 1),
        ("max(2 - 3*t, 3*t)", 1),
        ("2 + sin(20*t)", 1),
        ("2 + cos(5*t)", 1),
        ("2 - exp(-10**8 * (t - 1/3)**2)", 1),
        ("1 + sqrt(1 - t)", 1),
        ("1 + t**(1/4)", 1),
        ("(t + 1/10)**(t + 1/10)", math.exp(-1 / math.e)),
        ("(t + 2) / log(t + 2)", math.e),
        (mx.schedules.linear(3, 1, 1), 1),
    ],
)
def test_the_minimum_gap_follows_a_field_that_turns(schedule, least):
    found = QA(DIP, schedule).minimum_gap(digits=12)
    assert float(found.gap) == pytest.approx(gap_at(least), rel=2e-12)


def test_the_minimum_gap_is_not_given_where_it_is_not_known():
    with pytest.raises(InputError, match="0 or more"):
        QA(DIP, "(t - 1/3)**2 - 1e-9").minimum_gap(digits=5)
    with pytest.raises(UndecidedError, match="pole"):
        QA(DIP, "1 / (t - 1/3)**2").minimum_gap(digits=5)
    with pytest.raises(UndecidedError) as caught:
        QA([0, 1, 1, 0], "(t - 1/3)**2").minimum_gap(digits=5)
    assert caught.value.enclosure.lower == 0


def test_a_long_plan_from_floats_or_roots():
    exact = mx.plan(100, 101, delta=1, epsilon="1/4").generations
    assert mx.plan(100, 101, delta=1, epsilon=0.25).generations - exact == 0
    found = mx.plan(200, 203, delta=1, epsilon="0.01")
    digits = 200 * (203 * math.log10(400) + math.log10(200)) / 3 + math.log10(math.log(200) / 203)
    assert math.log10(found.generations) == pytest.approx(digits, abs=1e-8)
    with pytest.raises(TooLargeError, match="M can be at most"):
        mx.plan(2, 10**9, delta=1, epsilon="0.01")
