"""The polynomial algebra that proofs rest on."""

from __future__ import annotations

from functools import lru_cache
from itertools import islice, pairwise
from typing import Any

from flint import fmpq, fmpz_poly

from markov_exact.arithmetic.expression import OPERATORS, Expression, linear_terms
from markov_exact.arithmetic.rational_function import (
    RationalFunction,
    to_univariate,
)
from markov_exact.limits import magnitude, require_affordable

_SHORT_NODES = 200
_BITS_PER_SECOND = 10**7  # an isolation takes some tens of changes of variable
_HIGH_POWER, _HIGH_MULTIPLE = 2000, 100


@lru_cache(maxsize=512)
def expanded(formula: Expression) -> RationalFunction:
    """Return `formula` in lowest terms, over just the atoms that remain."""
    return RationalFunction.from_expression(formula).trimmed()


@lru_cache(maxsize=512)
def as_function(formula: Expression) -> RationalFunction:
    """Like `expanded`, but a short formula keeps its very high powers whole, as atoms."""
    nodes = list(islice(formula.walk(), _SHORT_NODES))
    if len(nodes) == _SHORT_NODES or not any(map(_is_high_power, nodes)):
        return expanded(formula)
    return _with_whole_powers(formula).trimmed()


def _is_high_power(node: Expression) -> bool:
    if node.op == "exp":
        return any(abs(factor.p) > _HIGH_MULTIPLE for factor, _ in linear_terms(node.args[0]))
    exponent = node.args[1].value if node.op == "pow" else None
    if exponent is None:
        return False
    return bool(abs(exponent.p) > (_HIGH_POWER if exponent.q == 1 else _HIGH_MULTIPLE))


def _with_whole_powers(node: Expression) -> RationalFunction:
    if _is_high_power(node):
        return RationalFunction.atom(node)
    if node.op in OPERATORS:
        result: RationalFunction = OPERATORS[node.op](*map(_with_whole_powers, node.args))
        return result
    return expanded(node)


def as_univariate(formula: Expression) -> tuple[str, fmpz_poly, fmpz_poly] | None:
    """Return the variable, numerator and denominator of a rational function of one variable."""
    function = expanded(formula)
    if [atom.op for atom in function.atoms] != ["symbol"]:
        return None
    _require_affordable(max(function.top.total_degree(), function.bottom.total_degree()), 0, 0)
    return function.atoms[0].args[0], to_univariate(function.top), to_univariate(function.bottom)


def _require_affordable(degree: Any, height: int, end_height: int) -> None:
    """Refuse to isolate roots, from the bits of the polynomial after one change of variable."""
    bits = int(degree) * (int(degree) * (end_height + 2) + height)
    require_affordable(
        f"Isolating the roots of a polynomial of degree {magnitude(int(degree))}",
        memory=bits,
        seconds=bits // _BITS_PER_SECOND,
        way_out="use lower powers and shorter numbers",
    )


def squarefree_part(polynomial: fmpz_poly, odd_only: bool = False) -> fmpz_poly:
    """Return a polynomial with the same roots, all simple.

    With `odd_only`, squares are dropped: the result has the sign of `polynomial` wherever that
    is not zero, and changes sign at each of its real roots.
    """
    content, factors = polynomial.factor_squarefree()
    part = fmpz_poly([1 if content > 0 else -1])
    for factor, multiplicity in factors:
        if multiplicity % 2 or not odd_only:
            part *= factor
    return part


def on_half_line(polynomial: Any, degree: int, low: fmpq | None, high: fmpq | None) -> list[Any]:
    """Return the coefficients after a change of variable that takes t > 0 onto (low, high).

    The new polynomial is the old one times a positive factor that depends only on `degree` and
    the ends. Its first coefficient belongs to a finite `low` (or else to `high`), and its last
    to the other end: on a bounded interval these are multiples of the Bernstein coefficients.
    """

    def padded(values: Any) -> list[Any]:
        return [*values.coeffs(), *[0] * (degree + 1 - values.length())]

    if low is None and high is None:
        raise ValueError("one end must be finite")
    start = high if low is None else low
    step = fmpq(-1) if low is None else fmpq(1) if high is None else high - low
    # With x = (a + b u) / c, the polynomial c**degree * p(x) has integer coefficients in u.
    c = start.q.lcm(step.q)  # type: ignore[union-attr]
    scaled = fmpz_poly(padded(polynomial)[::-1])(fmpz_poly([0, c]))
    moved = padded(fmpz_poly(padded(scaled)[::-1])(fmpz_poly([(start * c).p, (step * c).p])))
    if low is None or high is None:
        return moved
    return padded(fmpz_poly(moved[::-1])(fmpz_poly([1, 1])))[::-1]  # u = t / (1 + t)


def sign_changes(polynomial: fmpz_poly, low: fmpq | None, high: fmpq | None) -> int:
    """Return Descartes' bound on the number of roots in (low, high); 0 and 1 are exact."""
    end_height = max(int(end.height_bits()) for end in (low, high) if end is not None)
    _require_affordable(polynomial.degree(), int(polynomial.height_bits()), end_height)
    signs = [c > 0 for c in on_half_line(polynomial, polynomial.degree(), low, high) if c != 0]
    return sum(a != b for a, b in pairwise(signs))
