"""Build a chain from a rule that lists the moves out of one state."""

from __future__ import annotations

import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from itertools import islice
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.evaluation import exact_arithmetic
from markov_exact.arithmetic.exact import Exact
from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.arithmetic.input.formula import Formula
from markov_exact.arithmetic.input.parameters import constant_sign
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.rounded_fractions import require_unrounded
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.input.entries import Entries, read_entries
from markov_exact.chains.input.rates import NO_REST, about_rates
from markov_exact.chains.input.remainders import (
    REST,
    balanced_sum,
    read_probabilities,
    without_rounding,
)
from markov_exact.chains.input.rewards import read_rewards
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.chains.input.stochastic import first_wrong_sum
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.rules.other_randomness import Watch
from markov_exact.chains.state_sets import StateSet, read_labels
from markov_exact.chains.states import ListedStates, States
from markov_exact.chains.stored import StoredOperator, dense_if_full
from markov_exact.chains.uniformised import ExactRates, Uniformised
from markov_exact.errors import (
    USER_FAULTS,
    InputError,
    MarkovError,
    NotStochasticError,
    TooLargeError,
    UnknownNameError,
    excerpt,
)
from markov_exact.limits import magnitude, require_affordable, whole_number
from markov_exact.linalg.matrices import SparseMatrix

TransitionRule: TypeAlias = Callable[[Any], Iterable[tuple[Any, Any]]]

MAX_STATES = 2_000_000

_PLAIN = (int, float, fmpq)
_LEAST_ROW_LIMIT = 10**6
_STATE_BYTES, _MOVE_BYTES = 400, 150
_LOOK_SECONDS, _FORECAST_SECONDS = 0.02, 0.3


class FoundMoves(NamedTuple):
    """The moves out of state i are ``indptr[i]:indptr[i + 1]``, as the rule gave them.

    A move of weight zero to what is no state has the target -1.
    """

    states: ListedStates
    indptr: Array
    targets: Array
    weights: list[Any]

    def place(self, position: int) -> str:
        """Name a move, for a message."""
        source = self.states[int(np.searchsorted(self.indptr, position, side="right")) - 1]
        target = int(self.targets[position])
        move = excerpt(self.states[target]) if target >= 0 else "a move"
        return f"From state {excerpt(source)}: the chance of {move}"

    def in_rising_order(self) -> FoundMoves:
        """Sort the states if they compare, since arrays by state will be meant in that order."""
        names = list(self.states)
        try:
            order = np.array(sorted(range(len(names)), key=names.__getitem__))
        except TypeError:
            return self
        if np.all(np.diff(order) > 0):
            return self
        counts = np.diff(self.indptr)[order]
        indptr = np.append(0, np.cumsum(counts))
        moves = np.arange(indptr[-1]) + np.repeat(self.indptr[order] - indptr[:-1], counts)
        targets = np.append(np.argsort(order), -1)[self.targets[moves]]
        weights = list(map(self.weights.__getitem__, moves.tolist()))
        states = ListedStates([names[place] for place in order.tolist()])
        return FoundMoves(states, indptr, targets, weights)

    def is_repeated_by(self, rule: TransitionRule, source: int) -> bool:
        """Return whether the rule gives the same moves out of a state again, in any order."""
        state, row = self.states[source], slice(*self.indptr[source : source + 2])
        first = list(zip(self.targets[row].tolist(), map(_key, self.weights[row]), strict=True))
        try:
            again = [
                (-1 if (target := self.states.find(x)) is None else target, _key(weight))
                for x, weight in islice(_pairs(rule(state)), len(first) + 1)
            ]
        except (MarkovError, *USER_FAULTS) as error:
            raise naming_state((state,), error) from error
        if again in (first, []):  # a table may hold iterators, which are now used up
            return True
        zeros = {weight for target, weight in first if target < 0}  # may lead to a state by now
        laws = [Counter(move for move in moves if move[1] not in zeros) for moves in (first, again)]
        return laws[0] == laws[1]

    def require_repeatable(self, rule: TransitionRule, watch: Watch) -> None:
        """Raise if the rule, watched from its first call, is seen to be no function of states."""
        source = watch.first_unrepeatable(self.states.size, partial(self.is_repeated_by, rule))
        if source is not None:
            raise InputError(
                f"From state {excerpt(self.states[source])}: the step uses other randomness, such "
                "as random or numpy.random, or something that changes from call to call. A rule "
                "lists every move with its chance, and a simulator draws only from rng; keep all "
                "that changes in the state, and draw any random table beforehand."
            )

    def merged(self, entries: Entries) -> SparseMatrix:
        """Return the matrix of the weights, read as `entries`. Repeated moves add up exactly."""
        size, kept = self.states.size, entries.nonzero()
        sources = np.repeat(np.arange(size), np.diff(self.indptr))[kept]
        places = sources * size + self.targets[kept]
        order = np.argsort(places, kind="stable")
        firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
        if len(firsts) < len(order):
            entries = without_rounding(entries, self.indptr)
        values = entries.values[kept][order]
        if len(firsts) < len(order) and entries.is_rational:
            values = np.add.reduceat(values, firsts)
        elif len(firsts) < len(order):
            values = np.fromiter(map(balanced_sum, np.split(values, firsts[1:])), object)
        rows, columns = np.divmod(places[order[firsts]], size)
        return SparseMatrix(values, columns, np.searchsorted(rows, np.arange(size + 1)), size)


