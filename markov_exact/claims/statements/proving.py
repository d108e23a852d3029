"""Hand a statement with several intervals, or with exp, log or roots, to the general prover."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice

from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import ZERO, Expression, apply
from markov_exact.arithmetic.input.parser import Relation
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.piecewise.algebras import Formulas
from markov_exact.claims.statements.points import Scope
from markov_exact.claims.statements.specification import Condition
from markov_exact.claims.statements.trial import Refuted, Trial
from markov_exact.parametric.reach import OutOfReach, within_reach
from markov_exact.proof.kernel.domains import Span
from markov_exact.proof.search import prove
from markov_exact.proof.search.statements import DEFAULT_BUDGET
from markov_exact.proof.verdict import Status, Verdict

# The prover's steps are slow on a model's long formulas. A thorough run allows five times these.
_MODEL_BUDGET, _MODEL_PARTS = 400, 6000


def spans_of(case: Case) -> dict[str, Span]:
    """Return the ranges whose ends may vary, with the case's numbers put into those ends."""
    spans = {}
    for name, span in case.spans.items():
        low, high = (None if end is None else end.substitute(case.numbers) for end in span[:2])
        if span.is_integer:
            low = low if low is None or low.symbols else apply("ceil", low)
            high = high if high is None or high.symbols else apply("floor", high)
        spans[name] = span._replace(low=low, high=high)
    return spans


def prove_without_model(
    case: Case, conclusions: Sequence[Condition], hypotheses: Sequence[Condition]
) -> Verdict:
    """Return the prover's verdict on a case whose names are all formulas in its variables."""
    scope = Scope(case)

    def written_out(formula: Expression) -> Expression:
        values = {name: scope.formula(name) for name in formula.symbols}
        return formula.substitute({name: x for name, x in values.items() if x is not None})

    def relations(conditions: Sequence[Condition]) -> list[Relation]:
        return [Relation(written_out(x.left), x.relation, written_out(x.right)) for x in conditions]

    domain = case.box | spans_of(case)
    verdict = prove(relations(conclusions), domain, hypotheses=relations(hypotheses))
    return replace(verdict, statement=" and ".join(x.text for x in conclusions))


def prove_in_scope(scope: ExactScope, trial: Trial) -> Verdict:
    """Return the verdict on the conclusions, after proving all that `scope` has taken on trust."""
    goals = [
        Relation(scope.side(x.left), x.relation, scope.side(x.right)) for x in trial.conclusions
    ]
    if scope.slems:
        raise OutOfReach("an eigenvalue has no closed form")
    budget, effort = DEFAULT_BUDGET, 5 if trial.thorough else 1
    if scope.has_chain:
        budget = effort * _MODEL_BUDGET
        parts = chain.from_iterable(side.walk() for x in goals for side in (x.left, x.right))
        if next(islice(parts, effort * _MODEL_PARTS, None), None) is not None:
            raise OutOfReach("its formula is too long for the prover")
    for (formula, relation), fault in scope.algebra.conditions.items():
        verdict = prove(Relation(formula, relation, ZERO), scope.case.box, budget=budget)
        if verdict.status is not Status.PROVED:
            raise OutOfReach(f"{fault} in the ranges")
    verdict = prove(goals, scope.case.box | scope.unknowns, budget=budget)
    return replace(verdict, statement=" and ".join(x.text for x in trial.conclusions))


def by_prover(trial: Trial) -> str:
    """Return the method of proof, or raise `OutOfReach`."""
    with within_reach():
        if knows_hypotheses := trial.case.family is None and bool(trial.hypotheses):
            verdict = prove_without_model(trial.case, trial.conclusions, trial.hypotheses)
        else:
            verdict = prove_in_scope(ExactScope(trial.case, Formulas()), trial)
    if verdict.status is Status.PROVED:
        if knows_hypotheses:
            trial.admissible = trial.admissible or 1  # it has found a point that meets them
        trial.seek_admissible()
        return verdict.method
    if verdict.counterexample is None:
        raise OutOfReach("the prover found neither a proof nor a counterexample")
    values = [verdict.counterexample[name] for name in trial.case.box]
    if all(isinstance(value, Fraction) for value in values):
        trial.visit([tuple(map(to_fmpq, values))])
    elif not trial.hypotheses:
        trial.evidence.add(verdict, at=trial.case.shown)
        raise Refuted
    else:
        trial.evidence.doubt(f"for {trial.where}, without its hypotheses it is {verdict}")
    raise OutOfReach("it fails at a point that the hypotheses leave out")
