"""Compiled passes over the single-bit flips of many states, `WIDTH` states at a time.

Each kernel is compiled for one form of `Gates`. Array lengths are multiples of `WIDTH`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.compiled import compiled, in_threads
from markov_exact.linalg.simd import (
    WIDTH,
    WIDTH_BITS,
    at_most,
    equal_to,
    fill,
    gather,
    load,
    prefetch,
    store,
    swap_1,
    swap_2,
    swap_4,
    swap_8,
    swap_16,
)
from markov_exact.models.annealing.acceptance_tables import CAPPED_EXP, STEP, FlipDirection
from markov_exact.models.annealing.chances import (
    MOVING,
    REFUSING,
    both_ways,
    split,
    split_slope,
    term,
    two_terms,
)

_AHEAD = 8 * WIDTH


def in_spans(work: Callable[[tuple[int, int]], None], count: int, threaded: bool) -> None:
    """Call `work` on spans that cover ``range(count)``, one for each thread if `threaded`."""
    if threaded:
        in_threads(lambda part, parts: work((count * part // parts, count * (part + 1) // parts)))
    else:
        work((0, count))


@compiled(forceinline=True)
def _corner(tile: int, run: int, low: int, high: int) -> int:
    """Return the first state of a tile."""
    return ((tile >> (low - run)) << high) + ((tile & ((1 << (low - run)) - 1)) << run)


@compiled(forceinline=True)
def _offset(place: int, run: int, low: int) -> int:
    """Return how far the state at a place in a tile is from the first."""
    return (place & ((1 << run) - 1)) + ((place >> run) << low)


@compiled(forceinline=True)
def _state(keys: Array, extras: Array, values: Array, place: int) -> tuple[Any, Any, Any]:
    return load(keys, place), load(extras, place), load(values, place)


@cache
def sweep(form: int, mode: int, is_split: bool) -> Callable[..., None]:
    """Return the kernel that adds up, for each x, ``chance(y) values[y] / L`` over its flips y.

    A pass covers the bits from `low` to `high`. It copies `tiles` of states that differ in those
    and in the `run` lowest bits to `scratch`, which stays in cache. The pass from bit 0 starts
    `out` at ``stays * values``; another adds to it. Keys are by level unless `by_string`.
    `REFUSING` adds up the chances of refusal instead, and ignores `values` and `stays`.
    `BOTH` works out `stays` as it goes, and takes a form on heights. Such a form needs an
    exponential for each flip, or if it `is_split` only for each state.
    """
    has_extras, has_values = form >= CAPPED_EXP, mode != REFUSING

    @compiled()
    def kernel(
        direction: FlipDirection,
        by_string: bool,
        ranks: Array,
        stays: Array,
        values: Array,
        out: Array,
        scratch: tuple[Array, Array, Array],
        bits: tuple[int, int, int, int],
        tiles: tuple[int, int],
    ) -> None:
        (keys, extras, slope), (L, run, low, high) = direction, bits
        near_keys, near_values, near_extras = scratch
        tile_bits, share = run + high - low, fill(1.0 / L)
        for tile in range(tiles[0], tiles[1]):
            corner, next_corner = _corner(tile, run, low, high), _corner(tile + 1, run, low, high)
            for i in range(0, 1 << tile_bits, WIDTH):
                x = corner + _offset(i, run, low)
                key = load(keys, x) if by_string else gather(keys, ranks, x)
                if has_extras:
                    extra = load(extras, x) if by_string else gather(extras, ranks, x)
                    if is_split:
                        key, extra = split(split_slope(form, mode, slope), key, extra)
                    store(near_extras, i, extra)
                store(near_keys, i, key)
                if has_values:
                    store(near_values, i, load(values, x))
            for i in range(0, 1 << tile_bits, WIDTH):
                x = corner + _offset(i, run, low)
                # Memory works on what comes next while this tile is added up.
                if by_string:
                    prefetch(keys, x - corner + next_corner)
                    if has_extras:
                        prefetch(extras, x - corner + next_corner)
                else:
                    prefetch(ranks, x - corner + next_corner)
                if has_values:
                    prefetch(values, x - corner + next_corner)
                soon = corner + _offset(i + _AHEAD, run, low)
                prefetch(out, soon)
                if low == 0 and mode == MOVING:
                    prefetch(stays, soon)
                key, extra, value = _state(near_keys, near_extras, near_values, i)
                own = gather(extras, ranks, x) if form == STEP else key
                here = (slope, own, fill(1.0) / key, extra, value)
                total, rest = fill(0.0), fill(0.0)
                if low == 0:
                    one = (swap_1(key), swap_1(extra), swap_1(value))
                    two = (swap_2(key), swap_2(extra), swap_2(value))
                    four = (swap_4(key), swap_4(extra), swap_4(value))
                    eight = (swap_8(key), swap_8(extra), swap_8(value))
                    sixteen = (swap_16(key), swap_16(extra), swap_16(value))
                    total = (
                        two_terms(form, mode, is_split, here, one, two)
                        + two_terms(form, mode, is_split, here, four, eight)
                        + term(form, mode, is_split, here, sixteen)
                    )
                    rest = load(stays, x) * value if mode == MOVING else rest
                else:
                    rest = load(out, x)
                bit = 1 << max(run, WIDTH_BITS)
                while 2 * bit < 1 << tile_bits:
                    one = _state(near_keys, near_extras, near_values, i ^ bit)
                    two = _state(near_keys, near_extras, near_values, i ^ (2 * bit))
                    total, bit = total + two_terms(form, mode, is_split, here, one, two), 4 * bit
                if bit < 1 << tile_bits:
                    one = _state(near_keys, near_extras, near_values, i ^ bit)
                    total = total + term(form, mode, is_split, here, one)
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

    The last of `values` is 0 and stands for every state that is not linked. Linked steps take
    `STEP` or a form on heights.
    """

    @compiled()
    def kernel(
        leaving: FlipDirection,
        arriving: FlipDirection,
        ranks: Array,
        places: Array,
        levels: Array,
        values: Array,
        out: Array,
        leaks: Array,
        groups: tuple[int, int],
    ) -> None:
        L, outside = places.shape[1], len(values) - 1
        (keys, extras, slope), count = leaving, fill(float(L))
        for x in range(groups[0] * WIDTH, groups[1] * WIDTH, WIDTH):
            # For STEP, the bounds of leaving and of arriving; else the two parts of the height.
            first = gather(extras if form == STEP else keys, ranks, x)
            second = gather(arriving.extras, ranks, x)
            arrived = staying = leaking = fill(0.0)
            for edge in range(x * L, (x + WIDTH) * L, WIDTH):
                key = gather(keys, levels, edge)
                if form == STEP:
                    forth, back = at_most(key, first), at_most(fill(0.0) - key, second)
                else:
                    rise = key - first + (gather(extras, levels, edge) - second)
                    forth, back = both_ways(form, slope, rise)
                staying = staying + (fill(1.0) - forth)
                leaking = leaking + forth * equal_to(places, edge, outside)
                arrived = arrived + back * gather(values, places, edge)
            store(out, x, (arrived + staying * load(values, x)) / count)
            store(leaks, x, leaking / count)

    return kernel


@cache
def link_chances(form: int) -> Callable[..., Array]:
    """Return the kernel that gives the chance of each of the `link`s."""

    @compiled()
    def kernel(direction: FlipDirection, ranks: Array, levels: Array) -> Array:
        keys, extras, slope = direction
        chances, L = np.empty(levels.shape), levels.shape[1]
        for x in range(0, len(ranks), WIDTH):
            own, own_extra = gather(keys, ranks, x), gather(extras, ranks, x)
            for edge in range(x * L, (x + WIDTH) * L, WIDTH):
                key = gather(keys, levels, edge)
                if form == STEP:
                    store(chances, edge, at_most(key, own_extra))
                else:
                    rise = key - own + (gather(extras, levels, edge) - own_extra)
                    store(chances, edge, both_ways(form, slope, rise)[0])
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
