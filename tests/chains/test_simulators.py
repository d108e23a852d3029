"""`from_step` and `Simulator`, against laws that are counted out with itertools."""

import itertools
import random
import secrets
from collections import Counter
from dataclasses import dataclass, field, make_dataclass
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from chains import algorithms
from helpers import slow

import markov_exact as mx

from_step = mx.MarkovChain.from_step


def uniform(outcomes):
    counts = Counter(outcomes)
    return {x: F(count, counts.total()) for x, count in counts.items()}


def mutating(rng):
    lists = [[0], [0], [1]]
    rng.choice(lists[1:]).append(2)
    return tuple(map(tuple, lists))


def die(rng):
    return rng.choice(range(6))


DRAWS = [
    (lambda rng: rng.bernoulli("1/3"), {0: F(2, 3), 1: F(1, 3)}),
    (lambda rng: (rng.bernoulli(0), rng.bernoulli(1), rng.binomial(9, 1)), {(0, 1, 9): 1}),
    (
        lambda rng: rng.binomial(3, F(1, 3)),
        uniform(x.count(0) for x in itertools.product(range(3), repeat=3)),
    ),
    (lambda rng: rng.binomial(0, F(1, 3)), {0: 1}),
    (lambda rng: rng.choice("abca"), uniform("abca")),
    (lambda rng: rng.choice({1, 2, 3}), uniform([1, 2, 3])),
    (lambda rng: rng.choice(np.arange(3), np.array([1, 0, 2])), uniform([0, 2, 2])),
    (lambda rng: rng.choice("aba", weights=[1, "1/2", 1]), uniform("aaaab")),
    (lambda rng: rng.choice("ab", weights={"b": 3, "a": 1}), uniform("abbb")),
    (
        lambda rng: tuple(rng.sample([0, 1, 1, 2], 3)),
        uniform(itertools.permutations([0, 1, 1, 2], 3)),
    ),
    (mutating, uniform([((0,), (0, 2), (1,)), ((0,), (0,), (1, 2))])),
    (
        lambda rng: rng.call(die, until=bool) + die(rng),
        uniform(a + b for a in range(1, 6) for b in range(6)),
    ),
    (lambda rng: die(rng) % 2 and rng.call(lambda _: die(rng) % 3), uniform([0, 0, 0, 0, 1, 2])),
]


@pytest.mark.parametrize(("draw", "law"), DRAWS)
def test_each_draw_enumerated_and_sampled(draw, law):
    chain = from_step(lambda x, rng: draw(rng), draw)
    assert chain.start == law == dict(chain.propagate(chain.states[0], 1))
    counts = mx.Simulator(lambda x, rng: draw(rng), draw).sample(1, 1500, seed=1).counts
    assert counts.keys() == law.keys()
    for outcome, chance in law.items():
        seen = mx.Estimate(counts[outcome], 1500, 1 - 1e-9)
        assert seen.low <= chance <= seen.high


def test_each_kind_of_number():
    def runtime(p, **options):
        return algorithms.one_plus_one(3, p).first_passage("done").mean(**options)

    formula = runtime("p")
    (p,) = formula.free_symbols
    assert runtime("1/3") == formula.subs(p, F(1, 3))
    assert runtime(1e-12) == pytest.approx(float(formula.subs(p, F(1e-12))), rel=1e-10)
    assert type(runtime(0.1)) is float
    assert runtime(F(0.1)) in runtime(0.1, digits=40)
    assert float(runtime("exp(-1)")) == pytest.approx(float(formula.subs(p, sympy.exp(-1))))


def test_symbolic_weights_and_a_redraw():
    def step(x, rng):
        count = rng.call(lambda rng: rng.binomial(2, "p"), until=bool)
        return count * rng.choice([1, 0, 1], weights=["w", 1, 2])

    chance = from_step(step, 0).propagate(0, 1)[2]
    values = {x: {"p": F(1, 3), "w": 5}[str(x)] for x in chance.free_symbols}
    assert chance.subs(values) == F(1, 5) * F(7, 8)


OWN, SHARED = random.Random(1), np.random.default_rng(1)


def rarely_own():
    return OWN.random() < 1e-9


class Restarts:
    calls = 0

    def __call__(self):
        self.calls += 1
        return self.calls % 50 == 0


OTHER_RANDOMNESS = [
    lambda: random.random() < 1e-9,
    lambda: np.random.rand() < 1e-9,
    lambda: SHARED.random() < 1e-9,
    lambda: any(rarely_own() for _ in range(1)),
    lambda: np.random.default_rng().random() < 1e-9,
    lambda: random.Random().random() < 1e-9,
    lambda: random.SystemRandom().random() < 1e-9,
    lambda: secrets.randbelow(10**9) == 0,
    itertools.count().__next__,
    Restarts(),
]


