"""Examine a specification case by case, from the smallest model up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from itertools import islice, product
from textwrap import shorten
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.decimals import decimal_exponent
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.values import publish
from markov_exact.claims.evidence import SIGNS, Evidence, Instance, Result, place_text
from markov_exact.claims.goals import conditions
from markov_exact.claims.prover.points import landmarks
from markov_exact.claims.ranges import Range
from markov_exact.claims.second_opinion.cases import second_opinion
from markov_exact.claims.statements.algebras import OutOfReach, within_reach
from markov_exact.claims.statements.boxes import prove_on_box
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.intervals import Decomposition, asymptotic
from markov_exact.claims.statements.piecewise import NotRational
from markov_exact.claims.statements.points import Point, Scope
from markov_exact.claims.statements.roots import Root
from markov_exact.claims.statements.specification import KEYS, Condition, Specification
from markov_exact.claims.verdict import Status
from markov_exact.errors import MarkovError, UndecidedError

_MAX_POINTS, _PLACE_WIDTH, _DEEPEST_ZOOM = 200, 200, 500
_CEILINGS = {"sample": "checked", "exhaustive": "proved", "limit": "supported"}


def check(statement: Any, *, thorough: bool = False, **keys: Any) -> Result:
    """Prove, check or refute a statement about a model, as a claim file would.

    Parameters
    ----------
    statement : str or list of str
        Comparisons of named quantities and parameters.
    **keys
        `hypotheses`, `let`, `order`, `limit` and `scope`, as in a claim file; then `model` and
        the ranges of its parameters, or a list of such mappings as `over`.

    Examples
    --------
    >>> majority = {"model": "selection", "selection": "majority", "M": 3, "mu": "(0, 1/2]"}
    >>> check("gap == eps_d", **majority).status
    'proved'
    >>> print(check("gap >= 2*mu", **majority))
    refuted: gap >= 2*mu reads 14/27 >= 2/3 at selection = majority, M = 3, mu = 1/3
    """
    table = {key: keys.pop(key) for key in KEYS if key in keys}
    if keys:
        table["over"] = [keys | block for block in table.get("over", [{}])]
    return examine(Specification.read(table | {"statement": statement}), thorough)


def examine(specification: Specification, thorough: bool = False) -> Result:
    """Return the verdict on all the ranges; the first counterexample is a smallest one."""
    blocks = specification.thorough_blocks if thorough else specification.blocks
    cases = sorted((case for block in blocks for case in block.cases()), key=lambda x: x.size)
    evidence, instances, points = Evidence(), 0, 0
    methods: dict[str | None, None] = {}
    for case in cases:
        examination = _Examination(specification, case, evidence, thorough)
        try:
            methods[examination.run()] = None
        except MarkovError as error:
            error.args = (f"At {place_text(case.shown)}: {error}" if case.shown else str(error),)
            raise
        instances += examination.admissible > 0
        points += examination.admissible
        if evidence.counterexample is not None:
            methods = {"rigorous evaluation": None}
            break
    proofs = [method for method in methods if method]
    if "" in methods:
        proofs.append(f"rigorous evaluation at {points:,} point{'s' * (points != 1)}")
    if any(block.is_random for block in blocks):
        evidence.cap(Status.CHECKED)
    is_whole = any(case.box for case in cases)
    status = _CEILINGS.get(specification.scope or "", "proved" if is_whole else "checked")
    domain = "; ".join(map(str, blocks))
    if specification.hypotheses:
        domain += f"; where {' and '.join(part.text for part in specification.hypotheses)}"
    result = evidence.result("; ".join(proofs), domain=domain, status=status)
    return replace(result, instances=instances)


class _Refuted(Exception):
    """Ends the work on a case."""


class _Examination:
    """The work on one case. What it finds goes into `evidence`."""

    def __init__(
        self, specification: Specification, case: Case, evidence: Evidence, thorough: bool
    ) -> None:
        self.specification, self.case = specification, case
        self.evidence, self.thorough = evidence, thorough
        self.hypotheses, self.conclusions = specification.hypotheses, specification.conclusions
        self.admissible, self.where = 0, shorten(place_text(case.shown), _PLACE_WIDTH)
        self._visited: set[tuple[fmpq, ...]] = set()
        self._point = cache(
            lambda *values: Point(self.case, dict(zip(case.box, values, strict=True)))
        )

    def run(self) -> str | None:
        """Return the method of proof, "" if points were checked, or None if nothing applies."""
        try:
            return self._run()
        except _Refuted:
            return None

    def _run(self) -> str | None:
        if not self.case.box:
            self._visit([()])
            return "" if self.admissible else None
        centre = next(self._grid(()))
        fixed = [part for part in self.hypotheses if not self._varies(part)]
        if not self._admits(self._point(*centre), fixed):
            return None
        if self.specification.asymptotics and not self._find_asymptotics():
            return None
        if self.specification.asymptotics and not any(
            map(self._varies, self.conclusions + self.hypotheses)
        ):
            self._visit([centre], dict.fromkeys(self.case.box, "0+"))
            return "exact limits of rational functions"
        self._visit(self._grid((1, 3) if len(self.case.box) == 1 else (2,)))
        try:
            method = self._proof()
        except OutOfReach as obstacle:
            self._visit(self._grid(self._zooms(), spaced=True))
            self.evidence.cap(Status.CHECKED, f"only at points for {self.where}, since {obstacle}")
            if not self.admissible:
                self.evidence.doubt(
                    f"no point that was tried meets the hypotheses for {self.where}"
                )
            return ""
        return method if self.admissible else None

    def _zooms(self) -> tuple[int, ...]:
        """Return how near to the ends to look, in digits: past the statement's own constants."""
        sides = [side for part in self.conclusions for side in (part.left, part.right)]
        constants = [node.value for side in sides for node in side.walk() if node.value]
        reach = max((abs(decimal_exponent(value)) for value in constants), default=0)
        usual = (1, 2, 4, 8, 16, 30) if self.thorough else (1, 8)
        return (*usual, min(2 * reach + 4, _DEEPEST_ZOOM)) if reach > 2 else usual

    def _varies(self, condition: Condition) -> bool:
        """Return whether a comparison may depend on the variables or on the asymptotics."""
        scope = Scope(self.case)
        for name in condition.names:
            if name in self.specification.asymptotics:
                if name not in self.case.constants:
                    return True
            elif (formula := scope.formula(name)) is None or formula.symbols:
                return True
        return False

    def _find_asymptotics(self) -> bool:
        for name, (kind, formula) in self.specification.asymptotics.items():
            try:
                with within_reach():
                    self.case.constants[name] = asymptotic(self.case, kind, formula)
            except OutOfReach as obstacle:
                self.evidence.doubt(f"{name} is not known for {self.where}, since {obstacle}")
                return False
        return True

    def _grid(self, zooms: tuple[int, ...], spaced: bool = False) -> Iterator[tuple[fmpq, ...]]:
        """Yield the middle, the closed ends, points near the ends, and evenly `spaced` ones."""
        parts = (16 if self.thorough else 5) if spaced else 1
        axes = (landmarks(span, zooms) + _spaced(span, parts) for span in self.case.box.values())
        return islice(product(*axes), _MAX_POINTS)

    def _admits(self, point: Point, hypotheses: Iterable[Condition]) -> bool:
        try:
            return all(map(point.holds, hypotheses))
        except UndecidedError as error:
            self._doubt(point, error)
            return False

    def _doubt(self, point: Point, error: UndecidedError) -> None:
        self.evidence.doubt(f"at {place_text(point.at)}, {str(error).rstrip('.')}")

    def _visit(self, points: Iterable[tuple[fmpq, ...]], shown: Mapping[str, Any] = {}) -> None:
        """Evaluate the statement rigorously, on the model itself, at each new point."""
        for values in points:
            if values in self._visited:
                continue
            self._visited.add(values)
            point = self._point(*values)
            if not self._admits(point, self.hypotheses):
                continue
            self.admissible += 1
            for condition in self.conclusions:
                try:
                    holds = point.holds(condition)
                    instance = point.instance(condition)
                except UndecidedError as error:
                    self._doubt(point, error)
                    continue
                self._note(
                    replace(instance, at={**instance.at, **shown}), condition, point.point, holds
                )
            if self.admissible == 1:
                for name, value in (point.computed | self.case.constants).items():
                    self.evidence.record(f"{name} at {place_text(point.at | dict(shown))}", value)

    def _note(
        self, instance: Instance, condition: Condition, point: Mapping[str, Any], holds: bool
    ) -> None:
        second = partial(
            second_opinion, self.case, point, condition, self.specification.asymptotics
        )
        self.evidence.note(replace(instance, second=second), holds)
        if not holds:
            raise _Refuted

    def _proof(self) -> str:
        """Settle the whole box and return the method, or raise `OutOfReach`."""
        if len(self.case.box) > 1:
            return self._by_prover()
        try:
            with within_reach():
                cut = Decomposition(self.case, [*self.hypotheses, *self.conclusions])
        except NotRational:
            return self._by_prover()
        self._visit((value,) for value in cut.points)
        settled = [self._at_irrational(cut, root, sides) for root, sides in cut.irrational]
        if not all(settled):
            raise OutOfReach("the two sides may touch at an irrational point")
        return "exact root isolation"

    def _at_irrational(self, cut: Decomposition, root: Root, sides: tuple[fmpq, fmpq]) -> bool:
        """Return whether the statement is settled at a root, by its two neighbouring stretches."""

        def signs(condition: Condition) -> set[int]:
            before, after = (self._point(value).sign(condition) for value in sides)
            return cut.signs_at(root, condition, before, after)

        is_admitted = True
        try:
            for hypothesis in self.hypotheses:
                if root in cut.breaks and not self._is_polynomial(hypothesis):
                    continue  # nothing else is known to be continuous there
                found = signs(hypothesis)
                if not found & SIGNS[hypothesis.relation]:
                    return True
                is_admitted &= found <= SIGNS[hypothesis.relation]
            if root in cut.breaks:
                self.evidence.doubt(
                    f"for {self.where}, a divisor or a transition may vanish "
                    f"at {cut.line.name} = {root.to_sympy()}"
                )
                return True
            outcomes = {condition: signs(condition) for condition in self.conclusions}
        except MarkovError:
            return False
        self.admissible += is_admitted
        for condition, found in outcomes.items():
            holds = found <= SIGNS[condition.relation]
            if is_admitted and not found & SIGNS[condition.relation]:
                point = {cut.line.name: root.to_sympy()}
                values = {"difference": publish(0)} if found == {0} else {}
                instance = Instance(self.case.shown | point, condition.text, values=values)
                self._note(instance, condition, point, False)
            elif is_admitted and holds:
                self.evidence.require(True, condition.text, at=self.case.shown)
        return all(found <= SIGNS[x.relation] for x, found in outcomes.items())

    def _is_polynomial(self, condition: Condition) -> bool:
        difference = (condition.left - condition.right).substitute(self.case.numbers)
        return difference.symbols <= self.case.box.keys() and not conditions(
            difference, self.case.box
        )

    def _by_prover(self) -> str:
        with within_reach():
            verdict = prove_on_box(self.case, self.conclusions, self.thorough)
        if verdict.status is Status.PROVED:
            return verdict.method
        if verdict.counterexample is None:
            raise OutOfReach("the prover found neither a proof nor a counterexample")
        values = [verdict.counterexample[name] for name in self.case.box]
        if all(isinstance(value, Fraction) for value in values):
            self._visit([tuple(map(to_fmpq, values))])
        elif not self.hypotheses:
            self.evidence.add(verdict, at=self.case.shown)
            raise _Refuted
        else:
            self.evidence.doubt(f"for {self.where}, without its hypotheses it is {verdict}")
        raise OutOfReach("it fails at a point that the hypotheses leave out")


def _spaced(span: Range, parts: int) -> list[fmpq]:
    if not span.is_bounded:
        return []
    return [span.low + (span.high - span.low) * fmpq(k, parts) for k in range(1, parts)]
