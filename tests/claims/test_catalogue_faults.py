"""Break the models on purpose, and see that `verify` notices."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import slow_among

from markov_exact.arithmetic.expression import apply, rational
from markov_exact.chains.operators import Weights
from markov_exact.claims.library import select
from markov_exact.claims.verification import verify
from markov_exact.landscapes import tours
from markov_exact.models import examples
from markov_exact.models.annealing import Threshold
from markov_exact.models.annealing.rules import Barker, Metropolis
from markov_exact.models.genetic import GeneticAlgorithm, law, ordered, stepping
from markov_exact.models.genetic.ordered import PopulationOperator
from markov_exact.models.genetic.selection_laws import Boltzmann
from markov_exact.models.quantum import QuantumAnnealing
from markov_exact.models.quantum.hamiltonian import Hamiltonian
from markov_exact.paper.catalogue import ORDER, tsp, views
from markov_exact.theory import bounds


def wrap(patch, owner, name, change):
    """Pass the result of a function through `change`."""
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *args, **keys: change(original(*args, **keys)))


def squared_weights(patch):
    wrap(patch, Boltzmann, "_factor", lambda factor: factor**2)


def inverted_weights(patch):
    wrap(patch, Boltzmann, "_factor", lambda factor: 1 / factor)


def transposed_matrix(patch):
    original = PopulationOperator._weights

    def build(self, arithmetic):
        matrix, totals = original(self, arithmetic)
        return Weights(matrix.T * totals[:, None] / arithmetic.array(totals), totals)

    patch.setattr(PopulationOperator, "_weights", build)


def skipped_mutation(patch):
    original = law.mutated
    for module in (law, ordered, stepping):
        patch.setattr(module, "mutated", lambda x, keep, flip: original(x, keep + flip, flip * 0))


def rare_mutation(patch, power=3):
    """Flip with the chance mu**power."""
    original = law.keep_and_flip
    for module in (law, ordered):
        patch.setattr(module, "keep_and_flip", lambda mu, ring: original(mu**power, ring))


def swapped_acceptance(patch):
    for rule in (Metropolis, Barker):
        wrap(patch, rule, "formulas", lambda pairs: [pair[::-1] for pair in pairs])


def field_of_the_wrong_sign(patch):
    wrap(patch, Hamiltonian, "entries", lambda H: 2 * np.diag(H.diagonal()) - H)


def steep_mutation(patch):
    rare_mutation(patch, power=9)


def selection_taken_for_mutation(patch):
    patch.setattr(GeneticAlgorithm, "selection_chain", GeneticAlgorithm.mutation_chain)


def eigenvalues_of_the_lower_triangle(patch):
    original = views.matrix_eigenvalues
    patch.setattr(views, "matrix_eigenvalues", lambda G, n: original(np.tril(G).tolist(), n))


def imaginary_time_too_long(patch):
    original = QuantumAnnealing.imaginary_time
    patch.setattr(QuantumAnnealing, "imaginary_time", lambda self, tau: original(self, 10 * tau))


def count_without_the_first_generations(patch):
    original = bounds.evaluation_count.formula
    patch.setattr(bounds.evaluation_count, "formula", lambda L, M, e: original(L, M, e) - 2 * M)


def other_program(patch, **changes):
    patch.setattr(tsp, "_outcome", cache(tsp._outcome.__wrapped__))
    patch.setattr(tsp, "_program", cache(lambda: examples.five_city_tsp(**changes)))


def unrounded_threshold(patch):
    other_program(patch, rule=Threshold("log(19)"))


def forgotten_penalty(patch):
    """Leave out the penalty on the positions, and keep that on the cities."""
    wrap(patch, tours, "_penalty_terms", lambda terms: terms[: len(terms) // 2])
    other_program(patch)


def mistyped_distance(patch):
    distances = [list(row) for row in examples.FIVE_CITY_DISTANCES]
    distances[0][4] = distances[4][0] = 11
    patch.setattr(examples, "FIVE_CITY_DISTANCES", distances)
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
        "half-mutation-forgets entrywise-bounds entry-bound "
        "population-entry-bound mutation-overlap uniform-minorisation majority-sharp "
        "perron-unique"
    ),
    rare_mutation: (
        "kappa-bound hopf-gap-bound overlap-gap-bound overlap-small-d poisson-gap "
        "overlap-asymptotic overlap-beats-hopf mutation-only-gap tracking-recursion "
        "tracking-unrolled tracking-criterion log-derivative-range tracking-power-schedule "
        "tracking-endpoint mutation-tensor"
    ),
    swapped_acceptance: ("metropolis-gibbs barrier-bound tsp-barker-form multi-flip-jump"),
    field_of_the_wrong_sign: "imaginary-time-positive qa-gap-shifted-power",
    steep_mutation: "stationary-derivative-bound",
    selection_taken_for_mutation: "dobrushin-product",
    eigenvalues_of_the_lower_triangle: "hopf-inequality",
    imaginary_time_too_long: "qa-gap-imaginary-time",
    count_without_the_first_generations: "evaluation-count",
    unrounded_threshold: "tsp-freezing tsp-modal-result",
    mistyped_distance: "tsp-optimum tsp-weight-ratio",
    forgotten_penalty: "tsp-penalty tsp-ground-states",
}


COSTLY = (
    inverted_weights,
    transposed_matrix,
    rare_mutation,
    unrounded_threshold,
    mistyped_distance,
)


@pytest.mark.parametrize("fault", slow_among(NOTICED_BY, *COSTLY), ids=lambda fault: fault.__name__)
def test_a_fault_refutes_claims(fault, monkeypatch):
    fault(monkeypatch)
    names = NOTICED_BY[fault].split()
    report = verify(*names)
    assert {x.claim.id: x.error or x.status for x in report} == dict.fromkeys(names, "refuted")
    assert report.exit_status == 1


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("P) + eps ==", "P) + eps*P =="), ("0 <= (1", "0 < (1"), ("(S + eps)", "(S + 1.001*eps)")],
)
def test_a_slip_in_each_step_of_the_telescoping_sum_refutes_it(right, wrong, tmp_path):
    (claim,) = select(["telescoping-sum"])
    path = tmp_path / "slip.claims.toml"
    path.write_text(Path(claim.origin).read_text().replace(right, wrong))
    assert verify(path)[claim.id].status == "refuted"


def test_the_false_claim_is_not_refuted_for_a_true_gibbs_sampler(monkeypatch):
    def metropolis(step, string):
        E, T = tsp._program().landscape, tsp._program().temperature(step)
        rises = {x: rational(max(E[x] - E[string], 0)) for x in tsp.literal.neighbours(string)}
        return {
            x: apply("exp", -rise / T if rise.value else rise) / 25 for x, rise in rises.items()
        }

    monkeypatch.setattr(tsp, "_moves", metropolis)
    (outcome,) = verify("tsp-gibbs-annealing")
    assert (outcome.verdict_text, outcome.exit_status) == ("checked, expected refuted", 1)


def test_every_claim_meets_a_fault():
    tested_apart = ["telescoping-sum", "tsp-gibbs-annealing"]
    assert {*" ".join(NOTICED_BY.values()).split(), *tested_apart} == set(ORDER)


def test_kappa_and_eta_cannot_see_selection(monkeypatch):
    inverted_weights(monkeypatch)
    assert verify("kappa-bound", "uniform-minorisation")


def test_the_second_opinion_sees_a_fault_that_leaves_a_bound_true(monkeypatch):
    squared_weights(monkeypatch)
    assert verify("perron-unique", "flow-balance")
    report = verify("perron-unique", "flow-balance", cross_check=True)
    assert [outcome.opinion.outcome for outcome in report] == ["disagrees"] * 2
    assert report.exit_status == 2
