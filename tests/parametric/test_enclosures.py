"""Enclosures on cells hold the exact values at points of those cells."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq, fmpq_mat

import markov_exact as mx
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import apply, rational, symbol
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import working_precision
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.claims.statements.box_scope import BoxScope
from markov_exact.claims.statements.cases import Block
from markov_exact.claims.statements.points import Point
from markov_exact.errors import ExpressionError
from markov_exact.modelling.registry import compute_quantity
from markov_exact.parametric.cells import cells_of
from markov_exact.parametric.chain import ParametricChain
from markov_exact.parametric.forest_sums import ForestSums
from markov_exact.parametric.formulas import enclose_formula
from markov_exact.parametric.posynomials import Chart, ExactRows, Posynomials
from markov_exact.parametric.reach import NotEnclosed
from markov_exact.proof.kernel.domains import read_range

RANGES = ["(0, 1/2]", "(0, 1)", "[1, inf)", "(-inf, inf)", "(-inf, -2)", "(-3, 5)"]


def random_cell(rng, cells, most_cuts):
    cell, bias = rng.choice(cells), rng.choice([0.5, 0.9, 1])
    for _ in range(rng.randint(0, most_cuts)):
        cell = cell.halves()[rng.random() > bias]
    return cell


def random_distances(rng, cell):
    shares = [fmpq(1), fmpq(1, 10**12), fmpq(1, 4), fmpq(3, 4), fmpq(rng.randint(1, 99), 100)]
    return [x.near + (x.far - x.near) * rng.choice(shares) for x in cell.sides.values()]


def point_at(cell, distances):
    return {name: x.at(d) for (name, x), d in zip(cell.sides.items(), distances, strict=True)}


def assert_holds(enclosure, distances, value):
    """Every view of the enclosure must allow the value, which is a narrow ball."""
    low, high = enclosure.bounds()
    assert not value < low and not value > high
    if not value.contains(0):
        assert (1 if value > 0 else -1) in enclosure.signs()
    sides = enclosure.cell.sides.values()
    local = [arb((2 * d - x.near - x.far) / (x.far - x.near)) for x, d in zip(sides, distances)]  # noqa: B905
    ball = arb(enclosure.model.at(local))
    for distance, power in zip(distances, enclosure.powers, strict=True):
        ball *= arb(distance) ** arb(power)
    assert not ball.is_finite() or (ball + enclosure.offset).overlaps(value)


@pytest.mark.parametrize("text", RANGES)
def test_cells_cover_the_interior_and_nothing_else(text):
    span, rng = read_range("x", text), random.Random(text)
    cells = cells_of({"x": span})
    for _ in range(40):
        cells += cells.pop(rng.randrange(len(cells))).halves()
    parts = sorted((x.box["x"] for x in cells), key=lambda x: (x.low is not None, x.low or 0))
    assert (parts[0].low, parts[-1].high) == span[:2]
    assert not parts[0].has_low and not parts[-1].has_high
    assert all(a.high == b.low and a.has_high for a, b in itertools.pairwise(parts))
    assert all(x.middle["x"] in x.box["x"].interior for x in cells)


def random_formula(rng, depth):
    if not depth:
        return rng.choice([symbol("x"), symbol("y"), rational(1), rational(fmpq(-3, 2))])
    op = rng.choice([*["add", "sub", "mul", "div"] * 3, "min", "max", "abs", "exp", "log", "pow"])
    first = random_formula(rng, depth - 1)
    if op == "pow":
        return first ** rng.choice([2, 3, -1, -2, 0, fmpq(1, 2), fmpq(-2, 3)])
    others = [] if op in ("abs", "exp", "log") else [random_formula(rng, rng.randrange(depth))]
    return apply(op, first, *others)


@pytest.mark.parametrize("seed", range(2))
def test_a_formula_is_enclosed_only_where_it_is_defined(seed):
    rng, enclosed = random.Random(seed), 0
    for _ in range(150):
        box = {name: read_range(name, rng.choice(RANGES)) for name in "xy"}
        cell = random_cell(rng, cells_of(box), 18)
        try:
            with working_precision(128):
                formula = random_formula(rng, 3)
                found = enclose_formula(formula, cell, 3)
        except (NotEnclosed, ExpressionError):
            continue
        enclosed += 1
        with working_precision(2000):
            distances = random_distances(rng, cell)
            values = {name: rational(x) for name, x in point_at(cell, distances).items()}
            if (value := enclose(formula.substitute(values))).is_finite():  # or it overflows
                assert_holds(found, distances, value)
    assert enclosed > 75


@pytest.mark.parametrize(
    ("formula", "sign"),
    [
        ("1 - (1 - x)**3 - 2.99*x", 1),
        ("1/(1 + x) - 1 + x/2", -1),
        ("1 - exp(-x) - 0.99*x", 1),
        ("log(1 + x**2) - 1.01*x**2", -1),
        ("sqrt(x) - 9*x", 1),
        ("exp(-1/x) - 1e-9", -1),
    ],
)
def test_signs_are_known_up_to_an_open_end(formula, sign):
    cell = cells_of({"x": read_range("x", "(0, 1/500)")})[0]
    with working_precision(128):
        assert enclose_formula(read_number(formula), cell, 4).signs() == {sign}


LADDER = [
    ["1 - p**2", "p**2", 0, 0, 0],
    ["(1 - q)/2", "q/2", "(1 - p)/2", "p/2", 0],
    [0, "p*q", "1 - p*q - (1 - q)*p**3", 0, "(1 - q)*p**3"],
    [0, 0, 0, 1, 0],
    [0, 0, 0, 0, 1],
]
MASSES, TIMES = ["pi_target", "pi_outside_target"], ["runtime", "max_hitting_time"]
GA = {"model": "ga", "landscape": [0, 2, 1, 3], "M": 2, "mu": "(0, 1)"}
MODELS = [
    (GA | {"beta": 1}, [*MASSES, *TIMES, "pi_all_optimal"]),
    (GA | {"w": "mu"}, [*MASSES, *TIMES]),
    (GA | {"w": "(0, 1)"}, [*MASSES, *TIMES]),
    (GA | {"w": "1/3", "crossover": "uniform", "mu": "x/(1 + x)", "x": "(0, inf)"}, MASSES),
    (GA | {"selection": "tournament(2)", "elitism": 1}, TIMES),
    ({"model": "ea", "landscape": "jump:k=2", "L": 6, "mu": "(0, 1)"}, TIMES),
    ({"model": "sa", "landscape": [0, 3, 1, 2, 4, 2, 5, 1], "beta": "(0, 9]"}, [*MASSES, *TIMES]),
    (
        {"model": "chain", "chain": LADDER, "target": [4], "p": "(0, 1)", "q": "(0, 1)"},
        ["hitting_probability"],
    ),
    (
        {"model": "chain", "chain": [[0, "a", 1], ["a**2", 0, 3], [2, 0, 0]], "rates": True}
        | {"target": [1], "a": "(0, inf)"},
        [*MASSES, *TIMES],
    ),
    (
        {"model": "chain", "chain": [["1 - 3*p", "3*p"], ["(1 - 3*p)/2", "(1 + 3*p)/2"]]}
        | {"target": [1], "p": "(0, 1/3)"},
        [*MASSES, *TIMES],
    ),
]


@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("ranges", "names"), MODELS)
def test_a_quantity_s_enclosure_holds_its_exact_values(ranges, names, rounds):
    (case,), rng = Block.read(ranges).cases(), random.Random(rounds)
    scope, enclosed = BoxScope(case), 0
    for _ in range(rounds):
        cell = random_cell(rng, scope.cells, 10 * len(case.box))
        distances = random_distances(rng, cell)
        subject = Point(case, point_at(cell, distances)).subject
        for name in names:
            try:
                with working_precision(128):
                    found = scope.enclose(symbol(name), cell, 3)
            except NotEnclosed:
                continue
            value, enclosed = compute_quantity(name, subject, 60), enclosed + 1
            with working_precision(2000):
                is_ball = isinstance(value, mx.Interval)
                assert_holds(found, distances, value.to_ball() if is_ball else arb(to_fmpq(value)))
    assert enclosed >= rounds * len(names) / 3


@pytest.mark.parametrize(
    "keys",
    [
        {"M": 4, "beta": 1},
        {"M": 2, "beta": "log(3)", "crossover": "one-point"},
        {"M": 3, "selection": mx.selections.tournament(2)},
        {"M": 4, "beta": 1, "elitism": 2},
    ],
)
def test_the_genetic_algorithm_s_coefficients_match_its_exact_matrix(keys):
    chain = mx.GeneticAlgorithm(mx.landscapes.onemax(2), mu="mu", **keys).chain()
    small = reduced(chain.operator, Preserves.STATIONARY).small
    cell = cells_of({"mu": read_range("mu", "(0, 1)")})[0]
    own = ParametricChain(small).posynomials(cell)
    exact = ExactRows(small).on([Chart(symbol("mu"), fmpq(0), fmpq(1))])
    rows = [x.coefficients / x.coefficients.sum(axis=(1, 2), keepdims=True) for x in (own, exact)]
    assert own.error > exact.error
    np.testing.assert_allclose(*rows, rtol=own.error, atol=0)


@pytest.mark.parametrize(("size", "halvings"), [(5, 1), (40, 3), (5, 900), (34, 300)])
def test_forest_sums_match_exact_determinants_even_beyond_the_range_of_floats(size, halvings):
    rng, t = np.random.default_rng(size), Fraction(1, 2**halvings)
    coefficients = rng.integers(1, 9, (size + 1, 3, size + 1)) / 8
    coefficients[:, 0] *= (np.arange(size + 1)[:, None] ^ 1) == np.arange(size + 1)  # slow pairs
    weights = Posynomials((), np.arange(3.0)[:, None], coefficients, 0.0)
    everything = np.ones((1, size + 1), dtype=bool)
    sums = ForestSums(weights, np.arange(size), np.eye(size)[:1], everything, everything)
    found = sums.at(np.array([-halvings * np.log(2)]))
    exact = sum(np.vectorize(Fraction)(coefficients[:size, k]) * t**k for k in range(3))
    matrix = np.diag(totals := exact.sum(axis=1)) - exact[:, :size]
    for value, column in zip(found.values, (matrix[:, 0], totals), strict=True):  # Cramer's rule
        rows = np.column_stack([column, matrix[:, 1:]])
        with working_precision(128):
            det = fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in row] for row in rows]).det()
            assert abs(arb(det).log() - value) < found.error < 1e-6
    assert -sums.degrees(0, -1)[0] == size // 2


def test_a_forest_sum_of_rows_whose_scales_cancel():
    size, rng = 40, np.random.default_rng(0)
    integers = rng.integers(1, 9, (size + 1, size + 1))
    coefficients = np.zeros((size + 1, 2, size + 1))
    coefficients[:20, 0], coefficients[20:, 1] = integers[:20] / 8, integers[20:] / 8
    weights = Posynomials((), 50 * np.eye(2), coefficients, 0.0)
    everything = np.ones((1, size + 1), dtype=bool)
    sums = ForestSums(weights, np.arange(size), np.eye(size)[:1], everything, everything)
    found = sums.at(np.array([1234.567, -1234.567]))
    matrix = np.diag(integers[:size].sum(axis=1)) - integers[:size, :size]
    with working_precision(128):
        det = arb((fmpq_mat(matrix.tolist()) / 8).det())
        assert abs(det.log() - found.values[0]) < found.error < 1e-7


@pytest.mark.parametrize("exponent", [10**12, 10**60, 10**60 + 1])
def test_a_negative_base_to_a_long_exponent(exponent):
    formula, point = apply("cos", symbol("x")) ** exponent, fmpq(355, 113)
    (cell,) = (
        x for x in cells_of({"x": read_range("x", "(3, 4)")}) if point in x.box["x"].interior
    )
    with working_precision(64):
        low, high = enclose_formula(formula, cell, 4).bounds()
    assert low <= (-1) ** exponent <= high  # at pi
