"""`RationalFunction`: the numbers of symbolic chains, as quotients of flint polynomials."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

from flint import arb, fmpq, fmpz, fmpz_mpoly, fmpz_mpoly_ctx, fmpz_poly

from markov_exact.arithmetic.balls import enclose, power
from markov_exact.arithmetic.calculus import derivative
from markov_exact.arithmetic.expression import (
    OPERATORS,
    Expression,
    apply,
    balanced,
    linear_terms,
    rational,
)
from markov_exact.errors import ExpressionError, TooLargeError
from markov_exact.limits import checkpoint

Atoms = tuple[Expression, ...]

_MAX_POWER_BITS = 2**32
_MAX_ROOT_POWER = 2**15


def polynomial_ring(n_atoms: int) -> fmpz_mpoly_ctx:
    """Return the ring whose generator i stands for atom i."""
    return fmpz_mpoly_ctx.get(("x", max(n_atoms, 1)), "lex")


def to_univariate(polynomial: fmpz_mpoly) -> fmpz_poly:
    """Return a polynomial of a ring with one generator in flint's dense form."""
    coefficients = [0] * (int(polynomial.total_degree()) + 1)
    for (exponent,), coefficient in zip(polynomial.monoms(), polynomial.coeffs(), strict=True):
        coefficients[exponent] = coefficient
    return fmpz_poly(coefficients)


def _on_functions(
    method: Callable[[RationalFunction, RationalFunction], Any],
) -> Callable[[RationalFunction, Any], Any]:
    """Let a binary operator take rationals, and functions of other atoms."""

    def call(self: RationalFunction, other: Any) -> Any:
        checkpoint()
        if isinstance(other, int | fmpz | fmpq):
            other = RationalFunction.constant(other, self.atoms)
        elif not isinstance(other, RationalFunction):
            return NotImplemented
        if self.atoms != other.atoms:
            atoms = merged_atoms(self.atoms, other.atoms)
            self, other = self.over(atoms), other.over(atoms)
        return method(self, other)

    return call


