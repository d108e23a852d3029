"""Files of chains in continuous time."""

import json
from fractions import Fraction as F

import pytest
from click.testing import CliRunner

import markov_exact as mx
from markov_exact.cli.app import app

PUMP = "0 1 0.1\n1 0 1.9\n"
# The action of state 0 is taken at the rate 3.1, since its loop counts.
REPAIR = """@type: CTMC
@parameters

@reward_models
cost
@nr_states
3
@nr_choices
3
@model
state 0 !3.1 [0] init
\taction 0 [5]
\t\t0 : 3
\t\t1 : 0.1
state 1 !2.4 [2]
\taction 0 [0]
\t\t0 : 1.9
\t\t2 : 0.5
state 2 !1 [0] end
\taction 0 [0]
\t\t2 : 1
"""


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def repair(failure):
    rates = {"up": {"slow": failure}, "slow": {"up": 2, "dead": "1/2"}}
    return mx.ContinuousChain(rates, None, {"end": ["dead"]}, {"cost": {"slow": 3}}, start="up")


@pytest.mark.parametrize("head", ["# Transitions (CTMC)\n2 2", "ctmc"])
def test_a_file_of_rates(saved, head):
    path = saved("pump.tra", f"{head}\n{PUMP}")
    for rates in (False, True):
        assert mx.read_chain(path, rates=rates).stationary_distribution()[0] == F(19, 20)
        with pytest.raises(mx.InputError, match="leave out normalize"):
            mx.read_chain(path, rates=rates, normalize=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pump.tra", f"2 3\n0 0 7\n{PUMP}"),
        ("pump.csv", "-0.1,0.1\n1.9,-1.9\n"),
        ("pump.csv", ",a,b\na,0,0.1\nb,1.9,0\n"),
        ("pump.csv", ",b,a\na,0.1,-0.1\nb,-1.9,1.9\n"),
        ("pump.csv", "from,to,rate\na,b,0.1\nb,a,1.9\n"),
        ("pump.json", "[[-0.1, 0.1], [1.9, -1.9]]"),
        ("pump.edges", PUMP),
    ],
)
@pytest.mark.parametrize("floats", [False, True])
def test_rates_in_a_file_that_does_not_say_so(saved, name, text, floats):
    with pytest.raises(mx.InputError, match="rates=True"):
        mx.read_chain(saved(name, text), floats=floats)
    chain = mx.read_chain(saved(name, text), rates=True, floats=floats)
    assert chain.hitting_times([1] if 1 in chain.states else ["b"]).largest() == pytest.approx(10)


def test_a_dtmc_has_no_rates(saved):
    with pytest.raises(mx.FormatError, match="DTMC"):
        mx.read_chain(saved("m.tra", "dtmc\n0 1 1\n1 0 1\n"), rates=True)


def test_rewards_of_actions_are_earned_at_each_jump(saved):
    chain = mx.read_chain(saved("m.drn", REPAIR))
    # 4.8 visits to each state, of 10 and 1/2.4 units of time.
    assert chain.expected_rewards("cost", "end")[0] == 48 * F("15.5") + 2 * 2


@pytest.mark.parametrize("format", ["drn", "tra", "storm"])
@pytest.mark.parametrize("failure", ["1/3", 0.1, "1e-400", "sqrt(2)", "a**2/(1 + a)"])
def test_writing_and_reading_back(tmp_path, format, failure):
    chain = repair(failure)
    for each in [chain] if chain.kind == "symbolic" else [chain, chain.to_float()]:
        mx.write_chain(each, tmp_path / "m.tra", format)
        back = mx.read_chain(tmp_path / "m.tra", format, symbols="a")
        assert (repr(back), back.start, back.rewards) == (repr(each), {"up": 1}, each.rewards)
        assert repr(back.transitions(digits=30)) == repr(each.transitions(digits=30))


def test_other_formats_would_pass_for_probabilities(tmp_path):
    with pytest.raises(mx.FormatError, match=r"\.drn or \.tra"):
        mx.write_chain(repair(1), tmp_path / "m.csv")


def test_storm_agrees(saved, tmp_path):
    stormpy = pytest.importorskip("stormpy", "2")

    def value(model, query):
        return stormpy.model_checking(model, stormpy.parse_property(query))[0]

    path = tmp_path / "m.drn"
    for failure, number in ("1/3", stormpy.Rational), (0.1, float), ("sqrt(2)", float):
        mx.write_chain(chain := repair(failure), path)
        found = value(stormpy.build_model_from_drn[number](path), 'T=? [F "end"]')
        assert float(found) == pytest.approx(float(chain.hitting_times("end")["up"]), rel=1e-5)
    mx.write_chain(repair("a"), path)
    assert stormpy.build_model_from_drn[stormpy.RationalFunction](path).nr_states == 3

    mx.write_chain(chain := repair("1/3"), tmp_path / "m.tra", "storm")
    model = stormpy.build_model_from_explicit(tmp_path / "m.tra", tmp_path / "m.lab")
    within = float(chain.first_passage("end").probability(within=2))
    assert value(model, 'P=? [F<=2 "end"]') == pytest.approx(within, rel=1e-5)

    model = stormpy.build_model_from_drn(saved("r.drn", REPAIR))
    assert value(model, 'R=? [F "end"]') == pytest.approx(748, rel=1e-5)


def test_analyze(saved):
    path = str(saved("pump.tra", f"2 2\n{PUMP}"))
    result = CliRunner().invoke(app, ["analyze", path, "--rates", "--target", "1", "--json"])
    found = json.loads(result.stdout)
    assert (found["continuous"], found["skipped"]) == (True, {})
    assert found["quantities"].keys() == {"irreducible", "gap", "reversible", "pi_target"}
    assert (found["quantities"]["pi_target"], found["hitting_times"]["0"]) == ("1/20", "10")


def test_a_drn_state_must_have_the_exit_rate_that_it_states(tmp_path):
    path = tmp_path / "rates.drn"
    mx.write_chain(mx.ContinuousChain([[0, 5, 0], [1, 0, 2], [1, 9, 0]]), path)
    whole = path.read_text()
    for damaged in (whole.rstrip().rpartition("\n")[0], whole.replace("1 : 5", "1 : 1")):
        path.write_text(damaged)
        with pytest.raises(mx.FormatError, match="has the exit rate"):
            mx.read_chain(path)
