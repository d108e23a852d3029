"""The gap and the quantities of a step on ranges, against eigenvalues and sums at points."""

import random
from fractions import Fraction
from itertools import combinations

import mpmath
import numpy as np
import pytest
from flint import arb, fmpq
from helpers import slow, slow_among

import markov_exact as mx
from markov_exact.arithmetic.expression import symbol
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg.rounding.taylor_arrays import DEGREE, TaylorArray, TooWide
from markov_exact.methods import forcing
from markov_exact.modelling.registry import find_family
from markov_exact.modelling.subject import Subject
from markov_exact.parametric import stein
from markov_exact.parametric.cells import Cell, Side
from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.formulas import enclose_formula
from markov_exact.parametric.quantities import ENCLOSURES
from markov_exact.parametric.reach import NotEnclosed
from markov_exact.parametric.request import DecidingLevel, Request

ONEMAX = {"model": "ga", "landscape": "onemax", "L": 2, "M": 3, "beta": 1, "mu": "(0, 1/2]"}
ONE_BIT = ONEMAX | {"L": 1}
X = symbol("x")
WELLS = [0, 3, 2, 1, 4, 2, 5, 1]
# Each has at most 16 states, and its variable is the last key.
MODELS = {
    "complex modes": ("ga", {"landscape": [0, 0, 0, 1], "M": 2, "w": "1/2", "mu": "x"}),
    "joint schedule": ("ga", {"landscape": [0, 2, 2, -1], "M": 2, "w": "x", "mu": "x"}),
    "elitist": ("ga", {"landscape": [0, 2, 2, -1], "M": 2, "w": "1/3", "elitism": 1, "mu": "x"}),
    "annealer": ("sa", {"landscape": WELLS, "w": "x"}),
    "root": ("sa", {"landscape": [0, "3/2", "1/2", 2], "w": "x"}),
    "negative mode": ("chain", {"chain": [["1/10", "9/10"], ["1 - x", "x"]]}),
}
CELLS = [(0, "1e-6"), ("1e-30", "1.2e-30"), ("1/100", "1/90"), ("3/10", "31/100")]


def exact(value):
    return fmpq(*Fraction(value).as_integer_ratio())


def by_bisection(statement, **keys):
    with forcing(interval_proof="bisection"):
        return mx.check(statement, **keys)


def literal_matrix(model, keys, x):
    chain = Subject(find_family(model), {"x": str(x), **keys}).chain
    rows = chain.matrix(digits=120).tolist()
    numbers = [[Fraction(str(getattr(p, "midpoint", p))) for p in row] for row in rows]
    return np.array(numbers, dtype=object)


def literal_gap(matrix):
    with mpmath.workdps(110):
        rows = [[mpmath.mpf(p.numerator) / p.denominator for p in row] for row in matrix]
        moduli = sorted(map(abs, mpmath.eig(mpmath.matrix(rows), left=False, right=False)))
        return Fraction(str(1 - moduli[-2]))


LITERAL = {
    "gap": literal_gap,
    "overlap": lambda p: min(np.minimum(x, y).sum() for x, y in combinations(p, 2)),
    "doeblin": lambda p: p.min(axis=0).sum(),
    "smallest_entry": np.min,
    "largest_entry": np.max,
}


def enclosed_at(name, model, keys, ends, t, side=0):
    """Return a point of a cell, and the ball that the quantity's enclosure takes there."""
    near, far = map(exact, ends)
    subject = Subject(find_family(model), {**keys, "x": symbol("x")})
    x = (near + far + t * (far - near)) / 2
    with working_precision(400):
        cell = Cell({"x": Side(fmpq(0), 1, near, far)})
        goal = (
            DecidingLevel(side, Enclosure.constant(cell, fmpq(99, 100) * (side < 0), 4))
            if side
            else None
        )
        found = ENCLOSURES[name](Request(subject, cell, 4, goal))
        return x, found.model.at([arb(t)]) * arb(x) ** arb(found.powers[0]) + found.offset


