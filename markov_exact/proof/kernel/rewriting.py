"""Other forms of a formula. Each has the formula's value wherever that is defined."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

from flint import fmpq

from markov_exact.arithmetic.calculus import derivative
from markov_exact.arithmetic.expression import (
    ONE,
    OPERATORS,
    ZERO,
    Expression,
    apply,
    linear_terms,
    rational,
)
from markov_exact.arithmetic.factoring import factored
from markov_exact.arithmetic.input.parser import MAX_DEPTH
from markov_exact.errors import TooLargeError
from markov_exact.proof.kernel.polynomials import as_function

_MAX_FACTORED_DEGREE = 2000  # a polynomial of higher degree counts as one factor

slope_of = lru_cache(maxsize=512)(derivative)


@lru_cache(maxsize=512)
def shortest(formula: Expression) -> Expression:
    """Return the formula as it is, or in lowest terms if that is shorter."""
    try:
        function = as_function(formula)
        # A sum has a node for each term past its first, so a longer one need not be written out.
        if max(len(function.top), len(function.bottom)) > _length(formula):
            return formula
        return min(formula, function.to_expression(), key=_length)
    except TooLargeError:
        return formula


def _length(formula: Expression) -> int:
    return sum(1 for _ in formula.walk())


def gathered(formula: Expression) -> Expression:
    """Return a sum with its equal terms gathered, or the formula itself if it has none.

    >>> from markov_exact.arithmetic.input.parser import parse_expression as read
    >>> gathered(read("x + exp(y) - x/2"))
    Expression('1/2*x + exp(y)')
    """
    terms = linear_terms(formula)
    factors: dict[Expression, fmpq] = defaultdict(fmpq)
    for factor, term in terms:
        factors[term] += factor
    if len(factors) == len(terms) or len(factors) > MAX_DEPTH:
        return formula
    return sum((rational(factor) * term for term, factor in factors.items()), ZERO)


def substituted(formula: Expression, name: str, value: Expression) -> Expression:
    """Put `value` for a variable, and cancel inside functions, so that equal parts look alike.

    >>> from markov_exact.arithmetic.input.parser import parse_expression as read
    >>> substituted(read("log(p/q) + (p/q)**n"), "p", read("q"))
    Expression('1')
    """

    def call(op: str, *args: Expression) -> Expression:
        if op in OPERATORS:
            return apply(op, *args)
        args = tuple(map(shortest, args))
        if op == "log" and args[0].op == "exp":
            exponent: Expression = args[0].args[0]
            return exponent
        return ONE if op == "pow" and args[0] == ONE else apply(op, *args)

    return formula.fold(lambda leaf: leaf.substitute({name: value}), call)


def choices_in(formula: Expression) -> list[Expression]:
    """Return the parts of `formula` that are an abs, a min or a max, outer ones first."""
    return list(dict.fromkeys(x for x in formula.walk() if x.op in ("abs", "min", "max")))


@lru_cache(maxsize=512)
def factors_of(formula: Expression) -> tuple[int, list[tuple[Expression, int]]]:
    """Return the sign of the constant, and each factor with its exponent, in a fixed order."""
    function = as_function(formula)
    overall, factors = 1, []
    for part, side in ((function.top, 1), (function.bottom, -1)):
        is_small = part.total_degree() <= _MAX_FACTORED_DEGREE
        constant, found = factored(part) if is_small else (1, [(part, 1)])
        overall *= constant
        factors += [
            (function.polynomial(factor).to_expression(), side * count) for factor, count in found
        ]
    return overall, sorted(factors, key=str)
