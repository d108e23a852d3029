"""The solver that needs no matrix, on models small enough to solve in other ways too."""

import random
from functools import cache

import numpy as np
import pytest
from flint import arb
from helpers import assert_digits

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    LOOSE_FLOATS,
    RATIONALS,
    Balls,
    FloatsExhausted,
)
from markov_exact.arithmetic.precision import working_precision
from markov_exact.linalg import compiled
from markov_exact.methods import forcing
from markov_exact.models.genetic import operators
from markov_exact.models.genetic.exact_steps import BallStep
from markov_exact.models.genetic.large import (
    contests,
    kernels,
    refinement,
    solver,
    steps,
    stopped,
    stored_step,
)
from markov_exact.models.genetic.large.factored_step import FactoredStep

MODELS = [
    (3, 3, 1e-6, "log(2)"),
    (3, 3, 1e-12, 3),
    (2, 6, 1e-6, "log(1/mu)"),
    (2, 8, 1e-6, 0.1),
    (2, 4, 1e-6, 0),
    (2, 5, 1e-4, "inf"),
    (2, 5, 0.2, 1),
    (2, 5, 0.5, 1),
    (2, 5, 0.99, 1),
    (1, 40, 1e-5, 0.1),
    (2, 4, 1e-6, 1, "one-point"),
    (3, 2, 1e-3, 200, "uniform"),  # its slowest eigenvalues are a conjugate pair
]


def model(L, M, mu, beta, crossover=None):
    return mx.GeneticAlgorithm(random.Random(M).sample(range(10), 2**L), M, mu, beta, crossover)


@cache
def proven(parameters, question, *arguments, digits=30):
    """Return an answer from the matrix in balls, which both kinds of step are held against."""
    return getattr(model(*parameters).chain(), question)(*arguments, digits=digits)


@cache
def exact_masses(parameters):
    operator = operators.MultisetOperator(model(*parameters).law)
    return operator.stationary(np.arange(operator.size), RATIONALS).divided()


@pytest.fixture(params=["factored", "stored"])
def any_step(request, monkeypatch):
    monkeypatch.setattr(solver, "_STORED_IS_FASTER", 0 if request.param == "factored" else 10**6)
    monkeypatch.setattr(solver, "_STORED_ENTRY_SECONDS", 1)


@pytest.mark.parametrize("parameters", MODELS, ids=str)
def test_against_the_stored_chain(any_step, parameters):
    ga = model(*parameters)
    operator, large = operators.MultisetOperator(ga.law), solver.LargeChain(ga.law)
    matrix, columns = (
        operator.dense(LOOSE_FLOATS),
        np.random.default_rng(0).random((operator.size, 3)),
    )
    np.testing.assert_allclose(large.apply(columns, FLOATS, push=True), matrix.T @ columns, 1e-13)
    np.testing.assert_allclose(large.apply(columns, FLOATS, push=False), matrix @ columns, 1e-13)

    pi = proven(parameters, "stationary_distribution")
    firsts = [ga.states[next(ga.multisets.members(b))] for b in range(operator.size)]
    for mass, state, size in zip(large.stationary(), firsts, ga.multisets.sizes, strict=True):
        assert_digits(float(mass), pi[state].lower * size, 11)
    for label, members in ga.labels.items():
        enclosure = large.enclosure(members.blocks)
        assert enclosure.overlaps(pi.probability(label)) and enclosure.is_narrow(9)
        assert (1 - enclosure).overlaps(pi.probability_outside(label))
        assert (1 - enclosure).is_narrow(9)

    gap = large.gap()
    assert gap is not None or parameters[2] > 1e-6
    if gap is not None:
        truth = proven(parameters, "spectral_gap", digits=15)
        assert truth in gap and gap.is_narrow(9)
        assert_digits(float(gap), truth.lower, 10)


@pytest.mark.parametrize("parameters", [MODELS[0], *MODELS[3:]], ids=str)
@pytest.mark.parametrize("label", ["has_optimum", "all_optimal"])
def test_hitting_times_against_the_stored_chain(any_step, parameters, label):
    ga = model(*parameters)
    large, goal = solver.LargeChain(ga.law), ga.labels[label].blocks
    truth = proven(parameters, "hitting_times", label)
    with working_precision(64):
        balls = map(mx.Interval.from_ball, large.hitting_times(goal, Balls(64)))
        for block, (time, ball) in enumerate(
            zip(large.hitting_times(goal, FLOATS), balls, strict=True)
        ):
            expected = truth[ga.states[next(ga.multisets.members(block))]]
            assert_digits(float(time), expected.lower, 11)
            assert ball.overlaps(expected)


