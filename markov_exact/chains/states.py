"""The names of a chain's states, which need not be stored."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

from markov_exact.errors import InputError, UnknownNameError, excerpt, unknown_name
from markov_exact.limits import magnitude

SHOWN = 8  # items in a repr
_SEARCHED = 2000  # states among which a near miss is looked for


def preview(texts: Iterable[str], count: int) -> str:
    """Join the first few of `count` texts, and say how many there are if that is not all."""
    shown = ", ".join(islice(texts, SHOWN))
    return shown if count <= SHOWN else f"{shown}, ... {magnitude(count)} in all"


class States(Sequence[Any]):
    """A sequence of distinct names. Use `size`: ``len()`` overflows past 2**63 states."""

    size: int

    @abstractmethod
    def name(self, index: int) -> Hashable:
        """Return the state at a valid, nonnegative `index`."""

    @abstractmethod
    def find(self, state: Any) -> int | None:
        """Return the position of `state`, or None if it is not one."""

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """Return the position of a state."""
        position = self.find(value)
        if position is None:
            if twins := [x for x in islice(self, _SEARCHED) if str(x) == str(value)]:
                raise UnknownNameError(
                    f"Unknown state {excerpt(value)}, of type {type(value).__name__}; give "
                    f"{excerpt(twins[0])}, of type {type(twins[0]).__name__}."
                )
            raise unknown_name("state", value, islice(self, _SEARCHED))
        if position < start or (stop is not None and position >= stop):
            raise UnknownNameError(f"State {excerpt(value)} is not in that range.")
        return position

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self.size)[index]
        return [self.name(i) for i in chosen] if isinstance(index, slice) else self.name(chosen)

    def __len__(self) -> int:
        return self.size

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return map(self.name, range(self.size))

    def __contains__(self, state: object) -> bool:
        return self.find(state) is not None

    def __eq__(self, other: object) -> bool:
        if type(other) is type(self):
            return self is other or vars(self) == vars(other)
        if not isinstance(other, States | list | tuple | range):
            return NotImplemented
        size = other.size if isinstance(other, States) else len(other)
        return size == self.size and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"[{preview(map(repr, self), self.size)}]"


class NumberedStates(States):
    """The states 0, 1, ..., size - 1."""

    def __init__(self, size: int) -> None:
        self.size = size

    def name(self, index: int) -> int:
        return index

    def find(self, state: Any) -> int | None:
        # A list of booleans is a mask, and must not pass for the states 0 and 1.
        is_whole = not isinstance(state, bool) and isinstance(state, (int, Integral))
        return int(state) if is_whole and 0 <= int(state) < self.size else None

    def __iter__(self) -> Iterator[Any]:
        return iter(range(self.size))


class ListedStates(States):
    """States with names of the user's choice."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        listed: Callable[[], list[Hashable]] = getattr(names, "tolist", lambda: list(names))
        self._names = listed()
        if getattr(names, "ndim", 1) == 2 and hasattr(names, "tolist"):  # a row for each state
            self._names = list(map(tuple, self._names))  # type: ignore[arg-type]
        self.size = len(self._names)
        try:
            self._positions = {name: i for i, name in enumerate(self._names)}
        except TypeError:
            raise InputError("State names must be hashable: use tuples, not lists.") from None
        if len(self._positions) < self.size:
            repeated = Counter(self._names).most_common(1)[0][0]
            raise InputError(f"State {excerpt(repeated)} is named twice; names must differ.")

    @classmethod
    def of_positions(cls, positions: dict[Hashable, int]) -> ListedStates:
        """Return the keys of a mapping that numbers them in order, without hashing them again."""
        states = cls(())
        states._names, states.size, states._positions = list(positions), len(positions), positions
        return states

    def name(self, index: int) -> Hashable:
        return self._names[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def find(self, state: Any) -> int | None:
        try:
            return self._positions.get(state)
        except TypeError:
            return None


class Blocks(ListedStates):
    """The states of a lumped chain: tuples of those of another."""


class BitStrings(States):
    """All strings of `length` bits in counting order, cut by ``|`` into words of `word` bits.

    >>> BitStrings(2), BitStrings(4, word=2)[7]
    (['00', '01', '10', '11'], '01|11')
    """

    def __init__(self, length: int, word: int | None = None) -> None:
        self.length, self.word, self.size = length, word or length, 2**length

    def name(self, index: int) -> str:
        bits = format(index, f"0{self.length}b")
        return "|".join(bits[i : i + self.word] for i in range(0, self.length, self.word))

    def find(self, state: Any) -> int | None:
        bits = state.replace("|", "") if isinstance(state, str) else ""
        if len(bits) != self.length or bits.strip("01"):
            return None
        index = int(bits, 2)
        return index if self.name(index) == state else None


def read_states(states: Iterable[Hashable] | None, size: int) -> States:
    """Return the user's names for `size` states, or the numbers from 0 if there are none."""
    if states is None:
        return NumberedStates(size)
    if not isinstance(states, Iterable) or isinstance(states, set | frozenset):
        raise InputError(f"states must list the names in matrix order, not {excerpt(states)}.")
    named = states if isinstance(states, States) else ListedStates(states)
    if named.size != size:
        raise InputError(f"The matrix has {size} states, but {named.size} names were given.")
    return named
