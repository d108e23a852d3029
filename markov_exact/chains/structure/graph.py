"""The support graph of an operator: its classes, periods and reachability. Indices only."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Array
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import first_states, in_order_of_appearance, require_listable
from markov_exact.linalg.matrices import SparseMatrix, select, to_dense
from markov_exact.linalg.solve.sparsity import components, is_small

if TYPE_CHECKING:
    from scipy.sparse import csr_array


_TINY = 24  # states up to which a few products cost less than a search


class Classes(NamedTuple):
    """Communicating classes, numbered in the order of their first states."""

    of_state: Array
    is_closed: Array  # for each class

    def members(self, numbers: Array) -> list[Array]:
        """Return the states of each of the given classes, in rising order."""
        if len(self.is_closed) == 1:
            return [np.arange(len(self.of_state)) for _ in numbers]
        order = np.argsort(self.of_state, kind="stable")
        bounds = np.searchsorted(self.of_state[order], np.arange(len(self.is_closed) + 1))
        return [order[bounds[k] : bounds[k + 1]] for k in numbers]

    def recurrent(self) -> list[Array]:
        """Return the states of each closed class."""
        return self.members(np.flatnonzero(self.is_closed))


def is_known_primitive(operator: TransitionOperator) -> bool:
    """Return whether the chain is irreducible and aperiodic for a reason cheaper than a search."""
    if operator.is_primitive or operator.is_positive:
        return True
    return operator.size <= _TINY and operator.cached("primitive", lambda: _is_primitive(operator))


def _is_primitive(operator: TransitionOperator) -> bool:
    """By Wielandt's bound, if any power is positive then every one from (n - 1)**2 + 1 on is."""
    reach = to_dense(operator.support(), FLOATS)
    for _ in range(((operator.size - 1) ** 2).bit_length()):
        if np.count_nonzero(reach := reach.dot(reach)) == reach.size:
            return True
    return False


def edges(operator: TransitionOperator) -> SparseMatrix:
    """Return the support in compressed rows."""

    def build() -> SparseMatrix:
        support = operator.support()
        if isinstance(support, SparseMatrix):
            return support
        columns = np.flatnonzero(support) % operator.size
        indptr = np.append(0, np.cumsum(np.count_nonzero(support, axis=1)))
        return SparseMatrix(np.ones(len(columns), dtype=bool), columns, indptr, operator.size)

    return operator.cached("edges", build)


def adjacency(operator: TransitionOperator) -> csr_array[Any]:
    """Return the support as a SciPy matrix."""
    return operator.cached("adjacency", lambda: edges(operator).to_scipy())


def depths(graph: SparseMatrix, roots: Array, allowed: Array | None = None) -> Array:
    """Return the fewest edges from any of `roots`, entering only `allowed` states; or else inf."""
    if not is_small(graph):
        from scipy.sparse.csgraph import dijkstra

        graph = graph if allowed is None else select(graph, allowed[graph.indices])
        lengths = graph.with_data(np.ones(len(graph.data))).to_scipy()
        return np.asarray(dijkstra(lengths, indices=roots, min_only=True))
    moves, steps = to_dense(graph, FLOATS), np.full(len(graph), np.inf)
    is_open, level = np.ones(len(graph), bool) if allowed is None else allowed.copy(), 0
    while len(roots):
        steps[roots], is_open[roots] = level, False
        roots, level = np.flatnonzero(moves[roots].any(axis=0) & is_open), level + 1
    return steps


def classes(operator: TransitionOperator) -> Classes:
    """Return the communicating classes."""
    return operator.cached("classes", lambda: _classes(operator))


def _classes(operator: TransitionOperator) -> Classes:
    if is_known_primitive(operator):
        require_listable(operator.size)
        return Classes(np.zeros(operator.size, dtype=np.int8), np.array([True]))
    graph = edges(operator)
    of_state = in_order_of_appearance(components(graph))
    sources = of_state[graph.rows()]
    is_closed = np.ones(of_state.max() + 1, dtype=bool)
    is_closed[sources[sources != of_state[graph.indices]]] = False
    return Classes(of_state, is_closed)


def phases(operator: TransitionOperator) -> tuple[list[int], Array]:
    """Return the period of each closed class, and each recurrent state's place in its cycle.

    A class's first state is at place 0, and each step adds 1 modulo the period.
    """
    if is_known_primitive(operator):
        return [1], classes(operator).of_state
    graph, found = edges(operator), classes(operator)
    roots = first_states(found.of_state)[found.is_closed]
    recurrent = found.is_closed[found.of_state]
    levels = np.where(recurrent, depths(graph, roots), 0).astype(np.int64)
    # The period is the gcd, over a class's edges, of how far each is from adding one level.
    sources, targets = graph.rows(), graph.indices
    sources, targets = sources[recurrent[sources]], targets[recurrent[sources]]
    periods = np.zeros(len(found.is_closed), dtype=np.int64)
    np.gcd.at(periods, found.of_state[sources], levels[sources] + 1 - levels[targets])
    places = levels % np.maximum(periods, 1)[found.of_state]
    return periods[found.is_closed].tolist(), places