def test_hitting_times_where_the_matrix_leaves_the_range_of_floats(monkeypatch):
    def time(**options):
        ga = mx.GeneticAlgorithm(mx.landscapes.onemax(2), 8, 1e-30, 1)
        return ga.chain().hitting_times("all_optimal", **options)[ga.states[0]]

    expected = time(digits=20)
    monkeypatch.delattr(operators.Balls, "matmul")
    assert_digits(time(), expected.lower)


def test_the_bounds_cover_the_rounding_that_recurs():
    """Between two equal wells a leak of a few ulps a step outweighs the residual."""
    ga = mx.GeneticAlgorithm([0, 1, 1, 0], 30, 0.07, 2)
    lower, _, upper = solver.LargeChain(ga.law)._masses()
    first, last = ga.multisets.uniform[[0, -1]]
    assert lower[first] <= upper[last] and lower[last] <= upper[first]


@pytest.mark.parametrize("parameters", [(2, 7, "1/10", 1, "uniform"), (3, 3, 0, "inf")], ids=str)
def test_steps_in_balls_need_no_matrix(parameters):
    law, rng = model(*parameters).law, np.random.default_rng(0)
    with working_precision(100):
        balls, matrix = Balls(100), operators.MultisetOperator(law).dense(Balls(100))
        step, vector = BallStep(law, balls), balls.array(rng.integers(-1, 2, len(matrix)))
        assert all(map(arb.overlaps, step.pull(vector), matrix @ vector))
        assert all(map(arb.overlaps, step.push(vector), vector @ matrix))
        row = step.push(balls.identity(len(matrix))[9])
        assert list(map(arb.is_zero, row)) == list(map(arb.is_zero, matrix[9]))


@pytest.mark.parametrize("parameters", [(3, 4, 0.1, 0.7, "uniform"), (2, 9, "1/3", 1)], ids=str)
def test_float_entries_lie_within_their_stated_error(parameters):
    operator = operators.MultisetOperator(model(*parameters).law)
    with working_precision(100):
        ratios = operator.row(40, Balls(100))[1] / operator.dense(FLOATS)[40]
        assert all(abs(ratio - 1) < operator.float_error < 1e-12 for ratio in ratios)


@pytest.mark.parametrize("push", [True, False])
@pytest.mark.parametrize("kind", [FactoredStep, stored_step.StoredStep])
@pytest.mark.parametrize(
    "parameters",
    [
        (1, 56, "1e-260", 1.1, "uniform"),
        (1, 57, "sqrt(2)/7", 0.3),
        (1, 40, 1e-3, 11),
        (2, 3, 0.99, 90, "one-point"),
    ],
    ids=str,
)
def test_a_step_lies_within_its_stated_errors(parameters, kind, push):
    law = model(*parameters).law
    step = kind(law)
    signs = np.random.default_rng(0).uniform(-1, 1, (step.size, 2))
    columns = np.c_[np.eye(step.size), signs] * 2.0**320
    with working_precision(150), np.errstate(under="ignore"):
        balls = Balls(150)
        matrix = operators.MultisetOperator(law).dense(balls)
        matrix = matrix.T if push else matrix
        truth, sizes = (balls.matmul(matrix, balls.array(x)) for x in (columns, abs(columns)))
        errors = abs(balls.array(step.apply(columns, push=push)) - truth)
        assert (errors < sizes * step.rounding + steps.UNDERFLOW).all()
        pairs = step.apply_precisely(columns, push=push)
        errors = abs(balls.array(pairs.high) + balls.array(pairs.low) - truth)
        assert (errors < sizes * 2.0**-90 + steps.UNDERFLOW).all()
        unscaled = (step.push if push else step.pull)(columns / 2.0**320)
        errors = abs(balls.array(unscaled) - truth / 2.0**320)
        assert (errors < sizes / 2.0**320 * step.rounding + step.underflow(step.size)).all()