@pytest.mark.parametrize("label", slow_among(MODELS, "joint schedule", "annealer"))
def test_enclosures_hold_the_values_at_points(label):
    (model, keys), draw, narrow = MODELS[label], random.Random(label), 0
    for ends in CELLS:
        t = fmpq(draw.randint(-99, 99), 100)
        near, far = map(exact, ends)
        matrix = literal_matrix(model, keys, (near + far + t * (far - near)) / 2)
        for name, literal in LITERAL.items():
            # Mpmath's eigenvalues are slow.
            if name == "gap" and len(matrix) > 8 and ends != CELLS[len(label) % len(CELLS)]:
                continue
            try:
                _, ball = enclosed_at(name, model, keys, ends, t)
            except NotEnclosed:
                assert ends[0] == 0
                continue
            with working_precision(400):
                true = arb(exact(literal(matrix)))
                assert ball.contains(true), (name, ends)
                for side in (1, -1) if name == "gap" else ():
                    assert enclosed_at(name, model, keys, ends, t, side)[1].contains(true)
                narrow += ball.is_zero() or ball.rad() < ball.mid() / 20
    assert narrow >= 14


def test_taylor_arrays_hold_exact_products_and_quotients():
    rng = np.random.default_rng(0)

    def values(array, t, push=0):
        terms = np.vectorize(Fraction)(array.terms)
        radius = np.vectorize(Fraction)(array.radius)
        return sum(terms[k] * t**k for k in range(DEGREE + 1)) + push * radius

    for radius in (0.0, 1e-3):
        falling = 8.0 ** -np.arange(DEGREE + 1)[:, None, None]
        a, b = (
            TaylorArray.of(rng.uniform(0.5, 1, (DEGREE + 1, 3, 3)) * falling, radius) for _ in "ab"
        )
        for t in (Fraction(-1), Fraction(0), Fraction(1)):
            for push in (-1, 1):
                x, y = values(a, t, push), values(b, t, push)
                pairs = [(a * b, x * y), (a @ b, x @ y), (a + b, x + y), (a.reciprocal(), 1 / x)]
                for found, true in [*pairs, (a.row_sums(), x.sum(axis=1))]:
                    assert (values(found, t, -1) <= true).all()
                    assert (true <= values(found, t, 1)).all()
    with pytest.raises(TooWide):
        TaylorArray.of([1.0, 1.0]).reciprocal()


@pytest.mark.parametrize(
    "statement", ["gap >= 1.96*mu", "slem >= 1 - 3*mu", slow("relaxation_time <= 0.51/mu")]
)
def test_bounds_near_the_best_constant_are_proved(statement):
    # By numpy's eigenvalues, gap/mu falls from 2.94 at 0 to 2 at 1/2.
    assert mx.check(statement, **ONEMAX).status == "proved"


def test_a_loose_enclosure_of_the_gap_still_shows_the_sign_of_a_product():
    # A bound on the relaxation time divides by the gap times mu.
    subject = Subject(find_family("ga"), {"landscape": [0, 2, 3, -1], "M": 2, "beta": 3, "mu": X})
    with working_precision(128):
        cell = Cell({"x": Side(fmpq(0), 1, fmpq(1, 100), fmpq(1, 80))})
        goal = DecidingLevel(1, Enclosure.constant(cell, fmpq(1, 10**9), 4))
        gap = ENCLOSURES["gap"](Request(subject, cell, 4, goal))
        assert (1 / (gap * enclose_formula(1 + X, cell, 4))).signs() == {1}


def test_the_gap_of_an_annealer_has_the_order_of_its_deepest_well():
    keys = {"model": "sa", "landscape": WELLS, "w": "(0, 1/100]"}
    w = Fraction(1, 10**20)
    ratio = literal_gap(literal_matrix("sa", {"landscape": WELLS, "w": "x"}, w)) / w
    order = round(np.log10(float(ratio)) / -20) + 1
    constant = float(ratio / w ** (order - 1))
    near = f"{0.9 * constant:.4f} <= gap/w**{order} <= {1.1 * constant:.4f}"
    assert by_bisection(near, **keys).status == "proved"
    assert by_bisection(f"gap >= w**{order - 1}/10**40", **keys).status == "refuted"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_a_bound_that_fails_in_a_narrow_window_is_not_proved(seed):
    centre = Fraction(random.Random(seed).randint(1000, 4900), 10007)
    spike = f"1e-12/(1e-12 + (mu - {centre})**2)"
    for statement in (f"gap >= mu*(1.9 + 2*{spike})", f"gap <= mu*(4 - 2.1*{spike})"):
        assert by_bisection(statement, **ONE_BIT).status == "refuted"


