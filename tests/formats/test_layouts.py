"""Totals, names and direction follow from evidence, in a file and in a DataFrame alike."""

import io
import random
import zipfile
from collections import Counter
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import seeds

import markov_exact as mx
from markov_exact.cli import main

MEANT = [[Fraction(9, 10), Fraction(1, 10)], [Fraction(1, 2), Fraction(1, 2)]]
LOG = pd.DataFrame({"from": list("a" * 10 + "b" * 10), "to": list("a" * 9 + "b" + "ab" * 5)})


def frame(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def moves(chain):
    return {(x, y): p for x, y, p in chain.transitions()}


def assert_meant(chain, states="ab"):
    assert set(chain.states) == set(states)
    meant = {(x, y): MEANT[i][j] for i, x in enumerate(states) for j, y in enumerate(states)}
    assert moves(chain) == (pytest.approx(meant, rel=1e-15) if chain.kind == "float" else meant)


COUNTS = [
    ("state,previous_state,count\na,a,9\nb,a,1\na,b,5\nb,b,5", "ab"),
    ("to_id,from_id,n\na,a,9\nb,a,1\na,b,5\nb,b,5", "ab"),
    ("new_state,old_state,n\na,a,9\nb,a,1\na,b,5\nb,b,5", "ab"),
    ("state,prevState,n\n1,1,9\n2,1,1\n1,2,5\n2,2,5", [1, 2]),
    ("from,to,n\n1,1.0,9\n1,2.0,1\n2,1.0,5\n2,2.0,5", [1, 2]),
    ('"","from","to","Freq"\n"1","1","1",9\n"2","2","1",5\n"3","1","2",1\n"4","2","2",5', [1, 2]),
    ("from,to,p,id\na,a,0.9,9001\na,b,0.1,1000\nb,a,0.5,2020\nb,b,0.5,2021", "ab"),
    ("from,to,share,n\na,a,0.9,9\na,b,0.1,1\nb,a,0.501,5\nb,b,0.5,5", "ab"),
    (",a,b,Gesamtergebnis\na,9,1,10\nb,5,5,10\nGesamtergebnis,14,6,20", "ab"),
    (",総計,a,b\n総計,20,14,6\na,10,9,1\nb,10,5,5", "ab"),
    (",a,b,Ligne\na,9,1,10\nb,5,5,10\nColonne,14,6,20", "ab"),
    (",a,b,Total\na,9,1,10\nb,1,1,2", "ab"),
    (",a,b,Summe\na,99,11,110\nb,51,51,102", "ab"),
    (",a,b\na,99,11\nb,51,51\nSumme,150,62", "ab"),
    (",from a,from b\nto a,9,5\nto b,1,5", "ab"),
    ("from,to_1,to_2\n1,9,1\n2,5,5", [1, 2]),
]
PROBABILITIES = [
    ("from,to,count,probability\na,a,9,0.9\na,b,1,0.1\nb,a,5,0.5\nb,b,5,0.5", "ab"),
    ("von,nach,Anteil\na,a,0.9\na,b,0.1\nb,a,0.5\nb,b,0.5", "ab"),
    ("x,y,p\n0-4,0-4,0.9\n0-4,5+,0.1\n5+,0-4,0.5\n5+,5+,0.5", ["0-4", "5+"]),
    ("state,1.0,2.0\n1,0.9,0.1\n2,0.5,0.5", [1, 2]),
    (",1,0\n0,0.1,0.9\n1,0.5,0.5", [0, 1]),
    (",00,01\n00,0.9,0.1\n01,0.5,0.5", ["00", "01"]),
    (",next low,next high\ncurrent low,0.9,0.1\ncurrent high,0.5,0.5", ["low", "high"]),
    (",nach s2,nach s1\nvon s1,0.1,0.9\nvon s2,0.5,0.5", ["s1", "s2"]),
    (",low (t+1),high (t+1)\nlow (t),0.9,0.1\nhigh (t),0.5,0.5", ["low", "high"]),
    (",in.repair,ok\nok,0.1,0.9\nin repair,0.5,0.5", ["ok", "in repair"]),
    (",a,b,Total\na,90%,10%,100%\nb,50%,50%,100%\nTotal,70%,30%,100%", "ab"),
    (",a,b,Σ\na,0.9,0.1,1\nb,0.5,0.5,1", "ab"),
]


@pytest.mark.parametrize(("text", "states"), COUNTS + PROBABILITIES)
def test_a_file_and_its_frames_agree(saved, text, states):
    normalize = (text, states) in COUNTS
    assert_meant(mx.read_chain(saved("t.csv", text), normalize=normalize), states)
    for index_col in (None, 0):
        table = frame(text, index_col=index_col)
        assert_meant(mx.MarkovChain(table, normalize=normalize), states)


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (",From,\nTo,a,b\na,9,5\nb,1,5", "ab"),
        (",,To,\n,,a,b\nFrom,a,0.9,0.1\n,b,0.5,0.5", "ab"),
        (",,From,\n,,1,2\nTo,1,9,5\n,2,1,5", [1, 2]),
        (",a,b,\na,9,1,10\nb,5,5,10\n,14,6,20", "ab"),
        ("Count,Column Labels,,\nRow Labels,a,b,Sum\na,9,1,10\nb,5,5,10\nSum,14,6,20", "ab"),
        ("     [,1] [,2]\n[1,]    9    1\n[2,]    5    5", [0, 1]),  # as R prints a matrix
        (";a;b\na;1'800;200\nb;1 500;1 500", "ab"),
        (";a;b\na;1.800.000;200.000\nb;500;500", "ab"),
        ("   from\nto a b\n a 9 5\n b 1 5", "ab"),  # as R prints a table
        ("from  a  b  All\nto\na  9  5  14\nb  1  5  6\nAll  10  10  20", "ab"),  # and pandas
    ],
)
def test_captions(saved, text, states):
    assert_meant(mx.read_chain(saved("t.csv", text), normalize=True), states)


