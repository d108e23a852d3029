"""Look for a proof of a sequent, or a point where it fails, within a budget of work."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import chain

from flint import fmpq

from markov_exact.errors import MarkovError
from markov_exact.limits import checkpoint
from markov_exact.proof.kernel.goals import SIGNS_ALLOWED, Goal
from markov_exact.proof.kernel.inference import Step
from markov_exact.proof.kernel.ranges import precision_for
from markov_exact.proof.kernel.reductions import premises
from markov_exact.proof.kernel.sequents import Sequent
from markov_exact.proof.search import tactics
from markov_exact.proof.search.points import Point, middle
from markov_exact.proof.search.strategy import Search, SearchResult, is_rational
from markov_exact.proof.search.witnesses import (
    counterexample,
    counterexample_by_counting,
    seen_signs,
)

_MAX_NESTING = 40
_GLANCE, _LAST_TRY = 60, 400  # the work of the plain search on a goal, before and after others
_FIRST_SHARE, _LATER_SHARE = 1500, 300  # the work on the whole box at first, and on one of many
_FEW_POINTS = 16
_MAX_END_BITS = 4000
_NODES_PER_UNIT, _BITS_PER_UNIT, _BOX_COST = 20, 128, 2


class SequentSearch:
    """One attempt on a statement. Goals on real boxes go to `Search`, on the same `budget`."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._is_in_induction = False  # a second one on the step only lengthens the formula
        self._proofs: dict[Hashable, list[Step]] = {}
        self._spent_in_vain: dict[Hashable, float] = {}
        self._signs: dict[Hashable, set[int]] = {}

    def settle(self, goal: Sequent) -> SearchResult:
        """Subdivide breadth first, so that one hard spot hides no counterexample elsewhere."""
        if (point := counterexample(goal)) is not None:
            return SearchResult(point=point)
        # A short proof costs less than a thorough look for a counterexample.
        if not _has_few_points(goal) and (steps := self._proof(goal, _FIRST_SHARE, _MAX_NESTING)):
            return SearchResult(steps)
        if (point := counterexample(goal, is_thorough=True)) is not None:
            return SearchResult(point=point)
        pending: deque[tuple[tuple[int, ...], Sequent, Point]] = deque([((), goal, {})])
        proofs: dict[tuple[int, ...], list[Step]] = {}
        while pending:
            path, part, known = pending.popleft()
            if (point := counterexample(part)) is not None:
                return SearchResult(point={**known, **point})
            share = max(self.budget // (2 + 2 * len(path)) * (len(path) < 6), _LATER_SHARE)
            steps = None if _has_few_points(part) else self._proof(part, share, _MAX_NESTING)
            if steps is not None:
                proofs[path] = steps
                continue
            if not path and (point := counterexample_by_counting(part)) is not None:
                return SearchResult(point=point)
            step = tactics.dividing_step(part, len(path))
            self.budget -= _BOX_COST * precision_for(part.box) // _BITS_PER_UNIT
            if step is None or self.budget <= 0 or fmpq(step[2]).height_bits() > _MAX_END_BITS:
                return SearchResult(open_box=part.box)
            proofs[path] = [step]
            try:
                for place, (half, value) in enumerate(_halves(part, step)):
                    pending.append(((*path, place), half, {**known, step[1]: value}))
            except MarkovError:  # the formula is undefined at a value that was put in
                return SearchResult(open_box=part.box)
        return SearchResult([step for path in sorted(proofs) for step in proofs[path]])

    def _proof(self, goal: Goal | Sequent, share: int, nesting: int) -> list[Step] | None:
        """Return a proof that takes no more than a share of the budget to find, or None."""
        key, share = _key(goal), min(share, self.budget)
        if key in self._proofs:
            return self._proofs[key]
        if not nesting or share <= 2 * self._spent_in_vain.get(key, 0):
            return None
        self._spent_in_vain[key] = float("inf")  # no proof of it may lead back to it
        steps = None
        with suppress(MarkovError):
            steps = self._search(goal, self.budget - share, nesting)
        self._spent_in_vain[key] = share
        if steps is not None:
            self._proofs[key] = steps
        return steps

    def _search(self, goal: Goal | Sequent, floor: int, nesting: int) -> list[Step] | None:
        if isinstance(goal, Sequent):
            return self._first(goal, tactics.sequent_steps(goal), floor, nesting)
        if not self._seen(goal) - {0}:  # it seems to be an identity, which no estimate can show
            steps = self._first(goal, iter([["constant"], ["identity"]]), floor, nesting)
            return steps or self._plainly(goal, _GLANCE, may_split=False)
        glance = _GLANCE
        if tactics.has_special_functions(goal.formula):
            glance = _GLANCE // 4
        elif nesting == _MAX_NESTING - 1:
            glance = max(_GLANCE, (self.budget - floor) // 8)
        if steps := self._plainly(goal, glance, may_split=False):
            return steps
        if not is_rational(goal.formula):
            steps = self._first(goal, tactics.real_steps(goal), floor, nesting)
        if steps or tactics.has_special_functions(goal.formula):
            return steps
        return self._plainly(goal, min(_LAST_TRY, (self.budget - floor) // 2), may_split=True)

    def _plainly(self, goal: Goal, share: int, may_split: bool) -> list[Step] | None:
        if share <= 0:
            return None
        search = Search(share)
        steps = search.settle(goal).steps if may_split else search.without_splitting(goal)
        self.budget -= share - max(search.budget, 0)
        return steps

    def _first(
        self, goal: Goal | Sequent, candidates: Iterator[Step], floor: int, nesting: int
    ) -> list[Step] | None:
        cost = 1 + sum(1 for _ in goal.formula.walk()) // _NODES_PER_UNIT
        cost *= precision_for(goal.box) // _BITS_PER_UNIT
        for step in candidates:
            checkpoint()
            if step[0] == "induction" and self._is_in_induction:
                continue
            self.budget -= cost
            if self.budget <= floor:
                return None
            try:
                parts = premises(goal, step)
            except MarkovError:
                continue
            if not all(self._seen(x) <= SIGNS_ALLOWED[x.relation] for x in reversed(parts)):
                continue
            # One line of attack must leave work for the others, less so if it loses nothing.
            reserve = floor + (self.budget - floor) // (20 if _loses_nothing(goal, step) else 4)
            proofs = [[step]]
            for part in parts:
                was_in_induction = self._is_in_induction
                self._is_in_induction |= step[0] == "induction" and part is parts[-1]
                proof = self._proof(part, self.budget - reserve, nesting - 1)
                self._is_in_induction = was_in_induction
                if proof is None:
                    break
                proofs.append(proof)
            else:
                return list(chain.from_iterable(proofs))
        return None

    def _seen(self, goal: Goal | Sequent) -> set[int]:
        if (key := _key(goal)) not in self._signs:
            self._signs[key] = seen_signs(Sequent.of(goal))
        return self._signs[key]


def _key(goal: Goal | Sequent) -> Hashable:
    return (*goal[:2], tuple(goal.box.items()), *goal[3:])


def _loses_nothing(goal: Goal | Sequent, step: Step) -> bool:
    """Return whether the premises of a step are likely to be just as true, and no harder."""
    if step[0] == "relax":
        return not (Sequent.of(goal).integers or Sequent.of(goal).given)
    return step[0] in ("ratio", "between", "residues") or list(step[:2]) == ["lemma", "binomial"]


def _has_few_points(goal: Sequent) -> bool:
    """Return whether going through the values of its one variable costs less than a search."""
    spans = list(goal.box.values())
    is_finite = len(spans) == len(goal.integers) == 1 and spans[0].is_bounded
    return is_finite and bool(spans[0].high - spans[0].low < _FEW_POINTS)


def _halves(goal: Sequent, step: Step) -> Iterator[tuple[Sequent, fmpq]]:
    """Yield the premises of a cut, each with a value of the variable, which it may have lost."""
    _, name, at, _ = step
    span, cut = goal.box[name], fmpq(at)
    is_integer = name in goal.integers
    below = span._replace(high=cut, has_high=True), fmpq(cut.floor()) if is_integer else cut
    after = fmpq(cut.floor() + 1) if is_integer else middle(span._replace(low=cut, has_low=False))
    for half, value in (below, (span._replace(low=cut, has_low=False), after)):
        yield from ((x, value) for x in goal._replace(box={**goal.box, name: half}).tidied())
