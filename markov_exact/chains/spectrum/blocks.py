"""Ordered by communicating classes, a chain is block triangular: each class has its eigenvalues."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    LOOSE_FLOATS,
    Arithmetic,
    Array,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.interval import Interval
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.structure import graph
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.eigen.enclosures import Measure
from markov_exact.linalg.eigen.matrix_views import FloatRows
from markov_exact.linalg.eigen.numerical import Test
from markov_exact.linalg.eigen.problem import Eigenproblem, largest
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    converted,
    row_sums,
    stored_values,
    submatrix,
    to_dense,
    with_values,
)
from markov_exact.linalg.rounding.float_step import MatrixStep, compounded

T = TypeVar("T")

_FEW_BALLS, MOST_SPARSE_BALLS = 100_000, 500_000
_THIN_FROM = 400
_MOST_ENTRIES_STORED = 5 * 10**7


class ClassBlock(Eigenproblem):
    """The transitions within one class; `members` is None if it is the whole chain."""

    def __init__(
        self, operator: TransitionOperator, members: Array | None, is_closed: bool, measure: Measure
    ) -> None:
        self.operator, self.members = operator, members
        self._found: dict[str, Any] = {}
        if members is None:
            self.known_nullity = max(operator.known_nullity, _copies_of_first_row(operator))
        super().__init__(
            operator.size if members is None else len(members),
            self._probabilities,
            operator.is_rational,
            is_stochastic=is_closed,
            rows=self._float_rows,
            # In a class that can be left, the Perron root leads in modulus and in real part.
            measure=measure if is_closed else abs,
        )
        # From this size on, looking for duplicate rows costs little beside a dense proof.
        is_few = operator.n_entries <= min(MOST_SPARSE_BALLS, operator.size**2 // 100)
        self.is_thin = self.size >= _THIN_FROM and is_few

    def _probabilities(self, arithmetic: Arithmetic) -> Matrix:
        operator, members = self.operator, self.members
        is_few = 4 * self.size < operator.size and arithmetic.dtype is object
        if is_few and members is not None and (given := operator.entries) is not None:
            # Converting every entry would cost far more than this class does.
            rows = converted(submatrix(given, members, np.arange(operator.size)), arithmetic)
            inner = submatrix(rows, np.arange(self.size), members)
            return with_values(
                inner, stored_values(inner) / by_row(inner, row_sums(rows, arithmetic))
            )
        if isinstance(arithmetic, Balls):  # the proofs hold several copies
            require_affordable(
                f"Enclosing {magnitude(operator.n_entries)} entries",
                memory=operator.n_entries * (600 + arithmetic.bits // 2),
                seconds=operator.n_entries // 200_000,
                way_out=arithmetic.way_out,
            )
        matrix = operator.probabilities(arithmetic)
        return matrix if members is None else submatrix(matrix, members, members)

    def once(self, name: str, find: Callable[[], T]) -> T:
        """Return ``find()``, which is not repeated when the precision rises."""
        if name not in self._found:
            self._found[name] = find()
        result: T = self._found[name]
        return result

    @property
    def is_stored(self) -> bool:
        """Whether its `float_matrix` is at hand, or cheap beside many products."""
        operator = self.operator
        is_small = operator.n_entries <= min(_MOST_ENTRIES_STORED, operator.size**2 // 2)
        return is_small or operator.entries is not None or self.members is not None

    def float_matrix(self) -> MatrixStep:
        """Return its probabilities in floats, with a proved error."""
        whole = self.operator.float_matrix()
        if self.members is None:
            return whole
        return MatrixStep(submatrix(whole.matrix, self.members, self.members), whole.entry_error)

    def _float_rows(self) -> FloatRows | None:
        operator = self.operator
        is_full = is_dense(operator) or operator.n_entries > max(_FEW_BALLS, operator.size**2 // 50)
        if not is_full or (found := _float_weights(operator)) is None:
            return None
        rows = found[0]
        if self.members is not None:
            rows = submatrix(rows, self.members, np.arange(operator.size))
        rows = to_dense(rows, LOOSE_FLOATS)
        if self.is_stochastic and self.members is not None:  # the other columns are exactly 0
            return FloatRows(rows[:, self.members], True, None, found[1])
        return FloatRows(rows, True, self.members, found[1])

    def is_real(self, arithmetic: Arithmetic) -> bool:
        return self.operator.reversible_weights(arithmetic) is not None


class Blocks:
    """The blocks of a chain. Each is made once, so that it keeps its work between precisions."""

    def __init__(self, operator: TransitionOperator, measure: Measure = abs) -> None:
        self._operator, self._measure = operator, measure
        self._made: dict[int, ClassBlock] = {}
        found = None if graph.is_known_primitive(operator) else graph.classes(operator)
        self._classes = None if found is None or len(found.is_closed) == 1 else found

    def __iter__(self) -> Iterator[ClassBlock]:
        """Yield them all, the closed classes first."""
        closed = np.ones(1, dtype=bool) if self._classes is None else self._classes.is_closed
        return map(self._block, np.argsort(~closed, kind="stable").tolist())

    def radius(self, of_block: Callable[[ClassBlock, Test], Interval], suffices: Test) -> Interval:
        """Return the largest of their radii, which `of_block` encloses."""
        modulus = Interval(0)
        for number, bound in self._by_falling_bound:
            if modulus.low >= to_fmpq(bound):
                break
            found = of_block(self._block(number), partial(_joined, suffices, modulus))
            modulus = largest([modulus, found])
        return Interval(modulus.low, min(modulus.high, fmpq(1)))

    def _block(self, number: int) -> ClassBlock:
        if number not in self._made:
            is_closed = self._classes is None or bool(self._classes.is_closed[number])
            members = None if self._classes is None else self._members[number]
            self._made[number] = ClassBlock(self._operator, members, is_closed, self._measure)
        return self._made[number]

    @cached_property
    def _members(self) -> list[Array]:
        assert self._classes is not None
        return self._classes.members(np.arange(len(self._classes.is_closed)))

    @cached_property
    def _by_falling_bound(self) -> list[tuple[int, float]]:
        if self._classes is None:
            return [(0, 1.0)]
        bounds = _staying_bounds(self._operator, self._classes.of_state)
        order = np.argsort(-bounds, kind="stable")
        return list(zip(order.tolist(), bounds[order].tolist(), strict=True))


def _copies_of_first_row(operator: TransitionOperator) -> int:
    """Count some rows that repeat the first, as with independent draws. Each gives a zero."""
    if not isinstance(given := operator.entries, np.ndarray):
        return 0
    first, others = given[0], given[1:]
    return sum(np.array_equal(first, others[i]) for i in np.flatnonzero(others[:, 0] == first[0]))


def _joined(suffices: Test, others: Interval, radius: Interval) -> bool:
    return suffices(largest([others, radius]))


def _staying_bounds(operator: TransitionOperator, of_state: Array) -> Array:
    """Bound each class's chance to stay for a step, so that most classes need no closer look."""
    step = operator.float_matrix()
    matrix = step.matrix
    targets = of_state[matrix.indices] if isinstance(matrix, SparseMatrix) else of_state
    with np.errstate(all="ignore"):
        inside = stored_values(matrix) * (by_row(matrix, of_state) == targets)
        stays = row_sums(with_values(matrix, inside), LOOSE_FLOATS)
        stays *= 1 + compounded(step.entry_error, roundings=len(of_state) + 4)
    bounds = np.zeros(of_state.max() + 1)
    np.maximum.at(bounds, of_state, stays + step.underflow(len(of_state)))
    return bounds


def is_dense(operator: TransitionOperator) -> bool:
    """Return whether the operator's own form is a full matrix."""
    return operator.n_entries >= operator.size**2


def _float_weights(operator: TransitionOperator) -> tuple[Matrix, float] | None:
    """Return the weights in floats and their relative error, if one is known."""
    if operator.entries is not None:
        values = stored_values(operator.entries)
        fits = values.dtype == np.float64 or (values.dtype == np.int64 and values.max() < 2**53)
        error = 0.0 if fits else compounded(roundings=2)  # each is rounded on its own
    elif operator.float_error is not None:
        error = compounded(operator.float_error, roundings=2)  # it is stated for their quotients
    else:
        return None
    # Other analyses have the strict ones at hand. Underflow costs the loose ones below 1e-290.
    with suppress(FloatsExhausted, FloatingPointError), np.errstate(all="raise"):
        return operator.weights(FLOATS).matrix, error
    with suppress(FloatsExhausted), np.errstate(all="ignore"):
        return operator.weights(LOOSE_FLOATS).matrix, error
    return None
