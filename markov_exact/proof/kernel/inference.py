"""The rules of inference. A proof is sound if these are; how it was found does not matter.

A rule takes a goal and the step's arguments, and returns the goals that together imply it, or
raises `InvalidStep`. Each may assume that the goal's formula is defined on the whole box:
whoever makes a new formula goes through `claim`, which adds the goals that show this.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, product
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpz_poly

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import (
    ZERO,
    Expression,
    apply,
    linear_terms,
    options_of,
    rational,
    symbol,
)
from markov_exact.arithmetic.input.parser import MAX_DEPTH, parse_expression
from markov_exact.arithmetic.precision import working_precision
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel import polynomials
from markov_exact.proof.kernel.goals import (
    ORDER,
    SIGNS_ALLOWED,
    Goal,
    between,
    claim,
    conditions,
    holds_for_constant,
)
from markov_exact.proof.kernel.identities import is_identically_zero
from markov_exact.proof.kernel.polynomials import as_function
from markov_exact.proof.kernel.ranges import Range, bounds, precision_for
from markov_exact.proof.kernel.rewriting import (
    choices_in,
    factors_of,
    gathered,
    shortest,
    slope_of,
    substituted,
)

Step = Sequence[Any]  # the name of a rule, then its arguments, as JSON values

_CONSTANT_BITS = 64
_MAX_BERNSTEIN_TERMS = 20_000


class InvalidStep(MarkovError):
    """The rule does not apply to the goal."""


def premises(goal: Goal, step: Step) -> list[Goal]:
    """Return the goals that remain after applying `step` to `goal`."""
    name, *arguments = step
    rule, relations = _RULES[name]
    require(goal.relation in relations)
    return rule(goal, *arguments)


def require(condition: Any) -> None:
    """Reject the step unless `condition` holds."""
    if not condition:
        raise InvalidStep("A step of the proof does not apply.")


def _closed(condition: Any) -> list[Goal]:
    require(condition)
    return []


def _constant(goal: Goal) -> list[Goal]:
    """The variables cancel, and the number that is left has the right sign."""
    function = as_function(goal.formula)
    if any(atom.symbols for atom in function.atoms):
        function = polynomials.expanded(goal.formula)
    require(not any(atom.symbols for atom in function.atoms))
    return _closed(holds_for_constant(function.to_expression(), goal.relation))


def _identity(goal: Goal) -> list[Goal]:
    """The addition laws of its functions rewrite the formula to zero."""
    return _closed(is_identically_zero(goal.formula, goal.box, is_evident))


def is_evident(goal: Goal) -> bool:
    """Return True if one cheap rule proves an inequality."""
    for rule in (_bounds, _bernstein):
        with suppress(InvalidStep):
            return not rule(goal)
    return False


def _roots(goal: Goal, *cut_texts: str) -> list[Goal]:
    """A rational function keeps its sign: Descartes' rule leaves no root between the cuts."""
    found = polynomials.as_univariate(goal.formula)
    if found is None:
        raise InvalidStep("The formula is not a rational function of one variable.")
    name, top, bottom = found
    span, cuts = goal.box[name], [fmpq(text) for text in cut_texts]
    require(cuts and all(cut in span.interior for cut in cuts) and cuts == sorted(set(cuts)))
    may_vanish = goal.relation == ">="
    part = polynomials.squarefree_part(top, odd_only=may_vanish)
    require(all(part(x) != 0 for x in cuts + ([] if may_vanish else span.closed_ends)))
    pieces = pairwise([span.low, *cuts, span.high])
    require(not any(polynomials.sign_changes(part, *piece) for piece in pieces))
    # The denominator has no root either, since the formula is defined.
    value = (part if may_vanish else top)(cuts[0]) * bottom(cuts[0])
    return _closed(goal.relation == "!=" or value > 0)


def _values_of(atom: Expression, goal: Goal) -> Range:
    """Return a range that holds an atom's values, so that it may count as one more variable."""
    if atom.op == "symbol":
        return goal.box[atom.args[0]]
    if not atom.symbols:
        with working_precision(_CONSTANT_BITS):
            ball = enclose(atom)
            if 2.0**-_CONSTANT_BITS < abs(ball) < 2.0**_CONSTANT_BITS:  # its ends are short
                return Range(ball.lower().fmpq(), ball.upper().fmpq(), True, True)
    require(atom.op == "exp")
    return Range(fmpq(0))


