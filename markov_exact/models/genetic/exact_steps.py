"""One generation in balls or in rationals, at far less than the cost of a plain product."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np
from flint import arb_mat, fmpq, fmpz, fmpz_mat

from markov_exact.arithmetic.arithmetics import RATIONALS, Array, Balls
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.operators import TransitionOperator
from markov_exact.limits import magnitude, require_affordable
from markov_exact.models.genetic.law import Generation
from markov_exact.models.genetic.monomials import monomials

BEYOND_FLOATS = 80  # the working precision for 12 digits


def _arb_mat(table: Array) -> arb_mat:
    return arb_mat(*table.shape, table.ravel().tolist())


class BallStep:
    """The multiset chain in balls, for M > 1. A multiset's chance is a product over its halves."""

    def __init__(self, law: Generation, balls: Balls) -> None:
        self._multisets, self._balls = law.multisets, balls
        self._lists = law.rule.lists(law.multisets.genomes)
        ring, laws, sums = law.child_laws(self._lists.counts, balls)
        self._shares, _ = ring.shares(self._lists, sums)
        first, second = law.multisets.halves
        self._first = monomials(first).of(laws, ring.one)
        seconds = self._first if first == second else monomials(second).of(laws, ring.one)
        self._second = _arb_mat(seconds)

    @staticmethod
    def cost(law: Generation, bits: int) -> tuple[float, float]:
        """Return the rough bytes, and the seconds of one push or pull."""
        multisets, longest = law.multisets, law.rule.longest
        possible = math.comb(2**multisets.L + longest - 1, longest)
        lists = min(multisets.n_blocks * law.rule.most_lists, possible)
        first, second = (half.n_blocks for half in multisets.halves)
        words = bits / 64
        seconds = lists * (first * second * 4e-9 * words + (first + second) * 6e-7)
        return lists * (first + second) * (200 + 40 * words), seconds

    def push(self, masses: Array) -> Array:
        """Return the masses after one step."""
        lists, by_list = self._lists, self._balls.zeros(len(self._first))
        np.add.at(by_list, lists.choices, masses[lists.owners] * self._shares)
        pairs = _arb_mat(self._first.T * by_list) * self._second
        products: Array = np.fromiter(pairs.entries(), object)[self._multisets.pairs_of_halves]
        return np.asarray(products * self._multisets.sizes)

    def pull(self, values: Array) -> Array:
        """Return the expected values after one step."""
        pairs = self._balls.zeros((self._first.shape[1], self._second.ncols()))
        pairs.flat[self._multisets.pairs_of_halves] = values * self._multisets.sizes
        partial = np.fromiter((self._second * _arb_mat(pairs.T)).entries(), object)
        by_list = (partial.reshape(self._first.shape) * self._first).sum(axis=1)
        return np.add.reduceat(by_list[self._lists.choices] * self._shares, self._lists.starts)


def push_in_integers(operator: TransitionOperator, law: Quotient, steps_left: int) -> Quotient:
    """Return a rational law after a step of dense integer weights, over one common denominator.

    Every row has its own total, so the numbers gain thousands of digits with each step, and a gcd
    for each product would cost a hundred times more than the product.
    """

    def prepare() -> tuple[fmpz_mat, fmpz, Array, float]:
        matrix, totals = operator.weights(RATIONALS)
        sums = [fmpz(total) for total in totals.tolist()]
        common = reduce(fmpz.lcm, set(sums))
        scales = np.fromiter((common // total for total in sums), object)
        entry_words = sum(map(fmpz.bit_length, sums)) / len(sums) / 64
        return fmpz_mat(np.asarray(matrix).tolist()), common, scales, entry_words

    weights, common, scales, entry_words = operator.cached("integer step", prepare)
    clearing = reduce(fmpz.lcm, {mass.q for mass in law.numerators})
    masses = np.fromiter(((mass * clearing).p for mass in law.numerators), object) * scales
    denominator = (law.denominator or fmpq(1)).p * clearing * common

    size, growth = operator.size, common.bit_length() / 64 * (steps_left - 1)
    now = denominator.bit_length() / 64
    products = steps_left * size**2 * (now + growth / 2) * (1 + entry_words) * 5e-10
    require_affordable(
        f"An exact run whose fractions reach {magnitude(19 * (now + growth))} digits",
        memory=8 * (now + growth) * (6 * size + 8 * steps_left),
        seconds=products + (size + 4 * steps_left) * 5e-8 * (now + growth) ** 1.4,  # and the gcds
        way_out="pass digits= in place of exact=, or take fewer steps",
    )
    pushed = (fmpz_mat([masses.tolist()]) * weights).entries()
    shared = reduce(fmpz.gcd, pushed, denominator)
    return Quotient(
        np.fromiter((fmpq(x // shared) for x in pushed), object), fmpq(denominator // shared)
    )
