"""What is written is read back whole, and other programs can read it too."""

import csv
import random
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import sympy
from flint import fmpq
from helpers import random_rows

import markov_exact as mx
from markov_exact.formats.chains.export import rational_text
from markov_exact.formats.files import atomic_write

WRITTEN = ["csv", "tsv", "txt", "json", "npz", "mtx", "edges", "tra", "storm", "drn"]
THIRDS = [["1/3", "2/3"], ["0.1", "0.9"]]
TINY = Fraction(1, 7**6000)
POSITIVE = sympy.Symbol("p", positive=True)

CHAINS = {
    "one state": lambda: mx.MarkovChain([[1]]),
    "one named state": lambda: mx.MarkovChain([[1]], ["a;0"]),
    "flip": lambda: mx.MarkovChain([[0, 1], [1, 0]]),
    "sparse": lambda: mx.MarkovChain(random_rows(random.Random(1), 70, 0.03)),
    "long": lambda: mx.MarkovChain([[TINY, 1 - TINY], ["1e-5000", "1 - 1e-5000"]]),
    "counts": lambda: mx.MarkovChain([[1, 2], [3, 4]], normalize=True),
    "floats": lambda: mx.MarkovChain([[0.1, 0.9], [1e-300, 1.0]], ["a", "b"]),
    "irrational": lambda: mx.MarkovChain([["sqrt(2)/2", "1 - sqrt(2)/2"], [1, 0]]),
    "symbolic": lambda: mx.MarkovChain([["1 - p**2", "p**2"], ["q/(1 + q)", "1/(1 + q)"]]),
    "assumptions": lambda: mx.MarkovChain([[1 - POSITIVE, POSITIVE], [1, 0]]),
    "genetic": lambda: mx.GeneticAlgorithm([2, 1, 1, 0], M=2, mu="1/10", beta="log(2)").chain(),
    "annotated": lambda: mx.MarkovChain(
        THIRDS, ["a", "b"], {"init": ["a"], "goal": ["a", "b"]}, {"cost": {"b": "-7/3"}}
    ),
    "odd annotations": lambda: mx.MarkovChain(
        THIRDS,
        labels={'a "b",=1': [1], "none": []},
        rewards={"": [0, 0.1], "r": {1: "sqrt(2)*x"}},
    ),
}
NAMES = [
    ["=1+1", "'=2"],
    ["01", "10"],
    ["10", "11"],
    [1, 0],
    [20, -10],
    [1, "1"],
    [False, True],
    [(0, ("a", 2.5)), frozenset({None, Fraction(1, 3)})],
    ["", " a\r\nb"],
    ["# a", '"b", c'],
    ["from", "to"],
    ["1/2", "pi"],
    ["01|10", "10|01"],
    ["日", "total"],
    [10**5000, 2**60],
]


def assert_same(back, chain):
    assert back.kind == chain.kind
    assert list(back.states) == list(chain.states)
    assert list(map(type, back.states)) == list(map(type, chain.states))
    assert back.labels == chain.labels
    assert back.rewards == chain.rewards
    shown = repr if chain.kind == "irrational" else np.ndarray.tolist
    assert shown(back.matrix()) == shown(chain.matrix())


@pytest.mark.parametrize("ending", WRITTEN)
@pytest.mark.parametrize("case", CHAINS)
def test_round_trip(tmp_path, case, ending):
    chain, path = CHAINS[case](), tmp_path / f"chain.{ending}"
    if ending == "mtx" and chain.kind in ("irrational", "symbolic"):
        with pytest.raises(mx.FormatError, match="no formulas"):
            mx.write_chain(chain, path)
        assert not list(tmp_path.iterdir())
    else:
        mx.write_chain(chain, path)
        assert_same(mx.read_chain(path), chain)


@pytest.mark.parametrize("ending", WRITTEN)
@pytest.mark.parametrize("case", range(len(NAMES)))
def test_names_survive(tmp_path, case, ending):
    chain = mx.MarkovChain(THIRDS, NAMES[case])
    mx.write_chain(chain, path := tmp_path / f"chain.{ending}.gz")
    assert_same(mx.read_chain(path), chain)


@pytest.mark.parametrize("ending", ["csv", "json", "npz", "mtx"])
def test_columns(tmp_path, ending):
    chain = CHAINS["annotated"]()
    mx.write_chain(chain, path := tmp_path / f"chain.{ending}", convention="columns")
    assert_same(mx.read_chain(path, convention="columns"), chain)
    assert_same(mx.read_chain(path), chain)
    with pytest.raises(mx.FormatError, match="written by columns"):
        mx.read_chain(path, convention="rows")


@pytest.mark.parametrize("ending", ["csv", "json", "npz", "mtx"])
@pytest.mark.parametrize("one", [1, 1.0])
def test_a_doubly_stochastic_chain_by_columns(tmp_path, ending, one):
    chain = mx.MarkovChain([[0, one, 0], [0, 0, one], [one, 0, 0]])
    mx.write_chain(chain, path := tmp_path / f"chain.{ending}", convention="columns")
    assert_same(mx.read_chain(path), chain)


