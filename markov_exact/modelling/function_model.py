"""`FunctionModel`: a function from parameters to a chain, as a `Model`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Self

from markov_exact.caching import cached_property
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.rules.exploration import moves_of
from markov_exact.errors import InputError, excerpt
from markov_exact.modelling.family import Family
from markov_exact.modelling.keys import names_used
from markov_exact.modelling.model import Model


class FunctionModel(Model):
    """A function from keyword parameters to a chain, at values that may be schedules.

    It has every method of a `Model`, such as `run`, `sample`, `runtime` and `with_parameters`.
    A callable value is a function of the step number, unless the parameter's annotation or
    default is a callable.

    Examples
    --------
    >>> def coin(p):
    ...     return MarkovChain([[1 - p, p], [0, 1]], start=0)
    >>> FunctionModel(coin, p="1/(n + 2)").run(3, exact=True).final
    Distribution({0: 1/4, 1: 3/4})
    """

    function: Callable[..., Any]
    _family: Family

    def __init__(self, function: Callable[..., Any], /, **given: Any) -> None:
        family, signature = Family.of_function(function), inspect.signature(function).parameters
        for name in family.parameters:
            if hasattr(Model, name) or name in ("function", "given", "varying"):
                raise InputError(f"A model uses the name {name}; rename that parameter.")
        defaults = family.defaults(given)
        if "n" in defaults and "n" in names_used({k: [x] for k, x in given.items()}, family):
            raise InputError(
                "In a formula, n may be the step number or the function's own parameter; pass n= "
                "for that, or for the step give a schedule from mx.schedules, or a function."
            )
        given = defaults | given
        told = {
            name: 0 if name in signature and _is_schedule(value, signature[name]) else value
            for name, value in given.items()
        }
        family = family.for_keys({"n": 0} | told)
        vars(self).update(function=function, parameters=family.parameters, _family=family)
        self._adopt(given)

    def with_parameters(self, **changes: Any) -> Self:
        """Return the same function at other values."""
        return type(self)(self.function, **{**self.given, **changes})

    @cached_property
    def _first_chain(self) -> MarkovChain:
        if self.varying:
            return self.at(0)._first_chain
        values = {name: getattr(self, name) for name in self.given}
        chain = self._family.build({k: x for k, x in values.items() if x is not None}, False)
        if not isinstance(chain, MarkovChain):
            raise InputError(
                "Runs and samples go by steps, and this function's chain runs in continuous "
                "time; call its evolve(start, time), or return its jump_chain()."
            )
        return chain

    def chain(self) -> MarkovChain:
        """Return the function's chain."""
        return super().chain() if self.varying else copy(self._first_chain)

    def start(self) -> Any:
        """Return the start of the chain, at step 0."""
        return self._first_chain.start

    @property
    def states(self) -> Sequence[Any]:
        """The states of the chain, at step 0."""
        return self._first_chain.states

    @property
    def labels(self) -> Mapping[str, Any]:
        """The labels of the chain, at step 0."""
        return self._first_chain.labels

    def operator(self) -> TransitionOperator:
        """Return the matrix of the chain."""
        return self.chain().operator

    def moves(self, state: Any) -> Iterator[tuple[Hashable, Any]]:
        """Yield one row of the chain."""
        chain = self.chain()
        if state not in chain.states:
            raise InputError(
                f"the function's chain has no state {excerpt(state)} at these values; name it in "
                "the chain's start, with probability 0."
            )
        for column, chance in moves_of(chain.operator, chain.states.index(state)):
            yield chain.states.name(column), chance

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in super().__getstate__().items() if name != "_first_chain"}


def _is_schedule(value: Any, parameter: inspect.Parameter) -> bool:
    is_meant = "Callable" in str(parameter.annotation)
    is_meant |= parameter.default is not parameter.empty and callable(parameter.default)
    return callable(value) and not is_meant
