"""Tables as people save them give the clean result, or a message that names the doubt."""

import zipfile
from fractions import Fraction

import numpy as np
import openpyxl
import pytest

import markov_exact as mx

MATRIX = [[Fraction(9, 10), Fraction(1, 10)], [Fraction(1, 4), Fraction(3, 4)]]
NAMED, NUMBERED = ["sun", "rain"], [0, 1]


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("0.9,0.1\n0.25,0.75", NUMBERED),
        ("\ufeff0.9, 0.1,\r\n\r\n,,\r\n1/4, 3/4,\r\n", NUMBERED),
        ("0.9,0.1\r0.25,0.75\r", NUMBERED),
        ("# saved by numpy\n9.0e-01   1.0e-01\n 2.5e-01 7.5e-01\n", NUMBERED),
        ("0,9;0,1\n0,25;0,75", NUMBERED),
        ("0,9\t0,1\n0,25\t0,75", NUMBERED),
        ('"0,9","0,1"\n"0,25","0,75"', NUMBERED),
        ("sep=;\n90 %;10%\n25,0%;75%", NUMBERED),
        ("Weather,\n0.9,0.1\n0.25,0.75\nSource: our records,", NUMBERED),
        ("0,1\n0.9,0.1\n0.25,0.75", NUMBERED),
        (",0,1\n0,0.9,0.1\n1,0.25,0.75", NUMBERED),
        (",20,10\n10,0.1,0.9\n20,0.75,0.25", [10, 20]),
        ("1,0.9,0.1\n2,0.25,0.75", [1, 2]),
        ("age,0-4,5-9\n0-4,0.9,0.1\n5-9,0.25,0.75", ["0-4", "5-9"]),
        (",01,10\n01,0.9,0.1\n10,0.25,0.75", ["01", "10"]),
        ("0.9 | 0.1\n0.25 | 0.75", NUMBERED),
        ("0|0 1|1\n0|0 0.9 0.1\n1|1 0.25 0.75", ["0|0", "1|1"]),
        ("The transition matrix\n0.9 0.1\n0.25 0.75", NUMBERED),
        ("Weather 2024\n0.9,0.1\n0.25,0.75\nSource: the office, Oz", NUMBERED),
        ("Weather, daily, Oz\n,0,1\n0,0.9,0.1\n1,0.25,0.75", NUMBERED),
        ("2024 daily weather records\n0.9 0.1\n0.25 0.75", NUMBERED),
        ("2\n0.9 0.1\n0.25 0.75", NUMBERED),
        ("0,9 0,1\n0,25 0,75", NUMBERED),
        ("[[0.9  0.1 ]\n [0.25\n  0.75]]", NUMBERED),
        ("[[0.9, 0.1], [0.25, 0.75]]", NUMBERED),
        ("Weather in Oz\nsun rain\nsun 0.9 0.1\nrain 0.25 0.75", NAMED),
        ("Weather, daily, Oz\n,sun,rain\nsun,0.9,0.1\nrain,0.25,0.75", NAMED),
        ('"","sun","rain"\n"1",0.9,0.1\n"2",0.25,0.75', NAMED),
        ("| | sun | rain |\n|---|--:|--:|\n| sun | 0.9 | 0.1 |\n| rain | 0.25 | 0.75 |", NAMED),
        (",to rain,to sun\nfrom sun,0.1,0.9\nfrom rain,0.75,0.25", NAMED),
        (",RAIN,Sun\nsun,0.1,0.9\nrain,0.75,0.25", NAMED),
        ("next sun rain\ntoday\nsun 0.9 0.1\nrain 0.25 0.75", NAMED),
        ("sun,sun,0.9\nsun,rain,0.1\nrain,sun,0.25\nrain,rain,0.75", NAMED),
        ("to,from,probabilities\nsun,sun,0.9\nrain,sun,0.1\nsun,rain,0.25\nrain,rain,0.75", NAMED),
        (",matrix,b\nmatrix,0.9,0.1\nb,0.25,0.75", ["matrix", "b"]),
        ("sun,rain\n0.9,0.1\n0.25,0.75", NAMED),
        ('"sun" "rain"\n0.9 0.1\n0.25 0.75', NAMED),
        ("sun  rain\n0.9  0.1\n0.25 0.75", NAMED),
        ("sun,rain\n\n0.9,0.1\n\n0.25,0.75", NAMED),
        ("| sun | rain |\n|--|--|\n| 0.9 | 0.1 |\n| 0.25 | 0.75 |", NAMED),
        ("sun, rain\n0.9, 0.1\n0.25, 0.75", NAMED),
        ("sun,rain\n\n0.9,0.1\n0.25,0.75", NAMED),
        ("sun   rain\n----  ----\n0.9   0.1\n0.25  0.75", NAMED),
        ("A B\n0.9 0.1\n0.25 0.75", ["A", "B"]),
        ("s1, s2\n0.9, 0.1\n0.25, 0.75", ["s1", "s2"]),
        ("sun,0.9,0.1\nrain,0.25,0.75", NAMED),
        (",sun,rain\n0,0.9,0.1\n1,0.25,0.75", NAMED),
        ("from \\ to,rain,sun\nsun,0.1,0.9\nrain,0.75,0.25", NAMED),
        ('"sun" "rain"\n"sun" 0.9 0.1\n"rain" 0.25 0.75', NAMED),
        ("Table 1\n\nsun rain\nsun 0.9 0.1\nrain 0.25 0.75", NAMED),
        ("Weather\nExported,2024-01-02\n\n,sun,rain\nsun,0.9,0.1\nrain,0.25,0.75", NAMED),
        ("Weather,,,\n,,,\n,,sun,rain\n,sun,0.9,0.1\n,rain,0.25,0.75", NAMED),
        ("from,to,probability\nsun,sun,0.9\nsun,rain,0.1\nrain,sun,0.25\nrain,rain,0.75", NAMED),
        ("P;Target;Source\n0,9;sun;sun\n0,1;rain;sun\n0,25;sun;rain\n0,75;rain;rain", NAMED),
    ],
)
def test_layouts(saved, text, states):
    chain = mx.read_chain(saved("chain.csv", text))
    assert (chain.kind, list(chain.states), chain.matrix().tolist()) == ("rational", states, MATRIX)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no table"),
        ("0.5,0.5\n1\n0.5,0.5", {}, "line 2: there are 1 cells"),
        ("0.5,0.5\n0.5,half", {}, "line 2: 'half' is not a number.*symbols="),
        ("p,1-p\n1-p,p", {}, "symbols="),
        ("1,NA\n1,1", {"normalize": True}, "line 1: 'NA'"),
        ("0.5,0.5\nnan,1", {}, "line 2.*finite"),
        ("1.5,-0.5\n0,1", {}, "negative"),
        ("0.333,0.333,0.333\n1,0,0\n1,0,0", {}, "999/1000.*normalize"),
        ("0.5,0.5,0\n0,0.5,0.5", {}, "not square"),
        (",a,b\na,1,0\nb,0,1\nT,1,1", {}, "'T' holds the sums.*delete it"),
        ("1,0\n0,1\n0.5,0.5", {}, "not square"),
        ("1,5,5\n2,3,4", {"normalize": True}, "name_column=True"),
        (",a,b\na,1,0\nc,0,1", {}, "'b' sum to 0.*absorbing=True.*'c'.*spell them alike"),
        (",a,a\na,1,0\na,0,1", {}, "named twice"),
        ("1,234;5\n6;7", {"normalize": True}, "line 1.*'1,234'.*decimal="),
        ("1.234;5\n6;7", {"normalize": True}, "line 1.*'1.234'.*decimal="),
        ("1,\n6,7", {"normalize": True}, "line 1: a cell is empty"),
        ("1,1\n1,1/2/2024", {"normalize": True}, "line 2.*date"),
        ("1,1\n1,(5)", {"normalize": True}, "line 2.*plain number"),
        (",a,b,T\na,1,2,3\nb,1,1,2\nT,2,3,5", {"normalize": True}, "'T'.*margin of totals"),
        ("1,1e-999999\n0,1", {}, "line 1.*exponent"),
        ("1,1e-400\n0,1", {"floats": True}, "line 1.*range of floats"),
        ("a,b\nb,a", {"format": "edges"}, "normalize=True"),
        ("a,b,1\na,b,1\nb,a,1", {"format": "edges"}, "more than once"),
        ("a b\na a 1\nb a 1", {"format": "edges", "normalize": True}, "line 1.*whole edge"),
        ("a b 1\nb a 1\nb", {"format": "edges", "normalize": True}, "line 3.*whole edge"),
        (
            "to\\from,a,b\na,1,2\nb,3,4",
            {"normalize": True},
            "direction is in doubt.*--rows.*--columns",
        ),
        ("Source,Target,Type,Weight\na,b,Undirected,1\nb,b,Undirected,1", {}, "line 2.*undirected"),
        ("é,0\n0,1".encode("cp1252"), {}, "encoding="),
    ],
)
def test_refusals(saved, text, options, message):
    with pytest.raises(mx.MarkovError, match=rf"chain\.csv: .*{message}"):
        mx.read_chain(saved("chain.csv", text), **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("9.000;1.000\n1;3", {"decimal": ","}),
        ('"9,000","1,000.0"\n1,3', {"decimal": "."}),
        ("9,000;1\n0,5;1,5", {}),
        ("7,9,1\n5,1,3", {"name_column": True}),
        ("7,5\n9,1\n1,3", {"header": True}),
        ("9\xa0000,0;1\u202f000\n1;3", {}),
        ("9:1\n1:3", {"delimiter": ":"}),
        ("9,1\n1,3".encode("utf-16"), {"encoding": "utf-16"}),
        ("1 1 3\n1 0 1\n0 0 9\n0 1 1", {"format": "edges"}),
    ],
)
def test_options_settle_doubts(saved, text, options):
    chain = mx.read_chain(saved("chain.txt", text), normalize=True, **options)
    assert chain.matrix().tolist() == MATRIX


