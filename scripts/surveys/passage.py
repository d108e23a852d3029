"""Structure, passage, lumping and results, on stored chains and on those of models."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

import markov_exact as mx
from surveys.case import Case
from surveys.inputs import dense_floats, dense_fractions, landscape, sparse_floats

Chain = mx.MarkovChain


def stored(matrix: Callable[..., Any], n: int, rng: np.random.Generator) -> Chain:
    return Chain(matrix(n, rng), labels={"goal": [n - 1]})


def path(n: int, rng: np.random.Generator) -> scipy.sparse.csr_array:
    """A lazy walk on a line."""
    rates = rng.integers(8, 32, n - 1) / 64
    stay = 1 - np.append(rates, 0) - np.append(0, rates)
    return scipy.sparse.diags_array([rates, stay, rates], offsets=[-1, 0, 1]).tocsr()


def descent(n: int, rng: np.random.Generator) -> scipy.sparse.csr_array:
    """Two jumps forward from each state, so that each is a class, and five states that absorb."""
    states = np.arange(n)
    targets = np.minimum(states[:, None] + rng.integers(1, 50, (n, 2)), n - 1)
    targets[-5:] = states[-5:, None]
    return scipy.sparse.csr_array(
        (np.full(2 * n, 0.5), (states.repeat(2), targets.ravel())), (n, n)
    )


def twins(n: int, rng: np.random.Generator) -> Chain:
    """A dense float chain that lumps into pairs."""
    return Chain(np.kron(dense_floats(n // 2, rng), np.full((2, 2), 0.5)), labels={"goal": [0, 1]})


def genetic(mu: Any, beta: Any, shape: tuple[int, int], rng: np.random.Generator) -> Chain:
    chain = mx.GeneticAlgorithm(landscape(shape[0], rng), shape[1], mu=mu, beta=beta).chain()
    chain.labels = {"goal": chain.labels["all_optimal"]}
    return chain


def annealer(beta: Any, bits: int, rng: np.random.Generator) -> Chain:
    chain = mx.SimulatedAnnealing(landscape(bits, rng), beta=beta).chain()
    chain.labels = {"goal": chain.labels["optimal"]}
    return chain


# For each input, the sizes for work that is a solve, and for work that gives a full matrix.
INPUTS: dict[str, tuple[Callable[..., Chain], tuple[Any, ...], tuple[Any, ...]]] = {
    "dense floats": (partial(stored, dense_floats), (10, 100, 1000), (10, 100, 600)),
    "dense Fractions": (partial(stored, dense_fractions), (5, 30, 100), (5, 20, 60)),
    "float path": (partial(stored, path), (10, 10**4, 10**5), (10, 100, 600)),
    "descent": (partial(stored, descent), (10, 10**4, 10**5), (10, 100, 600)),
    "sparse floats": (partial(stored, sparse_floats), (10, 300, 3000), (10, 100, 600)),
    "exact GA": (partial(genetic, "1/10", "log(2)"), ((2, 2), (2, 4), (3, 3)), ((2, 2), (2, 4))),
    "float GA": (partial(genetic, 0.1, 0.7), ((2, 2), (3, 3), (3, 5)), ((2, 2), (3, 3), (2, 5))),
    "symbolic GA": (partial(genetic, "mu", "log(2)"), ((1, 2), (2, 2)), ((1, 2), (2, 2))),
    "irrational SA": (partial(annealer, 1), (3, 6, 8), (3, 5, 6)),
    "float SA": (partial(annealer, 0.7), (3, 8, 11), (3, 7, 9)),
}


def ends(chain: Chain) -> tuple[Any, Any]:
    return chain.states[0], chain.states[-1]


def read(values: Any) -> None:
    values.mean(), values.to_numpy(), repr(values)
    with suppress(mx.InputError):  # with symbols there is no order
        values.largest(), values.smallest()


SOLVES: dict[str, Callable[[Chain], object]] = {
    "classes and period": lambda c: (
        c.communicating_classes(),
        c.recurrent_classes(),
        c.transient_classes(),
        c.is_irreducible(),
        c.is_aperiodic(),
    ),
    "cyclic_classes": Chain.cyclic_classes,
    "stationary_distributions, read": lambda c: read(c.stationary_distributions()[0]),
    "Distribution.probability": lambda c: c.limit_distribution(mx.UNIFORM).probability("goal"),
    "hitting_probabilities": lambda c: c.hitting_probabilities("goal"),
    "hitting_times, read": lambda c: read(c.hitting_times("goal")),
    "hitting_time_variances": lambda c: c.hitting_time_variances("goal"),
    "hitting_time_distribution": lambda c: c.hitting_time_distribution("goal", mx.UNIFORM, 50),
    "expected_rewards": lambda c: c.expected_rewards({c.states[1]: 2, c.states[2]: -3}, "goal"),
    "forward_committor": lambda c: c.forward_committor(*([x] for x in ends(c))),
    "backward_committor": lambda c: c.backward_committor(*([x] for x in ends(c))),
    "absorption_probabilities": Chain.absorption_probabilities,
    "absorption_times": Chain.absorption_times,
    "mean_return_times": Chain.mean_return_times,
    "limit_distribution": lambda c: c.limit_distribution(c.states[1]),
    "stationary_derivative": lambda c: c.stationary_derivative(
        {c.states[1]: dict(zip(ends(c), (1, -1), strict=True))}
    ),
    "is_reversible": Chain.is_reversible,
    "time_reversal": lambda c: c.time_reversal().hitting_times("goal"),
    "lump": Chain.lump,
}
MATRICES: dict[str, Callable[[Chain], object]] = {
    "matrix": Chain.matrix,
    "transitions": Chain.transitions,
    "to_networkx": Chain.to_networkx,
    "is_lumpable": lambda c: c.is_lumpable([c.states[:2], c.states[2:]]),
    "absorbing_fundamental_matrix": Chain.absorbing_fundamental_matrix,
    "ergodic_fundamental_matrix": Chain.ergodic_fundamental_matrix,
    "kemeny_constant": Chain.kemeny_constant,
}


def answer(call: Callable[[Chain], object], chain: Chain) -> None:
    with suppress(mx.NoUniqueAnswerError, mx.UndecidedError):
        call(chain)


def cases() -> Iterator[Case]:
    for calls, place in ((SOLVES, 0), (MATRICES, 1)):
        for name, call in calls.items():
            for kind, (build, *sizes) in INPUTS.items():
                yield Case(f"{name}, {kind}", sizes[place], build, partial(answer, call))
    yield Case("lump, dense floats in pairs", (10, 100, 1000), twins, Chain.lump)
    million = {name: SOLVES[name] for name in ("classes and period", "hitting_times, read", "lump")}
    million["expected_rewards of each state"] = lambda c: c.expected_rewards(
        np.linspace(1, 2, c.n_states), "goal"
    )
    for name, call in million.items():
        yield Case(f"{name}, long float path", (10, 10**5, 10**6), partial(stored, path), call)
