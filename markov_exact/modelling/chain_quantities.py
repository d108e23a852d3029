"""The quantities of every chain, and of every landscape."""

from __future__ import annotations

from typing import Any

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.values import Number
from markov_exact.modelling.keys import require_one_epsilon
from markov_exact.modelling.quantity import Compute, Needs, Quantity, size, stationary_mass
from markov_exact.modelling.subject import Subject

CHAIN, ANY_CHAIN = Needs("chain"), Needs("any_chain")
_OF_ANY_CHAIN = (
    *("irreducible", "reversible", "gap", "relaxation_time", "pi_target", "pi_outside_target"),
    *("p_target", "p_outside_target", "runtime", "runtime_variance", "runtime_tail"),
    *("hitting_time", "max_hitting_time", "hitting_probability", "min_hitting_probability"),
)


def _of_chain(name: str, description: str, compute: Compute) -> Quantity:
    return Quantity(name, description, ANY_CHAIN if name in _OF_ANY_CHAIN else CHAIN, compute)


def _chain_method(name: str, method: str, description: str, takes_digits: bool = True) -> Quantity:
    def compute(subject: Subject, digits: int | None) -> Any:
        return getattr(subject.chain, method)(**({"digits": digits} if takes_digits else {}))

    return _of_chain(name, description, compute)


def _passage(method: str, worst: str) -> Compute:
    def compute(subject: Subject, digits: int | None) -> Number:
        values = getattr(subject.chain, method)(subject.target, digits=digits)
        return getattr(values, worst)()

    return compute


def _moment(subject: Subject) -> Any:
    return subject.asked("time" if subject.is_continuous else "steps")


def _tail(subject: Subject, digits: int | None) -> Number:
    return subject.chain.first_passage(subject.target).tail(_moment(subject), digits=digits)


def _from_start(method: str, stays_exact: bool = False) -> Compute:
    def compute(subject: Subject, digits: int | None) -> Number:
        digits = None if stays_exact and subject.chain.kind == "rational" else digits
        passage = subject.chain.first_passage(subject.target)
        return getattr(passage, method)(digits=digits)

    return compute


def _mixing_time(subject: Subject, _digits: int | None) -> int:
    require_one_epsilon(subject.names_in_formulas(), subject.type)
    return int(subject.chain.mixing_time(subject.asked("epsilon")))


def _mass_after_steps(inside: bool) -> Compute:
    def compute(subject: Subject, digits: int | None) -> Number:
        chain = subject.chain
        law_at = chain.evolve if subject.is_continuous else chain.propagate
        law = law_at(chain.start, _moment(subject), digits=digits)
        return (law.probability if inside else law.probability_outside)(subject.target)

    return compute


def _distance(subject: Subject, digits: int | None) -> Number:
    return subject.chain.distance_to_stationarity(subject.asked("steps"), digits=digits)


def _energy(name: str, attribute: str, description: str) -> Quantity:
    def formula(subject: Subject) -> Expression:
        expression: Expression = getattr(subject.landscape, attribute)
        return expression

    def compute(subject: Subject, digits: int | None) -> Number:
        return subject.landscape.public(formula(subject), digits)

    return Quantity(name, description, Needs("landscape"), compute, formula)


QUANTITIES = [
    size("n_states", ANY_CHAIN, "the number of states", lambda s: s.chain.n_states),
    _energy("delta", "exact_delta", "the second-lowest energy minus the lowest"),
    _energy("F", "exact_spread", "the highest energy minus the lowest"),
    _chain_method(
        "irreducible", "is_irreducible", "whether every state leads to every other", False
    ),
    _chain_method("period", "period", "the gcd of the times at which a state can return", False),
    _chain_method(
        "reversible",
        "is_reversible",
        "whether a long run looks the same backwards (detailed balance)",
        False,
    ),
    _chain_method(
        "gap", "spectral_gap", "the rate at which the start is forgotten; for steps, 1 - slem"
    ),
    _chain_method("slem", "slem", "the second-largest modulus of an eigenvalue"),
    _chain_method("relaxation_time", "relaxation_time", "1 / gap"),
    _of_chain(
        "mixing_time",
        "the steps until the law is within epsilon (1/4) of the stationary law, from any start",
        _mixing_time,
    ),
    _chain_method(
        "kappa", "hopf_kappa", "Hopf's kappa, the largest ratio of two chances from one state"
    ),
    _chain_method("hopf_bound", "hopf_bound", "(kappa - 1)/(kappa + 1)"),
    _chain_method("hopf_gap", "hopf_gap", "2/(kappa + 1), Hopf's lower bound on the gap"),
    _chain_method("birkhoff", "birkhoff_coefficient", "Birkhoff's contraction coefficient"),
    _chain_method(
        "birkhoff_gap", "birkhoff_gap", "1 - Birkhoff's coefficient, a lower bound on the gap"
    ),
    _chain_method(
        "dobrushin",
        "dobrushin_coefficient",
        "Dobrushin's coefficient eta, the largest distance between two rows",
    ),
    _chain_method("overlap", "overlap", "1 - dobrushin, a lower bound on the gap"),
    _chain_method(
        "doeblin",
        "doeblin_coefficient",
        "Doeblin's coefficient, the probability that all rows share",
    ),
    _chain_method("smallest_entry", "smallest_entry", "the least transition probability"),
    _chain_method("largest_entry", "largest_entry", "the greatest transition probability"),
    _chain_method("kemeny", "kemeny_constant", "Kemeny's constant"),
    _chain_method("conductance", "conductance", "the bottleneck ratio"),
    _of_chain("pi_target", "the target's stationary probability", stationary_mass(None)),
    _of_chain("pi_outside_target", "1 - pi_target", stationary_mass(None, inside=False)),
    _of_chain("p_target", "P(in the target) after `steps` from the start", _mass_after_steps(True)),
    _of_chain("p_outside_target", "1 - p_target", _mass_after_steps(False)),
    _of_chain("distance", "total variation from pi after `steps`, worst start", _distance),
    _of_chain("runtime", "mean time from the start to the target", _from_start("mean")),
    _of_chain(
        "runtime_variance", "the variance of the steps to the target", _from_start("variance")
    ),
    _of_chain("runtime_tail", "the chance that the target takes more than `steps`", _tail),
    _of_chain(
        "hitting_time",
        "mean time from the start to the target, exact on any rational chain",
        _from_start("mean", stays_exact=True),
    ),
    _of_chain(
        "max_hitting_time",
        "mean time to the target, worst start",
        _passage("hitting_times", "largest"),
    ),
    _of_chain(
        "hitting_probability",
        "the chance of reaching the target from the start",
        _from_start("probability", stays_exact=True),
    ),
    _of_chain(
        "min_hitting_probability",
        "the chance of reaching the target, worst start",
        _passage("hitting_probabilities", "smallest"),
    ),
    Quantity(
        "pi_optimal",
        "the stationary probability of an optimum",
        Needs("optimal"),
        stationary_mass("optimal"),
    ),
]
