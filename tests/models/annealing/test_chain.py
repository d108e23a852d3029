"""The annealer's chain at one temperature."""

import math
import pickle
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from helpers import GOLDEN, assert_digits, fraction, random_rows, slow
from reference_annealer import exact_matrix, float_energies, float_matrix

import markov_exact as mx
from markov_exact import landscapes
from markov_exact.arithmetic.arithmetics import FLOATS, LOOSE_FLOATS, Balls
from markov_exact.arithmetic.precision import working_precision
from markov_exact.models.annealing import SimulatedAnnealing, Threshold

RULES = ["metropolis", "barker"]


@pytest.mark.parametrize(
    "case", [case for case in GOLDEN if case["inputs"]["kind"] in RULES], ids=lambda x: x["name"]
)
def test_golden(case):
    given, results = case["inputs"], case["results"]
    chain = SimulatedAnnealing(given["energy"], f"-log({given['w']})", given["kind"]).chain()
    pi = chain.stationary_distribution()
    assert dict(pi) == {state: fraction(p) for state, p in results["stationary"].items()}
    assert pi.probability("optimal") == fraction(results["pi_all_optimal"])
    assert chain.dobrushin_coefficient() == fraction(results["dobrushin"])
    assert_digits(chain.slem(digits=36), results["slem"], 35)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(4))
def test_every_proposal_against_the_literal_matrix(rule, seed):
    rng, mu = random.Random(seed), Fraction(seed, 3)
    energies, Q = [rng.randint(-2, 2) for _ in range(8)], random_rows(rng, 8, density=0.5)
    for options, proposal in [
        ({}, None),
        ({"mu": mu}, lambda x, y: mu ** (h := (x ^ y).bit_count()) * (1 - mu) ** (3 - h)),
        ({"proposal": Q}, lambda x, y: Q[x][y]),
        ({"proposal": lambda s: [s[::-1], "000"]}, _either),
    ]:
        chain = SimulatedAnnealing(energies, "log(3/2)", rule, **options).chain()
        expected = exact_matrix(energies, "2/3", rule, proposal)
        assert np.array_equal(chain.matrix(), expected)
        assert len(chain.transitions()) == np.count_nonzero(expected)
        plain = mx.MarkovChain(expected.tolist(), chain.states)
        assert chain.stationary_distributions() == plain.stationary_distributions()
        assert chain.period() == plain.period()


def _either(x, y):
    return Fraction((int(f"{x:03b}"[::-1], 2) == y) + (y == 0), 2)


def test_kinds_of_number():
    def leaving(**options):
        return SimulatedAnnealing([0, 2], **options).chain().matrix()[0, 1]

    assert leaving(temperature="1/log(2)") == Fraction(1, 4)
    assert leaving(beta="-log(w)") == sympy.Symbol("w") ** 2
    assert leaving(beta="log(1/mu)", mu="1/3") == Fraction(1, 27)
    assert_digits(leaving(beta=1), "0.13533528323661269189", 15)
    assert isinstance(leaving(temperature=2.0), float)
    assert leaving(beta=1e6) == 0.0


@pytest.mark.parametrize(("rule", "level"), [("metropolis", 1), ("barker", 0.5), ("threshold", 1)])
def test_zero_temperature_is_the_limit(rule, level):
    matrix = SimulatedAnnealing([1, 1, 0, 5], temperature=0, rule=rule).chain().matrix()
    assert matrix[0].tolist() == [(1 - level) / 2, level / 2, 0.5, 0]
    assert matrix[2].tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("temperature", ["0.3", 0.3, "3/10 - 1e-40", "sqrt(2)**2 * 3/20"])
def test_a_threshold_is_decided_exactly(temperature):
    accepts = temperature in ("0.3", "sqrt(2)**2 * 3/20")  # the float 0.3 is below 3/10
    sa = SimulatedAnnealing([0, "0.3"], temperature=temperature, rule=Threshold(1))
    assert sa.chain().matrix()[0, 1] == accepts
    assert sa.run(1, "0").final["1"] == accepts


