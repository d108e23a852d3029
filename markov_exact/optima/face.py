"""`Face`: the function to minimise, on the inside of one face of the ranges."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import NamedTuple

from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.interval import dyadic_value
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.series.taylor import TaylorModel
from markov_exact.caching import cached_property
from markov_exact.claims.statements.box_scope import BoxScope
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.piecewise.algebras import Formulas
from markov_exact.claims.statements.points import Point
from markov_exact.claims.statements.specification import Condition
from markov_exact.optima.clusters import Extent, clusters
from markov_exact.parametric.cells import Cell, Side
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.formulas import enclose_function
from markov_exact.parametric.reach import NotEnclosed, OutOfReach, within_reach

_ERROR_SHARE = 8  # a model is blunt unless its range is so many times its error
_CENTRAL_SHARE = fmpq(1, 2**12)
_LEAST_GOAL = 1e-300
_EXACT_SECONDS, _MOST_PARTS, _SLOPE_ORDER = 5, 100_000, 4
_PATIENCE = 3  # cuts across each variable, within which the bounds must come twice as near


class _Unwatched(Formulas):
    """Formulas whose conditions the enclosures have upheld."""

    entry_seconds = 1e-4

    def watch(self, function: RationalFunction, relation: str) -> None:
        pass


class Known(NamedTuple):
    """Bounds on a cell, with the `enclosure` behind them or the `obstacle` to one.

    The enclosure's own spread has not fallen to half of `mark` in the last `idle` cuts.
    """

    low: arb
    high: arb
    enclosure: Enclosure | None = None
    obstacle: str = ""
    is_blunt: bool = True
    mark: arb = arb.pos_inf()
    idle: int = 0

    @property
    def spread(self) -> arb:
        return (self.high - self.low).upper()

    @property
    def is_stalled(self) -> bool:
        return self.enclosure is not None and self.idle > _PATIENCE * len(self.enclosure.powers)

    def effects(self, cell: Cell) -> dict[str, arb]:
        """Return about how much each variable moves the function on the cell."""
        if self.enclosure is None or not (model := self.enclosure.plain()).is_finite():
            return dict.fromkeys(cell.sides, arb.pos_inf())
        terms = model.terms.items()
        return {
            name: sum((abs(x) for key, x in terms if key[k]), model.error).upper()
            for k, name in enumerate(cell.sides)
        }

    def unbounded_in(self) -> list[str]:
        """Return the variables at whose ends the function is shown to fall without bound."""
        if self.enclosure is None or not self.enclosure.model.bounds()[1] < 0:
            return []
        sides = zip(self.enclosure.cell.sides.items(), self.enclosure.powers, strict=True)
        return [name for (name, side), power in sides if side.touches_end and power < 0]


NOTHING = Known(arb.neg_inf(), arb.pos_inf())


class Face:
    """The `cells` of a case that may hold the infimum of `formula`, and what is `known` on them.

    `ends` has the variables that stand at a closed end. Use it inside `working_precision`.
    """

    def __init__(self, case: Case, formula: Expression, ends: dict[str, fmpq]) -> None:
        self.formula, self.scope = formula, BoxScope(case, ends)
        self.known = dict.fromkeys(self.scope.cells, NOTHING)
        self.cells = list(self.known)
        self.enclosures_made, self.is_flat = 0, False

    def learn(
        self, cell: Cell, parent: Known, order: int, ceiling: arb | None, renews: bool
    ) -> Known:
        """Bound the function on a cell, given what is known on one that holds it.

        With a `ceiling`, it would do to show that the function lies above that. The parent's
        enclosure serves unless it is blunt here and the caller `renews` such ones.
        """
        found, obstacle = _restricted(parent.enclosure, cell), ""
        is_blunt = _is_blunt(found)
        if found is None or (renews and is_blunt):
            try:
                found = self.enclose(cell, order, ceiling)
            except NotEnclosed as error:
                found, obstacle = None, str(error)
            is_blunt = _is_blunt(found)
        low, high = NOTHING[:2] if found is None else found.bounds()
        known = Known(max(low, parent.low), min(high, parent.high), found, obstacle, is_blunt)
        is_small = all(x.touches_end or x.far <= 2 * x.near for x in cell.sides.values())
        spread = (high - low).upper()
        is_idle = is_blunt and is_small and spread.is_finite() and not spread < parent.mark / 2
        mark, idle = (parent.mark, parent.idle + 1) if is_idle else (spread, 0)
        self.known[cell] = known._replace(mark=mark, idle=idle)
        return self.known[cell]

    def enclose(self, cell: Cell, order: int, ceiling: arb | None = None) -> Enclosure:
        """Enclose the function afresh, or raise `NotEnclosed`."""
        self.enclosures_made += 1
        with within_reach():
            if ceiling is None or not _LEAST_GOAL < abs(ceiling) < 1 / _LEAST_GOAL:
                return self.scope.enclose(self.formula, cell, order)
            level = dyadic_value(ceiling)
            found: Enclosure = (
                self.scope.enclose(self.formula - rational(level), cell, order, 1) + level
            )
            return found

    def central_value(self, cell: Cell, order: int) -> arb:
        """Return an upper bound on the function at one point of a cell."""
        sides = {
            name: x._replace(
                near=x.cut, far=x.cut + min(x.cut - x.near, x.far - x.cut) * _CENTRAL_SHARE
            )
            for name, x in cell.sides.items()
        }
        with suppress(NotEnclosed):
            return self.enclose(Cell(sides), order).bounds()[1]
        return arb.pos_inf()

    @cached_property
    def _exact(self) -> RationalFunction | None:
        """The function as one formula, if that is quick. It is right wherever it was enclosed."""
        scope = ExactScope(self.scope.case, _Unwatched(), point=self.scope.point)
        with suppress(OutOfReach), within_reach(_EXACT_SECONDS):
            written = scope.side(self.formula)
            if not scope.slems and next(islice(written.walk(), _MOST_PARTS, None), None) is None:
                return FUNCTIONS.number(written).trimmed()
        return None

    def slope_signs(self, name: str, cell: Cell) -> set[int]:
        """Return the signs that a partial derivative may have on a cell."""
        with suppress(NotEnclosed, OutOfReach), within_reach(_EXACT_SECONDS):
            if self._exact is not None and not self.may_jump:
                return enclose_function(self._exact.derivative(name), cell, _SLOPE_ORDER).signs()
        return {-1, 0, 1}

    def meets_end(self, cell: Cell, end: dict[str, fmpq]) -> bool:
        """Return True only if the exact formula is continuous on a cell and right at its end."""
        with suppress(NotEnclosed, OutOfReach), within_reach(_EXACT_SECONDS):
            if self._exact is not None:
                enclose_function(self._exact, cell, _SLOPE_ORDER)
                limit = self._exact.to_expression().substitute(
                    {k: rational(x) for k, x in end.items()}
                )
                there = Point(self.scope.case, self.scope.point | end)
                return not there.sign(Condition(self.formula, "==", limit, "the limit"))
        return False

    @cached_property
    def may_jump(self) -> bool:
        """Whether the formula, a key or a transition rounds something that varies."""
        formulas = [self.scope.written_out(self.formula), *self.scope.numbers.values()]
        formulas += [formula for formula, _ in self.scope.algebra.conditions]
        parts = (part for formula in formulas for part in formula.walk())
        return any(part.op in ("floor", "ceil") and part.symbols for part in parts)

    def notice_flatness(self) -> None:
        """Put a constant in the place of a function that has been enclosed everywhere, if it is."""
        merged = [reduce(_hull, group) for group in clusters(self.cells, _distances)]
        if set(merged) != set(self.scope.cells) or self._exact is None:
            return
        if not (constant := self._exact.to_expression()).symbols:
            self.formula, self.is_flat = constant, True
            self.merge()

    def merge(self) -> None:
        """Put one cell in the place of each run of neighbours, and keep their bounds alone."""
        merged: dict[Cell, Known] = {}
        for group in clusters(self.cells, _distances):
            parts = [self.known[cell] for cell in group]
            whole = reduce(_hull, group)
            # In several variables the hull also holds dropped cells. The function there is above
            # the ceiling, and so above the least lower bound, but has no upper bound.
            high = max(x.high for x in parts) if len(whole.sides) == 1 else arb.pos_inf()
            merged[whole] = Known(min(x.low for x in parts), high)
        self.known, self.cells = merged, list(merged)


def _distances(cell: Cell) -> Extent:
    sides = cell.sides.values()
    return tuple((x.end, x.direction) for x in sides), [(x.near, x.far) for x in sides]


def _hull(first: Cell, second: Cell) -> Cell:
    def side(x: Side, y: Side) -> Side:
        return x._replace(near=min(x.near, y.near), far=max(x.far, y.far))

    return Cell({name: side(x, second.sides[name]) for name, x in first.sides.items()})


def _restricted(whole: Enclosure | None, part: Cell) -> Enclosure | None:
    """Return an enclosure restricted to a part of its cell, if it has a model."""
    if whole is None or not whole.model.is_finite():
        return None
    count, order = len(part.sides), whole.model.order

    def coordinate(index: int, outer: Side, inner: Side) -> TaylorModel:
        shift = inner.near + inner.far - outer.near - outer.far
        local = TaylorModel.variable(index, count, order) * (inner.far - inner.near) + shift
        model: TaylorModel = local * (1 / (outer.far - outer.near))
        return model

    model = whole.model.at(
        list(map(coordinate, range(count), whole.cell.sides.values(), part.sides.values()))
    )
    return replace(whole, cell=part, model=model)


def _is_blunt(enclosure: Enclosure | None) -> bool:
    """Return whether an enclosure's error hides how the function varies on its cell."""
    if enclosure is None:
        return True
    model = plain if (plain := enclosure.plain()).is_finite() else enclosure.model
    low, high = model.bounds()
    return not model.error * _ERROR_SHARE < high - low
