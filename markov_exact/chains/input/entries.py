"""Turn the entries that a user gave into weights of one kind of number."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array, FloatsExhausted
from markov_exact.arithmetic.exact import Exact, to_fmpq
from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.arithmetic.input.formula import Formula
from markov_exact.arithmetic.input.positivity import may_vanish_on_a_range, require_positive
from markov_exact.arithmetic.input.reading import read_number, scalars
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.signs import is_zero, sign, without_branches
from markov_exact.errors import ExpressionError, NotStochasticError, UndecidedError

Place = Callable[[int], str]  # names the entry at a position, for a message

_INT64_ROOM = 2.0**61


class Entries(NamedTuple):
    """Nonnegative entries, row after row.

    The `values` are float64 if each entry is exactly a double, and one was given as a float.
    Other rational entries are integers over one denominator per row, in `scales`. The rest are
    `Expression`s. Any float makes the `kind` FLOAT; sums are then checked on the nearest
    `doubles`, to the `epsilon` of the type that the floats came in.
    """

    values: Array
    kind: Kind
    scales: Array | None = None
    doubles: Array | None = None
    epsilon: float = 0.0

    @property
    def is_rational(self) -> bool:
        return self.scales is not None or self.values.dtype == np.float64

    def nonzero(self) -> Array:
        """Return which entries are not zero."""
        zero = 0 if self.is_rational else np.array(ZERO, dtype=object)
        found: Array = np.not_equal(self.values, zero)
        return found


def read_entries(
    raw: Array | list[Any], indptr: Array, place: Place, types: set[type] | None = None
) -> Entries:
    """Read a flat run of entries, of which row i is ``raw[indptr[i]:indptr[i + 1]]``.

    A caller that has found the `types` in a list spares a pass over it.
    """
    if isinstance(raw, np.ndarray):
        if raw.dtype.kind == "f":
            return _floats(raw, place)
        if raw.dtype.kind in "bi":
            return _rationals(raw.astype(np.int64), None, indptr, place)
        raw, types = scalars(raw), None
    types = types or set(map(type, raw))
    if types <= {Fraction, Exact}:  # their slots are several times faster than the properties
        return _rationals(*_parts(raw, "_numerator", "_denominator"), indptr, place)
    if types <= {int, Fraction, Exact}:
        return _rationals(*_parts(raw, "numerator", "denominator"), indptr, place)
    if types == {fmpq}:
        return _rationals(*_parts(raw, "p", "q"), indptr, place)
    if types <= {int, float, np.float64}:
        integers = (x for x in raw if type(x) is int) if int in types else ()
        if all(abs(x) <= 2**53 for x in integers):  # each is a double exactly
            return _floats(np.array(raw, np.float64), place)
    return read_coded_entries(*_intern(raw, types), indptr, place)


def read_coded_entries(table: list[Any], codes: Array, indptr: Array, place: Place) -> Entries:
    """Like `read_entries` for the entries ``table[codes]``, reading each distinct one once."""

    def first_use(code: int) -> str:
        return place(int(np.argmax(codes == code)))

    numbers = []
    for code, value in enumerate(table):
        try:
            numbers.append(read_entry(value))
        except ExpressionError as error:
            raise ExpressionError(f"{first_use(code)}: {error}") from None
    kind = combined_kind(*{number.kind for number in numbers})
    if kind is not Kind.FLOAT:
        return _exact(numbers, codes, indptr, place, first_use)._replace(kind=kind)
    doubles = np.array(list(map(_nearest_double, numbers)))
    if all(map(_is_double, numbers, doubles)):
        entries = _floats(doubles[codes], place)
    else:
        entries = _exact([number.exact() for number in numbers], codes, indptr, place, first_use)
    types = {value.dtype for value in table if isinstance(value, np.floating)}
    epsilon = max([2.0**-52, *(float(np.finfo(each).eps) for each in types)])
    return entries._replace(kind=kind, doubles=doubles[codes], epsilon=epsilon)


def summed_entries(matrix: Any) -> Any:
    """Return a SciPy matrix as a new COO array, with its repeated entries added up."""
    listed = matrix.tocoo(copy=True)
    if listed.dtype.kind in "iu" and listed.dtype.itemsize < 8:  # a sum would wrap around
        listed.data = listed.data.astype(np.int64)
    listed.sum_duplicates()
    return listed


def read_entry(value: Any) -> Expression:
    """Return one entry, which as text may be a percentage."""
    is_percentage = isinstance(value, str) and value.rstrip().endswith("%")
    return read_number(f"({value.rstrip()[:-1]})/100" if is_percentage else value)


def _exact(
    numbers: list[Expression], codes: Array, indptr: Array, place: Place, first_use: Place
) -> Entries:
    if all(number.value is not None for number in numbers):
        tops, bottoms = _parts([number.value for number in numbers], "p", "q")
        return _rationals(tops[codes], bottoms[codes], indptr, place)
    checked = [_checked(number, code, first_use) for code, number in enumerate(numbers)]
    require_positive({x: partial(first_use, code) for code, x in enumerate(checked) if x.symbols})
    return Entries(np.fromiter(checked, object)[codes], Kind.IRRATIONAL)


def _intern(raw: list[Any], types: set[type]) -> tuple[list[Any], Array]:
    keys = raw if types == {str} else list(map(_identity, raw))
    distinct = dict(zip(keys, raw, strict=True))
    codes = {key: code for code, key in enumerate(distinct)}
    return list(distinct.values()), np.fromiter(map(codes.__getitem__, keys), np.int64, len(raw))


def _identity(value: Any) -> Any:
    """Return a key for an entry. Across types, equal values such as 1 and 1.0 differ in kind."""
    value = value.expression if isinstance(value, Formula) else value
    return value if isinstance(value, str | Expression) else id(value)


def _parts(raw: list[Any], top: str, bottom: str) -> tuple[Array, Array]:
    def column(name: str) -> Array:
        try:
            return np.fromiter(map(attrgetter(name), raw), np.int64, len(raw))
        except OverflowError:
            return np.fromiter(map(int, map(attrgetter(name), raw)), object, len(raw))

    return column(top), column(bottom)


def _negative(place: str) -> NotStochasticError:
    return NotStochasticError(f"{place} is negative; probabilities cannot be.")


def _floats(raw: Array, place: Place) -> Entries:
    values = raw.astype(np.float64)
    if len(values) and not 0 <= values.min() <= values.max() < math.inf:
        position = int(np.argmin((values >= 0) & (values < math.inf)))
        if values[position] < 0:
            raise _negative(place(position))
        raise ExpressionError(f"{place(position)} is {values[position]}, not a finite number.")
    if raw.itemsize > 8 and np.any(values != raw):
        raise ExpressionError(
            "Long doubles hold more digits than a float chain does; "
            "convert them with astype(float), or to Fractions."
        )
    epsilon = max(float(np.finfo(raw.dtype).eps), 2.0**-52)
    return Entries(values, Kind.FLOAT, doubles=values, epsilon=epsilon)


def _rationals(tops: Array, bottoms: Array | None, indptr: Array, place: Place) -> Entries:
    """Bring each row to one denominator. Without `bottoms` the entries are whole."""
    if len(tops) and tops.min() < 0:
        raise _negative(place(int(np.argmax(tops < 0))))
    counts = np.diff(indptr)
    if bottoms is None:
        fits = int(tops.max(initial=0)) * int(counts.max()) < _INT64_ROOM
        values = tops if fits else tops.astype(object)
        return Entries(values, Kind.RATIONAL, np.ones(len(counts), dtype=values.dtype))
    filled = indptr[:-1][counts > 0]
    if tops.dtype != object and bottoms.dtype != object and len(tops):
        scales = np.ones(len(counts), dtype=np.int64)
        scales[counts > 0] = np.lcm.reduceat(bottoms, filled)
        factors, rests = np.divmod(np.repeat(scales, counts), bottoms)
        # The lcm may have wrapped around; any positive common multiple serves as well.
        if scales.min() > 0 and not rests.any():
            largest_sum = np.add.reduceat(tops * factors.astype(float), filled).max()
            if largest_sum < _INT64_ROOM:
                return Entries(tops * factors, Kind.RATIONAL, scales)
    rows = np.split(bottoms, indptr[1:-1])
    scales = np.fromiter((math.lcm(*set(row.tolist())) for row in rows), object)
    factors = np.repeat(scales, counts) // bottoms.astype(object)
    return Entries(tops.astype(object) * factors, Kind.RATIONAL, scales)


def _nearest_double(number: Expression) -> float:
    try:
        return float(number.args[0] if number.op == "float" else LOOSE_FLOATS.number(number))
    except FloatsExhausted:
        return math.inf


def _is_double(number: Expression, double: float) -> bool:
    if number.op == "float" or number == ZERO:
        return True
    return math.isfinite(double) and number.exact().value == to_fmpq(double)


def _checked(number: Expression, code: int, place: Place) -> Expression:
    """Return an exact entry, as `ZERO` if it is zero, after checking what can be of its sign."""
    try:
        if is_zero(number):
            return ZERO
    except UndecidedError:
        if not (number.symbols and may_vanish_on_a_range(number)):  # that has a better remedy
            raise
    if number.symbols:
        constant = RationalFunction.from_expression(number).value
        if constant is None:
            return without_branches(number) or number
        number = rational(constant)
    if sign(number) < 0:
        raise _negative(place(code))
    return number
