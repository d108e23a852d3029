"""Passage, structure and lumping by independent routes, at sizes that reach every fast path."""

import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial
from itertools import product

import flint
import mpmath
import networkx
import numpy as np
import pytest
import scipy.sparse
from chains import passage_reference as textbook
from chains.hard_families import FAMILIES, Textbook, normalized
from chains.test_differential import assert_right, assert_same_answers, numbers
from helpers import assert_digits, random_rows, slow

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import FloatsExhausted
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.float_bounds import Bounds

exact = np.frompyfunc(Fraction, 1, 1)
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
each_seed = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)


def with_weak_links(rng, size, link, density):
    """Return float weights for two rings with random chords, joined by `link`."""
    states = np.arange(size)
    weights = rng.random((size, size)) * (rng.random((size, size)) < density)
    weights[states, (states + 1) % size] += 1
    weights[states, (states + 2) % size] += 1
    weights *= np.where((states[:, None] - states) % 2, link, 1)
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("link", [1, 1e-7, 1e-14, 1e-30])
@pytest.mark.parametrize("form", ["dense", "sparse", "rounded entries"])
def test_the_bounds_of_a_solve_hold(form, link):
    rng, subset = np.random.default_rng(1), np.arange(1, 10)
    floats = with_weak_links(rng, 10, link, density=0.3)
    rows, rhs = normalized(floats), rng.normal(size=9)
    operator = mx.MarkovChain(
        scipy.sparse.csr_array(floats) if form == "sparse" else floats
    ).operator
    if form == "rounded entries":  # the true chain is as far from the floats as they admit
        operator = mx.MarkovChain(rows.tolist()).to_float().operator
        operator.float_error = 1e-12
        rows = normalized(rows * exact(1 + 4e-13 * rng.choice([-1, 1], (10, 10))))
    inverse = textbook.visits(rows, subset)
    for is_rough in (True,) if form == "rounded entries" else (True, False):
        bounds = Bounds(operator, is_rough)
        signed = bounds.array(rhs)
        for compute, expected in [
            (partial(bounds.solve, subset, signed), inverse @ exact(rhs)),
            (partial(bounds.solve, subset, signed, True), exact(rhs) @ inverse),
            (partial(bounds.inverse, subset), inverse),
            (partial(bounds.row, 3), rows[3]),
        ]:
            try:
                with np.errstate(all="raise"):
                    found = compute()
            except FloatsExhausted:  # no test vector passes, so nothing is claimed
                assert link < (1e-12 if form == "rounded entries" else 1e-20)
                continue
            error = abs(exact(found.high) + exact(found.low) - expected)
            assert np.all(error <= exact(found.radius))
            if link == 1:
                found.rounded(9 if form == "rounded entries" else 20)
    if link < 1e-20:
        with pytest.raises(FloatsExhausted):
            bounds.solve(subset, signed).rounded(10)


def test_a_bad_float_solve_cannot_break_a_bound(monkeypatch):
    rng, subset = np.random.default_rng(2), np.arange(1, 10)
    floats = with_weak_links(rng, 10, 1, density=1)
    operator = mx.MarkovChain(floats).operator
    honest = operator.solve

    def sloppy(*given, **options):
        found = honest(*given, **options).divided()
        return Quotient(found * rng.uniform(0.9999, 1.0001, found.shape))

    monkeypatch.setattr(operator, "solve", sloppy)
    bounds = Bounds(operator, is_rough=True)
    found = bounds.solve(subset, bounds.full(9, 1))
    expected = textbook.visits(normalized(floats), subset).sum(axis=1)
    assert np.all(abs(exact(found.high) + exact(found.low) - expected) <= exact(found.radius))


@each_seed
@pytest.mark.parametrize(
    ("link", "density"), [(1, 1), slow(1e-6, 0.1), (1e-13, 1), slow(1e-40, 0.1)]
)
def test_floats_that_subtract(link, density, seed):
    rng, size = np.random.default_rng(seed), 18
    floats = with_weak_links(rng, size, link, density)
    book, reward = Textbook(normalized(floats)), rng.normal(size=size)
    # The reward of state 1 is set so that next to nothing is left of the sum from state 2.
    visits = textbook.visits(book.rows, list(range(1, size)))[1]
    reward[1] = -float(visits[1:] @ exact(reward[2:]) / visits[0])
    earned = textbook.accumulated(book.rows, [0], exact(reward))
    change = book.law[1] * (book.fundamental[5] - book.fundamental[2])
    variances = book.variances([0])
    for chain in map(mx.MarkovChain, (floats, scipy.sparse.csr_array(floats))):
        assert_right(partial(chain.expected_rewards, reward, [0]), earned, None)
        assert_right(partial(chain.hitting_time_variances, [0]), variances, None)
        assert_right(partial(chain.stationary_derivative, {1: {5: 1, 2: -1}}), change, None)
        assert_right(chain.ergodic_fundamental_matrix, book.fundamental, None)
        assert_right(chain.kemeny_constant, np.trace(book.fundamental) - 1, None)


