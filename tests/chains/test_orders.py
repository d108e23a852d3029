"""Leading terms from the hierarchy of cycles, against formulas and exact solves at 1e-40."""

import heapq
import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy
from helpers import seeds

import markov_exact as mx
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.series.leading_terms import Terms
from markov_exact.arithmetic.series.scales import Scale
from markov_exact.linalg.solve.block_elimination import BlockFactors, beside_leak

TINY = Fraction(1, 10**40)


def assert_near(order, value, small=TINY, tolerance=Fraction(1, 10**8)):
    """Hold an order against the exact value at a `small` that has the roots needed."""
    if value in (0, math.inf):
        assert order == (math.inf if value else (0, math.inf))
        return
    power = sympy.Rational(small) ** sympy.Rational(order.exponent)
    assert abs(Fraction(str(order.coefficient * power)) / value - 1) < tolerance


def assert_like_solves(chain, at_point, target, is_unique=True):
    times, solved = chain.hitting_time_orders(target), at_point.hitting_times(target)
    pairs = [(times, solved)]
    if is_unique:
        orders, law = chain.stationary_orders(), at_point.stationary_distribution()
        assert_near(orders.probability(target), law.probability(target))
        assert_near(orders.probability_outside(target), law.probability_outside(target))
        pairs.append((orders, law))
    for found, values in pairs:
        for state in list(chain.states)[:: 1 + chain.n_states // 70]:
            assert_near(found[state], values[state])
        for summary in ("largest", "smallest"):
            assert_near(getattr(found, summary)(), getattr(values, summary)())
    assert_near(times.mean(), at_point.first_passage(target).mean())


FORMS = [
    "1",
    "2",
    "mu",
    "3*mu",
    "mu**2",
    "1 - (1 - mu)**3",
    "sqrt(mu)",
    "mu**3/(1 + mu)",
    "5*mu**4",
]


def random_rates(seed):
    rng = random.Random(seed)
    size, density = rng.randint(2, 9), rng.choice([0.25, 0.4, 0.9])
    rates = {
        x: {
            y: f"({rng.choice(FORMS)})/50" for y in range(size) if y != x and rng.random() < density
        }
        for x in range(size)
    }
    rates[0][1] = "mu/7"
    return rates, rng.sample(range(size), rng.randint(1, 2))


@pytest.mark.parametrize("seed", seeds(9, 40))
def test_random_chains_in_steps_and_in_continuous_time(seed):
    rates, target = random_rates(seed)
    if seed % 3:
        chain = mx.MarkovChain({x: {**row, x: mx.REST} for x, row in rates.items()})
    else:
        chain = mx.ContinuousChain(rates)
    is_unique = len(chain.recurrent_classes()) == 1
    assert_like_solves(chain, chain.subs({"mu": TINY}), target, is_unique)
    if not is_unique:
        with pytest.raises(mx.NoUniqueAnswerError):
            chain.stationary_orders()
        return
    longest = chain.hitting_time_orders(chain.stochastically_stable_states()).largest().exponent
    assert chain.critical_height() == max(0, -longest)


def test_a_chain_from_a_rule():
    def queue(mu):
        def rule(n):
            yield min(n + 1, 30), mu ** (1 + n % 3)
            yield max(n - 1, 0), mu**2 / 3 if n % 4 else Fraction(1, 2)
            yield n, mx.REST

        return mx.MarkovChain.from_rule(rule, 0, labels={"full": lambda n: n == 30})

    assert_like_solves(queue(mx.formula("mu")), queue(TINY), "full")


TRAP = mx.landscapes.trap(2)
MODELS = {
    "fixed selection": lambda mu: mx.GeneticAlgorithm(TRAP, M=3, mu=mu, beta="log(2)"),
    "growing selection": lambda mu: mx.GeneticAlgorithm(
        [0, 3, 1, 2], M=3, mu=mu, beta="-log(mu)/2"
    ),
    "best only": lambda mu: mx.GeneticAlgorithm(TRAP, M=2, mu=mu, beta="inf"),
    "crossover": lambda mu: mx.GeneticAlgorithm(
        TRAP, M=2, mu=mu, beta="-log(mu)", crossover="uniform"
    ),
    "tournament with an elite": lambda mu: mx.GeneticAlgorithm(
        TRAP, M=3, mu=mu, selection=mx.selections.tournament(2), elitism=1
    ),
    "(1+1)": lambda mu: mx.EvolutionaryAlgorithm(mx.landscapes.jump(6, k=2), mu=mu),
    "(1+3)": lambda mu: mx.EvolutionaryAlgorithm(mx.landscapes.trap(5), mu=mu, offspring=3),
    "(1,2)": lambda mu: mx.EvolutionaryAlgorithm(TRAP, mu=mu, offspring=2, comma=True),
    "leading ones": lambda mu: mx.EvolutionaryAlgorithm(mx.landscapes.leading_ones(3), mu=mu),
    "single flips": lambda mu: mx.SimulatedAnnealing(mx.landscapes.trap(6), beta=f"-log({mu})"),
    "Barker": lambda mu: mx.SimulatedAnnealing([2, 5, 3, 0], beta=f"-log({mu})", rule="barker"),
    "many flips": lambda mu: mx.SimulatedAnnealing([2, 5, 3, 0], mu=mu, beta="-log(mu)"),
}


@pytest.mark.parametrize("name", MODELS)
def test_models(name):
    chain, at_point = (MODELS[name](mu).chain() for mu in ("mu", TINY))
    assert_like_solves(chain, at_point, "optimal" if "optimal" in chain.labels else "all_optimal")


def test_a_reversal_whose_entries_need_a_solve():
    def ring(mu):
        moves = ({(x + 1) % 12: f"({mu})**{x % 3}/2", x // 2: "1/5"} for x in range(12))
        return mx.MarkovChain({x: {**row, x: mx.REST} for x, row in enumerate(moves)})

    for make in (ring, lambda mu: MODELS["best only"](mu).chain()):
        chain, at_point = (make(mu).time_reversal() for mu in ("mu", TINY))
        assert_like_solves(chain, at_point, [chain.states[3]])


def test_an_empty_target_is_never_reached():
    assert MODELS["best only"]("mu").chain().hitting_time_orders([]).smallest() == math.inf


def test_a_target_that_cuts_blocks():
    chain, at_point = (MODELS["fixed selection"](mu).chain() for mu in ("mu", TINY))
    assert_like_solves(chain, at_point, ["00|01|11", "11|11|10"])


@pytest.mark.parametrize("beta", ["1", "-log(w)"])
def test_irrational_and_symbolic_coefficients_are_those_of_the_formulas(beta):
    chain = mx.GeneticAlgorithm([1, 0], M=3, mu="mu", beta=beta).chain()
    for orders, values in (
        (chain.stationary_orders(), chain.stationary_distribution()),
        (chain.hitting_time_orders("all_optimal"), chain.hitting_times("all_optimal")),
    ):
        assert dict(orders) == dict(mx.leading_order(values))
    assert chain.stationary_limit()["0|0|0"].has(sympy.E, sympy.exp, sympy.Symbol("w"))


def test_elimination_without_subtraction_on_terms_agrees():
    chain = MODELS["growing selection"]("mu").chain()
    terms, goal = Terms(Scale("mu")), chain.states.index("00|00|00")
    matrix, others = chain.operator.dense(terms), np.delete(np.arange(chain.n_states), goal)
    table = beside_leak(matrix[np.ix_(others, others)], matrix[others, goal], terms)
    times = BlockFactors(table, terms, (8,)).solve(terms.full((len(others), 1), read_number(1)))
    orders = chain.hitting_time_orders(["00|00|00"])
    for index, (time,) in zip(others, times, strict=True):
        assert orders[chain.states[index]] == (Fraction(str(time.coefficient)), time.exponent)


@pytest.mark.parametrize(
    ("landscape", "height", "failure"),
    [(mx.landscapes.onemax(2), 1, (Fraction(8, 3), 2)), (TRAP, 2, (Fraction(4, 3), 1))],
)
def test_the_sharp_schedule_at_two_bits(landscape, height, failure):
    chain = mx.GeneticAlgorithm(landscape, M=3, mu="mu", beta="log(1/mu)").chain()
    assert chain.critical_height() == height
    assert chain.stationary_orders().probability_outside("has_optimum") == failure


def depth(energies, L, start):
    """Hajek's depth: the least climb from `start` on a path to a lower energy."""
    seen, frontier = {start}, [(energies[start], start)]
    while frontier:
        top, x = heapq.heappop(frontier)
        if energies[x] < energies[start]:
            return top - energies[start]
        for y in {x ^ 1 << bit for bit in range(L)} - seen:
            seen.add(y)
            heapq.heappush(frontier, (max(top, energies[y]), y))
    return math.inf


@pytest.mark.parametrize("seed", range(8))
def test_an_annealers_critical_height_is_hajeks_depth(seed):
    rng, L = random.Random(seed), 3 + seed % 3
    energies = [Fraction(rng.randrange(12), 3) for _ in range(2**L)]
    depths = [depth(energies, L, x) for x in range(2**L)]
    rule = "barker" if seed % 2 else "metropolis"
    chain = mx.SimulatedAnnealing(energies, beta="1/T", rule=rule).chain()
    assert chain.critical_height() == max(x for x in depths if x < math.inf)
    for x in rng.sample(range(2**L), 6):
        others = [state for state in chain.states if int(state, 2) != x]
        assert chain.critical_height(target=others) == depths[x]


def test_boltzmann_factors_count_as_powers():
    chain = mx.MarkovChain(
        [[mx.REST, "exp(-1.23456/T)/2"], ["exp(1 - 1/(2*T))/(3 + exp(-1/T))", mx.REST]]
    )
    orders = chain.stationary_orders()
    assert orders.scale == "exp(-1/T)"
    assert orders[1] == (3 / (2 * sympy.E), Fraction("0.73456"))
    by_beta = mx.SimulatedAnnealing([1, 3, 4, 0], beta="beta").chain()
    assert by_beta.critical_height(along={"beta": "1/T"}) == 2


def test_exponents_need_no_coefficient(monkeypatch):
    chain = mx.GeneticAlgorithm([0, 3, 1, 2], M=4, mu="mu", beta="log(1/mu)").chain()
    monkeypatch.setattr("markov_exact.chains.orders.cycles.solve_balance", None)
    assert chain.stationary_orders().probability_outside("all_optimal").exponent == 1
    assert chain.hitting_time_orders("has_optimum").largest().exponent == -1


def test_orders_behave_as_pairs_and_can_be_pickled():
    chain = MODELS["fixed selection"]("mu").chain()
    orders = pickle.loads(pickle.dumps(chain.stationary_orders()))
    coefficient, exponent = order = orders.probability("all_optimal")
    assert coefficient == chain.stationary_limit().probability("all_optimal") and exponent == 0
    assert pickle.loads(pickle.dumps(order)) == order and order[::-1] == (0, coefficient)
    assert orders.to_numpy()[0] == orders["00|00|00"]


@pytest.mark.parametrize(
    ("entries", "options", "words"),
    [
        (("mu - 1/2", "1/2"), {}, "negative as mu falls"),
        (("T", "exp(-1/T)"), {}, "cannot take the place of T"),
        (("exp(-beta)", "1/2"), {}, "along="),
        (("mu", "w - mu**2"), {"along": {"w": "mu**2"}}, "always 0 along this path"),
        (("a", "b"), {}, "Say which"),
    ],
)
def test_bad_input(entries, options, words):
    chain = mx.MarkovChain([[mx.REST, entries[0]], [entries[1], mx.REST]])
    with pytest.raises(mx.MarkovError, match=words):
        chain.stationary_orders(**options)


@pytest.mark.slow
def test_330_multisets_against_an_exact_solve():
    energies = [0, 5, 3, 7, 2, 6, 4, 1]
    chain, at_point = (
        mx.GeneticAlgorithm(energies, M=4, mu=mu, beta="log(1/mu)").chain()
        for mu in ("mu", "1e-40")
    )
    orders, law = chain.stationary_orders(), at_point.to_float().stationary_distribution(digits=12)
    for state in list(chain.states)[::37]:
        assert_near(orders[state], Fraction(law[state].lower))
