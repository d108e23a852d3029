import io
import math
from fractions import Fraction

import matplotlib
import numpy as np
import pytest
from helpers import slow
from matplotlib.figure import Figure

import markov_exact as mx
from markov_exact import plots
from markov_exact.theory.comparison import compare
from markov_exact.theory.tracking import track

ROWS = [["1/2", "1/2", 0], [0, "1/2", "1/2"], ["1/2", 0, "1/2"]]
AWKWARD = [r"$\nosuchcommand$", "_hidden", "50% & more\x1b"]
SHOWN = [r"$\nosuchcommand$", "_hidden", r"50% & more\x1b"]


def ring(states=None):
    return mx.MarkovChain(ROWS, states=states)


def annealer_run(**options):
    return mx.SimulatedAnnealing([1, 0], beta="log(2)").run(3, start="0", **options)


def dobrushin_sweep(grid, **fixed):
    return mx.sweep("ga", "dobrushin", grid, landscape=[1, 0], beta=0, workers=1, **fixed)


def ga(**changes):
    return mx.GeneticAlgorithm([1, 0], **{"M": 2, "mu": "1/10", "beta": "log(2)", **changes})


DRAWINGS = {
    "comparison": lambda **at: plots.comparison(compare([1, 0], 6, M=2, mu=0.1, beta=1), **at),
    "curves": lambda **at: plots.curves([1, 2], {"a": [1, 2]}, {"b": [2, 3]}, **at),
    "distribution": lambda **at: plots.distribution(ring().stationary_distribution(), **at),
    "eigenvalues": lambda **at: plots.eigenvalues(ring(), **at),
    "gap_bounds": lambda **at: plots.gap_bounds(ga(), ["1/100", "1/10"], **at),
    "graph": lambda **at: plots.graph(ring(), **at),
    "guarantees": lambda **at: plots.guarantees(2, 3, **at),
    "quantum_gap": lambda **at: plots.quantum_gap([1, 0], ["1/2", 1], **at),
    "run": lambda **at: plots.run(annealer_run(), **at),
    "spanning_tree": lambda **at: plots.spanning_tree(next(ring().spanning_trees(0)), **at),
    "sweep": lambda **at: plots.sweep(dobrushin_sweep({"mu": "0.1,0.2"}, M=2), **at),
    "tracking": lambda **at: plots.tracking(track(ga(), 3), **at),
}