@pytest.mark.parametrize("size", [2, 3, 17, 41, 83])
def test_kemeny_constant_of_known_walks(size):
    steps = {x: {(x + 1) % size: "1/2", x: "1/2"} for x in range(size)}
    line = networkx.path_graph(size)
    for chain, expected in [
        (mx.MarkovChain(steps), size - 1),
        (mx.MarkovChain.from_networkx(line, normalize=True), Fraction(2 * (size - 1) ** 2 + 1, 6)),
    ]:
        assert chain.kemeny_constant() == expected
        assert_digits(chain.to_float().kemeny_constant(), expected, 13)


def test_long_exact_matrices():
    rows = np.array(random_rows(random.Random(0), 20, largest=2**80))
    chain, book = mx.MarkovChain(rows.tolist()), Textbook(rows)
    assert np.array_equal(chain.ergodic_fundamental_matrix(), book.fundamental)
    assert chain.kemeny_constant() == np.trace(book.fundamental) - 1


def test_the_mean_of_rewards_keeps_its_digits():
    chain = mx.MarkovChain([[0.3, 0, 0.7], [0, 0.3, 0.7], [0, 0, 1]])
    time = textbook.accumulated(normalized(chain.matrix()), [2], [1] * 3)[0]
    assert_digits(chain.expected_rewards([1, "-0.99", 0], [2]).mean(), time / 300)
    assert_digits(chain.expected_rewards([-1, -2, 0], [2]).mean(), -time)
    assert_digits(chain.expected_rewards([1, "-0.999999", 0], [2]).mean(), time / 3_000_000)


def test_a_passage_law_does_not_drift():
    chain = mx.GeneticAlgorithm(mx.Landscape([1, 0]), 150, mu=0.11, beta=0.3).chain()
    law = chain.hitting_time_distribution("all_optimal", chain.states[0], 20_000)
    # Arrival takes some 1e16 steps, so the law is flat to twelve digits over this stretch.
    assert law[-1] == pytest.approx(law[2000], rel=5e-12, abs=0)


def passage_questions(start, target, other):
    calls = [
        ("hitting_probabilities", target),
        ("hitting_times", target),
        ("hitting_time_variances", target),
        ("hitting_time_distribution", target, start, 4),
        ("expected_rewards", {start: 2, other[0]: "-1/3"}, target),
        ("forward_committor", other, target),
        ("backward_committor", other, target),
        ("limit_distribution", start),
        ("stationary_derivative", {start: {target[0]: 1, other[0]: -1}}),
        *zip(("absorption_probabilities", "absorption_times", "absorbing_fundamental_matrix")),
        *zip(("ergodic_fundamental_matrix", "kemeny_constant", "mean_return_times", "period")),
        *zip(("stationary_distributions", "is_reversible", "is_irreducible")),
    ]
    return [
        *(lambda chain, call=call: getattr(chain, call[0])(*call[1:]) for call in calls),
        lambda chain: [probability for *_, probability in chain.transitions()],
        lambda chain: chain.time_reversal().matrix(),
        lambda chain: chain.time_reversal().hitting_time_variances(target),
        lambda chain: chain.time_reversal().backward_committor(other, target),
    ]


@pytest.mark.parametrize(
    ("rule", "beta"), [("metropolis", "log(3)"), ("barker", "30*log(10)"), ("metropolis", "inf")]
)
@pytest.mark.parametrize("target", [["000"], ["011", "101", "110"], ["001"]])
def test_an_annealer_equals_its_full_matrix(target, rule, beta):
    model = mx.SimulatedAnnealing(mx.landscapes.onemax(3), beta=beta, rule=rule).chain()
    full = mx.MarkovChain(model.matrix().tolist(), model.states)
    assert_same_answers([model, model.to_float()], full, passage_questions("010", target, ["111"]))


@each_family
@each_seed
def test_reversal_by_its_definition(family, seed):
    rows = normalized(family(random.Random(seed), 5))
    book, chain = Textbook(rows), mx.MarkovChain(rows.tolist())
    if book.transient:
        assert not chain.is_reversible()
        return
    law = sum(book.limit(members[0]) for members in book.closed)
    backwards = (law[:, None] * rows).T / law[:, None]
    plain = mx.MarkovChain(backwards.tolist())
    assert chain.is_reversible() == np.array_equal(backwards, rows)
    reversals = [
        chain.time_reversal(),
        textbook.build(rows.tolist(), "sparse float").time_reversal(),
    ]
    assert_same_answers(reversals, plain, passage_questions(1, [0], [2]))
    committor = textbook.hitting_probabilities(backwards, [2], [0])
    for form in (chain, chain.to_float()):
        assert_right(partial(form.backward_committor, [2], [0]), committor, None)


