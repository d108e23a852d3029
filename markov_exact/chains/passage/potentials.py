"""`Potential`: an exact number for each state, for drift theorems."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.chains.input.alignment import full_vector
from markov_exact.chains.input.numerals import require_states_meant
from markov_exact.chains.partitions import Partition, Singletons, require_listable
from markov_exact.chains.states import States
from markov_exact.errors import USER_FAULTS, ExpressionError, InputError, excerpt, unknown_name
from markov_exact.limits import watched


class Potential(NamedTuple):
    """The states in block k of `partition` have the potential ``values[k]``."""

    partition: Partition
    values: Sequence[Expression]

    def on(self, partition: Partition) -> Sequence[Expression]:
        """Return the values on its own partition, or else on single states."""
        if partition == self.partition:
            return self.values
        return [self.values[block] for block in self.partition.assignment().tolist()]


Named: TypeAlias = Callable[[], Mapping[str, Potential]]


def read_potential(
    given: Any, states: States, named: Named, rewards: Mapping[str, Any]
) -> Potential:
    """Return a function of the state, numbers by state, or a formula in names."""
    if isinstance(given, str) and given in rewards:
        require_listable(states.size)
        given = [rewards[given].get(state, ZERO) for state in states]
    elif isinstance(given, str | Expression):
        return _from_formula(read_number(given, "potential"), states, named, rewards)
    elif callable(given):
        require_listable(states.size)
        require_states_meant(given, states)
        given = [_called(given, state) for state in watched(states)]
    else:
        given = full_vector(given, states, "The potential").tolist()
    pairs = zip(states, given, strict=True)
    return Potential(Singletons(states.size), [_number(*pair) for pair in watched(pairs)])


def _called(function: Any, state: Any) -> Any:
    try:
        return function(state)
    except USER_FAULTS as error:
        raise InputError(
            f"The potential fails at state {excerpt(state)} ({type(error).__name__}: {error}); "
            "make it return a number there."
        ) from error


def _number(state: Any, value: Any) -> Expression:
    try:
        return read_number(value)
    except ExpressionError as error:
        raise ExpressionError(f"The potential of {excerpt(state)}: {error}") from None


def _from_formula(
    formula: Expression, states: States, named: Named, rewards: Mapping[str, Any]
) -> Potential:
    parts = {}
    for name in sorted(formula.symbols):
        if name in rewards:
            parts[name] = read_potential(name, states, named, rewards)
        elif name in (own := named()):
            parts[name] = own[name]
        elif name == "state":
            parts[name] = read_potential(_whole_state, states, named, rewards)
        else:
            raise unknown_name("name in a potential", name, [*rewards, *own, "state"])
    partitions = [part.partition for part in parts.values()]
    is_shared = partitions and all(each == partitions[0] for each in partitions)
    partition = partitions[0] if is_shared else Singletons(states.size)
    require_listable(partition.n_blocks)
    columns = {name: part.on(partition) for name, part in parts.items()}
    values = []
    for block in watched(range(partition.n_blocks)):
        try:
            values.append(formula.substitute({name: x[block] for name, x in columns.items()}))
        except ExpressionError as error:
            state = states.name(next(partition.members(block)))
            raise ExpressionError(f"The potential of {excerpt(state)}: {error}") from None
    return Potential(partition, values)


def _whole_state(state: Any) -> Expression:
    if not isinstance(state, int | np.integer):
        raise TypeError("`state` stands only for states that are integers")
    return rational(int(state))
