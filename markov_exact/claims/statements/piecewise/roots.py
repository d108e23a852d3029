"""The real roots of polynomials inside one interval, as exact and comparable objects."""

from __future__ import annotations

from typing import Any

from flint import fmpq, fmpz_poly

from markov_exact.arithmetic.expression import Expression, apply, rational
from markov_exact.limits import checkpoint
from markov_exact.proof.kernel.polynomials import sign_changes
from markov_exact.proof.kernel.ranges import Range
from markov_exact.proof.search.points import middle
from markov_exact.proof.search.univariate import isolate


class Root:
    """The only root of the irreducible `polynomial` from `low` to `high`, which may narrow."""

    def __init__(self, polynomial: fmpz_poly, low: fmpq, high: fmpq) -> None:
        self.polynomial, self.low, self.high = polynomial, low, high

    @property
    def value(self) -> fmpq | None:
        """The root itself, if it is rational."""
        return self.low if self.low == self.high else None

    def narrow(self) -> None:
        """Shrink the bracket. No rational is a root of a polynomial that needs one."""
        if self.value is None:
            cut = middle(Range(self.low, self.high))
            if (self.polynomial(cut) > 0) == (self.polynomial(self.low) > 0):
                self.low = cut
            else:
                self.high = cut

    def __lt__(self, other: Root) -> bool:
        # `Line` makes each root once, so two objects are two numbers and the brackets part.
        while self is not other and self.low <= other.high and other.low <= self.high:
            checkpoint()
            max(self, other, key=lambda root: root.high - root.low).narrow()
        return bool(self.high < other.low)

    def closed_form(self) -> Expression | None:
        """Return the root as a formula, if its polynomial is quadratic."""
        if self.polynomial.degree() != 2:
            return None
        c, b, a = self.polynomial.coeffs()
        # The leading coefficient is positive, so the polynomial rises through its larger root.
        side = 1 if self.polynomial(self.high) > 0 else -1
        return apply("div", side * rational(b * b - 4 * a * c) ** fmpq(1, 2) - b, rational(2 * a))

    def to_sympy(self) -> Any:
        """Return the root as a sympy algebraic number."""
        import sympy

        index = len(isolate(self.polynomial, Range(None, self.low)).roots)
        coefficients = [int(c) for c in self.polynomial.coeffs()[::-1]]
        return sympy.rootof(sympy.Poly(coefficients, sympy.Symbol("x")), index)


class Line:
    """The open interval `span` of the variable `name`.

    `breaks` gathers the points at which a transition of the model vanishes or has a pole, and
    `divisors` the functions that were divided by.
    """

    def __init__(self, name: str, span: Range) -> None:
        self.name, self.span = name, span.interior
        self.breaks: set[Root] = set()
        self.divisors: list[Any] = []
        self._found: dict[tuple[Any, ...], list[Root]] = {}

    def roots(self, polynomial: fmpz_poly) -> list[Root]:
        """Return the distinct roots inside the interval, rising; none for the zero polynomial."""
        if polynomial.degree() < 1:
            return []
        key = tuple(polynomial.coeffs())
        if key not in self._found:
            low, high = self.span[:2]
            may_have = (low is None and high is None) or sign_changes(polynomial, low, high)
            factors = polynomial.factor()[1] if may_have else []
            self._found[key] = sorted(x for factor, _ in factors for x in self._simple(factor))
        return self._found[key]

    def _simple(self, factor: fmpz_poly) -> list[Root]:
        key = ("irreducible", *factor.coeffs())  # flint's factors are primitive, leading above 0
        if key not in self._found:
            if factor.degree() == 1:
                value = fmpq(-factor[0], factor[1])
                brackets = [(value, value)] if value in self.span else []
            else:
                brackets = isolate(factor, self.span).roots
            self._found[key] = [Root(factor, *bracket) for bracket in brackets]
        return self._found[key]

    def between(self, left: Root | None, right: Root | None) -> fmpq:
        """Return a simple rational strictly between two roots; None is an end of the interval."""
        if left is not None and right is not None and not left < right:
            raise ValueError("the roots must rise")
        low = self.span.low if left is None else left.high
        return middle(Range(low, self.span.high if right is None else right.low))
