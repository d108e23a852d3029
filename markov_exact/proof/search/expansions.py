"""Expansions and factors that the search can afford."""

from __future__ import annotations

import math
from collections import Counter
from functools import lru_cache
from typing import Any

from flint import fmpz_mpoly

from markov_exact.arithmetic.expression import OPERATORS, Expression
from markov_exact.proof.kernel.polynomials import as_function
from markov_exact.proof.kernel.rewriting import factors_of

_QUICK_DEGREE, _QUICK_TERMS, _MOST_TERMS = 250, 600, 100_000
_HIGH_DEGREE, _BULKY_TERMS = 100, 300_000


@lru_cache(maxsize=512)
def is_bulky(formula: Expression) -> bool:
    """Guess whether high powers in several variables would expand to very many terms."""
    if len(formula.symbols) < 2:
        return False
    high = [degree + 1 for degree in _degrees(formula).values() if degree > _HIGH_DEGREE]
    return len(high) > 1 and math.prod(high) > _BULKY_TERMS


def _degrees(formula: Expression) -> Counter[str]:
    def call(op: str, *parts: tuple[Counter[str], Any]) -> tuple[Counter[str], Any]:
        if op != "pow" and op not in OPERATORS:
            return Counter(), None
        first, last = parts[0][0], parts[-1][0]
        if op == "pow" and (power := parts[1][1]) is not None and power.q == 1:
            return Counter({name: k * abs(int(power.p)) for name, k in first.items()}), None
        if op in ("mul", "div"):
            return first + last, None
        return first | last, None

    return formula.fold(lambda x: (Counter(x.symbols), x.value), call)[0]


@lru_cache(maxsize=512)
def quick_factors(formula: Expression) -> list[tuple[Expression, int]]:
    """Return the kernel's factors with their exponents, or the formula as its own one factor.

    Flint may take minutes to split a long polynomial of high degree, and cannot be stopped. The
    search avoids that here: the kernel's rules must stay as stored certificates know them.
    """
    if is_bulky(formula):
        return [(formula, 1)]
    function = as_function(formula)
    is_slow = _is_slow(function.top) or _is_slow(function.bottom)
    return [(formula, 1)] if is_slow else factors_of(formula)[1]


def _is_slow(polynomial: fmpz_mpoly) -> bool:
    if len(polynomial) > _MOST_TERMS:
        return True
    return _is_long(polynomial) and any(_is_long(x) for x, _ in polynomial.factor_squarefree()[1])


def _is_long(polynomial: fmpz_mpoly) -> bool:
    return bool(polynomial.total_degree() > _QUICK_DEGREE and len(polynomial) > _QUICK_TERMS)
