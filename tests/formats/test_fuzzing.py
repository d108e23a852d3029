"""Damaged or oversized input gives a result or a `MarkovError`, within caps on memory and time."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import slow

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")

QUICK = {
    "chain_files": 30,
    "landscape_files": 60,
    "journals": 30,
    "expressions": 60,
    "options": 20,
    "oversized": 50,
}
SHORT = [slow(*case) if case[0] == "oversized" else case for case in QUICK.items()]
LONG = [pytest.param(topic, 1000, marks=pytest.mark.slow) for topic in QUICK]


@pytest.mark.parametrize(("topic", "rounds"), [*SHORT, *LONG])
def test_parsers(tmp_path, topic, rounds):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("fuzzer.py"), topic, str(rounds)],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=120 + rounds,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), (
        tmp_path / "current"
    ).read_text()
