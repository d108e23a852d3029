"""With symbols, "no" must hold at every value, and a yes at some values is an error."""

from fractions import Fraction

import pytest

import markov_exact as mx


def ring(forth, back):
    """Reversible just where the two chances are equal."""
    rest = mx.REST
    return mx.MarkovChain([[rest, forth, back], [back, rest, forth], [forth, back, rest]])


@pytest.mark.parametrize(
    ("forth", "back", "condition", "point"),
    [
        ("p", "1 - p", r"2\*p - 1 = 0", {"p": "1/2"}),
        ("p", "q", "p - q = 0", {"p": "1/5", "q": "1/5"}),
        ("p", "p**2 + 4/25", r"5\*p - 1 = 0", {"p": "1/5"}),
        ("exp(-b)/4", "exp(-2*b)/4", r"exp\(b\) - 1 = 0", {"b": 0}),
    ],
)
def test_reversible_at_some_values(forth, back, condition, point):
    chain = ring(forth, back)
    assert chain.subs(point).is_reversible()
    with pytest.raises(mx.NoUniqueAnswerError, match=condition):
        chain.is_reversible()


@pytest.mark.parametrize(
    ("forth", "back"),
    [("p", "2*p"), ("p*q", "2*p*q"), ("p", "p**2"), ("p", "p**2 + 1/3"), ("sqrt(2)*p", "p")],
)
def test_never_reversible(forth, back):
    """The chances are equal only at 0, where the rest is negative, or at no real value."""
    assert ring(forth, back).is_reversible() is False


def test_rates():
    with pytest.raises(mx.NoUniqueAnswerError, match="a - 1 = 0"):
        mx.ContinuousChain({0: {1: "a", 2: 1}, 1: {0: 1, 2: 1}, 2: {0: 1, 1: 1}}).is_reversible()
    rates = {0: {1: "a + 1", 2: 1}, 1: {0: 1, 2: "a"}, 2: {0: 1, 1: "a"}}
    assert mx.ContinuousChain(rates).is_reversible() is False


def test_lumpable_at_some_values():
    def chain(other):
        half = Fraction(1, 2)
        return mx.MarkovChain([[0, half, half], ["p", mx.REST, 0], [other, 0, mx.REST]])

    blocks = [[0], [1, 2]]
    assert chain("p").is_lumpable(blocks)
    assert chain("p/3").is_lumpable(blocks) is False
    with pytest.raises(mx.NoUniqueAnswerError, match=r"3\*p - 1 = 0"):
        chain("1/3").is_lumpable(blocks)
    with pytest.raises(mx.InputError, match="not a lumping"):
        chain("1/3").lump(partition=blocks)
