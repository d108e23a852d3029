"""Quantum annealing in real time against QuTiP, and the reach of the gap in floats."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from scipy import sparse

import markov_exact as mx
from benchmarks.harness import Row

TIME, GAMMA0, POINTS, ACCURACY = 10, 3, 100, 1e-7
# At tolerances that just leave the final law within ACCURACY in total variation, vern7 and dop853
# are about equally quick, and ahead of vern9, adams and tsit5.
QUTIP_OPTIONS = {"method": "vern7", "atol": 5e-10, "rtol": 5e-8, "nsteps": 10**7}


@cache
def spin_glass(L: int, seed: int) -> np.ndarray:
    """Return the energies of a Sherrington-Kirkpatrick instance in a random field."""
    rng = np.random.default_rng(seed)
    couplings = np.triu(rng.standard_normal((L, L)), 1) / np.sqrt(L)
    landscape = mx.Landscape.from_ising(rng.standard_normal(L) / 2, couplings)
    return landscape.levels.floats()[landscape.ranks]


def ours(L: int, seed: int, tolerance: float = ACCURACY) -> np.ndarray:
    model = mx.QuantumAnnealing(spin_glass(L, seed), f"{GAMMA0}*(1 - t/{TIME})")
    return model.evolve(TIME, points=POINTS, tolerance=tolerance).final.to_numpy()


@cache
def qutip_problem(L: int, seed: int):
    """Build the peer's operators ahead of the clock. Shifting H to the state's energy helps it."""
    import qutip

    size = 2**L
    columns = (np.arange(size)[:, None] ^ (1 << np.arange(L))).ravel()
    flips = sparse.csr_matrix((np.ones(size * L), columns, L * np.arange(size + 1)))
    energies = spin_glass(L, seed)
    fixed = qutip.Qobj(sparse.diags(energies - energies.min())).to("csr")
    field = qutip.Qobj(L * sparse.identity(size) - flips).to("csr")
    hamiltonian = qutip.QobjEvo([fixed, [field, lambda t: GAMMA0 * (1 - t / TIME)]])
    return hamiltonian, qutip.Qobj(np.full(size, size**-0.5))


def theirs(L: int, seed: int, options: dict = QUTIP_OPTIONS) -> np.ndarray:
    import qutip

    times = np.linspace(0, TIME, POINTS + 1)
    result = qutip.sesolve(*qutip_problem(L, seed), times, options=options)
    return np.abs(result.final_state.full().ravel()) ** 2


def agree(L: int, seed: int, *laws: np.ndarray) -> bool:
    """Both must be within ACCURACY of a far tighter run."""
    truth = ours(L, seed, 1e-12)
    return all(np.abs(law - truth).sum() / 2 <= ACCURACY for law in laws)


def gap(L: int, seed: int) -> float:
    return mx.QuantumAnnealing(spin_glass(L, seed), 1.0).energy_gap()


def rows(seed: int) -> Iterator[Row]:
    for L, target in ((8, None), (14, 2)):
        yield Row(
            "Quantum real-time run, equal accuracy",
            f"{L} spins",
            "QuTiP sesolve",
            target,
            partial(ours, L, seed),
            partial(theirs, L, seed),
            partial(agree, L, seed),
        )
    for L in (14, 20):
        yield Row(
            "Quantum gap in floats",
            f"{L} spins",
            "",
            None,
            partial(gap, L, seed),
            None,
            lambda found, _: found > 0,
        )
