"""`Objective`: a formula and its ranges, from the keys to an `Optimum` or an error."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flint import arb, fmpq

from markov_exact.arithmetic.decimals import decimal_text
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.input.parser import declaring
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.interval import Interval, dyadic_value, outward_text
from markov_exact.arithmetic.precision import bits_for, read_digits, working_precision
from markov_exact.claims.evidence import place_text
from markov_exact.claims.statements.box_scope import faces
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.points import Point
from markov_exact.claims.statements.specification import Specification
from markov_exact.errors import (
    InputError,
    MarkovError,
    NoUniqueAnswerError,
    UndecidedError,
)
from markov_exact.limits import checkpoint
from markov_exact.optima.face import Face
from markov_exact.optima.optimum import Optimum, WideInterval
from markov_exact.optima.places import Candidate, Ends, candidates_of, hull, joined
from markov_exact.optima.search import BranchAndBound, Stuck
from markov_exact.parametric.cells import Cell, Side
from markov_exact.parametric.reach import OutOfReach

_FEWEST_DIGITS, _SPARE_DIGITS, _SPARE_BITS = 3, 5, 128
_FLATNESSES = (2, 4, 8)  # the powers like which a function may grow from its minimum
_TINIEST_BITS, _DECIMALS_OF_ZERO = 2**20, 300
_SHORT = 64  # bits of a point that is quick to evaluate


class Objective:
    """The infimum of `objective`, which is the formula, or for a maximum its negative."""

    def __init__(
        self, formula: Any, keys: Mapping[str, Any], digits: int | None, is_minimum: bool
    ) -> None:
        self.digits, self.is_minimum = read_digits(digits), is_minimum
        self.least_digits = _FEWEST_DIGITS if digits is None else self.digits
        ranges = dict(keys)
        if "hypotheses" in ranges:
            raise InputError("An optimum takes no hypotheses; put them into the ranges.")
        let = ranges.pop("let", {})
        with declaring([*ranges, *(let if isinstance(let, Mapping) else ())]):
            number = read_number(formula, "formula")
        self.text = " ".join(formula.split()) if isinstance(formula, str) else str(number)
        written = self.text if isinstance(formula, str) else number.exact()
        read = Specification.read({"statement": f"{written} >= 0", "let": let, "over": ranges})
        self.formula, (self.block,) = read.conclusions[0].left, read.blocks
        self.objective = self.formula if is_minimum else -self.formula
        self._declared = read.declared

    def solve(self) -> Optimum:
        """Return the optimum over every case of the ranges."""
        with declaring(self._declared):  # landscapes and files are read case by case
            return self._solve()

    def _solve(self) -> Optimum:
        cases = sorted(self.block.cases(), key=lambda case: case.size)
        if any(case.spans for case in cases):
            raise InputError(
                "An optimum needs finitely many whole numbers and intervals with fixed ends, as in "
                '"1..100" or "(0, 1)".'
            )
        if any(case.is_every_selection for case in cases):
            raise InputError(
                'An optimum over selection="all" need not lie at an extreme selection; list the '
                "selections, or put a symbol in the matrix."
            )
        parts = [(case, ends) for case in cases for ends in faces(case)]
        corners = [(case, ends) for case, ends in parts if len(ends) == len(case.box)]
        values = [self._at_corner(*corner) for corner in corners]
        points = [(x, corner) for x, corner in zip(values, corners, strict=True) if x is not None]
        inner = [Face(x, self.objective, ends) for x, ends in parts if len(ends) < len(x.box)]
        if not points and not inner:
            raise NoUniqueAnswerError(f"{self.text} is infinite throughout these ranges.")
        with self._precision():
            ceiling = min((arb(x.high).upper() for x, _ in points), default=arb.pos_inf())
        search = BranchAndBound(inner, ceiling)
        with self._explaining(search):
            search.locate()
            for flatness in _FLATNESSES:
                search.sharpen(self.digits, flatness)
                value = self._value(search, [x for x, _ in points])
                found = [Candidate.point(*corner) for x, corner in points if x.low <= value.high]
                with self._precision():
                    found = joined(found + [x for face in inner for x in candidates_of(face)])
                if search.is_stalled or not any(map(self._is_blurred, found)):
                    break
        return self._optimum(value, found, cases)

    def _precision(self) -> Any:
        return working_precision(bits_for(self.digits) + _SPARE_BITS)

    def _signed(self, value: Interval) -> Interval:
        return value if self.is_minimum else -value

    def _at_corner(self, case: Case, ends: Mapping[str, fmpq]) -> Interval | None:
        """Return the objective at a point, or None if it is +inf there."""
        remedy = " To leave that end out, write its bracket round." * bool(ends)
        value = self._evaluated(point := Point(case, ends), self.digits + _SPARE_DIGITS, remedy)
        if not isinstance(value, float):
            return self._signed(value)
        if (value < 0) == self.is_minimum:
            raise NoUniqueAnswerError(f"{self.text} is infinite at {place_text(point.at)}.{remedy}")
        return None

    def _evaluated(self, point: Point, digits: int, remedy: str = "") -> Interval | float:
        try:
            return point.enclosure(self.formula, digits)
        except MarkovError as error:
            place = place_text(point.at)
            error.args = (f"At {place}: {error}{remedy}" if place else str(error),)
            raise

    def _value(self, search: BranchAndBound, at_points: list[Interval]) -> Interval:
        """Return the infimum of the objective, or raise `UndecidedError` if it is too wide."""
        lows, highs = [x.low for x in at_points], [x.high for x in at_points]
        if not search.ceiling.is_finite():
            raise UndecidedError(f"No value of {self.text} was enclosed; narrow the ranges.")
        lows += [_outward(search.floor, -1)] if search.floor.is_finite() else []
        value = Interval(min(lows), min([*highs, _outward(search.ceiling, 1)]), self.digits)
        # A search that was cut short may have missed a small value, so it must show more places.
        decimals = self.least_digits + (0 if search.has_value else _DECIMALS_OF_ZERO)
        is_zero = 0 in value and value.width * 10**decimals < 1
        if is_zero or value.is_narrow(self.least_digits):
            return value
        reached = [k for k in range(1, self.least_digits) if value.is_narrow(k)]
        remedy = f"pass digits={reached[-1]}" if reached else "keep the range away from there"
        near = "" if (cell := search.lowest) is None else f" near {_place(cell)}"
        raise UndecidedError(
            f"The enclosures of {self.text}{near} do not give its optimum to "
            f"{self.least_digits} digits; {remedy}.",
            self._signed(value),
        )

    @contextmanager
    def _explaining(self, search: BranchAndBound) -> Iterator[None]:
        """Turn a search that gives up into the model's own error, or else into a reason."""
        try:
            yield
        except OutOfReach as obstacle:
            checkpoint()  # the obstacle may be the time limit
            face = search.current
            self._try_point(face, face.scope.cells[0].middle)
            raise UndecidedError(
                f"{self.text} has no enclosure for {place_text(face.scope.case.shown)}, since "
                f'{obstacle}; list points instead of an interval, as in "0..1/2:11".'
            ) from None
        except Stuck as stuck:
            face, sides = search.current, stuck.cell.sides
            known = face.known[stuck.cell]
            with self._precision():
                names = known.unbounded_in()
            if names:
                raise NoUniqueAnswerError(
                    f"{self.text} is unbounded {'below' if self.is_minimum else 'above'} as "
                    f"{names[0]} tends to {_near(sides[names[0]])}; keep the range away from there."
                ) from None
            for cell in (stuck.cell, *face.scope.cells):
                self._try_point(face, cell.middle)
            raise UndecidedError(
                f"No bound on {self.text} was found near {_place(stuck.cell)}, where "
                f"{known.obstacle or 'it may be unbounded'}; keep the range away from there."
            ) from None

    def _try_point(self, face: Face, inner: Mapping[str, fmpq]) -> None:
        """Raise the error of a point at which the model or the formula is undefined."""
        point = Point(face.scope.case, {**face.scope.point, **inner})
        is_short = all(x.height_bits() <= _SHORT for x in inner.values())
        if is_short and isinstance(self._evaluated(point, _FEWEST_DIGITS), float):
            raise NoUniqueAnswerError(f"{self.text} is infinite at {place_text(point.at)}.")

    def _is_blurred(self, place: Candidate) -> bool:
        """Return whether a place is small but lacks digits, as at a flat minimum."""
        spans = [x for x in map(self._span, place.box.values()) if isinstance(x, Interval)]
        return any(x.is_narrow(2) and not x.is_narrow(self.digits) for x in spans)

    def _span(self, ends: Ends) -> Interval | str | float:
        low, high = (None if isinstance(x, float) else to_fmpq(x) for x in ends)
        if low is not None and high is not None:
            span = Interval(low, high, self.digits)
            return span if span.is_narrow(min(self.digits, 2)) else WideInterval(low, high)
        if ends[0] == ends[1]:
            return float(ends[0])
        # An `Interval` has finite ends.
        first = "(-inf" if low is None else "[" + outward_text(low, up=False)
        last = "inf)" if high is None else outward_text(high, up=True) + "]"
        return f"{first}, {last}"

    def _optimum(self, value: Interval, found: list[Candidate], cases: list[Case]) -> Optimum:
        listed = [key for key in self.block.axes if len({str(x.shown.get(key)) for x in cases}) > 1]

        def shown(place: Candidate) -> dict[str, Any]:
            own = {key: place.case.shown[key] for key in listed if key in place.case.shown}
            return own | {name: self._span(ends) for name, ends in place.box.items()}

        places, whole = tuple(map(shown, found)), hull(found)
        at = shown(whole)
        for key in at.keys() - whole.box.keys():
            values = tuple({str(x[key]): x[key] for x in places}.values())
            at[key] = values if len(values) > 1 else values[0]
        domain = self.block.domain(cases)
        return Optimum(
            self.text, self.is_minimum, self._signed(value), at, places, whole.is_attained, domain
        )


def _outward(bound: arb, direction: int) -> fmpq:
    """Return a bound as a fraction, moved in a `direction` if it is too tiny to write out."""
    if abs(bound) < (tiny := arb(2) ** -_TINIEST_BITS):
        return dyadic_value(tiny) * direction if bound * direction > 0 else fmpq(0)
    return dyadic_value(bound)


def _place(cell: Cell) -> str:
    return ", ".join(f"{name} = {_near(side)}" for name, side in cell.sides.items())


def _near(side: Side) -> str:
    return str(side.limit) if side.touches_end else decimal_text(side.middle, 6)
