"""A model that states only its moves gets everything else."""

import json
import math
import pickle
import subprocess
import sys
from fractions import Fraction as F

import pytest
import sympy

import markov_exact as mx

SOURCE = '''
import markov_exact as mx

@mx.register_model
class Ring(mx.Model):
    """A walk that steps on when one of three coins shows heads."""

    parameters = {
        "size": mx.Parameter.count("the places", least=2),
        "p": mx.Parameter.probability("the chance of heads"),
    }
    default_target = "last"

    def start(self):
        return 0

    def moves(self, place):
        yield (place + 1) % self.size, 1 - (1 - self.p) ** 3
        yield place, mx.REST

    @property
    def labels(self):
        return {"last": lambda place: place == self.size - 1}
'''
_namespace = {"__name__": __name__}
exec(SOURCE.replace("@mx.register_model\n", ""), _namespace)
Ring = _namespace["Ring"]


def model_of(moves, **members):
    made = {"moves": lambda self, x: moves(self, x), "start": lambda self: 0, **members}
    return type("Made", (mx.Model,), made)


def step(p):
    return 1 - (1 - p) ** 3


def test_each_kind_of_number():
    def time(p):
        return Ring(size=5, p=p).chain().hitting_times("last")[0]

    assert time("1/2") == 4 / step(F(1, 2))
    assert sympy.cancel(time("p") - 4 / step(sympy.Symbol("p"))) == 0
    assert float(time("exp(-1)")) == pytest.approx(4 / step(math.exp(-1)), rel=1e-14)
    assert type(time(0.5)) is float


def test_a_formula_that_cancels_in_floats_keeps_its_digits():
    found = Ring(size=2, p=1e-12).chain().hitting_times("last")[0]
    assert found == pytest.approx(float(1 / step(F(1e-12))), rel=1e-12)


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        (lambda m, x: [(0, F(1, 3)), (1, F(1, 3))], "From state 0: the chances sum to 2/3"),
        (lambda m, x: [(0, F(4, 3)), (1, mx.REST)], "state 0: the chance of 1 is negative"),
        (lambda m, x: [(0, F(4, 3)), (0, F(-1, 3))], "state 0: the chance of 0 is negative"),
        (lambda m, x: [(0, mx.REST), (1, mx.REST)], "REST can stand only once"),
        (lambda m, x: [(0, 0.5), (1, 0.5)], "the float 0.5"),
        (lambda m, x: [(1, math.exp(-m.p)), (0, mx.REST)], "float"),
        (lambda m, x: [([0], 1)], "from state 0 fail.*hashable"),
        (lambda m, x: [(1, 1 / F(1 - x))], "from state 1 fail: a division by zero"),
        (lambda m, x: None, "from state 0 fail"),
    ],
)
def test_faulty_moves_name_the_state(moves, message):
    model = model_of(moves, parameters={"p": mx.Parameter.real("")})
    with pytest.raises(mx.InputError, match=message):
        model(p="1/2").chain()


def test_an_endless_exploration_is_stopped():
    with mx.memory_limit(2**27), pytest.raises(mx.TooLargeError, match="Exploring on from"):
        model_of(lambda m, x: [(x + 1, 1)])().chain()


def test_a_move_outside_the_listed_states():
    with pytest.raises(mx.InputError, match="State 1 moves to 2"):
        model_of(lambda m, x: [(x + 1, 1)], states=[0, 1])().chain()


def test_a_branch_on_a_symbol_is_refused():
    def moves(model, x):
        yield 1 - x, model.p if model.p != F(1, 3) else 0
        yield x, mx.REST

    model = model_of(moves, parameters={"p": mx.Parameter.probability("")})
    with pytest.raises(mx.UndecidedError, match="depends on the values of symbols"):
        model(p="p").chain()
    assert model(p="sqrt(2)/2").chain().n_states == 2
    claim = mx.check("n_states + gap >= 2", model=model, p="[1/4, 2/5]")
    assert claim.status != "proved"


def test_a_run_with_a_schedule():
    stays = math.prod(1 - step(F(1, n + 2)) for n in range(6))
    for p in ("1/(n + 2)", lambda n: F(1, n + 2)):
        model = Ring(size=7, p=p)
        assert model.run(6, exact=True).final[0] == stays
        run = model.run(2)
        run = model.run(4, run)
        assert abs(run.final[0] - stays) <= run.error_bound < 1e-13
        found = model.sample(2, 20_000, seed=1, confidence=1 - 1e-9).probability([0])
        assert found.low < F(1, 27) < found.high
    with pytest.raises(mx.InputError, match="no single chain"):
        model.chain()
    with pytest.raises(mx.InputError, match="no energies"):
        run.mean_energy()
    with pytest.raises(mx.InputError, match=r"At step 2.*from 0 to 1"):
        Ring(size=3, p="(n + 1)/2").run(3)


