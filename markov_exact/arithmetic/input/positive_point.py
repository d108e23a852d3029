"""Search for values of the symbols at which some formulas are all positive.

The search only guesses; a point counts once balls prove every formula positive there.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, fmpq

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression, symbols_of
from markov_exact.arithmetic.near_ties import looks_like_zero
from markov_exact.arithmetic.precision import MAX_EXTRA_BITS, working_precision
from markov_exact.arithmetic.rational_function import RationalFunction, to_univariate
from markov_exact.arithmetic.signs import with_declared_sign
from markov_exact.limits import checkpoint

_BITS, _BISECTIONS = 512, 160
_MOST_IDLE_MOVES, _MOST_JOINT_SYMBOLS = 30, 40
_USUAL = [fmpq(k, 13) for k in range(1, 13)] + [fmpq(3, 7) * fmpq(2) ** k for k in range(-8, 11, 2)]
_EXTREME = [fmpq(2) ** (way * 2**k) for way in (1, -1) for k in range(4, 13)]
_GRID = sorted(way * value for way in (1, -1) for value in _USUAL + _EXTREME)
_CLOSENESS = (*range(1, 12), *range(12, 144, 6))  # to the edge of a range, in bits

Point = dict[str, arb]


def never_positive(formulas: Sequence[Expression]) -> Expression | None:
    """Return None if all the formulas are positive at one point, or else one that stays out."""
    leaves = symbols_of(formulas)
    with working_precision(_BITS):
        start = {
            name: arb(with_declared_sign(leaf, fmpq(1, 1009 * len(leaves) + i))).mid()
            for i, (name, leaf) in enumerate(leaves.items())
        }
        failing = _failing(formulas, start)
        if any(looks_like_zero(part) for formula in failing for part in formula.walk()):
            with working_precision(MAX_EXTRA_BITS):
                failing = _failing(failing, start)
        if failing:
            failing = _move_singly(formulas, failing, dict(start), leaves)
        is_few = 1 < len(leaves) <= _MOST_JOINT_SYMBOLS
        if not failing or (
            is_few and not _failing(formulas, _move_jointly(formulas, start, leaves))
        ):
            return None
    return failing[0]


def _failing(formulas: Sequence[Expression], point: Point) -> list[Expression]:
    return [formula for formula in formulas if not enclose(formula, point) > 0]


def _move_singly(
    formulas: Sequence[Expression], failing: list[Expression], point: Point, leaves: dict[str, Any]
) -> list[Expression]:
    """Mend one `failing` formula at a time, by moving one symbol. Return those that still fail."""
    rng = random.Random(0)
    users: dict[str, list[Expression]] = {name: [] for name in leaves}
    for formula in formulas:
        for name in formula.symbols:
            users[name].append(formula)
    watched: set[Expression] = set()  # a move is judged by those that have failed, to be quick
    fewest, idle = len(failing), 0
    while failing and idle < _MOST_IDLE_MOVES:
        checkpoint()
        watched.add(target := rng.choice(failing))
        name = rng.choice(sorted(target.symbols))
        values = _values_to_try(target, point, name, leaves[name])
        rng.shuffle(values)
        point[name] = _best(values, [x for x in users[name] if x in watched], point, name)
        failing = [x for x in failing if name not in x.symbols] + _failing(users[name], point)
        fewest, idle = min(fewest, len(failing)), 0 if len(failing) < fewest else idle + 1
    return failing


def _move_jointly(formulas: Sequence[Expression], start: Point, leaves: dict[str, Any]) -> Point:
    """Raise the least of the formulas in floats, which follows a narrow region that slants."""
    from scipy.optimize import minimize

    def point_at(values: Array) -> Point:
        pairs = zip(leaves.items(), np.nan_to_num(values[:-1]).tolist(), strict=True)
        return {name: arb(with_declared_sign(leaf, value)) for (name, leaf), value in pairs}

    def margins(values: Array) -> Any:
        checkpoint()
        point = point_at(values)
        heights = np.nan_to_num([float(enclose(x, point)) for x in formulas], nan=-1e6)
        return heights.clip(-1e6, 1) - values[-1]

    def loss(values: Array) -> float:
        return -float(values[-1])

    # The last variable is the least value.
    first = np.array([*map(float, start.values()), -1.0])
    constraint: Any = {"type": "ineq", "fun": margins}
    found = minimize(loss, first, method="SLSQP", constraints=constraint, tol=1e-12)
    return point_at(found.x)


def _values_to_try(formula: Expression, point: Point, name: str, leaf: Any) -> list[arb]:
    """Return values of one symbol that make a formula positive, some of them only just."""

    def holds(value: arb) -> bool:
        return bool(enclose(formula, point | {name: value}) > 0)

    grid = [arb(x).mid() for x in _GRID if with_declared_sign(leaf, x) == x]
    if not any(verdicts := list(map(holds, grid))):  # its range may lie between two of them
        between = [x for x in _between_roots(formula) if with_declared_sign(leaf, x) == x]
        verdicts = list(map(holds, grid := sorted(grid + between)))
    found = [value for value, verdict in zip(grid, verdicts, strict=True) if verdict]
    for (low, before), (high, after) in pairwise(zip(grid, verdicts, strict=True)):
        if before == after or low * high < 0:
            continue
        inside, outside = (low, high) if before else (high, low)
        start = inside
        for _ in range(_BISECTIONS):
            middle = (low.sgn() * (inside * outside).sqrt()).mid()
            inside, outside = (middle, outside) if holds(middle) else (inside, middle)
        found += [(inside * (start / inside) ** arb(2) ** -k).mid() for k in _CLOSENESS]
    return found or grid


def _between_roots(formula: Expression) -> list[arb]:
    """Return a point between each two zeros or poles of a rational function of one symbol."""
    function = RationalFunction.from_expression(formula).trimmed()
    if [atom.op for atom in function.atoms] != ["symbol"]:
        return []
    roots = to_univariate(function.top * function.bottom).complex_roots()
    real = sorted(z.real.mid() for z, _ in roots if z.imag == 0)
    return [((low + high) / 2).mid() for low, high in pairwise(real)]


def _best(values: list[arb], formulas: list[Expression], point: Point, name: str) -> arb:
    """Return the value at which fewest formulas fail; of those, one of a usual size if any is."""

    def badness(value: arb) -> tuple[int, bool]:
        return len(_failing(formulas, point | {name: value})), not 1e-3 < abs(value) < 1e3

    return min(values, key=badness)
