"""Exact (ordinary) lumping: all states of a block give each block the same probability.

Blocks are split by floats where those prove two states different, which does nearly all the
work, and what is left together is then compared exactly.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, FUNCTIONS, RATIONALS, Arithmetic, Array
from markov_exact.arithmetic.evaluation import exact_arithmetic
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.signs import is_zero, sign
from markov_exact.chains.operators import DerivedOperator, TransitionOperator, Weights
from markov_exact.chains.partitions import first_states, in_order_of_appearance
from markov_exact.chains.structure.reachability import distances
from markov_exact.chains.structure.rounded_input import (
    SCREEN_ERROR,
    decide,
    has_exact_floats,
    on_support,
    rounding_decides,
    rounding_of,
    screen,
)
from markov_exact.chains.structure.special_values import require_false_throughout
from markov_exact.limits import checkpoint
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    row_sums,
    select,
    sparse_part,
    to_dense,
)

_LANDMARKS = 4  # blocks whose distance from each state gives the first split
_UNSEEN = 1e-270  # more than all the entries of a row that the screen shows as zero


def is_lumpable(operator: TransitionOperator, blocks: Array, rtol: float | None) -> bool:
    """Like `is_lumping`, but with symbols it raises if the answer depends on their values."""

    def differences() -> Array:
        sums = _block_sums(operator.probabilities(FUNCTIONS), np.arange(operator.size), blocks)
        sums = to_dense(sums, FUNCTIONS)
        return np.ravel(sums - sums[first_states(blocks)[blocks]])

    if is_lumping(operator, blocks, rtol):
        return True
    require_false_throughout(differences, operator, "The partition is a lumping")
    return False


def is_lumping(operator: TransitionOperator, blocks: Array, rtol: float | None) -> bool:
    """Return whether the partition that puts state i in ``blocks[i]`` is always a lumping."""

    def holds(tolerance: float) -> bool:
        refinement = _Refinement(operator, blocks, tolerance)
        everything = np.arange(operator.size)
        return not len(refinement.split_roughly(everything)) and not len(refinement.split_exactly())

    return decide(holds, operator, rtol, "whether the partition is a lumping")


def coarsest_lumping(operator: TransitionOperator, marks: Array, rtol: float | None) -> Array:
    """Return each state's block in the coarsest lumping that keeps different `marks` apart."""
    refinement = _Refinement(operator, marks, rounding_of(operator) if rtol is None else rtol)
    refinement.finish(operator.size)
    blocks = in_order_of_appearance(refinement.blocks)
    # If the coarsest lumping up to rounding is exact, rounding has separated no states.
    if rtol is None and operator.is_rounded and len(_Refinement(operator, blocks).split_exactly()):
        raise rounding_decides(operator, "which states can be lumped")
    return blocks


def lumping_while_moving(
    operator: TransitionOperator, marks: Array, moving: Array, most: int
) -> Array | None:
    """Like `coarsest_lumping` if only the states `moving` moved; None past `most` blocks."""
    refinement = _Refinement(operator, 2 * marks + moving, moving=moving)
    return in_order_of_appearance(refinement.blocks) if refinement.finish(most) else None


def lumped(operator: TransitionOperator, blocks: Array) -> TransitionOperator:
    """Return the chain on the blocks in which each moves as its first state does."""
    small = DerivedOperator(
        operator,
        int(blocks.max()) + 1,
        partial(_lumped_weights, operator, blocks),
        partial(_lumped_support, operator, blocks),
    )
    small.is_positive = operator.is_positive
    return small


def _lumped_weights(operator: TransitionOperator, blocks: Array, arithmetic: Arithmetic) -> Weights:
    matrix, totals = operator.weights(arithmetic)
    firsts = first_states(blocks)
    return Weights(_block_sums(matrix, firsts, blocks), totals[firsts])


def _lumped_support(operator: TransitionOperator, blocks: Array) -> Matrix:
    support = _block_sums(operator.support(), first_states(blocks), blocks)
    return support.with_data(support.data > 0) if isinstance(support, SparseMatrix) else support > 0


def _block_sums(matrix: Matrix, rows: Array, blocks: Array) -> Matrix:
    """Return the given rows, with the columns of each block added up."""
    n_blocks = int(blocks.max()) + 1
    if isinstance(matrix, SparseMatrix):
        part = sparse_part(matrix, rows, np.arange(len(blocks)))
        shape = (len(rows), n_blocks)
        return SparseMatrix.from_entries(part.rows(), blocks[part.indices], part.data, shape)
    order = np.argsort(blocks, kind="stable")
    starts = np.searchsorted(blocks[order], np.arange(n_blocks))
    return np.add.reduceat(matrix[np.ix_(rows, order)], starts, axis=1)


def _exact_weights(operator: TransitionOperator) -> Weights:
    """Return the nonzero weights exactly. Floats become integers, which add without a gcd."""
    if not has_exact_floats(operator):
        matrix, totals = operator.weights(exact_arithmetic(operator))
        return Weights(on_support(operator, matrix), totals)
    floats = on_support(operator, operator.weights(FLOATS).matrix)
    fractions, powers = np.frexp(floats.data)
    mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    whole = floats.with_data(mantissas << (powers - powers.min()).astype(object))
    return Weights(whole, row_sums(whole, RATIONALS))


