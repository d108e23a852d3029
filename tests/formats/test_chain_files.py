"""Files as other programs write them, and the limits on reading."""

import json
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import sympy
from helpers import QVBS

import markov_exact as mx
from markov_exact import limits
from markov_exact.formats import files

MATRIX = [[Fraction(9, 10), Fraction(1, 10)], [Fraction(1, 4), Fraction(3, 4)]]
FLOATS = np.array([[0.9, 0.1], [0.25, 0.75]])
DRN = """// a comment
@type: DTMC
@parameters
p
@placeholders
$0 : (-1 * (p^2+(-1)))/(1)
@reward_models
time cost
@nr_states
2
@model
state 0 [1/2, 0] init "two words"
//[x=0]
\taction go [1/4, p]
\t\t0 : (p^2)/(1)
\t\t1 : $0
state 1 [0, 0] goal init
\taction 0 [0, 3]
\t\t1 : 1
"""
TRA = "0 0 0.9\n0 1 0.1\n1 0 0.25\n1 1 0.75\n"
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def test_drn(saved):
    chain, p = mx.read_chain(saved("model.drn.gz", DRN.replace("\n", "\r\n"))), sympy.Symbol("p")
    assert chain.matrix().tolist() == [[p**2, 1 - p**2], [0, 1]]
    assert chain.labels == {"init": [0, 1], "two words": [0], "goal": [1]}
    assert chain.rewards == {"time": {0: Fraction(3, 4)}, "cost": {0: p, 1: 3}}


@pytest.mark.skipif(not QVBS.exists(), reason="needs the QVBS models")
def test_benchmark_models():
    for model in json.loads((QVBS / "index.json").read_text()).values():
        chain = mx.read_chain(QVBS / model["file"])
        assert (chain.n_states, chain.kind) == (model["states"], "rational")
        for result in model["results"]:
            assert result["label"] in (None, *chain.labels)
            assert result["reward_model"] in (None, *chain.rewards)


@pytest.mark.parametrize(
    ("head", "labels"),
    [
        ("# Transitions\n2 4\n", '0="init" 1="deadlock" 2="goal"\n0: 0\n1: 2\n'),
        ("dtmc\n", "#DECLARATION\ninit deadlock goal\n#END\n0 init\n1 goal\n"),
    ],
)
def test_tra_with_labels(saved, head, labels):
    saved("model.lab", labels)
    chain = mx.read_chain(saved("model.tra.gz", head + TRA))
    assert chain.matrix().tolist() == MATRIX
    assert chain.labels == {"init": [0], "deadlock": [], "goal": [1]}


@pytest.mark.parametrize(
    "text",
    [
        "[[0.9, 1e-1], [0.25, 0.75]]",
        '{"states": ["a", [1, 2]], "matrix": [[0.9, 0.1], ["1/4", "3/4"]], "labels": {"x": ["a"]}}',
        '{"a": {"b": 0.1, "a": 0.9}, "b": {"a": 0.25, "b": 0.75}}',
    ],
)
def test_plain_json(saved, text):
    assert mx.read_chain(saved("chain.json", text)).matrix().tolist() == MATRIX


@pytest.mark.parametrize("form", [np.array, scipy.sparse.coo_array])
@pytest.mark.parametrize("counts", [[[9, 1], [1, 3]], [[9, 1], [2, 6]]])
def test_matrix_market_from_scipy(tmp_path, form, counts):
    scipy.io.mmwrite(tmp_path / "chain.mtx", form(np.array(counts)))
    assert mx.read_chain(tmp_path / "chain.mtx", normalize=True).matrix().tolist() == MATRIX


