import random
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpz

from markov_exact.arithmetic.lowest_terms import LowestTerms
from markov_exact.arithmetic.values import Quotient


def test_entries_are_in_lowest_terms():
    rng = random.Random(1)
    large = rng.getrandbits(900) | 1
    denominator = rng.getrandbits(900) * large * 6**20
    factors = [0, 1, -1, 2**30, 35, large, denominator]
    numerators = [rng.getrandbits(1500) * rng.choice(factors) for _ in range(80)]
    for chosen in (numerators, [x for x in numerators if x % denominator]):
        reducer = LowestTerms.of(Quotient(np.array(list(map(fmpz, chosen))), fmpq(denominator)))
        for index, numerator in enumerate(chosen):
            share = rng.choice([1, 6, 35])
            expected = Fraction(numerator, denominator * share)
            assert reducer.entry(index, share).as_integer_ratio() == expected.as_integer_ratio()


def test_other_values_are_left_alone():
    long = fmpq(3**2000)
    assert LowestTerms.of(Quotient(np.array([fmpz(1)]), fmpq(3))) is None
    assert LowestTerms.of(Quotient(np.array([fmpz(1)]), long / 2)) is None
    assert LowestTerms.of(Quotient(np.array([fmpz(1), float("inf")]), long)) is None
    assert LowestTerms.of(Quotient(np.array([0.5]))) is None