@pytest.mark.parametrize(
    ("text", "option", "value"),
    [
        ("nach;von;n\na;a;9\nb;a;1\na;b;5\nb;b;5", "convention", "columns"),
        ("i,j,n\n1,1,9\n1,2,1\n2,1,5\n2,2,5", "convention", "rows"),
        (",Von,\nNach,a,b\na,9,5\nb,1,5", "convention", "columns"),
        (",von a,von b\nnach a,9,5\nnach b,1,5", "convention", "columns"),
        ("to\\from,a,b\na,9,5\nb,1,5", "convention", "columns"),
        ("2023/2024,a,b\na,9,1\nb,5,5", "convention", "rows"),
        ("2023,1,2\n1,9,1\n2,5,5", "header", True),
        ("\ta\tb\na\t1.800\t200\nb\t500\t500", "decimal", ","),
    ],
)
def test_a_question_names_the_option_that_answers_it(saved, text, option, value):
    path = saved("t.csv", text)
    with pytest.raises(mx.FormatError, match=f'{option}="?{value}'):
        mx.read_chain(path, normalize=True)
    assert mx.read_chain(path, normalize=True, **{option: value}).matrix().tolist() == MEANT


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("9,1,10\n5,5,10\n14,6,20", {}, "margin of totals"),
        (",a,b,T\na,9,2,10\nb,5,5,10\nT,14,6,20", {}, "'T' holds most of the sums"),
        (",a,b,n\na,0.9,0.1,10\nb,0.5,0.5,10", {"absorbing": True}, "without the column 'n'"),
        (",a,b\na,0.9,0.1\nb,0.5,0.5\nAll,0.7,0.3", {}, "'All' may be a margin"),
        (",a,b\na,0.9,0.1\nb,0.5,0.5\nGesamt,0.7,0.3", {}, "'Gesamt' may be a margin"),
        (",a,b,全体\na,90,50,70\nb,10,50,30", {"convention": "columns"}, "'全体' may be a margin"),
        (",a,b,n\na,90,10,200\nb,50,50,40", {"absorbing": True}, "without the column 'n'"),
        (",sun,rain\nsun,9,1\nrian,5,5", {"absorbing": True}, "may be one state"),
        ("from,to\na,a\na,a\na,b\nb,a", {}, "must be added up"),
        ("from,to,rate\na,b,3\nb,a,4", {}, "rates"),
        ("from,to,x,y\na,a,0.9,0.901\na,b,0.1,0.099\nb,a,1,1", {}, "Several columns"),
        ("from,to,flow,load\na,a,9,3\na,b,1,1\nb,a,5,2", {}, "Several columns"),
        ("to,from,n\na,a,9\nb,a,1\na,b,5", {"convention": "columns"}, "leave out the convention"),
        (",x,y\na,9,1\nb,5,5", {"absorbing": True}, "'x' has no row"),
        (",a,Defaulted\na,9,1\nDefault,5,5", {"absorbing": True}, "may be one state"),
        (",s2,s1\n1,1,9\n2,5,5", {}, "name both sides alike"),
    ],
)
def test_normalize_hides_no_doubt(saved, text, options, message):
    with pytest.raises(mx.MarkovError, match=message):
        mx.read_chain(saved("t.csv", text), normalize=True, **options)


