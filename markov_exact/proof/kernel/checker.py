"""Re-verify a certificate by replaying its steps. Nothing here searches, or uses the prover."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from markov_exact.arithmetic.input.parser import declaring
from markov_exact.errors import MarkovError, OutOfTimeError
from markov_exact.limits import checkpoint
from markov_exact.proof.kernel.domains import over_rational_ends, read_domain, sequent_of
from markov_exact.proof.kernel.goals import Goal, goals_of
from markov_exact.proof.kernel.inference import require
from markov_exact.proof.kernel.instances import NO_MODEL, SUBJECT_KEYS, Scalars, scalar_parts
from markov_exact.proof.kernel.reductions import RULES, premises
from markov_exact.proof.kernel.sequents import Sequent
from markov_exact.proof.kernel.written import read_comparisons

FORMAT = "markov-exact certificate"
# The first has only boxes of real numbers and their rules. The second starts from sequents. The
# third lists the instances of a claim, each with its matrices and two proofs of the former kinds.
REAL_VERSION, SEQUENT_VERSION, CLAIM_VERSION = 1, 2, 3

# Says whether an instance's matrices and formulas are those of the model that it names.
Voucher: TypeAlias = Callable[[Mapping[str, Any]], bool]

_KEYS = {
    REAL_VERSION: {"format", "version", "statement", "domain", "steps"},
    SEQUENT_VERSION: {"format", "version", "statement", "hypotheses", "domain", "steps"},
    CLAIM_VERSION: {"format", "version", "statement", "hypotheses", "instances"},
}
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def is_valid(certificate: Mapping[str, Any] | str, vouches: Voucher = lambda _: False) -> bool:
    """Return whether `certificate`, as data or JSON text, proves its statement on its domain.

    The kernel knows no models, so an instance that names one passes only if `vouches` for it.
    """
    try:
        if isinstance(certificate, str):
            certificate = json.loads(certificate, object_pairs_hook=_unique_keys, parse_float=str)
        _replay(certificate, vouches)
    except OutOfTimeError:
        raise
    except (MarkovError, *_MALFORMED):
        return False
    return True


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A key that is given twice could show a reader one statement and prove another.
    if len(found := dict(pairs)) < len(pairs):
        raise KeyError
    return found


def _replay(certificate: Any, vouches: Voucher) -> None:
    version, statement = certificate["version"], certificate["statement"]
    hypotheses = certificate.get("hypotheses", [])
    require(set(certificate) == _KEYS[version] and certificate["format"] == FORMAT)
    require(len(statement) > 0)
    if version != CLAIM_VERSION:
        spans = read_domain(certificate["domain"])
        with declaring(spans):
            scalars = Scalars(read_comparisons(statement), read_comparisons(hypotheses), spans)
        _replay_steps(scalars, version, certificate["steps"])
        return
    require(len(certificate["instances"]) > 0)
    for instance in certificate["instances"]:
        require(set(instance) == {"model", *SUBJECT_KEYS, "witnesses", "proofs"})
        require(instance["model"] == NO_MODEL or vouches(instance))
        parts = scalar_parts(statement, hypotheses, instance)
        for scalars, proof in zip(parts, instance["proofs"], strict=True):
            require(set(proof) == {"version", "steps"})
            _replay_steps(scalars, proof["version"], proof["steps"])


def _replay_steps(scalars: Scalars, version: int, steps: Any) -> None:
    statement, hypotheses, spans = scalars
    with declaring(spans):
        pending: list[Goal | Sequent]
        if version == REAL_VERSION:
            require(all(span.is_plain for span in spans.values()))
            comparisons, box = over_rational_ends(statement, spans)
            pending = [goal for x in comparisons for goal in goals_of(x, box)]
        else:
            require(version == SEQUENT_VERSION)
            sequents = (sequent_of(x, spans, hypotheses) for x in statement)
            pending = [goal for sequent in sequents for goal in sequent.tidied()]
        pending.reverse()
        # Each step takes the first open goal, and puts its premises in front of the others.
        for step in steps:
            checkpoint()
            require(version != REAL_VERSION or step[0] not in RULES)
            pending += premises(pending.pop(), step)[::-1]
    require(not pending)
