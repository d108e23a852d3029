"""The algorithms against their pseudo-code, and each level chain against all strings."""

import json
import math
import pickle
import random
from collections import Counter
from fractions import Fraction as F
from itertools import product

import pytest
import sympy
from click.testing import CliRunner
from helpers import slow

import markov_exact as mx
from markov_exact import EvolutionaryAlgorithm as EA
from markov_exact import landscapes, mutations
from markov_exact.cli.app import app
from markov_exact.landscapes import jump, leading_ones, onemax
from markov_exact.linalg.solve import substitution
from markov_exact.models.evolutionary import levels

OPERATORS = [
    mutations.standard("1/3"),
    mutations.standard(0),
    mutations.standard(1),
    mutations.standard(lambda energy: F(1, 2) / (1 + abs(energy))),
    mutations.resampling("1/5"),
    mutations.resampling(1),
    mutations.flip(1),
    mutations.flip(2),
    mutations.flip(lambda energy: 1 + (energy > 1)),
    mutations.heavy_tailed(2),
]


def mask_chance(mutation, L, flips, energy):
    argument = mutation.argument
    value = argument(energy) if callable(argument) else F(argument)

    def standard(mu):
        return F(mu) ** flips * (1 - F(mu)) ** (L - flips)

    if mutation.name == "flip":
        return F(flips == value, math.comb(L, flips))
    if mutation.name == "heavy_tailed":
        weights = {a: F(a) ** -value for a in range(1, max(L // 2, 1) + 1)}
        return sum(w * standard(F(a, L)) for a, w in weights.items()) / sum(weights.values())
    if mutation.name == "resampling":
        return standard(value) / (1 - (1 - value) ** L) * (flips > 0)
    return standard(value)


def by_pseudo_code(E, mutation, offspring, comma):
    """Go through every tuple of offspring."""
    strings, rows = list(E.states), []
    for x in strings:
        distance = {y: sum(map(str.__ne__, x, y)) for y in strings}
        chance = {y: mask_chance(mutation, E.L, distance[y], E[x]) for y in strings}
        row, energy = Counter(), {y: E[y] for y in strings}
        for brood in product(strings, repeat=offspring):
            best = [y for y in brood if energy[y] == min(map(energy.get, brood))]
            for y in best:
                taken = y if comma or energy[y] <= energy[x] else x
                row[taken] += math.prod(map(chance.get, brood)) / len(best)
        rows.append([row[y] for y in strings])
    return rows


def tabulated(E):
    return mx.Landscape([E[string] for string in E.states])


def same_passage(ours, theirs):
    assert ours.mean() == theirs.mean() and ours.variance() == theirs.variance()
    assert ours.probability() == theirs.probability()
    assert ours.tail([0, 1, 3]) == theirs.tail([0, 1, 3])


@pytest.mark.parametrize("mutation", OPERATORS, ids=lambda x: repr(x).partition("<")[0])
def test_the_matrix_is_that_of_the_pseudo_code(mutation):
    rng = random.Random(OPERATORS.index(mutation))
    for L, offspring, comma in [(4, 1, False), (3, 2, False), (2, 3, True)]:
        E = mx.Landscape([rng.randrange(4) for _ in range(2**L)])
        chain = EA(E, offspring=offspring, comma=comma, mutation=mutation).chain()
        rows = by_pseudo_code(E, mutation, offspring, comma)
        assert chain.matrix().tolist() == rows
        assert chain.recurrent_classes() == mx.MarkovChain(rows, E.states).recurrent_classes()


@pytest.mark.parametrize("mutation", OPERATORS, ids=lambda x: repr(x).partition("<")[0])
@pytest.mark.parametrize(("offspring", "comma"), [(1, False), (3, False), (2, True)])
def test_levels_agree_with_all_strings(mutation, offspring, comma):
    rng = random.Random(OPERATORS.index(mutation) + 100 * offspring)
    plateaus = landscapes.unitation(4, [rng.randrange(3) for _ in range(5)])
    for E in (plateaus, jump(rng.choice([3, 4]), 2), leading_ones(4)):
        ours, full = (
            EA(each, offspring=offspring, comma=comma, mutation=mutation)
            for each in (E, tabulated(E))
        )
        same_passage(ours.runtime(), full.runtime())
        exact, enclosed = full.runtime().mean(), ours.chain().to_float().first_passage("optimal")
        assert enclosed.mean() == pytest.approx(float(exact), rel=1e-9)
        # Questions that the leading ones do not decide.
        start = "0" * (E.L - 1) + "1"
        assert ours.runtime(start=start).mean() == full.runtime(start=start).mean()
        assert ours.chain().hitting_times("optimal") == full.chain().hitting_times("optimal")
        assert ours.runtime([start]).probability() == full.runtime([start]).probability()


@pytest.mark.parametrize("rule", ["metropolis", "barker", "threshold"])
@pytest.mark.parametrize(("beta", "mu"), [("log(4)", None), ("log(4)", "1/3"), ("inf", None)])
def test_an_annealer_on_levels_agrees_with_all_strings(rule, beta, mu):
    for E in (landscapes.cliff(4, d=2), landscapes.unitation(3, [1, 1, 3, 0])):
        ours, full = (mx.SimulatedAnnealing(x, beta, rule, mu=mu) for x in (E, tabulated(E)))
        same_passage(ours.runtime(), full.runtime())
        same_passage(ours.level_chain().first_passage("optimal"), full.runtime())


@pytest.mark.parametrize(
    "options", [{}, {"offspring": 2}, {"mutation": "resampling"}, {"mutation": "heavy_tailed(2)"}]
)
@pytest.mark.parametrize("E", [jump(32, 17), landscapes.trap(30)], ids=["jump", "trap"])
def test_bounding_the_long_jumps_encloses_the_exact_mean(E, options):
    chain = EA(E, **options).chain()
    exact = chain.first_passage("optimal").mean()
    for digits in (1, 25):
        assert exact in chain.to_float().first_passage("optimal").mean(digits=digits)


@pytest.mark.parametrize("offspring", [1, 3])
def test_bounding_long_runs_of_free_riders_encloses_the_exact_mean(offspring):
    chain = EA(leading_ones(64), "1/4", offspring).level_chain()
    exact = mx.MarkovChain(chain.matrix()).hitting_times([64])[0]
    assert exact in chain.to_float().hitting_times("optimal", digits=1)[0]


def test_a_level_chain_starts_as_a_uniform_string_does():
    for E in (jump(4, 2), leading_ones(4)):
        levels = EA(E, offspring=2).level_chain()
        assert list(levels.states) == [0, 1, 2, 3, 4] and levels.labels["optimal"] == [4]
        same_passage(levels.first_passage("optimal"), EA(tabulated(E), offspring=2).runtime())


def test_levels_that_are_no_markov_chain_are_refused():
    for model in (
        EA(leading_ones(3), comma=True),
        EA(landscapes.nk(3, 1)),
        mx.SimulatedAnnealing(leading_ones(3), 1),
    ):
        with pytest.raises(mx.InputError, match="call chain"):
            model.level_chain()


@pytest.mark.parametrize(
    "question",
    [
        lambda: EA(leading_ones(1000)).runtime(start="0" * 1000).mean(digits=9),
        lambda: EA(leading_ones(1000)).chain().hitting_times("optimal"),
        lambda: EA(leading_ones(1000), comma=True).runtime().mean(digits=9),
        lambda: mx.SimulatedAnnealing(leading_ones(1000), 1).runtime().mean(),
        lambda: EA(onemax(1000)).runtime(["01" * 500]).mean(digits=9),
        lambda: EA(onemax(1000)).chain().spectral_gap(),
        lambda: EA(onemax(1000)).run(3),
        lambda: EA(onemax(1000)).sample(3, 10, seed=1),
        lambda: EA(onemax(1000)).chain().propagate(mx.UNIFORM, 3),
        lambda: mx.SimulatedAnnealing(onemax(1000), 1).run(3),
        lambda: mx.GeneticAlgorithm(onemax(1000), 2, "1/10", 1).chain().stationary_distribution(),
        lambda: onemax(1000).local_minima(),
    ],
)
def test_what_needs_every_string_is_refused(question):
    with pytest.raises(mx.TooLargeError):
        question()


def test_a_fraction_too_long_is_refused_with_a_remedy_that_works():
    T = EA(onemax(1000)).runtime()
    with pytest.raises(mx.TooLargeError, match="digits="):
        T.mean()
    assert f"{T.mean(digits=9):.3f}" == "16894.689"


def test_every_kind_of_rate():
    def formula(p, n=5):  # Boettcher, Doerr and Neumann
        return ((1 - p) ** (1 - n) - (1 - p)) / (2 * p**2)

    def runtime(mu):
        return EA(leading_ones(5), mu).runtime().mean()

    assert runtime("1/7") == formula(F(1, 7))
    assert runtime(1e-200) == pytest.approx(float(formula(F(1e-200))), rel=1e-9)
    assert float(runtime("exp(-2)")) == pytest.approx(formula(math.exp(-2)), rel=1e-12)
    assert sympy.cancel(runtime("p") - formula(*runtime("p").free_symbols)) == 0


def test_a_float_landscape_gives_floats():
    found = EA(landscapes.unitation(2, [2.0, 1, 0])).runtime().mean()
    assert type(found) is float and found == pytest.approx(3, rel=1e-9)


def test_keys_of_sweeps_and_claims(tmp_path):
    keys = {"landscape": "cliff", "L": 40, "d": 3, "mu": "2/L", "digits": 12, "workers": 1}
    (found,) = mx.sweep("ea", "runtime", {"offspring": [2]}, **keys).values("runtime")
    assert found.overlaps(EA(landscapes.cliff(40, 3), "1/20", 2).runtime().mean(digits=12))
    formula = "((1 - mu)**(1 - L) - (1 - mu))/(2*mu**2)"
    keys = {"model": "ea", "landscape": "leading_ones", "L": "2..9", "mu": "(0, 1)"}
    assert mx.check(f"runtime == {formula}", **keys).status == "proved"
    assert mx.check(f"runtime > {formula}", **keys).status == "refuted"


def test_analyze_reports_the_runtime():
    command = "analyze ea --landscape onemax -L 1000 --digits 9 --set mutation=flip(1) --json"
    result = CliRunner().invoke(app, command.split())
    assert float(F(json.loads(result.stdout)["quantities"]["runtime"])) == pytest.approx(6792.32368)


def test_a_model_survives_pickling():
    model = EA(jump(60, 3), mutation="resampling")
    before = model.runtime().mean(digits=12)
    assert (
        pickle.loads(pickle.dumps(model.chain()))
        .first_passage("optimal")
        .mean(digits=12)
        .overlaps(before)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mu": 2}, "from 0 to 1"),
        ({"mu": "energy"}, "At energy 2"),
        ({"mu": "1/3", "mutation": "flip(1)"}, "leave mu out"),
        ({"mutation": "flip(4)"}, "at most 3"),
        ({"mutation": "flip(1/2)"}, "k must"),
        ({"mutation": "resampling(0)"}, "never ends"),
        ({"mutation": "standrd"}, "standard"),
        ({"mutation": len}, "mx.mutations"),
        ({"offspring": 0}, "offspring"),
        ({"comma": "perhaps"}, "comma"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(mx.InputError, match=message):
        EA(onemax(3), **options)


SHUFFLED = [(37 * ones + 5) % 131 for ones in range(131)]


@pytest.mark.parametrize(
    "landscape",
    [
        mx.landscapes.onemax(130),
        mx.landscapes.jump(130, k=4),
        slow(mx.landscapes.trap(150)),
        slow(mx.landscapes.cliff(130, d=3)),
        mx.landscapes.unitation(130, SHUFFLED.__getitem__),
    ],
)
@pytest.mark.parametrize("options", [{}, {"offspring": 5}, {"mutation": "resampling(log(L)/L)"}])
def test_a_band_of_floats_encloses_what_balls_find(landscape, options, monkeypatch):
    solved = []

    def substitute(*arguments):
        solved.append(substitution.substitute(*arguments))
        return solved[-1]

    monkeypatch.setattr(levels, "substitute", substitute)
    chain = mx.EvolutionaryAlgorithm(landscape, **options).level_chain()
    for count, start in enumerate([None, 0, landscape.L - 5], 1):
        passage = chain.first_passage("optimal", start=start)
        banded, sharp = passage.mean(digits=15), passage.mean(digits=40)
        assert len(solved) == count
        assert banded.low <= sharp.low <= sharp.high <= banded.high
