"""Genetic algorithms, their runs, schedules and the samplers. A size is mostly (L, M)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import dense_floats, landscape

KINDS = {
    "floats": {"mu": 0.05, "beta": 0.7},
    "fractions": {"mu": "1/20", "beta": "log(2)"},
    "intervals": {"mu": "1/20", "beta": 1},
    "symbols": {"mu": "mu", "beta": "log(2)"},
    "schedule": {"mu": "1 / (n + 4)", "beta": "log(1/mu)"},
}
RULES = {
    "no crossover": None,
    "one-point": "one-point",
    "uniform": "uniform",
    "own rule": lambda parents: [parents, [*parents, min(parents)[0] + max(parents)[1:]]],
}
FEW, MANY = ((2, 2), (3, 3), (3, 5)), ((2, 2), (4, 4), (4, 6))


def _model(kind: str, rule: str, size: tuple[int, int], rng: np.random.Generator) -> Any:
    E = landscape(size[0], rng)
    return mx.GeneticAlgorithm(E, size[1], crossover=RULES[rule], **KINDS[kind])


def _case(name: str, kind: str, rule: str, sizes: Any, call: Callable[[Any], object]) -> Case:
    return Case(f"{name}, {kind}, {rule}", sizes, partial(_model, kind, rule), call)


def _law(ga: Any) -> object:
    return ga.chain().stationary_distribution().probability("has_optimum")


def _times(ga: Any) -> object:
    return ga.chain().hitting_times("has_optimum")[ga.states[0]]


def _models() -> Iterator[Case]:
    for rule in RULES:
        wide = FEW if rule == "own rule" else MANY
        yield _case("chain", "floats", rule, wide, methodcaller("chain"))
        yield _case("entry_probability", "floats", rule, wide, methodcaller("entry_probability"))
    for kind in ("fractions", "intervals"):
        for name in ("exit_probability", "all_optimal_exit_probability"):
            yield _case(name, kind, "uniform", FEW, methodcaller(name))
    for kind in ("floats", "fractions"):
        for name in ("selection_matrix", "mutation_matrix"):
            yield _case(name, kind, "one-point", ((2, 2), (2, 4), (2, 5)), methodcaller(name))
    for name, call in {"stationary_distribution": _law, "hitting_times": _times}.items():
        yield _case(name, "floats", "no crossover", MANY, call)
        yield _case(name, "floats", "uniform", ((2, 2), (3, 5), (4, 5)), call)
        yield _case(name, "intervals", "uniform", FEW, call)
        yield _case(name, "fractions", "uniform", ((2, 2), (3, 3), (3, 4)), call)
    yield _case("stationary_distribution", "symbols", "uniform", ((2, 2), (2, 3), (2, 4)), _law)
    enclosure = methodcaller("stationary_enclosure")
    yield _case("stationary_enclosure", "fractions", "no crossover", MANY, enclosure)
    selections = {
        "majority": ((3, 100, 1000), lambda M, _: {"A": "majority", "M": M}),
        "a matrix": ((8, 256, 1024), lambda n, rng: {"A": dense_floats(n, rng)}),
    }
    for name, (sizes, build) in selections.items():
        yield Case(
            f"from_selection, {name}",
            sizes,
            build,
            lambda given: mx.GeneticAlgorithm.from_selection(mu=0.1, **given).run(100),
        )


def _run(options: dict[str, Any], steps: int, rng: np.random.Generator) -> mx.Run:
    return _model("schedule", "no crossover", (2, 3), rng).run(steps, **options)


def _runs() -> Iterator[Case]:
    for rule in ("no crossover", "uniform"):
        for name, steps, options, sizes in [
            ("run(100)", 100, {}, ((2, 2), (3, 4), (4, 5))),
            ("run(5, digits=15)", 5, {"digits": 15}, FEW),
            ("run(5, exact=True)", 5, {"exact": True}, ((2, 2), (3, 3), (3, 4))),
        ]:
            yield _case(name, "schedule", rule, sizes, methodcaller("run", steps, **options))
    methods = {
        "law": lambda run: run.law(run.steps - 1),
        "laws": lambda run: list(run.laws()),
        "probability": methodcaller("probability", ["00|01|11"]),
        "hit_probability": methodcaller("hit_probability", "all_optimal"),
        "mean_energy": methodcaller("mean_energy"),
    }
    for kind, options, sizes in [
        ("floats", {}, (10, 1000, 10_000)),
        ("digits=15", {"digits": 15}, (2, 20, 200)),
        ("exact=True", {"exact": True}, (2, 4, 40)),
    ]:
        ga = mx.GeneticAlgorithm([3, 1, 2, 0], 3, **KINDS["schedule"])
        yield Case(f"run, by steps, {kind}", sizes, lambda n, _: n, partial(ga.run, **options))
        for name, call in methods.items():
            yield Case(f"Run.{name}, by steps, {kind}", sizes, partial(_run, options), call)


def _schedules() -> Iterator[Case]:
    schedules = {
        "power": mx.schedules.power("1/4", "1/3"),
        "logarithmic": mx.schedules.logarithmic("1/4"),
        "geometric": mx.schedules.geometric("1/4", "0.9999"),
        "linear": mx.schedules.linear("1/4", 0, 5000),
        "a callable": lambda n: 1 / (n + 4),
    }
    for name, mu in schedules.items():
        ga = mx.GeneticAlgorithm([1, 0], 2, mu, "log(2 + n)")
        yield Case(f"run, by steps, mu from {name}", (10, 1000, 10_000), lambda n, _: n, ga.run)
    geometric = schedules["geometric"]
    yield Case("Schedule.value, geometric", (10, 1000, 10_000), lambda n, _: n, geometric.value)


def _ring(bits: int, rng: np.random.Generator) -> mx.LargeProblem:
    weights = rng.integers(-5, 6, bits).tolist()
    return mx.LargeProblem.from_ising(J={(i, (i + 1) % bits): x for i, x in enumerate(weights)})


def _samples() -> Iterator[Case]:
    simulate = partial(mx.sample, steps=100, runs=100, seed=1)
    for rule in RULES:
        sizes = FEW if rule == "own rule" else ((2, 2), (10, 50), (16, 500))
        yield _case("sample", "schedule", rule, sizes, simulate)
    yield Case(
        "sample, annealer, by bits",
        (3, 12, 20),
        lambda bits, rng: mx.SimulatedAnnealing(landscape(bits, rng), temperature="5/log(n + 2)"),
        partial(mx.sample, steps=1000, runs=1000, seed=1),
    )
    yield Case(
        "sample, chain, by states",
        (10, 300, 3000),
        lambda n, rng: mx.MarkovChain(dense_floats(n, rng)),
        simulate,
    )
    bits = (10, 200, 2000)
    yield Case("LargeProblem.from_ising", bits, lambda n, rng: (n, rng), lambda x: _ring(*x))
    for name, settings in {
        "single flips": {"beta": 1},
        "many flips": {"beta": 1, "mu": 0.01},
        "genetic": {"beta": 1, "mu": 0.01, "M": 20, "runs": 5},
    }.items():
        yield Case(f"sample, LargeProblem, {name}", bits, _ring, partial(simulate, **settings))
    methods = {
        "probability": methodcaller("probability", "has_optimum"),
        "hit_probability": methodcaller("hit_probability", "has_optimum"),
        "energy_probability": methodcaller("energy_probability", 3),
        "final_energies": methodcaller("final_energies"),
        "counts": lambda found: found.counts,
    }

    def sampled(runs: int, rng: np.random.Generator) -> object:
        return simulate(_model("floats", "uniform", (8, 10), rng), steps=10, runs=runs)

    for name, call in methods.items():
        yield Case(f"Sample.{name}, by runs", (10, 2000, 20_000), sampled, call)


def cases() -> Iterator[Case]:
    for part in (_models, _runs, _schedules, _samples):
        yield from part()
