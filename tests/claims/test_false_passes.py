"""No false statement passes, whichever runner examines it and whatever its names are."""

import json
import random
from fractions import Fraction
from xml.etree import ElementTree

import pytest
import sympy
from helpers import slow, slow_among

import markov_exact as mx
from markov_exact.claims.claim import claim
from markov_exact.claims.evidence import Evidence
from markov_exact.cli import main
from markov_exact.proof.search import strategy

W = {"model": "ga", "landscape": [1, 0], "M": 2, "w": "1/2", "mu": "(0, 1/2]"}
ONEMAX = W | {"landscape": "onemax", "L": 2, "M": 3}
# With a model, the prover leaves hypotheses aside, so a true claim on this disc is only sampled.
DISC = W | {"mu": "1/10", "hypotheses": "x**2 + y**2 <= 5*gap", "x": "[0, 1]", "y": "[0, 1]"}


def verify_file(folder, body, *options):
    path = folder / "a.claims.toml"
    path.write_text(f'version = 1\n[[claim]]\nid = "a"\n{body}\n')
    return main(["verify", str(path), "--workers", "1", *map(str, options)])


@pytest.mark.parametrize(
    ("bound", "mu"),
    [("2.39*mu*(1 - mu)", "0.06"), slow("mu**0.95/2", "1e-15"), slow("mu*log(1/mu)/10", "1e-12")],
)
def test_a_bound_that_is_false_between_the_points_fails(bound, mu):
    assert mx.check(f"gap >= {bound}", **ONEMAX | {"mu": mu}).status == "refuted"
    with pytest.raises(AssertionError, match=r'refuted|\(sampled only\).*expect = "sampled"'):
        mx.assert_claim(f"gap >= {bound}", **ONEMAX)


def test_a_false_claim_with_a_hypothesis_fails_the_command(tmp_path):
    body = """statement = "x + y <= 1.41"
    hypotheses = "x**2 + y**2 <= 1"
    over = { x = "[0, 1]", y = "[0, 1]" }"""
    assert verify_file(tmp_path, body, "--junit", tmp_path / "a.xml") == 1
    assert len(ElementTree.parse(tmp_path / "a.xml").findall(".//failure")) == 1


@pytest.mark.parametrize("seed", slow_among(range(12), 0, *range(4, 12)))
def test_a_planted_window_fails_under_every_scope(seed, tmp_path):
    """Each statement is false just where x is within `width` of `centre`."""
    rng = random.Random(seed)
    centre, width = Fraction(rng.randrange(1, 997), 997), f"1e-{rng.randint(3, 60)}"
    statement, extra = rng.choice(
        [
            (f"gap + (x - {centre})**2 >= 1/5 + {width}**2", ""),
            (f"abs(x - {centre})*mixing_time >= {width}*mixing_time", ""),
            ("mixing_time*x < 0", f'hypotheses = "abs(x - {centre}) < {width}"'),
            (f"gap*exp(abs(x - {centre})) >= exp({width})/5", ""),
        ]
    )
    scope = rng.choice(["sample", "exhaustive", "limit"])
    body = f"""statement = "{statement}"\nscope = "{scope}"\n{extra}
    over = {{ model = "ga", landscape = [1, 0], M = 2, w = "1/2", mu = "1/10", x = "[0, 1]" }}"""
    assert verify_file(tmp_path, body) in (1, 3)


def test_points_pass_only_where_they_are_expected_and_all_hold():
    unit = DISC | {"expect": "sampled"}
    assert mx.assert_claim("x + y < 3/2", **unit).sampled
    assert mx.assert_claim("x >= 0", **unit).status == "proved"
    with pytest.raises(AssertionError, match="refuted"):
        mx.assert_claim("x + y < 3/2 and x < 1", **unit)
    with pytest.raises(AssertionError, match="undefined"):
        mx.assert_claim("x + y < 3/2 and 1/x > 0", **unit)