def test_a_long_ring_that_rounding_keeps_from_balance():
    size = 20_000
    ring, weights = np.arange(size), np.random.default_rng(0).random(size) + 1
    links = scipy.sparse.csr_array((weights, (ring, (ring + 1) % size)))
    chain = mx.MarkovChain((links + links.T) / (weights + np.roll(weights, 1))[:, None])
    assert chain.is_reversible(rtol=1e-12) and not chain.is_reversible(rtol=0)


@each_family
@each_seed
def test_a_split_chain_lumps_back(family, seed):
    rng = random.Random(seed)
    rows = normalized(family(rng, 4))
    blocks = [x for x in range(len(rows)) for _ in range(rng.randint(1, 3))]
    shares = np.array([[Fraction(rng.randint(1, 5)) for _ in blocks] for _ in blocks])
    sums = shares @ np.equal.outer(blocks, blocks)
    split = (rows[np.ix_(blocks, blocks)] * shares / sums).tolist()
    labels = {str(k): [x for x, block in enumerate(blocks) if block == k] for k in set(blocks)}
    times = Textbook(rows).hitting_times([0])
    for form in ("rational", "sparse", "float", "irrational", "symbolic"):
        chain = textbook.build(split, form, labels=labels)
        assert chain.is_lumpable(list(labels))
        assert_right(chain.lump().matrix, rows, None)
        small = chain.lump(keep=["0"])
        expected = [times[blocks[state[0]]] for state in sorted(small.states)]
        assert_right(partial(small.hitting_times, "0"), expected, None)


@pytest.mark.parametrize(("size", "seed"), list(product([1, 2, 9, 24, 25, 700], range(3))))
def test_structure_is_that_of_networkx(size, seed):
    rng = random.Random(seed)
    rows = {x: {rng.randrange(size): 1 for _ in range(rng.randint(1, 2))} for x in range(size)}
    chain, graph = mx.MarkovChain(rows, normalize=True), networkx.DiGraph()
    graph.add_edges_from((x, y) for x in rows for y in rows[x])
    classes = sorted(map(sorted, networkx.strongly_connected_components(graph)))
    closed = sorted(map(sorted, networkx.attracting_components(graph)))
    assert chain.communicating_classes() == classes and chain.recurrent_classes() == closed
    assert chain.transient_classes() == [members for members in classes if members not in closed]
    assert set(chain.to_networkx().edges) == set(graph.edges)
    periods = []
    for members in closed:
        levels = networkx.shortest_path_length(graph, members[0])
        periods.append(math.gcd(*(levels[x] + 1 - levels[y] for x, y in graph.edges(members))))
    assert chain.period() == math.lcm(*periods)
    reaches = {x for x, chance in chain.to_float().hitting_probabilities([0]).items() if chance}
    assert reaches == networkx.ancestors(graph, 0) | {0}


def test_a_mask_is_not_taken_for_states():
    times = mx.MarkovChain([[0, 1, 0], [0, 0, 1], [0, 0, 1]]).hitting_times([False, False, True])
    assert list(times.values()) == [2, 1, 0]  # as the states 0 and 1, it would be 0, 0, inf


def test_a_tiny_float_reward_counts():
    chain = mx.MarkovChain([[1, 2.0**-100], [0, 1]], rewards={"dust": [2.0**-1070, 0.0]})
    assert_digits(chain.expected_rewards("dust", [1])[0], Fraction(2) ** -970)


@pytest.mark.parametrize(("mu", "beta"), [("1/10", "log(2)"), ("1/10", 1), (0.1, 0.7)])
def test_threads_share_a_chain_and_its_results(mu, beta):
    def build():
        return mx.GeneticAlgorithm(mx.Landscape([2, 1, 3, 0]), M=2, mu=mu, beta=beta).chain()

    def answers(chain, law, ask):
        with np.errstate(all="raise"):
            return repr((numbers(ask(chain)), numbers(law)))

    asked = passage_questions("01|10", ["11|00"], ["00|10"])
    expected = [answers(build(), build().stationary_distribution(), ask) for ask in asked]
    with flint.ctx.workprec(7), mpmath.workdps(3), ThreadPoolExecutor(4) as pool:
        chain, law = build(), pickle.loads(pickle.dumps(build().stationary_distribution()))
        assert list(pool.map(partial(answers, chain, law), asked)) == expected
        assert (flint.ctx.prec, mpmath.mp.dps) == (7, 3)


