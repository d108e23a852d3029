"""Rules that bound a quantity of a stochastic matrix by formulas, given a witness.

A rule returns the bounds, and adds to `premises` what they rest on. Identities are decided at
once, as rational functions; that settles their values wherever the premises make them defined.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any, TypeAlias

from markov_exact.arithmetic.expression import ONE, ZERO, Expression, apply, symbol
from markov_exact.arithmetic.input.parser import Relation
from markov_exact.arithmetic.rational_function import RationalFunction, to_univariate
from markov_exact.limits import watched
from markov_exact.proof.kernel.goals import conditions
from markov_exact.proof.kernel.inference import require
from markov_exact.proof.kernel.polynomials import expanded, on_half_line
from markov_exact.proof.kernel.ranges import Box
from markov_exact.proof.kernel.written import read_formula

Row: TypeAlias = dict[int, RationalFunction]
Ends: TypeAlias = tuple[Expression, Expression]

_NOUGHT = RationalFunction.constant(0)


class Premises:
    """Reads formulas in the variables of `box`, and gathers the `comparisons` left to prove."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.comparisons: dict[Relation, None] = {}

    def add(self, formula: Expression, relation: str) -> None:
        """Note that ``formula <relation> 0`` must hold on the box."""
        require(formula.symbols <= self.box.keys())
        self.comparisons[Relation(formula, relation, ZERO)] = None

    def defined(self, formula: Expression) -> Expression:
        """Return a formula, noting that it must be defined on the box."""
        require(formula.symbols <= self.box.keys())
        for goal in conditions(formula, self.box):
            self.add(goal.formula, goal.relation)
        return formula

    def vector(self, data: Any, size: int) -> list[RationalFunction]:
        """Return so many functions."""
        require(isinstance(data, list) and len(data) == size)
        return [expanded(self.defined(read_formula(x))) for x in data]

    def law(self, data: Any, size: int) -> Row:
        """Return a probability law from pairs of a state and its chance."""
        states, formulas = zip(*data, strict=True)
        chances = self.vector(list(formulas), len(formulas))
        for chance in chances:
            self.add(chance.to_expression(), ">=")
        require(not sum(chances, _NOUGHT) - 1)
        return dict(zip(_states(states, size), chances, strict=True))

    def matrix(self, data: Any, width: int | None = None) -> list[Row]:
        """Return a stochastic matrix from its rows. It is square unless it has a `width`."""
        require(len(data) > 0)
        return [self.law(row, len(data) if width is None else width) for row in watched(data)]


def _states(data: Sequence[Any], size: int) -> list[int]:
    require(all(type(x) is int and 0 <= x < size for x in data) and len(set(data)) == len(data))
    return list(data)


def _mean(law: Row, values: Sequence[RationalFunction]) -> RationalFunction:
    return sum((chance * values[state] for state, chance in law.items()), _NOUGHT)


def _extremes(values: Iterable[RationalFunction]) -> Ends:
    """Return the least and the greatest of some functions."""
    first, *others = dict.fromkeys(x.trimmed().to_expression() for x in values)
    return (apply("min", first, *others), apply("max", first, *others)) if others else (first,) * 2


def _stationary_mass(premises: Premises, rows: list[Row], witness: Any, states: Any) -> Ends:
    """A stationary law gives K h - h the mean 0, so the mass of f is a mean of f + K h - h.

    If h solves Poisson's equation, all those values are one.
    """
    h, inside = premises.vector(witness, len(rows)), set(_states(states, len(rows)))
    drifts = (_mean(row, h) - h[x] + int(x in inside) for x, row in enumerate(watched(rows)))
    return _extremes(drifts)


def _mean_time(premises: Premises, rows: list[Row], witness: Any, target: Any, start: Any) -> Ends:
    """The additive drift theorem, for the worst start if `start` is None.

    Let h be 0 on the target, and the drift h - K h positive elsewhere. A closed class outside the
    target would give the drift the mean 0, so the target is reached. Then h is the expected sum of
    the drifts on the way, which lies between the time's multiples by the extreme drifts.
    """
    h, arrived = premises.vector(witness, len(rows)), set(_states(target, len(rows)))
    require(not any(h[x] for x in arrived))
    drifts = [h[x] - _mean(row, h) for x, row in enumerate(watched(rows)) if x not in arrived]
    least, greatest = _extremes(drifts or [_NOUGHT + 1])
    premises.add(least, ">")
    heights = h if start is None else [_mean(premises.law(start, len(rows)), h)]
    height = _extremes(heights)[1]
    return (height, height) if least == greatest == ONE else (height / greatest, height / least)


