"""The steps worth trying on a sequent, and on a real goal that the plain search leaves open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations

from markov_exact.arithmetic.expression import Expression, linear_terms, options_of, rational
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel.goals import ORDER, Goal
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.lemmas import LEMMAS
from markov_exact.proof.kernel.polynomials import as_function
from markov_exact.proof.kernel.reductions import calls_of
from markov_exact.proof.kernel.rewriting import (
    choices_in,
    shortest,
    slope_of,
)
from markov_exact.proof.kernel.sequents import Sequent
from markov_exact.proof.kernel.written import written
from markov_exact.proof.search import forms
from markov_exact.proof.search.hypotheses import hypothesis_steps
from markov_exact.proof.search.points import middle
from markov_exact.proof.search.strategy import (
    factoring_steps,
    is_rational,
    monotone_steps,
    termwise_steps,
    usual_sign,
)
from markov_exact.proof.search.touching import roots_in
from markov_exact.proof.search.witnesses import seen_signs

_SPECIAL = ("binomial", "factorial", "harmonic", "overlap")
_GROWING = ("binomial", "factorial", "exp", "pow")
_TANGENTS = ("log below", "log above")
_MAX_MODULUS = 12
_MAX_PEELED = 3  # from there on, subdivision takes larger steps


def sequent_steps(goal: Sequent) -> Iterator[Step]:
    """Yield the steps to try where there are integers or hypotheses, likely ones first."""
    formula = goal.formula
    # An induction is simplest on the integer that occurs least.
    integers = sorted(
        sorted(goal.integers & formula.symbols), key=_occurrences(formula).__getitem__
    )
    for place, power in enumerate(calls_of(formula, "pow")):
        if power.args[0].value == 0:
            yield ["lemma", "power of zero", place]
    is_counting = _mentions(formula, _SPECIAL) and bool(integers)
    if not is_counting or not seen_signs(goal) - {0} or _has_cancelled(formula):
        yield ["relax"]
    needs_counting = is_counting and not calls_of(formula, "overlap")
    for name in _slack_variables(formula) if needs_counting else ():  # those that lemmas have left
        if name not in goal.integers and goal.box[name].closed_ends == [0]:
            yield ["via", written(formula.substitute({name: rational(0)}))]
    yield from hypothesis_steps(goal)
    yield from _overlap_steps(goal)
    if needs_counting:
        yield from _counting_steps(goal, integers)
    for name in integers:
        if 1 < (modulus := forms.denominator_inside(formula, name)) <= _MAX_MODULUS:
            yield ["residues", name, modulus]
    yield from _negative_base_steps(goal)
    if is_counting and _mentions(formula, ("floor", "ceil")):
        yield ["relax"]
    yield from _end_steps(goal)
    yield from (["induction", name] for name in integers)
    yield from (["choose", place] for place in range(len(choices_in(formula))))
    yield ["squeeze"]


def _counting_steps(goal: Sequent, integers: list[str]) -> Iterator[Step]:
    """Yield the steps for factorials, binomials and harmonic numbers of integers."""
    formula = goal.formula
    if _mentions(formula, ("binomial",), outside="log"):
        yield from _lemma_steps(formula, ("subsets", "binomial", "entropy"))
    elif not _mentions(formula, ("floor", "ceil")):
        if goal.relation in ORDER and _mentions(formula, ("factorial",), outside="log"):
            yield ["ratio"]
        yield from (["induction", name] for name in integers)
        yield ["relax"]


def _has_cancelled(formula: Expression) -> bool:
    return not any(_mentions(atom, _SPECIAL) for atom in as_function(formula).atoms)


def _occurrences(formula: Expression) -> Counter[str]:
    return Counter(node.args[0] for node in formula.walk() if node.op == "symbol")


def has_special_functions(formula: Expression) -> bool:
    """Return whether a formula applies to a variable a function that has no derivative here."""
    return _mentions(formula, _SPECIAL)


def _mentions(formula: Expression, ops: tuple[str, ...], outside: str = "") -> bool:
    """Return whether one of some functions is applied to a variable, other than `outside` one."""
    if formula.op == outside or not formula.symbols or formula.op == "symbol":
        return False
    if formula.op in ops and not formula.is_field_operation:
        return True
    return any(_mentions(part, ops, outside) for part in formula.args)


def _lemma_steps(formula: Expression, titles: tuple[str, ...]) -> Iterator[Step]:
    """Yield each lemma for the first call of its function that has a variable."""
    for title in titles:
        calls = enumerate(calls_of(formula, LEMMAS[title].op))
        yield from [["lemma", title, place] for place, node in calls if node.symbols][:1]


def _overlap_steps(goal: Sequent) -> Iterator[Step]:
    """Bring overlaps on nearly as many bits to one number of bits, or else bound each."""
    calls = calls_of(goal.formula, "overlap")
    for (place, first), (_, second) in permutations(enumerate(calls), 2):
        gap = as_function(first.args[0] - second.args[0]).value
        if gap is not None and gap > 0 and first.args[1] == second.args[1]:
            is_even = [as_function(x.args[0] / 2).bottom.is_one() for x in (first, second)]
            if is_even[0]:
                yield ["lemma", "overlap odd", place]
            elif gap > 1 or is_even[1]:
                yield ["lemma", "overlap step", place]
            return
    bounds = ("overlap above", "overlap below")
    yield from _lemma_steps(goal.formula, tuple(x for x in LEMMAS if x.startswith(bounds)))


def _negative_base_steps(goal: Sequent) -> Iterator[Step]:
    for place, power in enumerate(calls_of(goal.formula, "pow")):
        base, exponent = power.args
        if not exponent.symbols or -1 not in (signs := seen_signs(goal._replace(formula=base))):
            continue
        if 1 not in signs:
            yield from (["lemma", title, place] for title in ("even power", "odd power"))
            yield from (["residues", name, 2] for name in sorted(exponent.symbols & goal.integers))
        else:
            yield from _crossing_steps(goal, base)
        return


def _crossing_steps(goal: Sequent | Goal, formula: Expression) -> Iterator[Step]:
    """Cut a range where a formula in one variable changes its sign."""
    for name in formula.symbols if len(formula.symbols) == 1 else ():
        for root in roots_in(formula, name):
            if root.value is not None and root.value in goal.box[name].interior:
                yield ["divide", name, str(root.value), True]


def _end_steps(goal: Sequent) -> Iterator[Step]:
    """Set apart the least value of an integer, or an end at which a power's base is zero."""
    bases = [x.args[0] for x in calls_of(goal.formula, "pow") if x.args[1].symbols]
    for name, span in goal.box.items():
        for end in span.closed_ends if name not in goal.integers else ():
            with suppress(MarkovError):
                if any(x.substitute({name: rational(end)}).value == 0 for x in bases if x.symbols):
                    yield ["divide", name, str(end), end == span.low]
    spans = {name: goal.box[name] for name in sorted(goal.integers) if goal.box[name].has_low}
    for name, span in sorted(spans.items(), key=lambda pair: pair[1].low):
        if abs(span.low) < _MAX_PEELED or (span.has_high and span.high - span.low < _MAX_PEELED):
            yield ["divide", name, str(span.low), True]


