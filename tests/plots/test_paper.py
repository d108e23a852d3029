import json
import math
import shutil
from fractions import Fraction
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from helpers import ROOT, slow_among
from matplotlib.image import imread

from markov_exact.arithmetic.decimals import read_rational
from markov_exact.cli import main
from markov_exact.paper import figures
from markov_exact.paper.figures.table import Table, cell
from markov_exact.plots.regions import regions
from markov_exact.theory.planning import guarantees

SLOWER = ("best-rate", "tracking", "quantum-gap", "gap-bounds", "finite-time", "barrier")
GALLERY = ROOT / "paper_figures"


def committed(name):
    return Table.read(GALLERY / f"{name}.csv")


def column(table, name):
    return np.array([float(row[name] or 0) for row in table.rows])


def last_place(text):
    mantissa, _, exponent = text.partition("e")
    return Fraction(10) ** (int(exponent or 0) - len(mantissa.partition(".")[2]))


def agree(first, second):
    """Two cells may differ by rounding, which another machine's floats can tip."""
    if first == second:
        return True
    if "" in (first, second):
        return abs(float(first or second)) < 1e-7
    if read_rational(first) is None or min(len(first), len(second)) < 4:
        return False
    return abs(Fraction(first) - Fraction(second)) <= max(last_place(first), last_place(second))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (x.long or name in SLOWER))
        for name, x in figures.FIGURES.items()
    ],
)
def test_the_committed_numbers_are_current(name):
    found, kept = figures.FIGURES[name].compute().rows, committed(name).rows
    assert [list(row) for row in found] == [list(row) for row in kept]
    pairs = zip(found, kept, strict=True)
    assert [(new, old) for new, old in pairs if not all(agree(new[x], old[x]) for x in old)] == []


@pytest.mark.parametrize("name", slow_among(figures.FIGURES, *SLOWER))
def test_no_label_is_clipped_or_covered(name, assert_readable):
    figure = figures.draw(figures.FIGURES[name], committed(name))
    assert_readable(figure)


@pytest.mark.slow
@pytest.mark.parametrize("name", figures.FIGURES)
def test_the_committed_pictures_are_current(name, tmp_path):
    if (
        f"Matplotlib v{matplotlib.__version__},".encode()
        not in (GALLERY / f"{name}.pdf").read_bytes()
    ):
        pytest.skip("the gallery was drawn by another version of matplotlib")
    shutil.copy(GALLERY / f"{name}.csv", tmp_path)
    for path in figures.write(figures.FIGURES[name], tmp_path, redraw=True):
        # The same pixels are packed differently by each build of zlib.
        read = imread if path.suffix == ".png" else Path.read_bytes
        assert np.array_equal(read(path), read(GALLERY / path.name))


def test_the_committed_captions_are_current(tmp_path):
    for name in figures.FIGURES:
        (tmp_path / f"{name}.png").touch()
    assert figures.write_gallery(tmp_path).read_bytes() == (GALLERY / "README.md").read_bytes()


def test_the_majority_chain_meets_the_binomial_tail():
    table = committed("gap-bounds")
    mu = column(table, "mu")
    flips = [math.comb(6, j) * mu**j * (1 - mu) ** (6 - j) for j in range(7)]
    for name in ("majority_gap", "overlap"):
        np.testing.assert_allclose(column(table, name), flips[3] + 2 * sum(flips[4:]), rtol=1e-7)
    assert mu.min() == 1e-12


@pytest.mark.parametrize(
    ("name", "rising"),
    [
        ("gap-bounds", ["hopf_gap", "minorisation", "overlap", "barrier_gap", "onemax_gap"]),
        ("tracking", ["error", "unrolled_bound"]),
        ("tracking", ["failure", "failure_bound"]),
        ("finite-time", ["failure", "bound"]),
        ("best-rate", ["best_runtime", "runtime"]),
        ("drift-bounds", ["runtime", "fitness_level_upper", "multiplicative_drift_upper"]),
        ("quantum-gap", ["imaginary_time", "gap"]),
        ("quantum-gap", ["morita_nishimori", "shifted_power", "gap"]),
    ],
)
def test_bounds_lie_on_the_right_side(name, rising):
    columns = np.array([column(committed(name), each) for each in rising])
    assert np.all(columns[:-1] <= columns[1:] * (1 + 1e-6))


