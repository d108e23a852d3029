"""What a caller can say about a file that the file does not say itself."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from markov_exact.chains.input.reading import Reading
from markov_exact.errors import FormatError, InputError, excerpt, unknown_name
from markov_exact.formats.files import ENCODING, extension
from markov_exact.limits import flag


@dataclass(frozen=True)
class Options:
    """The options of `read_chain` and `read_landscape`. None leaves a choice to the contents."""

    encoding: str = ENCODING
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    name_column: bool | None = None
    sheet: str | None = None
    symbols: tuple[str, ...] = ()
    reading: Reading | None = None  # for a chain

    @property
    def sums_checked(self) -> bool:
        """Whether rows must sum to 1, so that a wrong guess at a layout cannot pass unseen."""
        return self.reading is not None and not self.reading.normalize

    def __post_init__(self) -> None:
        if not isinstance(self.decimal, str | None) or self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {excerpt(self.decimal)}.')
        for name in ("header", "name_column"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, flag(name, value))
        if not isinstance(self.encoding, str) or "\0" in self.encoding:
            raise InputError(f'encoding must be like "utf-16", not {excerpt(self.encoding)}.')
        if not isinstance(self.sheet, str | None):
            raise InputError(f"sheet must be the name of a sheet, not {excerpt(self.sheet)}.")
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise InputError(f'delimiter must be one character, such as ";", not {excerpt(mark)}.')


def chosen_format(path: Path, format: str | None, known: Iterable[str]) -> str:
    """Return `format`, or else the one that the file's name tells, if it is one of the `known`."""
    names = list(known)
    if format is not None and (not isinstance(format, str) or format not in names):
        raise unknown_name("format", format, names)
    if format is None and extension(path) not in names:
        raise FormatError(
            f"The name does not tell the format; pass format= with one of {', '.join(names)}."
        )
    return format or extension(path)
