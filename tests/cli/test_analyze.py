import io
import json
import shlex
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from helpers import GOLDEN, assert_digits, fraction

from markov_exact.cli import main

ONEMAX = next(case for case in GOLDEN if case["name"] == "onemax-2x3")["results"]
GA = {"--landscape": "onemax", "-L": "2", "-M": "3", "--mu": "1/10", "--beta": "log(2)"}


def ga(*flags, **changes):
    given = GA | {("-" if len(key) == 1 else "--") + key: value for key, value in changes.items()}
    return ["analyze", "ga", *(x for pair in given.items() if pair[1] for x in pair), *flags]


@pytest.fixture
def as_json(capsys):
    def run(arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def ruin(tmp_path):
    path = tmp_path / "ruin.csv"
    path.write_text(",lost,[bold]playing,won\nlost,1,0,0\n[bold]playing,0.1,0.6,0.3\nwon,0,0,1\n")
    return str(path)


def test_ga_matches_the_reference(as_json):
    report = as_json(ga("--states", digits="35"))
    found = report["quantities"]
    assert found["pi_has_optimum"] == ONEMAX["pi_contains_optimum"]
    assert (found["kappa"], found["dobrushin"]) == (ONEMAX["kappa"], ONEMAX["dobrushin"])
    assert report["stationary"] == ONEMAX["stationary"] and not report["skipped"]
    assert_digits(found["slem"]["lower"], ONEMAX["slem"], 35)
    overlap = next(bound for bound in report["bounds"] if bound["quantity"] == "overlap")
    assert fraction(overlap["value"]) == 1 - fraction(ONEMAX["dobrushin"])
    assert overlap["ratio"] == "1"


def test_ga_in_floats(as_json):
    found = as_json(ga("--float", landscape="2,1,1,0"))["quantities"]
    assert isinstance(found["slem"], float)
    assert_digits(found["slem"], ONEMAX["slem"])
    assert_digits(found["pi_all_optimal"], ONEMAX["pi_all_optimal"])


def test_tiny_quantities_are_shown_and_huge_fractions_shortened(capsys):
    assert main(ga(mu="1e-12", digits="25")) == 0
    screen = capsys.readouterr().out
    assert "2.458452722057291681912796e-12" in screen and "763608049931" in screen
    assert "~1.999999999997000000000001e-35" in screen  # 1 - eta = 20 mu^3 - 30 mu^4 + 12 mu^5
    assert max(map(len, screen.splitlines())) < 140


@pytest.mark.parametrize("mu", ["0", "3/4", "1"])
def test_valid_chains_outside_the_reports_range(as_json, mu):
    report = as_json(ga(mu=mu))
    assert report["bounds"] == [] and "do not apply" in report["notes"][0]
    assert "gap" in report["quantities"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mu": "3/2"}, "from 0 to 1"),
        ({"mu": "nan"}, "not a finite number"),
        ({"mu": "O.1"}, "Cannot read"),
        ({"mu": "tenth"}, "--symbol tenth"),
        ({"mu": None}, "needs a value for mu"),
        ({"M": "0"}, "M must be"),
        ({"landscape": "1,2,3"}, "not 3"),
        ({"landscape": "1,2"}, "1 bits, but L is 2"),
        ({"landscape": "onemx"}, "did you mean 'onemax'"),
        ({"landscape": "nk:k=1"}, "parameter of nk"),
        ({"L": "8", "M": "12"}, "about"),
        ({"digits": "0"}, "digits must be"),
        ({"quantity": "gapp"}, "did you mean 'gap'"),
        ({"sheet": "1"}, "belongs with a file"),
    ],
)
def test_bad_input_gets_one_line(capsys, changes, message):
    assert main(ga(**changes)) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out


def test_file_with_a_target(as_json, ruin):
    report = as_json(["analyze", ruin, "--target", "won"])
    assert fraction(report["hitting_probabilities"]["[bold]playing"]) == Fraction(3, 4)
    assert report["hitting_times"]["[bold]playing"] == "inf"
    assert report["recurrent_classes"] == [["lost"], ["won"]]
    assert "mixing_time" in report["skipped"]
    both = as_json(["analyze", ruin, "--target", "won", "--target", "lost"])
    assert both["hitting_times"]["[bold]playing"] == "5/2"


def test_names_stay_text_on_screen(capsys, ruin):
    assert main(["analyze", ruin]) == 0
    assert "\n[bold]playing " in capsys.readouterr().out


def test_columns_and_normalize(capsys, as_json, tmp_path):
    path = tmp_path / "chain.txt"
    path.write_text("1/2 1/3\n1/2 2/3\n")
    assert main(["analyze", str(path)]) == 2 and "--columns" in capsys.readouterr().err
    assert as_json(["analyze", str(path), "--columns"])["stationary"] == {"0": "2/5", "1": "3/5"}
    path.write_text("1 1\n1 2\n")
    assert main(["analyze", str(path)]) == 2 and "--normalize" in capsys.readouterr().err
    assert as_json(["analyze", str(path), "--normalize"])["stationary"]["0"] == "2/5"


