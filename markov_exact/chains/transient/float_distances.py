"""Float distances to stationarity: a chain's laws with proved errors, and the table of methods."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, ClassVar, TypeAlias

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    LOOSE_FLOATS,
    Array,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.precision import PrecisionTooLow, working_precision
from markov_exact.caching import cached_property
from markov_exact.chains.float_bounds import Bounds, manners
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.passage.recurrence import grounded
from markov_exact.chains.reductions import Reduction
from markov_exact.chains.stationary.balance import stationary_masses
from markov_exact.chains.transient.advance import product_seconds, step_seconds
from markov_exact.chains.transient.object_laws import following_seconds
from markov_exact.chains.transient.power_lower_bounds import Ladder
from markov_exact.chains.transient.propagation import common_partition, spread
from markov_exact.chains.transient.unstored_steps import pushed, refined_law
from markov_exact.errors import TooLargeError
from markov_exact.limits import checkpoint, magnitude
from markov_exact.linalg.matrices import SparseMatrix
from markov_exact.linalg.powers.columns import Columns
from markov_exact.linalg.powers.deviation_powers import (
    Distances,
    distance,
    is_proved,
    squared_distances,
    stepped_deviations,
)
from markov_exact.linalg.powers.digit_steps import digit_distances
from markov_exact.linalg.powers.fixed_point import floors_for
from markov_exact.linalg.powers.split_laws import SplitMatrix
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.float_step import (
    ENTRY_UNDERFLOW,
    ERROR_ALLOWED,
    compounded,
)
from markov_exact.methods import NO_GAIN, Basis, Cost, Method, MethodTable

_BALLS = Balls(128)
_COARSE_BALLS = Balls(80)  # for a model's stationary law, whose cost grows with each bit
# With more error than this, pi is sought more precisely.
_PLAIN_LAW_ERROR, _SPLIT_LAW_ERROR, _SHARP_LAW_ERROR = 2.0**-36, 2.0**-60, 2.0**-75
_SPLIT_COST, _FIXED_POINT_COST, _DIGIT_COST = 4, 8, 20  # times that of plain floats
_SPLIT_BITS = 70
_LEAPS_FROM, _LONGEST_LEAP = 2000, 16  # steps
_NARROW_BAND = 12  # entries in a row
_LIKELY_LEVELS = 40  # squares by which nearly every chain has mixed
_MOST_PRODUCT_SECONDS = 10.0  # past this, one start is followed in balls instead

Powers: TypeAlias = Callable[["DistanceCurve"], Iterator[Columns]]


class DistanceCurve:
    """The distances from one start, or from the worst. Each method adds to those `found`.

    The curve ends at the first that is below `level`. It may then be given other `steps`, past the
    last distance above that level, and goes on from there.
    """

    columns: ClassVar[type[Columns]] = Columns

    def __init__(
        self, reduction: Reduction, steps: list[int], start: Start | None, level: float = 0.0
    ) -> None:
        self.chain, self.partition, self.start = reduction.small, reduction.partition, start
        self.steps, self.n_laws = steps, self.chain.size if start is None else 1
        self.found: dict[int, float] = {}
        self.level = level
        self._latest: dict[bool, tuple[int, Columns]] = {}  # by whether the floats are split

    def __str__(self) -> str:
        states = magnitude(self.chain.size)
        return f"The distance after {magnitude(self.steps[-1])} steps on {states} states"

    def proved(self) -> dict[int, float]:
        """Return those distances, after the rising `steps`, that floats are proved to give."""
        if self.steps[0] == 0:
            with suppress(FloatsExhausted, PrecisionTooLow), np.errstate(under="ignore"):
                self.found.update(self.at_first())
        if self.steps_left():
            # Balls take over from here, and name the way out if they are refused too.
            with suppress(TooLargeError):
                self.attempt()
            checkpoint()
        return self.found

    def attempt(self) -> None:
        """Try the methods for this measure."""
        DISTANCE.attempt(self)

    def extended(self, way: Callable[[list[int]], Distances]) -> bool | None:
        """Add what a `way` finds for the steps left, and return True if those were all."""
        with suppress(FloatsExhausted, PrecisionTooLow), np.errstate(under="ignore"):
            for steps, found in way(self.steps_left()):
                self.found[steps] = found
                if found < self.level:
                    self.steps = [x for x in self.steps if x <= steps]
                    break
        return None if self.steps_left() else True

    def steps_left(self) -> list[int]:
        """Return the positive numbers of steps whose distances are still to be found."""
        return [count for count in self.steps if count and count not in self.found]

    @cached_property
    def _product_seconds(self) -> float:
        seconds = product_seconds(self.chain.size, FLOATS)
        return math.inf if seconds > _MOST_PRODUCT_SECONDS and self.start else seconds

    def squaring_cost(self, factor: int) -> Cost | None:
        """Estimate squaring in a format that is `factor` times as slow as floats."""
        last = self.steps[-1]
        products = min(last.bit_length(), _LIKELY_LEVELS) + min(last, 20)
        seconds = (products + (0 if self.start else len(self.steps))) * self._product_seconds
        return Cost(factor * seconds) if seconds < math.inf else None

    def is_worth_squaring(self, seconds: float) -> bool:
        """Return whether squares, at that cost, are the best way to what steps do not prove."""
        if self.start is None or not is_stored(self.chain):
            return True
        return seconds < 1 + following_seconds(self.chain, 1, self.steps[-1:], _BALLS)

    def stepping_cost(self, is_split: bool) -> Cost | None:
        """Estimate stepping. Squaring proves all that it does, so it must cost less to apply."""
        chain, squaring = self.chain, self.squaring_cost(1)
        seconds = min(self.steps[-1], 10**100) * step_seconds(chain, self.n_laws, FLOATS)
        if squaring and seconds > squaring.seconds:
            return None
        if not self.start and chain.n_entries >= chain.size**2:
            return None
        if not is_split:
            return Cost(seconds)
        entries = chain.n_entries * is_stored(chain) + self.n_laws * chain.size
        return Cost(_SPLIT_COST * seconds, 100 * entries)

    @cached_property
    def _law(self) -> Columns | None:
        if self.start is None:
            return None
        return Columns.of(*enclosed_law(partial(self.start.masses, self.partition)).transposed())

    def _deviation(self, is_split: bool) -> Columns:
        laws = self._law or Columns.identity(self.chain.size, is_split=True)
        chain = self.chain
        if is_split and not is_stored(chain):
            pi = chain.cached("refined law", partial(refined_law, chain))
            return self._deviation(False) if pi is None else laws.less(pi)
        deviation = laws.less(stationary_column(chain, is_split))
        return deviation if is_split else deviation.rounded()

    def _measured(self, deviation: Columns) -> float | None:
        """Return the measure of a deviation whose norm is proved, if it too has nine digits."""
        return distance(deviation)

    @cached_property
    def matrix(self) -> Columns:
        """The transposed matrix to about 80 bits, dense or sparse as it is stored."""
        return self.columns.of(*self.chain.split_matrix().transposed())

    def at_first(self) -> Distances:
        """Yield the distance at step 0, when a start need not be even within the blocks."""
        partition, pi = self.partition, stationary_column(self.chain, False)
        if self.start is None:  # from the single state that pi favours least
            with suppress(OverflowError):
                least = (pi.values[:, 0] / partition.sizes.astype(float)).min()
                # Unless there is one state, that has at most half, so little cancels.
                if partition.n_states > 1 and pi.error < ERROR_ALLOWED / 4:
                    yield 0, 1 - float(least)
            return
        if (finer := common_partition(self.start, partition)) != partition:
            # A piece's share of its block is rounded, and so are pi and the product.
            pieces = spread(pi.values[:, 0], partition, finer, LOOSE_FLOATS)
            pi = Columns.plain(pieces[:, None], pi.error + compounded(roundings=4))
        law = Columns.of(*enclosed_law(partial(self.start.masses, finer)).transposed())
        if is_proved(deviation := law.less(pi)):
            yield 0, distance(deviation)

    def stepped(self, steps: list[int], is_split: bool) -> Distances:
        """Step the deviation, many steps at once where the matrix is a narrow band.

        Without a matrix, a model that has no split floats steps as sharply as it can.
        """
        chain = self.chain
        done, first = self._latest.get(is_split) or (0, self._deviation(is_split))
        moves: dict[int, Callable[[Columns], Columns]] = {}
        if is_split and is_stored(chain):
            moves[1] = self.matrix.moving
        else:
            moves[1] = partial(pushed, chain.float_step(), is_split)
        is_narrow = chain.n_entries <= min(_NARROW_BAND * chain.size, chain.size**2 / 4)
        if steps[-1] > _LEAPS_FROM and is_narrow and is_stored(chain):
            moves |= chain.cached(("leap", self.columns.__name__), lambda: _leap(self.matrix))
        for later, deviation in stepped_deviations(moves, first, [x - done for x in steps]):
            if (found := self._measured(deviation)) is not None:
                if found > self.level > 0:
                    self._latest[is_split] = done + later, deviation
                yield done + later, found

    def digit_cost(self) -> Cost | None:
        """Estimate `in_digits`."""
        cost = self.stepping_cost(False) if self.start and is_stored(self.chain) else None
        return cost and Cost(_DIGIT_COST * cost.seconds, 200 * self.chain.n_entries)

    def in_digits(self, steps: list[int]) -> Distances:
        """Step the deviation from one start, to distances about 1e9 times below split floats'."""
        if self.start is None:
            return iter(())
        law = enclosed_law(partial(self.start.masses, self.partition)).lowered()[0]
        deviation = law - stationary_entries(self.chain, _SHARP_LAW_ERROR)
        return digit_distances(self.chain.split_matrix().transposed(), deviation, steps)

    def squared(self, steps: list[int], powers: Powers, is_split: bool) -> Distances:
        """Square the matrix until it has mixed, and then take powers of its deviation."""
        seconds = self._product_seconds * (_SPLIT_COST if is_split else 1)
        pi = stationary_column(self.chain, is_split)
        return squared_distances(powers(self), pi, self._law, steps, seconds)


