"""Other selections, elitism and the generation of Nix and Vose, against their pseudo-code."""

import json
import pickle
import random
from collections import Counter
from fractions import Fraction as F
from functools import cache
from itertools import combinations, combinations_with_replacement, permutations, product
from pathlib import Path

import numpy as np
import pytest
import sympy
from click.testing import CliRunner
from helpers import seeds

import markov_exact as mx
from markov_exact import selections
from markov_exact.cli.app import app

GA = mx.GeneticAlgorithm
ONEMAX = [2, 1, 1, 0]
REFERENCE = json.loads((Path(__file__).parents[2] / "reference/runtimes.json").read_text())


def normalised(pairs):
    law = Counter()
    for outcome, weight in pairs:
        law[outcome] += F(weight)
    return {outcome: weight / law.total() for outcome, weight in law.items() if weight}


def sortings(members, energies):
    """Every order of the members from best to worst, which are equally likely."""
    return [sorted(order, key=energies.__getitem__) for order in permutations(members)]


def draw(scheme, k, candidates, energies):
    if scheme == "boltzmann":
        return normalised((x, F(1, 2) ** energies[x]) for x in candidates)
    if scheme == "proportional":
        return normalised((x, k[x] if any(k[y] for y in candidates) else 1) for x in candidates)
    if scheme == "tournament":
        entrants = product(candidates, repeat=k)
        return normalised((min(each, key=energies.__getitem__), 1) for each in entrants)
    orders = sortings(candidates, energies)
    if scheme == "truncation":
        return normalised((x, 1) for order in orders for x in order[:k])
    return normalised((x, 1 + i) for order in orders for i, x in enumerate(order[::-1]))


def children_of(a, b, crossover, L):
    a, b = format(a, f"0{L}b"), format(b, f"0{L}b")
    if crossover == "one-point":
        pairs = [(a[:cut] + b[cut:], b[:cut] + a[cut:]) for cut in range(1, L)]
    else:
        columns = product(*(((x, y), (y, x)) for x, y in zip(a, b, strict=True)))
        pairs = [map("".join, zip(*each, strict=True)) for each in columns]
    return [tuple(int(child, 2) for child in pair) for pair in pairs]


def brute_force(energies, M, mu, scheme, k, elitism=0, crossover=None, rate=None):
    """Return the law of the next multiset, as a function of the parents."""
    L = len(energies).bit_length() - 1

    @cache
    def child(candidates):
        law = drawn = draw(scheme, k, candidates, energies)
        if rate is not None:
            law = normalised(
                (x, drawn[a] * drawn[b] * chance)
                for a, b in product(drawn, repeat=2)
                for pair in children_of(a, b, crossover, L)
                for options, chance in (((a, b), 1 - rate), (pair, rate))
                for x in options
            )
        return normalised(
            (x ^ flips, chance * mu ** flips.bit_count() * (1 - mu) ** (L - flips.bit_count()))
            for x, chance in law.items()
            for flips in range(2**L)
        )

    def row(parents):
        lists = [parents]
        if crossover and rate is None:
            pairs = combinations(parents, 2)
            lists = [parents + x for a, b in pairs for x in children_of(a, b, crossover, L)]
        elites = normalised((tuple(x[:elitism]), 1) for x in sortings(parents, energies))
        return normalised(
            (
                tuple(sorted(elite + brood)),
                share * np.prod([law[x] for x in brood], initial=1, dtype=object),
            )
            for law in (child(tuple(sorted(each))) for each in lists)
            for brood in product(law, repeat=M - elitism)
            for elite, share in elites.items()
        )

    return row


def model_of(energies, M, mu, scheme, k, elitism=0, crossover=None, rate=None):
    make = getattr(selections, scheme, None)
    how = {"selection": make(*[k] * (k is not None))} if make else {"beta": "log(2)"}
    return GA(energies, M, mu, crossover=crossover, crossover_rate=rate, elitism=elitism, **how)


def random_case(seed):
    rng = random.Random(seed)
    L, M = rng.choice([(1, 1), (1, 4), (2, 1), (2, 2), (2, 3), (2, 3), (3, 2)])
    scheme = ["boltzmann", "proportional", "tournament", "truncation", "linear_rank"][seed % 5]
    k = rng.randint(1, 3) if scheme in ("tournament", "truncation") else None
    k = [rng.randrange(3) for _ in range(2**L)] if scheme == "proportional" else k
    crossover = rng.choice([None, "uniform", "one-point" if L > 1 else "uniform"])
    rate = rng.choice([0, F(1, 3), 1, *[None] * 2 * (M > 1)]) if crossover else None
    mu, elitism = rng.choice([0, F(1, 7), F(1, 7), F(1, 2), 1]), rng.choice([0, 1, min(2, M)])
    return [rng.randrange(3) for _ in range(2**L)], M, mu, scheme, k, elitism, crossover, rate


