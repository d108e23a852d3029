"""One generation from its matrix, for the models whose step does not factor in floats."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import FLOATS, LOOSE_FLOATS, Array, Balls, FloatsExhausted
from markov_exact.arithmetic.precision import working_precision
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.short_sums import dense_roundings, vector_times
from markov_exact.models.genetic.candidates import Lists
from markov_exact.models.genetic.large.steps import (
    SCALE,
    SCALE_BITS,
    GenerationStep,
    sparse_product,
)
from markov_exact.models.genetic.law import Generation, mixed, watching_range
from markov_exact.models.genetic.monomials import monomials
from markov_exact.models.genetic.populations import SMALLER_OR_SAMPLED

_FACTORED_UP_TO, _SMALL_POPULATION = 5000, 16
_BALLS = Balls(256)
_CACHED_ENTRIES = 2**15

# Mantissas from 1/2 to 1, and their exponents.
_Split = tuple[Bounded, Array]


class StoredStep(GenerationStep):
    """The matrix times `SCALE`. Exponents are kept apart until each entry is complete."""

    @np.errstate(under="ignore")
    def __init__(self, law: Generation) -> None:
        multisets = law.multisets
        size, L, M = multisets.n_blocks, multisets.L, multisets.M
        require_affordable(
            f"The matrix of {magnitude(size)} multisets",
            memory=16 * size**2,
            way_out="only built-in lists with M up to about 57 do without it, so "
            + SMALLER_OR_SAMPLED,
        )
        law.require_buildable(size, FLOATS)
        self.scaled = np.empty((size, size))
        # Excursions of a small population are short, so a hundred pushes replace an elimination.
        self.repays_factoring = size <= _FACTORED_UP_TO or M > _SMALL_POPULATION
        # The best candidate alone gives each genome a weight of min(mu, 1 - mu)**L. If that is
        # far above the underflow threshold, all that underflows costs less than one rounding.
        rarer = LOOSE_FLOATS.array([law.mu.exact(), 1 - law.mu.exact()]).min()
        floats = LOOSE_FLOATS if rarer > 2.0 ** (-900 / L) else FLOATS
        # Powers magnify the roundings of a child's law, so high ones are taken in double-doubles.
        is_sharp = M > _SMALL_POPULATION
        roundings = 2 ** (L + 1) + law.rule.most_lists + 4 if is_sharp else law.entry_roundings + M
        super().__init__(law, roundings + dense_roundings(size))
        self.precise_rounding += size**2 * 2.0**-103  # that of `Bounded.sum`
        for part, lists in law.rule.chunks(multisets.genomes, max(1, size // 8)):
            checkpoint()
            if is_sharp:
                rows = np.hstack([x for _, x in _laws(law, lists.counts, lambda x: x.high)]).T
            else:
                with watching_range(floats):
                    laws = law.child_laws(lists.counts, floats)[1]
                rows = monomials(multisets).multinomial(laws, SCALE_BITS)
            self.scaled[part] = mixed(lists, _shares(lists).high, rows, LOOSE_FLOATS)

    def apply(self, columns: Array, *, push: bool) -> Array:
        checkpoint()
        return np.asarray(vector_times(columns.T, self.scaled if push else self.scaled.T).T / SCALE)

    def apply_precisely(self, columns: Array, *, push: bool) -> Bounded:
        lists = self.law.rule.lists(self.law.multisets.genomes)
        shares, n_lists = _shares(lists), len(lists.counts)
        operand, width = Bounded.of(columns), columns.shape[1]
        result = Bounded.of(np.zeros((self.size if push else n_lists, width)))
        if push:
            operand = sparse_product(shares, lists.choices, lists.owners, n_lists, operand)
        for part, laws in _laws(self.law, lists.counts, lambda x: x):
            for column in range(width):
                if push:
                    result[:, column] += (laws * operand[part, column]).sum(axis=1)
                else:
                    result[part, column] = (laws * operand[:, column, None]).sum()
        if not push:
            result = sparse_product(shares, lists.owners, lists.choices, self.size, result)
        return result.moved(lambda part: part / SCALE)


def _shares(lists: Lists) -> Bounded:
    """Return the chance of each list. It has no `SCALE` to keep it in range."""
    totals = lists.totals[lists.owners]
    if totals.max() < 2**53:
        return Bounded.of(lists.weights) / totals
    with working_precision(_BALLS.bits):
        return Bounded.of_balls(_BALLS.array(lists.weights) / _BALLS.array(totals))


def _ldexp(numbers: Any, powers: Array | int) -> Any:
    if isinstance(numbers, Bounded):
        return numbers.moved(lambda part: np.ldexp(part, powers))
    return np.ldexp(numbers, powers)


def _split(balls: Array) -> _Split:
    """Return positive balls with one rounding, however small or large they are."""
    mantissas, exponents = Bounded.of(np.zeros(balls.shape)), np.empty(balls.shape, int)
    for index, ball in np.ndenumerate(balls):
        digits, power = ball.mid().man_exp()
        if ball.rel_accuracy_bits() < 110 or abs(power) > 2**30:
            raise FloatsExhausted("a transition probability is too hard to round")
        exponents[index] = exponent = int(power) + digits.bit_length()
        mantissa = ball.mid() * arb(2) ** -exponent
        mantissas.high[index] = high = float(mantissa)
        mantissas.low[index] = float(mantissa - high)
    return mantissas, exponents


def _powers(mantissas: Bounded, exponents: Array, highest: int) -> _Split:
    """Return the powers from 0 to `highest`, along a new first axis."""
    shape = (highest + 1, *exponents.shape)
    powers, shifts = Bounded.of(np.ones(shape)), np.zeros(shape, int)
    powers[1], shifts[1], known = mantissas, exponents, 1
    while known < highest:
        count = min(known, highest - known)
        old, new = slice(1, count + 1), slice(known + 1, known + count + 1)
        products = powers[old] * powers[known]
        carries = np.frexp(products.high)[1]
        powers[new], shifts[new] = _ldexp(products, -carries), shifts[old] + shifts[known] + carries
        known += count
    return powers, shifts


def _laws(
    law: Generation, counts: Array, kept: Callable[[Bounded], Any]
) -> Iterator[tuple[slice, Any]]:
    """Yield, for a few lists at a time, a column of `SCALE` times the law of their children.

    An entry is a product of powers and of a count, of which the `kept` parts are multiplied.
    """
    multisets = law.multisets
    with working_precision(_BALLS.bits):
        chances, exponents = _split(law.child_laws(counts, _BALLS)[1].T)
        sizes, size_exponents = _split(_BALLS.array(multisets.sizes)[:, None])
    width = max(1, _CACHED_ENTRIES // multisets.n_blocks)
    for start in range(0, len(counts), width):
        checkpoint()
        part = slice(start, start + width)
        powers, shifts = _powers(chances[:, part], exponents[:, part], multisets.M)
        entries, bits = kept(sizes), size_exponents + SCALE_BITS
        for genomes, repeats in zip(*(table.T for table in multisets.runs), strict=True):
            entries = entries * kept(powers)[repeats, genomes]
            bits = bits + shifts[repeats, genomes]
        yield part, _ldexp(entries, bits)
