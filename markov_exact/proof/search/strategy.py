"""Look for a proof of a goal, or a point where it fails, within a budget of work."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flint import fmpq, fmpz_poly

from markov_exact.arithmetic.expression import Expression, linear_terms, options_of
from markov_exact.errors import MarkovError, TooLargeError
from markov_exact.limits import checkpoint
from markov_exact.proof.kernel import inference, rewriting
from markov_exact.proof.kernel.goals import ORDER, SIGNS_ALLOWED, Goal, claim
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.polynomials import as_function, as_univariate
from markov_exact.proof.kernel.ranges import Box, Range, precision_for
from markov_exact.proof.search import univariate
from markov_exact.proof.search.expansions import is_bulky, quick_factors
from markov_exact.proof.search.points import Point, fails_at, grid, middle, rough_sign, signs_at
from markov_exact.proof.search.touching import touching_points

_ZOOMS = (1, 3, 12, 40, 450)
_MAX_NESTING = 14
_COSTLY_FROM = _MAX_NESTING - 2  # rules that are slow or branch widely stay near the top
_FIRST_SHARE, _LATER_SHARE = 600, 80  # the work that one box may take before it is split
_MAX_END_BITS = 4000
_FEW_CASES = 4
_NODES_PER_UNIT, _BITS_PER_UNIT = 40, 128


class SearchResult(NamedTuple):
    """A proof, or a point where the goal fails, or else a box that stayed open."""

    steps: list[Step] | None = None
    point: Point | None = None
    open_box: Box | None = None


class Search:
    """One attempt on a statement. Each rule tried is charged to `budget`, more if it is long."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._floor = 0

    def settle(self, goal: Goal) -> SearchResult:
        """Prove or refute a goal whose formula is known to be defined."""
        if _expanded(goal) is None:
            point = refute(goal)
            return self._subdivide(goal) if point is None else SearchResult(point=point)
        if any(atom.op != "symbol" for atom in as_function(goal.formula).atoms):
            # It holds a very high power, on which a short search costs less than isolating roots.
            outcome = Search(min(self.budget, 2 * _FIRST_SHARE))._subdivide(goal)
            if outcome.open_box is None:
                return outcome
        self._floor = -1
        steps = self._first(goal, _univariate_steps(goal), 0)
        return SearchResult(steps, None if steps else refute(goal), goal.box)

    def without_splitting(self, goal: Goal) -> list[Step] | None:
        """Return a proof on the box as a whole, if the budget is enough to find one."""
        self._floor = -self.budget  # the first line of attack may take all of it
        return self._direct(goal, _MAX_NESTING)

    def _subdivide(self, goal: Goal) -> SearchResult:
        """Go breadth first, so that one hard spot does not hide a counterexample elsewhere."""
        pending: deque[tuple[tuple[int, ...], Goal]] = deque([((), goal)])
        proofs: dict[tuple[int, ...], list[Step]] = {}
        while pending:
            checkpoint()
            path, part = pending.popleft()
            share = _FIRST_SHARE if len(path) < 3 else _LATER_SHARE
            self._floor = max(0, self.budget - (share if path else max(share, self.budget // 8)))
            if steps := self._direct(part, _MAX_NESTING):
                proofs[path] = steps
                continue
            for point in grid(part.box):
                if fails_at(goal, point):
                    return SearchResult(point=point)
            self.budget -= precision_for(part.box) // _BITS_PER_UNIT
            split = _split_step(part, len(path))
            if split is None or self.budget <= 0:
                return SearchResult(open_box=part.box)
            proofs[path] = [split]
            pending += [((*path, i), x) for i, x in enumerate(inference.premises(part, split))]
        return SearchResult([step for path in sorted(proofs) for step in proofs[path]])

    def _direct(self, goal: Goal, nesting: int) -> list[Step] | None:
        """Return a proof that does not split the box, if one is near at hand."""
        return self._first(goal, _promising_steps(goal, nesting), nesting)

    def _first(self, goal: Goal, candidates: Iterator[Step], nesting: int) -> list[Step] | None:
        cost = 1 + sum(1 for _ in goal.formula.walk()) // _NODES_PER_UNIT
        cost += len(goal.box) ** 2 // _NODES_PER_UNIT  # each variable is tried against the others
        floor = self._floor
        for step in candidates:
            checkpoint()
            if nesting == _MAX_NESTING:  # one line of attack must leave work for the others
                self._floor = max(floor, (self.budget + floor) // 2)
            if step[0] != "roots":  # the complete method is free
                self.budget -= cost
                if self.budget < self._floor:
                    return None
            try:
                steps = [step]
                for premise in inference.premises(goal, step):
                    proof = self._direct(premise, nesting - 1)
                    if proof is None:
                        break
                    steps += proof
                else:
                    return steps
            except MarkovError:
                continue
        return None


def is_rational(formula: Expression) -> bool:
    """Return whether the formula is built from variables by + - * / and whole powers alone."""
    return all(node.is_field_operation for node in formula.walk())


def _expanded(goal: Goal) -> tuple[str, fmpz_poly, fmpz_poly] | None:
    """Return the parts of a goal that root isolation decides."""
    try:
        return as_univariate(goal.formula) if is_rational(goal.formula) else None
    except MarkovError:  # it is too large, or divides by a function that is always zero
        return None


def refute(goal: Goal) -> Point | None:
    """Look for a point where a goal is defined and false, although elsewhere it may be neither."""
    found = _expanded(goal)
    if found is None or goal.formula.symbols != {found[0]}:
        return _sample(goal) or _on_lines(goal)
    value = univariate.counterexample(goal, *found)
    return None if value is None else {found[0]: value}


def _sample(goal: Goal) -> Point | None:
    zooms = _ZOOMS[: max(0, 7 - 2 * len(goal.box))]
    points = (point for some in ((), zooms) for point in grid(goal.box, some))
    return next((point for point in points if fails_at(goal, point)), None)


def _on_lines(goal: Goal) -> Point | None:
    """Search a rational goal completely along the lines through the middle of its box."""
    if len(goal.box) < 2 or not is_rational(goal.formula):
        return None
    for name, span in goal.box.items():
        others = {other: middle(goal.box[other]) for other in goal.box if other != name}
        line = {other: Range(x, x, True, True) for other, x in others.items()} | {name: span}
        try:
            point = refute(claim(goal.formula, goal.relation, line)[-1])
        except MarkovError:
            continue
        if point is not None:
            return {name: middle(span), **others, **point}
    return None


def _split_step(goal: Goal, depth: int) -> Step | None:
    """Take the variables in turn, but first cut any range that holds both signs."""
    names = [name for name, span in goal.box.items() if fmpq(0) in span.interior] or list(goal.box)
    if not names:
        return None
    name = names[depth % len(names)]
    cut = middle(goal.box[name])
    return ["split", name, str(cut)] if cut.height_bits() <= _MAX_END_BITS else None


def _univariate_steps(goal: Goal) -> Iterator[Step]:
    with suppress(TooLargeError):
        found = as_univariate(goal.formula)
        if found and goal.relation != "==" and (step := univariate.roots_step(goal, *found)):
            yield step


def _promising_steps(goal: Goal, nesting: int) -> Iterator[Step]:
    """Yield the steps worth trying, cheap ones first, and none once the goal is seen to fail."""
    if goal.relation in ORDER and goal.formula.symbols:
        yield ["bounds"]
    if is_bulky(goal.formula):
        yield from (["logarithms", 0], ["mean value"])
        return
    try:
        atoms = as_function(goal.formula).atoms
    except MarkovError:  # too large to expand, which the numerical rules do not need
        yield ["mean value"]
        return
    if not any(atom.symbols for atom in atoms):
        yield ["constant"]
    elif [atom.op for atom in atoms] == ["symbol"]:
        yield from _univariate_steps(goal)
    elif nesting > 0:
        signs = signs_at(goal.formula, grid(goal.box, (2,) * (len(goal.box) < 3)))
        if signs <= SIGNS_ALLOWED[goal.relation] and not {-1, 1} <= signs:
            yield from _structural_steps(goal, signs, nesting >= _COSTLY_FROM)


def _structural_steps(goal: Goal, signs: set[int], is_near_top: bool) -> Iterator[Step]:
    atoms = as_function(goal.formula).atoms
    if goal.relation == "!=":
        yield ["side", -1 if -1 in signs else 1]
    elif goal.relation != "==":
        yield from (["outer"], ["bernstein"], ["mean value"])
    if signs <= {0} and is_near_top and any(atom.op != "symbol" for atom in atoms):
        yield from (["constant"], ["identity"])
    if any(atom.op in ("floor", "ceil") and atom.symbols for atom in atoms):
        yield ["rounding", 0]
    if choices := rewriting.choices_in(goal.formula):
        # Among many values, trying each as the one that wins costs more than going through all.
        yield from (["cases", place] for place, x in enumerate(choices) if len(x.args) > _FEW_CASES)
        for rule in ("branch", "weaken"):
            for place, node in enumerate(choices):
                yield from ([rule, place, i] for i in range(len(options_of(node))))
        yield from (["cases", place] for place in range(len(choices)))
    if goal.relation == "==":
        yield ["both sides"]
        return
    yield from factoring_steps(goal)
    if goal.relation == "!=":
        return
    for place, atom in enumerate(atoms):
        if atom.op == "pow" and atom.args[1].value == fmpq(1, 2) and atom.symbols:
            yield from (["square", place, larger] for larger in (0, 1))
    if len(atoms) > 1 and all(atom.op == "symbol" for atom in atoms):
        yield from (["quadratic", place] for place in range(len(atoms)))
    if is_near_top and goal.relation == ">=":
        for name in sorted(goal.formula.symbols):
            for at in touching_points(goal, name):
                yield from (["least", name, str(at), is_convex] for is_convex in (True, False))
    terms = linear_terms(goal.formula)
    has_powers = any(atom.op in ("exp", "pow") for atom in atoms)
    if has_powers and len(terms) == 2:
        yield ["logarithms", 0]
    elif is_near_top:
        powers = (place for place, (_, term) in enumerate(terms) if term.op in ("exp", "pow"))
        yield from (["logarithms", place] for place in powers if has_powers)
    if has_powers and is_near_top:
        yield from _end_steps(goal)
    yield from termwise_steps(goal)
    for name in sorted(goal.formula.symbols):
        if goal.box[name].high is None:
            yield ["reciprocal", name]
        yield from monotone_steps(goal, name)


def factoring_steps(goal: Goal) -> Iterator[Step]:
    """Give each factor the sign that it seems to have, if there is more than one."""
    factors = quick_factors(goal.formula)
    if [count for _, count in factors] != [1]:
        yield ["factors", *(usual_sign(factor, goal.box) for factor, _ in factors)]


def termwise_steps(goal: Goal) -> Iterator[Step]:
    """Take the terms of a sum one by one. If the goal is strict, each may be the positive one."""
    if (count := len(linear_terms(goal.formula))) > 1:
        yield from (["terms", place] for place in range(count if goal.relation == ">" else 1))


def monotone_steps(goal: Goal, name: str) -> Iterator[Step]:
    """Start from either end of a variable. At an open one, a strict goal may fail."""
    span = goal.box[name]
    for end, at in (("low", span.low), ("high", span.high)):
        if at is not None:
            yield ["monotone", name, end, False]
            if goal.relation == ">" and at not in span:
                yield ["monotone", name, end, True]


def _end_steps(goal: Goal) -> Iterator[Step]:
    """Set apart a closed end at which a power's base is zero, and so has no logarithm."""
    bases = [atom.args[0] for atom in as_function(goal.formula).atoms if atom.op == "pow"]
    for name, span in goal.box.items():
        for end, at in (("low", span.low), ("high", span.high)):
            if at in span.closed_ends and any(
                rough_sign(base, {name: at}) == 0 for base in bases if base.symbols == {name}
            ):
                yield ["end", name, end]


def usual_sign(formula: Expression, box: Box) -> int:
    """Return the sign that the formula has at the first point where one shows."""
    return next(filter(None, (rough_sign(formula, point) for point in grid(box, (1,)))), 1)
