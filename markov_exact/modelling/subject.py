"""`Subject`: a model at one value of each key, as commands, claim files and sweeps give it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from markov_exact.arithmetic.expression import Expression, apply
from markov_exact.arithmetic.input.parser import declaring
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.rounded_fractions import is_long_binary, refusing_rounded
from markov_exact.caching import cached_property
from markov_exact.chains.continuous.chain import AnyChain, ContinuousChain
from markov_exact.chains.state_sets import StateSet, read_target
from markov_exact.errors import InputError
from markov_exact.landscapes.landscape import Landscape
from markov_exact.modelling import given_chain
from markov_exact.modelling.family import Family
from markov_exact.modelling.keys import (
    as_float_kind,
    formula_table,
    may_mention,
    names_used,
    read_count,
    read_numbers,
    with_arguments,
    with_values,
)
from markov_exact.modelling.landscape_keys import resolve_landscape
from markov_exact.modelling.parameter import REQUIRED, Sort


class Subject:
    """One model of a family, which is its `type`. Its parts are built when first asked for.

    With `floats`, the model answers in floats. `defaults` gathers what was used for want of a key.

    >>> from markov_exact.modelling.registry import find_family
    >>> keys = {"landscape": "onemax", "L": 2, "M": "L + 1", "mu": "0.1", "w": "1/2"}
    >>> Subject(find_family("ga"), keys).chain
    <MarkovChain: 64 states, rational, labels 'has_optimum', 'all_optimal'>
    """

    def __init__(self, family: Family, keys: Mapping[str, Any], floats: bool = False) -> None:
        self.type, self.family, self.floats = family, family.name, floats
        self._keys = {key: value for key, value in keys.items() if value is not None}
        self.defaults: dict[str, Any] = {}

    @cached_property
    def _numbers(self) -> dict[str, Expression]:
        return read_numbers(self._keys, self.type)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The value of each key, with the others put into its formulas."""
        found, known, numbers = dict(self._keys), self.type.keys, self._numbers
        variables = [key for key in numbers if key not in known]
        for key, value in self._keys.items():
            sort = known[key].sort if key in known else None
            if sort is Sort.COUNT and key in numbers:
                found[key] = self._count(key)
            elif key in numbers and read_number(value) != numbers[key]:
                found[key] = numbers[key]
            elif sort is Sort.MATRIX and (variables or may_mention(key, value, numbers)):
                found |= formula_table(key, value, self._keys, variables, self.floats)
                found[key] = with_values(found[key], numbers)
        found = with_arguments(found, self.type, numbers)
        return {key: value for key, value in found.items() if value is not None}

    def _count(self, key: str) -> int | None:
        return read_count(key, self._numbers[key]) if key in self._numbers else self._keys.get(key)

    def asked(self, name: str) -> Any:
        """Return a key that a quantity reads, or else its default."""
        default = self.type.target if name == "target" else self.type.questions[name].default
        # A parameter of the model that has the same name means something else.
        if name in self.parameters and name not in self.type.parameters:
            return self.parameters[name]
        if default is REQUIRED:
            taken = f", and the model's own {name} is not it" * (name in self.type.parameters)
            raise InputError(f"This quantity needs a value for {name}{taken}.")
        if default is not None:
            self.defaults[name] = default
        return default

    def names_in_formulas(self) -> set[str]:
        """Return the names that the model's keys mention."""
        asked = self.type.questions.keys() - self.type.parameters.keys()
        return names_used(
            {key: [x] for key, x in self._keys.items() if key not in asked}, self.type
        )

    def with_keys(self, key: str, formula: Expression) -> Expression:
        """Return the formula of a `key` with the other keys put in, all of which must be numbers.

        A symbol left in it could be taken for a name that the formula has from its reader.
        """
        for name in sorted(formula.symbols & self._numbers.keys()):
            if self._numbers[name].symbols:
                raise InputError(f"The {key} takes numbers, and {name} is an interval or a symbol.")
        return formula.substitute(self._numbers)

    def pressure(self) -> dict[str, Any]:
        """Return the one of beta, w and temperature that was given, with w turned into beta.

        Where beta is optional, a selection may stand in its place.
        """
        default = self.type.parameters["beta"].default
        spellings = ("beta", "w", "temperature", *["selection"] * (default is None))
        choices = [key for key in spellings if key in self.type.keys]
        found: dict[str, Any] = {
            key: self.parameters[key] for key in choices if key in self.parameters
        }
        if not found and default is not None and default is not REQUIRED:
            return {"beta": default}
        if len(found) != 1:
            raise InputError(f"The model {self.family} needs exactly one of {', '.join(choices)}.")
        if "w" not in found:
            return found
        weight = read_number(found["w"], "w")
        return {"beta": "inf" if weight.exact().value == 0 else -apply("log", weight)}

    @cached_property
    def landscape(self) -> Landscape:
        """The energies of the model."""
        description = self.parameters.get("landscape", self.type.parameters["landscape"].default)
        with declaring(self._keys):
            return resolve_landscape(description, self._count("L"), self._numbers)

    @cached_property
    def model(self) -> Any:
        """The `GeneticAlgorithm`, annealer, other model or chain itself."""
        own = self.type.parameters
        keys = {key: value for key, value in self.parameters.items() if key in own}
        keys |= self.pressure() if self.type.has_pressure else {}
        keys |= {"landscape": self.landscape} if self.type.has_landscape else {}
        if self.floats:
            keys |= {key: as_float_kind(x, key) for key, x in keys.items() if own[key].is_real}
        model = self.type.build(keys, self.floats)
        self.defaults |= getattr(model, "implied", {})
        return model

    @cached_property
    def chain(self) -> Any:
        """The model's `MarkovChain` or `ContinuousChain`."""
        model, values = self.model, (x.value for x in self._numbers.values())
        with refusing_rounded(self.type.is_claimed and not any(map(is_long_binary, values))):
            chain = model if isinstance(model, AnyChain) else model.chain()
        return chain.to_float() if self.floats and chain.kind != "float" else chain

    @property
    def is_continuous(self) -> bool:
        """Whether the model is a chain in continuous time, which only building it can tell."""
        return isinstance(self.model, ContinuousChain)

    @cached_property
    def factors(self) -> dict[str, Subject]:
        """The selection step "A" and the mutation step "B", as chains of their own."""
        steps = {"A": self.model.selection_chain(), "B": self.model.mutation_chain()}
        family = given_chain.FAMILY
        return {name: Subject(family, {"chain": x}, self.floats) for name, x in steps.items()}

    @cached_property
    def target(self) -> StateSet:
        """The states that passage quantities aim at."""
        if (target := self.asked("target")) is None:
            raise InputError("This quantity needs a target: a label, or a list of states.")
        return read_target(target, self.chain.states, self.chain.labels)
