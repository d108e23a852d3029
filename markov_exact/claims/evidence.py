"""`Result`: what the examination of a claim found. `Evidence` gathers one, piece by piece."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

from markov_exact.arithmetic.decimals import decimal_text
from markov_exact.arithmetic.encoding import number_text, to_json
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.signs import is_zero, sign
from markov_exact.arithmetic.values import Number, publish
from markov_exact.caching import cached_property
from markov_exact.errors import InputError, UndecidedError
from markov_exact.proof.verdict import Status, Verdict

# The signs of left - right under which each relation holds.
SIGNS = {"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "==": {0}, "!=": {-1, 1}}
_RISING = (Status.UNDECIDED, Status.SAMPLED, Status.SUPPORTED, Status.CHECKED, Status.PROVED)
STRENGTH = {status: place for place, status in enumerate(_RISING)}

# Gives mpmath's values of both sides: a pair, or a mapping from "left", "right" and other names.
Second: TypeAlias = Callable[[], Any]

_COMPARED_DIGITS = 60


def place_text(at: Mapping[str, Any]) -> str:
    """Return the parameters of an instance as text for a screen."""

    def text(value: Any) -> str:
        is_list = isinstance(value, list | tuple)
        return f"[{', '.join(map(text, value))}]" if is_list else number_text(value)

    return ", ".join(f"{name} = {text(value)}" for name, value in at.items())


@dataclass(frozen=True)
class Instance:
    """One comparison, `name`, at the parameters `at`, with the `values` that went into it."""

    at: Mapping[str, Any]
    name: str = ""
    left: Number = None
    relation: str = ""
    right: Number = None
    values: Mapping[str, Number] = field(default_factory=dict)
    second: Second | None = field(default=None, compare=False, repr=False)

    @property
    def ratio(self) -> fmpq | None:
        """About the smaller side over the larger, if they are finite and not of opposite sign."""
        sides = [_roughly(self.left), _roughly(self.right)]
        if sides[0] is None or sides[1] is None or sides[0] * sides[1] < 0:
            return None
        smaller, larger = sorted(map(abs, sides))  # type: ignore[arg-type]
        return smaller / larger if larger else fmpq(1)

    @property
    def slack(self) -> fmpq | None:
        """About how far an inequality between finite numbers is from failing."""
        left, right = _roughly(self.left), _roughly(self.right)
        if left is None or right is None or self.relation in ("==", "!="):
            return None
        return left - right if ">" in self.relation else right - left

    def to_json(self) -> dict[str, Any]:
        """Return the instance as data that `json.dumps` accepts."""
        names = ("at", "name", "left", "relation", "right", "values")
        ratio = self.ratio
        shown = None if ratio is None else decimal_text(ratio, 6)
        return {name: to_json(getattr(self, name)) for name in names} | {"ratio": shown}

    def __str__(self) -> str:
        text = self.name
        if self.relation:
            sides = f"{number_text(self.left)} {self.relation} {number_text(self.right)}"
            text = f"{text} reads {sides}" if text else sides
        return f"{text} at {place_text(self.at)}".strip() if self.at else text


def _roughly(value: Number) -> fmpq | None:
    if isinstance(value, Interval):
        return (value.low + value.high) / 2
    return fmpq(value.numerator, value.denominator) if hasattr(value, "denominator") else None


class SampledInstance(NamedTuple):
    """An instance `at` whose intervals were not covered, and the `points` at which it holds."""

    at: Mapping[str, Any]
    points: tuple[Mapping[str, Any], ...]

    def __str__(self) -> str:
        return f"{'; '.join(map(place_text, self.points)) or 'none'} (of {place_text(self.at)})"


@dataclass(frozen=True, repr=False)
class Result:
    """A verdict on a claim, which says nothing outside `domain`.

    Attributes
    ----------
    instances : int
        How many settings of the parameters were examined; a whole interval counts once.
    tightest, counterexample : Instance or None
        Where the two sides came closest, among the points evaluated, and where the claim fails.
    values : dict
        Exact values and enclosures, which a baseline holds fixed.
    sampled : tuple of SampledInstance
        The instances with an interval of which only some points were evaluated, and those points.
        The result is then undecided. It is empty if anything else stands in the way too.
    models : tuple of str
        The models that were examined, where `domain` gives only their number.
    """

    status: Status
    method: str = ""
    domain: str = ""
    reason: str = ""
    instances: int = 0
    tightest: Instance | None = None
    counterexample: Instance | None = None
    values: Mapping[str, Number] = field(default_factory=dict)
    sampled: tuple[SampledInstance, ...] = ()
    models: tuple[str, ...] = ()
    certify: Callable[[], dict[str, Any] | None] | None = field(default=None, compare=False)

    @cached_property
    def certificate(self) -> dict[str, Any] | None:
        """A proof of all the instances as JSON data, for `check_certificate`, or None.

        It is searched for when it is first read, and exists only where the kernel has the rules.
        """
        return None if self.certify is None else self.certify()

    @property
    def attained(self) -> Status:
        """The status, or "sampled" if all that it lacks is what lies between the points."""
        return Status.SAMPLED if self.sampled else self.status

    def __bool__(self) -> bool:
        return bool(Verdict(self.status))

    def __str__(self) -> str:
        if self.counterexample is not None:
            return f"{self.status}: {self.counterexample}"
        return f"{self.status}: " + "; ".join(filter(None, [self.method, self.reason]))

    def __repr__(self) -> str:
        return f"<Result: {self}>"


class Evidence:
    """Gathers comparisons and verdicts. The result is no stronger than its weakest part.

    >>> evidence = Evidence()
    >>> evidence.compare("1/3", "<=", "1/2", at={"n": 1})
    True
    >>> print(evidence.result("exact arithmetic"))
    checked: exact arithmetic
    """

    def __init__(self) -> None:
        self.counterexample: Instance | None = None
        self.values: dict[str, Number] = {}
        self._sampled: list[SampledInstance] = []
        self._tightest: Instance | None = None
        self._closeness: tuple[Any, ...] = ()
        self._ceiling = Status.PROVED
        self._reasons: list[str] = []
        self._places: set[str] = set()
        self._other_instances = 0

    def compare(
        self,
        left: Any,
        relation: str,
        right: Any,
        *,
        at: Mapping[str, Any] | None = None,
        name: str = "",
        second: Second | None = None,
    ) -> bool | None:
        """Decide a comparison of exact numbers or intervals, or an identity; None if undecided."""
        left, right = _read_side(left), _read_side(right)
        shown = _public(left), relation, _public(right)
        instance = Instance(dict(at or {}), name, *shown, second=second)
        try:
            holds = _holds(left, relation, right)
        except UndecidedError:
            self.doubt(f"the enclosures do not decide {instance}")
            return None
        self.note(instance, holds)
        return holds

    def require(self, holds: bool, what: str, *, at: Mapping[str, Any] | None = None) -> bool:
        """Take in a fact that was decided exactly."""
        self.note(Instance(dict(at or {}), what), bool(holds))
        return bool(holds)

    def note(self, instance: Instance, holds: bool) -> None:
        """Take in an instance that was decided rigorously."""
        self._places.add(place_text(instance.at))
        self._rank(instance, holds)

    def add(self, part: Verdict | Result, *, at: Mapping[str, Any] | None = None) -> None:
        """Take in a verdict of the prover, or another result."""
        at = dict(at or {})
        if isinstance(part, Verdict):
            self._places.add(place_text(at))
            if part.status is Status.REFUTED:
                self._rank(Instance(at | (part.counterexample or {}), part.statement), False)
        else:
            self._other_instances += part.instances
            self.values |= part.values
            self._sampled += part.sampled
            for instance, holds in ((part.tightest, True), (part.counterexample, False)):
                if instance is not None:
                    self._rank(replace(instance, at=at | dict(instance.at)), holds)
        if part.status is not Status.REFUTED:
            self.cap(part.attained if isinstance(part, Result) else part.status, part.reason)

    def only_at(self, sample: SampledInstance, reason: str) -> None:
        """Note that an instance was evaluated at some points of its intervals, and no others."""
        self._sampled.append(sample)
        self.cap(Status.SAMPLED, reason)

    def record(self, name: str, value: Number) -> None:
        """Keep an exact value or an enclosure, for a baseline to hold fixed."""
        self.values[name] = publish(value)

    def cap(self, status: Status, reason: str = "") -> None:
        """Allow no verdict stronger than `status`."""
        if STRENGTH[status] < STRENGTH[self._ceiling]:
            self._ceiling, self._reasons = status, []
        if reason and status is self._ceiling and reason not in self._reasons:
            self._reasons.append(reason)

    def doubt(self, reason: str) -> None:
        """Leave the claim undecided, unless a counterexample turns up."""
        self.cap(Status.UNDECIDED, reason)

    def result(
        self, method: str, *, domain: str = "", status: str = "checked", instances: int = 0
    ) -> Result:
        """Return the result. `status` is the most that the evidence can establish.

        `instances` replaces the count of distinct places, where several belong to one interval.
        """
        instances = instances or len(self._places) + self._other_instances
        if not instances and self._ceiling is not Status.UNDECIDED:
            raise InputError(
                "No instance satisfies the hypotheses, so nothing was examined; "
                "widen the ranges or weaken the hypotheses."
            )
        found = min(Status(status), self._ceiling, key=STRENGTH.__getitem__)
        reason = "; ".join(self._reasons[:3]) + ("; and more" if self._reasons[3:] else "")
        result = Result(found, method, domain, reason, instances, values=self.values)
        if (failure := self.counterexample) is not None:
            reason = f"it fails: {failure}"
            return replace(result, status=Status.REFUTED, reason=reason, counterexample=failure)
        result = replace(result, tightest=self._tightest)
        if found is not Status.SAMPLED:
            return result
        sampled = tuple(self._sampled)
        count = sum(len(sample.points) for sample in sampled)
        share = "" if len(sampled) >= instances else f" in {len(sampled):,} of the instances"
        domain = f"only {count:,} point{'s' * (count != 1)}{share} of {domain}"
        return replace(result, status=Status.UNDECIDED, domain=domain, sampled=sampled)

    def _rank(self, instance: Instance, holds: bool) -> None:
        if not holds:
            self.counterexample = self.counterexample or instance
        elif instance.relation:
            # An equation is tight by nature, so any inequality says more.
            is_bound = instance.relation not in ("==", "!=")
            closeness = (is_bound, instance.ratio or 0, instance.second is not None)
            if closeness > self._closeness:
                self._tightest, self._closeness = instance, closeness


def _read_side(value: Any) -> Any:
    if isinstance(value, Interval) or (isinstance(value, float) and math.isinf(value)):
        return value
    return read_number(value).exact()


def _public(side: Any) -> Number:
    if not isinstance(side, Expression):
        return side
    return str(side) if side.symbols else evaluate_expression(side)


def sign_beside_infinity(left: Any, right: Any) -> int:
    """Return the sign of left - right, where a side is an infinite float. Equal ones tie."""
    first, last = (side if isinstance(side, float) else 0 for side in (left, right))
    return (first > last) - (first < last)


def _holds(left: Any, relation: str, right: Any) -> bool:
    allowed = SIGNS[relation]
    if isinstance(left, float) or isinstance(right, float):
        return sign_beside_infinity(left, right) in allowed
    if isinstance(left, Expression) and isinstance(right, Expression):
        difference = left - right
        if not difference.symbols:
            return sign(difference) in allowed
        if relation != "==":
            raise InputError("An inequality with symbols needs a domain; pass it to prove().")
        return is_zero(difference)
    left, right = (
        evaluate_expression(side, _COMPARED_DIGITS) if isinstance(side, Expression) else side
        for side in (left, right)
    )
    gap = left - right
    possible = set(range(sign(gap.low), sign(gap.high) + 1))
    if possible <= allowed or not possible & allowed:
        return possible <= allowed
    raise UndecidedError("The enclosures overlap.", gap)
