"""Methods for eigenvalues."""

from __future__ import annotations

from markov_exact.chains.facade.base import ChainBase


class SpectrumMethods(ChainBase):
    """Methods for eigenvalues."""
