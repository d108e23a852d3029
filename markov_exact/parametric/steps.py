"""The quantities of one step on a cell of one variable: extremes of sums of its chances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FLOATS
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.rounding.taylor_arrays import ABSENT, Graded, TaylorArray, TooWide
from markov_exact.parametric.chain import ParametricChain
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.graded import GradedChain
from markov_exact.parametric.reach import NotEnclosed, OutOfReach
from markov_exact.parametric.request import Request

_LEAST, _GREATEST = -1, 1
_SECONDS_PER_ENTRY = 1e-6


def _extreme(first: Graded, second: Graded, side: int) -> Graded:
    """Return the lesser or the greater of each two functions, none of which is negative.

    It is the one that leads at the centre, widened by the most that the other can overtake it.
    """
    leads = (first.log_sizes() <= second.log_sizes()) == (side == _LEAST)
    lead, other = first.where(leads, second), second.where(leads, first)
    ahead = other + -lead if side == _LEAST else lead + -other
    lost = np.maximum(ahead.factors.spread - ahead.factors.terms[0], 0)
    # Half of what is lost moves the centre, and half widens it. The rest covers its rounding.
    half = TaylorArray.of([side * lost / 2], lost * (1 / 2 + compounded(roundings=4)))
    return lead + Graded(np.where(lost == 0, ABSENT, ahead.exponents), half, lead.powers)


def _extremes(values: Graded, side: int) -> Graded:
    """Return the least or the greatest along the first axis."""
    while (count := len(values.exponents)) > 1:
        half = (count + 1) // 2  # the middle one of an odd number meets itself
        values = _extreme(values[:half], values[count - half :], side)
    return values[0]


def _stacked(values: Sequence[Graded]) -> Graded:
    terms = np.stack([x.factors.terms for x in values], axis=1)
    factors = TaylorArray(terms, np.array([x.factors.radius for x in values]))
    return Graded(np.array([x.exponents for x in values]), factors, values[0].powers)


def doeblin(chances: Graded) -> Graded:
    """Return the mass that all rows share."""
    return _extremes(chances, _LEAST)[None].row_sums()


def overlap(chances: Graded) -> Graded:
    """Return the least mass that two rows share."""
    size = len(chances.exponents)
    task = f"Comparing the rows of {magnitude(size)} states on a range"
    require_affordable(task, seconds=_SECONDS_PER_ENTRY * size**3)
    # A row is also compared with itself, which gives 1, and no overlap is greater.
    shared = (_extreme(chances[x:], chances[x : x + 1], _LEAST) for x in watched(range(size)))
    return _extremes(_stacked([_extremes(x.row_sums()[:, None], _LEAST) for x in shared]), _LEAST)


class _Step:
    """The chances of going from block to block, on the cell of a request."""

    def __init__(self, request: Request) -> None:
        found = reduced(request.subject.chain.operator, Preserves.ENTRIES)
        self.chain = GradedChain(ParametricChain.of(found.small), request.cell)
        self._partition, self._chances = found.partition, self.chain.chances

    def _by_row(self, side: int) -> Graded:
        """Return each row's extreme chance of a single state."""
        shares = FLOATS.array([fmpq(1, int(size)) for size in self._partition.sizes])
        factors = self._chances.factors * TaylorArray.of(
            [[shares]], compounded(roundings=2) * shares[None]
        )
        columns = replace(self._chances, exponents=self._chances.exponents.T, factors=factors.T)
        return _extremes(columns, side)

    def entry(self, side: int) -> Graded:
        return _extremes(self._by_row(side)[:, None], side)

    def kappa(self) -> Graded:
        if (self._chances.exponents == ABSENT).any():
            raise OutOfReach("kappa is infinite")
        ratios = self._by_row(_GREATEST) * self._by_row(_LEAST).reciprocal()
        return _extremes(ratios[:, None], _GREATEST)


def _enclose(quantity: Callable[[_Step], Graded], request: Request) -> Enclosure:
    if request.subject.is_continuous:
        raise OutOfReach("a chain in continuous time has no step")
    with np.errstate(all="ignore"), suppress(TooWide):
        step = _Step(request)
        return step.chain.enclosure(quantity(step))
    raise NotEnclosed("the cell is too wide for the chances of a step")


_QUANTITIES: dict[str, Callable[[_Step], Graded]] = {
    "smallest_entry": lambda step: step.entry(_LEAST),
    "largest_entry": lambda step: step.entry(_GREATEST),
    "kappa": _Step.kappa,
    "doeblin": lambda step: doeblin(step.chain.chances),
    "overlap": lambda step: overlap(step.chain.chances),
}
OF_A_STEP = {name: partial(_enclose, quantity) for name, quantity in _QUANTITIES.items()}
