"""Piecewise rational functions of one variable, cut at exact algebraic numbers."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from flint import fmpz_poly

from markov_exact.arithmetic.expression import OPERATORS, apply, rational
from markov_exact.arithmetic.rational_function import RationalFunction, to_univariate
from markov_exact.claims.statements.piecewise.algebras import Algebra
from markov_exact.claims.statements.piecewise.roots import Line, Root
from markov_exact.parametric.reach import OutOfReach

MAX_DEGREE = 2000
_MAX_STRETCHES = 20_000  # met in all the minima of one case


class NotRational(OutOfReach):
    """A value is no piecewise rational function of the variable, though it has a formula."""

    def __init__(self, name: str) -> None:
        super().__init__(f"it is not rational in {name}")


class Pieces(Algebra):
    """Values are `Piecewise` functions on `line`."""

    entry_seconds = 1e-3

    def __init__(self, line: Line) -> None:
        super().__init__()
        self.line = line
        self._stretches = 0

    def _value(self, function: RationalFunction) -> Piecewise:
        return Piecewise(self.line, [], [function])

    def _lesser(self, first: Piecewise, second: Piecewise) -> Piecewise:
        def parts() -> Iterator[tuple[Root | None, RationalFunction]]:
            for left, right, own, other in first.beside(second):
                self._stretches += 1
                if self._stretches > _MAX_STRETCHES:
                    raise OutOfReach("its maxima split into too many pieces")
                top, bottom = polynomials(own - other, self.line)
                product = top * bottom  # has the sign of the difference, constant between roots
                inner = [x for x in self.line.roots(product) if _inside(x, left, right)]
                for low, high in pairwise([left, *inner, right]):
                    yield high, own if product(self.line.between(low, high)) <= 0 else other

        return Piecewise.joined(self.line, parts())

    def watch(self, function: RationalFunction, relation: str) -> None:
        for part in polynomials(function, self.line):
            self.line.breaks.update(self.line.roots(part))

    def _function(self, op: str, *args: Piecewise) -> Any:
        constants = [arg.constant for arg in args]
        if args and all(constant is not None for constant in constants):
            value = apply(op, *map(rational, constants)).value
            if value is not None:
                return self.lift(RationalFunction.constant(value))
        if op == "pow" and constants[1] is not None and constants[1].q == 1:
            return args[0] ** int(constants[1].p)
        raise NotRational(self.line.name)


def polynomials(function: RationalFunction, line: Line) -> tuple[fmpz_poly, fmpz_poly]:
    """Return the numerator and denominator of a function of the line's variable alone."""
    function = function.trimmed()
    if any(atom.op != "symbol" or atom.args[0] != line.name for atom in function.atoms):
        raise NotRational(line.name)
    return to_univariate(function.top), to_univariate(function.bottom)


def _inside(root: Root, left: Root | None, right: Root | None) -> bool:
    return (left is None or left < root) and (right is None or root < right)


def _pointwise(op: str) -> Callable[[Piecewise, Any], Piecewise]:
    def method(self: Piecewise, other: Any) -> Piecewise:
        if not isinstance(other, Piecewise):
            other = Piecewise(self.line, [], [RationalFunction.constant(other)])
        if op == "div":
            other._note_as_divisor()
        parts = ((right, OPERATORS[op](a, b)) for _, right, a, b in self.beside(other))
        return Piecewise.joined(self.line, parts)

    return method


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A function, continuous but for breaks and poles: `pieces[i]` up to `cuts[i]`."""

    line: Line
    cuts: list[Root]
    pieces: list[RationalFunction]

    __add__ = __radd__ = _pointwise("add")
    __mul__ = __rmul__ = _pointwise("mul")
    __sub__, __truediv__ = _pointwise("sub"), _pointwise("div")

    @classmethod
    def joined(cls, line: Line, parts: Iterable[tuple[Root | None, RationalFunction]]) -> Piecewise:
        """Build a function from pieces and their right ends, merging equal neighbours."""
        ends: list[Any] = []
        pieces: list[RationalFunction] = []
        for end, piece in parts:
            if pieces and pieces[-1] == piece:
                ends[-1] = end
            else:
                ends.append(end)
                pieces.append(piece)
        return cls(line, ends[:-1], pieces)

    @property
    def constant(self) -> Any:
        """The rational number that the function is, or None."""
        return None if self.cuts else self.pieces[0].value

    def left_of(self, root: Root | None) -> RationalFunction:
        """Return the piece just below a point; None is the upper end."""
        return self.pieces[-1 if root is None else bisect_left(self.cuts, root)]

    def cells(self) -> Iterator[tuple[Root | None, Root | None, RationalFunction]]:
        """Yield each piece after its two ends."""
        return zip([None, *self.cuts], [*self.cuts, None], self.pieces, strict=True)

    def beside(self, other: Piecewise) -> Iterator[tuple[Any, Any, Any, Any]]:
        """Yield the ends of each stretch on which both functions have one piece, and the pieces."""
        for left, right in pairwise([None, *sorted({*self.cuts, *other.cuts}), None]):
            yield left, right, self.left_of(right), other.left_of(right)

    def roots_of(self, parts: Callable[[RationalFunction], Iterable[fmpz_poly]]) -> set[Root]:
        """Return the roots of each piece's `parts` within that piece, ends included."""
        return {
            root
            for left, right, piece in self.cells()
            for part in parts(piece)
            for root in self.line.roots(part)
            if root in (left, right) or _inside(root, left, right)
        }

    def _note_as_divisor(self) -> None:
        if not all(self.pieces):
            raise OutOfReach("it divides by zero on a whole stretch")
        self.line.divisors.append(self)

    def __neg__(self) -> Piecewise:
        return Piecewise(self.line, self.cuts, [-piece for piece in self.pieces])

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __pow__(self, exponent: int) -> Piecewise:
        degree = max(part.total_degree() for x in self.pieces for part in (x.top, x.bottom))
        if max(degree, 1) * abs(exponent) > MAX_DEGREE:
            raise OutOfReach(f"its degree is above {MAX_DEGREE:,}")
        if exponent < 0:
            self._note_as_divisor()
        return Piecewise(self.line, self.cuts, [piece**exponent for piece in self.pieces])
