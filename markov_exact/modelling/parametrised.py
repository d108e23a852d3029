"""`Parametrised`: an immutable object that its named parameters decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from markov_exact.arithmetic.input.parameters import STEP, varies
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.errors import InputError, excerpt, unknown_name
from markov_exact.modelling.parameter import REQUIRED, Parameter, Sort


class Parametrised:
    """Each parameter is read once, into an attribute of its name. Nothing can be assigned later.

    So whatever is derived from the parameters can be kept, with `functools.cached_property`.
    """

    # What a built-in model is called in keys, and in the heading of `analyze`.
    name: ClassVar[str]
    title: ClassVar[str]
    # The quantities that `analyze` reports before those of every chain.
    reported: ClassVar[tuple[str, ...]] = (
        "mixing_time",
        "gap",
        "irreducible",
        "period",
        "reversible",
    )
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    # The keys that a quantity reads, and the model does not.
    questions: ClassVar[Mapping[str, Parameter]] = {}
    # Keys of small instances, on which the package's tests hold a model against its `moves`.
    examples: ClassVar[Sequence[Mapping[str, Any]]] = ()
    # Cached attributes that do not depend on a real parameter, which twins can share.
    shared: ClassVar[tuple[str, ...]] = ()

    given: Mapping[str, Any]
    # The parameters that change with the step number. Their attributes are as they were given.
    varying: tuple[str, ...]

    def __init_subclass__(cls) -> None:
        for name in cls.parameters:
            if hasattr(cls, name) or name in ("given", "varying"):
                raise InputError(f"{cls.__name__} uses the name {name}; rename that parameter.")

    def __init__(self, **given: Any) -> None:
        self._adopt(given)

    @classmethod
    def from_keys(cls, **keys: Any) -> Self:
        """Return the model that a sweep, a claim or a command describes."""
        return cls(**keys)

    def _adopt(self, given: Mapping[str, Any]) -> None:
        kind = type(self).__name__
        for name in given.keys() - self.parameters.keys():
            raise unknown_name(f"parameter of {kind}", name, self.parameters)
        values, varying = dict[str, Any](), []
        for name, parameter in self.parameters.items():
            value = given.get(name, REQUIRED)
            if parameter.default is not REQUIRED and (value is None or value is REQUIRED):
                value = parameter.default
            if value is None and parameter.default is None:
                values[name] = None
                continue
            if value is REQUIRED:
                raise InputError(f"{kind} needs a value for {name}.")
            if parameter.is_real and STEP in given:
                value = _with_own_n(value, name, given[STEP])
            if parameter.is_real and self._varies(value, name):
                varying.append(name)
            else:
                value = parameter.read(value, name)
            values[name] = value
        vars(self).update(values, given=dict(given), varying=tuple(varying))
        self.validate()

    def _varies(self, value: Any, name: str) -> bool:
        return varies(value, name)

    @property
    def implied(self) -> Mapping[str, Any]:
        """What it takes for parameters that were left out and have no fixed default."""
        return {}

    def validate(self) -> None:
        """Raise `InputError` if the parameters, each valid alone, do not fit together."""

    def with_parameters(self, **changes: Any) -> Self:
        """Return the same model with some parameters changed, sharing what work it can.

        Parameters
        ----------
        **changes
            New values, by the names of the constructor's arguments. None gives the default.

        Returns
        -------
        Model
            A new object; this one is unchanged.

        Examples
        --------
        >>> from markov_exact import EvolutionaryAlgorithm
        >>> EvolutionaryAlgorithm([1, 0], mu="1/2").with_parameters(mu="1/10").runtime().mean()
        Exact(5, 1)
        """
        twin = object.__new__(type(self))
        if all(name in self.parameters and self.parameters[name].is_real for name in changes):
            vars(twin).update({name: vars(self)[name] for name in vars(self).keys() & self.shared})
        # A landscape is passed on as it was read: its list or its file may have changed since.
        tables = [name for name in self.given if self.parameters[name].sort is Sort.LANDSCAPE]
        twin._adopt({**self.given, **{name: getattr(self, name) for name in tables}, **changes})
        return twin

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(
            f"A {type(self).__name__} cannot be changed, so {name} cannot be set; "
            "with_parameters(...) gives the model at other values."
        )

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        shown = (f"{name}={excerpt(x)}" for name, x in self.given.items() if x is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def _with_own_n(value: Any, name: str, n: Any) -> Any:
    """In a model with a parameter n, a formula means that n and not the step number."""
    if not isinstance(value, str) or is_infinity(value):
        return value
    return read_number(value, name).substitute({STEP: read_number(n, STEP)})
