"""Compiled passes over the single-bit flips of many states, `WIDTH` states at a time.

Each kernel is compiled for one form of `Gates`. Array lengths are multiples of `WIDTH`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.compiled import compiled
from markov_exact.models.annealing.gates import (
    CAPPED_EXP,
    CAPPED_RATIO,
    LOGISTIC,
    SHARE,
    STEP,
    Direction,
)
from markov_exact.models.annealing.lanes import (
    WIDTH,
    WIDTH_BITS,
    at_most,
    equal_to,
    exp,
    fill,
    gather,
    load,
    look_up,
    minimum,
    prefetch,
    store,
    swap_1,
    swap_2,
    swap_4,
    swap_8,
    swap_16,
)

_AHEAD = 8 * WIDTH


@compiled(forceinline=True)
def _own(form: int, key: Any, bounds: Array, ranks: Array, x: int) -> Any:
    """Return what a state's neighbours are compared with."""
    if form == STEP:
        return gather(bounds, ranks, x)
    return fill(1.0) / key if form == CAPPED_RATIO else key


@compiled()
def _far_chance(is_capped: bool, rises: Any, key: Any, own: Any) -> Any:
    one, (slope, high, low) = fill(1.0), rises
    rise = (look_up(high, key) - look_up(high, own)) + (look_up(low, key) - look_up(low, own))
    power = exp(fill(-slope if is_capped else slope) * rise)
    return minimum(power, one) if is_capped else one / (one + power)


@compiled(forceinline=True)
def _chance(form: int, rises: Any, key: Any, own: Any) -> Any:
    one = fill(1.0)
    if form == STEP:
        return at_most(key, own)
    if form == CAPPED_RATIO:
        return minimum(key * own, one)
    if form == SHARE:
        return key / (key + own)
    return _far_chance(form == CAPPED_EXP, rises, key, own)


@compiled(forceinline=True)
def _term(form: int, refusing: bool, rises: Any, key: Any, own: Any, value: Any) -> Any:
    if not refusing:
        return _chance(form, rises, key, own) * value
    if form == SHARE or form == LOGISTIC:  # noqa: SIM109
        return _chance(form, rises, own, key)
    return fill(1.0) - _chance(form, rises, key, own)


@compiled(forceinline=True)
def _corner(tile: int, run: int, low: int, high: int) -> int:
    """Return the first state of a tile."""
    return ((tile >> (low - run)) << high) + ((tile & ((1 << (low - run)) - 1)) << run)


@compiled(forceinline=True)
def _offset(place: int, run: int, low: int) -> int:
    """Return how far the state at a place in a tile is from the first."""
    return (place & ((1 << run) - 1)) + ((place >> run) << low)


@cache
def sweep(form: int, refusing: bool) -> Callable[..., None]:
    """Return the kernel that adds up, for each x, ``chance(y) values[y] / L`` over its flips y.

    If `refusing`, it adds up the chances of refusal instead, and ignores `values` and `stays`.
    A pass covers the bits from `low` to `high`. It copies `tiles` of states that differ in those
    and in the `run` lowest bits to `scratch`, which stays in cache. The pass from bit 0 starts
    `out` at ``stays * values``; another adds to it. Keys are by level unless `by_string`.
    """

    @compiled()
    def kernel(
        direction: Direction,
        by_string: bool,
        ranks: Array,
        stays: Array,
        values: Array,
        out: Array,
        scratch: tuple[Array, Array],
        bits: tuple[int, int, int, int],
        tiles: tuple[int, int],
    ) -> None:
        (keys, bounds, rises), (L, run, low, high) = direction, bits
        near_keys, near_values = scratch
        tile_bits, share = run + high - low, fill(1.0 / L)
        for tile in range(tiles[0], tiles[1]):
            corner, next_corner = _corner(tile, run, low, high), _corner(tile + 1, run, low, high)
            for i in range(0, 1 << tile_bits, WIDTH):
                x = corner + _offset(i, run, low)
                store(near_keys, i, load(keys, x) if by_string else gather(keys, ranks, x))
                if not refusing:
                    store(near_values, i, load(values, x))
            for i in range(0, 1 << tile_bits, WIDTH):
                x = corner + _offset(i, run, low)
                # Memory works on what comes next while this tile is added up.
                if by_string:
                    prefetch(keys, x - corner + next_corner)
                else:
                    prefetch(ranks, x - corner + next_corner)
                if not refusing:
                    prefetch(values, x - corner + next_corner)
                soon = corner + _offset(i + _AHEAD, run, low)
                prefetch(out, soon)
                if low == 0 and not refusing:
                    prefetch(stays, soon)
                key, value = load(near_keys, i), load(near_values, i)
                own = _own(form, key, bounds, ranks, x)
                if low == 0:
                    total = (
                        _term(form, refusing, rises, swap_1(key), own, swap_1(value))
                        + _term(form, refusing, rises, swap_2(key), own, swap_2(value))
                        + _term(form, refusing, rises, swap_4(key), own, swap_4(value))
                        + _term(form, refusing, rises, swap_8(key), own, swap_8(value))
                        + _term(form, refusing, rises, swap_16(key), own, swap_16(value))
                    )
                    rest = fill(0.0) if refusing else load(stays, x) * value
                else:
                    total, rest = fill(0.0), load(out, x)
                for bit in range(max(run, WIDTH_BITS), tile_bits):
                    key, value = load(near_keys, i ^ (1 << bit)), load(near_values, i ^ (1 << bit))
                    total = total + _term(form, refusing, rises, key, own, value)
                store(out, x, total * share + rest)

    return kernel