@pytest.mark.parametrize("scale", ["1e-100", "3/7", "1e100"])
@pytest.mark.parametrize("temperature", ["1e-180", "1/3", "1e180"])
def test_a_sample_decides_a_threshold_exactly(scale, temperature):
    ceiling, rule = Fraction(scale) * Fraction(temperature), Threshold(scale)
    for excess in map(Fraction, ("-1/2", "-1e-10", "0", "1e-30", "1e-10", "1e-8")):
        sa = SimulatedAnnealing([0, ceiling * (1 + excess)], temperature=temperature, rule=rule)
        assert sa.sample(1, 1, seed=0, start="0").probability(["1"]).count == (excess <= 0)


def test_the_article_rule_is_rounded_barker():
    for rise in np.arange(0, 8, 0.05):
        sa = SimulatedAnnealing([0, rise], temperature=1.7, rule="threshold")
        assert sa.chain().matrix()[0, 1] == (round(1 / (1 + math.exp(rise / 1.7)), 2) >= 0.05)


@pytest.mark.parametrize("L", [2, 15])
def test_the_diagonal_does_not_cancel(L):
    operator = SimulatedAnnealing(landscapes.onemax(L), 1e-30).chain().operator
    top = np.zeros(2**L)
    top[-1] = 1
    assert_digits(operator.push(top, FLOATS)[-1], 1e-30)


UNSTORED = {
    "whole": (landscapes.nk(16, 3), 9.1, None),
    "cold": (landscapes.nk(15, 3), 4000.1, None),
    "floats": (mx.Landscape.from_qubo(np.random.default_rng(0).normal(size=(15, 15))), 0.7, None),
    "multi-flip": (landscapes.leading_ones(9), 0.7, 0.2),
}


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        *((name, "metropolis") for name in UNSTORED),
        *(slow("whole", "barker"), slow("cold", "barker")),
        *(("floats", "barker"), ("multi-flip", "barker")),
        *(slow(name, "threshold") for name in UNSTORED),
    ],
)
def test_steps_without_a_matrix(name, rule):
    E, beta, mu = UNSTORED[name]
    operator = SimulatedAnnealing(E, beta, rule, mu=mu).chain().operator
    matrix = float_matrix(float_energies(E), beta, rule, mu)
    values = np.random.default_rng(1).random((operator.size, 2))
    assert np.allclose(operator.pull(values, LOOSE_FLOATS), matrix @ values, 1e-11, 1e-15)
    assert np.allclose(operator.push(values, LOOSE_FLOATS), matrix.T @ values, 1e-11, 1e-15)
    columns, row = operator.row(77, LOOSE_FLOATS)
    assert np.allclose(
        np.bincount(columns, row, operator.size), matrix[[77]].toarray(), 1e-11, 1e-15
    )
    assert not operator.problem._moves


@pytest.mark.parametrize(
    ("exponent", "rule"),
    [*((k, rule) for k in (10, 33) for rule in RULES), (60, "metropolis"), slow(60, "barker")],
)
def test_a_cold_step_keeps_its_digits(rule, exponent):
    """Bits are independent here, and the spread is far past what a float factor could hold."""
    rises = [Fraction(k, 7) for k in (0, 1, 5, 40, 333, 4000)] + [2**exponent] * 9
    E = mx.Landscape.from_qubo({(i, i): rise for i, rise in enumerate(rises)})
    operator, start = SimulatedAnnealing(E, 1.0, rule).chain().operator, 2**9 - 1
    law = operator.push(np.eye(1, 2**15, start)[0], LOOSE_FLOATS)
    for bit, rise in enumerate(rises[:6]):
        factor = mpmath.exp(-mpmath.mpf(rise.numerator) / rise.denominator)
        chance = factor if rule == "metropolis" else factor / (1 + factor)
        assert_digits(law[start + 2 ** (14 - bit)], chance / 15, 11)
    assert law.sum() == pytest.approx(1, abs=1e-14)
    once = operator.float_step().kernel.push_once(np.eye(1, 2**15, start)[0])
    assert np.abs(once - law).sum() < 1e-14


