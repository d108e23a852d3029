"""Methods for limits of symbolic chains."""

from __future__ import annotations

from markov_exact.chains.facade.base import ChainBase


class SymbolicMethods(ChainBase):
    """Methods for limits of symbolic chains."""
