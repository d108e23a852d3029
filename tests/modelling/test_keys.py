"""A key means the same in a sweep and in a claim."""

import random
from fractions import Fraction as F

import pytest

import markov_exact as mx


def swept(model, quantity, grid, **keys):
    result = mx.sweep(model, quantity, grid, workers=1, **keys)
    assert not result.errors
    return result.values(quantity)


def longest_time(landscape, mu):
    chain = mx.SimulatedAnnealing(landscape, beta="inf", mu=mu).chain()
    return chain.hitting_times("optimal").largest()


def test_a_key_sets_a_parameter_of_the_landscape():
    keys = {"model": "sa", "landscape": "jump", "L": 5, "k": 3, "beta": "inf"}
    result = mx.check("max_hitting_time <= 1/mu**k", **keys, mu="[1/10, 1/5]")
    assert result.status == "refuted"
    found = result.counterexample
    assert found.left == longest_time(mx.landscapes.jump(5, k=3), found.at["mu"])


@pytest.mark.parametrize("landscape", ["jump:k=2", "jump:k=L-3"])
def test_a_parameter_that_is_given_twice(landscape):
    with pytest.raises(mx.InputError, match="keep one"):
        mx.check("delta <= k", model="sa", landscape=landscape, L=5, k=3, beta=1)


def test_an_interval_cannot_shape_a_landscape():
    with pytest.raises(mx.InputError, match="V shapes the landscape"):
        mx.check("F <= V + 1", model="sa", landscape="barrier", L=2, V="[1, 2]", beta=1)


def test_a_key_sets_an_option_of_generated_tables():
    keys = {"model": "sa", "landscape": "all", "L": 1, "beta": 0}
    assert mx.check("F <= 1 + 0*levels", **keys, levels=3).status == "refuted"
    assert "levels = 2" in mx.check("F <= 1", **keys).domain


def test_the_domain_prints_the_defaults_that_were_used():
    keys = {"model": "sa", "landscape": "jump", "L": 3, "w": "1/2"}
    domain = mx.check("hitting_time > 0", **keys).domain
    assert domain.endswith("by default rule = metropolis, k = 2, target = optimal")
    domain = mx.check("mixing_time > 0", **keys, k=3, rule="barker").domain
    assert domain.endswith("by default epsilon = 1/4")


def test_the_domain_lists_only_what_was_tried():
    keys = {"model": "ga", "M": 1, "w": "1/2", "mu": "1/4", "L": "1..3"}
    assert "L = 2" in mx.check("n_states <= 4", **keys, landscape=[2, 1, 1, 0]).domain
    domain = mx.check("n_states <= 8", **keys, landscape=[[1, 0], "onemax"]).domain
    assert "L = 1, landscape = [1, 0]; " in domain
    assert domain.endswith("L in {1, 2, 3}, landscape = onemax")


def test_a_pair_is_not_silently_two_points():
    with pytest.raises(mx.InputError, match=r'interval or two points; write "\[0, 1\]"'):
        mx.assert_claim("x*(1 - x) <= 1/10", x=(0, 1))
    with pytest.raises(AssertionError):
        mx.assert_claim("x*(1 - x) <= 1/10", x="[0, 1]")


def test_a_sweep_substitutes_its_other_keys():
    found = swept("sa", "hitting_time", {"L": [2]}, landscape="onemax", beta="inf", mu="1/L")
    assert found == [3]


@pytest.mark.parametrize("seed", range(12))
def test_sweeps_and_claims_read_keys_alike(seed):
    draw = random.Random(seed)
    L, x = draw.randint(3, 4), draw.randint(1, 2)
    name, parameter, build = draw.choice(
        [("jump", "k", mx.landscapes.jump), ("barrier", "V", mx.landscapes.barrier)]
    )
    variable = draw.choice(["x", "n", "pi"])
    shape = draw.choice(
        [
            {"landscape": name, parameter: f"{variable} + 1"},
            {"landscape": f"{name}:{parameter}={variable}+1"},
        ]
    )
    keys = [*shape.items(), (variable, x), ("L", L), ("mu", f"1/(L + {variable})"), ("w", 0)]
    draw.shuffle(keys)
    expected = longest_time(build(L, x + 1), F(1, L + x))
    assert swept("sa", "max_hitting_time", {keys[0][0]: [keys[0][1]]}, **dict(keys[1:])) == [
        expected
    ]
    assert mx.check(f"max_hitting_time == {expected}", model="sa", **dict(keys)).status == "checked"


