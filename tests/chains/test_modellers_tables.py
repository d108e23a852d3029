"""Tables and Series as an analysis leaves them: read as they are meant, or refused by name."""

from fractions import Fraction as F
from io import StringIO

import numpy as np
import openpyxl
import pandas as pd
import pytest

import markov_exact as mx

ROWS = [["1/2", "1/4", "1/4"], ["1/3", "1/3", "1/3"], ["1/10", 0, "9/10"]]
COUNTS = {"normalize": True, "absorbing": True}


@pytest.mark.parametrize("states", [list("abc"), [1, 2, 3], [0, 1, 2]], ids=str)
def test_a_column_of_states_beside_labels_or_rewards(states):
    order = [states[k] for k in (2, 0, 1)]
    rewards = pd.DataFrame({"state": order, "cost": [100, 7, 10]})
    labels = pd.DataFrame({"state": order, "bad": [True, False, False]})
    for given in ({"rewards": rewards}, {"labels": labels}):
        with pytest.raises(mx.InputError, match=r"set_index\('state'\)"):
            mx.MarkovChain(ROWS, states, **given)
    chain = mx.MarkovChain(ROWS, states, labels.set_index("state"), rewards.set_index("state"))
    assert chain.labels["bad"] == states[2:]
    assert chain.stationary_distribution().expectation("cost") == F(8 * 7 + 3 * 10 + 3000, 41)


def test_a_reward_that_happens_to_hold_states():
    frame = pd.DataFrame({"cost": [2, 0, 1], "time": [5, 5, 5]})
    with pytest.raises(mx.InputError, match=r"dict\(frame\)"):
        mx.MarkovChain(ROWS, rewards=frame)
    law = mx.MarkovChain(ROWS, rewards=dict(frame)).stationary_distribution()
    assert law.expectation("cost") == F(2 * 8 + 30, 41)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (pd.Series({3: 1}), "could list states or be a mask"),
        ({3: 1.0, 1: float("nan"), 2: float("nan")}, "map each to True or False"),
        ({3: "yes", 1: "no", 2: "no"}, "map each to True or False"),
        (pd.Series({3: True, 1: None, 2: False}, dtype="boolean"), "no value at"),
    ],
)
def test_a_doubtful_target(target, message):
    chain = mx.MarkovChain(ROWS, [1, 2, 3])
    with pytest.raises(mx.InputError, match=message):
        chain.hitting_times(target)
    assert chain.hitting_times({3: True}) == {1: F(11, 3), 2: F(10, 3), 3: 0}


def test_an_end_state_that_takes_half_of_each_row_by_chance():
    edges = {"a": {"b": 2, "gone": 2}, "b": {"a": 1, "gone": 1}}
    assert mx.MarkovChain(edges, **COUNTS).hitting_times(["gone"])["a"] == 2


@pytest.mark.parametrize("heading", ["mean_time", "probability", "minutes", "hours_per_failure"])
def test_a_column_that_holds_no_rates(heading):
    edges = pd.DataFrame({"from": ["up", "down"], "to": ["down", "up"], heading: [1000, 5]})
    with pytest.raises(mx.FormatError, match="may not be plain rates"):
        mx.ContinuousChain(edges)
    chain = mx.ContinuousChain(edges.rename(columns={heading: "rate per year"}))
    assert chain.stationary_distribution()["up"] == F(5, 1005)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("state_t", "state_t+1"), ("start", "end"), ("2023", "2024"), ("prior_rating", "rating")],
)
def test_a_crosstab_with_the_later_period_down_its_side(earlier, later):
    log = pd.DataFrame({earlier: list("aaabb"), later: list("abbab")}).iloc[[0, 1, 2, 3, 4, 4]]
    log = log.reset_index(drop=True)
    forward = mx.MarkovChain(pd.crosstab(log[earlier], log[later]), normalize=True)
    backward = pd.crosstab(log[later], log[earlier])
    with pytest.raises(mx.FormatError, match="direction is in doubt"):
        mx.MarkovChain(backward, normalize=True)
    for chain in (forward, mx.MarkovChain(backward, normalize=True, convention="columns")):
        assert chain.matrix().tolist() == [[F(1, 3), F(2, 3)], [F(1, 3), F(2, 3)]]


