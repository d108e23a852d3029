"""`minimize` and `maximize`."""

from __future__ import annotations

from typing import Any

from markov_exact.optima.optimum import Optimum
from markov_exact.optima.problem import Objective


def minimize(formula: Any, /, *, digits: int | None = None, **keys: Any) -> Optimum:
    """Enclose the global infimum of a formula in a model's quantities, and its place.

    The method is branch and bound with Taylor models in ball arithmetic.

    Parameters
    ----------
    formula : str
        A formula in named quantities, parameters and variables.
    digits : int, optional
        The digits of the value, and of its place wherever that is isolated. By default they are
        15, or as many as the enclosures give, from 3 on.
    **keys
        `model`, `let` and the ranges, as for `check`. Intervals such as ``"(0, 1/2]"`` are the
        variables, and every listed value of another key is tried.

    Returns
    -------
    Optimum
        Its `value` and ``at[name]`` are `Interval`s.

    Raises
    ------
    NoUniqueAnswerError
        If the formula is shown to be unbounded.
    UndecidedError
        If it has no bound near some point, or `digits` are out of reach. The error's `enclosure`
        then holds what was proved.

    Notes
    -----
    A stationary or passage quantity costs some hundred float solves, and a few eliminations in
    Taylor arithmetic, each like 100 solves in balls. A second variable costs 10 to 100 times more.

    Examples
    --------
    >>> best = minimize("runtime", model="ea", landscape="onemax", L=5, mu="(0, 1)", digits=9)
    >>> best.value, best.at["mu"]
    (Interval(15.7578328), Interval(0.241468151))
    """
    return Objective(formula, keys, digits, is_minimum=True).solve()


def maximize(formula: Any, /, *, digits: int | None = None, **keys: Any) -> Optimum:
    """Enclose the global supremum of a formula in a model's quantities, and its place.

    Parameters, result, errors and cost are those of `minimize`.

    Examples
    --------
    >>> print(maximize("x/(1 + x)", x="(0, inf)", digits=6))
    supremum of x/(1 + x): 1.00000 at x = inf, not attained
    """
    return Objective(formula, keys, digits, is_minimum=False).solve()
