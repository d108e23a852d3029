"""Random draws of start states, of matrix entries and of paths."""

from __future__ import annotations

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Singletons, require_listable
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.linalg.matrices import SparseMatrix

_STEP_SECONDS = 1e-5


def require_numbers(kind: Kind) -> None:
    """Refuse a model or a start that has symbols."""
    refuse_symbols(kind, "Sampling, in which only a schedule's n may stay free,")


def draw_start(start: Start, runs: int, rng: np.random.Generator) -> Array:
    """Return the index of each run's first state."""
    require_numbers(start.kind)
    size = start.partition.n_states
    if start.blocks is None or start.weights is None:
        if size >= 2**63:
            require_listable(size)
        return rng.integers(size, size=runs)
    if isinstance(start.partition, Singletons):
        indices, weights = start.blocks, LOOSE_FLOATS.array(start.weights / start.weights.sum())
    else:
        require_listable(size)
        indices, weights = np.arange(size), start.masses(Singletons(size), LOOSE_FLOATS)
    return indices.take(rng.choice(len(indices), runs, p=weights / weights.sum()))


class Rows:
    """Draws from rows of probabilities, laid end to end. Row i begins at ``starts[i]``."""

    def __init__(self, chances: Array, starts: Array, outcomes: Array) -> None:
        self._outcomes, self._starts = outcomes, starts
        self._ends = np.append(starts[1:], len(chances))
        self._totals = np.concatenate([[0], np.cumsum(chances)])

    @classmethod
    def of(cls, operator: TransitionOperator) -> Rows:
        """Return the rows of a chain."""
        require_numbers(operator.kind)
        matrix = operator.probabilities(LOOSE_FLOATS)
        if isinstance(matrix, SparseMatrix):
            return cls(matrix.data, matrix.indptr[:-1], matrix.indices)
        rows, columns = np.nonzero(matrix)
        return cls(matrix[rows, columns], np.searchsorted(rows, range(len(matrix))), columns)

    def draw(self, rows: Array, rng: np.random.Generator) -> Array:
        """Return one outcome of each of `rows`."""
        starts, ends = self._starts[rows], self._ends[rows]
        low = self._totals[starts]
        points = low + rng.random(len(rows)) * (self._totals[ends] - low)
        places = np.searchsorted(self._totals, points, side="right") - 1
        return np.asarray(self._outcomes[np.minimum(places, ends - 1)])


def sample_path(
    operator: TransitionOperator, start: Start, steps: int, rng: np.random.Generator
) -> Array:
    """Return the indices of the states at steps 0 to `steps` of one run."""
    task = f"A path of {magnitude(steps)} steps"
    seconds = min(steps, 10**100) * _STEP_SECONDS
    require_affordable(task, memory=100 * steps, seconds=seconds, way_out="take fewer steps")
    rows, path = Rows.of(operator), np.empty(steps + 1, np.int64)
    path[:1] = draw_start(start, 1, rng)
    for step in watched(range(steps)):
        path[step + 1 : step + 2] = rows.draw(path[step : step + 1], rng)
    return path