def test_a_log_under_unknown_headings_is_no_symbolic_matrix():
    log = pd.DataFrame({"r0": list("aabbc"), "r1": list("abaca")})
    chain = mx.MarkovChain(log, convention="rows", **COUNTS)
    assert chain.hitting_times(["c"])["a"] == 6


def read(tmp_path, text, **options):
    (path := tmp_path / "table.csv").write_text(text)
    return mx.read_chain(path, **options)


@pytest.mark.parametrize(
    ("text", "options", "states", "second_entry"),
    [
        ("New,Current,Lost\n.2,.7,.1\n0,.85,.15\n0,0,1", {}, ["New", "Current", "Lost"], "7/10"),
        ("New,Old\n0.9,0.1\n0.5,0.5", {}, ["New", "Old"], "1/10"),
        ("t0,t1,count\n0,0,9\n0,1,1\n1,0,5", COUNTS, [0, 1], "1/10"),
        ("start,end,count\n1,1,90\n1,2,10\n2,2,30", COUNTS, [1, 2], "1/10"),
        ("from,to,n\n0,0,9\n0,1,1\n1,0,5", COUNTS, [0, 1], "1/10"),
    ],
)
def test_a_square_of_numbers_is_a_matrix_or_a_list(tmp_path, text, options, states, second_entry):
    chain = read(tmp_path, text, **options)
    assert (list(chain.states), chain.matrix()[0, 1]) == (states, F(second_entry))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("New,Old,Broken\n20,70,10\n0,85,15\n5,3,92", "fits two readings"),
        ("von,nach,Anzahl\n0,0,9\n0,1,1\n1,0,5", "fits two readings"),
        ("from,to,n\nActive,lapsed,1\nLapsed,Active,5", "one state with 'Lapsed'"),
        ("from,to,n\nA,B,1\nB,A,5\nB,#N/A,2", "a missing value"),
        (",A,B,D,Churn\nA,90,8,2,0.02\nB,10,20,10,0.25", "no sum confirms.*'Churn'"),
        (",A,B,D\nA,.9,.08,.02\nB,.1,.8,.1\nD,0,0,1\nQALY,100,600,0", "but for 'QALY'"),
        ("from,A,B,D,N\nA,90%,8%,2%,250\nB,10%,80%,10%,120", "'250' stands among percentages"),
        ("from,A,B,D,N\nA,.9,.08,.02,250\nB,.1,.8,.1,120", "may be no state.*'N'"),
        ("from,Issuers,A,B,D\nA,250,90,8,2\nB,120,10,80,10", "'Issuers'.* may be no state"),
        (",A,B\nA,90%,10\nB,20%,80%", "'10' stands among percentages"),
        ("from,A,B,Good,D\nA,90,8,98,3\nB,5,40,45,5", "'Good'.* may be no state"),
        (
            "from,to,n\nA,A,9\nA,B,1\nA,Total,10\nB,A,5\nB,B,4\nB,Total,9",
            "'Total'.* may be a margin",
        ),
        ("from,to,n\nA,A,9\nA,B,1\nB,A,5\nB,B,4\nTotal,Total,19", "'Total' may be a margin"),
        (",A,B,D\nA,9,1,0\nB*,5,4,1", "may be one state"),
        ("from,to,customer_id\nA,A,1\nA,B,2\nB,A,3", "'customer_id' may hold no weights"),
        ("from,to,flow,stayed\nA,A,9,1\nA,B,1,0\nB,A,5,0\nB,B,4,1", "Several columns"),
        ("from,to,flow,cost\nA,A,9,20\nA,B,1,81\nB,A,5,60\nB,B,4,40", "Several columns"),
        ("current_source,planned_source,n\nA,A,9\nA,B,1\nB,A,5\nB,B,4", "direction is in doubt"),
        ("after_treatment,at_followup,n\nA,A,9\nA,B,1\nB,A,5\nB,B,4", "direction is in doubt"),
        ("from,to,n\nA,to_A,9\nA,to_B,1\nB,to_A,5\nB,to_B,4", "spell them alike"),
        (",A,B,D,Insgesamt\nA,333,333,333,1000\nB,50,40,11,100", "'Insgesamt'.* a margin"),
        ("from,to,moves,n\nA,A,9,10\nA,B,1,10\nB,A,5,9\nB,B,4,9", "Several columns"),
        ("from,to,moves,value\nA,A,9,100\nA,B,1,30\nB,A,5,90\nB,B,4,9", "Several columns"),
        ("From (columns) to (rows)\n,A,B\nA,9,5\nB,1,4", "direction is in doubt"),
        (",A,B\nA,9,5\nB,1,4\nNote: columns are the origin", "direction is in doubt"),
        ("end state,A,B\nA,9,5\nB,1,4", "direction is in doubt"),
        (",A,B\nA,9,2*10-3\nB,1,4", "not a plain number"),
        ("from,to,n\nlead,lead,1\nLEAD,won,5", "may be one state"),
        ("from,to,n\nlead,lead.,1\nlead,won,5", "may be one state"),
        (",A,B,Mean\nA,9,1,5\nB,5,3,4", "may be a margin"),
    ],
)
def test_a_table_in_doubt(tmp_path, text, message):
    with pytest.raises(mx.MarkovError, match=message):
        read(tmp_path, text, **COUNTS)


