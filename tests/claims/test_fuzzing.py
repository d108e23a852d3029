"""Mutated claim files and statements give a result or a `MarkovError`, within the child's caps."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("resource")

QUICK = {"files": 8, "statements": 30}


@pytest.mark.parametrize("is_long", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", QUICK)
def test_mutated_input(kind, is_long, tmp_path):
    seeds = (QUICK[kind], 1500) if is_long else (0, QUICK[kind])
    command = [sys.executable, Path(__file__).with_name("fuzzing.py"), kind, *map(str, seeds)]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, ""), run.stdout.splitlines()[-1:]
    assert len(run.stdout.splitlines()) == len(range(*seeds))