@pytest.mark.parametrize(
    ("top", "mark"),
    [
        ("Daily weather", " "),
        ("Weather, Oz", ","),
        ("Exported,2024-01-02\n", ","),
        ("Run 7", " "),
        ("Market share", " "),
        ("Weather Model", " "),
        ("Market Share\n", " "),
        ("Brand Switching", " "),
        ("Transition matrix", " "),
        ("Tägliches Wetter", " "),
        ("Weather, 2024", ","),
        ("sun rain", " "),
    ],
)
def test_a_title_with_a_word_for_each_column_is_not_guessed_at(saved, top, mark):
    path = saved("chain.txt", f"{top}\n0.9{mark}0.1\n0.25{mark}0.75")
    with pytest.raises(mx.FormatError, match=r"line 1: .* may be a title.*header=False"):
        mx.read_chain(path)
    for header, states in [(True, [x.strip() for x in top.split(mark)]), (False, NUMBERED)]:
        chain = mx.read_chain(path, header=header)
        assert (list(chain.states), chain.matrix().tolist()) == (states, MATRIX)


def test_kinds(saved):
    assert mx.read_chain(saved("a.csv", "p,1-p\n1-p,p"), symbols=["p"]).kind == "symbolic"
    chain = mx.read_chain(saved("b.csv", "0.1,90%\n1/4,0.75"), floats=True)
    assert chain.matrix().tolist() == [[0.1, 0.9], [0.25, 0.75]]


