"""The corrected inverse against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from chains import passage_reference as reference

from markov_exact.linalg.deviation import corrected_inverse


@pytest.mark.parametrize("coupling", [1, 1e-3, 1e-6])
def test_the_error_estimate_holds(coupling):
    rng = np.random.default_rng(0)
    high = rng.random((16, 16)) * (np.kron(np.eye(2), np.ones((8, 8))) + coupling)
    low = high * rng.random((16, 16)) * 2.0**-54
    exact = np.frompyfunc(Fraction, 1, 1)
    rows = exact(high) + exact(low)
    rows /= rows.sum(axis=1)[:, None]
    expected = reference.inverse(reference.identity(16) - rows + reference.stationary(rows))
    found, error = corrected_inverse(high, low)
    assert np.all(abs(exact(found) - expected) <= error + abs(expected) * 2.0**-53)
    assert error < 1e-9 * abs(found).max()