@pytest.mark.parametrize(
    ("text", "ends", "message"),
    [
        (",A,B,D,Price\nA,90,8,2,12.5\nB,10,20,10,3", ["D", "Price"], "no sum confirms"),
        (",A,B,D,Cost\nA,90,8,2,100\nB,10,20,10,600", ["D", "Cost"], "no sum confirms"),
        (",A,D,Cost\nA,9,2,3\nD,0,1,4", ["Cost"], None),
        (",A,B,D,Cost\nA,9,8,2,3\nB,1,2,1,4\nD,0,0,1,0", ["Cost"], "another end state has one"),
        (",A,B,QALY\nA,.9,.1,.8\nB,.5,.5,.3", ["QALY"], "probabilities without"),
        (",A,B,N\nA,66.7,33.4,30\nB,50,50,12", ["N"], "probabilities without"),
        (",A,B,lost\nA,1,2,3\nB,1,1,2", ["lost"], "holds the sums"),
        (",A,B,Total\nA,9,1,10\nB,5,4,9", ["Total"], None),
        (",sun,rain\nsun,9,1\nrian,5,5", ["rain"], "one state"),
        (",1,2,(blank)\n1,9,1,2\n2,5,4,1", ["(blank)"], "missing value"),
        ("from,to,n\nA,A,9\nA,NA,1", ["NA"], "missing value"),
        ("from,to,n\n01,1,9\n01,10,1\n10,1,5", ["1"], "one state"),
        ("from,to,n\nA,A,9\nA,B,1\nA,Toplam,10\nB,A,5\nB,Toplam,5", ["Toplam"], "holds the sums"),
    ],
)
def test_naming_the_end_states_settles_every_doubt(tmp_path, text, ends, message):
    if message:
        with pytest.raises(mx.InputError, match=rf"{message}.*absorbing=\["):
            read(tmp_path, text, **COUNTS)
    chain = read(tmp_path, text, normalize=True, absorbing=ends)
    assert all([end] in chain.recurrent_classes() for end in ends)


