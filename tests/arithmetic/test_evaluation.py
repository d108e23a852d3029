"""The kind of an answer, and how balls around zero are settled."""

import numpy as np
import pytest

from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind


def roots(arithmetic):
    """Return sqrt(2)**2 - 2 and sqrt(2), which only balls can compute."""
    root = arithmetic.number(2).sqrt()
    return np.array([root * root - 2, root])


@pytest.mark.parametrize("kind", [Kind.RATIONAL, Kind.IRRATIONAL, Kind.FLOAT])
def test_a_formula_with_roots_has_its_zeros_settled_by_another(kind):
    inputs = Inputs(kind, is_rational=True).irrational()
    found = evaluate(roots, inputs, 20, zeros=lambda exact: exact.array([0, 1]))
    zero, root = found.entry(0), found.entry(1)
    assert isinstance(zero, Interval)
    assert zero.low == zero.high == 0
    assert root.low**2 < 2 < root.high**2