@pytest.mark.parametrize("other", OTHER_RANDOMNESS)
@pytest.mark.parametrize("chain", [mx.MarkovChain, mx.ContinuousChain])
def test_a_rule_that_is_no_function_is_refused(chain, other):
    with pytest.raises(mx.InputError, match="From state 2: the step uses other randomness"):
        chain.from_rule(lambda x: [(other() % 2 if x == 2 else x + 1, 1)], 0)


@pytest.mark.parametrize("other", OTHER_RANDOMNESS[:-1])
@pytest.mark.parametrize("part", ["labels", "rewards"])
def test_a_label_or_a_reward_that_is_no_function_is_refused(part, other):
    marks = {"luck": lambda x: x == 1 and other() % 2 == 1}
    with pytest.raises(mx.InputError, match="At state 1: 'luck' uses randomness"):
        mx.MarkovChain.from_rule(lambda x: [(1 - x, 1)], 0, **{part: marks})


def test_a_draw_at_one_state_of_many_is_found():
    def rule(x):
        yield (x + 1 + (x == 1234 and random.random() < 1e-9)) % 3000, 1

    with pytest.raises(mx.InputError, match="From state 1234"):
        mx.MarkovChain.from_rule(rule, 0)


def test_a_rule_may_seed_by_the_state_count_its_calls_or_keep_iterators():
    calls, rows = [], {x: zip([1 - x], [1], strict=True) for x in (0, 1)}

    def seeded(x):
        makers = random.Random, np.random.default_rng
        yield 1 - x, int(all(make(x).random() < 1 for make in makers))
        yield x, int(np.random.RandomState(x).random())

    def counted(x):
        calls.append(x)
        return [(1 - x, "1/3"), (1 - x, "2/3"), (x, 0)][:: (-1) ** (len(calls) // 2)]

    for rule in (seeded, counted, rows.get):
        assert mx.MarkovChain.from_rule(rule, 0).period() == 2


@pytest.mark.parametrize("other", OTHER_RANDOMNESS)
def test_other_randomness_is_refused(other):
    def step(x, rng):
        return other() if x == 2 and rng.bernoulli("1/2") else min(x + 1, 2)

    with pytest.raises(mx.InputError, match="From state 2: the step uses other randomness"):
        from_step(step, 0, max_states=50)


def until_heads(x, rng):
    while not rng.bernoulli(x):
        pass
    return x


def until_tails(x, rng):
    while rng.bernoulli(x):
        pass
    return x


@pytest.mark.parametrize(
    ("step", "start", "message"),
    [
        (until_heads, "1/2", "state '1/2': one step can make over.*until"),
        slow(until_tails, "1/2", "state '1/2': one step can make over.*until"),
        (until_heads, 0, "state 0: one step can make over"),
        (lambda x, rng: tuple(b ^ rng.bernoulli(0.01) for b in x), (0,) * 100, r"10\^30 outcomes"),
        (lambda x, rng: x + rng.bernoulli("1/2"), 0, "state 499: exploring finds over 500"),
        (lambda x, rng: rng.binomial(10**7, 0.3), 0, "state 0: A binomial law"),
        (lambda x, rng: rng.choice(range(2**40)), 0, "state 0: A choice among"),
    ],
)
def test_too_much_is_refused(step, start, message):
    with pytest.raises(mx.TooLargeError, match=message):
        from_step(step, start, max_states=500)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x, rng: [x], "not hashable"),
        (lambda x, rng: [x] if rng.bernoulli("1/2") else x, "hashable"),
        (lambda x, rng: None if rng.bernoulli("1/2") else x, "returns None"),
        (lambda x, rng: rng.random(), "rng has no random"),
        (lambda x, rng: rng.bernoulli(2), "from 0 to 1"),
        (lambda x, rng: rng.binomial(-1, 0.5), "whole number"),
        (lambda x, rng: rng.choice([]), "nothing to choose"),
        (lambda x, rng: rng.choice(3), "a list or a range"),
        (lambda x, rng: rng.choice([1, 2], [1]), "2 items and 1 weights"),
        (lambda x, rng: rng.choice([1, 2], [2, -1]), "at least 0"),
        (lambda x, rng: rng.sample([1], 2), "2 of 1"),
        (lambda x: x, "positional"),
    ],
)
def test_a_faulty_step_names_the_state(step, message):
    with pytest.raises(mx.InputError, match=f"rom state 7.*{message}"):
        from_step(step, 7)
    with pytest.raises(mx.InputError, match=f"rom state 7.*{message}"):
        mx.Simulator(step, 7).sample(1, 50, seed=0)


