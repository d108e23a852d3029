"""The keys of a claim as they were probably meant, where floats have rounded them."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from math import isfinite
from typing import Any

import numpy as np

from markov_exact.arithmetic.input.rounded_fractions import as_meant, before_rounding
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.chain import MarkovChain
from markov_exact.landscapes.landscape import Landscape

_MOST_STATES, _MOST_ENTRIES = 256, 2**16
_OF_STATES = ("states", "labels", "target")  # where a float is a name


class Unrounding:
    """Replaces each float by a short fraction beside it. `first` is the first such pair."""

    def __init__(self) -> None:
        self.first: tuple[Any, Fraction] | None = None
        self.has_function = False  # whose floats show only when it is called

    def of(self, value: Any) -> Any:
        """Return a value, a table or a model with its floats replaced."""
        if isinstance(value, float | Fraction):
            return self._number(value)
        if isinstance(value, dict):
            return {key: self._of_key(key, x) for key, x in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.of, value))
        if isinstance(value, np.ndarray) and value.dtype == float and value.size <= _MOST_ENTRIES:
            return self.of(value.tolist())
        is_table = isinstance(value, Landscape) and value.states.size <= _MOST_ENTRIES
        if is_table and value.kind is Kind.FLOAT:
            energies = [float(value[string]) for string in value.states]
            return Landscape(self.of(energies)).with_symmetries(value.symmetries)
        if type(value) is MarkovChain and value.kind == "float" and value.n_states <= _MOST_STATES:
            start = self.of(dict(value.start)) if isinstance(value.start, Mapping) else value.start
            marks = {"labels": value.labels, "rewards": self.of(dict(value.rewards))}
            return MarkovChain(self.of(value.matrix()), states=value.states, start=start, **marks)
        return value

    def _of_key(self, key: Any, value: Any) -> Any:
        if key == "potential" and callable(value):
            self.has_function = True
            return lambda state: self.of(value(state))
        return value if key in _OF_STATES else self.of(value)

    def _number(self, number: float | Fraction) -> Any:
        if isinstance(number, Fraction):
            short = before_rounding(number) or number
        elif not isfinite(number):
            return number
        else:
            short = as_meant(number)
        if short != number:
            self.first = self.first or (number, short)
        return short
