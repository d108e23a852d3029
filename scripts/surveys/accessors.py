"""Calls that derive one object from another, or read a result."""

from __future__ import annotations

from collections.abc import Iterator
from operator import methodcaller
from pathlib import Path

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import landscape, sparse_floats

_SHAPES = ((2, 2), (3, 3), (3, 4))
_CLAIM = '[[claim]]\nid = "c{}"\nstatement = "mu <= 1"\n[[claim.over]]\nmu = "(0, 1]"\n'


def _sparse(n, rng):
    return mx.MarkovChain(sparse_floats(n, rng), labels={"goal": [0]})


def _genetic(shape, rng):
    return mx.GeneticAlgorithm(landscape(shape[0], rng), shape[1], mu=0.1, beta=0.7)


def _symbolic_mass(M, rng):
    chain = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M, mu="mu", beta="log(2)").chain()
    return chain.stationary_distribution().probability("has_optimum")


def _claim_file(count, _rng):
    path = Path("many.claims.toml")
    path.write_text("version = 1\n" + "".join(map(_CLAIM.format, range(count))))
    return path


def cases() -> Iterator[Case]:
    sizes = (10, 10**4, 10**5)
    yield Case(
        "from_networkx",
        sizes,
        lambda n, rng: _sparse(n, rng).to_networkx(),
        mx.MarkovChain.from_networkx,
    )
    yield Case("transient_states", sizes, _sparse, methodcaller("transient_states"))
    yield Case(
        "probability_outside",
        sizes,
        lambda n, rng: _sparse(n, rng).stationary_distribution(),
        methodcaller("probability_outside", "goal"),
    )
    yield Case("with_parameters", _SHAPES, _genetic, methodcaller("with_parameters", mu=0.2))
    for name in ("selection_chain", "mutation_chain"):
        yield Case(name, _SHAPES, _genetic, methodcaller(name))
    yield Case("derivative", (2, 4, 6), _symbolic_mass, mx.derivative)
    yield Case("leading_order", (2, 4, 6), _symbolic_mass, mx.leading_order)
    yield Case("read_claims", (3, 100, 1000), _claim_file, mx.read_claims)
    yield Case(
        "Sample.series",
        (10, 1000, 10**4),
        lambda steps, rng: mx.sample(_genetic((3, 4), rng), steps=steps, runs=100, seed=1),
        methodcaller("series", "has_optimum", ever=True),
    )
    yield Case(
        "SweepResult.to_dataframe",
        (3, 100, 1000),
        lambda n, rng: mx.sweep(
            "ga",
            ["gap"],
            {"mu": rng.random(n).tolist()},
            landscape="onemax",
            L=1,
            M=2,
            beta=1.0,
            workers=1,
        ),
        methodcaller("to_dataframe"),
    )
    yield Case(
        "plots.spanning_tree",
        (3, 8, 25),
        lambda n, rng: next(iter(_sparse(n, rng).spanning_trees(0))),
        mx.plots.spanning_tree,
    )