@pytest.mark.parametrize("width", [1, 5, 37])
def test_threads_share_the_tiles_of_a_step(monkeypatch, width):
    monkeypatch.setattr(compiled, "thread_count", lambda: 3)
    monkeypatch.setattr(kernels, "_THREADS_PAY_FROM", 0)
    law = mx.GeneticAlgorithm(range(16), 3, 0.1, 0.3).law
    step, matrix = FactoredStep(law), operators.MultisetOperator(law).dense(FLOATS)
    columns = np.random.default_rng(0).random((step.size, width))
    np.testing.assert_allclose(step.push(columns), matrix.T @ columns, 1e-13)
    np.testing.assert_allclose(step.pull(columns), matrix @ columns, 1e-13)


@pytest.mark.parametrize("push", [True, False])
@pytest.mark.parametrize("crossover", [None, "uniform"])
def test_contests_are_solved_in_every_entry(crossover, push):
    """A wrong preconditioner would only cost time, so no answer shows it."""
    law = model(2, 4, 1e-6, 1, crossover).law
    found = contests.Contests(law, law.multisets.uniform, push=push)
    assert [len(set(x)) for x in law.multisets.genomes[found.states]] == [2] * 18
    among = operators.MultisetOperator(law).dense(FLOATS)[np.ix_(found.states, found.states)]
    among, extra = among.T if push else among, found.extra(np.eye(18))
    apart = ~np.eye(18, dtype=bool)
    np.testing.assert_allclose(extra[apart], (among + among @ extra)[apart], 1e-11)


def test_populations_that_are_soon_left_are_no_anchors():
    """The trap and the optimum hold a population. From any other string it soon climbs."""
    ga = mx.GeneticAlgorithm([0, *(9 - 2 * g.bit_count() for g in range(1, 16))], 5, 0.05, 2)
    anchors = set(solver.LargeChain(ga.law)._excursions.stops)
    assert anchors == set(ga.multisets.uniform[[0, -1]])


@pytest.mark.parametrize("parameters", [MODELS[3], MODELS[6], *MODELS[8:]], ids=str)
def test_a_residual_in_double_doubles_proves_more(any_step, monkeypatch, parameters):
    monkeypatch.setattr(stopped.StoppedSums, "bounds", property(lambda x: x.precise_bounds))
    ga = model(*parameters)
    large, goal = solver.LargeChain(ga.law), ga.labels["all_optimal"].blocks
    pi = proven(parameters, "stationary_distribution")
    times = proven(parameters, "hitting_times", "all_optimal")
    with working_precision(64):
        balls = list(map(mx.Interval.from_ball, large.hitting_times(goal, Balls(64))))
    for block, size in enumerate(ga.multisets.sizes):
        state = ga.states[next(ga.multisets.members(block))]
        mass = large.enclosure(np.array([block]))
        assert mass.overlaps(pi[state] * size) and mass.is_narrow(12)
        assert balls[block].overlaps(times[state])


def test_a_law_with_no_likely_state_is_proved():
    """Each of 2**20 populations is as likely as any other, so excursions are long."""
    ga = mx.GeneticAlgorithm(range(16), 5, 0.5, 1)
    enclosure = ga.stationary_enclosure("all_optimal")
    assert enclosure.overlaps(mx.Interval(2.0**-20)) and enclosure.is_narrow(10)


def test_the_gap_of_a_rule_that_cycles(monkeypatch):
    """The slowest eigenvalue is near -1, and the cycle passes between the uniform populations."""

    def alternate(parents):
        if set(parents) == {"11"}:
            return ["11"]
        return ["01", "10"] if sum(a == b for a, b in parents) >= 3 else ["00"]

    expected = mx.GeneticAlgorithm([0] * 4, 5, 0.008, 0, alternate).chain().spectral_gap(digits=12)
    monkeypatch.setattr(operators, "_BALLS_UP_TO", 0)
    chain = mx.GeneticAlgorithm([0] * 4, 5, 0.008, 0, alternate).chain()
    with forcing(radius="model"), pytest.raises(mx.FloatRangeError):
        chain.spectral_gap()  # the slow moves alone would give a wrong one
    assert_digits(chain.spectral_gap(), expected.lower)


