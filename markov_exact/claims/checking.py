"""Examine a specification case by case, from the smallest model up."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from markov_exact.arithmetic.input.parser import declaring
from markov_exact.claims.certificates.search import certify
from markov_exact.claims.evidence import Evidence, Result, place_text
from markov_exact.claims.float_keys import Unrounding
from markov_exact.claims.statements.cases import Block
from markov_exact.claims.statements.examination import Examination
from markov_exact.claims.statements.specification import KEYS, Specification
from markov_exact.errors import InputError, MarkovError
from markov_exact.limits import checkpoint, flag
from markov_exact.proof.verdict import Status

_CEILINGS = {"sample": "checked", "exhaustive": "proved", "limit": "supported"}


def check(statement: Any, *, thorough: bool = False, **keys: Any) -> Result:
    """Prove, check or refute a statement about a model, as a claim file would.

    Parameters
    ----------
    statement : str or list of str
        Comparisons of named quantities and parameters.
    **keys
        `hypotheses`, `let`, `order`, `limit` and `scope`, as in a claim file; then `model` and
        the ranges of its parameters, or a list of such mappings as `over`.

    Examples
    --------
    >>> majority = {"model": "selection", "selection": "majority", "M": 3, "mu": "(0, 1/2]"}
    >>> check("gap == eps_d", **majority).status
    'proved'
    >>> print(check("gap >= 2*mu", **majority))
    refuted: gap >= 2*mu reads 14/27 >= 2/3 at selection = majority, M = 3, mu = 1/3
    """
    thorough = flag("thorough", thorough)
    table = {key: keys.pop(key) for key in KEYS if key in keys}
    if keys:
        over = table.get("over", {})
        blocks = over if isinstance(over, list | tuple) else [over]
        table["over"] = [{**keys, **x} if isinstance(x, Mapping) else x for x in blocks]
    table["statement"] = statement
    result = examine(Specification.read(table), thorough)
    _refuse_if_rounding_decides(table, result, thorough)
    return result


def _refuse_if_rounding_decides(table: dict[str, Any], result: Result, thorough: bool) -> None:
    """A float key counts as its binary value. Refuse a verdict that turns on the difference."""
    keys = Unrounding()
    try:
        meant = table | {"over": keys.of(table.get("over"))}
        if not (keys.first or keys.has_function) or result.status is Status.UNDECIDED:
            return
        other = examine(Specification.read(meant), thorough)
    except MarkovError:  # the short fractions make no model, so they were not meant
        return
    statuses = {result.status, other.status}
    if keys.first and Status.REFUTED in statuses and statuses - {Status.REFUTED, Status.UNDECIDED}:
        rounded, short = keys.first
        raise InputError(
            f"Rounding decides the claim: it is {result.status} for floats such as {rounded}, and "
            f"{other.status} for fractions such as {short}; write them exactly, as '{short}'."
        )


def examine(specification: Specification, thorough: bool = False) -> Result:
    """Return the verdict on all the ranges; the first counterexample is a smallest one."""
    with declaring(specification.declared):  # landscapes and files are read case by case
        return _examine(specification, thorough)


def _with_wider_ranges(specification: Specification) -> list[Block]:
    """Return the thorough blocks, and each plain one that has an instance outside them."""

    def instances(block: Block) -> set[tuple[str, str]]:
        return {(str(case.family), place_text(case.shown)) for case in block.cases()}

    wider = specification.thorough_blocks
    covered = set().union(*map(instances, wider))
    return [*(block for block in specification.blocks if instances(block) - covered), *wider]


def _examine(specification: Specification, thorough: bool) -> Result:
    blocks = _with_wider_ranges(specification) if thorough else specification.blocks
    by_block = [block.cases() for block in blocks]
    cases = sorted((case for listed in by_block for case in listed), key=lambda x: x.size)
    evidence, admitted, points = Evidence(), [], 0
    methods: dict[str | None, None] = {}
    for case in cases:
        examination = Examination(specification, case, evidence, thorough)
        try:
            method = examination.run()
            checkpoint()  # work that ran out of time is no verdict
        except MarkovError as error:
            place = examination.faults.get(error, case.shown)
            error.args = (f"At {place_text(place)}: {error}" if place else str(error),)
            raise
        methods[method] = None
        admitted += [case] * (examination.admissible > 0)
        points += examination.admissible * (method == "")
        if evidence.counterexample is not None:
            methods = {"rigorous evaluation": None}
            break
    proofs = [method for method in methods if method]
    if "" in methods:
        proofs.append(f"rigorous evaluation at {points:,} point{'s' * (points != 1)}")
    if any(block.is_random for block in blocks):
        evidence.cap(Status.CHECKED)
    is_whole = any(case.box for case in cases)
    status = _CEILINGS.get(specification.scope or "", "proved" if is_whole else "checked")
    domain = "; ".join(map(Block.domain, blocks, by_block))
    if specification.hypotheses:
        domain += f"; where {' and '.join(part.text for part in specification.hypotheses)}"
    found = evidence.result(
        "; ".join(proofs), domain=domain, status=status, instances=len(admitted)
    )
    if found.status in (Status.REFUTED, Status.UNDECIDED):
        return found
    return replace(found, certify=partial(certify, specification, admitted))