def test_a_sweep_takes_lists_and_variables_as_a_claim_does(tmp_path):
    matrix = [["1 - p", "p"], ["1/2", "1/2"]]
    mx.write_chain(mx.MarkovChain(matrix, states=["up", "down"]), tmp_path / "a.json")
    expected = [F(1, 2) / (F(1, 2) + p) for p in (F(1, 4), 1)]
    assert swept("chain", "pi_target", {"p": ["1/4", 1]}, chain=matrix, target=[0]) == expected
    file = str(tmp_path / "a.json")
    assert swept("chain", "pi_target", {}, p=["1/4", 1], chain=file, target=["up"]) == expected
    ends = {"a": {"a": "1 - p", "b": "p"}}
    keys = {"chain": ends, "absorbing": True, "target": ["b"]}
    assert swept("chain", "max_hitting_time", {"p": ["1/4"]}, **keys) == [4]
    assert mx.check("max_hitting_time == 1/p", model="chain", p="(0, 1]", **keys).status == "proved"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mu": "(0, 1/2]"}, "only a claim takes"),
        ({"mu": "1/4", "k": 3}, "Unknown parameter of the model ga 'k'"),
        ({"Mu": "1/4"}, "did you mean 'mu'|'M'"),
        ({}, "needs a value for mu"),
    ],
)
def test_faulty_keys_of_a_sweep(keys, message):
    with pytest.raises(mx.InputError, match=message):
        mx.sweep("ga", "gap", {"M": [2]}, landscape="onemax", L=1, beta=0, workers=1, **keys)


def test_floats_do_not_round_the_keys():
    keys = {"landscape": [0, 0], "M": 1, "beta": 0, "floats": True}
    (found,) = swept("ga", "slem", {"mu": ["1/2 - 1e-12"]}, **keys)
    assert found == pytest.approx(2e-12, rel=1e-9, abs=0)


def flips(n, p, side="up"):
    """Each step lights the next of n lamps with chance p."""
    assert type(n) is int
    rows = {k: {k: 1 - p, k + 1: p} for k in range(n)} | {n: {n: 1}}
    return mx.MarkovChain(rows, labels={"done": [n if side == "up" else 0]})


def test_a_function_is_a_model():
    found = swept(flips, "max_hitting_time", {"n": [2, 5]}, p="1/n", target="done")
    assert found == [4, 25]
    keys = {"model": flips, "n": "1..3", "p": "(0, 1]", "target": "done", "side": "up"}
    assert mx.check("max_hitting_time == n/p", **keys).status == "proved"
    assert mx.check("max_hitting_time >= 1.01*n", **keys).status == "refuted"
    (tiny,) = swept(flips, "max_hitting_time", {"n": [1]}, p=1e-20, target="done")
    assert tiny == pytest.approx(1e20, rel=1e-12)


def test_a_parameter_hides_a_key_of_the_same_name():
    def lazy(epsilon):
        return mx.MarkovChain([[1 - epsilon, epsilon], [epsilon, 1 - epsilon]])

    # The distance after t steps is 0.8**t / 2, which is at most 1/4 from t = 4.
    assert swept(lazy, "mixing_time", {"epsilon": ["1/10"]}) == [4]