class RationalFunction:
    """``top / bottom`` in lowest terms: polynomials with integer coefficients in `atoms`.

    An atom is a symbol, or a part that is not rational in the symbols, such as ``exp(1)``.
    Atoms are treated as independent, so ``== 0`` proves that the value is zero, and ``!= 0``
    proves the opposite only if every atom is a symbol.
    """

    __slots__ = ("atoms", "bottom", "top")

    def __init__(self, top: fmpz_mpoly, bottom: fmpz_mpoly, atoms: Atoms) -> None:
        if not bottom.is_one():
            if bottom.is_zero():
                raise ExpressionError("The expression divides by a function that is always zero.")
            common = top.gcd(bottom)
            common = -common if bottom.leading_coefficient() < 0 else common
            top, bottom = top / common, bottom / common
        self.top, self.bottom, self.atoms = top, bottom, atoms

    @classmethod
    def constant(cls, value: int | fmpz | fmpq, atoms: Atoms = ()) -> RationalFunction:
        """Return a rational number as a function of `atoms`."""
        ring = polynomial_ring(len(atoms))
        return cls(ring.constant(value.numerator), ring.constant(value.denominator), atoms)

    @classmethod
    def from_expression(cls, expression: Expression) -> RationalFunction:
        """Return `expression` as a function of its symbols and other atoms."""
        return _convert(expression.exact())

    @classmethod
    def atom(cls, expression: Expression) -> RationalFunction:
        """Return `expression` as one atom, with nothing expanded, unless it is a rational."""
        if expression.value is not None:
            return cls.constant(expression.value)
        ring = polynomial_ring(1)
        return cls(ring.gen(0), ring.constant(1), (expression,))

    def polynomial(self, part: fmpz_mpoly) -> RationalFunction:
        """Return a polynomial in the same atoms, such as its `top`, as a function of its own."""
        return RationalFunction(part, part.context().constant(1), self.atoms).trimmed()

    def collected(self, atoms: Sequence[Expression]) -> dict[tuple[int, ...], RationalFunction]:
        """Return the coefficient of each product of powers of some atoms in the numerator.

        >>> from markov_exact.arithmetic.input.reading import read_number
        >>> function = RationalFunction.from_expression(read_number("(x**2*y + x**2 - y)/(y + 2)"))
        >>> function.collected([read_number("x")])
        {(2,): RationalFunction((y + 1)/(y + 2)), (0,): RationalFunction(-y/(y + 2))}
        """
        groups: dict[tuple[int, ...], dict[tuple[int, ...], fmpz]] = {}
        for exponents, coefficient in self.top.terms():
            powers = dict(zip(self.atoms, map(int, exponents), strict=False))
            chosen = tuple(powers.pop(atom, 0) for atom in atoms)
            others = tuple(powers.get(atom, 0) for atom in self.atoms)
            groups.setdefault(chosen, {})[others or (0,)] = coefficient
        build = self.top.context().from_dict
        return {
            powers: RationalFunction(build(terms), self.bottom, self.atoms).trimmed()
            for powers, terms in groups.items()
        }

    def over(self, atoms: Atoms) -> RationalFunction:
        """Return the same function, written over a sorted superset of its atoms."""
        if atoms == self.atoms:
            return self
        if len(atoms) == 1:  # constants share the ring of one atom
            return RationalFunction(self.top, self.bottom, atoms)
        ring = polynomial_ring(len(atoms))
        images = [ring.gen(atoms.index(atom)) for atom in self.atoms] or [ring.constant(0)]
        top, bottom = (part.compose(*images, ctx=ring) for part in (self.top, self.bottom))
        return RationalFunction(top, bottom, atoms)

    def trimmed(self) -> RationalFunction:
        """Return the same function without the atoms that do not occur in it."""
        degrees = zip(self.atoms, self.top.degrees(), self.bottom.degrees(), strict=False)
        atoms = tuple(atom for atom, above, below in degrees if max(above, below) > 0)
        if len(atoms) == len(self.atoms):
            return self
        ring = polynomial_ring(len(atoms))
        images = [ring.gen(atoms.index(x)) if x in atoms else ring.constant(0) for x in self.atoms]
        top, bottom = (part.compose(*images, ctx=ring) for part in (self.top, self.bottom))
        return RationalFunction(top, bottom, atoms)

    def composed(self, images: Sequence[RationalFunction]) -> RationalFunction:
        """Return the function with each atom replaced by its image."""
        if not self.atoms:
            return self
        atoms: Atoms = reduce(merged_atoms, (image.atoms for image in images), ())
        images = [image.over(atoms) for image in images]
        values = [*(image.top for image in images), *(image.bottom for image in images)]
        degrees = list(map(max, self.top.degrees(), self.bottom.degrees()))
        for value, degree in zip(values, degrees * 2, strict=True):
            _require_small_power(value, int(degree))

        def substituted(part: fmpz_mpoly) -> fmpz_mpoly:
            # Top and bottom are both multiplied by the same powers of the images' denominators.
            terms = {(*ks, *map(operator.sub, degrees, ks)): c for ks, c in part.terms()}
            homogeneous = polynomial_ring(len(values)).from_dict(terms)
            return homogeneous.compose(*values, ctx=polynomial_ring(len(atoms)))

        return RationalFunction(substituted(self.top), substituted(self.bottom), atoms)

    def derivative(self, name: str) -> RationalFunction:
        """Return the derivative with respect to a symbol, by the chain rule through the atoms."""
        total, top, bottom = RationalFunction.constant(0, self.atoms), self.top, self.bottom
        for place, atom in enumerate(self.atoms):
            if name in atom.symbols:
                slope = top.derivative(place) * bottom - top * bottom.derivative(place)
                inner = _convert(derivative(atom, name))
                total += RationalFunction(slope, bottom * bottom, self.atoms) * inner
        return total

    @property
    def value(self) -> fmpq | None:
        """The rational number that the function is, if it is constant."""
        if self.top.is_constant() and self.bottom.is_constant():
            return fmpq(self.top.leading_coefficient(), self.bottom.leading_coefficient())
        return None

    def to_ball(self, values: Mapping[str, arb] | None = None) -> arb:
        """Return an enclosure at the working precision, with `values` for the symbols."""
        points = [enclose(atom, values) for atom in self.atoms]
        return self._evaluate(points, power, arb, lambda terms: sum(terms, arb(0)))

    def to_expression(self) -> Expression:
        """Return the function as an expression of logarithmic depth."""
        result: Expression = self._evaluate(
            list(self.atoms), pow, rational, partial(balanced, "add")
        )
        return result

    def to_sympy(self) -> Any:
        """Return the function as a sympy expression."""
        import sympy

        from markov_exact.arithmetic.sympy_bridge import to_sympy
        from markov_exact.arithmetic.sympy_polynomials import quotient

        points = [to_sympy(atom) for atom in self.atoms]
        if all(point.is_Symbol for point in points):
            return quotient(self.top, self.bottom, points)
        return self._evaluate(points, pow, sympy.Integer, lambda terms: sympy.Add(*terms))

    def _evaluate(
        self,
        points: list[Any],
        raise_to: Callable[[Any, int], Any],
        number: Callable[[int], Any],
        add: Callable[[list[Any]], Any],
    ) -> Any:
        def term(exponents: tuple[Any, ...], coefficient: fmpz) -> Any:
            factors = (raise_to(x, int(k)) for x, k in zip(points, exponents, strict=False) if k)
            return math.prod(factors, start=number(int(coefficient)))

        top, bottom = (add([term(*t) for t in part.terms()]) for part in (self.top, self.bottom))
        return top / bottom

    def __repr__(self) -> str:
        return f"RationalFunction({self.to_sympy()})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.top.to_dict(), self.bottom.to_dict(), self.atoms)

    def __bool__(self) -> bool:
        return not self.top.is_zero()

    def __neg__(self) -> RationalFunction:
        return RationalFunction(-self.top, self.bottom, self.atoms)

    @_on_functions
    def __eq__(self, other: RationalFunction) -> bool:
        return bool(self.top == other.top and self.bottom == other.bottom)

    @_on_functions
    def __add__(self, other: RationalFunction) -> RationalFunction:
        if self.bottom == other.bottom:
            return RationalFunction(self.top + other.top, self.bottom, self.atoms)
        shared = self.bottom.gcd(other.bottom)
        own, others = self.bottom / shared, other.bottom / shared
        return RationalFunction(self.top * others + other.top * own, own * other.bottom, self.atoms)

    @_on_functions
    def __sub__(self, other: RationalFunction) -> Any:
        return self + -other

    @_on_functions
    def __rsub__(self, other: RationalFunction) -> Any:
        return other + -self

    @_on_functions
    def __mul__(self, other: RationalFunction) -> RationalFunction:
        return RationalFunction(self.top * other.top, self.bottom * other.bottom, self.atoms)

    @_on_functions
    def __truediv__(self, other: RationalFunction) -> RationalFunction:
        return RationalFunction(self.top * other.bottom, self.bottom * other.top, self.atoms)

    @_on_functions
    def __rtruediv__(self, other: RationalFunction) -> Any:
        return other / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> RationalFunction:
        count = abs(int(exponent))
        for part in (self.top, self.bottom):
            _require_small_power(part, count)
        top, bottom = (self.top, self.bottom) if exponent >= 0 else (self.bottom, self.top)
        return RationalFunction(top**count, bottom**count, self.atoms)