def test_the_counter_spectrum_matches_numpy():
    flip = np.array([[0.75, 0.25], [0.25, 0.75]])
    matrix = np.roll(np.kron(np.kron(flip, flip), np.kron(flip, flip)), -1, axis=0)
    table = committed("eigenvalues").split("selection")["counter"]
    kept = column(table, "real") + 1j * column(table, "imaginary")
    assert abs(kept[:, None] - np.linalg.eigvals(matrix)).min(axis=0).max() < 1e-7


def test_the_worked_example_has_the_reports_numbers():
    parts = committed("worked-example").split("quantity")
    assert [row["exact"] for row in parts["stationary"].rows] == ["19/92", "81/322", "349/644"]
    assert len(parts["tree"].rows) == 9
    limits = committed("small-mutation-limit").split("selection")
    found = [[part.rows[0][f"limit_{k}"] for k in range(3)] for part in limits.values()]
    assert found == [["0.2", "0", "0.8"], ["0", "0", "1"]]


@pytest.mark.parametrize(("L", "M"), [(1, 1), (1, 3), (2, 2), (2, 3), (3, 4)])
def test_the_map_agrees_with_the_tests_of_single_schedules(L, M):
    twelfths = [Fraction(k, 12) for k in (3, 4, 6, 8, 9, 12, 13)]
    for alpha, b in product([Fraction(1, 7), *twelfths], twelfths):
        mapped = {
            name
            for name, pressure, top, closed in regions(L, M)
            if b > pressure and (alpha < top or (closed and alpha == top))
        }
        stated = guarantees(L, M, alpha=alpha, b=b, delta=1)
        assert mapped == {name for name in ("tracking", "success") if stated[name].holds}


@pytest.mark.parametrize("error", [1e-3, 4e-7, 1e-12])
def test_a_cell_shows_only_sure_digits(error):
    for value in np.geomspace(1e-13, 30, 200):
        if text := cell(float(value), error):
            assert abs(Fraction(text) - Fraction(value)) + Fraction(error) <= last_place(text)


def test_cells_are_safe_in_a_spreadsheet(tmp_path):
    table = Table.of(name=["=1+1"], value=[Fraction(-1, 4)], tiny=[Fraction(1, 10**400)])
    table.write(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "name,value,tiny\n'=1+1,-0.25,1e-400\n"
    assert Table.read(tmp_path / "table.csv") == table


def test_command_writes_a_figure_and_its_caption(tmp_path, capsys):
    out = tmp_path / "new" / "folder"
    assert main(["figures", "guarantees", "--out", str(out), "--json"]) == 0
    (record,) = json.loads(capsys.readouterr().out)["figures"]
    assert record["files"] == [str(out / f"guarantees.{kind}") for kind in ("csv", "pdf", "png")]
    assert (out / "README.md").read_text(encoding="utf-8").count("\n## ") == 1
    first = (out / "guarantees.pdf").read_bytes()
    (out / "README.md").write_text("My paper")
    assert main(["figures", "guarantees", "--out", str(out), "--redraw"]) == 0
    assert (out / "guarantees.pdf").read_bytes() == first
    assert (out / "README.md").read_text() == "My paper"


def test_command_refuses_bad_input(tmp_path, capsys):
    (tmp_path / "guarantees.csv").write_text("other,columns\n1,2\n")
    for arguments, message in [
        (["gap-bound"], "did you mean 'gap-bounds'"),
        (["guarantees", "--out", str(tmp_path / "guarantees.csv")], "cannot be made"),
        (["guarantees", "--out", str(tmp_path), "--redraw"], "does not hold"),
        (["tracking", "--out", str(tmp_path), "--redraw"], "Cannot be read"),
    ]:
        assert main(["figures", *arguments]) == 2
        assert message in capsys.readouterr().err


def test_long_figures_need_their_name_or_the_flag():
    assert {x.name for x in figures.chosen(long=True)} - {x.name for x in figures.chosen()} == {
        "five-cities",
        "four-cities",
    }
    assert [x.name for x in figures.chosen(["five-cities"])] == ["five-cities"]