def test_three_edges_are_not_a_matrix_nor_three_states_edges(saved):
    edges = mx.read_chain(saved("e.csv", "state,next_state,n\n1,1,7\n1,2,6\n2,1,5"), normalize=True)
    assert moves(edges) == {(1, 1): Fraction(7, 13), (1, 2): Fraction(6, 13), (2, 1): 1}
    matrix = mx.read_chain(saved("m.csv", "current,next,previous\n0,1,0\n0,0,1\n1,0,0"))
    assert moves(matrix)["next", "previous"] == 1


def test_a_state_is_not_taken_for_totals(saved):
    chain = mx.read_chain(
        saved("t.csv", ",a,b,Total\na,9,1,0\nb,5,5,10\nTotal,1,1,2"), normalize=True
    )
    assert moves(chain)["Total", "Total"] == Fraction(1, 2)
    halves = mx.read_chain(saved("t.csv", ",a,b,z\na,1/4,1/4,1/2\nb,1/2,0,1/2"), absorbing=True)
    assert halves.hitting_times(["z"])["a"] == 2


def test_the_remedy_for_a_state_that_passes_for_totals():
    weights = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 2]])
    with pytest.raises(mx.NotStochasticError, match="double its row"):
        mx.MarkovChain(weights, normalize=True)
    doubled = mx.MarkovChain(weights * [[1], [1], [2]], normalize=True)
    assert doubled.matrix()[2].tolist() == [0.25, 0.25, 0.5]


def test_an_end_state_without_a_row(saved, capsys):
    path = saved("t.csv", "plan,free,paid,left\nfree,0.5,0.25,0.25\npaid,0,0.9,0.1\n")
    with pytest.raises(mx.NotStochasticError, match=r"'left'.*absorbing=True"):
        mx.read_chain(path)
    assert mx.read_chain(path, absorbing=True).hitting_times(["left"])["free"] == 7
    assert main(["analyze", str(path), "--absorbing", "--target", "left"]) == 0
    assert ["free", "0", "1", "7"] in map(str.split, capsys.readouterr().out.splitlines())


def test_a_start_state_without_a_column(saved):
    chain = mx.read_chain(saved("t.csv", "room,hall,out\ndoor,1,0\nhall,0.75,0.25\nout,0,1\n"))
    assert chain.hitting_times(["out"])["door"] == 5


@pytest.mark.parametrize(
    "text",
    [
        ",a,b\nnew,0.7,0.3\na,0.9,0.1\nb,0.5,0.5",  # not last
        ",a,b\na,0.95,0.05\nb,0.8,0.2\nnew,0.7,0.3",  # no mixture of the others
        ",a,b,new\na,0.9,0.1,0\nb,0.5,0.5,0\nnew,0.7,0.3,0",  # as the error advises
    ],
)
def test_a_start_state_is_not_taken_for_overall_shares(saved, text):
    assert moves(mx.read_chain(saved("t.csv", text)))["new", "a"] == Fraction(7, 10)


def test_a_series_of_rates_is_no_series_of_counts():
    rates = pd.DataFrame({"from": ["a", "b"], "to": ["b", "a"], "rate": [3, 4]})
    with pytest.raises(mx.FormatError, match="rates"):
        mx.MarkovChain(rates.set_index(["from", "to"])["rate"], normalize=True)


def test_a_crosstab_with_a_first_and_a_last_state():
    visits = [[0, 1, 2, 3], [0, 2, 3], [0, 1, 1, 2, 3]]
    now, then = np.array([visit[i : i + 2] for visit in visits for i in range(len(visit) - 1)]).T
    table = pd.crosstab(now, then, normalize="index")
    for form in (table, frame(table.rename_axis(None).to_csv(), index_col=0)):
        with pytest.raises(mx.InputError, match="absorbing=True"):
            mx.MarkovChain(form)
        times = mx.MarkovChain(form, absorbing=True).hitting_times([3])
        assert times[1] == pytest.approx(2.5, rel=1e-9)


@pytest.mark.parametrize(
    "table",
    [
        pd.crosstab(LOG["from"], LOG["to"], margins=True),
        pd.crosstab(LOG["to"], LOG["from"], margins=True, normalize="all"),
        LOG.assign(n=1).pivot_table(["n"], "from", "to", aggfunc="sum", margins=True),
        pd.crosstab(LOG["to"].rename("today"), LOG["from"].rename("yesterday")),
        LOG.value_counts(),
        LOG.value_counts().swaplevel(),
        LOG.value_counts().reset_index(),
        Counter(zip(LOG["from"], LOG["to"], strict=True)),
        {"b": pd.Series({"b": 5, "a": 5}), "a": pd.Series({"a": 9, "b": 1})},
        [pd.Series({"b": 5, "a": 5}, name="b"), pd.Series({"b": 1, "a": 9}, name="a")],
        frame("a,9,1\nb,5,5", header=None),
        frame("a,a,9\na,b,1\nb,a,5\nb,b,5", header=None),
    ],
)
def test_counts_as_pandas_gives_them(table):
    assert_meant(mx.MarkovChain(table, normalize=True))


