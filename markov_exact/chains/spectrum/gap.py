"""Eigenvalues, the second-largest modulus and the spectral gap of a chain."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.answer_form import AnswerForm
from markov_exact.arithmetic.evaluation import FLOAT_DIGITS
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.precision import PrecisionTooLow, read_digits, refine
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.spectrum.blocks import Blocks, ClassBlock
from markov_exact.chains.spectrum.radius import BYTES_FOR_A_STATE, RADIUS, RadiusProblem
from markov_exact.chains.structure import graph
from markov_exact.chains.structure.reversibility import Reversed
from markov_exact.errors import FloatRangeError, InputError, TooLargeError, excerpt
from markov_exact.limits import checkpoint, magnitude, require_affordable
from markov_exact.linalg.eigen.enclosures import Measure, real_part
from markov_exact.linalg.eigen.listing import PaddedSpectrum, list_eigenvalues
from markov_exact.linalg.eigen.numerical import Test
from markov_exact.linalg.eigen.problem import PROVED_FLOAT_DIGITS, as_interval
from markov_exact.linalg.eigen.risk import Risk

_LONGEST_LIST = 2**20

Quantity = Callable[[Interval], Interval]  # of the second modulus


def slem(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return the second-largest eigenvalue modulus, with multiplicity; 0 for one state."""
    return _answer(operator, digits, lambda modulus: modulus, "The second eigenvalue")


def spectral_gap(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return ``1 - slem``, accurate relative to itself."""
    return _answer(operator, digits, lambda modulus: 1 - modulus, "The spectral gap")


def real_gap(operator: TransitionOperator, digits: int | None = None) -> Number:
    """Return 1 less the second-largest real part, in a chain that stays put half of the time."""
    return _answer(operator, digits, lambda part: 1 - part, "The spectral gap", real_part)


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
    values = list_eigenvalues(list(Blocks(small)), operator.kind, digits)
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
    for block in Blocks(small):
        factors.append(x - 1 if block.is_stochastic else 1)
        for coefficients, multiplicity in block.factors():
            terms = [sympy.sympify(publish(c), strict=True) for c in coefficients]
            if any(symbol.name == x.name for term in terms for symbol in term.free_symbols):
                raise InputError(f"{x} is a symbol of the chain; choose another with variable=.")
            factors.append(sympy.Add(*(c * x**k for k, c in enumerate(terms))) ** multiplicity)
    return sympy.Mul(*factors)


def _small(operator: TransitionOperator) -> TransitionOperator:
    small = reduced(operator, Preserves.ENTRIES).small
    return small.parent if isinstance(small, Reversed) else small  # it is similar to its transpose


def _has_no_gap(operator: TransitionOperator) -> bool:
    """By Perron and Frobenius, each closed class puts as many as its period on the circle."""
    return not graph.is_known_primitive(operator) and graph.phases(operator)[0] != [1]


def _answer(
    operator: TransitionOperator,
    digits: int | None,
    of: Quantity,
    what: str,
    measure: Measure = abs,
) -> Number:
    small, form = _small(operator), AnswerForm.of(operator.kind, digits, PROVED_FLOAT_DIGITS)
    if _has_no_gap(small):
        return form.publish(of(Interval(1)))
    instead = "call eigenvalues() or characteristic_polynomial()"
    refuse_symbols(operator.kind, f"{what}, which takes a maximum of moduli,", instead)
    if form.is_float:
        return form.publish(of(_for_floats(small, of, form, what, measure)))
    sharper = form._replace(digits=form.digits + 1)
    return form.publish(of(_proved(small, of, sharper, form.digits, what, measure)))


def _for_floats(
    operator: TransitionOperator, of: Quantity, form: AnswerForm, what: str, measure: Measure
) -> Interval:
    """Prove the modulus, or confirm it from products if the chain is too large for that."""
    require_affordable(
        f"The second eigenvalue of {magnitude(operator.size)} states",
        memory=BYTES_FOR_A_STATE * operator.size,
        way_out="use a smaller model",
    )
    try:
        return _proved(operator, of, form, FLOAT_DIGITS, what, measure)
    except TooLargeError as error:
        checkpoint()  # if time has run out, that is the cause
        raise FloatRangeError(
            f"{what} of this chain of {magnitude(operator.size)} states did not reach nine digits "
            "in floats, since the gap is tiny or the leading eigenvalues are crowded or "
            "ill-conditioned, and a proof needs more memory or time than is allowed; use a smaller "
            "model or less extreme parameters, or raise time_limit()."
        ) from error


def _proved(
    operator: TransitionOperator,
    of: Quantity,
    form: AnswerForm,
    digits: int,
    what: str,
    measure: Measure,
) -> Interval:
    """Enclose the second modulus of a chain with one aperiodic closed class.

    The bounds settle the quantity in that `form`; the first attempt works to `digits`.
    """
    as_float = form.is_float
    # The slem, the gap and the relaxation time share their enclosures, and so their risk.
    known: list[Interval] = operator.cached(("slem", as_float, measure), list)
    blocks = Blocks(
        reduced(operator, Preserves.SLEM).small if measure is abs else operator, measure
    )
    risk = operator.cached("risk", Risk)

    def suffices(modulus: Interval) -> bool:
        try:
            result = of(Interval(min(modulus.low, fmpq(1)), min(modulus.high, fmpq(1))))
        except PrecisionTooLow:
            return False
        return form.is_settled_by(result)

    def attempt(bits: int) -> Interval:
        def radius(block: ClassBlock, test: Test) -> Interval:
            if block.size == 1:
                return block.radius(bits, test, as_float)
            return RADIUS.solve(RadiusProblem(block, bits, test, as_float, risk))

        modulus = blocks.radius(radius, suffices)
        known.append(modulus)
        if not suffices(modulus):
            # A float's enclosure may be only confirmed, so no error shows it.
            raise PrecisionTooLow(None if as_float else of(modulus))
        return modulus

    found = next(filter(suffices, known), None)
    return refine(attempt, digits, what) if found is None else found
