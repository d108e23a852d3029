"""One parameter at every step of a run: exactly on request, and quickly as floats."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from flint import arb

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parameters import STEP, at_step, varies
from markov_exact.arithmetic.input.reading import is_infinity
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.precision import is_narrow, working_precision
from markov_exact.errors import InputError
from markov_exact.limits import checkpoint
from markov_exact.modelling.schedules import Schedule, formula_of

_BITS = 128


@contextmanager
def naming_step(step: int) -> Iterator[None]:
    """Say in an error about a parameter at which step it arose."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"At step {step:,}: {error}") from error.__cause__


def require_no_symbols(kind: Kind) -> None:
    """Refuse a parameter that has no float."""
    refuse_symbols(kind, "Work in floats, in which only n may stay free,", "pass exact=True to run")


class Timeline:
    """The values of a fixed or varying `parameter` over `steps`.

    A callable is called once for each step, so every pass over the run sees the same values.
    """

    def __init__(self, parameter: Any, name: str, steps: range) -> None:
        self.name, self.steps = name, steps
        self.varies = varies(parameter, name)
        self.formula = None if is_infinity(parameter) else formula_of(parameter, name)
        if self.formula is None:
            self._values = [at_step(parameter, step, name) for step in steps]
        elif isinstance(parameter, Schedule):
            self.varies = STEP in self.formula.symbols

    def at(self, step: int) -> Any:
        """Return the value at `step`, still to be read."""
        if self.formula is None:
            return self._values[step - self.steps.start]
        return at_step(self.formula, step, self.name)

    def floats(
        self,
        settle: Callable[[int], float],
        below: float = math.inf,
        others: Mapping[str, Expression] | None = None,
        inverted: bool = False,
    ) -> Array:
        """Return the value at each step, to a relative error of 2 roundings if floats hold it.

        A value not plainly between 0 and `below` is left to ``settle(step)``, which must read it
        exactly and raise if it is out of range. `others` are formulas in n for other symbols.
        If `inverted`, the reciprocals are returned, and `settle` must give one too.
        """
        formula = self.formula and self.formula.substitute(others or {})
        if formula is not None and not formula.symbols:
            return np.full(len(self.steps), settle(self.steps.start) if self.steps else 0.0)
        values = np.empty(len(self.steps))
        is_formula = formula is not None and formula.symbols == {STEP}
        with working_precision(_BITS):
            for place, step in enumerate(self.steps):
                checkpoint()
                value = None
                if formula is None:
                    value = self._values[place]
                elif is_formula:
                    ball = enclose(formula, {STEP: arb(step)})
                    if ball > 0 and ball < below and is_narrow(ball, 20):
                        # Inverting first keeps a value that lies just past the range of floats.
                        values[place] = float(1 / ball if inverted else ball)
                        continue
                if isinstance(value, float) and 0 < value < below:
                    values[place] = 1 / float(value) if inverted else value
                else:
                    with naming_step(step):
                        values[place] = settle(step)
        return values
