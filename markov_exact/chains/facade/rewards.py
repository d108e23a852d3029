"""Methods for sums of a function of the state over time."""

from __future__ import annotations

from typing import Any

from markov_exact.arithmetic.expression import ONE, Expression
from markov_exact.arithmetic.input.parameters import read_probability
from markov_exact.arithmetic.values import Number
from markov_exact.chains.facade.base import ChainBase
from markov_exact.chains.input.rewards import RewardLevels
from markov_exact.chains.passage.asymptotic_variance import asymptotic_variance
from markov_exact.chains.passage.horizons import summed_rewards
from markov_exact.chains.results import StateValues
from markov_exact.errors import InputError, unknown_name
from markov_exact.limits import whole_number


class RewardMethods(ChainBase):
    """Sums over time of a reward: one of `rewards` by name, a function, a mapping or a list."""

    def _reward(self, reward: Any) -> RewardLevels:
        if not isinstance(reward, str):
            return RewardLevels(reward, self.states)
        if reward not in self.rewards:
            raise unknown_name("reward", reward, self.rewards)
        return RewardLevels(self.rewards[reward], self.states)

    def finite_horizon_rewards(
        self, reward: Any, steps: int, discount: Any = 1, *, digits: int | None = None
    ) -> StateValues:
        """Return, for each start, the expected reward earned in the first `steps` steps.

        Parameters
        ----------
        reward
            What a step out of each state earns, of any sign: the name of one of `rewards`, a
            function of the state, a mapping, or a list in state order.
        steps : int
            The start's own reward counts, and that of the state reached last does not.
        discount : optional
            From 0 to 1. The reward at step t counts ``discount**t`` times.
        digits : int, optional
            Proved digits. If given, a rational chain gives intervals past 100 steps or if it is
            large.

        Returns
        -------
        StateValues
            One sum for each start.

        Notes
        -----
        Long horizons are reached by squaring.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], [0, 1]]).finite_horizon_rewards([4, 0], steps=3)
        StateValues({0: 7, 1: 0})
        """
        terms = whole_number("steps", steps), _read_discount(discount)
        found = summed_rewards(self.operator, self._reward(reward), *terms, digits)
        return StateValues(self.states, *found)

    def discounted_rewards(
        self, reward: Any, discount: Any, *, digits: int | None = None
    ) -> StateValues:
        """Return, for each start, the expected sum of ``discount**t`` times the reward at step t.

        Parameters
        ----------
        reward
            What a step out of each state earns, of any sign: the name of one of `rewards`, a
            function of the state, a mapping, or a list in state order.
        discount
            A factor, such as "1/1.035" for a rate of 3.5% in each step; or a symbol.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        StateValues
            The value function, from one linear solve.

        Raises
        ------
        InputError
            Unless ``0 <= discount < 1``.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["1/2", "1/2"], [0, 1]]).discounted_rewards([4, 0], "0.9")
        StateValues({0: 80/11, 1: 0})
        """
        factor = _read_discount(discount)
        if factor.exact() == ONE:
            raise InputError(
                "discount must be below 1; for a sum without one, call expected_rewards(reward, "
                "target) or finite_horizon_rewards(reward, steps)."
            )
        found = summed_rewards(self.operator, self._reward(reward), None, factor, digits)
        return StateValues(self.states, *found)

    def asymptotic_variance(self, f: Any, *, digits: int | None = None) -> Number:
        """Return the limit of n times the variance of the average of `f` over n steps.

        Parameters
        ----------
        f
            Given as a reward is.
        digits : int, optional
            Proved digits of an `Interval` (15 by default). On floats, it asks for intervals.

        Returns
        -------
        number
            The variance in the central limit theorem, from any start. It takes the stationary law
            and one solve of Poisson's equation.

        Raises
        ------
        NoUniqueAnswerError
            If there are several recurrent classes.

        Examples
        --------
        >>> from markov_exact import MarkovChain
        >>> MarkovChain([["9/10", "1/10"], ["1/10", "9/10"]]).asymptotic_variance([0, 1])
        Exact(9, 4)
        """
        return asymptotic_variance(self.operator, self._reward(f), digits)


def _read_discount(discount: Any) -> Expression:
    try:
        return read_probability(discount, "discount")
    except InputError as error:
        raise type(error)(
            f"{error} For a rate of 3.5% a step, give the factor '1/1.035'."
        ) from None