@pytest.mark.parametrize(("expect", "status"), [(None, 3), ("checked", 3), ("sampled", 0)])
def test_a_claim_in_python_is_no_stronger_than_a_sampled_part(expect, status):
    @claim("a", statement="", expect=expect)
    def combined(thorough):
        evidence = Evidence()
        evidence.add(mx.check("x + y < 3/2", **DISC))
        evidence.add(mx.prove("x**2 >= 0"))
        return evidence.result("two parts", status="proved")

    assert mx.verify(combined.claim).exit_status == status


def test_a_thorough_run_covers_the_plain_ranges_too():
    def thorough(wider):
        return mx.check("x >= 1", over={"x": [1, 2], "thorough": {"x": wider}}, thorough=True)

    assert thorough([3]).instances == thorough("1..3").instances == 3
    over = {"x": 0, "thorough": {"x": 1}}
    assert mx.check("x >= 1", over=over, thorough=True).status == "refuted"


def test_an_old_baseline_of_points_is_met_by_a_sampled_claim(tmp_path, capsys):
    body = """statement = "x + y < 3/2"
    hypotheses = "x**2 + y**2 <= 5*gap"
    expect = "sampled"
    [claim.over]
    model = "ga"
    landscape = [1, 0]
    M = 2
    w = "1/2"
    mu = "1/10"
    x = "[0, 1]"
    y = "[0, 1]"
    """
    verify_file(tmp_path, body, "--json")
    document = json.loads(capsys.readouterr().out)
    document["claims"][0]["status"] = "checked"  # as 0.1.0 called it
    (tmp_path / "old.json").write_text(json.dumps(document))
    assert verify_file(tmp_path, body, "--baseline", tmp_path / "old.json") == 0


@pytest.mark.parametrize("seed", range(10))
def test_the_name_of_a_variable_changes_no_verdict(seed):
    rng = random.Random(seed)
    name = "pi" if seed % 2 else rng.choice(["e", "E", "I", "log", "max", "lambda"])
    bound = Fraction(rng.randint(20, 30), 100)
    truth = "proved" if bound >= Fraction(1, 4) else "refuted"
    text, variable = f"{name}*(1 - {name}) <= {bound}", sympy.Symbol(name)
    assert mx.prove(text, {name: "[0, 1]"}).status == truth
    assert mx.prove(variable * (1 - variable) <= bound).status == truth
    assert mx.check(text, **{name: "[0, 1]"}).status == truth
    assert mx.check(text, let={name: "gap"}, **W).status == truth
    rows = [[f"1 - {name}/4", f"{name}/4"], ["3/4", "1/4"]]
    keys = {"model": "chain", "chain": rows, "target": [1], name: "(0, 1]"}
    assert mx.check(f"pi_target <= {bound}", **keys).status == truth


@pytest.mark.parametrize(
    ("kind", "value"), [("let", Fraction(17, 22)), ("limit", Fraction(4, 5)), ("order", 0)]
)
def test_a_quantity_may_be_called_pi(kind, value):
    result = mx.check("pi >= 3", **{kind: {"pi": "pi_has_optimum"}}, **W)
    assert result.counterexample.left == value


@pytest.mark.parametrize(
    "statement", ["pi >= 0.99", "gap > 0 and 2*pi >= 1", "1 - pi <= gap", "pi*(1 - pi) <= mu"]
)
def test_pi_is_refused_where_it_looks_like_the_stationary_law(statement):
    with pytest.raises(mx.InputError, match="may be the stationary law"):
        mx.check(statement, **W)


def test_the_constant_pi_is_still_at_hand():
    assert mx.check("gap <= PI", let={"PI": "pi"}, **W).status == "proved"
    assert mx.check("gap <= pi*mu", **W).status == "proved"


