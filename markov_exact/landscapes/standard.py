"""The test functions of evolutionary computation, as energies to be minimised."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.expression import ONE, ZERO, Expression, rational
from markov_exact.arithmetic.input.parameters import called
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.arithmetic.signs import sign
from markov_exact.chains.input.alignment import full_vector
from markov_exact.chains.states import NumberedStates
from markov_exact.errors import InputError
from markov_exact.landscapes.block_landscape import MAX_LENGTH, BlockLandscape
from markov_exact.landscapes.blocks import ByLeadingOnes, ByOnes
from markov_exact.landscapes.landscape import MAX_BITS, Landscape
from markov_exact.landscapes.levels import rank_constants, rank_multiples
from markov_exact.landscapes.terms import read_constant
from markov_exact.limits import require_affordable, watched, whole_number

_NK_STEPS = 1000


def _length(L: int, least: int = 1) -> int:
    return whole_number("L", L, least, MAX_LENGTH)


def _of_ones(L: int, energy: Callable[[int], Any], kind: Kind = Kind.RATIONAL) -> Landscape:
    energies = [energy(ones) for ones in range(L + 1)]
    if all(type(x) is int for x in energies):
        return BlockLandscape(ByOnes(L), *rank_multiples([np.array(energies)], fmpq(1)), kind)
    return BlockLandscape(ByOnes(L), *rank_constants([ZERO + x for x in energies]), kind)


def unitation(L: int, energy_of_ones: Any) -> Landscape:
    """Return a landscape whose energy depends on the number of ones alone.

    Parameters
    ----------
    L : int
        The bits in a string.
    energy_of_ones
        A function of the number of ones, a formula in `ones` and `L`, or the energies for 0 to `L`
        ones as a list or a mapping. As a key: ``"unitation:energy_of_ones=abs(ones - k)"``.

    Examples
    --------
    >>> unitation(2, "min(ones, L - ones)")
    Landscape({'00': 0, '01': 1, '10': 1, '11': 0})
    """
    L = _length(L)
    if isinstance(energy_of_ones, str | int | Expression):
        formula = read_number(energy_of_ones, "energy_of_ones").substitute({"L": rational(L)})
        given = [formula.substitute({"ones": rational(ones)}) for ones in range(L + 1)]
    elif callable(energy_of_ones):
        given = [called(energy_of_ones, ones, "energy_of_ones") for ones in watched(range(L + 1))]
    else:
        given = full_vector(energy_of_ones, NumberedStates(L + 1), "energy_of_ones").tolist()
    numbers = [read_constant(x, f"The energy of {ones} ones") for ones, x in enumerate(given)]
    kind = combined_kind(*{number.kind for number in numbers})
    return _of_ones(L, lambda ones: numbers[ones].exact(), kind)


def onemax(L: int) -> Landscape:
    """Return the number of zeros.

    >>> onemax(2)
    Landscape({'00': 2, '01': 1, '10': 1, '11': 0})
    """
    L = _length(L)
    return _of_ones(L, lambda ones: L - ones)


def leading_ones(L: int) -> Landscape:
    """Return `L` minus the number of ones before the first zero.

    Examples
    --------
    >>> leading_ones(2)
    Landscape({'00': 2, '01': 2, '10': 1, '11': 0})
    """
    L = _length(L)
    ranked = rank_multiples([np.arange(L, -1, -1)], fmpq(1))
    return BlockLandscape(ByLeadingOnes(L), *ranked, Kind.RATIONAL)


def trap(L: int) -> Landscape:
    """Return 0 for all ones, and else 1 more than the number of ones: every slope misleads.

    Examples
    --------
    >>> trap(2)
    Landscape({'00': 1, '01': 2, '10': 2, '11': 0})
    """
    return _of_ones(_length(L), lambda ones: 0 if ones == L else ones + 1)


def needle(L: int) -> Landscape:
    """Return 0 for all ones, and 1 for every other string.

    Examples
    --------
    >>> needle(2)
    Landscape({'00': 1, '01': 1, '10': 1, '11': 0})
    """
    return _of_ones(_length(L), lambda ones: int(ones < L))


def jump(L: int, k: int = 2) -> Landscape:
    """Return the number of zeros, or ``L + k - zeros`` in the gap of 1 to ``k - 1`` zeros.

    Examples
    --------
    >>> jump(2)
    Landscape({'00': 2, '01': 3, '10': 3, '11': 0})
    """
    L, k = _length(L), whole_number("k", k, 1)
    if k > L:
        raise InputError(f"The jump k can be at most L = {L}, not {k}.")
    return _of_ones(L, lambda ones: ones + k if L - k < ones < L else L - ones)


def cliff(L: int, d: int = 2) -> Landscape:
    """Return the number of zeros, raised by ``d - 1/2`` where there are fewer than `d`.

    >>> cliff(3, d=2).density_of_states()
    {Exact(3, 2): 1, Exact(2, 1): 3, Exact(5, 2): 3, Exact(3, 1): 1}
    """
    L, d = _length(L), whole_number("d", d, 1)
    if d > L:
        raise InputError(f"The cliff's distance d can be at most L = {L}, not {d}.")
    return _of_ones(L, lambda ones: L - ones + (fmpq(2 * d - 1, 2) if ones > L - d else 0))


def barrier(L: int, V: Any = 2) -> Landscape:
    """Return the report's barrier: 0 for all zeros, -1 for all ones, and `V` > 0 elsewhere.

    Examples
    --------
    >>> barrier(2)
    Landscape({'00': 0, '01': 2, '10': 2, '11': -1})
    """
    L, height = _length(L, 2), read_constant(V, "V")
    if sign(height.exact()) <= 0:
        raise InputError(f"The barrier V must be positive, not {height}.")
    return _of_ones(L, lambda ones: {0: ZERO, L: -ONE}.get(ones, height.exact()), height.kind)


def nk(L: int, K: int, seed: int = 0) -> Landscape:
    """Return a random NK landscape, the same for one `seed` on every machine.

    Parameters
    ----------
    L, K : int
        The energy is the mean of `L` contributions, each a multiple of 1/1000 in [0, 1) that
        depends on one bit and the `K` that follow it cyclically.
    seed : int
        Picks the contributions.

    Examples
    --------
    >>> nk(4, K=1, seed=7).L
    4
    """
    L, K = whole_number("L", L, 1, MAX_BITS), whole_number("K", K)
    if K >= L:
        raise InputError(f"K must be below L = {L}, not {K}.")
    require_affordable("Drawing the contributions", seconds=2e-7 * L * 2**K, way_out="lower K")
    # Python promises the stream of random() for a seed, and of none of its other methods.
    draws = iter(random.Random(whole_number("seed", seed)).random, None)
    total = np.zeros(2**L, dtype=np.int16)
    for _ in range(L):
        contributions = (np.fromiter(draws, float, 2 ** (K + 1)) * _NK_STEPS).astype(np.int16)
        total += np.repeat(contributions, 2 ** (L - K - 1))
        total = total.reshape(2, -1).T.ravel()  # the next bit comes to the front
    return Landscape.from_integers(total, fmpq(1, _NK_STEPS * L))
