"""The gap of a generator that is not reversible, by each method."""

import math

import numpy as np
import pytest
from scipy.sparse import csr_array

import markov_exact as mx
from markov_exact.linalg.eigen.problem import DENSE_RADIUS
from markov_exact.methods import forcing
from tests.helpers import assert_digits


def ring(size, forth, back):
    moves = np.roll(np.eye(size), 1, axis=1)
    return forth * moves + back * moves.T


def side_by_side(first, second):
    """Return the rates of two independent chains, whose eigenvalues add."""
    return csr_array(np.kron(first, np.eye(len(second))) + np.kron(np.eye(len(first)), second))


@pytest.mark.parametrize("method", ["dense", "shift-invert", "arnoldi"])
@pytest.mark.parametrize("flip", [0.045, 0.055])
def test_the_largest_real_part_need_not_have_the_largest_modulus(method, flip):
    """The ring's slowest mode turns, so in the steps it outlasts the switch's at either rate."""
    chain = mx.ContinuousChain(side_by_side(ring(14, 1.0, 0.0), ring(2, flip / 2, flip / 2)))
    with forcing(radius=method):
        assert_digits(chain.spectral_gap(), min(2 * flip, 1 - math.cos(2 * math.pi / 14)), 9)


def test_rates_that_are_reversible_but_for_rounding():
    generator = np.random.default_rng(0)
    flows, masses = ring(70, 1, 1) + np.roll(ring(70, 1, 1), 35, 1), generator.random(70) + 1
    rates = flows / masses[:, None] * 0.1 * np.outer(masses, masses) ** 0.3
    roots = np.sqrt(masses)
    symmetric = roots[:, None] * (np.diag(rates.sum(axis=1)) - rates) / roots
    with forcing(radius="lanczos"):
        gap = mx.ContinuousChain(csr_array(rates)).spectral_gap()
    assert_digits(gap, np.linalg.eigvalsh(symmetric)[1], 9)


@pytest.mark.parametrize("flip", [1e-4, 1e-6])
def test_a_slow_switch_beside_a_fast_queue(flip):
    """The gap is so far below the rates that one rounding of the eigenvalue would spoil it."""
    queue = np.eye(40, k=2) + 3 * np.eye(40, k=-1)
    chain = mx.ContinuousChain(side_by_side(queue, ring(3, flip, 0.0)))
    with forcing(radius="shift-invert"):
        assert_digits(chain.spectral_gap(), 1.5 * flip, 9)


@pytest.mark.parametrize("method", [method.name for method in DENSE_RADIUS.methods])
@pytest.mark.parametrize("flip", [1e-9, 0.045, 0.055])
def test_each_dense_method_ranks_by_real_part(method, flip):
    chain = mx.ContinuousChain(side_by_side(ring(14, 1.0, 0.0), ring(2, flip / 2, flip / 2)))
    try:
        with forcing(dense_radius=method):
            gap = chain.spectral_gap()
    except mx.FloatRangeError:  # a subspace of leading moduli may end outside the real part
        assert flip > 1e-9 and method in ("leading subspace", "exact deflation")
    else:
        assert_digits(gap, min(2 * flip, 1 - math.cos(2 * math.pi / 14)), 9)


def test_a_conjugate_pair_has_an_exact_real_part():
    gap = mx.ContinuousChain([[0, 2, 0], [0, 0, 2], [2, 0, 0]]).spectral_gap()
    assert gap.lower == gap.upper == 3


def test_modes_along_an_arc_need_no_dense_proof():
    """A walk that drifts round a long ring has many slow modes, and none near the real axis."""
    found = mx.explain(mx.ContinuousChain(csr_array(ring(1500, 1.0, 0.2))).spectral_gap)
    assert found.methods == ["shift-invert"]
    assert_digits(found.value, 2.4 * math.sin(math.pi / 1500) ** 2, 9)
