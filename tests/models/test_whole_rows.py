"""A row of mutants by its recurrence, against the exact convolution."""

import pytest

from markov_exact.arithmetic.arithmetics import RATIONALS, Balls
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import working_precision
from markov_exact.models.evolutionary.flips import IndependentFlips, ResampledFlips


@pytest.mark.parametrize("kind", [IndependentFlips, ResampledFlips])
@pytest.mark.parametrize("mu", ["1/101", "1/2", "9/10", "1e-9"])
def test_a_long_row_of_balls_is_narrow_and_right(kind, mu):
    flips = kind(101, read_number(mu))
    for ones in (0, 1, 30, 101):
        _, exact = flips.ones_after(ones, 101, RATIONALS)
        with working_precision(100):
            _, balls = flips.ones_after(ones, 101, Balls(100))
        with working_precision(400):
            assert all(x.contains(y) for x, y in zip(balls, exact, strict=True))
        assert min(x.rel_accuracy_bits() for k, x in enumerate(balls) if k != ones) > 85
