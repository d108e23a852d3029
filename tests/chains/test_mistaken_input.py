"""Input that Python or rounding would let pass for something else."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import markov_exact as mx


@pytest.fixture
def tiers(tmp_path):
    path = tmp_path / "tiers.csv"
    path.write_text(",1,2,gone\n1,.5,.4,.1\n2,.3,.5,.2\ngone,0,0,1\n")
    return mx.read_chain(path)


@pytest.mark.parametrize(
    "function",
    [
        lambda s: s == 2,
        lambda s: s != 2,
        lambda s: s in (1, 2),
        lambda s: s in {2},
        lambda s: {2: 1}.get(s, 0),
        lambda s: 0 if s == "gone" else 12 * s,
    ],
)
def test_a_numeral_is_not_taken_for_a_number(tiers, function):
    with pytest.raises(mx.InputError, match="is text"):
        tiers.expected_rewards(function, ["gone"])
    with pytest.raises(mx.InputError, match="is text"):
        tiers.hitting_probabilities(function)


def test_a_numeral_as_text_or_converted(tiers):
    # x = 12 + x/2 + 2y/5 and y = 24 + 3x/10 + y/2
    assert tiers.expected_rewards(lambda s: 0 if s == "gone" else 12 * int(s), ["gone"])["1"] == 120
    for test in (lambda s: s == "2", lambda s: s in {"2"}, lambda s: s not in ("1", "gone")):
        assert tiers.hitting_probabilities(test)["1"] == Fraction(4, 5)


@pytest.mark.parametrize(
    ("dtype", "fast", "slow"), [(np.float64, 1e3, 1e-12), (np.float32, 100, 1e-4)]
)
def test_a_transposed_stiff_generator(dtype, fast, slow):
    rates = np.array([[-fast - slow, fast, slow], [fast, -fast, 0], [0, 0, 0]], dtype)
    with pytest.raises(mx.NotStochasticError, match='convention="columns"'):
        mx.ContinuousChain(rates.T)
    time = mx.ContinuousChain(rates.T, convention="columns").hitting_times([2])[0]
    assert time == pytest.approx(2 / float(dtype(slow)), rel=1e-9)


@pytest.mark.parametrize("form", [np.array, pd.Series])
@pytest.mark.parametrize("flags", [[0, 1], [1, 0]])
def test_an_indicator_on_two_states(form, flags):
    law = mx.MarkovChain([["0.9", "0.1"], ["0.3", "0.7"]]).stationary_distribution()
    with pytest.raises(mx.InputError, match="could list states or be a mask"):
        law.probability(form(flags))
    assert law.probability(np.array(flags, bool)) == Fraction(1 + 2 * flags[0], 4)
    assert law.probability(flags) == law.probability(range(2)) == 1


def test_a_diagonal_in_some_rows_only():
    with pytest.raises(mx.NotStochasticError, match="every diagonal entry, or none"):
        mx.ContinuousChain([[-3, 1, 2], [4, 0, 0], [0, 5, -5]])
