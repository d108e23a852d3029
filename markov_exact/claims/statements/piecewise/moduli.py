"""Exact algebra for the slem: its value, and the parameters at which it meets a bound."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any

from flint import arb, fmpq, fmpq_poly, fmpz_poly

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.evaluation import exact_arithmetic
from markov_exact.arithmetic.expression import ZERO, Expression, apply, rational
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.rational_function import (
    RationalFunction,
    polynomial_ring,
    to_univariate,
)
from markov_exact.arithmetic.signs import is_zero, sign
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.facade.base import ChainBase
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.claims.statements.piecewise.functions import MAX_DEGREE, polynomials
from markov_exact.claims.statements.piecewise.roots import Line
from markov_exact.limits import checkpoint
from markov_exact.linalg.eigen.polynomials import Factor, characteristic_factors, enclose_roots
from markov_exact.parametric.posynomials import over_one_denominator
from markov_exact.parametric.reach import OutOfReach

MAX_FACTOR_DEGREE = 10
_SEPARATING_BITS = 1024


def other_factors(chain: ChainBase) -> list[Factor]:
    """Return the distinct factors of the characteristic polynomial, without Perron's root 1."""
    if not isinstance(chain, MarkovChain):
        raise OutOfReach("the gap in continuous time has no exact form")
    small = reduced(chain.operator, Preserves.ENTRIES).small

    def build() -> list[Factor]:
        found = characteristic_factors(small.dense(exact_arithmetic(small)))
        perron = next(x for x in found if x.degree == 1 and is_zero(x.coefficients[0] + 1))
        return [x for x in found if x is not perron or x.multiplicity > 1]

    return small.cached("other factors", build)


def exact_slem(chain: ChainBase) -> Expression:
    """Return the slem of a chain without symbols as a formula, or raise `OutOfReach`.

    In a rational chain a rational slem r always has one. Its irreducible factor shares the root
    r**2 / z with its mirror image in the circle of radius r, so the two are equal; having no
    root outside the circle, it has them all on it.
    """
    best, others = ZERO, []
    with working_precision(_SEPARATING_BITS):
        for factor in other_factors(chain):
            modulus = _largest_modulus(factor)
            if modulus is None:
                others.append(factor)
            elif sign(modulus - best) > 0:
                best = modulus
        if not all(_radius(factor) < enclose(best) for factor in others):
            raise OutOfReach("the second eigenvalue has no closed form")
    return best


def _radius(factor: Factor) -> arb:
    return reduce(arb.max, (abs(root) for root in enclose_roots(factor)))


def _largest_modulus(factor: Factor) -> Expression | None:
    c = [FUNCTIONS.number(x).to_expression() for x in factor.coefficients[:2]]
    if factor.degree == 1:
        return _absolute(c[0])
    if factor.degree == 2:
        discriminant = c[1] * c[1] - 4 * c[0]
        if sign(discriminant) <= 0:
            return apply("pow", c[0], rational(fmpq(1, 2)))
        return apply("div", _absolute(c[1]) + discriminant ** fmpq(1, 2), rational(2))
    if not isinstance(factor.coefficients[0], fmpq):
        return None
    modulus: Expression = _absolute(c[0]) ** fmpq(1, factor.degree)
    square = (_absolute(c[0]) ** fmpq(2, factor.degree)).value
    if square is None:
        return None
    own = fmpq_poly(factor.coefficients)
    mirror = fmpq_poly([x * square**k for k, x in enumerate(factor.coefficients)][::-1])
    # Cohn: the roots of its own mirror image all lie on the circle if the derivative's are inside.
    slope = Factor((own.derivative() / factor.degree).coeffs(), 1)
    is_circle = mirror == own * own[0] and _radius(slope) < enclose(modulus)
    return modulus if is_circle else None


def _absolute(value: Expression) -> Expression:
    return -value if sign(value) < 0 else value


def with_squared_roots(factor: Factor) -> Factor:
    """Return the irreducible polynomial of the squares of an irreducible factor's roots."""
    c, n = factor.coefficients, factor.degree
    if not any(c[1::2]):
        return Factor(c[::2], 1)
    # Graeffe: f(z) f(-z) is a polynomial in z**2.
    products = (
        sum(c[i] * c[2 * k - i] * (-1) ** (n - i) for i in range(n + 1) if 0 <= 2 * k - i <= n)
        for k in range(n + 1)
    )
    return Factor(list(products), 1)


def crossings(factor: Factor, radius: RationalFunction, line: Line) -> Iterator[fmpz_poly]:
    """Yield polynomials between whose roots no root of `factor` meets or leaves ``|z| = radius``.

    With g(z) = factor(radius * z), a real root on the unit circle makes g(1) or g(-1) vanish,
    and a complex one makes a product of two roots 1, and so Jury's determinant 0. If that is
    always 0, the irreducible g is its own mirror image in the circle. Then a simple root on the
    circle stays on it, being its own image, and roots come and go only where two of them meet.
    """
    scaled = [polynomials(x * radius**k, line) for k, x in enumerate(factor.coefficients)]
    g, _ = over_one_denominator(scaled)
    n = factor.degree
    if max(part.degree() for part in g) * (n - 1) > MAX_DEGREE:
        raise OutOfReach(f"its eigenvalues need a polynomial of degree above {MAX_DEGREE:,}")
    yield from (sum(g), sum(x * (-1) ** k for k, x in enumerate(g)))
    zero = fmpz_poly()
    inner = [
        [
            (g[n - j + i] if j >= i else zero) - (g[i + j - n + 2] if i + j >= n - 2 else zero)
            for j in range(n - 1)
        ]
        for i in range(n - 1)
    ]
    yield _determinant(inner) or _discriminant(g)


def _determinant(rows: list[list[Any]]) -> fmpz_poly:
    """Return the determinant up to its sign, by Bareiss's elimination."""
    last = fmpz_poly([1])
    while rows:
        checkpoint()
        place = next((i for i, row in enumerate(rows) if row[0]), None)
        if place is None:
            return fmpz_poly()
        pivot, *head = rows.pop(place)
        rows = [
            [(pivot * x - lead * y) // last for x, y in zip(rest, head, strict=True)]
            for lead, *rest in rows
        ]
        last = pivot
    return last


def _discriminant(g: list[fmpz_poly]) -> fmpz_poly:
    terms = {(j, k): c for k, part in enumerate(g) for j, c in enumerate(part.coeffs()) if c}
    ring, line = polynomial_ring(2), polynomial_ring(1)
    found = ring.from_dict(terms).discriminant(1)
    return to_univariate(found.compose(line.gen(0), line.constant(0), ctx=line))
