"""Selection schemes for `GeneticAlgorithm`, in place of Boltzmann's.

Candidates of equal energy are in random order, so they share the chances of their places evenly.
A size `k` may be a formula in the population's size `M`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from markov_exact.errors import InputError, excerpt, unknown_name
from markov_exact.models.parameters import split_call

__all__ = ["Selection", "linear_rank", "proportional", "tournament", "truncation"]


@dataclass(frozen=True, repr=False)
class Selection:
    """A scheme by its `name`, with its `argument` as it was given."""

    name: str
    argument: Any = None

    def __repr__(self) -> str:
        return f"{self.name}({'' if self.argument is None else excerpt(self.argument)})"


def proportional(fitness: Any) -> Selection:
    """Draw a candidate in proportion to its fitness, or uniformly if every fitness is 0.

    Parameters
    ----------
    fitness
        A number of 0 or more for each string: a list in counting order, a mapping from strings, a
        function of the string, or a formula in `energy` and `L`. The energies still decide which
        strings are optimal, and which parents are the elite.

    Examples
    --------
    >>> from markov_exact import GeneticAlgorithm
    >>> roulette = GeneticAlgorithm([1, 0], M=2, mu=0, selection=proportional("3 - 2*energy"))
    >>> roulette.run(1, "0|1", exact=True).final["1|1"]
    Exact(9, 16)
    """
    return Selection("proportional", tuple(fitness) if isinstance(fitness, list) else fitness)


def tournament(k: Any = 2) -> Selection:
    """Take the best of `k` candidates that are drawn uniformly, with replacement.

    Examples
    --------
    >>> from markov_exact import GeneticAlgorithm
    >>> GeneticAlgorithm([1, 0], M=2, mu="1/10", selection=tournament(2)).runtime().mean()
    Exact(25, 19)
    """
    return Selection("tournament", k)


def linear_rank() -> Selection:
    """Draw with weight 1 for the worst candidate, 2 for the next, and so on up to the best.

    Examples
    --------
    >>> import markov_exact as mx
    >>> rule = mx.selections.linear_rank()
    >>> mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", selection=rule).runtime().mean()
    Exact(25, 19)
    """
    return Selection("linear_rank")


def truncation(k: Any) -> Selection:
    """Draw uniformly from the best `k` candidates, or from all of a list that has fewer.

    Examples
    --------
    >>> import markov_exact as mx
    >>> rule = mx.selections.truncation(1)
    >>> mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", selection=rule).runtime().mean()
    Exact(25, 19)
    """
    return Selection("truncation", k)


def read_selection(value: Any, _name: str = "selection") -> Selection:
    """Return a `Selection`, or the one that a text such as ``"tournament(2)"`` spells."""
    if isinstance(value, Selection):
        return value
    if (call := split_call(value)) is None:
        raise InputError(
            "selection must come from mx.selections, as tournament(2) does, or be such a call as "
            f"text, not {excerpt(value)}; for a matrix, use GeneticAlgorithm.from_selection."
        )
    name, argument = call
    if name.lower() == "boltzmann":
        raise InputError("For Boltzmann selection give beta, and leave selection out.")
    if name not in (names := ("proportional", "tournament", "linear_rank", "truncation")):
        raise unknown_name("selection", name, names)
    if argument is None:
        return tournament() if name == "tournament" else Selection(name)
    is_list = argument.startswith("[") and argument.endswith("]")
    return Selection(name, tuple(argument[1:-1].split(",")) if is_list else argument)
