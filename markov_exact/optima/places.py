"""Where an infimum may lie, and whether it is attained."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from flint import fmpq

from markov_exact.arithmetic.exact import exact, to_fmpq
from markov_exact.claims.statements.cases import Case
from markov_exact.optima.clusters import Extent, clusters
from markov_exact.optima.face import Face
from markov_exact.parametric.cells import Cell, Side
from markov_exact.parametric.reach import NotEnclosed, OutOfReach

Ends = tuple[Fraction | float, Fraction | float]
_ORDER = 4


class Candidate(NamedTuple):
    """A `box` of a case that may hold the infimum.

    The least value on it `is_attained` there, or is not, or None if that is not known.
    """

    case: Case
    box: dict[str, Ends]
    is_attained: bool | None

    @classmethod
    def point(cls, case: Case, point: Mapping[str, fmpq]) -> Candidate:
        return cls(case, {name: (exact(point[name]),) * 2 for name in case.box}, True)


def candidates_of(face: Face) -> Iterator[Candidate]:
    """Yield a box around each cluster of a face's cells. Call it inside `working_precision`."""
    for group in clusters(face.cells, _padded):
        box, touched = _hull([_box(cell) for cell in group]), {}
        for name, side in ((k, x) for cell in group for k, x in cell.sides.items()):
            if side.touches_end:
                touched[name, side.end, side.direction] = side
        is_attained = True if face.is_flat or _is_continuous(face, box, touched) else None
        for name, side in _ends_approached(face, box, touched):
            box[name], is_attained = (side.limit, side.limit), is_attained or False
        fixed = {name: (exact(x),) * 2 for name, x in face.scope.point.items()}
        case = face.scope.case
        yield Candidate(case, {name: (box | fixed)[name] for name in case.box}, is_attained)


def joined(candidates: list[Candidate]) -> list[Candidate]:
    """Return one candidate in the place of each cluster of them."""
    groups = clusters(candidates, lambda x: (id(x.case), list(x.box.values())))
    return [hull(group) for group in groups]


def hull(group: list[Candidate]) -> Candidate:
    """Return a candidate around some others. Any of them may be the one with the infimum."""
    verdicts = {x.is_attained for x in group}
    verdict = verdicts.pop() if len(verdicts) == 1 else None
    return Candidate(group[0].case, _hull([x.box for x in group]), verdict)


def _hull(boxes: list[dict[str, Ends]]) -> dict[str, Ends]:
    names = [name for name in boxes[0] if all(name in box for box in boxes)]
    return {k: (min(x[k][0] for x in boxes), max(x[k][1] for x in boxes)) for k in names}


def _box(cell: Cell) -> dict[str, Ends]:
    return {
        name: (-math.inf if low is None else exact(low), math.inf if high is None else exact(high))
        for name, (low, high, *_) in cell.box.items()
    }


def _padded(cell: Cell) -> Extent:
    """Widen a cell, so that slivers dropped between the cells of one place do not part it."""
    margins = (
        (x, 0 if math.inf in map(abs, x) else 2 * (x[1] - x[0])) for x in _box(cell).values()
    )
    return None, [(low - margin, high + margin) for (low, high), margin in margins]


def _closed_side(low: Any, high: Any) -> Side:
    """Return a side that holds both its ends."""
    margin = abs(first := to_fmpq(low)) / 2 or fmpq(1)
    return Side(first - margin, 1, margin, to_fmpq(high) - first + margin)


def _is_continuous(face: Face, box: dict[str, Ends], touched: Mapping[Any, Side]) -> bool:
    """Return True only if the cells lie in a compact part of the ranges, where nothing jumps.

    Wherever the function is enclosed, the chain keeps its graph, so its quantities are continuous.
    """
    if face.may_jump or any(end not in face.scope.box[k].closed_ends for k, end, _ in touched):
        return False
    closed = Cell({name: _closed_side(*ends) for name, ends in box.items()})
    with suppress(NotEnclosed, OutOfReach):
        if touched:
            face.enclose(closed, _ORDER)
        return True
    return len(box) == 1 and all(face.meets_end(closed, {name: end}) for name, end, _ in touched)


def _ends_approached(
    face: Face, box: dict[str, Ends], touched: Mapping[Any, Side]
) -> list[tuple[str, Side]]:
    """Return the ends toward which the function falls strictly, throughout a box."""
    sides = {}
    for (name, *_), side in touched.items():
        inner = box[name][side.is_rising]
        if name in sides or isinstance(inner, float) or (side.end is None and not inner):
            return []
        far = (
            side.direction / to_fmpq(inner) if side.end is None else abs(to_fmpq(inner) - side.end)
        )
        if far <= 0:
            return []
        sides[name] = side._replace(far=far)
    cell = Cell({k: sides[k] if k in sides else _closed_side(*ends) for k, ends in box.items()})
    return [
        (name, side)
        for name, side in sides.items()
        if face.slope_signs(name, cell) == {1 if side.is_rising else -1}
    ]