def test_numpy_and_scipy_files(tmp_path):
    np.save(tmp_path / "full.npy", np.asfortranarray(FLOATS))
    np.savez(tmp_path / "named.npz", P=FLOATS, states=["a", "b"])
    for layout in ("csr", "csc", "coo"):
        scipy.sparse.save_npz(tmp_path / layout, scipy.sparse.coo_array(FLOATS).asformat(layout))
    for path in tmp_path.iterdir():
        assert mx.read_chain(path).matrix().tolist() == FLOATS.tolist()
    assert mx.read_chain(tmp_path / "named.npz").states == ["a", "b"]
    np.save(tmp_path / "text.npy", FLOATS.astype(str))
    assert mx.read_chain(tmp_path / "text.npy").matrix().tolist() == MATRIX
    np.save(tmp_path / "pickled.npy", np.array(MATRIX))
    with pytest.raises(mx.FormatError, match="not a readable"):
        mx.read_chain(tmp_path / "pickled.npy")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.drn", DRN.replace("DTMC", "MDP"), "only a DTMC"),
        ("a.drn", DRN.replace("\t\t1 : 1", "\t\t2 : 1"), "line 19"),
        ("a.drn", DRN.replace("\t\t1 : 1", "\t\t1 : q"), "line 19: 'q' is not a number"),
        ("a.drn", DRN + "\taction 1\n", "line 20.*one action"),
        ("a.drn", DRN.partition("state 1")[0], "cut short"),
        ("a.drn", DRN.replace("[0, 3]", "[3]"), "line 18.*rewards"),
        ("a.tra", "2 5\n" + TRA, "line 1.*cut short"),
        ("a.tra", "999999999999 4\n" + TRA, "declares 999,999,999,999 states"),
        ("a.tra", "2 2 4\n" + TRA, "DTMC"),
        ("a.mtx", BANNER + "999999999999 999999999999 1\n1 1 1\n", "declares"),
        ("a.mtx", BANNER + "1 1 1\n0 1 1\n", "line 3"),
        ("a.json", "[[1, 0], [0]]", "Row 1"),
        ("a.json", "[[NaN]]", "finite"),
        ("a.json", '[["one"]]', "not a number"),
        ("a.json", "[[1]\n,", "line 2"),
        ("a.json", '{"a": {"a": 0.5, "a": 1}}', "twice"),
        ("a.json", '{"format": "markov-exact chain", "version": 2}', "newer"),
        pytest.param("a.json", "[" * 100_000, "too deeply", id="deep"),
        pytest.param(
            "a.json",
            json.dumps([[f"1e-{99_999 - 40 * i - j}" for j in range(40)] for i in range(40)]),
            "smaller exponents",
            id="exponents",
        ),
        ("a.xlsx", "1", "not a readable"),
        ("a.what", "1", "format="),
    ],
)
def test_refusals(saved, name, text, message):
    with pytest.raises(mx.MarkovError, match=f"{name}: .*{message}"):
        mx.read_chain(saved(name, text))


def test_a_row_of_coprime_denominators_is_refused_from_an_estimate(saved, monkeypatch):
    monkeypatch.setattr(limits, "memory_allowed", lambda: 10**8)
    text = "".join(f"0 {state} 1/{10**9 + state}\n" for state in range(30_000))
    with pytest.raises(mx.TooLargeError, match="floats=True"):
        mx.read_chain(saved("wide.tra", f"dtmc\n{text}"), normalize=True)


def test_storm_reads_what_is_written(tmp_path):
    stormpy = pytest.importorskip("stormpy")
    chain = mx.MarkovChain([["1/3", "2/3"], [0, 1]], "ab", {"init": ["a"]}, {"cost": ["1/2", 0]})
    mx.write_chain(chain, tmp_path / "chain.drn")
    model = stormpy.build_model_from_drn[stormpy.Rational](str(tmp_path / "chain.drn"))
    assert [str(entry.value) for entry in model.transition_matrix] == ["1/3", "2/3", "1"]
    assert list(map(str, model.reward_models["cost"].state_rewards)) == ["1/2", "0"]


def test_unreadable_files(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "plain.csv.gz").write_text("1")
    for path in (*tmp_path.iterdir(), tmp_path / "missing.csv", "", None):
        with pytest.raises(mx.FormatError):
            mx.read_chain(path)


@pytest.mark.parametrize("name", ["large.csv", "large.csv.gz"])
def test_limit_on_size(saved, monkeypatch, name):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(mx.TooLargeError, match="past the limit"):
        mx.read_chain(saved(name, "0," * 1000))


def test_a_symbol_that_stands_only_in_the_start(tmp_path):
    rows = [["1/2", "1/2", 0], [0, "1/2", "1/2"], [0, 0, 1]]
    chain = mx.MarkovChain(rows, labels={"g": [2]}, start={0: "a", 1: "1 - a"})
    mx.write_chain(chain, path := tmp_path / "m.drn")
    for source in (str(path), chain):
        keys = {"chain": source, "target": "g"}
        assert mx.check("runtime <= 4", model="chain", a="[0, 1]", **keys).status == "proved"
        assert mx.check("runtime <= 3", model="chain", a="[0, 1]", **keys).status == "refuted"
        swept = mx.sweep("chain", "runtime", {"a": [0, "1/2"]}, workers=1, **keys)
        assert swept.values("runtime") == [2, 3]
