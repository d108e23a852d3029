import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy
from flint import fmpq, fmpz_poly
from helpers import assert_digits, random_rows, seeds, slow

import markov_exact as mx
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import ZERO, symbol
from markov_exact.claims.checking import check
from markov_exact.claims.second_opinion.comparison import cross_check
from markov_exact.claims.statements.cases import Block
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.intervals import Decomposition
from markov_exact.claims.statements.piecewise.algebras import Formulas
from markov_exact.claims.statements.piecewise.functions import Pieces, polynomials
from markov_exact.claims.statements.piecewise.roots import Line
from markov_exact.claims.statements.points import Point, Scope
from markov_exact.claims.statements.sampling import grid as spread_points
from markov_exact.claims.statements.specification import Condition, Specification
from markov_exact.claims.verification import verify
from markov_exact.modelling.registry import compute_quantity, quantities_of
from markov_exact.parametric.reach import OutOfReach, within_reach
from markov_exact.proof.kernel.domains import read_range
from markov_exact.proof.kernel.goals import conditions as defined

HALF = "(0, 1/2]"
W = {"model": "ga", "landscape": [1, 0], "M": 2, "w": "1/2", "mu": HALF}
ONEMAX = W | {"landscape": "onemax", "L": 2}
MAJORITY = {"model": "selection", "selection": "majority", "M": 3, "mu": HALF}
ROTOR = [["1-p", "p", 0], [0, "1-p", "p"], ["p", 0, "1-p"]]


@pytest.fixture(scope="module")
def variants():
    return verify(Path(__file__).parent / "files" / "false_variants.claims.toml", cross_check=True)


def test_false_variants_are_refuted_and_mpmath_agrees(variants):
    assert len(variants) == 10 and variants.exit_status == 0
    assert {(x.status, x.opinion.outcome) for x in variants} == {("refuted", "agrees")}


def test_the_search_returns_a_smallest_counterexample(variants):
    found = {x.claim.id: x.result.counterexample for x in variants}
    assert found["gap-at-least-mutation"].at["M"] == 3
    assert found["asymptote-as-lower-bound"].at["M"] == 3
    assert found["slem-contracts-tv"].at["M"] == 3
    assert found["exit-without-parents"].at["crossover"] == "one-point-children"
    assert found["concentration-at-m-equals-l"].left == Fraction(1, 3)


@pytest.mark.parametrize(
    ("statement", "ranges", "left", "right"),
    [
        ("gap >= 19/50", W | {"mu": "1/10"}, "1/5", "19/50"),
        ("gap >= 2*mu", MAJORITY | {"mu": "1/10"}, "7/125", "1/5"),
        ("slem <= 1 - eps_d", W | {"model": "elitist", "mu": "1/10"}, "9/10", "4/5"),
        (
            "exit_probability <= (w**delta + L*mu)**M",
            W | {"M": 3, "w": "1/10", "mu": "1/100"},
            Fraction(13, 75) ** 3,
            Fraction(11, 100) ** 3,
        ),
        (
            "exit_probability <= exit_bound",
            W
            | {"landscape": [1, 1, 1, 0], "w": "1/1000", "mu": "1/100"}
            | {"crossover": "one-point-children"},
            "0.98029801",
            "121/250000",
        ),
    ],
)
def test_counterexamples_have_the_published_values(statement, ranges, left, right):
    found = check(statement, **ranges).counterexample
    assert_digits(found.left, left, 14)
    assert_digits(found.right, right, 14)