def explore(
    rule: TransitionRule,
    roots: Iterable[Hashable],
    *,
    closed: bool = False,
    exact: bool = False,
    max_states: int = MAX_STATES,
) -> tuple[StoredOperator, States]:
    """Return the chain on the states that `roots` lead to, sorted, or else as they are met.

    If the roots are `closed`, a move to any other state is an error. If `exact`, a float is.
    """
    watch = Watch([rule])
    moves = Explorer(roots, closed, max_states).moves(rule)
    entries = read_probabilities(moves.weights, moves.indptr, moves.place, moves.targets)
    moves.require_repeatable(rule, watch)
    if exact and entries.kind in (Kind.FLOAT, Kind.SYMBOLIC):
        _refuse_floats(moves)
    if wrong := first_wrong_sum(entries, moves.indptr):
        raise NotStochasticError(
            f"From state {excerpt(moves.states[wrong[0]])}: the chances sum to {wrong[1]}, not 1; "
            "correct the moves, or end with (state, mx.REST) to stay put with the rest."
        )
    operator = StoredOperator(moves.merged(entries), entries.kind, entries.is_rational)
    return dense_if_full(operator), moves.states


def explore_rates(
    rule: TransitionRule, roots: Iterable[Hashable], max_states: int
) -> tuple[Uniformised, States]:
    """Like `explore`, for a rule that gives rates. A move that stays put is dropped."""
    watch = Watch([rule])
    with about_rates():
        moves = Explorer(roots, False, max_states).moves(rule)
        if type(REST) in set(map(type, moves.weights)):
            raise InputError(NO_REST)
        entries = read_entries(moves.weights, moves.indptr, moves.place)
    moves.require_repeatable(rule, watch)
    entries = without_rounding(entries, moves.indptr)
    sources = np.repeat(np.arange(moves.states.size), np.diff(moves.indptr))
    entries.values[moves.targets == sources] = 0 if entries.is_rational else ZERO
    return ExactRates(moves.merged(entries), entries.scales, entries.kind), moves.states


def roots_of(start: Any) -> list[Hashable]:
    """Return the states that a start names. It is one state, or a law."""
    roots = [state for state, _ in start.items()] if hasattr(start, "items") else [start]
    is_state = roots and isinstance(roots[0], Hashable) and not isinstance(roots[0], Formula)
    if start is UNIFORM or not is_state:
        raise InputError(
            "The states are found from the start, which is a hashable state, such as a tuple, "
            f"or a mapping from states to probabilities, not {excerpt(start)}."
        )
    return roots


