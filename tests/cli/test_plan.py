import json

import pytest

from markov_exact.cli import main

SMALL = ["plan", "-M", "2", "--epsilon", "0.1", "--landscape", "1,0", "--start", "0|0"]
LARGE = ["plan", "-L", "4", "-M", "5", "--delta", "1", "--epsilon", "0.01"]


def as_json(arguments, capsys):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_true_count_stands_beside_the_plan(capsys):
    found = as_json(SMALL, capsys)["plan"]
    assert (found["mu"], found["generations"], found["evaluations"]) == ("1/80", 120, 242)
    assert found["least_generations"] == 94
    assert as_json([*SMALL, "--float"], capsys)["plan"]["mu"] == pytest.approx(1 / 80)


def test_a_huge_count_is_printed_whole(capsys):
    count = as_json(LARGE, capsys)["plan"]["evaluations"]
    assert f"{int(count):.1e}" == "9.8e+27"
    assert main(LARGE) == 0
    assert count in capsys.readouterr().out


def test_the_plan_survives_a_landscape_out_of_reach(capsys):
    arguments = ["plan", "-L", "8", "-M", "20", "--landscape", "onemax", "--epsilon", "0.1"]
    found = as_json(arguments, capsys)["plan"]
    assert found["least_generations"] is None and "multisets" in found["refused"]
    assert int(found["generations"]) > 0


def test_an_unmet_condition_is_not_a_refutation(capsys):
    arguments = ["plan", "-L", "2", "-M", "3", "--alpha", "0.4", "-b", "1", "--delta", "1"]
    found = as_json(arguments, capsys)["schedule"]
    assert (found["tracking"]["status"], found["success"]["holds"]) == ("not guaranteed", True)
    assert main(arguments) == 0
    assert "not that it fails" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (LARGE[:-2], "Give --epsilon"),
        (["plan", "--epsilon", "0.1"], "Give the size"),
        ([*LARGE, "-b", "1"], "give --alpha"),
        ([*LARGE, "-M", "4"], "M > L"),
        (["plan", "-M2", "--landscape=1,0", "--alpha=1", "-b1", "--delta=5"], "above the"),
        ([*SMALL, "--start", "0|2"], "0|2"),
    ],
)
def test_bad_input(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--landscape=onemax", "-L2", "-b1"], "converges", "alpha <= 1/H = 1 (Hajek"),
        (["--landscape=trap", "-L2", "-b1"], "does not converge", "alpha <= 1/H = 1/2 (Hajek"),
        (["--landscape=onemax", "-L2"], "does not converge", "no alpha will do"),
        (["--landscape=trap", "-L14", "-b1"], None, "was not decided"),
        (["--landscape=trap", "-L2", "-bsqrt(2)"], None, "exact fraction"),
    ],
)
def test_a_landscape_decides_convergence(options, status, words, capsys):
    arguments = ["plan", "-M3", "--alpha=0.8", *options]
    found = as_json(arguments, capsys)
    assert found["sharp"]["status"] == status and "tracking" in found["schedule"]
    assert main(arguments) == 0
    assert words in " ".join(capsys.readouterr().out.split())