@pytest.mark.parametrize(
    "statement", ["gap >= 1.9*mu + 1e-31", "gap <= 4*mu - 1e-32", "overlap >= mu**2 + 1e-62"]
)
def test_a_bound_that_fails_only_below_1e_minus_30_is_not_proved(statement):
    result = by_bisection(statement, **ONE_BIT)
    assert result.status == "refuted"
    assert result.counterexample.at["mu"] < Fraction(1, 10**30)


@pytest.mark.slow
def test_a_dip_that_the_model_itself_hides_is_found():
    # The gap is twice the chance of moving, which dips where no sample point lies.
    move = "(1 - 0.9e-12/(1e-12 + (x - 0.3217)**2))/4"
    chain = [[f"1 - {move}", move], [move, f"1 - {move}"]]
    assert by_bisection("gap >= 1/10", model="chain", chain=chain, x="(0, 1)").status != "proved"


def test_wrong_guesses_prove_nothing(monkeypatch):
    true_gaps = stein.ScaledGenerator.guess_gaps
    monkeypatch.setattr(stein.ScaledGenerator, "guess_gaps", lambda *x: 1.3 * true_gaps(*x))
    model, keys = MODELS["complex modes"]
    with pytest.raises(NotEnclosed):
        enclosed_at("gap", model, keys, ("0.1", "0.10001"), fmpq(0))
    monkeypatch.setattr(stein, "_solve_stein", lambda matrix, level: np.eye(len(matrix)))
    with pytest.raises(NotEnclosed):
        enclosed_at("gap", model, keys, ("0.1", "0.10001"), fmpq(0))


@pytest.mark.parametrize(
    "name", ["entry_probability", "exit_probability", "all_optimal_exit_probability", "kappa"]
)
def test_flows_and_kappa_agree_with_the_model_at_a_point(name):
    keys = {"landscape": [0, 2, 1, 3], "M": 3, "w": "1/3", "mu": "x"}
    for ends in CELLS:
        x, ball = enclosed_at(name, "ga", keys, ends, fmpq(3, 7))
        model = mx.GeneticAlgorithm([0, 2, 1, 3], M=3, mu=str(x), beta="log(3)")
        value = model.chain().hopf_kappa() if name == "kappa" else getattr(model, name)()
        with working_precision(400):
            assert ball.contains(arb(exact(value)))
            assert ball.rad() < ball.mid() / (1000 if name == "kappa" else 50)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("energies", "M", "relation"),
    [
        ([4, 0, 3, 1, 2, 5, 1, 3], 3, ">="),
        ([2, 1, 1, 0], 7, "<="),
        ([0, 2, 3, -1], 7, "<="),
    ],
)
def test_the_gap_of_120_states_within_two_percent(energies, M, relation):
    ratios = [
        mx.GeneticAlgorithm(energies, M=M, mu=mu, beta=1).chain().spectral_gap() / mu
        for mu in (1e-20, *np.linspace(0.01, 0.499, 20))
    ]
    best, margin = (min(ratios), -0.02) if relation == ">=" else (max(ratios), 0.02)
    keys = {"model": "ga", "landscape": energies, "M": M, "beta": 1, "mu": "(0, 1/2]"}
    assert mx.check(f"gap {relation} {best * (1 + margin):.4e}*mu", **keys).status == "proved"
    assert mx.check(f"gap {relation} {best * (1 - margin):.4e}*mu", **keys).status == "refuted"


@pytest.mark.slow
def test_flows_in_two_variables():
    # With one bit, the optimum is lost most easily from a population that holds a single copy.
    # Selection then picks it with the chance 1/(1 + w).
    keys = {"model": "ga", "landscape": [1, 0], "M": 2, "w": "[1/10, 1]", "mu": "(0, 1/4]"}
    lost = "((mu + w*(1 - mu))/(1 + w))**2"
    assert (
        by_bisection(f"0.98*{lost} <= exit_probability <= 1.02*{lost}", **keys).status == "proved"
    )
    spike = "1e-4/(1e-4 + (mu - 0.137)**2 + (w - 0.61)**2)"
    assert (
        by_bisection(f"exit_probability <= (1.5 - 0.6*{spike})*{lost}", **keys).status == "refuted"
    )
