"""Read the domain of a statement: an interval or a run of integers for each variable."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from flint import fmpq

from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.expression import ZERO, Expression, symbol
from markov_exact.arithmetic.input.parser import Relation, declaring
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import InputError, excerpt
from markov_exact.proof.kernel.goals import Fact, between
from markov_exact.proof.kernel.ranges import Box, Range
from markov_exact.proof.kernel.sequents import Sequent

_ROUNDED_DIGITS = 40


class Span(NamedTuple):
    """A range as the user gave it. An end may be irrational, a formula, or None for infinite."""

    low: Expression | None = None
    high: Expression | None = None
    has_low: bool = False
    has_high: bool = False
    is_integer: bool = False

    @property
    def symbols(self) -> frozenset[str]:
        """The variables on which its ends depend."""
        return frozenset(name for end in self[:2] if end is not None for name in end.symbols)

    @property
    def is_plain(self) -> bool:
        """Whether it is an interval of real numbers with fixed ends."""
        return not (self.is_integer or self.symbols)

    def rounded(self, outward: bool) -> Range:
        """Return the interval itself, with any irrational end rounded outward or inward."""
        low, high = _rounded(self.low, up=not outward), _rounded(self.high, up=outward)
        return Range(low, high, self.has_low, self.has_high)

    @property
    def is_rational(self) -> bool:
        """Whether each end is rational or infinite."""
        return all(end is None or end.value is not None for end in (self.low, self.high))

    @property
    def is_empty(self) -> bool:
        """Whether no number lies in it."""
        if self.low is None or self.high is None or self.symbols:
            return False
        return sign(self.high - self.low) + (self.has_low and self.has_high) <= 0

    def rescaled(self, name: str) -> tuple[Expression, Range]:
        """Return a formula in `name` that covers the interval as `name` covers a rational range."""
        low, high, has_low, has_high, _ = self
        if low is None:
            return (high or ZERO) + symbol(name), Range(None, high and fmpq(0), False, has_high)
        if high is None:
            return low + symbol(name), Range(fmpq(0), None, has_low, False)
        if sign(high - low) == 0:
            return low, Range(fmpq(0), fmpq(0), True, True)
        return low + (high - low) * symbol(name), Range(fmpq(0), fmpq(1), has_low, has_high)

    def __str__(self) -> str:
        if self.is_integer:
            return f"{self.low or '-inf'}..{self.high or 'inf'}"
        return str(Range(*self[:4]))


def sequent_of(
    comparison: Relation, spans: Mapping[str, Span], hypotheses: Sequence[Relation]
) -> Sequent:
    """Return a comparison on a domain. Each end that is not rational becomes a hypothesis."""
    box, given = {}, list(map(Fact.of, hypotheses))
    for name, span in spans.items():
        others = (end if end is not None and end.value is None else None for end in span[:2])
        given += between(symbol(name), (*others, span.has_low, span.has_high))
        low, high = (None if end is None else end.value for end in span[:2])
        box[name] = Range(
            low, high, span.has_low and low is not None, span.has_high and high is not None
        )
    integers = frozenset(name for name, span in spans.items() if span.is_integer)
    return Sequent(*Fact.of(comparison), box, integers, tuple(given))


def over_rational_ends(
    comparisons: Sequence[Relation], spans: Mapping[str, Span]
) -> tuple[list[Relation], Box]:
    """Return an equivalent statement and domain, with any irrational ends moved into the first."""
    images, box = {}, {}
    for name, span in spans.items():
        if span.is_rational:
            box[name] = span.rounded(outward=True)
        else:
            images[name], box[name] = span.rescaled(name)
    return [
        Relation(left.substitute(images), relation, right.substitute(images))
        for left, relation, right in comparisons
    ], box


def read_domain(domain: Any) -> dict[str, Span]:
    """Return the interval of each name or sympy symbol in a mapping."""
    if not isinstance(domain, Mapping):
        raise InputError(
            f"The domain maps each variable to its interval, as in {{'mu': '(0, 1/2]'}}; "
            f"{excerpt(domain)} does not."
        )
    names = list(map(str, domain))
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"The domain gives {name} two intervals; keep one.")
    with declaring(names):
        spans = {str(name): read_span(str(name), value) for name, value in domain.items()}
    for name, span in spans.items():
        for other in sorted(span.symbols - (spans.keys() - {name})):
            raise InputError(
                f"The range of {name} depends on {other}, which is not another variable of the "
                "domain; give it a range too, or use a number."
            )
    return spans


def read_range(name: str, value: Any) -> Range:
    """Return an interval whose ends must be rational or infinite.

    >>> print(read_range("x", "(0.5, inf)"))
    (1/2, inf)
    """
    span = read_span(name, value)
    if not (span.is_plain and span.is_rational):
        raise InputError(f"The interval of {name} needs rational ends, not {excerpt(value)}.")
    return span.rounded(outward=True)


def read_span(name: str, value: Any) -> Span:
    """Read "(0, 1/2]", "1..n", a pair of closed ends, a sympy `Interval` or one number."""
    if isinstance(value, Span):
        return value
    place = f"The interval of {name}"
    if isinstance(value, range) and value.step == 1:
        value = f"{value.start}..{value.stop - 1}"
    is_integer = isinstance(value, str) and value.count("..") == 1
    ends = tuple(map(str.strip, value.replace("∞", "inf").split(".."))) if is_integer else value
    low, high, has_low, has_high = _parts(place, ends)
    low = None if _infinite_sign(low) < 0 else _end(place, low)
    high = None if _infinite_sign(high) > 0 else _end(place, high)
    span = Span(low, high, has_low and low is not None, has_high and high is not None, is_integer)
    has_point = is_integer and any(re.fullmatch(r"-?\d+\.\d+", end) for end in ends)
    has_fraction = any(end and end.value and end.value.q != 1 for end in (low, high))
    if is_integer and (has_point or has_fraction):
        raise InputError(
            f"{excerpt(value)} is a run of integers, so its ends must be integers; for all the "
            f"real numbers between them, write '[{low}, {high}]'."
        )
    if span.is_empty:
        raise InputError(f"{place}, {excerpt(value)}, is empty; give the lower end first.")
    return span


def _parts(place: str, value: Any) -> tuple[Any, Any, bool, bool]:
    if isinstance(value, Range):
        value = str(value)
    if hasattr(value, "left_open"):
        return value.start, value.end, not value.left_open, not value.right_open
    if isinstance(value, tuple | list):
        if len(value) == 2:
            return value[0], value[1], True, True
    elif not isinstance(value, str) or not re.search(r"[,\[\]]", value):
        return value, value, True, True
    elif found := re.fullmatch(r"([(\[])(.+)([)\]])", value.strip().replace("∞", "inf")):
        parts = found[2].split(",")
        for count in range(1, len(parts)):  # an end such as max(1, pi) has commas of its own
            low, high = ",".join(parts[:count]), ",".join(parts[count:])
            if low.count("(") == low.count(")") and low.strip() and high.strip():
                return low.strip(), high.strip(), found[1] == "[", found[3] == "]"
    raise InputError(
        f"{place} cannot be read from {excerpt(value)}; write it like '(0, 1/2]', "
        "or like '1..inf' for integers."
    )


def _infinite_sign(end: Any) -> int:
    """Return 1 or -1 for an infinity, as text, a float or from sympy; otherwise 0."""
    if not isinstance(end, str | float) and not getattr(end, "is_infinite", False):
        return 0
    return is_infinity(str(end).removeprefix("-")) * (-1 if str(end).startswith("-") else 1)


def _end(place: str, value: Any) -> Expression:
    end = read_number(value, place).exact()
    return end.substitute({name: symbol(name) for name in end.symbols})


def _rounded(end: Expression | None, up: bool) -> fmpq | None:
    if end is None or end.value is not None:
        return None if end is None else end.value
    enclosure = evaluate_expression(end, _ROUNDED_DIGITS)
    return enclosure.high if up else enclosure.low
