"""Overheads: a tiny chain in a loop, a cold start, and a sweep on two processes."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import quantecon

import markov_exact as mx
from benchmarks.harness import Row

_PEER_PROGRAM = """
import json, sys, numpy, quantecon
chain = quantecon.MarkovChain(numpy.loadtxt(sys.argv[1], delimiter=","))
print(json.dumps(chain.stationary_distributions[0].tolist()))
"""


def _close(ours: object, theirs: object) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-12, atol=0))


def _output(*arguments: object) -> object:
    return json.loads(subprocess.check_output([sys.executable, *map(str, arguments)]))


def _cold_analyze(path: Path) -> list[float]:
    law = _output("-m", "markov_exact", "analyze", path, "--json")["stationary"]
    return [float(mx.Exact(text)) for text in law.values()]


def _loop_row(matrices: np.ndarray, size: str) -> Row:
    return Row(
        "A 3-state chain, built and solved, 1,000 times",
        size,
        "QuantEcon",
        1,
        lambda: [mx.MarkovChain(P).stationary_distribution().to_numpy() for P in matrices],
        lambda: [quantecon.MarkovChain(P).stationary_distributions[0] for P in matrices],
        _close,
    )


def rows(seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    weights = rng.random((1000, 3, 3))
    yield _loop_row(weights / weights.sum(axis=2, keepdims=True), "positive")
    weights[:, 0, 2] = weights[:, 1, 1] = 0
    yield _loop_row(weights / weights.sum(axis=2, keepdims=True), "with zeros")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chain.csv"
        percentages = 1 + rng.multinomial(97, [1 / 3] * 3, size=3)
        np.savetxt(path, percentages / 100, fmt="%.2f", delimiter=",")
        peer = partial(_output, "-c", _PEER_PROGRAM, path)
        job = "A cold `analyze`"
        yield Row(job, "3 states", "QuantEcon, cold", 2, partial(_cold_analyze, path), peer, _close)

    sweep = partial(
        mx.sweep,
        "ga",
        ["gap", "pi_has_optimum"],
        {"mu": "1/200..1/2:100"},
        landscape=rng.permutation(8).tolist(),
        M=4,
        beta="log(2)",
    )
    yield Row(
        "A sweep on two workers",
        "GA, L=3, M=4, 100 points",
        "one worker",
        1.7,
        partial(sweep, workers=2),
        partial(sweep, workers=1),
        lambda ours, theirs: ours.records == theirs.records and not ours.errors,
        long=True,
    )
