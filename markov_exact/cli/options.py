"""Options that several commands share.

Command modules import the library inside their functions, so that ``--help`` starts quickly.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from markov_exact import limits
from markov_exact.cli.signatures import Option
from markov_exact.errors import InputError, MarkovError
from markov_exact.limits import DEFAULT_SECONDS

Json = Annotated[bool, Option("--json", help="Print JSON, with every number whole.")]
Digits = Annotated[
    int | None, Option(help="Certified digits of irrational results.", show_default="15")
]
Floats = Annotated[bool, Option("--float", help="Compute in floats, good to 9 digits.")]
LandscapeName = Annotated[
    str | None,
    Option(
        "--landscape",
        help="A name (onemax, leading_ones, trap, needle, jump, cliff, barrier, unitation, nk, "
        "ising_lattice), with any parameters as in nk:K=1,seed=7; energies in counting order, "
        "such as 2,1,1,0; or a file.",
    ),
]
Length = Annotated[int | None, Option("-L", "--length", help="Bits in one string.")]
PopulationSize = Annotated[
    int | None, Option("-M", "--population", help="Strings in a population.")
]
Mu = Annotated[str | None, Option(help="The probability that a bit flips.")]
Beta = Annotated[str | None, Option(help='The inverse temperature, such as "log(2)".')]
TimeLimit = Annotated[
    float, Option("--time-limit", help="Refuse or stop work that takes more seconds.")
]
MemoryLimit = Annotated[
    str | None, Option(metavar="SIZE", help="Refuse a step that needs more memory, such as 4GB.")
]
Columns = Annotated[
    bool | None, Option("--columns/--rows", help="Which of the two hold the moves out of a state.")
]
Normalize = Annotated[bool, Option("--normalize", help="Divide rows by their sums.")]
Absorbing = Annotated[bool, Option("--absorbing", help="A state with no way out stays put.")]
Rates = Annotated[bool, Option("--rates", help="The numbers are rates in continuous time.")]
Settings = Annotated[
    tuple[str, ...],
    Option("--set", help="NAME=VALUE for any other parameter; `sweep MODEL --list` shows them."),
]
Imports = Annotated[
    tuple[str, ...],
    Option("--import", metavar="MODULE", help="Python code that registers models or quantities."),
]
Encoding = Annotated[str | None, Option(help="The file's encoding, if not UTF-8.")]
Delimiter = Annotated[str | None, Option(help="What separates a table's cells.")]
DecimalMark = Annotated[str | None, Option(help="A table's decimal mark.")]
Header = Annotated[bool | None, Option(help="Whether a table's first row holds names.")]
NameColumn = Annotated[bool | None, Option(help="Whether its first column does.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
Workers = Annotated[int | None, Option(help="Local processes.", show_default="one for each core")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
]


def with_limits(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with ``--memory-limit``, and ``--time-limit`` unless it has its own."""
    own = inspect.signature(command, eval_str=True).parameters
    option = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    added = [option("memory_limit", default=None, annotation=MemoryLimit)]
    if "seconds" not in own:
        added.insert(0, option("time_limit", default=DEFAULT_SECONDS, annotation=TimeLimit))

    @wraps(command)
    def limited(
        memory_limit: str | None, time_limit: float = DEFAULT_SECONDS, **arguments: Any
    ) -> None:
        memory = nullcontext() if memory_limit is None else limits.memory_limit(memory_limit)
        with memory, limits.time_limit(time_limit):
            command(**arguments)

    vars(limited)["__signature__"] = inspect.Signature([*own.values(), *added])
    return limited


def given(**values: Any) -> dict[str, Any]:
    """Return the options that the user typed."""
    return {name: value for name, value in values.items() if value is not None}


def pairs(texts: tuple[str, ...], taken: Collection[str] = ()) -> dict[str, str]:
    """Return the values of a repeated option NAME=VALUE."""
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = map(str.strip, text.partition("="))
        if not equals:
            raise InputError(f"Write {text!r} as NAME=VALUE.")
        if name in found or name in taken:
            raise InputError(f"{name} is given twice; keep one.")
        found[name] = value
    return found


def settings(texts: tuple[str, ...], taken: Collection[str]) -> dict[str, Any]:
    """Return the values of --set, with whole numbers and truth values in their own types."""
    from markov_exact.modelling.grids import whole_or_text

    truths = {"true": True, "false": False}
    return {
        name: truths.get(x.lower(), whole_or_text(x)) for name, x in pairs(texts, taken).items()
    }


def import_modules(names: tuple[str, ...]) -> None:
    """Import the user's modules, by name or as .py files, for the models that they register."""
    for name in names:
        is_file = name.endswith(".py")
        folder, module = (Path(name).parent, Path(name).stem) if is_file else (Path(), name)
        sys.path.insert(0, str(folder.resolve()))  # where workers, too, will look for it
        try:
            import_module(module)
        except MarkovError:
            raise
        except Exception as error:  # whatever the user's code raises, it is bad input
            raise InputError(f"Cannot import {name} ({type(error).__name__}: {error}).") from error
