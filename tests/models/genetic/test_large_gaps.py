"""The proof of a tiny gap from the chain watched on its anchors, against the stored chain."""

import random
from dataclasses import replace

import numpy as np
import pytest
from helpers import seeds

import markov_exact as mx
from markov_exact.models.genetic.large.excursions import Excursions
from markov_exact.models.genetic.large.factored_step import FactoredStep
from markov_exact.models.genetic.large.slow_modes import slow_gap
from markov_exact.models.genetic.large.slow_roots import SlowRoots, WatchedChain
from markov_exact.models.genetic.large.steps import SCALE
from markov_exact.models.genetic.large.stored_step import StoredStep


@np.errstate(all="ignore")
def watched_gap(ga, kind=FactoredStep, anchors=slice(None)):
    return slow_gap(Excursions(kind(ga.law), ga.multisets.uniform[anchors]), 1.0)


@pytest.mark.parametrize("seed", seeds(8, 16))
def test_a_random_model_has_its_gap_enclosed(seed):
    rng = random.Random(seed)
    L, M = rng.choice([(1, 20), (2, 4), (2, 5), (3, 2)])
    energies = [rng.randrange(4) for _ in range(2**L)]
    mu, beta = rng.choice([1e-4, 1e-6, 1e-14, 1e-30]), rng.choice([0, 0.1, 0.7, 2])
    ga = mx.GeneticAlgorithm(energies, M, mu, beta, rng.choice([None, "uniform"]))
    gap = watched_gap(ga, rng.choice([FactoredStep, StoredStep]))
    assert gap.is_narrow(9) and ga.chain().spectral_gap(digits=13) in gap


def test_a_repeated_root_is_enclosed():
    """With no selection, each of the four bits forgets its start at the rate 2 mu."""
    assert mx.Interval("2e-9") in watched_gap(mx.GeneticAlgorithm([0] * 16, 2, "1e-9", 0))


@pytest.mark.slow
def test_a_repeated_root_needs_no_double_doubles(monkeypatch):
    monkeypatch.setattr(FactoredStep, "apply_precisely", None)
    assert mx.Interval("2e-4") in watched_gap(mx.GeneticAlgorithm([0] * 16, 5, "1e-4", 0))


def test_faster_roots_may_be_nearly_defective():
    """Behind the slow escape from the trap, several populations are left at the same rate."""
    ga = mx.GeneticAlgorithm([1, 2, 2, 3, 2, 3, 3, 0], 2, 1e-9, "inf")
    assert ga.chain().spectral_gap(digits=13) in watched_gap(ga)


@pytest.mark.parametrize(("mu", "beta"), [(1e-4, 30), (1e-6, 10), (1e-6, "inf"), (1e-10, 15)])
def test_the_slowest_roots_may_nearly_coincide(mu, beta):
    """On leading ones under strong selection, each level is left at nearly the same rate."""
    ga = mx.GeneticAlgorithm([genome.bit_length() for genome in range(8)], 3, mu, beta)
    assert ga.chain().spectral_gap(digits=13) in watched_gap(ga)


def test_a_well_with_no_anchor_gives_no_answer():
    """The two anchors share a basin. The slowest mode is the escape from the other."""
    ga = mx.GeneticAlgorithm([0, 5, 5, 1], 4, 1e-4, 2)
    assert watched_gap(ga, anchors=[0, 1]) is None
    assert ga.chain().spectral_gap(digits=13) in watched_gap(ga)


def three_anchors(**changes):
    """Return a chain with no states but its anchors. Its roots are 0, 3e-9 and 3e-9."""
    zeros = np.zeros((3, 3))
    chain = WatchedChain(
        ends=(1 - np.eye(3)) * 1e-9 * SCALE,
        end_errors=zeros,
        stays=np.full(3, 0.9 * SCALE),
        visits=zeros[0],
        ages=np.full(3, 1e-3 * SCALE),
        wait=1.0,
        unit=1.0,
        terms=[zeros],
        term_errors=[zeros[0]],
        next_term=zeros[0],
        profile=np.full((3, 3), SCALE / 3),
    )
    return replace(chain, **changes)


@pytest.mark.parametrize(
    "doubt",
    [
        {"end_errors": np.full((3, 3), 1e-18 * SCALE)},
        {"term_errors": [np.full(3, 1e-9 * SCALE)]},
        {"next_term": np.full(3, SCALE)},
        {"wait": 1e9},
        # Long excursions of one length would put more roots near the unit circle.
        {"stays": np.zeros(3), "visits": np.full(3, 9 * SCALE), "ages": np.full(3, 45 * SCALE)},
    ],
    ids=lambda doubt: next(iter(doubt)),
)
def test_each_doubt_that_could_move_the_gap_stops_the_proof(doubt):
    assert 3e-9 in SlowRoots(three_anchors()).enclosure()
    assert SlowRoots(three_anchors(**doubt)).enclosure() is None


def test_a_cycle_of_anchors_has_a_complex_slowest_root():
    rate = 2.0**-20
    chain = three_anchors(ends=np.roll(np.eye(3), 1, axis=1) * rate * SCALE)
    cycle = [[1 - rate, rate, 0], [0, 1 - rate, rate], [rate, 0, 1 - rate]]
    assert mx.MarkovChain(cycle).spectral_gap(digits=13) in SlowRoots(chain).enclosure()