def curve_method(
    name: str, is_split: bool, powers: Powers | None = None, slowness: int = 1
) -> Method[DistanceCurve, bool]:
    """Return the method that squares by `powers`, or else steps."""

    def cost(curve: DistanceCurve) -> Cost | None:
        if powers is None:
            return curve.stepping_cost(is_split)
        found = curve.squaring_cost(slowness)
        return found and (found if curve.is_worth_squaring(found.seconds) else NO_GAIN)

    def run(curve: DistanceCurve) -> bool | None:
        way = partial(curve.squared, powers=powers) if powers else curve.stepped
        return curve.extended(partial(way, is_split=is_split))

    return Method(name, Basis.ANALYSED, cost, run)


def _leap(matrix: Columns) -> dict[int, Callable[[Columns], Columns]]:
    """Return a move of several steps, if it has no more entries than they have together.

    It is made in split floats, so that it also errs less than single steps.
    """
    stride, power = 1, matrix
    while stride < _LONGEST_LEAP and isinstance(power.tail, SparseMatrix):
        # A hub, which many states enter and leave, would fill the square.
        terms = np.diff(power.tail.indptr)[power.tail.indices].sum()
        if terms > 2 * stride * _NARROW_BAND * power.values.size:
            break
        if (square := power.moving(power)).values.size > 2 * power.values.size:
            break
        stride, power = 2 * stride, square
    return {stride: power.moving} if stride > 1 else {}


