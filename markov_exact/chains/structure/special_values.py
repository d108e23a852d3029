"""Yes/no questions on a chain with symbols, where an identity fails but may hold at some values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce

from flint import fmpz_mpoly

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.factoring import factored
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.rational_function import RationalFunction, to_univariate
from markov_exact.arithmetic.signs import is_zero
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.structure.rounded_input import on_support
from markov_exact.errors import NoUniqueAnswerError, excerpt

_MOST_TRIED = 20  # conditions that are factored, shortest first
_ROOT_BITS = 256


def require_false_throughout(
    conditions: Callable[[], Iterable[RationalFunction]], operator: TransitionOperator, what: str
) -> None:
    """Raise unless the `conditions`, not all identically 0, are nowhere all 0.

    Only those values of the symbols count at which the chain's nonzero entries are positive.
    """
    if operator.kind is not Kind.SYMBOLIC:
        return
    entries = [x.trimmed() for x in on_support(operator, operator.probabilities(FUNCTIONS)).data]
    unmet = sorted((x.trimmed() for x in conditions() if not is_zero(x)), key=lambda x: len(x.top))
    if len({x.atoms for x in unmet}) == 1 and _has_one_symbol(unmet[0]):
        unmet = [unmet[0].polynomial(reduce(fmpz_mpoly.gcd, (x.top for x in unmet)))]
    shown = None
    for condition in unmet[:_MOST_TRIED]:
        factors = (condition.polynomial(factor) for factor, _ in factored(condition.top)[1])
        doubtful = [factor for factor in factors if not _is_never_zero(factor, entries)]
        if not doubtful:
            return
        shown = shown or " or ".join(f"{factor.to_sympy()} = 0" for factor in doubtful)
    raise NoUniqueAnswerError(
        f"{what} at most where {excerpt(shown, 100)}, so the answer may depend on the values of "
        "the symbols; ask at one, with subs()."
    )


def _has_one_symbol(function: RationalFunction) -> bool:
    return [atom.op for atom in function.atoms] == ["symbol"]


def _is_never_zero(factor: RationalFunction, entries: list[RationalFunction]) -> bool:
    """Return True if an irreducible polynomial has no zero at which all `entries` are positive."""
    if not any(atom.symbols for atom in factor.atoms):
        return True  # a constant, in a product that is not 0
    if len(factor.top) == 1 and factor.atoms[0].op == "exp":
        return True
    # An entry that it divides is 0 wherever it is.
    if any(_divides(factor, entry.polynomial(entry.top)) for entry in entries):
        return True
    if not _has_one_symbol(factor):
        return False
    (name,) = factor.atoms[0].symbols
    alone = [x for x in entries if all(set(atom.symbols) <= {name} for atom in x.atoms)]
    with working_precision(_ROOT_BITS):
        # flint gives a real root an imaginary part of exactly 0.
        roots = [z.real for z, _ in to_univariate(factor.top).complex_roots() if z.imag == 0]
        return all(any(entry.to_ball({name: root}) < 0 for entry in alone) for root in roots)


def _divides(factor: RationalFunction, polynomial: RationalFunction) -> bool:
    return bool((polynomial / factor).bottom.is_constant())
