"""Methods for propagation and mixing."""

from __future__ import annotations

from typing import Any

from markov_exact.chains import propagation
from markov_exact.chains.facade.base import ChainBase
from markov_exact.chains.results import Distribution
from markov_exact.chains.starts import read_start
from markov_exact.limits import whole_number


class MixingMethods(ChainBase):
    """Laws over time, and how fast they approach the stationary one."""

    def propagate(self, start: Any, steps: int, *, digits: int | None = None) -> Distribution:
        """Return the law after `steps` steps from a state, a mapping or `UNIFORM`.

        Floats and intervals reach any number of steps by repeated squaring. Exact answers grow
        by some digits with each step, and are refused when they would be too long.

        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], ["1/3", "2/3"]]).propagate(0, 2)
        Distribution({0: 5/12, 1: 7/12})
        """
        law, count = read_start(start, self.states), whole_number("steps", steps)
        return self._distribution(*propagation.propagate(self.operator, law, count, digits))
