"""Reference data and comparisons shared by the tests."""

import json
from fractions import Fraction
from pathlib import Path

import mpmath
import pytest
from flint import fmpq, fmpz

import markov_exact as mx

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
QVBS = ROOT.parent / "shared" / "qvbs"

GOLDEN = json.loads((REFERENCE / "golden.json").read_text())["instances"]
# flint reads integers past Python's 4,300-digit limit.
HARD_CHAINS = json.loads(
    (REFERENCE / "hard_chains.json").read_text(), parse_int=lambda text: int(fmpz(text))
)

each_hard_chain = pytest.mark.parametrize("case", HARD_CHAINS, ids=lambda case: case["name"])


def slow(*values):
    """Return a case of a parametrised test that only `-m slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def slow_among(values, *costly):
    """Return the values of one parameter, with the costly ones left to `-m slow`."""
    assert all(value in values for value in costly)
    return [slow(value) if value in costly else value for value in values]


def seeds(quick, total):
    """Return `total` seeds, of which the default run takes the first `quick`."""
    return [*range(quick), *map(slow, range(quick, total))]


def fraction(text):
    """Read a fraction of any length, or a decimal."""
    if "." in text or "e" in text:
        return Fraction(text)
    value = fmpq(text)
    return Fraction(int(value.p), int(value.q))


def random_rows(rng, size, density=1.0, largest=20):
    """Return a stochastic matrix of Fractions, drawn with the `random.Random` given."""
    rows = []
    for _ in range(size):
        weights = [rng.randint(1, largest) * (rng.random() < density) for _ in range(size)]
        weights[rng.randrange(size)] += 1
        rows.append([Fraction(weight, sum(weights)) for weight in weights])
    return rows


def as_fraction(value):
    """Return the exact value of a Fraction, a float, an mpf or text."""
    if isinstance(value, mpmath.mpf):
        return Fraction(*mpmath.libmp.to_rational(value._mpf_))
    return fraction(value) if isinstance(value, str) else Fraction(value)


def assert_digits(result, expected, digits=9):
    """Check a float, or both ends of an Interval, against a value known to more digits."""
    expected = as_fraction(expected)
    if isinstance(result, float) and abs(expected) < 2.3e-308 and result == 0:
        return
    ends = (result.lower, result.upper) if isinstance(result, mx.Interval) else (result,)
    for end in ends:
        assert abs(as_fraction(end) - expected) <= abs(expected) / 10**digits, str(result)
