"""Input that Python or rounding would let pass for something else."""

import math
from fractions import Fraction
from typing import ClassVar

import networkx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import markov_exact as mx


@pytest.fixture
def tiers(tmp_path):
    path = tmp_path / "tiers.csv"
    path.write_text(",1,2,gone\n1,.5,.4,.1\n2,.3,.5,.2\ngone,0,0,1\n")
    return mx.read_chain(path)


@pytest.mark.parametrize(
    "function",
    [
        lambda s: s == 2,
        lambda s: s != 2,
        lambda s: s in (1, 2),
        lambda s: s in {2},
        lambda s: {2: 1}.get(s, 0),
        lambda s: 0 if s == "gone" else 12 * s,
    ],
)
def test_a_numeral_is_not_taken_for_a_number(tiers, function):
    with pytest.raises(mx.InputError, match="is text"):
        tiers.expected_rewards(function, ["gone"])
    with pytest.raises(mx.InputError, match="is text"):
        tiers.hitting_probabilities(function)


def test_a_numeral_as_text_or_converted(tiers):
    # x = 12 + x/2 + 2y/5 and y = 24 + 3x/10 + y/2
    assert tiers.expected_rewards(lambda s: 0 if s == "gone" else 12 * int(s), ["gone"])["1"] == 120
    for test in (lambda s: s == "2", lambda s: s in {"2"}, lambda s: s not in ("1", "gone")):
        assert tiers.hitting_probabilities(test)["1"] == Fraction(4, 5)


@pytest.mark.parametrize(
    ("dtype", "fast", "slow"), [(np.float64, 1e3, 1e-12), (np.float32, 100, 1e-4)]
)
def test_a_transposed_stiff_generator(dtype, fast, slow):
    rates = np.array([[-fast - slow, fast, slow], [fast, -fast, 0], [0, 0, 0]], dtype)
    with pytest.raises(mx.NotStochasticError, match='convention="columns"'):
        mx.ContinuousChain(rates.T)
    time = mx.ContinuousChain(rates.T, convention="columns").hitting_times([2])[0]
    assert time == pytest.approx(2 / float(dtype(slow)), rel=1e-9)


@pytest.mark.parametrize("form", [np.array, pd.Series])
@pytest.mark.parametrize("flags", [[0, 1], [1, 0]])
def test_an_indicator_on_two_states(form, flags):
    law = mx.MarkovChain([["0.9", "0.1"], ["0.3", "0.7"]]).stationary_distribution()
    with pytest.raises(mx.InputError, match="could list states or be a mask"):
        law.probability(form(flags))
    assert law.probability(np.array(flags, bool)) == Fraction(1 + 2 * flags[0], 4)
    assert law.probability(flags) == law.probability(range(2)) == 1


def test_a_diagonal_in_some_rows_only():
    with pytest.raises(mx.NotStochasticError, match="every diagonal entry, or none"):
        mx.ContinuousChain([[-3, 1, 2], [4, 0, 0], [0, 5, -5]])


def pairs(heading, numbers):
    return pd.DataFrame({"from": list("aabb"), "to": list("abab"), heading: numbers})


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.pivot(index="from", columns="to"),
        lambda frame: frame.set_index(["from", "to"]).iloc[:, 0],
        lambda frame: frame.set_index(["from", "to"]).iloc[:, 0].rename_axis([None, None]),
    ],
)
def test_a_heading_counts_in_every_form_of_a_table(form):
    for heading in ("cumulative", "cost", "week", "rate", "probability"):
        with pytest.raises(mx.InputError, match="weight"):
            mx.MarkovChain(form(pairs(heading, [0.9, 1, 0.2, 1])), normalize=True)
    with pytest.raises(mx.InputError, match="no weights"):
        mx.MarkovChain(form(pairs("patient", [101, 102, 104, 103])), normalize=True)
    with pytest.raises(mx.InputError, match="plain rates"):
        mx.ContinuousChain(form(pairs("MTTF", [0, 1000, 5, 0])))
    counted = mx.MarkovChain(form(pairs("patients", [9, 1, 2, 8])), normalize=True)
    rated = mx.ContinuousChain(form(pairs("rate", [0, 1, 2, 0])))
    for chain in (counted, rated):
        assert chain.stationary_distribution()["a"] == Fraction(2, 3)


