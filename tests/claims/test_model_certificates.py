"""Certificates of claims about models: they replay, and no forged part passes."""

import copy
import json
import random
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner

import markov_exact as mx
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.expression import rational
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.cli.app import app
from markov_exact.errors import MarkovError
from markov_exact.proof.kernel.checker import FORMAT, is_valid
from markov_exact.proof.kernel.domains import read_range
from markov_exact.proof.kernel.instances import NO_MODEL
from markov_exact.proof.kernel.matrices import RULES, Premises
from markov_exact.proof.search import strategy

W = {"model": "ga", "landscape": [1, 0], "M": 2, "w": "1/2", "mu": "(0, 1/2]"}
EA = {"model": "ea", "landscape": "onemax", "L": 2, "mu": "(0, 1/2]"}
# The sides of each touch, so any change to what it is about is a lie or another claim.
CLAIMS = {
    "mass": ("pi_has_optimum >= 3/4", W),
    "time": ("runtime >= 3", EA),
    "worst time": ("max_hitting_time >= 4", EA),
    "gap": ("slem <= 1 - eps_d", W),
    "flow": ("entry_probability >= entry_bound", W),
    "entry": ("smallest_entry >= mu**d", W),
}


@pytest.fixture(scope="module", params=CLAIMS)
def certificate(request):
    statement, keys = CLAIMS[request.param]
    return json.loads(json.dumps(mx.check(statement, **keys).certificate))


def leaves(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from leaves(data[key], (*path, key))
    elif data is not None:
        yield path, data


def changed(certificate, path, value):
    holder = forged = copy.deepcopy(certificate)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return forged


def test_it_replays_without_the_search(certificate, monkeypatch):
    monkeypatch.delattr(strategy.Search, "settle")
    assert certificate["instances"][0]["model"]["mu"] == "(0, 1/2]"
    assert mx.check_certificate(certificate)
    assert mx.check_certificate(json.dumps(certificate))
    assert not is_valid(certificate)  # the kernel alone cannot know the model


def test_each_forged_value_is_refused(certificate):
    others = {"least": "greatest", "(0, 1/2]": "(0, 1)", "onemax": "needle", ">=": "<"}
    for path, value in leaves(certificate["instances"][0], ("instances", 0)):
        if path[2] == "proofs" or (path[2:4] == ("model", "landscape") and value != "onemax"):
            continue
        forged = value + 2 if isinstance(value, int) else others.get(value, f"{value} + 1/100")
        if path[2:] == ("model", "w") and "entry" in str(certificate["statement"]):
            forged = "1/3"
        assert not mx.check_certificate(changed(certificate, path, forged)), path


def test_each_missing_or_extra_part_is_refused(certificate):
    (instance,) = certificate["instances"]
    for key in certificate:
        assert not mx.check_certificate({k: x for k, x in certificate.items() if k != key})
    variants = [{k: x for k, x in instance.items() if k != key} for key in instance]
    variants += [instance | {"note": ""}, instance | {"proofs": instance["proofs"][1:]}]
    for place in range(2):
        variants.append(changed(instance, ("proofs", place, "steps"), []))
    for variant in variants:
        assert not mx.check_certificate(certificate | {"instances": [variant]})
    assert not mx.check_certificate(certificate | {"instances": []})
    assert not mx.check_certificate(certificate | {"statement": []})


@pytest.mark.parametrize("key", [{"start": "11"}, {"mutation_rate": 1}])
def test_a_key_that_the_model_ignores_is_refused(certificate, key):
    model = certificate["instances"][0]["model"]
    assert not mx.check_certificate(changed(certificate, ("instances", 0, "model"), model | key))


def test_a_variable_that_was_put_in_is_not_listed():
    found = mx.check("runtime >= 3", **EA | {"mu": "1/k", "k": 3}).certificate
    assert found["instances"][0]["model"] == EA | {"mu": "1/3"}


def test_its_steps_do_not_prove_the_strict_statement(certificate):
    ((left, relation, right),) = certificate["statement"]
    assert not mx.check_certificate(certificate | {"statement": [[left, relation[0], right]]})


def test_another_models_proof_does_not_pass_for_this_one():
    keen = mx.check("pi_all_optimal >= 1/2", **W | {"w": "1/100", "mu": "(0, 1/5]"}).certificate
    assert mx.check_certificate(keen)
    assert mx.check("pi_all_optimal >= 1/2", **W | {"mu": "(0, 1/5]"}).status == "refuted"
    assert not mx.check_certificate(changed(keen, ("instances", 0, "model", "w"), "1/2"))


def test_a_model_that_cannot_be_built_again_is_not_named(tmp_path):
    def coin(p):
        return mx.MarkovChain([[1 - p, p], [0, 1]], start=0)

    (path := tmp_path / "energies.csv").write_text("1\n0\n")
    found = [
        mx.check("runtime == 1/p", model=coin, p="(0, 1]", target=[1]).certificate,
        mx.check("pi_has_optimum >= 3/4", **W | {"landscape": str(path)}).certificate,
    ]
    for each in found:
        assert each["instances"][0]["model"] == NO_MODEL
        assert mx.check_certificate(each)
    for table in (str(path), [str(path)]):
        named = changed(found[1], ("instances", 0, "model"), W | {"landscape": table})
        assert not mx.check_certificate(named)
    # Without a model, the matrix must still be stochastic, and the witness defined, everywhere.
    for domain in ("(0, 2]", "[0, 1]"):
        assert not mx.check_certificate(changed(found[0], ("instances", 0, "domain", "p"), domain))


def test_irrational_weights_get_a_drift_inequality():
    keys = {"model": "ga", "landscape": [1, 0], "M": 3, "beta": 1, "mu": "1/10"}
    found = mx.check("pi_has_optimum >= 9/10", **keys).certificate
    assert not any("exp" in str(x) for x in found["instances"][0]["witnesses"].values())
    assert mx.check_certificate(found)


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["runtime*mu <= 3", "pi_has_optimum >= 0.43"])
def test_irrational_weights_are_certified_for_every_rate(statement):
    keys = {"model": "ga", "landscape": [2, 3, 0, 1], "M": 2, "beta": 1, "mu": "(0, 1/2]"}
    found = mx.check(statement, **keys).certificate
    assert mx.check_certificate(found)
    ((left, relation, _),) = found["statement"]
    assert not mx.check_certificate(found | {"statement": [[left, relation, "0.44"]]})
    assert not mx.check_certificate(changed(found, ("instances", 0, "model", "beta"), 2))