def _chance(
    _: Premises, rows: list[Row], witness: Any, extreme: str, sources: Any, target: Any
) -> Ends:
    """By definition: the least or the greatest chance of a step from a source to the target."""
    require(witness is None)
    arrived, starts = _states(target, len(rows)), _states(sources, len(rows))
    chances = (sum((rows[x].get(y, _NOUGHT) for y in arrived), _NOUGHT) for x in starts)
    return (_extremes(chances)[("least", "greatest").index(extreme)],) * 2


def _entry(_: Premises, rows: list[Row], witness: Any, extreme: str, sizes: Any) -> Ends:
    """By definition, where each state stands for so many of equal chance."""
    require(witness is None and len(sizes) == len(rows))
    require(all(type(size) is int and size > 0 for size in sizes))
    shares = (row.get(y, _NOUGHT) / size for row in rows for y, size in enumerate(sizes))
    return (_extremes(shares)[("least", "greatest").index(extreme)],) * 2


def _overlap(premises: Premises, rows: list[Row], witness: Any) -> Ends:
    """A floor for the least overlap of two rows, and so for the gap (Dobrushin).

    A witness writes K = A B with stochastic factors. Overlap is concave in each of two laws, so
    rows of K overlap no less than those of B. The lesser of two entries is at least the function
    with the lesser of their Bernstein coefficients, over one positive denominator.
    """
    if witness is not None:
        require(set(witness) == {"weights", "rows"})
        mixed = premises.matrix(witness["rows"], len(rows))
        weights = premises.matrix(witness["weights"], len(mixed))
        columns = [[row.get(y, _NOUGHT) for row in mixed] for y in range(len(rows))]
        for row, law in watched(zip(rows, weights, strict=True)):
            require(not any(_mean(law, x) - row.get(y, 0) for y, x in enumerate(columns)))
        rows = mixed
    atoms = {atom for row in rows for x in row.values() for atom in x.atoms}
    require(len(atoms) <= 1 and all(atom.op == "symbol" for atom in atoms))
    bottoms = (to_univariate(x.bottom) for row in rows for x in row.values())
    common = reduce(lambda a, b: a * (b // a.gcd(b)), bottoms)
    tops = [
        {y: to_univariate(x.top) * (common // to_univariate(x.bottom)) for y, x in row.items()}
        for row in rows
    ]
    degree = max(top.degree() for row in tops for top in row.values())
    if atoms:
        name = str(atoms.pop().args[0])
        low, high = premises.box[name][:2]
        require(low is not None and high is not None and low < high)
        rise, fall = expanded(symbol(name) - low), expanded(high - symbol(name))
        basis = [rise**k * fall ** (degree - k) for k in range(degree + 1)]
    else:
        low, high, basis = ZERO.value, ONE.value, [_NOUGHT + 1]
    whole = on_half_line(common, degree, low, high)
    sign = 1 if sum(whole) > 0 else -1
    tables = [{y: on_half_line(sign * x, degree, low, high) for y, x in r.items()} for r in tops]
    none = [0] * (degree + 1)
    floors = (
        map(sum, zip(*(map(min, a.get(y, none), b.get(y, none)) for y in {*a, *b}), strict=True))
        for a, b in watched(combinations_with_replacement(tables, 2))
    )
    floor = map(min, zip(*floors, strict=True))
    top, bottom = (sum(map(RationalFunction.__mul__, basis, x), _NOUGHT) for x in (floor, whole))
    premises.add((bottom * sign).to_expression(), ">")
    return (top * sign / bottom).trimmed().to_expression(), ONE


# What a certificate may say that a quantity is. Its other keys are the rule's arguments.
RULES: Mapping[str, Callable[..., Ends]] = {
    "stationary mass": _stationary_mass,
    "mean time": _mean_time,
    "chance of a step": _chance,
    "entry": _entry,
    "overlap": _overlap,
    "gap": _overlap,
}
