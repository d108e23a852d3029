"""A claim about a user's function is decided on that function, at every value of its range."""

import random
from fractions import Fraction as F
from typing import ClassVar

import pytest

import markov_exact as mx

HALF, SEVENTH = F(1, 2), F(1, 7)
DONE = {"done": lambda state: state == 1}


def coin(q):
    return mx.MarkovChain.from_rule(lambda x: [(1, q), (x, mx.REST)], 0, DONE)


def drawn(draw):
    return lambda p: mx.MarkovChain.from_step(lambda x, rng: x or draw(p, rng), 0, DONE)


def narrow(p):
    """It passes 1 only within 1e-5 of 1/7, where no sample point lies."""
    return 1 + F(1, 10**10) - (p - SEVENTH) ** 2


def check(statement, model, **keys):
    return mx.check(statement, **{"model": model, "target": "done", "p": "(0, 1)"} | keys)


def test_a_whole_value_of_an_interval_does_not_turn_a_quotient_into_a_float():
    assert check("runtime == 3/p", lambda p: coin(p / 3), p="(0, 1]").status == "proved"
    assert check("runtime == 3/q", lambda q: coin(q / 3), q="2*p", p="(0, 1]").status == "proved"
    assert check("runtime > 3", lambda p: coin(p / 3), p="(0, 1]").status == "refuted"


@pytest.mark.parametrize(
    "model",
    [
        lambda p: coin((p - SEVENTH) / (p - SEVENTH) / 2),
        lambda p: coin(HALF + 0 * (7 * p - 1) ** -1),
        lambda p: coin(mx.formula("(7*x - 1)/(14*x - 2)", x=p)),
        drawn(lambda p, rng: rng.choice([0, 1], [(7 * p - 1) ** 2] * 2)),
        drawn(lambda p, rng: rng.choice([rng.bernoulli(HALF)], [(7 * p - 1) ** 2])),
        drawn(lambda p, rng: rng.choice([0, 0, 1], [narrow(p), 1 - narrow(p), 1])),
        drawn(lambda p, rng: 0 * rng.bernoulli(narrow(p)) + rng.bernoulli(HALF)),
        drawn(
            lambda p, rng: (
                rng.call(lambda r: r.bernoulli((p - SEVENTH) ** 2), until=bool)
                * rng.bernoulli(HALF)
            )
        ),
        lambda p: mx.MarkovChain.from_rule(
            lambda x: [(1, narrow(p) / 2), (1, (1 - narrow(p)) / 2), (x, HALF)], 0, DONE
        ),
    ],
)
def test_a_fault_that_cancels_in_the_chain_is_found_and_its_point_is_named(model):
    assert check("runtime == 2", model, p="[1/2, 3/4]").status == "proved"
    with pytest.raises(mx.InputError, match=r"At target = done, p = \d+/\d+:"):
        check("runtime == 2", model)


def test_a_cancelled_divisor_is_not_overlooked_in_two_variables():
    def model(p, q):
        return coin((p - q - F(1, 101)) / (p - q - F(1, 101)) / 2)

    assert check("runtime == 2", model, q="(0, 1)").status == "undecided"
    assert check("runtime == 2", model, q="(2, 3)").status == "proved"


def test_a_branch_is_noticed_even_if_the_function_catches_the_error():
    def model(p):
        try:
            return coin(F(1, 3) if p == SEVENTH else HALF)
        except mx.MarkovError:
            return coin(HALF)

    result = check("runtime == 2", model)
    assert result.status == "undecided"
    assert "branches" in str(result)


def test_the_number_of_states_may_change_inside_an_interval():
    def model(p):
        moves = {0: [(1, 1)], 1: [(2, (p - SEVENTH) ** 2), (1, mx.REST)], 2: [(1, 1)]}
        return mx.MarkovChain.from_rule(moves.get, 0, DONE)

    assert check("n_states == 3", model).counterexample.at["p"] == SEVENTH
    assert check("n_states == 3", model, p="(1/7, 1]").status == "proved"


def test_a_default_named_pi_is_not_taken_for_the_constant():
    with pytest.raises(mx.InputError, match="Unknown quantity or variable 'pi'"):
        check("runtime > 1/pi", lambda p, pi=HALF: coin(p * pi))


def test_a_symbol_that_no_key_reaches_is_named():
    with pytest.raises(mx.InputError, match="runtime depends on x"):
        check("runtime > 1", lambda p, q="1/x": coin(q))


