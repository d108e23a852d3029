"""Build large sympy quotients directly in their canonical form. Importing this imports sympy.

Sympy's constructors would collect like terms and query assumptions, which costs far more than
the solve did. Distinct monomials in symbols need neither: only the order of the arguments.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cmp_to_key
from typing import Any

import sympy
from flint import fmpz_mpoly

_CANONICAL_ORDER = cmp_to_key(sympy.Basic.compare)


def quotient(top: fmpz_mpoly, bottom: fmpz_mpoly, symbols: Sequence[Any]) -> Any:
    """Return what sympy itself would make of ``top / bottom`` in distinct `symbols`."""
    above, below = (
        _polynomial(tuple(part.monoms()), tuple(map(int, part.coeffs())), tuple(symbols))
        for part in (top, bottom)
    )
    if not (above.is_Add and below.is_Add):
        return above / below
    factors = [above, sympy.Pow(below, -1, evaluate=False)]
    return sympy.Mul(*sorted(factors, key=_CANONICAL_ORDER), evaluate=False)


@sympy.cacheit  # type: ignore[untyped-decorator]
def _polynomial(
    monomials: tuple[Any, ...], coefficients: tuple[int, ...], symbols: tuple[Any, ...]
) -> Any:
    """Cached, because the entries of a law share denominators."""
    constant, terms = [], []
    # Sympy orders products by their length and then their coefficients: start close to that.
    pairs = zip(coefficients, (_powers(x, symbols) for x in monomials), strict=True)
    for coefficient, powers in sorted(pairs, key=lambda pair: (len(pair[1]), pair[0])):
        if not powers:
            constant.append(sympy.Integer(coefficient))
        else:
            factors = powers if coefficient == 1 else (sympy.Integer(coefficient), *powers)
            terms.append(sympy.Mul._from_args(factors, is_commutative=True))
    return sympy.Add._from_args(constant + sorted(terms, key=_CANONICAL_ORDER), is_commutative=True)


@sympy.cacheit  # type: ignore[untyped-decorator]
def _powers(exponents: tuple[Any, ...], symbols: tuple[Any, ...]) -> tuple[Any, ...]:
    powers = (x ** int(k) for x, k in zip(symbols, exponents, strict=False) if k)
    return tuple(sorted(powers, key=_CANONICAL_ORDER))