def test_a_sample_too_large_to_enumerate():
    def step(x, rng):
        (place,) = rng.sample(range(60), 1)
        return (*x[:place], 1, *x[place + 1 :])

    search = mx.Simulator(
        step, lambda rng: tuple(rng.bernoulli(0.5) for _ in range(60)), {"done": all}
    )
    found = search.sample(200, 200, seed=3, confidence=1 - 1e-6)
    true = 1 - algorithms.local_search(60).first_passage("done").tail(200)
    assert found.hit_probability("done") == found.probability([(1,) * 60])
    assert found.probability(all).low < true < found.probability(all).high
    with pytest.raises(mx.InputError, match="other randomness"):
        mx.Simulator(lambda x, rng: random.random(), 0).sample(1, 1, seed=0)


def test_the_test_of_a_call_may_draw():
    """Stochastic acceptance: 1 is proposed as often as 0, and accepted a third as often."""

    def step(_state, rng):
        return rng.call(lambda q: q.bernoulli("1/2"), until=lambda b: not b or rng.bernoulli("1/3"))

    assert mx.MarkovChain.from_step(step, 0).propagate(0, 1)[1] == F(1, 4)


def flips_its_argument(state, rng):
    def flip(bits, rng):
        bits[rng.choice(range(3))] ^= 1
        return tuple(bits)

    return rng.call(flip, list(state))


def keeps_the_best_outside(state, rng):
    best = state

    def child(rng):
        nonlocal best
        best = max(best, tuple(rng.bernoulli("1/2") for _ in state))
        return 0

    rng.call(child)
    return best


class Remembers:
    def draw(self, rng):
        self.last = rng.bernoulli("1/4")
        return 0

    def step(self, state, rng):
        rng.call(self.draw)
        return (self.last, *state[1:])


class Slotted(Remembers):
    __slots__ = ("last",)


LATEST = 0


def note(bit):
    global LATEST
    LATEST = bit


def keeps_a_global(state, rng):
    rng.call(lambda q: note(q.bernoulli("1/4")) or 0)
    return (LATEST, *state[1:])


def draws_in_the_test(state, rng):
    rng.call(lambda _: 0, until=lambda _: note(rng.bernoulli("1/4")) or True)
    return (LATEST, *state[1:])


def fills_a_dict(state, rng):
    seen = {}
    rng.call(lambda q: seen.setdefault(q.bernoulli("1/4"), 0))
    return (len(seen), *state[1:])


def empties_a_dict(state, rng):
    left = {0: 0, 1: 0}
    rng.call(lambda q: left.pop(q.bernoulli("1/4"), 0))
    return (len(left), *state[1:])


@pytest.mark.parametrize(
    "step",
    [
        *(flips_its_argument, keeps_the_best_outside, Remembers().step, Slotted().step),
        *(keeps_a_global, draws_in_the_test, fills_a_dict, empties_a_dict),
    ],
)
def test_a_call_with_side_effects_is_refused(step):
    with pytest.raises(mx.InputError, match="only its result is followed"):
        mx.MarkovChain.from_step(step, (0, 0, 0))


def test_a_call_may_fill_a_memo():
    memo = {}

    def doubled(rng):
        count = rng.binomial(2, "1/2")
        return memo.setdefault(count, 2 * count)

    chain = mx.MarkovChain.from_step(lambda _, rng: rng.call(doubled), 0)
    assert chain.propagate(0, 1)[2] == F(1, 2)


@dataclass(frozen=True)
class Scored:
    fitness: int
    genes: int = field(compare=False)


@pytest.mark.parametrize(
    "items",
    [
        [1, True, 1.0, F(1), 1],
        [(1, (0,)), (True, (0,)), (1, (False,))],
        [0.0, -0.0],
        [frozenset({1}), frozenset({True})],
    ],
)
def test_equal_results_that_a_step_can_tell_apart_are_not_merged(items):
    for draw in (lambda rng: rng.choice(items), lambda rng: rng.call(lambda q: q.choice(items))):
        chain = from_step(lambda x, rng: x, lambda rng, draw=draw: repr(draw(rng)))
        assert chain.start == uniform(map(repr, items))


def test_a_choice_keeps_records_that_only_compare_equal():
    pool = [Scored(0, 0), Scored(0, 1), Scored(0, 1)]
    chain = from_step(lambda x, rng: x, lambda rng: rng.choice(pool).genes)
    assert chain.start == uniform([0, 1, 1])


@pytest.mark.parametrize("make", [lambda _: object(), lambda bit: (Scored(0, bit),)])
def test_a_call_whose_result_is_more_than_a_value_is_refused(make):
    def step(state, rng):
        rng.call(lambda q: make(q.bernoulli("1/2")))
        return state

    with pytest.raises(mx.InputError, match="follows results by their value"):
        mx.MarkovChain.from_step(step, 0)


def test_a_call_may_return_a_record_that_is_compared_whole():
    record = make_dataclass("Record", ["bits"], frozen=True)

    def step(_state, rng):
        return rng.call(lambda q: record((q.binomial(2, "1/2"), "a"))).bits[0]

    assert mx.MarkovChain.from_step(step, 0).propagate(0, 1)[1] == F(1, 2)