@pytest.mark.parametrize(
    ("statement", "ranges"),
    [
        ("gap == eps_d", MAJORITY | {"M": "1..6"}),
        ("gap >= eps_d", ONEMAX | {"landscape": [0, 0, 0, 1]}),  # has complex eigenvalues
        ("relaxation_time <= 1/hopf_gap_bound", ONEMAX | {"crossover": "uniform"}),
        ("overlap == eps_d and kappa == kappa_bound", ONEMAX),
        ("overlap == eps_d", ONEMAX | {"landscape": [3, 0, 5, 1], "M": 3, "w": "mu"}),
        ("dobrushin <= dobrushin_A * dobrushin_B and slem_B == 1 - 2*mu", W),
        ("mu**d <= smallest_entry and largest_entry <= (1 - mu)**d", ONEMAX),
        ("entry_probability >= entry_bound and exit_probability <= exit_bound", ONEMAX),
        ("pi_no_optimum <= failure_bound and max_hitting_time <= 1/entry_bound", W | {"M": 3}),
        ("pi_has_optimum >= 1/2", W | {"w": "(0, 1]"}),
        ("pi_optimal == 1/(1 + w)", {"model": "sa", "landscape": [1, 0], "beta": "(0, 3)"}),
        (
            "(slem - 1e-30*p)*(slem - 1e-40*p) > 0",
            {"model": "chain", "chain": ROTOR, "p": "[0, 1]"},
        ),
        ("slem >= 1/2", {"model": "chain", "chain": ROTOR, "p": "[0, 1]"}),
        ("slem**2 == 1 - 3*p + 3*p**2", {"model": "chain", "chain": ROTOR, "p": "[0, 1]"}),
        ("eps_d >= hopf_gap_bound", {"d": "1..8", "mu": HALF}),
    ],
)
def test_true_statements_are_proved(statement, ranges):
    assert check(statement, **ranges).status == "proved"


@pytest.mark.parametrize(
    ("statement", "ranges", "where"),
    [
        ("gap > eps_d", MAJORITY, {}),
        ("slem > 1/2", {"model": "chain", "chain": ROTOR, "p": "[0, 0.77]"}, {"p": Fraction(1, 2)}),
        ("hitting_time <= 10**9", W | {"mu": "[0, 1/2]"}, {"mu": 0}),
        ("(slem - sqrt(4/25))**2 > 0", W, {"mu": Fraction(3, 10)}),
        ("abs(mu**2 - 1/7) + gap > 2*mu", W, {"mu": sympy.sqrt(7) / 7}),
        ("overlap >= eps_d + 1e-60 - (mu - 0.123456)**2", ONEMAX, {}),
    ],
)
def test_failures_at_a_single_point_or_on_a_sliver_are_found(statement, ranges, where):
    result = check(statement, **ranges)
    assert result.status == "refuted"
    assert where.items() <= result.counterexample.at.items()


def float_quantity(name, matrix):
    if name == "slem":
        return np.sort(np.abs(np.linalg.eigvals(matrix)))[-2]
    if name == "kappa":
        return (matrix.max(axis=1) / matrix.min(axis=1)).max()
    return np.abs(matrix[:, None] - matrix).sum(axis=2).max() / 2


@pytest.mark.parametrize("seed", seeds(3, 8))
@pytest.mark.parametrize("name", ["slem", "dobrushin", "kappa"])
def test_a_bound_is_decided_on_either_side_of_an_inner_minimum(name, seed):
    """NumPy finds the least value on a path of chains; bounds a hair off it must be told apart."""
    rng = random.Random(seed)
    size = rng.choice([3, 4])
    first, last = (random_rows(rng, size) for _ in range(2))
    ends = np.array(first, float), np.array(last, float)
    low, high = 0.0, 1.0
    for _ in range(5):
        grid = np.linspace(low, high, 101)
        values = [float_quantity(name, (1 - t) * ends[0] + t * ends[1]) for t in grid]
        best = int(np.argmin(values))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, 100)]
    rows = [
        [f"(1 - t)*{a} + t*{b}" for a, b in zip(*pair, strict=True)]
        for pair in zip(first, last, strict=True)
    ]
    ranges = {"model": "chain", "chain": rows, "t": "[0, 1]"}
    assert check(f"{name} > {values[best] * 0.999:.12f}", **ranges).status == "proved"
    assert check(f"{name} >= {values[best] * 1.000001:.12f}", **ranges).status == "refuted"


