"""Read an annealer's temperature and proposal at one step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.reading import is_infinity, read_number
from markov_exact.errors import InputError
from markov_exact.models.annealing.proposals import MultiFlip, Proposal
from markov_exact.models.parameters import Beta, constant_sign, read_beta, read_probability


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
    return Beta(bottom / top)
