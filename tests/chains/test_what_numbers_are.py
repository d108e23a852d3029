"""Words that show a table's numbers, or its names, to be other than they would be read as."""

from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

import markov_exact as mx

ROWS = [["1/2", "1/4", "1/4"], ["1/3", "1/3", "1/3"], ["1/10", 0, "9/10"]]  # its law is 8 : 3 : 30
RATES = "|u,d,4|d,u,20"
MATRIX = ",u,d|u,0,4|d,20,0"


@pytest.fixture
def read(tmp_path):
    def read_lines(text, **options):
        (path := tmp_path / "table.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
        return mx.read_chain(path, **options)

    return read_lines


@pytest.mark.parametrize(
    "text",
    [
        *(f"from,to,{x}{RATES}" for x in ("ratePerHour", "λ [h^-1]", "failures/yr", "rate_hr")),
        *(f"from,to,{x}{RATES}" for x in ("rate per person-year", "annual rate 2023", "q_ij")),
        *(x + MATRIX for x in ("from\\to", "From/To", "machine state", "rate (1/h)", "Unnamed: 0")),
        *(f"# {x}|{MATRIX}" for x in ("Table 10: M/M/1/10", "time unit: hours", "n = 1000 pumps")),
        *(f"{x}|{MATRIX}" for x in ("Continuous-time model", "Observed over 5 years")),
        f"# fitted to failure times|from,to,rate{RATES}",
        ",u,d,days|u,0,4,0|d,20,0,1|days,1,0,0",
    ],
)
def test_plain_rates_are_read(read, text):
    assert read(text, rates=True).hitting_times(["d"])["u"] == F(1, 4)


@pytest.mark.parametrize(
    "heading",
    ["rate (k)", "rate Promille", "rate per 2000", "rate/10 h", "rate^-1", "value (h)", "rate 千"],
)
def test_a_heading_of_rates_must_be_understood_whole(read, heading):
    for text in (f"from,to,{heading}{RATES}", heading + MATRIX):
        with pytest.raises(mx.FormatError, match="head it 'rate'"):
            read(text, rates=True)
    with pytest.raises(mx.FormatError, match="head it 'rate'"):
        mx.ContinuousChain(pd.DataFrame([[0, 4], [20, 0]], pd.Index(["u", "d"], name=heading)))


@pytest.mark.parametrize(
    "title", ["Rates per lakh", "units of 0.001", "rates (in 100s)", "Hours spent", "Probabilities"]
)
def test_a_title_that_speaks_against_plain_rates(read, title):
    with pytest.raises(mx.FormatError, match="delete those words"):
        read(f"# {title}|{MATRIX}", rates=True)


@pytest.mark.parametrize(
    "notes", [("per year", "per day"), ("", "20 a day"), ("p.a.", "p.m."), ("MTTF", "MTTR")]
)
def test_a_note_that_gives_a_rate_its_own_unit(read, notes):
    with pytest.raises(mx.FormatError, match="share one unit"):
        read("from,to,rate,note|u,d,4,{}|d,u,20,{}".format(*notes), rates=True)
    frame = pd.DataFrame({"from": ["u", "d"], "to": ["d", "u"], "rate": [4, 20], "note": notes})
    with pytest.raises(mx.FormatError, match="share one unit"):
        mx.ContinuousChain(frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to,probability|A,B,0.05|B,A,0.2", "staying put"),
        ("from,to,p|A,B,0.3|B,A,0.7", "staying put"),
        ("from,to,percent|A,B,5|B,A,20", "staying put"),
        ("from,to,Risiko|A,B,0.05|B,A,0.2", "staying put"),
        ("from,prob_A,prob_B|A,0,.05|B,.2,0", "staying put"),
        ("from,to,n,population|a,b,5,100|a,c,1,100|b,a,3,20|c,a,1,7", "others stay put"),
        ("from,to,n|NA,a,4|a,a,5|a,b,1|b,a,2", "missing value"),
        ("# columns are sources|1,3|2,5", "direction is in doubt"),
        ("# format: target, source, weight|a,b,1|a,a,3|b,a,2|b,b,2", "direction is in doubt"),
        ("from,to,x|A,B,5%|B,A,20%", "staying put"),
        (",A,B|A,0,5%|B,20%,0", "staying put"),
        ("Transition probabilities|,A,B|A,0,.05|B,.2,0", "staying put"),
        ("# probabilities|0,.05|.2,0", "staying put"),
        ("from,to,cumulative count|a,a,7|a,b,10|b,a,5|b,b,10", "take differences"),
        (f"Rates per year|{MATRIX}", "rates=True"),
        (",A,B,Cost (EUR)|A,9,1,3|B,5,4,2", "has no row, and may be no state"),
        (",A,B|A,9,1|B,5,4|cost,3,2", "has no column, and may be no state"),
        ("from,to,n|A,A,5|A,B,1|B,a,3|a,B,7|B,A,1", "'A' and 'a' may be one state"),
        ("from,to,n|Sun,sun,5|sun,rain,1|rain,Sun,3", "'Sun' and 'sun' may be one state"),
        ("2023|,A,B|A,1,2|B,3,4||2024|,A,B|A,1,2|B,3,4", "line 7: .* a second table"),
    ],
)
def test_numbers_that_are_no_weights_are_not_normalized(read, text, message):
    with pytest.raises(mx.FormatError, match=message):
        read(text, normalize=True, absorbing=True)


