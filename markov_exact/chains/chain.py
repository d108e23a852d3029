"""`MarkovChain`: the public face of any finite chain."""

from __future__ import annotations

import html
import numbers
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Arithmetic, Array
from markov_exact.arithmetic.encoding import html_cell
from markov_exact.arithmetic.evaluation import evaluate
from markov_exact.arithmetic.values import Number, publish_array
from markov_exact.chains.facade.building import BuildingMethods
from markov_exact.chains.facade.coefficients import CoefficientMethods
from markov_exact.chains.facade.data import DataMethods
from markov_exact.chains.facade.drift import DriftMethods
from markov_exact.chains.facade.long_run import LongRunMethods
from markov_exact.chains.facade.lumping import LumpingMethods
from markov_exact.chains.facade.mixing import MixingMethods
from markov_exact.chains.facade.named_matrices import named_matrix
from markov_exact.chains.facade.orders import OrderMethods
from markov_exact.chains.facade.quasi_stationary import QuasiStationaryMethods
from markov_exact.chains.facade.rewards import RewardMethods
from markov_exact.chains.facade.spectrum import SpectrumMethods
from markov_exact.chains.facade.structure import StructureMethods
from markov_exact.chains.facade.substitution import SubstitutionMethods
from markov_exact.chains.facade.trees import TreeMethods
from markov_exact.chains.input.matrix_input import is_by_columns, read_matrix
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.structure.graph import edges
from markov_exact.chains.structure.rounded_input import on_support
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.matrices import require_dense_fits

_SHOWN_AS_TABLE = 12
_START = "start_law"  # a graph's attribute; "start" is taken by time-stamped graphs


