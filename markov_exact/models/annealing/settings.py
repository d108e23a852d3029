"""Read an annealer's temperature and proposal at one step, or at all."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.input.parameters import (
    Beta,
    constant_sign,
    read_beta,
    read_probability,
)
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.arithmetic.input.reading import is_infinity, read_number
from markov_exact.caching import cached_property
from markov_exact.errors import InputError
from markov_exact.landscapes.gibbs import float_beta
from markov_exact.modelling.runs.timeline import Timeline, require_no_symbols
from markov_exact.models.annealing.acceptance_tables import Cold
from markov_exact.models.annealing.proposals import MultiFlip, Proposal


@dataclass(frozen=True)
class SettingReader:
    """Reads values of the parameter `name`, "beta" or "temperature", and of mu.

    A `proposal` of None is the multi-bit one, on `L` bits.
    """

    name: str
    proposal: Proposal | None
    L: int

    def multi_flip(self, mu: Any) -> MultiFlip:
        """Return the multi-bit proposal."""
        return MultiFlip(self.L, read_probability(mu, "mu"))

    def __call__(self, heat: Any, mu: Any) -> tuple[Proposal, Beta]:
        proposal = self.proposal or self.multi_flip(mu)
        rate = proposal.mu if isinstance(proposal, MultiFlip) else None
        return proposal, read_beta(heat, rate) if self.name == "beta" else _inverse(heat, rate)


class Settings:
    """The proposal and beta at each of `steps`, for a run or a sample."""

    def __init__(self, reader: SettingReader, heat: Any, mu: Any, steps: range) -> None:
        self.reader, self.steps = reader, steps
        self._heat = Timeline(heat, reader.name, steps)
        self._mu = None if mu is None else Timeline(mu, "mu", steps)
        self.mu_varies = self._mu is not None and self._mu.varies
        self.varies = self._heat.varies or self.mu_varies

    def at(self, step: int) -> tuple[Proposal, Beta]:
        """Return the exact setting of one step."""
        return self.reader(self._heat.at(step), self._mu and self._mu.at(step))

    def multi_flip(self, step: int) -> MultiFlip:
        """Return the multi-bit proposal of one step."""
        return self.reader.multi_flip(self._mu and self._mu.at(step))

    def _beta(self, step: int) -> Beta:
        return self.at(step)[1]

    def cold(self, step: int) -> Cold:
        """Return the beta of one step."""
        return Cold(float(self.floats[1][step - self.steps.start]), partial(self._beta, step))

    @cached_property
    def floats(self) -> tuple[Array, Array]:
        """Every step's mu, or 0 if there is none, and beta. Making them checks every step."""

        def mu(step: int) -> float:
            rate = self.multi_flip(step).mu
            require_no_symbols(rate.kind)
            return float(LOOSE_FLOATS.number(rate.exact()))

        def beta(step: int) -> float:
            proposal, found = self.at(step)
            require_no_symbols(proposal.inputs.kind)
            if found.value is not None:
                require_no_symbols(found.value.kind)
            return float_beta(found, LOOSE_FLOATS)

        mus, others = np.zeros(len(self.steps)), dict[str, Expression]()
        if self._mu is not None:
            mus = self._mu.floats(mu, below=1)
            others = {} if self._mu.formula is None else {"mu": self._mu.formula}
        inverted = self.reader.name == "temperature"
        return mus, self._heat.floats(beta, others=others, inverted=inverted)


def _inverse(temperature: Any, mu: Expression | None) -> Beta:
    if is_infinity(temperature):
        return read_beta(0)
    number = read_number(temperature, "temperature")
    number = number if mu is None else number.substitute({"mu": mu})
    found = constant_sign(number)
    if found == -1:
        raise InputError(f"temperature must be 0 or more, not {number}.")
    if found == 0:
        return Beta(None)
    # Turning a quotient over lets 1/log(2) give rational Boltzmann factors.
    top, bottom = number.args if number.op == "div" else (number, 1)
    assume(beta := bottom / top, "beta")
    return Beta(beta)
