import json
import math
import random
from fractions import Fraction

import mpmath
import pytest
import sympy
from helpers import seeds, slow

import markov_exact as mx
from markov_exact.cli import main
from markov_exact.errors import InputError, MarkovError, NoUniqueAnswerError, UndecidedError

GA = {"model": "ga", "landscape": "onemax", "L": 2, "M": 2}


def holds(interval, value, digits):
    """Return whether an interval is narrow, and meets a reference of at least 15 digits."""
    value = Fraction(str(value))
    return interval.is_narrow(digits) and interval.overlaps(
        mx.Interval(value - abs(value) / 10**14, value + abs(value) / 10**14)
    )


@pytest.mark.parametrize(
    ("landscape", "L", "rate", "time"),
    [
        ("onemax", 2, "0.561214674459949", "2.9592640896249451846"),
        ("onemax", 3, "0.385864964486403", "6.4876398906554340742"),
        pytest.param(
            "onemax", 5, "0.241468151381596", "15.757832827569529847", marks=pytest.mark.slow
        ),
        pytest.param(
            "onemax", 10, "0.123515760759390", "46.882328204005107288", marks=pytest.mark.slow
        ),
        pytest.param(
            "onemax", 50, "0.0239059084926739", "436.58001399516223678", marks=pytest.mark.slow
        ),
        pytest.param(
            "onemax", 100, "0.0117035010905895", "1057.1514825222221495", marks=pytest.mark.slow
        ),
        pytest.param("leading_ones", 100, "0.0158104917502356", None, marks=pytest.mark.slow),
    ],
)
def test_the_best_mutation_rates(landscape, L, rate, time):
    best = mx.minimize("runtime", model="ea", landscape=landscape, L=L, mu="(0, 1)", digits=12)
    assert holds(best.at["mu"], rate, 12)
    assert time is None or holds(best.value, time, 12)
    assert (best.attained, best.kind, len(best.places)) == (True, "minimum", 1)


@pytest.mark.slow
def test_the_best_temperature_on_a_cliff():
    keys = {"model": "sa", "landscape": "cliff:d=3", "L": 50, "digits": 12}
    assert holds(1 / mx.minimize("runtime", w="(0, 1)", **keys).at["w"], "20.1633250901034", 12)


def leading_ones(n, p):
    def rule(level):
        if level < n:
            leaving = p * (1 - p) ** level
            for gain in range(1, n - level + 1):
                yield level + gain, leaving / 2 ** min(gain, n - level - 1)
        yield level, mx.REST

    start = {k: Fraction(1, 2 ** min(k + 1, n)) for k in range(n + 1)}
    return mx.MarkovChain.from_rule(rule, start, labels={"done": lambda level: level == n})


def test_a_function_model_meets_the_closed_form_of_its_runtime():
    best = mx.minimize("runtime", model=leading_ones, n=4, p="(0, 1)", target="done", digits=13)
    with mpmath.workdps(40):

        def mean(p):
            return ((1 - p) ** -3 - (1 - p)) / (2 * p**2)

        rate = mpmath.findroot(lambda p: mpmath.diff(mean, p), 0.35)
        assert holds(best.at["p"], rate, 13)
        assert holds(best.value, mean(rate), 13)


@pytest.mark.slow
def test_a_best_constant_is_that_of_the_exact_formula():
    mu = sympy.Symbol("mu", positive=True)
    ga = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=2, mu=mu, beta=sympy.log(1 / mu))
    ratio = ga.chain().stationary_distribution().probability_outside("has_optimum") / mu
    slope = sympy.Poly(sympy.numer(sympy.together(ratio.diff(mu))), mu)
    places = [x for x in slope.nroots(30) if x.is_real and 0 < x < 0.5] + [sympy.Rational(1, 2)]
    place = max(places, key=lambda x: ratio.subs(mu, x))
    best = mx.maximize("pi_no_optimum/mu", beta="log(1/mu)", mu="(0, 1/2]", digits=12, **GA)
    assert holds(best.at["mu"], sympy.N(place, 25), 12)
    assert holds(best.value, sympy.N(ratio.subs(mu, place), 25), 12)


