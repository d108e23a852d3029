"""Float solutions from verified excursions between a few anchor states.

A chain that rests in a few wells, or leaks very rarely, defeats any method that subtracts. But
excursions from the wells end soon, so the `verifier` can enclose them. Their ends give the chain
watched on the anchors alone, which `forests` solves.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    SMALLEST_FLOAT,
    Array,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.solve import ball_excursions, forests
from markov_exact.linalg.solve.float_solve import truly_zero
from markov_exact.linalg.solve.guessers import FEW_ANCHORS, Guessing, Krylov, LUFactors, Sweeps
from markov_exact.linalg.solve.problems import RateSystem
from markov_exact.linalg.solve.stopped_flows import StoppedFlows
from markov_exact.linalg.solve.verifier import (
    SOURCE_BITS,
    UNDERFLOW,
    EntryBounds,
    enclose,
    source_powers,
)

# The relative error that is aimed at, and the most that is accepted.
_AIM, _TOLERANCE = 1e-13, 1e-11
# Aiming at this error in a mass spares a dense iteration its dearest step.
_WITHOUT_PRECISE_RESIDUALS = 2e-10
_MOST_ANCHORS, _MOST_SUMS = 200, 10**8  # the latter in bytes; the verifier holds 20 such arrays
_LARGEST_MASS = 2.0**200  # of a balance that has a `negligible`


def by_factors(system: RateSystem, most_anchors: int = FEW_ANCHORS) -> Array | None:
    """Return `solve`, with guesses from LU factors."""
    order = system.sparsity.order if system.sparsity else None
    return solve(system, partial(LUFactors, order=order, most_anchors=most_anchors))


def by_many_anchors(system: RateSystem) -> Array | None:
    """Return `by_factors`, with as many anchors as have room for a column of sums each."""
    return by_factors(
        system, min(_MOST_ANCHORS, _MOST_SUMS // system.arithmetic.entry_bytes // system.size)
    )


def by_krylov(system: RateSystem) -> Array | None:
    """Return `solve`, with guesses from a Krylov method on sparse rates."""
    return solve(system, Krylov)


def by_jacobi(system: RateSystem) -> Array | None:
    """Return `solve` for a balance, with guesses from products with the rates."""
    return solve(system, Sweeps, _WITHOUT_PRECISE_RESIDUALS)


@np.errstate(all="ignore")
def solve(system: RateSystem, guessing: Guessing, aim: float = _AIM) -> Array | None:
    """Return the solution in floats or balls, or None if its digits are not proved."""
    try:
        if isinstance(system.arithmetic, Balls):
            return ball_excursions.solve(system, guessing)
        guesser = guessing(StoppedFlows(system.compact_rates, system.leak, system.transposed))
        flows, rhs = guesser.flows, FLOATS.array(system.rhs[:, int(system.is_balance) :])
        source = flows.sources(rhs)
        powers = source_powers(flows, source)
        sums = enclose(flows, guesser, np.ldexp(source, powers), aim)
    except (FloatsExhausted, np.linalg.LinAlgError):
        return None
    found = _Sums(flows, flows.anchors, rhs.shape[1], sums, powers)
    if system.is_balance:
        bounds = found.masses(_LARGEST_MASS if system.negligible else 1)
    else:
        with working_precision(forests.BALLS.bits):
            bounds = found.spread(found.at_anchors())
        is_zero = bounds.lower == 0
        if not system.negligible and is_zero.any() and truly_zero(is_zero, flows.feeds, rhs):
            bounds.upper[is_zero] = 0
    return _accepted(bounds, system.negligible, max(aim, _TOLERANCE))


def _accepted(bounds: EntryBounds, negligible: float, tolerance: float) -> Array | None:
    """Return the guess if each entry is within a share `tolerance`, or within `negligible`."""
    lower, upper = bounds.lower, bounds.upper
    guess = np.where(lower > 0, bounds.guess, 0)
    if not negligible and np.any((upper > 0) & (upper < SMALLEST_FLOAT)):
        raise FloatsExhausted("a solution lies outside their range")
    error = np.maximum(upper - guess, guess - lower)
    return guess if np.all(error <= np.maximum(tolerance * lower, negligible)) else None


@dataclass(frozen=True)
class _Sums:
    """Solutions for the `sources` of the `flows`, each times 2 to its entry of `powers`."""

    flows: StoppedFlows
    anchors: list[int]
    n_sides: int
    sums: EntryBounds
    powers: Array

    def _units(self) -> Array:
        return np.array([arb((1, -power)) for power in self.powers.tolist()])

    def watched(self) -> list[Array]:
        """Return the three bounds on what arrives at the anchors, as balls of their true size."""
        return [forests.BALLS.array(x[self.anchors]) * self._units() for x in self.sums]

    def masses(self, largest: float) -> EntryBounds:
        """Return bounds on the solution of a balance, with the `largest` mass as given."""
        masses = self.sums
        if len(self.anchors) == 1:
            for bound in masses:
                bound[self.anchors] = np.ldexp(1.0, self.powers)
        else:
            with working_precision(forests.BALLS.bits):
                at_anchors = forests.masses([watched.T for watched in self.watched()])
                masses = self.spread([2**SOURCE_BITS * x[:, None] for x in at_anchors])
        scale = largest / masses.guess.max()
        return _rounded_outwards(EntryBounds(*(x * scale for x in masses)), 1)

    def at_anchors(self) -> list[Array]:
        """Return the three bounds on the solution of a leaky system at the anchors."""
        flows, count = self.flows, len(self.anchors)
        if not count:
            return [np.empty((0, self.n_sides), object)] * 3
        watched = self.watched()
        rates, sides = [x[:, :count] for x in watched], [x[:, count:] for x in watched]
        if not flows.transposed:
            leaks, sides = [x[:, -1] for x in sides], [x[:, :-1] for x in sides]
            return forests.solution(rates, leaks, sides, transposed=False)
        # An anchor leaks by itself, and on its excursions.
        on_the_way = EntryBounds(*(flows.away(flows.leak) @ x[:, :count] for x in self.sums))
        leaks = [
            forests.BALLS.array(x) * self._units()[:count] + flows.leak[self.anchors]
            for x in _rounded_outwards(on_the_way, int(np.count_nonzero(flows.leak)), UNDERFLOW)
        ]
        return forests.solution([x.T for x in rates], leaks, sides, transposed=True)

    def spread(self, at_anchors: list[Array]) -> EntryBounds:
        """Return bounds on the solution at all states, given those at the anchors."""
        count, totals = len(self.anchors), []
        sides = slice(count, count + self.n_sides)
        for sums, balls in zip(self.sums, at_anchors, strict=True):
            mantissas, exponents = _split(balls)
            total = np.ldexp(sums[:, sides], -self.powers[sides])
            total = total if self.n_sides else np.zeros((len(sums), 1))
            for k in range(count):
                total += np.ldexp(sums[:, [k]] * mantissas[k], exponents[k] - self.powers[k])
            total[self.anchors] = np.ldexp(mantissas, exponents)
            totals.append(total)
        return _rounded_outwards(EntryBounds(*totals), count + 4)


def _split(balls: Array) -> tuple[Array, Array]:
    """Return mantissas from 1 to 2, within three roundings, and exponents; NaN for a wide ball."""
    mantissas, exponents = np.full(balls.shape, np.nan), np.zeros(balls.shape, np.int32)
    for place, ball in np.ndenumerate(balls):
        if ball.is_finite() and ball.rel_accuracy_bits() > 60:
            mantissa, exponent = ball.mid().man_exp()
            exponents[place] = power = int(exponent) + mantissa.bit_length() - 1
            mantissas[place] = float(ball * arb((1, -power)))
    return mantissas, exponents


def _rounded_outwards(
    bounds: EntryBounds, roundings: int, underflow: float = 2.0**-1065
) -> EntryBounds:
    """Return bounds that allow for their own `roundings`, and for an `underflow` in all."""
    slack = compounded(roundings=roundings + 4)
    lower, guess, upper = bounds
    return EntryBounds(
        np.maximum(lower * (1 - slack) - underflow, 0), guess, upper * (1 + slack) + underflow
    )
