"""The distinct energies of a landscape, exactly and in rising order. There may be millions."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cmp_to_key
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import ONE, ZERO, Expression, rational
from markov_exact.arithmetic.signs import sign
from markov_exact.linalg.rounding.error_free import two_sum

# A long integer is a signed top limb and lower limbs of this many bits, each held in an int64.
LIMB_BITS = 40
_FEW_LEVELS = 2**12


def _order(left: Expression, right: Expression) -> int:
    return sign(left - right)


by_value = cmp_to_key(_order)


class FloatPairs(NamedTuple):
    """The numbers ``(high + low) * unit``, good to 2**-100 of the largest; exact if `is_whole`.

    Each `high` is within one rounding of its sum.
    """

    high: Array
    low: Array
    unit: Expression
    is_whole: bool


class Levels(Sequence[Expression]):
    """Distinct constants in rising order."""

    @abstractmethod
    def level(self, rank: int) -> Expression:
        """Return the level of a valid, nonnegative `rank`."""

    @abstractmethod
    def take(self, ranks: Array) -> Levels:
        """Return the levels of some rising ranks."""

    @abstractmethod
    def above_lowest(self) -> Levels:
        """Return each level minus the lowest, which becomes `ZERO` itself."""

    @abstractmethod
    def resolution(self) -> Expression:
        """Return a positive number that no two levels are closer than."""

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return tuple(map(self.level, chosen)) if isinstance(index, slice) else self.level(chosen)

    def distinct_rises(self, start: Array, end: Array) -> tuple[Levels, Array]:
        """Return the distinct values of ``self[end] - self[start]``, and the rank of each pair."""
        pairs, places = rank_integers(start.astype(np.int64) * len(self) + end)
        ends = (divmod(pair, len(self)) for pair in pairs.tolist())
        rises, ranks = rank_constants([self.level(b) - self.level(a) for a, b in ends])
        return rises, ranks[places]

    def floats(self) -> Array:
        """Return each level to a relative error of 8 roundings, where floats can hold it."""
        return LOOSE_FLOATS.array(list(self))

    def balls(self) -> list[arb]:
        """Enclose each level. Call it inside `working_precision`."""
        return list(map(enclose, self))

    def float_pairs(self) -> FloatPairs:
        """Return each level, none being negative, to twice the precision of a float."""
        high = LOOSE_FLOATS.array(list(self))
        rests = [level - rational(near) for level, near in zip(self, high.tolist(), strict=True)]
        return FloatPairs(high, LOOSE_FLOATS.array(rests), ONE, is_whole=False)


class ListedLevels(Levels):
    """Levels of any exact kind, one object each."""

    def __init__(self, values: Iterable[Expression]) -> None:
        self._values = tuple(values)

    def __len__(self) -> int:
        return len(self._values)

    def level(self, rank: int) -> Expression:
        return self._values[rank]

    def take(self, ranks: Array) -> Levels:
        return ListedLevels(map(self.level, ranks.tolist()))

    def above_lowest(self) -> Levels:
        return ListedLevels([ZERO, *(value - self._values[0] for value in self._values[1:])])

    def resolution(self) -> Expression:
        return min((b - a for a, b in pairwise(self._values)), key=by_value, default=ONE)


class IntegerLevels(Levels):
    """Whole multiples of a positive `unit`. Each column of `limbs` is one, top limb first."""

    def __init__(self, limbs: Array, unit: fmpq) -> None:
        self.limbs, self.unit = limbs, unit

    def __len__(self) -> int:
        return int(self.limbs.shape[1])

    def level(self, rank: int) -> Expression:
        total = 0
        for limb in self.limbs[:, rank].tolist():
            total = (total << LIMB_BITS) + limb
        return rational(self.unit * total)

    def take(self, ranks: Array) -> Levels:
        return IntegerLevels(self.limbs[:, ranks], self.unit)

    def above_lowest(self) -> Levels:
        return IntegerLevels(self.limbs - self.limbs[:, :1], self.unit)

    def resolution(self) -> Expression:
        step = int(np.gcd.reduce(np.diff(self.limbs[0]))) if len(self.limbs) == 1 else 1
        return rational(self.unit * (step or 1))

    def distinct_rises(self, start: Array, end: Array) -> tuple[Levels, Array]:
        return rank_multiples([limb[end] - limb[start] for limb in self.limbs], self.unit)

    def balls(self) -> list[arb]:
        totals, unit = np.zeros(len(self), dtype=object), arb(self.unit)
        for limb in self.limbs:
            totals = (totals << LIMB_BITS) + limb.astype(object)
        return [unit * total for total in totals.tolist()]

    @property
    def _suits_floats(self) -> bool:
        return len(self.limbs) <= 3 and bool(fmpq(1, 2**800) < self.unit < 2**800)

    def float_pairs(self) -> FloatPairs:
        if not self._suits_floats:
            return super().float_pairs()
        high, low = np.zeros(len(self)), np.zeros(len(self))
        # Each part is a float exactly, and Knuth's two-sum keeps what adding it rounds away.
        for part in (self.limbs[0] >> LIMB_BITS, self.limbs[0] % 2**LIMB_BITS, *self.limbs[1:]):
            high, lost = two_sum(high * 2.0**LIMB_BITS, part.astype(np.float64))
            high, low = two_sum(high, low * 2.0**LIMB_BITS + lost)
        return FloatPairs(high, low, rational(self.unit), is_whole=bool(high[-1] < 2.0**100))

    def floats(self) -> Array:
        if not self._suits_floats:
            return super().floats()
        # A partial sum is exact, or so large that the next limb cancels almost none of it.
        total = np.zeros(len(self))
        for limb in self.limbs:
            total = total * 2.0**LIMB_BITS + limb
        return total * LOOSE_FLOATS.number(self.unit)


def rank_constants(values: Sequence[Expression]) -> tuple[Levels, Array]:
    """Return the distinct values among exact constants, and the rank of each."""
    levels: list[Expression] = []
    ranks = np.empty(len(values), dtype=np.int64)
    numbers: list[Any] = [value.value for value in values]
    if all(number is not None for number in numbers):  # comparing them is quicker than hashing
        for place in sorted(range(len(values)), key=numbers.__getitem__):
            if not levels or numbers[place] != levels[-1].args[0]:
                levels.append(values[place])
            ranks[place] = len(levels) - 1
        return _compact(levels), ranks
    rank_of = {}
    # Of equal values in several forms the shortest stands for all, whatever the hash seed.
    for value in sorted(sorted(set(values), key=lambda x: (len(str(x)), str(x))), key=by_value):
        if not levels or sign(value - levels[-1]):
            levels.append(value)
        rank_of[value] = len(levels) - 1
    ranks[:] = [rank_of[value] for value in values]
    return _compact(levels), ranks


def _compact(levels: list[Expression]) -> Levels:
    """Return rising levels as multiples of one unit, if they are all small ones."""
    scale = 1
    for level in levels:
        if level.value is None or (scale := math.lcm(scale, int(level.value.q))) > 2**1100:
            return ListedLevels(levels)
    multiples = [int((level.args[0] * scale).p) for level in levels]
    common = math.gcd(*multiples) or 1
    if max(map(abs, multiples), default=0) // common >= 2**59:
        return ListedLevels(levels)
    return IntegerLevels(np.array([[x // common for x in multiples]], int), fmpq(common, scale))


def levels_of_floats(values: Array) -> Levels:
    """Return distinct, rising, finite floats as their exact binary values."""
    if len(values) <= _FEW_LEVELS:
        return _compact(list(map(rational, values.tolist())))
    exponents = np.frexp(values[values != 0])[1]
    lowest, highest = int(exponents.min()) - 53, int(exponents.max())
    if highest - lowest > 59 + 2 * LIMB_BITS:
        return ListedLevels(map(rational, values.tolist()))
    # Scaling by powers of two and splitting off a whole part are exact.
    rest, limbs = np.ldexp(np.abs(values), -lowest - 2 * LIMB_BITS), []
    for _ in range(3):
        fraction, whole = np.modf(rest)
        limbs.append(np.copysign(whole, values).astype(np.int64))
        rest = np.ldexp(fraction, LIMB_BITS)
    return IntegerLevels(np.stack(limbs), fmpq(2) ** lowest)


def rank_integers(values: Array) -> tuple[Array, Array]:
    """Return the distinct values of an integer array, and the rank of each entry."""
    low, high = (int(values.min()), int(values.max())) if values.size else (0, 0)
    if high - low > min(4 * values.size, np.iinfo(values.dtype).max):
        return np.unique(values, return_inverse=True)
    offsets = values - low
    present = np.zeros(high - low + 1, dtype=bool)
    present[offsets] = True
    distinct = np.flatnonzero(present)
    rank_of = np.zeros(len(present), dtype=np.min_scalar_type(len(distinct)))
    rank_of[distinct] = np.arange(len(distinct))
    return distinct + low, rank_of[offsets]


def rank_multiples(limbs: list[Array], unit: fmpq) -> tuple[Levels, Array]:
    """Return the distinct values among long integers times `unit`, and the rank of each.

    The arrays of `limbs`, top limb first, are used up. The top one must stay below 2**61.
    """
    if len(limbs) == 1 or not len(limbs[0]):
        distinct, ranks = rank_integers(limbs[0])
        return IntegerLevels(distinct.astype(np.int64)[None], unit), ranks
    for place in range(len(limbs) - 1, 0, -1):
        limbs[place - 1] += limbs[place] >> LIMB_BITS
        limbs[place] &= 2**LIMB_BITS - 1
    order = _rising_order(limbs)
    is_new = np.zeros(len(order), dtype=bool)
    for place, limb in enumerate(limbs):
        limbs[place] = ordered = limb[order]
        is_new[1:] |= ordered[1:] != ordered[:-1]
    ranks = np.empty(len(order), dtype=np.uint32)
    ranks[order] = np.cumsum(is_new, dtype=np.uint32)
    is_new[0] = True
    return IntegerLevels(np.stack([limb[is_new] for limb in limbs]), unit), ranks


def _rising_order(limbs: list[Array]) -> Array:
    """Sort by the leading 62 bits, and by the others only where those tie."""
    spare = min(LIMB_BITS, 62 - int(max(limbs[0].max(), -limbs[0].min())).bit_length())
    leading = (limbs[0] << spare) + (limbs[1] >> (LIMB_BITS - spare))
    order: Array = np.argsort(leading)
    leading = leading[order]
    ties = np.flatnonzero(leading[1:] == leading[:-1])
    if any(np.any(limb[order[ties]] != limb[order[ties + 1]]) for limb in limbs[1:]):
        is_tied = np.zeros(len(order), dtype=bool)
        is_tied[ties] = is_tied[ties + 1] = True
        tied = order[is_tied]
        order[is_tied] = tied[np.lexsort([limb[tied] for limb in reversed(limbs)])]
    return order
