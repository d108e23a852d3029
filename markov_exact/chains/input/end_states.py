"""Ask about the names in a table that have no row, before they pass for end states.

A misspelt name, a missing value and a column of costs have no row either. A state that the user
names in `absorbing` is never asked about, and one with a row only if its name looks like a slip.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.headings import loosely, shared_sides, words
from markov_exact.chains.input.margins import is_margin_name, may_be_a_margin
from markov_exact.chains.input.numerals import NOT_OBSERVED
from markov_exact.chains.input.quantities import is_quantity
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.sums import Cells
from markov_exact.errors import FormatError, excerpt

_MOST_COMPARED = 30
_MOST_TYPED = 10_000  # states; a program made the names of a larger list
_STRAY_MARKS = " *'\0\N{ZERO WIDTH SPACE}"
_GENOTYPE = re.compile(r".?|(?:(\D)\1)+")  # where case is usually meant, as in AaBb
_MISSING = re.compile(r"#[A-Z/0]+[!?]?|N/?A|NULL|null|[nN]a[nN]|<NA>|[-?]|\(blank\)|Unnamed: \d+")

Doubts = Iterator[tuple[Any, str]]  # a name with no row, and what speaks against it


class EndStates:
    """The states that are among the `targets` and not the `sources`, both positions in `names`."""

    def __init__(
        self, names: Sequence[Any], sources: Array, targets: Array, reading: Reading
    ) -> None:
        self.names, self.reading, self.last_source = names, reading, names[int(sources[-1])]
        self.has_row, self.has_column = (
            np.bincount(lines, minlength=len(names)) > 0 for lines in (sources, targets)
        )
        self.ends = self._named(~self.has_row)

    def check_list(self) -> None:
        """Ask about the end states of a list of transitions, and about a margin at its foot."""
        if self.reading.normalize and is_margin_name(self.last_source):
            raise may_be_a_margin(excerpt(self.last_source), "rename it")
        self._ask(self._by_name(), self._twins(), self._spelled_apart())
        if self.reading.normalize:
            self._refuse_two_spellings()
            for name in NOT_OBSERVED.intersection(self._named(self.has_row)):
                raise FormatError(
                    f"{excerpt(name)} may be a missing value; if so, delete its rows, and if it is "
                    "a state, rename it."
                )

    def check_matrix(self, cells: Callable[[], Cells], is_crosstab: bool) -> None:
        """Ask about those of a matrix. The columns of a crosstab are the values of one variable."""
        if self.ends and self.reading.absorbing:
            self._ask(self._by_name(), self._like_another(), self._by_kind(cells, is_crosstab))
        if is_crosstab:
            self._refuse_two_spellings()
        elif self.reading.normalize:
            self._refuse_other_quantities(cells)

    def _named(self, chosen: Array) -> list[Any]:
        return [self.names[i] for i in np.flatnonzero(chosen).tolist()]

    def _ask(self, *doubts: Doubts) -> None:
        for end, doubt in (each for found in doubts for each in found):
            if not self.reading.names_as_end(end):
                raise FormatError(
                    f"{excerpt(end)} has no row, and {doubt}. {self.reading.as_ends(self.ends)}"
                )

    def _by_name(self) -> Doubts:
        for end in (name for name in self.ends if isinstance(name, str)):
            if _MISSING.fullmatch(end):
                yield end, "may be a missing value; if so, correct or delete it"
            elif is_margin_name(end):
                yield end, "may be a margin; if so, delete it"

    def _twins(self) -> Doubts:
        """A name that is typed in another case, or with a stray mark, is seldom on both sides."""
        if len(self.names) > _MOST_TYPED or (self.has_row & self.has_column).all():
            return
        firsts: dict[str, int] = {}
        for i, name in enumerate(self.names):
            key = loosely(name).strip(_STRAY_MARKS) if isinstance(name, str) else None
            if key is None or (_GENOTYPE.fullmatch(key) and not name.isdigit()):
                continue
            pair = [firsts.setdefault(key, i), i]
            one, other = (self.names[j] for j in sorted(pair, key=self.has_row.__getitem__))
            if pair[0] != i and not self.has_row[pair].all():
                yield _misspelt(one, other)
            elif pair[0] != i and not self.has_column[pair].all():
                raise FormatError(
                    f"{excerpt(one)} and {excerpt(other)} may be one state, as nothing leads to "
                    "one of them. If so, spell them alike; if not, rename one."
                )

    def _refuse_two_spellings(self) -> None:
        """In a tally of records, a name that is often mistyped has its own row and column."""
        texts = [name for name in self.names[:_MOST_TYPED] if isinstance(name, str)]
        # Case is meant among alleles and letters, unless just one breaks the rule of the others.
        is_stray = len(texts) > 2 and set(map(len, texts)) == {1}
        is_stray = is_stray and 1 in (sum(map(str.islower, texts)), sum(map(str.isupper, texts)))
        firsts: dict[str, str] = {}
        for name in texts:
            key = " ".join(name.split()) or name
            if is_stray or not _GENOTYPE.fullmatch(key.casefold()):
                key = key.casefold()
            first = firsts.setdefault(key, name)
            if first != name and not any(map(self.reading.names_as_end, (first, name))):
                raise FormatError(
                    f"{excerpt(first)} and {excerpt(name)} may be one state. If so, spell them "
                    "alike; if not, rename one, or give the table as a dict of dicts."
                )

    def _refuse_other_quantities(self, read: Callable[[], Cells]) -> None:
        """Among weights, its name or its fractions give away a line of costs."""
        is_inner = self.has_row & self.has_column
        if is_inner.all() or any(map(is_quantity, self._named(is_inner))):
            return
        doubt = "may be no state, by its name; if so, delete it"
        self._ask((end, doubt) for end in self.ends if is_quantity(end))
        cells, starts = read(), list(filter(is_quantity, self._named(~self.has_column)))
        is_count, is_broken = self.has_column[cells.rows], cells.weights % 1 > 0
        if cells.weights[is_count].max(initial=0) > 1 and not is_broken[is_count].any():
            starts += [self.names[row] for row in cells.rows[is_broken].tolist()]
        for start in starts:
            raise FormatError(
                f"{excerpt(start)} has no column, and may be no state, by its name or its "
                "fractions; if so, delete it. If it is a state, give it a column of zeros."
            )

    def _spelled_apart(self) -> Doubts:
        """The targets of a list may all carry a word that its sources lack, as in "to A"."""
        if len(self.ends) > 1 and not (self.has_row & self.has_column).any():
            sides = shared_sides(self._named(self.has_row), self.ends)
            if sides is not None and any(sides.affixes):
                yield self.ends[0], "may be a source by another name; if so, spell them alike"

    def _like_another(self) -> Doubts:
        """In a matrix, a name may be repeated, or spelled in two ways as a start and an end."""
        ends = {str(end): end for end in self.ends[:_MOST_COMPARED]}
        for text, end in ends.items():
            stem, _, number = text.rpartition(".")
            if isinstance(end, str) and number.isdigit() and stem in self.names:
                yield end, "may be pandas' name for a repeated heading; if so, delete it"
        for start in map(str, self._named(~self.has_column)[:_MOST_COMPARED]):
            alike = [end for end in ends if _begins_alike(start, end)]
            for end in alike or get_close_matches(start, ends, n=1, cutoff=0.75):
                if re.findall(r"\d+", start) == re.findall(r"\d+", end):
                    yield _misspelt(ends[end], start)

    def _by_kind(self, read: Callable[[], Cells], is_crosstab: bool) -> Doubts:
        """Among weights, no sum confirms that a column holds transitions, so its numbers must."""
        if not self.reading.normalize:
            return
        cells = read()
        if not cells.weights.min(initial=0) >= 0 or cells.rows_are_laws():
            return  # the sums of a generator, or of rounded probabilities, do confirm it
        is_inner = self.has_row[cells.columns]
        inner, outer = cells.only(is_inner), cells.only(~is_inner)
        moves = cells.only(cells.rows != cells.columns)
        doubted, sign = outer.columns[:0], ""
        # A lone end is the one that absorbing=True is for, unless its numbers speak against it.
        if not is_crosstab and (len(self.ends) > 1 or self.reading.rates):
            doubted, sign = outer.columns, "no sum confirms its numbers"
        elif not is_crosstab and self.has_row[np.setdiff1d(moves.columns, moves.rows)].any():
            doubted, sign = outer.columns, "another end state has one"
        elif not (is_crosstab or inner.rows_are_laws()) and _may_be_sizes(inner, outer):
            doubted, sign = outer.columns, "exceeds the rest of every row, as a sample size does"
        elif not self.reading.rates and inner.weights.max(initial=0) > 1:
            is_odd = (outer.weights % 1 > 0) & ~np.any(inner.weights % 1)
            doubted, sign = outer.columns[is_odd], "holds fractions among whole counts"
        for end in np.unique(doubted).tolist():
            yield self.names[end], f"{sign}, so it may be no state; if so, delete it"


def _may_be_sizes(inner: Cells, outer: Cells) -> bool:
    size = 1 + int(max(inner.rows.max(initial=0), outer.rows.max(initial=0)))
    counted, last = (np.bincount(part.rows, part.weights, size) for part in (inner, outer))
    return bool(np.count_nonzero(counted) > 1 and np.all(last >= counted))


def _misspelt(end: Any, other: str) -> tuple[Any, str]:
    return end, f"may be one state with {excerpt(other)}; if so, spell them alike"


def _begins_alike(one: str, other: str) -> bool:
    """Return whether a name is the other with a gloss or a footnote mark, or is cut short."""
    short, long = sorted((" ".join(words(name)) + " " for name in (one, other)), key=len)
    return len(short) > 1 and long.startswith(short.rstrip() if len(short) > 4 else short)
