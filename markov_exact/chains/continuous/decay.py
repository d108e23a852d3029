"""The gap of a generator: the least decay rate, ``min -Re(eigenvalue)`` over all but one zero."""

from __future__ import annotations

import math

import numpy as np

from markov_exact.arithmetic.answer_form import AnswerForm
from markov_exact.arithmetic.evaluation import FLOAT_DIGITS, evaluate_expression
from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import refuse_symbols
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.passage.stopped import stopped
from markov_exact.chains.spectrum import gap
from markov_exact.chains.structure import graph
from markov_exact.chains.structure.reversibility import is_reversible
from markov_exact.chains.uniformised import Uniformised

_THIN = 32  # entries for each state


def decay_rate(operator: Uniformised, digits: int | None, inverted: bool = False) -> Number:
    """Return the gap, or its inverse. It is 0 with several closed classes."""
    form = AnswerForm.of(operator.kind, digits, FLOAT_DIGITS)
    closed = graph.classes(operator).recurrent()
    if len(closed) > 1 or operator.size == 1:
        is_infinite = inverted == (len(closed) > 1)
        return math.inf if is_infinite else evaluate_expression(ZERO, digits, operator)
    refuse_symbols(
        operator.kind, "The gap, the least of the decay rates,", "pass generator() to sympy"
    )
    rate, sharp = publish(operator.rate), form.digits if form.is_float else form.digits + 1
    # A reversible class of the lazy steps has no negative eigenvalue, so its moduli serve. They
    # have a method of their own only on a thin graph, where reversibility is also quick to test.
    is_thin = operator.n_entries <= _THIN * operator.size
    everywhere = np.ones(operator.size, dtype=bool)
    has_moduli = is_thin and is_reversible(stopped(operator, closed[0], everywhere), 0.0)
    gap_of = gap.spectral_gap if has_moduli else gap.real_gap
    of_steps = gap_of(operator.lazy(), None if form.is_float else sharp)
    if form.is_float and not of_steps:  # below the range of floats, until the rate scales it
        of_steps = gap_of(operator.lazy(), sharp)
    found = Interval(2 * rate) * of_steps
    return form.publish(1 / found if inverted else found)