def test_a_split_frame_in_json_is_matched_by_name(saved):
    table = pd.crosstab(LOG["from"], LOG["to"], margins=True)[["b", "All", "a"]]
    assert_meant(mx.read_chain(saved("t.json", table.to_json(orient="split")), normalize=True))


def test_states_order_a_frame_and_do_not_rename_it():
    table = pd.DataFrame(MEANT, ["a", "b"], ["a", "b"])
    chain = mx.MarkovChain(table, states=["b", "a"])
    assert chain.states == ["b", "a"]
    assert_meant(chain)
    with pytest.raises(mx.InputError, match=r"to_numpy\(\)"):
        mx.MarkovChain(table, states=["x", "y"])
    assert_meant(mx.MarkovChain(pd.DataFrame(MEANT), states="xy"), "xy")
    with pytest.raises(mx.InputError, match="default index"):
        mx.MarkovChain(pd.DataFrame(MEANT), states=[1, 0])
    assert_meant(mx.MarkovChain(pd.DataFrame(MEANT).rename_axis("state"), states=[1, 0]), [0, 1])
    assert_meant(mx.MarkovChain(pd.DataFrame(MEANT), states=[1, 2]), [1, 2])


def test_large_integers_beside_floats_stay_whole():
    chain = mx.MarkovChain(pd.DataFrame({"a": [2**53 + 1, 1], "b": [2.0**53, 1.0]}), normalize=True)
    assert chain.slem() == pytest.approx(0.5 / (2**54 + 1), rel=1e-9, abs=0)
    row = pd.DataFrame({"a": [2**53 + 1], "b": [-(2.0**53)]})
    assert mx.MarkovChain([["1/2", "1/2"]] * 2, "ab").propagate("a", 1).expectation(row) == 0.5


@pytest.mark.parametrize("seed", seeds(12, 30))
def test_shuffling_a_named_table_changes_nothing(saved, seed):
    rng = random.Random(seed)
    names = rng.choice(
        [list("pqrstu"), [3, 10, 11, 20, 21, 40], ["Σ", "é", "a b", "AA", "Aa", "日"]]
    )
    sources, targets = names[: rng.randint(4, 6)], names[rng.randint(0, 1) :]
    counts = {(x, y): rng.randint(1, 99) for x in sources for y in targets}
    meant = {
        (x, y): Fraction(n, sum(counts[x, z] for z in targets)) for (x, y), n in counts.items()
    }
    meant |= {(x, x): 1 for x in names if x not in sources}

    edges = pd.DataFrame([(*pair, n) for pair, n in counts.items()], columns=["from", "to", "n"])
    matrix = edges.pivot_table("n", "from", "to", "sum", margins=seed % 2, margins_name="Итого")
    for table, index in ((edges, False), (matrix, True)):
        shuffled = table.sample(frac=1, random_state=seed).sample(
            frac=1, random_state=seed + 1, axis=1
        )
        path = saved("t.csv", shuffled.to_csv(index=index))
        ends = [x for x in names if x not in sources]
        ends = ends if index and len(ends) > 1 else True  # a file does not show a pivot table
        assert moves(mx.read_chain(path, normalize=True, absorbing=ends)) == meant
        assert moves(mx.MarkovChain(shuffled, normalize=True, absorbing=True)) == meant
        back = moves(mx.MarkovChain(pd.read_csv(path), normalize=True, absorbing=ends))
        # Beside the name of the totals, pandas leaves numbers as text.
        assert back in (meant, {(str(x), str(y)): p for (x, y), p in meant.items()})


def test_a_subnormal_number_saved_by_numpy(tmp_path):
    np.savetxt(path := tmp_path / "p.csv", [[1, 1e-310], [0.5, 0.5]], delimiter=",")
    assert mx.read_chain(path, floats=True).operator.entries[0, 1] == 1e-310


def test_a_formula_with_a_placeholder_for_its_result(tmp_path):
    book = openpyxl.Workbook()  # like XlsxWriter, it asks for a calculation on loading
    for value in (1, 4, "=A1+A2", 2):
        book.active.append([value])
    book.save(fresh := io.BytesIO())
    with (
        zipfile.ZipFile(fresh) as source,
        zipfile.ZipFile(path := tmp_path / "e.xlsx", "w") as done,
    ):
        for name in source.namelist():
            data = source.read(name).replace(b"<v />", b"").replace(b"<v></v>", b"")
            done.writestr(name, data.replace(b"</f>", b"</f><v>0</v>"))
    with pytest.raises(mx.FormatError, match=r"cell A3.*never computed"):
        mx.read_landscape(path)
