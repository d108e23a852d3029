"""How the stationary law moves when the matrix does."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Arithmetic, Array
from markov_exact.arithmetic.evaluation import Inputs, evaluate, exact_arithmetic
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.float_bounds import solve, subtracting
from markov_exact.chains.input.alignment import align
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import add_by_block, require_listable
from markov_exact.chains.passage.recurrence import grounded
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.states import States
from markov_exact.errors import InputError, excerpt
from markov_exact.linalg.rounding.bounded import Bounded

_FLOAT_ROW_ERROR = 1e-6  # of a row's absolute sum; the diagonal is not used, so it is only a check


class Direction:
    """A change of the matrix, whose rows sum to 0: its entries and their kind of number."""

    def __init__(self, matrix: Any, states: States) -> None:
        require_listable(states.size)
        self.rows, self.columns, values = align(matrix, states, "The direction", 2).entries()
        if values.dtype.kind in "iuf":
            kept = values != 0
            self.rows, self.columns, values = self.rows[kept], self.columns[kept], values[kept]
        if values.dtype.kind == "f" and np.isfinite(values).all():
            self.values, self.inputs = values.astype(np.float64), Inputs(Kind.FLOAT, True)
        else:
            numbers = [read_number(value, "The direction") for value in values.tolist()]
            self.values, self.inputs = np.fromiter(numbers, object), Inputs.of(*numbers)
        unbalanced = self._unbalanced_rows(states.size)
        if unbalanced.any():
            raise InputError(
                f"The direction's row for {excerpt(states[int(unbalanced.argmax())])} does not sum "
                "to 0, so the matrix would not stay stochastic; give the change, not a new matrix."
            )

    def _unbalanced_rows(self, size: int) -> Array:
        if self.inputs.kind is Kind.FLOAT:
            values = FLOATS.array(self.values)
            sums, scales = (np.bincount(self.rows, part, size) for part in (values, abs(values)))
            return np.abs(sums) > _FLOAT_ROW_ERROR * scales
        arithmetic = exact_arithmetic(self.inputs)
        sums = add_by_block(arithmetic.array(self.values), self.rows, size, arithmetic.number(0))
        return ~np.fromiter(map(is_zero, sums), bool)

    def applied_to(self, law: Array, arithmetic: Arithmetic) -> Any:
        """Return ``law @ direction``, taking each diagonal entry as minus the rest of its row."""
        moves = self.rows != self.columns
        rows, columns = self.rows[moves], self.columns[moves]
        flows = law[rows] * arithmetic.array(self.values[moves])
        gained, lost = (_by_block(flows, ends, len(law), arithmetic) for ends in (columns, rows))
        return gained - lost


def _by_block(values: Any, blocks: Array, n_blocks: int, arithmetic: Arithmetic) -> Any:
    if isinstance(values, Bounded):
        return values.by_block(blocks, n_blocks)
    return add_by_block(values, blocks, n_blocks, arithmetic.number(0))


def stationary_derivative(
    operator: TransitionOperator, direction: Direction, digits: int | None
) -> Quotient:
    """Return the derivative at t = 0 of the stationary law of ``P + t * direction``."""
    reduction = reduced(operator, Preserves.ENTRIES)
    small, partition = reduction.small, reduction.partition

    def balanced(change: Array, law: Array, others: Array, arithmetic: Arithmetic) -> Any:
        """Return the x with ``x (I - P) = change`` and sum 0. Others differ by multiples of pi."""
        solution = arithmetic.zeros(small.size)
        solution[others] = solve(small, others, change[others], arithmetic, True).divided()
        return solution - law * solution.sum()

    def formula(arithmetic: Arithmetic) -> Any:
        masses, others = grounded(small, arithmetic)
        law = arithmetic.array(masses.divided())
        if reduction.is_trivial:
            return balanced(direction.applied_to(law, arithmetic), law, others, arithmetic)
        sizes, blocks = arithmetic.array(partition.sizes), partition.assignment()
        change = direction.applied_to((law / sizes)[blocks], arithmetic)
        totals = _by_block(change, blocks, small.size, arithmetic)
        # x = pi D + x P, and x P is even within each block.
        return change + ((balanced(totals, law, others, arithmetic) - totals) / sizes)[blocks]

    compute = partial(subtracting, formula, small)
    return evaluate(compute, Inputs.of(operator, direction.inputs), digits, what="The derivative")