def svg_text(ax):
    """Return the picture as SVG in which plain text is kept as text."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        Figure.savefig(ax.figure, stream := io.StringIO(), format="svg")
    return stream.getvalue().replace("&amp;", "&").replace("\N{ZERO WIDTH SPACE}", "")


def heights(ax):
    return [line.get_ydata().tolist() for line in ax.lines]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", DRAWINGS)
def test_draws_on_given_or_new_axes_and_leaves_settings_alone(name, assert_readable):
    given = Figure().subplots()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 31}):
        before = matplotlib.rcParams.copy()
        assert DRAWINGS[name](ax=given) is given
        ax = DRAWINGS[name]()
        assert_readable(ax.figure)  # would call LaTeX if the setting leaked in
        assert dict.__eq__(matplotlib.rcParams, before)
    assert ax.figure.get_figwidth() == plots.SINGLE_COLUMN
    assert ax.figure.canvas.manager is None  # pyplot does not know of it


def test_every_kind_of_number_is_drawn():
    values = [1, Fraction(1, 4), "sqrt(4)", 0.5, np.float32(3), mx.Interval(1, 2), None, math.inf]
    (drawn,) = heights(plots.curves(range(8), {"all": values}))
    np.testing.assert_equal(drawn, [1, 0.25, 2, 0.5, 3, 1.5, math.nan, math.nan])


def test_ordinary_values_get_a_true_log_axis_without_zeros():
    ax = plots.curves([1, 2, 3, 4], {"a": ["1e-30", 0, 1, mx.Interval(-1, 2)]}, logy=True)
    assert ax.get_yscale() == "log"
    np.testing.assert_equal(heights(ax), [[1e-30, math.nan, 1, math.nan]])


def test_values_below_doubles_move_the_earlier_curves_too():
    ax = plots.curves([1, 2], {"small": ["1e-30", 1]}, logy=True)
    plots.curves([1, 2], {"tiny": [Fraction(1, 10**5000), "exp(-1000)"]}, ax=ax)
    np.testing.assert_allclose(heights(ax), [[-30, 0], [-5000, -1000 / math.log(10)]])
    ax.figure.draw_without_rendering()
    assert r"$\mathdefault{10^{-5000}}$" in [tick.get_text() for tick in ax.get_yticklabels()]


def test_gap_bounds_below_doubles():
    ax = plots.gap_bounds(ga(), [Fraction(1, 10**400), 1e-200, "3/4"])
    gap, overlap, minorisation, hopf = (line[:2] for line in heights(ax))
    expected = np.array([-400, -200])
    np.testing.assert_allclose(overlap, expected + math.log10(2))
    np.testing.assert_allclose(gap, overlap)  # the worked example's gap is 2 mu
    np.testing.assert_allclose(minorisation, 2 * expected + math.log10(4))
    np.testing.assert_allclose(hopf, 2 * expected + math.log10(2))
    assert [math.isnan(line[2]) for line in heights(ax)] == [False, True, True, True]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.graph(ring(AWKWARD)),
        lambda: plots.distribution(ring(AWKWARD).stationary_distribution()),
        lambda: plots.curves([1], {name: [1] for name in AWKWARD}),
        lambda: plots.curves([1], {AWKWARD[0]: [1]}, xlabel=AWKWARD[1], ylabel=AWKWARD[2]),
        lambda: plots.eigenvalues([1j], dict.fromkeys(AWKWARD, "1/2")),
    ],
)
def test_names_stay_text(draw):
    picture = svg_text(draw())
    assert [name for name in SHOWN if f">{name}<" not in picture] == []


def test_math_is_asked_for():
    assert legend(plots.curves([1], {plots.Math(r"$\mu$"): [1]})) == [r"$\mu$"]


def test_curves_differ_in_more_than_colour():
    ax = plots.curves([1], {x: [1] for x in "abc"}, {x: [2] for x in "axy"})
    plots.curves([1], {"d": [1]}, {"z": [2]}, ax=ax)
    looks = {(line.get_marker(), repr(line._unscaled_dash_pattern)) for line in ax.lines}
    assert len(looks) == len(ax.lines) == 8
    assert ax.lines[3].get_color() == ax.lines[0].get_color()
    assert legend(ax) == list("abcxydz")


def test_eigenvalues_of_a_lazy_ring():
    ax = plots.eigenvalues(ring())
    x, y = ax.lines[-1].get_data()
    np.testing.assert_allclose(x + 1j * y, [0.25 - 3**0.5 / 4 * 1j, 0.25 + 3**0.5 / 4 * 1j, 1])
    assert [line.get_xdata().max() for line in ax.lines[1:3]] == [1, 0.5]


@pytest.mark.parametrize("options", [{}, {"exact": True}])
def test_run(options):
    result = annealer_run(**options)
    np.testing.assert_allclose(heights(plots.run(result)), [[0, 1, 0.5, 0.75]], atol=1e-12)
    ax = plots.run(result, {"one": ["1"]}, failure=True, logy=True)
    np.testing.assert_allclose(heights(ax), [[1, math.nan, 0.5, 0.25]])


def test_a_tiny_failure_probability_keeps_its_size():
    result = mx.SimulatedAnnealing([1, 0], beta=1000).run(2, start="0", digits=5)
    ax = plots.run(result, "optimal", failure=True, logy=True)
    np.testing.assert_allclose(heights(ax), [[0, math.nan, -1000 / math.log(10)]], atol=1e-4)


def test_sweep_sorts_groups_and_leaves_gaps():
    ax = plots.sweep(dobrushin_sweep({"mu": ["1/4", "2", "1/10"], "M": [1, 3]}))
    assert legend(ax) == ["$M$ = 1", "$M$ = 3"]
    assert ax.lines[0].get_xdata().tolist() == [0.1, 0.25, 2]
    expected = [[1 - 2 * mu for mu in (0.1, 0.25)], [1 - 6 * x**2 + 4 * x**3 for x in (0.1, 0.25)]]
    np.testing.assert_allclose(heights(ax), [[*row, math.nan] for row in expected])


def test_sweep_keeps_curves_of_one_name_apart_and_skips_text_axes():
    grid = {"mu": ["1/4", "1/10"], "landscape": ["onemax", "needle", "needle"]}
    result = mx.sweep("ga", "dobrushin", grid, L=1, M=1, beta=0, workers=1)
    assert heights(plots.sweep(result)) == [[0.8, 0.5]] * 3
    with pytest.raises(mx.InputError, match="all numbers"):
        plots.sweep(result, x="landscape")


def test_tracking_leaves_out_a_bound_that_is_not_stated():
    tracked = track(mx.SimulatedAnnealing([1, 0], beta=1), 3)
    assert legend(plots.tracking(tracked)) == ["true", "bound"]
    assert legend(plots.tracking(tracked, "failure")) == ["true"]


def test_quantum_gap_of_one_spin():
    gap, *lower = heights(plots.quantum_gap([1, 0], ["1/2", 2]))
    np.testing.assert_allclose(gap, [2**0.5, 17**0.5])
    assert np.all(np.array(lower) <= np.array(gap) * (1 + 1e-12))


def test_many_states_get_few_names():
    law = mx.SimulatedAnnealing(mx.landscapes.onemax(8), beta=1.0).chain().stationary_distribution()
    assert len(plots.distribution(law).get_xticklabels()) == 16


def long_names(count):
    return [f"queue length {i}, server busy, repair crew on its way" for i in range(count)]


def cycle(size, states=None):
    weights = sum((k + 2) * np.roll(np.eye(size, dtype=int), k, 1) for k in (-1, 0, 1))
    return mx.MarkovChain(weights, states, normalize=True)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.distribution(dict.fromkeys(long_names(300), 1), ylabel="mean hitting time"),
        lambda: plots.distribution(dict.fromkeys(range(32), 1)),
        lambda: plots.curves([1, 7], dict.fromkeys(long_names(40), (1, 2)), logx=True),
        lambda: plots.graph(cycle(8, long_names(8))),
        slow(lambda: plots.graph(cycle(32, long_names(32)))),
        lambda: plots.guarantees(20, 1000),
    ],
)
def test_large_input_stays_readable(draw, assert_readable):
    assert_readable(draw().figure)


def test_names_that_are_cut_stay_distinct():
    shown = legend(plots.curves([1], {f"{'a' * 40}{i}{'z' * 40}": [1] for i in range(2)}))
    assert len(set(shown)) == 2


def test_values_off_the_scale_are_marked():
    ax = plots.distribution({"a": math.inf, "b": 3, "c": 0}, logy=True)
    assert [(x.get_label(), list(x.get_xdata())) for x in ax.lines[1:]] == [
        ("infinite", [0]),
        ("zero", [2]),
    ]


def test_values_that_are_all_below_doubles_are_not_drawn_as_zeros():
    np.testing.assert_allclose(heights(plots.curves([1], {"a": ["1e-400"]})), [[-400]])
    np.testing.assert_allclose(heights(plots.distribution({"a": "1e-400"})), [[-400]])


def test_a_narrow_peak_leaves_ink():
    ax = plots.distribution({i: int(i == 30001) for i in range(2**16)})
    ax.figure.savefig(stream := io.BytesIO(), format="rgba", dpi=100)
    red, _, blue, _ = np.frombuffer(stream.getvalue(), np.uint8).reshape(-1, 4).T.astype(int)
    assert np.count_nonzero(blue - red > 60) > 1.2 * ax.bbox.width


def test_a_nearly_certain_step_is_not_written_as_1():
    ax = plots.graph(mx.MarkovChain([["1 - 1e-400", "1e-400"], [1, 0]]))
    assert "≈1 \N{MINUS SIGN} 1e-400" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("kind", ["pdf", "png", "svg"])
def test_saving_is_reproducible(kind, tmp_path):
    paths = [tmp_path / f"{name}.{kind}" for name in "ab"]
    for path in paths:
        plots.save(plots.graph(ring()), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_fonts_are_embedded_by_either_way_of_saving(tmp_path):
    plots.save(plots.graph(ring(), ax=Figure().subplots()), tmp_path / "a.pdf")
    plots.graph(ring()).figure.savefig(tmp_path / "b.pdf")
    for path in tmp_path.iterdir():
        assert b"/FontFile2" in path.read_bytes()
        assert b"/Type3" not in path.read_bytes()


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "picture.pdf").write_text("old")
    ax = plots.curves([1], {"a": [1]})
    ax.set_title(r"$\nosuchcommand$")
    with pytest.raises(ValueError, match="nosuchcommand"):
        plots.save(ax, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def huge():
    return mx.GeneticAlgorithm([1, 0], M=80, mu=0.1, beta=1).chain()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.curves([1, 2], {"a": [1]}), "1 values for 2 points"),
        (lambda: plots.curves([1], [[1]]), "must map names"),
        (lambda: plots.curves(3, {}), "sequence of numbers"),
        (lambda: plots.curves([1], {"a": [-1]}, logy=True), "log axis cannot show"),
        (lambda: plots.curves([1], {"a": ["1e400"]}), "too large for a linear axis"),
        (lambda: plots.curves([1], {"a": ["2*mu"]}), "give its symbols values"),
        (lambda: plots.curves([1], {}, ax=plots.panels(2)), "one matplotlib Axes"),
        (lambda: plots.panels(width=-1), "inches"),
        (lambda: plots.eigenvalues(ga(mu="mu").chain()), "give the symbols values"),
        (lambda: plots.eigenvalues(huge()), "A plot can show"),
        (lambda: plots.distribution(huge().propagate(mx.UNIFORM, 0)), "A plot can show"),
        (lambda: plots.graph(huge()), "A graph can show 32 states"),
        (lambda: plots.graph(ga()), "model.chain()"),
        (lambda: plots.gap_bounds(ring(), [0.1]), "GeneticAlgorithm"),
        (lambda: plots.run(annealer_run(), "optimum"), "did you mean 'optimal'"),
        (lambda: plots.run(ring()), "Give the Run"),
        (lambda: plots.sweep(dobrushin_sweep({"mu": [0.1]}, M=1), x="nu"), "Unknown parameter"),
        (lambda: plots.save(plots.graph(ring()), "picture.tex"), "kind of picture"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mx.InputError, match=message):
        call()
