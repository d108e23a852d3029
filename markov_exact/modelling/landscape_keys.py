"""The landscape that some keys describe: a name with its parameters, energies, or a file."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from os.path import isfile
from pathlib import Path
from typing import Any

from markov_exact import landscapes
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.signs import without_branches
from markov_exact.errors import FormatError, InputError, unknown_name
from markov_exact.landscapes.landscape import Landscape

NAMED_LANDSCAPES = (
    "onemax",
    "leading_ones",
    "trap",
    "needle",
    "jump",
    "cliff",
    "barrier",
    "unitation",
    "nk",
    "ising_lattice",
)


def landscape_keys(description: Any) -> set[str]:
    """Return the keys that shape a landscape: its parameters, and any that their values mention."""
    mentioned = (x.symbols for x in _written_settings(description).values())
    return set(_parameters(description)).union(*mentioned) - {"ones"}


def landscape_defaults(description: Any, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that a named landscape takes for want of a key."""
    given = {*_written_settings(description), *keys}
    unset = {name: x for name, x in _parameters(description).items() if name not in given}
    return {name: x.default for name, x in unset.items() if x.default not in (None, x.empty)}


def resolve_landscape(
    description: Any, L: int | None = None, numbers: Mapping[str, Expression] | None = None
) -> Landscape:
    """Return the landscape for a name, energies, a table or a file.

    A name may carry parameters, as in ``"nk:K=1,seed=7"``, and takes the rest from `L` and the
    `numbers` of other keys. Energies may be text, ``"2,1,1,0"``.
    """
    if _parameters(description):
        length = {} if L is None else {"L": read_number(L)}
        landscape = _named_landscape(description, {**(numbers or {}), **length})
    elif isinstance(description, str | Path):
        landscape = _landscape_from_text(str(description))
    else:
        landscape = description if isinstance(description, Landscape) else Landscape(description)
    if L is not None and L != landscape.L:
        raise InputError(f"The landscape has strings of {landscape.L} bits, but L is {L}.")
    return landscape


def _name(text: str) -> str:
    name = text.partition(":")[0].strip().lower()
    return name.replace("-", "_").replace("leadingones", "leading_ones")


def _parameters(description: Any) -> Mapping[str, inspect.Parameter]:
    if not isinstance(description, str) or _name(description) not in NAMED_LANDSCAPES:
        return {}
    return inspect.signature(getattr(landscapes, _name(description))).parameters


def _written_settings(description: Any) -> dict[str, Expression]:
    accepted, found = _parameters(description), {}
    settings = re.split(r",(?=\s*(?:\w+\s*=|$))", description.partition(":")[2]) if accepted else ()
    for setting in filter(None, settings):
        key, _, text = map(str.strip, setting.partition("="))
        if key not in accepted:
            raise unknown_name(f"parameter of {_name(description)}", key, accepted)
        if key in found:
            raise InputError(f"{key} is given twice in {description!r}; keep one.")
        found[key] = read_number(text, key)
    return found


def _named_landscape(description: str, numbers: Mapping[str, Expression]) -> Landscape:
    name, accepted = _name(description), _parameters(description)
    values = {key: numbers[key] for key in accepted if key in numbers}
    for key, written in _written_settings(description).items():
        if values.setdefault(key, value := written.substitute(numbers)) != value:
            raise InputError(
                f"{key} is {value} in {description!r}, and {values[key]} as a key; keep one."
            )
    own = {"ones"} - numbers.keys() if name == "unitation" else set()
    for key, parameter in accepted.items():
        if key not in values and parameter.default is parameter.empty:
            remedy = "give L (-L on the command line)" if key == "L" else f"write {name}:{key}=2"
            raise InputError(f"The landscape {name} needs a value for {key}; {remedy}.")
        free = values[key].symbols if key in values else set()
        for symbol in sorted(free - own):
            cause = "is an interval or a symbol" if symbol in numbers else "has no value"
            raise InputError(
                f"{key} shapes the landscape {name}, and {symbol} {cause}; give {symbol} a number "
                "or a list of them."
            )
    arguments = {key: whole_or_formula(value) for key, value in values.items()}
    landscape: Landscape = getattr(landscapes, name)(**arguments)
    return landscape


def whole_or_formula(number: Expression) -> int | Expression:
    """Return a whole number as an `int`, which counts need."""
    settled = None if number.symbols else without_branches(number)  # such as ceil(log(4))
    value = (number if settled is None else settled).value
    return int(value.p) if value is not None and value.q == 1 else number


def _landscape_from_text(text: str) -> Landscape:
    if "," in text and ":" not in text and not isfile(text):
        return Landscape(text.strip("[] ").split(","))
    if not isfile(text) and not Path(text).suffix:
        raise unknown_name("landscape", text, NAMED_LANDSCAPES)
    from markov_exact.formats.landscapes.landscape_files import read_landscape

    try:
        return read_landscape(text)
    except FormatError as error:
        if not re.search(r"\b(?:format|encoding|delimiter|decimal|sheet)=", str(error)):
            raise
        raise FormatError(
            f"{error} Only read_landscape and the anneal command take such options; "
            "elsewhere, edit the file."
        ) from None
