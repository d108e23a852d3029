"""`LargeChain`: what the multiset operator asks for when the stored float matrix will not do."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    LOOSE_FLOATS,
    Arithmetic,
    Array,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.interval import Interval
from markov_exact.caching import cached_property
from markov_exact.errors import UndecidedError
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.linalg.solve.verifier import EntryBounds
from markov_exact.models.genetic.exact_steps import BEYOND_FLOATS
from markov_exact.models.genetic.large import refinement
from markov_exact.models.genetic.large.excursions import Excursions, Passages
from markov_exact.models.genetic.large.factored_step import FactoredStep
from markov_exact.models.genetic.large.slow_modes import slow_gap
from markov_exact.models.genetic.large.steps import SCALE, SCALE_BITS, GenerationStep
from markov_exact.models.genetic.large.stopped import require_solvable
from markov_exact.models.genetic.large.stored_step import StoredStep
from markov_exact.models.genetic.law import Generation, mutated

_STORED_IS_FASTER, _STORED_ENTRY_SECONDS = 2500, 1e-9
_RESTING = 0.02  # the least chance of no mutation at which uniform populations are anchors
_SETTLING_STEPS, _LEAST_WELL, _SLOPE = 20, 1e-3, 0.1
_NOWHERE = np.empty(0, dtype=int)
_SPARE_BITS = 44  # the working precision exceeds the digits asked for by about this much
# The verifier of any large chain resolves larger gaps, and the gap is about mu**L at the least.
_PLAIN_GAPS_FROM, _RARE_JUMPS = 1e-3, 1e-4


class LargeChain:
    """Float answers about the multiset chain of a law with 0 < mu < 1."""

    def __init__(self, law: Generation) -> None:
        self.law, self.size = law, law.multisets.n_blocks
        may_factor = self.size > _STORED_IS_FASTER and FactoredStep.suits(law)
        self.step_seconds = FactoredStep.estimate_seconds(law) if may_factor else math.inf
        self.is_factored = may_factor and self.step_seconds < _STORED_ENTRY_SECONDS * self.size**2

    @cached_property
    def step(self) -> GenerationStep:
        """The way to apply the matrix."""
        return FactoredStep(self.law) if self.is_factored else StoredStep(self.law)

    def apply(self, operand: Array, arithmetic: Arithmetic, *, push: bool) -> Array:
        """Return a push or a pull. Strict floats raise where an underflow may have mattered."""
        columns = np.asarray(operand, dtype=float).reshape(self.size, -1)
        result = self.step.push(columns) if push else self.step.pull(columns)
        # A push loses under 2**-1200 of the largest mass, which a caller may choose to ignore.
        is_watched = not push or np.geterr()["under"] == "raise"
        if arithmetic == FLOATS and is_watched and columns.min() >= 0:
            least = 2.0**50 * self.step.underflow(float(columns.sum()))
            if (result.min(axis=0) < least)[columns.any(axis=0)].any():
                raise FloatsExhausted
        return result.reshape(operand.shape)

    @cached_property
    def _rest(self) -> float:
        """The chance that no bit mutates, or else all, so that a uniform population stays so."""
        mu = float(LOOSE_FLOATS.number(self.law.mu))
        return float(max(mu, 1 - mu) ** (self.law.multisets.L * self.law.multisets.M))

    def _likely_state(self, goal: Array) -> int:
        """Return a multiset of high mass before `goal` is met. Only speed and width rest on it."""
        law, multisets = self.law, self.law.multisets
        levels, kinds = law.landscape.levels, 2**multisets.L
        weights = LOOSE_FLOATS.array([law.beta.factor(level - levels[0]) for level in levels])
        rates = LOOSE_FLOATS.array([1 - law.mu.exact(), law.mu.exact()])
        # An infinite population settles on the leading eigenvector of one child's law.
        values, vectors = np.linalg.eig(mutated(np.diag(weights[law.landscape.ranks]), *rates).T)
        shares = np.cumsum(np.abs(vectors[:, values.real.argmax()]))
        quantiles = (np.arange(multisets.M) + 0.5) / multisets.M * shares[kinds - 1]
        masses = np.zeros((self.size, 1))
        masses[multisets.blocks_holding(np.searchsorted(shares, quantiles)[None])] = SCALE
        for _ in range(_SETTLING_STEPS):
            masses = self.step.apply(masses, push=True)
            masses[goal] = 0
            masses = np.ldexp(masses, SCALE_BITS - np.frexp(masses.max())[1])
            if masses.max() > masses.sum() / 2:
                break
        return int(masses.argmax())

    def _wells(self, goal: Array) -> Array:
        """Return the uniform populations in which the chain rests before `goal` is met."""
        uniform, masses = self.law.multisets.uniform, np.zeros(self.size)
        # Each anchor costs a factored step a column, so it pays to find those that are no wells.
        if not self.is_factored or self._rest**_SETTLING_STEPS > _LEAST_WELL:
            return uniform
        masses[uniform] = 1
        for _ in range(_SETTLING_STEPS):
            masses[goal] = 0
            masses = self.step.push(masses)
        # On the slope of a well, mass only passes through.
        held, bits = masses[uniform], 1 << np.arange(self.law.multisets.L)
        beside = held[np.arange(len(held))[:, None] ^ bits].max(axis=1)
        return np.asarray(uniform[held > np.maximum(_LEAST_WELL, beside * _SLOPE)])

    def _anchors(self, goal: Array) -> Array:
        """Return the states between which to follow excursions, unless that is too much work."""
        if self.is_factored:
            require_solvable(self.size, 1, self.step_seconds)
        wells = self._wells(goal).tolist() if self._rest >= _RESTING else []
        if self.is_factored:
            require_solvable(self.size, len(wells) + 1, self.step_seconds)
        return np.setdiff1d([*wells, self._likely_state(goal)], goal)

    @cached_property
    def _excursions(self) -> Excursions:
        anchors = self._anchors(_NOWHERE)
        return Excursions(self.step, anchors)

    def _masses(self, is_precise: bool = False) -> EntryBounds:
        with np.errstate(all="ignore"):
            return self._excursions.masses(is_precise)

    def stationary(self) -> Array:
        """Return the stationary law, if the bounds put each entry within 1e-9 of itself."""
        masses = self._masses()
        total = masses.guess.sum()
        with np.errstate(under="ignore"):
            # The total's error adds as much again.
            _require_settled(masses, 4.9e-10 * masses.guess + total * 2.0**-1070)
            return np.asarray(masses.guess / total)

    def stationary_with_error(self) -> tuple[Array, float]:
        """Return the stationary law, and a bound on the sum of its errors."""
        lower, guess, upper = self._masses(is_precise=True)
        with np.errstate(under="ignore"):
            total = math.fsum(guess)
            # The total's error adds as much again, and it and each quotient are rounded.
            missed = 2 * math.fsum(np.maximum(upper - guess, guess - lower)) / total
            return guess / total, compounded(missed, roundings=3)

    def hitting_times(self, goal: Array, arithmetic: Arithmetic) -> Array:
        """Return the expected steps to the multisets `goal`: floats as for the law, or balls."""
        with np.errstate(all="ignore"):
            anchors = self._anchors(goal)
            passages = Passages(self.step, anchors, goal)
            times = passages.times()
        if isinstance(arithmetic, Balls):
            return self._balls(times, arithmetic.bits, "hitting times are")
        _require_settled(times, 1e-9 * times.lower)
        return times.guess

    @cached_property
    def _one_anchor(self) -> Excursions:
        return Excursions(self.step, np.array([self._likely_state(_NOWHERE)]))

    def refined(self, bits: int) -> Array:
        """Return balls of about `bits` bits, in the proportions of the stationary law."""
        memory, seconds = refinement.cost(self.law, bits)
        require_affordable(
            f"Proving so many digits on {magnitude(self.size)} multisets",
            memory=memory,
            seconds=seconds,
            way_out="ask for 8 digits, use to_float(), or call stationary_enclosure(label)",
        )
        with np.errstate(all="ignore"):
            return refinement.refined(self.law, self._one_anchor, bits)

    def stationary_balls(self, bits: int) -> Array:
        """Return proven balls in the proportions of the stationary law, without its matrix."""
        if bits >= BEYOND_FLOATS and self.law.multisets.M > 1:
            with suppress(FloatsExhausted):
                return self.refined(bits)
        return self._balls(self._masses(), bits, "the stationary law is")

    def _balls(self, bounds: EntryBounds, bits: int, subject: str) -> Array:
        """Return the bounds as balls, if they are as narrow as this working precision asks."""
        lower, _, upper = bounds
        width = 2 * float(np.max((upper - lower)[upper > 0] / upper[upper > 0]))
        if width > 2.0 ** (_SPARE_BITS - bits):
            digits = max(0, int(-math.log10(width)) - 1)
            raise UndecidedError(
                f"On {self.size:,} multisets {subject} found in floats, which prove {digits} "
                "digits of the worst entry here; ask for no more with digits=, use to_float(), or "
                "for the mass of a label call the model's stationary_enclosure(label)."
            )
        pairs = zip(lower.tolist(), upper.tolist(), strict=True)
        return np.fromiter((arb(low).union(arb(high)) for low, high in pairs), object)

    def enclosure(self, blocks: Array) -> Interval:
        """Return a proven interval around the stationary mass of some multisets."""
        lower, _, upper = self._masses()
        inside = np.isin(np.arange(self.size), blocks)
        least, most = _sum(lower[inside]).low, _sum(upper[inside]).high
        # With exact ends, one minus the interval is as narrow, relatively, as the masses are.
        return Interval(
            least / (least + _sum(upper[~inside]).high), most / (most + _sum(lower[~inside]).low)
        )

    def gap(self) -> Interval | None:
        """Return a proven gap, if it comes from slow moves between uniform populations."""
        mu, uniform = LOOSE_FLOATS.number(self.law.mu), self.law.multisets.uniform
        if mu > _RARE_JUMPS ** (1 / self.law.multisets.L) or mu >= 0.5 or self._rest < _RESTING:
            return None
        largest = _PLAIN_GAPS_FROM if self.is_factored else 1.0
        with np.errstate(all="ignore"), suppress(FloatsExhausted):
            stops = self._excursions.stops
            found, wells = slow_gap(self._excursions, largest), np.intersect1d(stops, uniform)
            if found is None and 1 < len(wells) < len(stops):
                # An anchor that is soon left weakens the proof, unless it stands for a well.
                return slow_gap(Excursions(self.step, wells), largest)
            return found
        return None


def _require_settled(bounds: EntryBounds, allowed: Array) -> None:
    lower, guess, upper = bounds
    if not np.all(np.maximum(upper - guess, guess - lower) <= allowed):
        raise FloatsExhausted("the iteration on so large a chain did not settle")


def _sum(values: Array) -> Interval:
    slack = compounded(roundings=2)  # fsum is off by at most its last place
    total: Interval = (1 + Interval(-slack, slack)) * math.fsum(values.tolist())
    return total