@pytest.mark.parametrize(
    ("ends", "message"), [(["won"], "'lost' has no way out"), (["a", "won", "lost"], "'a' is not")]
)
def test_the_named_end_states_are_those_without_a_way_out(ends, message):
    rows = {"a": {"a": "1/2", "won": "1/4", "lost": "1/4"}}
    with pytest.raises(mx.InputError, match=message):
        mx.MarkovChain(rows, absorbing=ends)
    with pytest.raises(mx.InputError, match="is not one"):
        mx.MarkovChain(ROWS, absorbing=[0])


def test_several_end_states_need_names_except_in_a_crosstab(tmp_path):
    text = ",lead,demo,won,lost\nlead,1,6,0,3\ndemo,0,0,1,1"
    with pytest.raises(mx.InputError, match=r"absorbing=\['won', 'lost'\]"):
        read(tmp_path, text, **COUNTS)
    funnel = read(tmp_path, text, normalize=True, absorbing=["won", "lost"])
    assert funnel.hitting_probabilities(["won"])["lead"] == F(1, 3)
    log = pd.Series(list("aaabbb")), pd.Series(["b", "lost", "lost", "won", "lost", "lost"])
    assert mx.MarkovChain(pd.crosstab(*log), **COUNTS).hitting_probabilities(["won"])["a"] == F(
        1, 9
    )


def test_case_is_meant_in_a_genotype(tmp_path):
    chain = read(tmp_path, "from,to,n\nAaBb,AABB,1\nAaBb,aabb,1\nAaBb,AaBb,2", **COUNTS)
    assert chain.n_states == 3


def test_a_column_of_costs_beside_rates(tmp_path):
    with pytest.raises(mx.FormatError, match=r"'Cost'.*rate of 0 to itself"):
        read(tmp_path, ",A,B,Cost\nA,0,2,100\nB,3,0,600", rates=True)
    for text in (",A,B,D\nA,0,2,7\nB,3,0,9\nD,0,0,0", ",A,B,D\nA,-9,2,7\nB,3,-12,9"):
        assert read(tmp_path, text, rates=True).hitting_times(["D"])["A"] == F(7, 51)


@pytest.mark.parametrize("name", ["All", "TOTAL", "Toplam"])
def test_margins_that_outlived_a_column(name):
    log = pd.Series(list("A" * 13 + "B" * 9)), pd.Series(list("AAAAAAAABBBZZAAAABBBBZ"))
    table = pd.crosstab(*log, margins=True, margins_name=name).drop(columns="Z")
    for form in (table, table.stack().rename_axis(["from", "to"])):
        with pytest.raises(mx.InputError, match=f"'{name}'.* may be a margin"):
            mx.MarkovChain(form, **COUNTS)


def test_the_levels_of_a_multiindex_are_matched_by_name():
    index = pd.MultiIndex.from_product([[0, 1], [0, 1]], names=["pump", "valve"])
    frame = pd.DataFrame([[1, 2, 3, 4]] * 4, index, index)
    cost, meant = pd.Series([0, 10, 100, 0], index), F(2 * 10 + 3 * 100, 10)
    for chain in (
        mx.MarkovChain(frame, normalize=True),
        mx.MarkovChain(frame.swaplevel(axis=1), normalize=True),
        mx.MarkovChain(frame.swaplevel().swaplevel(axis=1), index, normalize=True),
        mx.MarkovChain(frame.to_numpy(), index, normalize=True),
    ):
        law = chain.stationary_distribution()
        assert chain.states == index.tolist()
        for given in (cost, cost.swaplevel()):
            assert law.expectation(given) == law @ given == meant
            assert law.probability(given == 100) == F(3, 10)
    swapped = mx.MarkovChain(frame.swaplevel().swaplevel(axis=1), normalize=True)
    assert swapped.propagate(law, 0)[0, 1] == swapped.stationary_distribution()[0, 1] == F(3, 10)


