"""The bounds that a `potential` gives on the runtime, as quantities."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.chains.passage.descent import Descent, Theorem
from markov_exact.chains.passage.runtime_bound import extreme_rate, runtime_bound
from markov_exact.errors import InputError
from markov_exact.modelling.keys import map_entries
from markov_exact.modelling.quantity import Needs, Quantity
from markov_exact.modelling.subject import Subject

Choice = Callable[[Descent], Theorem]

BOUNDS: dict[str, Choice] = {
    "additive_drift_upper": partial(Descent.additive, lower=False),
    "additive_drift_lower": partial(Descent.additive, lower=True),
    "multiplicative_drift_upper": Descent.multiplicative,
    "fitness_level_upper": partial(Descent.fitness_levels, lower=False),
    "fitness_level_lower": partial(Descent.fitness_levels, lower=True),
}
RATES: dict[str, Choice] = {
    "min_drift": BOUNDS["additive_drift_upper"],
    "max_drift": BOUNDS["additive_drift_lower"],
    "min_relative_drift": Descent.multiplicative,
}
_DESCRIPTIONS = {
    "additive_drift_upper": "mean `potential` at the start / min_drift",
    "additive_drift_lower": "mean `potential` at the start / max_drift",
    "multiplicative_drift_upper": "mean of 1 + log(`potential` / its least) / min_relative_drift",
    "fitness_level_upper": "the longest mean waits on the levels of `potential`, summed",
    "fitness_level_lower": "the shortest such waits, each times a least chance of a visit",
    "min_drift": "the least expected fall of `potential` in a step before the target",
    "max_drift": "the greatest such fall",
    "min_relative_drift": "the least such fall, over the potential itself",
}


def descent_of(subject: Subject, quantity: str) -> Descent:
    """Return the subject's potential on its way to the target. A formula may use other keys."""
    chain = subject.chain
    if "potential" not in {*subject.parameters, *subject.type.parameters}:
        has_energy = "energy" in chain.operator.potentials()
        if not (has_energy and quantity.startswith("fitness_level")):
            example = 'a formula such as "energy" or "zeros"' if has_energy else "a reward's name"
            raise InputError(
                f"{quantity} needs a value for potential; give {example}, or numbers by state."
            )
        subject.defaults["potential"] = "energy"
        levels: Descent = chain._descent("energy", subject.target)
        return levels
    potential = subject.asked("potential")

    def with_keys(entry: Any) -> Any:
        if not isinstance(entry, str | Expression):
            return entry
        return subject.with_keys("potential", read_number(entry, "potential"))

    if not (isinstance(potential, str) and potential in chain.rewards):
        potential = map_entries(potential, with_keys)
    descent: Descent = chain._descent(potential, subject.target)
    return descent


def _compute(name: str, subject: Subject, digits: int | None) -> Any:
    descent = descent_of(subject, name)
    if name in RATES:
        return extreme_rate(descent, RATES[name](descent), digits)
    return runtime_bound(descent, BOUNDS[name](descent), digits).value


QUANTITIES = [
    Quantity(name, description, Needs("chain"), partial(_compute, name))
    for name, description in _DESCRIPTIONS.items()
]
