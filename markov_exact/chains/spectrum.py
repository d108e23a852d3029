"""Eigenvalues, the second-largest modulus and the spectral gap of a chain."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Balls
from markov_exact.arithmetic.evaluation import FLOAT_DIGITS
from markov_exact.arithmetic.interval import Interval, dyadic_value
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import PrecisionTooLow, read_digits, refine
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains import graph
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.spectrum_blocks import ClassBlock, class_blocks
from markov_exact.chains.spectrum_floats import float_slems
from markov_exact.errors import FloatRangeError, InputError, TooLargeError, excerpt
from markov_exact.limits import magnitude
from markov_exact.linalg.eigen.listing import PaddedSpectrum, list_eigenvalues
from markov_exact.linalg.eigen.problem import as_interval, largest
from markov_exact.linalg.matrices import row_sums

_LONGEST_LIST = 2**20

Quantity = Callable[[Interval], Interval]  # of the second modulus


def slem(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return the second-largest eigenvalue modulus, with multiplicity; 0 for one state."""
    return _answer(operator, digits, lambda modulus: modulus, "The second eigenvalue")


def spectral_gap(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return ``1 - slem``, accurate relative to itself."""
    return _answer(operator, digits, lambda modulus: 1 - modulus, "The spectral gap")


def relaxation_time(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return ``1 / spectral_gap``."""
    read_digits(digits)
    if _has_no_gap(_small(operator)):
        return math.inf

    def inverse_gap(modulus: Interval) -> Any:
        if modulus.high >= 1:
            raise PrecisionTooLow
        return 1 / (1 - modulus)

    return _answer(operator, digits, inverse_gap, "The relaxation time")


def eigenvalues(operator: TransitionOperator, digits: int | None = None) -> Sequence[Any]:
    """Return all eigenvalues with multiplicity; numbers come by falling modulus."""
    small = _small(operator)
    values = list_eigenvalues(class_blocks(small), operator.kind, digits)
    # P = C U and R = U C differ only in the multiplicity of 0.
    if operator.kind is Kind.SYMBOLIC or isinstance(values[0], complex):
        zero = values[0] * 0
    else:
        zero = as_interval(fmpq(0), read_digits(digits))
    if operator.size > max(_LONGEST_LIST, small.size):
        return PaddedSpectrum(values, zero, operator.size)
    return values + [zero] * (operator.size - small.size)


def characteristic_polynomial(operator: TransitionOperator, variable: Any = "x") -> Any:
    """Return ``det(x - P)`` as a sympy product of monic factors."""
    import sympy

    if operator.kind is Kind.FLOAT:
        raise InputError(
            "The characteristic polynomial needs exact input; write the floats as text, such as "
            "'0.1', or call eigenvalues()."
        )
    if not isinstance(variable, str | sympy.Symbol):
        raise InputError(f"variable must be a name or a sympy Symbol, not {excerpt(variable)}.")
    x = sympy.Symbol(variable) if isinstance(variable, str) else variable
    small = _small(operator)
    factors = [x ** (operator.size - small.size)]
    for block in class_blocks(small):
        factors.append(x - 1 if block.is_stochastic else 1)
        for coefficients, multiplicity in block.factors():
            terms = [sympy.sympify(publish(c), strict=True) for c in coefficients]
            if any(symbol.name == x.name for term in terms for symbol in term.free_symbols):
                raise InputError(f"{x} is a symbol of the chain; choose another with variable=.")
            factors.append(sympy.Add(*(c * x**k for k, c in enumerate(terms))) ** multiplicity)
    return sympy.Mul(*factors)


def _small(operator: TransitionOperator) -> TransitionOperator:
    return reduced(operator, Preserves.ENTRIES).small


def _has_no_gap(operator: TransitionOperator) -> bool:
    """By Perron and Frobenius, each closed class puts as many as its period on the circle."""
    return not graph.is_known_primitive(operator) and graph.phases(operator)[0] != [1]


def _answer(operator: TransitionOperator, digits: int | None, of: Quantity, what: str) -> Number:
    small, wanted = _small(operator), read_digits(digits)
    as_float = operator.kind is Kind.FLOAT and digits is None
    if _has_no_gap(small):
        result = of(Interval(1))
    elif operator.kind is Kind.SYMBOLIC:
        raise InputError(
            f"{what} takes a maximum of moduli, which depends on the values of the symbols; "
            "give them numbers, or call eigenvalues() or characteristic_polynomial()."
        )
    elif as_float:
        result = _estimated(small, of, what)
    else:
        result = _proved(small, of, wanted, what, False)
    return publish(float(result)) if as_float else Interval(result.low, result.high, wanted)


def _estimated(operator: TransitionOperator, of: Quantity, what: str) -> Interval:
    """Take the first float estimate that is good to nine digits, or else the proof."""
    for modulus in float_slems(operator):
        if modulus is not None and modulus.low < 1:
            try:
                if (result := of(modulus)).is_narrow(9):
                    return result
            except PrecisionTooLow:
                continue
    try:
        return _proved(operator, of, FLOAT_DIGITS, what, True)
    except TooLargeError as error:
        raise FloatRangeError(
            f"{what} of this chain of {magnitude(operator.size)} states did not reach nine digits "
            "in floats, since the gap is tiny or the leading eigenvalues are crowded or "
            "ill-conditioned, and the chain is too large for higher precision; use a smaller "
            "model or less extreme parameters."
        ) from error


def _proved(
    operator: TransitionOperator, of: Quantity, digits: int, what: str, as_float: bool
) -> Interval:
    blocks = class_blocks(operator)

    def enclose(bits: int) -> Interval:
        modulus = Interval(0)
        for block in blocks:
            if block.is_stochastic or _largest_row_sum(block, Balls(bits)) > modulus.low:
                modulus = largest([modulus, block.radius(bits)])
        return Interval(modulus.low, min(modulus.high, fmpq(1)))

    def attempt(bits: int) -> Interval:
        # The slem, the gap and the relaxation time share their enclosures.
        result = of(operator.cached(("slem", bits), lambda: enclose(bits)))
        if result.is_narrow(digits + 1) or (as_float and result.high < fmpq(2) ** -1074):
            return result
        raise PrecisionTooLow(result)

    return refine(attempt, digits, what)


def _largest_row_sum(block: ClassBlock, arithmetic: Arithmetic) -> fmpq:
    """Bound the moduli of a transient class, so that most classes need no closer look."""
    sums: Array = row_sums(block.entries(arithmetic), arithmetic)
    bound = arithmetic.largest(np.asarray(sums))
    return dyadic_value(bound.upper()) if bound.is_finite() else fmpq(1)
