"""Decide inequalities on a box, by cutting it until an enclosure settles each part."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from flint import fmpq

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.precision import working_precision
from markov_exact.claims.evidence import SIGNS
from markov_exact.claims.statements.box_scope import faces
from markov_exact.claims.statements.patches import (
    Patch,
    PatchScope,
    blown_up,
    cold_side,
    in_weights,
)
from markov_exact.claims.statements.specification import Condition
from markov_exact.claims.statements.trial import Trial
from markov_exact.errors import TooLargeError
from markov_exact.parametric.cells import Cell, Side
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.reach import NotEnclosed, OutOfReach, within_reach
from markov_exact.parametric.search import branch_and_bound

_BITS, _ORDER = 128, 4
_NARROWEST, _NEAREST = fmpq(1, 2**34), fmpq(1, 2**2000)
_TIP, _MOST_BLOW_UPS = fmpq(1, 2**64), 8
_FORCED_TURN = 6
_CUTS = 10_000  # of one patch. A thorough run allows five times as many.
# Where the sides touch, the margin sinks to the rounding, and ever more fine cells are needed.
_FINE, _FINE_CUTS = fmpq(1, 2**24), 200


class _Outcome(NamedTuple):
    """Why a cell is not settled, if it is not. The rest only steers the search."""

    obstacle: str
    looks_true: bool
    blame: tuple[float, ...] = ()


_SETTLED = _Outcome("", True)


class Bisection:
    """The work on one patch of a box."""

    def __init__(self, trial: Trial, patch: Patch) -> None:
        self.trial, self.patch = trial, patch
        # Hypotheses have their own, since the model need not be valid where they fail.
        self._given, self._hoped = (PatchScope(trial.case, patch) for _ in range(2))
        self._outcome = cache(self._examine)
        self._effort, self._fine_cuts = 5 if trial.thorough else 1, 0

    def settle(self) -> None:
        """Show that the conclusions hold wherever the hypotheses do, or raise `OutOfReach`."""
        parts = list(map(self._prepared, self.patch.cells))
        cells, patches = ([x for part in kind for x in part] for kind in zip(*parts, strict=True))
        for patch in patches:
            Bisection(self.trial, patch).settle()
        budget = _CUTS * self._effort
        left = branch_and_bound(cells, self._key, self._is_spent, budget=budget, halve=self._halves)
        if left:
            _, cell = left[0]
            if not self._is_spent(None, cell):
                raise OutOfReach(f"{budget:,} cuts of the box did not settle it")
            point = self.patch.point(cell.middle)
            place = ", ".join(f"{name} = {_roughly(x)}" for name, x in point.items())
            raise OutOfReach(f"{self._outcome(cell).obstacle} near {place}")

    def _prepared(self, cell: Cell) -> tuple[list[Cell], list[Patch]]:
        """Return cells, and patches in other variables, that cover one of the first cells."""
        if name := cold_side(self.trial.case, cell):
            return in_weights(self.patch, cell, name)
        if self.patch.depth < _MOST_BLOW_UPS and self._has_hard_corner(cell):
            return blown_up(self.patch, cell)
        return [cell], []

    def _has_hard_corner(self, cell: Cell) -> bool:
        if len(cell.sides) != 2 or not all(side.touches_end for side in cell.sides.values()):
            return False
        tip = Cell({name: side._replace(far=side.far * _TIP) for name, side in cell.sides.items()})
        return bool(self._outcome(tip).obstacle)

    def _key(self, cell: Cell) -> tuple[bool, int] | None:
        """Cells that look false come first, and then the deepest, so a hopeless one shows early."""
        outcome = self._outcome(cell)
        return (outcome.looks_true, -cell.depth) if outcome.obstacle else None

    def _examine(self, cell: Cell) -> _Outcome:
        with working_precision(_BITS), within_reach():
            try:
                is_admitted = True
                for hypothesis in self.trial.hypotheses:
                    signs = self._difference(hypothesis, cell, is_hoped=False).signs()
                    if not signs & SIGNS[hypothesis.relation]:
                        return _SETTLED
                    is_admitted &= signs <= SIGNS[hypothesis.relation]
                conclusions = self.trial.conclusions
                found = [(SIGNS[x.relation], self._difference(x, cell)) for x in conclusions]
            except NotEnclosed as obstacle:
                return _Outcome(str(obstacle), True)
            unsettled = [(allowed, x) for allowed, x in found if not x.signs() <= allowed]
            fails = is_admitted and any(not x.signs() & allowed for allowed, x in unsettled)
            looks_true = all(x.likely_sign() in {0, *allowed} for allowed, x in unsettled)
        if fails:
            # The part furthest from the ends has the shortest numbers.
            outer = {k: x._replace(near=max(x.near, x.far / 4)) for k, x in cell.sides.items()}
            point = self.patch.point(Cell(outer).middle).values()
            with suppress(TooLargeError):
                self.trial.visit([tuple(x if x.value is None else x.value for x in point)])
            raise OutOfReach("it fails at points that are too extreme to evaluate")
        if not unsettled:
            return _SETTLED
        return _Outcome("the two sides may touch", looks_true, unsettled[0][1].blame)

    def _difference(self, condition: Condition, cell: Cell, is_hoped: bool = True) -> Enclosure:
        sign = sum(SIGNS[condition.relation]) * is_hoped
        order = max(_ORDER // len(cell.sides), 2)
        scope = self._hoped if is_hoped else self._given
        return scope.enclose(condition.left - condition.right, cell, order, sign)

    def _halves(self, cell: Cell) -> list[Cell]:
        """Cut across the variable that is most to blame, but now and then let them take turns."""
        self._fine_cuts += all(x.far - x.near < _FINE * x.far for x in cell.sides.values())
        blame = dict(zip(cell.sides, self._outcome(cell).blame, strict=False))
        names = [name for name, side in cell.sides.items() if not _is_narrow(side)]
        if not blame:
            return cell.halves(names[cell.depth % len(names)])
        turns, rest = divmod(cell.depth + 1, _FORCED_TURN)
        return cell.halves(max(names, key=blame.__getitem__) if rest else names[turns % len(names)])

    def _is_spent(self, _key: object, cell: Cell) -> bool:
        is_crawling = self._fine_cuts >= _FINE_CUTS * self._effort
        return is_crawling or all(map(_is_narrow, cell.sides.values()))


def _is_narrow(side: Side) -> bool:
    """Return whether floats would gain nothing from another cut."""
    return bool(side.far < _NEAREST or side.far - side.near < _NARROWEST * side.far)


def _roughly(value: Expression) -> str:
    return f"{float(enclose(value)):.6g}"


def by_bisection(trial: Trial) -> str:
    """Return the method of proof, or raise `OutOfReach`."""
    case = trial.case
    for face in faces(case):
        if len(face) == len(case.box):
            trial.visit([tuple(face.values())])
        else:
            Bisection(trial, Patch.of_face(case, face)).settle()
    trial.seek_admissible()
    return "enclosures on boxes"