def banded_with_tiny_tails(size):
    """A dense autoregression, whose entries fall through the whole range of floats."""
    places = np.arange(size) - size / 2
    return np.exp(-((places - 0.9 * places[:, None]) ** 2) * 2000 / size**2) + np.eye(size)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("link", [1, 1e-12, 1e-80, 1e-200])
def test_all_passage_times_by_halving(form, link):
    floats = with_weak_links(np.random.default_rng(3), 11, link, density=0.3)
    rows, found = normalized(floats), mx.MarkovChain(form(floats)).mean_first_passage_times()
    for target in range(11):
        others = np.delete(np.arange(11), target)
        expected = textbook.visits(rows, others).sum(axis=1)
        assert found[target, target] == 0
        assert np.all(abs(exact(found[others, target]) - expected) <= expected / 10**12)


def test_halving_keeps_to_floats_where_entries_underflow():
    chain = mx.MarkovChain(banded_with_tiny_tails(171), normalize=True)
    found = mx.explain(chain.mean_first_passage_times)
    assert found.methods[0] == "halving"
    for target in (0, 85, 130):
        expected = chain.hitting_times([target]).to_numpy()
        assert np.allclose(found.value[:, target], expected, rtol=1e-11, atol=0)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("link", [1, 1e-6, 1e-100, 1e-320])
def test_quick_bounds_hold(form, link, monkeypatch):
    monkeypatch.setattr("markov_exact.linalg.solve.costs._VERIFIED_FROM", 0)
    rng, subset, discount = np.random.default_rng(1), np.arange(1, 10), Fraction(19, 20)
    floats = with_weak_links(rng, 10, 1, density=0.5) * np.where(
        rng.random((10, 10)) < 0.7, 1, link
    )
    floats[:, 0] += 0.01
    rows, rhs = normalized(floats), rng.normal(size=9)
    bounds = Bounds(mx.MarkovChain(form(floats), normalize=True).operator, False, is_quick=True)
    inverse, signed = textbook.visits(rows, subset), bounds.array(rhs)
    with np.errstate(all="raise"):
        for found, expected in [
            (bounds.solve(subset, signed), inverse @ exact(rhs)),
            (bounds.solve(subset, signed, True), exact(rhs) @ inverse),
            (
                bounds.solve(subset, signed, discount=read_number(discount)),
                textbook.visits(rows * discount, subset) @ exact(rhs),
            ),
        ]:
            error = abs(exact(found.high) + exact(found.low) - expected)
            assert np.all(error <= exact(found.radius))
            found.rounded(13)


def test_discounted_rewards_of_both_signs_keep_to_floats_where_entries_underflow():
    weights, reward = banded_with_tiny_tails(200), np.linspace(-1, 2, 200)
    rows = weights / weights.sum(axis=1, keepdims=True)
    found = mx.explain(mx.MarkovChain(rows).discounted_rewards, reward, 0.5)
    assert "balls" not in repr(found)
    expected = np.linalg.solve(np.eye(200) - rows / 2, reward)
    assert np.allclose(found.value.to_numpy(), expected, rtol=1e-10, atol=0)


@pytest.mark.slow
def test_halving_gives_up_where_what_it_drops_cuts_the_chain():
    weights = np.kron(np.eye(2), np.ones((45, 45)))
    weights[44, 45] = weights[45, 44] = 1e-200
    found = mx.MarkovChain(weights, normalize=True).mean_first_passage_times()
    assert found[0, 89] == pytest.approx(45**2 * 1e200, rel=1e-9)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("discount", [1, Fraction(9, 10)])
def test_the_bounds_of_a_finite_sum_hold(form, discount, monkeypatch):
    monkeypatch.setattr("markov_exact.chains.float_bounds._SUMS_AT_ONCE", 25)
    rng = np.random.default_rng(4)
    floats, reward = with_weak_links(rng, 8, 1e-6, density=0.6), rng.normal(size=8)
    rows, expected = normalized(floats), exact(reward)
    for _ in range(10):
        expected = exact(reward) + rows @ expected * discount
    chain = mx.MarkovChain(form(floats))
    bounds = Bounds(chain.operator, is_rough=False)
    with np.errstate(all="raise"):
        found = bounds.summed(bounds.array(reward), 11, read_number(discount))
    assert np.all(abs(exact(found.high) + exact(found.low) - expected) <= exact(found.radius))
    found.rounded(17)
    assert_digits(chain.finite_horizon_rewards(reward, 11, discount).mean(), expected.sum() / 8)