@compiled()
def link(
    strings: Array, block_of: Array, place_of: Array, ranks: Array, places: Array, levels: Array
) -> None:
    """Fill in, by [group, bit, lane], the place and the level of each flip of each string.

    An empty `block_of` means that each string is its own block.
    """
    for first in range(0, len(strings), WIDTH):
        for bit in range(places.shape[1]):
            for lane in range(min(WIDTH, len(strings) - first)):
                flipped = strings[first + lane] ^ (1 << bit)
                block = np.int64(block_of[flipped]) if len(block_of) else np.int64(flipped)
                places[first // WIDTH, bit, lane] = place_of[block]
                levels[first // WIDTH, bit, lane] = ranks[block]


@cache
def step_linked(form: int) -> Callable[..., None]:
    """Return the kernel that pushes `values` along `link`s, and notes each chance of leaking.

    The last of `values` is 0 and stands for every state that is not linked.
    """

    @compiled()
    def kernel(
        leaving: Direction,
        arriving: Direction,
        ranks: Array,
        places: Array,
        levels: Array,
        values: Array,
        out: Array,
        leaks: Array,
        groups: tuple[int, int],
    ) -> None:
        L, outside = places.shape[1], len(values) - 1
        (out_keys, out_bounds, out_rises), (in_keys, in_bounds, in_rises) = leaving, arriving
        count = fill(float(L))
        for x in range(groups[0] * WIDTH, groups[1] * WIDTH, WIDTH):
            out_own = _own(form, gather(out_keys, ranks, x), out_bounds, ranks, x)
            in_own = _own(form, gather(in_keys, ranks, x), in_bounds, ranks, x)
            arrived = staying = leaking = fill(0.0)
            for edge in range(x * L, (x + WIDTH) * L, WIDTH):
                chance = _chance(form, out_rises, gather(out_keys, levels, edge), out_own)
                staying = staying + (fill(1.0) - chance)
                leaking = leaking + chance * equal_to(places, edge, outside)
                chance = _chance(form, in_rises, gather(in_keys, levels, edge), in_own)
                arrived = arrived + chance * gather(values, places, edge)
            store(out, x, (arrived + staying * load(values, x)) / count)
            store(leaks, x, leaking / count)

    return kernel


@cache
def link_chances(form: int) -> Callable[..., Array]:
    """Return the kernel that gives the chance of each of the `link`s."""

    @compiled()
    def kernel(direction: Direction, ranks: Array, levels: Array) -> Array:
        keys, bounds, rises = direction
        chances, L = np.empty(levels.shape), levels.shape[1]
        for x in range(0, len(ranks), WIDTH):
            own = _own(form, gather(keys, ranks, x), bounds, ranks, x)
            for edge in range(x * L, (x + WIDTH) * L, WIDTH):
                store(chances, edge, _chance(form, rises, gather(keys, levels, edge), own))
        return chances

    return kernel


@compiled()
def pack(
    entries: Array, columns: Array, order: Array, starts: Array, packed: Array, places: Array
) -> None:
    """Copy the nonzero entries of the rows in `order` to [group, entry, lane], from `starts`."""
    for i in range(len(order)):
        slot = starts[i // WIDTH] + i % WIDTH
        for j in range(entries.shape[1]):
            if entries[order[i], j] != 0:
                packed[slot], places[slot] = entries[order[i], j], columns[order[i], j]
                slot += WIDTH


@compiled()
def step_packed(
    starts: Array, packed: Array, places: Array, values: Array, place_of: Array
) -> Array:
    """Return the product of a matrix from `pack` with `values`; row i went to ``place_of[i]``."""
    sums, out = np.empty((len(starts) - 1) * WIDTH), np.empty(len(values))
    for group in range(len(starts) - 1):
        total = fill(0.0)
        for slot in range(starts[group], starts[group + 1], WIDTH):
            total = total + load(packed, slot) * gather(values, places, slot)
        store(sums, group * WIDTH, total)
    for i in range(len(out)):
        out[i] = sums[place_of[i]]
    return out
