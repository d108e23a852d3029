"""The second-largest eigenvalue modulus and the spectral gap."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

from flint import acb, acb_mat, arb, fmpq_mat

from markov_exact.arithmetic.arithmetics import RATIONALS, Balls
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import PrecisionTooLow, narrow_interval, read_digits, refine
from markov_exact.arithmetic.values import Number
from markov_exact.chains import graph
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, reduced


def slem(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return the second-largest eigenvalue modulus."""
    return _answer(operator, digits, lambda modulus: modulus)


def spectral_gap(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return ``1 - slem``."""
    return _answer(operator, digits, lambda modulus: 1 - modulus)


def relaxation_time(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return ``1 / spectral_gap``."""
    if _has_no_gap(reduced(operator, Preserves.ENTRIES).small):
        return math.inf
    return _answer(operator, digits, lambda modulus: 1 / (1 - modulus))


def _has_no_gap(operator: TransitionOperator) -> bool:
    return not graph.is_known_primitive(operator) and graph.phases(operator)[0] != [1]


def _answer(operator: TransitionOperator, digits: int | None, of: Callable[[arb], arb]) -> Number:
    small, wanted = reduced(operator, Preserves.ENTRIES).small, read_digits(digits)

    def attempt(bits: int) -> Interval:
        return narrow_interval(of(arb(1) if _has_no_gap(small) else _modulus(small, bits)), wanted)

    result = refine(attempt, wanted, "The second eigenvalue")
    return float(result) if operator.kind is Kind.FLOAT and digits is None else result


def _modulus(operator: TransitionOperator, bits: int) -> arb:
    exact = operator.is_rational and operator.size <= 40
    matrix = operator.dense(RATIONALS if exact else Balls(bits))
    deflated = (matrix[1:, 1:] - matrix[0, 1:]).tolist()
    if not deflated:
        return arb(0)
    try:
        if not exact:
            return reduce(arb.max, map(abs, acb_mat(deflated).eig(multiple=True)))
        roots: list[acb] = []
        for factor, _ in fmpq_mat(deflated).charpoly().factor()[1]:
            *lower, top = factor.coeffs()
            rows = [[int(j == i + 1) for j in range(len(lower))] for i in range(len(lower) - 1)]
            last = [-c / top for c in lower]
            roots += acb_mat([*rows, last]).eig() if rows else [acb(last[0])]
        return reduce(arb.max, map(abs, roots))
    except ValueError:
        raise PrecisionTooLow from None