def real_steps(goal: Goal) -> Iterator[Step]:
    """Yield steps that change the form of a real goal, and then steps that use calculus."""
    formula = goal.formula
    if goal.relation == "!=":
        yield ["side", usual_sign(formula, goal.box)]
    if goal.relation not in ORDER:
        return
    for place, node in enumerate(choices_in(formula)):
        values = options_of(node)
        yield from (["branch", place, choice] for choice in range(len(values)))
        yield from _crossing_steps(goal, values[0] - values[1])
        yield ["choose", place]
    if _mentions(formula, ("floor", "ceil")) and not _mentions(formula, _SPECIAL):
        yield ["rounding", 0]
    yield from _lemma_steps(formula, ("binomial",))
    yield from _turning_steps(goal)
    yield from _form_steps(goal)
    if _mentions(formula, _SPECIAL):
        series = tuple(title for title in LEMMAS if title.startswith(("stirling", "harmonic")))
        yield from _lemma_steps(formula, series)
        return
    yield from _calculus_steps(goal)


def _form_steps(goal: Goal) -> Iterator[Step]:
    formula = goal.formula
    for name in _slack_variables(formula):
        yield from monotone_steps(goal, name)
    is_product = _mentions(formula, _GROWING, outside="log")
    terms = linear_terms(formula)
    if is_product and len(terms) == 2:
        yield ["ratio"]
    if len(terms) == 1:
        yield ["outer"]
    if _mentions(formula, _SPECIAL) or (_mentions(formula, ("log",)) and not is_product):
        yield from _normal_step(goal)
    growing = [k for k, (_, term) in enumerate(terms) if _mentions(term, _GROWING, "log")]
    if len(growing) == 1 and len(terms) > 2:
        yield ["logarithms", growing.pop()]
    yield from factoring_steps(goal)
    if len(terms) > 2:
        yield from (["logarithms", place] for place in growing[:2])
    if is_product:
        yield from _normal_step(goal)


def _normal_step(goal: Goal) -> Iterator[Step]:
    if as_function((normal := forms.normal_form(goal)) - goal.formula):
        yield ["via", written(normal)]


def _slack_variables(formula: Expression) -> list[str]:
    """Return the variables that occur just once, of which the formula is often monotone."""
    return sorted(name for name, count in _occurrences(formula).items() if count == 1)


def _turning_steps(goal: Goal) -> Iterator[Step]:
    """Go to where a rational slope is zero, as that of k*log(p) + j*log(1 - p) is at k/(k + j)."""
    for name in sorted(goal.formula.symbols) if len(goal.formula.symbols) > 1 else ():
        try:
            slope = shortest(slope_of(goal.formula, name))
        except MarkovError:  # a special function has none
            continue
        if is_rational(slope):
            yield from (["least", name, written(at), False] for at in roots_in(slope, name))


def _calculus_steps(goal: Goal) -> Iterator[Step]:
    def difficulty(name: str) -> tuple[bool, bool, str]:
        slope = shortest(slope_of(goal.formula, name))
        return not is_rational(slope), not goal.box[name].is_bounded, name

    for name in sorted(goal.formula.symbols, key=difficulty):
        yield from monotone_steps(goal, name)
        low, high = goal.box[name][:2]
        if high is None and low is not None:
            yield ["reciprocal", name] if low > 0 else ["split", name, "1"]
    for place, logarithm in enumerate(calls_of(goal.formula, "log")):
        yield from (["lemma", title, place] for title in _TANGENTS if logarithm.symbols)
    yield from termwise_steps(goal)


def dividing_step(goal: Sequent, depth: int) -> Step | None:
    """Take the variables in turn, and cut a range near its middle."""
    names = sorted(goal.box, key=lambda name: name not in goal.integers)
    if not names:
        return None
    name = names[depth % len(names)]
    return ["divide", name, str(middle(goal.box[name])), True]
