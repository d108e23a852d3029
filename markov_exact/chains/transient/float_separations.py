"""Float separations: the deviation is stepped as for a distance, with a radius in every entry."""

from __future__ import annotations

from functools import partial
from itertools import takewhile

import numpy as np

from markov_exact.arithmetic.arithmetics import Array, FloatsExhausted
from markov_exact.caching import cached_property
from markov_exact.chains.stationary.balance import only_recurrent_class
from markov_exact.chains.transient.advance import strides
from markov_exact.chains.transient.float_distances import (
    DistanceCurve,
    Powers,
    curve_method,
    enclosed_law,
    is_stored,
    split_squares,
    stationary_entries,
)
from markov_exact.chains.transient.propagation import common_partition
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.powers.columns import Columns, EntrywiseColumns
from markov_exact.linalg.powers.deviation_powers import (
    Distances,
    is_proved,
    stepped_deviations,
)
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.float_step import (
    ENTRY_UNDERFLOW,
    ERROR_ALLOWED,
    LEAST_ENTRY,
    compounded,
)
from markov_exact.methods import Cost, MethodTable

_LAW_ERROR = 2.0**-40  # in each entry of pi, as a divisor
_SQUARE_COST = 6  # times that of plain floats


class SeparationCurve(DistanceCurve):
    """The separations from one start, or from the worst, on a chain with a matrix."""

    columns = EntrywiseColumns

    def attempt(self) -> None:
        if is_stored(self.chain):
            SEPARATION.attempt(self)

    def stepping_cost(self, is_split: bool) -> Cost | None:
        cost = super().stepping_cost(is_split)
        return cost and Cost(cost.seconds, 2 * cost.memory)

    def is_worth_squaring(self, seconds: float) -> bool:
        return self.stepping_cost(True) is None  # squares prove no more than steps do

    @cached_property
    def _pi(self) -> Bounded:
        law = stationary_entries(self.chain, is_divisor=True)[:, None]
        pi = law[self._closed]
        if not np.all(pi.radius + ENTRY_UNDERFLOW < _LAW_ERROR * pi.high - LEAST_ENTRY):
            raise FloatsExhausted("a stationary mass has too few digits to divide by")
        return law

    @cached_property
    def _closed(self) -> Array | slice:
        closed = only_recurrent_class(self.chain)
        return closed if len(closed) < self.chain.size else slice(None)

    def _deviation(self, is_split: bool) -> EntrywiseColumns:
        if self.start is None:
            laws = Bounded.of(np.identity(self.chain.size))
        else:
            laws = enclosed_law(partial(self.start.masses, self.partition)).lowered()[0, :, None]
        deviation = laws - self._pi
        return EntrywiseColumns.of(deviation.high, deviation.low, deviation.radius)

    def _measured(self, deviation: Columns) -> float | None:
        """Return the largest share of pi that the deviation lacks, if nine digits are proved."""
        assert isinstance(deviation, EntrywiseColumns)
        pi, lacking = self._pi.high[self._closed], -deviation.values[self._closed]
        radius = deviation.radius[self._closed] + deviation.lost
        radius += compounded(roundings=2) * np.abs(lacking)
        # A separation is at most 1.
        low, high = (min(((lacking + x) / pi).max(), 1.0) for x in (-radius, radius))
        if not high - low <= ERROR_ALLOWED * low:  # half of that is left for the divisor
            return None
        return float(high if high == 1 else (low + high) / 2)

    def at_first(self) -> Distances:
        blocks = self.partition
        if self.start is None:  # some start misses a recurrent state altogether
            yield 0, float(blocks.n_states > 1)
            return
        is_even = is_stored(self.chain) and common_partition(self.start, blocks) == blocks
        if is_even and (found := self._measured(self._deviation(True))) is not None:
            yield 0, found

    def squared(self, steps: list[int], powers: Powers, is_split: bool) -> Distances:
        levels, size = max(strides(steps)).bit_length(), self.chain.size
        require_affordable(
            f"Holding {levels} powers of a matrix of {magnitude(size)} rows",
            memory=48 * (min(levels, 60) + 4) * size**2,
        )
        first, squares = self._deviation(True), takewhile(is_proved, powers(self))
        moves = {1 << k: x.moving for k, x in zip(range(levels), squares, strict=False)}
        for count, deviation in stepped_deviations(moves, first, steps):
            if (found := self._measured(deviation)) is not None:
                yield count, found


SEPARATION: MethodTable[DistanceCurve, bool] = MethodTable(
    "separation",
    str,
    curve_method("entrywise stepping", is_split=True),
    curve_method("entrywise powers", True, split_squares, _SQUARE_COST),
)
