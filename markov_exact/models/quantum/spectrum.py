"""The lowest levels of the Hamiltonian and their gap, in the kind of number that went in."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from flint import arb, ctx, fmpq_mat

from markov_exact.arithmetic.answer_form import wants_floats
from markov_exact.arithmetic.arithmetics import RATIONALS, Arithmetic, Array, Balls, FloatsExhausted
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import PrecisionTooLow, refine
from markov_exact.arithmetic.signs import is_zero
from markov_exact.arithmetic.values import Number, publish, publish_array
from markov_exact.errors import FloatRangeError, TooLargeError
from markov_exact.linalg.eigen.enclosures import falling
from markov_exact.models.quantum.hamiltonian import Hamiltonian, SpinProblem

if TYPE_CHECKING:
    from markov_exact.models.quantum.float_levels import FloatLevels

T = TypeVar("T")

_MOST_CERTIFIED_SPINS = 11


def lowest_heights(hamiltonian: Hamiltonian, count: int) -> list[arb]:
    """Enclose the lowest levels, less the landscape's lowest energy. Call it inside `refine`."""
    hamiltonian.require_numbers()
    balls, problem = Balls(ctx.prec), hamiltonian.problem
    if hamiltonian.is_diagonal:
        return list(balls.array([problem.levels[i] for i in _lowest_ranks(hamiltonian, count)]))
    if (ranks := problem.landscape.ranks_by_ones) is not None:
        heights = balls.array([problem.levels[rank] for rank in ranks])
        return _by_total_spin(heights, balls.number(hamiltonian.gamma), count)
    if problem.L > _MOST_CERTIFIED_SPINS:
        raise TooLargeError(
            f"Levels are certified for at most {_MOST_CERTIFIED_SPINS} spins, not {problem.L}; "
            "for the gap or the ground energy in floats, give gamma as a float and no digits."
        )
    return _lowest_eigenvalues(hamiltonian.entries(balls, problem.landscape.levels[0]), count)


def _lowest_ranks(hamiltonian: Hamiltonian, count: int) -> list[int]:
    return list(np.sort(np.partition(hamiltonian.landscape.ranks, count - 1)[:count]).tolist())


