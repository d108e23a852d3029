"""A function from parameters to a chain serves wherever a model does."""

import math
import pickle
import subprocess
import sys
from collections.abc import Callable
from fractions import Fraction as F

import pytest
from helpers import slow

import markov_exact as mx

SOURCE = """
import markov_exact as mx

def climb(n, p):
    def step(level, rng):
        return min(level + rng.bernoulli(p), n)

    return mx.MarkovChain.from_step(step, 0, {"done": lambda level: level == n})
"""
CLAIM = """version = 1
[[claim]]
id = "a"
statement = "runtime == n/p"
over = {model = "climb", n = "1..3", p = "(0, 1]", target = "done"}
"""


def from_a_notebook():
    exec(SOURCE, namespace := {"__name__": "__main__"})
    return namespace["climb"]


def walk(size, p, wrap: Callable = int):
    return mx.MarkovChain.from_rule(
        lambda x: [(wrap((x + 1) % size), p), (x, mx.REST)], 0, {"last": [size - 1]}
    )


@pytest.mark.parametrize("p", ["1/(n + 2)", lambda n: F(1, n + 2)])
def test_a_run_and_a_sample_with_a_schedule(p):
    model, stays = mx.FunctionModel(walk, size=7, p=p, wrap=abs), F(1, 6)
    assert model.run(5, exact=True).final[0] == stays
    run = pickle.loads(pickle.dumps(model.run(5))) if isinstance(p, str) else model.run(5)
    assert abs(run.final[0] - stays) <= run.error_bound < 1e-13
    found = model.sample(5, 5000, seed=1, confidence=1 - 1e-9).probability([0])
    assert found.low < stays < found.high
    assert model.at(1).runtime("last").mean() == 18
    mx.check_model(model)
    with pytest.raises(mx.InputError, match="no single chain"):
        model.chain()


def test_a_key_called_n_is_not_the_step_number():
    model = mx.FunctionModel(from_a_notebook(), n=4, p="1/n")
    assert model.runtime("done").mean() == 16
    assert model.with_parameters(n=5).runtime("done").mean() == 25
    assert model.with_parameters(p=0.5).runtime("done").mean() == pytest.approx(8.0)
    cooled = model.with_parameters(p=lambda step: F(1, step + 1))
    assert cooled.run(4, exact=True).final[4] == F(1, math.factorial(4))


@pytest.mark.parametrize("first", [0, 1])
def test_states_that_only_some_steps_reach(first):
    def run(start):
        def coin(p):
            return mx.MarkovChain.from_rule(lambda x: [(1, p), (x, mx.REST)], start)

        return mx.FunctionModel(coin, p=lambda step: (first + step) % 2).run(2, exact=True)

    with pytest.raises(mx.InputError, match=r"At step 1.*start,? with probability 0"):
        run(0)
    assert run({0: 1, 1: 0}).final[1] == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_a_sweep_of_a_function_without_a_module(workers):
    quantities = ["runtime", "runtime_variance"]
    keys = {"p": "1/n", "target": "done", "workers": workers}
    result = mx.sweep(from_a_notebook(), quantities, {"n": [2, 5]}, **keys)
    assert [result.values(name) for name in quantities] == [[4, 25], [4, 100]]


@pytest.mark.slow
def test_a_sweep_on_dask():
    from distributed import Client

    with Client(n_workers=1, dashboard_address=None) as client:
        keys = {"p": "1/n", "target": "done", "executor": client}
        assert mx.sweep(from_a_notebook(), "runtime", {"n": [2, 5]}, **keys).values("runtime") == [
            4,
            25,
        ]


def test_claims():
    keys = {"model": from_a_notebook(), "n": "2..4", "p": "(0, 1]", "target": "done"}
    assert mx.check("runtime >= n", **keys).status == "proved"
    assert mx.check("runtime_variance == n*(1 - p)/p**2", **keys).status == "proved"
    assert mx.check("runtime > n", **keys).status == "refuted"


@pytest.mark.parametrize(
    ("module", "command"),
    [slow("conftest", ["pytest", "-q"]), ("mine", ["markov_exact", "verify", "--import", "mine"])],
)
def test_a_claim_file_finds_a_registered_function(tmp_path, module, command):
    (tmp_path / f"{module}.py").write_text(SOURCE + "mx.register_model(climb)\n")
    (tmp_path / "a.claims.toml").write_text(CLAIM)
    line = [sys.executable, "-m", *command, "a.claims.toml"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_run_refuses_a_label_that_moves():
    def chasing(goal):
        rows = [["3/4", "1/4"], ["3/4", "1/4"]] if goal == 0 else [["1/4", "3/4"], ["1/4", "3/4"]]
        return mx.MarkovChain(rows, labels={"optimal": [goal]}, start=0)

    moving = mx.FunctionModel(chasing, goal=lambda n: int(n >= 2))
    assert moving.run(2, exact=True).probability("optimal")[-1] == F(3, 4)
    with pytest.raises(mx.InputError, match="'optimal' changes with the step"):
        moving.run(5, exact=True)
