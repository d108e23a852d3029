"""Set mpmath's values beside those of a verdict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import mpmath

from markov_exact.arithmetic.encoding import number_text
from markov_exact.arithmetic.interval import Interval
from markov_exact.claims.evidence import Instance, place_text
from markov_exact.claims.second_opinion.numbers import NoSecondOpinion, literal

_GUARD_DIGITS = 20
# mpmath bounds no error, and loses digits to cancellation and to defective eigenvalues.
_PRECISION_FACTORS = (1, 4, 16)


class Opinion(NamedTuple):
    """The outcome "agrees", "disagrees" or "unavailable", and what was compared or why not."""

    outcome: str
    detail: str


def cross_check(instance: Instance | None, digits: int) -> Opinion:
    """Evaluate an instance again. Exact values must agree to `digits`; enclosures must hold it."""
    if instance is None or instance.second is None:
        return Opinion("unavailable", "the claim has no instance with a literal form")
    first = {**instance.values, "left": instance.left, "right": instance.right}
    opinion = Opinion("unavailable", "mpmath could not evaluate the instance")
    for factor in _PRECISION_FACTORS:
        with mpmath.workdps(factor * digits + factor * _GUARD_DIGITS):
            try:
                found = instance.second()
            except NoSecondOpinion as error:
                return Opinion("unavailable", str(error))
            except (ZeroDivisionError, RuntimeError):
                continue  # singular, or no convergence, at this precision
            if not isinstance(found, Mapping):
                found = dict(zip(("left", "right"), found, strict=True))
            names = [x for x in first if x in found and not isinstance(first[x], str | None)]
            if not names:
                return Opinion("unavailable", "the instance has no numbers to compare")
            wrong = [name for name in names if not _agree(first[name], found[name], digits)]
            if not wrong:
                return Opinion("agrees", f"{len(names)} values at {place_text(instance.at)}")
            opinion = Opinion(
                "disagrees",
                f"{wrong[0]} is {number_text(first[wrong[0]])}, but mpmath finds "
                f"{mpmath.nstr(found[wrong[0]], digits)}, at {place_text(instance.at)}",
            )
    return opinion


def _agree(first: Any, second: Any, digits: int) -> bool:
    low, high = map(
        literal, (first.low, first.high) if isinstance(first, Interval) else (first,) * 2
    )
    if mpmath.isinf(low):
        return bool(second == low)
    room = (max(abs(low), abs(high)) or 1) * mpmath.mpf(10) ** -digits
    return bool(abs(mpmath.im(second)) <= room and low - room <= mpmath.re(second) <= high + room)
