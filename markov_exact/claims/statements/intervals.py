"""Decide a statement on a whole interval, by finding the finitely many points that decide it.

Every side of every comparison is written as a piecewise rational function of the variable (and
of the slem). Between neighbouring roots of the polynomials that arise, no comparison changes
its truth. So one rational point of each stretch, the rational roots and the closed ends are
evaluated on the model itself, and the irrational roots are settled by continuity.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

from flint import fmpq, fmpz_poly

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.factoring import factored
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.arithmetic.reading import read_number
from markov_exact.chains.asymptotics import leading_order, limit
from markov_exact.claims.statements.algebras import Formulas, OutOfReach
from markov_exact.claims.statements.cases import Case
from markov_exact.claims.statements.exact_quantities import SPECTRAL, ExactChain, split_name
from markov_exact.claims.statements.moduli import crossings, with_squared_roots
from markov_exact.claims.statements.piecewise import Pieces, Piecewise, polynomials
from markov_exact.claims.statements.points import Scope
from markov_exact.claims.statements.roots import Line, Root
from markov_exact.claims.statements.specification import Condition


class ExactScope(Scope):
    """A case whose variables stay symbols, with its quantities in `algebra`."""

    def __init__(self, case: Case, algebra: Formulas | Pieces) -> None:
        super().__init__(case)
        self.algebra = algebra
        self.slems: dict[str, ExactChain] = {}  # those that stay symbols
        self._chain = cache(partial(ExactChain, algebra=algebra))
        self.value = cache(self._value)

    def _value(self, name: str) -> Any:
        formula = self.formula(name)
        if formula is not None:
            # Through a rational function, exp(2*log(w)) becomes w**2.
            is_given = name in self.numbers
            plain = formula if is_given else FUNCTIONS.number(formula).to_expression()
            return self.algebra.evaluate(plain, self._variable)
        if name in self.case.constants:
            raise OutOfReach(f"{name} is infinite")
        self._watch_parameters()
        quantity, subject = split_name(name, self.subject)
        chain = self._chain(subject)
        if quantity not in SPECTRAL:
            return chain.value(quantity)
        slem = chain.slem()
        if slem is None:
            self.slems[name.replace(quantity, "slem")] = chain
            slem = self._variable(name.replace(quantity, "slem"))
        return SPECTRAL[quantity](slem)

    def _variable(self, name: str) -> Any:
        return self.algebra.lift(FUNCTIONS.number(symbol(name)))

    def _watch_parameters(self) -> None:
        """A model with symbols takes it on trust that these lie from 0 to 1."""
        for name in {"mu", "w"} & self.subject.parameters.keys() & self.numbers.keys():
            if self.numbers[name].symbols:
                for distance in (self.numbers[name], 1 - self.numbers[name]):
                    self.algebra.watch(FUNCTIONS.number(distance), strict=False)

    def side(self, formula: Expression) -> Any:
        """Return the value of a formula in the case's names."""
        return self.algebra.evaluate(formula, self.value)


class _Zeros(NamedTuple):
    """The roots at which a function is `certain` to vanish, and the only others where it `may`."""

    certain: set[Root]
    may: set[Root]


class Decomposition:
    """The interval of a case with one variable, cut wherever a comparison may change its truth."""

    def __init__(self, case: Case, conditions: list[Condition]) -> None:
        ((name, span),) = case.box.items()
        self.line = Line(name, span)
        self._scope = ExactScope(case, Pieces(self.line))
        sides = {x: self._scope.side(x.left) - self._scope.side(x.right) for x in conditions}
        self._zeros = {condition: self._zeros_of(side) for condition, side in sides.items()}
        self.breaks = self.line.breaks.union(
            *(x for f in self.line.divisors for x in self._zeros_of(f))
        )
        cuts = (side.cuts for side in sides.values())
        roots = sorted(self.breaks.union(*cuts, *(x for xs in self._zeros.values() for x in xs)))
        samples = [self.line.between(*ends) for ends in pairwise([None, *roots, None])]
        rational = [root.value for root in roots if root.value is not None]
        self.points: list[fmpq] = sorted(
            [*samples, *rational, *span.closed_ends], key=fmpq.height_bits
        )
        # Each irrational root, with a point of the stretch on either side.
        self.irrational = [
            (root, sides)
            for root, sides in zip(roots, pairwise(samples), strict=True)
            if root.value is None
        ]

    def signs_at(self, root: Root, condition: Condition, before: int, after: int) -> set[int]:
        """Return the signs possible at a root that is no break, given those on either side."""
        zeros = self._zeros[condition]
        if root in zeros.certain or before != after:
            return {0}
        return {0, before} if root in zeros.may else {before}

    def _zeros_of(self, function: Piecewise) -> _Zeros:
        parts = (partial(self._vanishing, with_slem=flag) for flag in (False, True))
        return _Zeros(*map(function.roots_of, parts))

    def _vanishing(self, piece: RationalFunction, with_slem: bool) -> Iterator[fmpz_poly]:
        one = piece.top.context().constant(1)
        whole = RationalFunction(piece.top, one, piece.atoms).trimmed()
        for part, _ in factored(whole.top)[1] if self._slems_in(whole) else [(whole.top, 1)]:
            factor = RationalFunction(part, whole.bottom, whole.atoms).trimmed()
            slems = self._slems_in(factor)
            if not slems and not with_slem:
                yield polynomials(factor, self.line)[0]
            elif slems and with_slem:
                yield from self._meetings(factor, slems[0])

    def _meetings(self, factor: RationalFunction, slem: str) -> Iterator[fmpz_poly]:
        """The sign of a*slem**k + b is that of a times that of slem**k - (-b/a)."""
        factors, variable = self._scope.slems[slem].factors, FUNCTIONS.number(symbol(slem))
        a, power = factor.derivative(slem).trimmed(), variable
        if self._slems_in(a):
            a, power = (a.derivative(slem) / 2).trimmed(), variable**2
            factors = list(map(with_squared_roots, factors))
        b = (factor - a * power).trimmed()
        if self._slems_in(a) or self._slems_in(b):
            raise OutOfReach("it is not linear in one slem, nor in its square")
        yield from (polynomials(part, self.line)[0] for part in (a, b))
        for each in factors:
            yield from crossings(each, -b / a, self.line)

    def _slems_in(self, function: RationalFunction) -> list[str]:
        return [str(atom) for atom in function.atoms if str(atom) in self._scope.slems]


def asymptotic(case: Case, kind: str, formula: Expression) -> Any:
    """Return the "limit" of a formula as the case's variable falls to 0, or its "order"."""
    ((name, span),) = case.box.items()
    scope = ExactScope(case, Pieces(Line(name, span)))
    first = scope.side(formula).pieces[0].trimmed()
    if any(str(atom) != name for atom in first.atoms):
        raise OutOfReach("an eigenvalue has no closed form")
    value = limit(first, name) if kind == "limit" else leading_order(first, name).exponent
    return value if isinstance(value, float) else FUNCTIONS.number(read_number(value)).value