@pytest.mark.parametrize("seed", seeds(4, 12))
def test_the_exact_pieces_equal_the_library_s_values(seed):
    """The pieces only choose the points, so a wrong piece would go unseen without this."""
    rng = random.Random(seed)
    table = [rng.randrange(4) for _ in range(3)] + [4]
    ranges = ONEMAX | {"landscape": table, "w": rng.choice(["mu", "1/3", "1 - mu"]), "mu": "(0, 1)"}
    if seed % 2:
        ranges = {"model": "selection", "selection": random_rows(rng, 8, 0.4), "mu": "(0, 1)"}
    (case,) = Block.read(ranges).cases()
    line = Line("mu", case.box["mu"])
    scope = ExactScope(case, Pieces(line))
    names = ["overlap", "doeblin", "hopf_bound", "smallest_entry", "largest_entry", "overlap_A"]
    flows = ["entry_probability", "exit_probability", "all_optimal_exit_probability"]
    for name in names if seed % 2 else [*names, *flows, "max_hitting_time"]:
        function = scope.value(name)
        for mu in (fmpq(rng.randrange(1, 1000), 1000) for _ in range(4)):
            (root,) = line.roots(fmpz_poly([-mu.p, mu.q]))
            top, bottom = polynomials(function.left_of(root), line)
            assert top(mu) / bottom(mu) == to_fmpq(
                compute_quantity(name, Scope(case, {"mu": mu}).subject)
            )


@pytest.mark.parametrize("seed", range(12))
def test_every_crossing_of_the_slem_is_found(seed):
    """Between two cuts NumPy must never see the slem pass the bound; most here are complex."""
    rng = random.Random(seed)
    size = 3 + seed % 4
    ends = [random_rows(rng, size, 0.2) for _ in range(2)]
    rows = [
        [f"(1 - t)*{a} + t*{b}" for a, b in zip(*pair, strict=True)]
        for pair in zip(*ends, strict=True)
    ]
    grid = (np.arange(300) + 0.5) / 300
    first, last = np.array(ends, float)
    slems = np.array([float_quantity("slem", (1 - t) * first + t * last) for t in grid])
    power, level = 1 + seed % 2, round(float(np.median(slems)), 3)
    specification = Specification.read(
        {"statement": f"slem**{power} <= {level}**{power} + (t - 1/2)/9"}
        | {"over": {"model": "chain", "chain": rows, "t": "(0, 1)"}}
    )
    (case,) = specification.blocks[0].cases()
    cut = Decomposition(case, list(specification.conclusions), lambda t: Point(case, {"t": t}))
    for root in cut.irrational:
        while root.high - root.low > fmpq(1, 10**9):
            root.narrow()
    roots = [float(x) for x in (*cut.points, *(root.low for root in cut.irrational))]
    above = slems**power > level**power + (grid - 0.5) / 9
    for place in np.flatnonzero(above[1:] != above[:-1]):
        assert any(grid[place] <= root <= grid[place + 1] for root in roots)