class Explorer:
    """A breadth-first search. Weights are only stored here, and are read later, all at once."""

    def __init__(self, roots: Iterable[Hashable], closed: bool, max_states: int) -> None:
        self._states = list(ListedStates(roots))
        self._places = {state: place for place, state in enumerate(self._states)}
        self._closed, self._max_states = closed, whole_number("max_states", max_states, 1)
        self._targets, self._weights, self._ends = list[int](), list[Any](), [0]
        self._growing_bytes = self._next_weighing = 0
        self._move_bytes = self._weighed = 0
        self._progress = _Progress(0, time.process_time(), 0)

    def moves(self, rule: TransitionRule) -> FoundMoves:
        """Return the moves out of every state that the roots lead to."""
        targets, weights, ends, find = self._targets, self._weights, self._ends, self._places.get
        longest, next_look = max(self._max_states, _LEAST_ROW_LIMIT), 0.0
        for state in self._states:
            new_rests = None
            try:
                for successor, weight in islice(_pairs(rule(state)), longest):
                    place = find(successor)
                    if place is None and weight is REST:
                        place, new_rests = -1, (len(targets), successor)
                    elif place is None:
                        place = self._admit(state, successor, weight)
                    targets.append(place)
                    weights.append(weight)
                if len(targets) - ends[-1] == longest:
                    raise _endless(f"over {magnitude(longest)} moves out of it")
                if new_rests:
                    self._admit_rest(state, *new_rests)
            except (MarkovError, *USER_FAULTS) as error:
                raise naming_state((state,), error) from error
            ends.append(len(targets))
            if (now := time.monotonic()) > next_look:
                next_look = now + _LOOK_SECONDS
                self._require_affordable(state)
        require_unrounded(weights)
        states = ListedStates.of_positions(self._places)
        found = FoundMoves(states, np.array(ends), np.array(targets, dtype=np.int64), weights)
        return found if self._closed else found.in_rising_order()

    def _admit(self, state: Any, successor: Any, weight: Any) -> int:
        """Return the place of a state that is met for the first time, or -1 for a zero weight."""
        sign = weight._numerator if type(weight) in (Fraction, Exact) else _sign(weight, successor)
        if sign < 0:
            raise NotStochasticError(f"the chance of {excerpt(successor)} is negative: {weight}.")
        if sign == 0:
            return -1
        if self._closed:
            raise InputError(
                f"State {excerpt(state)} moves to {excerpt(successor)}, which is not among the "
                "model's states; list every state that can occur in `states`, or name it in the "
                "start with probability 0."
            )
        place = self._places[successor] = len(self._states)
        self._states.append(successor)
        if place >= self._max_states:
            raise _endless(f"over {magnitude(self._max_states)} states")
        if place >= self._next_weighing:
            self._weigh(successor, weight)
        return place

    def _weigh(self, successor: Any, weight: Any) -> None:
        """Stop states or chances that grow without end, which fill the memory before the count."""
        alike, size = 1 + len(self._states) // 64, _bytes_of(successor)
        self._next_weighing = len(self._states) - 1 + alike
        self._growing_bytes += alike * (size + _bytes_of(weight))
        room = _STATE_BYTES * max(self._max_states, MAX_STATES)
        if self._growing_bytes > room or size > room // 1000:
            raise _endless(f"{magnitude(len(self._states))} ever longer states or chances")

    def _admit_rest(self, state: Any, position: int, successor: Any) -> None:
        if successor in self._places:
            self._targets[position] = self._places[successor]
        elif self._leaves_a_rest(position, successor):
            self._targets[position] = self._admit(state, successor, 1)

    def _leaves_a_rest(self, position: int, successor: Any) -> bool:
        first = self._ends[-1]
        row = self._weights[first:]
        others = [weight for weight in row if weight is not REST]
        # Floats settle the usual case, in which the rest is far from 0.
        is_plain = set(map(type, others)) <= {int, float, Fraction, Exact}
        if is_plain and math.fsum(map(abs, map(float, others))) < 0.999:
            return True

        def name(index: int) -> str:
            target = self._targets[first + index]
            return f"the chance of {excerpt(self._states[target] if target >= 0 else successor)}"

        entries = read_probabilities(row, np.array([0, len(row)]), name, np.full(len(row), -1))
        return bool(entries.nonzero()[position - first])

    def _require_affordable(self, state: Any) -> None:
        """Refuse work, taking the states that wait to cost as much as the latest ones did."""
        found, latest, moves = len(self._states), self._progress, len(self._weights)
        size = _MOVE_BYTES + 2 * max(map(_bytes_of, self._weights[-3:]), default=0)
        self._move_bytes += (moves - self._weighed) * size
        self._weighed = moves
        now = _Progress(len(self._ends) - 1, time.process_time(), self._move_bytes)
        ahead = 0.0
        if now.seconds - latest.seconds > _FORECAST_SECONDS:
            # A start may be unlike all other states, so the first stretch foretells nothing.
            ahead = (found - now.states) / (now.states - latest.states) if latest.states else 0
            self._progress = now
        held = found * _STATE_BYTES + self._growing_bytes + now.memory
        require_affordable(
            f"Exploring on from {excerpt(state)}, with {magnitude(found)} states found,",
            memory=held + ahead * (now.memory - latest.memory),
            seconds=ahead * (now.seconds - latest.seconds) + _LOOK_SECONDS,
            way_out="keep in the state only what the next step depends on, or sample",
        )