@pytest.mark.parametrize("text", ["(500)", "10-20", "2020-01-05"])
def test_text_from_a_spreadsheet_is_no_arithmetic(text):
    law = mx.MarkovChain([[0, 1], [1, 0]], "ab").stationary_distribution()
    with pytest.raises(mx.InputError, match="not a plain number"):
        law.expectation(pd.Series({"a": "200", "b": text}))
    with pytest.raises(mx.InputError, match="not a plain number"):
        mx.MarkovChain(pairs("count", ["9", text, "2", "8"]), normalize=True)
    assert law.expectation(pd.Series({"a": "200", "b": "-500"})) == -150


@pytest.mark.parametrize(
    "title", ["Each column is the starting state", "Rows: where they went", "Columns: first survey"]
)
def test_a_title_on_rows_or_columns_raises_the_question(tmp_path, title):
    (path := tmp_path / "counts.csv").write_text(f"{title}\n,A,B\nA,90,20\nB,10,60\n")
    with pytest.raises(mx.InputError, match="direction is in doubt"):
        mx.read_chain(path, normalize=True)
    assert mx.read_chain(path, normalize=True, convention="columns").matrix()[0, 1] == Fraction(
        1, 10
    )


@pytest.mark.parametrize(
    ("side", "top"), [("status_after_surgery", "status_today"), ("grade_when_new", "current_grade")]
)
def test_only_headings_understood_whole_turn_a_table(side, top):
    counts = pd.DataFrame([[9, 1], [3, 3]], list("ab"), list("ab"))
    with pytest.raises(mx.InputError, match="direction is in doubt"):
        mx.MarkovChain(counts.rename_axis(index=side, columns=top), normalize=True)
    turned = mx.MarkovChain(counts.rename_axis(index="next_state", columns="from"), normalize=True)
    assert turned.matrix()[0, 1] == Fraction(1, 4)


def test_a_rule_sorts_states_that_are_numbers():
    def search(zeros):
        return [(zeros - 1, Fraction(zeros, 3)), (zeros, mx.REST)]

    chain = mx.MarkovChain.from_rule(search, 3)
    assert list(chain.states) == [0, 1, 2, 3]
    assert chain.first_passage(np.arange(4) == 0).mean() == Fraction(11, 2)  # 3 (1 + 1/2 + 1/3)
    assert chain.expected_rewards([0, 1, 2, 3], {0})[3] == 9

    def serve(n):
        return [(min(n + 1, 3), 1), (max(n - 1, 0), 2)]

    queue = mx.ContinuousChain.from_rule(serve, 2, rewards={"n": [0, 1, 2, 3]})
    assert queue.stationary_distribution().expectation("n") == Fraction(4 + 2 * 2 + 3, 15)


def test_rounding_opens_no_move_through_rest():
    def spread(rest):
        return lambda s: [(t, 1 / 3) for t in (1, 2, 3)] + [(rest, mx.REST)] if s == 0 else [(0, 1)]

    with pytest.raises(mx.InputError, match="but for rounding"):
        mx.MarkovChain.from_rule(spread("stuck"), 0)
    with pytest.raises(mx.InputError, match="but for rounding"):
        mx.MarkovChain([[1 / 3, 2 / 3, mx.REST], [1, 0, 0], [0, 0, 1]])
    assert mx.MarkovChain.from_rule(spread(0), 0).period() == 2
    assert mx.MarkovChain([[mx.REST, 1 / 3, 2 / 3], [1, 0, 0], [1, 0, 0]]).period() == 2
    assert mx.MarkovChain({0: {1: 1 / 3, 2: 2 / 3, 0: mx.REST}, 1: {0: 1}, 2: {0: 1}}).period() == 2
    assert mx.MarkovChain([[mx.REST, 1 - 2.0**-40], [1, 0]]).period() == 1


