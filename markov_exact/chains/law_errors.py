"""How far float laws may be from the truth, in the sum of their entries' errors.

A distance subtracts two laws, so these errors decide how small a one keeps nine digits.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, UNIT_ROUNDOFF, Array
from markov_exact.chains.float_bounds import Bounds
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.propagation import advance_seconds, steps_by_matrix, strides
from markov_exact.chains.recurrence import grounded
from markov_exact.linalg.matrices import SparseMatrix
from markov_exact.linalg.short_sums import dense_roundings, sparse_roundings

_ENTRY_ROUNDINGS = 4  # in a probability: its weight, the row's total and their quotient
_LONGEST_MODEL_SUM = 2000  # terms; larger models are stepped and solved in stages


def advance_errors(chain: TransitionOperator, n_laws: int, steps: list[int]) -> Array:
    """Return the error of laws that `advance` takes to each of the rising `steps` in turn.

    A step never enlarges an earlier error, and each sum is taken to round one way throughout.
    """

    @cache
    def roundings(stride: int) -> int:
        if not stride:
            return 0
        stepping, squaring = advance_seconds(chain, n_laws, stride, FLOATS)
        if squaring < stepping:
            return 2 * stride.bit_length() * (chain.size + _ENTRY_ROUNDINGS)
        return stride * (_step_roundings(chain, n_laws) + _ENTRY_ROUNDINGS)

    return np.cumsum([UNIT_ROUNDOFF * roundings(stride) for stride in strides(steps)])


def _step_roundings(chain: TransitionOperator, n_laws: int) -> int:
    if steps_by_matrix(chain, n_laws):
        return chain.size
    is_full = chain.n_entries >= chain.size**2
    if chain.float_error is not None:  # a model, whose graph may be too large to list
        terms = min(chain.size, _LONGEST_MODEL_SUM)
        return dense_roundings(terms) if is_full else chain.n_entries // chain.size
    if is_full or not isinstance(support := chain.support(), SparseMatrix):
        return dense_roundings(chain.size)
    return sparse_roundings(int(np.bincount(support.indices).max()))


def stationary_error(chain: TransitionOperator) -> float:
    """Return the error of the float stationary law: a solve may lose two roundings a state."""
    terms = chain.size if chain.float_error is None else min(chain.size, _LONGEST_MODEL_SUM)
    return 2 * (terms + _ENTRY_ROUNDINGS) * UNIT_ROUNDOFF


def sharp_stationary(chain: TransitionOperator) -> tuple[Array, float]:
    """Return the stationary law and a proved bound on its error, for about four solves.

    Call it inside ``np.errstate(all="raise")``.
    """
    law = grounded(chain, Bounds(chain, is_rough=True))[0].numerators
    return law.high, float((np.abs(law.low) + law.radius).sum())  # type: ignore[attr-defined]