@pytest.mark.parametrize(
    "ranges",
    [
        W | {"w": "x", "mu": "y", "target": ["0|1"]},
        W | {"w": "x", "mu": "y", "model": "elitist", "landscape": [0, 2]},
        {"model": "sa", "landscape": [1, 0, 1, 3], "w": "x", "mu": "y"},
        slow({"model": "sa", "landscape": [2, 0, 1, 3], "w": "x*y", "rule": "barker"}),
        slow(
            {"model": "selection", "selection": [["x", "1-x"], [1, 0]], "mu": "y", "target": ["1"]}
        ),
        {"model": "chain", "chain": [["x", "1-x", 0], [0, "y", "1-y"], [1, 0, 0]], "target": [2]},
    ],
)
def test_the_prover_s_formulas_equal_the_library_s_values_where_their_conditions_hold(ranges):
    """The model is not evaluated again after such a proof, so a wrong formula would go unseen."""
    (case,) = Block.read(ranges | {"steps": 2, "x": "[0, 1]", "y": "[0, 1]"}).cases()
    values = [fmpq(0), fmpq(2, 7), fmpq(3, 4), fmpq(1)]
    points = [Point(case, {"x": x, "y": y}) for x in values for y in values]
    compared = 0
    for name in quantities_of(case.family):
        scope = ExactScope(case, Formulas())
        try:
            with within_reach():
                formula = scope.value(name)
        except OutOfReach:
            continue
        conditions = [Condition(*key, ZERO, "") for key in scope.algebra.conditions]
        conditions += [Condition(*goal[:2], ZERO, "") for goal in defined(formula, case.box)]
        for point in points if not scope.slems else ():
            if all(map(point.holds, conditions)):
                assert point.holds(Condition(symbol(name), "==", formula, "")), (name, point.at)
                compared += 1
    assert compared > 50


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("slem**2 < 1 - 3*p + 3*p**2 + (4*p**3 - 1)**2", "refuted"),
        ("slem**2 > 1 - 3*p + 3*p**2 - (2*p**2 - 1)**2", "refuted"),
        slow("slem**2 > 1 - 3*p + 3*p**2 - (4*p**3 - 1)**2", "sampled"),
    ],
)
def test_a_slem_that_touches_its_bound_at_an_irrational_point(statement, status):
    result = check(statement, model="chain", chain=ROTOR, p="(0, 1)")
    assert result.attained == status
    assert cross_check(result.counterexample or result.tightest, 30).outcome == "agrees"


@pytest.mark.parametrize("bound", ["1/5", "min(1/5, 1/5 + 100*(p**3 - 4/15))"])
def test_a_smaller_eigenvalue_may_cross_a_strict_bound(bound):
    """The eigenvalues are (2 - t +- sqrt(1 - t + t**2))/3, with t = 2*p**3.

    The larger is at least 1/2. The smaller is 1/5 at p**3 = 4/15, the second bound's corner.
    """
    walk = [
        ["1 - 2*p**3/3", "2*p**3/3", 0],
        ["2*p**3/3", "2/3 - 2*p**3/3", "1/3"],
        [0, "1/3", "2/3"],
    ]
    assert check(f"slem > {bound}", model="chain", chain=walk, p="(0, 1]").status == "proved"


def test_a_model_may_be_cold_at_an_irrational_point():
    """At w = 0 each of the two minima is absorbing."""
    ranges = {"model": "sa", "landscape": [0, 1, 2, 0], "w": "(2*x**2 - 1)**2", "x": "(0, 1)"}
    assert check("gap >= 0", **ranges).status == "proved"
    assert check("gap > 0", **ranges).status == "refuted"


@pytest.mark.parametrize(
    ("statement", "ranges"),
    [
        ("pi_optimal > 0", {"model": "sa", "landscape": [1, 0], "mu": "1/4", "beta": "-log(x)"}),
        ("pi_target > 0", {"chain": [["1/2", "(7*x - 1)/(14*x - 2)"], [1, 0]], "target": [0]}),
        ("gap > 0", {"chain": [["(7*x - 1)**2"] * 2, [1, 2]], "normalize": True}),
        ("gap > 0", W | {"mu": "(7*x - 1)/(70*x - 10)"}),
        ("gap > 0", {"model": "selection", "selection": [["x", "1-x"], [1, 0]], "mu": "1/4"}),
        ("gap > 0", {"model": "selection", "selection": [["x", "1-x"], [1, 0]], "mu": "[.2, .3]"}),
    ],
)
def test_nothing_is_proved_where_the_model_is_invalid_but_its_formulas_are_not(statement, ranges):
    with pytest.raises(mx.InputError, match=r"^At "):
        check(statement, **{"model": "chain", "x": "(0, 1.00001)"} | ranges)


