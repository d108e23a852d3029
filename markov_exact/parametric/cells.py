"""`Cell`: a part of a box of parameters, measured from the box's ends."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

from flint import fmpq

from markov_exact.arithmetic.exact import exact
from markov_exact.proof.kernel.ranges import Box, Range
from markov_exact.proof.search.points import simplest_between

_ZERO, _ONE = fmpq(0), fmpq(1)
_EVEN_PARTS = 16  # nearer to an end than this part of the reach, cuts go by the exponent


class Side(NamedTuple):
    """The values of a variable at a distance d from `end`, with d > 0 and ``near <= d <= far``.

    The value is ``end + direction*d``, or ``direction/d`` if the end is infinite, which is None.
    So a side never holds its end. `reach` is the `far` of the side that it was cut from.
    """

    end: Any
    direction: int
    near: fmpq
    far: fmpq
    reach: fmpq = _ONE

    @property
    def touches_end(self) -> bool:
        """Whether it holds values as near to the end as one likes."""
        return bool(self.near == 0)

    @property
    def is_rising(self) -> bool:
        """Whether its value rises with the distance."""
        return (self.direction > 0) == (self.end is not None)

    @property
    def limit(self) -> Fraction | float:
        """The value that it tends to at its end."""
        return math.inf * self.direction if self.end is None else exact(self.end)

    def at(self, distance: Any) -> Any:
        """Return the value at a distance, in any type that does arithmetic."""
        if self.end is None:
            return distance**-1 * self.direction
        return distance * self.direction + self.end

    @property
    def span(self) -> Range:
        """Its values."""
        inner, outer = self.end if self.touches_end else self.at(self.near), self.at(self.far)
        if self.is_rising:
            return Range(inner, outer, not self.touches_end, True)
        return Range(outer, inner, True, not self.touches_end)

    @property
    def cut(self) -> fmpq:
        """The distance at which it is halved.

        A wide side is halved in the exponent, and toward an end the exponent doubles.
        """
        if self.touches_end:
            return self.far * min(_EVEN_PARTS * self.far / self.reach, fmpq(1, 2))
        octaves = int((self.far / self.near).floor().bit_length()) - 1
        return self.near * 2 ** (octaves // 2) if octaves > 1 else (self.near + self.far) / 2

    @property
    def middle(self) -> fmpq:
        """A simple value near the cut."""
        room = min(self.cut - self.near, self.far - self.cut) / 2
        return simplest_between(*sorted([self.at(self.cut - room), self.at(self.cut + room)]))

    def halves(self) -> tuple[Side, Side]:
        """Return the part nearer to the end, and the other."""
        return self._replace(far=self.cut), self._replace(near=self.cut)


@dataclass(frozen=True)
class Cell:
    """The product of `sides`, one for each variable. It took `depth` cuts to make."""

    sides: Mapping[str, Side]
    depth: int = field(default=0, compare=False)

    def __hash__(self) -> int:
        return hash(tuple(self.sides.items()))

    def __str__(self) -> str:
        return ", ".join(f"{name} in {span}" for name, span in self.box.items())

    @property
    def box(self) -> dict[str, Range]:
        """The values of each variable."""
        return {name: side.span for name, side in self.sides.items()}

    @property
    def middle(self) -> dict[str, fmpq]:
        """A simple point inside."""
        return {name: side.middle for name, side in self.sides.items()}

    @property
    def centre(self) -> Cell:
        """The one point at which all its cuts meet."""
        return Cell({k: x._replace(near=x.cut, far=x.cut) for k, x in self.sides.items()})

    def is_within(self, other: Cell) -> bool:
        """Return whether it is a part of another cell of the same box."""
        return all(
            own[:2] == side[:2] and side.near <= own.near and own.far <= side.far
            for own, side in zip(self.sides.values(), other.sides.values(), strict=True)
        )

    def halves(self, name: str | None = None) -> list[Cell]:
        """Return its two parts across a variable. By default the variables take turns."""
        name = name or list(self.sides)[self.depth % len(self.sides)]
        return [Cell({**self.sides, name: x}, self.depth + 1) for x in self.sides[name].halves()]


def cells_of(box: Box) -> list[Cell]:
    """Return cells that cover the interior of a box, and nothing else."""
    choices = product(*map(_sides_of, box.values()))
    return [Cell(dict(zip(box, sides, strict=True))) for sides in choices]


def _sides_of(span: Range) -> list[Side]:
    def whole(end: Any, direction: int, far: fmpq) -> Side:
        return Side(end, direction, _ZERO, far, far)

    low, high = span.low, span.high
    if span.is_bounded:
        return [whole(low, 1, (high - low) / 2), whole(high, -1, (high - low) / 2)]
    if low is None and high is None:
        return [whole(None, -1, _ONE), Side(fmpq(-2), 1, _ONE, fmpq(3)), whole(None, 1, _ONE)]
    end, direction = (low, 1) if high is None else (high, -1)
    turn = max(end * direction, _ZERO) + 1
    return [whole(end, direction, turn - end * direction), whole(None, direction, 1 / turn)]