def test_a_parameter_called_n_is_not_the_step_number():
    parameters = {"n": mx.Parameter.count(""), "p": mx.Parameter.probability("")}
    model = model_of(lambda m, x: [(1, m.p), (x, mx.REST)], parameters=parameters)
    assert model(n=9, p="1/(n + 1)").chain().hitting_times([1])[0] == 10


def test_the_elitist_runs():
    model = mx.GeneticAlgorithm([1, 0], M=2, mu="1/(n + 4)", beta=0, elitism=1)
    run = model.run(2, "0|0", exact=True)
    # The free child finds the optimum, which is then never lost.
    assert run.probability("has_optimum").tolist() == [0, F(1, 4), 1 - F(3, 4) * F(4, 5)]
    assert run.mean_energy()[1] == F(7, 8)


@pytest.mark.parametrize(
    "model",
    [
        mx.GeneticAlgorithm([1, 0], M=1, mu="1/10", beta=0),
        mx.GeneticAlgorithm.from_selection("majority", M=3, mu="1/10"),
        mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", selection="tournament(2)", elitism=1),
        mx.SimulatedAnnealing([1, 0], beta=0, mu="1/10"),
        mx.QuantumAnnealing([1, 0], "1/2"),
    ],
    ids=repr,
)
def test_models_are_immutable(model):
    for name in (*model.parameters, "L", "states", "w"):
        with pytest.raises(AttributeError, match="with_parameters"):
            setattr(model, name, "1/4")
        with pytest.raises(AttributeError):
            delattr(model, name)
    assert repr(pickle.loads(pickle.dumps(model))) == repr(model)


def test_another_parameter_gives_another_chain():
    ga = mx.GeneticAlgorithm([1, 0], M=1, mu="1/10", beta=0)
    assert ga.chain().propagate("0", 1)["1"] == F(1, 10)
    assert ga.with_parameters(mu="1/4").chain().propagate("0", 1)["1"] == F(1, 4)
    assert ga.with_parameters(M=2).chain().propagate("0|0", 1)["1|1"] == F(1, 100)
    assert ga.with_parameters(landscape=[0, 1, 1, 1]).chain().labels["all_optimal"] == ["00"]


def test_sweeps_and_claims_take_a_class():
    mx.check_model(Ring(size=3, p="1/(n + 2)"))
    result = mx.sweep(Ring, "max_hitting_time", {"size": "2..4"}, p="1/size", workers=1)
    assert result.values("max_hitting_time") == [(n - 1) / step(F(1, n)) for n in (2, 3, 4)]
    keys = {"model": Ring, "size": "2..4", "p": "(0, 1]"}
    assert mx.check("max_hitting_time >= (size - 1)/(3*p)", **keys).status == "proved"
    assert mx.check("max_hitting_time >= (size - 1)/(2*p)", **keys).status == "refuted"
    with pytest.raises(mx.InputError, match="from 0 to 1"):
        mx.check("max_hitting_time >= 0", **keys | {"p": "[1/2, 1.001)"})


def test_one_new_file_reaches_every_command(tmp_path):
    (tmp_path / "ring.py").write_text(SOURCE)
    claim = 'id = "a"\nstatement = "pi_target == 1/size"\n'
    over = 'over = {model = "Ring", size = "2..3", p = "(0, 1]"}\n'
    (tmp_path / "a.claims.toml").write_text(f"version = 1\n[[claim]]\n{claim}{over}")

    def command(*arguments):
        line = [sys.executable, "-m", "markov_exact", *arguments, "--import", "ring", "--json"]
        return json.loads(
            subprocess.run(line, cwd=tmp_path, capture_output=True, check=True).stdout
        )

    assert (
        command("analyze", "Ring", "--set", "size=3", "--set", "p=1/2")["quantities"]["pi_target"]
        == "1/3"
    )
    grid = ["--grid", "size=2..3", "--set", "p=1", "--workers", "2"]
    records = command("sweep", "Ring", "-q", "max_hitting_time", *grid)["records"]
    assert [record["exact"] for record in records] == ["1", "2"]
    assert command("verify", "a.claims.toml")["claims"][0]["status"] == "proved"


def test_a_twin_keeps_the_landscape_that_was_read():
    energies = [2, 1, 1, 0]
    model = mx.EvolutionaryAlgorithm(energies, mu="1/3")
    energies[0] = 0
    assert model.with_parameters(mu="1/2").runtime().mean() == 3


def test_assigning_to_a_model_s_chain_leaves_the_model():
    model = mx.SimulatedAnnealing([1, 0], beta="log(2)")
    chain = model.chain()
    chain.start, chain.labels["optimal"] = "1", ["0"]
    assert chain.first_passage("optimal").mean() == 2
    assert 2 * model.runtime().mean() == 1  # one step, from the half of the starts that is worse
