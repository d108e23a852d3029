"""Each plotting function, with the saving of its picture."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import markov_exact as mx
from markov_exact import plots
from surveys.case import Case
from surveys.inputs import dense_floats, dense_fractions, landscape


def _case(
    draw: Callable[..., Any],
    kind: str,
    sizes: Sequence[int],
    arguments: Callable[[int, np.random.Generator], tuple[Any, ...]],
    **options: Any,
) -> Case:
    def call(given: tuple[Any, ...]) -> None:
        plots.save(draw(*given, **options), "picture.pdf")

    return Case(f"plots.{draw.__name__}, {kind}", sizes, arguments, call)


def _ga(L: int = 2, M: int = 3) -> mx.GeneticAlgorithm:
    return mx.GeneticAlgorithm(mx.landscapes.onemax(L), M=M, mu="1/10", beta="log(2)")


def _rates(count: int) -> list[str]:
    return [f"1/{2 + k}" for k in range(count)]


def _sweep(points: int, _: object) -> tuple[Any, ...]:
    grid = {"mu": f"1e-9..0.1:{points}:log"}
    return (mx.sweep("ga", "eps_d", grid, landscape=[1, 0], M=2, w=1, workers=1),)


def _law(bits: int, _: object) -> tuple[Any, ...]:
    return (_ga(2, bits // 2).chain().stationary_distribution(),)


def _chain(draw: Callable[..., Any]) -> Callable[[int, np.random.Generator], tuple[Any, ...]]:
    return lambda n, rng: (mx.MarkovChain(draw(n, rng)),)


def cases() -> Iterator[Case]:
    steps, points = (10, 10**4, 10**5), (3, 10, 100)
    yield _case(plots.distribution, "exact, by bits", (4, 12, 16), _law, logy=True)
    yield _case(plots.graph, "dense", (3, 8, 25), _chain(dense_floats))
    yield _case(plots.eigenvalues, "floats", (3, 100, 300), _chain(dense_floats))
    yield _case(plots.eigenvalues, "fractions", (3, 20, 60), _chain(dense_fractions))
    yield _case(plots.run, "by steps", steps, lambda n, _: (_ga().run(n),), logy=True)
    yield _case(plots.tracking, "by steps", (10, 100, 1000), lambda n, _: (mx.track(_ga(), n),))
    yield _case(plots.sweep, "by points", (5, 200, 2000), _sweep, logx=True, logy=True)
    yield _case(plots.gap_bounds, "by rates", points, lambda n, _: (_ga(), _rates(n)))
    yield _case(plots.quantum_gap, "by fields", points, lambda n, x: (landscape(3, x), _rates(n)))
    yield _case(
        plots.curves,
        "by curves",
        (2, 30, 300),
        lambda n, x: (range(50), dict(enumerate(x.random((n, 50))))),
    )
