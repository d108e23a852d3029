import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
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
    result = run({"M": "1..5"}, workers=2)
    assert result.values("own") == [1, None, 3, 4, 5]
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
