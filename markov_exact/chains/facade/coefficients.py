"""Methods for contraction coefficients."""

from __future__ import annotations

from markov_exact.chains.facade.base import ChainBase


class CoefficientMethods(ChainBase):
    """Methods for contraction coefficients."""
