"""The chain in continuous time, with its steps at the events of a Poisson process."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cmp_to_key, partial
from itertools import groupby
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, LOOSE_FLOATS, Arithmetic, Array, Floats
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.expression import Expression, apply
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Quotient, publish_array
from markov_exact.chains.input.starts import Start
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.stationary.balance import stationary_masses
from markov_exact.chains.structure import classes
from markov_exact.chains.transient.advance import Advance, LaterLaw
from markov_exact.chains.transient.propagation import advanced, common_partition, spread
from markov_exact.errors import InputError, NoUniqueAnswerError, TooLargeError
from markov_exact.limits import one_or_several
from markov_exact.linalg.matrices import require_dense_fits
from markov_exact.linalg.powers.poisson import is_long


def read_duration(value: Any, name: str) -> Expression:
    """Return a time or a rate, which must not be negative."""
    number = read_number(value, name)
    if not number.symbols and sign(number.exact()) < 0:
        raise InputError(f"{name} must not be negative, but it is {number}.")
    return number


def read_times(time: Any) -> tuple[list[Expression], bool]:
    """Return one time or several, and whether they came as a collection."""
    listed, is_many = one_or_several("time", time)
    return [read_duration(each, "time") for each in listed], is_many


def generator(operator: TransitionOperator, rate: Expression, digits: int | None) -> Array:
    """Return ``rate * (P - I)``."""
    compute = partial(_generator, operator, rate)
    return publish_array(evaluate(compute, Inputs.of(operator, rate), digits, what="The generator"))


def _generator(operator: TransitionOperator, rate: Expression, arithmetic: Arithmetic) -> Array:
    require_dense_fits(operator.size, operator.size, arithmetic)
    rates = operator.dense(arithmetic) * arithmetic.number(rate)
    # The diagonal is minus the rest of its row: P[x, x] - 1 would lose a tiny leak.
    np.fill_diagonal(rates, arithmetic.number(0))
    np.fill_diagonal(rates, -rates.sum(axis=1))
    return np.asarray(rates)


def hamiltonian(operator: TransitionOperator, rate: Expression, digits: int | None) -> Array:
    """Return ``rate * D**(1/2) (I - P) D**(-1/2)``, with ``D = diag(pi)``."""
    require_dense_fits(operator.size, operator.size, Floats())
    if not classes.is_irreducible(operator):
        raise NoUniqueAnswerError(
            "The Hamiltonian divides by the stationary law, which must be unique and positive, "
            "but the chain is reducible; call recurrent_classes() and take one as a chain."
        )
    reduction = reduced(operator, Preserves.STATIONARY)

    def stationary(arithmetic: Arithmetic) -> Array:
        masses = stationary_masses(reduction.small, arithmetic)
        each = masses / arithmetic.array(reduction.partition.sizes)
        return np.asarray(each[reduction.partition.assignment()])

    inputs = Inputs.of(operator, rate)
    if inputs.kind is Kind.SYMBOLIC:
        import sympy

        pi = stationary(FUNCTIONS)
        ratios = np.frompyfunc(sympy.sqrt, 1, 1)(publish_array(Quotient(pi[:, None] / pi)))
        return np.asarray(-generator(operator, rate, digits) * ratios)

    rates = partial(_generator, operator, rate)

    def compute(arithmetic: Arithmetic) -> Array:
        unscaled = -rates(arithmetic)  # first, since it refuses a matrix that is too large
        roots = stationary(arithmetic) ** 0.5
        return np.asarray(unscaled * (roots[:, None] / roots))

    found = evaluate(compute, inputs.irrational(), digits, what="The Hamiltonian", zeros=rates)
    return publish_array(found)


def transcendental(inputs: Inputs) -> Inputs:
    """Return the kind of number of an answer that involves exponentials or roots."""
    refuse_symbols(inputs.kind, "A law in continuous time", "exponentiate generator() with sympy")
    return inputs.irrational()


def evolve(
    operator: TransitionOperator,
    start: Start,
    times: Sequence[Expression],
    rate: Expression,
    digits: int | None,
) -> list[LaterLaw]:
    """Return the masses of ``start @ exp(t * rate * (P - I))`` at `times`, and their blocks."""
    inputs = transcendental(Inputs.of(operator, start, rate, *times))
    reduction = reduced(operator, Preserves.ENTRIES)
    coarse, finer = reduction.partition, common_partition(start, reduction.partition)
    means = [(time * rate).exact() for time in times]  # the expected numbers of steps
    errors: list[float] = []

    def compute(arithmetic: Arithmetic) -> Array:
        require_dense_fits(len(means), finer.n_blocks, arithmetic)
        # Mass that has stepped is even within the reduction's blocks; the rest is as it started.
        first = Advance(
            reduction.small,
            Quotient(start.masses(coarse, arithmetic)[None]),
            means,
            arithmetic,
            True,
            errors=errors,
        )
        with np.errstate(under="ignore"):
            moved = np.array([spread(law, coarse, finer, arithmetic) for law in _moved(first)])
        return _with_unmoved(moved, start.masses(finer, arithmetic), means, arithmetic)

    if not means:
        return []
    laws = evaluate(compute, inputs, digits, what="The law").numerators
    return [LaterLaw.of(Quotient(masses), finer, errors) for masses in laws]


def means_at(problem: Advance) -> Array:
    """Return the mean of the problem's `values` at each of its times, which are in any order."""
    if not problem.is_poisson:
        rising = sorted(set(problem.times))
        found = dict(zip(rising, advanced(replace(problem, times=rising)), strict=True))
        return np.array([found[time].divided()[0, 0] for time in problem.times])
    first = (problem.laws.divided() * problem.values).sum(axis=1)
    return _with_unmoved(_moved(problem), first, problem.times, problem.arithmetic)[:, 0]


def _moved(problem: Advance) -> Array:
    """Return a row for each mean, in any order and perhaps 0, for the mass that has stepped."""
    if problem.arithmetic.is_exact:
        raise TooLargeError("An exponential has no exact value.")
    none = problem.arithmetic.zeros(problem.chain.size if problem.values is None else 1)
    rising = sorted({x for x in problem.times if sign(x)}, key=cmp_to_key(_order))
    found: dict[Expression, Array] = {}
    for _, group in groupby(rising, is_long):  # long times may suit another method than short ones
        part = replace(problem, times=list(group))
        found |= zip(part.times, (x.numerators[0] for x in advanced(part)), strict=True)
    return np.array([found.get(mean, none) for mean in problem.times])


def _order(left: Expression, right: Expression) -> int:
    return sign(left - right)


@np.errstate(under="ignore")
def _with_unmoved(
    moved: Array, start: Array, means: Sequence[Expression], arithmetic: Arithmetic
) -> Array:
    chances = [apply("exp", -mean) for mean in means]
    loose = LOOSE_FLOATS if isinstance(arithmetic, Floats) else arithmetic
    return np.asarray(moved + loose.array(chances)[:, None] * start)