def test_columns_need_no_note_where_the_sums_show_them(tmp_path):
    mx.write_chain(mx.MarkovChain(THIRDS), path := tmp_path / "chain.csv", convention="columns")
    assert path.read_text() == "1/3,0.1\n2/3,0.9\n"
    with pytest.raises(mx.NotStochasticError, match='convention="columns"'):
        mx.read_chain(path)


@pytest.mark.parametrize("ending", ["drn", "tra"])
def test_a_model_checker_s_file_has_no_columns(tmp_path, ending):
    mx.write_chain(mx.ContinuousChain([[0, 2], [1, 0]]), path := tmp_path / f"chain.{ending}")
    with pytest.raises(mx.FormatError, match="leave out the convention"):
        mx.read_chain(path, convention="columns")


@pytest.mark.parametrize(
    "chain",
    [
        mx.MarkovChain(THIRDS).to_float(),
        mx.MarkovChain([[1.0, 2.0], [3.0, 7.0]], normalize=True),
        mx.MarkovChain(np.array([[0.1, 0.9], [0.3, 0.7]], np.float32)),
    ],
)
def test_floats_made_from_other_numbers(tmp_path, chain):
    mx.write_chain(chain, tmp_path / "chain.json")
    assert_same(mx.read_chain(tmp_path / "chain.json"), chain)
    mx.write_chain(chain, tmp_path / "chain.npy")
    assert np.load(tmp_path / "chain.npy").tolist() == chain.matrix().tolist()
    assert mx.read_chain(tmp_path / "chain.npy").kind == "float"


def test_entries_below_the_range_of_floats_are_not_dropped(tmp_path):
    with pytest.raises(mx.MarkovError):
        mx.write_chain(CHAINS["long"]().to_float(), tmp_path / "chain.csv")


def test_npy_loses_nothing_unless_told_to(tmp_path):
    for chain in (mx.MarkovChain(THIRDS), CHAINS["floats"]()):
        with pytest.raises(mx.FormatError, match="lossy=True"):
            mx.write_chain(chain, tmp_path / "chain.npy")
    mx.write_chain(CHAINS["annotated"](), tmp_path / "chain.npy", lossy=True)
    assert np.load(tmp_path / "chain.npy").tolist() == [[1 / 3, 2 / 3], [0.1, 0.9]]


def test_scipy_reads_what_is_written(tmp_path):
    chain, expected = CHAINS["annotated"](), [[1 / 3, 2 / 3], [0.1, 0.9]]
    mx.write_chain(chain, tmp_path / "chain.mtx")
    mx.write_chain(chain.to_float(), tmp_path / "chain.npz")
    assert np.allclose(scipy.io.mmread(tmp_path / "chain.mtx").toarray(), expected, 1e-15, 0)
    assert scipy.sparse.load_npz(tmp_path / "chain.npz").toarray().tolist() == expected


def test_no_cell_is_a_spreadsheet_formula(tmp_path):
    chain = mx.MarkovChain([["p", "1 - p"], ["-q + 1", "q"]], ["=1+1", "@x"], {",=2": ["@x"]})
    mx.write_chain(chain, tmp_path / "chain.csv")
    rows = list(csv.reader((tmp_path / "chain.csv").read_text().splitlines()))
    assert [len(row) for row in rows] == [3, 3, 3]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)


def test_a_sorted_table_keeps_its_labels_and_a_renamed_one_is_refused(tmp_path):
    chain = CHAINS["annotated"]()
    mx.write_chain(chain, path := tmp_path / "chain.csv")
    header, first, second = path.read_text().splitlines()
    path.write_text(f"{header}\n{second}\n{first}\n")
    assert_same(mx.read_chain(path), chain)
    path.write_text(f"{header[:-1]}c\n{first}\nc{second[1:]}\n")
    with pytest.raises(mx.FormatError, match="no longer"):
        mx.read_chain(path)


def test_older_labels_do_not_outlive_their_chain(tmp_path):
    mx.write_chain(CHAINS["annotated"](), tmp_path / "chain.tra")
    mx.write_chain(CHAINS["flip"](), tmp_path / "chain.tra")
    assert mx.read_chain(tmp_path / "chain.tra").labels == {}
    mx.write_chain(CHAINS["annotated"](), tmp_path / "chain.tra", lossy=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["chain.lab", "chain.tra"]


def test_a_failed_write_leaves_the_old_file(saved):
    path = saved("old.txt", "old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]
    with pytest.raises(mx.FormatError, match="cannot be written"):
        mx.write_chain(CHAINS["flip"](), path.parent / "missing" / "chain.csv")


def test_rational_text_is_exact():
    rng = random.Random(0)
    for _ in range(500):
        top = rng.randint(-(10 ** rng.randint(0, 25)), 10**5)
        bottom = 2 ** rng.randint(0, 30) * 5 ** rng.randint(0, 30) * rng.choice([1, 1, 3])
        assert Fraction(rational_text(fmpq(top, bottom))) == Fraction(top, bottom)
