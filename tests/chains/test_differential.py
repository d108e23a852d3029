"""Every analysis, by independent routes that must agree."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import flint
import mpmath
import numpy as np
import pytest
import sympy
from chains import passage_reference as textbook
from chains.hard_families import FAMILIES, Textbook, distance, normalized
from helpers import assert_digits, random_rows, slow
from reference import oracle

import markov_exact as mx
from markov_exact.errors import FloatRangeError, NoUniqueAnswerError

each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
each_seed = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
SIMPLE = (
    *("slem", "spectral_gap", "relaxation_time", "kemeny_constant", "mean_return_times"),
    *("hopf_kappa", "hopf_bound", "hopf_gap", "birkhoff_coefficient", "birkhoff_gap"),
    *("dobrushin_coefficient", "overlap", "doeblin_coefficient", "smallest_entry"),
    *("largest_entry", "absorption_times", "stationary_distribution", "period", "mixing_time"),
)
IN_STATE_ORDER = (
    *("stationary_distributions", "absorption_probabilities", "absorbing_fundamental_matrix"),
    *("ergodic_fundamental_matrix", "matrix", "generator", "hamiltonian", "eigenvalues"),
)


def numbers(result):
    """Flatten any result; a mapping goes by its sorted keys."""
    if hasattr(result, "keys"):
        return [result[state] for state in sorted(result)]
    if isinstance(result, complex | mx.ComplexInterval):
        return [abs(result)]
    if isinstance(result, list | np.ndarray):
        return [number for part in result for number in numbers(part)]
    return [result]


def assert_right(call, expected, digits):
    """Check each number by the promise for its own type."""
    expected = numbers(expected)
    try:
        found = numbers(call())
    except FloatRangeError:
        assert any(10**308 < abs(value) < math.inf for value in expected)
        return
    for result, value in zip(found, expected, strict=True):
        if isinstance(result, mx.Interval):
            assert result.is_narrow(digits or 15)
            assert result.overlaps(value) if isinstance(value, mx.Interval) else value in result
        elif isinstance(result, float) and value != math.inf:
            assert_digits(result, getattr(value, "midpoint", value))
        else:
            assert result == (sympy.Rational(value) if isinstance(result, sympy.Expr) else value)


def rational_cases(book):
    """Yield a method's name, its arguments and its value, where that is a rational function."""
    rows, last = book.rows, book.size - 1
    rewards = [state % 4 - 1 for state in range(book.size)]
    laws = [book.limit(members[0]) for members in book.closed]
    yield "stationary_distributions", (), laws
    yield "mean_return_times", (), [1 / mass if mass else math.inf for mass in sum(laws)]
    yield "limit_distribution", (0,), book.limit(0)
    yield "propagate", (0, 5), book.power(5)[0]
    yield "hitting_probabilities", ([last],), textbook.hitting_probabilities(rows, [last])
    yield "forward_committor", ([0], [last]), textbook.hitting_probabilities(rows, [last], [0])
    yield "hitting_times", ([last],), book.hitting_times([last])
    yield "hitting_time_variances", ([last],), book.variances([last])
    yield "expected_rewards", (rewards, [last]), textbook.accumulated(rows, [last], rewards)
    yield "absorbing_fundamental_matrix", (), textbook.visits(rows, book.transient)
    ends = [textbook.hitting_probabilities(rows, members) for members in book.closed]
    yield "absorption_probabilities", (), ends
    if book.law is not None:
        yield "ergodic_fundamental_matrix", (), book.fundamental
        change = book.law[0] * (book.fundamental[last] - book.fundamental[1])
        yield "stationary_derivative", ({0: {last: 1, 1: -1}},), change
    if book.is_irreducible:
        yield "kemeny_constant", (), np.trace(book.fundamental) - 1


def extremal_cases(book):
    yield "hopf_kappa", (), book.kappa()
    yield "dobrushin_coefficient", (), book.dobrushin()
    yield "overlap", (), 1 - book.dobrushin()
    yield "doeblin_coefficient", (), book.rows.min(axis=0).sum()
    if book.law is not None:
        yield "conductance", (), book.conductance()
        yield "distance_to_stationarity", ([0, 1, 6],), [book.distance(n) for n in (0, 1, 6)]
        yield "distance_to_stationarity", (3, 1), distance(book.power(3)[1], book.law)


def method(chain, name):
    options = {"time_average": True} if name == "limit_distribution" else {}
    return partial(getattr(chain, name), **options)


def check_against_the_textbook(rows, chains):
    book = Textbook(rows)
    cases = [*rational_cases(book), *extremal_cases(book)]
    for chain, digits in chains:
        for name, arguments, expected in cases:
            assert_right(partial(method(chain, name), *arguments, digits=digits), expected, digits)


@each_family
@each_seed
def test_hard_chains_in_every_kind_of_number(family, seed):
    rng = random.Random(f"{family.__name__} {seed}")
    rows = normalized(family(rng, rng.randint(4, 6)))
    forms = {"rational": None, "sparse": None, "float": None, "sparse float": 25, "irrational": 40}
    chains = [(textbook.build(rows.tolist(), form), digits) for form, digits in forms.items()]
    check_against_the_textbook(rows, chains)

    floats = rows.astype(float)  # another chain: it stands for its binary values
    sparse = textbook.build(floats.tolist(), "sparse")
    chains = [(mx.MarkovChain(floats), None), (sparse, None), (sparse, 12)]
    check_against_the_textbook(normalized(floats), chains)


