"""`StateValues` and `Distribution`: results with one number for each state."""

from __future__ import annotations

import html
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.encoding import html_cell, number_text
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.lowest_terms import LowestTerms
from markov_exact.arithmetic.values import Number, Quotient, at_most_one, extreme, publish_array
from markov_exact.caching import cached_property
from markov_exact.chains.array_protocol import StateArray
from markov_exact.chains.expectation import expectation, kind_of
from markov_exact.chains.foreign_callers import is_matplotlib
from markov_exact.chains.input.rewards import RewardLevels
from markov_exact.chains.partitions import Partition, Singletons
from markov_exact.chains.read_only import ReadOnly
from markov_exact.chains.state_sets import StateSet, read_target
from markov_exact.chains.states import States, preview
from markov_exact.chains.symbol_values import SymbolValues, as_expression, symbols_of
from markov_exact.errors import InputError, NoUniqueAnswerError, UnknownNameError, unknown_name
from markov_exact.limits import checkpoint, magnitude
from markov_exact.linalg.rounding.float_step import ERROR_ALLOWED

_TABLE_ROWS = 32


class StateValues(ReadOnly, Mapping[Any, Number], StateArray):
    """A read-only mapping from each state to a number; to numpy, the array of the numbers.

    Analyses return it. A loop, `list`, `sum`, `max` and `np.fromiter` see the states, as with a
    dict. In arithmetic, an operand that has names is matched by name or refused. Plots take the
    values in state order. For bar plots and ``frame @ values`` it has to look at which library is
    calling; `to_numpy` and `to_pandas` do not depend on that.

    Examples
    --------
    >>> from markov_exact import MarkovChain
    >>> times = MarkovChain([["2/3", "1/3"], [0, 1]], ["a", "b"]).hitting_times(["b"])
    >>> times["a"], times.largest(), times.mean()
    (Exact(3, 1), Exact(3, 1), Exact(3, 2))
    """

    states: States
    entries: Quotient  # one value for each block of `partition`, shared by the block's states
    partition: Partition
    # Rounded values of both signs may cancel in their average, so this computes it afresh.
    _mean: Callable[[], Number] | None
    _published: dict[int, Number]

    def __init__(
        self,
        states: States,
        entries: Quotient,
        partition: Partition | None = None,
        mean: Callable[[], Number] | None = None,
    ) -> None:
        partition = Singletons(states.size) if partition is None else partition
        # In one call, since a check on each assignment would weigh on a small chain.
        vars(self).update(
            states=states, entries=entries, partition=partition, _mean=mean, _published={}
        )

    def __getitem__(self, state: Any) -> Number:
        try:
            place = self.states.index(state)
        except UnknownNameError:
            if isinstance(state, slice) or getattr(state, "ndim", 0) > 0:
                raise UnknownNameError(
                    "A result takes one state as its subscript; for a mask or a slice, and in "
                    "pandas' own methods, use its to_pandas()."
                ) from None
            raise
        return self.of_block(self.partition.block_of(place))

    def of_block(self, block: int) -> Number:
        """Return the number of each state in one block."""
        if self.entries.numerators.dtype != object:
            return self.entries.entry(block, self._share(block))
        if block not in self._published:
            checkpoint()
            self._published[block] = self._reducer.entry(block, self._share(block))
        return self._published[block]

    @cached_property
    def _reducer(self) -> LowestTerms | Quotient:
        return LowestTerms.of(self.entries) or self.entries

    def _share(self, block: int) -> int:
        """Return the number of states among which a block's entry is divided."""
        return 1

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_numpy() if is_matplotlib(sys._getframe(1)) else self.states)

    def __len__(self) -> int:
        return self.states.size

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return ~equal if hasattr(equal, "shape") else not equal

    def __bool__(self) -> bool:
        return True

    def __contains__(self, state: object) -> bool:
        return state in self.states

    def to_numpy(self) -> Array:
        """Return the numbers in state order: float64 for floats, exact objects otherwise.

        Returns
        -------
        numpy.ndarray
            One entry for each state.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> times = MarkovChain([["1/2", "1/2"], [0, 1]]).hitting_times([1])
        >>> times.to_numpy()
        array([Exact(2, 1), Exact(0, 1)], dtype=object)
        """
        if isinstance(self.partition, Singletons):
            return self._by_block()
        blocks = self.partition.assignment()
        return self._by_block().take(blocks)

    def to_pandas(self) -> Any:
        """Return the numbers as a pandas Series, indexed by the states.

        Returns
        -------
        pandas.Series
            With exact numbers kept as objects; ``astype(float)`` rounds them.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> times = MarkovChain([["1/2", "1/2"], [0, 1]]).hitting_times([1])
        >>> times.to_pandas().to_dict()
        {0: Exact(2, 1), 1: Exact(0, 1)}
        """
        try:
            import pandas
        except ImportError:
            raise InputError("to_pandas needs pandas; install it, or call to_numpy().") from None
        return pandas.Series(self.to_numpy(), pandas.Index(self.states, tupleize_cols=False))

    def mean(self) -> Number:
        """Return the average over all states: the expected value from a uniform start.

        Returns
        -------
        number
            Of the values' own kind.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> times = MarkovChain([["1/2", "1/2"], [0, 1]]).hitting_times([1])
        >>> times.mean()
        Exact(1, 1)
        """
        if self._mean is not None:
            return self._mean()
        blocks = np.arange(self.partition.n_blocks)
        if isinstance(self.partition, Singletons):
            return self.entries.total(blocks, share=self.states.size)
        sizes = enumerate(self.partition.sizes)
        shares = (fmpq(size // self._share(block), self.states.size) for block, size in sizes)
        return self.entries.total(blocks, np.fromiter(shares, object))

    def largest(self) -> Number:
        """Return the largest number of any state.

        Returns
        -------
        number
            The value, not its state.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> times = MarkovChain([["1/2", "1/2"], [0, 1]]).hitting_times([1])
        >>> times.largest()
        Exact(2, 1)
        """
        return extreme(self._by_block(), max)

    def smallest(self) -> Number:
        """Return the smallest number of any state.

        Returns
        -------
        number
            The value, not its state.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> times = MarkovChain([["1/2", "1/2"], [0, 1]]).hitting_times([1])
        >>> times.smallest()
        Exact(0, 1)
        """
        return extreme(self._by_block(), min)

    def _by_block(self) -> Array:
        dtype = self.entries.numerators.dtype
        if dtype.kind == "f":
            if isinstance(self.partition, Singletons):
                return publish_array(Quotient(self.entries.numerators))
            with suppress(OverflowError), np.errstate(under="ignore"):  # a share past 1e308
                return publish_array(Quotient(self.entries.numerators / self._float_shares()))
        return np.fromiter(map(self.of_block, range(self.partition.n_blocks)), dtype)

    def _float_shares(self) -> Array | int:
        return 1

    def __repr__(self) -> str:
        pairs = (f"{state!r}: {number_text(self[state])}" for state in self)
        return f"{type(self).__name__}({{{preview(pairs, self.states.size)}}})"

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th><code>{html.escape(str(state))}</code></th>{html_cell(self[state])}</tr>"
            for state in islice(self, _TABLE_ROWS)
        )
        shown = f"first {_TABLE_ROWS} of " if self.states.size > _TABLE_ROWS else ""
        caption = f"{type(self).__name__}, {shown}{magnitude(self.states.size)} states"
        return f"<table><caption>{caption}</caption>{rows}</table>"


def _capped(probability: Number) -> Number:
    return min(probability, 1.0) if isinstance(probability, float) else probability


class Distribution(StateValues):
    """A read-only mapping from each state to its probability, with its chain's labels.

    Examples
    --------
    >>> from markov_exact import MarkovChain
    >>> pi = MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).stationary_distribution()
    >>> pi[0], pi.probability(lambda state: state > 0)
    (Exact(2, 5), Exact(3, 5))
    """

    _error: float | None = None  # a law that an earlier release pickled has none of its own

    def __init__(
        self,
        states: States,
        entries: Quotient,
        partition: Partition | None = None,
        labels: Mapping[str, StateSet] | None = None,
        rewards: Mapping[str, Mapping[Any, Number]] | None = None,
        again: Callable[..., Distribution] | None = None,
        domain: Callable[[], Collection[Expression]] | None = None,
        error: float | None = None,
    ) -> None:
        """Take the mass of each block of `partition`, spread evenly over the block's states.

        ``again(digits=)`` computes the law afresh, for a sum that would cancel a float's digits.
        Every float law has one, unless it belongs to a run with an `error_bound`. ``domain()``
        gives the numbers that must be positive for a symbolic law to hold. `error` bounds the
        relative error of a float law, if it is known to have more than nine digits.
        """
        super().__init__(states, at_most_one(entries), partition)
        self.labels, self._rewards = dict(labels or {}), dict(rewards or {})
        is_float = entries.numerators.dtype != object
        self._again, self._error = again if is_float else None, error
        self._domain = domain if not is_float and kind_of(entries).kind is Kind.SYMBOLIC else None

    def _share(self, block: int) -> int:
        return 1 if isinstance(self.partition, Singletons) else int(self.partition.sizes[block])

    def _float_shares(self) -> Array | int:
        return self.partition.sizes.astype(float)

    def probability(self, target: str | Collection[Any]) -> Number:
        """Return the probability of a set of states.

        Parameters
        ----------
        target
            A label, a collection of states, a mask of booleans, or a test of the state.

        Returns
        -------
        number
            Of the law's own kind.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pi = mx.MarkovChain([[0, 1], ["1/3", "2/3"]]).stationary_distribution()
        >>> pi.probability([1])
        Exact(3, 4)
        """
        return _capped(self._mass(read_target(target, self.states, self.labels), inside=True))

    def probability_outside(self, target: str | Collection[Any]) -> Number:
        """Return ``1 - probability(target)``, with all its digits however small it is.

        Parameters
        ----------
        target
            A label, a collection of states, a mask of booleans, or a test of the state.

        Returns
        -------
        number
            Summed over the other states, and not subtracted.

        Examples
        --------
        >>> import markov_exact as mx
        >>> pi = mx.MarkovChain([[0, 1], ["1/3", "2/3"]]).stationary_distribution()
        >>> pi.probability_outside([1])
        Exact(1, 4)
        """
        return _capped(self._mass(read_target(target, self.states, self.labels), inside=False))

    def expectation(self, f: Any) -> Number:
        """Return the mean of `f` under this law.

        Parameters
        ----------
        f
            A function of the state, a mapping (states left out count as 0), a list in state order,
            a landscape's energies, or the name of a reward.

        Returns
        -------
        number
            Of the law's own kind, with its guarantee.

        Notes
        -----
        If signs in `f` cancel, a float law is computed again in intervals, at the cost of `digits`.
        A float run's law is not: the error is then at most ``2 * run.error_bound * max|f|`` and a
        rounding.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> pi = MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).stationary_distribution()
        >>> pi.expectation(lambda state: 10 * state - 1)
        Exact(5, 1)
        """
        if isinstance(f, str) and f not in self._rewards:
            raise unknown_name("reward", f, self._rewards)
        levels = RewardLevels(self._rewards[f] if isinstance(f, str) else f, self.states)
        return expectation(self.entries, self.partition, levels, self._again, self._error)

    def mean(self) -> Number:
        """Raise `NoUniqueAnswerError`: the mean of a law is its `expectation` of some function."""
        raise NoUniqueAnswerError(
            "A law's probabilities always average 1/n. For the mean state call "
            "expectation(lambda state: state), or give another function of the state."
        )

    def subs(self, values: Mapping[Any, Any], *, digits: int | None = None) -> Distribution:
        """Return a chain's symbolic law with `values`, by name or sympy `Symbol`, put in.

        Raises
        ------
        InputError
            If an entry of the chain or of the start is then no longer positive, since the formula
            may fail there. `MarkovChain.subs` gives the chain at such values.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1 - p", "p"], [1, 0]]).stationary_distribution().subs({"p": "1/3"})
        Distribution({0: 3/4, 1: 1/4})
        """
        if self._domain is None:
            raise InputError(
                "subs needs a law that a chain with symbols gave. Give the chain or the model its "
                "values and compute the law again."
            )
        masses, domain = list(map(as_expression, self.entries.divided())), self._domain()
        chosen = SymbolValues(values, symbols_of([*masses, *domain], self._rewards))
        later = chosen.positive(domain)
        entries, rewards = chosen.law(masses, later, digits), chosen.rewards(self._rewards)
        again, named = partial(self.subs, chosen.given), (self.labels, rewards)
        return Distribution(self.states, entries, self.partition, *named, again, later.copy)

    def _rounding(self) -> float:
        """Return the relative error that `_sharper` can take away."""
        return 0.0 if self._again is None else self._error or ERROR_ALLOWED

    def _sharper(self, digits: int) -> Distribution:
        """Return a chain's float law in intervals, and any other law as it is."""
        return self if self._again is None else self._again(digits=digits)

    def _mass(self, target: StateSet, inside: bool) -> Number:
        blocks = target.whole_blocks(self.partition)
        if blocks is not None:
            chosen = np.full(self.partition.n_blocks, not inside)
            chosen[blocks] = inside
            return self.entries.total(np.flatnonzero(chosen))
        sizes, counts = self.partition.sizes, target.counts(self.partition).astype(object)
        counts = counts if inside else sizes - counts
        met = np.flatnonzero(counts)
        return self.entries.total(met, np.fromiter(map(fmpq, counts[met], sizes[met]), object))
