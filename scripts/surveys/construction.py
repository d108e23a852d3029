"""Building a chain from each kind of matrix, and turning it back into one."""

from __future__ import annotations

from collections.abc import Iterator

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import dense_floats, dense_fractions, sparse_floats


def cases() -> Iterator[Case]:
    kinds = {
        "float array": ((10, 400, 4000), dense_floats),
        "float lists": ((10, 200, 2000), lambda n, rng: dense_floats(n, rng).tolist()),
        "sparse floats": ((10, 10**5, 10**6), sparse_floats),
        "Fractions": ((10, 100, 1000), dense_fractions),
        "text": (
            (10, 100, 1000),
            lambda n, rng: [list(map(str, row)) for row in dense_fractions(n, rng)],
        ),
    }
    for kind, (sizes, build) in kinds.items():
        yield Case(f"MarkovChain, {kind}", sizes, build, mx.MarkovChain)
