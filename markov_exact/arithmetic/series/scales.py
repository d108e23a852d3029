"""`Scale`: the small quantity in whose powers a formula is measured, as a symbol falls to 0."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from flint import fmpq

from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import Expression, apply, symbol
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.rational_function import Atoms, RationalFunction
from markov_exact.arithmetic.signs import is_zero
from markov_exact.errors import InputError, excerpt, unknown_name

_MAX_DEGREE = 10_000


class NotAPowerError(InputError):
    """A formula is no rational function of a power of the small quantity."""


@dataclass(frozen=True)
class Scale:
    """The symbol `name` falls to 0, and takes the symbols of `path` with it.

    The small quantity is the symbol itself, or ``exp(-1/symbol)`` if the scale `is_exponential`.
    """

    name: str
    path: tuple[tuple[str, Expression], ...] = ()
    is_exponential: bool = False

    @classmethod
    def of(cls, functions: Collection[RationalFunction], chosen: Any, along: Any) -> Scale:
        """Return the one scale that measures all the `functions`, for `symbol=` and `along=`."""
        path = read_path(along)
        name, atoms = varying_symbol(functions, chosen, path), {x.atoms for x in functions}

        def measuring(is_exponential: bool) -> Scale:
            scale = cls(name, tuple(path.items()), is_exponential)
            for each in atoms:
                _images(each, scale)
            return scale

        try:
            return measuring(is_exponential=False)
        except NotAPowerError:
            with suppress(NotAPowerError):
                return measuring(is_exponential=True)
            raise

    def __str__(self) -> str:
        return f"exp(-1/{self.name})" if self.is_exponential else self.name

    def leading_term(self, function: RationalFunction) -> tuple[RationalFunction, fmpq]:
        """Return c and k with ``function ~ c * small**k``; both are 0 if the function is."""
        unit, images = _images(function.atoms, self)
        moved = function.composed(images)
        (top, above), (bottom, below) = (
            _lowest_term(moved.polynomial(part), self.name) for part in (moved.top, moved.bottom)
        )
        return top / bottom, (above - below) * unit if top else fmpq(0)


def read_path(along: Any) -> dict[str, Expression]:
    """Return the formula that `along=` gives for each symbol."""
    if along is not None and not isinstance(along, Mapping):
        raise InputError(
            f"along maps symbols to formulas, as in {{'w': 'mu**2'}}, not {excerpt(along)}."
        )
    return {str(x): read_number(y, f"along[{str(x)!r}]").exact() for x, y in (along or {}).items()}


def symbols_in(functions: Collection[RationalFunction]) -> set[str]:
    """Return the names of the symbols in any of the functions."""
    return {name for atoms in {x.atoms for x in functions} for x in atoms for name in x.symbols}


def varying_symbol(
    functions: Collection[RationalFunction], chosen: Any, path: Mapping[str, Expression]
) -> str:
    """Return the name of the symbol that varies: `chosen`, or the only one, or else mu."""
    own = symbols_in(functions)
    free = own.union(*(formula.symbols for formula in path.values())) - set(path)
    for name, formula in path.items():
        if formula.symbols & set(path) or name == str(chosen):
            raise InputError(f"along[{name!r}] must give another symbol in terms of the small one.")
        if name not in own and len(free) > 1:
            raise unknown_name("symbol", name, sorted(own))
    if chosen is not None:
        return str(chosen)
    if len(free) > 1 and "mu" not in free:
        raise InputError(
            f"Say which of the symbols {', '.join(sorted(free))} varies, with symbol=."
        )
    return free.pop() if len(free) == 1 else "mu"


def _lowest_term(polynomial: RationalFunction, name: str) -> tuple[RationalFunction, int]:
    for (power,), factor in sorted(polynomial.collected([symbol(name)]).items()):
        if not is_zero(factor):  # irrational constants may cancel although their forms differ
            return factor, power
    return RationalFunction.constant(0), 0


@lru_cache(maxsize=1024)
def _images(atoms: Atoms, scale: Scale) -> tuple[fmpq, list[RationalFunction]]:
    """Return u, and each atom as a rational function of ``small**u``.

    In the images, the symbol itself stands for that power.
    """
    import sympy

    from markov_exact.arithmetic.sympy_bridge import from_sympy, to_sympy

    name, small = scale.name, sympy.Symbol(scale.name, positive=True)
    value = -1 / apply("log", symbol(small)) if scale.is_exponential else symbol(small)
    moved = [to_sympy(x.substitute(dict(scale.path)).substitute({name: value})) for x in atoms]
    if scale.is_exponential:  # so that sympy finds the logarithms in an exponent
        moved = [x.replace(sympy.exp, lambda power: sympy.exp(power.expand())) for x in moved]
    unit = _common_unit(moved, small)
    images = []
    for atom, image in zip(atoms, moved, strict=True):
        formula = from_sympy(image.subs(small, small ** sympy.Rational(int(unit.q), int(unit.p))))
        images.append(RationalFunction.from_expression(formula.substitute({name: symbol(name)})))
        if any(name in part.symbols and part.op != "symbol" for part in images[-1].atoms):
            raise NotAPowerError(
                f"{excerpt(str(atom.substitute(dict(scale.path))))} is not a rational function of "
                f"a rational power of {name}, and exp(-1/{name}) cannot take the place of {name} "
                "throughout; give exponents as numbers, let a symbol such as beta grow with "
                "along={'beta': '1/T'} (in a claim, beta = '1/T'), or use sympy.limit on a formula."
            )
    return unit, images


def _common_unit(formulas: list[Any], small: Any) -> fmpq:
    """Return the largest number of which each exponent of `small` is a whole multiple."""
    import sympy

    powers = {x for formula in formulas for x in formula.atoms(sympy.Pow)}
    powers = {x for x in powers if x.base == small and x.exp.is_Rational}
    is_bare = any(x.xreplace(dict.fromkeys(powers, sympy.Dummy())).has(small) for x in formulas)
    exponents = [to_fmpq(x.exp) for x in powers] + [fmpq(1)] * (is_bare or not powers)
    unit = fmpq(math.gcd(*(int(x.p) for x in exponents)), math.lcm(*(int(x.q) for x in exponents)))
    if max(map(abs, exponents)) > _MAX_DEGREE * unit:
        raise InputError(
            f"In one formula, the exponents of {small} are more than {_MAX_DEGREE:,} times their "
            f"common measure {unit}; give them as shorter fractions."
        )
    return unit