def test_a_name_that_pandas_took_for_a_missing_value():
    text = ",None,Mild\nNone,9,1\nMild,5,4"
    with pytest.raises(mx.InputError, match="keep_default_na=False"):
        mx.MarkovChain(pd.read_csv(StringIO(text), index_col=0), **COUNTS)
    frame = pd.read_csv(StringIO(text), index_col=0, keep_default_na=False)
    assert mx.MarkovChain(frame, **COUNTS).hitting_times(["Mild"])["None"] == 10


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("from,to,n,stayed\nA,A,9,1\nA,B,1,0\nB,A,5,0\nB,B,4,1", "5/9"),
        ("from,to,n,p\nA,A,9,.9\nA,B,1,.1\nB,A,1,.33\nB,B,2,.67", "1/3"),
        ("from,to,id,moves\nA,A,1,9\nA,B,2,1\nB,A,3,5\nB,B,4,4", "5/9"),
        ("Moves from rows to columns\n,A,B\nA,9,1\nB,5,4", "5/9"),
        ("next_heat_source,heat_source,n\nA,A,9\nB,A,1\nA,B,5\nB,B,4", "5/9"),
        (",0,1-30,31-60,61+\n0,90,10,0,0\n1-30,5,3,2,0\n31-60,1,1,1,7", "1/2"),
    ],
)
def test_counts_are_found_among_other_columns(tmp_path, text, entry):
    assert read(tmp_path, text, **COUNTS).matrix()[1, 0] == F(entry)


EDGES = "A,A,9\nA,B,1\nB,A,5\n"


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        (f"to,from,0\n{EDGES}B,B,4", "5/14"),
        (f"origin,destination,2019\n{EDGES}B,B,4", "1/10"),
        (",from,to,0\n0,A,A,9\n1,A,B,1\n2,B,A,5\n3,B,B,4", "1/10"),
        ("from,to,n\n1,1,9\n1,2.0,1\n2,1.0,5\n2,2.0,4", "1/10"),
        (f'Moves in Oz\nfrom,to,"count\nin all"\n{EDGES}B,B,4\nSource: census 2024', "1/10"),
        (f"# to,from,n\n{EDGES}B,B,4", "5/14"),
        ("# made today\n# from,to,n\n0,0,9\n0,1,1\n1,0,5", "1/10"),
        (f"# counts by pair\n{EDGES}B,B,4", "1/10"),
        (f"# from to n\nfrom,to,n\n{EDGES}B,B,4", "1/10"),
    ],
)
def test_a_list_as_it_is_saved(tmp_path, text, entry):
    chain = read(tmp_path, text, **COUNTS)
    assert (chain.n_states, chain.matrix()[0, 1]) == (2, F(entry))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('from,to,n,note\nA,A,9,\nA,B,1,"per vendor\nB,A,5,\nB,B,4,\n', "line 3: a quote opens"),
        (f'from,to,n\n{EDGES}",B,4', "line 5: a quote opens"),
        ('from,to,n\nA,A,9\n",B,1\nB,A,5\n",B,4\n', "line 3: a quote opens"),
        (f"from,to,n\n{EDGES}B;B;4", "line 5: .* another separator"),
        (f"from,to,n\n{EDGES}B B 4", "line 5: .* another separator"),
        (f"from,to,n\n{EDGES}B;B;4\nB;C;2\nC;A;3\nC;C;3", "line 2: .* another separator"),
        (",A,B,C\nA,1,2,3\nB,3,5,1\nC;1;2;3", "line 4: .* another separator"),
        (f"wave1,wave2,0\n{EDGES}", "may be headings"),
        (",Q1,Q2,Q3\nQ1 (poorest),5,3,2\nQ2,3,4,3\nQ3 (richest),2,3,5", "may be one state"),
        (",Employed,Unemp.\nEmployed,9,1\nUnemployed,5,4", "may be one state"),
    ],
)
def test_no_line_is_lost_or_invented(tmp_path, text, message):
    with pytest.raises(mx.FormatError, match=message):
        read(tmp_path, text, **COUNTS)


