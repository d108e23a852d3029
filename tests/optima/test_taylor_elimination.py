import pytest
from flint import arb, fmpq

from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import working_precision
from markov_exact.claims.statements.box_scope import BoxScope
from markov_exact.claims.statements.cases import Block
from markov_exact.claims.statements.points import Point
from markov_exact.methods import forcing
from markov_exact.parametric.cells import Cell, Side

EA = {"model": "ea", "landscape": "jump", "L": 4}
GA = {"model": "ga", "landscape": "trap", "L": 2, "M": 2, "beta": 1}
WIDTH = fmpq(1, 10**4)


@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("runtime", EA),
        ("max_hitting_time", EA | {"offspring": 2, "comma": True, "mutation": "resampling"}),
        ("pi_no_optimum", GA),
        ("runtime_variance", EA),
        ("runtime_tail", GA | {"M": 1, "steps": 3}),
        ("p_target", GA | {"M": 1, "steps": 3}),
        ("p_outside_target", EA | {"landscape": "leading_ones", "steps": 3}),
        ("kemeny", GA | {"M": 1}),
    ],
)
@pytest.mark.parametrize("near", [fmpq(0), fmpq(1, 5)])
def test_an_enclosure_holds_the_value_at_a_point_to_many_digits(formula, keys, near):
    (case,) = Block.read(keys | {"mu": "(0, 1)"}).cases()
    cell, number = Cell({"mu": Side(fmpq(0), 1, near, near + WIDTH)}), read_number(formula)
    mu, name = near + WIDTH * 3 / 4, "Taylor elimination"
    expected = Point(case, {"mu": mu}).enclosure(number, 40)
    with working_precision(200), forcing(stationary_on_cell=name, passage_on_cell=name):
        found = BoxScope(case).enclose(number, cell, 8)
        value = found.model.at([arb(1) / 2]) * arb(mu) ** arb(found.powers[0]) + found.offset
        assert value.overlaps(expected.to_ball())
        assert value.rel_accuracy_bits() > 60