def _plain_squares(curve: DistanceCurve) -> Iterator[Columns]:
    floats = curve.chain.float_matrix()
    error = compounded(floats.entry_error, floats.size * ENTRY_UNDERFLOW)
    return Columns.plain(floats.dense.T, error).squares()


def split_squares(curve: DistanceCurve) -> Iterator[Columns]:
    """Yield P, P**2, P**4, ..., in the curve's split floats."""
    return curve.matrix.full().squares()


def _sharp_squares(curve: DistanceCurve) -> Iterator[Columns]:
    """Yield P, P**2, P**4, ..., in split floats, however slowly the chain mixes."""
    chain, ladder, bits = curve.chain, None, _BALLS.bits
    for level in count():
        # Each square doubles what the rows lack, which must stay below what split floats lose.
        while ladder is None or ladder.loss << (level + _SPLIT_BITS) > ladder.one:
            ladder = Ladder(chain, floors_for(chain.size, bits), "A distance", "give one start")
            bits *= 2
        units: Any = np.frompyfunc(int, 1, 1)(ladder.floors.integers(ladder.square(level)))
        lacking = (ladder.one - units.sum(axis=1).min()) / ladder.one
        # The rests are under 2**-52 each, and rounded once.
        rests = units % (ladder.one >> 52)
        high, low = ((part / ladder.one).astype(float).T for part in (units - rests, rests))
        yield Columns.split(high, low, compounded(lacking, chain.size * 2.0**-105))


