"""`BoxScope`: formulas in the names of a case, enclosed on cells of its box."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.claims.evidence import SIGNS
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.exact_quantities import split_name
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.piecewise.algebras import Formulas
from markov_exact.modelling.registry import find_quantity
from markov_exact.parametric.cells import Cell, cells_of
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.formulas import enclose_formula
from markov_exact.parametric.quantities import ENCLOSURES
from markov_exact.parametric.reach import NotEnclosed, OutOfReach
from markov_exact.parametric.request import DecidingLevel, Request
from markov_exact.proof.kernel.ranges import Box


def faces(case: Case) -> Iterator[dict[str, fmpq]]:
    """Yield each way to put some variables at closed ends, none first.

    The others range over their interiors, so these parts make up the whole box.
    """
    for ends in product(*([None, *span.closed_ends] for span in case.box.values())):
        yield {name: end for name, end in zip(case.box, ends, strict=True) if end is not None}


class _Linear(NamedTuple):
    """A formula as ``(name - level) * factor``, in which `level` holds no quantity."""

    name: str
    level: Expression
    factor: Expression


class BoxScope(ExactScope):
    """A case on one of its `faces`. Use it inside `working_precision` and `within_reach`.

    The face may also give the variables as formulas in those of another `box`.
    """

    algebra: Formulas

    def __init__(
        self, case: Case, face: Mapping[str, Any] | None = None, box: Box | None = None
    ) -> None:
        super().__init__(case, Formulas(), point=face)
        self.box = dict(box or {}) or {
            name: x for name, x in case.box.items() if name not in self.point
        }
        self.written_out, self._linear = cache(self.side), cache(self._as_linear)
        self._upheld: dict[tuple[Expression, str], list[Cell]] = {}

    @property
    def cells(self) -> list[Cell]:
        """Cells that cover the face."""
        return cells_of(self.box)

    def enclose(self, formula: Expression, cell: Cell, order: int, sign: int = 0) -> Enclosure:
        """Enclose a formula, or raise `NotEnclosed`. The caller hopes that it has this `sign`."""
        written = self.written_out(formula)
        linear = self._linear(written) if sign else None
        goal = None if linear is None else self._threshold(linear, cell, order, sign)
        self._require_valid(cell, order)
        leaves = {}
        with self.upholding():
            for name in sorted(written.symbols - self.box.keys()):
                quantity, subject = split_name(name, self.subject)
                leaves[name] = ENCLOSURES[quantity](Request(subject, cell, order, goal))
        self._require_valid(cell, order)
        found = enclose_formula(written, cell, order, leaves)
        if linear is not None and goal is not None and len(found.signs()) > 1:
            with suppress(NotEnclosed):  # the sign of a product needs only those of its factors
                factor = enclose_formula(linear.factor, cell, order, leaves)
                return found.with_signs((leaves[linear.name] - goal.level).signs(), factor.signs())
        return found

    def _quantity(self, name: str) -> Expression:
        quantity, subject = split_name(name, self.subject)
        if not find_quantity(quantity, subject.type).has_meaning(subject):
            raise OutOfReach(f"{name} has no enclosure on a box")
        if quantity not in ENCLOSURES:  # a small chain may give it as a formula
            written: Expression = super()._quantity(name)
            return written
        if name in self.case.numbers:
            raise OutOfReach(f"the key {name} hides a quantity")
        return symbol(name)

    def _require_valid(self, cell: Cell, order: int) -> None:
        """Raise `NotEnclosed` unless all that the model takes on trust holds on a cell."""
        for (formula, relation), fault in self.algebra.conditions.items():
            known = self._upheld.setdefault((formula, relation), [])
            if not any(cell.is_within(other) for other in reversed(known)):
                if not enclose_formula(formula, cell, order).signs() <= SIGNS[relation]:
                    raise NotEnclosed(fault)
                known.append(cell)

    def _as_linear(self, written: Expression) -> _Linear | None:
        names = list(written.symbols - self.box.keys())
        if len(names) != 1:
            return None
        (name,), function = names, FUNCTIONS.number(written)
        one = function.top.context().constant(1)
        top = RationalFunction(function.top, one, function.atoms)
        if any(name in atom.symbols for atom in function.atoms if atom.op != "symbol"):
            return None
        slope = top.derivative(name)
        if not slope or slope.derivative(name):
            return None
        level = FUNCTIONS.number(symbol(name)) - top / slope
        return _Linear(
            name, *(x.trimmed().to_expression() for x in (level, function / top * slope))
        )

    def _threshold(
        self, linear: _Linear, cell: Cell, order: int, sign: int
    ) -> DecidingLevel | None:
        with suppress(NotEnclosed):
            level = enclose_formula(linear.level, cell, order)
            signs = enclose_formula(linear.factor, cell, order, {linear.name: level}).signs()
            if signs in ({1}, {-1}):
                return DecidingLevel(sign * signs.pop(), level)
        return None
