import csv
import json
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import mpmath
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import assert_digits
from reference import oracle
from threadpoolctl import threadpool_info

import markov_exact as mx
from markov_exact import limits
from markov_exact.cli import main

GRID = {"M": [1, 2], "mu": ["1/10", "1e-400", 0.25, "=1+1"]}
small_sweep = partial(
    mx.sweep,
    "ga",
    ["pi_all_optimal", "gap", "mixing_time", "reversible"],
    GRID,
    landscape=[1, 0],
    beta="log(2)",
)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    path = tmp_path_factory.mktemp("serial") / "results.csv"
    return small_sweep(workers=1, out=path), path


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=2, **options) as local:
        yield local


def own_quantity(compute):
    quantity = mx.Quantity("own", "", ("ga",), compute)
    return partial(mx.sweep, "ga", quantity, landscape=[1, 0], mu="1/10", beta=0)


def test_values_match_the_oracle(serial):
    result, _ = serial
    _, matrix = oracle.ga_matrix(1, 2, {"0": 1, "1": 0}, "1/10", "1/2")
    place = result.points.index({"M": 2, "mu": "1/10"})
    assert result.values("pi_all_optimal")[place] == oracle.stationary(matrix)[-1]
    assert_digits(result.values("gap")[place], 1 - Fraction(oracle.slem(matrix)), 15)
    assert_digits(result.values("gap")[1], "2e-400", 15)
    assert_digits(result.values("gap")[2], 0.5)
    with mpmath.workdps(900):  # the distance after n steps is (1 - 2 mu)^n / 2
        steps = mpmath.ceil(mpmath.log(0.5) / mpmath.log(1 - 2 * mpmath.mpf(10) ** -400))
        assert result.values("mixing_time")[1] == int(steps)
    assert result.values("reversible")[0] is True and result.values("reversible")[place] is False


def test_a_failing_point_is_recorded_and_stays_text(serial):
    result, path = serial
    assert {record["mu"] for record in result.errors} == {"=1+1"}
    assert result.values("gap")[3] is None and "Cannot read" in result.errors[0]["error"]
    with path.open() as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_dataframe(serial):
    frame = serial[0].to_dataframe()
    gap = frame[(frame.M == 1) & (frame.mu == "1/10") & (frame.quantity == "gap")].iloc[0]
    assert len(frame) == 32 and gap.lower <= Fraction(1, 5) <= gap.upper


def test_every_executor_gives_the_same_file(serial, cluster, tmp_path):
    with Client(cluster) as client, ThreadPoolExecutor(3) as threads:
        executors = [threads, client, cluster.scheduler_address]
        for k, way in enumerate([{"workers": 2}, *({"executor": x} for x in executors)]):
            small_sweep(out=tmp_path / f"{k}.csv", **way)
            assert (tmp_path / f"{k}.csv").read_bytes() == serial[1].read_bytes()


@pytest.mark.parametrize("name", ["results.csv", "results.jsonl"])
def test_resuming_from_any_cut_redoes_only_what_is_missing(tmp_path, name):
    computed, path = [], tmp_path / name
    run = own_quantity(lambda subject, _: computed.append(subject.model.M) or subject.model.M)
    run({"M": "1..3"}, out=path, workers=1)
    whole = path.read_bytes()
    header = whole.index(b"\n") + 1 if name.endswith("csv") else 0
    for cut in [0, *range(header, len(whole), 23), len(whole)]:
        path.write_bytes(whole[:cut])
        computed.clear()
        assert run({"M": "1..3"}, out=path, workers=1).values("own") == [1, 2, 3]
        assert computed == [1, 2, 3][whole[header:cut].count(b"\n") :]
        assert path.read_bytes() == whole


def test_other_settings_and_foreign_files_are_refused_and_kept(tmp_path):
    energies, path = tmp_path / "energies.csv", tmp_path / "results.csv"
    energies.write_text("0,1\n1,0\n")
    run = partial(
        mx.sweep, "ga", "pi_has_optimum", {"M": [2]}, landscape=energies, mu="1/4", beta=1
    )
    run(out=path)
    before = path.read_bytes()
    for change in ({"mu": 0.25}, {"digits": 20}, {"floats": True}, {"crossover": "uniform"}):
        with pytest.raises(mx.FormatError, match="these settings"):
            run(out=path, **change)
    energies.write_text("0,2\n1,0\n")
    with pytest.raises(mx.FormatError, match="these settings"):
        run(out=path)
    assert path.read_bytes() == before
    for name, content in [("a.csv", "notes"), ("b.jsonl", "[1]\n"), ("c.csv", "x,y\n1,2\n")]:
        (tmp_path / name).write_text(content)
        with pytest.raises(mx.FormatError):
            run(out=tmp_path / name)
        assert (tmp_path / name).read_text() == content