def test_keys_reach_the_argument_of_a_mutation():
    # At rate 1/2 a mutant of two bits is uniform, so it is optimal with chance 1/4.
    keys = {"landscape": "onemax", "L": "n", "workers": 1}
    swept = mx.sweep("ea", "runtime", {"n": [2]}, mutation="standard(1/n)", **keys)
    assert swept.values("runtime") == [F(3, 4) * 4]
    swept = mx.sweep("ea", "hitting_probability", {"k": [1, 2]}, n=2, mutation="flip(k)", **keys)
    assert swept.values("hitting_probability") == [1, HALF]
    keys = {"model": "ea", "landscape": "onemax", "L": 1}
    claim = "runtime == 1/(2*p)"
    assert mx.check(claim, mutation="standard(p)", p="(0, 1]", **keys).status == "proved"
    with pytest.raises(mx.InputError, match="is a probability"):
        mx.check(claim, mutation="standard(p)", p="(0, 1.0001)", **keys)
    shadowed = mx.check("runtime > 0", mutation="standard(energy)", energy="(0, 1)", **keys)
    assert shadowed.status == "undecided"
    assert "rename it" in str(shadowed)


def test_the_default_rate_is_part_of_the_domain():
    keys = {"model": "ea", "landscape": "onemax", "L": 2}
    assert "mu = 1/L" in mx.check("runtime == 3", **keys).domain
    assert "mu" not in mx.check("runtime > 1", mutation="flip(1)", **keys).domain.split()


def ladder(start):
    """Each of three rungs takes 1/p steps."""
    return mx.MarkovChain.from_rule(
        lambda x: [(min(x + 1, 3), "p"), (x, mx.REST)], start, {"done": [3]}
    )


