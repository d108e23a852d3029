"""`Trial`: a statement for one case, and its rigorous evaluation at points of the case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from textwrap import shorten
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.values import publish
from markov_exact.caching import cached_property
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.claims.evidence import Evidence, Instance, SampledInstance, place_text
from markov_exact.claims.second_opinion.cases import second_opinion
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.points import Coordinate, Point
from markov_exact.claims.statements.sampling import Values, deepest_dip, grid, wide_grid
from markov_exact.claims.statements.specification import Condition, Specification
from markov_exact.errors import MarkovError, TooLargeError, UndecidedError
from markov_exact.limits import checkpoint

_PLACE_WIDTH = 200
_DIPS, _THOROUGH_DIPS = 8, 24  # further points for each comparison, toward its least slack


class Refuted(Exception):
    """Ends the work on a case."""


def _reason(point: Point, error: UndecidedError) -> str:
    return f"at {place_text(point.at)}, {str(error).rstrip('.')}"


class Trial:
    """The work on one case. What it finds goes into `evidence`."""

    def __init__(
        self, specification: Specification, case: Case, evidence: Evidence, thorough: bool
    ) -> None:
        self.specification, self.case = specification, case
        self.evidence, self.thorough = evidence, thorough
        self.hypotheses, self.conclusions = specification.hypotheses, specification.conclusions
        self.admissible, self.where = 0, shorten(place_text(case.shown), _PLACE_WIDTH)
        self.faults: dict[MarkovError, Mapping[str, Any]] = {}  # with the point of each
        self.obstacles: list[str] = []  # why each method of proof gave up
        self.open_points: list[str] = []  # why the statement was not decided at each
        self._visited: set[tuple[Coordinate, ...]] = set()
        self._held: list[Values] = []  # the rational points at which every comparison holds
        self._slacks: dict[Condition, dict[Values, fmpq]] = defaultdict(dict)
        self.point = cache(
            lambda *values: Point(self.case, dict(zip(case.box, values, strict=True)))
        )

    def sample(self, reason: str) -> None:
        """Look for a failure at spread points, and then between them where the slack is least."""
        self._explore(self._spread)
        for slacks in list(self._slacks.values()):
            for _ in range(_THOROUGH_DIPS if self.thorough else _DIPS):
                if (dip := deepest_dip(slacks)) is not None:
                    self._explore([dip])
        names = list(self.case.box)
        points = (dict(zip(names, map(publish, x), strict=True)) for x in sorted(self._held))
        self.evidence.only_at(SampledInstance(self.case.shown, tuple(points)), reason)

    def seek_admissible(self) -> None:
        """After a proof that does not tell if the hypotheses ever hold, look for such a point."""
        if not self.admissible:
            self._explore(self._spread)

    @property
    def _spread(self) -> Iterable[Values]:
        return wide_grid(self.case.box, self.conclusions, self.thorough)

    def _explore(self, points: Iterable[Values]) -> None:
        """Visit points that no proof depends on, passing over any that is too extreme to afford."""
        for values in points:
            with suppress(TooLargeError):
                self.visit([values])
        if not self.admissible:
            self.evidence.doubt(f"no point that was tried meets the hypotheses for {self.where}")

    def admits(self, point: Point, hypotheses: Iterable[Condition]) -> bool:
        try:
            return all(map(point.holds, hypotheses))
        except UndecidedError as error:
            self.evidence.doubt(_reason(point, error))
            return False

    def visit(self, points: Iterable[tuple[Any, ...]], shown: Mapping[str, Any] = {}) -> None:
        """Evaluate the statement rigorously, on the model itself, at each new point."""
        for values in points:
            if values in self._visited:
                continue
            checkpoint()
            point = self.point(*values)
            try:
                conclusions = self.conclusions if self.admits(point, self.hypotheses) else []
                found = {x: self._evaluate(point, x, shown) for x in conclusions}
            except MarkovError as error:
                self.faults[error] = point.at
                raise
            self._visited.add(values)  # only now, since a proof may rely on this visit
            if not found:
                continue
            if all(isinstance(value, fmpq) for value in values):
                self._held += [values] * all(found.values())
                for condition, instance in found.items():
                    if instance is not None and instance.slack is not None:
                        self._slacks[condition][values] = instance.slack
            self.admissible += 1
            if self.admissible == 1:
                for name, value in (point.computed | self.case.constants).items():
                    self.evidence.record(f"{name} at {place_text(point.at | dict(shown))}", value)

    def _evaluate(
        self, point: Point, condition: Condition, shown: Mapping[str, Any]
    ) -> Instance | None:
        """Return a comparison that holds at a point, or None if it is undecided there."""
        try:
            holds, instance = point.holds(condition), point.instance(condition)
        except UndecidedError as error:
            self.open_points.append(_reason(point, error))
            return None
        self.note(replace(instance, at={**instance.at, **shown}), condition, point.point, holds)
        return instance

    def note(
        self, instance: Instance, condition: Condition, point: Mapping[str, Any], holds: bool
    ) -> None:
        second = partial(
            second_opinion, self.case, point, condition, self.specification.asymptotics
        )
        self.evidence.note(replace(instance, second=second), holds)
        if not holds:
            raise Refuted

    @cached_property
    def n_states(self) -> int:
        """The reduced states at the middle of the box, or 0 if the statement needs no chain."""
        middle = self.point(*next(grid(self.case.box)))
        names = {name for part in (*self.hypotheses, *self.conclusions) for name in part.names}
        if all(name in self.case.constants or middle.formula(name) for name in names):
            return 0
        chain = middle.subject.chain if "chain" in middle.subject.type.offers else None
        return reduced(chain.operator, Preserves.PASSAGE).small.size if chain else 0
