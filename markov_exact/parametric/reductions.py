"""The small chain on which each named quantity is found, with masks of the states it is about."""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Array
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.passage.first_passage import reduced_from
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.state_sets import StateSet, read_target
from markov_exact.modelling.subject import Subject
from markov_exact.parametric.reach import OutOfReach

# The label of each stationary mass, if it is not the target, and whether the mass lies inside it.
MASSES = {
    "pi_target": (None, True),
    "pi_outside_target": (None, False),
    "pi_optimal": ("optimal", True),
    "pi_has_optimum": ("has_optimum", True),
    "pi_no_optimum": ("has_optimum", False),
    "pi_all_optimal": ("all_optimal", True),
}
# Whether each is the greatest chance of leaving a set from an optimum, or the least of entering it.
FLOWS = {
    "entry_probability": (False, "has_optimum"),
    "exit_probability": (True, "has_optimum"),
    "all_optimal_exit_probability": (True, "all_optimal"),
}


def for_mass(name: str, subject: Subject) -> tuple[Reduction, Array]:
    """Return a chain that keeps one of the `MASSES`, and the states that have that mass."""
    (label, is_inside), chain = MASSES[name], subject.chain
    states = read_target(label, chain.states, chain.labels) if label else subject.target
    found = reduced(chain.operator, Preserves.STATIONARY, [states])
    return found, _mask(states, found) == is_inside


def for_passage(subject: Subject, is_worst: bool) -> tuple[Reduction, Array, Array | None]:
    """Return a chain that keeps the passage, its target, and the exact mass of each at the start.

    The worst start has no masses.
    """
    chain, target = subject.chain, subject.target
    if is_worst:
        found = reduced(chain.operator, Preserves.PASSAGE, [target])
        return found, _mask(target, found), None
    start = read_start(chain.start, chain.states)
    found = reduced_from(chain.operator, start, target)
    return found, _mask(target, found), start.masses(found.partition, FUNCTIONS)


def for_flow(name: str, subject: Subject) -> tuple[Reduction, Array, Array]:
    """Return a chain that keeps one of the `FLOWS`, and where that starts and ends."""
    from_optimum, label = FLOWS[name]
    sets = getattr(subject.model, "optimal_populations", subject.chain.labels)
    holding, other = sets["has_optimum"], sets[label]
    found = reduced(subject.chain.operator, Preserves.PASSAGE, [holding, other])
    sources, targets = _mask(holding, found), _mask(other, found)
    if sources.all() and not from_optimum:
        raise OutOfReach("every population holds an optimum")
    return (found, sources, ~targets) if from_optimum else (found, ~sources, targets)


def _mask(states: StateSet, reduction: Reduction) -> Array:
    blocks = states.whole_blocks(reduction.partition)
    assert blocks is not None  # the reduction was asked to keep the set
    return np.isin(np.arange(reduction.small.size), blocks)
