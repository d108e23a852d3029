"""What the pattern of sparse rates says about the cost of solving them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.matrices import SparseMatrix

SMALL_COMPONENT = 16
SMALL_GRAPH = 150  # states


def is_small(graph: SparseMatrix) -> bool:
    """Return whether a search on the full matrix is quick, and so spares the wait for SciPy."""
    size = len(graph)
    return size <= SMALL_GRAPH or (size <= 2 * SMALL_GRAPH and size**2 < 20 * len(graph.data))


def components(rates: SparseMatrix) -> Array:
    """Number the strongly connected components so that no rate leads to a higher number.

    SciPy's depth-first search (Pearce's) numbers a component only after all that it leads to.
    """
    if is_small(rates):
        reach, known = np.eye(len(rates), dtype=bool), 0
        reach[rates.rows(), rates.indices] = True
        while known < (known := int(np.count_nonzero(reach))) < reach.size:
            paths = reach.astype(np.float32)  # for BLAS
            reach = paths @ paths > 0
        # A component reaches more states than any other that it leads to.
        ranks = reach.sum(axis=1) * len(rates) + (reach & reach.T).argmax(axis=1)
        return np.asarray(np.unique(ranks, return_inverse=True)[1])
    from scipy.sparse.csgraph import connected_components

    graph = rates.with_data(np.ones(len(rates.data))).to_scipy()
    return connected_components(graph, connection="strong")[1]


class Sparsity(NamedTuple):
    """The states of the largest `component`, and the usual `width` of a cut through the graph.

    If all components are small, `order` makes the rates block triangular, so that nothing fills in.
    """

    component: int
    width: float
    order: Array | None

    @classmethod
    def of(cls, rates: SparseMatrix) -> Sparsity:
        """Measure the width as the band that the ordering of Cuthill and McKee leaves."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        labels = components(rates)
        if (largest := int(np.bincount(labels).max())) <= SMALL_COMPONENT:
            return cls(largest, 1, np.argsort(labels, kind="stable"))
        graph = rates.with_data(np.ones(len(rates.data), np.int8)).to_scipy()
        graph = graph + graph.T
        # A few hubs, such as the state after a reset, cost little if they are eliminated last.
        degrees = np.diff(graph.indptr)
        if (is_hub := degrees > 20 * degrees.mean()).any():
            graph = graph[~is_hub][:, ~is_hub]
        places = np.empty(graph.shape[0], np.int32)
        places[reverse_cuthill_mckee(graph, symmetric_mode=True)] = np.arange(len(places))
        linked = np.flatnonzero(np.diff(graph.indptr))
        bands = places[linked] - np.minimum.reduceat(places[graph.indices], graph.indptr[linked])
        width = np.sqrt(np.square(np.maximum(bands, 0), dtype=float).sum() / len(places))
        return cls(largest, float(1 + width + is_hub.sum()), None)
