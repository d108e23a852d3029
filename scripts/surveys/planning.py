"""Plans, the true number of generations, comparisons, tracking and the report's closed forms."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from inspect import signature
from operator import attrgetter

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import landscape

_COOLING = {"mu": "(1 + n)**(-1/4) / 4", "beta": "log(1/mu)"}
_SERIES = attrgetter(
    "error",
    "drift",
    "failure",
    "stationary_failure",
    "overlap",
    "recursion_bound",
    "unrolled_bound",
    "drift_bound",
    "stationary_failure_bound",
    "failure_bound",
)


def _genetic(shape, rng, **parameters):
    return mx.GeneticAlgorithm(landscape(shape[0], rng), shape[1], **parameters)


def _same(size, _rng):
    return size


def _every_bound(mu, L):
    values = {"d": 2 * L * L, "L": L, "M": 2 * L, "J": 2 * L, "n": 1000, "mu": mu, "beta": 3}
    values |= {"delta": 1, "epsilon": "1/100", "b": 1, "q0": 1}
    for bound in vars(mx.bounds).values():
        if isinstance(bound, mx.bounds.ClosedForm):
            bound(*(values[name] for name in signature(bound).parameters))


def cases() -> Iterator[Case]:
    yield Case("plan", (2, 6, 60), _same, lambda L: mx.plan(L, L + 1, delta=1, epsilon="0.01"))
    yield Case("guarantees", (2, 20, 200), _same, lambda L: mx.guarantees(L, 2 * L, "0.1", 1, 1))
    for mu in ("1/10", 0.1, "exp(-2)"):
        yield Case(f"bounds, mu = {mu}", (1, 2, 10), _same, partial(_every_bound, mu))
    for mu, beta in (("1/100", "log(4)"), ("1e-9", 3), (0.01, 1.0)):
        yield Case(
            f"least_generations, mu = {mu}",
            ((1, 2), (2, 4), (3, 4)),
            partial(_genetic, mu=mu, beta=beta),
            partial(mx.least_generations, epsilon="1/20"),
        )

    def limit(shape, rng):
        energies = rng.permutation(2 ** shape[0]).tolist()  # never flat, where success is certain
        model = mx.GeneticAlgorithm(energies, shape[1], mu="1/10", beta="log(2)")
        success = model.chain().stationary_distribution().probability("has_optimum")
        return model, 1 - success

    yield Case(
        "least_generations, at the limit",
        ((1, 2), (2, 3), (2, 5)),
        limit,
        lambda asked: mx.least_generations(*asked),
    )
    for name, parameters in {"fixed": {"mu": "1/10", "beta": 1}, "cooling": _COOLING}.items():
        yield Case(
            f"compare, {name}",
            (20, 1000, 10_000),
            lambda budget, rng: (landscape(3, rng), budget),
            lambda asked, how=parameters: repr(mx.compare(*asked, M=3, **how)),
        )
        for how, sizes in (({}, (3, 100, 1000)), ({"digits": 12}, (3, 10, 100))):
            yield Case(
                f"track, {name}{', digits' * bool(how)}",
                sizes,
                lambda steps, rng, given=parameters: (_genetic((2, 3), rng, **given), steps),
                lambda asked, how=how: _SERIES(mx.track(*asked, **how)),
            )
    yield Case(
        "track, exact",
        (3, 10, 100),
        lambda steps, rng: (_genetic((2, 2), rng, mu="1/(4 + n)", beta="log(2)"), steps),
        lambda asked: _SERIES(mx.track(*asked, exact=True)),
    )
    yield Case(
        "track, annealer",
        (2, 5, 8),
        lambda bits, rng: mx.SimulatedAnnealing(landscape(bits, rng), "log(2 + n)/3"),
        lambda model: attrgetter("error", "unrolled_bound")(mx.track(model, 100)),
    )
