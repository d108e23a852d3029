"""What every group of `MarkovChain` methods builds on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from copy import copy
from functools import partial
from typing import Any, Self, TypeAlias

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import ZERO, Expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.values import Number, Quotient
from markov_exact.chains.input.rewards import read_rewards
from markov_exact.chains.input.starts import UNIFORM, Start, checked_start
from markov_exact.chains.named_parts import NamedParts
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition
from markov_exact.chains.read_only import sealed
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.results import Distribution
from markov_exact.chains.state_sets import StateSet, read_labels, read_target
from markov_exact.chains.states import States
from markov_exact.chains.symbol_values import as_expression, exact_entries

Target: TypeAlias = str | Collection[Any] | Callable[[Any], Any]


class ChainBase:
    """An operator with names for its states."""

    operator: TransitionOperator
    states: States
    _labels: NamedParts[StateSet]
    _rewards: NamedParts[Any]
    _start: Any

    @classmethod
    def from_operator(
        cls,
        operator: TransitionOperator,
        states: States,
        labels: Mapping[str, StateSet] | None = None,
        rewards: Mapping[str, Mapping[Any, Number]] | None = None,
        start: Any = UNIFORM,
    ) -> Self:
        """Return the chain of a `TransitionOperator`. Models and readers use this."""
        chain = cls.__new__(cls)
        chain.operator, chain.states, chain._start = operator, states, sealed(start)
        chain._labels = NamedParts(labels or {}, states, read_labels)
        chain._rewards = NamedParts(rewards or {}, states, read_rewards)
        return chain

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self), _labels=copy(self._labels), _rewards=copy(self._rewards))
        return twin

    @property
    def start(self) -> Any:
        """Where passages and samples begin: a state, a law or `UNIFORM`. It may be assigned."""
        return self._start

    @start.setter
    def start(self, given: Any) -> None:
        self._start = sealed(checked_start(given, self.states))

    @property
    def labels(self) -> Mapping[str, StateSet]:
        """The states under each label. One or all may be assigned, in any form of a target."""
        return self._labels

    @labels.setter
    def labels(self, given: Any) -> None:
        self._labels = NamedParts(read_labels(given, self.states), self.states, read_labels)

    @property
    def rewards(self) -> Mapping[str, Mapping[Any, Number]]:
        """What a step out of each state earns, by the reward's name. They may be assigned too."""
        return self._rewards

    @rewards.setter
    def rewards(self, given: Any) -> None:
        self._rewards = NamedParts(read_rewards(given, self.states), self.states, read_rewards)

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.operator.size

    @property
    def kind(self) -> str:
        """The kind of number: "rational", "irrational", "symbolic" or "float"."""
        return self.operator.kind.value

    def _target(self, target: Target) -> StateSet:
        return read_target(target, self.states, self.labels)

    def _distribution(
        self,
        masses: Quotient,
        partition: Partition | None = None,
        again: Callable[..., Distribution] | None = None,
        start: Start | None = None,
        error: float | None = None,
    ) -> Distribution:
        """Return a law, which depends on the chain and perhaps on a `start`."""
        domain = partial(_domain, self.operator, start)
        named = self.labels, self.rewards
        return Distribution(self.states, masses, partition, *named, again, domain, error)


def _domain(operator: TransitionOperator, start: Start | None) -> set[Expression]:
    """Return the numbers that a symbolic law takes to be positive."""
    small = reduced(operator, Preserves.ENTRIES).small
    found = set(exact_entries(small).data) if small.kind is Kind.SYMBOLIC else set()
    if start is not None and start.kind is Kind.SYMBOLIC:
        found.update(map(as_expression, start.masses(start.partition, FUNCTIONS)))
    return (found | operator.hidden_chances) - {ZERO}
