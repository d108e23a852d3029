"""The quasi-stationary law: a left eigenvector of Q, which is P away from the target.

By the theorem of Frobenius and Victory, Q has one extreme such law for each class whose Perron
root is positive and above those of all classes that it leads to. The law lives on what that class
leads to. So it is unique if just one class with a cycle leads to no other, and none has a larger
root than that one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from flint import arb, arb_poly, fmpq_mat
from numpy.linalg import LinAlgError

from markov_exact.arithmetic.answer_form import wants_floats
from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    LOOSE_FLOATS,
    RATIONALS,
    Arithmetic,
    Array,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.evaluation import Inputs, evaluate, exact_arithmetic
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.kinds import refuse_symbols
from markov_exact.arithmetic.precision import PrecisionTooLow, refine, working_precision
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Number, Quotient
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition
from markov_exact.chains.passage.passage_system import marks_of
from markov_exact.chains.passage.stopped import stopped
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.state_sets import StateSet
from markov_exact.chains.stationary.left_perron import LeftPerron
from markov_exact.chains.structure import graph
from markov_exact.chains.structure.reachability import reached_from, reaching
from markov_exact.chains.structure.rounded_input import on_support
from markov_exact.errors import NoUniqueAnswerError, excerpt
from markov_exact.limits import require_affordable
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    row_sums,
    stored_values,
    submatrix,
    to_dense,
    with_values,
)
from markov_exact.linalg.powers.rounded_laws import DROPPED, LIFT
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.methods import FREE, NO_GAIN, Basis, Cost, Method, MethodTable

_TIE_BITS, _MOST_BITS = 200, 4096
_FLOATS_FROM = 20  # states, below which balls take less time than loading SciPy
_FLOAT_ERROR = 2e-10  # relative, in a mass and in their total
_VANISHING_BITS = -1080  # an error so far below the least float does not show


class QuasiStationary:
    """The one quasi-stationary law of a chain that ends at `target`, or else an error."""

    def __init__(self, operator: TransitionOperator, target: StateSet) -> None:
        refuse_symbols(
            operator.kind, "The quasi-stationary law, an eigenvector,", "call subs() first"
        )
        reduction = reduced(operator, Preserves.ENTRIES, [target])
        self._chain, self._partition = reduction.small, reduction.partition
        self._matrices: dict[Arithmetic, SparseMatrix] = {}
        self._states, self._alive = target.states, marks_of([target], reduction) == 0
        self._inputs = Inputs.of(operator).irrational()
        killed = stopped(self._chain, np.arange(self._chain.size), self._alive)
        self._last = self._ruling_class(killed)
        in_class = np.isin(np.arange(killed.size), self._last)
        self._support = np.flatnonzero(reached_from(killed, in_class) & self._alive)
        self._in_class, self._perron = in_class[self._support], LeftPerron(len(self._support))

    def law(self, digits: int | None) -> tuple[Quotient, Partition]:
        """Return the masses of the blocks of a partition."""
        return QUASI_STATIONARY.solve(_Question(self, digits, None)), self._partition

    def decay_rate(self, steps_per_time: Expression, digits: int | None) -> Number:
        """Return the flow into the target. For a step it is 1 less the eigenvalue."""
        return QUASI_STATIONARY.solve(_Question(self, digits, steps_per_time)).entry(0)

    def _by_balls(self, digits: int | None, steps_per_time: Expression | None) -> Quotient:
        def compute(arithmetic: Arithmetic) -> Array:
            if isinstance(arithmetic, Balls):
                arrivals = self._within(self._support, arithmetic).T
                masses = self._perron.vector(arrivals, self._in_class, arithmetic)
            else:  # asked only for zeros, which any masses show
                masses = arithmetic.full(len(self._support), 1)
            if steps_per_time is None:
                return self._spread(masses, arithmetic)
            leaks = self._leaks(self._chain.probabilities(arithmetic), arithmetic)
            return np.asarray(arithmetic.full(1, steps_per_time) * (masses * leaks).sum())

        what = "The quasi-stationary law"
        return evaluate(compute, self._inputs, digits, what=what, cancels=True)

    @np.errstate(all="ignore")
    def _by_floats(self, steps_per_time: Expression | None) -> Quotient | None:
        from markov_exact.linalg.eigen.perron_vector import left_perron_vector  # loads SciPy

        support = self._support
        try:
            pattern, entries = self._chain.split_matrix()
            inner, kept = _part(pattern, entries, support)
            masses, errors = left_perron_vector(inner, kept, self._in_class)
        except (FloatsExhausted, PrecisionTooLow, LinAlgError):
            return None
        total = math.fsum(masses)
        if not errors.sum() <= _FLOAT_ERROR * total:
            return None
        if steps_per_time is None:
            is_known = errors <= _FLOAT_ERROR * masses + np.ldexp(total, _VANISHING_BITS)
            return Quotient(self._spread(masses / total, FLOATS)) if is_known.all() else None
        leaks = self._leaks(with_values(pattern, entries.high), LOOSE_FLOATS)
        doubts = self._leaks(with_values(pattern, entries.radius), LOOSE_FLOATS)
        doubts += compounded(roundings=len(pattern) + 4) * leaks + 2 * len(pattern) * DROPPED
        flow = math.fsum(masses * leaks)
        error = errors @ (leaks + doubts) + masses @ doubts + DROPPED
        with working_precision(64):
            rate = arb(flow, 2 * error) * enclose(steps_per_time) / total / LIFT
            is_known = rate.rad() <= 2 * _FLOAT_ERROR * rate.mid() + arb(2) ** _VANISHING_BITS
        return Quotient(np.array([float(rate)])) if is_known and float(rate) < math.inf else None

    def _spread(self, masses: Array, arithmetic: Arithmetic) -> Array:
        law = arithmetic.zeros(self._chain.size)
        law[self._support] = masses
        return law

    def _leaks(self, matrix: Matrix, arithmetic: Arithmetic) -> Array:
        return row_sums(submatrix(matrix, self._support, np.flatnonzero(~self._alive)), arithmetic)

    def _within(self, members: Array, arithmetic: Arithmetic) -> SparseMatrix:
        if arithmetic not in self._matrices:
            matrix = self._chain.probabilities(arithmetic)
            self._matrices[arithmetic] = on_support(self._chain, matrix)
        return cast(SparseMatrix, submatrix(self._matrices[arithmetic], members, members))

    def _ruling_class(self, killed: TransitionOperator) -> Array:
        """Return the states of the one class that gives a law."""
        found, edges = graph.classes(killed), graph.edges(killed)
        sources, targets = found.of_state[edges.rows()], found.of_state[edges.indices]
        cyclic = np.unique(sources[(sources == targets) & self._alive[edges.rows()]])
        if not len(cyclic):
            raise NoUniqueAnswerError(
                "There is no quasi-stationary law: no state outside the target, which by default "
                "is all recurrent states, can recur before it. Give another target=."
            )
        leads_on = reaching(killed, np.isin(found.of_state, cyclic), self._alive)
        last, *rivals = found.members(
            np.setdiff1d(cyclic, sources[(sources != targets) & leads_on[edges.indices]])
        )
        earlier = [members for members in found.members(cyclic) if members[0] != last[0]]
        perron = LeftPerron(len(last))
        root = cache(lambda balls: perron.root(self._within(last, balls).T, balls))
        lasting = (members for members in earlier if self._outlasts(members, last, root))
        rival = rivals[0] if rivals else next(lasting, None)
        if rival is not None:
            first, second = (
                excerpt(self._states.name(next(self._partition.members(int(members[0])))))
                for members in (rival, last)
            )
            raise NoUniqueAnswerError(
                f"The quasi-stationary law is not unique: the class of {first} gives one, and that "
                f"of {second} another. For one start, follow its law in time, given survival. A "
                "larger target= asks another question, in which more states kill."
            )
        return last

    def _outlasts(self, members: Array, last: Array, of_last: Callable[[Balls], arb]) -> bool:
        """Return whether the Perron root of a class is above `of_last`, that of the `last` one."""
        own = LeftPerron(len(members))

        def attempt(bits: int) -> bool:
            balls = Balls(bits)
            root = own.root(self._within(members, balls).T, balls)
            other = of_last(balls)
            if root > other or root <= other:
                return bool(root > other)
            if bits >= _TIE_BITS and self._is_shared(root, members, last):
                return False
            raise PrecisionTooLow

        return refine(attempt, what="Which class lasts longest", max_extra_bits=_MOST_BITS)

    def _is_shared(self, root: arb, members: Array, last: Array) -> bool:
        """Return whether the `root` of a class is shown to be an eigenvalue of `last` too."""
        exact = exact_arithmetic(self._chain)
        first, second = (to_dense(self._within(x, exact), exact) for x in (members, last))
        if first.shape == second.shape and all(map(is_zero, (first - second).flat)):
            return True
        if exact != RATIONALS:
            return False
        size = max(len(members), len(last))
        require_affordable(
            f"Comparing two classes of up to {size:,} states", seconds=1e-8 * size**4
        )
        own, other = (fmpq_mat(block.tolist()).charpoly() for block in (first, second))
        # It is a root of `own`, so it is one of the common factor unless it is one of the rest.
        return not arb_poly((own // own.gcd(other)).coeffs())(root).contains(0)


def _part(pattern: Matrix, entries: Bounded, members: Array) -> tuple[Matrix, Bounded]:
    """Return the pattern and the entries among some states."""
    kept = entries.moved(
        lambda part: stored_values(submatrix(with_values(pattern, part), members, members))
    )
    is_sparse = isinstance(pattern, SparseMatrix)
    return submatrix(pattern, members, members) if is_sparse else kept.high, kept


class _Question(NamedTuple):
    """The decay rate at so many `steps_per_time`, or with None the law."""

    chain: QuasiStationary
    digits: int | None
    steps_per_time: Expression | None

    def float_cost(self) -> Cost | None:
        size = len(self.chain._support)
        if not wants_floats(self.chain._inputs.kind, self.digits) or size < 2:
            return None
        entries = self.chain._chain.n_entries
        return NO_GAIN if size < _FLOATS_FROM else Cost(1e-7 * entries, memory=100 * entries)

    def ball_cost(self) -> Cost:
        entries = self.chain._chain.n_entries
        return FREE if self.float_cost() is None else Cost(2e-6 * entries)

    def by_floats(self) -> Quotient | None:
        return self.chain._by_floats(self.steps_per_time)

    def by_balls(self) -> Quotient:
        return self.chain._by_balls(self.digits, self.steps_per_time)


QUASI_STATIONARY: MethodTable[_Question, Quotient] = MethodTable(
    "quasi_stationary",
    lambda question: f"The quasi-stationary law of {len(question.chain._support):,} states",
    Method("anchored floats", Basis.ENCLOSED, _Question.float_cost, _Question.by_floats),
    Method("ball iteration", Basis.ENCLOSED, _Question.ball_cost, _Question.by_balls),
)
