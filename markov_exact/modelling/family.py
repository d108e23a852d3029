"""`Family`: a model as sweeps, claims and commands see it, which is by its keys."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from markov_exact.arithmetic.input.formula import for_user
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.rounded_fractions import (
    is_long_binary,
    refusing_rounded,
    require_unrounded,
    unrounded,
)
from markov_exact.arithmetic.kinds import Kind
from markov_exact.caching import cached_property
from markov_exact.chains.continuous.chain import AnyChain
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.rules.exploration import moves_of
from markov_exact.chains.rules.other_randomness import Watch
from markov_exact.chains.stored import StoredOperator
from markov_exact.chains.structure.rounded_input import require_same_moves
from markov_exact.errors import USER_FAULTS, ExpressionError, InputError, MarkovError, excerpt
from markov_exact.modelling.landscape_keys import whole_or_formula
from markov_exact.modelling.model import CHAIN_QUESTIONS, Model
from markov_exact.modelling.parameter import REQUIRED, Parameter, Sort
from markov_exact.modelling.parametrised import Parametrised

_LENGTH = Parameter.count("the bits in a string").optional()
_WEIGHT = Parameter.probability("exp(-beta), in place of beta").optional()
_TRUTH_WORDS = {"true": True, "false": False}
_SWITCH_WORDS = _TRUTH_WORDS | dict.fromkeys(["1", "yes", "on"], True)
_SWITCH_WORDS |= dict.fromkeys(["0", "no", "off"], False)


@dataclass(frozen=True, eq=False)
class Family:
    """The models that ``build(keys, floats)`` makes from values of the `parameters`.

    `offers` names what they have, for `Needs`. `source` is the user's class or function, and the
    name of a built-in model.
    """

    name: str
    source: Any
    parameters: Mapping[str, Parameter]
    build: Callable[[dict[str, Any], bool], Any]
    offers: frozenset[str] = frozenset({"chain"})
    questions: Mapping[str, Parameter] = field(default_factory=CHAIN_QUESTIONS.copy)
    target: str | None = None
    title: str = ""
    reported: tuple[str, ...] = Model.reported
    is_claimed: bool = False

    @classmethod
    def of_class(cls, model: type[Parametrised], name: str | None = None) -> Self:
        """Return the family of a `Model`, or of any other class with `parameters`."""
        name = name or vars(model).get("name", model.__name__)
        target = getattr(model, "default_target", None)
        return cls(
            name,
            name if model.__module__.startswith("markov_exact.") else model,
            model.parameters,
            partial(_instance, model),
            frozenset({*dir(model), *model.parameters, *filter(None, [target])}),
            model.questions,
            target,
            vars(model).get("title", name),
            model.reported,
        )

    @classmethod
    def of_function(cls, function: Callable[..., Any], name: str | None = None) -> Self:
        """Return the family of a function from keyword parameters to a chain or a model."""
        name = name or str(getattr(function, "__name__", "function"))
        parameters = {}
        for key, given in inspect.signature(function).parameters.items():
            if given.kind not in (given.KEYWORD_ONLY, given.POSITIONAL_OR_KEYWORD):
                raise InputError(f"The model {name} must take each parameter by a name of its own.")
            parameter = Parameter.landscape() if key == "landscape" else _guessed(given)
            parameters[key] = parameter.optional(
                REQUIRED if given.default is given.empty else given.default
            )
        return cls(name, function, parameters, partial(_called, function, parameters), title=name)

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of the package's own models."""
        return isinstance(self.source, str)

    @property
    def has_landscape(self) -> bool:
        """Whether the key "landscape" describes a `Landscape`."""
        return self.sort_of("landscape") is Sort.LANDSCAPE

    @property
    def has_pressure(self) -> bool:
        """Whether beta is an inverse temperature, for which the key w may stand."""
        return self.sort_of("beta") is Sort.INVERSE_TEMPERATURE and "w" not in self.parameters

    def sort_of(self, name: str) -> Sort | None:
        """Return the sort of one of the model's own parameters, or None if it has no such one."""
        return self.parameters[name].sort if name in self.parameters else None

    @cached_property
    def keys(self) -> dict[str, Parameter]:
        """Every key that means something here. The model's own win over any other."""
        derived = {"L": _LENGTH} if self.has_landscape else {}
        derived |= {"w": _WEIGHT} if self.has_pressure else {}
        return {**self.questions, **derived, **self.parameters}

    def require_keys(self, given: Iterable[str]) -> None:
        """Raise an error if a parameter without a default is not among the `given` keys."""
        named = {*given, *["beta"] * self.has_pressure}  # it has other spellings, checked later
        for key, parameter in self.parameters.items():
            if parameter.default is REQUIRED and key not in named:
                raise InputError(f"The model {self.name} needs a value for {key}.")

    def defaults(self, given: Iterable[str]) -> dict[str, Any]:
        """Return the values that parameters take for want of a key."""
        unset = (item for item in self.parameters.items() if item[0] not in set(given))
        return {
            key: x.default
            for key, x in unset
            if x.default is not None and x.default is not REQUIRED
        }

    def for_keys(self, keys: Mapping[str, Any]) -> Self:
        """Return the family as these keys use it: a function declares no sorts, so values tell."""
        if isinstance(self.source, str | type):
            return self
        parameters = {
            key: replace(x, sort=Sort.SETTING)
            if x.is_real and _is_word(keys.get(key, 0), keys)
            else x
            for key, x in self.parameters.items()
        }
        return replace(self, parameters=parameters, build=partial(_called, self.source, parameters))

    def for_claims(self, ranging: Collection[str]) -> Self:
        """Return the family for a claim, in which the keys `ranging` range over intervals.

        A function gets them as fractions even where they are whole, or p/3 would be a float at 1.
        """
        if isinstance(self.source, str | type):
            return self if self.is_built_in else replace(self, is_claimed=True)
        build = partial(_called, self.source, self.parameters, ranging=ranging, is_claimed=True)
        return replace(self, build=build)

    def __str__(self) -> str:
        return self.name