def _by_total_spin(heights: Array, gamma: arb, count: int) -> list[arb]:
    """Use that H keeps the total spin when the energy depends only on the number of ones.

    Spin L/2 - k occurs C(L, k) - C(L, k - 1) times, as a tridiagonal block on k to L - k ones.
    """
    L, copies = len(heights) - 1, 0
    found: list[arb] = []
    for k in range(L // 2 + 1):
        size = L - 2 * k + 1
        block = Balls(ctx.prec).zeros((size, size))
        np.fill_diagonal(block, heights[k : k + size])
        for i in range(1, size):
            block[i, i - 1] = block[i - 1, i] = -gamma * arb(i * (size - i)).sqrt()
        found += _lowest_eigenvalues(block, min(count, size)) * min(count, math.comb(L, k) - copies)
        # Each block has smaller couplings than the last, on fewer strings, so its lowest level
        # is no lower. Once the blocks so far have `count` lowest levels, the rest cannot matter.
        if (copies := math.comb(L, k)) >= count:
            break
    return falling(found)[::-1][:count]


def tried_in_floats(problem: SpinProblem, attempt: Callable[[], T], what: str) -> T | None:
    """Return the result of an `attempt` in floats, or None if balls are to be used."""
    if problem.landscape.ranks_by_ones is not None:
        return None
    with suppress(FloatsExhausted, PrecisionTooLow):
        return attempt()
    if problem.L <= _MOST_CERTIFIED_SPINS:
        return None
    raise FloatRangeError(
        f"{what} is too small beside the spread of the energies, or lies among too many close "
        f"levels, for floats to give nine digits, and higher precision takes at most "
        f"{_MOST_CERTIFIED_SPINS} spins, not {problem.L}; use a larger gamma or fewer spins."
    )


def from_balls(
    formula: Callable[[Arithmetic], list[arb]],
    zeros: Callable[[], list[bool]],
    inputs: Inputs,
    digits: int | None,
    what: str = "The result",
) -> list[Number]:
    """Return numbers that need roots or logarithms. Those that `zeros` marks are exactly 0."""

    def compute(balls: Arithmetic) -> Array:
        return np.array(formula(balls))

    def pattern(exact: Arithmetic) -> Array:
        return exact.array([int(not zero) for zero in zeros()])

    found = evaluate(compute, inputs.irrational(), digits, what=what, cancels=True, zeros=pattern)
    return list(publish_array(found).tolist())


def _in_floats(
    hamiltonian: Hamiltonian, read: Callable[[FloatLevels], Interval], digits: int | None, what: str
) -> float | None:
    """Return the float that `read` takes from the `FloatLevels`, or None if balls must be used."""

    def attempt() -> float:
        from markov_exact.models.quantum.float_levels import FloatLevels  # loads SciPy

        if not (found := read(FloatLevels(hamiltonian))).is_narrow(9):
            raise FloatsExhausted
        return float(publish(float(found)))

    hamiltonian.require_numbers()
    if not wants_floats(hamiltonian.inputs.kind, digits) or hamiltonian.is_diagonal:
        return None
    return tried_in_floats(hamiltonian.problem, attempt, what)


def energy_gap(hamiltonian: Hamiltonian, digits: int | None) -> Number:
    """Return h1 - h0."""

    def gap(_balls: Arithmetic) -> list[arb]:
        ground, excited = lowest_heights(hamiltonian, 2)
        return [excited - ground]

    what = "The energy gap"
    if (found := _in_floats(hamiltonian, lambda x: x.levels()[1], digits, what)) is not None:
        return found
    # With no field a tie is two exact zeros. With one the gap is positive, by Perron.
    return from_balls(gap, lambda: [False], hamiltonian.inputs, digits, what)[0]


def ground_energy(hamiltonian: Hamiltonian, digits: int | None) -> Number:
    """Return h0."""

    def read(floats: FloatLevels) -> Interval:
        lowest = hamiltonian.landscape.levels[0]
        return floats.ground_energy(refine(lambda _: Interval.from_ball(enclose(lowest)), 30))

    found = _in_floats(hamiltonian, read, digits, "The ground energy")
    return energies(hamiltonian, 1, digits)[0] if found is None else found


def energies(hamiltonian: Hamiltonian, count: int, digits: int | None) -> list[Number]:
    """Return the `count` lowest levels."""
    hamiltonian.require_numbers()
    levels = hamiltonian.landscape.levels

    def lowest(number: int) -> list[arb]:
        if hamiltonian.is_diagonal:
            return [enclose(levels[rank]) for rank in _lowest_ranks(hamiltonian, number)]
        return [height + enclose(levels[0]) for height in lowest_heights(hamiltonian, number)]

    def holding_zero(nullity: int) -> list[bool]:
        # If as many balls hold 0 as the matrix has zero eigenvalues, those are the ones.
        if sum(found := [ball.contains(0) for ball in lowest(hamiltonian.size)]) != nullity:
            raise PrecisionTooLow
        return found

    def zeros() -> list[bool]:
        if hamiltonian.is_diagonal:
            return [is_zero(levels[rank]) for rank in _lowest_ranks(hamiltonian, count)]
        if not hamiltonian.inputs.is_rational:
            return [False] * count
        nullity = hamiltonian.size - fmpq_mat(hamiltonian.entries(RATIONALS).tolist()).rank()
        return refine(lambda _: holding_zero(nullity))[:count]

    return from_balls(lambda _: lowest(count), zeros, hamiltonian.inputs, digits, "An energy level")


def _lowest_eigenvalues(matrix: Any, count: int) -> list[arb]:
    from markov_exact.linalg.eigen.symmetric import lowest_eigenvalues  # loads SciPy

    return lowest_eigenvalues(matrix, count)