def test_a_distance_is_no_test():
    with pytest.raises(mx.InputError, match="True or False"):
        mx.MarkovChain(np.eye(4)).hitting_times(lambda k: 3 - k)


def test_repeated_short_integers_do_not_wrap_around(tmp_path):
    places = [0] * 301 + [1], [0] * 300 + [1, 0]
    counts = scipy.sparse.coo_array((np.ones(302, np.uint8), places))
    scipy.sparse.save_npz(path := tmp_path / "counts.npz", counts)
    for chain in (mx.MarkovChain(counts, normalize=True), mx.read_chain(path, normalize=True)):
        assert chain.matrix()[0, 1] == Fraction(1, 301)


def test_a_law_has_no_mean_of_its_own():
    with pytest.raises(mx.NoUniqueAnswerError, match="expectation"):
        mx.MarkovChain([[0, 1], [1, 0]]).stationary_distribution().mean()


@pytest.mark.parametrize("form", [float, Fraction])
def test_a_tiny_chance_of_arriving_in_time(form):
    tiny = Fraction(2) ** -30
    rows = [[1 - 2 * tiny, tiny, 0, tiny], [Fraction(1, 2), Fraction(1, 2) - tiny, tiny, 0]]
    rows = np.array([*rows, [0, 0, 1, 0], [0, 0, 0, 1]], object)
    expected = [np.linalg.matrix_power(rows, t)[0, 2] for t in (0, 2, 10)]
    passage = mx.MarkovChain(np.frompyfunc(form, 1, 1)(rows).tolist()).first_passage([2], 0)
    assert passage.probability(within=[0, 2, 10]) == pytest.approx(expected, rel=1e-9, abs=0)
    given = passage.given_arrival().probability(within=10)
    ever = 2 * tiny / (1 + 4 * tiny)  # h = g/2, where (1/2 + tiny) g = h/2 + tiny
    assert given == pytest.approx(expected[2] / ever, rel=1e-9, abs=0)


def test_a_law_on_a_grid_has_the_grids_shape():
    def walk(point):
        x, y = point
        return [((min(x + 1, 1), y), 1), ((0, y), 2), ((x, (y + 1) % 3), 1)]

    law = mx.ContinuousChain.from_rule(walk, (1, 2)).stationary_distribution()
    assert np.array(law).reshape(2, 3).tolist() == [[Fraction(2, 9)] * 3, [Fraction(1, 9)] * 3]


def test_habits_from_numpy():
    chain = mx.MarkovChain([[0, 1], [0, 1]], np.array([[1, 2], [3, 4]]))
    assert dict(chain.hitting_times([(3, 4)])) == {(1, 2): 1, (3, 4): 0}
    with pytest.raises(mx.InputError, match="give the mask"):
        chain.hitting_times(np.where([False, True]))
    with pytest.raises(mx.InputError, match="weights="):
        mx.MarkovChain.from_step(lambda _, rng: rng.choice([0, 1], p=[0.5, 0.5]), 0)


def test_a_function_of_the_state_does_not_meet_a_block():
    def toss(_, rng):
        return rng.bernoulli("1/3"), rng.bernoulli("1/3")

    lumped = mx.MarkovChain.from_step(toss, (0, 0), labels={"both": all}).lump()
    assert lumped.first_passage("both").mean() == 9
    for ask in (lumped.first_passage, lumped.stationary_distribution().expectation):
        with pytest.raises(mx.InputError, match="before lumping"):
            ask(all)


def test_a_reward_that_fails():
    with pytest.raises(mx.InputError, match="any one state"):
        mx.MarkovChain([[1]]).discounted_rewards(lambda source, target: 1, "1/2")