@pytest.mark.parametrize("keys", [{}, {"let": {"unused": "gap"}}, {"hypotheses": "M > 1"}])
def test_a_claim_about_a_model_must_name_a_quantity(keys):
    with pytest.raises(mx.InputError, match="names no quantity of the model ga"):
        mx.check("mu <= 1", **keys, **W)


X, N, PI = sympy.Symbol("x", positive=True), sympy.Symbol("n", integer=True), sympy.Symbol("pi")


@pytest.mark.parametrize(
    ("statement", "domain", "words"),
    [
        ("exp(1) > 2", {"exp": "[0, 1]"}, "exp is declared as a name"),
        ("x <= 4", {"x": (0, sympy.pi), "pi": 5}, "both a variable and the constant"),
        (sympy.pi >= PI, None, "both a variable and the constant"),
        (sympy.Eq(X, sympy.Symbol("x")), None, "Two different symbols"),
        ("x > 0", {"x": 1, X: 2}, "two intervals"),
        ("k**2 != 1", {sympy.Symbol("k", even=True): "1..9"}, "even=True"),
        ("n**2 >= n", {N: "(0, 1)"}, "holds none"),
        (X < 1, {X: "[-2, 0]"}, "No point of"),
        (sympy.Ne(sympy.Symbol("z", complex=True) ** 2, -1), None, "may not be real"),
    ],
)
def test_a_name_with_two_readings_is_refused(statement, domain, words):
    with pytest.raises(mx.InputError, match=words):
        mx.prove(statement, domain)


def test_the_assumptions_of_a_symbol_are_honoured():
    assert mx.prove(N**2 >= N).certificate["domain"] == {"n": "-inf..inf"}
    assert mx.prove("n**2 >= n", {N: "(-1/2, 3)"}).certificate["domain"] == {"n": "0..2"}
    assert mx.prove("x <= 4", {"x": "[0, pi]", "pi": 5}).status == "refuted"
    assert mx.prove(X + 1 / X >= 2).certificate["domain"] == {"x": "(0, inf)"}
    y = sympy.Symbol("y", nonpositive=True)
    assert mx.prove(y**3 <= y + 1, {y: "[-5, 5]"}).certificate["domain"] == {"y": "[-5, 0]"}
    assert mx.prove(N**2 + 1 >= 2 * N).status == "proved"
    assert mx.prove(N**2 > N).counterexample["n"] in (0, 1)


def test_a_certificate_reads_a_variable_called_pi_as_one():
    certificate = mx.prove("pi >= 3").certificate
    assert not mx.check_certificate(certificate | {"domain": {"pi": "[0, 1]"}})


def test_a_proof_that_does_not_replay_is_no_proof(monkeypatch):
    monkeypatch.setattr(strategy.Search, "settle", lambda *_: strategy.SearchResult([["bounds"]]))
    verdict = mx.prove("x >= 1/2", {"x": "[0, 1]"}, budget=100)
    assert verdict.status == "undecided" and "checker rejects" in verdict.reason


@pytest.mark.parametrize(
    "options",
    [{"thorough": "no"}, {"cross_check": "no"}, {"progress": 1}, {"workers": "2"}, {"baseline": 3}],
)
def test_an_option_of_the_wrong_type_is_refused(options):
    with pytest.raises(mx.InputError):
        mx.verify("exit-bound", **options)


HOLE = "(7*x - 1)/(7*x - 1)/2"


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "ea", "landscape": "onemax", "L": 3, "mutation": f"standard({HOLE})"},
        {"model": "chain", "chain": [[0, 1], [0, 1]], "target": [1], "start": {0: HOLE, 1: "1/2"}},
    ],
)
def test_a_hole_in_a_setting_or_a_start_is_seen(keys):
    assert mx.check("runtime <= 100", x="[1/2, 1]", **keys).status == "proved"
    with pytest.raises(mx.ExpressionError, match="zero"):
        mx.check("runtime <= 100", x="[0, 1]", **keys)


