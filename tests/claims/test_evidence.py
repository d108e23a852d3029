import math

import pytest

import markov_exact as mx
from markov_exact.claims.evidence import Evidence
from markov_exact.claims.testing import assert_claim


@pytest.mark.parametrize(
    ("left", "relation", "right", "expected"),
    [
        ("sqrt(2)*sqrt(2)", "==", 2, True),
        ("(1 + x)**2", "==", "1 + 2*x + x**2", True),
        (mx.Interval(1, 2), "<=", 2, True),
        (mx.Interval(1, 2), "<", 2, None),
        (mx.Interval(1, 2), "==", "3/2", None),
        (mx.Interval(1, 2), ">", "exp(1)", False),
        (math.inf, ">", 10**400, True),
        (0.1, "==", "0.1", False),
    ],
)
def test_comparisons_are_exact(left, relation, right, expected):
    evidence = Evidence()
    assert evidence.compare(left, relation, right) is expected
    status = {True: "checked", False: "refuted", None: "undecided"}[expected]
    assert evidence.result("by hand").status == status


def test_a_result_is_as_weak_as_its_weakest_part():
    evidence = Evidence()
    evidence.add(mx.prove("x**2 >= 0"))
    assert evidence.result("", status="proved").status == "proved"
    evidence.add(mx.Verdict(mx.Status.CHECKED))
    assert evidence.result("", status="proved").status == "checked"
    evidence.add(mx.prove("x**2 > 0"), at={"d": 2})
    assert evidence.result("", status="proved").counterexample.at == {"d": 2, "x": 0}


def test_no_evidence_is_no_pass():
    with pytest.raises(mx.InputError, match="No instance"):
        Evidence().result("nothing")


def test_the_assert_helper():
    ranges = {"model": "selection", "selection": "majority", "M": 3, "mu": "1/10"}
    assert assert_claim("gap >= 2*mu", expect="refuted", **ranges).status == "refuted"
    with pytest.raises(AssertionError, match=r"refuted.*>= 1/5 at .*mu = 1/10"):
        assert_claim("gap >= 2*mu", **ranges)
    with pytest.raises(AssertionError, match="checked, expected proved"):
        assert_claim("gap >= eps_d", expect="proved", **ranges)