def test_a_quantity_names_what_it_needs():
    twice = mx.Quantity("twice", "", mx.Needs("chain"), lambda s, _: 2 * s.chain.n_states)
    assert mx.sweep(flips, twice, {"n": [3]}, p=1, workers=1).values("twice") == [8]
    with pytest.raises(mx.UnknownNameError, match="quantity of the model flips"):
        mx.sweep(flips, "eps_d", {"n": [3]}, p=1, workers=1)


EA = {"model": "ea", "landscape": "onemax", "L": 2, "mu": "1/3"}


def test_a_key_goes_into_a_listed_potential():
    keys = EA | {"potential": ["2*q", "q", "q", 0], "q": 5}
    assert mx.check("min_drift == 5/3 - 5/9", **keys).status == "checked"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"landscape": "jump:k=q"}, "q has no value"),
        ({"landscape": ["q", 1, 1, 0]}, "holds the symbol q"),
        ({"landscape": [2, "q", 1, 0], "q": 1}, "energies must be numbers"),
        (
            {"landscape": "unitation:energy_of_ones=ones", "ones": "(0, 1)", "mu": "ones"},
            "ones is an",
        ),
        ({"j": "1..L"}, "a number at each end.*hypothesis"),
        ({"j": "1..inf"}, "a number at each end"),
        ({"mu": "1/(energy + 2)"}, r'mutation = "standard\('),
    ],
)
def test_an_error_in_the_keys_names_its_cause(keys, message):
    with pytest.raises(mx.InputError, match=message):
        mx.check("runtime >= 0", **EA | keys)


def test_every_selection_is_bounded_only_up_to_a_half():
    result = mx.check("gap >= 0", model="selection", selection="all", M=2, mu="3/4")
    assert result.status == "undecided" and "mu <= 1/2" in result.reason


def scaled_coin(p, n=10):
    chance = F(1, 3) if p == "adaptive" else p * n / 10
    return mx.MarkovChain([[1 - chance, chance], [0, 1]], labels={"heads": [1]}, start=0)


def test_a_formula_does_not_leave_a_default_as_a_symbol():
    with pytest.raises(mx.InputError, match="n=10"):
        swept(scaled_coin, "runtime", {"p": ["1/n"]}, target="heads")
    assert swept(scaled_coin, "runtime", {"p": ["1/n"]}, n=10, target="heads") == [10]


def test_a_number_beside_a_word_does_not_arrive_as_text():
    with pytest.raises(mx.InputError, match="as text"):
        swept(scaled_coin, "runtime", {"p": ["1/4", "adaptive"]}, target="heads")
    assert swept(scaled_coin, "runtime", {"p": [F(1, 4), "adaptive"]}, target="heads") == [4, 3]


@pytest.mark.parametrize(("formula", "count"), [("ceil(log(L))", 2), ("floor(log2(2*L))", 3)])
def test_a_count_may_round_a_logarithm(formula, count):
    keys = {"landscape": "onemax", "mu": "1/L", "offspring": formula}
    model = mx.EvolutionaryAlgorithm(mx.landscapes.onemax(4), mu="1/4", offspring=count)
    assert swept("ea", "runtime", {"L": [4]}, **keys) == [model.runtime().mean()]


def test_epsilon_is_not_both_a_rate_and_the_distance_of_mixing():
    def flip(name):
        return [[f"1 - {name}", name], [name, f"1 - {name}"]]

    # The least t with 0.98**t / 2 <= 1/4 is 35.
    assert (
        mx.check("mixing_time == 35", model="chain", chain=flip("p"), p="1/100").status == "checked"
    )
    keys = {"chain": flip("epsilon"), "epsilon": "1/100"}
    with pytest.raises(mx.InputError, match="another name"):
        mx.check("mixing_time == 35", model="chain", **keys)
    keys = {"landscape": "trap", "L": 2, "w": "epsilon"}
    with pytest.raises(mx.InputError, match="another name"):
        mx.check("mixing_time > 0", model="sa", epsilon="1/100", **keys)
    result = mx.sweep("sa", "mixing_time", {"epsilon": ["1/100"]}, workers=1, **keys)
    assert "another name" in result.errors[0]["error"]
