"""Reading and writing chains and landscapes in each format."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import dense_floats, dense_fractions, sparse_floats

Draw = Callable[[int, np.random.Generator], Any]


def _sparse_fractions(n: int, rng: np.random.Generator) -> mx.MarkovChain:
    return mx.MarkovChain((64 * sparse_floats(n, rng)).astype(int), normalize=True)


def _chain(draw: Draw, n: int, rng: np.random.Generator) -> mx.MarkovChain:
    drawn = draw(n, rng)
    return drawn if isinstance(drawn, mx.MarkovChain) else mx.MarkovChain(drawn)


def _written(draw: Draw, name: str, n: int, rng: np.random.Generator) -> str:
    mx.write_chain(_chain(draw, n, rng), name)
    return name


def _printed_floats(n: int, rng: np.random.Generator) -> str:
    np.savetxt("chain.csv", dense_floats(n, rng), delimiter=",")
    return "chain.csv"


def _workbook(n: int, rng: np.random.Generator) -> str:
    import openpyxl

    book = openpyxl.Workbook()
    for row in rng.multinomial(10**4, [1 / n] * n, n) / 10**4:
        book.worksheets[0].append(row.tolist())
    book.save("chain.xlsx")
    return "chain.xlsx"


def _energies(bits: int, rng: np.random.Generator) -> str:
    rows = enumerate(rng.integers(0, 10**6, 2**bits).tolist())
    Path("e.csv").write_text("".join(f"{i:0{bits}b},{x / 1000}\n" for i, x in rows))
    return "e.csv"


def _qubo(bits: int, rng: np.random.Generator) -> str:
    terms = (f"{i} {j} {rng.normal():.2f}\n" for j in range(bits) for i in range(j + 1))
    Path("q.qubo").write_text("".join(terms))
    return "q.qubo"


def _clauses(count: int, rng: np.random.Generator) -> str:
    literals = rng.integers(1, 17, (count, 3)) * rng.choice([-1, 1], (count, 3))
    np.savetxt("f.cnf", literals, "%d %d %d 0", header=f"p cnf 16 {count}", comments="")
    return "f.cnf"


def cases() -> Iterator[Case]:
    dense, sparse = (10, 220, 700), (10, 10**4, 10**5)
    kinds: list[tuple[str, Draw, tuple[int, ...], str]] = [
        ("dense floats", dense_floats, dense, "csv npy npz"),
        ("dense fractions", dense_fractions, dense, "csv mtx"),
        ("sparse floats", sparse_floats, sparse, "npz tra"),
        ("sparse fractions", _sparse_fractions, sparse, "drn edges json"),
    ]
    for kind, draw, sizes, endings in kinds:
        for ending in endings.split():
            name = f"chain.{ending}"
            write = partial(mx.write_chain, path=name)
            yield Case(f"write_chain, {ending}, {kind}", sizes, partial(_chain, draw), write)
            written = partial(_written, draw, name)
            yield Case(f"read_chain, {ending}, {kind}", sizes, written, mx.read_chain)
    normalized = partial(mx.read_chain, normalize=True)
    yield Case("read_chain, csv, printed floats read exactly", dense, _printed_floats, normalized)
    yield Case("read_chain, xlsx", (10, 80, 250), _workbook, mx.read_chain)
    yield Case("read_landscape, energies, by bits", (4, 14, 17), _energies, mx.read_landscape)
    yield Case("read_landscape, qubo, by bits", (4, 17, 20), _qubo, mx.read_landscape)
    yield Case("read_landscape, cnf, by clauses", (10, 100, 1000), _clauses, mx.read_landscape)
