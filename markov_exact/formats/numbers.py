"""Read the numbers of a file, in which a word is a symbol only if it was declared to be one."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import starmap

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, SMALLEST_FLOAT, Array, FloatsExhausted
from markov_exact.arithmetic.decimals import UNSIGNED_DECIMAL
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parser import declaring, parse_expression
from markov_exact.errors import ExpressionError, TooLargeError, excerpt

Place = Callable[[int], str]  # names the place of the text at a position, for a message

# Exponents let a few characters stand for a huge number; this bounds their total effect.
MAX_EXPANSION_BITS = 2**28

_DECIMAL = re.compile(rf"[-+]?{UNSIGNED_DECIMAL}")
_SHORT_DECIMALS = re.compile(r"(?:[0-9]{1,20}+(?:\.[0-9]{1,30}+)?+(?:[eE][-+]?[0-9]{1,2}+)?+\n)*+")


def read_formula(text: str, symbols: Collection[str] = ()) -> Expression:
    """Return a number, or a formula in the given `symbols`."""
    with declaring(symbols) if symbols else nullcontext():
        formula = parse_expression(text)
    if formula.value is None and (words := formula.symbols.difference(symbols)):
        raise ExpressionError(
            f"{excerpt(text)} is not a number; correct it or, in a chain with a parameter, "
            f"pass symbols={excerpt(sorted(words))}."
        )
    return formula


def read_formulas(
    texts: Sequence[str], place: Place, symbols: Collection[str] = ()
) -> list[Expression]:
    """Return the exact value of each text."""
    formulas, expansion = [], 0
    for position, text in enumerate(texts):
        try:
            formulas.append(formula := read_formula(text, symbols))
        except ExpressionError as error:
            raise ExpressionError(f"{place(position)}: {error}") from None
        if formula.value is not None:
            expansion += max(formula.value.height_bits() - 64 * len(text), 0)
        if expansion > MAX_EXPANSION_BITS:
            raise TooLargeError(
                f"{place(position)}: the powers up to here stand for more than the limit of "
                "80 million digits; use smaller exponents."
            )
    return formulas


def read_short_decimals(texts: Sequence[str]) -> Array | None:
    """Return the texts as an array of Fractions, or None unless all are short plain decimals.

    >>> read_short_decimals(["0.25", "1e-2"]).tolist(), read_short_decimals(["0.25", "1/3"])
    ([Fraction(1, 4), Fraction(1, 100)], None)
    """
    lines = "\n".join([*texts, ""])
    if lines.count("\n") != len(texts) or not _SHORT_DECIMALS.fullmatch(lines):
        return None
    ratios = map(Decimal.as_integer_ratio, map(Decimal, texts))  # exact in any decimal context
    return np.fromiter(starmap(Fraction, ratios), object, len(texts))


def read_floats(texts: Sequence[str], place: Place) -> Array:
    """Return the double nearest to each text, refusing any that would overflow or vanish."""
    values = np.zeros(len(texts))
    if not "".join(texts).encode(errors="replace").translate(None, b"0123456789.eE+-"):
        with suppress(ValueError):  # with no other characters, `float` reads just the decimals
            values = np.fromiter(map(float, texts), float, len(texts))
    for position in np.flatnonzero((abs(values) < SMALLEST_FLOAT) | np.isinf(values)).tolist():
        values[position] = _nearest_float(texts[position], partial(place, position))
    return values


def _is_printed(value: float, text: str) -> bool:
    """Return whether `text` is a subnormal double as Python prints it, or in 17 digits or more."""
    digits = len(re.sub(r"[eE].*|\D", "", text).lstrip("0"))
    if not 0 < abs(value) < math.inf or digits < 17:
        return repr(value) == text
    return Decimal(f"{value:.{digits - 1}e}") == Decimal(text)


def _nearest_float(text: str, place: Callable[[], str]) -> float:
    if _DECIMAL.fullmatch(text):
        value = float(text)
        if SMALLEST_FLOAT <= abs(value) < math.inf or _is_printed(value, text):
            return value
    (formula,) = read_formulas([text], lambda _: place())
    try:
        return float(FLOATS.number(formula))
    except FloatsExhausted:
        raise ExpressionError(
            f"{place()}: {excerpt(text)} lies outside the range of floats; "
            "read the file exactly, without floats=True (--float)."
        ) from None
