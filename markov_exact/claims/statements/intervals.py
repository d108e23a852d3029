"""Decide a statement on a whole interval, by finding the finitely many points that decide it.

Every side of every comparison is written as a piecewise rational function of the variable (and
of the slem). Between neighbouring roots of the polynomials that arise, no comparison changes
its truth. So one rational point of each stretch, the rational roots and the closed ends are
evaluated on the model itself, and the irrational roots are settled by continuity.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from flint import fmpq, fmpz_poly

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.factoring import factored
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.piecewise.functions import Pieces, Piecewise, polynomials
from markov_exact.claims.statements.piecewise.moduli import crossings, with_squared_roots
from markov_exact.claims.statements.piecewise.roots import Line, Root
from markov_exact.claims.statements.points import Point
from markov_exact.claims.statements.specification import Condition
from markov_exact.linalg.eigen.polynomials import Factor
from markov_exact.parametric.reach import OutOfReach

# By how much a slem is shown to clear its bound, where a smaller eigenvalue meets that bound.
_MARGINS = (fmpq(1, 2**12), fmpq(1, 2**80))


class _Zeros(NamedTuple):
    """The roots at which a function is `certain` to vanish, and the only others where it `may`."""

    certain: set[Root]
    may: set[Root]


class _Bound(NamedTuple):
    """The factor ``weight*(power - level)`` of a numerator, `power` being a slem or its square.

    `power` is the largest modulus among the roots of `factors`.
    """

    weight: RationalFunction
    power: Expression
    level: RationalFunction
    factors: list[Factor]

    def cuts(self, line: Line) -> Iterator[fmpz_poly]:
        """Yield polynomials between whose roots `weight` and ``power - level`` keep their signs."""
        yield from (polynomials(part, line)[0] for part in (self.weight, self.level))
        for factor in self.factors:
            yield from crossings(factor, self.level, line)

    def sign(self, point: Point) -> int:
        """Return the sign of ``power - level``."""
        return point.sign(Condition(self.power, ">", self.level.to_expression(), "a slem's bound"))


class Decomposition:
    """The interval of a case with one variable, cut wherever a comparison may change its truth.

    `point` gives the case at a value of the variable.
    """

    def __init__(
        self, case: Case, conditions: list[Condition], point: Callable[[fmpq], Point]
    ) -> None:
        ((name, span),) = case.box.items()
        self.line, self._point = Line(name, span), point
        self._scope = ExactScope(case, Pieces(self.line))
        self._sides = {x: self._scope.side(x.left) - self._scope.side(x.right) for x in conditions}
        self._zeros = {condition: self._zeros_of(side) for condition, side in self._sides.items()}
        self.breaks = self.line.breaks.union(
            *(x for f in self.line.divisors for x in self._zeros_of(f))
        )
        cuts = (side.cuts for side in self._sides.values())
        roots = sorted(self.breaks.union(*cuts, *(x for xs in self._zeros.values() for x in xs)))
        samples = [self.line.between(*ends) for ends in pairwise([None, *roots, None])]
        rational = [root.value for root in roots if root.value is not None]
        self.points: list[fmpq] = sorted(
            [*samples, *rational, *span.closed_ends], key=fmpq.height_bits
        )
        self._roots = roots
        # Each irrational root, with a point of the stretch on either side.
        self.irrational = {
            root: sides
            for root, sides in zip(roots, pairwise(samples), strict=True)
            if root.value is None
        }

    def signs_at(self, root: Root, condition: Condition, allowed: set[int]) -> set[int]:
        """Return the signs of left - right that are possible at an irrational root, not a break.

        Effort is spent only until it is known whether the sign is among those `allowed`.
        """
        before, after = (self._point(x).sign(condition) for x in self.irrational[root])
        zeros = self._zeros[condition]
        if root in zeros.certain or before != after:
            return {0}
        if root not in zeros.may:
            return {before}
        if (0 in allowed) == (before in allowed):
            return {0, before}
        # The function is continuous, so the piece on the left gives its value at the root too.
        factors = self._factors(self._sides[condition].left_of(root))
        met = {self._meets(self._bound(x), root) for x in factors if self._slems_in(x)}
        return {0} if True in met else {0, before} if None in met else {before}

    def _meets(self, bound: _Bound, root: Root) -> bool | None:
        """Return whether the factor vanishes at a root that is no break; None if unknown."""
        weight, *others = map(self.line.roots, bound.cuts(self.line))
        # The factor is irreducible, so its two terms do not vanish together.
        if root in weight or not any(root in roots for roots in others):
            return False
        # Only the stretch on the left is sure to lie in the factor's piece, and so within its cuts.
        if bound.sign(self._point(self.irrational[root][0])) <= 0:
            # By continuity no eigenvalue lies outside the circle. The root says that one lies on
            # it, or that two have the squared radius as their product, or that the radius is 0.
            return True
        for margin in _MARGINS:
            wider = bound._replace(level=bound.level + margin)
            cuts = {x for part in wider.cuts(self.line) for x in self.line.roots(part)}
            last = max((x for x in cuts.union(self._roots) if x < root), default=None)
            # No cut parts the root from this point, so the slem clears the wider bound at both.
            if root not in cuts and wider.sign(self._point(self.line.between(last, root))) >= 0:
                return False
        return None

    def _zeros_of(self, function: Piecewise) -> _Zeros:
        parts = (partial(self._vanishing, with_slem=flag) for flag in (False, True))
        return _Zeros(*map(function.roots_of, parts))

    def _vanishing(self, piece: RationalFunction, with_slem: bool) -> Iterator[fmpz_poly]:
        for factor in self._factors(piece):
            if not self._slems_in(factor) and not with_slem:
                yield polynomials(factor, self.line)[0]
            elif self._slems_in(factor) and with_slem:
                yield from self._bound(factor).cuts(self.line)

    def _factors(self, piece: RationalFunction) -> Iterator[RationalFunction]:
        """Yield the numerator, in its irreducible factors if it holds a slem."""
        one = piece.top.context().constant(1)
        whole = RationalFunction(piece.top, one, piece.atoms).trimmed()
        for part, _ in factored(whole.top)[1] if self._slems_in(whole) else [(whole.top, 1)]:
            yield RationalFunction(part, whole.bottom, whole.atoms).trimmed()

    def _bound(self, factor: RationalFunction) -> _Bound:
        slem = self._slems_in(factor)[0]
        factors, power = self._scope.slems[slem].factors, symbol(slem)
        weight = factor.derivative(slem).trimmed()
        if self._slems_in(weight):
            weight, power = (weight.derivative(slem) / 2).trimmed(), power**2
            factors = list(map(with_squared_roots, factors))
        rest = (factor - weight * FUNCTIONS.number(power)).trimmed()
        if self._slems_in(weight) or self._slems_in(rest):
            raise OutOfReach("it is not linear in one slem, nor in its square")
        return _Bound(weight, power, -rest / weight, factors)

    def _slems_in(self, function: RationalFunction) -> list[str]:
        return [str(atom) for atom in function.atoms if str(atom) in self._scope.slems]