def test_a_pole_that_cancels_in_a_closed_form_prevents_a_proof():
    ranges = W | {"w": "mu", "mu": "(7*x - 1)**2/100", "x": "(0, 1)"}
    assert check("failure_bound > -1", **ranges).status == "undecided"


def test_hypotheses_that_no_point_meets_are_not_called_empty():
    disc = "(x - 0.37)**2 + (y - 0.37)**2 < 1e-4"
    assert (
        check("x + y > 0", hypotheses=disc, over={"x": "(0, 1)"}, y="(0, 1)").status == "undecided"
    )


def test_the_size_of_a_chain_is_no_bar_while_the_work_is_affordable():
    assert check("gap >= eps_d", **ONEMAX | {"M": 3}).method == "exact root isolation"


def test_a_statement_beyond_every_method_is_only_sampled_and_says_where_and_why():
    result = check("birkhoff_gap <= 1", **ONEMAX | {"M": 3, "mu": ["1/10", "(0, 1/2]"]})
    assert result.status == "undecided" and result.instances == 2
    assert "M = 3" in result.reason and "birkhoff_gap has no exact form" in result.reason
    ((at, points),) = result.sampled
    assert at["M"] == 3 and {"mu": Fraction(1, 2)} in points
    assert result.domain.startswith(f"only {len(points)} points in 1 of the instances of ga")


def test_a_dip_between_the_points_is_followed():
    result = check("gap + 99*(mu - 0.2345)**2 >= 0.641", **W | {"w": "exp(-1)", "M": 9})
    assert abs(result.counterexample.at["mu"] - Fraction("0.2345")) < 0.011


def test_every_variable_of_a_large_grid_varies():
    box = dict.fromkeys("abcd", read_range("x", "[0, 1]"))
    points = list(spread_points(box, (1, 8), 5))
    assert len(points) == 200 and all(len(set(axis)) == 11 for axis in zip(*points, strict=True))


def test_the_fallback_reaches_extreme_points():
    result = check("gap >= 1e-7", **ONEMAX | {"M": 3})
    assert result.counterexample.at["mu"] < Fraction(1, 10**6)


def test_ties_are_decided_exactly():
    assert check("gap == eps_d", **MAJORITY | {"M": 21, "mu": "1/7"}).status == "checked"
    assert check("gap > eps_d", **MAJORITY | {"M": 21}).status == "refuted"
    lazy_cycle = [
        [0, "1/3", 0, 0, 0, "2/3"][-k:] + [0, "1/3", 0, 0, 0, "2/3"][:-k] for k in range(6)
    ]
    assert check("slem == 1", model="chain", chain=lazy_cycle).status == "checked"
    restart = [
        [Fraction(1, 14) + Fraction(y == (x + 1) % 7, 2) for y in range(7)] for x in range(7)
    ]
    assert check("slem == 1/2", model="chain", chain=restart).status == "checked"
    assert check("slem < 1/2", model="chain", chain=restart).status == "refuted"
    assert check("gap == 1 - slem", **ONEMAX | {"M": 3, "mu": "1/10"}).status == "checked"
    assert check("overlap == eps_d", **W | {"w": "exp(-1)", "mu": "1/7"}).status == "checked"
    gibbs = {"model": "sa", "landscape": [1, 0], "beta": [1, "sqrt(2)"]}
    assert check("pi_optimal == 1/(1 + exp(-beta))", **gibbs).status == "checked"