def _bernstein(goal: Goal) -> list[Goal]:
    """A polynomial has no negative coefficient in a basis that is nonnegative on the box."""
    function = as_function(goal.formula)
    require(function.bottom.is_constant() and function.atoms)
    spans = [_values_of(atom, goal) for atom in function.atoms]
    shape = [int(degree) + 1 for degree in function.top.degrees()]
    require(np.prod(shape, dtype=object) <= _MAX_BERNSTEIN_TERMS and Range() not in spans)
    table = np.zeros(shape, dtype=object)
    for exponents, coefficient in function.top.terms():
        table[tuple(map(int, exponents))] = coefficient
    for axis, span in enumerate(spans):
        view = np.moveaxis(table, axis, -1)
        for line in np.ndindex(view.shape[:-1]):
            along = fmpz_poly(view[line].tolist())
            view[line] = polynomials.on_half_line(along, shape[axis] - 1, span.low, span.high)
    # At a closed end only the basis function of that end is nonzero; inside, all of them are.
    faces: list[list[Any]] = []
    for span in spans:
        ends: list[Any] = [0] * span.has_low + [0 if span.low is None else -1] * span.has_high
        faces.append(ends if ends else [slice(None)])
    is_strict = all(np.any(table[face] > 0) for face in product(*faces))
    return _closed(np.all(table >= 0) and (is_strict or goal.relation == ">="))


def _bounds(goal: Goal) -> list[Goal]:
    """Interval arithmetic settles the sign. It is exact on a sum once equal terms are gathered."""
    with working_precision(precision_for(goal.box)):
        low = bounds(gathered(goal.formula), goal.box)[0]
        return _closed(low > 0 or (low == 0 and goal.relation == ">="))


def _mean_value(goal: Goal) -> list[Goal]:
    """The value at the centre outweighs what the derivatives can take away."""
    require(all(span.is_bounded for span in goal.box.values()))
    with working_precision(precision_for(goal.box)):
        balls = {name: span.to_ball() for name, span in goal.box.items()}
        centre = {name: arb((span.low + span.high) / 2) for name, span in goal.box.items()}
        total = enclose(goal.formula, centre)
        for name, ball in balls.items():  # a ball is finite only where its formula is defined
            total += enclose(slope_of(goal.formula, name), balls) * (ball - centre[name])
        return _closed(enclose(goal.formula, balls).is_finite() and total > 0)


def _split(goal: Goal, name: str, at: str) -> list[Goal]:
    """The box is the union of two."""
    span, cut = goal.box[name], fmpq(at)
    require(cut in span.interior)
    halves = span._replace(high=cut, has_high=True), span._replace(low=cut, has_low=True)
    return [goal._replace(box={**goal.box, name: half}) for half in halves]


def _side(goal: Goal, direction: int) -> list[Goal]:
    """A positive or a negative number is not zero."""
    return [Goal(direction * goal.formula, ">", goal.box)]


def _both_sides(goal: Goal) -> list[Goal]:
    """A number that is neither negative nor positive is zero."""
    return [Goal(side, ">=", goal.box) for side in (goal.formula, -goal.formula)]


def _monotone(goal: Goal, name: str, end: str, is_steep: bool) -> list[Goal]:
    """The formula grows away from one end of a variable, and the goal holds at that end."""
    span = goal.box[name]
    direction, at = {"low": (1, span.low), "high": (-1, span.high)}[end]
    require(at is not None and not (is_steep and at in span))
    # The mean value theorem needs continuity up to the end, and a derivative only inside.
    closed = span._replace(has_low=True) if end == "low" else span._replace(has_high=True)
    inside = {**goal.box, name: span.interior}
    slope = slope_of(goal.formula, name)
    face = substituted(goal.formula, name, rational(at))
    return [
        *([] if at in span else conditions(goal.formula, {**goal.box, name: closed})),
        *claim(face, ">=" if is_steep else goal.relation, goal.box),
        *conditions(slope, inside),
        Goal(direction * shortest(slope), ">" if is_steep else ">=", inside),
    ]


