"""Read QUBO and Ising problems, as dicts, tables, graphs or dimod models, into terms."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parameters import listed
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.chains.input.alignment import align, has_names, is_frame, is_series
from markov_exact.errors import InputError, TooLargeError, excerpt, unknown_name
from markov_exact.landscapes.terms import Term, bit_mask, read_constant
from markov_exact.limits import require_affordable

MAX_BITS = 25

# The variables that are multiplied, and their coefficient.
Product = tuple[tuple[Hashable, ...], Any]

_MOST_NAMES = 10**7


class Quadratic(NamedTuple):
    """A sum of terms in bits, the first of `variables` being the leftmost bit."""

    terms: list[Term]
    variables: tuple[Hashable, ...]
    kind: Kind


def read_qubo(
    Q: Any, offset: Any, variables: Iterable[Hashable] | None, most_bits: int = MAX_BITS
) -> Quadratic:
    """Read ``offset + sum Q[i, j] x[i] x[j]``."""
    if _is_model(Q):
        return _read_model(Q, offset, variables, most_bits)
    return _expand(
        [((), offset), *_products(Q, "Q", 2, most_bits)], variables, most_bits, spins=False
    )


def read_ising(
    h: Any, J: Any, offset: Any, variables: Iterable[Hashable] | None, most_bits: int = MAX_BITS
) -> Quadratic:
    """Read ``offset + sum h[i] s[i] + sum J[i, j] s[i] s[j]``."""
    if _is_model(h):
        if J is not None:
            raise InputError("A dimod model holds its own couplings; leave J out.")
        return _read_model(h, offset, variables, most_bits)
    fields, couplings = _products(h, "h", 1, most_bits), _products(J, "J", 2, most_bits)
    _require_shared_variables(h, fields, J, couplings)
    _require_shared_variables(J, couplings, h, fields)
    return _expand([((), offset), *fields, *couplings], variables, most_bits, spins=True)


def _require_shared_variables(
    table: Any, own: list[Product], other: Any, others: list[Product]
) -> None:
    """Refuse an array, whose variables are 0, 1, ..., beside names that it was meant to follow."""
    is_positional = not has_names(table) or is_series(table) or is_frame(table)
    numbers = {name for names, _ in own for name in names}
    if not is_positional or not numbers or numbers != set(range(len(numbers))):
        return
    for name in (name for names, _ in others for name in names if name not in numbers):
        if not isinstance(name, Integral) or (has_names(other) and not isinstance(other, Mapping)):
            raise InputError(
                "One of h and J numbers its variables from 0, and the other names "
                f"{excerpt(name)}; give both by name, as dicts."
            )


def _is_model(problem: Any) -> bool:
    return hasattr(type(problem), "vartype") or "vartype" in getattr(problem, "__dict__", ())


def _read_model(
    model: Any, offset: Any, variables: Iterable[Hashable] | None, most_bits: int
) -> Quadratic:
    vartype = getattr(model.vartype, "name", None)
    if vartype not in ("SPIN", "BINARY"):
        raise InputError(
            "A dimod model must be a BinaryQuadraticModel or a BinaryPolynomial, of spins or bits."
        )
    products: list[Product] = [((), offset)]
    if isinstance(model, Mapping):  # a polynomial, whose keys are sets of variables
        products += [(tuple(names), value) for names, value in model.items()]
    else:
        products += [((), model.offset), *model.quadratic.items()]
        products += [((name,), value) for name, value in model.linear.items()]
    degree = max(len(names) for names, _ in products)
    if degree > 2 and most_bits > MAX_BITS:
        raise InputError("A LargeProblem is quadratic; reduce it with dimod.make_quadratic.")
    if vartype == "SPIN":
        count = sum(2 ** min(len(names), 100) for names, _ in products)
        require_affordable("Writing the spins as bits", memory=300 * count)
    return _expand(products, variables, most_bits, spins=vartype == "SPIN")


def _products(coefficients: Any, name: str, degree: int, most_bits: int) -> list[Product]:
    if coefficients is None or (isinstance(coefficients, list) and not coefficients):
        return []
    if _is_model(coefficients):
        raise InputError(f"A dimod model is the whole problem; give it first, and not as {name}.")
    if degree == 2 and _is_by_pairs(coefficients):
        for key in coefficients.keys():  # noqa: SIM118 (a Series iterates over its values)
            if not isinstance(key, tuple) or len(key) != 2:
                raise InputError(f"The keys of {name} must be pairs, not {excerpt(key)}.")
        return list(coefficients.items())
    if degree == 1 and isinstance(coefficients, Mapping):
        return [((key,), value) for key, value in coefficients.items()]
    table = align(coefficients, None, name, degree)
    require_few_bits(table.states.size, most_bits=most_bits)
    *places, values = table.entries()
    names = np.fromiter(table.states, object)
    is_undirected = hasattr(coefficients, "is_directed") and not coefficients.is_directed()
    # An undirected edge is one coupling, not two.
    kept = places[0] <= places[-1] if is_undirected else slice(None)
    keys = zip(*(names[axis[kept]] for axis in places), strict=True)
    unused = [((variable,), 0) for variable in names]  # they are variables all the same
    return [*unused, *zip(keys, values[kept], strict=True)]


def _is_by_pairs(coefficients: Any) -> bool:
    if is_series(coefficients):
        return True
    is_mapping = isinstance(coefficients, Mapping) and has_names(coefficients)
    return is_mapping and not has_names(next(iter(coefficients.values()), None))


def require_few_bits(count: int, problem: str = "The problem", most_bits: int = MAX_BITS) -> None:
    """Refuse a problem whose table of energies cannot be held."""
    if count > most_bits > MAX_BITS:
        raise TooLargeError(f"{problem} has {count:,} bits; take at most {most_bits:,}.")
    if count > most_bits:
        raise TooLargeError(
            f"{problem} has {count:,} bits, and a landscape holds every energy, for at most "
            f"{MAX_BITS}; fix some variables, take a smaller instance, or sample a LargeProblem."
        )
    if count < 1:
        raise InputError(f"{problem} has no variables; a landscape needs at least one bit.")


def _expand(
    products: list[Product], order: Iterable[Hashable] | None, most_bits: int, spins: bool
) -> Quadratic:
    variables = list(dict.fromkeys(name for names, _ in products for name in names))
    if order is None:
        variables.sort(key=lambda name: (type(name).__name__, repr(name)))
        with suppress(TypeError):  # names that cannot be compared stay sorted as text
            variables = sorted(variables)  # type: ignore[type-var]
    elif isinstance(order, set | frozenset):
        raise InputError("variables must list the names in order; a set has none, so sort it.")
    else:
        variables = listed("variables", order, _MOST_NAMES)
    require_few_bits(len(variables), most_bits=most_bits)
    position = {name: place for place, name in enumerate(variables)}
    if len(position) < len(variables):
        raise InputError("variables names one variable twice; names must differ.")
    terms: list[Term] = []
    kinds = set()
    for names, value in products:
        for name in names:
            if name not in position:
                raise unknown_name("variable", name, variables)
        weight = read_constant(value, f"The coefficient of {names}" if names else "The offset")
        kinds.add(weight.kind)
        masks = [bit_mask([position[name]], len(variables)) for name in names]
        terms += _in_bits(weight.exact(), masks, spins)
    return Quadratic(terms, tuple(variables), combined_kind(*kinds))


def _in_bits(weight: Expression, masks: list[int], spins: bool) -> list[Term]:
    terms = [Term(weight)]
    for mask in masks:
        with_bit = [Term(term.weight * (2 if spins else 1), term.ones | mask) for term in terms]
        without = [Term(-term.weight, term.ones) for term in terms]
        terms = with_bit + without if spins else with_bit  # a spin is 2 x - 1
    return terms
