"""Compare a traced formula with real calls of the function.

One that keeps state, asks for its argument's type or catches an error is not what was traced.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.precision import working_precision
from markov_exact.models.quantum.samples import SAMPLES
from markov_exact.models.quantum.series import TIME
from markov_exact.models.quantum.tracing import OPERATIONS

_UFUNCS = {name: ufunc for ufunc, name in OPERATIONS.items()}
_FIXED_SHARES, _OFFSET = (0.137, 0.779), 0.382  # away from round times, where formulas are 0/0
_SUSPECTS = 4
# Balls of so few bits are wider than the rounding of floats in the same operations.
_ROUGH_BITS = 48


def agrees(
    formula: Expression, value: Callable[[float], float], start: fmpq, end: fmpq, total: fmpq
) -> bool:
    """Return whether a function has a formula's values on one branch, but for rounding.

    It is called as densely as if it were sampled, so tracing sees no less than sampling does.
    """
    first, length = float(start), float(end - start)
    if end - start <= total / 2**44:
        # Floats cannot be sure of so short a branch, but it must be one that some float takes:
        # none lies between t <= 0.3 and 10 * t > 3.
        near = {first, float((start + end) / 2), float(end)}
        return any(_is_rounding(formula, time, value(time), 0) for time in near)
    count = int((SAMPLES * (end - start) / total).floor())
    times = first + length * np.append(_FIXED_SHARES, (np.arange(count) + _OFFSET) / count)
    values = np.array([value(time) for time in times.tolist()])
    with np.errstate(all="ignore"):
        misfits = np.abs(_estimates(formula, times) - values)
        relative = misfits / (values + 1e-300)
    # Balls are slow, so they judge only where floats differ most. A NaN sorts last.
    worst = [np.argsort(x)[-_SUSPECTS:] for x in (misfits, relative)]
    places = {*range(len(_FIXED_SHARES)), *(i for i in np.concatenate(worst) if misfits[i] != 0)}
    return all(_is_rounding(formula, times[i], values[i], values.max()) for i in places)


def _estimates(formula: Expression, times: Array) -> Array:
    found: Array = formula.fold(
        lambda node: times if node.op == "symbol" else float(enclose(node)),
        lambda op, *parts: _UFUNCS[op](*parts),
    )
    return found


def _is_rounding(formula: Expression, time: float, value: float, greatest: float) -> bool:
    """Return whether rounding explains a value, and has left it a resemblance to the formula."""
    misfit = abs(enclose(formula, {TIME: arb(time)}) - arb(value))
    with working_precision(_ROUGH_BITS):
        rough = enclose(formula, {TIME: arb(time, time / 2**_ROUGH_BITS)})
    rounding = float(rough.rad()) + value / 2**44 + 1e-300 if rough.is_finite() else np.inf
    return bool(misfit <= arb(min(rounding, 1e-6 * max(value, greatest) + 1e-12)))