def _instance(model: type[Parametrised], keys: dict[str, Any], _floats: bool) -> Any:
    return model.from_keys(**keys)


def _guessed(given: inspect.Parameter) -> Parameter:
    """Take a function's parameter for a number, unless its default or annotation says otherwise."""
    written = getattr(given.annotation, "__name__", str(given.annotation)).partition("[")[0]
    types = {written, type(given.default).__name__}
    if types & {"list", "tuple", "dict", "set", "Sequence", "Mapping"}:
        return Parameter("", Sort.COLLECTION)
    if "bool" in types:
        return Parameter("", read=partial(_truth_value, words=_SWITCH_WORDS))
    if "str" in types:
        return Parameter("", Sort.SETTING if written == "str" else Sort.REAL)
    return Parameter("", Sort.REAL, partial(_truth_value, words=_TRUTH_WORDS))


def _truth_value(value: Any, _name: str, words: Mapping[str, bool]) -> Any:
    """A command gives text, and to Python the text "False" is true."""
    return words.get(value.strip().lower(), value) if isinstance(value, str) else value


def _is_word(value: Any, keys: Mapping[str, Any]) -> bool:
    """Return whether a value, or one of a list, is an object or a name that no key has."""
    if isinstance(value, list | tuple):
        words = [item for item in value if _is_word(item, keys)]
        for text in (x for x in value if words and isinstance(x, str) and not _is_word(x, keys)):
            raise InputError(
                f"Beside {excerpt(words[0])}, {excerpt(text)} would reach the model's function as "
                "text; give numbers as int or Fraction, or annotate the parameter as str."
            )
        return bool(words)
    if isinstance(value, str):
        parts = (part.strip() for part in value.split(","))
        return all(part.isidentifier() and part not in {*keys, "pi"} for part in parts)
    if isinstance(value, range | np.ndarray):
        return False
    try:
        read_number(value)
    except ExpressionError:
        return True
    return isinstance(value, bool)


def _called(
    function: Callable[..., Any],
    parameters: Mapping[str, Parameter],
    keys: dict[str, Any],
    _floats: bool,
    ranging: Collection[str] = (),
    is_claimed: bool = False,
) -> AnyChain:
    """Call a user's function on exact values, so that nothing in it can cancel in floats."""
    numbers = {key: read_number(x, key) for key, x in keys.items() if parameters[key].is_real}
    exact = {k: x if k in ranging else whole_or_formula(x.exact()) for k, x in numbers.items()}
    arguments = {key: x if isinstance(x, int) else for_user(x) for key, x in exact.items()}
    settings = {key: parameters[key].read(x, key) for key, x in keys.items() if key not in numbers}
    # A float key, or a point deep in a bisection, may itself look like a rounded fraction.
    is_refusing = is_claimed and not any(map(is_long_binary, arguments.values()))
    try:
        with refusing_rounded(is_refusing):
            call = partial(function, **settings | arguments)
            result, has_draws = Watch([call]).attempt(call) if is_claimed else (call(), False)
            require_unrounded(_numbers_in(result))
    except MarkovError:
        raise
    except ZeroDivisionError as error:
        raise InputError(
            "The model's function divides by zero; leave that point out of the ranges, or cancel "
            "the divisor by hand."
        ) from error
    except USER_FAULTS as error:
        raise InputError(
            f"The model's function fails ({type(error).__name__}: {error}). It gets whole numbers "
            "as int, and others as exact numbers or symbols that do arithmetic with int, Fraction "
            "and mx.formula."
        ) from error
    if has_draws:
        raise InputError(
            "The model's function draws at random, so each call gives another chain and a claim "
            "is about none; draw beforehand, or make a generator from a fixed seed inside it."
        )
    chain = result.chain() if isinstance(result, Model) else result
    if not isinstance(chain, AnyChain):
        raise InputError(f"A model's function must return a chain, not {excerpt(result)}.")
    is_float = any(number.kind is Kind.FLOAT for number in numbers.values())
    if is_claimed and _has_floats(chain):
        raise InputError(
            "The model's function computes a number in floats, so rounding could decide the "
            "claim; write Fraction(1, n) for 1/n, '0.3' for 0.3, and mx.formula for math.exp, "
            "and leave out to_float()."
        )
    if any(number.op == "float" for number in numbers.values()):
        meant = partial(_called, function, parameters, unrounded(keys), _floats, ranging)
        require_same_moves(chain.operator, lambda: meant().operator)
    return chain.to_float() if is_float else chain


def _numbers_in(result: Any) -> Iterator[Any]:
    """Yield a model's parameters, or the chances of a matrix that has long ones."""
    if isinstance(result, Model):
        yield from result.given.values()
    operator = result.operator if isinstance(result, AnyChain) else None
    if type(operator) is not StoredOperator or operator.kind is not Kind.RATIONAL:
        return
    if not operator.has_short_weights:
        for row in range(operator.size):
            yield from (chance.value for _, chance in moves_of(operator, row))


def _has_floats(chain: AnyChain) -> bool:
    """Return whether its chances, its start or its rewards hold a float."""
    amounts = (x for reward in chain.rewards.values() for x in reward.values())
    kinds = {chain.operator.kind, read_start(chain.start, chain.states).kind}
    return chain.operator.is_rounded or Kind.FLOAT in kinds | {read_number(x).kind for x in amounts}
