"""Each way to advance a law, forced by name on hard families, against ball arithmetic."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, arb_mat
from helpers import assert_digits
from scipy.sparse import csr_array
from scipy.stats import binom

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import FLOATS, Balls, FloatsExhausted
from markov_exact.arithmetic.expression import ONE
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.passage.passage_law import _float_arrivals
from markov_exact.chains.states import NumberedStates
from markov_exact.chains.transient.advance import Advance
from markov_exact.chains.transient.continuous import evolve, means_at
from markov_exact.chains.transient.propagation import ADVANCE, advanced
from markov_exact.linalg.powers.fixed_point import FloatFloors, LimbFloors
from markov_exact.linalg.powers.rounded_laws import LIFT
from markov_exact.linalg.powers.split_laws import SplitLaws, _carried
from markov_exact.linalg.rounding.bounded import Bounded
from markov_exact.linalg.rounding.short_sums import sums_agree
from markov_exact.methods import forcing

BALLS = Balls(400)


def wells(link, size=4):
    """Three groups that mix quickly within, and seldom meet."""
    rng = np.random.default_rng(1)
    inside = np.kron(np.eye(3), np.ones((size, size)))
    return rng.random(inside.shape) * np.where(inside, 1, link)


def band(size, up, down):
    return csr_array(np.eye(size) + up * np.eye(size, k=1) + down * np.eye(size, k=-1))


def wild(seed):
    rng = np.random.default_rng(seed)
    return 10.0 ** -rng.uniform(0, 40, (9, 9)) * (rng.random((9, 9)) < 0.4) + np.eye(9)


FAMILIES = {
    "wells": wells(1e-9),
    "wild": wild(2),
    "underflowing": binom.pmf(np.arange(13), 12, np.geomspace(1e-27, 0.5, 13)[:, None]),
    "drifting": band(14, 1e-30, 0.7),
    "absorbing": np.triu(wells(1e-3)),
    "periodic": np.kron(np.roll(np.eye(3), 1, axis=1), wells(0.1, 1)),
}


def assert_close(floats, balls):
    for found, true in zip(np.ravel(floats).tolist(), balls, strict=True):
        assert abs(true - found) < true * 8e-10 + 5e-324


def chain_of(name):
    operator = mx.MarkovChain(FAMILIES[name], normalize=True).operator
    with working_precision(BALLS.bits):
        return operator, arb_mat(operator.dense(BALLS).tolist()), np.eye(1, operator.size)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    ("method", "steps"),
    [
        ("float stepping", [0, 1, 2, 90]),
        ("sharp stepping", [1, 90]),
        ("float squaring", [0, 1, 77, 30_001]),
        ("sliced squaring", [3, 10**6 + 1, 10**9, 10**16 + 1]),
    ],
)
def test_each_float_method_in_steps(method, steps, name):
    operator, matrix, law = chain_of(name)
    with forcing(advance=method):
        found = advanced(Advance(operator, Quotient(law), steps, FLOATS))
    with working_precision(BALLS.bits):
        for count, (masses, _) in zip(steps, found, strict=True):
            assert_close(masses, (matrix**count).tolist()[0])


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    ("method", "means"),
    [
        ("float stepping", ["7", "0", "1e-30", "1/3", "900", "7"]),
        ("sharp stepping", ["0.5", "20"]),
        ("float squaring", ["4000.5", "5000"]),
        ("sliced squaring", ["1100.1", "1e7", "1e9/7", "1e16"]),
    ],
)
def test_each_float_method_in_continuous_time(method, means, name):
    operator, matrix, (law,) = chain_of(name)
    means, last = [read_number(mean).exact() for mean in means], np.eye(operator.size)[-1]
    with forcing(advance=method):
        start = read_start(0, NumberedStates(operator.size))
        found = [x.masses.numerators for x in evolve(operator, start, means, ONE, None)]
        ends = means_at(Advance(operator, Quotient(law[None]), means, FLOATS, True, last))
    with working_precision(1600):
        matrix = arb_mat(operator.dense(Balls(1600)).tolist())
        for mean, masses, end in zip(means, found, ends, strict=True):
            true = ((matrix - 1) * BALLS.number(mean)).exp().tolist()[0]
            assert_close([*masses, end], [*true, true[-1]])


@pytest.mark.parametrize("method", ["exact stepping", "exact squaring"])
def test_each_exact_method(method):
    with forcing(advance=method):
        tails = mx.MarkovChain([["2/3", "1/3"], [0, 1]]).first_passage([1], 0).tail([9, 0, 4])
    assert tails == [Fraction(2, 3) ** t for t in (9, 0, 4)]


@pytest.mark.parametrize(
    "method", ["ball stepping", "ball squaring", "ball series", "squared ball series"]
)
def test_each_ball_method(method):
    chain = mx.MarkovChain([[0.75, 0.25], [0, 1]])
    with forcing(advance=method), working_precision(200):
        if "series" in method:
            found, true = chain.evolve(0, 12, digits=30), arb(-3).exp()
        else:
            found, true = chain.propagate(0, 12, digits=30), arb(0.75) ** 12
        assert found[0].to_ball().overlaps(true)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("is_split", [False, True])
@np.errstate(under="ignore")
def test_squares_are_within_their_bounds(is_split, name):
    operator, true, _ = chain_of(name)
    power = operator.split_matrix().full() if is_split else operator.lifted_matrix().full()
    with working_precision(BALLS.bits):
        for _ in range(30 if is_split else 16):
            power, true = power.times(power), true * true
            exact = np.array(true.tolist()) * LIFT
            if is_split:
                held = BALLS.array(power.values.high) + power.values.low
                allowed = power.values.radius
            else:
                held, allowed = power.rows, exact * power.error
            assert all(x <= power.lost for x in (abs(exact - held) - allowed).flat)


def test_a_chance_below_the_range_of_floats_is_kept_in_a_mixture():
    chance = 2.0**-600  # lifted
    part = SplitLaws(Bounded.of([[LIFT]]), 0.0).scaled(Bounded.of(chance))
    assert part.values.high[0, 0] == chance


def test_errors_do_not_cancel_on_midpoints_of_opposite_signs():
    laws = Bounded.of(np.full((2, 2), LIFT / 2)).widened(LIFT / 2**30)
    matrix = np.array([[LIFT, LIFT / 2**30], [LIFT, -LIFT / 2**30]])
    errors = laws.radius * [1, -1]
    assert (_carried(laws, matrix, np.matmul) >= np.abs(errors @ matrix)).all()


def test_a_long_passage_law_leaves_floats_if_an_entry_has_few_digits():
    """The cancelling entry is enclosed to about ten digits, too few for a stretch."""
    tiny = "sqrt(1 + 1e-27) - 1"
    chain = mx.MarkovChain([[1, 0, 0], ["1/2", mx.REST, tiny], [1, 0, 0]]).to_float().operator
    with pytest.raises(FloatsExhausted, match="cancels"):
        _float_arrivals(chain, np.eye(3)[1], np.arange(3) == 0, 10**7)


@pytest.mark.parametrize("method", ["float stepping", "float squaring"])
def test_floats_give_up_where_their_bound_is_too_wide(method):
    operator, _, law = chain_of("wells")
    with forcing(advance=method), pytest.raises(FloatsExhausted):
        advanced(Advance(operator, Quotient(law), [10**6], FLOATS))


@pytest.mark.parametrize("link", [1e-9, 1e-16, 1e-40])
def test_seldom_meeting_groups_need_no_balls(link):
    chain = mx.MarkovChain(wells(link), normalize=True)
    for call in (chain.propagate, chain.evolve):
        found = mx.explain(call, 0, int(0.3 / link))
        assert found.methods == ["sliced squaring"]
        for value, bounds in zip(
            found.value.values(), call(0, int(0.3 / link), digits=12).values(), strict=True
        ):
            assert_digits(value, bounds.lower)


@pytest.mark.parametrize(
    ("size", "inside", "chance", "steps"),
    [(400, [1], 2.0**-40, 10**14), (40, [0.3, 0.27, 0.23, 0.2], 2.0**-46, 10**15)],
    ids=["states", "wells"],
)
def test_many_rare_moves_in_a_row_need_no_balls(size, inside, chance, steps):
    ahead = np.eye(size) * (1 - chance) + np.eye(size, k=1) * chance
    ahead[-1, -1] = 1
    matrix = np.kron(ahead, np.tile(inside, (len(inside), 1)))
    found = mx.explain(mx.MarkovChain(matrix).propagate, 0, steps)
    assert found.methods == ["sliced squaring"]
    with working_precision(2000):
        p = arb(chance)
        true = [arb.bin_uiui(steps, k) * p**k * (1 - p) ** (steps - k) for k in range(size - 1)]
        assert_close(np.array(found.value), np.outer([*true, 1 - sum(true)], inside).flat)


@pytest.mark.parametrize("steps", [10**7, 10**9, 10**15])
def test_the_first_estimate_covers_the_squares_that_follow_if_floats_give_up(steps):
    operator = mx.MarkovChain(band(3001, 0.5, 0.5), normalize=True).operator
    problem = Advance(operator, Quotient(np.eye(1, 3001)), [steps], FLOATS)
    (sliced,) = (x for x in ADVANCE.methods if x.name == "sliced squaring")
    assert ADVANCE.cost(problem).seconds > sliced.cost(problem).seconds / 5


def test_a_long_passage_law_is_cut_into_stretches():
    weights = np.ones((70, 70))
    weights[:, 0] = 2.0**-12
    law = mx.MarkovChain(weights, normalize=True).hitting_time_distribution([0], 1, 60_000)
    chance = 1 / (1 + 69 * 2.0**12)
    expected = chance * np.exp(np.arange(60_000) * np.log1p(-chance))
    assert law[0] == 0
    assert np.abs(law[1:] / expected - 1).max() < 1e-9


@pytest.mark.parametrize("name", ["wells", "wild", "drifting", "periodic"])
def test_a_reversed_chain_has_entries_rounded_once(name):
    weights = csr_array(FAMILIES[name]).toarray() + (1e-3 if name == "wild" else 0)
    given = csr_array(weights) if name == "drifting" else weights
    backwards = mx.MarkovChain(given, normalize=True).time_reversal().operator
    with working_precision(BALLS.bits):
        pairs = zip(backwards.dense(FLOATS).flat, backwards.dense(BALLS).flat, strict=True)
        assert all(abs(true - found) <= true * 5e-16 for found, true in pairs)


@pytest.mark.parametrize(
    "method",
    [
        "deviation stepping",
        "split stepping",
        "deviation powers",
        "split powers",
        "fixed-point powers",
    ],
)
def test_each_distance_method_on_a_shuffle_needs_no_solve(method):
    size = 200  # a step goes ahead by one of ten strides
    weights = sum(np.roll(np.eye(size), k**3, axis=1) * (k + 1) / 55 for k in range(10))
    chain = mx.MarkovChain(csr_array(weights))
    with forcing(distance=method):
        found = mx.explain(chain.distance_to_stationarity, 3, 0)
    assert found.methods == [method]
    assert_digits(found.value, np.abs(np.linalg.matrix_power(weights, 3)[0] - 1 / size).sum() / 2)


def test_a_distance_needs_no_balls_where_the_likeliest_row_has_tiny_entries():
    size = 160
    chances = 0.001 + 0.998 * np.arange(size + 1) / size
    weights = binom.pmf(np.arange(size + 1), size, chances[:, None])
    found = mx.explain(mx.MarkovChain(weights, normalize=True).distance_to_stationarity, 50, 0)
    assert "bit" not in repr(found)
    law, pi = (np.linalg.matrix_power(weights, steps)[0] for steps in (50, 2**15))
    assert_digits(found.value, np.abs(law - pi).sum() / 2)


def test_sums_that_differ_in_a_last_bit_do_not_agree():
    weights = np.array([[0.1, 0.7, 1e-40], [1e-40, 0.1, 0.7], [0.7, 1e-40, 0.1]])
    assert sums_agree(weights)
    weights[0, 2] = np.nextafter(1e-40, 1)
    assert not sums_agree(weights)


def test_an_urn_leaps_to_its_distance():
    size, steps = 400, [2001, 2500, 3003]
    ones = np.arange(size + 1.0)
    weights = np.diag(size - ones[:-1], 1) + np.diag(ones[1:], -1) + size * np.eye(size + 1)
    with forcing(distance="deviation stepping"):
        chain = mx.MarkovChain(csr_array(weights), normalize=True)
        found = mx.explain(chain.distance_to_stationarity, steps, 0)
    assert "deviation stepping" in found.methods
    law, pi, plain = np.eye(1, size + 1)[0], binom.pmf(ones, size, 0.5), {}
    for count in range(1, steps[-1] + 1):
        law = law @ weights / (2 * size)
        plain[count] = np.abs(law - pi).sum() / 2
    for count, distance in zip(steps, found.value, strict=True):
        assert_digits(distance, plain[count])


@pytest.mark.slow
def test_an_annealer_takes_many_steps_without_its_matrix():
    landscape = mx.Landscape(np.random.default_rng(0).random(2**15) * 10)
    chain = mx.SimulatedAnnealing(landscape, beta=1.0).chain()
    found = mx.explain(chain.propagate, chain.states[0], 2000)
    assert found.methods == ["float stepping"]
    with forcing(advance="sharp stepping"):
        stored = chain.propagate(chain.states[0], 2000)
    assert np.abs(found.value.to_numpy() / stored.to_numpy() - 1).max() < 1e-9


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_law_from_one_start_is_whole_while_it_spreads(is_shuffled):
    size, steps = 4000, 2500  # a pure birth chain: binomial in steps, and Poisson in time
    order = np.random.default_rng(0).permutation(size) if is_shuffled else np.arange(size)
    places = np.r_[order, order[:-1]], np.r_[order, order[1:]]
    chain = mx.MarkovChain(csr_array((np.ones(2 * size - 1), places)), normalize=True)
    with forcing(advance="float stepping"), working_precision(100):
        found = chain.propagate(int(order[0]), steps).entries.numerators[order]
        assert_close(found, [arb.bin_uiui(steps, k) / 2**steps for k in range(size)])
        found, mean = chain.evolve(int(order[0]), 1800).entries.numerators[order], arb(900)
        assert_close(found, [(-mean).exp() * mean**k / arb.fac_ui(k) for k in range(size)])


@pytest.mark.slow
def test_a_tail_given_arrival_on_a_long_chain_leaves_room_for_its_solve():
    size, lost = 12_000, 2.0**-14  # each step goes on, stays, or is lost in the last state
    rows, ahead = np.repeat(np.arange(size), 3), np.arange(size)
    columns = np.column_stack([ahead, ahead + 1, np.full(size, size + 1)]).ravel()
    weights = np.tile([1 / 4, 3 / 4 - lost, lost], size)
    matrix = csr_array((weights, (rows, columns)), shape=(size + 2, size + 2))
    passage = mx.MarkovChain(matrix, absorbing=True).first_passage([size], 0).given_arrival()
    found = mx.explain(passage.tail, 16_100)
    assert_digits(found.value, binom.cdf(size - 1, 16_100, 3 / 4))
    assert "float stepping" in found.methods


def test_floats_give_up_without_the_reserve_of_their_caller():
    operator, _, law = chain_of("wells")
    with forcing(advance="float stepping"), pytest.raises(FloatsExhausted):
        advanced(Advance(operator, Quotient(law), [1000], FLOATS, reserve=7.999e-10))


@pytest.mark.parametrize("name", ["wells", "underflowing", "absorbing", "periodic"])
def test_means_in_fixed_point_are_enclosed_or_left_to_balls(name):
    (operator, matrix, start), times, balls = chain_of(name), [1, 37, 10**6], Balls(120)
    values = np.arange(operator.size) % 3 / 2 + 1 / 64 * (np.arange(operator.size) % 3 == 0)
    with working_precision(balls.bits), forcing(advance="fixed-point squaring"):
        problem = Advance(operator, Quotient(balls.array(start)), times, balls)
        found = means_at(replace(problem, values=balls.array(values)))
        with pytest.raises(FloatsExhausted):
            means_at(replace(problem, values=balls.array(values * 1e-40)))
    with working_precision(BALLS.bits):
        for mean, steps in zip(found, times, strict=True):
            true = np.dot((matrix**steps).tolist()[0], values)
            assert mean.contains(true)
            assert mean.rel_accuracy_bits() > 80


@pytest.mark.parametrize("floors", [FloatFloors(300), LimbFloors(300, 60)], ids=["floats", "limbs"])
@pytest.mark.parametrize("rows", [1, 300])
def test_a_product_passes_over_zeros_only(floors, rows):
    rng = np.random.default_rng(3)
    small = np.triu(np.tril(rng.integers(0, 2**10, (300, 300)), 9), -4)
    small[:, 140:150] = small[256:] = 0
    matrix = floors.from_integers(small.astype(object) << floors.bits - 15)
    units = floors.integers(floors.product(matrix[:rows], matrix)).astype(object)
    lacking = ((small[:rows] @ small).astype(object) << floors.bits - 30) - units
    assert lacking.min() >= 0
    assert lacking.sum(axis=1).max() <= 3 * floors.loss


@pytest.mark.parametrize("is_dense", [False, True])
def test_steps_slow_down_as_a_stiff_chain_leaves_its_fast_states(is_dense):
    size, times = 14, ["3e-6", "1e-5", "1.1e-5", "0.01", 3, 400]
    rates = np.diag(5.0 ** np.arange(size - 1, 0, -1) / 3, 1)
    rates[-1, -2], rates[0, 5], rates[7, 6] = 0.7, 1e-20, 1e-3
    rates += np.triu(np.full((size, size), 1e-3), 1) * is_dense
    chain = mx.ContinuousChain(rates if is_dense else csr_array(rates))
    with forcing(advance="slowing steps"):
        laws = mx.explain(chain.evolve, 0, times)
        tails = chain.first_passage([size - 1], 0).tail(times[:-1])
    assert laws.methods == ["slowing steps"]
    with working_precision(3000):
        generator = Balls(3000).array(rates)
        np.fill_diagonal(generator, -generator.sum(axis=1))
        for time, law in zip(times, laws.value, strict=True):
            true = (arb_mat(generator.tolist()) * arb(time)).exp().tolist()[0]
            assert_close(np.array(law), true)
        generator[-1] = arb(0)
        for time, tail in zip(times, tails, strict=False):
            true = (arb_mat(generator.tolist()) * arb(time)).exp().tolist()[0]
            assert_close(tail, [sum(true[:-1])])


def test_slowing_steps_give_up_where_a_fast_state_is_fed():
    operator = mx.ContinuousChain([[0, 1.0, 0], [0, 0, 1e9], [0, 0, 0]]).operator
    problem = Advance(operator, Quotient(np.eye(1, 3)), [read_number(10**9)], FLOATS, True)
    with forcing(advance="slowing steps"), pytest.raises(FloatsExhausted):
        advanced(problem)


@pytest.mark.parametrize(("tilt", "is_redone"), [(0.01, False), (1e-9, True)])
def test_a_mean_of_both_signs_needs_balls_only_if_they_cancel(tilt, is_redone):
    up, down, steps = 0.25 + tilt, 0.25, 40
    walk = np.diag(np.full(100, up), 1) + np.diag(np.full(100, down), -1)
    places, drift = np.arange(101) - 50, steps * (Fraction(up) - Fraction(down))
    law = mx.MarkovChain(csr_array(walk + np.diag(1 - walk.sum(axis=1)))).propagate(50, steps)
    found = mx.explain(law.expectation, places)
    assert_digits(found.value, drift)
    assert bool(found.methods) == is_redone


def test_digits_reach_a_distance_that_split_floats_do_not():
    size, steps = 40, [1, 9, 50]  # each step forgets the state with chance 1/2
    chain = mx.MarkovChain(
        csr_array(np.eye(size) / 2 + np.eye(1, size) / 8 + np.eye(1, size, 1) * 3 / 8)
    )
    with forcing(distance="digit stepping"):
        found = mx.explain(chain.distance_to_stationarity, steps, 7)
    assert not any("ball s" in name for name in found.methods)
    for count, distance in zip(steps, found.value, strict=True):
        assert_digits(distance, Fraction(1, 2**count))


@pytest.mark.parametrize("q", ["1e-40", "0.3", "0.999999"])
def test_a_continuous_quantile_in_floats(q):
    rates = np.diag([3.0, 0.7, 11.0, 0.2], 1) + np.diag([0.4, 5.0, 0.1, 0.0], -1)
    passage = mx.ContinuousChain(rates).first_passage([4], 0)
    found = mx.explain(passage.quantile, q)
    assert not any("ball" in name for name in found.methods)
    assert_digits(found.value, passage.quantile(q, digits=14).lower)
