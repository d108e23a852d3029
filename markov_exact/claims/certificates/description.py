"""What an instance of a claim is about, as JSON data: its matrices, formulas and quantities."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Array
from markov_exact.arithmetic.expression import ZERO, Expression, symbol
from markov_exact.arithmetic.input.parser import Relation, declaring
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.claims.statements.cases import Block, Case
from markov_exact.claims.statements.exact_quantities import split_name
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.piecewise.algebras import Formulas
from markov_exact.claims.statements.proving import spans_of
from markov_exact.limits import magnitude, require_affordable, watched
from markov_exact.modelling.subject import Subject
from markov_exact.parametric.reach import OutOfReach
from markov_exact.parametric.reductions import FLOWS, MASSES, for_flow, for_mass, for_passage
from markov_exact.proof.kernel.instances import SUBJECT_KEYS
from markov_exact.proof.kernel.written import written, written_comparisons

# The chain on which a quantity is found, and what it is there, in the words of the kernel's rules.
Definition = tuple[Reduction, dict[str, Any]]

_ENTRY_SECONDS = 2e-3


def written_law(masses: Iterable[tuple[int, Any]]) -> list[list[Any]]:
    """Return each state that has a chance, with that chance."""
    functions = ((state, FUNCTIONS.number(mass)) for state, mass in masses)
    return [[state, written(x.trimmed().to_expression())] for state, x in functions if x]


def written_rows(operator: TransitionOperator) -> list[Any]:
    """Return the law of a step from each state."""
    require_affordable(
        f"Writing out a chain of {magnitude(operator.size)} states",
        seconds=_ENTRY_SECONDS * operator.n_entries,
    )
    rows = (operator.row(state, FUNCTIONS) for state in watched(range(operator.size)))
    return [written_law(zip(states.tolist(), row, strict=True)) for states, row in rows]


def _listed(mask: Array) -> list[int]:
    return np.flatnonzero(mask).tolist()


def _mass(name: str, subject: Subject) -> Definition:
    found, states = for_mass(name, subject)
    return found, {"is": "stationary mass", "states": _listed(states)}


def _time(is_worst: bool, subject: Subject) -> Definition:
    found, target, start = for_passage(subject, is_worst)
    law = None if start is None else written_law(enumerate(start))
    return found, {"is": "mean time", "target": _listed(target), "start": law}


def _flow(name: str, subject: Subject) -> Definition:
    found, sources, targets = for_flow(name, subject)
    return found, {
        "is": "chance of a step",
        "extreme": "greatest" if FLOWS[name][0] else "least",
        "sources": _listed(sources),
        "target": _listed(targets),
    }


def _entry(extreme: str, subject: Subject) -> Definition:
    found = reduced(subject.chain.operator, Preserves.ENTRIES)
    sizes = list(map(int, found.partition.sizes))
    return found, {"is": "entry", "extreme": extreme, "sizes": sizes}


def _of_all_rows(name: str, subject: Subject) -> Definition:
    return reduced(subject.chain.operator, Preserves.ENTRIES), {"is": name}


_DEFINITIONS: dict[str, Callable[[Subject], Definition]] = {
    **{name: partial(_mass, name) for name in MASSES},
    "runtime": partial(_time, False),
    "max_hitting_time": partial(_time, True),
    **{name: partial(_flow, name) for name in FLOWS},
    "smallest_entry": partial(_entry, "least"),
    "largest_entry": partial(_entry, "greatest"),
    "overlap": partial(_of_all_rows, "overlap"),
    "gap": partial(_of_all_rows, "gap"),
}


class Description(ExactScope):
    """A case as far as some `names` go. `data` holds the `SUBJECT_KEYS` of its instance."""

    def __init__(self, case: Case, names: Iterable[str]) -> None:
        super().__init__(case, Formulas())
        self.definitions: dict[str, Definition] = {}
        values = {name: self.side(symbol(name)) for name in sorted(names)}
        chains = list(dict.fromkeys(found.small for found, _ in self.definitions.values()))
        with self.upholding():
            matrices = list(map(written_rows, chains))
        provisos = (Relation(x, relation, ZERO) for x, relation in self.algebra.conditions)
        self.data: dict[str, Any] = {
            "domain": {name: str(span) for name, span in (case.box | spans_of(case)).items()},
            "provisos": sorted(written_comparisons(provisos), key=str),
            "formulas": {name: written(x) for name, x in values.items() if x != symbol(name)},
            "matrices": matrices,
            "quantities": {
                name: {**meaning, "matrix": chains.index(found.small)}
                for name, (found, meaning) in self.definitions.items()
            },
        }

    def _quantity(self, name: str) -> Expression:
        quantity, subject = split_name(name, self.subject)
        if quantity not in _DEFINITIONS or subject.is_continuous or name in self.numbers:
            raise OutOfReach(f"the kernel has no rule for {name}")
        if name not in self.definitions:
            self.definitions[name] = _DEFINITIONS[quantity](subject)
        return symbol(name)


def keys_that_count(block: Block, data: Mapping[str, Any]) -> set[str]:
    """Return the keys that can bear on the instance with this `data`. Any other would mislead."""
    own = {"model", *block.parameters, *data["formulas"], *data["domain"]}
    return own | block.names_used() | block.keys_of_tables()


def is_the_models(instance: Mapping[str, Any]) -> bool:
    """Return whether an instance is what its "model", a block of ranges with one case, gives."""
    keys = instance["model"]
    # A certificate stands alone: it leads to no file, and to no code but the library's.
    listed = ((key, x) for key, xs in keys.items() for x in (xs if isinstance(xs, list) else [xs]))
    texts = ((key, x) for key, x in listed if isinstance(x, str))
    if any(key == "chain" or Path(x).suffix[1:].isalpha() for key, x in texts):
        return False
    with declaring(keys):
        (case,) = (block := Block.read(keys)).cases()
        is_built_in = case.family is not None and case.family.is_built_in
        if not is_built_in or keys.keys() - keys_that_count(block, instance):
            return False
        found = Description(case, [*instance["formulas"], *instance["quantities"]]).data
    return all(found[key] == instance[key] for key in SUBJECT_KEYS)
