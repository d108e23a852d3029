"""Parts of a box in other variables, in which a quantity near an end is close to a monomial."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import Expression, apply, rational, symbol
from markov_exact.arithmetic.precision import working_precision
from markov_exact.claims.statements.box_scope import BoxScope
from markov_exact.claims.statements.cases import Case
from markov_exact.parametric.cells import Cell, Side, cells_of
from markov_exact.proof.kernel.goals import conditions
from markov_exact.proof.kernel.ranges import Range

_HALF = fmpq(1, 2)
_TO_A_HALF = Side(fmpq(0), 1, fmpq(0), _HALF, _HALF)
_CORNER_CUTS = 2
_MOST_COLD = 1000  # beyond this beta, the weights are below the range of floats


class Patch(NamedTuple):
    """The points that the formulas `values` give on `cells`, after `depth` changes of variables.

    There is a formula for each variable of the case. `box` holds the cells.
    """

    values: Mapping[str, Expression]
    box: Mapping[str, Range]
    cells: list[Cell]
    depth: int = 0
    is_cold: bool = False

    @classmethod
    def of_face(cls, case: Case, face: Mapping[str, fmpq]) -> Patch:
        """Return a face of a box, in the case's own variables."""
        box = {name: span for name, span in case.box.items() if name not in face}
        values = {name: rational(face[name]) if name in face else symbol(name) for name in case.box}
        return cls(values, box, cells_of(box))

    def point(self, coordinates: Mapping[str, fmpq]) -> dict[str, Expression]:
        """Return the case's variables at a point of the patch."""
        return self._with({name: rational(x) for name, x in coordinates.items()})

    def changed(self, formulas: Mapping[str, Expression], cell: Cell) -> Patch:
        """Return the patch whose variables are `formulas` in those of a new cell."""
        return Patch(self._with(formulas), cell.box, [cell], self.depth + 1, self.is_cold)

    def _with(self, formulas: Mapping[str, Expression]) -> dict[str, Expression]:
        return {name: value.substitute(formulas) for name, value in self.values.items()}


def blown_up(patch: Patch, cell: Cell) -> tuple[list[Cell], list[Patch]]:
    """Return cells and two sectors that cover a cell with two sides, both touching their ends.

    No monomial is near x + y at the corner, but on the sector y = b*x it is x*(1 + b). Repeating
    this resolves any polynomial whose coefficients have one sign.
    """
    rest = []
    for name in [*cell.sides] * _CORNER_CUTS:
        cell, outer = cell.halves(name)
        rest.append(outer)
    names = [f"{name}'" for name in cell.sides]
    along, across = (2 * symbol(name) for name in names)  # each from 0 to 1
    sectors = []
    for shares in ((along, along * across), (along * across, along)):
        pairs = zip(cell.sides.items(), shares, strict=True)
        formulas = {name: side.at(share * side.far) for (name, side), share in pairs}
        sectors.append(patch.changed(formulas, Cell(dict.fromkeys(names, _TO_A_HALF))))
    return rest, sectors


def cold_side(case: Case, cell: Cell) -> str | None:
    """Return the name of the model's own beta or temperature, if it tends to cold on a cell."""
    if case.family is None or not case.family.has_pressure:
        return None
    for name, end in (("beta", None), ("temperature", 0)):
        side = cell.sides.get(name)
        if side and side[:2] == (end, 1) and _MOST_COLD * side.far > 1:
            return name
    return None


def in_weights(patch: Patch, cell: Cell, name: str) -> tuple[list[Cell], list[Patch]]:
    """Return cells and a patch in w = exp(-beta) that cover a cell with a cold side.

    Transitions are powers of w. On either kind of side, the distance is the temperature. The patch
    ends at a power of 2, whose beta is over half the side's least, and less than 1 below it. By
    the way in which `cells_of` cuts a range, that is still inside.
    """
    rest = []
    while cell.sides[name].far > 1:
        cell, outer = cell.halves(name)
        rest.append(outer)
    with working_precision(64 + int(cell.sides[name].far.height_bits())):
        halvings = (arb(1 / cell.sides[name].far) / arb(2).log()).lower().floor().unique_fmpz()
    far, weight = _HALF ** int(halvings), "w'"
    sides = {key: side for key, side in cell.sides.items() if key != name}
    sides[weight] = Side(fmpq(0), 1, fmpq(0), far, far)
    beta = -apply("log", symbol(weight))
    cold = patch.changed({name: beta if name == "beta" else 1 / beta}, Cell(sides))
    return rest, [cold._replace(is_cold=True)]


class PatchScope(BoxScope):
    """A case on a patch. On a cold one, the model and the statement get powers of the weight."""

    def __init__(self, case: Case, patch: Patch) -> None:
        super().__init__(case, patch.values, patch.box)
        self._temperature = None
        if patch.is_cold and "temperature" in case.box:
            self._temperature = self.numbers.pop("temperature")
            self.numbers["beta"] = self._temperature.args[1]

    def formula(self, name: str) -> Expression | None:
        return (self._temperature if name == "temperature" else None) or super().formula(name)

    def side(self, formula: Expression) -> Expression:
        written: Expression = super().side(formula).fold(lambda leaf: leaf, self._call)
        return written

    def _call(self, op: str, *args: Expression) -> Expression:
        """Write exp(c*log(x)) as x**c, and have the parts that vanish watched instead."""
        if op == "exp" and (exponent := FUNCTIONS.number(args[0]).trimmed()).atoms:
            first = exponent.atoms[0]
            if first.op == "log" and (power := (exponent / FUNCTIONS.number(first)).value):
                for goal in conditions(args[0], self.box):
                    self.algebra.require(goal.formula, goal.relation)
                return apply("pow", first.args[0], rational(power))
        return apply(op, *args)
