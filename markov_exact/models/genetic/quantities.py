"""The quantities of genetic algorithms, and of their selection and mutation on their own."""

from __future__ import annotations

from typing import Any

from markov_exact.modelling import chain_quantities
from markov_exact.modelling.quantity import Needs, Quantity, size, stationary_mass
from markov_exact.modelling.subject import Subject

# The quantities that the steps A and B of K = BA have too, as in slem_B.
OF_FACTORS = ("gap", "slem", "dobrushin", "overlap", "kappa", "smallest_entry", "largest_entry")

_GENETIC = Needs("has_optimum", "J")


def _long_run(name: str, held: str, label: str, inside: bool = True) -> Quantity:
    description = f"the long-run chance of holding {held}"
    return Quantity(name, description, _GENETIC, stationary_mass(label, inside))


def _model_method(name: str, description: str) -> Quantity:
    def compute(subject: Subject, digits: int | None) -> Any:
        return getattr(subject.model, name)(digits=digits)

    return Quantity(name, description, Needs(name), compute)


def _of_factor(plain: Quantity, factor: str) -> Quantity:
    def compute(subject: Subject, digits: int | None) -> Any:
        return plain.compute(subject.factors[factor], digits)

    step = {"A": "selection", "B": "mutation"}[factor]
    description = f"{plain.name} of the {step} step {factor} alone"
    return Quantity(f"{plain.name}_{factor}", description, Needs("selection_chain"), compute)


QUANTITIES = [
    size("d", Needs("d", "mu"), "the bits in a population, L*M", lambda s: s.model.d),
    size("J", _GENETIC, "the most candidates in one list", lambda s: s.model.J),
    _long_run("pi_has_optimum", "an optimum", "has_optimum"),
    _long_run("pi_no_optimum", "no optimum", "has_optimum", inside=False),
    _long_run("pi_all_optimal", "only optima", "all_optimal"),
    *(
        _of_factor(plain, factor)
        for plain in chain_quantities.QUANTITIES
        if plain.name in OF_FACTORS
        for factor in "AB"
    ),
    _model_method("entry_probability", "the least chance of gaining an optimum"),
    _model_method("exit_probability", "the greatest chance of losing all optima"),
    _model_method(
        "all_optimal_exit_probability",
        "the greatest chance that parents with an optimum have a child that is not one",
    ),
]
