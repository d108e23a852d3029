"""Detailed balance, and the chain run backwards."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from flint import nmod

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    FUNCTIONS,
    LOOSE_FLOATS,
    RATIONALS,
    SMALLEST_FLOAT,
    Arithmetic,
    Array,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import Inputs, evaluate, exact_arithmetic
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Quotient
from markov_exact.caching import cached_property
from markov_exact.chains.float_bounds import Bounds
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.partitions import first_states
from markov_exact.chains.passage.recurrence import grounded
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.stationary.balance import invariant_masses, require_past
from markov_exact.chains.structure import graph
from markov_exact.chains.structure.rounded_input import (
    SCREEN_ERROR,
    decide,
    has_exact_floats,
    on_support,
    screen,
)
from markov_exact.chains.structure.special_values import require_false_throughout
from markov_exact.errors import NoUniqueAnswerError, UndecidedError
from markov_exact.limits import watched
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    row_sums,
    stored_values,
    with_values,
)
from markov_exact.linalg.powers.rounded_laws import LIFT
from markov_exact.linalg.rounding.float_step import compounded

_PRIME = 2**62 - 57
_FEW_CYCLES = 100
_TIE = 1e-9  # of a tolerance; it covers the rounding of the defects and of their sums


def is_reversible(operator: TransitionOperator, rtol: float | None = None) -> bool:
    """Return whether some positive weights satisfy detailed balance.

    With `rtol`, the two ways round a cycle may differ in probability by that much for each step.
    """
    # P[x, y] = R[X, Y] / |Y| makes the flows of P those of R, divided by |X| |Y|.
    small = reduced(operator, Preserves.ENTRIES).small
    with np.errstate(all="ignore"):
        cheapest = FUNCTIONS if small.kind is Kind.SYMBOLIC else LOOSE_FLOATS
        if small.reversible_weights(cheapest) is not None:
            return True
    if not small.is_positive and not _has_symmetric_support(small):
        return False
    cycles = _Cycles(small)
    if decide(cycles.balance, small, rtol, "whether the chain is reversible"):
        return True
    require_false_throughout(cycles.imbalances, small, "The chain is reversible")
    return False


def _has_symmetric_support(operator: TransitionOperator) -> bool:
    support = graph.edges(operator)
    turned = support.T
    return np.array_equal(support.indptr, turned.indptr) and np.array_equal(
        support.indices, turned.indices
    )


class _Cycles:
    """Kolmogorov's criterion, on the cycles that single edges close in a spanning forest.

    The support must be symmetric. Edges are positions among the stored entries.
    """

    def __init__(self, operator: TransitionOperator) -> None:
        self.operator = operator
        support = graph.edges(operator)
        self.sources, self.targets = support.rows(), support.indices
        self.opposite = support.with_data(np.arange(len(self.sources))).T.data
        if operator.is_positive:  # the forest is a star
            self.depths = np.minimum(np.arange(operator.size), 1.0)
        else:
            self.depths = graph.depths(support, first_states(graph.classes(operator).of_state))
        descends = self.depths[self.targets] == self.depths[self.sources] + 1
        parents = np.full(operator.size, -1)
        parents[self.targets[descends]] = self.sources[descends]
        in_tree = parents[self.targets] == self.sources
        tree = np.flatnonzero(in_tree)
        self.tree = tree[np.argsort(self.depths[self.targets[tree]])]  # parents come first
        self.closing = np.flatnonzero(
            (self.sources < self.targets) & ~in_tree & ~in_tree[self.opposite]
        )
        ends = self.sources[self.closing], self.targets[self.closing]
        self.lengths = self.depths[ends[0]] + self.depths[ends[1]] + 1  # by way of the root

    def balance(self, rtol: float) -> bool:
        """Return whether every cycle is as likely both ways, to within `rtol` for each step."""
        if not len(self.closing):
            return True
        defects, errors = self._rough_defects
        if np.any(np.abs(defects) > rtol * self.lengths + errors):
            return False
        if not rtol:
            return self._balances_exactly()
        # An error above `rtol` makes the way over its edge and back a negative cycle.
        may_fit = np.isfinite(defects).all() and errors.max() <= rtol
        if may_fit and self._fit(defects, rtol, -errors):
            return True
        defects = self._sharp_defects()
        if self._fit(defects, rtol * (1 - _TIE), -_TIE * np.abs(defects)):
            return True
        if self._fit(defects, rtol * (1 + _TIE), _TIE * np.abs(defects)):
            raise UndecidedError("A cycle misses its balance by just rtol; pass another value.")
        return False

    def imbalances(self) -> Array:
        """Return, exactly, by what share each cycle is more likely one way than the other."""
        forth, back = self._exact_flows()
        return np.asarray((forth - back) / back)

    def _fit(self, defects: Array, rtol: float, leeway: Array) -> bool:
        """Return whether every cycle, of the forest or not, is within `rtol` for each step.

        That is so just if none is negative where an edge weighs `rtol` plus its defect, which
        Bellman and Ford's relaxation tells. A closing edge gets its `leeway` too.
        """
        weights = np.full(len(self.sources), rtol)
        weights[self.closing] += leeway + defects
        weights[self.opposite[self.closing]] += leeway - defects
        least, floor = np.zeros(self.operator.size), 2 * weights.clip(max=0).sum()
        for _ in watched(range(self.operator.size + 1)):
            reached = least[self.sources] + weights
            if np.all(reached >= least[self.targets]):
                return True
            np.minimum.at(least, self.targets, reached)
            if least.min() < floor:  # no path without a cycle is so light
                break
        return False

    def _flows(
        self, rates: Array, potentials: Array, step: np.ufunc, back: np.ufunc, stride: int = 1
    ) -> Array:
        """Fill in `potentials` along the forest; return both flows over the closing edges."""
        ratios = back(rates[self.tree], rates[self.opposite[self.tree]])
        for parent, child, ratio in zip(
            self.sources[self.tree].tolist(), self.targets[self.tree].tolist(), ratios, strict=True
        ):
            potentials[child] = step(potentials[parent], ratio)
        edges = np.stack([closing := self.closing[::stride], self.opposite[closing]])
        flows: Array = step(potentials[self.sources[edges]], rates[edges])
        return flows

    @cached_property
    def _rough_defects(self) -> tuple[Array, Array]:
        """Return the logarithm of each cycle's ratio, NaN if out of range, and its error."""
        operator, is_exact = self.operator, has_exact_floats(self.operator)
        if is_exact:  # row totals cancel round a cycle, so the weights serve, however small
            rates = on_support(operator, operator.weights(FLOATS).matrix).data
        else:
            rates = np.abs(screen(operator).data)
        # Powers of two are summed apart, exactly, so that tiny rates have no larger an error.
        mantissas, exponents = np.frexp(np.where(rates > 0, rates, np.nan))
        potentials = np.zeros(operator.size)
        twos = np.subtract(*self._flows(exponents, np.zeros_like(potentials), np.add, np.subtract))
        rest = np.subtract(*self._flows(np.log(mantissas), potentials, np.add, np.subtract))
        # A step takes two logarithms and two sums, each rounded once or twice.
        # Joining the parts rounds four times more, where the result is below 1 and so matters.
        error = compounded(roundings=12) * (1 + np.nanmax(np.abs(potentials), initial=1))
        error += 0 if is_exact else SCREEN_ERROR
        return rest + twos * np.log(2), error * self.lengths

    def _differ_modulo_a_prime(self, rates: Array, stride: int = 1) -> bool:
        """Look for a cycle out of balance without its exact products, which grow with each step."""
        one, used = nmod(1, _PRIME), np.append(self.tree, self.closing[::stride])
        used, residues = np.append(used, self.opposite[used]), np.empty(len(rates), object)
        with suppress(ZeroDivisionError):  # the prime divides a rate, and so tells nothing
            residues[used] = np.fromiter((one * x for x in RATIONALS.array(rates[used])), object)
            ones = np.full(self.operator.size, one)
            forth, back = self._flows(residues, ones, np.multiply, np.divide, stride)
            return bool(np.any(forth != back))
        return False

    @cached_property
    def _exact_rates(self) -> Array:
        # The weights serve as well as the probabilities: row totals cancel round a cycle.
        weights = self.operator.weights(exact_arithmetic(self.operator)).matrix
        return on_support(self.operator, weights).data

    def _exact_flows(self) -> Array:
        arithmetic = exact_arithmetic(self.operator)
        ones = arithmetic.full(self.operator.size, 1)
        return self._flows(arithmetic.array(self._exact_rates), ones, np.multiply, np.divide)

    def _balances_exactly(self) -> bool:
        operator = self.operator
        given = operator.entries if has_exact_floats(operator) else None
        rates = self._exact_rates if given is None else on_support(operator, given).data
        if np.array_equal(rates, rates[self.opposite]):
            return True
        # Rounding unbalances most cycles, so a few nearly always tell.
        strides = dict.fromkeys([1 + len(self.closing) // _FEW_CYCLES, 1])
        if operator.is_rational and any(self._differ_modulo_a_prime(rates, x) for x in strides):
            return False
        forth, back = self._exact_flows()
        return all(is_zero(forth[k] - back[k]) for k in np.flatnonzero(forth != back))

    def _sharp_defects(self) -> Array:
        """Return the `_rough_defects`, each to nine digits of itself."""
        excess = self.imbalances()

        def logarithms(balls: Arithmetic) -> Array:
            return np.fromiter((ball.log1p() for ball in balls.array(excess)), object)

        return evaluate(logarithms, Inputs(Kind.FLOAT, False), cancels=True).numerators


def time_reversal(operator: TransitionOperator) -> TransitionOperator:
    """Return the chain with entries ``pi[y] P[y, x] / pi[x]``, class by class."""
    require_past(operator)
    return operator.reversal_of or Reversed(operator)


class Reversed(TransitionOperator):
    """The time reversal of a chain without transient states."""

    def __init__(self, parent: TransitionOperator) -> None:
        super().__init__(parent.size, parent.kind, parent.is_rational)
        self.parent = self.reversal_of = parent
        self.is_positive, self.is_primitive = parent.is_positive, parent.is_primitive
        self.is_rounded = parent.is_rounded

    @property
    def n_entries(self) -> int:
        return self.parent.n_entries

    def as_float(self) -> Reversed:
        return Reversed(self.parent.as_float())

    def reductions(self) -> Sequence[Reduction]:
        # Where entries depend on the blocks alone, so do the reversed ones.
        return self.cached(
            "reductions",
            lambda: [
                replace(reduction, small=Reversed(reduction.small))
                for reduction in self.parent.reductions()
                if Preserves.ENTRIES in reduction.preserves
            ],
        )

    def reversible_weights(self, arithmetic: Arithmetic) -> Array | None:
        return self.parent.reversible_weights(arithmetic)

    def known_law(self, subset: Array, arithmetic: Arithmetic) -> Quotient:
        return self.parent.stationary(subset, arithmetic)

    def solve(
        self, subset: Array, rhs: Array, arithmetic: Arithmetic, *, transposed: bool = False
    ) -> Quotient:
        if not arithmetic.is_exact:
            return super().solve(subset, rhs, arithmetic, transposed=transposed)
        # The matrix is the parent's transpose, scaled by the law. The parent's entries are short.
        masses = arithmetic.array(invariant_masses(self.parent, arithmetic)[subset])
        scale = (1 / masses if transposed else masses).reshape(-1, *[1] * (rhs.ndim - 1))
        found = self.parent.solve(subset, rhs * scale, arithmetic, transposed=not transposed)
        return Quotient(found.numerators / scale, found.denominator)

    def _support(self) -> Matrix:
        return self.parent.support().T

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        if isinstance(arithmetic, Floats):
            return Weights(self._rounded_once(arithmetic), np.ones(self.size))
        flows = self._flows(arithmetic)
        return Weights(flows, row_sums(flows, arithmetic))

    def _rounded_once(self, floats: Floats) -> Matrix:
        # Nine digits of the law would not do, since a solve or many steps magnify the error.
        gives_up = suppress(FloatsExhausted, FloatingPointError, NoUniqueAnswerError)
        with gives_up, np.errstate(all="raise"):
            return self._from_double_doubles()
        return super()._rounded_once(floats)

    def _from_double_doubles(self) -> Matrix:
        """Return the nearest floats, from a law that float solves and their residuals prove."""
        law: Any = grounded(self.parent, Bounds(self.parent, is_rough=False))[0].numerators
        with np.errstate(under="ignore"):
            pattern, entries = self.parent.split_matrix()
        n_positive = np.count_nonzero(stored_values(self.parent.support()))
        if np.count_nonzero(entries.high > SMALLEST_FLOAT * LIFT) < n_positive:
            raise FloatsExhausted
        targets = pattern.indices if isinstance(pattern, SparseMatrix) else slice(None)
        flows = entries * law.moved(partial(by_row, pattern)) / law[targets]
        turned = with_values(pattern, flows.rounded(16) / LIFT).T
        return turned if isinstance(turned, SparseMatrix) else np.ascontiguousarray(turned)

    def _flows(self, arithmetic: Arithmetic) -> Matrix:
        """Return the stationary flows turned round, at any scale within each class."""
        matrix, totals = self.parent.weights(arithmetic)
        scales = invariant_masses(self.parent, arithmetic) / arithmetic.array(totals)
        values = stored_values(matrix)
        values = values.astype(object) if arithmetic == RATIONALS else values
        flows = with_values(matrix, values * by_row(matrix, scales))
        return flows.T if isinstance(flows, SparseMatrix) else np.ascontiguousarray(flows.T)
