"""Results as arrays in numpy, pandas and matplotlib, and their expectations."""

import pickle
from fractions import Fraction as F

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy
from helpers import assert_digits
from matplotlib.figure import Figure
from scipy.sparse import csr_array

import markov_exact as mx

P = np.array([[0.75, 0.25], [0.5, 0.5]])
LAW = pytest.approx([2 / 3, 1 / 3], rel=1e-12)


@pytest.fixture(params=[P, [["3/4", "1/4"], ["1/2", "1/2"]]], ids=["float", "exact"])
def matrix(request):
    return request.param


@pytest.fixture(params=[(0, 1), (1, 0), ("idle", "busy")], ids=str)
def pi(matrix, request):
    return mx.MarkovChain(matrix, request.param).stationary_distribution()


def test_numpy_sees_the_values(pi):
    for values in (np.array(pi, dtype=float), pi @ P, P.T @ pi, np.dot(pi, P), +pi):
        assert list(values) == LAW
    assert [np.dot(pi, [30, 60]), np.mean(pi), np.sum(pi)] == pytest.approx([40, 0.5, 1])
    assert np.average([30, 60], weights=pi) == pytest.approx(40)
    assert list(np.vstack([pi, pi])[1]) == LAW
    assert pi.probability(pi > 0.5) == pytest.approx(2 / 3)


def test_a_product_with_a_sparse_matrix():
    assert list(mx.MarkovChain(P).stationary_distribution() @ csr_array(P)) == LAW


def test_pandas_sees_the_values(pi):
    states = list(pi.states)
    assert list(pd.DataFrame({"state": states, "pi": pi})["pi"]) == LAW
    assert list(pd.DataFrame({"pi": pi}, index=["first", "second"])["pi"]) == LAW
    for series in (pd.Series(pi), pi.to_pandas()):
        assert (list(series.index), list(series)) == (states, LAW)
    table = pd.DataFrame(index=states[::-1])
    table["pi"] = pi
    assert list(table["pi"])[::-1] == LAW


def test_a_falling_range_names_the_rows():
    pi = mx.MarkovChain(P, [1, 2]).stationary_distribution()
    assert list(pd.DataFrame({"pi": pi}, index=range(2, 0, -1)).loc[[1, 2], "pi"]) == LAW


def test_matplotlib_sees_the_values(pi):
    ax = Figure().subplots()
    assert list(ax.plot(pi)[0].get_xydata()[:, 1]) == LAW
    assert [bar.get_height() for bar in ax.bar(range(2), pi)] == LAW
    assert [bar.get_width() for bar in ax.barh(pi.keys(), pi, left=pi)] == LAW
    assert list(ax.scatter(range(2), pi).get_offsets()[:, 1]) == LAW


def test_named_operands_are_matched_by_name(pi):
    states = list(pi.states)
    frame = pd.DataFrame(P, states, states).iloc[::-1, ::-1]
    costs = pd.Series([30, 60], states).iloc[::-1]
    assert list((pi @ frame).loc[states]) == list(np.dot(pi, frame)) == LAW
    assert (pi @ costs, np.dot(costs, pi), pi @ dict(costs)) == pytest.approx((40, 40, 40))
    assert list((frame.T @ pi).loc[states]) == LAW
    assert (costs @ pi, costs.dot(pi)) == pytest.approx((40, 40))
    assert list(pd.DataFrame({"pi": pi, "cost": costs}).loc[states, "pi"]) == LAW
    for product in (pi * costs, costs * pi):
        assert dict(product) == pytest.approx(dict.fromkeys(states, 20))
    assert (pi @ pd.DataFrame({"cost": costs, "tip": costs / 10}))["tip"] == pytest.approx(4)
    mirrored = mx.MarkovChain(P[::-1, ::-1], states[::-1]).stationary_distribution()
    assert np.allclose(np.asarray(pi - mirrored, float), 0)
    both = pd.DataFrame({"pi": pi, "mirrored": mirrored}, pd.Index(list(states)))
    assert list(both["pi"]) == LAW and list(both["mirrored"]) == LAW
    for stranger in (costs.set_axis(["x", "y"]), frame.set_axis(["x", "y"]), costs.iloc[:1]):
        with pytest.raises(mx.InputError, match="other operand"):
            pi @ stranger


def test_a_result_is_still_a_mapping_and_cannot_change(pi):
    before = dict(pi)
    assert list(pi) == list(pi.states) and max(pi, key=pi.get) == pi.states[0]
    assert (pi == before, pi != before, pi != {}) == (True, False, True)
    np.asarray(pi)[0] = 0
    with pytest.raises(mx.InputError, match="in place"):
        pi *= 2
    with pytest.raises(AttributeError, match="cannot be changed"):
        pi.states = [5, 6]
    assert pi == before == pickle.loads(pickle.dumps(pi))


def test_expectations_keep_the_kind_of_number():
    def mean(p, f):
        chain = mx.MarkovChain([[0, 1], [p, 1]], normalize=True)
        return chain.stationary_distribution().expectation(f)

    p = sympy.Symbol("p")
    assert mean("1/2", [8, -4]) == -1 and isinstance(mean("1/2", {}), mx.Exact)
    assert mean("1/2", [8.0, -4]) == -1 and isinstance(mean("1/2", [8.0, -4]), float)
    assert sympy.cancel(mean("p", {0: "c"}) - sympy.Symbol("c") * p / (2 * p + 1)) == 0
    assert_digits(mean("exp(-1)", {0: 3}), 3 / (2 + mpmath.e), 13)
    assert_digits(mean("1/2", {0: "sqrt(2)"}), mpmath.sqrt(2) / 4, 13)
    with pytest.raises(mx.UnknownNameError, match="reward"):
        mean("1/2", "cost")