@pytest.mark.parametrize(
    "text",
    [
        "from,to,p|A,A,.3|A,B,.3|A,C,.3|B,A,1|C,A,1",
        "from,to,percent|A,A,66|A,B,33|B,A,100",
        "from,to,proportion|A,A,.4|A,B,.2|B,A,.4",
        "from,to,probability weight|A,A,.2|A,B,.1|B,A,.2",
        "from,to,n,total|A,B,1,3|A,C,2,3|B,A,5,5|C,A,1,1",
        "weight,A,B|A,10%,5%|B,20%,0",
        "To estimate probabilities|,A,B|A,20,10|B,7,1",
        "Trips per day|,A,B,C|A,0,1,2|B,7,0,1|C,4,4,0",
        "Interest rate regimes|,A,B|A,20,10|B,7,1",
        ",A,B,Time out|A,15,10,5|B,7,1,2",
        "from,to,n|A,A,2|A,B,1|B,a,3|a,b,7|b,A,1",
    ],
)
def test_rounded_probabilities_and_true_weights_are_normalized(read, text):
    assert read(text, normalize=True, absorbing=True).matrix()[0, 1] == F(1, 3)


def test_words_that_all_the_columns_share_head_the_numbers(read):
    with pytest.raises(mx.FormatError, match="may not be plain rates"):
        read("from,mean time to a,mean time to b|a,0,5|b,20,0", rates=True)
    moves = pd.DataFrame({"from": ["a", "b"], "to": ["b", "a"], "hours": [5, 20], "rate": [4, 1]})

    def chain(values):
        return mx.ContinuousChain(moves.pivot_table([values], "from", "to", fill_value=0))

    with pytest.raises(mx.FormatError, match="may not be plain rates"):
        chain("hours")
    assert chain("rate").hitting_times(["b"])["a"] == 1 / 4


def test_a_crosstab_of_names_in_two_spellings():
    days = pd.Series(["Sunny", "Sunny ", "Rain", "Sunny ", "Sunny", "Rain", "Sunny"])
    with pytest.raises(mx.FormatError, match="may be one state"):
        mx.MarkovChain(pd.crosstab(days, days.shift(-1), normalize="index"))


def test_a_crosstab_whose_axes_have_unknown_names_is_a_question():
    days = pd.Series(list("aabcabccaab"))
    counts = pd.crosstab(days.rename("nach"), days.shift().rename("von"))
    with pytest.raises(mx.FormatError, match="direction is in doubt"):
        mx.MarkovChain(counts, normalize=True)
    assert mx.MarkovChain(counts, normalize=True, convention="columns").matrix()[0, 1] == F(3, 5)


def test_a_default_index_is_refused_wherever_it_meets_its_numbers_in_another_order():
    chain = mx.MarkovChain(ROWS, [2, 1, 0])
    law, costs = chain.stationary_distribution(), pd.DataFrame({"cost": [41, 0, 0]})
    for use in (
        lambda: law @ costs.cost,
        lambda: costs.cost.dot(law),
        lambda: law @ pd.DataFrame(np.eye(3)),
        lambda: mx.MarkovChain(ROWS, [2, 1, 0], rewards=costs),
        lambda: mx.MarkovChain(ROWS, [2, 1, 0], labels=costs > 0),
    ):
        with pytest.raises(mx.InputError, match="default index"):
            use()
    assert law @ costs.cost.to_numpy() == 8
    assert law @ costs.rename_axis(index="state").cost == 30


def test_a_result_keeps_its_names_in_a_new_frame_and_in_running_sums():
    law = mx.MarkovChain(ROWS, list("zam")).stationary_distribution()
    frame = pd.DataFrame(41 * law, index=list("amz"), columns=["p"])
    assert frame.p.tolist() == [3, 30, 8]
    assert frame.assign(total=np.cumsum(41 * law)).total.tolist() == [8 + 3, 41, 8]


@pytest.mark.parametrize("format", ["drn", "tra", "storm"])
def test_model_checkers_see_every_name(tmp_path, format):
    labels = {"at risk": [1], "at_risk": [2]}
    chain = mx.MarkovChain(ROWS, labels=labels, rewards={"repair cost": [7, 0, 0], "": [1, 1, 1]})
    mx.write_chain(chain, path := tmp_path / "m.tra", format)
    back = mx.read_chain(path, format)
    assert (dict(back.labels), back.rewards) == (labels, chain.rewards)
    if format == "drn":
        model = pytest.importorskip("stormpy", "2").build_model_from_drn(path)
        assert set(model.reward_models) == {"repair_cost", "_"}
        assert list(model.labeling.get_states("at_risk_")) == [1]
