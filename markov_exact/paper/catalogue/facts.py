"""Decide the comparisons that a claim makes about each of its cases."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.input.parser import Relation
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import is_zero
from markov_exact.claims.evidence import Evidence, Instance, Result
from markov_exact.paper.catalogue.cases import ModelCase
from markov_exact.paper.catalogue.literal import Literal
from markov_exact.paper.catalogue.views import Computed
from markov_exact.proof.search import prove

# A name, and two sides with their relation. A side may be an array, compared entry by entry.
# The relation "~" says that two irrational numbers differ by less than `NEARLY`.
Fact: TypeAlias = tuple[str, Any, str, Any]
Facts: TypeAlias = Iterator[Fact]

NEARLY = "1e-25"
DOMAIN = {"mu": "(0, 1/2]", "w": "(0, 1]"}
EXACT = "exact arithmetic on the model's matrices"
ENCLOSED = "exact arithmetic and enclosures on the model's matrices"
IDENTITIES = "identities of rational functions from the model's matrices"
SIGNS = "exact root isolation on the model's matrices"


class Inquiry(Evidence):
    """Evidence that takes its comparisons from views of models."""

    def __init__(self) -> None:
        super().__init__()
        self._models: dict[str, None] = {}

    def result(
        self, method: str, *, domain: str = "", status: str = "checked", instances: int = 0
    ) -> Result:
        """Return the result. Short of a proof, it lists the models that were examined."""
        models = () if status == "proved" else tuple(self._models)
        if models:
            domain += f" ({len(models)} listed model{'s' * (len(models) != 1)} in all)"
        result = super().result(method, domain=domain, status=status, instances=instances)
        return replace(result, models=models)

    def list_model(self, case: ModelCase) -> None:
        """Note a model that was examined."""
        self._models[str(case)] = None

    def examine(
        self, facts: Callable[..., Facts], cases: Iterable[ModelCase], **options: Any
    ) -> None:
        """Decide ``facts(view, **options)`` for each case; symbols range over `DOMAIN`."""
        for case in cases:
            at, seen = {"model": case.family, **case.parameters, **options}, set()
            if case.parameters:
                self.list_model(case)
            for index, fact in enumerate(facts(Computed(case), **options)):
                for place, (left, right) in enumerate(_pairs(fact)):
                    if (key := (index, _key(left), _key(right))) not in seen:
                        seen.add(key)
                        again = partial(_again, facts, case, options, index, place)
                        self._decide((fact[0], left, fact[2], right), at, again)

    def prove(self, statement: str, **domain: str) -> None:
        """Take in a statement about real numbers alone."""
        self.add(prove(statement, domain), at=domain)

    def _decide(self, fact: Fact, at: Mapping[str, Any], second: Callable[[], Any]) -> None:
        name, left, relation, right = fact
        if isinstance(left, RationalFunction) or isinstance(right, RationalFunction):
            difference = (left - right).trimmed()
            if relation == "==":
                self.require(is_zero(difference), name, at=at)
            else:
                verdict = prove(Relation(difference.to_expression(), relation, ZERO), DOMAIN)
                self.add(replace(verdict, statement=name), at=at)
        elif relation == "~":
            left, right = (x if isinstance(x, Interval) else Interval(x) for x in (left, right))
            is_near = Evidence().compare(abs(left - right), "<", NEARLY)
            if is_near is None:
                self.doubt(f"the enclosures of {name} are too wide")
            else:
                self.note(Instance(at, name, left, "==", right, second=second), is_near)
        else:
            self.compare(left, relation, right, at=at, name=name, second=second)


def _pairs(fact: Fact) -> Iterator[tuple[Any, Any]]:
    left, right = np.broadcast_arrays(*(np.array(side, dtype=object) for side in fact[1::2]))
    return zip(left.flat, right.flat, strict=True)


def _key(value: Any) -> Hashable:
    """Return something that only equal values share, so that repeated entries are decided once."""
    if isinstance(value, RationalFunction):
        return value.atoms, str(value.top), str(value.bottom)
    return (value.low, value.high) if isinstance(value, Interval) else value


def _again(
    facts: Callable[..., Facts], case: ModelCase, options: Mapping[str, Any], index: int, place: int
) -> tuple[Any, Any]:
    """Return both sides of one comparison as mpmath finds them."""
    fact = next(islice(facts(Literal(case), **options), index, None))
    return next(islice(_pairs(fact), place, None))


def section(number: str) -> str:
    """Return the source of a claim of the report."""
    return f"the report, section{'s' * (' and ' in number)} {number}"
