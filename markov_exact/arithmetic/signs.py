"""Decide zeros and signs exactly, never by a tolerance.

A ball proves a sign. An algebraic zero is proved by a ball within its `separation_bits`. Other
zeros are found by sympy's rewriting, which consults rounded values of constants and can take a
tiny one for zero. So it is shown no constant that looks like zero inside a function, and is
believed only where a ball of the highest precision agrees.
"""

from __future__ import annotations

from functools import reduce
from itertools import islice
from typing import Any

from flint import arb, fmpq

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression, apply, rational
from markov_exact.arithmetic.interval import dyadic_value
from markov_exact.arithmetic.precision import (
    MAX_EXTRA_BITS,
    PrecisionTooLow,
    refine,
    rough_enclosure,
    working_precision,
)
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.separation import separation_bits
from markov_exact.errors import ExpressionError, TooLargeError, UndecidedError, excerpt

# A ball that holds zero at this precision is worth the cost of an exact test.
SUSPECT_BITS = 2048
_ROUGH_BITS = 400
_LONGEST_BITS = MAX_EXTRA_BITS // 10
_BRANCHES = ("abs", "ceil", "floor", "max", "min")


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
            if (plain := without_branches(_expression(number))) is not None:
                return sign(plain)
            if provably_zero(number):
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
    if _nonzero_somewhere(function, _ROUGH_BITS):
        return False
    if provably_zero(function):
        return True
    if _nonzero_somewhere(function, MAX_EXTRA_BITS):
        return False
    raise UndecidedError(
        f"Cannot tell whether {excerpt(str(number))} is always zero; write it more simply."
    )


def provably_zero(number: Expression | RationalFunction) -> bool:
    """Return True if a number is shown to be zero wherever it is defined; False proves nothing."""
    try:
        function = _function(number)
    except TooLargeError:
        return False
    if not function:
        return True
    gap = separation_bits(function)
    if gap is not None and gap < MAX_EXTRA_BITS:
        return _is_within(function, gap)
    if any(map(_may_mislead, function.atoms)) or _nonzero_somewhere(function, MAX_EXTRA_BITS):
        return False
    from markov_exact.arithmetic.sympy_bridge import vanishes

    # Simplifying an algebraic constant would pick its minimal polynomial by rounded values.
    return vanishes(function.to_sympy(), simplifies=gap is None)


def _may_mislead(atom: Expression) -> bool:
    """Return whether a function is given a very long number, or a constant that looks like zero."""

    def is_delicate(part: Expression) -> bool:
        if part.value is not None:
            return bool(part.value.height_bits() > _LONGEST_BITS)
        return not part.symbols and bool(enclose(part).contains(0))

    with working_precision(_ROUGH_BITS):
        return any(map(is_delicate, islice((without_branches(atom) or atom).walk(), 1, None)))


def without_branches(expression: Expression) -> Expression | None:
    """Settle each abs, ceil, floor, max and min of constants; return None if there is none."""

    def is_branch(node: Expression) -> bool:
        return node.op in _BRANCHES and not node.symbols

    def call(op: str, *args: Expression) -> Expression:
        node = apply(op, *args)
        return _branch_taken(node) if is_branch(node) else node

    if not any(map(is_branch, expression.walk())):
        return None
    plain: Expression = expression.exact().fold(lambda leaf: leaf, call)
    return plain


def _branch_taken(node: Expression) -> Expression:
    first: Expression = node.args[0]
    if node.op == "abs":
        return first * sign(first)
    if node.op in ("max", "min"):
        better = 1 if node.op == "max" else -1
        return reduce(lambda a, b: b if sign(b - a) == better else a, node.args[1:], first)

    def near_integer(_bits: int) -> Expression:
        ball = enclose(first)
        if not (ball.is_finite() and ball.rad() < 0.25):
            raise PrecisionTooLow
        return rational((dyadic_value(ball.mid()) + fmpq(1, 2)).floor())

    whole = refine(near_integer, what=f"The {node.op}")  # less than 1 away
    step = -1 if node.op == "floor" else 1
    return whole + step * int(sign(first - whole) == step)


def _ball(number: Expression | RationalFunction) -> arb:
    return enclose(number) if isinstance(number, Expression) else number.to_ball()


def _function(number: Expression | RationalFunction) -> RationalFunction:
    return RationalFunction.from_expression(number) if isinstance(number, Expression) else number


def _expression(number: Expression | RationalFunction) -> Expression:
    return number if isinstance(number, Expression) else number.to_expression()


def _is_within(constant: RationalFunction, gap: int) -> bool:
    """Return whether a ball shows the modulus to be below ``2**-gap``."""

    def attempt(_bits: int) -> bool:
        ball = constant.to_ball()
        if ball > 0 or ball < 0:
            return False
        if not ball.abs_upper() < arb((1, -gap)):
            raise PrecisionTooLow
        return True

    try:
        return refine(attempt, max_extra_bits=2 * MAX_EXTRA_BITS)
    except UndecidedError:
        return False


def _nonzero_somewhere(function: RationalFunction, bits: int) -> bool:
    """One point where an enclosure excludes zero shows that a function is not always zero."""
    leaves = (node for atom in function.atoms for node in atom.walk() if node.op == "symbol")
    symbols = sorted({leaf.args[0] for leaf in leaves}, key=str)
    scales = (fmpq(1, 7), fmpq(5, 7), fmpq(23, 7), fmpq(-3, 7)) if symbols else (fmpq(1),)
    with working_precision(bits):
        for scale in scales:
            point = {
                str(name): arb(_allowed(name, scale * fmpq(11, 12 + 5 * i)))
                for i, name in enumerate(symbols)
            }
            ball = function.to_ball(point)
            if ball > 0 or ball < 0:
                return True
    return False


def _allowed(name: Any, value: fmpq) -> fmpq:
    """Return `value` with the sign that a sympy `Symbol` was declared to have, if any."""
    if getattr(name, "is_nonnegative", None):
        return abs(value)
    return -abs(value) if getattr(name, "is_nonpositive", None) else value