@lru_cache(maxsize=1024)
def merged_atoms(first: Atoms, second: Atoms) -> Atoms:
    """Return the atoms of both, sorted."""
    return tuple(sorted({*first, *second}, key=str))


def _require_small_power(polynomial: fmpz_mpoly, count: int) -> None:
    if polynomial.is_zero():
        return
    terms = math.prod(int(d) * count + 1 for d in polynomial.degrees())
    if len(polynomial) == 1:
        terms = int(polynomial.total_degree()) * count + 1
    if terms * count * sum(map(abs, polynomial.coeffs())).bit_length() > _MAX_POWER_BITS:
        raise TooLargeError("A symbolic power is too large to expand; use a smaller exponent.")


def _unpickle(top: dict[Any, Any], bottom: dict[Any, Any], atoms: Atoms) -> RationalFunction:
    ring = polynomial_ring(len(atoms))
    return RationalFunction(ring.from_dict(top), ring.from_dict(bottom), atoms)


def _convert(expression: Expression) -> RationalFunction:
    op, args = expression.op, expression.args
    if op in OPERATORS:
        result: RationalFunction = OPERATORS[op](*map(_convert, args))
        return result
    if op == "pow" and args[1].value is not None:
        return _rational_power(args[0], args[1].value)
    if op == "exp":
        result = RationalFunction.constant(1)
        for factor, term in linear_terms(args[0]):
            if term.op == "log":
                result *= _rational_power(term.args[0], factor)
            elif factor:
                count = _power_of_root(factor)
                result *= RationalFunction.atom(apply("exp", term * (factor / count))) ** count
        return result
    return RationalFunction.atom(expression)


def _rational_power(base: Expression, exponent: fmpq) -> RationalFunction:
    if exponent.q == 1:
        return _convert(base) ** int(exponent.p)
    count = _power_of_root(exponent)
    return RationalFunction.atom(base ** (exponent / count)) ** count


def _power_of_root(exponent: fmpq) -> int:
    """Return p, so that x**(p/q) is a power of the atom x**(1/q).

    If p is as long as a float's, return only its sign: the whole power is then the atom.
    """
    top = int(exponent.p)
    return top if abs(top) <= _MAX_ROOT_POWER else top // abs(top)