class MarkovChain(
    BuildingMethods,
    StructureMethods,
    LongRunMethods,
    RewardMethods,
    QuasiStationaryMethods,
    DriftMethods,
    MixingMethods,
    SpectrumMethods,
    CoefficientMethods,
    LumpingMethods,
    TreeMethods,
    OrderMethods,
    SubstitutionMethods,
    DataMethods,
):
    """A finite Markov chain whose answers are exact, proven intervals, or floats good to 9 digits.

    Parameters
    ----------
    matrix
        Nested lists, a numpy or scipy.sparse array, a sympy or flint matrix, a DataFrame, or
        ``{state: {next state: probability}}``. Text such as "1/3" or "0.1" is exact.
    states : optional
        The names of the states, in matrix order; 0, 1, ... by default.
    labels : optional
        Named collections of states, for use as targets.
    rewards : optional
        For each name, what a step out of each state earns: a mapping or a list.
    convention : "rows" or "columns"
        Which of the two hold the moves out of a state. By default rows do, and a matrix that
        shows signs of the other layout is refused.
    normalize : bool
        Divide each row by its sum, to accept counts or rounded probabilities.
    absorbing : bool or list
        Let a state with no way out stay put. A list names all such states.
    start : optional
        Where `first_passage` and samples begin: a state, a mapping from states to
        probabilities, or `UNIFORM`.

    Examples
    --------
    >>> chain = MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]], states=["a", "b"])
    >>> chain.stationary_distribution()
    Distribution({'a': 2/5, 'b': 3/5})
    """

    def __init__(
        self,
        matrix: Any,
        states: Iterable[Hashable] | None = None,
        labels: Mapping[str, Iterable[Any]] | None = None,
        rewards: Mapping[str, Any] | None = None,
        *,
        convention: str | None = None,
        normalize: bool = False,
        absorbing: bool | Collection[Hashable] = False,
        start: Any = UNIFORM,
    ) -> None:
        reading = Reading(convention, normalize, absorbing)
        self.operator, self.states = read_matrix(matrix, states, reading)
        self.labels, self.rewards, self.start = labels, rewards, start

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        weight: str | None = "weight",
        labels: Mapping[str, Iterable[Any]] | None = None,
        *,
        convention: str | None = None,
        normalize: bool = False,
        absorbing: bool | Collection[Hashable] = False,
    ) -> Self:
        """Return the chain whose probabilities are the edges' `weight` attributes.

        Parameters
        ----------
        graph
            A networkx `Graph`, whose edges count both ways, or a `DiGraph`.
        weight : str or None
            The attribute. With `normalize`, None or a graph with no numbers gives the random walk.
        labels, convention, normalize, absorbing
            As for `MarkovChain`. By columns, moves go against the edges.

        Returns
        -------
        MarkovChain
            On the nodes, in the graph's order.

        Examples
        --------
        >>> import networkx
        >>> walk = MarkovChain.from_networkx(networkx.path_graph(3), normalize=True)
        >>> walk.stationary_distribution()
        Distribution({0: 1/4, 1: 1/2, 2: 1/4})
        """
        if not hasattr(graph, "is_multigraph") or graph.is_multigraph():
            raise InputError("Give a networkx Graph or DiGraph, with parallel edges merged.")
        edges = graph.edges(data=True)
        has_numbers = any(
            isinstance(x, numbers.Number) for *_, edge in edges for x in edge.values()
        )
        is_walk = normalize and (weight is None or (weight == "weight" and not has_numbers))
        for source, target, edge in () if is_walk else edges:
            if weight not in edge:
                raise InputError(
                    f"The edge from {excerpt(source)} to {excerpt(target)} has no {weight!r}; "
                    "name the attribute with weight=, or pass weight=None and normalize=True for "
                    "the random walk."
                )
        rows = {x: {y: edge.get(weight, 1) for y, edge in graph.adj[x].items()} for x in graph}
        labels = graph.graph.get("labels") if labels is None else labels
        return cls(
            rows,
            labels=labels,
            convention=convention,
            normalize=normalize,
            absorbing=absorbing,
            start=graph.graph.get(_START, UNIFORM),
        )

    def matrix(self, convention: str = "rows", *, digits: int | None = None) -> Array:
        """Return the full matrix, in state order.

        Parameters
        ----------
        convention : "rows" or "columns"
            Which of the two hold the moves out of a state.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        ndarray
            Of float64 for floats, and otherwise of exact objects.

        Raises
        ------
        TooLargeError
            If it does not fit in memory.

        Examples
        --------
        >>> MarkovChain([["1/2", "1/2"], [0, 1]]).matrix()[0]
        array([Exact(1, 2), Exact(1, 2)], dtype=object)
        """
        by_columns = is_by_columns(convention)
        reduction = reduced(self.operator, Preserves.ENTRIES)
        if not reduction.is_trivial:
            require_dense_fits(self.n_states, self.n_states, FLOATS)  # or pointers, as large

        def entries(arithmetic: Arithmetic) -> Array:
            small = reduction.small.dense(arithmetic)
            return (
                small
                if reduction.is_trivial
                else small / arithmetic.array(reduction.partition.sizes)
            )

        matrix = publish_array(evaluate(entries, self.operator, digits, what="The matrix"))
        if not reduction.is_trivial:
            blocks = reduction.partition.assignment()
            matrix = matrix[np.ix_(blocks, blocks)]
        return matrix.T if by_columns else matrix

    def transitions(self, *, digits: int | None = None) -> list[tuple[Any, Any, Number]]:
        """Return every transition that can happen.

        Parameters
        ----------
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        list of tuple
            A state, the next state and the probability, row by row.

        Examples
        --------
        >>> MarkovChain({"a": {"b": 1}, "b": {"a": 1}}).transitions()
        [('a', 'b', Exact(1, 1)), ('b', 'a', Exact(1, 1))]
        """
        return list(self._transitions(digits, entry_bytes=120))

    def _transitions(self, digits: int | None, entry_bytes: int) -> Iterator[tuple[Any, Any, Any]]:
        operator, reduction = self.operator, reduced(self.operator, Preserves.ENTRIES)
        count = operator.n_entries
        own_bytes = 180 if reduction.is_trivial else 40  # states of a block share their numbers
        require_affordable(
            f"Listing {magnitude(count)} transitions", memory=(entry_bytes + own_bytes) * count
        )
        sources, targets = edges(operator).rows(), edges(operator).indices

        def probabilities(arithmetic: Arithmetic) -> Array:
            return on_support(operator, operator.probabilities(arithmetic)).data

        if reduction.is_trivial:
            values = publish_array(evaluate(probabilities, operator, digits, what="The matrix"))
        else:
            values = self.matrix(digits=digits)[sources, targets]
        names = np.fromiter(self.states, object)
        return zip(names[sources].tolist(), names[targets].tolist(), values.tolist(), strict=True)

    def to_float(self) -> Self:
        """Return the same chain, answering in floats good to 9 digits.

        Returns
        -------
        MarkovChain
            It keeps the exact entries, so `digits` still gives intervals about them.

        Examples
        --------
        >>> MarkovChain([["1/2", "1/2"], [0, 1]]).to_float().hitting_times([1])[0]
        2.0
        """
        floats = self.operator.as_float()
        return self.from_operator(floats, self.states, self.labels, self.rewards, self.start)

    def to_pandas(self, matrix: Array | None = None) -> Any:
        """Return the chain's matrix, or another that it gave, as a DataFrame with the names.

        Parameters
        ----------
        matrix : optional
            A result such as `ergodic_fundamental_matrix`, on all states, or
            `absorbing_fundamental_matrix`, on the transient ones.

        Returns
        -------
        DataFrame
            With the states as its index and its columns.

        Raises
        ------
        InputError
            If `matrix` has neither shape, or pandas is not installed.

        Examples
        --------
        >>> chain = MarkovChain({"a": {"a": "1/2", "b": "1/2"}, "b": {"b": 1}})
        >>> chain.to_pandas().loc["a", "b"]
        Exact(1, 2)
        >>> chain.to_pandas(chain.absorbing_fundamental_matrix())
           a
        a  2
        """
        return named_matrix(self.matrix() if matrix is None else matrix, self.operator, self.states)

    def to_networkx(self, weight: str = "weight") -> Any:
        """Return the chain as a graph, which `from_networkx` reads back.

        Parameters
        ----------
        weight : str
            The attribute that holds each transition's probability.

        Returns
        -------
        networkx.DiGraph
            With the labels and the start as attributes of the graph.

        Examples
        --------
        >>> MarkovChain([["1/2", "1/2"], [0, 1]]).to_networkx().edges[0, 1]
        {'weight': Exact(1, 2)}
        """
        import networkx

        transitions = self._transitions(None, entry_bytes=350)
        graph = networkx.DiGraph(labels={name: list(part) for name, part in self.labels.items()})
        if self.start is not UNIFORM:
            graph.graph[_START] = self.start
        graph.add_nodes_from(self.states)
        graph.add_weighted_edges_from(transitions, weight=weight)
        return graph

    def __repr__(self) -> str:
        labels = f", labels {', '.join(map(repr, self.labels))}" if self.labels else ""
        count = f"{magnitude(self.n_states)} state{'s' * (self.n_states != 1)}"
        return f"<MarkovChain: {count}, {self.kind}{labels}>"

    def _repr_html_(self) -> str:
        caption = html.escape(repr(self)[1:-1])
        if self.n_states > _SHOWN_AS_TABLE:
            return f"<p>{caption}</p>"
        names = [f"<th><code>{html.escape(str(state))}</code></th>" for state in self.states]
        rows = "".join(
            f"<tr>{name}{''.join(map(html_cell, row))}</tr>"
            for name, row in zip(names, self.matrix().tolist(), strict=True)
        )
        header = f"<tr><th>from \\ to</th>{''.join(names)}</tr>"
        return f"<table><caption>{caption}</caption>{header}{rows}</table>"
