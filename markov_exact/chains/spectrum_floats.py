"""Float estimates of the second-largest modulus, each with the size of its error."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, LOOSE_FLOATS, Array, FloatsExhausted
from markov_exact.arithmetic.interval import Interval
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.spectrum_blocks import ClassBlock, class_blocks
from markov_exact.errors import TooLargeError
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.eigen.estimates import estimate_radius, float_entries, shaken_radius
from markov_exact.linalg.eigen.problem import largest
from markov_exact.linalg.matrices import SparseMatrix, multiply, to_dense

_KRYLOV_FROM_SIZE = 400
_MOST_ENTRIES_STORED = 5 * 10**7
_LARGEST_SHAKEN = 10_000


def float_slems(operator: TransitionOperator) -> Iterator[Interval | None]:
    """Yield ever costlier estimates for a chain with one aperiodic closed class, or Nones."""
    gap = getattr(operator, "unstored_gap", lambda: None)()  # a model's own method
    if gap is not None:
        yield 1 - Interval(gap)
    require_affordable(
        f"The second eigenvalue of {magnitude(operator.size)} states",
        memory=64 * operator.size,
        way_out="use a smaller model",
    )
    yield operator.cached("float slem", partial(_by_classes, operator))
    if operator.size >= _KRYLOV_FROM_SIZE and not operator.is_rounded:
        yield operator.cached("shaken slem", partial(_shaken, operator))


def _by_classes(operator: TransitionOperator) -> Interval | None:
    radii = []
    for block in class_blocks(operator):
        radius = _by_krylov(block) if block.size >= _KRYLOV_FROM_SIZE else _by_lapack(block)
        if radius is None:
            return None
        radii.append(radius)
    return largest(radii)


def _by_lapack(block: ClassBlock) -> Interval | None:
    matrix = float_entries(block.entries)
    if matrix is None:
        return None
    dense = to_dense(matrix, FLOATS)
    if block.size == 1:
        stay = 0 if block.is_stochastic else dense[0, 0]
        return Interval(stay * (1 - 1e-14), stay * (1 + 1e-14))
    return estimate_radius(dense, block.is_stochastic)


def _by_krylov(block: ClassBlock) -> Interval | None:
    from markov_exact.linalg.eigen import krylov  # loads SciPy

    operator, is_whole = block.operator, block.members is None

    def entries() -> SparseMatrix | None:
        if is_whole and operator.n_entries > min(_MOST_ENTRIES_STORED, operator.size**2 // 2):
            return None
        matrix = block.entries(LOOSE_FLOATS)
        return matrix if isinstance(matrix, SparseMatrix) else None

    if is_whole:
        pull, push = (partial(f, arithmetic=LOOSE_FLOATS) for f in (operator.pull, operator.push))
        if (root := _root_of_law(operator)) is not None:
            return krylov.reversible_radius(lambda x: pull(x / root) * root, root, entries)
    else:
        matrix = block.entries(LOOSE_FLOATS)
        pull, push = (partial(multiply, m, arithmetic=LOOSE_FLOATS) for m in (matrix, matrix.T))
    sparse = entries() if block.is_stochastic else None
    if sparse is not None and (found := krylov.symmetrised(sparse)):
        return krylov.reversible_radius(found[0].to_scipy().dot, found[1], entries, found[2])
    return krylov.general_radius(pull, push, block.size, block.is_stochastic)


def _root_of_law(operator: TransitionOperator) -> Array | None:
    """Return the square root of the stationary law, if the model proves detailed balance."""
    try:
        with np.errstate(all="raise"):
            weights = operator.reversible_weights(FLOATS)
            return None if weights is None else np.sqrt(weights / weights.sum())
    except (FloatsExhausted, FloatingPointError):
        return None


def _shaken(operator: TransitionOperator) -> Interval | None:
    """Spare a large dense model the building of its matrix in balls."""
    if operator.n_entries < operator.size**2 or operator.size > _LARGEST_SHAKEN:
        return None
    try:
        return shaken_radius(operator.dense(LOOSE_FLOATS))
    except TooLargeError:
        return None