@pytest.mark.parametrize("constant", ["exp(1)", "log(3)", "(-sqrt(2))", "pi"])
def test_bernsteins_rule_knows_a_constant_only_by_an_enclosure(constant):
    value = Fraction(str(evaluate_expression(read_number(constant), 40).low))

    def replays(bound):
        statement = [[f"x*({constant} - ({bound})) + x**2", ">", "0"]]
        given = {"statement": statement, "domain": {"x": "(0, 1]"}, "steps": [["bernstein"]]}
        return mx.check_certificate({"format": FORMAT, "version": 1, **given})

    assert replays(value - Fraction(1, 10**12))
    assert not any(replays(value + Fraction(1, 10**k)) for k in (1, 12, 19, 30))


def test_where_there_is_no_rule_or_no_truth_there_is_none():
    assert mx.check("kemeny >= 1", **W).certificate is None
    assert mx.check("gap == 2*mu", **W).certificate is None
    assert mx.check("pi_has_optimum >= 4/5", **W).certificate is None


def test_a_claim_without_a_model_has_one_too():
    assert mx.check_certificate(mx.check("log(n) < harmonic(n)", n="1..inf").certificate)


def test_verify_writes_them(tmp_path):
    claims, written = tmp_path / "my.claims.toml", tmp_path / "proofs.json"
    over = '{ model = "ga", landscape = [1, 0], M = "1..2", w = "1/2", mu = "(0, 1/2]" }'
    claims.write_text(
        "version = 1\n"
        f'[[claim]]\nid = "a"\nstatement = "gap >= eps_d"\nhypotheses = "M > 1"\nover = {over}\n'
        f'[[claim]]\nid = "b"\nstatement = "kemeny > 0"\nover = {over}\n'
    )
    arguments = ["verify", str(claims), "--workers", "1", "--certificates", str(written)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    found = json.loads(written.read_text())["certificates"]
    assert mx.check_certificate(found["a"])
    assert found["b"] is None
    assert found["a"] == mx.verify(claims)["a"].result.certificate


@pytest.mark.parametrize("seed", range(6))
def test_each_rule_bounds_the_quantity_for_any_witness(seed):
    draw, size, x = random.Random(seed), 4, Fraction(seed + 1, 8)

    def stochastic():
        weights = np.array(
            [[Fraction(draw.randint(1, 9)) for _ in range(size)] for _ in range(size)]
        )
        return weights / weights.sum(axis=1, keepdims=True)

    def bounds(rule, witness, **arguments):
        premises = Premises({"x": read_range("x", "[0, 1]")})
        ends = RULES[rule](premises, premises.matrix(rows), witness, **arguments)
        at = {"x": rational(x.numerator) / x.denominator}
        return [float(evaluate_expression(end.substitute(at))) for end in ends]

    first, last = stochastic(), stochastic()
    rows = [
        [[y, f"{a}*(1 - x**2) + {b}*x**2"] for y, (a, b) in enumerate(zip(p, q, strict=True))]
        for p, q in zip(first, last, strict=True)
    ]
    matrix = (first * (1 - x**2) + last * x**2).astype(float)
    law = np.linalg.matrix_power(matrix, 200)[0]
    low, high = bounds("stationary mass", [f"x/{draw.randint(1, 5)}" for _ in rows], states=[0, 2])
    assert low < law[0] + law[2] < high
    times = np.linalg.solve(np.eye(size - 1) - matrix[1:, 1:], np.ones(size - 1))
    rough = ["0", *(f"{t:.1f}" for t in times)]
    low, high = bounds("mean time", rough, target=[0], start=[[1, "1/3"], [2, "2/3"]])
    assert low < times[0] / 3 + 2 * times[1] / 3 < high
    low, high = bounds("mean time", rough, target=[0], start=None)
    assert low < times.max() < high
    overlap = min(np.minimum(p, q).sum() for p in matrix for q in matrix)
    assert overlap / 2 < bounds("overlap", None)[0] <= overlap + 1e-12
    for rule, witness, arguments in [
        ("mean time", ["1", *rough[1:]], {"target": [0], "start": None}),
        ("stationary mass", rough, {"states": [-1]}),
        ("overlap", {"weights": [[[0, "1"]]] * size, "rows": rows}, {}),
    ]:
        with pytest.raises(MarkovError):
            bounds(rule, witness, **arguments)


@pytest.mark.slow
def test_long_irrational_witnesses_give_no_certificate():
    keys = {"model": "ga", "landscape": "onemax", "L": 2, "M": 3, "mu": "(0, 1/2]"}
    result = mx.check("pi_has_optimum >= 1/2", beta=1, **keys)
    assert (result.status, result.certificate) == ("proved", None)
