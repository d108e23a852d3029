"""The report's closed forms, for every kind of number.

Each is written once, as an `Expression`. Floats are evaluated in balls and rounded at the end,
so no formula loses digits to cancellation. The report assumes 0 < mu <= 1/2.

>>> overlap(3, "1/10"), overlap(2, "mu")
(Exact(7, 125), 2*mu)
>>> print(overlap.formula(2, "mu"))
2*mu**2 + 2*mu*(1 - mu)
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.evaluation import Inputs, evaluate_number
from markov_exact.arithmetic.expression import ONE, Expression, apply, overlap_polynomial
from markov_exact.arithmetic.input.parameters import (
    Beta,
    constant_sign,
    read_beta,
    read_probability,
)
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind, combined_kind, floats_among
from markov_exact.arithmetic.precision import PrecisionTooLow, refine
from markov_exact.arithmetic.values import Number
from markov_exact.errors import InputError, excerpt
from markov_exact.limits import require_affordable, whole_number

_LEAST_COUNTS = {"d": 1, "L": 1, "M": 1, "J": 1, "n": 0}
_EXACT_POWER_BITS = 2**20
_MOST_COUNT_BITS = 2**20  # a count needs twice its own bits, since log(1 - a) cancels as many


class OutOfRangeError(InputError):
    """The report states this bound only for other values of its parameters."""


def applies(mu: Any) -> bool:
    """Return whether 0 < mu <= 1/2, the report's range. A symbol is taken to lie in it."""
    rate = read_probability(mu)
    return constant_sign(rate) != 0 and constant_sign(fmpq(1, 2) - rate.exact()) != -1


