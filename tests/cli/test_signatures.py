"""Annotated parameters become options, and the ways in which a command can end."""

from pathlib import Path
from typing import Annotated

import pytest
from click.testing import CliRunner

from markov_exact.cli import main
from markov_exact.cli.signatures import Argument, Option, command_of


def received(*words):
    seen = {}

    def command(
        source: Annotated[str, Argument("What to read.")],
        name_column: Annotated[bool | None, Option()] = None,
        floats: Annotated[bool, Option("--float")] = False,
        target: Annotated[tuple[str, ...], Option()] = (),
        out: Annotated[Path | None, Option()] = None,
        steps: Annotated[int, Option(least=0)] = 5,
    ):
        seen.update(locals())

    return CliRunner().invoke(command_of(command), words).exit_code, seen


def test_what_is_not_typed_keeps_its_default():
    expected = {"name_column": None, "floats": False, "target": (), "out": None, "steps": 5}
    assert received("a")[1].items() >= expected.items()


def test_what_is_typed_arrives_in_its_type():
    words = "--no-name-column a --float --target -1 --target x --out f --steps 0"
    expected = {"name_column": False, "floats": True, "target": ("-1", "x"), "out": Path("f")}
    assert received(*words.split())[1].items() >= (expected | {"source": "a", "steps": 0}).items()


@pytest.mark.parametrize("words", ["", "a b", "a --steps -1", "a --steps x", "a --flaot"])
def test_bad_words_run_nothing(words):
    assert received(*words.split()) == (2, {})


def test_ctrl_c_is_not_taken_for_a_refutation(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("markov_exact.cli.options.import_modules", interrupt)
    assert main(["verify"]) == 130
