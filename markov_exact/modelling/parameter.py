"""`Parameter`: how a model reads one of its arguments, and how a key spells it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any, Self

from markov_exact.arithmetic.input.formula import UserNumber, for_user
from markov_exact.arithmetic.input.parameters import constant_sign, read_probability
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.errors import InputError, unknown_name
from markov_exact.landscapes.landscape import as_landscape
from markov_exact.limits import whole_number


class Sort(Enum):
    """What a value is, which tells one value from a list of them in a sweep or a claim."""

    REAL = auto()
    INVERSE_TEMPERATURE = auto()  # a real that the key w = exp(-beta) may stand for
    COUNT = auto()
    SETTING = auto()
    COLLECTION = auto()
    MATRIX = auto()
    LANDSCAPE = auto()


class Required(Enum):
    """The default of a parameter that has none."""

    REQUIRED = "required"

    def __repr__(self) -> str:
        return "REQUIRED"


REQUIRED = Required.REQUIRED


def _unchanged(value: Any, _name: str) -> Any:
    return value


@dataclass(frozen=True)
class Parameter:
    """One argument of a model. ``read(value, name)`` checks a value, and gives what `moves` sees.

    A real parameter may also be a schedule, a formula in the step number n, or a function of it.
    """

    help: str
    sort: Sort = Sort.SETTING
    read: Callable[[Any, str], Any] = _unchanged
    default: Any = REQUIRED
    # The ends of a real parameter's range, at which a claim's interval is cut.
    least: Any = None
    most: Any = None

    @property
    def is_real(self) -> bool:
        """Whether it is a real number, and so may be a symbol or vary with time."""
        return self.sort in (Sort.REAL, Sort.INVERSE_TEMPERATURE)

    def optional(self, default: Any = None) -> Self:
        """Return the same parameter with a default."""
        return replace(self, default=default)

    @classmethod
    def probability(cls, help: str) -> Self:
        """Return a real parameter from 0 to 1."""
        return cls(help, Sort.REAL, _probability, least=0, most=1)

    @classmethod
    def real(cls, help: str, least: Any = None, most: Any = None) -> Self:
        """Return a real parameter, with the ends of its range if it has any."""
        return cls(help, Sort.REAL, partial(_real, least=least, most=most), least=least, most=most)

    @classmethod
    def count(cls, help: str, least: int = 0, most: int | None = None) -> Self:
        """Return a whole-number parameter."""
        return cls(help, Sort.COUNT, partial(_count, least=least, most=most))

    @classmethod
    def choice(cls, help: str, *options: Any) -> Self:
        """Return a parameter that is one of `options`, by default the first."""
        return cls(help, Sort.SETTING, partial(_choice, options=options), options[0])

    @classmethod
    def landscape(cls) -> Self:
        """Return a `Landscape`. Call it "landscape"; the keys L, k and their like then shape it."""
        return cls("a name, energies or a file", Sort.LANDSCAPE, _landscape)


def _probability(value: Any, name: str) -> UserNumber:
    return for_user(read_probability(value, name))


def _real(value: Any, name: str, least: Any, most: Any) -> UserNumber:
    number = read_number(value, name).exact()
    for end, wrong_side, word in ((least, -1, "least"), (most, 1, "most")):
        if end is None:
            continue
        room = -wrong_side * (number - read_number(end).exact())
        assume(room, ">=")
        if constant_sign(room) == -1:
            raise InputError(f"{name} must be at {word} {end}, not {number}.")
    return for_user(number)


def _count(value: Any, name: str, least: int, most: int | None) -> int:
    return whole_number(name, value, least, most)


def _choice(value: Any, name: str, options: tuple[Any, ...]) -> Any:
    if value not in options:
        raise unknown_name(name, value, options)
    return value


def _landscape(value: Any, _name: str) -> Any:
    return as_landscape(value)