@pytest.mark.parametrize("rule", RULES)
def test_float_weights_are_within_their_bound(rule):
    operator = (
        SimulatedAnnealing(landscapes.nk(4, 2), "900*log(3)", rule, mu="1/7").chain().operator
    )
    with working_precision(200):
        true = operator.dense(Balls(200))
        errors = abs(true - operator.dense(LOOSE_FLOATS)) - true * operator.float_error
        assert all(error < 1e-290 for error in errors.flat)


def test_a_step_on_more_levels_than_the_cache_holds():
    energies = np.random.default_rng(4).normal(size=2**18)
    operator = SimulatedAnnealing(energies, 0.5).chain().operator
    matrix, values = float_matrix(energies, 0.5, "metropolis"), np.abs(energies)
    assert np.allclose(operator.pull(values, FLOATS), matrix @ values, 1e-11, 1e-15)
    assert np.allclose(operator.push(values, FLOATS), matrix.T @ values, 1e-11, 1e-15)


def test_large_chains_answer_through_levels_and_orbits():
    chain = SimulatedAnnealing(landscapes.onemax(18), "log(2)").chain()
    assert chain.stationary_distribution().probability("optimal") == Fraction(2, 3) ** 18
    onward = []  # the expected steps from k ones to k + 1
    for k in range(18):
        onward.append((18 + Fraction(k, 2) * (onward[-1] if k else 0)) / (18 - k))
    assert chain.hitting_times("optimal")["0" * 18] == sum(onward)
    with mpmath.workdps(30):
        cold = SimulatedAnnealing(landscapes.onemax(18), 100.0).chain().stationary_distribution()
        assert_digits(cold["0" * 6 + "1" * 12], mpmath.exp(-600))


def test_the_heat_bath_gap_of_the_ising_lattice():
    beta = math.log(1 + math.sqrt(2)) / 2
    chain = SimulatedAnnealing(landscapes.ising_lattice(3), beta, "barker").chain()
    assert_digits(chain.slem(), "0.997409385126009")


@pytest.mark.parametrize("beta", ["log(3)", "inf"])
def test_the_heat_bath_matrix_is_singular(beta):
    chain = SimulatedAnnealing([3, 0, 1, 1, 2, 5, 0, 4], beta, "barker").chain()
    parity = np.array([(-1) ** x.bit_count() for x in range(8)])
    assert chain.operator.known_nullity == 1 and not (parity @ chain.matrix()).any()


def test_models_and_chains_pickle():
    sa = SimulatedAnnealing([1, 2, 0, 3], "log(2)", proposal=lambda s: [s[::-1], "01"])
    assert np.array_equal(pickle.loads(pickle.dumps(sa.chain())).matrix(), sa.chain().matrix())
    assert repr(pickle.loads(pickle.dumps(sa))) == repr(sa)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"beta": 1, "temperature": 1},
        {"beta": -1},
        {"temperature": -1},
        {"beta": 1, "rule": "metro"},
        {"beta": "b", "rule": "threshold"},
        {"beta": 1, "mu": 2},
        {"beta": 1, "proposal": "multi-flip"},
        {"beta": 1, "proposal": "swap"},
        {"beta": 1, "proposal": [[1]]},
        {"beta": 1, "proposal": lambda s: ["2"]},
        {"beta": "n"},
    ],
)
def test_bad_input(options):
    with pytest.raises(mx.InputError):
        SimulatedAnnealing([0, 1], **options).chain()


@pytest.mark.parametrize("L", [4, 10, 11, 14])
@pytest.mark.parametrize("as_table", [False, True])
def test_a_symbolic_runtime_uses_the_symmetry_at_every_size(L, as_table):
    table = [L - x.bit_count() for x in range(2**L)]
    model = SimulatedAnnealing(table if as_table else landscapes.onemax(L), "-log(q)")
    found = model.chain().hitting_times("optimal")["0" * L]
    # A birth-death chain: the time to gain a one follows from the time to regain the last.
    q, step, total = Fraction(1, 3), 0, 0
    for ones in range(L):
        step = (L + ones * q * step) / (L - ones)
        total += step
    assert found.subs(dict.fromkeys(found.free_symbols, sympy.Rational(q))) == total
