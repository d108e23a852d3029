"""The sums over spanning forests whose ratios are stationary masses, times and chances.

Let A be the matrix of a leaky system: minus the weights between the moving states, and on the
diagonal each one's weight to all other states. By the matrix-forest theorem, det(A) and the
entries of adjugate(A) are sums of products of weights, with at most one weight from each row.
State elimination gives them without a subtraction: det(A) is the product of the pivots.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import UNIT_ROUNDOFF, Array
from markov_exact.limits import checkpoint
from markov_exact.parametric.posynomials import Posynomials

_BLOCK = 32
_LEAST_LOG = -550.0  # about 1e-239


class LogSums(NamedTuple):
    """The logarithms of det(A) and of each numerator, and a bound on the `error` of each."""

    values: Array
    error: float


@dataclass(frozen=True, eq=False)
class ForestSums:
    """det(A), and for each cost c the greatest ``start @ adjugate(A) @ c`` among the starts.

    A is on the states `moving`. Cost k of state i is its weight to the states in the mask
    ``into[k]``, if ``owners[k]`` holds i, and else 0. The rows of `starts` are constants, each
    rounded at most twice. If `starts` is a state outside `moving`, then the start is that state's
    row of weights, and its own costs times det(A) are added: that is a cycle through it.
    """

    weights: Posynomials
    moving: Array
    starts: Array | int
    owners: Array
    into: Array

    def at(self, logs: Array) -> LogSums:
        """Return the sums at the odds ``exp(logs)``.

        Removing a block of b states gives the next system but for 4 b**3 + 4 b n roundings in each
        weight, since the block's inverse is itself a ratio of forest sums. A sum has at most n
        weights in each term, and there are n/b blocks. Twice that count covers the pivots too.
        """
        size = len(self.moving) + 2
        with np.errstate(all="ignore"):
            found = self._in_floats(logs)
            roundings = 8.0 * size**2 * (size + min(size, _BLOCK) ** 2)
            if found is None:
                powers = self.weights.exponents @ logs
                found, largest = self._in_logarithms(np.logaddexp, powers, True)
                # An operation is off by a few roundings of the largest logarithm. Each stage
                # takes a few in each entry, and setting up takes one for each term and column.
                roundings += 8.0 * size * (4 * size + len(powers) + len(self.into.T)) * largest
        # Summing the columns rounds each weight. The last logarithms and additions are of the
        # result's size, or of a float's range, or of a shift's, which the weights' term covers.
        roundings += size * (8 * (np.abs(found[np.isfinite(found)]).max() + 700) + len(self.into.T))
        return LogSums(found, 2 * size * self.weights.rounding(logs) + roundings * UNIT_ROUNDOFF)

    def degrees(self, axis: int, sign: int) -> Array:
        """Return each sum's greatest exponent of ``t[axis]**sign``; minus infinity for 0.

        Nothing cancels, so the same elimination gives it, in exact small integers.
        """
        return self._in_logarithms(np.maximum, sign * self.weights.exponents[:, axis], False)[0]

    @property
    def _rows(self) -> Array:
        return np.append(self.moving, self.starts) if isinstance(self.starts, int) else self.moving

    def _table(self, matrix: Array, plus: np.ufunc, zero: float, starts: Array) -> Array:
        """Return the weights, the leak and the costs side by side, above the starts."""
        rows, size = matrix[self._rows], len(self.moving)
        table = np.full((size + max(len(starts), 1), size + 1 + len(self.into)), zero)
        table[: len(rows), :size] = rows[:, self.moving]
        outside = ~np.isin(np.arange(len(matrix)), self.moving)
        for column, mask in enumerate([outside, *self.into], size):
            table[: len(rows), column] = plus.reduce(rows[:, mask], axis=1, initial=zero)
        table[: len(rows), size + 1 :][~self.owners.T[self._rows]] = zero
        table[size : size + len(starts), :size] = starts
        table[np.arange(size), np.arange(size)] = zero  # a loop is in no forest
        return table

    @property
    def _constant_starts(self) -> Array:
        return np.empty((0, len(self.moving))) if isinstance(self.starts, int) else self.starts

    def _in_floats(self, logs: Array) -> Array | None:
        """Return the logarithms of the sums, or None if underflow may matter.

        With each row and each cost scaled to at most 1, a sum changes by at most n**2 times any
        change in an entry of any stage. Underflow changes an entry by under 1e-300 at a time, over
        the scale of its row. That is far below one rounding of a sum that passes the test here.
        """
        (matrix, shifts), size = self.weights.at(logs), len(self.moving)
        table = self._table(matrix, np.add, 0.0, self._constant_starts)
        exits = np.append(table[:size, : size + 1].sum(axis=1), np.ones(len(table) - size))
        table /= exits[:, None]
        scales = np.maximum(table[:, size + 1 :].max(axis=0), 1.0)
        table[:, size + 1 :] /= scales
        determinant = np.log(_eliminate_in_blocks(table, size)).sum()
        found = determinant + np.log([1, *table[size:, size + 1 :].max(axis=0)])
        if not (np.isfinite(found).all() and found.min() + np.log(exits.min()) > _LEAST_LOG):
            return None
        # The shifts may be large and cancel, so their sum is rounded only once.
        found += math.fsum([*np.log(exits), *shifts[self.moving]]) + np.log([1, *scales])
        found[1:] += shifts[self._rows[size:]].sum()
        return np.asarray(found)

    def _in_logarithms(self, plus: np.ufunc, powers: Array, is_real: bool) -> tuple[Array, float]:
        """Return the logarithms of the sums, and a bound on any logarithm met on the way."""
        size, starts = len(self.moving), self._constant_starts
        with np.errstate(divide="ignore"):
            starts = np.log(starts if is_real else np.sign(starts))
        table = self._table(self.weights.combined(plus, powers, is_real), plus, -np.inf, starts)
        pivots = np.empty(size)
        for k in range(size):
            checkpoint()
            pivots[k] = (leaving := table[k, k + 1 : size + 1]).max()
            if is_real:
                pivots[k] += np.log(np.exp(leaving - pivots[k]).sum())
            rest, entering = table[k + 1 :, k + 1 :], table[k + 1 :, k]
            rows = np.flatnonzero(entering > -np.inf)
            live = slice(None) if 2 * len(rows) > len(rest) else rows
            rest[live] = plus(rest[live], entering[live, None] + (table[k, k + 1 :] - pivots[k]))
        found = pivots.sum() + np.append(0, table[size:, size + 1 :].max(axis=0))
        # A term far below the stored entry that it ends in has as little share in its error.
        largest = np.abs(table[np.isfinite(table)]).max(initial=1) + np.abs(pivots).max(initial=1)
        return found, 3 * float(largest) + 10


def _eliminate_in_blocks(table: Array, size: int) -> Array:
    """Remove the first `size` states in place, and return their pivots. Column `size` leaks."""
    pivots = np.empty(size)
    for first in range(0, size, _BLOCK):
        checkpoint()
        last = min(first + _BLOCK, size)
        panel, count = table[first:last], last - first
        leaving = panel[:, last : size + 1].sum(axis=1)
        # Gauss and Jordan's elimination turns the identity into the block's inverse.
        block = np.column_stack([panel[:, first:last], leaving, np.eye(count)])
        for k in range(count):
            pivots[first + k] = block[k, k + 1 : count + 1].sum()
            row = block[k, k + 1 :] / pivots[first + k]
            block[:, k + 1 :] += block[:, k, None] * row
            block[k, k + 1 :] = row
        table[last:, last:] += table[last:, first:last] @ (block[:, count + 1 :] @ panel[:, last:])
    return pivots
