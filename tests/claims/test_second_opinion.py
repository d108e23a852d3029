import mpmath
import pytest
from helpers import slow

from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.claims.checking import check
from markov_exact.claims.evidence import Evidence, Instance
from markov_exact.claims.second_opinion.comparison import cross_check
from markov_exact.claims.second_opinion.drift import OF_POTENTIAL
from markov_exact.claims.second_opinion.models import LiteralModel
from markov_exact.claims.second_opinion.quantities import quantity
from markov_exact.modelling.registry import compute_quantity, find_family, quantities_of
from markov_exact.modelling.subject import Subject

GA = {"landscape": [2, 0, 3, 1], "M": 2, "mu": "1/7", "w": "1/3", "steps": 2}
SKEW = [["1/2", "1/2", 0, 0], [0, "1/3", "2/3", 0], [0, 0, 0, 1], ["1/4", 0, "1/4", "1/2"]]
SA = {"landscape": [2, 0, 3, 1], "steps": 3}
EA = {"landscape": "onemax", "L": 3, "steps": 3}
WITHOUT_LITERAL_FORM = {"irreducible", "period", "reversible", "kemeny", "conductance"}
NEED_THE_PARENTS = ("u", "exit_bound", "failure_bound")  # elsewhere only claims take their formulas


@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        ("ga", GA | {"crossover": "one-point"}),
        slow("ga", GA | {"crossover": "uniform-children", "epsilon": "1/100"}),
        ("elitist", GA | {"landscape": [1, 0], "M": 3}),
        ("selection", {"selection": SKEW, "mu": "1/5", "target": ["0|1"], "steps": 1}),
        (
            "selection",
            {"selection": "majority", "M": 2, "mu": "1/5", "target": ["1|1"], "steps": 0},
        ),
        ("sa", SA | {"beta": 1}),
        ("sa", SA | {"temperature": 2, "rule": "barker", "mu": "1/3"}),
        ("ea", EA | {"offspring": 2, "potential": "log(energy + 1)"}),
        ("ea", EA | {"landscape": "leading_ones", "L": 3, "mu": "1/5", "potential": "energy"}),
        ("ea", {"landscape": "trap", "L": 2, "offspring": 3, "comma": True, "steps": 2}),
        ("chain", {"chain": SKEW, "target": [3], "steps": 4}),
        ("qa", {"landscape": [2, 0, 3, 1], "gamma": "1/2", "tau": "1/3", "gamma0": 1}),
    ],
)
def test_both_routes_agree_on_every_quantity(family, parameters):
    subject = Subject(find_family(family), parameters)
    unasked = () if "potential" in parameters else OF_POTENTIAL
    for name in sorted(quantities_of(family).keys() - WITHOUT_LITERAL_FORM - set(unasked)):
        if "-children" in parameters.get("crossover", "") and name in NEED_THE_PARENTS:
            first = evaluate_expression(quantities_of(family)[name].formula(subject))
        else:
            first = compute_quantity(name, subject, 25)
        instance = Instance(
            {},
            values={name: first},
            second=lambda n=name: {n: quantity(n, LiteralModel(family, parameters))},
        )
        assert cross_check(instance, 20).outcome == "agrees", name


def test_a_wrong_selection_weight_is_noticed(monkeypatch):
    """The gap bound cannot see selection, so only the second opinion shows the fault."""
    factor = Beta.factor
    monkeypatch.setattr(
        Beta, "factor", lambda self, rise: factor(self, 2 * rise if rise.value else rise)
    )
    result = check("gap >= eps_d", model="ga", landscape=[1, 0], M=3, w="1/2", mu="1/10")
    assert result.status == "checked"
    assert cross_check(result.tightest, 30).outcome == "disagrees"


def test_a_difference_in_the_last_digit_asked_for_is_noticed():
    evidence = Evidence()
    evidence.compare("1/3", "<", 1, second=lambda: (mpmath.mpf(1) / 3 + mpmath.mpf("1e-40"), 1))
    tightest = evidence.result("by hand").tightest
    assert [cross_check(tightest, n).outcome for n in (35, 45)] == ["agrees", "disagrees"]


@pytest.mark.parametrize(
    "keys",
    [
        {"selection": "tournament(2)"},
        {"beta": 1, "elitism": 1},
        {"beta": 1, "crossover": "uniform", "crossover_rate": "1/2"},
    ],
)
def test_another_generation_is_not_taken_for_the_reports(keys):
    result = check("runtime >= 0", model="ga", landscape=[1, 0], M=2, mu="1/10", **keys)
    assert cross_check(result.tightest, 30).outcome == "unavailable"


def test_what_has_no_literal_form_is_said_to_be_unavailable():
    result = check("kemeny >= 0", model="chain", chain=SKEW)
    assert cross_check(result.tightest, 30) == ("unavailable", "kemeny has no literal form")


def test_a_move_on_the_threshold_is_not_decided_by_rounding():
    """The largest rise is just accepted, so every move is, and the law stays uniform."""
    ranges = {"model": "sa", "landscape": [2, 1, 1, 0], "rule": "threshold", "mu": "1/5"}
    result = check("p_target == 1/4", beta="log(191/9)/2", steps=2, **ranges)
    assert result.status == "checked"
    assert cross_check(result.tightest, 30).outcome == "unavailable"