def test_a_column_does_not_go_by_position():
    law = mx.MarkovChain([[0, 1], ["1/2", "1/2"]], ["sick", "well"]).stationary_distribution()
    table = pd.DataFrame({"state": ["well", "sick"], "cost": [0, 30]})
    with pytest.raises(mx.InputError, match="set_index"):
        law.expectation(table.cost)
    assert law.expectation(table.set_index("state").cost) == 10


def test_results_in_two_orders_need_an_index():
    rows = {"a": {"b": 1}, "b": {"b": 1}}
    one, other = (mx.MarkovChain(rows, order).hitting_times(["b"]) for order in ("ab", "ba"))
    with pytest.raises(mx.InputError, match="different orders"):
        pd.DataFrame({"state": list("ba"), "one": one, "other": other})
    assert pd.DataFrame({"one": one, "other": other}, list("ba")).loc["a"].tolist() == [1, 1]


def test_end_states_that_only_the_columns_lack(tmp_path):
    (path := tmp_path / "counts.csv").write_text(",well,sick\nwell,8,1\nsick,3,7\ndead,1,2\n")
    with pytest.raises(mx.InputError, match="direction is in doubt"):
        mx.read_chain(path, normalize=True, absorbing=True)
    chain = mx.read_chain(path, normalize=True, absorbing=True, convention="columns")
    assert chain.limit_distribution("well")["dead"] == 1


def test_the_order_of_a_mean_time_is_from_the_start():
    rows = [["1 - p**2", 0, "p**2"], [0, "1 - p", "p"], [0, 0, 1]]
    order = mx.MarkovChain(rows, start={1: "1/3", 2: "2/3"}).hitting_time_orders([2]).mean()
    assert (order.coefficient, order.exponent) == (Fraction(1, 3), -1)


def test_a_continued_run_and_a_rate_by_energy():
    annealer = mx.SimulatedAnnealing(mx.landscapes.trap(2), beta="n")
    with pytest.raises(mx.InputError, match="in one call"):
        annealer.run(3, annealer.run(3)).hit_probability("optimal")
    with pytest.raises(mx.InputError, match="is a schedule"):
        mx.EvolutionaryAlgorithm(mx.landscapes.onemax(3), mu=lambda energy: 1 / (energy + 2))


def test_a_huge_function_of_masses_that_underflow():
    ones = np.ones(1999)
    queue = mx.ContinuousChain(scipy.sparse.diags_array([ones, 2 * ones], offsets=[1, -1]))
    # The mass of k is 2**-(k + 1), but for a factor that is 1 to 600 digits.
    assert queue.stationary_distribution().expectation(lambda k: 2**k) == pytest.approx(1000)


def test_a_float_level_means_what_was_written():
    assert mx.MarkovChain([["0.1", "0.9"], [0, 1]]).first_passage([1], 0).quantile(0.9) == 1
    assert mx.MarkovChain([["0.8", "0.2"], ["0.2", "0.8"]]).mixing_time(0.3) == 1
    race = mx.ContinuousChain({0: {1: 19, 2: 1}}).first_passage([1], 0)
    assert race.quantile(0.95) == math.inf
    halving = mx.MarkovChain([["1/2", "1/2"], [0, 1]]).first_passage([1], 0)
    assert [halving.quantile(1 - 2.0**-k) for k in range(30, 54)] == list(range(30, 54))


def fork(p, q):
    return mx.MarkovChain({0: {0: p, 1: q, 2: mx.REST}, 1: {1: 1}, 2: {2: 1}}, start=0)


class Fork(mx.Model):
    parameters: ClassVar = {name: mx.Parameter.probability(name) for name in "pq"}

    def start(self):
        return 0

    def moves(self, state):
        return [(state, 1)] if state else [(0, self.p), (1, self.q), (2, mx.REST)]


