"""Put a user's chain on bit strings, such as a proposal or a selection step, in counting order."""

from __future__ import annotations

from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import Arithmetic, Array
from markov_exact.chains.input.alignment import positions
from markov_exact.chains.operators import DerivedOperator, TransitionOperator, Weights
from markov_exact.chains.states import BitStrings, NumberedStates, States
from markov_exact.chains.stored import StoredOperator
from markov_exact.linalg.matrices import Matrix, submatrix


def in_counting_order(
    operator: TransitionOperator, names: States, strings: BitStrings, what: str
) -> TransitionOperator:
    """Return the operator whose states, `names`, are sorted as the equally many `strings` are.

    A name is a string, with or without bars between its words, or its number in counting order.
    """
    if isinstance(names, BitStrings | NumberedStates):
        return operator
    numbers, unbarred = NumberedStates(strings.size), BitStrings(strings.length)
    spelling = next((x for x in (numbers, unbarred) if all(map(x.__contains__, names))), strings)
    order = np.argsort(positions(names, spelling, what))
    if np.array_equal(order, np.arange(len(order))):
        return operator
    if operator.entries is not None:
        return StoredOperator.like(operator, submatrix(operator.entries, order, order))
    weights, support = partial(_weights, operator, order), partial(_support, operator, order)
    return DerivedOperator(operator, operator.size, weights, support)


def _weights(operator: TransitionOperator, order: Array, arithmetic: Arithmetic) -> Weights:
    matrix, totals = operator.weights(arithmetic)
    return Weights(submatrix(matrix, order, order), totals[order])


def _support(operator: TransitionOperator, order: Array) -> Matrix:
    return submatrix(operator.support(), order, order)
