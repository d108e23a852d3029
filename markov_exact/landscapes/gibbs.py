"""Boltzmann factors and the Gibbs law of a landscape, in any arithmetic."""

from __future__ import annotations

import math

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    LOOSE_FLOATS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.arithmetic.kinds import Kind, floats_among
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Quotient
from markov_exact.landscapes.levels import IntegerLevels, Levels
from markov_exact.landscapes.orbits import Grouping
from markov_exact.limits import require_affordable

# With levels at least this far apart, a beta past the range of floats acts as an infinite one.
_FINEST_RESOLUTION = 1e-290
_LARGEST_BETA = 2**1023


def factor_inputs(levels: Levels, kind: Kind, beta: Beta) -> Inputs:
    """Return the kind of number of the Boltzmann factors of levels that were given as `kind`."""
    generating = isinstance(levels, IntegerLevels) and len(levels) > 1
    factors = list(map(beta.factor, [levels.resolution()] if generating else levels.above_lowest()))
    return Inputs(beta.kind_with(factors, floats_among(kind)), Inputs.of(*factors).is_rational)


def require_float_resolution(levels: Levels) -> None:
    """Refuse levels so close together that floats would take them for equal."""
    if LOOSE_FLOATS.number(levels.resolution()) < _FINEST_RESOLUTION:
        raise FloatsExhausted("two energies differ by less than they can hold")


def float_beta(beta: Beta, arithmetic: Floats) -> float:
    """Return beta as a float. One too large is infinite, given `require_float_resolution`."""
    if beta.value is None or sign(beta.value.exact() - _LARGEST_BETA) > 0:
        return math.inf
    return float(arithmetic.number(beta.value.exact()))


def exponents(beta: float, rises: Array) -> Array:
    """Return ``beta * rises``, which is 0 for no rise even at an infinite beta."""
    with np.errstate(over="ignore", under="ignore"):
        products: Array = np.multiply(rises, beta, out=np.zeros(len(rises)), where=rises != 0)
    return products


def _float_exponents(levels: Levels, beta: Beta, arithmetic: Floats) -> Array:
    require_float_resolution(levels)
    return exponents(float_beta(beta, arithmetic), levels.above_lowest().floats())


def level_factors(levels: Levels, beta: Beta, arithmetic: Arithmetic) -> Array:
    """Return ``exp(-beta * height)`` for the height of each level above the lowest."""
    if isinstance(arithmetic, Floats):
        powers = _float_exponents(levels, beta, arithmetic)
        if arithmetic.strict and powers[-1] > 708:
            raise FloatsExhausted("a Boltzmann factor lies below their range")
        return np.exp(-powers)
    in_balls = isinstance(arithmetic, Balls)
    require_affordable(
        f"The Boltzmann factors of {len(levels):,} levels",
        memory=3 * len(levels) * arithmetic.entry_bytes,
        seconds=(5e-6 if in_balls else 4e-5) * len(levels),
        way_out="give beta as a float",
    )
    if in_balls and beta.value is not None:
        rate = -arithmetic.number(beta.value.exact())
        return arithmetic.array([(rate * x).exp() for x in levels.above_lowest().balls()])
    return arithmetic.array(list(map(beta.factor, levels.above_lowest())))


def gibbs_masses(
    levels: Levels, sets: Grouping, beta: Beta, by_level: bool, arithmetic: Arithmetic
) -> Quotient:
    """Return the Gibbs law `by_level`, or else on the strings, which `sets` groups by level."""
    counts, ranks = sets.counts, sets.merged_into
    if not isinstance(arithmetic, Floats):
        factors = level_factors(levels, beta, arithmetic)
        masses = factors * arithmetic.array(counts)
        return Quotient(masses if by_level else factors[ranks], masses.sum())
    powers = _float_exponents(levels, beta, arithmetic)
    # The total is at least 1, so only a result that may come back as 0 can underflow.
    with np.errstate(under="ignore"):
        masses = np.exp(np.log(counts) - powers)
        return Quotient((masses if by_level else np.exp(-powers)[ranks]) / masses.sum())
