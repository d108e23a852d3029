"""`Enclosure`: a function on a cell, as a Taylor model scaled by the distances to the ends.

Use it inside `working_precision`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import product
from typing import Any

from flint import arb, ctx, fmpq

from markov_exact.arithmetic.expression import OPERATORS, Expression, rational, symbol
from markov_exact.arithmetic.series.taylor import TaylorModel
from markov_exact.caching import cached_property
from markov_exact.parametric.cells import Cell
from markov_exact.parametric.reach import NotEnclosed
from markov_exact.proof.kernel.ranges import Bounds, Range, bounds

Powers = tuple[fmpq, ...]

_ZERO = fmpq(0)
_MOST_EXACT_BITS = 2**20


@dataclass(frozen=True, eq=False)
class Enclosure:
    """A function that is defined and finite on `cell`, where it is ``offset + scale * model``.

    The scale is the product of each side's distance to its power in `powers`. With the exact
    `offset` it tells 1 - 2*mu from 1 - 3*mu however small mu is. A `hull` bounds the function
    too, on one side or both, and then the model need not be finite. `blame` guesses what each
    side adds to the error, to steer the cuts.
    """

    cell: Cell
    model: TaylorModel
    powers: Powers = ()
    offset: fmpq = _ZERO
    hull: Bounds | None = None
    blame: tuple[float, ...] = ()
    known_signs: frozenset[int] = frozenset({-1, 0, 1})

    def __post_init__(self) -> None:
        if not self.powers:
            object.__setattr__(self, "powers", (_ZERO,) * len(self.cell.sides))

    @classmethod
    def constant(cls, cell: Cell, value: Any, order: int) -> Enclosure:
        """Return a rational number, or any function with values in a ball."""
        ball, offset = (value, _ZERO) if isinstance(value, arb) else (0, fmpq(value))
        return cls(cell, TaylorModel.constant(ball, len(cell.sides), order), offset=offset)

    @classmethod
    def between(
        cls, cell: Cell, low: Any, high: Any, powers: Sequence[Any] = (), *, order: int
    ) -> Enclosure:
        """Return a function from `low` to `high` times the scale. Either may be infinite."""
        ends = arb(low).lower(), arb(high).upper()
        model = TaylorModel.constant(arb.union(*ends), len(cell.sides), order)
        scaled = cls(cell, model, tuple(map(fmpq, powers)))
        return replace(scaled, hull=_on_bounds("mul", ends, scaled._scale_bounds()))

    def bounds(self) -> Bounds:
        """Return a lower and an upper bound, each a ball of radius zero or an infinity."""
        low, high = _on_bounds("mul", self.model.bounds(), self._scale_bounds())
        found = [_on_bounds("add", (low, high), (arb(self.offset),) * 2)]
        found += [self.plain().bounds()] if any(self.powers) else []
        found += [self.hull] if self.hull else []
        found += [] if -1 in self.known_signs else [(arb(0), arb.pos_inf())]
        return max(low for low, _ in found), min(high for _, high in found)

    def signs(self) -> set[int]:
        """Return the signs that it may have."""
        # The scale is positive, though it may tend to 0.
        of_model = _signs(self._without_offset().model.bounds())
        return (
            of_model if len(of_model) == 1 else of_model & _signs(self.bounds()) & self.known_signs
        )

    def likely_sign(self) -> int:
        """Guess the sign at the centre of the cell, or return 0. Only a search may rely on it."""
        centre = self._without_offset().model.terms[(0,) * len(self.powers)]
        return int(centre > 0) - int(centre < 0)

    def with_signs(self, *factors: set[int]) -> Enclosure:
        """Return the same function, known to be a product of factors with these signs."""
        signs = {math.prod(each) for each in product(*factors)}
        return replace(self, known_signs=frozenset(signs) & self.known_signs)

    def plain(self) -> TaylorModel:
        """Return a model of the whole function, which is not finite if that may be unbounded."""
        model: TaylorModel = self._over((_ZERO,) * len(self.powers)) + self.offset
        return model

    def apply(self, op: str, *others: Enclosure) -> Enclosure:
        """Return ``op(self, *others)`` for an operation of `Expression`, or raise `NotEnclosed`."""
        if op in ("min", "max") and len(others) != 1:
            return reduce(lambda x, y: x.apply(op, y), others, self)
        found = self._applied(op, *others)
        if blames := [x.blame for x in (self, *others) if x.blame]:
            found = replace(found, blame=tuple(map(sum, zip(*blames, strict=True))))
        if op == "abs":  # rounding would leave its root undefined
            found = found.with_signs({0, 1})
        if not (found.model.is_finite() or _is_defined(op, self, *others)):
            raise NotEnclosed("a divisor may vanish, or a function may be undefined")
        if found.model.is_finite() and not any(x.hull for x in (self, *others)):
            return found
        if op in ("mul", "div"):  # a hull is closed, so it may hold a 0 that is only approached
            found = found.with_signs(self.signs(), others[0].signs())
        return replace(found, hull=_on_bounds(op, *(x._operand() for x in (self, *others))))

    def _operand(self) -> Bounds | fmpq:
        """Return bounds, but a constant as it is: once rounded, an exponent is no longer whole."""
        return self.offset if self._is_rational else self.bounds()

    def __neg__(self) -> Enclosure:
        return self.apply("neg")

    def __add__(self, other: Any) -> Enclosure:
        return self.apply("add", self._lifted(other))

    def __sub__(self, other: Any) -> Enclosure:
        return self.apply("sub", self._lifted(other))

    def __rsub__(self, other: Any) -> Enclosure:
        return self._lifted(other).apply("sub", self)

    def __mul__(self, other: Any) -> Enclosure:
        return self.apply("mul", self._lifted(other))

    def __truediv__(self, other: Any) -> Enclosure:
        return self.apply("div", self._lifted(other))

    def __rtruediv__(self, other: Any) -> Enclosure:
        return self._lifted(other).apply("div", self)

    def __pow__(self, other: Any) -> Enclosure:
        return self.apply("pow", self._lifted(other))

    __radd__, __rmul__ = __add__, __mul__

    def _lifted(self, value: Any) -> Enclosure:
        if isinstance(value, Enclosure):
            return value
        return self.constant(self.cell, value, self.model.order)

    @cached_property
    def _is_rational(self) -> bool:
        return all(x.is_zero() for x in self.model.terms.values())

    def _of(self, model: TaylorModel, powers: Sequence[fmpq], offset: Any = _ZERO) -> Enclosure:
        return Enclosure(self.cell, model, tuple(powers), offset=offset)

    def _scale_bounds(self) -> Bounds:
        low = high = arb(1)
        for side, power in zip(self.cell.sides.values(), self.powers, strict=True):
            if power:
                is_pole = side.touches_end and power < 0
                inner = arb.pos_inf() if is_pole else arb(side.near) ** arb(power)
                ends = (inner, arb(side.far) ** arb(power))[:: 1 if power > 0 else -1]
                low, high = _on_bounds("mul", (low, high), ends)
        return low, high

    def _over(self, powers: Sequence[fmpq]) -> TaylorModel:
        """Return the model that goes with another scale."""
        model = self.model
        for index, (own, power) in enumerate(zip(self.powers, powers, strict=True)):
            if own != power and not self._is_rational:
                model = model * _distance_power(
                    self.cell, index, own - power, model.order, ctx.prec
                )
        return model

    def _without_offset(self) -> Enclosure:
        if not self.offset:
            return self
        own, offset, powers = self._aligned(self._lifted(arb(self.offset)))
        return self._of(own + offset, powers)

    def _aligned(self, other: Enclosure) -> tuple[TaylorModel, TaylorModel, Powers]:
        """Return both models for one scale, offsets aside. Any scale would be right.

        Toward an end the lesser power keeps both finite. On a wide side, that of the larger term
        keeps its model near a constant.
        """
        if self._is_rational or other._is_rational or self.powers == other.powers:
            powers = other.powers if self._is_rational else self.powers
        else:
            powers = tuple(map(min, self.powers, other.powers))
            is_wide = [0 < 4 * x.near <= x.far for x in self.cell.sides.values()]
            if any(is_wide):
                larger = max(self, other, key=Enclosure._size).powers
                choices = zip(is_wide, powers, larger, strict=True)
                powers = tuple(choice[flag] for flag, *choice in choices)
        return self._over(powers), other._over(powers), powers

    def _size(self) -> arb:
        """Return a bound on the modulus of the scale times the model."""
        size: arb = max(map(abs, self.model.bounds())) * self._scale_bounds()[1]
        return size.upper() if size.is_finite() else arb.pos_inf()

    def _sum(self, other: Enclosure) -> Enclosure:
        own, others, powers = self._aligned(other)
        return self._of(own + others, powers, self.offset + other.offset)

    def _times(self, factor: fmpq) -> Enclosure:
        return self._of(self.model * factor, self.powers, self.offset * factor)

    def _product(self, other: Enclosure) -> Enclosure:
        # (a + X)(b + Y) = a(b + Y) + bX + XY
        powers = [x + y for x, y in zip(self.powers, other.powers, strict=True)]
        if self._is_rational or other._is_rational:
            return other._times(self.offset) if self._is_rational else self._times(other.offset)
        if not (self.offset or other.offset):
            return self._of(self.model * other.model, powers)
        mixed = other._times(self.offset)._sum(self._of(self.model * other.offset, self.powers))
        return mixed._sum(self._of(self.model * other.model, powers))

    def _reciprocal(self) -> Enclosure:
        if self._is_rational and self.offset:
            return self._lifted(1 / self.offset)
        whole = self._without_offset()
        inverse = self._of(1 / whole.model, [-x for x in whole.powers])
        if not (self.offset and 4 * self._size() < abs(self.offset)):
            return inverse
        # 1/(a + X) = 1/a - X/(a(a + X)), which keeps the offset exact where X is small.
        rest = self._of(self.model, self.powers)._product(inverse)._times(-1 / self.offset)
        return replace(rest, offset=1 / self.offset)

    def _power(self, exponent: fmpq) -> Enclosure:
        exact_bits = abs(exponent) * (self.offset.height_bits() - 1)  # of the offset's power
        if exponent.q == 1 and self.offset and exact_bits <= _MOST_EXACT_BITS:
            base, result = self if exponent > 0 else self._reciprocal(), self._lifted(1)
            for bit in bin(abs(int(exponent.p)))[2:]:
                result = result._product(result)
                result = result._product(base) if bit == "1" else result
            return result
        whole = self._without_offset()
        model = whole.model.apply("pow", self._lifted(arb(exponent)).model)
        return self._of(model, [x * exponent for x in whole.powers])

    def _applied(self, op: str, *others: Enclosure) -> Enclosure:
        if op == "neg":
            return self._times(fmpq(-1))
        if op in ("add", "sub"):
            return self._sum(others[0] if op == "add" else others[0]._times(fmpq(-1)))
        if op in OPERATORS:
            return self._product(others[0] if op == "mul" else others[0]._reciprocal())
        if op == "pow" and others[0]._is_rational:
            return self._power(others[0].offset)
        if op == "abs":
            return self._applied("max", -self)
        if op in ("min", "max"):
            return self._extreme(op, others[0])
        return self._of(self.plain().apply(op, *(x.plain() for x in others)), ())

    def _extreme(self, op: str, other: Enclosure) -> Enclosure:
        signs = (self - other).signs()
        if signs <= {0, 1} or signs <= {-1, 0}:
            chosen = self if (signs <= {0, 1}) == (op == "max") else other
            return self._of(chosen.model, chosen.powers, chosen.offset)
        if self.offset != other.offset:
            self, other = self._without_offset(), other._without_offset()
        own, others, powers = self._aligned(other)
        return self._of(own.apply(op, others), powers, self.offset)


def _signs(ends: Bounds) -> set[int]:
    low, high = ends
    return {s for s, may in ((-1, low < 0), (0, low <= 0 <= high), (1, high > 0)) if may}


def _is_defined(op: str, first: Enclosure, *others: Enclosure) -> bool:
    """Return True only if an operation is defined throughout. A finite model shows so too."""
    if op == "div":
        return 0 not in others[0].signs()
    if op == "pow" and others[0]._is_rational and others[0].offset.q == 1:
        return others[0].offset >= 0 or 0 not in first.signs()
    if op == "pow" and others[0].bounds()[0] > 0:
        return first.signs() <= {0, 1}
    if op in ("log", "pow"):
        return first.signs() == {1}
    return op in (*OPERATORS, "min", "max", "abs", "exp", "sin", "cos")


def _on_bounds(op: str, *args: Bounds | fmpq) -> Bounds:
    box = {str(place): Range(*x) for place, x in enumerate(args) if not isinstance(x, fmpq)}
    leaves = (rational(x) if isinstance(x, fmpq) else symbol(str(k)) for k, x in enumerate(args))
    return bounds(Expression(op, tuple(leaves)), box)


@lru_cache(maxsize=256)
def _distance_power(cell: Cell, index: int, power: fmpq, order: int, _bits: int) -> TaylorModel:
    side, count = list(cell.sides.values())[index], len(cell.sides)
    local = TaylorModel.variable(index, count, order)
    distance = (local * (side.far - side.near) + (side.far + side.near)) * fmpq(1, 2)
    found: TaylorModel = distance.apply("pow", TaylorModel.constant(power, count, order))
    if found.is_finite() or (side.touches_end and power < 0):
        return found
    # Rounding has lost the nearer end.
    ends = (arb(x) ** arb(power) for x in (side.near, side.far))
    return TaylorModel.constant(arb.union(*ends), count, order)