class _Progress(NamedTuple):
    states: int
    seconds: float
    memory: int


def _pairs(row: Any) -> Any:
    return row.items() if hasattr(row, "items") else row


def _key(number: Any) -> Any:
    """A `Formula` has no hash, and its comparisons may raise."""
    return getattr(number, "expression", number)


def read_marks(labels: Any, rewards: Any, states: States) -> tuple[dict[str, StateSet], Any]:
    """Return the labels and the rewards of a rule's states. Each function must have one answer."""
    named = (x.items() for x in (labels, rewards) if isinstance(x, Mapping))
    functions = [(name, x, Watch([x])) for items in named for name, x in items if callable(x)]
    try:
        marks = read_labels(labels, states), read_rewards(rewards, states)
    except UnknownNameError as error:
        raise UnknownNameError(
            f"{error} Only states that the start can reach are found; a label or a reward that is "
            "a function of the state may mention others."
        ) from None
    for name, function, watch in functions:
        place = watch.first_unrepeatable(states.size, partial(_answers_alike, function, states))
        if place is not None:
            raise InputError(
                f"At state {excerpt(states[place])}: {name!r} uses randomness, or something that "
                "changes from call to call; a label or a reward is a function of the state alone, "
                "so keep what it draws in the state, or give the mean of a random reward."
            )
    return marks


def _answers_alike(function: Callable[[Any], Any], states: States, place: int) -> bool:
    first, again = (_key(function(states[place])) for _ in range(2))
    return bool(first == again) or not isinstance(first, Number | str | np.generic | Expression)


def _endless(found: str) -> TooLargeError:
    return TooLargeError(
        f"exploring finds {found}, and may never end; bound the states and keep any step counter "
        "out of them, or raise max_states."
    )


def moves_of(operator: TransitionOperator, index: int) -> Iterator[tuple[int, Expression]]:
    """Yield the columns and the exact chances of one row of a matrix."""
    columns, chances = operator.row(index, exact_arithmetic(operator))
    for column, chance in zip(columns.tolist(), chances, strict=True):
        yield column, rational(chance) if operator.is_rational else chance.to_expression()


def naming_state(state: tuple[Any, ...], error: Exception) -> MarkovError:
    """Return the error of a user's function, with the state that it was given, if any."""
    if isinstance(error, MarkovError):
        where = f"From state {excerpt(state[0])}" if state else "In the start"
        error.args = (f"{where}: {error}",)
        return error
    what = f"The moves from state {excerpt(state[0])}" if state else "The draws of the start"
    if isinstance(error, ZeroDivisionError):
        return InputError(f"{what} fail: a division by zero; treat that case apart.")
    if "keyword argument" in str(error) and "choice()" in str(error):
        return InputError(
            f"{what} fail: write rng.choice(items, weights=...) for one weighted draw."
        )
    return InputError(
        f"{what} fail ({type(error).__name__}: {error}). States must be hashable, such as tuples; "
        "a rule yields pairs (state, chance), and a step(state, rng) returns a state. Exact "
        "parameters do arithmetic with int, Fraction and mx.formula."
    )


def _sign(weight: Any, successor: Any) -> Any:
    """Return a number with the sign of a weight; a symbol counts as positive."""
    if type(weight) in _PLAIN:
        return weight
    sign = constant_sign(read_number(weight, f"the chance of {excerpt(successor)}"))
    return 1 if sign is None else sign


def _bytes_of(value: Any) -> int:
    """Return roughly the memory of a state or a weight, less the parts that it may share."""
    if isinstance(value, Fraction | fmpq):
        return int(value.numerator.bit_length() + value.denominator.bit_length()) // 8
    parts = value if isinstance(value, tuple | frozenset) else ()
    own = (x for x in parts if not isinstance(x, int) or x.bit_length() > 64)
    return sys.getsizeof(value) + sum(map(sys.getsizeof, own))


def _refuse_floats(moves: FoundMoves) -> None:
    for position, chance in enumerate(moves.weights):
        if chance is not REST and (number := read_number(chance)) != number.exact():
            raise InputError(
                f"{moves.place(position)} is the float {number}, which may have lost digits; "
                "write Fraction(1, 2) for 0.5, and mx.formula for math's functions."
            )
