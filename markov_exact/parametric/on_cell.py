"""`OnCell`: the arithmetic in which a number is a function of the variables, on one cell."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from operator import sub
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Arithmetic, Array
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.series.taylor import TaylorModel
from markov_exact.limits import checkpoint
from markov_exact.parametric.cells import Cell
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.formulas import enclose_function
from markov_exact.parametric.reach import NotEnclosed

# A request from this order on wants more digits than floats have.
PRECISE_ORDER = 8


@dataclass(frozen=True, eq=False)
class OnCell(Arithmetic):
    """Numbers are Taylor models, to be used inside `working_precision`.

    At an end of the ranges they are `Enclosure`s, which are slower but keep the powers apart.
    """

    cell: Cell
    order: int
    _known: dict[Expression, Any] = field(default_factory=dict, repr=False)

    entry_bytes = 1500
    entry_seconds = 2e-5

    @property
    def is_at_end(self) -> bool:
        """Whether the cell touches an end."""
        return any(side.touches_end for side in self.cell.sides.values())

    @property
    def operation_seconds(self) -> float:
        """The rough cost of one multiply-add."""
        return (
            self.entry_seconds * 20.0 ** (len(self.cell.sides) - 1) * (10 if self.is_at_end else 1)
        )

    def number(self, value: Any) -> Any:
        if isinstance(value, TaylorModel | Enclosure):
            return value
        if isinstance(value, RationalFunction):
            return self._kept(enclose_function(value, self.cell, self.order))
        if isinstance(value, Expression):
            if value not in self._known:  # as a rational function, exp(2*log(w)) is a power
                self._known[value] = self.number(FUNCTIONS.number(value.exact()))
            return self._known[value]
        if self.is_at_end:
            return Enclosure.constant(self.cell, to_fmpq(value), self.order)
        return TaylorModel.constant(to_fmpq(value), len(self.cell.sides), self.order)

    def _kept(self, found: Enclosure) -> Any:
        if not self.is_at_end:
            return found.plain()
        # Only a side that touches its end needs its power kept apart.
        sides = zip(self.cell.sides.values(), found.powers, strict=True)
        kept = tuple(power * int(side.touches_end) for side, power in sides)
        others = tuple(map(sub, found.powers, kept))
        return replace(found, model=Enclosure(self.cell, found.model, others).plain(), powers=kept)

    def enclosure(self, number: Any) -> Enclosure:
        """Return one of its numbers as an `Enclosure`."""
        found = number if isinstance(number, Enclosure) else Enclosure(self.cell, number)
        if not found.model.is_finite():
            raise NotEnclosed("a pivot may vanish")
        return found

    def convolve(self, left: Array, right: Array) -> Array:
        checkpoint()
        if self.is_at_end:
            return super().convolve(left, right)
        return np.fromiter(TaylorModel.convolve(left.tolist(), right.tolist()), object)