def test_a_model_with_no_chain_is_only_sampled():
    keys = {"model": "qa", "landscape": [0, 2, 2, 1]}
    result = mx.check("energy_gap >= 1/2", gamma="[1, 2]", **keys)
    assert result.status == "undecided" and result.sampled
    assert mx.check("energy_gap >= 1/2", gamma=1, **keys).certificate is None
    with pytest.raises(mx.UndecidedError, match="list points"):
        mx.minimize("energy_gap", gamma="[1, 2]", **keys)


def test_a_rate_that_depends_on_the_energy_and_a_variable():
    keys = {"model": "ea", "landscape": "onemax", "L": 2, "x": "[1/5, 1]"}
    assert (
        mx.check("runtime <= 100", mutation="standard(x/(energy + 1))", **keys).status == "proved"
    )
    with pytest.raises(mx.ExpressionError, match="zero"):
        mx.check("runtime <= 100", mutation="standard((7*x - 2*energy)/(7*x - 2*energy)/2)", **keys)


def rare_at_an_eighth(x):
    return mx.EvolutionaryAlgorithm(
        mx.landscapes.onemax(2), mu=(x - Fraction(1, 8)) ** 2 / 20 + Fraction(1, 10**7)
    )


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        (
            "energy",
            {"model": "ea", "landscape": "onemax", "L": 2, "mu": "(energy - 1/8)**2/20 + 1e-7"},
        ),
        ("energy", {"model": lambda energy: rare_at_an_eighth(energy)}),
        ("L", {"model": lambda L: rare_at_an_eighth(L)}),
    ],
)
def test_a_variable_is_not_taken_for_a_name_in_a_mutation(name, keys):
    keys = keys | {"target": "optimal"}
    assert mx.check("runtime <= 1e6", **keys, **{name: "1/8"}).status == "refuted"
    assert mx.check("runtime <= 1e6", **keys, **{name: "[0, 1]"}).status in ("refuted", "undecided")
    with pytest.raises(mx.UndecidedError, match="rename"):
        mx.maximize("runtime", **keys, **{name: "[0, 1]"})


def dip(x):
    return 1000 * (x - Fraction(1, 8)) ** 2


@pytest.mark.parametrize(
    "model",
    [
        lambda mu: mx.SimulatedAnnealing([1, 0], beta=dip(mu), mu="1/3"),
        lambda mu: mx.SimulatedAnnealing([1, 0], beta=dip(mu), mu=(1 + mu) / 3).chain(),
        lambda mu: mx.SimulatedAnnealing(
            [1, 0], temperature=1 / (dip(mu) + Fraction(1, 99)), mu="1/3"
        ),
        lambda mu: mx.GeneticAlgorithm([1, 0], M=2, beta=dip(mu), mu="1/3"),
    ],
)
def test_a_variable_is_not_taken_for_the_mu_in_a_temperature(model):
    keys = {"model": model, "target": [model(0).states[-1]]}
    statement = "pi_target >= 0.6" if len(model(0).states) == 2 else "pi_target >= 0.32"
    assert mx.check(statement, **keys, mu="1/8").status == "refuted"
    assert mx.check(statement, **keys, mu="[0, 1]").status in ("refuted", "undecided")


def test_a_function_may_pass_its_mu_on():
    def model(mu):
        return mx.GeneticAlgorithm([1, 0], M=2, beta="log(1/mu)", mu=mu)

    keys = {"model": model, "target": "has_optimum", "mu": "(0, 1/2]"}
    assert mx.check("pi_target >= 1/2", **keys).status == "proved"


def test_a_chain_may_have_a_variable_called_energy():
    def hop(energy):
        return mx.MarkovChain([[1 - energy, energy], [0, 1]], start=0)

    assert mx.check("runtime <= 2", model=hop, energy="[1/2, 1]", target=[1]).status == "proved"


