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


def pairs(heading, numbers):
    return pd.DataFrame({"from": list("aabb"), "to": list("abab"), heading: numbers})


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.pivot(index="from", columns="to"),
        lambda frame: frame.set_index(["from", "to"]).iloc[:, 0],
        lambda frame: frame.set_index(["from", "to"]).iloc[:, 0].rename_axis([None, None]),
    ],
)
def test_a_heading_counts_in_every_form_of_a_table(form):
    for heading in ("cumulative", "cost", "week", "rate", "probability"):
        with pytest.raises(mx.InputError, match="weight"):
            mx.MarkovChain(form(pairs(heading, [0.9, 1, 0.2, 1])), normalize=True)
    with pytest.raises(mx.InputError, match="no weights"):
        mx.MarkovChain(form(pairs("patient", [101, 102, 104, 103])), normalize=True)
    with pytest.raises(mx.InputError, match="plain rates"):
        mx.ContinuousChain(form(pairs("MTTF", [0, 1000, 5, 0])))
    counted = mx.MarkovChain(form(pairs("patients", [9, 1, 2, 8])), normalize=True)
    rated = mx.ContinuousChain(form(pairs("rate", [0, 1, 2, 0])))
    for chain in (counted, rated):
        assert chain.stationary_distribution()["a"] == Fraction(2, 3)


@pytest.mark.parametrize("text", ["(500)", "10-20", "2020-01-05"])
def test_text_from_a_spreadsheet_is_no_arithmetic(text):
    law = mx.MarkovChain([[0, 1], [1, 0]], "ab").stationary_distribution()
    with pytest.raises(mx.InputError, match="not a plain number"):
        law.expectation(pd.Series({"a": "200", "b": text}))
    with pytest.raises(mx.InputError, match="not a plain number"):
        mx.MarkovChain(pairs("count", ["9", text, "2", "8"]), normalize=True)
    assert law.expectation(pd.Series({"a": "200", "b": "-500"})) == -150


@pytest.mark.parametrize(
    "title", ["Each column is the starting state", "Rows: where they went", "Columns: first survey"]
)
def test_a_title_on_rows_or_columns_raises_the_question(tmp_path, title):
    (path := tmp_path / "counts.csv").write_text(f"{title}\n,A,B\nA,90,20\nB,10,60\n")
    with pytest.raises(mx.InputError, match="direction is in doubt"):
        mx.read_chain(path, normalize=True)
    assert mx.read_chain(path, normalize=True, convention="columns").matrix()[0, 1] == Fraction(
        1, 10
    )


@pytest.mark.parametrize(
    ("side", "top"), [("status_after_surgery", "status_today"), ("grade_when_new", "current_grade")]
)
def test_only_headings_understood_whole_turn_a_table(side, top):
    counts = pd.DataFrame([[9, 1], [3, 3]], list("ab"), list("ab"))
    with pytest.raises(mx.InputError, match="direction is in doubt"):
        mx.MarkovChain(counts.rename_axis(index=side, columns=top), normalize=True)
    turned = mx.MarkovChain(counts.rename_axis(index="next_state", columns="from"), normalize=True)
    assert turned.matrix()[0, 1] == Fraction(1, 4)