@pytest.mark.parametrize(
    "build",
    [
        lambda **values: fork("p", "q").subs(values),
        lambda **values: mx.FunctionModel(fork, **values).chain(),
        lambda **values: Fork(**values).chain(),
    ],
)
def test_rounded_parameters_open_no_move(build):
    with pytest.raises(mx.UndecidedError, match="opens a move"):
        build(p=0.7, q=0.3)
    assert build(p="0.7", q="0.3").hitting_times([1])[0] == Fraction(10, 3)
    assert build(p=0.5, q=1e-20).hitting_probabilities([1])[0] == pytest.approx(2e-20, abs=0)


def test_rates_that_happen_to_sum_to_one():
    rows = [("up", "slow", 0.25), ("up", "down", 0.75), ("slow", "up", 1), ("down", "up", 1)]
    with pytest.raises(mx.InputError, match="headed as rates"):
        mx.MarkovChain(pd.DataFrame(rows, columns=["from", "to", "rate"]))


def test_a_default_n_does_not_freeze_a_schedule():
    def coin(p, n=1):
        return mx.MarkovChain([[1 - p, p], [0, 1]], start=0)

    with pytest.raises(mx.InputError, match="step number"):
        mx.FunctionModel(coin, p="1/(n + 2)")
    by_step = mx.FunctionModel(coin, p=lambda step: Fraction(1, step + 2))
    assert by_step.run(3, exact=True).final[1] == Fraction(3, 4)
    assert mx.FunctionModel(coin, p="1/(n + 2)", n=1).run(1, exact=True).final[1] == Fraction(1, 3)


def test_none_gives_a_parameter_its_default():
    annealer = mx.SimulatedAnnealing([1, 3, 4, 0], beta=0, mu="1/10")
    # A walk on a square takes 4, 3, 3 and 0 steps to one corner.
    assert annealer.with_parameters(mu=None).runtime().mean() == Fraction(5, 2)
    genetic = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta=1)
    assert genetic.with_parameters(mu=None, beta=None).given == genetic.with_parameters().given


def test_decimal_ends_make_no_run_of_integers():
    with pytest.raises(mx.InputError, match=r"\[0, 1\]"):
        mx.prove("p*(1 - p) <= 1/5", {"p": "0.0..1.0"})
    with pytest.raises(mx.InputError):
        mx.maximize("p*(1 - p)", p="0.0..1.0")


@pytest.mark.parametrize("weight", ["weight", "cnt"])
def test_a_graph_does_not_lose_its_numbers(weight):
    graph = networkx.from_pandas_edgelist(
        pairs("Weight", [80, 20, 5, 45]), "from", "to", True, networkx.DiGraph
    )
    with pytest.raises(mx.InputError, match="name the attribute"):
        mx.MarkovChain.from_networkx(graph, weight, normalize=True)
    for name, share in (("Weight", Fraction(1, 3)), (None, Fraction(1, 2))):
        chain = mx.MarkovChain.from_networkx(graph, name, normalize=True)
        assert chain.stationary_distribution()["a"] == share


def test_a_filtered_series_is_no_target():
    chain = mx.MarkovChain([[0, 1, 0], [0, 0, 1], [0, 0, 1]], ["mild", "severe", "dead"])
    utility = pd.Series([0.8, 0.5, 0], list(chain.states))
    with pytest.raises(mx.InputError, match="give its index"):
        chain.hitting_times(utility[utility == 0])
    assert chain.hitting_times(utility[utility == 0].index)["mild"] == 2
    with pytest.raises(mx.InputError, match="not a plain number"):
        chain.expected_rewards({"mild": "4000-6000"}, ["dead"])


@pytest.mark.parametrize("test", [all, lambda x: x[0] == 1, lambda x: x == (1, 1)])
def test_a_bit_string_is_no_tuple_of_bits(test):
    searcher = mx.EvolutionaryAlgorithm(mx.landscapes.onemax(2)).chain()
    breeder = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta=0).chain()
    for chain in (searcher, breeder):
        with pytest.raises(mx.InputError, match="is text"):
            chain.first_passage(test)
    # At the rate 1/2 each mutant is uniform, and three starts in four must wait for the optimum.
    for right in (
        lambda x: all(map(int, x)),
        lambda x: x[0] == x[-1] == "1",
        lambda x: "0" not in x,
    ):
        assert searcher.first_passage(right).mean() == 3


