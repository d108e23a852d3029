"""Exact solutions of dense integer systems, over one common denominator."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from flint import fmpz, fmpz_mat

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.linalg.lifting import FloatLifting, Lifting, PrimeLifting
from markov_exact.linalg.limbs import bit_length, limb_count, widest_digit
from markov_exact.linalg.reconstruction import small_multiplier

_MARGIN_BITS = 24  # by which a fraction must be shorter than a chance one, to be worth testing
_FIRST_BITS = 128
_COMPILER_SECONDS = 0.7  # the saving that repays loading numba
_SECONDS_PER_BIT_TRIED = 1e-7  # of `small_multiplier`


class Plan(NamedTuple):
    """The cheapest method for a system, with its rough costs."""

    seconds: float
    memory: float
    lifts: bool = False
    is_compiled: bool = False
    seconds_per_bit: float = 0.0


def plan(size: int, columns: int, norm_bits: int, answer_bits: int) -> Plan:
    """Choose a method for rows of `norm_bits` bits and an answer of at most `answer_bits` bits."""
    words, answer_words = 1 + norm_bits / 64, 1 + answer_bits / 64
    answers = size * columns * (2e-6 + 1.2e-8 * answer_words**1.5)
    memory = size * columns * (100 + 12 * answer_bits / 8) + size**2 * (100 + 32 * words)
    by_flint = size**2 * (2e-7 + answer_words * (2e-9 + 6e-9 * columns * words**0.8))
    plans = [Plan(by_flint + answers, memory)]
    for is_compiled in (False, True):
        width = max(8, min(widest_digit(size, norm_bits, is_compiled), 22 if is_compiled else 42))
        limbs = limb_count(norm_bits, width)
        if is_compiled:
            per_bit = size**2 * columns * (2.5e-10 + 1.5e-10 * limbs) / (2 * width)
        else:
            passes = 1 if columns == 1 else 3 + columns / 5
            per_bit = size**2 * passes * 2e-10 * (1 + limbs) / width
        per_bit += (4 + limbs) * (4e-6 + 6e-9 * size * columns) / width
        setup = 5e-4 + 5e-11 * size**3 + size**2 * (3e-7 if norm_bits > 62 else 2e-8)
        checking = size**2 * columns * limbs * answer_bits / 16 * 4e-11
        search = 4 * answer_bits * (_SECONDS_PER_BIT_TRIED + 2e-12 * answer_bits)
        seconds = 2 * answer_bits * per_bit + setup + checking + search + answers
        plans.append(
            Plan(seconds + is_compiled * _COMPILER_SECONDS, memory, True, is_compiled, per_bit)
        )
    return min(plans)


def solve_integers(matrix: Array, rhs: Array) -> tuple[Array, fmpz]:
    """Return integers N and d > 0 with ``matrix @ N == d * rhs``, for a nonsingular matrix.

    The arrays are int64, with moduli below 2**62, or hold Python integers; `rhs` is a matrix.
    Rows and columns of like size are solved fastest.
    """
    size, columns = rhs.shape
    sums = np.abs(matrix).sum(axis=1, dtype=object if matrix.dtype == object else float)
    norm_bits = (int(sums.max()) * 1025 // 1024).bit_length()  # the factor covers rounding
    # Cramer's rule and Hadamard's inequality bound numerators and denominator.
    answer_bits = size * norm_bits + bit_length(rhs)
    chosen = plan(size, columns, norm_bits, answer_bits)
    if not chosen.lifts:
        solution = fmpz_mat(matrix.tolist()).solve(fmpz_mat(rhs.tolist()))
        numerators, denominator = solution.numer_denom()
        return np.fromiter(numerators.entries(), object).reshape(rhs.shape), denominator
    return solve_by_lifting(matrix, rhs, norm_bits, chosen)


def solve_by_lifting(matrix: Array, rhs: Array, norm_bits: int, chosen: Plan) -> tuple[Array, fmpz]:
    sides = np.ascontiguousarray(rhs.T)
    enough = 2 * (len(matrix) * norm_bits + bit_length(rhs)) + 4 * _FIRST_BITS
    # Trying often wastes attempts, and trying seldom wastes digits; this balances the two.
    growth = 1 + min(1, max(0.04, math.sqrt(_SECONDS_PER_BIT_TRIED / chosen.seconds_per_bit)))
    with np.errstate(all="ignore"):
        lifting = FloatLifting.start(matrix, norm_bits, sides, chosen.is_compiled)
        found = lifting and _lift(lifting, sides, growth, enough)
    del lifting
    if found is None:
        found = _lift(
            PrimeLifting(matrix, norm_bits, sides, chosen.is_compiled), sides, growth, enough
        )
    assert found is not None, "lifting modulo a prime ends within Hadamard's bound"
    return found


def _lift(lifting: Lifting, sides: Array, growth: float, enough: int) -> tuple[Array, fmpz] | None:
    """Add digits until they reveal the solution, which is often far shorter than its bound."""
    # A random combination of the entries has nearly all the factors of their denominators.
    mixture = np.random.default_rng(0).integers(1, 64, sides.size)
    mixed: list[Array] = []
    goal = _FIRST_BITS
    while True:
        while lifting.bits < goal:
            if not lifting.advance():
                return None
        mixed += [digit.reshape(1, -1) @ mixture for digit in lifting.digits[len(mixed) :]]
        if candidate := _fractions(lifting, *lifting.values(mixed)):
            numerators, denominator = candidate
            whole = np.fromiter(map(int, numerators), object).reshape(sides.shape)
            expected = sides.astype(object) * int(denominator)
            if (lifting.matrix.exact_product(whole) == expected).all():  # this alone is the proof
                return np.fromiter(numerators, object).reshape(sides.shape).T, denominator
        if goal >= enough:
            return None
        goal = min(enough, math.ceil(lifting.bits * growth))


def _fractions(lifting: Lifting, mixed: fmpz) -> tuple[list[fmpz], fmpz] | None:
    """Return the short fractions that the digits suggest, if there are any."""
    modulus = lifting.modulus()
    bound = fmpz(1) << (lifting.bits // 2 - _MARGIN_BITS)
    denominator = small_multiplier(mixed, modulus, bound)
    if denominator is None:
        return None
    numerators: list[fmpz] = []
    for value in lifting.values(lifting.digits):
        numerator, residue = lifting.numerator(value * denominator, modulus)
        if abs(residue) >= bound:  # the denominator lacks a factor
            factor = small_multiplier(residue, modulus, bound)
            if factor is None or (denominator := denominator * factor) >= bound:
                return None
            numerators = [earlier * factor for earlier in numerators]
            numerator, _ = lifting.numerator(value * denominator, modulus)
        numerators.append(numerator)
    return numerators, denominator
