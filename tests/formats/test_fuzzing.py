"""A damaged file gives a result or a `MarkovError`, and nothing else."""

import random
import re
from contextlib import suppress

import openpyxl
import pytest

import markov_exact as mx

PIECES = [
    *(bytes([byte]) for byte in b"0129-+.,;:/%#\"'[]{}()$@=e \t\r\n\x00\xff"),
    *b"1e999999 1e-400 99999999999999999999 nan -1 null true".split(),
    *b"[] {} p state action 1/0 9**9**9".split(),
    "²".encode(),
    "\u2028".encode(),
    b"7" * 5000,
]
PROBLEMS = {
    "e.csv": "Title\nbits,energy\n00,2\n01,0.5\n10,1\n11,-3\n",
    "e.json": '{"00": 2, "01": 0.5, "10": "1/3", "11": -3}',
    "q.qubo": "c x\np qubo 0 3 2 1\n0 0 -1\n2 2 0.1\n0 1 2.5\n",
    "f.wcnf": "p wcnf 3 2 9\n9 1 -2 0\n3 2 3 0\n",
    "d.distances": ",A,B,C\nA,0,3,4\nB,,0,5\nC,,,0\n",
    "m.qubo-matrix": "1;2,5\n0;-1\n",
    "g.tsp": "DIMENSION: 2\nEDGE_WEIGHT_TYPE: GEO\nNODE_COORD_SECTION\n1 0 0\n2 2.5 1\nEOF\n",
    "x.tsp": "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\n"
    "EDGE_WEIGHT_SECTION\n3 4 5\n",
}
each_effort = pytest.mark.parametrize("rounds", [300, pytest.param(3000, marks=pytest.mark.slow)])


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        pattern = rng.choice([rb"(?s).", rb"(?s)[\w.]+|.", rb".*\n?"])
        parts = re.findall(pattern, data) or [b""]
        at = rng.randrange(len(parts))
        piece = rng.choice(PIECES)
        parts[at] = rng.choice([b"", piece, piece + parts[at], parts[at] * 2, rng.choice(parts)])
        data = b"".join(parts[: at + 1] if rng.random() < 0.05 else parts)
    return data


def fuzz(read, path, rounds):
    rng, data = random.Random(path.name), path.read_bytes()
    for _ in range(rounds):
        path.unlink()  # overwriting makes some file systems wait for the disk
        path.write_bytes(damaged(data, rng))
        with suppress(mx.MarkovError):
            read(rng)
    path.write_bytes(data)


@each_effort
@pytest.mark.parametrize("is_plain", [True, False])
@pytest.mark.parametrize(
    "ending", ["csv", "txt", "json", "npy", "npz", "mtx", "edges", "tra", "drn", "drn.gz"]
)
def test_chain_files(tmp_path, ending, is_plain, rounds):
    rows = [["1/3", "2/3", 0], ["0.1", 0, "0.9"], [0, 0, 1]]
    states = None if is_plain else ["a", (1, 2.5), frozenset("b")]
    rewards = {"cost": [1, "1/2", 3 if is_plain else 0.5]}
    chain = mx.MarkovChain(rows, states, {"goal": (states or [0])[:1]}, rewards)
    path = tmp_path / f"chain.{ending}"
    mx.write_chain(chain, path, lossy=is_plain or ending == "npy")

    def read(rng):
        switches = {name: rng.random() < 0.3 for name in ("normalize", "floats")}
        layout = {
            name: rng.choice([None] * 8 + [True, False]) for name in ("header", "name_column")
        }
        mx.read_chain(path, **switches, **layout)

    for file in sorted(tmp_path.iterdir()):
        fuzz(read, file, rounds)


@each_effort
@pytest.mark.parametrize(
    "text", ["[[0.5, 0.5], [1, 0]]", '{"states": ["a"], "matrix": [[1]], "labels": {"x": ["a"]}}']
)
def test_plain_json(saved, text, rounds):
    path = saved("chain.json", text)
    fuzz(lambda _: mx.read_chain(path), path, rounds)


@each_effort
def test_workbook(tmp_path, rounds):
    book = openpyxl.Workbook()
    book.active.append([1])
    book.save(path := tmp_path / "chain.xlsx")
    fuzz(lambda _: mx.read_chain(path), path, rounds // 5)


@each_effort
@pytest.mark.parametrize("name", PROBLEMS)
def test_landscape_files(saved, name, rounds):
    path = saved(name, PROBLEMS[name])
    mx.read_landscape(path)
    fuzz(lambda rng: mx.read_landscape(path, floats=rng.random() < 0.3), path, rounds)