def _least(goal: Goal, name: str, text: str, is_convex: bool) -> list[Goal]:
    """Along one variable the formula is least at a point, which may depend on the others."""
    span, at = goal.box[name], parse_expression(text)
    require(at.symbols <= goal.box.keys() - {name})
    slope, inside = slope_of(goal.formula, name), {**goal.box, name: span.interior}
    goals = conditions(at, goal.box)
    for fact in between(at, span):
        goals += claim(*fact, goal.box)
    goals += claim(substituted(goal.formula, name, at), goal.relation, goal.box)
    if not is_convex:  # it falls before the point and rises after it
        return [*goals, *claim((symbol(name) - at) * slope, ">=", inside)]
    return [  # it lies above its tangent, which is level
        *goals,
        *conditions(slope, goal.box),
        *claim(substituted(slope, name, at), "==", goal.box),
        *claim(slope_of(slope, name), ">=", inside),
    ]


def _end(goal: Goal, name: str, end: str) -> list[Goal]:
    """The goal holds at a closed end of a variable, and in the rest of the box."""
    span = goal.box[name]
    at = {"low": span.low, "high": span.high}[end]
    require(at is not None and at in span)
    rest = span._replace(has_low=False) if end == "low" else span._replace(has_high=False)
    face = claim(substituted(goal.formula, name, rational(at)), goal.relation, goal.box)
    return [*face, goal._replace(box={**goal.box, name: rest})]


def _rounding(goal: Goal, place: int) -> list[Goal]:
    """A floor or a ceiling is its argument moved by less than 1, which becomes a new variable."""
    node = [part for part in goal.formula.walk() if part.op in ("floor", "ceil")][place]
    name = max(goal.box, key=len, default="") + "'"
    value = node.args[0] + (1 if node.op == "ceil" else -1) * symbol(name)
    box = {**goal.box, name: Range(fmpq(0), fmpq(1), has_low=True)}
    return claim(goal.formula.replace(node, value), goal.relation, box)


def _factors(goal: Goal, *directions: int) -> list[Goal]:
    """The signs of the factors multiply to the right one."""
    overall, factors = factors_of(goal.formula)
    strict = goal.relation != ">="
    goals = []
    for (factor, multiplicity), direction in zip(factors, directions, strict=True):
        # A factor of the denominator cannot vanish, since the formula is defined.
        must_not_vanish = strict and multiplicity > 0
        if multiplicity % 2 and goal.relation != "!=":
            overall *= direction
            goals.append(Goal(direction * factor, ">" if must_not_vanish else ">=", goal.box))
        elif must_not_vanish:
            goals.append(Goal(factor, "!=", goal.box))
    require(overall > 0 or (overall < 0 and goal.relation == "!="))
    return goals


def _terms(goal: Goal, strict_term: int) -> list[Goal]:
    """No term of a sum is negative, and one has the goal's own relation."""
    terms = [rational(factor) * term for factor, term in linear_terms(goal.formula)]
    require(len(terms) > 1 and strict_term in range(len(terms)))
    return [
        Goal(term, goal.relation if place == strict_term else ">=", goal.box)
        for place, term in enumerate(terms)
    ]


def _outer(goal: Goal) -> list[Goal]:
    """The sign of an exponential, a logarithm, a power or a modulus follows from its argument."""
    (factor, node), *others = linear_terms(goal.formula)
    require(not others and factor != 0)
    if node.op == "log":
        return [goal._replace(formula=rational(factor) * (node.args[0] - 1))]
    require(factor > 0 and node.op in ("exp", "pow", "abs"))
    relation = "!=" if node.op == "abs" else goal.relation
    return [] if node.op == "exp" else [Goal(node.args[0], relation, goal.box)]