def test_empty_cells_are_zeros_where_the_sums_confirm_it(saved):
    chain = mx.read_chain(saved("chain.csv", ",a,b,c\na,,1,\nb,,,1\nc,,1,"))
    assert chain.matrix().tolist() == [[0, 1, 0], [0, 0, 1], [0, 1, 0]]


def test_edges_without_weights_give_the_random_walk(saved):
    chain = mx.read_chain(saved("walk.edges", "a b\nb a\nb c\nc b"), normalize=True)
    assert chain.matrix().tolist() == [[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]]


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.create_sheet("Other").append(["Remarks"])
    book.save(path)
    return book


def test_workbook_cells_are_the_decimals_typed(tmp_path):
    path = tmp_path / "chain.xlsx"
    rows = [["Weather"], [], [None, *NAMED], ["sun", 0.9, 0.1], ["rain", "1/4", 0.7499999999999999]]
    book = workbook(path, rows)
    book.active["C5"].number_format = "0%"
    book["Other"]["A1"] = 1
    book.save(path)
    with pytest.raises(mx.FormatError, match="sheet='Sheet'"):
        mx.read_chain(path)
    chain = mx.read_chain(path, sheet="Sheet")
    assert (chain.states, chain.matrix().tolist()) == (NAMED, MATRIX)


