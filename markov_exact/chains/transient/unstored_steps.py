"""A deviation's step, and the stationary law, from a model's own step that needs no matrix."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, FloatsExhausted
from markov_exact.chains.operators import TransitionOperator
from markov_exact.errors import TooLargeError
from markov_exact.limits import checkpoint
from markov_exact.linalg.matrices import stored_values
from markov_exact.linalg.powers.columns import Columns, column_norm
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.error_free import two_sum
from markov_exact.linalg.rounding.float_step import UPWARD, FloatStep, compounded
from markov_exact.linalg.rounding.norms import SLACK

_MOST_CORRECTIONS, _CORRECTED = 3000, 2.0**-22


def pushed(step: FloatStep, is_sharp: bool, deviation: Columns) -> Columns:
    """Return the deviation a step later. A split one needs a step that has a `split_push`."""
    if deviation.head is not None:
        parts = two_sum(stored_values(deviation.head), stored_values(deviation.tail))
        moved, error = _split_pushed(step, Bounded(*parts, np.zeros_like(parts[0])))
        return Columns.split(moved.high, moved.low, deviation.error + error)
    values = deviation.values
    image, rounding = (
        step.sharp_push(values) if is_sharp else (step.push(values), step.mass_rounding)
    )
    error = deviation.error + rounding * deviation.size + step.size * step.underflow(3)
    return Columns.plain(image, error * SLACK)


def _split_pushed(step: FloatStep, masses: Bounded) -> tuple[Bounded, float]:
    """Return the image of midpoints whose norm is at most 3, and its error in norm."""
    found = step.split_push(masses.high)
    assert found is not None
    high, low, rounding = found
    low = low + step.push(masses.low)
    error = rounding * column_norm(masses.high) + step.mass_rounding * column_norm(masses.low)
    error += compounded(roundings=2) * column_norm(low) + 3 * step.size * step.underflow(3)
    return Bounded(*two_sum(high, low), np.zeros_like(low)), error * SLACK


def refined_law(chain: TransitionOperator) -> Columns | None:
    """Return a model's own stationary law in split floats, if its step is that precise.

    Let x have the residual r = x P - x, and let h be the mean times to some state a. Off a, x is
    a multiple of pi less r N, where N 1 = h. That multiple is within ``|r| h`` of the sum of x.
    """
    step, own = chain.float_step(), chain.cached("float stationary", chain.float_stationary)
    if own is None or (found := step.split_push(guess := own[0][:, None])) is None:
        return None
    if (times := chain.unstored_times(np.arange(chain.size) == guess.argmax())) is None:
        return None
    term, change = found[0] - guess + found[1], np.zeros_like(guess)
    negligible = _CORRECTED * column_norm(term)
    for _ in range(_MOST_CORRECTIONS):
        checkpoint()
        change, term = change + term, step.push(term)
        if not column_norm(term) > negligible:
            break
    law = Bounded.of(guess) + change
    law = law / law.sum()
    law = Bounded(law.high, law.low, np.zeros_like(guess))
    image, error = _split_pushed(step, law)
    residual, excess = column_norm((image - law).upper()) + error, (law.sum() - 1).upper()[0]
    with suppress(FloatsExhausted, FloatingPointError, TooLargeError), np.errstate(all="raise"):
        longest = float(times(FLOATS).max()) * UPWARD  # it has nine digits
        with np.errstate(under="ignore"):
            if (error := (2 * longest * residual + excess) * SLACK) < own[1]:
                return Columns.split(law.high, law.low, error)
    return None
