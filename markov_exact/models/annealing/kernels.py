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
from markov_exact.models.annealing.gates import CAPPED_EXP, CAPPED_RATIO, LOGISTIC, SHARE, STEP
from markov_exact.models.annealing.lanes import (
    WIDTH,
    WIDTH_BITS,
    at_most,
    equal_to,
    exp,
    fill,
    gather,
    load,
    minimum,
    store,
    swap_1,
    swap_2,
    swap_4,
    swap_8,
    swap_16,
)


@compiled(forceinline=True)
def _own(form: int, key: Any, bounds: Array, ranks: Array, x: int) -> Any:
    """Return what a state's neighbours are compared with."""
    if form == STEP:
        return gather(bounds, ranks, x)
    return fill(1.0) / key if form == CAPPED_RATIO else key


@compiled(forceinline=True)
def _chance(form: int, slope: float, key: Any, own: Any) -> Any:
    one = fill(1.0)
    if form == STEP:
        return at_most(key, own)
    if form == CAPPED_RATIO:
        return minimum(key * own, one)
    if form == SHARE:
        return key / (key + own)
    power = exp(fill(slope) * (own - key if form == CAPPED_EXP else key - own))
    return minimum(power, one) if form == CAPPED_EXP else one / (one + power)


@compiled(forceinline=True)
def _term(form: int, refusing: bool, slope: float, key: Any, own: Any, value: Any) -> Any:
    if not refusing:
        return _chance(form, slope, key, own) * value
    if form == SHARE or form == LOGISTIC:  # noqa: SIM109
        return _chance(form, slope, own, key)
    return fill(1.0) - _chance(form, slope, key, own)


@cache
def sweep(form: int, refusing: bool) -> Callable[..., None]:
    """Return the kernel that adds up, for each x, ``chance(y) values[y] / L`` over its flips y.

    If `refusing`, it adds up the chances of refusal instead, and ignores `values` and `stays`.
    A pass covers the bits from `low` to `high`. It copies `tiles` of states that differ in those
    and in the `run` lowest bits to `scratch`, which stays in cache. The pass from bit 0 starts
    `out` at ``stays * values``; another adds to it.
    """

    @compiled()
    def kernel(
        slope: float,
        keys: Array,
        bounds: Array,
        ranks: Array,
        stays: Array,
        values: Array,
        out: Array,
        scratch: tuple[Array, Array],
        bits: tuple[int, int, int, int],
        tiles: tuple[int, int],
    ) -> None:
        L, run, low, high = bits
        near_keys, near_values = scratch
        tile_bits, share = run + high - low, fill(1.0 / L)
        for tile in range(tiles[0], tiles[1]):
            corner = ((tile >> (low - run)) << high) + ((tile & ((1 << (low - run)) - 1)) << run)
            for i in range(0, 1 << tile_bits, WIDTH):
                x = corner + (i & ((1 << run) - 1)) + ((i >> run) << low)
                store(near_keys, i, gather(keys, ranks, x))
                if not refusing:
                    store(near_values, i, load(values, x))
            for i in range(0, 1 << tile_bits, WIDTH):
                x = corner + (i & ((1 << run) - 1)) + ((i >> run) << low)
                key, value = load(near_keys, i), load(near_values, i)
                own = _own(form, key, bounds, ranks, x)
                if low == 0:
                    total = (
                        _term(form, refusing, slope, swap_1(key), own, swap_1(value))
                        + _term(form, refusing, slope, swap_2(key), own, swap_2(value))
                        + _term(form, refusing, slope, swap_4(key), own, swap_4(value))
                        + _term(form, refusing, slope, swap_8(key), own, swap_8(value))
                        + _term(form, refusing, slope, swap_16(key), own, swap_16(value))
                    )
                    rest = fill(0.0) if refusing else load(stays, x) * value
                else:
                    total, rest = fill(0.0), load(out, x)
                for bit in range(max(run, WIDTH_BITS), tile_bits):
                    key, value = load(near_keys, i ^ (1 << bit)), load(near_values, i ^ (1 << bit))
                    total = total + _term(form, refusing, slope, key, own, value)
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
        slope: float,
        leaving: tuple[Array, Array],
        arriving: tuple[Array, Array],
        ranks: Array,
        places: Array,
        levels: Array,
        values: Array,
        out: Array,
        leaks: Array,
        groups: tuple[int, int],
    ) -> None:
        L, outside = places.shape[1], len(values) - 1
        count, (out_keys, out_bounds), (in_keys, in_bounds) = fill(float(L)), leaving, arriving
        for x in range(groups[0] * WIDTH, groups[1] * WIDTH, WIDTH):
            out_own = _own(form, gather(out_keys, ranks, x), out_bounds, ranks, x)
            in_own = _own(form, gather(in_keys, ranks, x), in_bounds, ranks, x)
            arrived = staying = leaking = fill(0.0)
            for edge in range(x * L, (x + WIDTH) * L, WIDTH):
                chance = _chance(form, slope, gather(out_keys, levels, edge), out_own)
                staying = staying + (fill(1.0) - chance)
                leaking = leaking + chance * equal_to(places, edge, outside)
                chance = _chance(form, slope, gather(in_keys, levels, edge), in_own)
                arrived = arrived + chance * gather(values, places, edge)
            store(out, x, (arrived + staying * load(values, x)) / count)
            store(leaks, x, leaking / count)

    return kernel


@cache
def link_chances(form: int) -> Callable[..., Array]:
    """Return the kernel that gives the chance of each of the `link`s."""

    @compiled()
    def kernel(slope: float, keys: Array, bounds: Array, ranks: Array, levels: Array) -> Array:
        chances, L = np.empty(levels.shape), levels.shape[1]
        for x in range(0, len(ranks), WIDTH):
            own = _own(form, gather(keys, ranks, x), bounds, ranks, x)
            for edge in range(x * L, (x + WIDTH) * L, WIDTH):
                store(chances, edge, _chance(form, slope, gather(keys, levels, edge), own))
        return chances

    return kernel