def test_the_bounds_notice_a_wrong_solution(monkeypatch):
    right, rng = stopped.StoppedSums.first_guess, np.random.default_rng(0)

    def wrong(self, source):
        return right(self, source) * (1 + 1e-7 * rng.random(source.shape))

    monkeypatch.setattr(stopped.StoppedSums, "first_guess", wrong)
    monkeypatch.setattr(stopped.StoppedSums, "correction", lambda _, residual, *__: 0 * residual)
    ga = model(2, 5, 1e-6, 1)
    large = solver.LargeChain(ga.law)
    truth = ga.chain().stationary_distribution(digits=30).probability("all_optimal")
    assert truth in large.enclosure(ga.labels["all_optimal"].blocks)
    with pytest.raises(FloatsExhausted):
        large.stationary()


def test_entries_below_the_range_of_floats():
    ga = mx.GeneticAlgorithm([1, 0], 120, 1e-6, 4)
    floats, proven = (ga.chain().stationary_distribution(digits=x) for x in (None, 12))
    for ones in range(121):
        state = "|".join("1" * ones + "0" * (120 - ones))
        assert_digits(floats[state], proven[state].lower)
    assert floats["|".join("0" * 120)] == 0


def test_a_neutral_population_has_the_wright_fisher_gap():
    chain = mx.GeneticAlgorithm([0, 0], 400, 1e-9, 0).chain()
    assert_digits(chain.spectral_gap(), 2e-9)
    pi = chain.stationary_distribution()
    assert_digits(pi["|".join("0" * 400)], pi["|".join("1" * 400)])


def test_the_public_methods_go_without_the_matrix(monkeypatch):
    expected = model(3, 3, "1e-6", "log(2)").chain().stationary_distribution()
    monkeypatch.setattr(operators, "STORED_UP_TO", 0)
    monkeypatch.setattr(solver, "_STORED_IS_FASTER", 0)
    monkeypatch.setattr(solver, "_STORED_ENTRY_SECONDS", 1)
    monkeypatch.delattr(operators.Generation, "rows")
    ga = model(3, 3, "1e-6", "log(2)")
    chain, truth = ga.chain().to_float(), expected.probability("has_optimum")
    assert_digits(chain.stationary_distribution().probability("has_optimum"), truth)
    assert truth in chain.stationary_distribution(digits=8).probability("has_optimum")
    assert truth in ga.stationary_enclosure()
    with forcing(radius="model"):
        assert chain.spectral_gap() > 0
    proven = chain.stationary_distribution(digits=20).probability("has_optimum")
    assert truth in proven and proven.is_narrow(19)


@pytest.mark.parametrize("parameters", [(2, 8, 0.01, 1, "uniform"), (2, 9, 1e-60, "inf")], ids=str)
def test_laws_step_without_the_matrix(monkeypatch, parameters):
    def laws(**options):
        chain = model(*parameters).chain()
        optimal = chain.labels["has_optimum"]
        start = next(x for x in (chain.states[0], chain.states[-1]) if x not in optimal)
        law = chain.propagate(start, 6, **options)
        arrivals = chain.hitting_time_distribution("has_optimum", start, 6, **options)
        return [*arrivals, *(law[state] for state in chain.states[:: 4**7 + 5])]

    expected = laws(digits=15)
    monkeypatch.setattr(operators, "STORED_UP_TO", 0)
    monkeypatch.setattr(solver, "_STORED_IS_FASTER", 0)
    monkeypatch.setattr(solver, "_STORED_ENTRY_SECONDS", 1)
    monkeypatch.setattr(FactoredStep, "estimate_seconds", lambda _: 1e-6)
    monkeypatch.delattr(operators.Generation, "rows")
    for found, interval in zip(laws(), expected, strict=True):
        assert_digits(found, interval.lower, 12)


def test_steps_are_not_costed_as_a_matrix():
    """With no selection a bit forgets its start at the rate 2 mu, so the ends become alike."""
    ga = mx.GeneticAlgorithm(range(16), 5, 0.05, 0)
    with mx.time_limit(30):
        law = ga.chain().propagate(ga.states[0], 300)
    assert_digits(law[ga.states[0]], law[ga.states[-1]])


@pytest.mark.slow
@pytest.mark.parametrize(("L", "M"), [(4, 6), (2, 50), (1, 2000)])
def test_reach_on_a_flat_landscape(L, M):
    """With no selection the gap is 2 mu, and each genome has the same share."""
    ga = mx.GeneticAlgorithm(range(2**L), M, 1e-6, 0)
    pi = ga.chain().stationary_distribution()
    assert_digits(pi[ga.states[0]], pi[ga.states[-1]])
    assert_digits(ga.chain().spectral_gap(), 2e-6)
    assert_digits(ga.stationary_enclosure("all_optimal"), pi[ga.states[0]], 6)