@each_family
@each_seed
def test_gaps_of_hard_chains(family, seed):
    floats = normalized(family(random.Random(seed), 4)).astype(float)
    chain, slem = mx.MarkovChain(floats), Textbook(normalized(floats)).slem(digits=400)
    margin = Fraction(1, 10**380)
    for call, value in ((chain.slem, slem), (chain.spectral_gap, 1 - slem)):
        known = mx.Interval(value - margin, value + margin)
        assert_right(partial(call, digits=30), known, 30)
        assert_right(call, known, None)


@pytest.mark.parametrize("seed", range(4))
def test_symbolic_answers_take_the_rational_values(seed):
    rng, t, point = random.Random(seed), sympy.Symbol("t"), Fraction(2, 7)
    one, other = (np.array(random_rows(rng, 4, density=0.4)) for _ in range(2))
    chain = mx.MarkovChain(sympy.Matrix(one) * t + sympy.Matrix(other) * (1 - t))
    for name, arguments, expected in rational_cases(Textbook(one * point + other * (1 - point))):
        formulas = numbers(method(chain, name)(*arguments))
        values = [x if x == math.inf else x.subs(t, point) for x in formulas]
        assert_right(values.copy, expected, None)


def questions(start, target, other, names):
    """Return analyses, as functions of a chain, that name states but not their positions."""
    calls = [(name,) for name in names] + [
        ("hitting_probabilities", target),
        ("hitting_times", target),
        ("hitting_time_variances", target),
        ("hitting_time_distribution", target, start, 3),
        ("hitting_time_distribution", target, mx.UNIFORM, 2),
        ("expected_rewards", {start: 2, other[0]: "-1/3"}, target),
        ("forward_committor", other, target),
        ("backward_committor", other, target),
        ("limit_distribution", start),
        ("limit_distribution", mx.UNIFORM),
        ("stationary_derivative", {start: {target[0]: 1, other[0]: -1}}),
        *(("propagate", start, steps) for steps in (0, 1, 4)),
        ("evolve", start, "3/2"),
        ("distance_to_stationarity", [0, 1, 3]),
        ("distance_to_stationarity", [0, 1, 3], start),
        ("mixing_time", "999/1000"),
    ]
    return [lambda chain, call=call: getattr(chain, call[0])(*call[1:]) for call in calls]


def assert_same_answers(chains, exact, asked):
    for ask in asked:
        try:
            expected = ask(exact)
        except NoUniqueAnswerError:
            for chain in chains:
                with pytest.raises(NoUniqueAnswerError):
                    ask(chain)
        else:
            for chain in chains:
                assert_right(partial(ask, chain), expected, 14)


@pytest.mark.parametrize(
    "family",
    [slow(x) if x.__name__ in ("nearly_periodic", "scattered") else x for x in FAMILIES],
    ids=lambda family: family.__name__,
)
@pytest.mark.parametrize("seed", [1, *(pytest.param(k, marks=pytest.mark.slow) for k in (0, 2))])
def test_relabelling_changes_nothing(family, seed):
    rng = random.Random(seed + 100)
    rows = normalized(family(rng, 5))
    order = rng.sample(range(len(rows)), len(rows))
    shuffled = mx.MarkovChain(rows[np.ix_(order, order)].tolist(), states=order)
    asked = questions(1, [0], [2], (*SIMPLE, "tree_weights", "conductance"))
    assert_same_answers([shuffled, shuffled.to_float()], mx.MarkovChain(rows.tolist()), asked)


@pytest.mark.parametrize("mu", ["0", "1/2", "1", "1/10"])
@pytest.mark.parametrize(
    ("energies", "target", "crossover"),
    [
        ([2, 1, 1, 0], "01|11", None),
        slow([0, 0, 0, 0], "10|01", "one-point"),
        slow([2, 1, 1, 0], "01|11|00", None),
        slow([1, 3, 0, 2], "01|11|00", "one-point"),
    ],
)
def test_a_reduced_model_equals_its_full_matrix(energies, target, crossover, mu):
    M, energy = target.count("|") + 1, dict(zip(oracle.genomes(2), energies, strict=True))
    states, columns = oracle.ga_matrix(2, M, energy, mu, "1/2", crossover)
    full = mx.MarkovChain(columns, states=states, convention="columns")
    model = mx.GeneticAlgorithm(mx.Landscape(energy), M, mu=mu, beta="log(2)", crossover=crossover)
    asked = questions(states[6], [target], [states[3], states[-1]], SIMPLE + IN_STATE_ORDER)
    assert_same_answers([model.chain(), model.chain().to_float()], full, asked)
    assert model.chain().is_reversible() == full.is_reversible()


def test_threads_and_the_callers_precision_are_left_alone():
    rows = normalized(FAMILIES[0](random.Random(1), 10)).tolist()
    names = ("spectral_gap", "eigenvalues", "kemeny_constant", "stationary_distribution")
    jobs = [(name, digits) for digits in (5, 60, 20) for name in names]

    def ask(chain, job):
        return numbers(getattr(chain, job[0])(digits=job[1]))

    expected = [ask(mx.MarkovChain(rows), job) for job in jobs]
    with flint.ctx.workprec(7), mpmath.workdps(3), ThreadPoolExecutor(4) as pool:
        found = list(pool.map(partial(ask, mx.MarkovChain(rows).to_float()), jobs))
        assert (flint.ctx.prec, mpmath.mp.dps) == (7, 3)
    for result, value, (_, digits) in zip(found, expected, jobs, strict=True):
        assert_right(result.copy, value, digits - 1)