def test_a_supremum_at_an_open_end_is_the_limit():
    mu = sympy.Symbol("mu", positive=True)
    ga = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=2, mu=mu, beta="log(2)")
    limit = sympy.cancel(ga.chain().stationary_distribution().probability("has_optimum")).subs(
        mu, 0
    )
    best = mx.maximize("pi_has_optimum", beta="log(2)", mu="(0, 1/2]", **GA)
    assert Fraction(str(limit)) in best.value
    assert best.value.is_narrow(15)
    assert (best.at["mu"], best.attained, best.kind) == (0, False, "supremum")
    assert str(best).endswith("at mu = 0, not attained")


@pytest.mark.slow
def test_the_best_constant_in_the_bound_on_the_gap():
    # At mu = 1/2 every generation is uniform, so the gap is 1, and so is its bound eps_d.
    best = mx.minimize("gap/eps_d", beta="log(2)", mu="(0, 1/2]", digits=8, **GA | {"M": 3})
    assert holds(best.value, 1, 8)
    assert holds(best.at["mu"], 0.5, 3)


def test_a_chain_that_changes_at_a_closed_end_is_built_there():
    def leak(p):
        return mx.MarkovChain([[1 - p, p], [0, 1]], start=0)

    keys = {"model": leak, "p": "[0, 1]", "target": [1]}
    lowest = mx.minimize("hitting_probability + p", **keys)
    assert (lowest.value, lowest.at["p"], lowest.attained) == (0, 0, True)
    highest = mx.maximize("hitting_probability - p", **keys)
    assert 1 in highest.value
    assert (highest.at["p"], highest.attained) == (0, False)
    assert mx.minimize("runtime", **keys).at["p"] == 1
    with pytest.raises(NoUniqueAnswerError, match=r"infinite at .*p = 0"):
        mx.maximize("runtime", **keys)


def test_a_minimum_at_a_closed_end_is_attained_though_loops_vanish_there():
    best = mx.minimize("runtime", model="sa", landscape="jump", L=4, w="(0, 1]", digits=6)
    walk = mx.SimulatedAnnealing(mx.landscapes.jump(4), beta=0).runtime().mean()
    assert (walk in best.value, best.at["w"], best.attained) == (True, 1, True)


@pytest.mark.parametrize("span", ["(0, 1)", "[1/10, 9/10]"])
def test_a_transition_that_nearly_vanishes_inside_the_range(span):
    def gate(p):
        chance = Fraction(1, 100) + (p - Fraction(2, 7)) ** 2
        return mx.MarkovChain([[1 - chance, chance], [0, 1]], start=0)

    worst = mx.maximize("runtime", model=gate, p=span, target=[1], digits=6)
    assert holds(worst.value, 100, 6)
    assert holds(worst.at["p"], 2 / 7, 6)


def test_the_best_chance_of_arriving():
    def gamble(p):
        rows = [[0, p, 0, 1 - p], [p / 2, 0, 1 - p, p / 2], [0, 0, 1, 0], [0, 0, 0, 1]]
        return mx.MarkovChain(rows, start=0)

    # The chance is p(1 - p)/(1 - p**2/2).
    best = mx.maximize("hitting_probability", model=gamble, p="(0, 1)", target=[2])
    assert holds(best.at["p"], 2 - math.sqrt(2), 15)


