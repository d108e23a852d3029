"""Acceptance rules: the chance of taking a proposed move, given the rise in energy."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, Array
from markov_exact.arithmetic.expression import ONE, ZERO, Expression, rational
from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.signs import sign
from markov_exact.caching import cached_property
from markov_exact.errors import InputError, unknown_name
from markov_exact.landscapes.gibbs import exponents
from markov_exact.landscapes.levels import Levels
from markov_exact.models.annealing.acceptance_tables import (
    CAPPED_EXP,
    LOGISTIC,
    Cold,
    Gates,
    Heights,
    is_frozen,
    smooth_gates,
    step_gates,
)

# Far above the few roundings in a height or a threshold. Floats only narrow the search: whatever
# lies within this margin of a threshold is decided exactly.
_MARGIN = 1e-13


class Rises:
    """The distinct changes of energy that some moves make."""

    def __init__(self, levels: Levels) -> None:
        self.levels = levels

    @cached_property
    def signs(self) -> Array:
        """The exact sign of each."""
        falling, not_rising = (f(self.levels, 0, key=sign) for f in (bisect_left, bisect_right))
        counts = np.diff([0, falling, not_rising, len(self.levels)])
        return np.array([-1, 0, 1], np.int8).repeat(counts)

    @cached_property
    def floats(self) -> Array:
        """Each as a float."""
        return self.levels.floats()


class Rule(ABC):
    """Each method gives the chance of accepting and, with no cancellation, that of refusing."""

    @abstractmethod
    def formulas(self, rises: Rises, beta: Beta) -> list[tuple[Expression, Expression]]:
        """Return both chances for each rise, exactly."""

    @abstractmethod
    def floats(self, rises: Rises, cold: Cold) -> tuple[Array, Array]:
        """Return both chances for each rise, to an absolute error of 16 roundings."""

    @abstractmethod
    def possible(self, rises: Rises, beta: Beta) -> tuple[Array, Array]:
        """Return whether each of the two chances is above 0."""

    @abstractmethod
    def gates(self, heights: Heights, cold: Cold, reused: bool) -> Gates:
        """Return the rule between any two levels, for one step or to be `reused`."""

    def signature(self, heights: Heights, cold: Cold) -> Hashable:
        """Return something that two temperatures share only if they give the same floats."""
        return math.inf if is_frozen(heights, cold.value) else cold.value


class Metropolis(Rule):
    """Accept with probability ``min(1, exp(-beta * rise))``."""

    def formulas(self, rises: Rises, beta: Beta) -> list[tuple[Expression, Expression]]:
        pairs = zip(rises.levels, rises.signs.tolist(), strict=True)
        chances = (beta.factor(rise) if way > 0 else ONE for rise, way in pairs)
        return [(chance, 1 - chance) for chance in chances]

    def floats(self, rises: Rises, cold: Cold) -> tuple[Array, Array]:
        falls = -exponents(cold.value, np.maximum(rises.floats, 0))
        return np.exp(falls), -np.expm1(falls)

    def possible(self, rises: Rises, beta: Beta) -> tuple[Array, Array]:
        return (rises.signs <= 0) | (not beta.is_infinite), (rises.signs > 0) & (not is_hot(beta))

    def gates(self, heights: Heights, cold: Cold, reused: bool) -> Gates:
        if is_frozen(heights, cold.value):
            return step_gates(heights, np.arange(len(heights.levels)))
        return smooth_gates(heights, cold.value, CAPPED_EXP, reused)

    def __repr__(self) -> str:
        return "'metropolis'"


class Barker(Rule):
    """Accept with probability ``1 / (1 + exp(beta * rise))``: the heat bath."""

    def formulas(self, rises: Rises, beta: Beta) -> list[tuple[Expression, Expression]]:
        pairs = []
        for rise, way in zip(rises.levels, rises.signs.tolist(), strict=True):
            factor = beta.factor(ZERO if way == 0 else rise if way > 0 else -rise)
            up, down = factor / (1 + factor), 1 / (1 + factor)
            pairs.append((up, down) if way > 0 else (down, up))
        return pairs

    def floats(self, rises: Rises, cold: Cold) -> tuple[Array, Array]:
        factors = np.exp(-exponents(cold.value, np.abs(rises.floats)))
        up, down, rising = factors / (1 + factors), 1 / (1 + factors), rises.signs > 0
        return np.where(rising, up, down), np.where(rising, down, up)

    def possible(self, rises: Rises, beta: Beta) -> tuple[Array, Array]:
        is_finite = not beta.is_infinite
        return (rises.signs <= 0) | is_finite, (rises.signs >= 0) | is_finite

    def gates(self, heights: Heights, cold: Cold, reused: bool) -> Gates:
        return smooth_gates(heights, cold.value, LOGISTIC, reused)

    def __repr__(self) -> str:
        return "'barker'"


class Threshold(Rule):
    """Accept a move exactly if it raises the energy by at most ``scale * temperature``.

    There is no random draw, and every comparison is exact. ``Threshold(1)`` is Dueck and
    Scheuer's threshold accepting. The TSP article's rule is ``Threshold("log(191/9)")``.
    """

    def __init__(self, scale: Any) -> None:
        self.scale = read_number(scale, "scale")
        if self.scale.symbols or sign(self.scale.exact()) < 0:
            raise InputError(f"A threshold's scale must be a number, 0 or more, not {self.scale}.")
        self._float_scale = float(FLOATS.number(self.scale))

    def accepts(self, rise: Expression, beta: Beta) -> bool:
        """Return whether ``beta * rise <= scale``."""
        if beta.value is None:
            return sign(rise) <= 0
        if beta.value.symbols:
            raise InputError("A threshold rule compares numbers; give beta a value.")
        return sign(beta.value.exact() * rise - self.scale.exact()) <= 0

    def bracket(self, cold: Cold, margin: float = _MARGIN) -> tuple[float, float]:
        """Return floats on either side of the largest accepted rise, by a relative `margin`."""
        if cold.value < 1e-150:  # beta may have lost its digits
            return min(self._float_scale * 1e149, 1e300), math.inf
        ceiling = self._float_scale / min(cold.value, 1e300)
        if cold.value > 1e300:  # or be too large for a float
            return 0.0, ceiling * 2 + 1e-295
        return min(ceiling, 1e300) * (1 - margin), ceiling * (1 + margin) + 1e-295

    def _first_refused(
        self, rise: Callable[[int], Expression], low: int, high: int, cold: Cold
    ) -> int:
        """Return the first of rising rises that is refused, known to be from `low` to `high`."""
        if low == high:
            return low
        beta = cold.exact()
        return low + bisect_left(
            range(low, high), True, key=lambda i: not self.accepts(rise(i), beta)
        )

    def formulas(self, rises: Rises, beta: Beta) -> list[tuple[Expression, Expression]]:
        return [(ONE, ZERO) if taken else (ZERO, ONE) for taken in self.possible(rises, beta)[0]]

    def floats(self, rises: Rises, cold: Cold) -> tuple[Array, Array]:
        low, high = np.searchsorted(rises.floats, self.bracket(cold), side="right").tolist()
        accepted = np.zeros(len(rises.levels))
        accepted[: self._first_refused(rises.levels.level, low, high, cold)] = 1
        return accepted, 1 - accepted

    def possible(self, rises: Rises, beta: Beta) -> tuple[Array, Array]:
        count = bisect_left(rises.levels, True, key=lambda rise: not self.accepts(rise, beta))
        accepted = np.arange(len(rises.levels)) < count
        return accepted, ~accepted

    def _units_accepted(self, heights: Heights, cold: Cold) -> int:
        """Return the largest rise that is accepted, in whole units."""
        top = float(heights.values[-1])
        low, high = (int(min(end / heights.unit, top)) + 1 for end in self.bracket(cold))
        return self._first_refused(lambda i: rational(i) * heights.exact_unit, low, high, cold) - 1

    def signature(self, heights: Heights, cold: Cold) -> Hashable:
        return self._units_accepted(heights, cold) if heights.is_whole else cold

    def gates(self, heights: Heights, cold: Cold, reused: bool) -> Gates:
        values, level = heights.values, heights.levels.level
        if heights.is_whole:
            ceilings = values + self._units_accepted(heights, cold)
            return step_gates(heights, np.searchsorted(values, ceilings, side="right") - 1)
        least, most = (end / heights.unit for end in self.bracket(cold))
        # Rounding may have put close heights out of order, by less than the slack.
        slack, values = _MARGIN * float(values[-1]), np.maximum.accumulate(values)
        own = np.arange(1, len(values) + 1)
        low = np.maximum(np.searchsorted(values, values + (least - slack)), own)
        ceilings = values + (most + slack)
        doubtful = np.flatnonzero((values.take(low, mode="clip") <= ceilings) & (low < len(low)))
        highs = np.searchsorted(values, ceilings[doubtful], side="right")

        def rise(start: int, end: int) -> Any:
            return level(end) - level(start)

        for rank, high in zip(doubtful.tolist(), highs.tolist(), strict=True):
            low[rank] = self._first_refused(partial(rise, rank), low[rank], high, cold)
        return step_gates(heights, low - 1)

    def __repr__(self) -> str:
        return f"Threshold({str(self.scale)!r})"


def is_hot(beta: Beta) -> bool:
    """Return whether beta is 0."""
    return beta.value is not None and not beta.value.symbols and beta.value.exact() == ZERO


def read_rule(rule: Any) -> Rule:
    """Return the rule that a `rule=` argument names."""
    if isinstance(rule, Rule):
        return rule
    named: dict[str, Callable[[], Rule]] = {
        "metropolis": Metropolis,
        "barker": Barker,
        "heat-bath": Barker,
        # Barker's probability rounds to 0.05 or more from 0.045 = 1 / (1 + 191/9) on.
        "threshold": lambda: Threshold("log(191/9)"),
    }
    if not isinstance(rule, str) or rule not in named:
        raise unknown_name("rule", rule, named)
    return named[rule]()