def test_margins_that_are_no_sums_of_what_is_shown(tmp_path):
    log = pd.DataFrame({"from": list("AABB"), "to": list("ABAB"), "n": [9, 1, 5, 4]})
    means = log.pivot_table(index="from", columns="to", values="n", margins=True)
    with pytest.raises(mx.FormatError, match="'All' may be a margin"):
        mx.MarkovChain(means, normalize=True)
    with pytest.raises(mx.InputError, match=r"'Total'.* may be a margin"):
        read(tmp_path, ",A,B,Total\nA,90,10,101\nB,50,40,90\nTotal,140,50,191", normalize=True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("trial,active,10\ntrial,gone,5\nactive,active,50\nactive,gone,4", {}, "header=None"),
        (",A,B,B\nA,9,1,3\nB,5,4,2", {"index_col": 0}, "'B.1'.* pandas' name"),
    ],
)
def test_headings_that_pandas_made_up(text, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.MarkovChain(pd.read_csv(StringIO(text), **options), **COUNTS)


def test_a_footnote_with_as_many_commas_as_a_row(tmp_path):
    with pytest.raises(mx.FormatError, match="line 5: this may be a remark"):
        read(tmp_path, f"from,to,n\n{EDGES}Source: ONS, table 3, 2021", **COUNTS)


@pytest.mark.parametrize(
    ("cell", "style", "message"), [("1.200", "General", "thousands"), (10, "0%", "percentages")]
)
def test_a_worksheet_s_cell_in_doubt(tmp_path, cell, style, message):
    book = openpyxl.Workbook()
    for row in [[None, "A", "B"], ["A", 0.9, cell], ["B", 0.5, 0.5]]:
        book.active.append(row)
    book.active["B2"].number_format = style
    book.save(path := tmp_path / "counts.xlsx")
    with pytest.raises(mx.FormatError, match=message):
        mx.read_chain(path, normalize=True)


def read_lines(tmp_path, text, **options):
    (path := tmp_path / "table.csv").write_text(text.replace("|", "\n"))
    return mx.read_chain(path, **options)


@pytest.mark.parametrize("header", ["customer,from,to", "Nummer,from,to", "cost,from,to"])
def test_a_first_column_of_numbers_is_not_taken_for_weights(tmp_path, header):
    rows = "|101,a,b|102,b,a|103,a,a|9004,b,b"
    with pytest.raises(mx.FormatError, match="head it 'weight'"):
        read_lines(tmp_path, header + rows, normalize=True)
    with pytest.raises(mx.FormatError, match="head it 'weight'"):
        mx.MarkovChain(pd.read_csv(tmp_path / "table.csv"), normalize=True)
    chain = read_lines(tmp_path, "weight,from,to" + rows, normalize=True)
    assert chain.matrix()[1, 0] == F(102, 102 + 9004)


@pytest.mark.parametrize(
    "remark",
    [
        "Columns are the current state; rows are the next state",
        "Columns: current state. Rows: next state",
        "# rows = to, columns = from",
    ],
)
def test_a_remark_that_gives_the_columns_as_sources_is_a_question(tmp_path, remark):
    text = f"{remark}|,a,b|a,1,3|b,2,5"
    with pytest.raises(mx.FormatError, match="direction is in doubt"):
        read_lines(tmp_path, text, normalize=True)
    chain = read_lines(tmp_path, text, normalize=True, convention="columns")
    assert chain.matrix()[0, 1] == F(2, 3)


@pytest.mark.parametrize("remark", ["Rows: current state. Columns: next", "# row = from"])
def test_a_remark_that_gives_the_rows_as_sources_is_none(tmp_path, remark):
    chain = read_lines(tmp_path, f"{remark}|,a,b|a,1,3|b,2,5", normalize=True)
    assert chain.matrix()[0, 1] == F(3, 4)


@pytest.mark.parametrize(
    "text",
    [
        *(f"from,to,{x}|u,d,1|d,u,20" for x in ("rate (%)", "rate per 1000", "1/rate", "rate_pct")),
        *(f"from,to,rate ({x})|u,d,1|d,u,20" for x in ("x1e-6", "10^-3/h", "per million hours")),
        *(f"from,to,rate {x}|u,d,1|d,u,20" for x in ("per 1k", "(bps)", "ppm", "/1000", "(log)")),
        "from,to,hazard ratio|u,d,1|d,u,20",
        *(f"# {x}|from,to,value|u,d,1|d,u,20" for x in ("mean hours", "days until a move", "MTBF")),
        "# in percent|from,to,rate|u,d,1|d,u,20",
        "Mean time to transition (hours)|,u,d|u,0,100|d,2,0",
        "Rates per 100 person-years|,u,d|u,0,100|d,2,0",
    ],
)
def test_rates_with_a_scale_are_refused(tmp_path, text):
    with pytest.raises(mx.FormatError, match="may not be plain rates"):
        read_lines(tmp_path, text, rates=True)


@pytest.mark.parametrize("heading", ["rate (1/h)", "rate per year", "rate (1/mean time)"])
def test_rates_with_a_unit_of_time_are_read(tmp_path, heading):
    chain = read_lines(tmp_path, f"from,to,{heading}|u,d,4|d,u,20", rates=True)
    assert chain.hitting_times(["d"])["u"] == F(1, 4)


def test_a_short_name_in_another_case_is_no_end_state(tmp_path):
    with pytest.raises(mx.FormatError, match="may be one state with 'up'"):
        read_lines(tmp_path, "from,to,rate|up,down,1|down,Up,2", rates=True)


def test_an_exact_law_is_rounded_as_floats():
    law = mx.MarkovChain(ROWS).stationary_distribution()
    assert np.round(law, 2).tolist() == [round(x / 41, 2) for x in (8, 3, 30)]


@pytest.mark.parametrize("names", [("this_month", "last_month"), ("dest", "orig"), ("post", "pre")])
def test_a_crosstab_whose_rows_seem_later_is_a_question(names):
    days = pd.Series(list("aabcabccaab"))
    counts = pd.crosstab(days.rename(names[0]), days.shift().rename(names[1]))
    with pytest.raises(mx.FormatError, match="direction is in doubt"):
        mx.MarkovChain(counts, normalize=True)
    assert mx.MarkovChain(counts.T, normalize=True).matrix()[0, 1] == F(3, 5)


def test_shares_of_the_columns_are_not_advised_to_be_read_backwards():
    days = pd.Series(list("aabcabccaab"))
    shares = pd.crosstab(days.rename("from"), days.shift(-1).rename("to"), normalize="columns")
    with pytest.raises(mx.FormatError, match='normalize="index"'):
        mx.MarkovChain(shares)


def test_a_series_as_the_mask_of_a_sum_goes_by_name():
    law = mx.MarkovChain(ROWS, list("abc")).to_float().stationary_distribution()
    chosen = pd.Series({"c": False, "a": True, "b": True})
    assert np.sum(law, where=chosen) == pytest.approx(11 / 41)


@pytest.mark.parametrize("heading", ["time_unit", "per", "Einheit", "multiplier"])
def test_a_column_that_may_qualify_the_rates_is_refused(tmp_path, heading):
    rows = "|up,down,5,year|down,up,1,hour"
    with pytest.raises(mx.FormatError, match="must share one unit"):
        read_lines(tmp_path, f"from,to,rate,{heading}{rows}", rates=True)


def test_a_default_index_is_refused_beside_numbered_states_in_another_order():
    chain = mx.MarkovChain([[0, 1, 0], [0, 0, 1], [0, 0, 1]], states=[2, 1, 0])
    frame = pd.DataFrame({"state": [2, 1, 0], "cost": [10, 1, 0]})
    with pytest.raises(mx.InputError, match="default index"):
        chain.expected_rewards(frame.cost, [0])
    with pytest.raises(mx.InputError, match="default index"):
        chain.hitting_times(frame.state == 0)
    assert chain.expected_rewards(frame.set_index("state").cost, [0])[2] == 10 + 1
