"""Turn what a search found into a `Verdict`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.decimals import decimal_text
from markov_exact.arithmetic.exact import exact
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parser import Relation
from markov_exact.errors import excerpt
from markov_exact.proof.kernel.checker import (
    FORMAT,
    REAL_VERSION,
    SEQUENT_VERSION,
    is_valid,
)
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.written import written_comparisons
from markov_exact.proof.search.points import Point, middle
from markov_exact.proof.search.strategy import SearchResult
from markov_exact.proof.verdict import Status, Verdict

POLE, UNDEFINED = "the statement has a pole", "the statement is undefined"

_METHODS = {
    "roots": "exact root isolation",
    "constant": "exact algebra",
    "identity": "exact rewriting",
    "factors": "factoring",
    "square": "squaring",
    "quadratic": "a discriminant",
    "logarithms": "logarithms",
    "reciprocal": "a change of variable",
    "bernstein": "Bernstein coefficients",
    **dict.fromkeys(["monotone", "least"], "monotonicity"),
    "rounding": "bounds on floors and ceilings",
    "split": "subdivision",
    **dict.fromkeys(["bounds", "mean value"], "interval arithmetic"),
    **dict.fromkeys(["cases", "branch", "weaken", "end"], "case analysis"),
    **dict.fromkeys(["outer", "terms"], "the signs of the parts"),
    "induction": "induction",
    "lemma": "known bounds and recurrences",
    "ratio": "logarithms",
    "between": "a change of variable",
    **dict.fromkeys(["use", "absurd"], "the hypotheses"),
    **dict.fromkeys(["residues", "choose"], "case analysis"),
    "divide": "subdivision",
}


def certified(
    comparisons: Sequence[Relation],
    domain: Mapping[str, Any],
    steps: list[Step],
    hypotheses: Sequence[Relation] | None = None,
) -> Verdict:
    """Return the verdict on a proof. With `hypotheses`, even none, it starts from sequents."""
    certificate = {
        "format": FORMAT,
        "version": REAL_VERSION if hypotheses is None else SEQUENT_VERSION,
        "statement": written_comparisons(comparisons),
        "domain": {name: str(span) for name, span in domain.items()},
        **({} if hypotheses is None else {"hypotheses": written_comparisons(hypotheses)}),
        "steps": steps,
    }
    if not is_valid(certificate):  # only the kernel says that a statement is proved
        return Verdict(Status.UNDECIDED, reason="the checker rejects the proof that was found")
    used = {step[0] for step in steps}
    method = ", ".join(dict.fromkeys(text for rule, text in _METHODS.items() if rule in used))
    return Verdict(Status.PROVED, method=method, certificate=certificate)


def concluded(
    attempts: Iterable[tuple[Relation, SearchResult, str]], certify: Callable[[list[Step]], Verdict]
) -> Verdict:
    """Return the verdict on comparisons, each with its outcome and what stands in its way.

    A point is one at which the comparison was evaluated and found false.
    """
    steps: list[Step] = []
    doubts, refuted = [], None
    for comparison, outcome, doubt in attempts:
        if outcome.point is not None:
            reason = f"{brief(comparison)} is false" + (f"; {doubt}" if doubt else "")
            point = public(outcome.point)
            refuted = Verdict(Status.REFUTED, "", "rigorous evaluation", reason, point)
            if is_rational_point(outcome.point):
                break  # after an algebraic point, another comparison may yet give a rational one
        if outcome.steps is None:
            doubts.append(doubt)
        steps += outcome.steps or []
    if refuted is not None:
        return refuted
    if doubts:
        return Verdict(Status.UNDECIDED, reason="; ".join(dict.fromkeys(doubts)))
    return certify(steps)


def is_rational_point(point: Point) -> bool:
    """Return whether no coordinate is an algebraic number of a higher degree."""
    return all(isinstance(value, fmpq) for value in point.values())


def left_open(outcome: SearchResult, budget_left: int) -> str:
    """Say where and why a search ended with nothing."""
    box = outcome.open_box or {}
    place = ", ".join(f"{name} = {decimal_text(middle(span), 6)}" for name, span in box.items())
    cause = "the budget ran out" if budget_left <= 0 else "no method applies"
    return (
        f"{cause}{f' near {place}' if place else ''}, with neither a proof nor a counterexample; "
        "the two sides may touch there"
    )


def public(point: Point) -> dict[str, Any]:
    """Return a point in the types that users get."""
    return {name: exact(x) if isinstance(x, fmpq) else x for name, x in point.items()}


def brief(formula: Expression | Relation) -> str:
    """Return a formula, shortened for a message."""
    return excerpt(str(formula), 100)[1:-1]