def test_expectations_on_states_too_many_to_list():
    model = mx.GeneticAlgorithm(mx.landscapes.onemax(1), M=70, mu="1/2", beta=0)
    pi = model.chain().stationary_distribution()
    assert pi.expectation({pi.states[5]: 2**70}) == 1
    with pytest.raises(mx.TooLargeError):
        pi.expectation(len)


@pytest.mark.parametrize("seed", range(4))
def test_float_expectations_survive_cancellation(seed):
    weights = np.random.default_rng(seed).random((4, 4))
    exact = mx.MarkovChain([list(map(F, row)) for row in weights], normalize=True)
    rounded = mx.MarkovChain(weights, normalize=True)
    for law in (
        lambda chain: chain.stationary_distribution(),
        lambda chain: chain.stationary_distributions()[0],
        lambda chain: chain.propagate(0, 3),
        lambda chain: chain.limit_distribution(0),
    ):
        truth = law(exact)
        f = {0: float(truth[1]), 1: -float(truth[0])}
        expected = truth[0] * F(f[0]) + truth[1] * F(f[1])
        assert law(rounded).expectation(f) == pytest.approx(float(expected), rel=1e-9, abs=0)


def test_float_expectations_of_zero_and_of_masses_below_floats():
    assert mx.Landscape([1.0, 1.0]).gibbs(0.3).expectation({"0": 1, "1": -1}) == 0
    found = mx.Landscape([0, 800]).gibbs(1.0).expectation({"1": 1e300})
    assert_digits(found, mpmath.exp(-800) * mpmath.mpf(1e300))


@pytest.mark.parametrize("beta", [0.0, 1.0])
def test_a_run_gives_a_mean_of_both_signs_within_its_bound(beta):
    run = mx.SimulatedAnnealing([0, 1], beta=beta).run(3)
    high = mpmath.mpf(1) / 2
    for _ in range(3):
        high = (1 - high) * mpmath.exp(-beta)
    assert abs(run.final.expectation([1, -1]) - (1 - 2 * high)) <= 2 * run.error_bound + 1e-15


def test_the_mean_of_a_landscape_is_its_mean_energy():
    energies = mx.Landscape([1, -2, 3, 0])  # weights 1/2, 4, 1/8, 1
    assert energies.gibbs("log(2)").expectation(energies) == F(-57, 45)
    roots = mx.Landscape(["sqrt(2)", "-1"])
    assert_digits(roots.gibbs(0).expectation(roots), (mpmath.sqrt(2) - 1) / 2, 13)
    with pytest.raises(mx.UnknownNameError, match="Unknown state '00'"):
        roots.gibbs(0).expectation(energies)


@pytest.mark.parametrize("states", [list("abc"), [2, 0, 1]], ids=str)
def test_names_survive_arithmetic(states):
    rows = [["1/2", "1/4", "1/4"], ["1/3", "1/3", "1/3"], ["1/10", 0, "9/10"]]
    frame = pd.DataFrame(rows, states, states)
    chain = mx.MarkovChain(frame)
    pi = chain.stationary_distribution()
    turned = mx.MarkovChain(frame.iloc[::-1, ::-1]).stationary_distribution()
    cost = pd.Series([100, 1, 10], [states[k] for k in (2, 0, 1)])
    mean = F(8 + 30 + 3000, 41)
    assert (100 * pi) @ cost == cost @ (100 * pi) == (pi * 100 * cost).sum() == 100 * mean
    assert (pi @ chain.matrix()).dot(cost) == mean
    assert (2 * pi).astype(float) @ cost == pytest.approx(2 * mean)
    mixture = pi / 2
    mixture += turned / 2
    assert list(mixture) == [F(8, 41), F(3, 41), F(30, 41)]
    assert abs(mixture - turned).max() == 0
    assert chain.hitting_times(turned > 0.5) == chain.hitting_times(states[2:])
    assert chain.propagate(turned * 1, 1) == pi
    assert list((pi * 41)[turned > 0.5]) == [30]
    percent = 100 * pi.to_pandas().astype(float)
    floats = 100 * chain.to_float().stationary_distribution()
    for rounded in (
        (100 * pi).round(1),
        np.round(floats, 1),
        np.where(floats > 0, floats.round(1), 0),
    ):
        assert rounded @ cost == pytest.approx(percent.round(1) @ cost)


def test_a_subscript_after_arithmetic():
    rows = [["1/2", "1/2"], ["1/3", "2/3"]]
    assert (5 * mx.MarkovChain(rows, "ab").stationary_distribution())["b"] == 3
    scaled = 5 * mx.MarkovChain(rows, [1, 0]).stationary_distribution()
    with pytest.raises(mx.InputError, match="position of another"):
        scaled[0]
    axes = Figure().subplots()
    assert [bar.get_height() for bar in axes.bar([1, 0], scaled.astype(float))] == [2, 3]
    assert list(axes.plot(scaled.astype(float))[0].get_ydata()) == [2, 3]
    assert pd.Series(scaled).tolist() == [2, 3]