class _Refinement:
    """A partition that is split only where states differ by more than `rtol`."""

    def __init__(
        self,
        operator: TransitionOperator,
        marks: Array,
        rtol: float = 0.0,
        moving: Array | None = None,
    ) -> None:
        self.operator, self.rtol = operator, rtol
        self.moving = np.ones(operator.size, dtype=bool) if moving is None else moving
        self._set_blocks(marks)
        entries = screen(operator)
        self.arrivals = select(entries, self.moving[entries.rows()]).to_scipy().T.tocsr()
        self.has_signs = bool(np.any(entries.data < 0))  # at a point where symbols are invalid
        self.colours = np.random.default_rng(0).uniform(1, 2, operator.size)

    def _set_blocks(self, marks: Array) -> None:
        self.blocks = np.unique(marks, return_inverse=True)[1]
        self.n_blocks = int(self.blocks.max()) + 1
        self.sizes = np.bincount(self.blocks, minlength=len(marks))

    def finish(self, most: int) -> bool:
        """Split until the partition is a lumping; give up once it has over `most` blocks."""
        # States of one block are equally far from any other. On a long path, this spares a
        # round for each state.
        marks = self.blocks
        for landmark in np.argsort(self.sizes[: self.n_blocks])[:_LANDMARKS]:
            steps = distances(self.operator, marks == landmark, self.moving)
            ranks = np.unique(steps, return_inverse=True)[1]
            self._set_blocks(self.blocks * self.operator.size + ranks)
        moved = np.arange(self.operator.size)
        while len(moved) and self.n_blocks < min(most + 1, self.operator.size):
            checkpoint()
            moved = self.split_roughly(moved)
            moved = moved if len(moved) else self.split_exactly()
        return self.n_blocks <= most

    def split_roughly(self, moved: Array) -> Array:
        """Split by the probabilities of entering the blocks that make up `moved`.

        Return the states that are now in new blocks.
        """
        steps = self.arrivals[moved]
        terms = steps.data * np.repeat(self.colours[self.blocks[moved]], np.diff(steps.indptr))
        states, places = np.unique(np.concatenate([steps.indices, moved]), return_inverse=True)
        sums = np.bincount(places[: len(terms)], terms, len(states))
        # The sums of two states that belong together are at most their slacks apart. What a
        # state gives its own block is 1 minus the rest, so there `rtol` is an absolute error.
        scale = np.full(len(sums), np.abs(terms).sum()) if self.has_signs else sums
        slack = (SCREEN_ERROR + 2 * self.rtol) * scale + _UNSEEN
        slack[places[len(terms) :]] += 4 * self.rtol
        order = np.lexsort((sums, self.blocks[states]))
        states, sums, slack = states[order], sums[order], slack[order]
        apart = np.diff(sums) > slack[1:] + slack[:-1]
        return self._split(states, apart)

    def _split(self, states: Array, apart: Array) -> Array:
        """Cut `states`, sorted by block, from their blocks and between neighbours set `apart`."""
        blocks = self.blocks[states]
        starts = np.flatnonzero(np.concatenate([[True], apart | (np.diff(blocks) > 0)]))
        counts, parents = np.diff(starts, append=len(states)), blocks[starts]
        np.subtract.at(self.sizes, parents, counts)
        # The largest piece of an emptied block keeps its number, and need not be looked at again.
        order = np.lexsort((counts, parents))
        largest = order[np.diff(parents[order], append=-1) != 0]
        is_new = np.ones(len(starts), dtype=bool)
        is_new[largest[self.sizes[parents[largest]] == 0]] = False
        numbers = np.where(is_new, self.n_blocks + np.cumsum(is_new) - 1, parents)
        self.n_blocks += int(is_new.sum())
        self.sizes[numbers] = counts
        self.blocks[states] = np.repeat(numbers, counts)
        return states.compress(np.repeat(is_new, counts))

    def split_exactly(self) -> Array:
        """Move the states that differ from the first of their block to new blocks; return them."""
        states = np.flatnonzero(self.moving & (self.sizes[self.blocks] > 1))
        if not len(states) or self.n_blocks == 1:
            return states[:0]
        matrix, totals = self.operator.cached(
            "exact weights", partial(_exact_weights, self.operator)
        )
        sums = _block_sums(matrix, states, self.blocks)
        assert isinstance(sums, SparseMatrix)
        blocks, totals = self.blocks[states], totals[states]
        sums = select(sums, sums.indices != blocks[sums.rows()])  # the own block gets the rest
        _, firsts, places = np.unique(blocks, return_index=True, return_inverse=True)
        leaders, rows, counts = firsts[places], sums.rows(), np.diff(sums.indptr)

        differs = counts != counts[leaders]
        own = np.flatnonzero(~differs[rows] & (leaders[rows] != rows))
        rows = rows[own]
        other = own + sums.indptr[leaders[rows]] - sums.indptr[rows]
        values = sums.data if totals.dtype != object and totals.max() < 2**31 else None
        values = sums.data.astype(object) if values is None else values
        totals = totals.astype(values.dtype)
        left, right = values[own] * totals[leaders[rows]], values[other] * totals[rows]
        differs[rows[(sums.indices[own] != sums.indices[other]) | self._differ(left, right)]] = True

        states = states[differs][np.argsort(blocks[differs], kind="stable")]
        return self._split(states, np.zeros(len(states) - 1, bool)) if len(states) else states

    def _differ(self, left: Array, right: Array) -> Array:
        differs: Array = np.not_equal(left, right)
        pairs = zip(left[differs].tolist(), right[differs].tolist(), strict=True)
        if self.rtol:
            share = 1 - to_fmpq(self.rtol)
            differs[differs] = [
                sign(a - b * share) < 0 or sign(b - a * share) < 0 for a, b in pairs
            ]
        elif not self.operator.is_rational:  # equal constants may be written differently
            differs[differs] = [not is_zero(a - b) for a, b in pairs]
        return differs