def multiset(state):
    return tuple(sorted(int(word, 2) for word in state.split("|")))


@pytest.mark.parametrize("seed", seeds(16, 40))
def test_the_chain_is_the_brute_force_one(seed):
    case = random_case(seed)
    model, row = model_of(*case), cache(brute_force(*case))
    chain = model.chain()
    blocks = list(map(multiset, chain.states))
    sizes = Counter(blocks)
    expected = np.array([[row(x).get(y, 0) / F(sizes[y]) for y in blocks] for x in blocks])
    assert (chain.matrix() == expected).all()
    error = min(chain.operator.float_error, 1e-12)
    np.testing.assert_allclose(chain.to_float().matrix(), expected.astype(float), rtol=error)
    plain = mx.MarkovChain(expected.tolist(), states=list(chain.states))
    assert set(map(frozenset, chain.recurrent_classes())) == set(
        map(frozenset, plain.recurrent_classes())
    )
    goal = list(chain.labels["all_optimal"])
    assert dict(chain.hitting_times("all_optimal")) == dict(plain.hitting_times(goal))

    best = min(case[0])
    optima = {x: [case[0][genome] == best for genome in x] for x in sizes}

    def flows(source, event):
        rows = (row(x) for x in sizes if any(optima[x]) == source)
        return [sum(p for y, p in each.items() if event(optima[y])) for each in rows]

    assert model.exit_probability() == max(flows(True, lambda y: not any(y)))
    assert model.all_optimal_exit_probability() == max(flows(True, lambda y: not all(y)))
    if max(case[0]) > best:
        assert model.entry_probability() == min(flows(False, any))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40, 70))
def test_runs_and_samples_follow_the_moves(seed):
    mx.check_model(model_of(*random_case(seed)))


