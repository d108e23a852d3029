"""Settle one interval by evaluating the points that decide it."""

from __future__ import annotations

from markov_exact.arithmetic.values import publish
from markov_exact.claims.evidence import SIGNS, Instance
from markov_exact.claims.statements.intervals import Decomposition
from markov_exact.claims.statements.piecewise.roots import Root
from markov_exact.claims.statements.specification import Condition
from markov_exact.claims.statements.trial import Trial
from markov_exact.errors import MarkovError, TooLargeError, UndecidedError
from markov_exact.parametric.reach import OutOfReach, within_reach
from markov_exact.proof.kernel.goals import conditions


def by_root_isolation(trial: Trial) -> str:
    """Return the method of proof, or raise `OutOfReach`."""
    with within_reach():
        cut = Decomposition(trial.case, [*trial.hypotheses, *trial.conclusions], trial.point)
    trial.visit((value,) for value in cut.points)
    left_open = [
        root
        for root in cut.irrational
        if not _by_continuity(trial, cut, root) and not _at_closed_form(trial, root)
    ]
    for root in left_open:
        if root in cut.breaks:
            trial.evidence.doubt(
                f"for {trial.where}, a divisor or a transition may vanish "
                f"at {cut.line.name} = {root.to_sympy()}"
            )
    if not cut.breaks.issuperset(left_open):
        raise OutOfReach("the two sides may touch at an irrational point")
    return "exact root isolation"


def _by_continuity(trial: Trial, cut: Decomposition, root: Root) -> bool:
    """Return whether the statement is settled at a root, by its two neighbouring stretches."""

    def signs(condition: Condition) -> set[int]:
        with within_reach():
            return cut.signs_at(root, condition, SIGNS[condition.relation])

    is_admitted = True
    try:
        for hypothesis in trial.hypotheses:
            if root in cut.breaks and not _is_polynomial(trial, hypothesis):
                continue  # nothing else is known to be continuous there
            found = signs(hypothesis)
            if not found & SIGNS[hypothesis.relation]:
                return True
            is_admitted &= found <= SIGNS[hypothesis.relation]
        if root in cut.breaks:
            return False
        outcomes = {condition: signs(condition) for condition in trial.conclusions}
    except MarkovError:
        return False
    trial.admissible += is_admitted
    for condition, found in outcomes.items():
        holds = found <= SIGNS[condition.relation]
        if is_admitted and not found & SIGNS[condition.relation]:
            point = {cut.line.name: root.to_sympy()}
            values = {"difference": publish(0)} if found == {0} else {}
            instance = Instance(trial.case.shown | point, condition.text, values=values)
            trial.note(instance, condition, point, False)
        elif is_admitted and holds:
            trial.evidence.require(True, condition.text, at=trial.case.shown)
    return all(found <= SIGNS[x.relation] for x, found in outcomes.items())


def _at_closed_form(trial: Trial, root: Root) -> bool:
    """Return whether the statement is settled at a root, by the model at that very number."""
    value = root.closed_form()
    if value is None:
        return False
    try:
        # A trial, since a comparison that is undecided in a visit would count as a doubt.
        all(map(trial.point(value).holds, (*trial.hypotheses, *trial.conclusions)))
    except (UndecidedError, TooLargeError):
        return False
    trial.visit([(value,)])
    return True


def _is_polynomial(trial: Trial, condition: Condition) -> bool:
    difference = (condition.left - condition.right).substitute(trial.case.numbers)
    return difference.symbols <= trial.case.box.keys() and not conditions(
        difference, trial.case.box
    )
