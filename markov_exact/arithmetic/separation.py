"""How near zero an algebraic constant can lie without being zero.

Liouville's inequality: a nonzero algebraic number of degree D and Weil height H has a modulus of
at least ``H**-D``. So a ball that is small enough proves that the number is zero.
"""

from __future__ import annotations

import math

from flint import fmpq

from markov_exact.arithmetic.expression import PI, Expression, linear_terms
from markov_exact.arithmetic.rational_function import RationalFunction


class _NotAlgebraic(Exception):
    """An atom is neither a root, nor the sine or cosine of a rational angle."""


def separation_bits(constant: RationalFunction) -> int | None:
    """Return b such that the constant is zero if it is below ``2**-b``, where one is known.

    >>> from markov_exact.arithmetic.input.reading import read_number
    >>> separation_bits(RationalFunction.from_expression(read_number("sqrt(2) - 7/5")))
    10
    """
    degrees: dict[Expression | int, int] = {}  # of each field that is adjoined
    try:
        height = _height_bits(constant, degrees)
    except _NotAlgebraic:
        return None
    return height * math.prod(degrees.values())


def _height_bits(function: RationalFunction, degrees: dict[Expression | int, int]) -> int:
    """Bound log2 H: H(P/Q) <= (larger sum of coefficients) * product of H(atom)**degree."""
    parts = function.top, function.bottom
    bits = max(int(sum(map(abs, part.coeffs()))).bit_length() for part in parts)
    for atom, *powers in zip(function.atoms, *(part.degrees() for part in parts), strict=False):
        if (power := int(max(powers))) <= 0:
            continue
        if atom.op == "pow" and atom.args[1].value is not None:  # an atom's exponent is 1/q
            degrees[atom] = index = int(atom.args[1].value.q)
            radicand = _height_bits(RationalFunction.from_expression(atom.args[0]), degrees)
            bits += -(-power * radicand // index)
        elif atom.op in ("sin", "cos") and (order := _angle_denominator(atom.args[0])):
            # Twice the atom is an algebraic integer, within [-2, 2] like all its conjugates,
            # in the real part of the field of the roots of unity of order 4 q.
            degrees[order] = 2 * order
            bits += power
        else:
            raise _NotAlgebraic
    return bits


def _angle_denominator(angle: Expression) -> int | None:
    """Return q if the angle is p/q times pi."""
    factors, terms = zip(*linear_terms(angle), strict=True)
    return int(sum(factors, fmpq(0)).q) if set(terms) == {PI} else None