@pytest.mark.parametrize(
    "parameters",
    [
        (3, 3, "1/10", "log(2)"),
        (2, 7, "0.99", "log(3)", "uniform"),
        (3, 3, "1/7", "inf", "one-point"),
    ],
    ids=str,
)
def test_refined_balls_hold_the_exact_law(any_step, parameters):
    law, truth = model(*parameters).law, exact_masses(parameters)
    with working_precision(200):
        masses = solver.LargeChain(law).refined(200)
        balls = masses / masses.sum()
    for ball, mass in zip(balls, truth, strict=True):
        found = mx.Interval.from_ball(ball)
        assert found.low <= mass <= found.high and found.is_narrow(45)


def test_a_stored_matrix_may_be_iterated_on(monkeypatch):
    law = model(3, 3, 1e-3, 1, "uniform").law
    expected = solver.LargeChain(law).stationary()
    monkeypatch.setattr(stored_step, "_FACTORED_UP_TO", 0)
    np.testing.assert_allclose(solver.LargeChain(law).stationary(), expected, 1e-10)


def test_refinement_follows_the_symmetries(monkeypatch):
    def law():
        ga = mx.GeneticAlgorithm(mx.landscapes.onemax(3), 4, "1/10", 1)
        return ga.chain().stationary_distribution(digits=25)["001|011|111|111"]

    expected = law()
    monkeypatch.setattr(operators, "_REFINED_FROM", 0)
    monkeypatch.setattr(refinement, "cost", lambda *_: (0, 0))
    monkeypatch.delattr(operators.Generation, "rows")
    assert law().overlaps(expected)


def test_weights_below_the_range_of_floats_leave_an_enclosure():
    ga = model(3, 3, "1/10", 1000, "uniform")
    truth = ga.chain().stationary_distribution(digits=30).probability("has_optimum")
    assert ga.stationary_enclosure().overlaps(truth)


@pytest.mark.parametrize(
    "parameters",
    [
        (mx.landscapes.onemax(3), 6, "mu", "-log(w)"),
        ([3, 1, 4, 1, 5, 9, 2, 6], 6, "mu", "log(2)"),
        ([1, 0], 3000, "1/10", "log(2)"),
    ],
)
def test_a_hopeless_solve_is_refused_before_its_matrix_is_built(monkeypatch, parameters):
    monkeypatch.delattr(operators.Generation, "rows")
    with pytest.raises(mx.TooLargeError):
        mx.GeneticAlgorithm(*parameters).chain().stationary_distribution()


@pytest.mark.parametrize(
    ("parameters", "way_out"),
    [
        ((2, 120, 0.01, 1), "smaller"),
        ((3, 22, 0.01, 1, "uniform"), "sample"),
        ((3, 18, "1/100", "log(2)"), "to_float"),
        ((3, 18, "1/100", 1), "digits=8"),
        ((3, 18, 0.0, 1), "0 < mu < 1"),
    ],
    ids=str,
)
def test_hitting_times_out_of_reach_are_refused_with_the_way_out(parameters, way_out):
    with mx.time_limit(60), pytest.raises(mx.TooLargeError, match=way_out):
        model(*parameters).chain().hitting_times("has_optimum")


def test_moves_too_rare_for_floats_are_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(operators, "STORED_UP_TO", 0)
    chain = mx.GeneticAlgorithm([0, 2, 3, 1], 8, 1e-200, 20).chain()
    for ask in (chain.stationary_distribution, lambda: chain.hitting_times("all_optimal")):
        with pytest.raises(mx.FloatRangeError, match="too rarely"):
            ask()


def test_at_rate_one_half_selection_leaves_no_trace():
    chain = mx.GeneticAlgorithm([10**6, 0], 3, "1/2", 1).chain()
    assert chain.dobrushin_coefficient().upper == 0


def test_an_enclosure_past_the_range_of_floats():
    ga = mx.GeneticAlgorithm([3, 1, 4, 1, 5, 0, 2, 6], 3, 1e-300, "log(2)")
    limit = ga.with_parameters(mu="1e-20").chain().stationary_distribution()
    assert_digits(ga.stationary_enclosure(), limit.probability("has_optimum"), 12)
