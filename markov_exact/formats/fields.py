"""Split large texts into lines and words with array operations, not line by line."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import count
from typing import TypeVar

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.errors import FormatError, excerpt
from markov_exact.formats.files import at_line

T = TypeVar("T", bound=Hashable)

_MAX_INDEX_DIGITS = 18  # so that it fits in int64


def distinct(items: Sequence[T]) -> tuple[list[T], Array]:
    """Return the distinct items in order of appearance, and each item's position among them."""
    seen: dict[T, int] = {}
    firsts = np.fromiter(map(seen.setdefault, items, count()), np.int64, len(items))
    return list(seen), (np.cumsum(firsts == np.arange(len(items))) - 1)[firsts]


class Fields:
    """The words of a text. A line is a position among those that are neither blank nor comments.

    >>> fields = Fields("# size\\n2 1\\n\\n0 1 1/2", comment="#")
    >>> fields.counts.tolist(), fields.numbers.tolist(), fields.words(1)
    ([2, 3], [2, 4], ['0', '1', '1/2'])
    """

    def __init__(self, text: str, comment: str, first_number: int = 1) -> None:
        self._data = f" {text}\n".encode(errors="replace")
        self._bytes = np.frombuffer(self._data, np.uint8)
        blank = self._bytes <= ord(" ")
        edges = np.flatnonzero(blank[1:] != blank[:-1]) + 1
        self._starts, self._ends = edges[::2].copy(), edges[1::2].copy()
        words_so_far = np.searchsorted(self._starts, np.flatnonzero(self._bytes == ord("\n")))
        counts = np.diff(words_so_far, prepend=0)
        kept = np.flatnonzero(counts)
        kept = kept[~self._begin_with((words_so_far - counts)[kept], comment)]
        self.counts = counts[kept]
        self.numbers = kept + first_number
        self._first = words_so_far[kept] - self.counts

    def __len__(self) -> int:
        return len(self.counts)

    def _begin_with(self, words: Array, prefix: str) -> Array:
        starts = self._starts[words]
        found = np.ones(len(words), dtype=bool)
        for offset, byte in enumerate(prefix.encode()):
            found &= self._bytes.take(starts + offset, mode="clip") == byte
        return found

    def have(self, lines: Array, column: int, word: str) -> Array:
        """Return which of the `lines` have `word` in `column`."""
        words = self._first[lines] + np.minimum(column, self.counts[lines] - 1)
        fits = (self._ends[words] - self._starts[words] == len(word)) & (
            self.counts[lines] > column
        )
        found: Array = fits & self._begin_with(words, word)
        return found

    def words(self, line: int) -> list[str]:
        """Return the words of one line."""
        first = self._first[line]
        stretch = self._data[self._starts[first] : self._ends[first + self.counts[line] - 1]]
        return [word.decode() for word in stretch.split()]

    def require(self, lines: Array, correct: Array, expected: str) -> None:
        """Raise for the first of the `lines` that is not `correct`, saying what was `expected`."""
        if not correct.all():
            raise self.unexpected(int(lines[correct.argmin()]), expected)

    def require_count(self, line: int, declared: int, found: int, what: str) -> None:
        """Raise unless as many items were `found` as a `line` declared."""
        if declared != found:
            raise at_line(
                int(self.numbers[line]),
                f"it declares {declared:,} {what} but {found:,} follow; the file may be cut "
                "short, so export it again or correct the count.",
            )

    def unexpected(self, line: int, expected: str) -> FormatError:
        """Return the error for a line that is not what was `expected`."""
        found = excerpt(" ".join(self.words(line)))
        return at_line(int(self.numbers[line]), f"expected {expected}, not {found}.")

    def indices(self, lines: Array, column: int, least: int = 0, most: int | None = None) -> Array:
        """Return the whole numbers in a `column` that all the `lines` have."""
        words = self._first[lines] + column
        ends = self._ends[words]
        widths = ends - self._starts[words]
        values, correct = np.zeros(len(lines), np.int64), widths <= _MAX_INDEX_DIGITS
        for place in range(min(widths.max(initial=0), _MAX_INDEX_DIGITS)):
            # Bytes below "0" wrap around, so one comparison finds all that are not digits.
            digits = (self._bytes.take(ends - 1 - place, mode="clip") - ord("0")) * (widths > place)
            correct &= digits <= 9
            values += digits.astype(np.int64) * 10**place
        most = 10**_MAX_INDEX_DIGITS - 1 if most is None else most
        correct &= (least <= values) & (values <= most)
        self.require(lines, correct, f"a whole number from {least} to {most} as word {column + 1}")
        return values

    def texts(self, lines: Array, column: int, to_end: bool = False) -> tuple[list[str], Array]:
        """Return `distinct` of the words in a `column`, or of all from there to the line's end."""
        first = self._first[lines]
        last = first + (self.counts[lines] - 1 if to_end else column)
        data, starts, ends = self._data, self._starts[first + column], self._ends[last]
        pieces = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        table, codes = distinct(pieces)
        return [piece.decode() for piece in table], codes