@pytest.mark.parametrize(
    ("formula", "span", "value", "place"),
    [
        ("x*log(x)", "(0, 2]", -1 / math.e, 1 / math.e),
        ("x**x", "(0, 2]", math.exp(-1 / math.e), 1 / math.e),
        ("x + 4/x", "(0, inf)", 4, 2),
        ("-x**3*exp(2 - x/1000)", "(0, inf)", -27e9 / math.e, 3000),
        ("-exp(-1/x)/x", "(0, 2]", -1 / math.e, 1),
        ("(1 + 1/x)**x", "[1, inf)", 2, 1),
        ("1 + (x - 1/3)**4", "[0, 1]", 1, 1 / 3),
        ("2 + abs(x + 2/7)", "(-inf, inf)", 2, -2 / 7),
        ("2 + sqrt(abs(x - 2/7))", "[0, 1]", 2, 2 / 7),
        ("1 + min(x, 1e40*abs(x - 1e-35) - 1/2)", "(0, 1]", 0.5, 1e-35),
        ("2 + x - 1/(1 + 1e20*(x - 5/7)**2)", "[0, 1]", 12 / 7, 5 / 7),
    ],
)
def test_formulas_with_a_known_minimum(formula, span, value, place):
    best = mx.minimize(formula, x=span, digits=12)
    assert holds(best.value, value, 12)
    assert holds(best.at["x"], place, 12)
    assert best.attained is True


@pytest.mark.parametrize("seed", seeds(2, 4))
def test_random_polynomials_against_their_critical_points(seed):
    rng, x = random.Random(seed), sympy.Symbol("x")
    polynomial = sympy.chebyshevt(7, x) + sum(rng.randint(-9, 9) * x**k for k in range(7)) / 20
    places = [*(r for r in sympy.real_roots(polynomial.diff(x)) if abs(r.n()) < 1), -1, 1]
    value, place = max((polynomial.subs(x, p := sympy.N(r, 40)), p) for r in places)
    best = mx.maximize(polynomial, x="[-1, 1]")
    assert holds(best.value, value, 15)
    assert holds(best.at["x"], place, 15)


@pytest.mark.parametrize(
    ("formula", "span", "limit"),
    [
        slow("sin(x)/x", "(0, 2]", 1),
        ("(1 - 1/x)**x", "[2, inf)", 1 / math.e),
        ("x/(1 + x)", "[0, inf)", 1),
    ],
)
def test_a_limit_is_never_called_a_maximum(formula, span, limit):
    best = mx.maximize(formula, x=span, digits=9)
    assert holds(best.value, limit, 9)
    assert best.attained is not True


@pytest.mark.parametrize("formula", ["exp(-x)", slow("-exp(-x)")])
def test_a_limit_of_zero_that_is_approached_very_fast(formula):
    best = (mx.maximize if formula[0] == "-" else mx.minimize)(formula, x="(0, inf)", digits=6)
    assert 0 in best.value and best.value.width < 1e-6
    assert best.attained is not True


def test_a_minimum_very_near_an_open_end_is_never_called_a_limit():
    best = mx.minimize("1 + (x - 1e-60)**2", x="(0, 1]")
    assert Fraction(1, 10**60) in best.at["x"]
    assert best.attained is not False


def test_a_jump_is_not_called_attained():
    assert mx.minimize("1 + 2*floor(x) - x", x="[1/2, 3/2]", digits=3).attained is not True


def test_tied_minima_are_all_kept():
    best = mx.minimize("1 + (x**2 - 2)**2", x="[-3, 2]")
    first, second = (place["x"] for place in best.places)
    assert holds(first, -math.sqrt(2), 15)
    assert holds(second, math.sqrt(2), 15)
    assert first in best.at["x"]
    assert second in best.at["x"]
    assert "one or more of" in str(best)
    assert holds(mx.minimize("1 + (x**2 - 2)**2 - x/1e20", x="[-3, 2]").at["x"], math.sqrt(2), 15)


def test_a_flat_formula_has_its_whole_range_as_place():
    best = mx.minimize("pi_has_optimum + pi_no_optimum", beta=0, mu="(0, 1/2]", **GA)
    assert (best.value, best.attained) == (1, True)
    assert mx.Interval(0, "1/2") in best.at["mu"]
    assert repr(mx.minimize("x - x + 1", x="[2, 3]").at["x"]) == "Interval([2.00, 3.00])"


@pytest.mark.slow
def test_two_parameters_of_a_model():
    best = mx.maximize("pi_has_optimum", mu="[1/100, 1/2]", w="(0, 1]", digits=6, **GA)
    cold = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=2, mu="1/100", beta="log(1e30)")
    assert holds(
        best.value, float(cold.chain().stationary_distribution().probability("has_optimum")), 6
    )
    assert (best.at["mu"], best.at["w"], best.attained) == (Fraction(1, 100), 0, False)


