"""Methods for hitting, absorption and rewards."""

from __future__ import annotations

from typing import Any

from markov_exact.arithmetic.values import Number
from markov_exact.chains import passage
from markov_exact.chains.facade.base import ChainBase, Target
from markov_exact.chains.results import StateValues
from markov_exact.chains.rewards import read_reward
from markov_exact.chains.starts import read_start
from markov_exact.errors import unknown_name
from markov_exact.limits import whole_number


class PassageMethods(ChainBase):
    """Hitting, absorption, rewards and the long run from a given start.

    A target is a label or a collection of states. `digits` sets the digits of the intervals
    that an irrational chain gives; on a float chain it asks for intervals too.
    """

    def hitting_probabilities(self, target: Target, *, digits: int | None = None) -> StateValues:
        """Return, for each start, the probability of ever being in `target`.

        >>> from markov_exact import MarkovChain
        >>> MarkovChain([[1, 0, 0], ["1/3", 0, "2/3"], [0, 0, 1]]).hitting_probabilities([2])
        StateValues({0: 0, 1: 2/3, 2: 1})
        """
        found = passage.hitting_probabilities(self.operator, self._target(target), digits)
        return StateValues(self.states, *found)

    def hitting_times(self, target: Target, *, digits: int | None = None) -> StateValues:
        """Return, for each start, the expected number of steps until the chain is in `target`.

        It is 0 on the target, and `math.inf` where the target may be missed.

        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["2/3", "1/3", 0], [0, 1, 0], [0, 0, 1]]).hitting_times([1])
        StateValues({0: 3, 1: 0, 2: inf})
        """
        found = passage.hitting_times(self.operator, self._target(target), digits)
        return StateValues(self.states, *found)

    def hitting_time_variances(self, target: Target, *, digits: int | None = None) -> StateValues:
        """Return the variance of each hitting time; `math.inf` where `target` may be missed."""
        found = passage.hitting_time_variances(self.operator, self._target(target), digits)
        return StateValues(self.states, *found)

    def hitting_time_distribution(
        self, target: Target, start: Any, steps: int, *, digits: int | None = None
    ) -> list[Number]:
        """Return the probabilities that `target` is first reached at step 0, 1, ..., `steps`.

        `start` is a state, a mapping from states to probabilities, or `UNIFORM`.
        """
        law, steps = read_start(start, self.states), whole_number("steps", steps)
        return passage.hitting_time_distribution(
            self.operator, self._target(target), law, steps, digits
        )

    def expected_rewards(
        self, reward: Any, target: Target, *, digits: int | None = None
    ) -> StateValues:
        """Return, for each start, the expected reward earned before the chain is in `target`.

        Parameters
        ----------
        reward
            What a step out of each state earns, of any sign: the name of one of the chain's
            `rewards`, a mapping from states, or a list in state order.
        target
            Where the target may be missed the answer is `math.inf`, as in PRISM and Storm.
        """
        if isinstance(reward, str) and reward not in self.rewards:
            raise unknown_name("reward", reward, self.rewards)
        earned = (
            self.rewards[reward] if isinstance(reward, str) else read_reward(reward, self.states)
        )
        found = passage.expected_rewards(self.operator, earned, self._target(target), digits)
        return StateValues(self.states, *found)
