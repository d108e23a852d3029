"""Landscapes, simulated annealing and quantum annealing; a size is bits, or a side."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from operator import methodcaller

import numpy as np

import markov_exact as mx
from surveys.case import Case

COUPLINGS = {
    "whole": lambda L, rng: rng.integers(-9, 10, (L, L)),
    "float": lambda L, rng: rng.normal(0, 3, (L, L)),
    "decimal": lambda L, rng: [[f"{x:.3f}" for x in row] for row in rng.normal(0, 3, (L, L))],
}
ENERGIES = {
    "integers": lambda L, rng: rng.integers(0, 99, 2**L).tolist(),
    "floats": lambda L, rng: rng.random(2**L).tolist(),
    "Fractions": lambda L, rng: [Fraction(int(x), 360) for x in rng.integers(0, 10**6, 2**L)],
    "decimals": lambda L, rng: [f"{x:.6f}" for x in rng.random(2**L)],
    "a table": lambda L, rng: {f"{x:0{L}b}": x % 97 for x in range(2**L)},
}


def qubo(kind: str, L: int, rng: np.random.Generator) -> mx.Landscape:
    return mx.Landscape.from_qubo(COUPLINGS[kind](L, rng))


def size(L: int, _: np.random.Generator) -> int:
    return L


def clauses(L: int, rng: np.random.Generator) -> list[list[int]]:
    return (rng.integers(1, L + 1, (4 * L, 3)) * rng.choice([-1, 1], (4 * L, 3))).tolist()


def landscape_cases() -> Iterator[Case]:
    for kind, build in ENERGIES.items():
        yield Case(f"Landscape, {kind}", (4, 13, 17), build, mx.Landscape)
    roots = lambda L, rng: [f"sqrt({x})" for x in rng.integers(1, 500, 2**L)]  # noqa: E731
    yield Case("Landscape, roots", (4, 8, 12), roots, mx.Landscape)
    ones = partial(mx.Landscape.from_function, methodcaller("count", "1"))
    yield Case("Landscape.from_function", (4, 14, 18), size, ones)
    for kind, build in COUPLINGS.items():
        yield Case(f"Landscape.from_qubo, {kind}", (4, 17, 21), build, mx.Landscape.from_qubo)
    yield Case(
        "Landscape.from_ising",
        (4, 17, 21),
        COUPLINGS["float"],
        partial(mx.Landscape.from_ising, None),
    )
    methods = {
        "optima, delta, spread": lambda E: (E.optima, E.delta, E.spread, E.ground_energy, repr(E)),
        "density_of_states": methodcaller("density_of_states"),
        "local_minima": methodcaller("local_minima"),
        "critical_depth": methodcaller("critical_depth"),
        "gibbs, float beta": lambda E: E.gibbs(0.7).probability("optimal"),
        "gibbs, beta=1": lambda E: E.gibbs(1).probability("optimal"),
    }
    for name, call in methods.items():
        for kind in ("decimal", "float"):
            yield Case(f"Landscape.{name}, {kind}", (4, 14, 18), partial(qubo, kind), call)
    for name in ("onemax", "needle", "trap", "jump", "barrier", "leading_ones"):
        yield Case(f"landscapes.{name}", (4, 18, 22), size, getattr(mx.landscapes, name))
    yield Case("landscapes.nk", (4, 18, 22), size, partial(mx.landscapes.nk, K=3))
    yield Case("landscapes.ising_lattice", (2, 4, 5), size, mx.landscapes.ising_lattice)
    yield Case("landscapes.max_sat", (4, 18, 22), clauses, mx.landscapes.max_sat)
    yield Case(
        "landscapes.tsp, tours and critical_ratio",
        (3, 4, 5),
        lambda n, rng: rng.integers(1, 99, (n, n)),
        lambda table: ((E := mx.landscapes.tsp(table)).tours, E.critical_ratio()),
    )


def run(rule: str, beta: str, steps: int, E: mx.Landscape, **how: object) -> object:
    return mx.SimulatedAnnealing(E, beta, rule, **how).run(steps).probability("optimal")


def annealing_cases() -> Iterator[Case]:
    for kind in ("whole", "float"):
        build = partial(qubo, kind)
        for rule in ("metropolis", "barker", "threshold"):
            for name, beta in (("warm", "(1 + n)/50"), ("cold", "20 + n")):
                call = partial(run, rule, beta, 20)
                yield Case(
                    f"SimulatedAnnealing.run, {rule}, {name}, {kind}", (8, 16, 20), build, call
                )
        call = partial(run, "metropolis", "1.01**n/10", 1000)
        yield Case(f"SimulatedAnnealing.run, 1,000 steps, {kind}", (8, 13, 16), build, call)
        call = partial(run, "metropolis", "(1 + n)/50", 10, mu=0.1)
        yield Case(f"SimulatedAnnealing.run, multi-flip, {kind}", (4, 8, 10), build, call)
    methods = {
        "run, exact": (
            (3, 6, 9),
            lambda E: mx.SimulatedAnnealing(E, "log(n + 2)").run(5, exact=True),
        ),
        "run, digits": ((3, 6, 9), lambda E: mx.SimulatedAnnealing(E, "n/9").run(10, digits=20)),
    }
    for name, (sizes, call) in methods.items():
        yield Case(f"SimulatedAnnealing.{name}", sizes, partial(qubo, "whole"), call)
    analyses = {
        "stationary_distribution": lambda x: x.stationary_distribution().probability("optimal"),
        "hitting_times": lambda x: x.hitting_times("optimal"),
        "spectral_gap": methodcaller("spectral_gap"),
        "propagate": lambda x: x.propagate(mx.UNIFORM, 20),
    }
    for name, call in analyses.items():
        for beta, kind, sizes in ((0.1, "float", (4, 9, 12)), ("log(5/4)", "whole", (3, 5, 7))):
            yield Case(
                f"SimulatedAnnealing.chain().{name}, beta={beta}",
                sizes,
                partial(qubo, kind),
                lambda E, beta=beta, call=call: call(mx.SimulatedAnnealing(E, beta).chain()),
            )


def quantum_cases() -> Iterator[Case]:
    calls = {
        "hamiltonian": ("1/2", (3, 7, 9), methodcaller("hamiltonian")),
        "sparse_hamiltonian": (0.5, (3, 14, 18), methodcaller("sparse_hamiltonian")),
        "energy_gap, exact": ("2", (3, 6, 9), methodcaller("energy_gap")),
        "energy_gap, float": (2.0, (3, 12, 16), methodcaller("energy_gap")),
        "ground_energy, float": (2.0, (3, 12, 16), methodcaller("ground_energy")),
        "energies": ("2", (3, 6, 8), methodcaller("energies", 8)),
        "gaps": (1, (3, 9, 12), methodcaller("gaps", np.linspace(0, 9, 20))),
        "minimum_gap, exact": ("9*(1 - t)", (3, 5, 7), methodcaller("minimum_gap")),
        "minimum_gap, float": ("9*(1 - t)", (3, 9, 12), methodcaller("minimum_gap", 1.0)),
        "evolve": ("9*(1 - t/3)", (3, 11, 14), methodcaller("evolve", 3)),
        "evolve, imaginary": ("9/(1 + t)", (3, 10, 13), methodcaller("evolve", 3, imaginary=True)),
        "imaginary_time.gap_bound": ("2", (3, 5, 7), lambda x: x.imaginary_time("0.1").gap_bound()),
        "imaginary_time.matrix, float": (2.0, (3, 5, 7), lambda x: x.imaginary_time(0.1).matrix()),
        "shifted_power.gap_bound": ("2", (3, 5, 7), lambda x: x.shifted_power().gap_bound()),
        "shifted_power.hopf_kappa": ("2", (3, 6, 8), lambda x: x.shifted_power().hopf_kappa()),
        "shifted_power.eigenvalue_ratio": (
            "2",
            (3, 5, 7),
            lambda x: x.shifted_power().eigenvalue_ratio(),
        ),
    }
    for name, (gamma, sizes, call) in calls.items():
        yield Case(
            f"QuantumAnnealing.{name}",
            sizes,
            lambda L, rng, gamma=gamma: mx.QuantumAnnealing(qubo("whole", L, rng), gamma),
            call,
        )


def cases() -> Iterator[Case]:
    yield from landscape_cases()
    yield from annealing_cases()
    yield from quantum_cases()