@pytest.mark.parametrize(
    ("own_start", "keys", "rungs"),
    [
        ({2: 1, 0: 0}, {}, "1"),
        ({2: 1, 0: 0}, {"start": 1}, "2"),
        ({0: HALF, 2: HALF}, {"start": 0}, "3"),
        ({0: "p", 2: "1 - p"}, {}, "1 + 2*p"),
        (0, {"start": {1: "q", 3: "1 - q"}, "q": "p/2"}, "p"),
        (0, {"labels": {"done": [2]}}, "2"),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_a_claim_and_a_sweep_take_one_start_for_a_symbolic_chain(own_start, keys, rungs, order):
    keys = {"chain": ladder(own_start), **keys}
    keys = dict(order(keys.items()))
    assert check(f"runtime == ({rungs})/p", "chain", **keys).status == "proved"
    swept = mx.sweep("chain", "runtime", {"p": [SEVENTH]}, target="done", workers=1, **keys)
    assert swept.values("runtime") == [7 * mx.formula(f"{rungs} + 0*p", p=SEVENTH)]


def test_a_potential_may_use_a_variable():
    keys = {"potential": "a*(1 - state)", "target": "done"}
    assert check("min_drift == a*p", lambda p: coin(p), a="2..3", **keys).status == "proved"
    swept = mx.sweep(coin, "min_drift", {"a": [2, 3]}, q=HALF, workers=1, **keys)
    assert swept.values("min_drift") == [1, F(3, 2)]


def test_a_model_that_a_function_returns_keeps_its_parameters_in_range():
    class Bounded(mx.Model):
        parameters = {"x": mx.Parameter.real("twice the chance", most=1)}  # noqa: RUF012
        labels = DONE

        def start(self):
            return 0

        def moves(self, state):
            return [(1, self.x / 2), (state, mx.REST)]

    def annealer(p):
        return mx.SimulatedAnnealing([2, 1, 1, 0], beta=mx.formula("-log(w)", w=narrow(p)))

    for model, target in ((lambda p: Bounded(x=narrow(p)), "done"), (annealer, "optimal")):
        assert check("runtime > 1", model, p="[1/2, 1]", target=target).status == "proved"
        with pytest.raises(mx.InputError, match="must be"):
            check("runtime > 1", model, target=target)


def test_rounding_in_a_function_does_not_decide_a_claim():
    def coin(chance):
        return lambda n: mx.MarkovChain.from_step(lambda x, rng: x or rng.bernoulli(chance(n)), 0)

    keys = {"n": "2..6", "target": [1]}
    with pytest.raises(mx.InputError, match="computes a number in floats"):
        mx.check("runtime <= n", model=coin(lambda n: 1 / n), **keys)
    assert mx.check("runtime <= n", model=coin(lambda n: f"1/{n}"), **keys).status == "checked"


def matrix(q):
    return mx.MarkovChain([[1 - q, q], [0, 1]], labels=DONE, start=0)


def simulated(q):
    return drawn(lambda p, rng: rng.bernoulli(p))(q)


@pytest.mark.parametrize("chain", [coin, matrix, simulated])
def test_a_fraction_of_a_float_does_not_decide_a_claim(chain):
    with pytest.raises(mx.InputError, match="is 1/3 rounded to a float"):
        mx.check("runtime > n", model=lambda n: chain(F(1 / n)), n=3, target="done")
    tiny = mx.check("runtime == 2**n", model=lambda n: chain(F(1, 2**n)), n=60, target="done")
    assert tiny.status == check("runtime > 2", lambda p: chain(p), p=1 / 3).status == "checked"


THIRDS = {"model": "sa", "beta": "3*log(2)", "target": "optimal"}


@pytest.mark.parametrize(
    ("statement", "keys"),
    [
        ("runtime > 3", {"model": lambda p: coin(p), "p": 1 / 3, "target": "done"}),
        ("runtime == 10", {"model": "chain", "chain": matrix(0.1), "target": "done"}),
        (
            "min_drift < 1/6",
            {"model": coin, "q": HALF, "target": "done", "potential": lambda x: (1 - x) / 3},
        ),
        ("pi_target < 4/9", THIRDS | {"landscape": [2 / 3, 1 / 3, 1 / 3, 0]}),
        ("pi_target < 4/9", THIRDS | {"landscape": mx.Landscape([2 / 3, 1 / 3, 1 / 3, 0])}),
    ],
)
def test_a_float_key_does_not_decide_a_claim(statement, keys):
    with pytest.raises(mx.InputError, match="Rounding decides the claim"):
        mx.check(statement, **keys)


def test_a_lookup_and_a_pole_are_named():
    assert "A dict" in check("runtime >= 2", lambda p: coin({SEVENTH: 1}.get(p, HALF))).reason
    with pytest.raises(mx.InputError, match=r"p = 1/7.*divides by zero"):
        check("runtime >= 2", lambda p: coin((7 * p - 1) / (14 * p - 2)))


def test_fitness_levels_are_the_energies_by_default():
    keys = {"model": "ea", "landscape": "onemax", "L": 2, "mutation": "flip(1)"}
    # From 00 the waits are 1 + 2, and from 01 and 10 they are 2.
    result = mx.check("fitness_level_upper == 7/4", **keys)
    assert result.status == "checked"
    assert "potential = energy" in result.domain
    with pytest.raises(mx.InputError, match=r"min_drift needs a value for potential.*zeros"):
        mx.check("min_drift > 0", **keys)


def test_a_class_with_a_fraction_of_a_float_is_refused():
    class Coin(mx.Model):
        parameters: ClassVar = {"n": mx.Parameter.count("the sides")}
        states = (0, 1)

        def moves(self, state):
            return [(1, F(1 / self.n)), (state, mx.REST)]

    with pytest.raises(mx.InputError, match="is 1/3 rounded to a float"):
        mx.check("max_hitting_time > n", model=Coin, n=3, target=[1])


def test_a_lookup_whose_error_is_caught_gives_no_proof():
    def model(p):
        try:
            return coin({SEVENTH: 1}[p])
        except (KeyError, TypeError):
            return coin(p)

    assert "looks up p" in check("runtime >= 1/p", model).reason


def test_a_function_that_draws_needs_a_seed():
    def model(p, draw):
        return coin(p if draw() < 1 - 1e-9 else p / 2)

    with pytest.raises(mx.InputError, match="draws at random"):
        check("runtime == 1/p", model, draw=random.random)
    assert check("runtime == 1/p", model, draw=lambda: random.Random(1).random()).status == "proved"


@pytest.mark.parametrize(
    ("model", "off"),
    [
        (lambda slow: coin(HALF if slow else 1), "False"),
        (lambda slow=True: coin(HALF if slow else 1), "no"),
    ],
)
def test_a_switch_given_as_text_is_read(model, off):
    assert mx.check("runtime == 1", model=model, slow=off, target="done").status == "checked"