@pytest.mark.parametrize(
    "case",
    [
        (ONEMAX, 3, F(1, 10), "proportional", [1, 2, 3, 4]),  # fitness breaks the symmetry
        (ONEMAX, 3, F(1, 10), "tournament", 2, 0, "one-point", F(1, 2)),
        pytest.param(
            ([3, 2, 2, 1, 2, 1, 1, 0], 3, F(1, 10), "linear_rank", None, 0, "one-point", 1),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_symmetries_keep_the_stationary_law(case, monkeypatch):
    monkeypatch.setattr("markov_exact.models.genetic.operators._ORBITS_PAY_FROM", 0)
    blocks, row = (
        list(combinations_with_replacement(range(len(case[0])), case[1])),
        brute_force(*case),
    )
    rows = [[float(each.get(y, 0)) for y in blocks] for each in map(row, blocks)]
    expected = mx.MarkovChain(rows).stationary_distribution()
    found = model_of(*case).chain().to_float().stationary_distribution()
    L = len(case[0]).bit_length() - 1
    for genome in range(2**L):
        state = "|".join([format(genome, f"0{L}b")] * case[1])
        assert found[state] == pytest.approx(expected[blocks.index((genome,) * case[1])], rel=1e-9)


@pytest.mark.parametrize(
    "entry", [x for x in REFERENCE if x["id"].startswith("sga-")], ids=lambda x: x["id"]
)
def test_the_simple_genetic_algorithm_has_its_reference_value(entry):
    name = entry["id"].replace("stationary-has-optimum", "proportional-chi1-M5")
    scheme, _, rest = name.removeprefix("sga-").partition("-chi")
    rate, M, *elitist = rest.replace("M", "").split("-")
    scheme = {"proportional": "proportional([1, 2, 3, 4])"}.get(
        scheme, scheme.replace("n2", "n(2)").replace("t2", "t(2)")
    )
    model = GA(
        [3, 2, 1, 0],
        int(M),
        0.1 if int(M) > 5 else "1/10",
        crossover="one-point",
        crossover_rate=rate,
        selection=scheme,
        elitism=len(elitist),
    )
    if "stationary" in entry["id"]:
        found = model.chain().stationary_distribution().probability("has_optimum")
    else:
        found = model.runtime().mean()
    assert abs(F(found) / F(entry["value"]) - 1) < (1e-9 if int(M) > 5 else 1e-18)


@pytest.mark.parametrize("elitism", [0, 1])
def test_every_kind_of_number_agrees(elitism):
    def runtime(mu, rate, s, digits=None):
        how = selections.proportional(f"({s})**(2 - energy)")
        model = GA(
            ONEMAX, 2, mu, None, "uniform", selection=how, elitism=elitism, crossover_rate=rate
        )
        return model.runtime().mean(digits=digits)

    exact = runtime("1/8", "1/4", 3)
    assert runtime("1/8", "c", "s").subs({"c": F(1, 4), "s": 3}) == exact
    for floats in (runtime(0.125, "1/4", 3), runtime("1/8", 0.25, 3)):
        assert isinstance(floats, float)
        assert floats == pytest.approx(float(exact), rel=1e-12)
    formula = runtime("mu", "1/4", "s").subs({"mu": sympy.exp(-2), "s": sympy.sqrt(2)})
    assert runtime("exp(-2)", "1/4", "sqrt(2)", 25).overlaps(
        mx.Interval(str(formula.evalf(40))) + mx.Interval("-1e-30", "1e-30")
    )
    assert runtime("exp(-2)", 0.25, "sqrt(2)") == pytest.approx(float(formula), rel=1e-12)


@pytest.mark.parametrize("mu", [1e-12, 1e-140])
def test_rare_mutations_keep_their_digits(mu):
    def runtime(rate):
        return GA(ONEMAX, 4, rate, selection="tournament(40)", elitism=1).runtime().mean()

    assert runtime(mu) == pytest.approx(float(runtime(F(mu))), rel=1e-10)


def test_a_schedule_runs_from_an_ordered_start():
    case = ONEMAX, 3, "1/(n + 3)", "truncation", 2, 1, "uniform", lambda n: F(n, 4)
    law = {(0, 1, 2): 1}
    for n in range(3):
        row = brute_force(ONEMAX, 3, F(1, n + 3), *case[3:-1], F(n, 4))
        law = normalised((y, p * q) for x, p in law.items() for y, q in row(x).items())
    model, expected = model_of(*case), law[1, 3, 3] / 3
    assert model.run(3, "10|00|01", exact=True).final["11|01|11"] == expected
    run = model.run(3, "10|00|01")
    assert abs(run.final["11|01|11"] - expected) <= run.error_bound < 1e-11


def test_the_forms_of_a_fitness_agree():
    forms = [
        [1, 2, 2, 3],
        {"11": 3, "10": 2, "01": 2, "00": 1},
        lambda string: 1 + string.count("1"),
        "L + 1 - energy",
    ]
    row = brute_force(ONEMAX, 2, F(1, 5), "proportional", forms[0])((0, 3))
    for form in forms:
        chain = GA(ONEMAX, 2, "1/5", selection=selections.proportional(form)).chain()
        assert pickle.loads(pickle.dumps(chain)).matrix()[3, 15] == row[3, 3]
    assert (
        GA(ONEMAX, 2, "1/5", selection=selections.proportional([1.0, 2, 2, 3])).chain().kind
        == "float"
    )


def test_a_crossover_rate_changes_the_list():
    listed = GA(ONEMAX, 2, "1/5", "log(2)", "uniform")
    row = brute_force(ONEMAX, 2, F(1, 5), "boltzmann", None, 0, "uniform", 1)((1, 2))
    assert listed.with_parameters(crossover_rate=1).chain().matrix()[6, 15] == row[3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of beta"),
        ({"beta": 1, "selection": "tournament"}, "exactly one of beta"),
        ({"selection": "tornament(2)"}, "tournament"),
        ({"selection": selections.tournament}, "must come from mx.selections"),
        ({"selection": "tournament(0)"}, "size of tournament"),
        ({"selection": "truncation(M/2)"}, "size of truncation"),
        ({"selection": "truncation"}, "needs a size"),
        ({"selection": "linear_rank(2)"}, "takes no argument"),
        ({"selection": "proportional"}, "a fitness for each string"),
        ({"selection": "proportional([1, 2])"}, "2 fitnesses for 4 strings"),
        ({"selection": "proportional(1/energy)"}, "fitness"),
        ({"selection": "proportional(-energy)"}, "0 or more"),
        ({"selection": "proportional(n + energy)"}, "step number"),
        ({"selection": selections.proportional(lambda energy: 3 - energy)}, "string of bits"),
        ({"selection": selections.proportional(lambda energy: 2 * energy)}, "string of bits"),
        ({"beta": 1, "elitism": 4}, "elitism"),
        ({"beta": 1, "crossover_rate": 1}, "give crossover="),
        ({"beta": 1, "crossover": "uniform", "crossover_rate": 2}, "crossover_rate is a probab"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(mx.InputError, match=message):
        GA(ONEMAX, 3, "1/10", **options)


KEYS = {"landscape": [1, 0], "M": 2}


def test_sweeps_and_claims_take_the_keys():
    # From 0|0 the one child is optimal with probability mu, and a quarter of all starts are 0|0.
    keys = KEYS | {"selection": "tournament(2)", "elitism": 1}
    assert mx.check("runtime == 1/(4*mu)", model="ga", mu="(0, 1]", **keys).status == "proved"
    assert mx.check("gap >= eps_d", model="ga", mu="(0, 1/2]", **keys).status == "refuted"
    schemes = {"selection": ["tournament(2)", "truncation(M/2)", selections.linear_rank()]}
    found = mx.sweep("ga", "exit_probability", schemes, mu=0, workers=1, **KEYS)
    assert found.values("exit_probability") == [F(1, 16), 0, F(1, 9)]
    for statement in ("exit_probability <= exit_bound", "gap <= w"):
        with pytest.raises(mx.MarkovError, match="Boltzmann"):
            mx.check(statement, model="ga", mu="1/10", selection="linear_rank", **KEYS)
    keys = KEYS | {"mu": 0, "selection": "proportional(s + energy)"}
    with pytest.raises(mx.MarkovError, match="a name other than energy"):
        mx.check("gap <= 1", model="ga", **keys)
    # From 0|1 both children are 0 with probability ((s + 1) / (2*s + 1))**2.
    found = mx.sweep("ga", "exit_probability", {"s": [1, 2]}, workers=1, **keys)
    assert found.values("exit_probability") == [F(4, 9), F(9, 25)]


@pytest.mark.parametrize(
    ("options", "shown", "why"),
    [
        ("--set selection=tournament(2)", {"eps_d", "entry_bound"}, "Boltzmann"),
        (
            "--beta 1 --set crossover_rate=1 --crossover uniform",
            {"eps_d", "entry_bound"},
            "follows",
        ),
        ("--beta 1 --crossover uniform-children", {"eps_d", "entry_bound"}, "every parent"),
        ("--beta 1 --set elitism=1", set(), "elite"),
    ],
)
def test_analyze_shows_the_bounds_that_hold(options, shown, why):
    asked = "-q gap -q entry_probability -q exit_probability --json"
    command = f"analyze ga --landscape onemax -L 2 -M 2 --mu 1/10 {options} {asked}"
    report = json.loads(CliRunner().invoke(app, command.split()).stdout)
    assert {x["bound"] for x in report["bounds"]} & {"eps_d", "entry_bound", "exit_bound"} == shown
    assert any("exit_bound" in note and why in note for note in report["notes"])


def test_tracking_gives_the_bounds_that_hold():
    ranked = mx.track(GA([1, 0], 2, "1/(n + 4)", selection="linear_rank"), 3, "0|0", exact=True)
    assert (ranked.error <= ranked.unrolled_bound).all()
    for name in ("drift_bound", "failure_bound", "stationary_failure_bound"):
        with pytest.raises(mx.bounds.OutOfRangeError, match="Boltzmann"):
            getattr(ranked, name)
    elitist = GA([1, 0], 2, "1/4", beta=0, elitism=1)
    assert mx.track(elitist, 1, "0|0", exact=True).failure.tolist() == [1, F(3, 4)]
    with pytest.raises(mx.bounds.OutOfRangeError, match="elite"):
        _ = mx.track(elitist, 1).unrolled_bound
    with pytest.raises(mx.InputError, match="elite does not mutate"):
        elitist.selection_matrix()
    with pytest.raises(mx.InputError, match="quantile"):
        mx.least_generations(elitist, "1/10")


def test_a_small_solve_in_long_fractions_is_refused_before_its_matrix_is_built():
    model = GA(ONEMAX, M=5, mu="1/10", selection=selections.tournament(100_000))
    with mx.time_limit(5), pytest.raises(mx.TooLargeError, match=r"Solving for .* to_float"):
        model.runtime().mean()


def test_rows_of_long_fractions_are_built_between_looks_at_the_clock(monkeypatch):
    looks = []
    monkeypatch.setattr("markov_exact.models.genetic.law.checkpoint", lambda: looks.append(1))
    mu = F(1, 10**20_000)
    model = GA([1, 0], M=2, mu="1e-20000", selection=selections.tournament(2), elitism=1)
    monkeypatch.setattr("markov_exact.models.genetic.candidates._CHUNK_ENTRIES", 100)
    assert model.runtime().mean() == 1 / (4 * mu)
    assert len(looks) >= 3  # one for each multiset