def test_the_verdict_is_never_stronger_than_its_evidence():
    assert check("gap >= eps_d", **W | {"mu": ["1/10", "1/3"]}).status == "checked"
    assert check("gap >= eps_d", scope="sample", **W).status == "checked"
    assert check("gap >= eps_d", scope="limit", **W).status == "supported"
    assert check("gap == 1/5", scope="exhaustive", **W | {"mu": "1/10"}).status == "proved"
    sampled = MAJORITY | {"selection": "random:count=2", "M": 2}
    assert check("gap >= eps_d", scope="exhaustive", **sampled).status == "checked"


@pytest.mark.parametrize("divisor", ["3*mu - 1", "7*mu**2 - 1", "gap - 1/7"])
def test_a_pole_inside_the_interval_prevents_a_proof(divisor):
    assert check(f"1/({divisor})**2 + gap >= 0", **W).status == "undecided"


def test_a_transition_that_vanishes_inside_the_interval_is_noticed():
    rows = [["1 - (7*p - 2)**2/25", "(7*p - 2)**2/25"], [0, 1]]
    result = check(
        "min_hitting_probability == 1", model="chain", chain=rows, target=[1], p="(0, 1)"
    )
    assert result.counterexample.at["p"] == Fraction(2, 7)


def test_hypotheses_cut_the_domain():
    assert check("gap >= 2*mu", hypotheses="d <= 2", **MAJORITY | {"M": "1..4"}).instances == 2
    assert check("gap <= 1/2", hypotheses="mu <= 1/4", **W).status == "proved"
    assert check("gap <= 1/2", hypotheses="mu <= 1/4 + 1e-30", **W).status == "refuted"
    assert check("gap**2 <= 1/2", hypotheses="8*mu**2 <= 1", **W).status == "proved"
    assert check("gap**2 < 1/2", hypotheses="8*mu**2 < 1", **W).status == "proved"
    assert check("gap**2 < 1/2", hypotheses="8*mu**2 <= 1", **W).status == "refuted"


@pytest.mark.parametrize("hypothesis", ["M > 5", "mu > 1/2", "gap > 1"])
def test_hypotheses_that_leave_no_instance_are_an_error(hypothesis):
    with pytest.raises(mx.InputError, match="No instance satisfies"):
        check("gap >= 0", hypotheses=hypothesis, **W)


def test_the_tightest_instance_is_the_one_with_the_nearest_sides():
    ranges = ONEMAX | {"landscape": "all:levels=2", "mu": "1/10"}
    result = check("pi_has_optimum >= 1/100", **ranges)
    tables = [[(k >> bit) & 1 for bit in range(4)] for k in range(1, 15)]
    models = (mx.GeneticAlgorithm(table, 2, "1/10", "log(2)") for table in tables)
    least = min(x.chain().stationary_distribution().probability("has_optimum") for x in models)
    assert (result.instances, result.tightest.left) == (14, least)


def test_orders_and_limits():
    asymptotics = {"order": {"k": "gap"}, "limit": {"c": "gap / mu**r_d"}}
    assert check("k == r_d and c == c_d", **asymptotics, **MAJORITY | {"M": "1..5"})
    assert check("p == 4/5", limit={"p": "pi_all_optimal"}, **W)
    negative = W | {"mu": "x - 1e-9", "x": HALF}
    assert check("p < 1", limit={"p": "pi_all_optimal"}, **negative).status == "undecided"


@pytest.mark.parametrize("change", [{"w": -1}, {"mu": "(0, 2)"}, {"M": 0}, {"w": "(0, 2)"}])
def test_an_invalid_model_is_an_error_that_names_the_instance(change):
    with pytest.raises(mx.InputError, match=r"^At landscape = \[1, 0\]"):
        check("gap >= 0", **W | change)


@pytest.mark.parametrize("statement", [slow("gap >= 1e-20"), "hitting_time <= 1e30"])
def test_points_go_past_the_constants_of_the_statement(statement):
    """Both fail as mu tends to 0, on a model too large for a proof."""
    result = check(statement, model="ga", landscape="onemax", L=2, M=5, w="1/2", mu="(0, 1/2]")
    assert result.status == "refuted"
