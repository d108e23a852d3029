"""Decide zeros and signs exactly, never by a tolerance.

A ball proves a sign. An algebraic zero is proved by a ball within its `separation_bits`. Other
zeros are found by sympy's rewriting. Each part that sympy might judge by a rounded value is first
replaced by a new symbol, since what is zero for every value of that is zero for the true one. Even
so, sympy is believed only where balls of the highest precision agree.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from flint import arb, fmpq

from markov_exact.arithmetic.balls import enclose, shown_sign
from markov_exact.arithmetic.expression import (
    BRANCHES,
    LEAVES,
    ZERO,
    Expression,
    apply,
    rational,
    symbol,
    symbols_of,
)
from markov_exact.arithmetic.interval import dyadic_value
from markov_exact.arithmetic.near_ties import (
    ROUGH_BITS,
    is_extreme,
    is_irrational_branch,
    looks_like_zero,
)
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
_TRIAL_SCALES = [fmpq(k * 11, 7 * 12) for k in (1, 5, 23, -3)]


def sign(number: Any) -> int:
    """Return -1, 0 or 1 for a rational, or a constant `Expression` or `RationalFunction`.

    >>> from markov_exact.arithmetic.input.reading import read_number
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
        if (shown := shown_sign(ball)) is not None:
            return shown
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
                f"{excerpt(str(_expression(number)))} is not a real number of workable size."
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
    if _nonzero_somewhere(function, ROUGH_BITS):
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
    if _nonzero_somewhere(function, MAX_EXTRA_BITS):
        return False
    from markov_exact.arithmetic.sympy_bridge import vanishes

    # Simplifying an algebraic constant would pick its minimal polynomial by rounded values.
    try:
        return vanishes(_screened(function).to_sympy(), simplifies=gap is None)
    except (ExpressionError, TooLargeError):  # a part that was settled as zero is a divisor
        return False


def _screened(function: RationalFunction) -> RationalFunction:
    """Replace each part that sympy might misjudge: by 0 if it is that, or else by a new symbol."""
    stand_ins: dict[Expression, Expression] = {}
    is_constant = not any(atom.symbols for atom in function.atoms)

    def hidden(node: Expression) -> Expression:
        return stand_ins.setdefault(node, symbol(f"part {len(stand_ins)}"))

    def screen(node: Expression, is_under_test: bool = False) -> Expression:
        if is_irrational_branch(node) or is_extreme(node):
            return hidden(node)
        if not is_under_test and looks_like_zero(node):
            return ZERO if provably_zero(node) else hidden(node)
        return node if node.op in LEAVES else apply(node.op, *map(screen, node.args))

    # An atom of a constant may be the very number that is being tested.
    atoms = (screen(without_branches(atom) or atom, is_constant) for atom in function.atoms)
    return function.composed(list(map(RationalFunction.from_expression, atoms)))


def without_branches(expression: Expression) -> Expression | None:
    """Settle each abs, ceil, floor, max and min of constants; return None if there is none."""

    def is_branch(node: Expression) -> bool:
        return node.op in BRANCHES and not node.symbols

    def call(op: str, *args: Expression) -> Expression:
        node = apply(op, *args)
        return _branch_taken(node) if is_branch(node) else node

    if not any(map(is_branch, expression.walk())):
        return None
    return expression.exact().fold(lambda leaf: leaf, call)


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
        if shown_sign(ball):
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
    with working_precision(bits):
        points = trial_points(function.atoms, _TRIAL_SCALES)
        return any(
            shown_sign(function.to_ball({x: arb(y) for x, y in at.items()})) for at in points
        )


def trial_points(
    formulas: Iterable[Expression], scales: Sequence[fmpq]
) -> Iterator[dict[str, fmpq]]:
    """Yield values of the symbols near each scale, unlikely to be any formula's zeros."""
    symbols = symbols_of(formulas)
    for turn, scale in enumerate(scales if symbols else scales[:1]):
        yield {
            name: with_declared_sign(leaf, scale * fmpq(10007 + turn, 10009 + 2003 * i))
            for i, (name, leaf) in enumerate(symbols.items())
        }


def with_declared_sign(name: Any, value: Any) -> Any:
    """Return `value` with the sign that a sympy `Symbol` was declared to have, if any."""
    if getattr(name, "is_nonnegative", None):
        return abs(value)
    return -abs(value) if getattr(name, "is_nonpositive", None) else value