def _square(goal: Goal, place: int, larger: int) -> list[Goal]:
    """Of the two terms of a + b*sqrt(g), the one with the larger square is not negative."""
    root = as_function(goal.formula).atoms[place]
    require(root.op == "pow" and root.args[1].value == fmpq(1, 2) and larger in (0, 1))
    parts = [rational(0), rational(0)]
    for power, factor in _powers_of(goal.formula, place).items():
        parts[power % 2] += factor * root.args[0] ** (power // 2) if power > 1 else factor
    squares = [parts[0] ** 2, parts[1] ** 2 * root.args[0]]
    excess = squares[larger] - squares[1 - larger]
    return [Goal(parts[larger], ">=", goal.box), Goal(excess, goal.relation, goal.box)]


def _quadratic(goal: Goal, place: int) -> list[Goal]:
    """If a is positive and 4ac is at least b**2, then a*y**2 + b*y + c is never negative."""
    factors = _powers_of(goal.formula, place)
    require(max(factors) == 2)
    c, b, a = (factors.get(power, rational(0)) for power in range(3))
    return [Goal(a, ">", goal.box), Goal(4 * a * c - b**2, goal.relation, goal.box)]


def _powers_of(formula: Expression, place: int) -> dict[int, Expression]:
    """Return the factor of each power of one atom, in a formula that is a polynomial."""
    function = as_function(formula)
    require(function.bottom.is_constant() and function)
    powers = function.collected([function.atoms[place]])
    return {power: factor.to_expression() for (power,), factor in powers.items()}


def _logarithms(goal: Goal, place: int) -> list[Goal]:
    """One term and the sum of the others, if positive, compare as their logarithms do."""

    def logarithm(node: Expression) -> Expression:
        # Where this is defined, `node` is positive and has it as its logarithm.
        if node.op in ("mul", "div"):
            return apply("add" if node.op == "mul" else "sub", *map(logarithm, node.args))
        if node.op == "pow":
            return apply("mul", node.args[1], logarithm(node.args[0]))
        return node.args[0] if node.op == "exp" else apply("log", node)

    terms = linear_terms(goal.formula)
    require(len(terms) <= MAX_DEPTH)  # their sum is nested as deeply as it is long
    factor, term = terms.pop(place)
    direction = 1 if factor > 0 else -1
    others = sum((rational(-direction * share) * other for share, other in terms), ZERO)
    excess = logarithm(rational(abs(factor)) * term) - logarithm(others)
    return claim(direction * excess, goal.relation, goal.box)


def _reciprocal(goal: Goal, name: str) -> list[Goal]:
    """As a variable runs from a positive number to infinity, its reciprocal runs down to zero."""
    span = goal.box[name]
    require(span.high is None and span.low is not None and span.low > 0)
    formula = substituted(goal.formula, name, 1 / symbol(name))
    inverted = Range(fmpq(0), 1 / span.low, False, span.has_low)
    return claim(formula, goal.relation, {**goal.box, name: inverted})


def _cases(goal: Goal, place: int) -> list[Goal]:
    """The goal holds whichever value an abs, min or max takes."""
    node = choices_in(goal.formula)[place]
    return [part for value in options_of(node) for part in _chosen(goal, node, value)]


def _branch(goal: Goal, place: int, choice: int) -> list[Goal]:
    """An abs, min or max takes one of its values throughout the box."""
    node = choices_in(goal.formula)[place]
    value, direction = options_of(node)[choice], -1 if node.op == "min" else 1
    leads = [Goal(direction * (value - other), ">=", goal.box) for other in options_of(node)]
    return [*leads, *_chosen(goal, node, value)]


def _weaken(goal: Goal, place: int, choice: int) -> list[Goal]:
    """The formula is linear in an abs, min or max, and taking one value can only lower it."""
    node = choices_in(goal.formula)[place]
    value = options_of(node)[choice]
    lowered = goal.formula.replace(node, value)
    weight = as_function((goal.formula - lowered) / (node - value)).value
    require(weight is not None and (weight <= 0 if node.op == "min" else weight >= 0))
    return claim(lowered, goal.relation, goal.box)


def _chosen(goal: Goal, node: Expression, value: Expression) -> list[Goal]:
    return claim(goal.formula.replace(node, value), goal.relation, goal.box)


_RULES: dict[str, tuple[Callable[..., list[Goal]], Sequence[str]]] = {
    "constant": (_constant, tuple(SIGNS_ALLOWED)),
    "identity": (_identity, ("==", ">=")),
    "roots": (_roots, (*ORDER, "!=")),
    "bernstein": (_bernstein, ORDER),
    "bounds": (_bounds, ORDER),
    "mean value": (_mean_value, ORDER),
    "split": (_split, tuple(SIGNS_ALLOWED)),
    "side": (_side, ("!=",)),
    "both sides": (_both_sides, ("==",)),
    "monotone": (_monotone, ORDER),
    "least": (_least, ORDER),
    "end": (_end, ORDER),
    "rounding": (_rounding, ORDER),
    "factors": (_factors, (*ORDER, "!=")),
    "terms": (_terms, ORDER),
    "outer": (_outer, ORDER),
    "square": (_square, ORDER),
    "quadratic": (_quadratic, ORDER),
    "logarithms": (_logarithms, ORDER),
    "reciprocal": (_reciprocal, ORDER),
    "cases": (_cases, tuple(SIGNS_ALLOWED)),
    "branch": (_branch, tuple(SIGNS_ALLOWED)),
    "weaken": (_weaken, ORDER),
}