def test_workbook_formulas(tmp_path):
    workbook(fresh := tmp_path / "fresh.xlsx", [["=1/3", "2/3"], [0.25, "=1-A2"]])
    with pytest.raises(mx.FormatError, match=r"cell B2.*never computed"):
        mx.read_chain(fresh)
    with zipfile.ZipFile(fresh) as source, zipfile.ZipFile(tmp_path / "done.xlsx", "w") as done:
        for name in source.namelist():
            data = source.read(name).replace(b"1/3</f>", b"1/3</f><v>0.33333333333333331</v>")
            data = data.replace(b"A2</f>", b"A2</f><v>0.75</v>")
            done.writestr(name, data.replace(b"<v />", b"").replace(b"<v></v>", b""))
    matrix = mx.read_chain(tmp_path / "done.xlsx").matrix().tolist()
    assert matrix == [[Fraction(1, 3), Fraction(2, 3)], MATRIX[1]]


@pytest.mark.parametrize("header", ["", "0,1,2,3"])
def test_printed_floats_are_refused_with_both_remedies(tmp_path, header):
    matrix = np.random.default_rng(0).dirichlet([1] * 4, 4)
    np.savetxt(path := tmp_path / "chain.csv", matrix, delimiter=",", header=header, comments="")
    with pytest.raises(mx.MarkovError, match=r"state 0 sum to .*--float.*--normalize"):
        mx.read_chain(path)
    with pytest.raises(mx.MarkovError, match=r"rows of the matrix sum to 1.*--float"):
        mx.read_chain(path, convention="columns")
    for remedy in ("floats", "normalize"):
        found = mx.read_chain(path, **{remedy: True}).matrix().astype(float)
        np.testing.assert_allclose(found, matrix, 1e-15)


def test_a_table_of_distinct_decimals_is_exact(saved):
    rng = np.random.default_rng(1)
    cells = [[f"{x:.18e}" for x in row] for row in rng.random((12, 12)) ** 9]
    chain = mx.read_chain(saved("chain.csv", "\n".join(map(",".join, cells))), normalize=True)
    rows = [list(map(Fraction, row)) for row in cells]
    assert chain.matrix().tolist() == [[x / sum(row) for x in row] for row in rows]


def test_networkx_attributes_give_the_weights(saved):
    edges = [(i, j, float(p)) for i, row in enumerate(MATRIX) for j, p in enumerate(row)]
    text = "".join(f"{i} {j} {{'weight': {p}}}\n" for i, j, p in edges)
    assert mx.read_chain(saved("graph.edgelist", text)).matrix().tolist() == MATRIX


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Weather", "states": ["sun", "rain"], "P": [[0.9, 0.1], [0.25, 0.75]]}',
        '{"columns":["sun","rain"],"index":["sun","rain"],"data":[[0.9,0.1],[0.25,0.75]]}',
        '{"sun": [0.9, 0.1], "rain": [0.25, 0.75]}',
    ],
)
def test_json_as_people_write_it(saved, text):
    chain = mx.read_chain(saved("chain.json", text))
    assert (list(chain.states), chain.matrix().tolist()) == (NAMED, MATRIX)
