"""Decide zeros and signs exactly, never by a tolerance."""

from __future__ import annotations

from typing import Any

from flint import arb, fmpq

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.precision import PrecisionTooLow, refine, rough_enclosure
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.errors import ExpressionError, TooLargeError, UndecidedError, excerpt

# A ball that holds zero at this precision is worth the cost of an exact test.
SUSPECT_BITS = 2048


def sign(number: Any) -> int:
    """Return -1, 0 or 1 for a rational, or a constant `Expression` or `RationalFunction`.

    >>> from markov_exact.arithmetic.reading import read_number
    >>> sign(read_number("sqrt(2)*sqrt(3) - sqrt(6)")), sign(read_number("exp(1) - 3"))
    (0, -1)
    """
    value = getattr(number, "value", number)
    if value is not None:
        return int(value > 0) - int(value < 0)
    tested = False

    def attempt(bits: int) -> int:
        nonlocal tested
        ball = _ball(number)
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        if ball.is_zero():
            return 0
        if bits >= SUSPECT_BITS and ball.is_finite() and not tested:
            tested = True
            if _provably_zero(number):
                return 0
        raise PrecisionTooLow(rough_enclosure(ball, 3))

    try:
        return refine(attempt, what="The sign")
    except UndecidedError as error:
        if error.enclosure is None:
            raise ExpressionError(
                f"{excerpt(str(number))} is not a real number of workable size."
            ) from None
        # Printing a long formula is slow, so it waits until there is an error to report.
        message = str(error).replace("The sign", f"The sign of {excerpt(str(number))}", 1)
        raise UndecidedError(message, error.enclosure) from None


def is_zero(number: Any) -> bool:
    """Return whether an exact number is zero; one with symbols, whether it always is."""
    if not isinstance(number, Expression | RationalFunction):
        return bool(number == 0)
    parts = (number,) if isinstance(number, Expression) else number.atoms
    if not any(part.symbols for part in parts):
        return sign(number) == 0
    function = _function(number)
    if not function or all(atom.op == "symbol" for atom in function.atoms):
        return not function
    if _nonzero_somewhere(function):
        return False
    if _provably_zero(function):
        return True
    raise UndecidedError(
        f"Cannot tell whether {excerpt(str(number))} is always zero; write it more simply."
    )


def _ball(number: Expression | RationalFunction) -> arb:
    return enclose(number) if isinstance(number, Expression) else number.to_ball()


def _function(number: Expression | RationalFunction) -> RationalFunction:
    return RationalFunction.from_expression(number) if isinstance(number, Expression) else number


def _nonzero_somewhere(function: RationalFunction) -> bool:
    """One point where an enclosure excludes zero shows that a function is not always zero."""
    names = sorted(frozenset().union(*(atom.symbols for atom in function.atoms)))

    def attempt(_bits: int) -> bool:
        for scale in (fmpq(1, 7), fmpq(5, 7), fmpq(23, 7), fmpq(-3, 7)):
            point = {name: arb(scale * fmpq(11, 12 + 5 * i)) for i, name in enumerate(names)}
            ball = function.to_ball(point)
            if ball > 0 or ball < 0:
                return True
        return False

    return refine(attempt, digits=100)


def _provably_zero(number: Expression | RationalFunction) -> bool:
    try:
        function = _function(number)
    except TooLargeError:
        return False
    if not function:
        return True
    from markov_exact.arithmetic.sympy_bridge import vanishes

    return vanishes(function.to_sympy())
