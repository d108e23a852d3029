"""Show that a formula is zero on a box, by exact rewriting. Nothing here is rounded.

Each function is expanded by its addition law, until the formula is a rational function of a few
atoms. Every step keeps the value at each point of the box, where the formula is defined. So the
formula is zero if the numerator is, once the known relations among the atoms are used. A relation
that is missed loses a proof, and can never make a wrong one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import TypeAlias

from flint import fmpq, fmpz

from markov_exact.arithmetic.expression import LEAVES, OPERATORS, PI, Expression, apply, symbol
from markov_exact.arithmetic.factoring import factored
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.errors import TooLargeError
from markov_exact.limits import checkpoint
from markov_exact.proof.kernel.goals import Goal, holds_for_constant
from markov_exact.proof.kernel.ranges import Box, Range

Function: TypeAlias = RationalFunction

_PASSES = 4
_MAX_MULTIPLE = 200
_MAX_FACTORED_BITS = 64
_atom, _constant = RationalFunction.atom, RationalFunction.constant


def is_identically_zero(formula: Expression, box: Box, is_evident: Callable[[Goal], bool]) -> bool:
    """Return True if the formula is shown to be zero. `is_evident` proves simple signs."""
    value = Expansion(box, is_evident).settled(formula)
    top = value.polynomial(value.top)
    coefficients = top.collected([atom for atom in top.atoms if atom.symbols]).values()
    return all(holds_for_constant(x.to_expression(), "==") for x in coefficients)


class Expansion:
    """`relations` maps an atom to a degree and the value of that power, in the order of making."""

    def __init__(self, box: Box, is_evident: Callable[[Goal], bool]) -> None:
        self._box, self._is_evident = dict(box), is_evident
        self.unknowns: dict[Expression, Expression] = {}  # the variable for 1/z!, by z
        self.units: dict[tuple[str, Expression], fmpq] = {}
        self.relations: dict[Expression, tuple[int, Function]] = {}

    def settled(self, formula: Expression) -> Function:
        """Return a formula in units that all its parts share, with the relations used."""
        for _ in range(_PASSES):  # one pass finds the units in which the next one works
            units = dict(self.units)
            value = self.of(formula)
            if units == self.units:
                break
        return self.reduced(value)

    def of(self, node: Expression) -> Function:
        """Return a formula as a rational function of atoms."""
        if node.op in (*LEAVES, "pi"):
            return RationalFunction.from_expression(node)
        args = [self.of(part).trimmed() for part in _operands(node)]
        if node.op == "exp":  # equal exponents must have the same terms
            args = [self.reduced(args[0])]
        elif node.op not in OPERATORS:  # but a product shows its factors best as it is
            args = [min(x, self.reduced(x), key=lambda x: len(x.top) + len(x.bottom)) for x in args]
        rule = OPERATORS.get(node.op) or getattr(self, f"_{node.op}")
        value: Function = rule(*args)
        return value

    def reduced(self, value: Function) -> Function:
        """Return the same value, with each atom of its numerator below the degree of a relation."""
        for atom, (degree, power) in reversed(self.relations.items()):
            parts = value.collected([atom]).items()
            terms = (x * _atom(atom) ** (k % degree) * power ** (k // degree) for (k,), x in parts)
            value = sum(terms, _constant(0))
        return value.trimmed()

    def _shows(self, value: Function, relation: str) -> bool:
        formula = value.to_expression()
        box = {name: self._box[name] for name in sorted(formula.symbols)}
        return self._is_evident(Goal(formula, relation, box))

    def _in_units(self, kind: str, term: Function, factor: fmpq) -> tuple[int, fmpq]:
        """Write `factor` as a multiple of a unit that all its kind share for this term."""
        key = kind, term.to_expression()
        unit = factor.gcd(self.units.get(key, fmpq(kind == "root")))
        if abs(factor / unit) > _MAX_MULTIPLE:
            return (1, factor) if factor > 0 else (-1, -factor)
        self.units[key] = unit
        return int((factor / unit).p), unit

    def _abs(self, value: Function) -> Function:
        return self._modulus_to(value, fmpq(1))

    def _max(self, *values: Function) -> Function:
        ordered = sorted(values, key=lambda value: str(value.to_expression()))
        return reduce(lambda a, b: (a + b + self._abs(a - b)) / 2, ordered)

    def _min(self, *values: Function) -> Function:
        return -self._max(*(-value for value in values))

    def _pow(self, base: Function, exponent: Function) -> Function:
        # A power that is not whole is defined only where its base is not negative.
        if (power := exponent.value) is not None:
            return base ** int(power.p) if power.q == 1 else self._modulus_to(base, power)
        # Factors that may be 0 have no logarithm. Exponents that are not negative still add, if
        # an atom 0**0 is read as 1.
        doubtful = [(x, k) for x, k in _factors(base) if k > 0 and not self._is_nonzero(x)]
        terms = list(_terms(exponent)) if doubtful else []
        if not base or not all(factor > 0 and self._shows(x, ">=") for factor, x in terms):
            return _atom(apply("pow", base.to_expression(), exponent.to_expression()))
        product = _constant(1)
        for part, count in doubtful:
            base /= part**count
            for factor, term in terms:
                product *= self._positive_power(part, term, count * factor)
        result: Function = product * self._exp(exponent * self._log(base))
        return result

    def _positive_power(self, part: Function, term: Function, factor: fmpq) -> Function:
        """Return ``|part|**(factor*term)``."""
        if not term.atoms:
            return self._root(part, factor)
        count, unit = self._in_units("exp", term, factor)
        return _atom(apply("abs", part.to_expression()) ** (term.to_expression() * unit)) ** count

    def _is_nonzero(self, value: Function) -> bool:
        return self._shows(value, ">") or self._shows(-value, ">")

    def _modulus_to(self, value: Function, power: fmpq) -> Function:
        """Return ``|value|**power``, factor by factor. With a negative power, it is nowhere 0."""
        roots = (self._root(factor, count * power) for factor, count in _factors(value))
        return math.prod(roots, start=_constant(int(bool(value))))

    def _root(self, factor: Function, power: fmpq) -> Function:
        node = factor.to_expression()
        if node.op == "exp":
            return self._exp(self.of(node.args[0]) * power)
        if node.op == "abs":
            return self._modulus_to(self.of(node.args[0]), power)
        if node.op == "pow" and node.args[1].value is not None:
            return self._modulus_to(self.of(node.args[0]), node.args[1].value * power)
        if self._shows(factor, ">="):
            modulus = factor
        elif self._shows(-factor, ">="):
            modulus = -factor
        elif node.op == "sin":
            return self._modulus_to(self.relations[node][1], power / 2)
        else:
            modulus = _atom(apply("abs", node))
            self.relations[apply("abs", node)] = 2, factor**2
        whole = power.floor()
        if power == whole:
            return modulus ** int(whole)
        count, unit = self._in_units("root", factor, power - whole)
        root = modulus.to_expression() ** unit
        self.relations[root] = int(unit.q), modulus ** int(unit.p)
        result: Function = modulus ** int(whole) * _atom(root) ** count
        return result

    def _log(self, value: Function) -> Function:
        """Return ``log|value|``, factor by factor. The value is nowhere 0, so no factor is."""
        total = _constant(0)
        for factor, count in _factors(value):
            node = factor.to_expression()
            if node.op == "exp":
                total += count * self.of(node.args[0])
            elif node.op == "abs":
                total += count * self._log(self.of(node.args[0]))
            elif node.op == "pow" and any(self._is_nonzero(self.of(x)) for x in node.args):
                # A power that is not 0 has a base that is not, unless it is 0**0.
                total += count * self.of(node.args[1]) * self._log(self.of(node.args[0]))
            else:
                total += count * _atom(apply("log", apply("abs", node)))
        return total

    def _exp(self, value: Function) -> Function:
        product = _constant(1)
        for factor, term in _terms(value):
            if (node := term.to_expression()).op == "log":  # every logarithm is of a modulus
                product *= self._modulus_to(self.of(node.args[0]), factor)
            else:
                count, unit = self._in_units("exp", term, factor)
                product *= _atom(apply("exp", node * unit)) ** count
        return product

    def _cos(self, angle: Function) -> Function:
        return self._rotation(angle)[0]

    def _sin(self, angle: Function) -> Function:
        return self._rotation(angle)[1]

    def _rotation(self, angle: Function) -> tuple[Function, Function]:
        """Return the cosine and the sine."""
        cos, sin = _constant(1), _constant(0)
        for factor, term in _terms(angle):
            if factor.q == 1 and _is_integer((term / _atom(PI)).trimmed()):
                flip = _atom(apply("cos", term.to_expression()))  # 1 or -1, and the sine is 0
                self.relations[flip.to_expression()] = 2, _constant(1)
                cos, sin = (x * flip ** int(factor.p % 2) for x in (cos, sin))
                continue
            count, unit = self._in_units("angle", term, factor)
            c, s = (_atom(apply(op, term.to_expression() * unit)) for op in ("cos", "sin"))
            self.relations[s.to_expression()] = 2, 1 - c**2
            s = s if count > 0 else -s
            for _ in range(abs(count)):
                checkpoint()
                cos, sin = cos * c - sin * s, sin * c + cos * s
        return cos, sin

    def _floor(self, value: Function) -> Function:
        """Take out the terms that are integers."""
        whole = _constant(0)
        for factor, term in _terms(value):
            if _is_integer(term):
                whole += factor.floor() * term
        result: Function = whole + _atom(apply("floor", (value - whole).trimmed().to_expression()))
        return result

    def _ceil(self, value: Function) -> Function:
        return -self._floor(-value)

    def _factorial(self, value: Function) -> Function:
        result: Function = 1 / self._over_factorial(value)
        return result

    def _binomial(self, n: Function, k: Function) -> Function:
        result: Function = (
            self._factorial(n) * self._over_factorial(k) * self._over_factorial(n - k)
        )
        return result

    def _over_factorial(self, value: Function) -> Function:
        """Return 1/value!, which has no pole, by 1/z! = (z + 1)/(z + 1)! from the largest met."""
        largest, steps = self._up_to_largest("factorial", value)
        node = largest.to_expression()
        last = 1 / _atom(apply("factorial", node)) if node.is_whole else self._unknown(node)
        result: Function = math.prod(steps, start=last)
        return result

    def _harmonic(self, value: Function) -> Function:
        """Use H(z - 1) = H(z) - 1/z, from the largest met. Since z - 1 > -1, no z is 0."""
        largest, steps = self._up_to_largest("harmonic", value)
        last = _atom(apply("harmonic", largest.to_expression()))
        result: Function = last - sum((1 / z for z in steps), _constant(0))
        return result

    def _digamma(self, value: Function) -> Function:
        return _atom(apply("digamma", value.to_expression()))

    def _overlap(self, bits: Function, mu: Function) -> Function:
        return _atom(Expression("overlap", (bits.to_expression(), mu.to_expression())))

    def _up_to_largest(self, kind: str, value: Function) -> tuple[Function, list[Function]]:
        """Return the largest argument met that is `value` plus an integer, and the steps to it."""
        shift = sum((x.floor() for x, term in _terms(value) if not term.atoms), fmpz(0))
        rest = (value - shift).trimmed()
        key = kind, rest.to_expression()
        self.units[key] = most = max(self.units.get(key, fmpq(0)), fmpq(shift))
        if most - shift > _MAX_MULTIPLE:
            raise TooLargeError(f"Two arguments of {kind} are too far apart to be compared.")
        return (rest + most).trimmed(), [rest + k for k in range(shift + 1, most.p + 1)]

    def _unknown(self, key: Expression) -> Function:
        """Return one real variable for each key, under a name longer than any other."""
        if key not in self.unknowns:
            name = max(self._box, key=len, default="") + "'"
            self.unknowns[key], self._box[name] = symbol(name), Range()
        return _atom(self.unknowns[key])


def _operands(node: Expression) -> Iterator[Expression]:
    """Yield the arguments; a maximum of maxima is one maximum, and so for minima."""
    for part in node.args:
        yield from _operands(part) if part.op == node.op in ("max", "min") else [part]


def _is_integer(term: Function) -> bool:
    return term.bottom.is_one() and all(atom.op == "floor" for atom in term.atoms)


def _factors(value: Function) -> Iterator[tuple[Function, int]]:
    """Yield factors and exponents whose product is the value, up to its sign; none for 0."""
    for part, side in ((value.top, 1), (value.bottom, -1)) if value else ():
        content = part.content()
        is_short = content.bit_length() <= _MAX_FACTORED_BITS
        for prime, count in content.factor() if is_short else [(content, 1)]:
            yield _constant(prime), side * count
        for factor, count in factored(part)[1]:
            yield value.polynomial(factor.primitive()[1]), side * count


def _terms(value: Function) -> Iterator[tuple[fmpq, Function]]:
    """Yield rational factors and simple terms whose products add up to the value."""
    ring = value.top.context()
    content, bottom = value.bottom.primitive()
    for part, divisor in zip(divmod(value.top, bottom), (ring.constant(1), bottom), strict=True):
        for exponents, coefficient in part.terms():
            term = RationalFunction(ring.from_dict({exponents: 1}), divisor, value.atoms)
            yield fmpq(coefficient, content), term.trimmed()