def stationary_column(chain: TransitionOperator, is_split: bool) -> Columns:
    """Return the one stationary law. Unless it `is_split`, a model's own floats may do."""
    own = chain.cached("float stationary", chain.float_stationary)
    if own is not None and not is_split:
        return Columns.plain(own[0][:, None], own[1])
    law = stationary_entries(chain, _SPLIT_LAW_ERROR if is_split else _PLAIN_LAW_ERROR)[:, None]
    return Columns.of(law.high, law.low, law.radius)


def stationary_entries(
    chain: TransitionOperator, error: float = _SPLIT_LAW_ERROR, is_divisor: bool = False
) -> Bounded:
    """Return the one stationary law. An entry may be off by `ENTRY_UNDERFLOW` past its radius.

    Unless it `is_divisor`, tiny masses may have only the absolute bound of quick `Bounds`.
    """
    if (balanced := chain.cached("balanced law", chain.balanced_law)) is not None:
        return balanced.lowered()[0]
    solves = is_stored(chain) and chain.cached("float stationary", chain.float_stationary) is None
    for manner in manners(chain, may_be_rough=True, may_be_quick=not is_divisor) if solves else ():
        found = chain.cached(("solved law", manner), partial(_solved_law, chain, *manner))
        if found and found.radius.sum() < error:
            return found
    balls = _BALLS if is_stored(chain) else _COARSE_BALLS
    law = chain.cached("ball law", lambda: enclosed_law(partial(stationary_masses, chain), balls))
    return law.lowered()[0]


def _solved_law(chain: TransitionOperator, is_rough: bool, is_quick: bool) -> Bounded | None:
    """Return the stationary law from float solves and their residuals, if those prove it."""
    with suppress(FloatsExhausted, FloatingPointError), np.errstate(all="raise"):
        return Bounded.of(grounded(chain, Bounds(chain, is_rough, is_quick))[0].numerators)
    return None


def is_stored(chain: TransitionOperator) -> bool:
    """Return whether the chain is small enough to prefer its matrix."""
    return chain.push_cost(FLOATS) >= chain.n_entries


def enclosed_law(law: Callable[[Balls], Array], balls: Balls = _BALLS) -> SplitMatrix:
    """Return the one row that `law` gives in balls."""
    with working_precision(balls.bits):
        return SplitMatrix.of_balls(law(balls)[None])


DISTANCE: MethodTable[DistanceCurve, bool] = MethodTable(
    "distance",
    str,
    curve_method("deviation stepping", is_split=False),
    curve_method("split stepping", is_split=True),
    Method(
        "digit stepping",
        Basis.ANALYSED,
        DistanceCurve.digit_cost,
        lambda curve: curve.extended(curve.in_digits),
    ),
    curve_method("deviation powers", False, _plain_squares),
    curve_method("split powers", True, split_squares, _SPLIT_COST),
    curve_method("fixed-point powers", True, _sharp_squares, _FIXED_POINT_COST),
)