class ClosedForm:
    """A formula of the report. Calling it checks the ranges and evaluates it."""

    def __init__(self, write: Callable[..., Expression]) -> None:
        self._write = write
        update_wrapper(self, write)

    def __reduce__(self) -> str:
        return self._write.__name__

    def _read(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        given = inspect.signature(self._write).bind(*args, **keywords).arguments
        read: dict[str, Any] = {}
        for name, value in given.items():  # mu comes before beta
            is_beta = name == "beta"
            read[name] = read_beta(value, read["mu"]) if is_beta else read_number(value, name)
        return read

    def formula(self, *args: Any, **keywords: Any) -> Expression:
        """Return the formula itself at these arguments, whatever their range."""
        return self._write(**self._read(args, keywords))

    def __call__(self, *args: Any, digits: int | None = None, **keywords: Any) -> Number:
        arguments = self._read(args, keywords)
        for name, value in arguments.items():
            _require_in_range(name, value)
        formula = self._write(**arguments)
        numbers = (x.value if isinstance(x, Beta) else x for x in arguments.values())
        given = floats_among(*(x.kind for x in numbers if x is not None))
        kind = combined_kind(formula.kind, given)
        if formula.op == "ceil" and kind is not Kind.SYMBOLIC:
            return _whole_value(formula)
        source = Inputs(kind, formula.value is not None)
        return evaluate_number(lambda a: a.number(formula), source, digits, cancels=True)


def _require_in_range(name: str, value: Expression | Beta) -> None:
    if isinstance(value, Beta) or value.symbols:
        return
    shown = excerpt(str(value)).strip("'")
    if name in _LEAST_COUNTS:
        _count(name, value)
    elif name == "mu" and not applies(value):
        raise OutOfRangeError(
            f"The report's bounds need 0 < mu <= 1/2, not mu = {shown}; the chain itself is "
            "valid, so compute the quantity from it."
        )
    elif name == "q0":
        read_probability(value, name)
    elif name == "epsilon" and not constant_sign(value) == constant_sign(1 - value) == 1:
        raise OutOfRangeError(f"epsilon must lie strictly between 0 and 1, not {shown}.")
    elif constant_sign(value) != 1:
        raise OutOfRangeError(f"{name} must be positive, not {shown}.")


def _count(name: str, number: Expression) -> int:
    value = number.value
    is_whole = value is not None and value.q == 1
    return whole_number(name, int(number.args[0]) if is_whole else str(number), _LEAST_COUNTS[name])


def _whole_value(formula: Expression) -> int:
    def attempt(_bits: int) -> int:
        value = enclose(formula).unique_fmpz()
        if value is None:
            raise PrecisionTooLow
        return int(value)

    return refine(attempt, what="The number of generations", max_extra_bits=_MOST_COUNT_BITS)


def _power(base: Expression, exponent: Expression) -> Expression:
    """Return a power of a positive base, left unexpanded if it would be too long to write."""
    if base.symbols or exponent.value is None:
        return base**exponent
    if base.value is not None and base.value.height_bits() * exponent.value <= _EXACT_POWER_BITS:
        return base**exponent
    direction = constant_sign(base - 1) or 0  # the modulus keeps exp and log from folding
    return apply("exp", direction * exponent * apply("abs", apply("log", base)))


@ClosedForm
def overlap(d: Expression, mu: Expression) -> Expression:
    """eps_d = 1 - eta(B): the least overlap of two mutation laws, a lower bound on the gap."""
    if d.symbols:
        return apply("overlap", d, mu)
    bits = _count("d", d)
    height = 1 if mu.value is None else mu.value.height_bits()
    require_affordable(
        f"eps_d at d = {excerpt(bits)}",
        memory=bits**2 * height // 8,
        seconds=bits**2 * height // 10**7,
        way_out="use overlap_constant(d) * mu**overlap_order(d), which bounds it from above",
    )
    return overlap_polynomial(bits, mu)


@ClosedForm
def overlap_order(d: Expression) -> Expression:
    """r_d = ceil(d/2), the power of mu in eps_d as mu tends to 0."""
    return apply("ceil", d / 2)


@ClosedForm
def overlap_constant(d: Expression) -> Expression:
    """c_d, for which eps_d ~ c_d mu**r_d."""
    order = overlap_order.formula(d)
    return apply("binomial", 2 * order, order)


@ClosedForm
def kappa(d: Expression, mu: Expression) -> Expression:
    """((1 - mu)/mu)**d, an upper bound on Hopf's kappa."""
    return ((1 - mu) / mu) ** d


@ClosedForm
def hopf_gap(d: Expression, mu: Expression) -> Expression:
    """2 mu**d / ((1 - mu)**d + mu**d), the lower bound on the gap from Hopf's inequality."""
    return 2 * mu**d / ((1 - mu) ** d + mu**d)


@ClosedForm
def minorisation(d: Expression, mu: Expression) -> Expression:
    """(2 mu)**d, a lower bound on 1 - eta(K)."""
    return (2 * mu) ** d


@ClosedForm
def entry(L: Expression, mu: Expression) -> Expression:
    """mu**L, a lower bound on the probability that the next population holds an optimum."""
    return mu**L


@ClosedForm
def population_entry(L: Expression, M: Expression, mu: Expression) -> Expression:
    """a = 1 - (1 - mu**L)**M, a better lower bound on the same probability."""
    return 1 - (1 - entry.formula(L, mu)) ** M


@ClosedForm
def child_failure(
    L: Expression, J: Expression, mu: Expression, beta: Beta, delta: Expression
) -> Expression:
    """u = J exp(-beta delta) + L mu: a bound on the chance that an optimum's child is not one."""
    return J * beta.factor(delta) + L * mu


@ClosedForm
def exit(
    L: Expression, M: Expression, J: Expression, mu: Expression, beta: Beta, delta: Expression
) -> Expression:
    """u**M, an upper bound on the probability of losing every optimum in one generation."""
    return child_failure.formula(L, J, mu, beta, delta) ** M


@ClosedForm
def stationary_failure(
    L: Expression, M: Expression, J: Expression, mu: Expression, beta: Beta, delta: Expression
) -> Expression:
    """u**M / mu**L, an upper bound on the stationary probability of holding no optimum."""
    return exit.formula(L, M, J, mu, beta, delta) / entry.formula(L, mu)


@ClosedForm
def finite_time(
    n: Expression,
    L: Expression,
    M: Expression,
    J: Expression,
    mu: Expression,
    beta: Beta,
    delta: Expression,
    q0: Expression = ONE,
) -> Expression:
    """(1 - a)**n q0 + (r/a)(1 - (1 - a)**n), with r = min(1, u**M).

    It bounds the probability of holding no optimum after n generations, from q0 at the start.
    Rational input gives an `Interval` once the fraction would pass about 300,000 digits.
    """
    a = population_entry.formula(L, M, mu)
    r = apply("min", ONE, exit.formula(L, M, J, mu, beta, delta))
    missed = _power(1 - a, n)
    return missed * q0 + r / a * (1 - missed)


@ClosedForm
def target_mu(L: Expression, M: Expression, epsilon: Expression) -> Expression:
    """(epsilon / (2 (2L)**M))**(1/(M - L)), a rate at which r/a <= epsilon/2. Needs M > L."""
    if constant_sign(M - L) in (-1, 0):
        raise OutOfRangeError(f"The report's targets need M > L, not M = {M} and L = {L}.")
    return (epsilon / (2 * (2 * L) ** M)) ** (1 / (M - L))


@ClosedForm
def target_beta(
    L: Expression, M: Expression, J: Expression, delta: Expression, epsilon: Expression
) -> Expression:
    """log(J / (L mu)) / delta at the target mu. A positive lower bound may stand for delta."""
    return apply("log", J / (L * target_mu.formula(L, M, epsilon))) / delta


@ClosedForm
def target_generations(L: Expression, M: Expression, epsilon: Expression) -> Expression:
    """ceil(log(2/epsilon) / -log(1 - a)), after which failure is at most epsilon; an `int`."""
    # 1 - a is (1 - mu**L)**M, which has M times the digits and need not be written out.
    missed = 1 - entry.formula(L, target_mu.formula(L, M, epsilon))
    return apply("ceil", apply("log", 2 / epsilon) / (-M * apply("log", missed)))


@ClosedForm
def evaluation_count(L: Expression, M: Expression, epsilon: Expression) -> Expression:
    """2M + log(2/epsilon) / mu**L at the target mu: a bound on the energies evaluated."""
    return 2 * M + apply("log", 2 / epsilon) / entry.formula(L, target_mu.formula(L, M, epsilon))


@ClosedForm
def concentration_order(
    L: Expression, M: Expression, b: Expression, delta: Expression
) -> Expression:
    """R = M min(1, b delta) - L. With beta = b log(1/mu), stationary failure is O(mu**R)."""
    return M * apply("min", ONE, b * delta) - L