@pytest.mark.parametrize("arguments", [["--help"], ga()], ids=["help", "ga"])
def test_heavy_libraries_stay_unloaded(arguments):
    program = (
        f"import sys; from markov_exact.cli import main; main({arguments!r}); "
        "print(sorted({'numba', 'sympy', 'matplotlib', 'networkx'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.endswith("\n[]\n")


@pytest.mark.parametrize(("band", "asked"), [(1, ["-q", "max_hitting_time"]), (120, [])])
def test_a_file_loads_no_model_and_no_scipy(tmp_path, band, asked):
    counts = np.random.default_rng(0).integers(1, 99, (120, 120))
    np.savetxt(path := tmp_path / "chain.csv", np.triu(np.tril(counts, band), -band), "%d", ",")
    words = ["analyze", str(path), "--float", "--normalize", "--target", "0", *asked]
    program = (
        f"import sys; from markov_exact.cli import main; assert not main({words!r}); "
        "print(sorted({'scipy', 'markov_exact.models.genetic'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.endswith("\n[]\n")


def test_a_name_that_the_terminal_cannot_show_is_spelled_out(tmp_path, monkeypatch):
    (path := tmp_path / "chain.csv").write_text(",é\né,1\n", encoding="utf-8")
    monkeypatch.setattr(
        "sys.stdout", io.TextIOWrapper(raw := io.BytesIO(), "ascii", write_through=True)
    )
    assert main(["analyze", str(path)]) == 0
    assert rb"\xe9" in raw.getvalue()


def test_a_long_table_lists_every_state(capsys):
    assert main(["analyze", "sa", "--landscape=onemax", "-L10", "--beta=0", "-qF", "--states"]) == 0
    assert capsys.readouterr().out.count("   1/1024\n") == 1024


def test_a_gap_too_costly_at_15_digits_is_proved_to_9(as_json):
    limited = ga("-q", "gap", "--time-limit", "2", L="3", M="5")
    assert main([*limited, "--digits", "15"]) == 2
    short, full = (
        as_json(x)["quantities"]["gap"] for x in (limited, ga("-q", "gap", L="3", M="5"))
    )
    assert Fraction(short["lower"]) <= Fraction(full["lower"]) <= Fraction(short["upper"])
    assert Fraction(short["upper"]) / Fraction(short["lower"]) - 1 < 1e-9


def test_a_table_leads_with_its_law_and_explains_on_request(tmp_path, capsys):
    path = tmp_path / "weather.csv"
    path.write_text(",sun,rain\nsun,0.9,0.1\nrain,0.5,0.5\n")
    assert main(["analyze", str(path)]) == 0
    screen = capsys.readouterr().out
    assert screen.index("5/6") < screen.index("gap") and "kappa" not in screen
    assert "the Perron gap" not in screen
    assert main(["analyze", str(path), "--all", "--explain"]) == 0
    screen = capsys.readouterr().out
    assert "\nkappa: Hopf's kappa" in screen and "\nstationary: the share" in screen


@pytest.mark.parametrize("numbers", [[], ["--float"]])
def test_a_bound_of_one_or_more_on_a_probability_is_vacuous(as_json, numbers):
    def vacuous(**keys):
        return {x["bound"] for x in as_json(ga(*numbers, **keys))["bounds"] if x["vacuous"]}

    assert vacuous() == {"failure_bound", "exit_bound"}  # u = 3/2 + 1/5
    assert vacuous(mu="1/100", beta="log(10)") == {"failure_bound"}  # u^3 = 0.033, mu^2 = 1e-4
    assert vacuous(mu="1/100", beta="log(1000)") == set()


def test_a_large_file_s_mixing_time_is_found_only_on_request(tmp_path, capsys):
    path = tmp_path / "resets.csv"
    rows = (f"{k},0,1/2\n{k},{min(k + 1, 1000)},1/2\n" for k in range(1001))
    path.write_text("from,to,p\n" + "".join(rows))
    assert main(["analyze", str(path), "--float", "--time-limit", "1"]) == 0
    screen = capsys.readouterr().out
    assert "add -q mixing_time" in screen and "\nmixing_time" not in screen


def test_the_advice_to_name_end_states_works_as_options(tmp_path, capsys):
    path = tmp_path / "loans.csv"
    path.write_text(",new,late,paid off,lost\nnew,10,5,80,5\nlate,4,6,30,10\n")
    words = ["analyze", str(path), "--normalize", "--absorbing", "--target", "lost", "--json"]
    assert main(words) == 2
    advice = capsys.readouterr().err.partition("as in ")[2].partition(", or give")[0]
    assert main([*words, *shlex.split(advice)]) == 0
    chances = json.loads(capsys.readouterr().out)["hitting_probabilities"]
    # 90 x = 5 y + 5 and 44 y = 4 x + 10.
    assert chances["new"] == "27/394"


@pytest.mark.parametrize("flags", [[], ["--float"]])
def test_set_gives_a_files_symbol_its_value(as_json, tmp_path, flags):
    path = tmp_path / "two.csv"
    path.write_text(",a,b\na,1-p,p\nb,1/2,1/2\n")
    report = as_json(["analyze", str(path), "--set", "p=1/4", *flags])
    assert float(Fraction(report["stationary"]["a"])) == pytest.approx(2 / 3, rel=1e-12)
    assert isinstance(report["stationary"]["a"], float if flags else str)


@pytest.mark.parametrize(("setting", "words"), [("p=l/4", "--symbol l"), ("q=1/4", "'q'")])
def test_a_mistyped_setting_for_a_file(tmp_path, capsys, setting, words):
    path = tmp_path / "two.csv"
    path.write_text(",a,b\na,1-p,p\nb,1/2,1/2\n")
    assert main(["analyze", str(path), "--symbol", "p", "--set", setting]) == 2
    assert words in capsys.readouterr().err