@pytest.mark.parametrize(
    ("mu", "old", "new"),
    [
        ("1/10", ",4/5,", ",04-May,"),
        ("1/10", "0.800000000000000", "0.8"),
        (1 / 7, r"(,0\.\d{6})\d+", r"\1"),
    ],
)
def test_results_that_a_spreadsheet_changed_are_refused(tmp_path, mu, old, new):
    path = tmp_path / "results.csv"
    run = partial(mx.sweep, "ga", "dobrushin", {"M": [2]}, landscape=[1, 0], mu=mu, beta=0)
    run(out=path)
    path.write_text(re.sub(old, new, path.read_text()))
    with pytest.raises(mx.FormatError, match="'dobrushin' at point '0' was changed"):
        run(out=path)


def test_a_killed_command_resumes(tmp_path):
    path = tmp_path / "results.jsonl"
    arguments = ["sweep", "ga", "-q", "pi_has_optimum", "--landscape", "nk:K=1,seed=3", "-L", "2"]
    arguments += ["-M", "4", "--beta", "1", "--grid", "mu=1/100..1/2:150", "--workers"]
    command = [sys.executable, "-m", "markov_exact", *arguments, "2", "--out", path]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (path.exists() and path.stat().st_size > 1000):
            time.sleep(0.005)
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            member.kill()
    finished = path.read_text().split("\n")[:-1]
    assert 0 < len(finished) < 150
    assert main([*arguments, "1", "--out", str(path)]) == 0
    lines = path.read_text().splitlines()
    assert set(finished) < set(lines)
    assert [json.loads(line)["point"] for line in lines] == [str(k) for k in range(150)]


def test_a_point_that_kills_its_process_fails_alone():
    run = own_quantity(lambda subject, _: os._exit(1) if subject.model.M == 2 else subject.model.M)
    result = run({"M": "1..3"}, workers=2)
    assert result.values("own") == [1, None, 3]
    assert "WorkerLostError" in result.errors[0]["error"]


def test_a_killed_dask_worker_loses_nothing(cluster, tmp_path):
    marker = tmp_path / "killed"

    def die_once(subject, _):
        if subject.model.M == 5 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return subject.model.M

    result = own_quantity(die_once)({"M": "1..12"}, executor=cluster.scheduler_address)
    assert marker.exists() and result.values("own") == list(range(1, 13))


