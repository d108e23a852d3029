"""The stationary law to any number of digits: corrections in floats, residuals in balls.

The proof needs no matrix. Let x be positive, with the residual r = x R - x, and let a be its
heaviest state. Adding the rate r[y] / x[y] from y to a where r[y] > 0, and -r[y] / x[a] from a to y
elsewhere, makes x exactly stationary. Every entry of R is at least m = min(mu, 1 - mu)**(L*M), so
no rate grows by a factor above 1 + e, where e = max(|r| / x) / m. Masses are sums over spanning
trees, so up to a common factor the true ones lie between x (1 - n e) and x.
"""

from __future__ import annotations

import math

import numpy as np
from flint import arb, arb_mat

from markov_exact.arithmetic.arithmetics import Array, Balls, FloatsExhausted
from markov_exact.arithmetic.precision import working_precision
from markov_exact.models.genetic.large.excursions import Excursions
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.monomials import monomials

_SPARE_BITS = 32  # of those by which the working precision exceeds the digits asked for
_GUARD_BITS = 24
_BITS_A_ROUND, _LEAST_GAIN = 38, 2**8


class BallStep:
    """One generation in balls. A multiset's chance is a product over its two halves."""

    def __init__(self, law: Generation, balls: Balls) -> None:
        self._multisets, self._balls = law.multisets, balls
        self._lists = law.rule.lists(law.multisets.genomes)
        ring, laws, sums = law.child_laws(self._lists.counts, balls)
        self._shares, _ = ring.shares(self._lists.weights, sums, self._lists.starts)
        first, second = law.multisets.halves
        self._first = monomials(first).of(laws, ring.one)
        seconds = self._first if first == second else monomials(second).of(laws, ring.one)
        self._second = arb_mat(*seconds.shape, seconds.ravel().tolist())

    def push(self, masses: Array) -> Array:
        """Return the masses after one step."""
        lists, by_list = self._lists, self._balls.zeros(len(self._first))
        np.add.at(by_list, lists.choices, masses[lists.owners] * self._shares)
        weighed = self._first.T * by_list
        pairs = arb_mat(*weighed.shape, weighed.ravel().tolist()) * self._second
        products: Array = np.fromiter(pairs.entries(), object)[self._multisets.pairs_of_halves]
        return np.asarray(products * self._multisets.sizes)


def _lost_bits(law: Generation) -> int:
    """Return a whole number that is at least log2(n / m)."""
    balls, multisets = Balls(64), law.multisets
    with working_precision(balls.bits):
        least = balls.smallest(balls.array([law.mu.exact(), 1 - law.mu.exact()]))
        bits = (-least.log() / arb(2).log() * multisets.L * multisets.M).upper()
    if not bits < 2**30:
        raise FloatsExhausted
    return math.ceil(float(bits)) + 1 + multisets.n_blocks.bit_length()


def cost(law: Generation, bits: int) -> tuple[float, float]:
    """Return the rough bytes and seconds of `refined`."""
    multisets, longest = law.multisets, law.rule.longest
    possible = math.comb(2**multisets.L + longest - 1, longest)
    lists = min(multisets.n_blocks * law.rule.most_lists, possible)
    first, second = (half.n_blocks for half in multisets.halves)
    precision = bits + _lost_bits(law)
    words = precision / 64
    push = lists * (first * second * 4e-9 * words + (first + second) * 6e-7)
    return lists * (first + second) * (200 + 40 * words), (1 + precision / _BITS_A_ROUND) * push


def refined(law: Generation, excursions: Excursions, bits: int) -> Array:
    """Return balls in the proportions of the stationary law, from excursions with one anchor."""
    lost, weights = _lost_bits(law), excursions.visits
    balls = Balls(bits + lost + _GUARD_BITS)
    with working_precision(balls.bits):
        step, masses = BallStep(law, balls), balls.array(weights[:, 0])
        before = arb.pos_inf()
        while all(mass > 0 for mass in masses):
            relative = step.push(masses) / masses - 1
            error = max(each.abs_upper() for each in relative)
            spread = error * arb(2) ** lost
            if spread < arb(2) ** (_SPARE_BITS - bits) and all(map(arb.is_finite, relative)):
                return np.asarray(masses * arb(1, spread.upper()))
            if not error * _LEAST_GAIN < before:
                break
            residual = excursions.away((relative / error).astype(float)[:, None] * weights)
            change = excursions.away(excursions.correction(residual, weights, 1e-12))
            masses = np.frompyfunc(arb.mid, 1, 1)(masses + balls.array(change[:, 0]) * error)
            before = error
    raise FloatsExhausted("the chain mixes too slowly for corrections in floats")