@pytest.mark.parametrize("name", ["energy", "zeros", "x"])
def test_a_variable_is_not_taken_for_a_name_in_a_potential(name):
    keys = {"model": "ea", "landscape": "onemax", "L": 3, "mu": "1/3"}
    other = "energy" if name == "zeros" else "zeros"
    keys["potential"] = f"{other}*(abs({name} - 0.123) + 1e-5)"
    assert mx.check("min_drift >= 1e-4", **keys, **{name: "0.123"}).status == "refuted"
    result = mx.check("min_drift >= 1e-4", **keys, **{name: "[0, 1]"})
    assert result.status in ("refuted", "undecided")
    result = mx.check("min_drift > 0", **keys, **{name: "[0, 1]"})
    assert result.status == "undecided" and f"{name} is an interval" in result.reason


def test_a_variable_is_not_taken_for_the_slem():
    def ring(slem):
        return mx.MarkovChain([[1 - slem, slem, 0], [0, 1 - slem, slem], [slem, 0, 1 - slem]])

    # The left side peaks at 0.09175, near 0.704. With one symbol for both slems it would be 0.
    result = mx.check("gap - 1 + slem <= 0.0917", model=ring, slem="(1/10, 9/10)")
    assert result.status == "refuted"


def test_a_temperature_in_a_function_must_be_positive_on_the_whole_range():
    def model(x):
        temperature = mx.formula("1/log(1 + (x - 13/97)**2 - 1/10**8)", x=x)
        return mx.SimulatedAnnealing([2, 1, 1, 0], rule="barker", temperature=temperature)

    keys = {"model": model, "target": "optimal"}
    assert mx.check("pi_target >= 1/5", x="[1/2, 1]", **keys).status == "proved"
    assert mx.check("pi_target >= 1/5", x="[0, 1]", **keys).status == "undecided"


@pytest.mark.parametrize("text", ["{}/2", "1 - {}**2"])
def test_a_parameter_that_is_put_into_text_gets_no_proof(text):
    """Text means one thing around a fraction, and another around a sum or a bare symbol."""

    def model(p):
        chance = text.format(p + Fraction(1, 4))
        return mx.MarkovChain([[mx.REST, chance], [0, 1]], start=0)

    keys = {"model": model, "p": "[1/10, 1/2]", "target": [1]}
    assert mx.check("runtime >= 1", **keys).status == "undecided"
    with pytest.raises(mx.UndecidedError, match="into text"):
        mx.minimize("runtime", **keys)


def test_a_formula_keeps_its_meaning_inside_text():
    half = mx.formula(f"{mx.formula('x + 1')}/2", x=3)
    assert half == 2


@pytest.mark.parametrize(
    "model",
    [
        lambda L: mx.EvolutionaryAlgorithm(mx.landscapes.onemax(L), mu=1 / (L + 2)),
        lambda L: mx.EvolutionaryAlgorithm(mx.landscapes.onemax(L), mx.formula("x", x=1 / (L + 2))),
        lambda L: mx.EvolutionaryAlgorithm(
            mx.landscapes.onemax(L), mutation=mx.mutations.standard(lambda e: 1 / (e + 2))
        ),
    ],
)
def test_a_float_inside_a_built_in_model_decides_no_claim(model):
    """At the rate 1/3 the runtime is just 3/2, and the float is a little less than 1/3."""
    with pytest.raises(mx.InputError, match=r"Fraction\(1, "):
        mx.check("runtime > 3/2", model=model, L=1, target="optimal")


@pytest.mark.parametrize("part", ["start", "rewards"])
def test_a_float_in_a_start_or_a_reward_decides_no_claim(part):
    def model(n):
        shares = {0: 1 / n, 1: 1 - 1 / n}
        given = {"start": shares, "rewards": {"cost": shares}}[part]
        return mx.MarkovChain([["1/2", "1/2"], [0, 1]], **{part: given})

    with pytest.raises(mx.InputError, match="in floats"):
        mx.check("runtime < 2/n", model=model, n=3, target=[1])
