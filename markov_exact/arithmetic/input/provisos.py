"""What code takes on trust of its symbols, noted as it runs.

A chain with symbols keeps only its final entries, in which a divisor may have cancelled and a
negative chance may have been added to another. A proof about a range must know of those too.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from markov_exact.arithmetic.expression import Expression

Demand = Literal["defined", ">=", ">", "one sign", "beta", "key"]


class Proviso(NamedTuple):
    """A formula must be "defined", or also >= 0 or > 0. Code that branches needs "one sign".

    A "beta" is an inverse temperature: at least 0, and possibly infinite. A "key" was looked
    up in a dict or a set, which no proof follows.
    """

    formula: Expression
    demand: Demand


_noted: ContextVar[dict[Proviso, None] | None] = ContextVar("provisos", default=None)


def assume(formula: Expression, demand: Demand) -> None:
    """Note a proviso, if a caller is `noting` them."""
    if (noted := _noted.get()) is not None and formula.symbols:
        noted[Proviso(formula.exact(), demand)] = None


def is_noting() -> bool:
    """Return whether the code that runs is being followed for a proof."""
    return _noted.get() is not None


@contextmanager
def noting() -> Iterator[dict[Proviso, None]]:
    """Yield the provisos of the work inside, each once and in order."""
    noted: dict[Proviso, None] = {}
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)
