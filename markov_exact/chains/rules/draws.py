"""`RandomSource`: the draws that a simulator can make, and how their arguments are read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from flint import fmpq

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parameters import constant_sign, read_probability
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.rounded_fractions import require_unrounded
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import magnitude, require_affordable, whole_number

Chance: TypeAlias = Any  # an fmpq, or an Expression that is not rational


class RandomSource(ABC):
    """The `rng` of a simulator. Chances may be of any kind; a float means its binary value."""

    @abstractmethod
    def bernoulli(self, p: Any) -> int:
        """Return 1 with probability `p`, or else 0.

        Parameters
        ----------
        p
            A probability, in any kind of number.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain.from_step(lambda x, rng: rng.bernoulli("1/3"), 0).propagate(0, 1)
        Distribution({0: 2/3, 1: 1/3})
        """

    @abstractmethod
    def binomial(self, n: int, p: Any) -> int:
        """Return the number of successes in `n` trials of probability `p`.

        Parameters
        ----------
        n : int
            The number of trials.
        p
            A probability, in any kind of number.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain.from_step(lambda x, rng: rng.binomial(2, "1/2"), 0).propagate(0, 1)
        Distribution({0: 1/4, 1: 1/2, 2: 1/4})
        """

    @abstractmethod
    def choice(self, items: Iterable[Any], weights: Any = None) -> Any:
        """Return one of `items`: uniformly, or in proportion to a list or mapping of `weights`.

        Parameters
        ----------
        items
            A collection that is not empty.
        weights : optional
            Numbers from 0 up, with any positive sum.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain.from_step(lambda x, rng: rng.choice("ab", [1, 3]), "a").propagate("a", 1)
        Distribution({'a': 1/4, 'b': 3/4})
        """

    @abstractmethod
    def sample(self, items: Iterable[Any], k: int) -> list[Any]:
        """Return `k` of `items`, drawn uniformly without replacement, in the order drawn.

        Parameters
        ----------
        items
            A collection.
        k : int
            At most its length.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain.from_step(lambda x, rng: max(rng.sample(range(3), 2)), 1).propagate(1, 1)
        Distribution({1: 1/3, 2: 2/3})
        """

    @abstractmethod
    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        until: Callable[[Any], Any] | None = None,
    ) -> Any:
        """Return ``function(*arguments, rng)``, repeated `until` its result passes that test.

        It counts as one draw, so paths with equal results are followed only once from here on.
        The function must change nothing outside itself.

        Parameters
        ----------
        function : callable
            It draws from its last argument, and returns numbers, text or tuples of them.
        until : callable, optional
            A test of the result, which may draw too.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> def step(x, rng): return rng.call(lambda rng: rng.binomial(2, "1/2"), until=bool)
        >>> MarkovChain.from_step(step, 1).propagate(1, 1)
        Distribution({1: 2/3, 2: 1/3})
        """

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise InputError(
            f"rng has no {name}; its draws are bernoulli(p), binomial(n, p), choice(items, "
            "weights), sample(items, k) and call(function), which all have few outcomes."
        )


def listed(items: Any) -> Sequence[Any]:
    """Return the items of a draw as a sequence."""
    if isinstance(items, list | tuple | range):
        return items
    if isinstance(items, Mapping) or not isinstance(items, Iterable):
        raise InputError(
            f"a draw is from a list or a range, not {excerpt(items)}; for a law, write "
            "rng.choice(list(law), weights=law)."
        )
    return list(items)


def read_count(name: str, count: Any, most: int | None = None) -> int:
    """Return the number of trials, or of items to draw out of `most`."""
    if type(count) is not int or count < 0:
        count = whole_number(name, count)
    if most is not None and count > most:
        raise InputError(f"rng.sample cannot draw {count} of {most} items.")
    return int(count)


def read_chance(p: Any) -> tuple[Chance, Chance, bool]:
    """Return the exact p and 1 - p, and whether p was a float."""
    number = read_number(p, "the chance of a draw")
    require_unrounded([p])
    if number.symbols:  # a cached check notes nothing
        assume(number, ">=")
        assume(1 - number, ">=")
    return _checked(number)


@lru_cache(maxsize=1024)
def _checked(number: Expression) -> tuple[Chance, Chance, bool]:
    exact = read_probability(number, "the chance of a draw").exact()
    return _plain(exact), _plain(1 - exact), number != number.exact()


def read_weights(items: Sequence[Any], weights: Any) -> tuple[dict[int, Chance], bool]:
    """Return the exact positive weights by position, and whether any was a float."""
    if weights is None:
        if not items:
            raise InputError("rng.choice has nothing to choose from.")
        if len(items) > 10**5:
            task = f"A choice among {magnitude(len(items))} items"
            require_affordable(task, memory=1000 * len(items), way_out="draw from fewer")
        return dict.fromkeys(range(len(items)), fmpq(1)), False
    given = [weights[x] for x in items] if hasattr(weights, "keys") else list(weights)
    if len(given) != len(items):
        raise InputError(f"rng.choice has {len(items)} items and {len(given)} weights.")
    require_unrounded(given)
    numbers = [read_number(weight, "a weight") for weight in given]
    signs = list(map(constant_sign, numbers))
    if -1 in signs or all(sign == 0 for sign in signs):
        raise InputError(f"weights must be at least 0, and not all 0, unlike {excerpt(given)}.")
    for number in numbers:
        assume(number, ">=")
    shares = {i: _plain(number.exact()) for i, number in enumerate(numbers) if signs[i] != 0}
    return shares, any(number != number.exact() for number in numbers)


def _plain(number: Expression) -> Chance:
    return number if number.value is None else number.value
