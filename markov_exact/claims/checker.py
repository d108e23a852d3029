"""Re-verify a certificate by replaying its steps. Nothing here searches, or uses the prover."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from markov_exact.arithmetic.expression import OPERATORS, Expression, apply, symbol
from markov_exact.arithmetic.parser import FUNCTIONS, Comparison, parse_expression
from markov_exact.claims.domains import read_range
from markov_exact.claims.goals import goals_of
from markov_exact.claims.inference import premises
from markov_exact.errors import MarkovError

FORMAT, VERSION = "markov-exact certificate", 1

_KEYS = {"format", "version", "statement", "domain", "steps"}
_OPERATIONS = {*OPERATORS, *FUNCTIONS, "pow"} - {"sqrt"}
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def check_certificate(certificate: Mapping[str, Any] | str) -> bool:
    """Return whether `certificate`, as data or JSON text, proves its statement on its domain.

    Examples
    --------
    >>> from markov_exact import prove
    >>> certificate = prove("x**2 <= x", {"x": "[0, 1]"}).certificate
    >>> check_certificate(certificate)
    True
    >>> check_certificate({**certificate, "domain": {"x": "[0, 2]"}})
    False
    """
    try:
        return _replay(json.loads(certificate) if isinstance(certificate, str) else certificate)
    except (MarkovError, *_MALFORMED):
        return False


def _replay(certificate: Mapping[str, Any]) -> bool:
    if set(certificate) != _KEYS:
        return False
    if (certificate["format"], certificate["version"]) != (FORMAT, VERSION):
        return False
    box = {name: read_range(name, text) for name, text in certificate["domain"].items()}
    pending = [
        goal
        for left, relation, right in certificate["statement"]
        for goal in goals_of(Comparison(_formula(left), relation, _formula(right)), box)
    ][::-1]
    # Each step takes the first open goal, and puts its premises in front of the others.
    for step in certificate["steps"]:
        pending += premises(pending.pop(), step)[::-1]
    return bool(certificate["statement"]) and not pending


def _formula(written: Any) -> Expression:
    """Read text, or a list of an operation and its arguments, as long formulas are written."""
    if isinstance(written, str):
        return parse_expression(written)
    op, *parts = written
    if op == "symbol":
        return symbol(str(*parts))
    if op not in _OPERATIONS:
        raise ValueError(op)
    return apply(op, *map(_formula, parts))
