"""Methods for lumping."""

from __future__ import annotations

from markov_exact.chains.facade.base import ChainBase


class LumpingMethods(ChainBase):
    """Methods for lumping."""
