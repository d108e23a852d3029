"""Return times, Kemeny's constant and the fundamental matrix of a chain that recurs.

The last two come from N, the expected visits before one recurrent state, the ground, is hit.
"""

from __future__ import annotations

import math

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    UNIT_ROUNDOFF,
    Arithmetic,
    Array,
    Balls,
    Floats,
    FloatsExhausted,
    Scalar,
)
from markov_exact.arithmetic.evaluation import evaluate, evaluate_number
from markov_exact.arithmetic.precision import is_narrow, working_precision
from markov_exact.arithmetic.values import Number, Quotient, publish_array
from markov_exact.chains import graph, passage_enclosure
from markov_exact.chains.absorption import with_step_zero
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.passage import BlockValues
from markov_exact.chains.passage_system import FLOAT_TOLERANCE, cancels, difference
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.screening import has_exact_floats
from markov_exact.chains.stationary import only_recurrent_class
from markov_exact.chains.structure import is_irreducible
from markov_exact.errors import NoUniqueAnswerError
from markov_exact.linalg.deviation import corrected_inverse
from markov_exact.linalg.matrices import require_dense_fits, stored_values, to_dense, with_values

_TWO_PART_BITS = 160


def mean_return_times(operator: TransitionOperator, digits: int | None) -> BlockValues:
    """Return 1 over each state's stationary mass in its own class (Kac), or infinity."""
    reduction = reduced(operator, Preserves.STATIONARY)
    small = reduction.small

    def compute(arithmetic: Arithmetic) -> Array:
        times = np.full(small.size, math.inf, dtype=arithmetic.dtype)
        sizes = arithmetic.array(reduction.partition.sizes)
        for members in graph.classes(small).recurrent():
            masses = small.stationary(members, arithmetic).divided() if len(members) > 1 else 1
            times[members] = sizes[members] / masses
        return times

    return evaluate(compute, operator, digits, what="A return time"), reduction.partition


def grounded(operator: TransitionOperator, arithmetic: Arithmetic) -> tuple[Array, Array]:
    """Return the stationary law, and all states but a recurrent one.

    Where numbers are rounded that is the likeliest state, so that the least cancels later.
    """
    members = only_recurrent_class(operator)
    law = arithmetic.zeros(operator.size)
    if isinstance(arithmetic, Balls) and passage_enclosure.suits(len(members), arithmetic):
        # The law is in proportion to the visits between two returns to any one state.
        first, rest = members[0], members[1:]
        columns, chances = operator.row(first, arithmetic)
        law[columns] = chances
        law[rest] = passage_enclosure.solve(operator, rest, law[rest], arithmetic, True).divided()
        law[first] = arithmetic.number(1)
        law /= law.sum()
    else:
        law[members] = operator.stationary(members, arithmetic).divided()
    ground = members[0 if arithmetic.is_exact else np.argmax(law[members].astype(float))]
    return law, np.delete(np.arange(operator.size), ground)


def kemeny_constant(operator: TransitionOperator, digits: int | None) -> Number:
    """Return the expected steps to a state drawn from the stationary law, 0 if already there."""
    if not is_irreducible(operator):
        raise NoUniqueAnswerError(
            "The chain is not irreducible, so the time to a stationary target depends on the "
            "start; build the chain of one of its recurrent_classes()."
        )
    small = reduced(operator, Preserves.ENTRIES).small

    def compute(arithmetic: Arithmetic) -> Scalar:
        # It is the sum of 1 / (1 - eigenvalue), and a reduction drops only eigenvalues 0.
        dropped = arithmetic.number(operator.size - small.size)
        if small.size == 1:
            return dropped
        require_dense_fits(small.size, 2 * small.size, arithmetic)
        law, others = grounded(small, arithmetic)
        visits, scale = small.solve(others, arithmetic.identity(len(others)), arithmetic)
        parts = np.array([np.trace(visits), (law[others] * visits.sum(axis=1)).sum()])
        trace, mean_time = Quotient(parts.astype(arithmetic.dtype), scale).divided()
        return difference(trace + dropped, mean_time, arithmetic, small.size)

    return evaluate_number(compute, operator, digits, what="Kemeny's constant")


def ergodic_fundamental_matrix(operator: TransitionOperator, digits: int | None) -> Array:
    """Return ``(I - P + 1 pi)**-1``."""
    reduction = reduced(operator, Preserves.ENTRIES)
    small = reduction.small
    require_dense_fits(operator.size, operator.size, FLOATS)

    def compute(arithmetic: Arithmetic) -> Quotient:
        require_dense_fits(small.size, 12 * small.size, arithmetic)
        law, others = grounded(small, arithmetic)
        visits = arithmetic.zeros((small.size, small.size))
        if len(others):
            solution = small.solve(others, arithmetic.identity(len(others)), arithmetic)
            visits[np.ix_(others, others)] = solution.divided()
        # Z = (I - 1 pi) N (I - 1 pi) + 1 pi, with the terms of each sign added up first.
        times = visits.sum(axis=1)
        plus = visits + law * ((law * times).sum() + 1)
        minus = np.multiply.outer(times, law) + (law[:, None] * visits).sum(axis=0)
        step_zero = np.eye(small.size, dtype=bool) & (not reduction.is_trivial)  # lifted apart
        minus[step_zero] += 1
        entries = plus - minus
        if isinstance(arithmetic, Floats) and (lost := cancels(plus, minus, small.size)).any():
            corrected, error = corrected_inverse(*_weights_in_two_parts(small))
            entries[lost] = (corrected - step_zero)[lost]
            errors = error + UNIT_ROUNDOFF * step_zero[lost]
            if not np.all(np.abs(entries[lost]) * FLOAT_TOLERANCE > errors):
                raise FloatsExhausted("a difference cancels")
        return Quotient(entries)

    if reduction.is_trivial:
        return publish_array(evaluate(compute, operator, digits, what="The fundamental matrix"))
    partition = reduction.partition
    return with_step_zero(compute, operator, partition, partition.assignment(), digits)


def _weights_in_two_parts(operator: TransitionOperator) -> tuple[Array, Array]:
    """Return two float matrices whose sum is the weights to about 106 bits."""
    if has_exact_floats(operator):
        weights = to_dense(operator.weights(FLOATS).matrix, FLOATS)
        return weights, np.zeros_like(weights)
    with working_precision(_TWO_PART_BITS):
        matrix = operator.probabilities(Balls(_TWO_PART_BITS))
        balls = stored_values(matrix)
        high = balls.astype(float)
        if not all(is_narrow(ball, 32) for ball in balls.flat):
            raise FloatsExhausted
        low = (balls - high.astype(object)).astype(float)
    return to_dense(with_values(matrix, high), FLOATS), to_dense(with_values(matrix, low), FLOATS)
