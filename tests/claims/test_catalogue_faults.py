"""Break the models on purpose, and see that `verify` notices."""

from functools import cache

import numpy as np
import pytest

from markov_exact.chains.operators import Weights
from markov_exact.claims.catalogue import tsp
from markov_exact.claims.verification import verify
from markov_exact.models import examples
from markov_exact.models.annealing import Threshold
from markov_exact.models.annealing.rules import Barker, Metropolis
from markov_exact.models.genetic import factored, law, stepping
from markov_exact.models.genetic.operators import PopulationOperator
from markov_exact.models.landscapes import tours
from markov_exact.models.quantum.hamiltonian import Hamiltonian


def wrap(patch, owner, name, change):
    """Pass the result of a function through `change`."""
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *args, **keys: change(original(*args, **keys)))


def squared_weights(patch):
    wrap(patch, law.Generation, "_factor", lambda factor: factor**2)


def inverted_weights(patch):
    wrap(patch, law.Generation, "_factor", lambda factor: 1 / factor)


def transposed_matrix(patch):
    original = PopulationOperator._weights

    def build(self, arithmetic):
        matrix, totals = original(self, arithmetic)
        return Weights(matrix.T * totals[:, None] / arithmetic.array(totals), totals)

    patch.setattr(PopulationOperator, "_weights", build)


def skipped_mutation(patch):
    original = law.mutated
    for module in (law, factored, stepping):
        patch.setattr(module, "mutated", lambda x, keep, flip: original(x, keep + flip, flip * 0))


def rare_mutation(patch):
    """Flip with the chance mu**3."""
    original = law.keep_and_flip
    for module in (law, factored):
        patch.setattr(module, "keep_and_flip", lambda mu, ring: original(mu**3, ring))


def swapped_acceptance(patch):
    for rule in (Metropolis, Barker):
        wrap(patch, rule, "formulas", lambda pairs: [pair[::-1] for pair in pairs])


def field_of_the_wrong_sign(patch):
    wrap(patch, Hamiltonian, "entries", lambda H: 2 * np.diag(H.diagonal()) - H)


def other_program(patch, **changes):
    patch.setattr(tsp, "_program", cache(lambda: examples.five_city_tsp(**changes)))


def unrounded_threshold(patch):
    other_program(patch, rule=Threshold("log(19)"))


def forgotten_penalty(patch):
    """Leave out the penalty on the positions, and keep that on the cities."""
    wrap(patch, tours, "_penalty_terms", lambda terms: terms[: len(terms) // 2])
    other_program(patch)


NOTICED_BY = {
    squared_weights: (
        "worked-matrix count-lumping selection-derivative drift-absorption "
        "fixed-selection-limit ga-not-gibbs pressure-logarithmic"
    ),
    inverted_weights: (
        "exit-bound stationary-failure-bound concentration-order all-optimal joint-convergence "
        "failure-recursion success-schedule finite-time-bound target-parameters "
        "target-generations schedule-example"
    ),
    transposed_matrix: (
        "kernel-stochastic children-dependent worked-matrix flow-balance tree-formula "
        "dobrushin-contraction poisson-generator symmetric-iff-reversible"
    ),
    skipped_mutation: (
        "mutation-tensor half-mutation-forgets entrywise-bounds entry-bound "
        "population-entry-bound mutation-overlap uniform-minorisation majority-sharp "
        "perron-unique"
    ),
    rare_mutation: (
        "kappa-bound hopf-gap-bound overlap-gap-bound overlap-small-d poisson-gap "
        "overlap-asymptotic overlap-beats-hopf mutation-only-gap tracking-recursion "
        "tracking-unrolled tracking-criterion log-derivative-range tracking-power-schedule "
        "tracking-endpoint"
    ),
    swapped_acceptance: ("metropolis-gibbs barrier-bound tsp-barker-form multi-flip-jump"),
    field_of_the_wrong_sign: "imaginary-time-positive qa-gap-shifted-power",
    unrounded_threshold: "tsp-freezing",
    forgotten_penalty: "tsp-penalty tsp-ground-states",
}


@pytest.mark.parametrize("fault", NOTICED_BY, ids=lambda fault: fault.__name__)
def test_a_fault_refutes_claims(fault, monkeypatch):
    fault(monkeypatch)
    names = NOTICED_BY[fault].split()
    report = verify(*names)
    assert {x.claim.id: x.error or x.status for x in report} == dict.fromkeys(names, "refuted")
    assert report.exit_status == 1


def test_kappa_and_eta_cannot_see_selection(monkeypatch):
    inverted_weights(monkeypatch)
    assert verify("kappa-bound", "uniform-minorisation")


def test_the_second_opinion_sees_a_fault_that_leaves_a_bound_true(monkeypatch):
    squared_weights(monkeypatch)
    assert verify("perron-unique", "flow-balance")
    report = verify("perron-unique", "flow-balance", cross_check=True)
    assert [outcome.opinion.outcome for outcome in report] == ["disagrees"] * 2
    assert report.exit_status == 2
