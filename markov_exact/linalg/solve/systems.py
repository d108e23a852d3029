"""The methods for a `RateSystem`, and the calls that choose among them by their `costs`.

In `FLOATS` results are accurate in every entry, or `FloatsExhausted` is raised. In `Balls`, a
precision too low gives wide balls or `PrecisionTooLow`. Work too large is refused before it starts.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Arithmetic, Array, FloatsExhausted
from markov_exact.arithmetic.values import Quotient
from markov_exact.errors import TooLargeError
from markov_exact.limits import require_affordable
from markov_exact.linalg.matrices import Matrix
from markov_exact.linalg.solve import ball_solve, costs, excursions, float_solve, sparse_solve
from markov_exact.linalg.solve.exact import (
    back_substitution,
    polynomial_solve,
    rational_solve,
    reconstruction,
    simple_laws,
)
from markov_exact.linalg.solve.guessers import factored
from markov_exact.linalg.solve.problems import RateSystem
from markov_exact.linalg.solve.stopped_flows import StoppedFlows
from markov_exact.methods import NO_GAIN, Basis, Method, MethodTable

_DROPPED_MASS = 2.0**-1000
_MOST_JUMPS = 2.0**26  # before a leak, up to which LU factors give six digits


def solve_balance(rates: Matrix, arithmetic: Arithmetic, may_drop: bool = False) -> Array:
    """Return a positive v, at any scale, with ``v A = 0``, for irreducible rates and no leak.

    If it `may_drop` tiny masses, those in floats may also be off by 2**-1190 of the largest.
    In `RATIONALS` it is an object array, of integers where the method gives them.
    """
    return _solve(RateSystem.balance(rates, arithmetic, _DROPPED_MASS * may_drop)).numerators[:, 0]


def solve_leaky(
    rates: Matrix,
    leak: Array,
    rhs: Array,
    arithmetic: Arithmetic,
    transposed: bool = False,
    negligible: float = 0,
) -> Quotient:
    """Return the solution of a leaky `RateSystem`.

    `rhs` is a vector or a matrix, and in `FLOATS` it must be nonnegative.
    """
    if not rhs.size:
        return Quotient(arithmetic.zeros(rhs.shape))
    columns = rhs.reshape(len(rates), -1)
    found = _solve(RateSystem(rates, arithmetic, leak, columns, transposed, negligible))
    return Quotient(found.numerators.reshape(rhs.shape), found.denominator)


@np.errstate(all="ignore")
def rough_solver(rates: Matrix, leak: Array) -> Callable[[Array, bool], Array] | None:
    """Return `factored` for float rates, unless it is dear or too rough. It only guesses."""
    system = RateSystem(rates, FLOATS, leak, leak[:, None], False)
    cost, iterating = costs.lu_factors(system), costs.krylov_iteration(system)
    if cost is None or cost is NO_GAIN or (iterating and 3 * iterating.seconds < cost.seconds):
        return None
    try:
        require_affordable(str(system), memory=cost.memory, seconds=cost.seconds)
        flows = StoppedFlows(system.compact_rates, leak, False)
        solver = factored(flows, system.sparsity.order if system.sparsity else None)
    except (TooLargeError, np.linalg.LinAlgError):
        return None
    return solver if np.abs(solver(flows.pivots, False)).max() < _MOST_JUMPS else None


def _solve(system: RateSystem) -> Quotient:
    if system.size == int(system.is_balance):  # there is no unknown
        return Quotient(system.arithmetic.full(system.rhs.shape, 1))
    if (found := LINEAR_SOLVE.attempt(system)) is None:
        raise FloatsExhausted  # every other arithmetic has a method that never gives up
    return found if isinstance(found, Quotient) else Quotient(found)


def _with_one_mass_fixed(system: RateSystem) -> Array | None:
    # With mass 1 on the last state, the others are fed by it and leak into it.
    rates, arithmetic = system.dense, system.arithmetic
    try:
        found = _solve(
            RateSystem(rates[:-1, :-1], arithmetic, rates[:-1, -1], rates[-1:, :-1].T, True)
        )
    except FloatsExhausted:  # another method may scale the floats
        return None
    last = arithmetic.number(1) if found.denominator is None else found.denominator
    return np.vstack([found.numerators, np.full((1, 1), last)])


LINEAR_SOLVE: MethodTable[RateSystem, Quotient | Array] = MethodTable(
    "linear_solve",
    str,
    Method(
        "scalar elimination", Basis.ANALYSED, costs.scalar_elimination, float_solve.tiny_balance
    ),
    Method("uniform law", Basis.EXACT, costs.uniform_law, simple_laws.uniform),
    Method("Jacobi iteration", Basis.ENCLOSED, costs.jacobi_iteration, excursions.by_jacobi),
    Method("detailed balance", Basis.EXACT, costs.detailed_balance, simple_laws.detailed_balance),
    Method("back substitution", Basis.EXACT, costs.back_substitution, back_substitution.leaky),
    Method("rational reconstruction", Basis.EXACT, costs.reconstruction, reconstruction.solve),
    Method("integer system", Basis.EXACT, costs.integer_system, rational_solve.solve),
    Method("polynomial system", Basis.EXACT, costs.polynomial_system, polynomial_solve.leaky),
    Method(
        "sparse elimination",
        Basis.FORMULA,
        costs.sparse_elimination,
        partial(sparse_solve.solve, dense=_solve),
    ),
    Method(
        "nested dissection",
        Basis.ANALYSED,
        costs.nested_dissection,
        partial(sparse_solve.solve, dense=_solve, dissects=True),
    ),
    Method("LU factors", Basis.ENCLOSED, costs.lu_factors, excursions.by_factors),
    Method("many anchors", Basis.ENCLOSED, costs.many_anchors, excursions.by_many_anchors),
    Method("Krylov iteration", Basis.ENCLOSED, costs.krylov_iteration, excursions.by_krylov),
    Method("one mass fixed", Basis.INHERITED, costs.one_mass_fixed, _with_one_mass_fixed),
    Method("block elimination", Basis.ANALYSED, costs.block_elimination, float_solve.leaky),
    Method("ball elimination", Basis.ENCLOSED, costs.ball_elimination, ball_solve.leaky),
    Method("wide elimination", Basis.FORMULA, costs.wide_elimination, ball_solve.wide),
    way_out=lambda system: system.arithmetic.way_out,
)
