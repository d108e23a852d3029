"""Every stated float error, against exact or ball arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from helpers import assert_digits
from scipy.sparse import csr_array

import markov_exact as mx
from markov_exact.arithmetic.arithmetics import Balls
from markov_exact.arithmetic.evaluation import Inputs
from markov_exact.arithmetic.input.parameters import read_probability
from markov_exact.arithmetic.precision import working_precision
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.operators import TransitionOperator, Weights
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.states import NumberedStates
from markov_exact.chains.stationary.balance import stationary_masses
from markov_exact.chains.transient import float_distances
from markov_exact.linalg.powers.columns import Columns
from markov_exact.models.genetic.ordered import MutatedOperator, MutationOperator
from markov_exact.models.genetic.populations import Multisets

BALLS = Balls(300)


def random_weights(seed, size=9, link=1.0):
    rng = np.random.default_rng(seed)
    weights = rng.random((size, size)) ** 4 * (rng.random((size, size)) < 0.6)
    weights += np.eye(size) * 0.1 + np.roll(np.eye(size), 1, axis=1) * 0.1
    weights[:4, 4:] *= link
    weights[4:, :4] *= link
    return weights


def hub():
    weights = np.eye(70)
    weights[0], weights[:, 0] = 1e-3, 0.3
    return mx.MarkovChain(csr_array(weights), normalize=True)


CHAINS = {
    "dense": lambda: mx.MarkovChain(random_weights(0, 70), normalize=True),
    "hub": hub,
    "subnormal": lambda: mx.MarkovChain(random_weights(1, link=1e-310), normalize=True),
    "long integers": lambda: mx.MarkovChain([[3**90, 1], [2, 7**400]], normalize=True),
    "irrational": lambda: mx.MarkovChain([["1 - exp(-800)", "exp(-800)"], ["1/pi", "1 - 1/pi"]]),
    "annealer": lambda: mx.SimulatedAnnealing(mx.landscapes.nk(4, 2), 30.0).chain(),
    "mutation": lambda: mx.MarkovChain.from_operator(
        MutationOperator(4, read_probability(0.1, "mu")), NumberedStates(16)
    ),
    "mutated": lambda: mx.MarkovChain.from_operator(
        MutatedOperator(
            mx.MarkovChain(random_weights(5, 16), normalize=True).operator,
            Multisets(2, 2),
            read_probability(1e-9, "mu"),
        ),
        NumberedStates(16),
    ),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_step_is_within_its_bound(name):
    operator = CHAINS[name]().operator
    step, rng = operator.float_step(), np.random.default_rng(3)
    x = rng.normal(size=(operator.size, 2)) * 10.0 ** rng.integers(-9, 9, (operator.size, 2))
    with working_precision(BALLS.bits):
        matrix, balls = operator.dense(BALLS), BALLS.array(x)
        for found, true in ((step.pull(x), matrix), (step.push(x), matrix.T)):
            allowed = step.rounding * (true @ abs(balls)) + step.underflow(abs(x).sum())
            assert all(abs(true @ balls - found).ravel() < allowed.ravel())
    assert step.mass_rounding <= step.rounding < 1e-11


def assert_encloses(columns, true, most):
    """Assert that `columns` are within their error of balls, and that it is under `most`."""
    parts = (part for part in (columns.head, columns.tail) if part is not None)
    held = sum(BALLS.array(x.to_scipy().toarray() if hasattr(x, "indptr") else x) for x in parts)
    assert all(total <= arb(columns.error) for total in abs(held - true).sum(axis=0))
    assert columns.error < most


@pytest.mark.parametrize("name", CHAINS)
def test_split_floats_are_within_their_bound(name):
    operator = CHAINS[name]().operator
    with np.errstate(under="ignore"):
        matrix = Columns.of(*operator.split_matrix().transposed())
        pi, plain = (float_distances.stationary_column(operator, x) for x in (True, False))
        start = np.eye(operator.size, 1)
        deviation = Columns.split(start, 0 * start, 0.0).less(pi)
        for _ in range(5):
            deviation = matrix.times(deviation, deviation.error)
    with working_precision(BALLS.bits):
        true, law = operator.dense(BALLS).T, stationary_masses(operator, BALLS)[:, None]
        assert_encloses(matrix, true, 1e-20)
        assert_encloses(pi, law, 1e-18)
        assert_encloses(plain, law, 1e-11)
        assert_encloses(deviation, true @ (true @ (true @ (true @ (true @ (start - law))))), 1e-17)


@pytest.mark.parametrize("start", [None, 2])
@pytest.mark.parametrize(("seed", "link"), [(0, 1), (1, 1e-2), (2, 1e-6), (3, 1e-15)])
def test_each_way_to_a_distance_is_right_wherever_it_answers(seed, link, start):
    weights = random_weights(seed, link=link)
    chain = mx.MarkovChain(csr_array(weights) if seed % 2 else weights, normalize=True)
    few = [1, 2, 3, 17, 40, 41, 90]
    steps = sorted({*few, *(int(x / link) + 1 for x in (5, 60, 700))})
    law = None if start is None else read_start(start, chain.states)
    reduction = reduced(chain.operator, Preserves.ENTRIES)
    bounds = dict(zip(steps, chain.distance_to_stationarity(steps, start, digits=12), strict=True))
    answers = []
    for method in float_distances.DISTANCE.methods:
        curve = float_distances.DistanceCurve(
            reduction, few if "stepping" in method.name else steps, law
        )
        method.run(curve)  # whatever its cost
        answers.append(curve.found)
    assert sum(not found for found in answers) == (start is None)  # digits follow one start
    assert answers[-1].keys() == bounds.keys()
    for found in answers:
        for count, distance in found.items():
            assert_digits(distance, bounds[count].lower)


def test_a_small_distance_on_a_large_sparse_chain_needs_no_balls(monkeypatch):
    size, steps = 6000, 25  # each step forgets the state with chance 1/2, and goes to 0 or 1
    rows = np.repeat(np.arange(size), 3)
    columns = np.column_stack([np.arange(size), np.zeros(size), np.ones(size)]).astype(int).ravel()
    chain = mx.MarkovChain(csr_array((np.tile([0.5, 0.25, 0.25], size), (rows, columns))))
    monkeypatch.setattr("markov_exact.chains.transient.mixing_distance.evaluate", None)
    assert_digits(chain.distance_to_stationarity(steps, 7), Fraction(1, 2**steps))


@pytest.mark.parametrize("first", [1080, 1088, 1089])
def test_a_sum_of_entries_below_the_range_of_floats(first):
    size, tosses = 1200, 1100
    heads = mx.MarkovChain(csr_array(np.eye(size) + np.eye(size, k=1)), normalize=True)
    law = heads.propagate(0, tosses)
    tail = Fraction(sum(math.comb(tosses, k) for k in range(first, tosses + 1)), 2**tosses)
    assert_digits(law.probability(range(first, size)), tail)
    assert_digits(law.probability_outside(range(first)), tail)


def test_a_tail_in_continuous_time_below_the_range_of_floats():
    counter = mx.MarkovChain(csr_array(np.eye(200, k=1) + np.diag(np.eye(200)[-1])))
    tail = sum(Fraction(1, math.factorial(k)) for k in range(170, 199)) / Fraction(math.e)
    assert_digits(counter.evolve(0, 1.0).probability(range(170, 200)), tail)


class AnyOfThree(TransitionOperator):
    """A user's model, whose formula cancels in floats."""

    def __init__(self, p, stays=1, support=((1, 1), (0, 1))):
        self.p, self.stays, self.pattern = read_probability(p, "p"), stays, support
        super().__init__(2, *Inputs.of(self.p))

    def _weights(self, arithmetic):
        matrix, stays = arithmetic.identity(2), (1 - arithmetic.number(self.p)) ** 3
        matrix[0] = stays * self.stays, 1 - stays
        return Weights(matrix, arithmetic.full(2, 1))

    def push(self, masses, arithmetic):
        return self._weights(arithmetic).matrix.T @ masses

    def _support(self):
        return np.array(self.pattern, dtype=bool)


def users_chain(*given, **options):
    return mx.MarkovChain.from_operator(AnyOfThree(*given, **options), NumberedStates(2))


@pytest.mark.parametrize("p", [1e-12, 1e-200, 0.3])
def test_a_users_formula_does_not_cancel(p):
    leaves = 1 - (1 - Fraction(p)) ** 3
    for chain in (users_chain(p), users_chain(Fraction(p)).to_float()):
        assert_digits(chain.hitting_times([1])[0], 1 / leaves)
        assert_digits(chain.propagate(0, 1)[1], leaves)
        assert_digits(chain.hitting_time_distribution([1], 0, 1)[1], leaves)


@pytest.mark.parametrize("p", [0.5, "1/2", "p", "exp(-1)"])
def test_a_users_rows_are_checked(p):
    with pytest.raises(mx.NotStochasticError, match="out of state number 0 sum to"):
        users_chain(p, stays=2).hitting_times([1])
    with pytest.raises(mx.InputError, match="from state number 1 to 0"):
        users_chain(p, support=((1, 1), (1, 1))).stationary_distribution()


def test_a_users_negative_weight():
    with pytest.raises(mx.NotStochasticError, match="negative weight -1/8"):
        users_chain("1/2", stays=-1).propagate(0, 1)
