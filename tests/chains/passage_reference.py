"""Textbook formulas on flint's rational matrices, and one chain in each kind of number."""

import math
from fractions import Fraction

import networkx
import numpy as np
import pytest
import sympy
from flint import fmpq, fmpq_mat
from helpers import assert_digits

import markov_exact as mx

each_form = pytest.mark.parametrize(
    "form", ["rational", "sparse", "float", "sparse float", "irrational", "symbolic"]
)


def build(rows, form, **options):
    """Return the chain of `rows`; irrational and symbolic forms disguise the same numbers."""
    if form in ("irrational", "symbolic"):
        one = "sqrt(2)*sqrt(3)/sqrt(6)" if form == "irrational" else "(t + 1 - t)"
        rows = [[f"{p}*{one}" if p and i == 0 else p for p in row] for i, row in enumerate(rows)]
    if "sparse" in form:
        rows = {x: {y: p for y, p in enumerate(row) if p} for x, row in enumerate(rows)}
    chain = mx.MarkovChain(rows, **options)
    return chain.to_float() if "float" in form else chain


def assert_same(found, expected):
    """Compare results of any kind with Fractions, entry by entry."""
    found = list(found.values()) if hasattr(found, "values") else found
    found, expected = (np.asarray(part, dtype=object) for part in (found, expected))
    assert found.shape == expected.shape
    for result, value in zip(found.flat, expected.flat, strict=True):
        if value == math.inf or isinstance(result, Fraction):
            assert result == value
        elif isinstance(result, sympy.Expr):
            assert result == sympy.Rational(value)
        else:
            assert_digits(result, value)
            assert isinstance(result, float) or value in result


def inverse(matrix):
    size = len(matrix)
    entries = [fmpq(*Fraction(x).as_integer_ratio()) for x in np.ravel(matrix)]
    found = fmpq_mat(size, size, entries).inv().entries()
    return np.array([Fraction(int(x.p), int(x.q)) for x in found], object).reshape(size, size)


def identity(size):
    return np.eye(size, dtype=int).astype(object)


def visits(rows, subset):
    """Return (I - Q)**-1 for Q on `subset`."""
    return inverse(identity(len(subset)) - np.array(rows)[np.ix_(subset, subset)])


def digraph(rows, stopped=()):
    graph = networkx.empty_graph(len(rows), networkx.DiGraph)
    graph.add_edges_from(
        (x, y) for x, y in np.argwhere(np.array(rows)).tolist() if x not in stopped
    )
    return graph


def hitting_probabilities(rows, target, avoid=()):
    graph = digraph(rows, [*target, *avoid])
    live = sorted({x for y in target for x in networkx.ancestors(graph, y)})
    result = np.array([Fraction(x in target) for x in graph])
    result[live] = visits(rows, live) @ np.array(rows)[np.ix_(live, target)].sum(axis=1)
    return result


def accumulated(rows, target, reward):
    """Return the expected sum of `reward` before `target`."""
    chances = hitting_probabilities(rows, target)
    live = [x for x, chance in enumerate(chances) if chance == 1 and x not in target]
    result = np.array([0 if x in target else math.inf for x in range(len(rows))], object)
    result[live] = visits(rows, live) @ np.array([reward[x] for x in live], object)
    return result


def stationary(rows):
    """Return the law of a chain with one recurrent class."""
    return inverse(identity(len(rows)) - np.array(rows) + 1).sum(axis=0)


def walk(size, up):
    """Return a walk on a line, as a mapping, that stops at both ends."""
    steps = {x: {x - 1: 1 - up, x + 1: up} for x in range(1, size)}
    return {0: {0: 1}, **steps, size: {size: 1}}