@pytest.mark.parametrize(
    ("side", "top"), [("after_repair", "before_next_repair"), ("destination", "next_origin")]
)
def test_a_heading_of_two_times_turns_no_table(side, top):
    counts = pd.DataFrame([[1, 3], [0, 1]], list("GW"), list("GW"))
    with pytest.raises(mx.InputError, match="direction is in doubt"):
        mx.MarkovChain(counts.rename_axis(index=side, columns=top), normalize=True)


def test_end_states_are_not_merged_with_the_rows():
    rows, ends = ["Trial Basic", "Trial Pro"], ["Paid Basic", "Paid Pro"]
    table = pd.DataFrame([["0.9", "0.1"], ["0.3", "0.7"]], rows, ends)
    with pytest.raises(mx.InputError, match="give each a row"):
        mx.MarkovChain(table, absorbing=True)
    whole = pd.concat([table, pd.DataFrame(np.eye(2, dtype=int), ends, ends)])
    assert mx.MarkovChain(whole).limit_distribution(rows[0])[ends[0]] == Fraction(9, 10)


def test_several_columns_of_counts_with_no_row_must_be_listed():
    table = pd.DataFrame([[80, 20, 3, 30], [10, 70, 9, 50]], list("ab"), ["a", "b", "D", "EAD"])
    with pytest.raises(mx.InputError, match="no sum confirms"):
        mx.MarkovChain(table, normalize=True, absorbing=True)
    with pytest.raises(mx.InputError, match="no sum confirms"):
        mx.ContinuousChain(table.drop(columns="D") * (1 - np.eye(2, 3, dtype=int)))
    chain = mx.MarkovChain(table, normalize=True, absorbing=["D", "EAD"])
    assert chain.matrix()[0, 2] == Fraction(3, 133)


