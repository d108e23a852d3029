"""Text that looks like a number, and would be taken for another one without complaint."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from numbers import Number
from typing import Any, NoReturn

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.states import Blocks, States
from markov_exact.errors import FormatError, InputError, excerpt

_NUMERAL = re.compile(r"-?\d+(\.\d+)?|[01|]+")
_MOST_PROBED = 1000
NOT_OBSERVED = {"NA", "N/A", "n/a", "#N/A", "<NA>", "nan", "NaN", "(blank)"}
# These would pass as arithmetic: dates, the negative numbers of accounting, ranges, and powers of
# ten that lost their superscript.
NOT_ARITHMETIC = re.compile(
    r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}|\([0-9.,]+\)|[0-9.]+-|(?:[0-9.]+\*)?[0-9]+-[0-9]+"
    r"|[0-9]{2,} - [0-9]+|[0-9.]+ ?\+/?- ?[0-9.]+"
)


def no_plain_number(place: str, cell: str) -> FormatError:
    """Return the error for a cell that is `NOT_ARITHMETIC`."""
    return FormatError(
        f"{place}: {excerpt(cell)} is not a plain number; write one such as -5 or 2e-3. If a "
        "spreadsheet made a date of a fraction, format the cells as text and type it again."
    )


def require_plain_cells(cells: Array, place: str) -> None:
    """Hold the text in a pandas object, which mostly comes of a file, to the rule for files."""
    if cells.dtype == object:
        for text in dict.fromkeys(cell for cell in cells.flat if isinstance(cell, str)):
            if NOT_ARITHMETIC.fullmatch(text.strip().removesuffix("%")):
                raise no_plain_number(place, text)


class _TakenForNumber(BaseException):
    """It passes the user's own `except Exception`."""


class _Numeral(str):
    """Text that objects to being used as a number, or as a tuple of bits."""

    def __hash__(self) -> int:
        return hash(float(self))  # so that it meets that number in a set

    def __bool__(self) -> bool:
        if str(self) == "0":
            raise _TakenForNumber
        return len(self) > 0

    def __getitem__(self, place: Any) -> _Numeral:
        return _Numeral(super().__getitem__(place))

    def __iter__(self) -> Iterator[_Numeral]:
        return map(_Numeral, str(self))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Number | tuple | list):
            raise _TakenForNumber
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __mul__(self, _: Any) -> NoReturn:
        raise _TakenForNumber

    __rmul__ = __mul__


def require_states_meant(function: Callable[[Any], Any], states: States) -> None:
    """Refuse a function that takes a state such as "2" for a number, or a block for a state.

    Bit strings are text, and so are a table's names unless all are integers. Python then finds
    ``"2" == 2`` false and ``all("00")`` true, and makes twelve digits of ``12 * "2"``.
    """
    if isinstance(states, Blocks):
        raise InputError(
            "The states of a lumped chain are blocks, so a function of the state would see a tuple "
            "of states; make it a label or a reward before lumping, or name the blocks."
        )
    probed = list(islice(states, _MOST_PROBED))
    if not all(isinstance(state, str) for state in probed):
        return  # the function has good reason to meet numbers
    for state in filter(_NUMERAL.fullmatch, probed):
        try:
            with suppress(Exception):  # the real call reports it
                function(_Numeral(state))
        except _TakenForNumber:
            raise InputError(
                f"The state {excerpt(state)} is text, and the function takes it, or a character of "
                "it, for a number; compare with text, as in x[0] == '1', or convert it with int()."
            ) from None