@pytest.mark.slow
def test_two_variables():
    best = mx.minimize("1 + (x - 1/3)**2 + (y - 2*x)**2", x="[0, 1]", y="(0, 1)", digits=5)
    assert holds(best.at["x"], 1 / 3, 5)
    assert holds(best.at["y"], 2 / 3, 5)
    edge = mx.minimize("x + 1/x + y", x="(0, 3]", y="(0, 1]", digits=5)
    assert holds(edge.at["x"], 1, 5)
    assert (edge.at["y"], edge.attained) == (0, False)


def test_listed_values_are_all_tried():
    best = mx.minimize("gain", let={"gain": "(n - 4)**2 + n*x + 1/x"}, n="1..6", x="(0, 9]")
    assert (best.at["n"], 4 in best.value, Fraction(1, 2) in best.at["x"]) == (4, True, True)
    assert mx.maximize("n*(7 - n)", n="0..7").at == {"n": (3, 4)}


@pytest.mark.parametrize(
    ("formula", "keys", "error", "message"),
    [
        ("1/x", {"x": "(0, 1]"}, NoUniqueAnswerError, "unbounded above as x tends to 0"),
        ("1/(x**2 - 2)", {"x": "[0, 2]"}, UndecidedError, "near x = 1.41421"),
        ("-log(x)", {"x": "(0, 1]"}, UndecidedError, "near x = 0"),
        ("x/x", {"x": "[0, 1]"}, InputError, "At x = 0: .*round"),
        ("sqrt(x)", {"x": "(-1, 1)"}, MarkovError, "x = -"),
        ("x", {"x": "[0, 1]", "y": "[0, 1]"}, InputError, "'y'"),
        ("1/n", {"n": "1..inf"}, InputError, "finitely many"),
        ("x >= 1", {"x": "[0, 1]"}, InputError, "formula"),
        ("x", {"x": "[0, 1]", "digits": 0}, InputError, "digits"),
        ("runtim", {**GA, "beta": 1, "mu": "(0, 1)"}, InputError, "runtime"),
        ("runtime", {**GA, "beta": 1, "mu": "(0, 1)"}, NoUniqueAnswerError, "unbounded above"),
        ("pi_has_optimum", {**GA, "beta": 0, "mu": "(1, 2)"}, InputError, "mu"),
        ("mixing_time", {**GA, "beta": 0, "mu": "(0, 1)"}, UndecidedError, "list points"),
    ],
)
def test_what_has_no_maximum_is_an_error(formula, keys, error, message):
    with pytest.raises(error, match=message):
        mx.maximize(formula, **keys)


def test_the_commands(capsys):
    ea = ["--model", "ea", "--landscape", "onemax", "-L", "2", "--mu", "(0, 1)", "--digits", "6"]
    assert main(["minimize", "runtime", *ea]) == 0
    assert capsys.readouterr().out.startswith("minimum of runtime: 2.95926 at mu = 0.561215\n")
    assert main(["maximize", "x*(1 - x)", "--over", "x=[0, 1]", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["version"], found["kind"], found["attained"]) == (1, "maximum", True)
    assert Fraction(found["value"]["lower"]) <= Fraction(1, 4) <= Fraction(found["value"]["upper"])
    assert float(found["at"]["x"]["decimal"]) == 0.5
    assert main(["maximize", "1/x", "--over", "x=(0, 1]"]) == 2
    assert main(["minimize", "log(x)", "--over", "x=(0, 1]"]) == 3


@pytest.mark.slow
def test_a_minimum_along_two_edges():
    found = mx.minimize("x*y", x="[0, 1]", y="[0, 1]", digits=3)
    assert found.value == 0
    assert all(0 in found.at[name] and 1 in found.at[name] for name in "xy")


def test_an_optimum_over_every_selection_is_refused():
    with pytest.raises(InputError, match="need not lie at an extreme selection"):
        mx.minimize("abs(gap - 1/2)", model="selection", selection="all", M=1, mu="1/10")