def test_row_numbers_do_not_pass_for_states():
    times = mx.MarkovChain([[0, 1], [0, 1]], [1, 2]).hitting_times([2])
    with pytest.raises(mx.InputError, match="row numbers"):
        pd.DataFrame({"time": times})
    assert pd.DataFrame({"time": times.to_pandas()}).loc[1, "time"] == 1
    assert pd.DataFrame({"state": [1, 2], "time": times}).values.tolist() == [[1, 1], [2, 0]]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("from (across),a,b|a,8,2|b,5,15", {"normalize": True}, "direction is in doubt"),
        ("from →,a,b|a,8,2|b,5,15", {"normalize": True}, "direction is in doubt"),
        ("Failure rates (fpmh)|,a,b|a,0,200|b,0,0", {"rates": True}, "plain rates"),
        ("from,to,transprob|a,a,.7|a,b,.2|b,a,.1|b,b,.6", {"normalize": True}, "staying put"),
    ],
)
def test_more_words_that_raise_a_question(tmp_path, text, options, words):
    (path := tmp_path / "table.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
    with pytest.raises(mx.InputError, match=words):
        mx.read_chain(path, **options)


def test_rewards_and_discounts_as_a_spreadsheet_has_them():
    chain = mx.MarkovChain([[1]])
    assert chain.discounted_rewards(["85%"], "1/2")[0] == Fraction(17, 10)
    with pytest.raises(mx.InputError, match="not a plain number"):
        chain.discounted_rewards(["n/a"], "1/2")
    with pytest.raises(mx.InputError, match=r"1/1\.035"):
        chain.discounted_rewards([1], 1.035)


def test_a_draw_that_the_entries_hide_is_still_a_chance():
    def two_coins(first, second):
        def step(done, rng):
            return done or (rng.bernoulli(first) and rng.bernoulli(second))

        return mx.MarkovChain.from_step(step, 0, {"done": [1]})

    chain = two_coins("q/4", "w")
    assert chain.subs({"q": 1, "w": 1}).first_passage("done").mean() == 4
    with pytest.raises(mx.NotStochasticError, match="1 - w"):
        chain.subs({"q": 1}).subs({"w": 2})
    with pytest.raises(mx.InputError, match="1 - w"):
        chain.propagate(0, 1).subs({"q": 1, "w": 2})
    with pytest.raises(mx.InputError):
        two_coins("p", "1/(2*sqrt(p))").hitting_time_orders("done")
    assert two_coins("p", "sqrt(p)").hitting_time_orders("done").mean().exponent == Fraction(-3, 2)


def test_the_metropolis_rule_on_a_level_move():
    def annealer(T):
        def step(x, rng):
            chance = mx.formula("exp(-d/T)", d=max(0, [0, 0, 1, -1][x + 1] - [0, 0, 1][x]), T=T)
            return x + rng.bernoulli(chance)

        return mx.MarkovChain.from_step(lambda x, r: x if x == 3 else step(x, r), 0, {"end": [3]})

    # Two sure steps, and one of chance exp(-1/T).
    assert mx.check("runtime == 2 + exp(1/T)", model=annealer, T="[1, 2]", target="end")


def test_a_scaled_result_does_not_land_beside_other_names():
    months = mx.MarkovChain([[0, 1], [0, 1]], ["well", "dead"]).hitting_times(["dead"])
    with pytest.raises(mx.InputError, match="another order"):
        pd.DataFrame({"state": ["dead", "well"]}).assign(weeks=4 * months)
    with pytest.raises(mx.InputError, match="another order"):
        pd.DataFrame({"state": ["dead", "well"], "months": months})
    assert list(pd.DataFrame({"state": ["well", "dead"]}).assign(weeks=4 * months).weeks) == [4, 0]


def test_sample_sizes_and_spaced_ranges():
    table = pd.DataFrame([[80, 15, 100], [30, 60, 100]], list("ab"), ["a", "b", "Patients"])
    with pytest.raises(mx.InputError, match="sample size"):
        mx.MarkovChain(table, normalize=True, absorbing=True)
    for text in ("100 - 200", "10 +- 2"):
        with pytest.raises(mx.InputError, match="not a plain number"):
            mx.MarkovChain([[1]]).finite_horizon_rewards([text], 1)


def test_a_rounded_number_of_steps():
    passage = mx.MarkovChain([["1/2", "1/2"], [0, 1]]).first_passage([1], 0)
    assert passage.tail([0.3 / 0.1, 2.999]) == [Fraction(1, 8), Fraction(1, 4)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            ",A,B,IG,C,D|A,80,10,90,3,1|B,10,70,80,9,2|IG,90,80,170,12,3|C,1,5,6,40,9|D,0,0,0,0,1",
            "'IG'.* margin",
        ),
        ("t+1/t,a,b|a,8,2|b,3,9", "direction is in doubt"),
        ("stage t + 1 / stage t,a,b|a,8,2|b,3,9", "direction is in doubt"),
        (",a,b|a,80,20|b,30,70|QALY,.9,.6", "'QALY' has no column"),
        ("Cumulative,a,b|a,.8,1|b,.3,1", "running sums"),
    ],
)
def test_lines_and_corners_that_are_more_than_counts(tmp_path, text, words):
    (path := tmp_path / "table.csv").write_text(text.replace("|", "\n"))
    with pytest.raises(mx.InputError, match=words):
        mx.read_chain(path, normalize=True)


def test_a_mutation_takes_no_schedule():
    landscape = mx.landscapes.onemax(2)
    with pytest.raises(mx.InputError, match="as the model's mu"):
        mx.EvolutionaryAlgorithm(landscape, mutation=mx.mutations.standard("1/(n + 2)"))
    run = mx.EvolutionaryAlgorithm(landscape, mu="1/(n + 2)").run(2, exact=True)
    # 7/16 have arrived after one step, and then (1/2)(2/9) + (1/16)(1/9) more do.
    assert run.probability("optimal")[-1] == Fraction(5, 9)
