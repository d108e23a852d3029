"""Find a claim's certificate: a witness for each quantity, and proofs of the scalar parts."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import FLOATS, FUNCTIONS, RATIONALS, Arithmetic, Array
from markov_exact.arithmetic.encoding import to_json
from markov_exact.arithmetic.input.parser import Relation, declaring
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.structure import graph
from markov_exact.claims.certificates.checking import check_certificate
from markov_exact.claims.certificates.description import (
    Description,
    is_the_models,
    keys_that_count,
    written_law,
    written_rows,
)
from markov_exact.claims.statements.cases import Block, Case
from markov_exact.claims.statements.specification import Specification
from markov_exact.errors import MarkovError, OutOfTimeError
from markov_exact.limits import checkpoint, watched
from markov_exact.modelling.subject import Subject
from markov_exact.parametric.reach import OutOfReach, within_reach
from markov_exact.proof.kernel.checker import CLAIM_VERSION, FORMAT, SEQUENT_VERSION
from markov_exact.proof.kernel.instances import NO_MODEL, Scalars, scalar_parts
from markov_exact.proof.kernel.written import written, written_comparisons
from markov_exact.proof.search import prove
from markov_exact.proof.search.statements import DEFAULT_BUDGET

# Where a rule only bounds a quantity, what is left may be false, so the search is brief.
_BRIEF_BUDGET, _BUDGET_EACH = 400, 10
_LONGEST_IRRATIONAL = 20_000  # characters of a formula, past which the prover would take minutes


def certify(specification: Specification, cases: Sequence[Case]) -> dict[str, Any] | None:
    """Return a certificate that the statement holds in all these cases, if one is found."""
    parts = specification.conclusions, specification.hypotheses
    names = {name for part in parts for condition in part for name in condition.names}
    if names & specification.asymptotics.keys() or any(x.is_every_selection for x in cases):
        return None
    try:
        with declaring(specification.declared), within_reach():
            statement, hypotheses = (
                written_comparisons(Relation(*x[:3]) for x in part) for part in parts
            )
            instances = [_instance(statement, hypotheses, names, x) for x in watched(cases)]
    except OutOfReach:
        checkpoint()  # time that ran out is no answer
        return None
    certificate = {
        "format": FORMAT,
        "version": CLAIM_VERSION,
        "statement": statement,
        "hypotheses": hypotheses,
        "instances": instances,
    }
    return certificate if check_certificate(certificate) else None


def _instance(statement: Any, hypotheses: Any, names: set[str], case: Case) -> dict[str, Any]:
    described = Description(case, names)
    instance = {"model": _model(case, described), **described.data}
    # With irrational weights, a float witness spares the long formulas, unless the sides touch.
    is_rough = any(not found.small.is_rational for found, _ in described.definitions.values())
    for floats in (True, False) if is_rough and not case.box else (False,):
        instance["witnesses"] = dict(_witnesses(described, floats))
        if is_rough and case.box and _longest(instance["witnesses"]) > _LONGEST_IRRATIONAL:
            break
        proofs = []
        for part in scalar_parts(statement, hypotheses, instance):
            is_exact = part.spans.keys() <= instance["domain"].keys()
            if (proof := _proof(part, is_exact)) is None:
                break
            proofs.append(proof)
        else:
            return instance | {"proofs": proofs}
    raise OutOfReach("the prover did not settle the scalar steps")


def _longest(witnesses: dict[str, Any]) -> int:
    entries = (x for witness in witnesses.values() if isinstance(witness, list) for x in witness)
    return max((len(json.dumps(x)) for x in entries), default=0)


def _model(case: Case, described: Description) -> Any:
    """Return the keys from which the checker can build the model again, if there are such."""
    try:
        if case.family is not None:
            keys = json.loads(json.dumps(to_json({"model": case.family.name, **case.shown})))
            counted = keys_that_count(Block.read(keys), described.data)
            keys = {key: value for key, value in keys.items() if key in counted}
            if is_the_models({"model": keys, **described.data}):
                return keys
    except OutOfTimeError:
        raise
    except (MarkovError, TypeError, ValueError):
        pass
    return NO_MODEL


def _proof(part: Scalars, is_exact: bool) -> dict[str, Any] | None:
    if not part.statement:
        return {"version": SEQUENT_VERSION, "steps": []}
    budget = DEFAULT_BUDGET if is_exact else _BRIEF_BUDGET + _BUDGET_EACH * len(part.statement)
    found = prove(part.statement, part.spans, hypotheses=part.hypotheses, budget=budget).certificate
    return found and {key: found[key] for key in ("version", "steps")}


def _witnesses(described: Description, floats: bool) -> Iterator[tuple[str, Any]]:
    for name, (reduction, meaning) in described.definitions.items():
        small = reduction.small
        witness: Any = None
        arithmetic = FLOATS if floats else RATIONALS if small.is_rational else FUNCTIONS
        if meaning["is"] == "stationary mass":
            witness = _written(_poisson_solution(small, meaning["states"], arithmetic))
        elif meaning["is"] == "mean time":
            ones = arithmetic.full((small.size, 1), 1)
            witness = _written(_sums_until(small, meaning["target"], ones, arithmetic)[:, 0])
        elif name in ("gap", "overlap"):
            witness = _factors(described.subject, reduction)
        yield name, witness


def _written(values: Array) -> list[Any]:
    return [written(x.trimmed().to_expression()) for x in FUNCTIONS.array(values)]


def _sums_until(
    small: TransitionOperator, target: Sequence[int], rewards: Array, arithmetic: Arithmetic
) -> Array:
    """Return the expected sum of each column of `rewards` before the target, from each state."""
    inside = np.isin(np.arange(small.size), target)
    if not all(inside[closed].any() for closed in graph.classes(small).recurrent()):
        raise OutOfReach("some state never reaches the target")
    sums, moving = arithmetic.zeros(rewards.shape), np.flatnonzero(~inside)
    if len(moving):
        sums[moving] = arithmetic.array(small.solve(moving, rewards[moving], arithmetic).divided())
    return sums


def _poisson_solution(
    small: TransitionOperator, states: Sequence[int], arithmetic: Arithmetic
) -> Array:
    """Return h with f + K h - h constant, from the visits and the time until an anchor state."""
    anchor = int(next(iter(graph.classes(small).recurrent()))[0])
    marks = np.isin(np.arange(small.size), states).astype(int)
    rewards = arithmetic.array(np.c_[marks, np.ones_like(marks)])
    sums = _sums_until(small, [anchor], rewards, arithmetic)
    visits, time = rewards[anchor] + small.dense(arithmetic)[anchor] @ sums
    return np.asarray(sums[:, 0] - sums[:, 1] * (visits / time))


def _factors(subject: Subject, reduction: Reduction) -> dict[str, Any] | None:
    """Return selection and mutation on the blocks of a chain K = BA, or None for any other."""
    with suppress(AttributeError, MarkovError):
        selection, mutation = (subject.factors[step].chain.operator for step in "AB")
        chosen, partition = reduced(selection, Preserves.ENTRIES), reduction.partition
        if chosen.partition == partition:
            blocks, rows = partition.assignment(), []
            for first in watched(np.unique(blocks, return_index=True)[1].tolist()):
                states, chances = mutation.row(first, FUNCTIONS)
                sums = (chances[blocks[states] == k].sum() for k in range(partition.n_blocks))
                rows.append(written_law(enumerate(sums)))
            return {"weights": written_rows(chosen.small), "rows": rows}
    return None
