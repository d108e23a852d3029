"""The entries of a table as floats, whose sums show how it is laid out.

They allow for rounded entries. Whether the rows are probabilities is checked elsewhere, exactly.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.entries import read_entry
from markov_exact.errors import MarkovError

ROUNDING = 0.025  # how far from 1 a sum of rounded probabilities may lie


class Cells(NamedTuple):
    """The entries of a table, roughly: ``weights[k]`` stands in ``rows[k]`` and ``columns[k]``."""

    rows: Array
    columns: Array
    weights: Array

    @classmethod
    def of_table(cls, table: Array) -> Cells:
        """Return the cells of a two-dimensional array that are not zero."""
        rows, columns = np.nonzero(table)
        return cls(rows, columns, table[rows, columns])

    def transposed(self) -> Cells:
        """Return the table with rows for columns."""
        return Cells(self.columns, self.rows, self.weights)

    def only(self, kept: Array) -> Cells:
        """Return the cells for which `kept` is true."""
        return Cells(*(part[kept] for part in self))

    def row_sums(self) -> Array:
        """Return the sums of the rows that are not empty."""
        sums = np.bincount(self.rows, self.weights)
        filled: Array = sums[sums != 0]
        return filled

    def misfit(self, unit: float = 1) -> float:
        """Return the largest relative distance of a row's sum from `unit`."""
        return float(np.abs(self.row_sums() / unit - 1).max(initial=0))

    def rows_are_laws(self) -> bool:
        """Return whether the rows are probabilities or percentages, but for rounding."""
        return min(self.misfit(), self.misfit(100)) <= ROUNDING

    def has_loops(self) -> bool:
        """Return whether some state may stay put, which rates have no entry for."""
        return bool(self.weights[self.rows == self.columns].any())

    def is_symmetric(self) -> bool:
        """Return whether it makes no difference which way the table is read."""
        cells = self.only(self.weights != 0)
        one, other = np.lexsort(cells[:2]), np.lexsort(cells[1::-1])
        pairs = zip(cells, cells.transposed(), strict=True)
        return all(np.array_equal(mine[one], theirs[other]) for mine, theirs in pairs)


def rough_numbers(values: Sequence[Any] | Array) -> Array:
    """Return entries as floats, with NaN for any that is no rational number."""
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError, OverflowError):
        return np.fromiter(map(_rough_number, values), float, len(values))


def _rough_number(value: Any) -> float:
    try:
        number = value if isinstance(value, float) else read_entry(value).value
        return math.nan if number is None else float(number)
    except (MarkovError, OverflowError):
        return math.nan
