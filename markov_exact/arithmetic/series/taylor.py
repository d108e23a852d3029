"""Taylor models: a polynomial with ball coefficients around a function on the cube [-1, 1]^m.

At each point of the cube the function's value lies in the ball that the polynomial takes there.
What is cut off goes into the radius of the constant, so no smoothness is implied. Use them inside
`working_precision`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from itertools import product
from math import factorial
from typing import Any, TypeAlias

from flint import arb, arb_poly, fmpq, fmpz

from markov_exact.arithmetic.balls import on_balls, power
from markov_exact.arithmetic.expression import OPERATORS

Exponents: TypeAlias = tuple[int, ...]
# Gives the k-th Taylor coefficient of a function at a point.
Series: TypeAlias = Callable[[int, arb], arb]

_ZERO = arb(0)


@cache
def _places(variables: int, order: int) -> dict[Exponents, int]:
    """Return where each monomial stands in a polynomial of one variable (Kronecker's substitution).

    The total degree is the leading digit, so truncating cuts by degree. The base is above twice
    the order, so in a product of two models no two monomials share a place.
    """
    return {
        exponents: reduce(lambda high, low: high * (2 * order + 1) + low, exponents[1:], degree)
        for exponents in product(range(order + 1), repeat=variables)
        if (degree := sum(exponents)) <= order
    }


def _spread(coefficients: Sequence[arb]) -> arb:
    """Return a ball around any sum of the coefficients times numbers in [-1, 1]."""
    return arb(0, sum(map(abs, coefficients), _ZERO))


def _product(left: arb_poly, right: arb_poly) -> arb_poly:
    if left.length() and right.length():
        return left * right
    # Flint's zero polynomial would swallow an undefined factor.
    return arb_poly([] if all(x.is_finite() for x in (left + right).coeffs()) else [arb.nan()])


def _binary(
    method: Callable[[TaylorModel, TaylorModel], TaylorModel],
) -> Callable[[TaylorModel, Any], TaylorModel]:
    """Let an operator take a number, or a model of another order."""

    def call(self: TaylorModel, other: Any) -> Any:
        if isinstance(other, int | fmpz | fmpq | arb):
            return method(self, self._with(arb_poly([other])))
        if not isinstance(other, TaylorModel):
            return NotImplemented
        order = min(self.order, other.order)
        return method(self.with_order(order), other.with_order(order))

    return call


class TaylorModel:
    """A function of some `variables`, to a total degree `order`. No operation raises.

    Where the function may be undefined, the model is not finite.

    >>> from markov_exact.arithmetic.precision import working_precision
    >>> with working_precision(64):
    ...     x = 1 + TaylorModel.variable(0, 1, order=8) / 10
    ...     low, high = (x.apply("log").apply("exp") - x).bounds()
    >>> -1e-8 < low < 0 < high < 1e-8
    True
    """

    __slots__ = ("_polynomial", "order", "variables")

    def __init__(self, terms: Mapping[Exponents, Any], order: int) -> None:
        self.variables, self.order = len(next(iter(terms))), order
        places = _places(self.variables, order)
        coefficients = [_ZERO] * (1 + max(places.get(key, 0) for key in terms))
        for key in terms.keys() & places.keys():
            coefficients[places[key]] = arb(terms[key])
        coefficients[0] += _spread([arb(x) for key, x in terms.items() if key not in places])
        self._polynomial = arb_poly(coefficients)

    @classmethod
    def constant(cls, value: Any, variables: int, order: int) -> TaylorModel:
        """Return the model of any function with values in a ball."""
        return cls({(0,) * variables: value}, order)

    @classmethod
    def variable(cls, index: int, variables: int, order: int) -> TaylorModel:
        """Return the model of one coordinate."""
        return cls({tuple(int(k == index) for k in range(variables)): 1}, order)

    def _with(self, polynomial: arb_poly) -> TaylorModel:
        model = object.__new__(TaylorModel)
        model._polynomial, model.variables, model.order = polynomial, self.variables, self.order
        return model

    @property
    def terms(self) -> dict[Exponents, arb]:
        """The constant, and each other coefficient that is not exactly zero."""
        places = _places(self.variables, self.order).items()
        found = ((key, self._polynomial[place]) for key, place in places)
        return {key: x for key, x in found if not (any(key) and x.is_zero())}

    @property
    def error(self) -> arb:
        """The most that the function can differ from the polynomial of the midpoints."""
        return sum((x.rad() for x in self._polynomial.coeffs()), _ZERO).upper()

    def with_order(self, order: int) -> TaylorModel:
        """Return the same function at another order."""
        return self if order == self.order else TaylorModel(self.terms, order)

    def is_finite(self) -> bool:
        """Return whether the function is known to be defined on the whole cube."""
        return all(x.is_finite() for x in self._polynomial.coeffs())

    def bounds(self) -> tuple[arb, arb]:
        """Return a lower and an upper bound, each a ball of radius zero or an infinity."""
        if not self.is_finite():
            return arb.neg_inf(), arb.pos_inf()
        low = high = _ZERO
        for key, x in self.terms.items():
            if not any(key):
                low, high = low + x.lower(), high + x.upper()
            elif any(exponent % 2 for exponent in key):
                low, high = low - x.abs_upper(), high + x.abs_upper()
            else:  # a square lies in [0, 1]
                low, high = low + x.lower().min(0), high + x.upper().max(0)
        return low.lower(), high.upper()

    def at(self, point: Sequence[Any]) -> Any:
        """Return the value at a point of the cube: at balls, or at models of new coordinates."""

        def horner(terms: Mapping[Exponents, arb], axis: int) -> Any:
            if axis == self.variables:
                return next(iter(terms.values()), _ZERO)
            total: Any = _ZERO
            for exponent in range(max((key[axis] for key in terms), default=0), -1, -1):
                inner = {key: x for key, x in terms.items() if key[axis] == exponent}
                total = point[axis] * total + horner(inner, axis + 1)
            return total

        return horner(self.terms, 0)

    def __repr__(self) -> str:
        return f"TaylorModel({self.terms}, {self.order})"

    def __neg__(self) -> TaylorModel:
        return self._with(-self._polynomial)

    @_binary
    def __add__(self, other: TaylorModel) -> TaylorModel:
        return self._with(self._polynomial + other._polynomial)

    @_binary
    def __sub__(self, other: TaylorModel) -> TaylorModel:
        return self._with(self._polynomial - other._polynomial)

    @_binary
    def __rsub__(self, other: TaylorModel) -> TaylorModel:
        return self._with(other._polynomial - self._polynomial)

    @_binary
    def __mul__(self, other: TaylorModel) -> TaylorModel:
        return self._truncated(_product(self._polynomial, other._polynomial))

    @_binary
    def __truediv__(self, other: TaylorModel) -> TaylorModel:
        return self._truncated(_product(self._polynomial, other._reciprocal()._polynomial))

    @_binary
    def __rtruediv__(self, other: TaylorModel) -> TaylorModel:
        return self._truncated(_product(other._polynomial, self._reciprocal()._polynomial))

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, exponent: int) -> TaylorModel:
        if exponent < 0:
            return self._reciprocal() ** -exponent
        result = self._with(arb_poly([1 if self.is_finite() else arb.nan()]))
        for bit in bin(exponent)[2:]:
            result = result * result * self if bit == "1" else result * result
        return result

    @property
    def _length(self) -> int:
        """The number of places up to its order."""
        return int((self.order + 1) * (2 * self.order + 1) ** max(self.variables - 1, 0))

    def _truncated(self, polynomial: arb_poly) -> TaylorModel:
        if polynomial.length() <= (kept := self._length):
            return self._with(polynomial)
        return self._with(
            polynomial.truncate(kept) + _spread(polynomial.right_shift(kept).coeffs())
        )

    @staticmethod
    def convolve(left: Sequence[TaylorModel], right: Sequence[TaylorModel]) -> list[TaylorModel]:
        """Return the coefficients of a product of polynomials whose own are models of one order."""
        first, stride = left[0], 2 * left[0]._length

        def packed(models: Sequence[TaylorModel]) -> arb_poly:
            parts = (x._polynomial.coeffs() for x in models)
            return arb_poly([y for part in parts for y in part + [_ZERO] * (stride - len(part))])

        whole = _product(packed(left), packed(right)).coeffs()
        starts = range(0, (len(left) + len(right) - 1) * stride, stride)
        return [first._truncated(arb_poly(whole[k : k + stride])) for k in starts]

    def apply(self, op: str, *others: TaylorModel) -> TaylorModel:
        """Return ``op(self, *others)``, for an operation of `Expression`."""
        if not all(x.is_finite() for x in (self, *others)):
            return self._with(arb_poly([arb.nan()]))
        if op in OPERATORS:
            result: TaylorModel = OPERATORS[op](self, *others)
            return result
        if op in ("min", "max"):
            return reduce(lambda x, y: x._extreme(y, is_least=op == "min"), others, self)
        if op == "abs":
            return self._extreme(-self, is_least=False)
        if op == "pow":
            return self._power(others[0])
        if op in ("exp", "log"):
            return self._composed(_exp if op == "exp" else _log)
        if op in ("sin", "cos"):
            return self._composed(_wave(int(op == "cos")), is_monotone=False)
        balls = (arb.union(*x.bounds()) for x in (self, *others))
        return self._with(arb_poly([on_balls(op, *balls)]))

    def _extreme(self, other: TaylorModel, is_least: bool) -> TaylorModel:
        low, high = (self - other).bounds()
        if low >= 0 or high <= 0:
            return self if bool(low >= 0) != is_least else other
        # The extremes are the mean plus or minus half the distance.
        half = _ZERO.union(high.max(-low)) / 2
        extreme: TaylorModel = (self + other) / 2 + (-half if is_least else half)
        return extreme

    def _power(self, exponent: TaylorModel) -> TaylorModel:
        if exponent._polynomial.length() > 1:
            return (self.apply("log") * exponent).apply("exp")
        value, (low, high) = exponent._polynomial[0], self.bounds()
        if value.is_integer():
            return self ** int(value.unique_fmpz())
        if low.is_zero() and value > 0:
            return self._with(arb_poly([power(high, value).union(_ZERO)]))

        def series(k: int, x: arb) -> arb:
            return value.bin(k) * x ** (value - k) if x > 0 else arb.nan()

        return self._composed(series)

    def _centred(self) -> tuple[arb, TaylorModel, arb]:
        """Return an exact centre, the rest, and a bound on the modulus of the rest."""
        rest = self - (centre := self._polynomial[0].mid())
        return centre, rest, _spread(rest._polynomial.coeffs()).abs_upper()

    def _reciprocal(self) -> TaylorModel:
        low, high = self.bounds()
        if not (low > 0 or high < 0):
            return self._with(arb_poly([arb.nan()]))
        (centre, rest, reach), plain = self._centred(), (1 / low).union(1 / high)
        # 1/(c + h) is the geometric series in -h/c, which leaves (-h/c)**(order + 1) / (c + h).
        remainder = abs(reach / centre) ** (self.order + 1) * plain.abs_upper()
        coefficients = [(-1) ** k / centre ** (k + 1) for k in range(self.order + 1)]
        return rest._summed(coefficients, remainder, plain)

    def _composed(self, series: Series, is_monotone: bool = True) -> TaylorModel:
        """Apply a smooth function by Taylor's theorem, with Lagrange's remainder.

        If all its derivatives are monotone, their extremes lie at the ends of the range.
        """
        (centre, rest, reach), (low, high) = self._centred(), self.bounds()

        def over_range(k: int) -> arb:
            if is_monotone:
                return series(k, low).union(series(k, high))
            return series(k, low.union(high))

        # The centre lies in the range: it is a value of the polynomial of the midpoints.
        remainder = over_range(self.order + 1).abs_upper() * reach ** (self.order + 1)
        coefficients = [series(k, centre) for k in range(self.order + 1)]
        return rest._summed(coefficients, remainder, over_range(0))

    def _summed(self, coefficients: list[arb], remainder: arb, plain: arb) -> TaylorModel:
        """Return a polynomial in the model, or the `plain` range if its error is no smaller."""
        if self._polynomial.length() > 1 and remainder < plain.rad() and plain.is_finite():
            total = self._with(arb_poly([coefficients[-1]]))
            for coefficient in reversed(coefficients[:-1]):
                total = self._with((total * self)._polynomial + coefficient)
            total = self._with(total._polynomial + arb(0, remainder))
            if total.error < plain.rad():
                return total
        return self._with(arb_poly([plain]))


def _exp(k: int, x: arb) -> arb:
    return x.exp() / factorial(k)


def _log(k: int, x: arb) -> arb:
    if not x > 0:
        return arb.nan()
    return -((-1 / x) ** k) / k if k else x.log()


def _wave(quarter_turns: int) -> Series:
    return lambda k, x: (x + (k + quarter_turns) * arb.pi() / 2).sin() / factorial(k)
