"""What is left to prove of a statement about matrices, once their rules have been applied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.input.parser import Relation, declaring
from markov_exact.proof.kernel.domains import Span, read_domain
from markov_exact.proof.kernel.inference import require
from markov_exact.proof.kernel.matrices import RULES, Premises
from markov_exact.proof.kernel.written import read_comparisons, read_formula

# The keys of an instance that say what it is about. The others are the model and the proof.
SUBJECT_KEYS = ("domain", "provisos", "formulas", "matrices", "quantities")
# Stands for the model in an instance that claims to be about its own matrices, and no more.
NO_MODEL = "none is named"


class Scalars(NamedTuple):
    """Comparisons of numbers, which must hold wherever the hypotheses do."""

    statement: list[Relation]
    hypotheses: list[Relation]
    spans: dict[str, Span]


def scalar_parts(
    statement: Any, hypotheses: Any, instance: Mapping[str, Any]
) -> tuple[Scalars, Scalars]:
    """Return the premises of an instance's rules, and then its statement in numbers alone.

    A quantity that a rule gives exactly is put in. Any other becomes a variable between its bounds.
    """
    spans, quantities = read_domain(instance["domain"]), instance["quantities"]
    declared = [*spans, *instance["formulas"], *quantities]
    require(len(set(declared)) == len(declared) and set(instance["witnesses"]) == set(quantities))
    require(not quantities or all(x.is_plain and x.is_rational for x in spans.values()))
    with declaring(declared):
        premises = Premises({x: span.rounded(True) for x, span in spans.items() if span.is_plain})
        for left, relation, right in read_comparisons(instance["provisos"]):
            premises.add(left - right, relation)
        matrices = [premises.matrix(rows) for rows in instance["matrices"]]
        exact, bounds, free = {}, [], {}
        for name, definition in quantities.items():
            arguments = dict(definition)
            rule, place = RULES[arguments.pop("is")], arguments.pop("matrix")
            require(type(place) is int and place >= 0)
            found = rule(premises, matrices[place], instance["witnesses"][name], **arguments)
            low, high = map(premises.defined, found)  # an undefined hypothesis would hide a point
            if low == high:
                exact[name] = low
            else:
                bounds += [Relation(symbol(name), ">=", low), Relation(symbol(name), "<=", high)]
                free[name] = Span()
        formulas = {name: read_formula(x) for name, x in instance["formulas"].items()}

        def put_in(side: Expression) -> Expression:
            found = side.substitute(formulas).substitute(exact)
            require(found.symbols <= spans.keys() | free.keys())
            return found

        def in_numbers(data: Sequence[Any]) -> list[Relation]:
            return [Relation(put_in(a), sign, put_in(b)) for a, sign, b in read_comparisons(data)]

        given = list(dict.fromkeys([*in_numbers(hypotheses), *bounds]))
        main = Scalars(in_numbers(statement), given, spans | free)
    return Scalars(list(premises.comparisons), [], spans), main
