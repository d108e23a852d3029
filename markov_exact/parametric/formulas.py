"""Enclose formulas and rational functions on a cell. Call these inside `working_precision`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from flint import arb, fmpq, fmpq_mpoly_ctx, fmpz_mpoly

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import LEAVES, OPERATORS, Expression
from markov_exact.arithmetic.rational_function import Atoms, RationalFunction
from markov_exact.arithmetic.series.taylor import TaylorModel
from markov_exact.parametric.cells import Cell
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.near_ends import applied
from markov_exact.parametric.reach import NotEnclosed
from markov_exact.proof.kernel.polynomials import expanded

_MOST_EXPANDED_POWER = 200


def enclose_formula(
    formula: Expression, cell: Cell, order: int, leaves: Mapping[str, Enclosure] | None = None
) -> Enclosure:
    """Enclose a formula in the cell's variables and in `leaves`, or raise `NotEnclosed`.

    Only polynomials are expanded, so no divisor cancels unseen.
    """
    leaves = leaves or {}
    if not formula.symbols:
        value = enclose(formula) if formula.value is None else formula.value
        if isinstance(value, arb) and not value.is_finite():
            raise NotEnclosed(f"{formula} may be undefined")
        return Enclosure.constant(cell, value, order)
    if formula.op == "symbol" and str(formula.args[0]) in leaves:
        return leaves[str(formula.args[0])]
    if not formula.symbols & leaves.keys() and _is_polynomial(formula):
        return enclose_function(expanded(formula), cell, order)
    first, *others = (enclose_formula(part, cell, order, leaves) for part in formula.args)
    return applied(formula.op, first, *others, exponent=formula.args[-1].value)


@lru_cache(maxsize=512)
def _is_polynomial(formula: Expression) -> bool:
    def keeps_one(node: Expression) -> bool:
        last = None if node.op in LEAVES or not node.args else node.args[-1].value
        if node.op == "pow":
            return last is not None and last.q == 1 and 0 <= last <= _MOST_EXPANDED_POWER
        return last is not None if node.op == "div" else node.op in (*LEAVES, *OPERATORS)

    return all(map(keeps_one, formula.walk()))


def enclose_function(function: RationalFunction, cell: Cell, order: int) -> Enclosure:
    """Enclose a rational function of any atoms, with its powers of the distances found exactly."""
    top = _enclose_polynomial(function.top, function.atoms, cell, order)
    if function.bottom.is_one():
        return top
    return top / _enclose_polynomial(function.bottom, function.atoms, cell, order)


def _enclose_polynomial(polynomial: fmpz_mpoly, atoms: Atoms, cell: Cell, order: int) -> Enclosure:
    places = {str(x.args[0]): k for k, x in enumerate(atoms) if x.op == "symbol"}
    others = [k for k in range(len(atoms)) if k not in places.values()]
    assert places.keys() <= cell.sides.keys()
    groups: dict[tuple[int, ...], dict[tuple[int, ...], Any]] = defaultdict(dict)
    for key, coefficient in polynomial.terms():
        exponents = tuple(int(key[places[name]]) if name in places else 0 for name in cell.sides)
        groups[tuple(int(key[k]) for k in others)][exponents] = coefficient
    values = [enclose_formula(atoms[k], cell, order) for k in others]
    total = Enclosure.constant(cell, 0, order)
    for exponents, terms in groups.items():
        factors = (value**k for value, k in zip(values, exponents, strict=True) if k)
        total += math.prod(factors, start=_in_variables(terms, cell, order))
    return total


def _in_variables(terms: Mapping[tuple[int, ...], Any], cell: Cell, order: int) -> Enclosure:
    """Enclose a polynomial in the variables, shifted exactly to the ends and then to the centre."""
    sides = list(cell.sides.values())
    ring = fmpq_mpoly_ctx.get(("d", len(sides)), "lex")
    # At an infinite end x = direction/d, and the highest power of 1/d is taken out.
    poles = [max(key[k] for key in terms) * (x.end is None) for k, x in enumerate(sides)]
    signs = [x.direction if x.end is None else 1 for x in sides]
    reflected = {
        tuple(pole - k if pole else k for k, pole in zip(key, poles, strict=True)): value
        * math.prod(map(pow, signs, key))
        for key, value in terms.items()
    }
    images = (d if x.end is None else x.at(d) for x, d in zip(sides, ring.gens(), strict=True))
    in_distances = ring.from_dict(reflected).compose(*images)
    offset = in_distances[tuple(poles)] if not any(poles) else fmpq(0)
    if (rest := in_distances - offset).is_zero():
        return Enclosure.constant(cell, offset, order)
    content = rest.term_content()
    local = (
        (s * (x.far - x.near) + x.far + x.near) / 2 for x, s in zip(sides, ring.gens(), strict=True)
    )
    centred = (rest / content).compose(*local)
    model = TaylorModel({tuple(map(int, key)): x for key, x in centred.terms()}, order)
    powers = (fmpq(k - pole) for k, pole in zip(content.degrees(), poles, strict=True))
    return Enclosure(cell, model, tuple(powers), offset=offset)
