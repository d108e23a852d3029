"""The least chance of gaining an optimum, and the greatest of losing it, in any variables.

Each row's chance is a ratio of two posynomials, so convexity encloses it as it does forest sums.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.parametric.chain import ParametricChain
from markov_exact.parametric.convexity import ConvexSums
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.forest_sums import LogSums
from markov_exact.parametric.posynomials import Posynomials
from markov_exact.parametric.reductions import FLOWS, for_flow
from markov_exact.parametric.request import Request


class _RowSums:
    """The posynomials whose `coefficients`, one row for each, are sums of those of `weights`."""

    def __init__(self, weights: Posynomials, coefficients: Array) -> None:
        self.weights, self._held = weights, coefficients > 0
        self._logs = np.log(coefficients, out=np.zeros(coefficients.shape), where=self._held)

    def at(self, logs: Array) -> LogSums:
        exponents = self.weights.exponents
        terms = np.where(self._held, self._logs + exponents @ logs, -np.inf)
        # Each step errs by a few roundings of a logarithm of this size, and enlarges no error.
        size = np.abs(self._logs).max() + (exponents @ np.abs(logs)).max() + len(exponents)
        roundings = 8 * (len(exponents) + len(logs)) * size + len(self.weights.coefficients)
        with np.errstate(under="ignore"):
            values = np.logaddexp.reduce(terms, axis=1)
        return LogSums(values, 2 * compounded(self.weights.error, roundings=math.ceil(roundings)))

    def degrees(self, axis: int, sign: int) -> Array:
        powers = np.where(self._held, sign * self.weights.exponents[:, axis], -np.inf)
        return np.asarray(powers.max(axis=1))


def worst_flow(name: str, request: Request) -> Enclosure:
    """Enclose one of the `FLOWS`."""
    cell, from_optimum = request.cell, FLOWS[name][0]
    found, rows, columns = for_flow(name, request.subject)
    weights = ParametricChain.of(found.small).posynomials(cell)
    parts, totals = ((weights.coefficients @ x)[rows] for x in (columns, np.ones(len(columns))))
    is_possible = parts.any(axis=1)
    if not (is_possible.any() if from_optimum else is_possible.all()):
        return Enclosure.constant(cell, 0, request.order)
    pairs = np.unique(np.stack([parts, totals], axis=1)[is_possible], axis=0)
    sums = ConvexSums(_RowSums(weights, pairs.reshape(-1, parts.shape[1])))
    bands = sums.bands(cell)
    ratios = (part - total for part, total in zip(bands[::2], bands[1::2], strict=True))
    first, *others = (sums.exponential(ratio, cell, request.order) for ratio in ratios)
    return replace(first.apply("max" if from_optimum else "min", *others), blame=first.blame)