def test_workers_use_one_blas_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    run = own_quantity(lambda *_: max(library["num_threads"] for library in threadpool_info()))
    assert run({"M": [1, 2]}, workers=2).values("own") == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-q", "gapp", "--grid", "mu=1/4"], "did you mean 'gap'"),
        (["-q", "gap", "--grid", "muu=1/4"], "did you mean 'mu'"),
        (["-q", "gap", "--grid", "mu=0..1/2"], "needs a count"),
        (["-q", "gap", "--grid", "mu=0..1:5:log"], "positive ends"),
        (["-q", "gap", "--grid", "mu=0..1:999999999"], "at most"),
        (["-q", "gap", "--mu", "1/4", "--grid", "M=2,3"], "both fixed and on the grid"),
        (["-q", "gap", "--mu", "2"], "Every point failed"),
        (["--mu", "1/4"], "at least one quantity"),
    ],
)
def test_bad_commands(capsys, arguments, message):
    assert main(["sweep", "ga", "--landscape", "1,0", "-M", "2", "--beta", "0", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_numpy_numbers_keep_their_kind():
    results = [np.float64(0.1), np.int64(3), np.True_]
    run = own_quantity(lambda subject, _: results[subject.model.M - 1])
    assert repr(run({"M": "1..3"}, workers=1).values("own")) == "[0.1, 3, True]"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_standard_process_pool_runs_lambdas(method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"no {method} here")
    run = own_quantity(lambda subject, _: subject.model.M**2)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert run({"M": "1..3"}, executor=pool).values("own") == [1, 4, 9]
    with pytest.raises(mx.MarkovError, match="executor stopped"):
        run({"M": "1..3"}, executor=pool)


def test_a_result_pickles(serial, tmp_path):
    result, path = serial
    twin = pickle.loads(pickle.dumps(result))
    assert twin.points == result.points and twin.values("mixing_time")[0] == 4
    twin.write(tmp_path / "twin.csv")
    assert (tmp_path / "twin.csv").read_bytes() == path.read_bytes()
    own = own_quantity(lambda subject, _: subject.model.M)({"M": [3]})
    assert pickle.loads(pickle.dumps(own)).values("own") == [3]


@pytest.mark.slow
def test_under_dask_a_point_that_kills_its_worker_fails_alone():
    run = own_quantity(lambda subject, _: os._exit(1) if subject.model.M == 2 else subject.model.M)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    options["scheduler_kwargs"] = {"allowed_failures": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as local:
        result = run({"M": "1..6"}, executor=local.scheduler_address)
    assert result.values("own") == [1, None, 3, 4, 5, 6]


def test_both_limits_reach_workers_and_memory_is_shared(cluster):
    run = own_quantity(
        lambda subject, _: [limits.seconds_allowed, limits.memory_allowed][subject.model.M % 2]()
    )
    with mx.time_limit(77), mx.memory_limit(12e6), ThreadPoolExecutor(3) as threads:
        for way, sharers in [
            ({"workers": 1}, 1),
            ({"workers": 2}, 2),
            ({"executor": threads}, 3),
            ({"executor": cluster.scheduler_address}, 4),
        ]:
            assert run({"M": "1..4"}, **way).values("own") == [12e6 / sharers, 77] * 2


def test_a_failure_at_a_limit_is_tried_again(tmp_path):
    run = partial(mx.sweep, "ga", "pi_all_optimal", {"M": [2]}, landscape=[1, 0], mu="1/10", beta=0)
    with mx.memory_limit(1):
        assert "memory_limit()" in run(out=tmp_path / "a.csv").errors[0]["error"]
    assert run(out=tmp_path / "a.csv").values("pi_all_optimal") == [Fraction(25, 68)]


@pytest.mark.parametrize(
    "option",
    [
        {"floats": "no"},
        {"digits": "6"},
        {"workers": 1.5},
        {"executor": ThreadPoolExecutor},
        {"executor": 4},
        {"progress": 1},
        {"out": 5},
        {"out": "missing/a.csv"},
        {"out": "a" * 300 + ".csv"},
    ],
)
def test_a_wrong_option_is_a_markov_error(option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mx.InputError):
        own_quantity(lambda *_: 1)({"M": [1]}, **option)


def test_work_that_cannot_travel_is_refused():
    lock = threading.Lock()
    run = own_quantity(lambda *_: lock.locked())
    with pytest.raises(mx.InputError, match="workers=1"):
        run({"M": [1, 2]}, workers=2)
    assert run({"M": [1, 2]}, workers=1).values("own") == [False, False]


def test_a_write_that_fails_midway_is_a_markov_error(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    with pytest.raises(mx.FormatError, match="cannot be written"):
        own_quantity(lambda *_: 1)(
            {"M": [1]}, out=folder / "a.csv", progress=lambda *_: shutil.rmtree(folder)
        )


@pytest.mark.parametrize("name", ["p", "epsilon", "time"])
def test_a_file_s_parameter_may_share_its_name_with_a_key(tmp_path, name):
    path = tmp_path / "coin.drn"
    mx.write_chain(mx.MarkovChain([[f"1 - {name}", name], [0, 1]], start=0), path)
    found = mx.sweep("chain", "runtime", {name: ["1/4", "1/2"]}, chain=path, target=[1], workers=1)
    assert found.values("runtime") == [4, 2]


def test_a_file_whose_rows_sum_to_one_only_in_floats(tmp_path):
    (path := tmp_path / "p.csv").write_text(f"{1 / 3},{2 / 3}\n{2 / 3},{1 / 3}\n")
    found = mx.sweep("chain", "distance", {"steps": [1]}, chain=path, floats=True, workers=1)
    assert found.values("distance") == [pytest.approx(1 / 6)]
