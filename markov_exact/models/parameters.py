"""The parameters that several built-in models take. Their attributes stay as they were given."""

from __future__ import annotations

import re
from typing import Any

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parameters import read_probability
from markov_exact.limits import whole_number
from markov_exact.modelling.landscape_keys import whole_or_formula
from markov_exact.modelling.parameter import Parameter, Sort


def split_call(value: Any) -> tuple[str, str | None] | None:
    """Return the name and the argument in a text such as ``"flip(2)"``; None for anything else."""
    call = r"\s*([\w-]+)\s*(?:\(\s*(.*?)\s*\))?\s*"
    parts = re.fullmatch(call, value) if isinstance(value, str) else None
    return None if parts is None else (parts[1].replace("-", "_"), parts[2] or None)


def read_count(name: str, number: Expression, least: int, most: int) -> int:
    """Return the value of a formula that must be a whole number from `least` to `most`."""
    count = whole_or_formula(number)
    return whole_number(name, count if isinstance(count, int) else str(count), least, most)


def _checked_rate(value: Any, name: str) -> Any:
    read_probability(value, name)
    return value


LANDSCAPE = Parameter.landscape()
MU = Parameter("the probability that a bit flips", Sort.REAL, _checked_rate, least=0, most=1)
# It may mention mu, so each model checks the two together.
BETA = Parameter('the inverse temperature, from 0 to "inf"', Sort.INVERSE_TEMPERATURE)
